//! No secret is printed or saved, wherever it comes from.

use crate::secured::texts_under;
use crate::services::service;
use crate::support::{Said, Sandbox};

/// Each marker starts with this.
const MARK: &str = "zqx";
const FLAGS: &str = r#"--env SMTP_PASS=zqx1 --env STRIPE_KEY=sk_zqx2 --env APIKEY=zqxthree --env 'AUTHORIZATION=Bearer zqx4-zqx4'
    --env 'ENCRYPTION_KEY=zqx5"\é=' --env 'DSN=Server=db;Password=zqx6;App={group}' --env COLOUR=zqx7 --env PASSED_ON
    --env DATABASE_URL=postgres://u:zqx%2F8@db/x --env 'USERS_TOPIC={topic}'
    --command-config client.properties -X sasl.password=zqx-nine --token-command 'echo zqx-token-10'
    --store postgres://u:zqx11@127.0.0.1:1/x --header Authorization=zqx12 --header 'X-Login=Token zqx22abc'
    --dead-letters "command:true -H 'Authorization: ApiKey zqx23'"
    --payload-cmd 'sh encode.sh --registry-secret zqx13'"#;
const ARGUMENTS: &str = "--db-password=zqx14 --api-key 'zqx15 zqx15' amqp://u:zqx16@mq zqx7 -p zqxpass https://hooks.test/T1/zqx24abcd 'http://h.test/?sig=zqx25' --cookie sid=zqx26abcd";
/// Prints all that it can find, whole, as JSON and in parts, and then becomes the service.
const TELL: &str = r#"env; cat client.properties; printf '%s\n' "$@"
"$COMMITBENCH_PYTHON" -c 'import json, os; print(json.dumps(dict(os.environ)))'
echo "login zqx4-zqx4 zqx6 zqx/8 zqx-nine zqx11 zqx12 zqx13 zqx14 zqx16 zqx19 zqx22abc zqx23 zqxpass zqx24abcd zqx25 zqx26abcd"
echo "Authorization: Token zqx27"
shift 11; exec "$@""#;

#[test]
#[ignore = "needs confluent-kafka"]
fn a_refuted_service_that_prints_every_secret_leaves_none() {
    let sandbox = Sandbox::new();
    for (name, text) in [
        ("tell.sh", TELL),
        (
            "encode.sh",
            r#""$COMMITBENCH_PYTHON" -c 'import base64, sys
for id in sys.stdin: print(base64.b64encode(b"{\"id\":%d}" % int(id)).decode())'"#,
        ),
        (
            "client.properties",
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nssl.key.password=zqx17\n",
        ),
    ] {
        std::fs::write(sandbox.path(name), text).unwrap();
    }
    let lossy = service(
        "mistakes",
        "commit-before-work lossy session.timeout.ms=1500 heartbeat.interval.ms=200",
    );
    let mut command = sandbox.command(&format!(
        "verify --out out --verbose --broker embedded --stall 2s --scenario stall --effects stdout:shipped {FLAGS} -- sh tell.sh {ARGUMENTS} {lossy}"
    ));
    command.envs([
        ("PASSED_ON", "zqx18"),
        ("REDIS_URL", "redis://:zqx19@cache"),
        ("PGPASSWORD", "zqx20"),
        ("UNSUSPECTED", "zqx21-zqx21"),
    ]);
    let said = Said::from(command.output().unwrap()).expect(3, "");
    let saved = texts_under(&sandbox.path("out"));
    assert!(saved.contains("SMTP_PASS=[hidden]") && saved.contains("UNSUSPECTED=[hidden]"));
    let all = said.stdout + &said.stderr + &saved;
    let leaks = Vec::from_iter(all.lines().filter(|line| line.contains(MARK)));
    assert_eq!(leaks, [""; 0]);

    let repeat = sandbox.results().0["command"].as_str().unwrap().to_owned();
    for words in [
        "--env SMTP_PASS --env",
        "USERS_TOPIC={topic}",
        "-- sh tell.sh [hidden]",
    ] {
        assert!(repeat.contains(words), "{repeat}");
    }
    assert!(all.contains("Put them back, and run"));
}

#[test]
#[ignore = "needs confluent-kafka"]
fn the_command_that_shows_a_loss_again_runs_when_pasted() {
    let sandbox = Sandbox::new();
    let lossy = service(
        "mistakes",
        "commit-before-work $MODE session.timeout.ms=1500 heartbeat.interval.ms=200",
    );
    let script = lossy.replace("{bootstrap} {topic} {group}", r#""$@""#);
    std::fs::write(
        sandbox.path("run.sh"),
        format!("test $KEY = zqx1-zqx1 && exec {script}"),
    )
    .unwrap();
    let config = "broker = 'embedded'\nstall = '2s'\nscenario = 'stall'\neffects = 'stdout:shipped'\nenv = ['KEY=zqx1-zqx1']";
    std::fs::write(sandbox.path("cb.toml"), config).unwrap();
    let said = sandbox
        .call("verify --out out --config cb.toml --env MODE=lossy -- sh run.sh {bootstrap} {topic} {group}")
        .expect(3, "");
    let after = said.stdout.split_once("Run this command:\n").unwrap().1;
    let command = after.lines().next().unwrap().trim();
    sandbox
        .call(command.strip_prefix("commitbench ").unwrap())
        .expect(3, "");
    sandbox
        .call("run --dry-run --config out/experiment.toml --env KEY=x")
        .expect(0, "");
    assert!(!(said.stdout + &texts_under(&sandbox.path("out"))).contains(MARK));
}

#[test]
fn a_saved_run_asks_for_what_it_left_out() {
    let sandbox = Sandbox::new();
    let flags = "--scenario steady --runs 1 --env COLOUR=zqx1";
    let run = |name: &str, program: &str| {
        sandbox
            .call(&format!("run --out {name} {flags} --worker 'a={program}'"))
            .expect(1, "said [hidden]")
    };
    run("plain", "echo said $COLOUR; echo $COLOUR >seen");
    let again = "run --config plain/experiment.toml";
    sandbox
        .call(again)
        .expect(2, "--env COLOUR takes its value from the environment");
    Said::from(
        sandbox
            .command(again)
            .env("COLOUR", "zqx2")
            .output()
            .unwrap(),
    )
    .expect(1, "said [hidden]");
    assert_eq!(sandbox.read("seen"), "zqx2\n");

    run("masked", "echo said $COLOUR --token=zqx3");
    sandbox
        .call("run --config masked/experiment.toml --env COLOUR=zqx1")
        .expect(2, "Put the secret back");
}

#[test]
fn a_mistyped_flag_is_not_quoted_with_its_secret() {
    for flags in [
        "--env =zqx1",
        "--env 'KEY zqx1'",
        "--env zqx1",
        "--worker './s --password=zqx1'",
        "--db-password=zqx1",
        "--header 'Authorization: Token zqx1'",
        "--header 'Authorization: Basic zqx1=='",
        "--effects 'curl -p zqx1'",
        "https://hooks.test/zqx1",
    ] {
        let said = Sandbox::new()
            .call(&format!("run {flags}"))
            .expect(2, "error");
        assert!(!said.stderr.contains(MARK), "{}", said.stderr);
    }
}
