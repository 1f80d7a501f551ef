//! TLS, SASL, ACLs and secrets, on a broker that asks for them.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use crate::kafka::{Private, tool};
use crate::support::{Said, Sandbox, files_in, wait_for};

const PASSWORD: &str = "s3cr3t;pa$$-4417";
const SMALL: &str =
    "--strategy auto,sync-per-batch --num-records 300 --fault-at 150 --session-timeout 3s";

fn certificates(sandbox: &Sandbox) {
    let script = r#"set -e
        key="-newkey rsa:2048 -nodes"
        for ca in ca stranger; do openssl req -x509 $key -subj /CN=$ca -days 2 -keyout $ca.key -out $ca.pem; done
        echo subjectAltName=IP:127.0.0.1 > names
        for who in broker client; do
            openssl req $key -subj /CN=$who -keyout $who.key -out $who.csr
            openssl x509 -req -in $who.csr -CA ca.pem -CAkey ca.key -CAcreateserial -days 2 -extfile names -out $who.pem
        done
        cat broker.key broker.pem > broker-store.pem"#;
    Said::from(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(sandbox.path(""))
            .output()
            .unwrap(),
    )
    .expect(0, "");
}

fn login(port: u16, mechanism: &str, user: &str, password: &str, ca: &str) -> String {
    let module = if mechanism == "PLAIN" {
        "plain.PlainLoginModule"
    } else {
        "scram.ScramLoginModule"
    };
    format!(
        "bootstrap.servers=127.0.0.1:{port}\nsecurity.protocol=SASL_SSL\nsasl.mechanism={mechanism}\n\
         ssl.truststore.type=PEM\nssl.truststore.location={ca}\n\
         sasl.jaas.config=org.apache.kafka.common.security.{module} required username=\"{user}\" password=\"{password}\";\n"
    )
}

#[test]
#[ignore = "needs real Kafka"]
fn a_secured_cluster() {
    let home = Sandbox::new();
    certificates(&home);
    let [sasl, mutual] = [(); 2]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|l| l.local_addr().unwrap().port());
    let listeners = format!("SASL://127.0.0.1:{sasl},MUTUAL://127.0.0.1:{mutual}");
    let [ca, stranger, store] = ["ca.pem", "stranger.pem", "broker-store.pem"]
        .map(|name| home.path(name).display().to_string());
    let security = "org.apache.kafka.common.security";
    let broker = Private::start(
        &home,
        &[
            format!("listeners={listeners}"),
            format!("advertised.listeners={listeners}"),
            "listener.security.protocol.map=SASL:SASL_SSL,MUTUAL:SSL".into(),
            "ssl.keystore.type=PEM".into(),
            format!("ssl.keystore.location={store}"),
            "ssl.truststore.type=PEM".into(),
            format!("ssl.truststore.location={ca}"),
            "listener.name.mutual.ssl.client.auth=required".into(),
            "sasl.enabled.mechanisms=SCRAM-SHA-512,PLAIN".into(),
            format!(
                "listener.name.sasl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;"
            ),
            format!(
                "listener.name.sasl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required user_guest=\"guest-pass\";"
            ),
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer".into(),
            "super.users=User:ANONYMOUS;User:admin;User:CN=client".into(),
        ],
    );
    let scram = format!(
        "--alter --entity-type users --entity-name admin --add-config 'SCRAM-SHA-512=[password={PASSWORD}]'"
    );
    tool("kafka.admin.ConfigCommand", &broker.address, &scram);

    scram_keeps_its_secret(&login(sasl, "SCRAM-SHA-512", "admin", PASSWORD, &ca));

    let certificate = format!(
        "ssl.certificate.location={}\nssl.key.location={}\n",
        home.path("client.pem").display(),
        home.path("client.key").display()
    );
    let tls = format!(
        "bootstrap.servers=127.0.0.1:{mutual}\nsecurity.protocol=ssl\nssl.ca.location={ca}\n"
    );
    let sandbox = configured(&format!("{tls}{certificate}"));
    sandbox
        .call(&format!(
            "run --out out --command-config client.properties --scenario crash {SMALL}"
        ))
        .expect(0, "");
    assert_eq!(sandbox.results().harm("sync-per-batch"), (50, 0));

    let attempt = |settings: &str| {
        configured(settings).call(&format!("run --out out --command-config client.properties --scenario restart {SMALL} --prefix guest."))
    };
    let refused = |settings: &str, cause: &str| {
        let started = std::time::Instant::now();
        attempt(settings).expect(1, cause);
        assert!(
            started.elapsed().as_secs() < 15,
            "the deadline for naming a refusal passed"
        );
    };
    refused(
        &login(sasl, "SCRAM-SHA-512", "admin", "wrong-password", &ca),
        "authentication failed",
    );
    refused(
        &login(sasl, "SCRAM-SHA-512", "admin", PASSWORD, &stranger),
        "certificate verify failed",
    );
    refused(&tls, "certificate");

    // Each permission that a run asks for, once granted, takes it further, until it runs.
    let guest = login(sasl, "PLAIN", "guest", "guest-pass", &ca);
    let mut granted = Vec::new();
    loop {
        let said = attempt(&guest);
        let Some(grant) = said
            .stderr
            .lines()
            .find_map(|line| line.trim().strip_prefix("kafka-acls.sh "))
        else {
            said.expect(0, "DescribeConfigs");
            break;
        };
        assert!(!granted.contains(&grant.to_owned()), "{grant} did not help");
        tool(
            "org.apache.kafka.tools.AclCommand",
            &broker.address,
            &grant.replace("NAME", "guest"),
        );
        granted.push(grant.to_owned());
    }
    assert_eq!(granted.len(), 6, "{granted:#?}");
}

fn configured(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("client.properties"), settings).unwrap();
    sandbox
}

fn scram_keeps_its_secret(settings: &str) {
    let sandbox = configured(settings);
    let line = format!(
        "run --out out --command-config client.properties --scenario crash,restart-commit-rejected {SMALL}"
    );
    let mut child = sandbox
        .command(&line)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut saw_a_worker = false;
    wait_for("the run to end", || {
        for (_, arguments_and_environment) in sandbox.processes() {
            saw_a_worker |= arguments_and_environment.contains("commitbench worker");
            assert!(!arguments_and_environment.contains(PASSWORD));
        }
        let found = Command::new("grep")
            .args(["-rlsF", "--include=*.log", PASSWORD])
            .arg(sandbox.path("tmp"))
            .output()
            .unwrap();
        assert!(found.stdout.is_empty());
        child.try_wait().unwrap().is_some()
    });
    let said = Said::from(child.wait_with_output().unwrap()).expect(0, "");
    let files = [sandbox.path("out"), sandbox.path("out/charts")]
        .into_iter()
        .flat_map(|dir| files_in(&dir));
    let mut texts = files
        .filter_map(|file| std::fs::read_to_string(file).ok())
        .chain([said.stdout, said.stderr]);
    assert!(saw_a_worker && texts.all(|text| !text.contains(PASSWORD)));

    let results = sandbox.results();
    for trial in results.trials() {
        assert_eq!(
            trial["status"],
            if trial["scenario"] == "crash" {
                "ok"
            } else {
                "unsupported"
            }
        );
    }
    assert_eq!(
        results.0["cells"][0]["client_settings"]["sasl.password"],
        "[hidden]"
    );
}

#[test]
fn a_dry_run_hides_secrets_and_connects_to_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let sandbox = configured(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=ann\nfetch.max.wait.ms=250\nsession.timeout.ms=45000\n",
    );
    let said = sandbox
        .call(&format!("run --dry-run --bootstrap-server {address} --command-config client.properties -X 'sasl.password={PASSWORD}' -X fetch.wait.max.ms=70 --session-timeout 9s"))
        .expect(0, "can see a secret");
    for shown in [
        "sasl.password=[hidden]",
        "fetch.wait.max.ms=70",
        "session.timeout.ms=9000",
        "before replication",
    ] {
        assert!(said.stdout.contains(shown), "{shown}: {}", said.stdout);
    }
    assert!(!(said.stdout + &said.stderr).contains("s3cr3t"));
    assert!(listener.accept().is_err() && !sandbox.path("commitbench-results").exists());
    sandbox
        .call("run --dry-run -X fetch.min.byte=1")
        .expect(2, "Did you mean `fetch.min.bytes`");
}
