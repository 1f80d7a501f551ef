//! Flags in a TOML file. A key is a flag without its dashes.

use std::path::Path;

use anyhow::Result;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::{Flag, Flags, Form, Given};
use crate::error::{BadInput, refuse};
use crate::os::text;
use crate::suggest::did_you_mean;

pub const FILE_NAME: &str = "experiment.toml";
/// Their values start from the file's own folder, not the current one.
const PATHS: [&str; 3] = ["command-config", "out", "payload"];

pub fn load<F: Flags>(path: &Path) -> Result<Given<F>> {
    let text = text::read(path)
        .map_err(|error| BadInput(format!("cannot read --config {}: {error}", path.display())))?;
    let mut given = read(&text)
        .map_err(|(line, cause)| BadInput(format!("{}, line {line}: {cause}", path.display())))?;
    if given.0.is_empty() {
        refuse!(
            "{} sets nothing. Write flags in it as keys, such as partitions = 6.",
            path.display()
        );
    }
    for flag in given
        .0
        .iter_mut()
        .filter(|flag| PATHS.contains(&flag.name.as_str()))
    {
        flag.values[0] = path
            .with_file_name("")
            .join(&flag.values[0])
            .to_string_lossy()
            .into();
    }
    Ok(given)
}

/// An error is a line number and a cause. It never quotes the line, which may hold a secret.
pub fn read<F: Flags>(text: &str) -> Result<Given<F>, (usize, String)> {
    // TOML has no place for these, but they are what old editors and web pages leave in a file.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = text.trim_end_matches(['\u{1a}', '\0']);
    let line = |at: usize| 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
    let table = DeTable::parse(text).map_err(|error| {
        let cause = format!(
            "{}. This is TOML: write key = value, with text and durations in \"plain quotes\".",
            error.message().trim()
        );
        (line(error.span().map_or(0, |span| span.start)), cause)
    })?;
    let mut entries: Vec<_> = table.get_ref().iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    let (mut written, mut given) = (Given::new(Vec::new()), Given::new(Vec::new()));
    for (key, value) in entries {
        let failed = |cause: String| (line(key.span().start), cause);
        let Some(flag) =
            flag::<F>(&key.get_ref().replace('_', "-"), value.get_ref()).map_err(failed)?
        else {
            continue;
        };
        if !written.values(&flag.name).is_empty() {
            return Err(failed(format!("`{}` is set twice", flag.name)));
        }
        written.0.push(flag);
        // As far as it has been read, so that a bad value or a conflict is laid at this line.
        given = F::migrate(&written)
            .and_then(|given| given.parse().and(Ok(given)))
            .map_err(|error| failed(error.to_string()))?;
    }
    Ok(given)
}

/// `None` for a switch that is off, or an empty list.
fn flag<F: Flags>(name: &str, value: &DeValue) -> Result<Option<Flag>, String> {
    let known = Given::<F>::known();
    let former = Vec::from_iter(
        F::FORMER_KEYS
            .iter()
            .map(|&(key, form)| (key.to_owned(), form)),
    );
    let Some((_, form)) = known
        .iter()
        .chain(&former)
        .find(|(known, _)| known == name && name != "config")
    else {
        let suggestion = did_you_mean(name, known.iter().map(|(known, _)| known.as_str()));
        return Err(format!(
            "unknown key `{name}`.{suggestion} Keys are the flags of `commitbench {} --help`.",
            F::SUBCOMMAND
        ));
    };
    let values = match (form, value) {
        (Form::Switch, DeValue::Boolean(on)) => {
            return Ok(on.then(|| Flag {
                name: name.into(),
                values: Vec::new(),
            }));
        }
        (Form::Switch, _) => return Err(format!("`{name}` takes true or false")),
        (Form::Pairs, DeValue::Table(table)) => pairs("", table)?,
        (Form::List | Form::Pairs, DeValue::Array(items)) => items
            .iter()
            .map(|item| scalar(name, item.get_ref()))
            .collect::<Result<_, _>>()?,
        (_, value) => vec![scalar(name, value)?],
    };
    Ok((!values.is_empty()).then(|| Flag {
        name: name.into(),
        values,
    }))
}

/// `fetch.min.bytes = 1` is nested tables to TOML, and one key to Kafka.
fn pairs(prefix: &str, table: &DeTable) -> Result<Vec<String>, String> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    let mut all = Vec::new();
    for (key, value) in entries {
        let key = format!("{prefix}{}", key.get_ref());
        match value.get_ref() {
            DeValue::Table(inner) => all.extend(pairs(&format!("{key}."), inner)?),
            DeValue::Array(items) => {
                let items: Vec<String> = items
                    .iter()
                    .map(|item| scalar(&key, item.get_ref()))
                    .collect::<Result<_, _>>()?;
                all.push(format!("{key}={}", items.join(",")));
            }
            value => all.push(format!("{key}={}", scalar(&key, value)?)),
        }
    }
    Ok(all)
}

fn scalar(key: &str, value: &DeValue) -> Result<String, String> {
    match value {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map(|number| number.to_string())
            .map_err(|_| format!("`{key}` is too large")),
        DeValue::Float(number) => Ok(number.as_str().into()),
        DeValue::Boolean(on) => Ok(on.to_string()),
        other => Err(format!(
            "`{key}` takes one number or text, not this {}. To vary it, put it under [sweep].",
            other.type_str()
        )),
    }
}

/// The file that repeats a run from any folder.
pub fn render<F: Flags>(given: &Given<F>) -> Result<String> {
    let value = |text: &str| {
        text.parse()
            .ok()
            .filter(|number: &i64| number.to_string() == text)
            .map_or_else(|| text.into(), Value::Integer)
    };
    let mut table = Table::new();
    for flag in &given.0 {
        let saved = match Given::<F>::form(flag) {
            Form::Switch => Value::Boolean(true),
            Form::One if PATHS.contains(&flag.name.as_str()) => {
                value(&std::path::absolute(&flag.values[0])?.to_string_lossy())
            }
            Form::One => value(&flag.values[0]),
            // As a list rather than a table, since their order matters.
            Form::List | Form::Pairs => {
                Value::Array(flag.values.iter().map(|text| value(text)).collect())
            }
        };
        table.insert(flag.name.clone(), saved);
    }
    Ok(format!(
        "# Repeat this run with: commitbench {} --config {FILE_NAME}\n# Values that may be secret are left out. A bare name under `env` takes its value from the environment.\n{table}",
        F::SUBCOMMAND
    ))
}
