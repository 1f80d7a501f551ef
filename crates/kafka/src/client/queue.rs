//! One of librdkafka's event queues, read directly.
//!
//! rdkafka's own `poll` makes the same calls, but also reads the clock and allocates for each
//! record. Doing without that pays for the ledger, so a worker keeps a plain loop's pace.

use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as native;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::types::RDKafkaRespErr;

use super::login::LoggedIn;
use commitbench_core::record::Position;

pub type Client = Arc<LoggedIn<BaseConsumer>>;

pub struct Queue {
    raw: NonNull<native::rd_kafka_queue_t>,
    /// Outlives the queue, as librdkafka requires.
    pub client: Client,
}

// SAFETY: librdkafka's queues may be used from any thread.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

/// What an event says. It borrows from the event.
pub enum Arrival<'a> {
    Record {
        key: &'a [u8],
        offset: i64,
    },
    Assign(Listed<'a>),
    Revoke(Listed<'a>),
    /// `tag` is the request's opaque, and `error` is 0 for success.
    CommitAnswer {
        tag: u64,
        error: i16,
        offsets: Listed<'a>,
    },
    AtEnd {
        partition: u32,
    },
    Error {
        code: RDKafkaRespErr,
        is_fatal: bool,
        reason: &'a CStr,
    },
    /// Such as a line of the client's log.
    Other,
}

#[derive(Clone, Copy)]
pub struct Listed<'a>(&'a [native::rd_kafka_topic_partition_t]);

impl Listed<'_> {
    pub fn partitions(self) -> Vec<u32> {
        self.0
            .iter()
            .map(|element| element.partition as u32)
            .collect()
    }

    /// The elements that hold an offset and no error.
    pub fn positions(self) -> impl Iterator<Item = Position> {
        let valid = self
            .0
            .iter()
            .filter(|element| element.err as i16 == 0 && element.offset >= 0);
        valid.map(|element| Position {
            partition: element.partition as u32,
            offset: element.offset,
        })
    }
}

impl Queue {
    /// The queue of a group consumer's records, rebalances, errors and timer commits.
    pub fn of_consumer(client: &Client) -> Option<Self> {
        Self::open(client, native::rd_kafka_queue_get_consumer)
    }

    pub fn private(client: &Client) -> Option<Self> {
        Self::open(client, native::rd_kafka_queue_new)
    }

    fn open(
        client: &Client,
        get: unsafe extern "C" fn(*mut native::rd_kafka_t) -> *mut native::rd_kafka_queue_t,
    ) -> Option<Self> {
        // SAFETY: the client is alive, and `Self` keeps it so until the queue is destroyed.
        let raw = NonNull::new(unsafe { get(client.client().native_ptr()) })?;
        Some(Self {
            raw,
            client: Arc::clone(client),
        })
    }

    /// Gives the next event to `take`, unless none comes in time.
    #[inline(always)]
    pub fn next<T>(&self, timeout: Duration, take: impl FnOnce(Arrival) -> T) -> Option<T> {
        // SAFETY: the queue is alive. The event is ours, and is destroyed only once `take`, which
        // cannot keep what it borrows, has returned.
        unsafe {
            let event = native::rd_kafka_queue_poll(self.raw.as_ptr(), timeout.as_millis() as i32);
            let event = NonNull::new(event)?.as_ptr();
            let taken = take(read(event));
            native::rd_kafka_event_destroy(event);
            Some(taken)
        }
    }

    /// Asks for a commit whose answer comes to this queue, with `tag`. Gives an error code, or 0.
    pub fn commit(&self, offsets: &rdkafka::TopicPartitionList, tag: u64) -> i16 {
        let (client, opaque) = (
            self.client.client().native_ptr(),
            std::ptr::without_provenance_mut(tag as usize),
        );
        // SAFETY: client, queue and list are alive; the list is copied; the opaque is only a number.
        unsafe {
            native::rd_kafka_commit_queue(client, offsets.ptr(), self.raw.as_ptr(), None, opaque)
                as i16
        }
    }

    /// Ends another thread's wait in [`Self::next`].
    pub fn wake(&self) {
        // SAFETY: the queue is alive.
        unsafe { native::rd_kafka_queue_yield(self.raw.as_ptr()) };
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is our own reference to the queue, and the client drops after it.
        unsafe { native::rd_kafka_queue_destroy(self.raw.as_ptr()) };
    }
}

/// # Safety
/// The event must outlive the result.
#[inline(always)]
unsafe fn read<'a>(event: *mut native::rd_kafka_event_t) -> Arrival<'a> {
    // SAFETY: the event owns its message, and the message its key of `key_len` bytes.
    unsafe {
        if native::rd_kafka_event_type(event) != native::RD_KAFKA_EVENT_FETCH {
            return read_rare(event);
        }
        // This is where the client stores the record's offset for auto commit.
        match native::rd_kafka_event_message_next(event).as_ref() {
            Some(message) if message.err as i16 == 0 => Arrival::Record {
                key: match message.key.is_null() {
                    true => &[],
                    false => std::slice::from_raw_parts(message.key.cast(), message.key_len),
                },
                offset: message.offset,
            },
            _ => Arrival::Other,
        }
    }
}

/// # Safety
/// As for [`read`].
#[cold]
unsafe fn read_rare<'a>(event: *mut native::rd_kafka_event_t) -> Arrival<'a> {
    use RDKafkaRespErr::*;
    // SAFETY: the event owns its text and its list, which holds `cnt` elements. The partition
    // of an end-of-partition event is a copy, which is ours to destroy.
    unsafe {
        let listed = Listed(
            match native::rd_kafka_event_topic_partition_list(event).as_ref() {
                Some(list) if list.cnt > 0 => {
                    std::slice::from_raw_parts(list.elems, list.cnt as usize)
                }
                _ => &[],
            },
        );
        match (
            native::rd_kafka_event_type(event),
            native::rd_kafka_event_error(event),
        ) {
            (native::RD_KAFKA_EVENT_REBALANCE, RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) => {
                Arrival::Assign(listed)
            }
            (native::RD_KAFKA_EVENT_REBALANCE, RD_KAFKA_RESP_ERR__REVOKE_PARTITIONS) => {
                Arrival::Revoke(listed)
            }
            (native::RD_KAFKA_EVENT_OFFSET_COMMIT, error) => Arrival::CommitAnswer {
                tag: native::rd_kafka_event_opaque(event).addr() as u64,
                error: error as i16,
                offsets: listed,
            },
            (native::RD_KAFKA_EVENT_ERROR, RD_KAFKA_RESP_ERR__PARTITION_EOF) => {
                let Some(ended) = NonNull::new(native::rd_kafka_event_topic_partition(event))
                else {
                    return Arrival::Other;
                };
                let partition = ended.as_ref().partition as u32;
                native::rd_kafka_topic_partition_destroy(ended.as_ptr());
                Arrival::AtEnd { partition }
            }
            (native::RD_KAFKA_EVENT_ERROR, code) => Arrival::Error {
                code,
                is_fatal: native::rd_kafka_event_error_is_fatal(event) != 0,
                reason: CStr::from_ptr(native::rd_kafka_event_error_string(event)),
            },
            _ => Arrival::Other,
        }
    }
}
