//! What the instrument itself costs: recording one record, and checking a ledger.

// The module is compiled in here, so that the library need not export it.
#![allow(dead_code, unused_imports, unused_macros)]

mod plots;

#[path = "../src/analyse/records/mod.rs"]
mod records;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput};

use commitbench_core::event::Event;
use commitbench_core::ledger::Ledger;
use commitbench_core::record::RecordId;
use records::{FaultMark, Partition};

const RECORDS: u64 = 4_000_000;
const PARTITIONS: u32 = 8;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct Counting;

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Fills a new ledger, so that its page faults are part of the time.
fn record() -> (Ledger, Duration) {
    let dir = tempfile::tempdir().expect("TMPDIR is writable");
    let path = dir.path().join("ledger");
    // The supervisor makes it, and a worker opens it.
    let ledger = Ledger::create(&path, RECORDS)
        .and_then(|_| Ledger::open(&path))
        .expect("the ledger was made");
    let (allocations, started) = (ALLOCATIONS.load(Relaxed), Instant::now());
    for index in 0..RECORDS {
        ledger.append(Event::Handled(black_box(RecordId::nth(index, PARTITIONS))));
    }
    let took = started.elapsed();
    assert_eq!(
        ALLOCATIONS.load(Relaxed),
        allocations,
        "recording allocated"
    );
    (ledger, took)
}

fn main() {
    plots::provide_a_font();
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_secs(1))
        .configure_from_args();
    let mut group = criterion.benchmark_group("instrument");
    group
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::Elements(RECORDS));
    group.bench_function("record", |b| {
        b.iter_custom(|ledgers| (0..ledgers).map(|_| record().1).sum())
    });

    let (ledger, _) = record();
    let partitions = vec![
        Partition {
            produced: RECORDS / u64::from(PARTITIONS),
            ..Partition::default()
        };
        PARTITIONS as usize
    ];
    let faults: Vec<FaultMark> = ledger
        .entries()
        .step_by(500_000)
        .map(|entry| FaultMark {
            at: entry.at,
            ..FaultMark::default()
        })
        .collect();
    group.bench_function("check", |b| {
        b.iter(|| {
            assert_eq!(
                records::check(&partitions, [ledger.entries()], &faults).distinct,
                RECORDS
            )
        })
    });
    group.finish();
    criterion.final_summary();
}
