//! A setting with the place it came from, and the set of those that count.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// Ordered by precedence: later beats earlier, and `-X` beats the file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Line(PathBuf, usize),
    Flag(usize),
}

impl Origin {
    pub fn is_flag(&self) -> bool {
        matches!(self, Self::Flag(_))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(file, line) => write!(f, "{}, line {line}", file.display()),
            Self::Flag(position) => write!(f, "-X number {position}"),
        }
    }
}

#[derive(Clone)]
pub struct Entry {
    /// As the user spelt it.
    pub key: String,
    pub value: String,
    pub origin: Origin,
}

/// Shows the key and its place, never the value.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({})", self.key, self.origin)
    }
}

/// What a file has to say to a Kafka client.
#[derive(Default)]
pub struct Taken {
    pub entries: Vec<Entry>,
    pub notices: Vec<String>,
}

/// A setting that librdkafka cannot take as it was written.
pub struct Adaptation {
    /// As the user spelt it.
    pub key: String,
    pub text: String,
}

impl Entry {
    pub fn adapted(&self, fate: &str) -> Adaptation {
        Adaptation {
            key: self.key.clone(),
            text: format!("{self} is {fate}"),
        }
    }
}

#[derive(Default)]
pub struct Merged {
    /// By canonical name.
    pub entries: BTreeMap<String, Entry>,
    pub notices: Vec<String>,
    pub adaptations: Vec<Adaptation>,
}

impl Merged {
    /// Of two entries for one name, keeps the one that takes precedence.
    pub fn add(&mut self, name: &str, mut entry: Entry) {
        if let Some(mut other) = self.entries.remove(name) {
            if other.origin > entry.origin {
                std::mem::swap(&mut other, &mut entry);
            }
            if other.value != entry.value {
                self.notices
                    .push(format!("{other} is overridden by {entry}"));
            }
        }
        self.entries.insert(name.into(), entry);
    }

    /// Removes `name`, which librdkafka cannot take, with a note that it "is `fate`".
    pub fn discard(&mut self, name: &str, fate: &str) {
        self.adaptations
            .extend(self.entries.remove(name).map(|entry| entry.adapted(fate)));
    }

    /// Removes `name`, which no client gets.
    pub fn overrule(&mut self, name: &str, fate: &str) {
        self.notices.extend(
            self.entries
                .remove(name)
                .map(|entry| format!("{entry} is {fate}")),
        );
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.entries.get(name).map(|entry| entry.value.as_str())
    }

    pub fn names(&self) -> Vec<String> {
        self.entries.keys().cloned().collect()
    }

    pub fn protocol(&self) -> &str {
        self.value("security.protocol").unwrap_or("plaintext")
    }

    /// Says that the settings under `prefix` do nothing with this protocol, if there are any.
    pub fn note_idle(&mut self, prefix: &str) {
        if self.entries.keys().any(|name| name.starts_with(prefix)) {
            self.notices.push(format!(
                "the `{prefix}*` settings have no effect, because `security.protocol` is {}",
                self.protocol().to_uppercase()
            ));
        }
    }
}
