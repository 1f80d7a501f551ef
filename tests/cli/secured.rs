//! A broker that asks for TLS, a login and permissions, and what its tests share.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use crate::kafka::Private;
use crate::support::{Results, Said, Sandbox, files_in, wait_for};

pub const SECURITY: &str = "org.apache.kafka.common.security";
pub const STORE_PASSWORD: &str = "st0re-pass-7731";
pub const KEY_PASSWORD: &str = "k3y-pass-2958";

/// The client's certificate comes from an intermediate CA, so its whole chain has to be sent.
const CERTIFICATES: &str = r#"set -e
    key="-newkey rsa:2048 -nodes"
    for ca in ca stranger; do openssl req -x509 $key -subj /CN=$ca -days 2 -keyout $ca.key -out $ca.pem; done
    issue() {
        echo "$3" > extension
        openssl req $key -subj /CN=$1 -keyout $1.key -out $1.csr
        openssl x509 -req -in $1.csr -CA $2.pem -CAkey $2.key -CAcreateserial -days 2 -extfile extension -out $1.pem
    }
    issue broker ca subjectAltName=IP:127.0.0.1
    issue middle ca basicConstraints=CA:true
    issue client middle basicConstraints=CA:false
    cat broker.key broker.pem > broker-store.pem
    cat middle.pem >> client.pem
    openssl pkcs12 -export -legacy -name client -inkey client.key -in client.pem -passout pass:$STORE -out client.p12
    keytool -importkeystore -srckeystore client.p12 -srcstorepass $STORE -srcalias client \
        -destkeystore client.jks -deststoretype JKS -deststorepass $STORE -destkeypass $KEY
    keytool -importcert -noprompt -file ca.pem -keystore trust.jks -storetype JKS -storepass $STORE
    keytool -importcert -noprompt -file ca.pem -keystore trust.p12 -storetype PKCS12 -storepass $STORE"#;

pub struct Secured {
    pub broker: Private,
    pub sasl: u16,
    pub mutual: u16,
    home: Sandbox,
}

impl Secured {
    pub fn start() -> Self {
        let home = Sandbox::new();
        let mut script = Command::new("sh");
        script
            .args(["-c", CERTIFICATES])
            .envs([("STORE", STORE_PASSWORD), ("KEY", KEY_PASSWORD)]);
        Said::from(script.current_dir(home.path("")).output().unwrap()).expect(0, "");
        // Below the ports that the kernel hands out, from which the broker takes its other listeners.
        static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);
        let [sasl, mutual] = [(); 2].map(|()| {
            let mut ports = std::iter::repeat_with(|| NEXT_PORT.fetch_add(1, Ordering::Relaxed));
            ports
                .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
                .unwrap()
        });
        let listeners = format!("SASL://127.0.0.1:{sasl},MUTUAL://127.0.0.1:{mutual}");
        let login = |name: &str, module: &str| {
            format!("listener.name.sasl.{name}.sasl.jaas.config={SECURITY}.{module};")
        };
        let broker = Private::start(
            &home,
            &[
                format!("listeners={listeners}"),
                format!("advertised.listeners={listeners}"),
                "listener.security.protocol.map=SASL:SASL_SSL,MUTUAL:SSL".into(),
                "ssl.keystore.type=PEM".into(),
                format!(
                    "ssl.keystore.location={}",
                    home.path("broker-store.pem").display()
                ),
                "ssl.truststore.type=PEM".into(),
                format!("ssl.truststore.location={}", home.path("ca.pem").display()),
                "listener.name.mutual.ssl.client.auth=required".into(),
                "sasl.enabled.mechanisms=SCRAM-SHA-512,PLAIN,OAUTHBEARER".into(),
                login("scram-sha-512", "scram.ScramLoginModule required"),
                login(
                    "plain",
                    "plain.PlainLoginModule required user_guest=\"guest-pass\"",
                ),
                // It takes unsigned tokens, and ends a connection whose token has expired.
                login(
                    "oauthbearer",
                    "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\"",
                ),
                "listener.name.sasl.oauthbearer.connections.max.reauth.ms=3600000".into(),
                "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
                    .into(),
                "super.users=User:ANONYMOUS;User:admin;User:CN=client".into(),
            ],
        );
        Self {
            broker,
            sasl,
            mutual,
            home,
        }
    }

    pub fn file(&self, name: &str) -> String {
        self.home.path(name).display().to_string()
    }

    /// All but the login itself.
    pub fn over_sasl(&self, mechanism: &str, trusted: &str) -> String {
        format!(
            "bootstrap.servers=127.0.0.1:{}\nsecurity.protocol=SASL_SSL\nsasl.mechanism={mechanism}\n\
             ssl.truststore.location={}\nssl.truststore.password={STORE_PASSWORD}\n",
            self.sasl,
            self.file(trusted)
        )
    }
}

pub fn configured(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("client.properties"), settings).unwrap();
    sandbox
}

pub fn texts_under(dir: &Path) -> String {
    let text = |path: std::path::PathBuf| match path.is_dir() {
        true => texts_under(&path),
        false => std::fs::read_to_string(path).unwrap_or_default(),
    };
    files_in(dir).into_iter().map(text).collect()
}

/// Runs with these settings, and checks that no secret is in a built-in worker's arguments or in any output.
#[track_caller]
pub fn run_discreetly(settings: &str, flags: &str, status: i32, secrets: &[&str]) -> Results {
    let sandbox = configured(settings);
    let line =
        format!("run --out out --command-config client.properties --session-timeout 3s {flags}");
    let mut child = sandbox
        .command(&line)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut seen = String::new();
    wait_for("the run to end", || {
        let workers = sandbox
            .processes()
            .into_iter()
            .map(|(_, words)| words)
            .filter(|words| !words.contains("COMMITBENCH_SETTINGS"));
        seen.extend(workers.filter(|words| secrets.iter().any(|secret| words.contains(secret))));
        std::thread::sleep(std::time::Duration::from_millis(300));
        child.try_wait().unwrap().is_some()
    });
    let said = Said::from(child.wait_with_output().unwrap()).expect(status, "");
    seen += &(said.stdout + &said.stderr + &texts_under(&sandbox.path("out")));
    for secret in secrets {
        assert!(!seen.contains(secret), "{secret} was shown");
    }
    sandbox.results()
}

/// A rejected last commit and an aimed kill, which both need the proxy.
pub fn assert_known_answers(settings: &str, secrets: &[&str]) {
    let flags = "--client rust,java --strategy async --scenario restart-commit-rejected --partitions 1 --num-records 300 --fault-at 150";
    for trial in run_discreetly(settings, flags, 0, secrets).trials() {
        // After SIGTERM, Java finishes its poll's records.
        let repeated = if trial["client"] == "java" { 100 } else { 50 };
        assert!(
            trial["duplicates"] == repeated && trial["lost"] == 0,
            "{trial}"
        );
    }
    let flags = "--strategy auto,sync-per-batch --scenario crash-aimed --runs 1 --auto-commit-interval 500ms --handler-time 5ms";
    let aimed = run_discreetly(settings, flags, 0, secrets);
    assert_eq!(
        (aimed.harm("auto").1, aimed.harm("sync-per-batch")),
        (1, (100, 0))
    );
}
