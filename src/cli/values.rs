//! Parsers for flag values. Each error says what to write instead.

use std::ops::RangeInclusive;

use crate::broker::local::distribution::PINNED_VERSION;
use crate::client::codes;
use crate::model::request_fault::{Action, RequestFault};
use crate::model::suggest::did_you_mean;
use crate::model::tail::Tail;
use crate::model::time::HumanDuration;
use crate::model::workload::ResetTo;

/// A whole number within `range`. `_` may group its digits.
pub fn count<T: TryFrom<u64>>(
    range: RangeInclusive<u64>,
) -> impl Fn(&str) -> Result<T, String> + Clone {
    move |text| {
        let number = text
            .trim()
            .replace('_', "")
            .parse()
            .ok()
            .filter(|number| range.contains(number));
        let number = number.and_then(|number| T::try_from(number).ok());
        number.ok_or_else(|| {
            format!(
                "write a whole number from {} to {}",
                range.start(),
                range.end()
            )
        })
    }
}

pub fn span(
    least: HumanDuration,
    most: HumanDuration,
) -> impl Fn(&str) -> Result<HumanDuration, String> + Clone {
    move |text| match text.parse()? {
        span if (least..=most).contains(&span) => Ok(span),
        _ => Err(format!("write a duration from {least} to {most}")),
    }
}

pub fn record_size(text: &str) -> Result<u32, String> {
    let size = text
        .trim()
        .parse::<bytesize::ByteSize>()
        .ok()
        .filter(|size| size.0 <= 16 << 20);
    size.map(|size| size.0 as u32)
        .ok_or_else(|| "write a size up to 16MiB, such as 100 or 4KiB".into())
}

pub fn commit_error(text: &str) -> Result<String, String> {
    let name = text.trim().to_uppercase().replace('-', "_");
    if codes::by_name(&name).is_some() {
        return Ok(name);
    }
    let known: Vec<String> = codes::broker_errors().map(|(_, name)| name).collect();
    let suggestion = did_you_mean(&name, known.iter().map(String::as_str));
    Err(format!(
        "write a Kafka error name, such as COORDINATOR_LOAD_IN_PROGRESS.{suggestion}"
    ))
}

pub fn request_fault(text: &str) -> Result<RequestFault, String> {
    let mut fault: RequestFault = text.parse()?;
    if let Action::Reject(error) = &mut fault.action {
        *error = commit_error(error)?;
    }
    Ok(fault)
}

pub fn bootstrap_servers(text: &str) -> Result<String, String> {
    let addresses = text
        .split(',')
        .map(str::trim)
        .filter(|address| !address.is_empty())
        .map(|address| {
            // Java accepts a listener's name in front, and ignores it.
            let address = address.split_once("://").map_or(address, |(_, rest)| rest);
            match address.rsplit_once(':') {
                Some((host, port))
                    if !host.is_empty()
                        && !host.contains(['@', ' '])
                        && port.parse::<u16>().is_ok_and(|port| port > 0) =>
                {
                    Ok(address)
                }
                _ => Err(()),
            }
        });
    match addresses.collect::<Result<Vec<_>, ()>>() {
        Ok(addresses) if !addresses.is_empty() => Ok(addresses.join(",")),
        _ => Err("write HOST:PORT, such as localhost:9092".into()),
    }
}

pub fn kafka_version(text: &str) -> Result<String, String> {
    let parts: Option<Vec<u8>> = text.split('.').map(|part| part.parse().ok()).collect();
    match parts.as_deref() {
        Some(&[major, minor, patch]) if (major, minor) >= (3, 9) => {
            Ok(format!("{major}.{minor}.{patch}"))
        }
        _ => Err(format!(
            "write a full version from 3.9 on, such as {PINNED_VERSION}"
        )),
    }
}

/// `30%` or `0.3`.
pub fn share(text: &str) -> Result<f64, String> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().map(|percent| percent / 100.0),
        None => text.trim().parse(),
    };
    share
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "write a share from 0% to 100%, such as 5% or 0.05".into())
}

pub fn tail(text: &str) -> Result<Tail, String> {
    let (part, time) = text
        .split_once(':')
        .ok_or("write a share and a time, such as 1%:50ms")?;
    Ok(Tail {
        share: share(part)?,
        time: time.parse()?,
    })
}

pub fn reset_to(text: &str) -> Result<ResetTo, String> {
    match text.trim() {
        "earliest" => Ok(ResetTo::Earliest),
        "latest" => Ok(ResetTo::Latest),
        offset => offset
            .parse::<u32>()
            .map(|offset| ResetTo::Offset(offset.into()))
            .map_err(|_| "write earliest, latest or an offset".into()),
    }
}

pub fn rate(text: &str) -> Result<f64, String> {
    let rate = text
        .trim()
        .replace('_', "")
        .parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite() && *rate >= 0.0);
    rate.ok_or_else(|| "write records per second as a number, such as 5000".into())
}

pub fn title(text: &str) -> Result<String, String> {
    (text.chars().count() <= 200)
        .then(|| text.into())
        .ok_or_else(|| "write a title of at most 200 characters".into())
}
