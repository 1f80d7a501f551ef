//! Sorts a service's requests into kinds, and finds those that are steps of a record's work.
//!
//! Requests that are alike are told apart by how many came before them for the same record.

use std::collections::{BTreeMap, HashMap};

use super::failure::Failure;
use super::request_gate::Request;
use commitbench_core::record::RecordId;
use commitbench_core::secret::mask;

/// The name of a request of which nothing is known.
pub const UNREAD: &str = "a request";
/// The mark of a part that differs from record to record.
pub const ANY: &str = "*";
/// Where requests differ in more ways than this at one mark, that mark is data.
const MOST_FORMS: usize = 12;
/// In a protocol that is not read, data may come right after the verb.
const MOST_VERBS_IN_BYTES: usize = 6;
const MOST_FORMS_IN_BYTES: usize = 3;
/// A record that is named more often than this is being retried or polled for.
const MOST_TURNS: u64 = 8;
const MOST_REMEMBERED: usize = 50_000;

/// A kind of request to a dependency.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    /// As the user would name it, such as `{store}`.
    pub place: String,
    /// Such as `POST /orders`.
    pub name: String,
    /// Its number among the requests of this kind for one record, or 0 if it names no record.
    pub turn: u64,
    pub failures: &'static [Failure],
    pub is_write: bool,
    /// Whether its protocol is read.
    pub is_read: bool,
    marks: Vec<String>,
}

impl Shape {
    /// Whichever turn it is.
    pub fn covers(&self, request: &Self) -> bool {
        let mut pairs = self.marks.iter().zip(&request.marks);
        self.place == request.place
            && self.marks.len() <= request.marks.len()
            && pairs.all(|(own, other)| own == other || own == ANY)
    }

    /// The more, the fewer requests it covers.
    pub fn fixed_marks(&self) -> usize {
        self.marks.iter().filter(|mark| *mark != ANY).count()
    }

    pub fn covers_with_turn(&self, request: &Self) -> bool {
        self.covers(request) && (self.turn <= 1 || self.turn == request.turn)
    }
}

#[derive(Default)]
pub struct Shapes {
    /// How many requests with these marks have named each record.
    turns: HashMap<(RecordId, Vec<String>), u64>,
    /// By place, marks and turn.
    seen: BTreeMap<(String, Vec<String>, u64), RequestCounts>,
    requests: u64,
    /// Whether the latest request named a record.
    was_named: bool,
}

#[derive(Clone)]
struct RequestCounts {
    shape: Shape,
    count: u64,
    /// Its number among all requests.
    latest: u64,
    /// Whether it names a record or follows one that does, as a COMMIT does.
    is_near_a_record: bool,
}

impl Shapes {
    /// `named` is the first record whose id is in the request.
    pub fn note(&mut self, request: &Request, named: Option<RecordId>) -> Shape {
        if self.turns.len() > MOST_REMEMBERED {
            self.turns.clear();
        }
        let turn = named.filter(|_| !request.marks.is_empty()).map_or(0, |id| {
            let turn = self.turns.entry((id, request.marks.clone())).or_default();
            *turn = MOST_TURNS.min(*turn + 1);
            *turn
        });
        let shape = Shape {
            place: request.place.into(),
            name: request.name.into(),
            turn,
            failures: request.failures,
            is_write: request.is_write,
            is_read: request.is_read,
            marks: request.marks.clone(),
        };
        self.requests += 1;
        let was_named = std::mem::replace(&mut self.was_named, named.is_some());
        if self.seen.len() < MOST_REMEMBERED {
            let key = (shape.place.clone(), shape.marks.clone(), turn.max(1));
            let sightings = self.seen.entry(key).or_insert_with(|| RequestCounts {
                shape: shape.clone(),
                count: 0,
                latest: 0,
                is_near_a_record: false,
            });
            (sightings.count, sightings.latest) = (sightings.count + 1, self.requests);
            sightings.is_near_a_record |= was_named || named.is_some();
        }
        shape
    }

    /// Writes that are near a record first, and then the most frequent. What came only in the first half was a part of starting up.
    pub fn steps(&self) -> Vec<Shape> {
        let is_lasting = |seen: &&RequestCounts| 2 * seen.latest > self.requests;
        let lasting = Vec::from_iter(self.seen.values().filter(is_lasting));
        let mut steps = Vec::new();
        for at_place in lasting.chunk_by(|a, b| a.shape.place == b.shape.place) {
            merge_data(at_place, 0, &mut steps);
        }
        // A request that came once is a step only if it was for a record, and had no id that passed for a name.
        let repeated = Vec::from_iter(
            steps
                .iter()
                .filter(|seen| seen.count > 1)
                .map(|seen| seen.shape.clone()),
        );
        let is_covered = |shape: &Shape| {
            repeated
                .iter()
                .any(|step| step.marks != shape.marks && step.covers(shape))
        };
        steps.retain(|seen| seen.count > 1 || seen.is_near_a_record && !is_covered(&seen.shape));
        steps.sort_by_key(|seen| std::cmp::Reverse(rank(seen)));
        let mut shapes = Vec::<Shape>::new();
        for RequestCounts { mut shape, .. } in steps {
            let alike = shapes
                .iter()
                .find(|known| (&known.place, &known.marks) == (&shape.place, &shape.marks));
            shape.name = alike.map_or(mask(&shape.name), |known| known.name.clone());
            let (name, mut number) = (shape.name.clone(), 1);
            while let Some(known) = (shapes.iter())
                .find(|known| (&known.place, &known.name) == (&shape.place, &shape.name))
                && known.marks != shape.marks
            {
                number += 1;
                shape.name = format!("{name} #{number}");
            }
            shapes.push(shape);
        }
        shapes
    }
}

fn rank(seen: &RequestCounts) -> (bool, bool, u64) {
    (seen.is_near_a_record, seen.shape.is_write, seen.count)
}

/// `forms` are in order, and have the same marks before `depth`.
fn merge_data(forms: &[&RequestCounts], depth: usize, steps: &mut Vec<RequestCounts>) {
    let mark = |seen: &RequestCounts| seen.shape.marks.get(depth).cloned();
    let groups = Vec::from_iter(forms.chunk_by(|a, b| mark(a) == mark(b)));
    let most = match (forms[0].shape.is_read, depth) {
        (true, _) => MOST_FORMS,
        (false, 0) => MOST_VERBS_IN_BYTES,
        (false, _) => MOST_FORMS_IN_BYTES,
    };
    if groups.len() > most {
        let mut step = (*forms
            .iter()
            .max_by_key(|seen| rank(seen))
            .unwrap_or(&forms[0]))
        .clone();
        step.shape.marks.truncate(depth);
        (step.shape.turn, step.count) = (0, forms.iter().map(|seen| seen.count).sum());
        if !step.shape.is_read {
            let verb = step
                .shape
                .name
                .split(' ')
                .next()
                .filter(|_| depth > 0 && step.shape.name != UNREAD);
            step.shape.name = verb.unwrap_or(UNREAD).into();
        }
        steps.push(step);
        return;
    }
    for group in groups {
        match mark(group[0]) {
            Some(_) => merge_data(group, depth + 1, steps),
            None => steps.extend(group.iter().map(|&seen| seen.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tcp::as_request;
    use super::*;

    /// How many steps there are, and those that cover the last record's requests.
    fn steps_of(start: &[&str], work: impl Fn(u64) -> Vec<String>) -> (usize, Vec<usize>) {
        let (mut shapes, mut last) = (Shapes::default(), Vec::new());
        let mut note = |text: &str, named| {
            as_request("db", text.as_bytes(), false, |request| {
                shapes.note(&request, named)
            })
        };
        start.iter().for_each(|request| _ = note(request, None));
        for n in 0..100 {
            let (id, text) = (RecordId::nth(n, 1), (100_000 + n).to_string());
            let note = |request: &String| note(request, request.contains(&text).then_some(id));
            last = work(100_000 + n).iter().map(note).collect();
        }
        let steps = shapes.steps();
        let covering = |request| {
            steps
                .iter()
                .rposition(|step| step.covers_with_turn(request))
        };
        let mut covered = Vec::from_iter(last.iter().map(|request| covering(request).unwrap()));
        covered.sort();
        covered.dedup();
        (steps.len(), covered)
    }

    #[test]
    fn a_rare_commit_is_a_step_and_a_login_is_not() {
        let work = |id| {
            let insert = format!("INSERT INTO orders VALUES ({id})");
            [insert]
                .into_iter()
                .chain((id % 50 == 49).then(|| "COMMIT".into()))
                .collect()
        };
        assert_eq!(steps_of(&["user alice", "SET zone"], work), (2, vec![0, 1]));
    }

    #[test]
    fn requests_that_look_alike_are_told_apart_and_data_is_passed_over() {
        let twice = |id| vec![format!("RPUSH events {id}"); 2];
        assert_eq!(steps_of(&[], twice), (2, vec![0, 1]));
        let prepared = |id| vec![format!("B\0S_1\0 name{}", id % 97), "B\0S_2\0".into()];
        assert_eq!(steps_of(&[], prepared), (2, vec![0, 1]));
    }

    #[test]
    fn a_request_that_came_once_and_for_no_record_is_no_step() {
        assert_eq!(steps_of(&["GET schema"], |_| Vec::new()), (0, vec![]));
    }

    #[test]
    fn encrypted_requests_are_one_step() {
        let noise = |id| vec![format!("\x17\x03\x03 zq{}x", id % 89)];
        assert_eq!(steps_of(&[], noise), (1, vec![0]));
    }
}
