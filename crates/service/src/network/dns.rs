//! The name server of every program. Each name gets a loopback address of its own, by which a later
//! connection shows which name it was meant for. No lookup leaves the machine.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::{LazyLock, Mutex};

use anyhow::{Result, anyhow};
use simple_dns::rdata::{A, RData};
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, ResourceRecord, TYPE};

use commitbench_core::os::locked;

pub const PORT: u16 = 53;
const FIRST: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
const SECONDS_TO_LIVE: u32 = 3600;

/// In the order of their addresses.
static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A resolver adds these to a name that it looks up.
static SEARCH_DOMAINS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let lines = lines_of("/etc/resolv.conf").into_iter();
    let own = lines.filter(|words| ["search", "domain"].contains(&words[0].as_str()));
    let domains = own.flat_map(|words| words.into_iter().skip(1));
    let mut ends = Vec::from_iter(domains.map(|domain| format!(".{}", domain.trim_matches('.'))));
    ends.sort_by_key(|end| std::cmp::Reverse(end.len()));
    ends
});
static HOSTS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| lines_of("/etc/hosts"));

/// The words of each line that has any.
fn lines_of(path: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(path)
        .unwrap_or_default()
        .to_lowercase();
    let words = |line: &str| {
        Vec::from_iter(
            line.split_whitespace()
                .take_while(|word| !word.starts_with('#'))
                .map(String::from),
        )
    };
    text.lines()
        .map(words)
        .filter(|words| !words.is_empty())
        .collect()
}

fn without_search_domain(name: &str) -> &str {
    let mut short = SEARCH_DOMAINS
        .iter()
        .filter_map(|end| name.strip_suffix(end.as_str()));
    short.next().unwrap_or(name)
}

/// Starts it if it is not yet running.
pub fn server() -> Result<SocketAddr> {
    static SERVER: LazyLock<std::io::Result<SocketAddr>> = LazyLock::new(|| {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        let address = socket.local_addr();
        std::thread::spawn(move || {
            let mut query = [0; 4096];
            loop {
                if let Ok((length, asker)) = socket.recv_from(&mut query)
                    && let Some(answer) = answer(&query[..length])
                {
                    let _ = socket.send_to(&answer, asker);
                }
            }
        });
        address
    });
    SERVER
        .as_ref()
        .copied()
        .map_err(|error| anyhow!("cannot start a name server: {error}"))
}

/// A question of any type but A has no answer.
fn answer(query: &[u8]) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok()?;
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(
        PacketFlag::RECURSION_DESIRED
            | PacketFlag::RECURSION_AVAILABLE
            | PacketFlag::AUTHORITATIVE_ANSWER,
    );
    for question in query
        .questions
        .iter()
        .filter(|one| one.qtype == QTYPE::TYPE(TYPE::A))
    {
        let address = address_of(&question.qname.to_string().to_lowercase()).to_bits();
        let record = ResourceRecord::new(
            question.qname.clone(),
            CLASS::IN,
            SECONDS_TO_LIVE,
            RData::A(A { address }),
        );
        reply.answers.push(record);
    }
    reply.questions = query.questions;
    reply.build_bytes_vec().ok()
}

fn address_of(name: &str) -> Ipv4Addr {
    let (short, machine) = (without_search_domain(name), rustix::system::uname());
    if short == "localhost"
        || short
            .as_bytes()
            .eq_ignore_ascii_case(machine.nodename().to_bytes())
    {
        return Ipv4Addr::LOCALHOST;
    }
    let mut names = locked(&NAMES);
    let index = names
        .iter()
        .position(|known| known == name)
        .unwrap_or_else(|| {
            names.push(name.into());
            names.len() - 1
        });
    Ipv4Addr::from_bits(FIRST.to_bits() + index as u32)
}

/// The name for which this server gave out the address, if it did.
pub fn name_of(ip: IpAddr) -> Option<String> {
    let IpAddr::V4(ip) = ip else { return None };
    locked(&NAMES)
        .get(ip.to_bits().checked_sub(FIRST.to_bits())? as usize)
        .cloned()
}

/// Each way in which a program may have written the host with this address, the likeliest first.
pub fn hosts_of(ip: IpAddr) -> Vec<String> {
    if let Some(name) = name_of(ip) {
        return vec![without_search_domain(&name).into(), name];
    }
    let own = HOSTS.iter().filter(|words| words[0].parse() == Ok(ip));
    let listed = own.flat_map(|words| words[1..].iter().cloned());
    let is_local =
        ip.is_unspecified() || ip == Ipv4Addr::LOCALHOST || ip.is_ipv6() && ip.is_loopback();
    let local = is_local.then(|| "localhost".into());
    local
        .into_iter()
        .chain(listed)
        .chain([ip.to_string()])
        .collect()
}

#[cfg(test)]
mod tests {
    use simple_dns::{Name, QCLASS, Question};

    use super::*;

    #[test]
    fn an_address_leads_back_to_the_name_that_was_looked_up() {
        let ask = |name, kind| {
            let mut query = Packet::new_query(7);
            query.questions.push(Question::new(
                Name::new_unchecked(name),
                QTYPE::TYPE(kind),
                QCLASS::CLASS(CLASS::IN),
                false,
            ));
            let bytes = answer(&query.build_bytes_vec().unwrap()).unwrap();
            match Packet::parse(&bytes).unwrap().answers.first()?.rdata {
                RData::A(A { address }) => Some(IpAddr::from(Ipv4Addr::from_bits(address))),
                _ => None,
            }
        };
        let (db, api) = (
            ask("DB.test", TYPE::A).unwrap(),
            ask("api_1.test", TYPE::A).unwrap(),
        );
        assert_eq!(
            [&hosts_of(db)[0], &hosts_of(api)[0]],
            ["db.test", "api_1.test"]
        );
        assert_eq!(
            (ask("db.test", TYPE::A), ask("db.test", TYPE::AAAA)),
            (Some(db), None)
        );
    }
}
