//! librdkafka's mock cluster, living in this process and serving on loopback.

use std::ffi::{CStr, CString};
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::ClientConfig;
use rdkafka::bindings as native;
use rdkafka::producer::{BaseProducer, Producer};

use super::timing::heartbeat;

/// Past this a partition silently drops its oldest records. There is no setting for it.
const PARTITION_BYTES: u64 = 5 * 1024 * 1024;

/// How many records of `record_bytes` a partition is sure to keep.
pub fn partition_capacity(record_bytes: u64) -> u64 {
    PARTITION_BYTES / record_bytes
}

/// rdkafka's `MockCluster` does not wrap the group timing setters, hence the raw calls.
pub struct Embedded {
    cluster: *mut native::rd_kafka_mock_cluster_t,
    /// Owns the cluster's threads, so it is dropped after it.
    _host: BaseProducer,
}

// SAFETY: the mock's public calls lock the cluster or pass messages to its thread.
unsafe impl Send for Embedded {}
// SAFETY: as above.
unsafe impl Sync for Embedded {}

impl Embedded {
    /// `session` applies to groups on the consumer protocol.
    pub fn start(session: Duration) -> Result<Self> {
        let host: BaseProducer = ClientConfig::new().create()?;
        // SAFETY: the host client is alive, and is kept for as long as the cluster.
        let cluster = unsafe { native::rd_kafka_mock_cluster_new(host.client().native_ptr(), 1) };
        ensure!(
            !cluster.is_null(),
            "the embedded broker cannot listen on 127.0.0.1"
        );
        // SAFETY: the cluster was just made.
        unsafe {
            native::rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, 0);
            native::rd_kafka_mock_set_group_consumer_heartbeat_interval_ms(
                cluster,
                heartbeat(session).as_millis() as i32,
            );
        }
        Ok(Self {
            cluster,
            _host: host,
        })
    }

    /// For the groups on the consumer protocol that form from now on.
    pub fn set_session(&self, session: Duration) {
        let millis = session.as_millis() as i32;
        // SAFETY: the cluster is alive.
        unsafe {
            native::rd_kafka_mock_set_group_consumer_session_timeout_ms(self.cluster, millis)
        };
    }

    pub fn address(&self) -> String {
        // SAFETY: the string belongs to the live cluster and is copied at once.
        unsafe { CStr::from_ptr(native::rd_kafka_mock_cluster_bootstraps(self.cluster)) }
            .to_string_lossy()
            .into()
    }

    pub fn create_topic(&self, name: &str, partitions: u32) -> Result<()> {
        let name = CString::new(name)?;
        // SAFETY: the cluster and the name are alive for the call.
        let error = unsafe {
            native::rd_kafka_mock_topic_create(self.cluster, name.as_ptr(), partitions as i32, 1)
        };
        ensure!(
            error as i32 == 0,
            "the embedded broker refused a topic: {error:?}"
        );
        Ok(())
    }

    pub fn delete_topic(&self, name: &str) -> Result<()> {
        let name = CString::new(name)?;
        // SAFETY: the cluster and the name are alive for the call.
        let error = unsafe { native::rd_kafka_mock_topic_delete(self.cluster, name.as_ptr()) };
        ensure!(
            error as i32 == 0,
            "the embedded broker kept a topic: {error:?}"
        );
        Ok(())
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the cluster, and its host is still alive.
        unsafe { native::rd_kafka_mock_cluster_destroy(self.cluster) };
    }
}
