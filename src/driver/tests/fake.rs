//! Workers that only follow a script, so that the runner's rules can be tested without a broker.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use crate::driver::{Driver, Worker};
use crate::model::job::Job;
use commitbench_core::event::Event;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::process::Signal;
use commitbench_kafka::broker::proxy::Hook;
use commitbench_service::effects::Attached;

#[derive(Default)]
pub struct Fake {
    /// What each worker reports as it starts.
    pub scripts: Vec<Vec<Event>>,
    /// The wait status with which workers end on SIGTERM. With `None` they ignore it.
    pub on_term: Option<i32>,
    pub started: AtomicUsize,
}

struct Scripted {
    on_term: Option<i32>,
    status: Option<i32>,
}

impl Driver for Fake {
    fn start(&self, job: &Job, _: Attached) -> Result<Box<dyn Worker>> {
        let ledger = Ledger::open(&job.ledger)?;
        for &event in &self.scripts[self.started.fetch_add(1, Ordering::Relaxed)] {
            ledger.append(event);
        }
        Ok(Box::new(Scripted {
            on_term: self.on_term,
            status: None,
        }))
    }
}

impl Worker for Scripted {
    fn stopper(&self) -> Hook {
        Box::new(|| ())
    }

    fn signal(&mut self, signal: Signal) {
        let ending = if signal == Signal::TERM {
            self.on_term
        } else {
            Some(signal.as_raw())
        };
        self.status = self.status.or(ending);
    }

    fn exit(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.status.map(ExitStatus::from_raw))
    }
}
