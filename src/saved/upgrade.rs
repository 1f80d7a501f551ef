//! Migrations. The first files of format 1 left some facts to be read from names.

use super::results::Results;

pub fn upgrade(results: &mut Results) {
    for strategy in results.strategies.iter_mut().filter(|s| s.threads == 0) {
        let name = strategy.name.as_str();
        let is_pool = ["pool-watermark", "pool-commit-on-completion"].contains(&name);
        strategy.threads = if is_pool { 4 } else { 1 };
        strategy.uses_store = ["external-store", "external-store-non-atomic"].contains(&name);
        strategy.client_label = match strategy.client.as_str() {
            "java" => Some("Java".into()),
            "command" => Some("command".into()),
            _ => None,
        };
    }
    for fault in results
        .trials
        .iter_mut()
        .flat_map(|trial| &mut trial.faults)
    {
        fault.is_kill |= fault.action == "SIGKILL";
    }
    for scenario in results.scenarios.iter_mut().filter(|s| s.flags.is_empty()) {
        let flag = match scenario.name.as_str() {
            "commit-errors" => "commit-error-rate",
            "broker-outage" => "outage",
            "reset" | "seek" => "reset-to",
            _ => continue,
        };
        scenario.flags.push(flag.into());
    }
}
