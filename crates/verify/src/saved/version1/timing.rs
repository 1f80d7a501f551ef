//! Limits on rate and latency, as the releases that wrote format 1 judged them.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;

use commitbench_core::format::{count, duration, number};

use super::Run;
use super::file::Trial;
use crate::saved::Answer;

/// A figure between the ends of its 95% interval.
type Estimate = [f64; 3];

/// The interval is the sign test's, or the whole range where the values are too few for that.
fn median(values: impl Iterator<Item = f64>) -> Option<Estimate> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let (all, last) = (values.len(), values.len().checked_sub(1)?);
    let (mut chance, mut tail) = (0.5_f64.powf(all as f64), 0.0);
    let outside = (0..all / 2).take_while(|&below| {
        tail += chance;
        chance *= (all - below) as f64 / (below + 1) as f64;
        tail <= 0.025
    });
    let outside = outside.last().unwrap_or(0);
    let middle = values[last / 2].midpoint(values[all / 2]);
    Some([values[outside], middle, values[last - outside]])
}

/// Of all trials' samples together. The interval covers that of its rank, and that of the trials' own p99s.
fn p99(trials: &[Trial]) -> Result<Option<Estimate>> {
    let at = |samples: &Histogram<u64>, quantile: f64| {
        (samples.len() >= 100).then(|| samples.value_at_quantile(quantile.min(1.0)) as f64)
    };
    let (mut pooled, mut each) = (Histogram::new(3)?, Vec::new());
    for packed in (trials.iter()).filter_map(|trial| trial.latency_ns.get("end_to_end")?.as_ref()) {
        let bytes = BASE64_STANDARD.decode(&packed.hdr)?;
        let samples: Histogram<u64> = Deserializer::new().deserialize(&mut bytes.as_slice())?;
        each.extend(at(&samples, 0.99));
        pooled.add(samples)?;
    }
    let margin = 1.96 * (0.01 * 0.99 / pooled.len() as f64).sqrt();
    let [Some(low), Some(value), Some(high)] =
        [-margin, 0.0, margin].map(|off| at(&pooled, 0.99 + off))
    else {
        return Ok(None);
    };
    let [least, _, most] = median(each.into_iter()).unwrap_or([value; 3]);
    let is_long_enough = trials.iter().all(|trial| trial.too_short_for.is_none());
    Ok(is_long_enough.then_some([low.min(least), value, high.max(most)]))
}

/// Both ends of the interval must lie on the same side of the limit.
fn judge(
    limit: String,
    found: Option<Estimate>,
    misses: impl Fn(f64) -> bool,
    show: fn(f64) -> String,
) -> (Answer, String) {
    let Some([low, value, high]) = found else {
        let text = format!("{limit} cannot be judged: too little was measured.");
        return (Answer::Unknown, text);
    };
    let (answer, words) = match (misses(low), misses(high)) {
        (true, true) => (Answer::Failed, "is not met"),
        (false, false) => (Answer::Held, "is met"),
        _ => (Answer::Unknown, "is too close to call"),
    };
    let [low, value, high] = [low, value, high].map(show);
    let text = format!("{limit} {words}: it was {value} ({low} to {high}).");
    (answer, text)
}

impl Run {
    fn under(&self, name: &str) -> &[Trial] {
        let scenario = self.scenarios.iter().find(|scenario| scenario.name == name);
        scenario.map_or(&[], |scenario| &scenario.ok)
    }

    /// The share of its rate that the group keeps up, as the consumer with the most partitions allows.
    fn balance(&self) -> f64 {
        let (partitions, working) = (self.workload.partitions, self.working_consumers().max(1));
        match self.programs().any(|program| program.shares_partitions) {
            true => 1.0,
            false => {
                partitions as f64 / partitions.div_ceil(working).max(1) as f64 / working as f64
            }
        }
    }

    pub fn on_time(&self) -> Result<Vec<(Answer, String)>> {
        let (steady, paced) = (self.under("steady"), self.under("paced"));
        let rate = median(steady.iter().filter_map(|trial| trial.records_per_second));
        let capacity = rate.or_else(|| median(paced.iter().filter_map(|trial| trial.capacity)));
        let (offered, max_p99) = (self.workload.throughput, self.limits.max_p99);
        let lagging = paced.iter().filter(|trial| trial.unseen > Some(0)).count();
        let is_behind = (self.workload.demand.is_some() || max_p99.is_some() && !paced.is_empty())
            && (2 * lagging > paced.len()
                || capacity.is_some_and(|[_, rate, _]| offered as f64 > rate * self.balance()));
        let mut answers = Vec::new();
        if is_behind {
            let text = format!("It falls behind at {} records/s.", count(offered));
            answers.push((Answer::Failed, text));
        } else if let Some(most) = max_p99 {
            let misses = |p99| p99 > most.0.as_nanos() as f64;
            let limit = format!("--max-p99 {most}");
            answers.push(judge(
                limit,
                p99(paced).context("a histogram is damaged")?,
                misses,
                duration,
            ));
        }
        if let Some(least) = self.limits.min_throughput {
            let limit = format!("--min-throughput {least}");
            answers.push(judge(limit, rate, |rate| rate < least, number));
        }
        Ok(answers)
    }
}
