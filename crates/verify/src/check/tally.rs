//! Where each record stands after the events so far. The checker folds a whole history into this,
//! and a running trial keeps one up to date to know what to wait for.

use std::ops::Range;

use crate::history::{Entry, Event, Setup};
use commitbench_core::ids::MALFORMED;
use commitbench_core::record::{Position, RecordId, Settled};
use commitbench_core::time::Nanos;
use commitbench_service::sink::{Kind, RequestOutcome};

pub struct Record {
    pub id: RecordId,
    pub offset: i64,
    pub produced_at: Nanos,
    pub effects: Vec<Kind>,
    /// When it had all its effects, or became a dead letter.
    pub done_at: Option<Nanos>,
    pub sent_again_at: Option<Nanos>,
    /// Its requests that failed or timed out.
    pub tries: Tries,
    /// Whether a request for it was made to wait.
    pub was_held: bool,
    /// Whether it was read again after it was done.
    was_redelivered: bool,
    /// How many instances had started at its latest effect.
    last_handled_by: usize,
    repeats: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Tries {
    pub count: u64,
    pub last_at: Nanos,
    pub longest_pause: Nanos,
}

#[derive(Default)]
pub struct Partition {
    first_offset: i64,
    /// By offset. `None` for one that needs no effect: a filtered record, a malformed one, or a second sending.
    records: Vec<Option<Record>>,
    /// All records before this index are done.
    done_before: usize,
    /// The service has come this far: it has handled, committed or skipped the offset before.
    pub reached: i64,
    /// The highest offset that it has committed.
    committed: i64,
    /// Where the latest instance began to read it, and when.
    pub fetched: Option<(Nanos, i64)>,
    /// When the newest of its done records was produced.
    pub newest_done: Nanos,
    /// When an instance last came to a record that was new to it.
    pub progress_at: Nanos,
    /// The offsets of records that have been withdrawn, until it is known where the next instance begins.
    withdrawn: Option<Range<i64>>,
}

#[derive(Default)]
pub struct Tally {
    pub setup: Setup,
    pub partitions: Vec<Partition>,
    pub has_effects: bool,
    pub done: u64,
    pub commits: u64,
    /// When a request last failed or a connection was cut, or a fault ended.
    pub disturbed_at: Nanos,
    /// The most records that were repeated between one signal or exit and the next.
    pub worst_repeats: u64,
    pub first_repeated: Option<RecordId>,
    /// Whether a record that was done was read again.
    pub had_redelivery: bool,
    /// Whether such a record's row changed in a column that the query does not select.
    pub had_hidden_change: bool,
    /// The latest that a share group is known not to deliver again.
    pub settled: Vec<Settled>,
    recent_repeats: u64,
    instances: usize,
}

impl Record {
    pub fn position(&self) -> Position {
        Position {
            partition: self.id.partition,
            offset: self.offset,
        }
    }

    pub fn is_done(&self) -> bool {
        self.done_at.is_some()
    }

    /// Any 32-bit number in another record's effect, such as a checksum, may happen to be this one's short id.
    fn had_cause_to_repeat(&self) -> bool {
        self.was_redelivered || self.was_held || self.tries.count > 0 || !self.is_done()
    }

    pub fn was_done_when_sent_again(&self) -> bool {
        self.is_done() && self.sent_again_at.is_some()
    }
}

impl Partition {
    /// The offset of the next record to be produced.
    pub fn end(&self) -> i64 {
        self.first_offset + self.records.len() as i64
    }

    fn index(&self, offset: i64) -> usize {
        (offset - self.first_offset).clamp(0, self.records.len() as i64) as usize
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().flatten()
    }

    /// Those that are not done, from `from` up to `to`.
    pub fn unfinished(&self, from: i64, to: i64) -> impl Iterator<Item = &Record> {
        let indexes = self.index(from).max(self.done_before)..self.index(to);
        let records = self.records.get(indexes).into_iter().flatten().flatten();
        records.filter(|record| !record.is_done())
    }

    fn finish(&mut self, index: usize, at: Nanos) {
        if let Some(record) = &mut self.records[index] {
            record.done_at = Some(at);
            self.newest_done = self.newest_done.max(record.produced_at);
        }
        self.pass_done();
    }

    /// Withdrawn records need no effect, unless the service has skipped them itself.
    fn begin_at(&mut self, offset: i64) {
        self.reached = self.reached.max(offset);
        if let Some(Range { start, end }) = self.withdrawn.take() {
            let indexes = self.index(start.max(offset).min(end))..self.index(end);
            self.records[indexes].fill_with(|| None);
            self.reached = self.reached.max(end);
            self.pass_done();
        }
    }

    fn pass_done(&mut self) {
        let is_done = |slot: &Option<Record>| slot.as_ref().is_none_or(Record::is_done);
        while self.records.get(self.done_before).is_some_and(is_done) {
            self.done_before += 1;
        }
    }
}

impl Tally {
    pub fn new(setup: Setup) -> Self {
        let empty = |&first_offset: &i64| Partition {
            first_offset,
            reached: first_offset,
            ..Partition::default()
        };
        Self {
            partitions: setup.first_offsets.iter().map(empty).collect(),
            setup,
            ..Self::default()
        }
    }

    pub fn record(&self, id: RecordId) -> Option<&Record> {
        self.partitions
            .get(id.partition as usize)?
            .records
            .get(id.sequence as usize)?
            .as_ref()
    }

    fn record_mut(&mut self, id: RecordId) -> Option<&mut Record> {
        self.partitions
            .get_mut(id.partition as usize)?
            .records
            .get_mut(id.sequence as usize)?
            .as_mut()
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.partitions.iter().flat_map(Partition::records)
    }

    /// The records that these offsets pass although they are not done.
    pub fn unfinished_in<'a>(&'a self, spans: &'a [Settled]) -> impl Iterator<Item = &'a Record> {
        spans.iter().flat_map(|span| {
            let partition = self.partitions.get(span.to.partition as usize).into_iter();
            partition
                .flat_map(|partition| partition.unfinished(span.from.unwrap_or(0), span.to.offset))
        })
    }

    /// The records that are not done although the service has gone beyond them.
    pub fn gaps(&self) -> impl Iterator<Item = &Record> {
        self.partitions
            .iter()
            .flat_map(|partition| partition.unfinished(0, partition.reached))
    }

    /// Whether the record that a partition had done last lies beyond one that is not done. An older gap
    /// would not do, as each record's offset may replace the one that was stored before.
    pub fn has_just_overtaken(&self) -> bool {
        self.partitions.iter().any(|partition| {
            let done = partition.records().filter(|record| record.is_done());
            done.max_by_key(|record| record.done_at)
                .is_some_and(|last| partition.unfinished(0, last.offset).next().is_some())
        })
    }

    /// Whether the service has read all that the partition held at `time`. Kafka delivers in order,
    /// so a newer record that is done shows it. A share group may deliver an older one later.
    pub fn has_drained(&self, partition: &Partition, time: Nanos) -> bool {
        let mut older = partition
            .unfinished(0, i64::MAX)
            .take_while(|record| record.produced_at < time);
        partition.newest_done > time
            && (self.setup.delivery_limit.is_none() || older.all(|record| self.is_settled(record)))
    }

    pub fn is_committed(&self, record: &Record) -> bool {
        record.offset < self.partitions[record.id.partition as usize].committed
    }

    fn is_settled(&self, record: &Record) -> bool {
        self.settled
            .iter()
            .any(|span| span.covers(record.position()))
    }

    /// The records that were produced before the drain began at `time`, are not done, and will not be read again.
    pub fn missing(&self, time: Nanos) -> impl Iterator<Item = &Record> {
        self.partitions.iter().flat_map(move |partition| {
            let resumed_at = partition
                .fetched
                .filter(|&(at, _)| at > time)
                .map_or(0, |(_, offset)| offset);
            let older = partition
                .unfinished(0, i64::MAX)
                .take_while(move |record| record.produced_at < time);
            older.filter(move |record| match self.setup.delivery_limit {
                Some(_) => self.is_settled(record),
                None => partition.newest_done > time || record.offset < resumed_at,
            })
        })
    }

    pub fn note(&mut self, &Entry { at, ref event }: &Entry) {
        if matches!(
            event,
            Event::Request {
                fate: RequestOutcome::Failed(_),
                ..
            } | Event::Cut(_)
                | Event::FaultEnded
        ) {
            self.disturbed_at = at;
        }
        match *event {
            Event::Produced { record, offset } => self.produced(record, offset, at),
            Event::Effect { record, ref kind } => self.effect(record, Some(kind), at),
            Event::DeadLetter { record, .. } => self.effect(record, None, at),
            // A row may be written in several steps, so only a second delivery can repeat a write.
            Event::RowChanged {
                record,
                is_selected,
            } if self
                .record(record)
                .is_some_and(|record| record.was_redelivered) =>
            {
                match is_selected {
                    true => self.repeated(record),
                    false => self.had_hidden_change = true,
                }
            }
            Event::Request {
                ref records, fate, ..
            } => records.iter().for_each(|&id| self.tried(id, fate, at)),
            Event::Started(_) => self.instances += 1,
            Event::Terminated(_) | Event::Killed(_) | Event::Exited { .. } => {
                self.recent_repeats = 0
            }
            Event::Fetched(Position { partition, offset }) => {
                if let Some(own) = self.partitions.get_mut(partition as usize) {
                    (own.fetched, own.progress_at) = (Some((at, offset)), at);
                    own.begin_at(offset);
                }
                if self.setup.delivery_limit.is_none() {
                    self.redelivered(partition, offset, i64::MAX);
                }
            }
            Event::Delivered {
                offsets: Settled { from, to },
                count: 2..,
            } => self.redelivered(to.partition, from.unwrap_or(0), to.offset),
            Event::Commit(ref spans) => {
                self.commits += 1;
                for Settled { to, .. } in spans {
                    if let Some(own) = self.partitions.get_mut(to.partition as usize) {
                        own.reached = own.reached.max(to.offset.min(own.end()));
                        own.committed = own.committed.max(to.offset);
                    }
                }
            }
            Event::Withdrawn(ref spans) => {
                for (own, span) in self.partitions.iter_mut().zip(spans) {
                    own.withdrawn = span.from.map(|from| from..span.to.offset);
                }
            }
            Event::Settled(ref spans) => self.settled.clone_from(spans),
            _ => {}
        }
    }

    fn produced(&mut self, id: RecordId, offset: i64, at: Nanos) {
        let earlier = self
            .record_mut(id)
            .map(|record| record.sent_again_at = Some(at));
        let needs_effect =
            earlier.is_none() && id != MALFORMED && !self.setup.expected.is_filtered(id);
        let record = needs_effect.then(|| Record {
            id,
            offset,
            produced_at: at,
            effects: Vec::new(),
            done_at: None,
            sent_again_at: None,
            tries: Tries::default(),
            was_held: false,
            was_redelivered: false,
            last_handled_by: 0,
            repeats: 0,
        });
        if let Some(partition) = self.partitions.get_mut(id.partition as usize) {
            partition.records.push(record);
        }
    }

    /// Without a kind, it is a dead letter.
    fn effect(&mut self, id: RecordId, kind: Option<&Kind>, at: Nanos) {
        let (expected, index) = (&self.setup.expected, id.sequence as usize);
        let Some(partition) = self.partitions.get_mut(id.partition as usize) else {
            return;
        };
        let Some(Some(record)) = partition.records.get_mut(index) else {
            return;
        };
        record.effects.extend(kind.cloned());
        self.has_effects |= kind.is_some();
        if std::mem::replace(&mut record.last_handled_by, self.instances) != self.instances {
            partition.progress_at = at;
        }
        partition.reached = partition.reached.max(record.offset + 1);
        let repeats = expected.repeats(id, &record.effects);
        let is_repeat = std::mem::replace(&mut record.repeats, repeats) < repeats
            && record.sent_again_at.is_none()
            && (!self.setup.ids.is_short() || record.had_cause_to_repeat());
        if !record.is_done() && (kind.is_none() || expected.are_all(id, &record.effects)) {
            partition.finish(index, at);
            self.done += 1;
        }
        if is_repeat {
            self.repeated(id);
        }
    }

    fn repeated(&mut self, id: RecordId) {
        self.recent_repeats += 1;
        self.worst_repeats = self.worst_repeats.max(self.recent_repeats);
        self.first_repeated.get_or_insert(id);
    }

    fn tried(&mut self, id: RecordId, fate: RequestOutcome, at: Nanos) {
        match self.record_mut(id) {
            Some(record) if fate == RequestOutcome::Held => record.was_held = true,
            Some(Record { tries, .. }) => {
                let pause = if tries.count == 0 {
                    0
                } else {
                    at.saturating_sub(tries.last_at)
                };
                (tries.count, tries.last_at) = (tries.count + 1, at);
                tries.longest_pause = tries.longest_pause.max(pause);
            }
            None => {}
        }
    }

    fn redelivered(&mut self, partition: u32, from: i64, to: i64) {
        let Some(partition) = self.partitions.get_mut(partition as usize) else {
            return;
        };
        let indexes = partition.index(from)..partition.index(to);
        let records = partition
            .records
            .get_mut(indexes)
            .into_iter()
            .flatten()
            .flatten();
        for record in records.filter(|record| record.is_done()) {
            (record.was_redelivered, self.had_redelivery) = (true, true);
        }
    }
}
