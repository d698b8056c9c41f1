//! What a verification runs, and how closely it compares.

use std::time::Duration;

use super::Tolerance;
use crate::tensor::files::Values;

/// The inputs of one run, and the outputs that the original framework gave for them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Recording {
    /// The inputs. Without `expect`, those that are missing are made up.
    pub feeds: Vec<Values>,
    /// The outputs. They need not cover all.
    pub expect: Option<Values>,
}

impl Recording {
    /// Inputs with their outputs.
    pub fn new(feed: impl Into<Values>, expect: impl Into<Values>) -> Self {
        Self { feeds: vec![feed.into()], expect: Some(expect.into()) }
    }
}

/// How a written module is checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// For the selected signature. Without any, the model's warm-up requests are used, or else random inputs.
    pub recordings: Vec<Recording>,
    /// Of random inputs.
    pub seed: u64,
    /// How far an output may be from what is expected.
    pub tolerance: Tolerance,
    /// Takes the tolerance's place for a quantized module: the norm of an output's error may be this share of its own
    /// norm, 0.05 by default. Of an output of integers, this share may differ.
    pub max_error: f64,
    /// After this long, 10 s by default, random inputs of the larger sizes are not tried. A detector's work may grow
    /// steeply while its outputs stay empty.
    pub patience: Duration,
}

impl Default for VerifyOptions {
    fn default() -> Self {
        let patience = Duration::from_secs(10);
        Self { recordings: vec![], seed: 0, tolerance: Tolerance::default(), max_error: 0.05, patience }
    }
}
