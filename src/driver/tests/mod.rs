pub mod fake;

use super::ALL;
use crate::model::spec::TrialSpec;
use crate::strategy::{self, Role};

#[test]
fn every_design_has_a_loop_to_paste_that_says_what_it_does() {
    let code = |client: usize, strategy| {
        let (_, code) = (ALL[client].recipe)(strategy, &TrialSpec::example().workload).unwrap();
        code.replace("{batch_size}", "1")
            .replace("{interval_ms}", "1")
    };
    for strategy in strategy::ALL
        .iter()
        .filter(|strategy| strategy.role != Role::Control)
    {
        syn::parse_file(&code(0, strategy)).expect(strategy.name);
    }
    for (client, name, wanted, unwanted) in [
        (0, "auto", "consumer.pause(", "commit("),
        (0, "sync-per-batch", "1..=5", "Async"),
        (0, "async", "CommitMode::Async", "commit_sync"),
        (
            0,
            "async-with-sync-on-close",
            "commit_sync(&consumer",
            "assignment_lost",
        ),
        (
            0,
            "auto-store-after-handle",
            "store_offset_from_message",
            "commit(",
        ),
        (1, "async", "commitAsync", "commitSync"),
        (
            1,
            "commit-on-revoke",
            "partitions) {\n            commitSync",
            "commitAsync",
        ),
    ] {
        let code = code(client, strategy::find(name).unwrap());
        assert!(code.contains(wanted) && !code.contains(unwanted), "{code}");
    }
}
