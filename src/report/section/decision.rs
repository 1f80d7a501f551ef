//! The decision's table. The slide, the terminal and the report all show these rows.

use super::{burst, shortfall};
use crate::judge::choice::{Choice, Standing};
use crate::judge::duplicates::Worst;
use crate::judge::limits::Answer;
use crate::judge::limits::{Exclusion, Limit};
use crate::judge::ranking::Reason;
use crate::judge::{Design, Group};
use crate::report::context;
use crate::report::format::{
    NOT_MEASURED, capitalised, count, duration, duration_with_bounds, number, or_unmeasured,
    percent,
};
use crate::report::words::name;
use crate::saved::results::{Candidate, Results};
use crate::stats::Estimate;
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::{Column, Section};

const ON_A_BACKLOG: &str = "at full speed";

pub struct Row<'a> {
    pub design: Design<'a>,
    pub is_chosen: bool,
    pub name: String,
    /// Why the design stands where it does, in a few words.
    pub remark: String,
    /// The slide's lines under the name.
    pub notes: Vec<String>,
    /// For a slide without room for those.
    pub one_line: String,
    pub entries: Vec<Entry>,
}

/// One figure of one design, with the headings of its column.
pub struct Entry {
    /// The slide's heading. Under it stand what the figure is, and the load at which it was taken.
    pub title: &'static str,
    pub unit: [String; 2],
    /// The table's heading.
    pub column: Column,
    pub text: String,
    /// A second, smaller figure.
    pub detail: Option<String>,
    /// For the table, which cannot draw an interval.
    text_with_bounds: Option<String>,
    pub value: Option<f64>,
    pub bounds: Option<(f64, f64)>,
    /// Whether the bounds are only the lowest and highest trial, as too few ran for an interval.
    pub is_range: bool,
    /// Counts of duplicates range from one to thousands.
    pub is_logarithmic: bool,
    pub limit: Option<EntryLimit>,
    /// How the slide marks a figure that is good or bad even without a limit.
    pub without_limit: Option<Answer>,
}

pub struct EntryLimit {
    pub value: f64,
    /// Such as "≤ 50".
    pub text: String,
    /// `None` where there is no figure to mark.
    pub answer: Option<Answer>,
}

impl Entry {
    fn new(title: &'static str, unit: [&str; 2], column: Column, text: &str) -> Self {
        Self {
            title,
            unit: unit.map(String::from),
            column,
            text: text.into(),
            detail: None,
            text_with_bounds: None,
            value: None,
            bounds: None,
            is_range: false,
            is_logarithmic: false,
            limit: None,
            without_limit: None,
        }
    }

    pub fn answer(&self) -> Option<Answer> {
        self.limit.as_ref()?.answer
    }

    fn set_estimate(&mut self, estimate: Estimate, show: fn(f64) -> String) {
        self.text = show(estimate.value);
        (self.value, self.bounds) = (Some(estimate.value), Some(estimate.bounds()));
        self.is_range = estimate.interval.is_none() && estimate.samples > 1;
    }
}

/// The text, with ✓, ✗ or ? after it.
pub fn marked(text: &str, answer: Option<Answer>) -> String {
    match answer {
        Some(Answer::Held) => format!("{text} ✓"),
        Some(Answer::Failed) => format!("{text} ✗"),
        Some(Answer::Unknown) => format!("{text} ?"),
        None => text.into(),
    }
}

/// The best first. Designs that could not run are left out, unless none could.
pub fn rows<'a>(choice: &Choice<'a>) -> Vec<Row<'a>> {
    let mut rows = choice.rows();
    if rows.iter().any(|(design, _)| design.is_measured()) {
        rows.retain(|(design, _)| design.is_measured());
    }
    let row = |(design, standing): (Design<'a>, _)| {
        let (name, settings) = (design.name_with_threads(), design.swept_settings());
        let remark = remark(choice, design, standing);
        Row {
            design,
            is_chosen: matches!(standing, Standing::Chosen),
            one_line: format!("{name} {settings}"),
            notes: [capitalised(&remark), settings]
                .into_iter()
                .filter(|note| !note.is_empty())
                .collect(),
            name,
            remark,
            entries: entries(design),
        }
    };
    rows.into_iter().map(row).collect()
}

/// In the order of the slide's columns.
pub fn entries(design: Design) -> Vec<Entry> {
    let mut entries = vec![
        throughput(design),
        p99(design),
        deploy(design),
        crash(design),
    ];
    entries.extend(month(design));
    entries.push(loss(design));
    entries
}

fn why_no_figure(trials: Option<&Group>) -> &'static str {
    trials.map_or(NOT_MEASURED, |_| "too short to tell")
}

fn throughput(design: Design) -> Entry {
    let (unit, text) = (["records/s", ON_A_BACKLOG], why_no_figure(design.steady()));
    let mut entry = Entry::new("Throughput", unit, Figure("Records/s"), text);
    if let Some(rate) = design.throughput() {
        entry.set_estimate(rate, number);
    }
    entry.detail = design
        .commit_rate()
        .map(|rate| format!("{} commits/s", number(rate.value)));
    let demand = design.summary.cell.workload.demand.map(|rate| rate as f64);
    let least = design.summary.results.limits.min_throughput.into_iter();
    let answer = design.answer_on(|limit| matches!(limit, Limit::Throughput | Limit::Capacity));
    let answer = Some(answer).filter(|&answer| entry.value.is_some() || answer != Answer::Held);
    entry.limit = least
        .chain(demand)
        .reduce(f64::max)
        .map(|value| EntryLimit {
            value,
            text: format!("≥ {}", number(value)),
            answer,
        });
    entry
}

fn p99(design: Design) -> Entry {
    let load = format!("at {}", context::load(&design.cell().workload));
    let mut entry = Entry::new(
        "Latency",
        ["p99, end to end", &load],
        Figure("p99"),
        why_no_figure(design.paced()),
    );
    if design.falls_behind() {
        entry.text = "falls behind".into();
    } else if let Some(p99) = design.p99().filter(|p99| p99.is_lower_bound()) {
        (entry.text, entry.value) = (duration_with_bounds(p99), Some(p99.bounds().0));
        entry.detail = Some("a lower bound".into());
    } else if let Some(p99) = design.p99() {
        entry.set_estimate(p99, duration);
        entry.text_with_bounds = Some(duration_with_bounds(p99));
    }
    if entry.detail.is_none() && !design.falls_behind() && design.bursts().is_some() {
        entry.detail = Some(format!(
            "a burst drains in {}",
            burst::drain_in_words(design)
        ));
    }
    let most = design.summary.results.limits.max_p99;
    entry.limit = most
        .map(|most| most.0.as_nanos() as f64)
        .map(|value| EntryLimit {
            value,
            text: format!("≤ {}", duration(value)),
            answer: Some(design.answer_on(|limit| matches!(limit, Limit::P99 | Limit::Capacity))),
        });
    entry
}

fn worst_in_words(worst: Worst) -> String {
    match worst.gap {
        None => count(worst.records),
        Some(_) => format!("{}+", count(worst.records)),
    }
}

/// `worst` is what the limit is held against.
fn duplicates(design: Design, what: &str, heading: &'static str, worst: Option<Worst>) -> Entry {
    let most = design.summary.results.limits.max_duplicates;
    Entry {
        is_logarithmic: true,
        limit: most.map(|most| at_most(worst.map(|_| Answer::on_count(worst, most)), most)),
        ..Entry::new(
            "Duplicates",
            [what, ON_A_BACKLOG],
            Figure(heading),
            NOT_MEASURED,
        )
    }
}

fn deploy(design: Design) -> Entry {
    let worst = design.worst_deploy();
    let mut entry = duplicates(design, "per deploy, on average", "Dups per deploy", worst);
    let usual = design.deploys().and_then(Group::worst_duplicates);
    let failed = design.failed_deploys().and_then(Group::worst_duplicates);
    if let Some(mean) = design.duplicates_per_deploy() {
        (entry.text, entry.value) = (number(mean.value), Some(mean.value));
    }
    // The limit is held against the worst deploy, and not the mean.
    entry.detail = worst
        .filter(|worst| Some(worst.records as f64) > entry.value)
        .map(
            |worst| match failed > usual && failed == Some(worst.records) {
                true => format!("{} if a commit fails", count(worst.records)),
                false => format!("{} at worst", worst_in_words(worst)),
            },
        );
    if let Some(limit) = entry.limit.as_mut().filter(|_| entry.value.is_none()) {
        limit.answer = limit.answer.filter(|&answer| answer != Answer::Held);
    }
    if entry.answer() == Some(Answer::Failed) {
        entry.text_with_bounds =
            (entry.detail.as_ref()).map(|detail| format!("{} ({detail})", entry.text));
    }
    entry
}

fn crash_when_paced(design: Design) -> Option<Worst> {
    design
        .worst_other_fault()
        .and(design.worst_crash_when_paced())
}

fn crash(design: Design) -> Entry {
    let is_another_kind =
        |group: &Group| group.faults().any(|fault| !fault.is_kill) && !group.is_deploy();
    let (what, heading) = match design.summary.groups().any(is_another_kind) {
        true => ("in other faults, at worst", "Dups per fault"),
        false => ("per crash, at worst", "Dups per crash"),
    };
    let worst = design.worst_other_fault();
    let rate = count(design.cell().workload.throughput);
    Entry {
        text: or_unmeasured(worst, worst_in_words),
        value: worst.map(|worst| worst.records as f64),
        detail: crash_when_paced(design)
            .map(|paced| format!("{} at {rate} records/s", worst_in_words(paced))),
        ..duplicates(design, what, heading, worst)
    }
}

fn month(design: Design) -> Option<Entry> {
    let (month, records) = (design.summary.results.month?, design.duplicates_a_month());
    let [_, of_crashes] = design.duplicates_in(month);
    Some(Entry {
        value: records,
        detail: records
            .and(of_crashes)
            .map(|records| format!("{} from crashes", number(records))),
        is_logarithmic: true,
        ..Entry::new(
            "Duplicates",
            ["per month", ON_A_BACKLOG],
            Figure("Dups per month"),
            &or_unmeasured(records, number),
        )
    })
}

fn loss(design: Design) -> Entry {
    let results = design.summary.results;
    let (text, without_limit) = match (design.can_lose(), design.worst_loss()) {
        _ if let Some(lines) = design.missing_lines() => {
            (format!("perhaps {}", count(lines)), None)
        }
        (_, Some(lost @ 1..)) => (format!("yes, {}", count(lost)), Some(Answer::Failed)),
        (Some(true), _) => ("yes".into(), Some(Answer::Failed)),
        (Some(false), _) if design.shares_partitions() => {
            let deliveries = results.broker.share_rules().delivery_limit;
            (format!("after {deliveries} deliveries"), None)
        }
        (Some(false), _) => ("no".into(), Some(Answer::Held)),
        (None, lost) => (or_unmeasured(lost, |_| "not seen".into()), None),
    };
    let most = results.limits.max_lost;
    Entry {
        limit: most.map(|most| at_most(Some(design.answer_on(|limit| limit == Limit::Lost)), most)),
        without_limit,
        ..Entry::new(
            "Can it lose",
            ["records in a", "crash?"],
            Text("Can it lose?"),
            &text,
        )
    }
}

fn at_most(answer: Option<Answer>, records: u64) -> EntryLimit {
    EntryLimit {
        value: records as f64,
        text: format!("≤ {}", count(records)),
        answer,
    }
}

fn remark(choice: &Choice, design: Design, standing: Standing) -> String {
    let closest = shortfall::closest(choice).filter(|_| choice.recommended().is_none());
    let is_closest = closest.is_some_and(|closest| closest.full_name() == design.full_name())
        && design.answer_on(|_| true) == Answer::Failed;
    let text = match standing {
        Standing::Chosen if design.shares_partitions() => "recommended, if order does not matter",
        Standing::Chosen => "recommended",
        Standing::Tied => "ties with the recommended one",
        Standing::PassedOver(_, reason) => {
            return in_detail(choice, design, reason).unwrap_or_else(|| reason.in_words());
        }
        Standing::MissesALimit if design.is_too_close() => "too close to a limit to tell",
        Standing::MissesALimit if is_closest => "the closest, but misses a limit",
        Standing::MissesALimit if design.falls_behind() => "cannot keep up",
        Standing::MissesALimit if design.answer_on(|_| true) == Answer::Failed => "misses a limit",
        Standing::MissesALimit => "not measured against a limit",
        Standing::Excluded => {
            // With no exclusion in its own cell, the design was refuted in another.
            let own = design.exclusions(std::slice::from_ref(design.summary));
            own.first().unwrap_or(&Exclusion::Refuted).in_words()
        }
    };
    text.into()
}

/// What a design's own row can say beyond the bare reason.
fn in_detail(choice: &Choice, design: Design, reason: Reason) -> Option<String> {
    match reason {
        Reason::Slower => {
            let own = design.throughput()?.value;
            let best = choice.recommended()?.throughput()?.value;
            let gap = (100.0 - 100.0 * own / best).min(99.0);
            (own < 0.99 * best).then(|| format!("{gap:.0}% slower"))
        }
        Reason::BlocksLonger => {
            let share = percent((100.0 * design.blocked_share()?).round() / 100.0);
            Some(format!("waits {share} of its time for commits"))
        }
        Reason::RepeatsMore(scenario) => (design.failed_deploys()?.scenario.name == scenario)
            .then(|| "reprocesses if a closing commit fails".into()),
        Reason::DuplicatesMore => {
            let month = design.month_for_ranking();
            let [deploys, _] = design.duplicates_in(month);
            let crashes = design
                .duplicates_per_crash()
                .map(|mean| month.crashes * mean);
            let when = match design.summary.results.month {
                Some(_) => "a month",
                None if deploys > crashes => "in a deploy",
                None => "in a crash",
            };
            Some(format!("more duplicates {when}"))
        }
        _ => None,
    }
}

pub fn table(choice: &Choice) -> Section {
    let rows = rows(choice);
    let load = rows
        .first()
        .map(|row| context::load(&row.design.cell().workload));
    let others = Vec::from_iter(rows.iter().filter(|row| !row.is_chosen));
    let remarks = others.chunk_by(|a, b| a.remark == b.remark).map(|alike| {
        let names = Vec::from_iter(alike.iter().map(|row| name(row.design.strategy)));
        format!("{}: {}.", names.join(", "), alike[0].remark)
    });
    Section {
        title: match choice.environment.as_str() {
            "" => "The strategies".into(),
            environment => format!("The strategies, at {environment}"),
        },
        notes: remarks.collect(),
        ..figures(&rows, &load.unwrap_or_default())
    }
}

/// The table without its title. `load` is that of the paced trials, in words.
pub fn figures(rows: &[Row], load: &str) -> Section {
    let cells = |Row { design, .. }: &Row| {
        let cell = |entry: Entry| {
            (
                entry.column.clone(),
                marked(
                    entry.text_with_bounds.as_ref().unwrap_or(&entry.text),
                    entry.answer(),
                ),
            )
        };
        [
            (Text("Strategy"), design.full_name()),
            cell(throughput(*design)),
            (
                Figure("Commits/s"),
                or_unmeasured(design.commit_rate(), |rate| number(rate.value)),
            ),
            cell(p99(*design)),
            cell(deploy(*design)),
            cell(crash(*design)),
            (
                Figure("Dups per crash, normal load"),
                or_unmeasured(crash_when_paced(*design), worst_in_words),
            ),
            cell(loss(*design)),
        ]
    };
    Section {
        intro: format!(
            "The p99 latency (with its 95% confidence interval) is measured at the normal load, {load}. The other figures are measured at full speed, unless their heading says otherwise. \
             \"Dups\" are duplicate records: an average per deploy, and the worst case per crash."
        ),
        columns: rows
            .iter()
            .take(1)
            .flat_map(cells)
            .map(|(column, _)| column)
            .collect(),
        rows: rows
            .iter()
            .map(|row| cells(row).map(|(_, text)| text).into())
            .collect(),
        ..Section::default()
    }
}

pub fn tuning(results: &Results) -> Section {
    let row = |candidate: &Candidate| {
        Some(vec![
            name(results.strategies.get(candidate.strategy)?),
            format!("{}={}", candidate.cadence.name, candidate.cadence.value),
            or_unmeasured(candidate.records_per_second, number),
            or_unmeasured(candidate.worst_duplicates, count),
        ])
    };
    Section {
        title: "Batch sizes and commit intervals that --tune tried".into(),
        intro: "Each had one short trial. The duplicates are those of one consumer that crashes at the worst moment.".into(),
        columns: vec![Text("Strategy"), Text("Setting"), Figure("Records/s"), Figure("Worst duplicates")],
        rows: results.tuning.iter().flatten().filter_map(row).collect(),
        ..Section::default()
    }
}
