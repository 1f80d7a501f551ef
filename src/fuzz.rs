//! What `scripts/fuzz` feeds to each of our own parsers. None may panic or hang.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::model::spec::TrialSpec;
use crate::{analyse, history};
use commitbench_core::record::RecordId;
use commitbench_kafka::client::properties::jaas;
use commitbench_kafka::{broker, payload};
use commitbench_service::effects::log;
use commitbench_service::effects::protocol::Translator;
use commitbench_service::sink::{EventSink, Kind};

/// `target` is the name of a folder under tests/fuzzed.
pub fn feed(target: &str, data: &[u8]) {
    let text = || String::from_utf8_lossy(data);
    match target {
        "frames" => broker::proxy::fuzz::exchange(data),
        "history" => _ = history::file::read(data).map(|history| analyse::analyse(&history)),
        "jaas" => login(&text()),
        "lines" => lines(data),
        "payload" => templates(data),
        _ => panic!("there is no target {target}"),
    }
}

fn login(text: &str) {
    let _ = jaas::parse(text);
    let line = format!("Module required password={};", jaas::quote(text));
    assert_eq!(jaas::parse(&line).unwrap().options["password"], text);
}

fn templates(file: &[u8]) {
    for template in payload::samples(file, None).unwrap_or_default() {
        let [first, second] = [1, 2].map(|id| {
            let mut value = Vec::new();
            template.write(id, 0, &mut value);
            value
        });
        assert_eq!(first != second, template.has_id());
    }
}

struct Unheard;

impl EventSink for Unheard {
    fn effect(&self, _: RecordId, _: Kind) {}
}

/// As the worker protocol, and as a log.
fn lines(data: &[u8]) {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"done (?:(?<partition>\d+)@(?<offset>\d+)|(\S+))").unwrap());
    let ids = TrialSpec::example().program.ids;
    let mut translator = Translator::new(ids, Arc::new(Unheard));
    for line in String::from_utf8_lossy(data).lines() {
        translator.hear(line);
        log::matches(&PATTERN, ids, line);
    }
}

#[test]
fn the_seeds_and_every_input_that_once_failed_pass() {
    let entries = |folder: &std::path::Path| folder.read_dir().unwrap().map(Result::unwrap);
    let mut fed = 0;
    for target in entries(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fuzzed").as_ref()) {
        for case in entries(&target.path()) {
            println!("{}", case.path().display());
            feed(
                target.file_name().to_str().unwrap(),
                &std::fs::read(case.path()).unwrap(),
            );
            fed += 1;
        }
    }
    assert!(fed >= 5);
}
