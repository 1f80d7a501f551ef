//! One trial: a topic and a group of its own, the service, and a script. It writes down what
//! happens, and concludes nothing.

mod dead_letters;
mod ending;
mod faults;
mod feed;
mod instance;
mod journal;
mod opening;
mod verbs;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::history::{History, Setup};
use crate::plan::Plan;
use crate::profile::Profile;
use crate::run::Run;
use crate::scenario::{Scenario, WARM_UP};
use commitbench_core::os::scratch::Scratch;
use commitbench_core::record::{Position, RecordId};
use commitbench_core::time::Nanos;
use commitbench_kafka::broker::Topic;
use commitbench_kafka::broker::info::BrokerKind;
use commitbench_kafka::broker::proxy::{Proxy, ProxyRules};
use commitbench_kafka::payload::Records;
use commitbench_kafka::producer::Producer;
use commitbench_service::downstream::Faults;
use commitbench_service::effects::{IdsTaken, Outputs, Setting, Step};
use commitbench_service::source::EffectSource;
use commitbench_service::view::View;
use dead_letters::DeadLetters;
use feed::Feed;
use instance::Instance;
use journal::Journal;

/// The most that is kept of the output of all of a trial's instances.
const OUTPUT_BYTES: usize = 1 << 20;
const SETTING_OFFSETS: Duration = Duration::from_secs(90);

/// Which trial to run.
#[derive(Clone)]
pub struct Case {
    /// `None` for the warm-up.
    pub scenario: Option<&'static Scenario>,
    /// Where its fault strikes.
    pub step: Option<Step>,
    pub on_early_commit: OnEarlyCommit,
}

/// What is done when a commit covers a record that is not done.
#[derive(Clone, Copy, PartialEq)]
pub enum OnEarlyCommit {
    /// Kill the service. If the record's request has been failing, see first whether it is tried again.
    WatchAndKill,
    Kill,
    /// The service has been seen to bring such records back, as from an outbox.
    Ignore,
}

pub struct TrialRun<T> {
    pub history: History,
    /// What the script gave, or why the trial broke off.
    pub ended: Result<T>,
    /// By instance.
    pub outputs: Vec<String>,
    /// Whether it wrote several lines at once.
    pub buffers_reports: bool,
}

pub struct Trial<'a> {
    pub plan: &'a Plan,
    run: &'a Run<'a>,
    profile: &'a Profile,
    case: &'a Case,
    setting: &'a Setting<'a>,
    /// As the cluster knows it.
    group: String,
    journal: Arc<Journal>,
    /// First, so that they end before what they are connected to.
    instances: Vec<Instance>,
    /// When each instance that is yet to start is due.
    due: Vec<Nanos>,
    feed: Feed<'a>,
    outputs: Outputs,
    dead_letters: DeadLetters<'a>,
    proxy: Proxy,
    faults: Arc<Faults>,
    /// The instance that is stalled.
    stalled: Option<usize>,
    /// During an outage: when it is meant to end.
    outage_end: Option<Nanos>,
    has_large_backlog: bool,
    next_read: Nanos,
    /// How often in a row the service has exited with no new record done, and how many were done by then.
    fruitless_exits: (u32, u64),
    /// Whether the latest of those exits followed a fault.
    exited_at_a_fault: bool,
}

impl Case {
    pub fn name(&self) -> &'static str {
        self.scenario.unwrap_or(&WARM_UP).name
    }
}

/// Sets a trial up, and has `drive` run it. Fails if it cannot be set up, or if the whole run must end.
pub fn play<T>(
    run: &Run,
    profile: &Profile,
    case: &Case,
    drive: impl FnOnce(&mut Trial) -> Result<T>,
) -> Result<TrialRun<T>> {
    let (plan, broker, scratch) = (run.plan, &run.broker, Scratch::within(run.scratch.path())?);
    let mut topic = match &broker.lent {
        Some((name, partitions)) => broker.borrow_topic(name, *partitions)?,
        None => broker.create_topic(plan.partitions)?,
    };
    let group = broker.new_group();
    let lacks_offsets = case.scenario.is_some_and(|scenario| !scenario.has_offsets);
    if profile.subscription.is_share {
        broker.prepare_share_group(&group)?;
    } else if !lacks_offsets {
        topic.set_offsets(&group, &Vec::from_iter(topic.start.iter()), SETTING_OFFSETS)?;
    } else if plan.partitions > 1 && !topic.is_lent && broker.info.kind != BrokerKind::Embedded {
        leave_behind_retention(run, &mut topic, &group)?;
    }

    // The warm-up has the service make its tables in the user's own file.
    let has_own_store = case.scenario.is_some() && !plan.programs.share_a_file();
    let store = plan
        .programs
        .store
        .as_ref()
        .map(|store| match has_own_store {
            true => store.for_one_trial(scratch.path()),
            false => Ok(store.clone()),
        });
    let store = store.transpose()?;
    let view = View::new(&plan.programs, &profile.subscription, &topic, &group);
    let mut setting = Setting {
        programs: &plan.programs,
        broker,
        view: &view,
        folder: scratch.path(),
        ids: run.new_ids(),
        store: store.as_ref(),
        watches_rows: plan.claim.forbids_duplicates(),
        watches_all_topics: true,
    };
    let mut draws = 1..IdsTaken::MOST_DRAWS;
    let outputs = loop {
        match Outputs::open(&setting) {
            Err(error) if error.is::<IdsTaken>() && draws.next().is_some() => {
                setting.ids = run.new_ids()
            }
            opened => break opened?,
        }
    };
    let setup = Setup {
        ids: setting.ids,
        first_offsets: topic.start.iter().map(|first| first.offset).collect(),
        lacks_offsets,
        expected: profile.expected.clone(),
        consumers: (case.scenario.filter(|scenario| !scenario.has_one_consumer))
            .map_or(1, |_| plan.consumers),
        delivery_limit: profile
            .subscription
            .is_share
            .then(|| broker.info.share_rules().delivery_limit),
    };
    let rules = ProxyRules {
        delivery_limit: setup.delivery_limit,
        is_mock: broker.info.kind == BrokerKind::Embedded,
        ..ProxyRules::default()
    };
    let goes_by_offset = (plan.programs.effects.as_ref()).is_some_and(EffectSource::goes_by_offset);
    let journal = Journal::new(
        setup.clone(),
        goes_by_offset,
        plan.is_verbose.then(|| case.name().into()),
    );
    let records = || Records::new(&plan.payload, setting.ids, plan.record_size, plan.seed);
    let mut trial = Trial {
        plan,
        run,
        profile,
        case,
        setting: &setting,
        group,
        instances: Vec::new(),
        due: Vec::new(),
        feed: Feed::new(run, profile, &topic, records(), &journal)?,
        outputs,
        dead_letters: DeadLetters::new(&setting, &profile.usual_places, records())?,
        proxy: Proxy::new(rules, &topic.name, Some(Arc::clone(&view.namespace))),
        faults: Arc::new(Faults::new(profile.shapes(), plan.skipped.clone())),
        stalled: None,
        outage_end: None,
        has_large_backlog: false,
        exited_at_a_fault: false,
        next_read: 0,
        fruitless_exits: (0, 0),
        journal,
    };
    let ended = drive(&mut trial);
    let mut entries = std::mem::take(&mut trial.journal.lock().entries);
    entries.sort_by_key(|entry| entry.at);
    trial.stop_everything();
    plan.programs.unnamed.check(true)?;
    let instances = &trial.instances;
    Ok(TrialRun {
        history: History {
            setup,
            seen: trial.proxy.seen(),
            entries,
        },
        ended,
        outputs: instances
            .iter()
            .map(|instance| instance.output(OUTPUT_BYTES / instances.len()))
            .collect(),
        buffers_reports: instances
            .iter()
            .any(|instance| instance.running.buffers_reports()),
    })
}

/// Gives the group an offset in the first partition whose record has been deleted.
fn leave_behind_retention(run: &Run, topic: &mut Topic, group: &str) -> Result<()> {
    let (plan, at) = (run.plan, |offset| Position {
        partition: 0,
        offset,
    });
    let records = Records::new(&plan.payload, run.new_ids(), plan.record_size, plan.seed);
    let mut producer = Producer::for_feed(&run.broker.settings, topic, records)?;
    producer.send_uncounted(RecordId::nth(0, plan.partitions))?;
    producer.flush()?;
    drop(producer);
    topic.start.set(at(1));
    // A cluster may forbid this. The partition is then like the others.
    match run.broker.delete_records(topic, &topic.start) {
        Ok(()) => topic.set_offsets(group, &[at(0)], SETTING_OFFSETS),
        Err(_) => Ok(()),
    }
}
