//! A design as Spring Kafka's settings. Spring's listener container makes the commits, so the
//! client's own settings would not give the design.

use crate::judge::Design;
use crate::model::kinds::Cadence;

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

/// The texts to paste, each after its language. Empty for a user's own program or a share group.
pub fn texts(design: Design) -> Vec<(&'static str, String)> {
    let strategy = design.strategy;
    if design.is_program() || strategy.shares_partitions {
        return Vec::new();
    }
    let settings = match settings(design) {
        Ok(settings) => settings,
        Err(why) => {
            let text = format!("# Spring Kafka cannot be set to do this: {why}.");
            return vec![("properties", text)];
        }
    };
    let mut text = String::from("# Spring Kafka: put these in application.properties instead.\n");
    if strategy.commits_on_close {
        text += NO_LAST_COMMIT;
    }
    for setting in settings {
        text += &format!("spring.kafka.{setting}\n");
    }
    let mut texts = vec![("properties", text)];
    if strategy.commits_async {
        texts.push(("java", ASYNC_COMMITS.into()));
    }
    texts
}

/// The settings under `spring.kafka`, or why there are none.
fn settings(design: Design) -> Result<Vec<String>, &'static str> {
    let (strategy, workload) = (design.strategy, &design.cell().workload);
    if workload.flush_time.is_some() {
        return Err(
            "it commits when the listener returns, which is before a buffer has been written",
        );
    }
    let needs_code = workload.handler_threads.unwrap_or(strategy.threads) > 1
        || strategy.uses_store
        || strategy.claims.forbids_duplicates();
    let by_hand = "consumer.enable-auto-commit=false".to_owned();
    let poll = format!("consumer.max-poll-records={}", workload.batch_size);
    match (strategy.cadence, needs_code) {
        (Cadence::Never | Cadence::Unknown, _) | (_, true) => {
            Err("this strategy needs code of your own")
        }
        (Cadence::ClientTimer, _) => Err(
            "under auto commit, it leaves its group without the last commit that was measured here",
        ),
        (Cadence::EachRecord, _) => Ok(vec![by_hand, "listener.ack-mode=record".into()]),
        (Cadence::EachBatch, _) => Ok(vec![by_hand, "listener.ack-mode=batch".into(), poll]),
        (Cadence::Interval, _) => {
            let millis = design.commit_interval().0.as_millis();
            let time = format!("listener.ack-time={millis}ms");
            Ok(vec![by_hand, "listener.ack-mode=time".into(), time, poll])
        }
    }
}
