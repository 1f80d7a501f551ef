//! Verdicts that release 210c70d saved. Each `expected.txt` has its first line and its exit status.

use std::path::Path;

use crate::support::{Sandbox, files_in};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v1/verdicts");

fn names() -> Vec<String> {
    let folders = files_in(Path::new(STORED)).into_iter();
    let names = Vec::from_iter(folders.map(|path| path.file_name().unwrap().display().to_string()));
    assert!(!names.is_empty());
    names
}

/// A sandbox whose `out` is a copy of the stored folder.
fn copy_of(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let out = sandbox.path("out");
    std::fs::create_dir(&out).unwrap();
    for file in files_in(&Path::new(STORED).join(name)) {
        std::fs::copy(&file, out.join(file.file_name().unwrap())).unwrap();
    }
    sandbox
}

fn headline_word(text: &str) -> Option<&'static str> {
    let words = ["HELD", "REFUTED", "FAILED", "COULD NOT TELL"];
    words.into_iter().find(|word| text.starts_with(word))
}

#[test]
fn each_gives_the_verdict_that_its_release_gave() {
    for name in names() {
        let sandbox = copy_of(&name);
        let expected = sandbox.read("out/expected.txt");
        let saved = sandbox.read("out/results.json");
        let said = sandbox.call("report out");
        let word = headline_word(&expected).unwrap();
        assert_eq!(headline_word(&said.stdout), Some(word), "{name}: {said:?}");

        let xml = sandbox.read("out/junit.xml");
        let junit = roxmltree::Document::parse(&xml).unwrap();
        let has = |tag| junit.descendants().any(|node| node.has_tag_name(tag));
        let exited = |status| expected.contains(&format!("exit status {status}"));
        assert_eq!(
            (has("failure"), has("error")),
            (exited(3), exited(1)),
            "{name}: {xml}"
        );
        assert!(sandbox.read("out/results.json") == saved, "{name} changed");
    }
}

#[test]
fn the_story_and_the_reasons_are_kept() {
    for (name, phrase) in [
        ("gives-up", "after 3 tries in 201 ms"),
        ("gives-up", "its last try for offset 103 failed"),
        ("gives-up", "2,319"),
        ("commits-early", "A timer or another thread committed"),
        ("repeats", "partition 2, offsets 414 to 559"),
        ("held", "8 records in topic:{topic}-dead"),
        ("held", "cannot be parsed: it skipped it"),
        ("held", "it starts at the newest record"),
        ("too-slow", "--max-p99 1us is not met"),
        ("never-commits", "never committed"),
        ("buffered-log", "waiting in a buffer"),
        ("inconclusive", "no line of its output matched"),
        ("outbox", "--scenario left them out"),
    ] {
        let said = copy_of(name).call("report out");
        let text = Vec::from_iter(said.stdout.split_whitespace()).join(" ");
        assert!(text.contains(phrase), "no {phrase:?} in {said:?}");
    }
}

#[test]
fn new_limits_apply_to_the_figures_that_the_release_counted() {
    for (name, limit, word, status) in [
        ("gives-up", "--max-lost 0", "REFUTED", 3),
        ("held", "--max-lost 0", "HELD", 0),
        ("held", "--max-duplicates 20", "HELD", 0),
        ("held", "--max-duplicates 19", "FAILED", 3),
    ] {
        let said = copy_of(name).call(&format!("report out {limit}"));
        assert_eq!(
            (headline_word(&said.stdout), said.code),
            (Some(word), Some(status)),
            "{name} {limit}: {said:?}"
        );
    }
}

#[test]
fn a_damaged_one_is_refused() {
    let sandbox = copy_of("gives-up");
    let mut json = sandbox.results().0;
    json["trials"][0]["scenario"] = "unlisted".into();
    std::fs::write(sandbox.path("out/results.json"), json.to_string()).unwrap();
    sandbox.call("report out").expect(2, "is damaged");
}

#[test]
fn their_experiment_files_open_in_both_commands() {
    for name in names() {
        let sandbox = copy_of(&name);
        for command in ["verify", "run"] {
            let said = sandbox.call(&format!("{command} --config out/experiment.toml --dry-run"));
            assert_eq!(said.code, Some(0), "{command} on {name}: {said:?}");
        }
    }
}
