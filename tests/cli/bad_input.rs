use crate::support::Sandbox;

#[test]
fn bad_flags_are_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    for (flags, words) in [
        ("--strategy sync-per-bach", "sync-per-batch"),
        ("--rtt 5", "needs a unit"),
        ("--batch-size 0", "from 1 to"),
        ("--num-records -5", "from 1 to"),
        ("--fault-at 0", "from 1 to"),
        ("--fault-at 500 --num-records 100", "would never come"),
        ("--crash-point before-handle", "--fault-at"),
        (
            "--commit-error REBALANCE_IN_PROGRES",
            "Did you mean `REBALANCE_IN_PROGRESS`",
        ),
        ("--bootstrap-server localhost", "HOST:PORT"),
        (
            "--partitions 1 --num-records 200000 --scenario steady",
            "--partitions 5 or more",
        ),
        ("--record-size 6MiB", "smaller --record-size"),
    ] {
        sandbox
            .call(&format!("run --out out {flags}"))
            .expect(2, words);
        assert!(!sandbox.path("out").exists(), "{flags}");
    }
}

#[test]
fn the_most_that_is_said_to_fit_the_embedded_broker_does() {
    let said = Sandbox::new()
        .call("run --scenario steady --partitions 1 --num-records 999999")
        .expect(2, "");
    let most = said
        .stderr
        .split("--num-records ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    let results = crate::support::run(&format!(
        "--scenario steady --strategy auto --runs 1 --partitions 1 --handler-time 0 --num-records {most}"
    ));
    assert_eq!(results.figure("auto", "/handled").to_string(), most);
}

#[test]
fn a_broker_that_never_answers_is_named() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let sandbox = Sandbox::new();
    sandbox
        .call(&format!("run --out out --bootstrap-server {address}"))
        .expect(1, &format!("cannot reach a Kafka broker at {address}"));
    assert!(!sandbox.path("out").exists());
    sandbox.await_nothing_left();
}

#[test]
fn the_short_help_fits_one_screen_and_the_long_one_has_the_rest() {
    let help = |line| {
        let output = Sandbox::new()
            .command(line)
            .env("COLUMNS", "80")
            .current_dir(".")
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let short = help("run -h");
    assert!(
        short.lines().count() <= 24 && short.contains("--strategy"),
        "{short}"
    );
    assert!(!short.contains("--fault-at") && help("run --help").contains("--fault-at"));
    assert!(help("--help").contains("\n  serve "));
    let (run, verify) = (help("run --help"), help("verify --help"));
    assert!(run.find("What your workload looks like:") < run.find("--consumers <N>"));
    assert!(!run.contains("--skip") && !verify.contains("--rtt"));
}
