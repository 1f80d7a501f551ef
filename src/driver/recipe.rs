//! A strategy's loop as code to paste, from a client's template and the strategy's definition.

use minijinja::{Environment, context};

use super::java_settings::spans_polls;
use crate::model::kinds::Cadence;
use crate::model::workload::Workload;
use crate::strategy::{Definition, Role, Threads};

/// A control has none, since it is wrong on purpose.
pub fn render(template: &str, strategy: &Definition, workload: &Workload) -> Option<String> {
    let is = |cadence| strategy.cadence == cadence;
    let has_pool = strategy.handler_threads(workload) > 1;
    let facts = context! {
        steps => strategy.steps.to_vec(),
        by_hand => strategy.cadence.is_by_hand(),
        each_record => is(Cadence::EachRecord),
        by_count => !is(Cadence::Interval),
        by_time => workload.batch(strategy.cadence).1.is_some(),
        timer => is(Cadence::ClientTimer),
        stores => strategy.settings.contains(&("enable.auto.offset.store", "false")),
        blocks => !strategy.commits_async,
        on_revoke => strategy.commits_on_revoke,
        on_close => strategy.commits_on_close,
        has_pool,
        flushes => workload.flush_time.is_some(),
        spans_polls => spans_polls(workload),
        waits_for_pool => has_pool && strategy.threads == Threads::Batched,
    };
    let code = Environment::new().render_str(template, facts).ok();
    code.filter(|_| strategy.role != Role::Control)
}
