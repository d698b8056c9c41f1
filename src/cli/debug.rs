//! The flags of `tfinspect run` that look inside a TensorFlow graph, and their reports.

use std::num::NonZero;
use std::path::PathBuf;

use super::{render, table};
use crate::api::report::{Bisection, TensorStats};
use crate::api::text::escaped;

#[derive(clap::Args)]
#[command(next_help_heading = "Looking inside a TensorFlow graph")]
pub struct DebugFlags {
    /// Also write the tensors of the nodes whose names match; `*` and `?` are wildcards; repeatable
    #[arg(long, value_name = "PATTERN", requires = "output")]
    pub dump: Vec<String>,
    /// Name the first node whose value differs from these recorded intermediates
    #[arg(long, value_name = "RECORDED.npz", conflicts_with = "dump")]
    pub bisect: Option<PathBuf>,
    /// Fail at the first node that makes a NaN or an infinity
    #[arg(long)]
    pub trap_nan: bool,
    /// Report each tensor's range and histogram; a pattern narrows them down
    #[arg(long, value_name = "PATTERN", num_args = 0..=1, require_equals = true, default_missing_value = "*",
        conflicts_with_all = ["dump", "bisect", "output", "expect", "repeat", "profile"])]
    pub stats: Option<String>,
    /// For --stats: the bins of each histogram
    #[arg(long, value_name = "N", default_value = "128", requires = "stats")]
    pub bins: NonZero<u16>,
}

pub fn describe_bisection(bisection: &Bisection) -> String {
    let Bisection { agreeing, compared, first_mismatch, .. } = bisection;
    let Some(mismatch) = first_mismatch else { return format!("all {compared} recorded tensors match\n") };
    let mut lines = vec![
        format!(
            "{agreeing} of {compared} recorded tensors match before the first mismatch, which is a {} node:",
            mismatch.op
        ),
        format!("  {}", mismatch.comparison),
    ];
    lines.extend(mismatch.max_abs_error.map(|error| format!("  the largest error is {error:.3e}")));
    let state = |matches: Option<bool>| if matches == Some(true) { "matches" } else { "not recorded" };
    lines.extend(mismatch.inputs.iter().map(|input| format!("  input {}: {}", input.tensor, state(input.matches))));
    lines.iter().map(|line| escaped(line) + "\n").collect()
}

pub fn describe_stats(rows: &[TensorStats]) -> String {
    const WIDTH: usize = 16;
    let row = |stats: &TensorStats| {
        let sums: Vec<u64> = stats
            .histogram
            .chunks(stats.histogram.len().div_ceil(WIDTH).max(1))
            .map(|bins| bins.iter().sum())
            .collect();
        let [min, max] = [stats.min, stats.max].map(|end| end.map_or(String::new(), |end| (end as f32).to_string()));
        [stats.tensor.clone(), min, max, stats.non_finite.to_string(), render::bars(&sums)]
    };
    table::table(["tensor", "min", "max", "NaN/Inf", "histogram"], rows.iter().map(row))
}
