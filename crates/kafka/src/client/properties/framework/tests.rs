use crate::client::properties::{UserSettings, file, resolve};
use crate::client::settings::{Properties, properties};
use commitbench_core::os::file::write_file;

/// The first file is the one that is named.
fn read(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<UserSettings, String> {
    let dir = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, text)| write_file(&dir.path().join(name), text.as_bytes()).unwrap());
    let environment = Properties::from_iter(
        variables
            .iter()
            .map(|&(name, value)| (name.into(), value.into())),
    );
    let taken = file::load(&dir.path().join(files[0].0), &environment);
    let user = taken
        .and_then(|taken| resolve(taken, None))
        .map_err(|error| error.to_string());
    let said = user
        .as_ref()
        .map_or_else(String::clone, |user| user.notices.concat());
    assert!(
        !said.contains("hush") && !said.contains("--strategy"),
        "{said}"
    );
    user
}

fn all(user: &UserSettings) -> Properties {
    user.settings
        .all()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

#[track_caller]
fn assert_says(user: &UserSettings, words: &str) {
    assert!(
        user.notices.iter().any(|notice| notice.contains(words)),
        "{:#?}",
        user.notices
    );
}

#[test]
fn every_spelling_of_a_spring_file_reads_alike() {
    let jaas = r#"x.PlainLoginModule required username="u" password="${PASSWORD:0hush}";"#;
    let files = [
        (
            "a.yml",
            "spring:\n  datasource: {password: hush}\n  kafka:\n    bootstrap-servers:\n      - a:1\n      - b:2\n    security.protocol: SASL_PLAINTEXT\n\
          \x20   listener: {ack-mode: record, concurrency: 3}\n    consumer: {group-id: '${GROUP}', max-poll-records: 50, fetch-max-wait: 2s, fetch-min-size: 1KB}\n\
          \x20   properties:\n      sasl:\n        mechanism: PLAIN\n        jaas.config: JAAS\n",
        ),
        (
            "a.YAML",
            "version: @project.version@\nshared: &shared {maxPollRecords: 50, fetchMaxWait: 1}\nspring.kafka:\n  bootstrapServers: a:1,b:2\n\
          \x20 listener.ackMode: RECORD\n  listener.concurrency: ${THREADS:${none:3}}\n  consumer:\n    <<: *shared\n    fetchMaxWait: PT2S\n    fetchMinSize: 1024\n\
          \x20   properties:\n      '[security.protocol]': SASL_PLAINTEXT\n      '[sasl.mechanism]': PLAIN\n      '[sasl.jaas.config]': >-\n        JAAS\n",
        ),
        (
            "a.properties",
            "hosts=a:1\nspring.kafka.bootstrap_servers[0]=${hosts}\nspring.kafka.bootstrap_servers[1]=b:2\nspring.kafka.listener.ack_mode=record\n\
          spring.kafka.listener.concurrency=3\nspring.kafka.consumer.max_poll_records=7\nspring.kafka.consumer.properties.max.poll.records=50\n\
          spring.kafka.consumer.properties.fetch.max.wait.ms=2000\nspring.kafka.properties.fetch.max.wait.ms=1\nspring.kafka.consumer.fetch-min-size=1kb\n\
          spring.kafka.security.protocol=SASL_PLAINTEXT\nspring.kafka.producer.security.protocol=SSL\nspring.kafka.properties[sasl.mechanism]=PLAIN\nspring.kafka.jaas.enabled=true\n\
          spring.kafka.jaas.login-module=x.PlainLoginModule\nspring.kafka.jaas.options.username=u\nspring.kafka.jaas.options.password=${PASSWORD:0hush}\n",
        ),
        (
            "a.env",
            "export SPRING_KAFKA_BOOTSTRAP_SERVERS=\"a:1,b:2\"\nSPRING_KAFKA_LISTENER_ACKMODE=record\nSPRING_KAFKA_LISTENER_CONCURRENCY=3\n\
          SPRING_KAFKA_CONSUMER_MAX_POLL_RECORDS=50\nSPRING_KAFKA_CONSUMER_FETCHMAXWAIT=2000\nSPRING_KAFKA_CONSUMER_FETCH_MIN_SIZE=1KB\n\
          SPRING_KAFKA_SECURITY_PROTOCOL=SASL_PLAINTEXT\nSPRING_KAFKA_PROPERTIES_SASL_MECHANISM=PLAIN\nSPRING_KAFKA_PROPERTIES_SASL_JAAS_CONFIG='JAAS'\n",
        ),
    ];
    for (name, text) in files {
        for (variables, password) in [
            (&[][..], "0hush"),
            (&[("PASSWORD", "${hush")][..], "${hush"),
        ] {
            let user = read(
                &[(
                    name,
                    &text
                        .replace("JAAS\n", &format!("{jaas}\n"))
                        .replace("JAAS'", &format!("{jaas}'")),
                )],
                variables,
            )
            .unwrap();
            let expected = properties([
                ("bootstrap.servers", "a:1,b:2"),
                ("fetch.min.bytes", "1024"),
                ("fetch.wait.max.ms", "2000"),
                ("sasl.mechanism", "PLAIN"),
                ("sasl.password", password),
                ("sasl.username", "u"),
                ("security.protocol", "sasl_plaintext"),
            ]);
            assert_eq!(all(&user), expected, "{name}");
            assert_says(&user, "`commitbench verify`");
        }
    }
}

#[test]
fn springs_profiles_choose_documents_and_files() {
    let yaml = "spring.kafka.client-id: base\n---\nspring.config.activate.on-profile: prod & !eu\nspring.kafka.client-id: prod\n";
    let flat = yaml.replace(": ", "=").replace("---", "#---");
    for file in [("app.yml", yaml), ("app.properties", &flat)] {
        for (active, expected) in [
            ("", "base"),
            ("prod", "prod"),
            ("prod,eu", "base"),
            ("qa", "qa"),
        ] {
            let user = read(
                &[file, ("app-qa.yml", "spring.kafka.client-id: qa")],
                &[("SPRING_PROFILES_ACTIVE", active)],
            )
            .unwrap();
            assert_eq!(
                user.settings.common["client.id"], expected,
                "{} under {active}",
                file.0
            );
        }
    }
}

#[test]
fn an_import_beats_the_file_and_one_that_cannot_be_read_is_named() {
    let main =
        "spring.config.import=classpath:more.yml,optional:vault://x\nspring.kafka.client-id=main";
    let more = "spring.config.import: more.yml\nspring.kafka.client-id: more";
    let user = read(&[("a.properties", main), ("more.yml", more)], &[]).unwrap();
    assert_eq!(user.settings.common["client.id"], "more");
    assert_says(&user, "Not all that `spring.config.import`");
}

#[test]
fn springs_files_override_each_other_in_springs_order() {
    let order = [
        "app.yaml",
        "app.yml",
        "app.properties",
        "config/app.yml",
        "app-prod.yml",
        "app-prod.properties",
        "config/app-prod.yaml",
    ];
    let texts = order.map(|name| format!("spring.kafka.client-id: {name}"));
    let mut files = Vec::from_iter(order.into_iter().zip(texts.iter().map(String::as_str)));
    while let Some(&(last, _)) = files.last() {
        let user = read(&files, &[("SPRING_PROFILES_ACTIVE", "prod")]).unwrap();
        assert_eq!(user.settings.common["client.id"], last);
        assert_says(&user, &format!("{last}, with any imports"));
        files.pop();
    }
}

#[test]
fn what_would_override_a_file_and_is_not_read_is_named() {
    let variables = [
        ("KAFKA_CLIENT_ID", "hush"),
        ("KAFKA_HOME", "hush"),
        ("SPRING_APPLICATION_JSON", "hush"),
        ("SPRING_KAFKA_CLIENT_ID", "a"),
        ("SPRING_KAFKA_CONSUMER_FETCH_MIN_SIZE", "hush"),
    ];
    let spring = [("a.yml", "spring.kafka.client-id: ${SPRING_KAFKA_CLIENT_ID}")];
    assert_says(
        &read(&spring, &variables).unwrap(),
        "read them: SPRING_APPLICATION_JSON, SPRING_KAFKA_CONSUMER_FETCH_MIN_SIZE.",
    );
    let quarkus = [
        ("a.properties", "kafka.client.id=a"),
        ("a-prod.yaml", "kafka.client.id: b"),
    ];
    let user = read(&quarkus, &variables).unwrap();
    assert_says(&user, "read them: KAFKA_CLIENT_ID, /");
    assert_says(&user, "a-prod.yaml.");
}

#[test]
fn a_file_that_nests_or_multiplies_without_end_is_refused() {
    let chain = |line: fn(usize) -> String| String::from_iter((1..200).map(line));
    for (text, cause) in [
        ("- ".repeat(30_000), "64 levels"),
        ("? ".repeat(30_000), "64 levels"),
        ("[".repeat(100), "YAML"),
        (
            "k0: &a0 [x]\n".to_owned() + &chain(|n| format!("k{n}: &a{n} [*a{}]\n", n - 1)),
            "64 levels",
        ),
        (
            "k0: &a0 [x]\n".to_owned() + &chain(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)),
            "100000 nodes",
        ),
        (
            "k0: ''\nspring.kafka.client-id: ${k7}\n".to_owned()
                + &chain(|n| format!("k{n}: {}\n", format!("${{k{}}}", n - 1).repeat(50))),
            "has no value",
        ),
    ] {
        let message = read(&[("a.yml", &text)], &[]).err().unwrap();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_quarkus_file_gives_its_profile_and_its_first_kafka_channel() {
    let flat = "kafka.bootstrap.servers=a:1\n%prod.kafka.bootstrap.servers=${HOST:b}:2\nmp.messaging.incoming.mail.connector=smallrye-amqp\n\
        mp.messaging.incoming.in.topic=t\nmp.messaging.incoming.in.auto.commit.interval.ms=1000\nmp.messaging.incoming.in.max.poll.records=15\n\
        mp.messaging.incoming.in-2.fetch.min.bytes=9\n";
    let yaml = "'%prod':\n  kafka.bootstrap.servers: ${HOST:b}:2\nkafka:\n  bootstrap:\n    servers: a:1\n\
        mp.messaging.incoming:\n  in: {commit-strategy: throttled, auto.commit.interval.ms: 1000, max.poll.records: 15}\n";
    for file in [("a.properties", flat), ("a.yaml", yaml)] {
        for (variables, profile, address) in [
            (&[][..], "prod", "b:2"),
            (&[("QUARKUS_PROFILE", "dev")][..], "dev", "a:1"),
        ] {
            let user = read(&[file], variables).unwrap();
            assert_eq!(
                all(&user),
                properties([
                    ("auto.commit.interval.ms", "1000"),
                    ("bootstrap.servers", address)
                ])
            );
            assert_says(&user, &format!("the profile `{profile}`"));
        }
    }
}

#[test]
fn a_connect_worker_gives_its_address_and_its_consumer_settings() {
    let text = "bootstrap.servers=a:1\ngroup.id=g\nsecurity.protocol=SSL\noffset.flush.interval.ms=10000\nconsumer.fetch.min.bytes=9\n";
    let user = read(&[("w.properties", text)], &[]).unwrap();
    assert_eq!(
        all(&user),
        properties([("bootstrap.servers", "a:1"), ("fetch.min.bytes", "9")])
    );
    assert_says(
        &user,
        "ignored: group.id, security.protocol, offset.flush.interval.ms.",
    );
}

#[test]
fn a_plain_file_is_not_expanded_and_says_so() {
    let user = read(
        &[(
            "c.properties",
            "client.id=${HUB_USER}\nsasl.password=a${hush}\nspring.json.trusted.packages=*",
        )],
        &[("HUB_USER", "x")],
    )
    .unwrap();
    assert_eq!(user.settings.common["client.id"], "${HUB_USER}");
    assert_says(&user, "`${HUB_USER}` was not expanded");
}

#[test]
fn a_file_that_cannot_be_followed_gets_the_cause() {
    for (name, text, cause) in [
        (
            "p.env",
            "KAFKA_BROKERS=a:1\nexport KAFKA_PASSWORD=hush",
            "is an environment file",
        ),
        (
            "a.yml",
            "spring:\n\tkafka: hush",
            "line 2: this is not valid YAML",
        ),
        ("a.yml", "spring.kafka.client-id: \"hush", "not valid YAML"),
        (
            "a.yml",
            "spring.kafka.bootstrap-servers: ${BROKERS}",
            "needs `${BROKERS}`",
        ),
        (
            "a.yml",
            "a: ${a}\nspring.kafka.client-id: ${a}",
            "needs `${a}`",
        ),
        (
            "a.yml",
            "spring.kafka.consumer.fetch-max-wait: soon",
            "500ms",
        ),
        ("a.yml", "spring.kafka.ssl.bundle: corp", "does not define"),
        (
            "a.yml",
            "spring.kafka.properties.sasl.password: a${hush}\nspring.kafka.client-id: a",
            "has no value",
        ),
        (
            "a.yml",
            "spring.application.name: a\nkafka.bootstrap-servers: a:1",
            "holds no settings for Kafka",
        ),
        (
            "a.yml",
            "spring.application.name: a",
            "holds no settings for Kafka",
        ),
        (
            "a.yml",
            "spring.kafka.ssl.trust-store-location: classpath:absent.jks",
            "/absent.jks: No such file",
        ),
    ] {
        let message = read(&[(name, text)], &[]).err().unwrap();
        assert!(message.contains(cause), "{message}");
    }
}
