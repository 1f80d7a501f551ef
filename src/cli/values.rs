//! Parsers for flag values. Each error says what to write instead.

use crate::model::burst::Burst;
use crate::model::tail::Tail;
use crate::model::workload::ResetTo;
use commitbench_core::flags::values::span;
use commitbench_core::suggest::did_you_mean;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::proxy::request_fault::{Action, RequestFault};
use commitbench_kafka::client::codes;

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

pub fn burst(text: &str) -> Result<Burst, String> {
    let (factor, length) = text
        .split_once(':')
        .ok_or("write a factor and a time, such as 4x:5s")?;
    let factor = factor.trim().trim_end_matches(['x', 'X', '×']).parse().ok();
    Ok(Burst {
        factor: factor
            .filter(|&factor| factor > 1.0 && factor <= 1000.0)
            .ok_or("write a factor above 1 and up to 1000, as in 4x:5s")?,
        length: span(HumanDuration::millis(100), HumanDuration::millis(3_600_000))(length)?,
    })
}

pub fn per_month(text: &str) -> Result<f64, String> {
    let times = text.trim().parse().ok();
    times
        .filter(|times| (0.0..=1e6).contains(times))
        .ok_or_else(|| {
            "write how many there are in a month, from 0 to 1000000, such as 20 or 0.5".into()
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
