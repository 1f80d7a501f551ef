//! Asynchronous commits whose answers can be seen.
//!
//! The client's commit callback never fires for a manual commit. So each request names a queue
//! for its answer, and carries its number. A thread waits on that queue.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::JoinHandle;
use std::time::Duration;

use rdkafka::TopicPartitionList;

use commitbench_core::event::Event;
use commitbench_core::ledger::Ledger;
use commitbench_core::record::Position;
use commitbench_kafka::client::queue::{Arrival, Queue};

pub fn record_answer(
    ledger: &Ledger,
    commit: u64,
    error: i16,
    positions: impl Iterator<Item = Position>,
) {
    let at = ledger.append(Event::CommitAnswered { commit, error });
    if error == 0 {
        positions.for_each(|position| ledger.append_at(at, Event::Committed(position)));
    }
}

struct Shared {
    queue: Queue,
    ledger: Arc<Ledger>,
    unanswered: AtomicU64,
    done: AtomicBool,
}

pub struct AsyncCommits {
    shared: Arc<Shared>,
    /// Only a strategy that commits this way needs one.
    listener: OnceCell<JoinHandle<()>>,
}

impl AsyncCommits {
    pub fn new(queue: Queue, ledger: Arc<Ledger>) -> Self {
        let shared = Shared {
            queue,
            ledger,
            unanswered: 0.into(),
            done: false.into(),
        };
        Self {
            shared: Arc::new(shared),
            listener: OnceCell::new(),
        }
    }

    /// Comes before the first request, so that starting a thread is not timed as part of it.
    pub fn listen(&self) {
        self.listener.get_or_init(|| {
            let shared = Arc::clone(&self.shared);
            std::thread::spawn(move || {
                while !shared.done.load(SeqCst) {
                    shared.receive();
                }
            })
        });
    }

    pub fn request(&self, commit: u64, offsets: &TopicPartitionList) {
        self.shared.unanswered.fetch_add(1, SeqCst);
        let error = self.shared.queue.commit(offsets, commit);
        if error != 0 {
            self.shared.answered(commit, error, std::iter::empty());
        }
    }

    /// Waits until every request has its answer. The supervisor bounds the wait.
    pub fn drain(&self) {
        while self.shared.unanswered.load(SeqCst) > 0 {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

impl Shared {
    fn receive(&self) {
        self.queue.next(Duration::from_secs(1), |arrival| {
            if let Arrival::CommitAnswer {
                tag,
                error,
                offsets,
            } = arrival
            {
                self.answered(tag, error, offsets.positions());
            }
        });
    }

    fn answered(&self, commit: u64, error: i16, positions: impl Iterator<Item = Position>) {
        record_answer(&self.ledger, commit, error, positions);
        self.unanswered.fetch_sub(1, SeqCst);
    }
}

impl Drop for AsyncCommits {
    fn drop(&mut self) {
        self.shared.done.store(true, SeqCst);
        self.shared.queue.wake();
        if let Some(listener) = self.listener.take() {
            let _ = listener.join();
        }
    }
}
