//! Flattens YAML into dotted keys, as Spring Boot and Quarkus do.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use saphyr::{MarkedYaml, ScalarStyle, YamlData, YamlLoader};
use saphyr_parser::{Event, Parser};

use crate::client::properties::entry::{Entry, Origin};
use crate::client::properties::read::trimmed;
use commitbench_core::error::refuse;

const DEEPEST: usize = 64;
const MOST_NODES: usize = 100_000;

/// Maven fills these in during a build. Until then they are not YAML.
static MAVEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m): +@([A-Za-z0-9._-]+)@").expect("it is valid"));

/// Values stay as they were written, so that a password such as `0123` is not read as a number.
pub fn documents(path: &Path, text: &str) -> Result<Vec<Vec<Entry>>> {
    let text = MAVEN.replace_all(text.trim_end_matches(['\u{1a}', '\0']), ": $1");
    check_size(path, &text)?;
    let mut loader = YamlLoader::<MarkedYaml>::default();
    loader.early_parse(false);
    let parsed = Parser::new_from_str(&text).load(&mut loader, true);
    if let Some(error) = parsed.as_ref().err().or(loader.error()) {
        // The parser's words may go on to quote the file.
        let cause = error
            .info()
            .split(['`', '"'])
            .next()
            .unwrap_or_default()
            .trim();
        refuse!(
            "{}: this is not valid YAML ({cause}). Check its quotes and its indentation, which must be by spaces.",
            Origin::Line(path.into(), error.marker().line())
        );
    }
    let flat = |document: MarkedYaml| {
        let mut entries = Vec::new();
        flatten(path, "", &document, &mut entries);
        entries
    };
    Ok(loader.into_documents().into_iter().map(flat).collect())
}

/// The loader recurses, and copies a node for each alias of it. The parser's events do neither.
fn check_size(path: &Path, text: &str) -> Result<()> {
    #[derive(Clone, Copy, Default)]
    struct Size {
        nodes: usize,
        depth: usize,
    }
    const LEAF: Size = Size { nodes: 1, depth: 0 };
    // The collections that have begun and not ended, each with its anchor.
    let (mut open, mut anchored, mut nodes) = (Vec::<(usize, Size)>::new(), HashMap::new(), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let (ended, new) = match event {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, LEAF));
                (Size::default(), 1)
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (anchor, mut size) = open.pop().unwrap_or_default();
                size.depth += 1;
                anchored.insert(anchor, size);
                (size, 0)
            }
            Event::Alias(anchor) => {
                let size = anchored.get(&anchor).copied().unwrap_or(LEAF);
                (size, size.nodes)
            }
            _ => (LEAF, 1),
        };
        nodes += new;
        if open.len() + ended.depth > DEEPEST || nodes > MOST_NODES {
            refuse!(
                "{}: YAML may nest {DEEPEST} levels deep and hold {MOST_NODES} nodes, with its aliases written out. Put Kafka's settings in a file of their own.",
                Origin::Line(path.into(), span.start.line())
            );
        }
        if let Some((_, parent)) = open.last_mut() {
            parent.nodes += ended.nodes;
            parent.depth = parent.depth.max(ended.depth);
        }
    }
    Ok(())
}

fn scalar<'a>(node: &'a MarkedYaml) -> Option<&'a str> {
    match &node.data {
        YamlData::Representation(text, ScalarStyle::Plain, _)
            if ["~", "null"].contains(&&**text) =>
        {
            Some("")
        }
        YamlData::Representation(text, ..) => Some(text),
        _ => None,
    }
}

fn flatten(path: &Path, key: &str, node: &MarkedYaml, entries: &mut Vec<Entry>) {
    let origin = Origin::Line(path.into(), node.span.start.line());
    match &node.data {
        YamlData::Mapping(fields) => {
            let (merged, own): (Vec<_>, Vec<_>) = fields
                .iter()
                .partition(|(name, _)| scalar(name) == Some("<<"));
            // What `<<` brings in comes first, so that the mapping's own keys beat it.
            for (_, value) in merged {
                match &value.data {
                    YamlData::Sequence(several) => several
                        .iter()
                        .rev()
                        .for_each(|one| flatten(path, key, one, entries)),
                    _ => flatten(path, key, value, entries),
                }
            }
            for (name, value) in own {
                let inner = format!("{key}.{}", scalar(name).unwrap_or_default());
                flatten(path, inner.trim_start_matches('.'), value, entries);
            }
        }
        YamlData::Sequence(items) => {
            let texts: Option<Vec<&str>> = items.iter().map(scalar).collect();
            entries.extend(texts.map(|texts| trimmed(key, &texts.join(","), origin)));
        }
        YamlData::Tagged(_, inner) => flatten(path, key, inner, entries),
        _ => entries.extend(
            scalar(node)
                .filter(|text| !key.is_empty() || !text.is_empty())
                .map(|text| trimmed(key, text, origin)),
        ),
    }
}
