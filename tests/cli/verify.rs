//! `verify` on consumers that report by the worker protocol, and its command line.

use crate::kafka::address;
use crate::support::Sandbox;
use crate::support::python;

const KINDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/consumers/kinds.py");
const SHORT_TIMER: &str = "auto.commit.interval.ms=500";

fn program(kind: &str) -> String {
    let python = python();
    format!("{python} {KINDS} {kind} {SHORT_TIMER}")
}

/// Runs the command, and checks its status and its words, whatever their line breaks.
#[track_caller]
pub fn expect(line: &str, status: i32, phrases: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let said = sandbox.call(line).expect(status, "");
    let text = Vec::from_iter(said.stdout.split_whitespace()).join(" ");
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in {}", said.stdout);
    }
    sandbox.await_nothing_left();
    sandbox
}

#[track_caller]
fn verify(flags: &str, kind: &str, status: i32, phrases: &[&str]) -> Sandbox {
    let line = format!(
        "verify --out out --bootstrap-server {} --stall 2s --auto-commit-interval 500ms {flags} -- {}",
        address(),
        program(kind)
    );
    let sandbox = expect(&line, status, phrases);
    let xml = sandbox.read("out/junit.xml");
    let junit = roxmltree::Document::parse(&xml).unwrap();
    let has = |tag| junit.descendants().any(|node| node.has_tag_name(tag));
    assert_eq!(
        (has("failure"), has("error")),
        (status == 3, status == 1),
        "{xml}"
    );
    sandbox
}

#[test]
#[ignore = "needs real Kafka"]
fn default_auto_commit_is_refuted_by_a_kill() {
    let phrases = [
        "REFUTED",
        "was lost",
        "killed with SIGKILL",
        "enable.auto.offset.store=false",
        "commitbench verify",
    ];
    verify("--scenario stall", "auto", 3, &phrases);
}

#[test]
#[ignore = "needs real Kafka"]
fn a_hand_off_to_a_queue_is_refuted_by_every_command_that_reads_the_results() {
    let sandbox = verify("--scenario stall", "hand-off", 3, &["REFUTED", "was lost"]);
    assert!(
        sandbox
            .call("report out")
            .expect(0, "")
            .stdout
            .starts_with("REFUTED")
    );
    sandbox.call("report out --max-lost 0").expect(3, "");
    let report = sandbox.read("out/report.md");
    assert!(report.contains("REFUTED: the service does not keep") && report.contains("kinds.py"));
    assert!(
        !report.contains("strateg") && !report.contains("paste"),
        "{report}"
    );
    sandbox
        .call("compare out out --out both")
        .expect(2, "no rates or latencies");
}

#[test]
#[ignore = "needs real Kafka"]
fn committing_first_is_at_most_once_and_no_more() {
    verify("--scenario crash", "commit-first", 3, &["REFUTED"]);
    verify(
        "--claim at-most-once --scenario crash,stall-restart",
        "commit-first",
        0,
        &["HELD", "no crash or restart duplicated"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn correct_consumers_pass_unless_they_miss_a_limit() {
    verify("", "watermark", 0, &["HELD", "Losses: none"]);
    verify(
        "--scenario crash-aimed --max-duplicates 10",
        "store-after-handle",
        3,
        &["FAILED", "--max-duplicates 10 is not met"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_program_that_never_commits_does_not_pass() {
    let sandbox = verify(
        "--scenario stall",
        "never-commits",
        1,
        &["COULD NOT TELL", "never committed"],
    );
    sandbox.call("report out --max-lost 0").expect(1, "");
}

#[test]
#[ignore = "needs real Kafka"]
fn a_run_opens_with_the_programs_failure_and_names_verify() {
    let line = format!(
        "run --out out --bootstrap-server {} --strategy sync-per-batch --scenario crash,crash-aimed --quick --max-lost 0 --worker 'program={}'",
        address(),
        program("auto")
    );
    expect(
        &line,
        0,
        &["commitbench verify", "Recommended: sync-per-batch"],
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn what_a_program_skips_by_starting_at_the_newest_offset_is_lost() {
    let line = format!(
        "run --out out --bootstrap-server {} --scenario crash-before-first-commit --runs 1 \
         --worker 'program={} auto.offset.reset=latest auto.commit.interval.ms=5000'",
        address(),
        program("store-after-handle")
    );
    let results = expect(&line, 0, &[]).results();
    assert!(results.harm("program").1 > 0);
}

#[test]
fn a_program_that_reports_nothing_does_not_pass_and_its_arguments_stay_text() {
    let sandbox = Sandbox::new();
    let script =
        r#"printf '%s\n' "$1" "$2" >seen; test "$2" = "to=$COMMITBENCH_TOPIC" && echo same >>seen"#;
    std::fs::write(sandbox.path("program.sh"), script).unwrap();
    let said = sandbox.call(
        r#"verify --broker embedded --out out -- sh program.sh "<it's $(id) & `id`>" to={topic}"#,
    );
    assert!(said.expect(1, "").stdout.starts_with("COULD NOT TELL"));
    let seen = sandbox.read("seen");
    assert!(
        seen.starts_with("<it's $(id) & `id`>\n") && seen.ends_with("same\n"),
        "{seen}"
    );
    roxmltree::Document::parse(&sandbox.read("out/junit.xml")).unwrap();
    sandbox.await_nothing_left();
}

#[test]
fn what_only_measures_is_refused_with_its_new_place() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("limit.toml"), "max-p99 = '1s'").unwrap();
    for flags in [
        "--strategy auto",
        "--min-throughput=100",
        "--scenario paced",
        "--config limit.toml",
    ] {
        sandbox
            .call(&format!("verify {flags} -- true"))
            .expect(2, "commitbench run --worker");
    }
    sandbox.call("verify").expect(2, "COMMAND");
    std::fs::write(
        sandbox.path("old.toml"),
        "handler-time = '5ms'\ncommand = './service {topic}'",
    )
    .unwrap();
    let plan = sandbox
        .call("verify --config old.toml --dry-run")
        .expect(0, "handler-time in --config is ignored");
    assert!(plan.stdout.contains("./service {topic}"), "{plan:?}");
}
