//! Handler threads that take records in order and finish them in any order.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, unbounded};

use super::handler::{Done, Handler};
use super::shared::Shared;
use commitbench_core::record::Record;

pub struct Pool {
    queue: Sender<Record>,
    done: Receiver<Done>,
    unfinished: u64,
    capacity: u64,
}

impl Pool {
    pub fn start(shared: &Arc<Shared>, threads: u32) -> Result<Self> {
        let (queue, waiting) = unbounded();
        let (report, done) = unbounded();
        for _ in 0..threads {
            let (waiting, report) = (waiting.clone(), report.clone());
            let mut handler = Handler::new(Arc::clone(shared));
            std::thread::Builder::new().spawn(move || {
                waiting
                    .iter()
                    .try_for_each(|record| report.send(handler.handle(record)))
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
