//! A group member that lives as long as the run, so that `cleanup` can tell a run in progress
//! from a killed one. Joining also proves, before any trial, that the run may read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::acl;
use super::names::Names;
use crate::client;
use crate::client::login::{LoggedIn, Open};
use crate::client::settings::{Properties, config};
use commitbench_core::os::interrupt;

const POLL: Duration = Duration::from_millis(50);

pub struct RunMarker {
    done: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl RunMarker {
    pub fn join(
        common: &Properties,
        names: &Names,
        topic: &str,
        session: Duration,
    ) -> Result<Self> {
        let member: LoggedIn<BaseConsumer> = config(common)
            .set("group.id", names.run_marker())
            .set("session.timeout.ms", session.as_millis().to_string())
            .set(
                "heartbeat.interval.ms",
                (session / 4).as_millis().to_string(),
            )
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .open()?;
        member.subscribe(&[topic])?;
        let joined = interrupt::retry(Duration::from_secs(60), || match member.poll(POLL) {
            Some(Err(KafkaError::PartitionEOF(_))) => Ok(Some(())),
            Some(Err(KafkaError::MessageConsumption(
                code @ (Code::GroupAuthorizationFailed | Code::TopicAuthorizationFailed),
            ))) => Err(acl::explain(code, "consume", "Read", &names.prefix)),
            Some(Err(KafkaError::MessageConsumption(Code::InvalidSessionTimeout))) => {
                anyhow::bail!(
                    "the cluster refuses a session of {session:?}. Give --session-timeout a value within its limits."
                )
            }
            _ => Ok(None),
        })?;
        joined.context("could not join a consumer group within 60 s")?;
        // In the user's own topic it would otherwise read all that the trials write.
        member.pause(&member.assignment()?)?;
        let done = Arc::new(AtomicBool::new(false));
        let asked = Arc::clone(&done);
        let thread = std::thread::spawn(move || {
            while !asked.load(Ordering::Relaxed) {
                let _ = member.poll(POLL);
            }
            client::close(&member);
        });
        Ok(Self {
            done,
            thread: Some(thread),
        })
    }
}

impl Drop for RunMarker {
    fn drop(&mut self) {
        self.done.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            client::join_briefly(thread);
        }
    }
}
