//! Logging in with a token.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use crate::secured::*;
use crate::support::Said;

const CLIENT_SECRET: &str = "cl1ent-secret-5512";
/// How every token here starts.
const HEADER: &str = "eyJhbGciOiJub25lIn0";
const IAM: &str = "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;\n\
    sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler\n";

fn token(seconds: i64) -> String {
    let claims = format!(
        r#"{{"sub":"admin","exp":{}}}"#,
        jiff::Timestamp::now().as_second() + seconds
    );
    format!("{HEADER}.{}.", BASE64_URL_SAFE_NO_PAD.encode(claims))
}

/// Gives the settings that lead to it, and the number of requests that it has had.
fn token_server(seconds: i64) -> (String, Arc<AtomicU32>) {
    let (listener, asked) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::new(AtomicU32::new(0)),
    );
    let settings = format!(
        "sasl.oauthbearer.token.endpoint.url=http://{}/token\nsasl.login.callback.handler.class={SECURITY}.oauthbearer.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config={SECURITY}.oauthbearer.OAuthBearerLoginModule required clientId='bench' clientSecret='{CLIENT_SECRET}' extension_pool='7';\n",
        listener.local_addr().unwrap()
    );
    let (count, login) = (
        Arc::clone(&asked),
        BASE64_STANDARD.encode(format!("bench:{CLIENT_SECRET}")),
    );
    std::thread::spawn(move || {
        for mut caller in listener.incoming().flatten() {
            count.fetch_add(1, SeqCst);
            let mut lines = BufReader::new(caller.try_clone().unwrap())
                .lines()
                .map_while(Result::ok);
            let (status, body) =
                match String::from_iter(lines.by_ref().take_while(|line| !line.is_empty()))
                    .contains(&login)
                {
                    true => (200, format!(r#"{{"access_token":"{}"}}"#, token(seconds))),
                    false => (401, r#"{"error":"invalid_client"}"#.into()),
                };
            let _ = write!(
                caller,
                "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            );
            std::thread::spawn(move || lines.count());
        }
    });
    (settings, asked)
}

#[test]
#[ignore = "needs real Kafka"]
fn tokens_are_fetched_renewed_and_never_shown() {
    let cluster = Secured::start();
    let base = cluster.over_sasl("OAUTHBEARER", "trust.jks");
    let secrets = [HEADER, CLIENT_SECRET, STORE_PASSWORD];
    let (endpoint, asked) = token_server(8);
    // Each trial outlasts a token.
    let flags = "--client rust,java --strategy sync-per-batch --scenario crash --partitions 1 --num-records 300 --handler-time 30ms --fault-at 250";
    for trial in run_discreetly(&format!("{base}{endpoint}"), flags, 0, &secrets).trials() {
        assert!(trial["duplicates"] == 50 && trial["lost"] == 0, "{trial}");
    }
    assert!(asked.load(SeqCst) > 3);
    configured(&format!(
        "{base}{}",
        endpoint.replace(CLIENT_SECRET, "wrong")
    ))
    .call("run --command-config client.properties")
    .expect(1, "401 Unauthorized (invalid_client)");

    std::fs::write(cluster.file("token"), token(600)).unwrap();
    let command = format!("--token-command 'cat {}'", cluster.file("token"));
    let flags = format!("{command} --strategy async --scenario steady --runs 1 --num-records 300");
    assert_eq!(
        run_discreetly(&base, &flags, 0, &secrets).harm("async"),
        (0, 0)
    );
    let prints_all = format!(
        "{command} --scenario steady --runs 1 --worker 'own=env; cat {{properties}} {}; exit 9'",
        cluster.file("token")
    );
    let failed = run_discreetly(&base, &prints_all, 1, &secrets);
    assert!(failed.trial("own")["history"].is_string());
}

#[test]
fn a_dry_run_fetches_no_token() {
    let (endpoint, asked) = token_server(60);
    let sandbox = configured(&format!(
        "bootstrap.servers=127.0.0.1:1\nsecurity.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n{endpoint}"
    ));
    for flags in ["", "--token-command 'touch ran # hush'"] {
        let said = sandbox
            .call(&format!(
                "run --dry-run --command-config client.properties {flags}"
            ))
            .expect(0, "");
        let text = said.stdout + &said.stderr;
        assert!(
            text.contains("sasl.mechanism=OAUTHBEARER")
                && !text.contains(CLIENT_SECRET)
                && !text.contains("hush"),
            "{text}"
        );
    }
    assert!(asked.load(SeqCst) == 0 && !sandbox.path("ran").exists());
    sandbox
        .call("run --command-config client.properties --token-command 'echo not logged in >&2; exit 1'")
        .expect(1, "--token-command failed: not logged in");
}

/// With made-up credentials, and nowhere else to look for any.
fn with_iam(address: &str, flags: &str) -> Said {
    let sandbox = configured(&format!("bootstrap.servers={address}\n{IAM}"));
    let mut command = sandbox.command(&format!("run --command-config client.properties {flags}"));
    command.envs([
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_ACCESS_KEY_ID", "AKIAMADEUP"),
        ("AWS_SECRET_ACCESS_KEY", "made-up-secret-key"),
        ("AWS_REGION", "eu-west-1"),
    ]);
    Said::from(command.output().unwrap())
}

#[test]
#[cfg(not(feature = "msk-iam"))]
fn iam_needs_the_feature_or_a_command() {
    with_iam("127.0.0.1:1", "--dry-run").expect(2, "--features msk-iam");
    with_iam("127.0.0.1:1", "--dry-run --token-command true").expect(0, "");
}

/// Only Amazon could check the signature, so a stand-in broker reads what the client presents.
#[test]
#[cfg(feature = "msk-iam")]
fn iam_presents_a_signed_request_as_its_token() {
    use std::io::Read;

    use kafka_protocol::messages::*;
    use kafka_protocol::protocol::Encodable;

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (found, presented)) = (
        listener.local_addr().unwrap().to_string(),
        std::sync::mpsc::channel(),
    );
    let serve = move |mut client: std::net::TcpStream| -> std::io::Result<()> {
        loop {
            let mut length = [0; 4];
            client.read_exact(&mut length)?;
            let mut request = vec![0; u32::from_be_bytes(length) as usize];
            client.read_exact(&mut request)?;
            let (version, mut answer) = (request[3].into(), request[4..8].to_vec());
            let api = |key| {
                api_versions_response::ApiVersion::default()
                    .with_api_key(key)
                    .with_max_version(1)
            };
            match request[1] {
                18 => ApiVersionsResponse::default()
                    .with_api_keys([3, 17, 18, 36].map(api).into())
                    .encode(&mut answer, version),
                17 => SaslHandshakeResponse::default()
                    .with_mechanisms(vec!["OAUTHBEARER".into()])
                    .encode(&mut answer, version),
                _ => {
                    let _ = found.send(String::from_utf8_lossy(&request).into_owned());
                    SaslAuthenticateResponse::default()
                        .with_error_code(58)
                        .encode(&mut answer, version)
                }
            }
            .unwrap();
            client.write_all(&[&(answer.len() as u32).to_be_bytes()[..], &answer].concat())?;
        }
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| {
            _ = std::thread::spawn({
                let serve = serve.clone();
                move || serve(client)
            })
        })
    });

    with_iam(&address, "--dry-run").expect(0, "");
    let said = with_iam(&address, "-X security.protocol=SASL_PLAINTEXT")
        .expect(1, "authentication failed");
    let request = presented.try_recv().unwrap();
    let token = request
        .split_once("auth=Bearer ")
        .unwrap()
        .1
        .trim_end_matches('\u{1}');
    let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
    for part in [
        "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect",
        "X-Amz-Credential=AKIAMADEUP",
        "X-Amz-Signature=",
    ] {
        assert!(url.contains(part), "{url}");
    }
    assert!(!said.stderr.contains(token));
}
