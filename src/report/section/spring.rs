//! A design as Spring Kafka's settings. Its container makes the commits, so the client's own
//! settings would not give the design.

use crate::judge::Design;
use crate::model::kinds::{Cadence, Guarantee};
use crate::model::workload::DEFAULT_INTERVAL;

const ASYNC_COMMITS: &str = "\
// Spring Kafka: no property makes its commits asynchronous. Add this to a @Configuration class.
@Bean
ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>> asyncCommits() {
    return container -> container.getContainerProperties().setSyncCommits(false);
}";
const NO_LAST_COMMIT: &str = "\
# Spring Kafka cannot add the blocking commit on close. With the bean below it commits as `async` does.
# Without the bean it commits as `sync-per-batch` does.
";

/// Each with its language. None for a user's own program or a share group.
pub fn texts(design: Design) -> Vec<(&'static str, String)> {
    let strategy = design.strategy;
    let properties = match settings(design) {
        _ if design.is_program() || strategy.shares_partitions => return Vec::new(),
        Ok(settings) => settings,
        Err(why) => {
            return vec![(
                "properties",
                format!("# Spring Kafka cannot be set to do this: {why}."),
            )];
        }
    };
    let caveat = if strategy.commits_on_close {
        NO_LAST_COMMIT
    } else {
        ""
    };
    let lines = Vec::from_iter(
        properties
            .iter()
            .map(|setting| format!("spring.kafka.{setting}")),
    );
    let text = format!(
        "# Spring Kafka: put these in application.properties instead.\n{caveat}{}",
        lines.join("\n")
    );
    let bean = strategy
        .commits_async
        .then(|| ("java", ASYNC_COMMITS.into()));
    [("properties", text)].into_iter().chain(bean).collect()
}

fn settings(design: Design) -> Result<Vec<String>, &'static str> {
    let (strategy, workload) = (design.strategy, &design.cell().workload);
    if workload.flush_time.is_some() {
        return Err(
            "it commits when the listener returns, which is before a buffer has been written",
        );
    }
    if workload.handler_threads.unwrap_or(strategy.threads) > 1
        || strategy.uses_store
        || matches!(
            strategy.claims,
            Guarantee::AtMostOnce | Guarantee::ExactlyOnce
        )
    {
        return Err("the design needs code of your own");
    }
    let by_hand = "consumer.enable-auto-commit=false".to_owned();
    let poll = format!("consumer.max-poll-records={}", workload.batch_size);
    Ok(match strategy.cadence {
        Cadence::EachRecord => vec![by_hand, "listener.ack-mode=record".into()],
        Cadence::EachBatch => vec![by_hand, "listener.ack-mode=batch".into(), poll],
        Cadence::Interval => {
            let millis = workload
                .commit_interval
                .unwrap_or(DEFAULT_INTERVAL)
                .0
                .as_millis();
            vec![
                by_hand,
                "listener.ack-mode=time".into(),
                format!("listener.ack-time={millis}ms"),
                poll,
            ]
        }
        _ => {
            return Err(
                "under auto commit, it leaves its group without the last commit that was measured here",
            );
        }
    })
}
