//! Effects that are lines, of a log or of the worker protocol. Each worker has its own channel.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::definition::{Attached, Effects, Found, Step, WorkerSetup};
use super::listener::{Listener, Opened};
use commitbench_core::os::interrupt;

const STALL_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Listeners<F> {
    open: F,
    by_worker: Vec<Arc<Listener>>,
}

impl<F: Fn(WorkerSetup) -> Result<Opened>> Listeners<F> {
    pub fn new(open: F) -> Self {
        Self {
            open,
            by_worker: Vec::new(),
        }
    }
}

impl<F: Fn(WorkerSetup) -> Result<Opened>> Effects for Listeners<F> {
    fn attach(&mut self, worker: WorkerSetup, attached: &mut Attached) -> Result<()> {
        let listener = Listener::start((self.open)(worker)?);
        if let Some(link) = worker.link {
            let listener = Arc::clone(&listener);
            link.flush_before_commits(Box::new(move || _ = listener.drain()));
        }
        attached.listener = Some(Arc::clone(self.by_worker.push_mut(listener)));
        Ok(())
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

    fn stall(&mut self, worker: usize, _: &Step) -> Result<bool> {
        let listener = &self.by_worker[worker];
        listener.set_stalled(true);
        let has_begun = || Ok(listener.is_stalled().then_some(()));
        Ok(interrupt::retry(STALL_TIMEOUT, has_begun)?.is_some())
    }

    fn release(&mut self, worker: usize) -> Result<()> {
        self.by_worker[worker].set_stalled(false);
        Ok(())
    }
}
