//! A member that joins a program's group, is given partitions, reads nothing and leaves.
//!
//! It offers the program's own subscription and assignors, so it suits any client. A second copy
//! of the program could meet the first at a port, and would handle the records that the first dropped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use kafka_protocol::ResponseError::{self, RebalanceInProgress};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;
use tokio::time::sleep;

use super::coordinator::Coordinator;
use super::membership::{Join, unversioned};
use crate::client::tls::Tls;

const HEARTBEAT: Duration = Duration::from_millis(200);
/// How long it keeps its partitions.
const STAY: Duration = Duration::from_secs(1);
/// How long it waits for some. A cooperative assignor hands them over in a second rebalance.
const WAIT: Duration = Duration::from_secs(8);

pub struct ExtraMember {
    pub join: Join,
    pub topic: String,
    pub coordinator: String,
    pub tls: Option<Arc<Tls>>,
    pub session: Duration,
    /// The program may be unable to let go of a partition before this.
    pub stalled_until: Instant,
}

/// When the extra member should leave.
struct Departure {
    at: Option<Instant>,
    stalled_until: Instant,
    had_partitions: bool,
}

impl Departure {
    fn assigned(&mut self, has_partitions: bool) {
        let now = Instant::now();
        let at = if has_partitions {
            now + STAY
        } else {
            now.max(self.stalled_until) + WAIT
        };
        self.at = Some(self.at.map_or(at, |earlier| earlier.min(at)));
        self.had_partitions |= has_partitions;
    }

    fn is_due(&self) -> bool {
        self.at.is_some_and(|at| Instant::now() >= at)
    }
}

/// False if the group is rebalancing.
fn succeeded(error: i16) -> Result<bool> {
    match ResponseError::try_from_code(error) {
        None => Ok(true),
        Some(RebalanceInProgress) => Ok(false),
        Some(error) => bail!("a second member could not join the group: {error}"),
    }
}

impl ExtraMember {
    /// Ends once it has left, and says whether it was given any partition.
    pub async fn visit(self) -> Result<bool> {
        let mut departure = Departure {
            at: None,
            stalled_until: self.stalled_until,
            had_partitions: false,
        };
        let mut coordinator = Coordinator::connect(&self.coordinator, self.tls.as_deref()).await?;
        let id = match self.join.classic.clone() {
            Some(join) => {
                self.stay_in_classic_group(&mut coordinator, &mut departure, join)
                    .await?
            }
            None => {
                self.stay_in_consumer_group(&mut coordinator, &mut departure)
                    .await?
            }
        };
        coordinator
            .leave(
                &self.join.group,
                &id,
                match self.join.classic {
                    Some(_) => ApiKey::SyncGroup,
                    None => ApiKey::ConsumerGroupHeartbeat,
                },
            )
            .await
            .and(Ok(departure.had_partitions))
    }

    /// Gives its member id.
    async fn stay_in_classic_group(
        &self,
        coordinator: &mut Coordinator,
        departure: &mut Departure,
        join: JoinGroupRequest,
    ) -> Result<StrBytes> {
        let group = &self.join.group;
        let mut join = JoinGroupRequest::default()
            .with_group_id(group.clone())
            .with_session_timeout_ms(self.session.as_millis() as i32)
            .with_rebalance_timeout_ms(self.session.as_millis() as i32)
            .with_protocol_type(join.protocol_type)
            .with_protocols(join.protocols);
        while !departure.is_due() {
            // In this version the coordinator names a new member without being asked twice.
            let joined = coordinator.ask(&join, 3).await?;
            if !succeeded(joined.error_code)? {
                continue;
            }
            join.member_id = joined.member_id;
            // The program has dropped out, and only it can assign partitions.
            if joined.leader == join.member_id {
                coordinator
                    .leave(
                        group,
                        &std::mem::take(&mut join.member_id),
                        ApiKey::SyncGroup,
                    )
                    .await?;
                sleep(STAY).await;
                continue;
            }
            let sync = SyncGroupRequest::default()
                .with_group_id(group.clone())
                .with_generation_id(joined.generation_id)
                .with_member_id(join.member_id.clone());
            let synced = coordinator.ask(&sync, 1).await?;
            if !succeeded(synced.error_code)? {
                continue;
            }
            let assignment = unversioned::<ConsumerProtocolAssignment>(synced.assignment);
            let mut topics = assignment
                .into_iter()
                .flat_map(|all| all.assigned_partitions);
            departure.assigned(topics.any(|topic| !topic.partitions.is_empty()));
            let heartbeat = HeartbeatRequest::default()
                .with_group_id(group.clone())
                .with_generation_id(joined.generation_id)
                .with_member_id(join.member_id.clone());
            while !departure.is_due()
                && succeeded(coordinator.ask(&heartbeat, 1).await?.error_code)?
            {
                sleep(HEARTBEAT).await;
            }
        }
        Ok(join.member_id)
    }

    /// Under KIP-848. It is given a partition only once the program has let go of it.
    async fn stay_in_consumer_group(
        &self,
        coordinator: &mut Coordinator,
        departure: &mut Departure,
    ) -> Result<StrBytes> {
        let mut heartbeat = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(self.join.group.clone())
            .with_member_id("commitbench".into())
            .with_rebalance_timeout_ms(self.session.as_millis() as i32)
            .with_subscribed_topic_names(Some(vec![TopicName(self.topic.clone().into())]))
            .with_topic_partitions(Some(Vec::new()));
        while !departure.is_due() {
            let answer = coordinator.ask(&heartbeat, 0).await?;
            succeeded(answer.error_code)?;
            heartbeat.member_epoch = answer.member_epoch;
            let owned = answer
                .assignment
                .map(|assignment| assignment.topic_partitions);
            departure.assigned(owned.as_ref().is_some_and(|owned| !owned.is_empty()));
            heartbeat.topic_partitions = None;
            sleep(HEARTBEAT).await;
        }
        Ok(heartbeat.member_id)
    }
}
