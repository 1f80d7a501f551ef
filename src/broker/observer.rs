//! Reads a group's committed offsets and the log's ends from the broker, without joining the group.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::client::settings::{Properties, config};
use crate::client::{self, partition_list, positions_in};
use crate::model::record::{Position, Positions};
use crate::model::time::Nanos;
use crate::os::clock;

const INTERVAL: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(1);

pub struct Sample {
    /// When the request was made, so the answer is at least this fresh.
    pub asked_at: Nanos,
    pub committed: Positions,
    pub log_end: Positions,
}

impl Sample {
    /// A partition without a commit counts from its start.
    pub fn lag(&self) -> Option<u64> {
        let behind = |end: Position| {
            (end.offset - self.committed.get(end.partition).unwrap_or(0)).max(0) as u64
        };
        self.log_end.iter().map(behind).reduce(|a, b| a + b)
    }
}

pub struct Observer {
    samples: Receiver<Sample>,
    /// A message asks for a sample now; hanging up ends the thread.
    nudge: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Observer {
    pub fn start(common: &Properties, group: &str, topic: &str, partitions: u32) -> Result<Self> {
        let reader: BaseConsumer = config(common)
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            // Under read_committed the broker would hold back its answer during a transaction.
            .set("isolation.level", "read_uncommitted")
            .set("enable.sparse.connections", "false")
            .set("reconnect.backoff.max.ms", "500")
            .create()
            .context("cannot start the client that reads committed offsets")?;
        let topic = topic.to_owned();
        let (found, samples) = mpsc::channel();
        let (nudge, nudged) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            loop {
                let asked_at = clock::now();
                if let Ok(list) =
                    reader.committed_offsets(partition_list(&topic, 0..partitions), TIMEOUT)
                {
                    let mut ends = partition_list(&topic, 0..partitions);
                    let ends = ends
                        .set_all_offsets(Offset::End)
                        .and_then(|()| reader.offsets_for_times(ends, TIMEOUT));
                    let log_end = ends.iter().flat_map(positions_in).collect();
                    let _ = found.send(Sample {
                        asked_at,
                        committed: positions_in(&list).collect(),
                        log_end,
                    });
                }
                if nudged.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Disconnected) {
                    break;
                }
            }
            client::close(&reader);
        });
        Ok(Self {
            samples,
            nudge: Some(nudge),
            thread: Some(thread),
        })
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
