//! Which of a Spring Boot application's documents and files apply.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::lookup::{self, Application, Environment};
use crate::client::properties::entry::Entry;
use commitbench_core::error::refuse;

pub struct Active<'a> {
    pub application: Application<'a>,
    pub profiles: Vec<String>,
    /// Each overrides those before it. Imports are not listed.
    pub files: Vec<PathBuf>,
    /// Imports of something other than a file that exists.
    pub unread: Vec<Entry>,
}

/// The class path is taken to be the folder of `file`.
pub fn resource(file: &Path, text: &str) -> PathBuf {
    match text.strip_prefix("classpath:") {
        Some(name) => file.with_file_name(name.trim_start_matches('/')),
        None => text
            .trim_start_matches("file://")
            .trim_start_matches("file:")
            .into(),
    }
}

/// Keeps the documents of the active profiles, and adds those profiles' own files and any imports.
pub fn activate<'a>(path: &Path, environment: Environment<'a>) -> Result<Active<'a>> {
    let (mut files, mut documents) = (lookup::siblings(path, None), Vec::new());
    for file in &files {
        documents.extend(lookup::documents(file)?);
    }
    let condition = |document: &Vec<Entry>| {
        let own = Application::new(document.clone(), environment);
        let names = [
            "spring.config.activate.on-profile",
            "spring.profiles",
            "spring.config.activate.on-cloud-platform",
        ];
        names.into_iter().find_map(|name| own.find(name))
    };
    let always = documents
        .iter()
        .filter(|document| condition(document).is_none());
    let base = Application::new(always.flatten().cloned().collect(), environment);
    let list = |text: Option<String>| {
        Vec::from_iter(
            text.iter()
                .flat_map(|text| text.split(','))
                .map(|name| name.trim().to_owned()),
        )
    };
    let active = environment
        .get("SPRING_PROFILES_ACTIVE")
        .cloned()
        .filter(|names| !names.is_empty())
        .or(base.value("spring.profiles.active"));
    let active = active
        .or(base.value("spring.profiles.default"))
        .or(Some("default".into()));
    let mut profiles = list(base.value("spring.profiles.include"));
    for profile in list(active) {
        let group = list(base.value(&format!("spring.profiles.group.{profile}")));
        profiles.extend([profile].into_iter().chain(group));
    }
    for sibling in profiles
        .iter()
        .flat_map(|profile| lookup::siblings(path, Some(profile)))
    {
        documents.extend(lookup::documents(&sibling)?);
        files.push(sibling);
    }
    let holds = |term: &str| match term.trim().strip_prefix('!') {
        Some(name) => !profiles.iter().any(|profile| profile == name.trim()),
        None => profiles.iter().any(|profile| profile == term.trim()),
    };
    let (mut entries, mut unread, mut imported) = (Vec::new(), Vec::new(), BTreeSet::new());
    let mut documents = VecDeque::from(documents);
    while let Some(document) = documents.pop_front() {
        let import = Application::new(document.clone(), environment).find("spring.config.import");
        match condition(&document) {
            Some(entry) if entry.value.contains('(') => refuse!(
                "{entry} has brackets, which commitbench cannot read. Put Kafka's settings in a file of their own."
            ),
            Some(entry)
                if !entry
                    .value
                    .split([',', '|'])
                    .any(|all| all.split('&').all(holds)) =>
            {
                continue;
            }
            _ => entries.extend(document),
        }
        // An import beats the document that names it, and a later one beats an earlier.
        for name in import.iter().flat_map(|entry| entry.value.rsplit(',')) {
            let name = name.trim().trim_start_matches("optional:");
            let file = if name.contains(':') {
                resource(path, name)
            } else {
                path.with_file_name(name)
            };
            if !file.is_file() {
                unread.extend(import.clone());
            } else if imported.insert(file.clone()) {
                lookup::documents(&file)?
                    .into_iter()
                    .rev()
                    .for_each(|document| documents.push_front(document));
            }
        }
    }
    Ok(Active {
        application: Application::new(entries, environment),
        profiles,
        files,
        unread,
    })
}
