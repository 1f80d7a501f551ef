//! What a worker is delivered and acknowledges in a share group.

use anyhow::Result;
use bytes::Bytes;

use super::Tap;
use super::orders::Orders;
use crate::broker::proxy::frames::Request;
use crate::broker::proxy::share::Asked;
use commitbench_core::event::Event;
use commitbench_core::os::locked;
use commitbench_core::record::{Position, Settled};
use commitbench_core::time::Nanos;

impl Tap {
    /// A worker starts where the group stands, as it would at a committed offset.
    pub(super) fn share_requested(&self, asked: Asked, at: Nanos, orders: &mut Orders) {
        let mut settlement = locked(&self.wire.settlement);
        for partition in asked
            .partitions
            .into_iter()
            .filter(|&partition| orders.fetched.insert(partition))
        {
            let offset = settlement.starts(at).get(partition).unwrap_or(0);
            self.ledger
                .append_at(at, Event::WireStart(Position { partition, offset }));
        }
        for (verb, span) in asked.acknowledged {
            settlement.acknowledged(verb, span, self.number, at);
        }
    }

    /// Gives the first error of its acknowledgements, or 0.
    pub(super) fn share_answered(
        &self,
        request: &Request,
        acknowledged: &[Settled],
        answer: &Bytes,
        at: Nanos,
    ) -> Result<i16> {
        let answered = request.share_answered(answer, &self.wire.topic)?;
        let mut settlement = locked(&self.wire.settlement);
        for &span in acknowledged {
            let mut failed = answered.failed.iter();
            let has_failed = failed.any(|(partition, _)| {
                partition.is_none_or(|partition| partition == span.to.partition)
            });
            settlement.answered(span, !has_failed);
        }
        for (span, count) in answered.delivered {
            let is_last = self
                .wire
                .rules
                .delivery_limit
                .is_some_and(|limit| count >= limit);
            settlement.delivered(
                span,
                is_last,
                self.number,
                1_000_000 * answered.lock_millis,
                at,
            );
            let from = span.from.unwrap_or(0);
            self.ledger.append_at(
                at,
                Event::WireFrom(Position {
                    offset: from,
                    ..span.to
                }),
            );
            let records = span.to.offset.abs_diff(from);
            self.ledger
                .append_at(at, Event::WireDelivery { records, count });
        }
        Ok(answered.failed.first().map_or(0, |&(_, error)| error))
    }
}
