//! The flags of `tfinspect diff` that make its policy.

use std::path::PathBuf;

use super::failure::Result;
use crate::api::{DriftLimit, FailOn, Policy, Tolerance};

#[derive(clap::Args)]
#[command(next_help_heading = "Policy")]
pub struct PolicyFlags {
    /// A YAML file with these flags as its fields. Flags override it, and --ignore adds to it
    #[arg(long = "policy", value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// The changes that give status 1: breaking, nonfinite, signatures, graph, weights, assets, tables, outputs, any, never [default: any]
    #[arg(long, value_delimiter = ',', value_name = "WHAT,..")]
    fail_on: Vec<FailOn>,
    /// Fail if a weight's relative change is over R; with a pattern, for the weights that it names; repeatable
    #[arg(long, value_name = "[PATTERN=]R")]
    max_drift: Vec<DriftLimit>,
    /// Fail if an output has the same argmax, or value, on less than this share of the examples
    #[arg(long, value_name = "F", value_parser = Policy::parse_share)]
    min_agreement: Option<f64>,
    /// Leave out what no signature reads: optimizer slots, metrics, unused seeds, other functions
    #[arg(long)]
    serving_only: bool,
    /// Leave out changes whose name or key contains this; with `*` or `?`, matches it whole; repeatable
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<String>,
    /// Absolute tolerance [default: 0 for weights; by dtype for outputs]
    #[arg(long, value_name = "A", value_parser = Tolerance::parse)]
    atol: Option<f64>,
    /// Relative tolerance [default: 0 for weights; by dtype for outputs]
    #[arg(long, value_name = "R", value_parser = Tolerance::parse)]
    rtol: Option<f64>,
    /// --atol for weights alone
    #[arg(long, value_name = "A", value_parser = Tolerance::parse)]
    weight_atol: Option<f64>,
    /// --rtol for weights alone
    #[arg(long, value_name = "R", value_parser = Tolerance::parse)]
    weight_rtol: Option<f64>,
    /// --atol for outputs alone
    #[arg(long, value_name = "A", value_parser = Tolerance::parse)]
    output_atol: Option<f64>,
    /// --rtol for outputs alone
    #[arg(long, value_name = "R", value_parser = Tolerance::parse)]
    output_rtol: Option<f64>,
}

impl PolicyFlags {
    /// The policy file, with the flags over it.
    pub fn policy(&self) -> Result<Policy> {
        let mut flags = Policy::default();
        flags.fail_on = self.fail_on.clone();
        flags.max_drift = self.max_drift.clone();
        flags.min_agreement = self.min_agreement;
        flags.serving_only = self.serving_only;
        flags.ignore = self.ignore.clone();
        flags.atol = self.atol;
        flags.rtol = self.rtol;
        flags.weight_atol = self.weight_atol;
        flags.weight_rtol = self.weight_rtol;
        flags.output_atol = self.output_atol;
        flags.output_rtol = self.output_rtol;
        Ok(self.file.as_deref().map(Policy::read).transpose()?.unwrap_or_default().overridden_by(flags))
    }
}
