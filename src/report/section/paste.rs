//! What there is to paste: the settings and the loop that were measured.

use super::spring;
use crate::judge::Design;
use crate::judge::choice::{Choice, is_client_property};
use crate::model::kinds::Cadence;
use crate::model::workload::Membership;
use crate::report::format::{counted, printable};
use crate::report::words::name;

/// Prefixes of the client properties that belong to one cluster.
const NOT_TO_COPY: [&str; 8] = [
    "bootstrap.",
    "https.",
    "security.",
    "sasl.",
    "ssl.",
    "group.id",
    "group.instance.id",
    "client.id",
];
/// Flags choose these. The harness's other settings only suit its trials.
const FROM_FLAGS: [&str; 2] = ["partition.assignment.strategy", "max.poll.records"];

#[derive(PartialEq)]
pub struct Snippet {
    /// A snippet with a title is folded under it.
    pub title: Option<&'static str>,
    pub language: String,
    pub text: String,
}

/// For each distinct recommendation: its settings, the same for Spring Kafka, and its loop.
pub fn snippets(choices: &[Choice]) -> Vec<Snippet> {
    let mut all = Vec::new();
    for design in choices.iter().filter_map(Choice::recommended) {
        let spring = spring::texts(design).into_iter();
        let mut own = vec![settings(design)];
        own.extend(spring.map(|(language, text)| snippet(language, text.lines())));
        own.extend(code(design));
        if !all.contains(&own) {
            all.push(own);
        }
    }
    all.into_iter().flatten().collect()
}

fn snippet(language: &str, lines: impl Iterator<Item = impl AsRef<str>>) -> Snippet {
    Snippet {
        title: None,
        language: language.replace(|letter: char| !letter.is_ascii_alphabetic(), ""),
        text: Vec::from_iter(lines.map(|line| printable(line.as_ref()))).join("\n"),
    }
}

fn settings(design: Design) -> Snippet {
    let (strategy, cell) = (design.strategy, design.cell());
    let mut settings = strategy.settings.clone();
    let swept = cell
        .swept
        .iter()
        .filter(|swept| is_client_property(cell, swept));
    settings.extend(swept.map(|swept| (swept.name.clone(), swept.value.clone())));
    if let Some(trial) = design.trials().next() {
        let is_needed = |(key, value): &(String, String)| {
            FROM_FLAGS.contains(&key.as_str())
                || cell.given_settings.contains(key)
                || key == "group.protocol" && value != "classic"
        };
        settings.extend(trial.client_settings.clone().into_iter().filter(is_needed));
    }
    settings.retain(|key, _| {
        key != "auto.commit.interval.ms" && !NOT_TO_COPY.iter().any(|start| key.starts_with(start))
    });
    if strategy.cadence == Cadence::ClientTimer {
        settings.insert(
            "auto.commit.interval.ms".into(),
            cell.workload.auto_commit_interval.0.as_millis().to_string(),
        );
    }
    let mut lines = vec![format!("# {}: {}", name(strategy), strategy.summary)];
    if let Some(caveat) = design.share_caveat() {
        lines.push(format!("# {caveat}"));
        lines.push("# It starts at the newest record, unless the group's share.auto.offset.reset is earliest.".into());
    } else if let Some(cadence) = design.cadence_in_words()
        && strategy.cadence.is_by_hand()
    {
        lines.push(format!("# In your consume loop, commit {cadence}."));
    }
    if cell.workload.flush_time.is_some() {
        lines.push("# Write the buffer before each commit, and on revoke.".into());
    }
    if cell.workload.read_ahead > 1 {
        lines.push(format!(
            "# The measured loop polled up to {} before it handled the first.",
            counted(cell.workload.read_ahead.into(), "record")
        ));
    }
    for (key, value) in settings {
        lines.push(format!("{key}={}", value.replace('\\', "\\\\")));
    }
    if cell.workload.membership == Some(Membership::Static) {
        lines.push(
            "# Give each consumer a group.instance.id of its own, which it keeps across restarts."
                .into(),
        );
    }
    snippet("properties", lines.iter())
}

fn code(design: Design) -> Option<Snippet> {
    let (recipe, workload) = (design.strategy.recipe.as_ref()?, &design.cell().workload);
    let interval = design.commit_interval().0.as_millis();
    let threads = workload.handler_threads.unwrap_or(design.strategy.threads);
    let code = (recipe.code)
        .replace("{batch_size}", &workload.batch_size.to_string())
        .replace("{interval_ms}", &interval.to_string())
        .replace("{threads}", &threads.to_string());
    Some(Snippet {
        title: Some("The loop that was measured"),
        ..snippet(&recipe.language, code.lines())
    })
}
