//! The value of `--effects`.

use std::fmt;
use std::str::FromStr;

use commitbench_kafka::flags::kafka_name;
use serde::{Deserialize, Serialize, Serializer};

use crate::network::Address;
use crate::placeholder::{self, HTTP};
use commitbench_core::secret::{Secret, public};

const AT_ADDRESS: &str = "write http://HOST or http://HOST:PORT, with no path, for commitbench to answer at that address. \
    It does not speak TLS. To pass requests on to a test server, write http: before that server's URL";

/// Where the effects of a program that reports nothing are found.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EffectSource {
    /// A regular expression for lines of its output.
    Stdout(String),
    Topic(String),
    Sql(String),
    /// Requests to a server of the trial's own, which may pass them on to this URL.
    Http(Option<Masked>),
    /// The same, at the address that the program uses anyway.
    HttpAt(Address),
    File(String),
    Command(Masked),
}

/// A command or a URL. Only its public part is shown and saved.
#[derive(Clone, Deserialize)]
#[serde(from = "String")]
pub struct Masked {
    pub whole: Secret,
    pub shown: String,
}

impl Masked {
    fn url(url: &str) -> Self {
        Self {
            whole: Secret::address(url.trim()),
            shown: public::url(url.trim()),
        }
    }
}

/// From a shell command.
impl From<String> for Masked {
    fn from(line: String) -> Self {
        Self {
            whole: Secret::shell_line(&line),
            shown: public::shell_line(&line),
        }
    }
}

impl Serialize for Masked {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.shown)
    }
}

impl EffectSource {
    /// Whether effects are found some time after they happened, and so cannot be put in order
    /// with commits.
    pub fn is_polled(&self) -> bool {
        !matches!(self, Self::Stdout(_) | Self::Http(_) | Self::HttpAt(_))
    }

    /// Whether every trial's effects may go to one place.
    pub fn is_shared(&self) -> bool {
        match self {
            Self::Stdout(_) | Self::Http(None) | Self::HttpAt(_) | Self::Topic(_) => false,
            Self::File(name) => !name.contains('{'),
            Self::Sql(_) | Self::Http(Some(_)) | Self::Command(_) => true,
        }
    }

    /// What messages call the server that commitbench runs for it, if there is one.
    pub fn server(&self) -> Option<String> {
        match self {
            Self::Http(_) => Some(placeholder::mark(HTTP)),
            Self::HttpAt(address) => Some(address.to_string()),
            _ => None,
        }
    }

    /// Whether an effect names its record by partition and offset, and not by id.
    pub fn goes_by_offset(&self) -> bool {
        matches!(self, Self::Stdout(pattern) if pattern.contains("<offset>"))
    }
}

impl FromStr for EffectSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text
            .split_once(':')
            .filter(|(_, rest)| !rest.trim().is_empty())
        {
            Some(("stdout", pattern)) => {
                let regex = regex::Regex::new(pattern).map_err(|error| error.to_string())?;
                let has = |name| regex.capture_names().any(|group| group == Some(name));
                match has("partition") == has("offset") {
                    true => Ok(Self::Stdout(pattern.into())),
                    false => Err("the groups (?<partition>…) and (?<offset>…) go together".into()),
                }
            }
            Some(("topic", name)) => {
                let any = ["topic", "group"].map(|name| (name, name.into()));
                kafka_name(&placeholder::fill(name.trim(), any))?;
                Ok(Self::Topic(name.trim().into()))
            }
            Some(("sql", query)) => Ok(Self::Sql(query.into())),
            Some(("file", path)) => Ok(Self::File(path.trim().into())),
            Some(("command", line)) => Ok(Self::Command(line.trim().to_owned().into())),
            Some(("http", rest)) if rest.starts_with("//") && !rest[2..].trim().trim_end_matches('/').contains(['/', '@', '?']) => {
                Address::of_url(text.trim()).map(Self::HttpAt).ok_or_else(|| AT_ADDRESS.into())
            }
            Some(("http" | "https", rest)) if rest.starts_with("//") => Err(AT_ADDRESS.into()),
            Some(("http", url)) if url.starts_with("http://") || url.starts_with("https://") => {
                Ok(Self::Http(Some(Masked::url(url))))
            }
            Some(("http", _)) => Err("write the server's whole URL, as in http:http://localhost:8080".into()),
            None if text.trim() == "http" => Ok(Self::Http(None)),
            _ => Err(
                "write stdout:REGEX, topic:NAME, sql:QUERY, http://HOST:PORT, http, http:URL, file:PATH or command:COMMAND".into(),
            ),
        }
    }
}

impl fmt::Display for EffectSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout(pattern) => write!(f, "stdout:{pattern}"),
            Self::Topic(name) => write!(f, "topic:{name}"),
            Self::Sql(query) => write!(f, "sql:{query}"),
            Self::Http(None) => write!(f, "http"),
            Self::Http(Some(url)) => write!(f, "http:{}", url.shown),
            Self::HttpAt(address) => write!(f, "http://{address}"),
            Self::File(path) => write!(f, "file:{path}"),
            Self::Command(line) => write!(f, "command:{}", line.shown),
        }
    }
}
