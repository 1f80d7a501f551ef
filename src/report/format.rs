//! Estimates, shares and names as the benchmark's outputs write them.

use std::collections::HashSet;

pub use commitbench_core::format::*;

use crate::stats::Estimate;

pub fn percent(share: f64) -> String {
    format!("{}%", number(100.0 * share))
}

/// Such as "82.5 ms (70.1–184)", or "over 70.1 ms".
pub fn duration_with_bounds(nanos: Estimate) -> String {
    if nanos.is_lower_bound() {
        return format!("over {}", duration(nanos.bounds().0));
    }
    let ((low, high), (_, scale)) = (nanos.bounds(), unit_for(nanos.value));
    format!(
        "{} ({}–{})",
        duration(nanos.value),
        number(low / scale),
        number(high / scale)
    )
}

/// The interval, or else the range, labelled so that it cannot be taken for an interval.
pub fn interval_or_range(estimate: Estimate) -> String {
    match estimate.interval {
        Some((low, high)) => format!("{}–{}", number(low), number(high)),
        None if estimate.samples == 1 => "no interval".into(),
        None if estimate.min == estimate.max => "all equal".into(),
        None => format!("range {}–{}", number(estimate.min), number(estimate.max)),
    }
}

/// Names made fit for a path or a tag, no two alike.
#[derive(Default)]
pub struct Slugs(HashSet<String>);

impl Slugs {
    pub fn of(&mut self, name: &str) -> String {
        let words = name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut stem = Vec::from_iter(words).join("-").to_lowercase();
        stem.truncate(60);
        let (mut slug, mut number) = (stem.clone(), 1);
        while slug.is_empty() || !self.0.insert(slug.clone()) {
            number += 1;
            slug = format!("{stem}_{number}");
        }
        slug
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_safe_and_distinct_paths() {
        let mut slugs = Slugs::default();
        assert_eq!(
            ["../A b", "a/b", ".."].map(|name| slugs.of(name)),
            ["a-b", "a-b_2", "_2"]
        );
        assert_eq!(
            ["crash", "expiry", "replay"].map(|noun| counted(2, noun)),
            ["2 crashes", "2 expiries", "2 replays"]
        );
    }
}
