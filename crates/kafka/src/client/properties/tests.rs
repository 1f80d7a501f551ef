use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::client::secrets::is_secret;
use crate::client::settings::properties;
use commitbench_core::error::BadInput;

const SECRET: &str = "Zq9/hush";
const PEM: &str = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n";
const SCRAM: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\n";

fn attempt(text: impl AsRef<[u8]>, words: &[&str]) -> Result<UserSettings> {
    let mut entries = read::parse(
        Path::new("c.properties"),
        &commitbench_core::os::text::decode(text.as_ref())?,
    )?;
    let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
    entries.extend(read::words(&words)?);
    resolve(
        Taken {
            entries,
            notices: Vec::new(),
        },
        None,
    )
}

fn notices(user: &UserSettings) -> Vec<String> {
    let adapted = user.adaptations.iter().map(|adaptation| &adaptation.text);
    adapted.chain(&user.notices).cloned().collect()
}

#[track_caller]
fn accepted(text: impl AsRef<[u8]>, words: &[&str]) -> UserSettings {
    let user = attempt(text, words).unwrap();
    assert!(!notices(&user).concat().contains(SECRET));
    user
}

#[track_caller]
fn refused(text: &str, words: &[&str], expected: &str) {
    let error = attempt(text, words).err().expect("was accepted");
    let BadInput(message) = error.downcast().unwrap();
    assert!(message.contains(expected), "{message}");
    assert!(!message.to_lowercase().contains("hush"), "{message}");
}

fn write(dir: &tempfile::TempDir, name: &str, bytes: &[u8]) -> String {
    let path = dir.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path.display().to_string()
}

#[test]
fn reads_a_windows_file_in_utf_8_or_16_and_refuses_latin_1() {
    let text = "! from C:\\users\\me\r\nbootstrap.servers = a:1, INTERNAL://b:2  \r\n\r\n\
        security.protocol : sasl_plaintext\r\nsasl.mechanism scram-sha-512\r\n\
        sasl.jaas.config=x.ScramLoginModule required \\\r\n  username=\"ren\\u00e9e\" \\\r\n  \
        password=\"å;b=$c\";\\";
    let marked = format!("\u{feff}{text}");
    for bytes in [
        text.as_bytes().to_vec(),
        marked.as_bytes().to_vec(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        let expected = properties([
            ("bootstrap.servers", "a:1,b:2"),
            ("sasl.mechanism", "SCRAM-SHA-512"),
            ("sasl.password", "å;b=$c"),
            ("sasl.username", "renée"),
            ("security.protocol", "sasl_plaintext"),
        ]);
        assert_eq!(accepted(bytes, &[]).settings.common, expected);
    }
    let latin_1 = Vec::from_iter(text.chars().map(|c| c as u8));
    let refusal = attempt(latin_1, &[]).err().unwrap().to_string();
    assert!(refusal.contains("not UTF-8"), "{refusal}");
}

#[test]
fn jaas_takes_both_quotes_escapes_and_bare_words() {
    let login = jaas::parse(r#"M Required a='x"; y' b = "q\"\\\t\101" c=bare ;"#).unwrap();
    let expected = properties([("a", "x\"; y"), ("b", "q\"\\\tA"), ("c", "bare")]);
    assert_eq!(login.options, expected);
}

#[test]
fn translates_an_applications_file_and_splits_it_by_role() {
    let user = accepted(
        "group.id=billing\nenable.auto.commit=true\nvalue.deserializer=a.B\n\
         basic.auth.user.info=me:Zq9/hush\nmax.poll.records=9\nfetch.max.wait.ms=70\n\
         send.buffer.bytes=-1\nacks=all\nbuffer.memory=2049\nmax.request.size=5000\n\
         compression.type=GZIP\ncompression.gzip.level=4\ncompression.lz4.level=2\n\
         auto.offset.reset=none\ngroup.protocol=CLASSIC\nstats_cb=x\ntest.mock.num.brokers=1\n\
         partition.assignment.strategy=org.apache.kafka.clients.consumer.RangeAssignor, \
         org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
        &[],
    );
    assert_eq!(
        user.settings.common,
        properties([("socket.send.buffer.bytes", "0")])
    );
    let consumer = properties([
        ("auto.offset.reset", "error"),
        ("fetch.wait.max.ms", "70"),
        ("group.protocol", "classic"),
        ("partition.assignment.strategy", "range"),
    ]);
    assert_eq!(user.settings.consumer, consumer);
    let producer = properties([
        ("acks", "all"),
        ("compression.level", "4"),
        ("compression.type", "gzip"),
        ("message.max.bytes", "5000"),
        ("queue.buffering.max.kbytes", "3"),
    ]);
    assert_eq!(user.settings.producer, producer);
    assert_eq!(user.as_written["send.buffer.bytes"], "-1");
    for notice in [
        "`group.id` (c.properties, line 1) is overridden: commitbench sets this itself",
        "`max.poll.records` (c.properties, line 5) is ignored: only the Java client has it. `run` takes --batch-size",
        "`send.buffer.bytes` (c.properties, line 7) is translated to `socket.send.buffer.bytes=0`",
    ] {
        assert!(notices(&user).iter().any(|n| n == notice), "{notice}");
    }
}

#[test]
fn a_flag_beats_the_file_across_spellings() {
    let user = accepted(
        "fetch.max.wait.ms=bad\nlinger.ms=1",
        &["fetch.wait.max.ms=7", "queue.buffering.max.ms=2"],
    );
    assert_eq!(
        user.settings.consumer,
        properties([("fetch.wait.max.ms", "7")])
    );
    assert_eq!(user.settings.producer, properties([("linger.ms", "2")]));
    assert_eq!(user.as_written.len(), 2);

    let jaas = "sasl.jaas.config=x.PlainLoginModule required username='u' password='Zq9/hush';";
    let common = accepted(format!("{SCRAM}{jaas}"), &["sasl.password=p"])
        .settings
        .common;
    assert_eq!(
        (&*common["sasl.username"], &*common["sasl.password"]),
        ("u", "p")
    );
    let common = accepted(format!("{SCRAM}sasl.password=p"), &[jaas])
        .settings
        .common;
    assert_eq!(common["sasl.password"], SECRET);
}

#[test]
fn every_alias_in_use_shares_one_name_with_its_target() {
    let canonical = |key: &str| {
        let entry = read::words(&[format!("{key}=1")]).unwrap().remove(0);
        names::canonical(&entry).unwrap()
    };
    let mut aliases = 0;
    for (name, property) in catalog::PROPERTIES.iter() {
        if let Some((_, rest)) = property.details.split_once("Alias for `")
            && matches!(names::kind(name), Some(Kind::Used))
        {
            assert_eq!(canonical(name), canonical(rest.split('`').next().unwrap()));
            aliases += 1;
        }
    }
    assert_eq!(aliases, 11);
}

#[test]
fn refuses_bad_names_and_values_without_echoing_secrets() {
    for (text, expected) in [
        (
            "\nsasl.pasword=Zq9/hush",
            "`sasl.pasword` (c.properties, line 2)",
        ),
        ("sasl.pasword=Zq9/hush", "Did you mean `sasl.password`?"),
        (
            "ssl.trustore.location=x",
            "Did you mean `ssl.truststore.location`?",
        ),
        ("hush.hush", "c.properties, line 1 is not a known"),
        ("Zq9/hush==", "c.properties, line 1 is not a known"),
        ("sasl.password=hush\\user", "line 1: a `\\u` escape"),
        ("session.timeout.ms=45s", "a plain number in 1 .. 3600000"),
        ("session.timeout.ms=0", "Allowed: 1 .. 3600000."),
        (
            "security.protocol=TLS",
            "Allowed: plaintext, ssl, sasl_plaintext, sasl_ssl.",
        ),
        (
            "security.protocol=SSL sasl.password=hush",
            "refuses its value",
        ),
        (
            "partition.assignment.strategy=a.StickyAssignor",
            "cooperative-sticky",
        ),
        (
            "config.providers=env\nsasl.password=${env:hush}",
            "config provider",
        ),
        ("ssl.key.location=-----BEGIN hush", "holds PEM text"),
    ] {
        refused(text, &[], expected);
    }
    refused("", &["acks=1", SECRET], "-X number 2 has no `=`");
    let missing = load(Some(Path::new("absent.properties")), &[], None)
        .err()
        .unwrap();
    assert!(
        missing
            .to_string()
            .starts_with("cannot read absent.properties")
    );
}

#[test]
fn refuses_logins_that_cannot_work() {
    for (text, expected) in [
        ("sasl.mechanism=AWS_MSK_IAM", "needs SASL"),
        (
            "sasl.mechanism=OAUTHBEARER\nsecurity.protocol=SASL_SSL",
            "--token-command",
        ),
        (
            "sasl.mechanism=SCRAM-SHA512",
            "Did you mean `SCRAM-SHA-512`?",
        ),
        (
            "sasl.login.callback.handler.class=a.OAuthHandler",
            "a Java class (a.OAuthHandler)",
        ),
        (
            "sasl.jaas.config=a.Krb5LoginModule required k='hush';",
            "Kerberos (a.Krb5LoginModule)",
        ),
        (
            "sasl.jaas.config=a.PlainLoginModule required password='hush;",
            "quote is not closed",
        ),
        (
            "sasl.jaas.config=a.ScramLoginModule required tokenauth=true;",
            "delegation token",
        ),
        ("security.protocol=SASL_SSL", "`sasl.mechanism` is not set"),
    ] {
        refused(text, &[], expected);
    }
    refused(
        SCRAM,
        &["sasl.username=hush"],
        "there is no `sasl.password`",
    );
}

#[test]
fn a_store_that_cannot_be_used_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let jks = write(&dir, "my store.jks", b"\xfe\xed\xfe\xed");
    let p12 = write(&dir, "store.p12", b"\x30\x82\x01\x00\x02\x01\x03");
    for (role, path) in [
        ("trust", &jks),
        ("trust", &p12),
        ("key", &jks),
        ("key", &p12),
    ] {
        let text = format!("ssl.{role}store.location={path}\nssl.{role}store.password={SECRET}");
        refused(
            &text,
            &[],
            &format!("cannot use {path}, as its password is wrong"),
        );
    }
    refused(
        "ssl.truststore.location=absent.jks",
        &[],
        "cannot read absent.jks",
    );
    refused(
        "",
        &["ssl.key.location=absent.key"],
        "cannot read absent.key",
    );
}

#[test]
fn client_credentials_read_alike_in_every_clients_names() {
    let expected = properties([
        ("sasl.mechanism", "OAUTHBEARER"),
        ("sasl.oauthbearer.client.id", "me"),
        ("sasl.oauthbearer.client.secret", SECRET),
        ("sasl.oauthbearer.extensions", "pool=7"),
        ("sasl.oauthbearer.method", "oidc"),
        (
            "sasl.oauthbearer.token.endpoint.url",
            "https://idp.example/t",
        ),
        ("security.protocol", "sasl_plaintext"),
    ]);
    for text in [
        "@.token.endpoint.url=https://idp.example/t\n@.method=oidc\n@.client.id=me\n@.client.secret=Zq9/hush\n@.extensions=pool=7",
        "@.token.endpoint.url=https://idp.example/t\nsasl.login.callback.handler.class=a.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config=a.OAuthBearerLoginModule required clientId='me' clientSecret='Zq9/hush' extension_pool='7';",
        "@.token.endpoint.url=https://idp.example/t\n@.client.credentials.client.id=me\n@.client.credentials.client.secret=Zq9/hush\n\
         sasl.jaas.config=a.OAuthBearerLoginModule required extension_pool='7';",
        "sasl.jaas.config=a.OAuthBearerLoginModule required oauth.client.id='me' oauth.client.secret='Zq9/hush' \
         oauth.token.endpoint.uri='https://idp.example/t';\n@.extensions=pool=7",
    ] {
        let words = [
            "security.protocol=SASL_PLAINTEXT",
            "sasl.mechanism=oauthbearer",
        ];
        assert_eq!(
            accepted(text.replace('@', "sasl.oauthbearer"), &words)
                .settings
                .common,
            expected,
            "{text}"
        );
    }
    refused(
        "sasl.oauthbearer.token.command=hush",
        &[],
        "is not a setting",
    );
}

#[test]
fn javas_limit_on_requests_in_flight_is_the_producers_alone() {
    let name = "max.in.flight.requests.per.connection";
    let java = accepted(format!("{name}=1"), &[]).settings;
    assert!(java.common.is_empty() && java.producer[name] == "1");
    assert_eq!(accepted("max.in.flight=1", &[]).settings.common[name], "1");
}

#[test]
fn pem_is_taken_from_files_and_from_continued_lines() {
    let dir = tempfile::tempdir().unwrap();
    let pem = write(&dir, "client.pem", PEM.as_bytes());
    let text = format!(
        "ssl.keystore.type=PEM\nssl.keystore.location={pem}\nssl.truststore.certificates={}",
        PEM.replace('\n', " \\\n  ")
    );
    let expected = properties([
        ("ssl.ca.pem", PEM),
        ("ssl.certificate.location", &pem),
        ("ssl.key.location", &pem),
    ]);
    assert_eq!(accepted(text, &[]).settings.common, expected);
}

#[test]
fn tls_without_a_ca_probes_unless_the_environment_names_one() {
    for (in_environment, expected) in [(false, Some("probe")), (true, None)] {
        let mut common = properties([("security.protocol", "sasl_ssl")]);
        tls::trust_system_store(&mut common, in_environment);
        assert_eq!(common.get("ssl.ca.location").map(String::as_str), expected);
    }
}

#[test]
fn of_librdkafkas_settings_just_the_secrets_are_hidden() {
    let secret: Vec<_> = catalog::PROPERTIES
        .keys()
        .filter(|name| is_secret(name) && !name.contains("oauthbearer"))
        .collect();
    assert_eq!(
        secret,
        [
            "sasl.password",
            "sasl.username",
            "ssl.key.password",
            "ssl.key.pem",
            "ssl.keystore.password"
        ]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

    #[test]
    fn readers_never_panic(
        text in r#"([\\"';=:# \r\nu0-7]|-----|M required |(?s:.)){0,24}"#,
        bytes in prop::collection::vec(any::<u8>(), 0..24),
    ) {
        let _ = attempt(&bytes, &[]);
        let _ = jaas::parse(&text);
        for key in ["", "sasl.jaas.config=", "ssl.keystore.key=", "acks=", "debug="] {
            let line = format!("{key}{text}");
            for result in [attempt(&line, &[]), attempt("", &[&line])] {
                prop_assert!(result.err().is_none_or(|error| error.is::<BadInput>()));
            }
        }
    }
}
