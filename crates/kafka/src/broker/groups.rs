//! Which topics a cluster's groups read. rdkafka does not wrap these requests.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::ptr::{NonNull, null};
use std::sync::Arc;

use anyhow::{Context, Result};
use rdkafka::bindings as native;
use rdkafka::consumer::Consumer;

use crate::client::queue::Client;

/// The client gives up on a request sooner than this.
const TIMEOUT_MS: i32 = 90_000;

pub struct Reading {
    /// Those that its members are assigned, and those in which it has offsets.
    pub topics: BTreeSet<String>,
    /// Its members have no assignments meanwhile.
    pub is_rebalancing: bool,
    /// A share group, for one, cannot be described in this way.
    pub is_described: bool,
}

/// One request's queue, and then its answer.
struct Exchange {
    queue: NonNull<native::rd_kafka_queue_t>,
    answer: *mut native::rd_kafka_event_t,
    /// Outlives the queue, as librdkafka requires.
    _client: Client,
}

impl Exchange {
    fn start(
        client: &Client,
        send: impl FnOnce(*mut native::rd_kafka_t, *mut native::rd_kafka_queue_t),
    ) -> Result<Self> {
        let raw = client.client().native_ptr();
        // SAFETY: the client is alive.
        let queue = NonNull::new(unsafe { native::rd_kafka_queue_new(raw) });
        let queue = queue.context("librdkafka has no queue to give")?;
        send(raw, queue.as_ptr());
        Ok(Self {
            queue,
            answer: std::ptr::null_mut(),
            _client: Arc::clone(client),
        })
    }

    /// `None` if the request failed. The answer lives as long as `self`.
    fn answer(&mut self) -> Option<*mut native::rd_kafka_event_t> {
        // SAFETY: the queue is alive, and the event is read only if there is one.
        unsafe {
            self.answer = native::rd_kafka_queue_poll(self.queue.as_ptr(), TIMEOUT_MS);
            (!self.answer.is_null() && native::rd_kafka_event_error(self.answer) as i32 == 0)
                .then_some(self.answer)
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        // SAFETY: both are ours and are not used again. A null event is ignored.
        unsafe {
            native::rd_kafka_event_destroy(self.answer);
            native::rd_kafka_queue_destroy(self.queue.as_ptr());
        }
    }
}

/// Asks about all the groups at once, and answers in their order.
pub fn readings(client: &Client, groups: &[String]) -> Result<Vec<Reading>> {
    let ask = |group: &String| {
        let name = CString::new(group.as_str())?;
        // SAFETY: librdkafka copies the name and the request before each call returns.
        let members = Exchange::start(client, |client, queue| unsafe {
            native::rd_kafka_DescribeConsumerGroups(client, &mut name.as_ptr(), 1, null(), queue);
        })?;
        // SAFETY: as above.
        let offsets = Exchange::start(client, |client, queue| unsafe {
            let mut all = native::rd_kafka_ListConsumerGroupOffsets_new(name.as_ptr(), null());
            native::rd_kafka_ListConsumerGroupOffsets(client, &mut all, 1, null(), queue);
            native::rd_kafka_ListConsumerGroupOffsets_destroy(all);
        })?;
        Ok((members, offsets))
    };
    let asked: Vec<_> = groups.iter().map(ask).collect::<Result<_>>()?;
    let read = |(mut members, mut offsets): (Exchange, Exchange)| {
        let (assigned, committed) = (assigned(&mut members), committed(&mut offsets));
        let is_described = assigned.is_some() && committed.is_some();
        let (mut topics, is_rebalancing) = assigned.unwrap_or_default();
        topics.extend(committed.into_iter().flatten());
        Reading {
            topics,
            is_rebalancing,
            is_described,
        }
    };
    Ok(asked.into_iter().map(read).collect())
}

/// Also says whether the group is rebalancing.
fn assigned(exchange: &mut Exchange) -> Option<(BTreeSet<String>, bool)> {
    use native::rd_kafka_consumer_group_state_t::*;
    let (answer, mut count) = (exchange.answer()?, 0);
    // SAFETY: all of these point into the answer, and are read within the counts that it gives.
    unsafe {
        let result = native::rd_kafka_event_DescribeConsumerGroups_result(answer);
        let groups = native::rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
        let group = (count == 1).then(|| *groups)?;
        if !native::rd_kafka_ConsumerGroupDescription_error(group).is_null() {
            return None;
        }
        let members = 0..native::rd_kafka_ConsumerGroupDescription_member_count(group);
        let assigned = members.flat_map(|index| {
            let member = native::rd_kafka_ConsumerGroupDescription_member(group, index);
            let assignment = native::rd_kafka_MemberDescription_assignment(member);
            topics(native::rd_kafka_MemberAssignment_partitions(assignment))
        });
        let is_rebalancing = !matches!(
            native::rd_kafka_ConsumerGroupDescription_state(group),
            RD_KAFKA_CONSUMER_GROUP_STATE_STABLE
                | RD_KAFKA_CONSUMER_GROUP_STATE_EMPTY
                | RD_KAFKA_CONSUMER_GROUP_STATE_DEAD
        );
        Some((assigned.collect(), is_rebalancing))
    }
}

fn committed(exchange: &mut Exchange) -> Option<Vec<String>> {
    let (answer, mut count) = (exchange.answer()?, 0);
    // SAFETY: as above.
    unsafe {
        let result = native::rd_kafka_event_ListConsumerGroupOffsets_result(answer);
        let groups = native::rd_kafka_ListConsumerGroupOffsets_result_groups(result, &mut count);
        let group = (count == 1).then(|| *groups)?;
        let is_read = native::rd_kafka_group_result_error(group).is_null();
        is_read.then(|| topics(native::rd_kafka_group_result_partitions(group)))
    }
}

/// # Safety
/// `list` is null or alive.
unsafe fn topics(list: *const native::rd_kafka_topic_partition_list_t) -> Vec<String> {
    // SAFETY: a live list has `cnt` elements, each with a topic's name.
    unsafe {
        let name = |list: &native::rd_kafka_topic_partition_list_t, index| {
            CStr::from_ptr((*list.elems.add(index)).topic)
                .to_string_lossy()
                .into()
        };
        list.as_ref().map_or(Vec::new(), |list| {
            (0..list.cnt as usize)
                .map(|index| name(list, index))
                .collect()
        })
    }
}
