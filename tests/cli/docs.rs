//! The manual against the program.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Sandbox, files_in};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let mut paths = files_in(&Path::new(ROOT).join("docs"));
    paths.retain(|path| path.extension().is_some_and(|end| end == "md"));
    paths.push(Path::new(ROOT).join("README.md"));
    let read = |path: PathBuf| (path.clone(), std::fs::read_to_string(path).unwrap());
    paths.into_iter().map(read).collect()
}

#[test]
fn every_strategy_and_scenario_is_described() {
    let manual = String::from_iter(pages().into_iter().map(|(_, text)| text));
    let listed = Sandbox::new().call("list").expect(0, "").stdout;
    let names = listed
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let names = Vec::from_iter(names.filter(|name| name.starts_with(char::is_lowercase)));
    assert!(names.len() > 30);
    for name in names {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn every_flag_in_the_manual_exists() {
    let flag = Regex::new(r"--[a-z][a-z0-9-]+").unwrap();
    let completions = Sandbox::new().call("completions bash").expect(0, "").stdout;
    let mut known = Vec::from_iter(flag.find_iter(&completions).map(|found| found.as_str()));
    known.extend(["--features"]);
    for (path, text) in pages() {
        for line in text.lines().filter(|line| !line.contains("cargo ")) {
            for found in flag.find_iter(line) {
                assert!(known.contains(&found.as_str()), "{path:?}: {line}");
            }
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#]*)#?([^)]*)\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let is_kept = |c: &char| c.is_alphanumeric() || *c == '-';
        String::from_iter(words.replace(' ', "-").chars().filter(is_kept))
    };
    let changelog = Path::new(ROOT).join("CHANGELOG.md");
    let text = std::fs::read_to_string(&changelog).unwrap();
    for (path, text) in pages().into_iter().chain([(changelog, text)]) {
        for (whole, [file, wanted]) in link.captures_iter(&text).map(|found| found.extract()) {
            let target = match file {
                "" => path.clone(),
                file => path.with_file_name(file),
            };
            assert!(target.exists(), "{path:?}: {whole}");
            if !wanted.is_empty() {
                let page = std::fs::read_to_string(target).unwrap();
                let mut headings = page.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|line| anchor(line) == wanted),
                    "{path:?}: {whole}"
                );
            }
        }
    }
}

#[test]
fn the_guide_shows_the_examples_own_files() {
    let read = |name: &str| std::fs::read_to_string(Path::new(ROOT).join(name)).unwrap();
    for name in ["examples/commitbench.toml", "examples/order.json"] {
        assert!(read("docs/verify.md").contains(read(name).trim()), "{name}");
    }
}
