//! The flags of `tfinspect run` that look inside a TensorFlow graph, and their reports.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use wildmatch::WildMatch;

use super::render;
use super::terminal;
use crate::error::Result;
use crate::lower::Taps;
use crate::model::Computation;
use crate::source::{self, File};
use crate::tensor::{Tensor, files};
use crate::verify::{Bisection, TensorStats};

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
    trap_nan: bool,
    /// Report each tensor's range and histogram; a pattern narrows them down
    #[arg(long, value_name = "PATTERN", num_args = 0..=1, require_equals = true, default_missing_value = "*",
        conflicts_with_all = ["dump", "bisect", "output", "expect", "repeat", "profile"])]
    pub stats: Option<String>,
    /// For --stats: files of inputs, or folders of them, with one run for each
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "stats")]
    samples: Vec<PathBuf>,
    /// For --stats: the bins of each histogram
    #[arg(long, value_name = "N", default_value = "128", requires = "stats")]
    pub bins: NonZero<u16>,
}

/// A pattern may name the tensor, or its node.
pub fn matching(patterns: &[String]) -> Taps {
    let patterns: Vec<WildMatch> = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
    Arc::new(move |tensor| {
        let node = tensor.rsplit_once(':').map_or(tensor, |(node, _)| node);
        patterns.iter().any(|pattern| pattern.matches(tensor) || pattern.matches(node))
    })
}

impl DebugFlags {
    /// Asks the computation for what these flags need. Gives the recorded intermediates, if any.
    pub fn apply(&self, computation: &mut Computation) -> Result<BTreeMap<String, Tensor>> {
        let patterns: Vec<String> = self.dump.iter().chain(&self.stats).cloned().collect();
        if computation.graph().is_none() && (self.trap_nan || self.bisect.is_some() || !patterns.is_empty()) {
            let error =
                error!(Usage, "--dump, --bisect, --trap-nan and --stats follow the nodes of a TensorFlow graph");
            return Err(error.hint("run the model that this module was converted from"));
        }
        computation.options.trap_nan = self.trap_nan;
        computation.options.taps = (!patterns.is_empty()).then(|| matching(&patterns));
        let Some(path) = &self.bisect else { return Ok(BTreeMap::new()) };
        let recorded: BTreeMap<String, Tensor> =
            files::read_named(&source::decompressed(File::open(path)?)?)?.into_iter().collect();
        let known = recorded.clone();
        computation.options.taps =
            Some(Arc::new(move |name| known.contains_key(name) || known.contains_key(name.trim_end_matches(":0"))));
        Ok(recorded)
    }

    /// The extra `--feed` of each run; one run with none if there are no samples.
    pub fn samples(&self) -> Result<Vec<Option<PathBuf>>> {
        let mut paths = vec![];
        for path in &self.samples {
            let mut inside: Vec<PathBuf> = match path.read_dir() {
                Ok(entries) => entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?,
                Err(_) => vec![path.clone()],
            };
            inside.retain(|file| {
                file == path
                    || (file.is_file() && !file.file_name().unwrap_or_default().to_string_lossy().starts_with('.'))
            });
            if inside.is_empty() {
                return Err(error!(Usage, "the folder holds no samples").in_file(path));
            }
            inside.sort();
            paths.extend(inside.into_iter().map(Some));
        }
        Ok(if paths.is_empty() { vec![None] } else { paths })
    }
}

pub fn describe_bisection(bisection: &Bisection) -> String {
    let Bisection { agreeing, compared, first_mismatch } = bisection;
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
    lines.iter().map(|line| terminal::escaped(line) + "\n").collect()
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
    render::table(["tensor", "min", "max", "NaN/Inf", "histogram"], rows.iter().map(row))
}
