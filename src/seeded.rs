//! The settings that all property tests share.

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, so a failure needs no file to repeat it.
pub fn seeded(cases: u32, seed: u64) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}
