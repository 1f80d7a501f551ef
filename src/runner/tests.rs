use anyhow::Result;

use super::Runner;
use crate::driver::tests::fake::Fake;
use crate::model::job::Job;
use crate::model::spec::TrialSpec;
use commitbench_core::event::Event::{self, *};
use commitbench_core::os::clock;
use commitbench_core::produced::ProducedRecords;
use commitbench_core::record::{Position, RecordId, Sample};
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::observer::Observer;

const ASSIGNED: Event = Assigned { partition: 0 };

fn handled(sequence: u64) -> Event {
    Handled(RecordId {
        partition: 0,
        sequence,
    })
}

/// Forms a group of one on 3 records, with the broker at `committed`, and hands it to `steps`.
fn run<T>(
    fake: Fake,
    committed: i64,
    steps: impl FnOnce(Runner) -> Result<T>,
) -> Result<T, String> {
    let (mut spec, dir) = (TrialSpec::example(), tempfile::tempdir().unwrap());
    spec.stall_timeout = HumanDuration::millis(200);
    (spec.workload.duration, spec.workload.grace_period) = (None, HumanDuration::millis(5));
    let observer = Observer::reading(move || {
        let committed = [Position {
            partition: 0,
            offset: committed,
        }]
        .into_iter()
        .collect();
        Some(Sample {
            asked_at: clock::now(),
            committed,
            ..Sample::default()
        })
    });
    let (job, produced) = (
        Job::new(spec.clone(), dir.path()),
        ProducedRecords::empty(1).with(
            (0..3).map(|index| RecordId::nth(index, 1)),
            &Default::default(),
        ),
    );
    let effects = super::built_in_outputs(&job);
    let mut runner =
        Runner::new(&spec, job, &fake, produced, || Ok(observer), effects, None).unwrap();
    runner
        .start_group()
        .and_then(|()| steps(runner))
        .map_err(|error| error.to_string())
}

fn fake(scripts: &[&[Event]], on_term: Option<i32>) -> Fake {
    let scripts = scripts.iter().map(|script| script.to_vec()).collect();
    Fake {
        scripts,
        on_term,
        ..Fake::default()
    }
}

#[test]
fn a_trial_ends_when_nothing_more_will_come_and_otherwise_stalls() {
    let end = |script: &[Event], committed| {
        run(fake(&[script], Some(0)), committed, |mut runner| {
            runner.await_last_record()
        })
    };
    assert_eq!(end(&[ASSIGNED, handled(0), handled(2)], 0), Ok(()));
    assert_eq!(
        end(&[ASSIGNED, handled(0), AtEnd { partition: 0 }], 0),
        Ok(())
    );
    assert_eq!(end(&[ASSIGNED, handled(0)], 3), Ok(()));
    assert!(
        end(&[ASSIGNED, handled(0)], 2)
            .unwrap_err()
            .contains("the last record")
    );
    assert!(end(&[], 3).unwrap_err().contains("the group to form"));
}

#[test]
fn a_crash_is_over_only_when_the_replay_has_caught_up() {
    let after = |replacement: &[Event]| {
        let scripts = [&[ASSIGNED, handled(0), handled(1)], replacement];
        run(fake(&scripts, Some(0)), 0, |mut runner| {
            runner
                .kill(0)
                .and_then(|()| runner.replace(0))
                .and_then(|()| runner.observe())?;
            let group = &runner.group;
            Ok([
                group.is_settled(),
                group.has_recovered(),
                group.catching_up()(group),
            ])
        })
    };
    assert_eq!(after(&[]), Ok([false; 3]));
    assert_eq!(after(&[ASSIGNED]), Ok([true, false, false]));
    assert_eq!(after(&[ASSIGNED, handled(0)]), Ok([true, true, false]));
    assert_eq!(after(&[ASSIGNED, handled(0), handled(1)]), Ok([true; 3]));
}

#[test]
fn a_close_that_hangs_is_killed_and_one_that_fails_ends_the_trial() {
    let overdue = |on_term| {
        run(fake(&[&[ASSIGNED]], on_term), 0, |mut runner| {
            runner
                .stop_group()
                .map(|()| runner.into_history().workers[0].overdue)
        })
    };
    assert_eq!([overdue(Some(0)), overdue(None)], [Ok(false), Ok(true)]);
    assert!(
        overdue(Some(libc::SIGSEGV))
            .unwrap_err()
            .contains("failed while closing")
    );
}
