//! How a user's program lost its first record: the few events that led there, and their cause.

use super::deliveries;
use super::records::Tally;
use super::witness::by_offset;
use crate::history::{History, WorkerHistory};
use crate::saved::program::Cause;
use crate::saved::trial::Witness;
use commitbench_core::event::{Entry, Event};
use commitbench_core::record::{Position, RecordId};
use commitbench_core::time::{Nanos, seconds};
use commitbench_service::source::EffectSource;

const LISTED_RANGES: usize = 10;
/// A commit is a timer's if it comes this long, and a few records' time, after the last effect.
const TIMER_GAP: Nanos = 50_000_000;

/// What had happened to a worker by the commit that passed the lost record.
#[derive(Default)]
struct BeforeTheCommit {
    commit_at: Nanos,
    offset: i64,
    /// Where its range begins, if it is an acknowledgement.
    from: Option<Position>,
    /// How many records that commit covered, and the one before it in that partition.
    passed: u64,
    passed_before: u64,
    /// Of that partition: the highest record that was done, and how many of those passed were.
    highest: Option<u64>,
    done: u64,
    first_effect: Option<Nanos>,
    last_effect: Option<Nanos>,
    effects: u64,
    stalled_at: Option<Nanos>,
    rejected_at: Option<Nanos>,
    terminated_at: Option<Nanos>,
}

impl BeforeTheCommit {
    fn follow_stall(&mut self, entry: Entry) {
        match entry.event {
            Event::Stalled => self.stalled_at = Some(entry.at),
            Event::Released => self.stalled_at = None,
            _ => {}
        }
    }
}

/// `None` unless a program really lost records. Times count from `start`.
pub fn tell(history: &History, tally: &Tally, start: Nanos) -> Option<Witness> {
    let spec = &history.spec;
    if tally.lost.is_empty()
        || !spec.is_program()
        || !spec.claims.forbids_loss()
        || spec.proxy.is_none()
    {
        return None;
    }
    let firsts = tally.first_lost().take(LISTED_RANGES);
    let scenes = firsts.filter_map(|id| {
        let mut workers = history.workers.iter();
        workers.find_map(|worker| Some((id, worker, scene(history, worker, id)?)))
    });
    let first = scenes.min_by_key(|(.., scene)| scene.commit_at);
    let (mut events, cause) = match first {
        Some((id, worker, mut scene)) => {
            let cause = cause(history, id, &scene);
            scene.rejected_at.take_if(|_| cause != Cause::Rejection);
            (events(history, id, worker, &scene), cause)
        }
        None => match archived(history, tally) {
            Some(event) => (vec![event], Cause::Archived),
            None => (Vec::new(), Cause::Skip),
        },
    };
    events.sort_by_key(|&(at, _)| at);
    let sentence = |(at, what): (Nanos, String)| {
        format!("At {:.3} s {what}.", seconds(at.saturating_sub(start)))
    };
    let records = tally.lost.iter().take(LISTED_RANGES);
    Some(Witness {
        is_loss: true,
        happened: true,
        records: records
            .map(|records| by_offset(&history.produced, records))
            .collect(),
        events: events.into_iter().map(sentence).collect(),
        cause: Some(cause),
    })
}

/// The last delivery of a lost record that nobody acknowledged.
fn archived(history: &History, tally: &Tally) -> Option<(Nanos, String)> {
    let id = tally.first_lost().next()?;
    let last = deliveries::last(history).find(|delivery| delivery.holds(id))?;
    let offset = history.produced.offset_of(id);
    let what = format!(
        "offset {offset} of partition {} came to its last delivery, number {}. It was not done then either, and Kafka archived it",
        id.partition, last.count
    );
    Some((last.at, what))
}

/// `None` if no commit of this worker passed the record.
fn scene(history: &History, worker: &WorkerHistory, id: RecordId) -> Option<BeforeTheCommit> {
    let (mut scene, mut stands) = (BeforeTheCommit::default(), true);
    let before =
        |at: Position| (at.partition == id.partition).then(|| history.produced.records_before(at));
    let mut entries = worker.entries.iter();
    while let Some(entry @ Entry { at, event }) = entries.next() {
        scene.follow_stall(entry);
        match event {
            Event::Handled(done) => {
                scene.first_effect.get_or_insert(at);
                (scene.last_effect, scene.effects) = (Some(at), scene.effects + 1);
                if done.partition == id.partition {
                    scene.highest = scene.highest.max(Some(done.sequence));
                    scene.done += u64::from(done.sequence >= scene.passed_before);
                }
            }
            Event::WireCommit { .. } => (scene.commit_at, stands) = (at, true),
            Event::WireWithheld { .. } => stands = false,
            Event::WireRejection { .. } => {
                (scene.rejected_at, stands) = (scene.rejected_at.or(Some(at)), false)
            }
            Event::WireStart(start) if let Some(passed) = before(start) => {
                // A record before where this worker began was lost by an earlier worker.
                (passed <= id.sequence).then(|| scene.passed_before = passed)?;
            }
            Event::WireFrom(position) => scene.from = Some(position),
            // An acknowledgement passes only its own records.
            Event::WireOffset(_) if scene.from.and_then(before) > Some(id.sequence) => {}
            Event::WireOffset(position)
                if let Some(passed) = before(position).filter(|_| stands) =>
            {
                if passed > id.sequence {
                    (scene.offset, scene.passed) = (position.offset, passed);
                    scene.terminated_at = worker.dismissed_at.filter(|&at| at < scene.commit_at);
                    // The stall that its worker died in may have begun just after the commit left.
                    if scene.stalled_at.is_none() {
                        entries.for_each(|entry| scene.follow_stall(entry));
                    }
                    return Some(scene);
                }
                (scene.passed_before, scene.done) = (passed, 0);
            }
            _ => {}
        }
    }
    None
}

fn cause(history: &History, id: RecordId, scene: &BeforeTheCommit) -> Cause {
    let is_overtaken = scene.highest > Some(id.sequence);
    let worked = scene
        .last_effect
        .zip(scene.first_effect)
        .map_or(0, |(last, first)| last.saturating_sub(first));
    let timer_gap = TIMER_GAP + 3 * worked / scene.effects.max(1);
    let is_late = scene
        .last_effect
        .is_some_and(|at| scene.commit_at > at + timer_gap);
    // A commit before the work passes little that is done.
    let is_amid_work = 2 * scene.done > scene.passed - scene.passed_before;
    match history.spec.program.effects {
        _ if scene.terminated_at.is_some() => Cause::Close,
        _ if scene.rejected_at.is_some() && is_overtaken => Cause::Rejection,
        Some(EffectSource::Topic(_)) => Cause::Send,
        _ if is_overtaken => Cause::Overtaken,
        _ if is_late => Cause::Timer,
        _ if is_amid_work => Cause::InHand,
        _ => Cause::Early,
    }
}

fn events(
    history: &History,
    id: RecordId,
    worker: &WorkerHistory,
    scene: &BeforeTheCommit,
) -> Vec<(Nanos, String)> {
    let partition = id.partition;
    let offset = history.produced.offset_of(id);
    let stall = match history.spec.program.effects {
        Some(EffectSource::Topic(_)) => "its sends began to wait, as for a slow broker",
        _ => "its next effect was made to wait, as for a slow server",
    };
    let commit = match scene.from {
        Some(from) => format!(
            "it acknowledged offsets {} to {}",
            from.offset,
            scene.offset - 1
        ),
        None => format!("it committed offset {}", scene.offset),
    };
    let commit =
        format!("{commit} of partition {partition}, although offset {offset} was not done");
    let is_killed =
        |fault: &&_| history.is_kill(fault) && std::ptr::eq(&history.workers[fault.worker], worker);
    let resumed = history.entries().find_map(|entry| match entry.event {
        Event::WireStart(at) if at.partition == partition && entry.at > scene.commit_at => {
            Some((entry.at, at.offset))
        }
        _ => None,
    });
    let steps = [
        (scene.stalled_at, stall),
        (scene.rejected_at, "a commit was rejected"),
        (scene.terminated_at, "it was sent SIGTERM"),
        (Some(scene.commit_at), &commit),
        (
            history.struck().find(is_killed).map(|fault| fault.at),
            "it was killed",
        ),
    ];
    let steps = steps
        .into_iter()
        .filter_map(|(at, what)| Some((at?, what.into())));
    let resumed = resumed.map(|(at, from)| {
        (
            at,
            match scene.from {
                Some(_) => format!("it had started again. Offset {offset} never came"),
                None => format!("it had started again and read on from offset {from}. Offset {offset} never came"),
            },
        )
    });
    steps.chain(resumed).collect()
}
