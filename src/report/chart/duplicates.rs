//! Duplicates and losses for each fault, with a panel for each scenario that has any.

use super::canvas::{Canvas, MARGIN, RIGHT};
use super::font::Font;
use super::page::Chart;
use super::palette::Look;
use super::rows::{Rows, Sample};
use crate::judge::{Design, Group, Harm, Scenario, Summary};
use crate::report::format::count;
use crate::report::section::outside_faults;
use crate::report::words::name;
use commitbench_core::page::Place;

pub(super) const CHART: Chart = Chart {
    name: "duplicates",
    title: "Duplicates and losses per fault, on a backlog",
    place: Place::Detail,
    draw,
};

/// Losses are mostly zero, so duplicates get the larger part of the width.
const LOSSES_WIDTH: f64 = 240.0;
/// Beyond this ratio, a linear scale would flatten the smaller means.
const LINEAR_RATIO: f64 = 20.0;

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let faulted: Vec<_> = summary
        .measured()
        .filter(|s| !s.info.is_aimed && s.groups.iter().any(Group::has_faults))
        .filter_map(|s| Some((s, s.info.fault.as_ref()?)))
        .collect();
    let without_fault = outside_faults(summary);
    if !faulted.is_empty() {
        canvas.paragraph(
            "Lower is better. Each marker is one fault at a random moment. One large marker means that all gave the same number. \
        The whiskers are the 95% confidence interval of the mean.",
            Font::NOTE,
        );
        // Random faults miss a narrow window, and their zeros must not pass for safety.
        let has_window = |design: &Design| {
            design
                .every_crash()
                .is_some_and(|every| every.worst_lost > 0)
        };
        for design in summary.designs().filter(has_window) {
            let (name, loss) = (name(design.strategy), design.loss_in_words());
            canvas.paragraph(&format!("{name} {loss}."), Font::BODY);
        }
    }
    let shows = |scenario: &Scenario| {
        Harm::BOTH
            .into_iter()
            .any(|harm| any_fault_did(scenario, harm))
    };
    let (harmful, harmless): (Vec<_>, Vec<_>) = faulted
        .into_iter()
        .partition(|(scenario, _)| shows(scenario));
    for (scenario, fault) in harmful {
        panel(canvas, scenario, fault);
    }
    for (scenario, _) in harmless {
        canvas.y += 10.0;
        let name = &scenario.info.name;
        let text = format!("Under {name}, no fault duplicated or lost a record.");
        canvas.paragraph(&text, Font::BODY);
    }
    for sentence in without_fault {
        canvas.y += 6.0;
        canvas.paragraph(&sentence, Font::ALERT);
    }
}

fn any_fault_did(scenario: &Scenario, harm: Harm) -> bool {
    scenario
        .groups
        .iter()
        .flat_map(|group| group.each_fault(harm))
        .any(|records| records > 0.0)
}

fn panel(canvas: &mut Canvas, scenario: &Scenario, fault: &str) {
    let title = format!("Scenario: {}", scenario.info.name);
    canvas.heading(&title, &scenario.info.summary, (MARGIN, RIGHT));
    let groups = Vec::from_iter(scenario.groups.iter().filter(|group| group.has_faults()));
    let rows = Rows::new(
        canvas,
        &Vec::from_iter(groups.iter().map(|group| group.name())),
    );
    let [duplicates, lost] = Harm::BOTH.map(|harm| {
        Vec::from_iter(groups.iter().map(|group| Sample {
            look: Look::of(group.strategy),
            values: group.each_fault(harm),
            estimate: group.per_fault(harm),
        }))
    });
    let mut right = RIGHT;
    if any_fault_did(scenario, Harm::Lost) {
        rows.samples(
            canvas,
            (RIGHT - LOSSES_WIDTH, RIGHT),
            ("mean", "lost records"),
            LINEAR_RATIO,
            &lost,
        );
        right -= LOSSES_WIDTH + 36.0;
    }
    rows.samples(
        canvas,
        (rows.left, right),
        ("mean", &format!("duplicate records per {fault}")),
        LINEAR_RATIO,
        &duplicates,
    );
    for group in &scenario.groups {
        if let Some(effects) = group.effects() {
            let (repeated, lost) = (count(effects.duplicates), count(effects.lost));
            canvas.paragraph(&format!("{}: the row counts records that were processed again. Of what it wrote, {repeated} were duplicated and {lost} lost in all.", group.name()), Font::NOTE);
        }
    }
}
