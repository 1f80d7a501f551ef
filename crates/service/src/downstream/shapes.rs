//! Tells the steps of a record's work apart, without knowing the downstream's protocol.
//!
//! Nearly every protocol names its verb early in a request, or else a prepared statement. Requests
//! that are alike in that are told apart by how many came before them for the same record.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use commitbench_core::record::RecordId;

const LEADING_BYTES: usize = 96;
const LEADING_WORDS: usize = 3;
/// The turn and the first word, which is the verb.
const VERB_MARKS: usize = 2;
/// A verb with more forms than this is followed by data, and is one step.
const MOST_FORMS: usize = 3;
/// A record that is named more often than this is being retried or polled for.
const MOST_TURNS: u64 = 8;
const MOST_REMEMBERED: usize = 50_000;

/// A kind of request to a downstream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// As the user would name it, such as `{store}`.
    pub place: String,
    /// Hashes of what tells it from other requests, from the most telling on.
    marks: Vec<u64>,
}

impl Shape {
    pub fn covers(&self, request: &Self) -> bool {
        self.place == request.place && request.marks.starts_with(&self.marks)
    }
}

#[derive(Default)]
pub struct Shapes {
    /// How many requests have named each record.
    turns: HashMap<RecordId, u64>,
    seen: BTreeMap<Shape, Sightings>,
    requests: u64,
    /// Whether the latest request named a record.
    was_named: bool,
}

#[derive(Default)]
struct Sightings {
    /// That of the first.
    name: String,
    count: u64,
    /// Its number among all requests.
    latest: u64,
    /// Whether it names a record or follows one that does, as a COMMIT does.
    is_near_a_record: bool,
}

/// Names and keywords. Ids, hashes and other numbers differ from record to record.
fn words(request: &[u8]) -> impl Iterator<Item = &[u8]> {
    // A letter and a length in four bytes, as in PostgreSQL. The length may look like a letter too.
    let request = match request {
        [b'A'..=b'Z', 0, 0, _, _, rest @ ..] => rest,
        whole => whole,
    };
    let start = &request[..request.len().min(LEADING_BYTES)];
    let words = start.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    words.filter(|word| {
        let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
        word.len() >= 3 && digits <= 2 && !word.iter().all(u8::is_ascii_hexdigit)
    })
}

/// What to call a request in a protocol that is not read. Only a record's own request is sure to
/// hold no login, so any other is named by its keyword at most.
pub fn name_of(request: &[u8], names_a_record: bool) -> String {
    let is_shown = |word: &&[u8]| names_a_record || word.iter().all(u8::is_ascii_uppercase);
    let most = if names_a_record { LEADING_WORDS } else { 1 };
    let shown = Vec::from_iter(words(request).take(most).filter(is_shown));
    match shown.is_empty() {
        true => "a request".into(),
        false => String::from_utf8_lossy(&shown.join(&b' ')).into(),
    }
}

impl Shapes {
    /// `named` is the first record whose id is in the request.
    pub fn note(
        &mut self,
        place: &str,
        name: &str,
        request: &[u8],
        named: Option<RecordId>,
    ) -> Shape {
        if self.turns.len() > MOST_REMEMBERED {
            self.turns.clear();
        }
        let turn = named.map_or(0, |id| {
            let turn = self.turns.entry(id).or_default();
            *turn = MOST_TURNS.min(*turn + 1);
            *turn
        });
        let hashes =
            words(request).map(|word| BuildHasherDefault::<DefaultHasher>::new().hash_one(word));
        let hashes = hashes.chain(std::iter::repeat(0)).take(LEADING_WORDS);
        let shape = Shape {
            place: place.into(),
            marks: [turn].into_iter().chain(hashes).collect(),
        };
        self.requests += 1;
        let was_named = std::mem::replace(&mut self.was_named, named.is_some());
        if self.seen.len() < MOST_REMEMBERED {
            let sightings = self.seen.entry(shape.clone()).or_insert_with(|| Sightings {
                name: name.into(),
                ..Sightings::default()
            });
            (sightings.count, sightings.latest) = (sightings.count + 1, self.requests);
            sightings.is_near_a_record |= was_named || named.is_some();
        }
        shape
    }

    /// Those nearest to the records first, and then the most frequent. What came only in the first half was a part of starting up.
    pub fn steps(&self) -> Vec<(Shape, String)> {
        let lasting = self
            .seen
            .iter()
            .filter(|(_, sightings)| 2 * sightings.latest > self.requests);
        let verb = |shape: &Shape| Shape {
            place: shape.place.clone(),
            marks: shape.marks[..VERB_MARKS].into(),
        };
        let mut steps = Vec::new();
        for forms in Vec::from_iter(lasting).chunk_by(|a, b| verb(a.0) == verb(b.0)) {
            let ranked = forms.iter().map(|&(shape, seen)| {
                (
                    (seen.is_near_a_record, seen.count),
                    shape.clone(),
                    &seen.name,
                )
            });
            match forms.len() > MOST_FORMS {
                true => steps.extend(
                    ranked
                        .max()
                        .map(|(rank, shape, name)| (rank, verb(&shape), name)),
                ),
                false => steps.extend(ranked),
            }
        }
        steps.sort_by_key(|&(rank, ..)| std::cmp::Reverse(rank));
        steps
            .into_iter()
            .map(|(_, shape, name)| (shape, name.clone()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each request of the last record: the step that covers it.
    fn steps_of(start: &[&str], work: impl Fn(u64) -> Vec<String>) -> (usize, Vec<usize>) {
        let (mut shapes, mut last) = (Shapes::default(), Vec::new());
        start
            .iter()
            .for_each(|request| _ = shapes.note("db", "", request.as_bytes(), None));
        for n in 0..100 {
            let (id, text) = (RecordId::nth(n, 1), (100_000 + n).to_string());
            let note = |request: &String| {
                shapes.note(
                    "db",
                    "",
                    request.as_bytes(),
                    request.contains(&text).then_some(id),
                )
            };
            last = work(100_000 + n).iter().map(note).collect();
        }
        let steps = shapes.steps();
        let covering = |request| {
            steps
                .iter()
                .position(|(step, _)| step.covers(request))
                .unwrap()
        };
        let mut covered = Vec::from_iter(last.iter().map(covering));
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
        let twice = |id| vec![format!("POST /events/{id} HTTP/1.1"); 2];
        assert_eq!(steps_of(&[], twice), (2, vec![0, 1]));
        let prepared = |id| vec![format!("B\0S_1\0 name{}", id % 97), "B\0S_2\0".into()];
        assert_eq!(steps_of(&[], prepared), (2, vec![0, 1]));
    }
}
