//! Where Apache Kafka's jars come from.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use commitbench_core::error::refuse;
use commitbench_core::os::java;

pub const PINNED_VERSION: &str = "4.2.1";
/// Kafka's jars bring no logger of their own.
pub const LOGGER: (&str, &str, &str) = ("org.slf4j", "slf4j-simple", "1.7.36");

pub struct Distribution {
    pub version: String,
    java: PathBuf,
    jars: PathBuf,
}

impl Distribution {
    pub fn find(asked: Option<&str>) -> Result<Self> {
        let java = java::tool("java")?;
        let Some(home) = std::env::var_os("KAFKA_HOME").filter(|home| !home.is_empty()) else {
            let version = asked.unwrap_or(PINNED_VERSION);
            let artifacts = [
                ("org.apache.kafka", "kafka_2.13", version),
                ("org.apache.kafka", "kafka-tools", version),
                LOGGER,
            ];
            return Ok(Self {
                jars: java::jars(&format!("kafka-{version}"), &artifacts)?,
                version: version.into(),
                java,
            });
        };
        let jars = std::path::absolute(home)?.join("libs");
        let mut files = std::fs::read_dir(&jars).into_iter().flatten().flatten();
        let version = files.find_map(|file| {
            let name = file.file_name().into_string().ok()?;
            Some(
                name.strip_prefix("kafka_2.")?
                    .strip_suffix(".jar")?
                    .split('-')
                    .nth(1)?
                    .to_owned(),
            )
        });
        match version {
            Some(version) if asked.is_some_and(|asked| asked != version) => {
                refuse!(
                    "KAFKA_HOME holds Kafka {version}, not the --kafka-version asked for. Unset one of them."
                )
            }
            Some(version) if version.starts_with("4.") || version.starts_with("3.9.") => Ok(Self {
                version,
                java,
                jars,
            }),
            _ => refuse!(
                "{} holds no Apache Kafka 3.9 or 4.x. Point KAFKA_HOME at one, or unset it to have one fetched.",
                jars.display()
            ),
        }
    }

    pub fn classpath(&self) -> PathBuf {
        self.jars.join("*")
    }

    /// `java`, ready for its options and a main class.
    pub fn java(&self) -> Command {
        let mut java = Command::new(&self.java);
        java.arg("-cp").arg(self.classpath());
        java
    }
}

/// They are ready for production from 4.2.
pub fn has_share_groups(version: &str) -> bool {
    let mut numbers = version.split('.').map(|part| part.parse::<u32>().ok());
    (numbers.next().flatten(), numbers.next().flatten()) >= (Some(4), Some(2))
}
