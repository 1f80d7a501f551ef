//! Limits and lists of designs in words.

use crate::judge::Design;
use crate::report::format::{count, counted, number};
use crate::saved::results::Limits;

const LISTED: usize = 4;

pub fn limits_in_words(limits: &Limits) -> Option<String> {
    let parts = [
        limits.max_duplicates.map(|most| {
            format!(
                "at most {} in any crash, deploy or other fault",
                counted(most, "duplicate")
            )
        }),
        limits
            .max_lost
            .map(|most| format!("at most {} lost records", count(most))),
        limits
            .min_throughput
            .map(|least| format!("at least {} records/s", number(least))),
        limits
            .max_p99
            .map(|most| format!("a p99 latency of at most {most}")),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join(", ")).filter(|text| !text.is_empty())
}

/// Such as "a, b and c". Only the first few are named.
pub fn listed(designs: &[Design]) -> String {
    let mut names = Vec::from_iter(designs.iter().take(LISTED).map(|d| d.full_name()));
    names.extend((designs.len() > LISTED).then(|| format!("{} more", designs.len() - LISTED)));
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}
