//! Seeded reviews in which the model, GitHub, the process and the disk all fail, with the
//! invariants of ARCHITECTURE.md asserted after every run.
//!
//! `FAULT_SEEDS=0..500 cargo test --test cli faults -- --nocapture` runs those seeds and prints
//! counts. A seed fixes the repository and the faults, but not the order of concurrent requests.

mod audit;
mod habits;
mod invariants;
mod local;
mod model;
mod process;
mod project;
mod pull_request;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;

use fastrand::Rng;
use parking_lot::Mutex;
use rayon::prelude::*;

/// Much of a run is spent waiting.
const SEEDS_AT_ONCE: usize = 12;

static COUNTS: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

#[test]
fn no_fault_breaks_an_invariant() {
    run_seeds(&[local::story, pull_request::story, audit::story]);
}

#[test]
#[ignore = "needs claude"]
fn no_fault_breaks_an_invariant_on_claude_code() {
    run_seeds(&[local::story_on_claude_code]);
}

/// In this story, a run rejects a published candidate and is killed, and then the file changes.
#[test]
fn a_rejection_that_was_never_published_is_not_lost() {
    audit::story(&mut Rng::with_seed(296));
}

/// In this story, the model is known to think for longer than the budget allows any finder.
#[test]
fn the_cache_is_not_warmed_for_finders_that_cannot_start() {
    local::story(&mut Rng::with_seed(297));
}

fn run_seeds(stories: &[fn(&mut Rng)]) {
    let survives = |seed: u64| {
        let story = stories[seed as usize % stories.len()];
        let thread = std::thread::Builder::new().name(format!("seed {seed}"));
        let story = move || catch_unwind(|| story(&mut Rng::with_seed(seed))).is_ok();
        thread.spawn(story).unwrap().join().unwrap()
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(SEEDS_AT_ONCE).build().unwrap();
    let mut failed: Vec<u64> =
        pool.install(|| seeds().par_bridge().filter(|seed| !survives(*seed)).collect());
    failed.sort();
    #[allow(clippy::print_stdout)]
    for (what, times) in COUNTS.lock().iter() {
        println!("{times:6} {what}");
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

fn seeds() -> Range<u64> {
    let range = std::env::var("FAULT_SEEDS").unwrap_or("0..9".into());
    let (first, end) = range.split_once("..").expect("FAULT_SEEDS is a range, such as 0..500");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Counts something that really happened, as opposed to one that was only armed.
fn count(what: impl Into<String>) {
    *COUNTS.lock().entry(what.into()).or_default() += 1;
}

fn one_in(random: &mut Rng, times: u32) -> bool {
    random.u32(..times) == 0
}

fn word(random: &mut Rng) -> String {
    (0..7).map(|_| random.lowercase()).collect()
}
