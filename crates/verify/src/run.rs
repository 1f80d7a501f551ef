//! Runs a plan: the warm-up, and then the scenarios' trials side by side.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;

use crate::check::{self, Finding};
use crate::coverage::FailuresInjected;
use crate::history::History;
use crate::plan::{MOST_BYTES, Plan};
use crate::profile::Profile;
use crate::scenario::{Scenario, UNHINDERED, WARM_UP, stall_log};
use crate::trial::{self, Case, OnEarlyCommit, TrialRun};
use crate::verdict::Judged;
use commitbench_core::error::{BadInput, Interrupted, refuse};
use commitbench_core::format::{capitalised, counted};
use commitbench_core::ids::Ids;
use commitbench_core::os::outputs::Outputs;
use commitbench_core::os::scratch::Scratch;
use commitbench_core::os::{interrupt, locked, machine, say};
use commitbench_core::secret::mask;
use commitbench_core::time::{Nanos, nanos};
use commitbench_kafka::broker::Broker;
use commitbench_kafka::broker::info::BrokerKind;
use commitbench_kafka::broker::timing::heartbeat;
use commitbench_kafka::client::login::TokenEndpoint;
use commitbench_kafka::client::settings::{Properties, properties};
use commitbench_service::database::{self, Database};
use commitbench_service::shared_cluster;
use commitbench_service::view::{Resubscribed, Subscription};

/// A run's bytes are shared out as if it had this many trials, which few have.
const TRIALS: u64 = 32;
const FEWEST_RECORDS: u64 = 100;
/// With `{{id32}}` there are few ids. A trial keeps within its share of records, with room to spare.
const SHORT_IDS_FOR_A_TRIAL: u64 = 600_000;
/// The embedded broker drops a partition's oldest records beyond 5 MiB.
const EMBEDDED_PARTITION_BYTES: u64 = 4 << 20;
/// Once a run has kept this many bytes of histories, it keeps no more.
const EVIDENCE_BYTES: u64 = 256 << 20;

pub struct Run<'a> {
    pub plan: &'a Plan,
    pub broker: Arc<Broker>,
    pub scratch: Scratch,
    /// What the service is told, apart from its address and its group.
    pub service_settings: Properties,
    /// How many records the run may write: in all, in a trial by its pace, and from now on.
    records_in_all: u64,
    pub records_for_a_trial: u64,
    pub records_left: AtomicU64,
    folder: &'a Path,
    /// When the machine is free for another start.
    next_start: Mutex<Nanos>,
    /// How many histories have been kept, and their bytes.
    kept: Mutex<(u32, u64)>,
    /// What `unhindered` has shown to be wrong with the profile.
    revised: Mutex<Option<Profile>>,
}

impl<'a> Run<'a> {
    /// `folder` takes the evidence of trials that went wrong.
    pub fn start(plan: &'a Plan, folder: &'a Path) -> Result<Self> {
        machine::allow_many_files();
        let scratch = Scratch::new()?;
        let bytes = match plan.target.kind() {
            BrokerKind::Local => MOST_BYTES.min(scratch.free_bytes()? / 2),
            BrokerKind::Embedded => TRIALS * EMBEDDED_PARTITION_BYTES * u64::from(plan.partitions),
            BrokerKind::External => MOST_BYTES,
        };
        let records = bytes.min(MOST_BYTES) / plan.record_bytes();
        let records = match plan.payload.has_short_ids() {
            true => records.min(TRIALS * SHORT_IDS_FOR_A_TRIAL / 2),
            false => records,
        };
        if records < TRIALS * FEWEST_RECORDS {
            refuse!(
                "records of this size need room for {}, and the run may write {}. Use a smaller --payload, or --broker local with TMPDIR on a larger disk.",
                ByteSize(TRIALS * FEWEST_RECORDS * plan.record_bytes()),
                ByteSize(bytes)
            );
        }
        plan.programs.check_network()?;
        let mut settings = plan.settings.clone();
        let token_endpoint = TokenEndpoint::open(&settings.common)?;
        let own_login = token_endpoint
            .as_ref()
            .and_then(|_| TokenEndpoint::bypass(&settings.common));
        token_endpoint
            .iter()
            .for_each(|token_endpoint| token_endpoint.redirect(&mut settings.common));
        let broker = Broker::connect(&plan.target, settings)?;
        shared_cluster::check(&plan.programs, &broker)?;
        if let Some((_, partitions)) = broker.lent
            && partitions != plan.partitions
        {
            refuse!(
                "--topic has {}, and the run is planned for {}. Give --partitions {partitions}.",
                counted(partitions.into(), "partition"),
                plan.partitions
            );
        }
        let mut service_settings = service_settings(plan, &broker);
        service_settings.extend(own_login.unwrap_or_default());
        Ok(Self {
            plan,
            broker,
            scratch,
            service_settings,
            records_in_all: records,
            records_for_a_trial: records / TRIALS,
            records_left: records.into(),
            folder,
            next_start: Mutex::default(),
            kept: Mutex::default(),
            revised: Mutex::default(),
        })
    }

    /// Trials share no id, so they can write to one table or topic. Ids do not come from the seed,
    /// as a table may hold an earlier run's rows.
    pub fn new_ids(&self) -> Ids {
        let (payload, partitions) = (&self.plan.payload, self.plan.partitions);
        let each = match payload.has_short_ids() {
            true => SHORT_IDS_FOR_A_TRIAL / u64::from(partitions),
            false => self.records_in_all,
        };
        payload.ids(RandomState::new().hash_one(0), partitions, each)
    }

    /// When an instance may start, from `earliest` on. Starts are spread out so that they do not starve each other.
    pub fn reserve_start_time(&self, earliest: Nanos, cost: Duration) -> Nanos {
        let mut next = locked(&self.next_start);
        let start = (*next).max(commitbench_core::os::clock::now());
        *next = start + nanos(cost) / machine::cores() as u64;
        start.max(earliest)
    }

    /// Gives the service's profile, or why there is none. A warm-up that lost a record is added to `judged`.
    pub fn warm_up(&self, judged: &Mutex<Vec<Judged>>) -> Result<Result<Profile, String>> {
        let case = Case {
            scenario: None,
            step: None,
            on_early_commit: OnEarlyCommit::Ignore,
        };
        let mut subscription = Subscription::default();
        loop {
            let played = trial::play(
                self,
                &Profile::assumed(self.plan, subscription.clone()),
                &case,
                |trial| trial.warm_up(),
            )?;
            let error = match played.ended {
                Ok(measured) => {
                    let mut at_work = played.history.clone();
                    at_work.entries.retain(|entry| entry.at <= measured.until);
                    let profile = Profile::learn(self.plan, subscription, &at_work, measured);
                    let mut played = TrialRun {
                        ended: Ok(false),
                        history: played.history,
                        outputs: played.outputs,
                        buffers_reports: played.buffers_reports,
                    };
                    played.history.setup.expected = profile.expected.clone();
                    if check::check(&played.history).lost > 0 {
                        locked(judged).push(self.judge(&WARM_UP, &case, played)?);
                    }
                    return Ok(Ok(profile));
                }
                Err(error) => error,
            };
            match error.downcast() {
                Ok(Resubscribed(found)) => subscription = found,
                Err(error) => {
                    let reason = self.reason(error)?;
                    self.keep(&case, played.history, &played.outputs)?;
                    return Ok(Err(reason));
                }
            }
        }
    }

    /// Adds each trial to `judged` as it ends, so that an interrupted run has those.
    pub fn run_trials(&self, profile: &mut Profile, judged: &Mutex<Vec<Judged>>) -> Result<()> {
        self.run_each(profile, judged)?;
        let Some(revised) = locked(&self.revised).take() else {
            return Ok(());
        };
        say(format_args!(
            "Some of its work came only after the first trial had ended, so all trials run again."
        ));
        *profile = revised;
        locked(judged).retain(|trial| trial.scenario.name == WARM_UP.name);
        self.run_each(profile, judged)
    }

    fn run_each(&self, profile: &Profile, judged: &Mutex<Vec<Judged>>) -> Result<()> {
        let plan = self.plan;
        let first = match plan.claim.forbids_loss() || plan.limits.max_lost.is_some() {
            true => OnEarlyCommit::WatchAndKill,
            false => OnEarlyCommit::Ignore,
        };
        let cases = plan.scenarios.iter().flat_map(|&scenario| {
            let steps = (scenario.trials)(plan, profile)
                .unwrap_or_default()
                .into_iter();
            steps.map(move |step| {
                (
                    scenario,
                    Case {
                        scenario: Some(scenario),
                        step,
                        on_early_commit: first,
                    },
                )
            })
        });
        let cases = Vec::from_iter(cases);
        let (jobs, why) = self.jobs(profile, cases.len());
        say(format_args!(
            "Running {}, {jobs} at a time{why}.",
            counted(cases.len() as u64, "trial")
        ));

        let (waiting, again) = (Mutex::new(cases.into_iter()), Mutex::new(Vec::new()));
        let work = || {
            while let Some((scenario, case)) = { locked(&waiting).next() } {
                let trials = self
                    .settle(profile, scenario, case.clone())
                    .inspect_err(|_| locked(&waiting).by_ref().for_each(drop))?;
                // Another copy may have starved it, or held a lock.
                let is_in_doubt = |trial: &Judged| trial.is_incomplete && trial.finding.lost == 0;
                match jobs > 1 && trials.last().is_some_and(is_in_doubt) {
                    true => locked(&again).push((scenario, case)),
                    false => locked(judged).extend(trials),
                }
            }
            anyhow::Ok(())
        };
        std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..jobs).map(|_| scope.spawn(work)));
            let ends = Vec::from_iter(
                threads
                    .into_iter()
                    .map(|thread| thread.join().ok().context("a trial panicked")?),
            );
            ends.into_iter().collect::<Result<()>>()
        })?;
        for (scenario, case) in std::mem::take(&mut *locked(&again)) {
            say(format_args!("{}: running it again, alone.", scenario.name));
            let trials = self.settle(profile, scenario, case)?;
            let is_hopeless = trials.last().is_some_and(|trial| trial.is_incomplete);
            locked(judged).extend(trials);
            // The verdict can no longer be HELD, and the others would most likely end alike.
            if is_hopeless {
                break;
            }
        }
        Ok(())
    }

    /// How many of the trials run at once, and a clause that says why no more do.
    fn jobs(&self, profile: &Profile, trials: usize) -> (usize, String) {
        let plan = self.plan;
        let one_if = |is_so: bool| if is_so { 1 } else { usize::MAX };
        let memory = format!(
            ", as memory is short and each copy needs {}",
            ByteSize(profile.memory)
        );
        let limits = [
            (trials.min(plan.jobs as usize), ""),
            (
                one_if(plan.programs.share_a_file()),
                ", as they share a file. One in {dir} would be a trial's own",
            ),
            (
                one_if(self.broker.lent.is_some()),
                ", as they share --topic",
            ),
            (
                self.room_in_store(profile),
                ", as --store has no more connections",
            ),
            (
                machine::room_for(profile.memory * u64::from(plan.consumers)) as usize,
                &memory,
            ),
        ];
        let (jobs, why) = limits
            .into_iter()
            .min_by_key(|&(jobs, _)| jobs)
            .unwrap_or_default();
        (jobs, why.into())
    }

    /// How many trials PostgreSQL has connections for. Each needs its copies' pools, and one to read its effects.
    fn room_in_store(&self, profile: &Profile) -> usize {
        let Some(Database::Postgres(url)) = &self.plan.programs.store else {
            return usize::MAX;
        };
        let each = profile.store_connections.max(1) * self.plan.consumers as usize + 1;
        // A server that only speaks PostgreSQL's protocol may not say.
        database::free_connections(url.expose()).map_or(usize::MAX, |free| (free / each).max(1))
    }

    /// Runs a case. If a kill at an early commit loses nothing, the script is run again, and at last with no such kill.
    fn settle(
        &self,
        profile: &Profile,
        scenario: &'static Scenario,
        mut case: Case,
    ) -> Result<Vec<Judged>> {
        let mut trials = Vec::new();
        loop {
            let played = trial::play(self, profile, &case, |trial| trial.follow(scenario))?;
            if scenario.name == UNHINDERED.name && matches!(played.ended, Ok(false)) {
                *locked(&self.revised) = profile.revised(self.plan, &played.history);
            }
            let trial = trials.push_mut(self.judge(scenario, &case, played)?);
            let is_decided = trial.finding.doubt.is_some()
                || trial.finding.lost > 0 && self.plan.claim.forbids_loss();
            if !trial.was_cut_short || is_decided {
                say(format_args!("{}", trial.progress(self.plan)));
                return Ok(trials);
            }
            case.on_early_commit = match case.on_early_commit {
                OnEarlyCommit::WatchAndKill => OnEarlyCommit::Kill,
                _ => OnEarlyCommit::Ignore,
            };
        }
    }

    fn judge(
        &self,
        scenario: &'static Scenario,
        case: &Case,
        played: TrialRun<bool>,
    ) -> Result<Judged> {
        let history = played.history;
        let mut finding = check::check(&history);
        let was_cut_short = matches!(played.ended, Ok(true));
        let broken_off = played
            .ended
            .err()
            .map(|error| self.reason(error))
            .transpose()?;
        let broken_off = broken_off.filter(|_| !check::refuses_to_start(&history));
        let is_incomplete = broken_off.is_some() || finding.is_undrained;
        if broken_off.is_some() {
            // A trial that broke off has not given missing records their chance to come back.
            finding = Finding {
                doubt: broken_off,
                ..Finding::default()
            };
        }
        let mut trial = Judged {
            scenario,
            step: case.step.clone(),
            met: FailuresInjected::of(&history),
            fault_was_injected: history.events().any(scenario.struck),
            note: (scenario.note)(&history).filter(|_| !was_cut_short && !is_incomplete),
            commits_wait_for_output: (scenario.name == stall_log::STALL_LOG.name && !is_incomplete)
                .then(|| stall_log::commits_wait_for_output(&history))
                .flatten(),
            other_topics: history.seen.other_topics.clone(),
            buffers_reports: played.buffers_reports,
            evidence: None,
            was_cut_short,
            is_incomplete,
            finding,
        };
        let repeats_wrongly = self.plan.claim.forbids_duplicates() && trial.finding.duplicates > 0;
        if trial.finding.lost > 0 || trial.finding.doubt.is_some() || repeats_wrongly {
            trial.evidence = self.keep(case, history, &played.outputs)?;
        }
        Ok(trial)
    }

    /// Why a trial broke off. Fails if that ends the whole run.
    fn reason(&self, error: anyhow::Error) -> Result<String> {
        interrupt::check()?;
        if error.is::<Interrupted>() || error.is::<BadInput>() {
            return Err(error);
        }
        anyhow::ensure!(
            self.scratch.free_bytes()? > 1 << 20,
            "no space is left under TMPDIR. Free some, or set TMPDIR to a larger disk."
        );
        self.broker
            .check_alive()
            .context("the broker went away during a trial")?;
        Ok(format!(
            "{}.",
            capitalised(mask(&format!("{error:#}")).trim_end_matches('.'))
        ))
    }

    /// Saves a trial's history, its setup first and then an entry on each line, and the service's output. Gives the folder.
    fn keep(
        &self,
        case: &Case,
        mut history: History,
        outputs: &[String],
    ) -> Result<Option<String>> {
        let (number, bytes) = &mut *locked(&self.kept);
        if *bytes > EVIDENCE_BYTES {
            return Ok(None);
        }
        *number += 1;
        let (name, mut files) = (
            format!("histories/{number}-{}", case.name()),
            Outputs::default(),
        );
        // A service may take its client id from a variable that holds a secret.
        history.seen.names = history.seen.names.iter().map(|name| mask(name)).collect();
        let entries = std::mem::take(&mut history.entries);
        let mut text = serde_json::to_string(&history)? + "\n";
        for entry in entries {
            text += &(serde_json::to_string(&entry)? + "\n");
        }
        *bytes += text.len() as u64;
        files.add(format!("{name}/history.jsonl"), text);
        for (instance, output) in outputs.iter().enumerate() {
            files.add(format!("{name}/service-{instance}.log"), output.as_str());
        }
        files.save(self.folder).and(Ok(Some(name)))
    }
}

/// For `{properties}` and `COMMITBENCH_SETTINGS`. The user's own replace the defaults.
fn service_settings(plan: &Plan, broker: &Broker) -> Properties {
    let millis = |time: Duration| time.as_millis().to_string();
    let mut defaults = properties([
        ("auto.offset.reset", "earliest"),
        ("fetch.wait.max.ms", "10"),
        ("fetch.queue.backoff.ms", "5"),
    ]);
    // Under KIP-848 these are the broker's, and a client refuses them.
    if (plan.settings.consumer.get("group.protocol"))
        .is_none_or(|name| !name.eq_ignore_ascii_case("consumer"))
    {
        let session = broker.sessions.for_run_marker();
        defaults.extend(properties([
            ("session.timeout.ms", &millis(session)),
            ("heartbeat.interval.ms", &millis(heartbeat(session))),
        ]));
    }
    let mut all = broker.settings.for_consumer(defaults);
    all.insert(
        "auto.commit.interval.ms".into(),
        millis(plan.commit_interval),
    );
    all
}
