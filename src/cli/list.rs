//! The `list` subcommand.

use comfy_table::{Table, presets};

use crate::strategy::Role;
use crate::{fault, strategy};

pub fn text() -> String {
    let mut strategies = table(&["Strategy", "Guarantee", "What it does"]);
    for strategy in strategy::ALL {
        let control = if strategy.role == Role::Control {
            "Wrong on purpose. "
        } else {
            ""
        };
        strategies.add_row([
            strategy.name,
            strategy.claims.label(),
            &format!("{control}{}", strategy.summary),
        ]);
    }
    let mut scenarios = table(&["Scenario", "What happens"]);
    for scenario in fault::ALL {
        scenarios.add_row([scenario.name, scenario.summary]);
    }
    format!("{}\n\n{}", strategies.trim_fmt(), scenarios.trim_fmt())
}

fn table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header.to_vec());
    table
}
