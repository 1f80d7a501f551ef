//! Trials that a broker cannot answer honestly, and why.

use super::plan::Slot;
use crate::client::settings::ClientSettings;
use crate::model::time::Span;
use crate::model::workload::Workload;

/// What the trial needs the proxy for, if anything. Otherwise the proxy is bypassed.
pub fn injection(slot: Slot, workload: &Workload) -> Option<&'static str> {
    if workload.rtt != Span::default() {
        Some("--rtt")
    } else if !workload.fail_commit.is_empty() {
        Some("--fail-commit")
    } else {
        slot.scenario.needs_proxy.then_some("this scenario")
    }
}

pub fn refusal(slot: Slot, workload: &Workload, settings: &ClientSettings) -> Option<String> {
    let injection = injection(slot, workload).filter(|_| settings.is_encrypted())?;
    Some(format!(
        "{injection} needs a proxy on the workers' link, which cannot read TLS. Use --broker local for it."
    ))
}
