//! Gets the service to work, and says why if it does not. The warm-up is little more than that.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::Trial;
use super::instance::Instance;
use crate::check::Tally;
use crate::expected::Expected;
use crate::history::Event;
use crate::profile::{IN_HAND, Measured, settled_records};
use commitbench_core::error::{BadInput, Interrupted};
use commitbench_core::os::clock;
use commitbench_core::os::tree::Tree;
use commitbench_core::time::{HumanDuration, Nanos, nanos};
use commitbench_service::downstream::topics;
use commitbench_service::effects::Step;
use commitbench_service::source::EffectSource;
use commitbench_service::view::Resubscribed;

/// The warm-up meets each sample this often, if `--stall` is long enough for that.
const MEETINGS: usize = 5;
const BYPASSED: &str = "none of its work came through commitbench, so it could be neither stalled nor failed. With --unrestricted-network it must \
    reach its downstream at the placeholder of --downstream, {store} or {http}, and produce through {bootstrap}";

impl Trial<'_> {
    /// A service may fail in any way while its topic is empty, or its group of the wrong kind. So that comes first.
    pub fn warm_up(&mut self) -> Result<Measured> {
        let measured = self.measure();
        match &measured {
            Err(error)
                if error.is::<Resubscribed>()
                    || error.is::<BadInput>()
                    || error.is::<Interrupted>() =>
            {
                measured
            }
            _ => self.setting.view.check(true).and(measured),
        }
    }

    fn measure(&mut self) -> Result<Measured> {
        self.await_first_effect()?;
        let tree = self
            .live()
            .find_map(|instance| instance.running.process.tree());
        let start_cost = tree.map(Tree::cpu_time).unwrap_or_default();
        self.work(2 * IN_HAND)?;
        let wanted = MEETINGS * self.plan.payload.samples();
        let has_met_each =
            |tally: &Tally| settled_records(tally, clock::now()).nth(wanted).is_some();
        self.wait(self.profile.silence, has_met_each)?;
        self.await_first_fetches()?;

        let requests = self
            .instances
            .iter()
            .map(|instance| instance.request_gate.steps());
        let (requests, programs) = (
            requests.max_by_key(Vec::len).unwrap_or_default(),
            &self.plan.programs,
        );
        let has_downstream = !programs.downstreams.is_empty();
        let is_bypassed = match &programs.effects {
            Some(EffectSource::Topic(name)) => requests.iter().all(|step| step.place != topics::place(name)),
            _ => has_downstream && !self.journal.lock().entries.iter().any(|entry| matches!(&entry.event, Event::NewKind { place, .. } if !topics::is_topic(place))),
        };
        ensure!(!(is_bypassed && programs.is_unrestricted), BYPASSED);
        let measured = Measured {
            until: clock::now(),
            steps: self
                .outputs
                .effects
                .steps()
                .into_iter()
                .chain(requests.into_iter().map(Step::Request))
                .collect(),
            start_cost,
            store_connections: self
                .live()
                .map(|instance| instance.request_gate.store_connections())
                .sum(),
            memory: self
                .live()
                .filter_map(|instance| instance.running.process.memory_bytes())
                .sum(),
        };
        // A service may lose a record only at its very first start.
        let has_gaps = {
            let tally = &self.journal.lock().tally;
            let settled = settled_records(tally, measured.until)
                .map(|record| (record.id, &record.effects[..]));
            Expected::learn(self.plan.payload.samples(), settled).had_gaps
        };
        if has_gaps {
            self.restart_and_drain()?;
        }
        Ok(measured)
    }

    /// Does not wait for the service.
    pub fn start(&mut self) -> Result<()> {
        if self.instances.is_empty() {
            // The first records wait for it.
            self.feed.top_up(false)?;
            self.feed.confirm()?;
            let consumers = self.journal.lock().tally.setup.consumers;
            self.due = (0..consumers)
                .map(|_| {
                    self.run
                        .reserve_start_time(clock::now(), self.profile.start_cost)
                })
                .collect();
        }
        Ok(())
    }

    fn start_consumers(&mut self) -> Result<()> {
        self.start()?;
        self.wait_for(Duration::MAX, |trial| !trial.is_starting())
            .map(drop)
    }

    /// Gives the time of its first effect.
    pub fn await_first_effect(&mut self) -> Result<Nanos> {
        self.start_consumers()?;
        let limit = self.profile.silence.max(self.plan.stall);
        let is_idle = |tally: &Tally, _: &_| !tally.has_effects;
        if !self.wait_while_it_works(limit, is_idle)? {
            return Err(self.explain_silence(HumanDuration(limit)));
        }
        Ok(clock::now())
    }

    fn await_first_fetches(&mut self) -> Result<()> {
        let unread = |tally: &Tally| {
            let partitions = tally.partitions.iter().enumerate();
            Vec::from_iter(
                partitions
                    .filter(|(_, own)| own.fetched.is_none())
                    .map(|(number, _)| number.to_string()),
            )
        };
        self.wait(self.plan.patience(), |tally| unread(tally).is_empty())?;
        let unread = unread(&self.journal.lock().tally);
        ensure!(
            unread.is_empty(),
            "it never read partition {} of the topic's {}, so the records there were never handled. If it is meant to read fewer, lower --partitions",
            unread.join(" and "),
            self.plan.partitions
        );
        Ok(())
    }

    /// Fails if an instance takes too long to begin reading.
    pub(super) fn check_start(&self) -> Result<()> {
        if self.case.scenario.is_none() {
            let has_effects = self.journal.lock().tally.has_effects;
            self.setting.view.check(has_effects)?;
        }
        let limit = self.plan.programs.start_timeout;
        let disturbed_at = self.journal.lock().tally.disturbed_at;
        let is_late = |instance: &&Instance| {
            let since = instance.started_at.max(disturbed_at);
            !instance.has_fetched && !self.is_faulted() && clock::now() > since + nanos(limit.0)
        };
        let Some(instance) = self
            .live()
            .find(is_late)
            .filter(|_| self.due.is_empty() && self.is_starting())
        else {
            return Ok(());
        };
        let hint = self.setting.view.hint(&self.proxy);
        Err(instance.error(&format!("it had not begun to read after {limit}. {hint}")))
    }

    fn explain_silence(&self, limit: HumanDuration) -> anyhow::Error {
        let Some(instance) = self.instances.last() else {
            return anyhow!("it was never started");
        };
        let waited = format!("in the {limit} after it began to read");
        let slow = "If it is slower than that, raise --stall";
        let output = instance.output(1 << 16);
        let has_id = |line: &&str| !self.setting.ids.find([line.as_bytes()]).is_empty();
        match (&self.plan.programs.effects, output.lines().skip(1).find(has_id)) {
            (None, _) => instance.error(&format!("it reported no record {waited}. Say where its effects are with --effects")),
            (Some(EffectSource::Stdout(_)), Some(line)) => anyhow!(
                "no line of its output matched the pattern of --effects and held a record's id, {waited}. One that holds an id is: {}",
                String::from_iter(line.chars().take(400))
            ),
            (Some(EffectSource::Stdout(_)), None) => instance.error(&format!(
                "no line of its output held a record's id, {waited}. It must print the record's key, or the {{{{id}}}} of --payload, and flush each line. {slow}"
            )),
            _ => instance.error(&format!("no effect was found {waited}. {}. {slow}", self.outputs.effects.describe())),
        }
    }
}
