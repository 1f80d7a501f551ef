//! One program for every parser. `TARGET` chooses which, and scripts/fuzz runs it.

#![no_main]

#[path = "../src/allocator.rs"]
mod allocator;

use std::sync::LazyLock;

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("TARGET").expect("TARGET is set"));

libfuzzer_sys::fuzz_target!(|data: &[u8]| commitbench::fuzz::feed(&TARGET, data));
