//! TLS, SASL, ACLs and secrets, on a broker that asks for them.

use std::net::TcpListener;

use crate::kafka::tool;
use crate::secured::*;
use crate::support::python;

const PASSWORD: &str = "s3cr3t;pa$$-4417";
const SMALL: &str = "--strategy sync-per-batch --scenario restart --num-records 300 --fault-at 150 --session-timeout 3s";

fn login(cluster: &Secured, mechanism: &str, user: &str, password: &str, trusted: &str) -> String {
    let module = if mechanism == "PLAIN" {
        "plain.Plain"
    } else {
        "scram.Scram"
    };
    cluster.over_sasl(mechanism, trusted)
        + &format!(
            "sasl.jaas.config={SECURITY}.{module}LoginModule required username=\"{user}\" password=\"{password}\";\n"
        )
}

#[track_caller]
fn refused(settings: &str, cause: &str) {
    configured(settings)
        .call(&format!(
            "run --out out --command-config client.properties {SMALL}"
        ))
        .expect(1, cause);
}

#[test]
#[ignore = "needs real Kafka"]
fn a_cluster_with_passwords_and_permissions() {
    let cluster = Secured::start();
    let scram = format!(
        "--alter --entity-type users --entity-name admin --add-config 'SCRAM-SHA-512=[password={PASSWORD}]'"
    );
    tool("kafka.admin.ConfigCommand", &cluster.broker.address, &scram);
    let admin = |password, trusted| login(&cluster, "SCRAM-SHA-512", "admin", password, trusted);
    assert_known_answers(&admin(PASSWORD, "trust.p12"), &[PASSWORD, STORE_PASSWORD]);
    refused(&admin("wrong-password", "ca.pem"), "authentication failed");
    refused(
        &admin(PASSWORD, "stranger.pem"),
        "certificate verify failed",
    );

    // Each permission that a run asks for, once granted, takes it further, until it runs.
    let guest = login(&cluster, "PLAIN", "guest", "guest-pass", "ca.pem");
    let mut granted = Vec::new();
    loop {
        let said = configured(&guest).call(&format!(
            "run --out out --command-config client.properties {SMALL} --prefix guest."
        ));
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
            &cluster.broker.address,
            &grant.replace("NAME", "guest"),
        );
        granted.push(grant.to_owned());
    }
    assert_eq!(granted.len(), 6, "{granted:#?}");
}

#[test]
#[ignore = "needs real Kafka"]
fn a_cluster_with_mutual_tls() {
    let cluster = Secured::start();
    let trusting = |name| {
        format!(
            "bootstrap.servers=127.0.0.1:{}\nsecurity.protocol=ssl\nssl.truststore.location={}\n",
            cluster.mutual,
            cluster.file(name)
        )
    };
    let keys = |name| {
        format!(
            "ssl.keystore.location={}\nssl.keystore.password={STORE_PASSWORD}\n",
            cluster.file(name)
        )
    };
    let jks =
        trusting("trust.jks") + &keys("client.jks") + &format!("ssl.key.password={KEY_PASSWORD}\n");
    assert_known_answers(&jks, &[STORE_PASSWORD, KEY_PASSWORD, "PRIVATE KEY"]);
    refused(&trusting("ca.pem"), "certificate");
    refused(
        &(trusting("stranger.pem") + &keys("client.p12")),
        "certificate verify failed",
    );

    // The program lets itself and then another user try the proxy, which holds the certificate.
    // `sudo` works only on an unrestricted network.
    let settings = trusting("ca.pem") + &keys("client.p12");
    let other_user = match rustix::process::geteuid().is_root() {
        true => "setpriv --reuid 65534",
        false => "sudo -n -u nobody",
    };
    let list = "kcat -L -m 3 -b $COMMITBENCH_BOOTSTRAP_SERVERS";
    let consumer = format!(
        "exec {} {}/scripts/python/consumer.py",
        python(),
        env!("CARGO_MANIFEST_DIR")
    );
    let exact =
        "--scenario crash --partitions 1 --num-records 300 --fault-at 150 --session-timeout 3s";
    let sandbox = configured(&settings);
    let line = format!(
        "run --out out --command-config client.properties {exact} --unrestricted-network --worker 'own={list} >own; {other_user} {list} >other 2>&1; {consumer}'"
    );
    sandbox.call(&line).expect(0, "");
    assert_eq!(sandbox.results().harm("own"), (50, 0));
    assert!(
        sandbox.read("own").contains("1 brokers")
            && sandbox.read("other").contains("Failed to acquire metadata")
    );

    // One that insists on TLS is never given the way around the proxy.
    let [ca, certificate, key] =
        ["ca.pem", "client.pem", "client.key"].map(|name| cluster.file(name));
    let own_tls = format!(
        r#"s|^{{|{{"ssl.ca.location":"{ca}","ssl.certificate.location":"{certificate}","ssl.key.location":"{key}",|; s|PLAINTEXT|SSL|"#
    );
    let sandbox = configured(&format!(
        "{}ssl.certificate.location={certificate}\nssl.key.location={key}\n",
        trusting("ca.pem")
    ));
    let script = format!(
        "export COMMITBENCH_SETTINGS=\"$(printf %s \"$COMMITBENCH_SETTINGS\" | sed '{own_tls}')\"\n{consumer}"
    );
    std::fs::write(sandbox.path("tls.sh"), script).unwrap();
    let line = format!(
        "run --out out --command-config client.properties {exact} --worker 'own=sh tls.sh'"
    );
    sandbox.call(&line).expect(1, "speaks TLS itself");
    assert_eq!(sandbox.results().trial("own")["status"], "inconclusive");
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
