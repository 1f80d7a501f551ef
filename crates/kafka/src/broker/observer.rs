//! Reads a group's committed offsets and the log's ends from the broker, without joining the group.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::client::login::{LoggedIn, Open};
use crate::client::settings::{Properties, config};
use crate::client::{self, partition_list, positions_in};
use commitbench_core::os::clock;
use commitbench_core::record::Sample;

const INTERVAL: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(1);

struct Reader(LoggedIn<BaseConsumer>);

impl Reader {
    fn sample(&self, topic: &str, partitions: u32) -> Option<Sample> {
        let (asked_at, mut list) = (clock::now(), partition_list(topic, 0..partitions));
        let committed = self.0.committed_offsets(list.clone(), TIMEOUT).ok()?;
        list.set_all_offsets(Offset::End).ok()?;
        let ends = self.0.offsets_for_times(list, TIMEOUT);
        Some(Sample {
            asked_at,
            committed: positions_in(&committed).collect(),
            log_end: ends.iter().flat_map(positions_in).collect(),
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        client::close(&self.0);
    }
}

pub struct Observer {
    samples: Receiver<Sample>,
    /// A message asks for a sample now; hanging up ends the thread.
    nudge: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Observer {
    pub fn start(settings: &Properties, topic: &str, group: &str, partitions: u32) -> Result<Self> {
        let reader = config(settings)
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            // Under read_committed the broker would hold back its answer during a transaction.
            .set("isolation.level", "read_uncommitted")
            .set("enable.sparse.connections", "false")
            .set("reconnect.backoff.max.ms", "500")
            .open()
            .context("cannot start the client that reads committed offsets")?;
        let (reader, topic) = (Reader(reader), topic.to_owned());
        Ok(Self::reading(move || reader.sample(&topic, partitions)))
    }

    /// Calls `read` on a thread of its own, again and again.
    pub fn reading(read: impl Fn() -> Option<Sample> + Send + 'static) -> Self {
        let (found, samples) = mpsc::channel();
        let (nudge, nudged) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            loop {
                let _ = read().map(|sample| found.send(sample));
                if nudged.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Disconnected) {
                    break;
                }
            }
        });
        Self {
            samples,
            nudge: Some(nudge),
            thread: Some(thread),
        }
    }

    pub fn nudge(&self) {
        if let Some(nudge) = &self.nudge {
            let _ = nudge.send(());
        }
    }

    pub fn new_samples(&self) -> impl Iterator<Item = Sample> + '_ {
        self.samples.try_iter()
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.nudge = None;
        if let Some(thread) = self.thread.take() {
            client::join_briefly(thread);
        }
    }
}
