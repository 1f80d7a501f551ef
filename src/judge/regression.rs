//! Whether a design does harm in one run that it did not do in an earlier one.

use super::cell::Design;

/// A loss that is this many times the old one, and this many records more, is no longer noise.
const FAR_MORE: (u64, u64) = (2, 10);
/// With fewer, A may have had a window for loss and not met it.
const ENOUGH_CYCLES: u64 = 10;

pub enum NewHarm {
    Loses,
    BreaksItsClaim,
}

pub fn new_harm(old: Design, new: Design) -> Option<NewHarm> {
    let (before, after) = (old.worst_loss().unwrap_or(0), new.worst_loss().unwrap_or(0));
    let was_seen_enough = old
        .every_crash()
        .is_some_and(|every| every.cycles >= ENOUGH_CYCLES);
    let was_safe = before == 0 && (new.strategy.claims.forbids_loss() || was_seen_enough);
    if new.strategy.control {
        None
    } else if after > 0 && was_safe
        || after > before.saturating_mul(FAR_MORE.0).saturating_add(FAR_MORE.1)
    {
        Some(NewHarm::Loses)
    } else {
        (new.is_refuted() && !old.is_refuted()).then_some(NewHarm::BreaksItsClaim)
    }
}
