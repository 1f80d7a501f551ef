//! The flags that match a framework's own way of committing.

use crate::model::time::HumanDuration;

#[derive(Default)]
pub struct Advice {
    /// How the file commits, to follow "It commits".
    pub how: String,
    pub strategy: &'static str,
    pub batch_size: Option<u64>,
    pub interval_ms: Option<u64>,
    pub consumers: Option<u64>,
}

pub fn number(text: Option<String>) -> Option<u64> {
    text?.parse().ok().filter(|&number| number > 0)
}

impl Advice {
    pub fn new(how: &str, strategy: &'static str) -> Self {
        Self {
            how: how.into(),
            strategy,
            ..Self::default()
        }
    }

    pub fn every(self, milliseconds: u64) -> Self {
        Self {
            interval_ms: Some(milliseconds),
            ..self
        }
    }

    pub fn sentence(&self) -> String {
        // The two clients' timers lose different records, and these frameworks run on Java's.
        let (client, timer) = match self.strategy {
            "auto" => (" --client java", "auto-commit-interval"),
            _ => ("", "commit-interval"),
        };
        let flags = [
            self.batch_size.map(|size| format!(" --batch-size {size}")),
            self.interval_ms
                .map(|time| format!(" --{timer} {}", HumanDuration::millis(time))),
            self.consumers.map(|count| format!(" --consumers {count}")),
        ];
        format!(
            "The file's consumer commits {}. The flags that match it are: --strategy {}{client}{}",
            self.how,
            self.strategy,
            String::from_iter(flags.into_iter().flatten())
        )
    }
}
