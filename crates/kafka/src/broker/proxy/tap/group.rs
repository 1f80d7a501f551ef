//! Which groups a worker reads in, and which partitions it is given.

use super::Tap;
use super::orders::Orders;
use crate::broker::proxy::frames::Request;
use crate::broker::proxy::membership::{Join, Member};
use commitbench_core::event::Event;
use commitbench_core::os::locked;
use commitbench_core::record::Position;
use commitbench_core::time::Nanos;

impl Tap {
    /// Notes that the program reads the trial's topic in this group, and says whether it is the trial's.
    pub(super) fn reads_in(&self, group: &str) -> bool {
        locked(&self.wire.seen).groups.insert(group.into());
        group == self.group
    }

    /// A fetch names no group. Where several read the topic, the trial's starts at its offsets.
    pub(super) fn is_own_fetch(&self, start: Position, orders: &Orders) -> bool {
        let committed = orders.committed.get(start.partition);
        committed.is_some_and(|offset| offset < 0 || offset == start.offset)
            || locked(&self.wire.seen)
                .groups
                .iter()
                .all(|group| *group == self.group)
    }

    pub(super) fn joining(&self, request: &Request, join: Join, at: Nanos, orders: &mut Orders) {
        let (topic, mut seen) = (self.wire.topic.alias.as_str(), locked(&self.wire.seen));
        let topics = Vec::from_iter(join.topics.iter().map(|name| self.wire.own_name(name)));
        let others = topics.iter().filter(|name| **name != topic);
        seen.other_topics.extend(others.map(ToString::to_string));
        if join.group.as_str() == self.group {
            let assignors = join.classic.iter().flat_map(|join| &join.protocols);
            let names = assignors
                .map(|assignor| assignor.name.clone())
                .chain(request.client_id());
            seen.names.extend(names.map(|name| name.to_string()));
            let session_ms = join.session_ms;
            self.ledger.append_at(at, Event::WireJoin { session_ms });
            if topics.is_empty() || topics.contains(&topic) {
                orders.join.get_or_insert(join);
            }
        }
    }

    pub(super) fn assigned(&self, mut member: Member, at: Nanos) {
        let (rules, members) = (&self.wire.rules, &mut locked(&self.orders).members);
        let note = |event| self.ledger.append_at(at, event);
        if !member.partitions.is_empty() && !self.reads_in(&member.group) {
            member.partitions.clear();
        }
        let earlier = Vec::from_iter(members.extract_if(.., |known| known.id == member.id));
        for partition in earlier.iter().flat_map(|known| &known.partitions) {
            let is_kept = members
                .iter()
                .chain([&member])
                .any(|owner| owner.partitions.contains(partition));
            if rules.reports_assignments && !is_kept {
                note(Event::Revoked {
                    partition: *partition as u32,
                    lost: false,
                });
            }
        }
        for partition in member.partitions.iter().map(|&partition| partition as u32) {
            note(Event::WireAssigned { partition });
            if rules.reports_assignments {
                note(Event::Assigned { partition });
            }
        }
        members.push(member);
    }
}
