//! Asynchronous commits whose answers can be seen.
//!
//! rdkafka's `commit_callback` never fires for a manual commit, so each request goes through
//! `rd_kafka_commit_queue` with its number as the opaque, and a thread waits on that queue.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::JoinHandle;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings as native;
use rdkafka::consumer::{BaseConsumer, Consumer};

use super::context::{Context, record_answer};
use super::login::LoggedIn;
use crate::ledger::Ledger;
use crate::model::record::Position;

struct Shared {
    queue: *mut native::rd_kafka_queue_t,
    /// Outlives the queue, as librdkafka requires.
    consumer: Arc<LoggedIn<BaseConsumer<Context>>>,
    unanswered: AtomicU64,
    done: AtomicBool,
}

// SAFETY: librdkafka's queues may be used from any thread.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

pub struct AsyncCommits {
    shared: Arc<Shared>,
    listener: Option<JoinHandle<()>>,
}

impl AsyncCommits {
    pub fn new(consumer: Arc<LoggedIn<BaseConsumer<Context>>>) -> Self {
        // SAFETY: the client is alive, and `Shared` keeps it so until the queue is destroyed.
        let queue = unsafe { native::rd_kafka_queue_new(consumer.client().native_ptr()) };
        let shared = Arc::new(Shared {
            queue,
            consumer,
            unanswered: 0.into(),
            done: false.into(),
        });
        let listening = Arc::clone(&shared);
        let listener = std::thread::spawn(move || {
            while !listening.done.load(SeqCst) {
                listening.receive();
            }
        });
        Self {
            shared,
            listener: Some(listener),
        }
    }

    pub fn request(&self, commit: u64, offsets: &TopicPartitionList) {
        let shared = &*self.shared;
        shared.unanswered.fetch_add(1, SeqCst);
        let client = shared.consumer.client().native_ptr();
        let opaque = std::ptr::without_provenance_mut(commit as usize);
        // SAFETY: client, queue and list are alive; the list is copied; the opaque is only a number.
        let error = unsafe {
            native::rd_kafka_commit_queue(client, offsets.ptr(), shared.queue, None, opaque)
        };
        if error as i16 != 0 {
            shared.answered(commit, error as i16, std::iter::empty());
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
        // SAFETY: the queue is alive. The event owns the list, which is read before the event is
        // destroyed, and holds `cnt` elements.
        unsafe {
            let event = native::rd_kafka_queue_poll(self.queue, 1000);
            if event.is_null() {
                return;
            }
            let elements = match native::rd_kafka_event_topic_partition_list(event).as_ref() {
                Some(list) if list.cnt > 0 => {
                    std::slice::from_raw_parts(list.elems, list.cnt as usize)
                }
                _ => &[],
            };
            let accepted = elements.iter().filter(|element| element.err as i16 == 0);
            self.answered(
                native::rd_kafka_event_opaque(event).addr() as u64,
                native::rd_kafka_event_error(event) as i16,
                accepted.map(|e| Position {
                    partition: e.partition as u32,
                    offset: e.offset,
                }),
            );
            native::rd_kafka_event_destroy(event);
        }
    }

    fn answered(&self, commit: u64, error: i16, positions: impl Iterator<Item = Position>) {
        let ledger: &Ledger = &self.consumer.context().ledger;
        record_answer(ledger, commit, error, positions);
        self.unanswered.fetch_sub(1, SeqCst);
    }
}

impl Drop for AsyncCommits {
    fn drop(&mut self) {
        self.shared.done.store(true, SeqCst);
        // SAFETY: the queue is alive until `Shared` drops.
        unsafe { native::rd_kafka_queue_yield(self.shared.queue) };
        if let Some(listener) = self.listener.take() {
            let _ = listener.join();
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: this was the last user of the queue, and the consumer drops after it.
        unsafe { native::rd_kafka_queue_destroy(self.queue) };
    }
}
