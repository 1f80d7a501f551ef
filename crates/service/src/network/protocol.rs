//! Tells by its first bytes what a program speaks to an address that no flag names.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use super::address::Address;
use super::unnamed::Unnamed;
use commitbench_kafka::broker::proxy::Link;

/// A request to Kafka up to the length of its client id.
const KAFKA_HEADER: usize = 14;
/// ApiVersions, SaslHandshake, Metadata and FindCoordinator. A client begins with one of them.
const FIRST_REQUESTS: [u8; 4] = [18, 17, 3, 10];
/// A client that has said nothing for this long waits for its server to speak.
const SILENCE: Duration = Duration::from_secs(3);
/// One that hangs up sooner only looked whether the port is open.
const PROBING: Duration = Duration::from_millis(500);
const REST_OF_HEADER: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Kafka,
    Postgres,
    Http,
    Tls,
    Redis,
    Amqp,
    Unknown,
    Silent,
    Udp,
    UnixSocket,
}

impl Protocol {
    fn of(start: &[u8]) -> Self {
        let is_method = |word: &[u8]| word.len() >= 3 && word.iter().all(u8::is_ascii_uppercase);
        let mut words = start.split(|&byte| byte == b' ');
        match start {
            // Version 3.0 of PostgreSQL's protocol looks like Metadata, but for the name that follows.
            [0, 0, _, _, 0, 3, 0, _, b'A'..=b'z', b'A'..=b'z', ..] | [0, 0, 0, 8, 4, 0xd2, ..] => {
                Self::Postgres
            }
            [0, _, _, _, 0, key, 0, 0..32, ..] if FIRST_REQUESTS.contains(key) => Self::Kafka,
            [0x16, 3, ..] => Self::Tls,
            [b'*', b'1'..=b'9', ..] => Self::Redis,
            [b'A', b'M', b'Q', b'P', ..] => Self::Amqp,
            _ if words.next().is_some_and(is_method)
                && matches!(words.next(), Some([b'/' | b'*' | b'h', ..])) =>
            {
                Self::Http
            }
            _ => Self::Unknown,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Kafka => "Kafka",
            Self::Postgres => "PostgreSQL",
            Self::Http => "HTTP",
            Self::Tls => "TLS",
            Self::Redis => "Redis",
            Self::Amqp => "AMQP",
            Self::Unknown => "an unknown protocol",
            Self::Silent => "a protocol in which the server speaks first, such as MySQL's",
            Self::Udp => "UDP",
            Self::UnixSocket => "a Unix socket",
        }
    }
}

/// Gives a client of Kafka to the trial's broker. Any other is noted, and reset.
pub async fn hear(
    client: TcpStream,
    address: Address,
    kafka: Option<Arc<Link>>,
    unnamed: Arc<Unnamed>,
) {
    let (began, mut start, name) = (Instant::now(), [0; 64], address.to_string());
    // A client of Kafka may connect long before its first request. Its usual ports are 9092 and the likes of 29093.
    let may_wait = (92..100).contains(&(address.port % 1000));
    let note_silence = || (!may_wait).then(|| unnamed.add(name.clone(), Protocol::Silent));
    if timeout(SILENCE, client.peek(&mut start)).await.is_err() {
        note_silence();
    }
    let mut length = client.peek(&mut start).await.unwrap_or(0);
    if (1..KAFKA_HEADER).contains(&length) {
        sleep(REST_OF_HEADER).await;
        length = client.peek(&mut start).await.unwrap_or(0);
    }
    match (Protocol::of(&start[..length]), kafka) {
        _ if length == 0 => _ = (began.elapsed() > PROBING).then(note_silence),
        (Protocol::Kafka, Some(link)) => {
            unnamed.add(name, Protocol::Kafka);
            link.take(client);
        }
        (protocol, _) => {
            unnamed.add(name, protocol);
            let _ = client.set_zero_linger();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_protocol_is_told_by_its_first_bytes() {
        for (start, protocol) in [
            (
                &b"\0\0\0\x24\0\x12\0\x03\0\0\0\x01\0\x07rdkafka"[..],
                Protocol::Kafka,
            ),
            (
                b"\0\0\0\x14\0\x03\0\0\0\0\0\x01\0\x06sarama",
                Protocol::Kafka,
            ),
            (
                b"\0\0\0\x24\0\x03\0\0user\0me\0database",
                Protocol::Postgres,
            ),
            (b"\0\0\0\x08\x04\xd2\x16\x2f", Protocol::Postgres),
            (b"POST /orders HTTP/1.1\r\n", Protocol::Http),
            (b"PRI * HTTP/2.0\r\n", Protocol::Http),
            (b"*2\r\n$5\r\nHELLO", Protocol::Redis),
            (b"\x16\x03\x01\x02\0\x01", Protocol::Tls),
            // ZooKeeper's greeting has the shape of a Produce.
            (b"\0\0\0\x2d\0\0\0\0\0\0\0\0\0\0\0\0", Protocol::Unknown),
        ] {
            assert_eq!(Protocol::of(start), protocol, "{start:?}");
        }
    }
}
