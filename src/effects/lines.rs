//! Effects that are lines, of a log or of the worker protocol. Each worker has its own channel.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::definition::{Effects, Found, Wiring};
use super::listener::{Listener, Opened};
use super::recorder::Recorder;
use crate::history::WorkerId;
use crate::model::habits::Step;
use crate::model::job::Job;
use commitbench_core::os::interrupt;

const STALL_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Listeners {
    open: fn(&Job, Recorder) -> Result<Opened>,
    by_worker: Vec<Arc<Listener>>,
}

impl Listeners {
    pub fn new(open: fn(&Job, Recorder) -> Result<Opened>) -> Self {
        Self {
            open,
            by_worker: Vec::new(),
        }
    }
}

impl Effects for Listeners {
    fn attach(&mut self, worker: &mut Wiring) -> Result<Option<Arc<Listener>>> {
        let listener = Listener::start((self.open)(worker.job, worker.recorder()?)?);
        if let Some(link) = worker.link {
            let listener = Arc::clone(&listener);
            link.flush_before_commits(Box::new(move || _ = listener.drain()));
        }
        Ok(Some(Arc::clone(self.by_worker.push_mut(listener))))
    }

    fn read(&mut self, _: Duration, _: &mut dyn FnMut(Found)) -> Result<bool> {
        self.by_worker
            .iter()
            .for_each(|listener| _ = listener.drain());
        Ok(true)
    }

    fn steps(&self) -> Vec<Step> {
        vec![Step::Write]
    }

    fn stall(&mut self, worker: WorkerId, _: &Step) -> Result<bool> {
        let listener = &self.by_worker[worker];
        listener.set_stalled(true);
        let has_begun = || Ok(listener.is_stalled().then_some(()));
        Ok(interrupt::retry(STALL_TIMEOUT, has_begun)?.is_some())
    }

    fn was_stalled_in_vain(&self, worker: WorkerId) -> bool {
        self.by_worker[worker].was_stalled_in_vain()
    }

    fn release(&mut self, worker: WorkerId) -> Result<()> {
        self.by_worker[worker].set_stalled(false);
        Ok(())
    }
}
