//! The flags of `run`, typed and in experiment files.

use commitbench_core::flags::{Flag, config};

use super::flags::Given;

fn given(line: &str) -> Given {
    Given::from_words(&shlex::split(line).unwrap()).unwrap()
}

#[test]
fn flags_override_a_file_in_every_form() {
    let file = given(
        "--strategy auto,async --faults 3 -X a.b=1 -X c.d=2 --sweep rtt=1ms,2ms --sweep batch-size=1,2 --quick",
    );
    let merged = file.overridden_by(&given("--strategy none --fault-at 9 -X c.d=3 --rtt 5ms"));
    assert_eq!(
        merged.command(),
        "commitbench run --sweep batch-size=1,2 --quick --strategy none --rtt 5ms --fault-at 9 --command-property a.b=1 --command-property c.d=3"
    );
}

#[test]
fn the_repeat_command_keeps_text_as_text_and_drops_secrets() {
    let given = given(
        r#"--title '$(id) "x"; y' -X sasl.password=hunter2 -X schema.registry.url=https://bob:hunter2@host --store postgres://u:hunter2@h/db --out here --env A=hunter2 --env USERS_TOPIC={topic} --worker 'key=s --pass hunter2'"#,
    );
    let words = shlex::split(&given.public(7).0.command()).unwrap();
    assert_eq!(
        words,
        [
            "commitbench",
            "run",
            "--title",
            r#"$(id) "x"; y"#,
            "--worker",
            "key=s --pass [hidden]",
            "--store",
            "postgres://u@h/db",
            "--env",
            "A",
            "--env",
            "USERS_TOPIC={topic}",
            "--seed",
            "7"
        ]
    );
}

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn every_kind_of_value_becomes_its_flag() {
    let given = parse(
        "strategy = [\"auto\", \"async\"]\nnum_records = 10_000\nquick = true\ndry-run = false\n\
         [sweep]\nrtt = [\"1ms\", 0]\nbatch-size = [1, 2]\n[command-property]\nfetch.min.bytes = 5\n",
    );
    assert_eq!(
        given.unwrap().command(),
        "commitbench run --strategy auto,async --num-records 10000 --quick --sweep rtt=1ms,0 --sweep batch-size=1,2 --command-property fetch.min.bytes=5"
    );
}

#[test]
fn a_file_with_former_keys_runs_the_same_experiment() {
    for (text, flags) in [
        (
            "worker-cmd = 'a b'",
            "--strategy core --worker 'worker-cmd=a b'",
        ),
        (
            "strategy = ['worker-cmd']\nworker-cmd = ['a', 'b']",
            "--worker worker-cmd=b",
        ),
        (
            "worker_cmd = 'a'\nstrategy = ['auto', 'worker-cmd']",
            "--strategy auto --worker worker-cmd=a",
        ),
        (
            "scenario = ['crash', 'stall']\ndead-letters = 'file:d'",
            "--scenario crash",
        ),
        ("scenario = 'bad-record,stall'\nruns = 2", "--runs 2"),
        (
            "fail-commit = [1, 3]\ngroup-protocol = 'consumer'",
            "--group-protocol consumer --request-fault OffsetCommit:reject=STALE_MEMBER_EPOCH@1,3 \
             --request-fault TxnOffsetCommit:reject=STALE_MEMBER_EPOCH@1,3",
        ),
    ] {
        let words = shlex::split(&parse(text).unwrap().quoted());
        assert_eq!(words, shlex::split(flags), "{text}");
    }
}

#[test]
fn what_has_moved_to_verify_is_refused_when_typed() {
    for flag in ["--scenario=crash,stall", "--dead-letters=file:d"] {
        let error = super::command()
            .try_get_matches_from(["commitbench", "run", flag])
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains("belongs to `commitbench verify`"),
            "{error}"
        );
    }
}

#[test]
fn errors_give_the_line_and_the_remedy() {
    for (text, line, words) in [
        ("runs = 2\n\nbach-size = 5", 3, "Did you mean `batch-size`"),
        ("runs = 2\nrtt = 5", 2, "needs a unit"),
        ("# note\nrtt = 5ms", 2, "plain quotes"),
        ("batch-size = [1, 2]", 1, "[sweep]"),
        ("batch-size = 1\nbatch_size = 2", 2, "twice"),
        ("faults = 1\nfault-at = [5]", 2, "cannot be used with"),
    ] {
        let (at, cause) = parse(text).err().unwrap();
        assert!(
            at == line && cause.contains(words),
            "{text}: line {at}: {cause}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

    #[test]
    fn a_saved_title_comes_back_as_it_was(title in "\\PC{0,30}") {
        let given = Given::new(vec![Flag::new("title", title)]);
        prop_assert_eq!(parse(&config::render(&given).unwrap()).unwrap().0, given.0);
    }

    #[test]
    fn any_value_of_any_flag_is_read_or_refused(
        key in prop::sample::select(Given::known().into_iter().map(|(name, _)| name).collect::<Vec<_>>()),
        value in r#"[\["]?[-0-9a-z.:%,=é ]{0,24}[\]"]?"#,
    ) {
        if let Err((line, cause)) = parse(&format!("{key} = {value}")) {
            prop_assert!(line == 1 && !cause.is_empty());
        }
    }
}

fn parse(text: &str) -> Result<Given, (usize, String)> {
    config::read(text)
}
