//! What there is to paste: the settings and the loop that were measured.

use super::spring;
use crate::judge::Design;
use crate::judge::choice::{Choice, is_property};
use crate::model::kinds::{Cadence, Guarantee};
use crate::model::workload::{DEFAULT_INTERVAL, Membership};
use crate::report::format::{counted, plain};
use crate::report::words::name;

/// The starts of the names of settings that belong to one cluster or to the harness.
const NOT_TO_COPY: [&str; 9] = [
    "bootstrap.",
    "https.",
    "security.",
    "sasl.",
    "ssl.",
    "group.id",
    "group.instance.id",
    "client.id",
    "enable.partition.eof",
];
const FOR_SHORT_TRIALS: [&str; 4] = [
    "session.timeout.ms",
    "heartbeat.interval.ms",
    "max.partition.fetch.bytes",
    "queued.min.messages",
];

#[derive(PartialEq)]
pub struct Snippet {
    /// One that has a title is shown on request.
    pub title: Option<&'static str>,
    pub language: String,
    pub text: String,
}

/// For each distinct recommendation: its settings, the same for Spring Kafka, and its loop.
pub fn snippets(choices: &[Choice]) -> Vec<Snippet> {
    let mut all = Vec::new();
    for &design in choices.iter().filter_map(|choice| choice.best.first()) {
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
        text: Vec::from_iter(lines.map(|line| plain(line.as_ref()))).join("\n"),
    }
}

fn settings(design: Design) -> Snippet {
    let (strategy, cell) = (design.strategy, design.cell());
    let mut settings = strategy.settings.clone();
    let swept = cell.swept.iter().filter(|swept| is_property(cell, swept));
    settings.extend(swept.map(|swept| (swept.name.clone(), swept.value.clone())));
    settings.extend(
        design
            .trials()
            .next()
            .map(|trial| trial.client_settings.clone())
            .unwrap_or_default(),
    );
    settings.retain(|key, _| {
        key != "auto.commit.interval.ms" && !NOT_TO_COPY.iter().any(|start| key.starts_with(start))
    });
    if strategy.cadence == Cadence::ClientTimer {
        settings.insert(
            "auto.commit.interval.ms".into(),
            cell.workload.auto_commit_interval.0.as_millis().to_string(),
        );
    }
    let (short, own): (Vec<_>, Vec<_>) = settings.iter().partition(|(key, _)| {
        FOR_SHORT_TRIALS.contains(&key.as_str()) && !cell.given_settings.contains(key)
    });

    let mut lines = vec![format!("# {}: {}", name(strategy), strategy.summary)];
    lines.extend(match design.share_caveat() {
        Some(caveat) => Some(format!("# {caveat}")),
        None => cadence(design).map(|cadence| format!("# In your consume loop, commit {cadence}.")),
    });
    lines.extend(design.shares_partitions().then(|| {
        "# It starts at the newest record, unless the group's share.auto.offset.reset is earliest.".into()
    }));
    lines.extend(
        cell.workload
            .flush_time
            .map(|_| "# Write the buffer before each commit, and on revoke.".into()),
    );
    if cell.workload.read_ahead > 1 {
        lines.push(format!(
            "# The measured loop polled up to {} before it handled the first.",
            counted(cell.workload.read_ahead.into(), "record")
        ));
    }
    lines.extend(
        own.iter()
            .map(|(key, value)| format!("{key}={}", value.replace('\\', "\\\\"))),
    );
    if cell.workload.membership == Some(Membership::Static) {
        lines.push(
            "# Give each consumer a group.instance.id of its own, which it keeps across restarts."
                .into(),
        );
    }
    lines.extend(
        short
            .first()
            .map(|_| "# The trials had these too, to suit their length. Keep your own.".into()),
    );
    lines.extend(short.iter().map(|(key, value)| format!("# {key}={value}")));
    snippet("properties", lines.iter())
}

/// Such as "every 100 records".
pub fn cadence(design: Design) -> Option<String> {
    let workload = &design.cell().workload;
    match design.strategy.cadence {
        Cadence::EachRecord => Some("each record".into()),
        Cadence::EachBatch => {
            let timer = workload
                .commit_interval
                .map(|interval| format!(" or {interval}, whichever comes first"));
            let order = if design.strategy.claims == Guarantee::AtMostOnce {
                ", before handling them"
            } else {
                ""
            };
            Some(format!(
                "every {}{}{order}",
                counted(workload.batch_size, "record"),
                timer.unwrap_or_default()
            ))
        }
        Cadence::Interval => Some(format!(
            "every {}",
            workload.commit_interval.unwrap_or(DEFAULT_INTERVAL)
        )),
        Cadence::ClientTimer | Cadence::Never | Cadence::Unknown => None,
    }
}

fn code(design: Design) -> Option<Snippet> {
    let (recipe, workload) = (design.strategy.recipe.as_ref()?, &design.cell().workload);
    let interval = workload.commit_interval.unwrap_or(DEFAULT_INTERVAL).0;
    let code = (recipe.code)
        .replace("{batch_size}", &workload.batch_size.to_string())
        .replace("{interval_ms}", &interval.as_millis().to_string())
        .replace(
            "{threads}",
            &workload
                .handler_threads
                .unwrap_or(design.strategy.threads)
                .to_string(),
        );
    Some(Snippet {
        title: Some("The loop that was measured"),
        ..snippet(&recipe.language, code.lines())
    })
}
