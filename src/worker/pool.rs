//! Handler threads that take records in order and finish them in any order.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::Shared;
use super::handler::{Done, Handler};
use crate::model::record::Record;

pub struct Pool {
    queue: Sender<Record>,
    done: Receiver<Done>,
    unfinished: u64,
    capacity: u64,
}

impl Pool {
    pub(super) fn start(shared: &Arc<Shared>, threads: u32) -> Result<Self> {
        let (queue, waiting) = mpsc::channel();
        let (report, done) = mpsc::channel();
        let waiting = Arc::new(Mutex::new(waiting));
        for _ in 0..threads {
            let (waiting, report, mut handler) = (
                Arc::clone(&waiting),
                report.clone(),
                Handler::new(Arc::clone(shared)),
            );
            let next = move || waiting.lock().ok()?.recv().ok();
            std::thread::Builder::new().spawn(move || {
                std::iter::from_fn(next).try_for_each(|record| report.send(handler.handle(record)))
            })?;
        }
        // One record waits for each thread, so that none idles while the loop polls.
        Ok(Self {
            queue,
            done,
            unfinished: 0,
            capacity: 2 * u64::from(threads),
        })
    }

    pub fn unfinished(&self) -> u64 {
        self.unfinished
    }

    pub fn is_full(&self) -> bool {
        self.unfinished >= self.capacity
    }

    pub fn submit(&mut self, record: Record) {
        self.unfinished += u64::from(self.queue.send(record).is_ok());
    }

    pub fn next_done(&mut self, wait: Duration) -> Option<Done> {
        self.done
            .recv_timeout(wait)
            .ok()
            .inspect(|_| self.unfinished -= 1)
    }

    /// `None` when nothing is unfinished.
    pub fn await_done(&mut self) -> Option<Done> {
        (self.unfinished > 0).then(|| self.next_done(Duration::MAX))?
    }
}
