//! What differs in meaning between two models.

mod align;
mod delta;
mod description;
mod divergence;
mod graph;
mod outputs;
mod policy;
#[cfg(test)]
mod properties;
mod report;
mod signatures;
mod snapshot;
mod weights;

use std::path::{Path, PathBuf};

pub use policy::{FailOn, Policy};
pub use report::{Category, Change, Diff, Kind};
pub use snapshot::{Snapshot, snapshot};

use crate::error::{Error, Result};
use crate::inspect::assets::Asset;
use crate::limits::READING_STACK_BYTES;
use crate::model::{Model, Selection};
use crate::source::{self, Source};
use description::Description;

/// How two models are compared.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What is tolerated, ignored and a failure.
    pub policy: Policy,
    /// Tags and a signature narrow the whole comparison; cuts and shapes apply to the run.
    pub selection: Selection,
    /// Also run both, and compare their outputs.
    pub run: Option<Run>,
}

/// The inputs on which two models are run.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// As `--feed` takes them. An input that is not fed is made from the seed.
    pub feeds: Vec<PathBuf>,
    pub seed: u64,
    pub platform: Option<String>,
}

/// One side of a comparison.
#[derive(Clone, Copy)]
pub enum Side<'a> {
    Model(&'a Model),
    Snapshot(&'a Snapshot),
}

impl<'a> From<&'a Model> for Side<'a> {
    fn from(model: &'a Model) -> Self {
        Self::Model(model)
    }
}

impl<'a> From<&'a Snapshot> for Side<'a> {
    fn from(snapshot: &'a Snapshot) -> Self {
        Self::Snapshot(snapshot)
    }
}

/// Whichever of the two a path holds.
pub enum Opened {
    Model(Model),
    Snapshot(Snapshot),
}

impl Opened {
    pub fn open(path: &Path, platform: Option<&str>, notes: &mut Vec<String>) -> Result<Self> {
        match source::open(path, notes)? {
            Source::Snapshot(file) => Snapshot::read(&file).map(Self::Snapshot),
            source => Model::from_source(path, source, platform, notes).map(Self::Model),
        }
    }

    pub fn side(&self) -> Side<'_> {
        match self {
            Self::Model(model) => model.into(),
            Self::Snapshot(snapshot) => snapshot.into(),
        }
    }
}

/// Says what changed from `a` to `b`, each a model or a snapshot.
pub fn diff<'m>(a: impl Into<Side<'m>>, b: impl Into<Side<'m>>, options: &Options) -> Result<Diff> {
    let (sides, policy) = ([a.into(), b.into()], &options.policy);
    // One side's graph is decoded while the other's weights are read.
    let (a, b) = std::thread::scope(|scope| {
        let other = std::thread::Builder::new().stack_size(READING_STACK_BYTES);
        let other = other.spawn_scoped(scope, || Description::of(sides[1]));
        let other = other.map_err(|error| Error::no_thread(&error, READING_STACK_BYTES))?;
        let a = Description::of(sides[0]);
        Ok::<_, Error>((a?, other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
    })?;
    let mut report = Diff::new(&a.path, &b.path, comparable(&a, &b, options)?);
    let mut changes = Vec::new();
    let pairs = match report.compared.contains(&Category::Signatures) {
        true => signatures::compare(&a, &b, &options.selection, &mut changes)?,
        false => Vec::new(),
    };
    if report.compared.contains(&Category::Weights) {
        let aligned: Vec<_> = pairs.iter().map(|pair| (pair, align::align([&a, &b], pair.flows))).collect();
        let pairing = weights::Pairing::new(&a, &b, &aligned);
        changes.extend(aligned.iter().flat_map(|(pair, alignment)| graph::changes(pair, alignment, &pairing)));
        changes.extend(pairing.changes(policy, &mut report)?);
    }
    if report.compared.contains(&Category::Assets) {
        changes.extend(asset_changes(&a.assets, &b.assets));
    }
    if let Some(run) = &options.run {
        let [Side::Model(first), Side::Model(second)] = sides else {
            return Err(error!(Usage, "a snapshot cannot be run").hint("give both models, or leave out --run"));
        };
        let runner = outputs::Runner::new([first, second], options, run)?;
        let outputs::Findings { differing, shows_nothing } = runner.compare(policy, &mut report.notes)?;
        if shows_nothing {
            if policy.fail_on.contains(&FailOn::Outputs) || !report.compared.contains(&Category::Weights) {
                let error = error!(Usage, "the run shows nothing: every output of both is empty or all NaN");
                return Err(error.hint("give inputs that lead to numbers, with --feed"));
            }
            report.compared.retain(|category| *category != Category::Outputs);
        }
        if differing.iter().any(|change| !policy.ignores(change)) {
            match divergence::first(&runner, [&a, &b], &pairs, options) {
                Ok(found) => report.divergence = found,
                Err(error) => report.notes.push(format!("cannot tell where they diverge: {}", error.message())),
            }
        }
        changes.extend(differing);
    }
    Ok(report.concluded(changes, policy))
}

/// The categories in which these two can be compared. It is an error to depend on any other.
fn comparable(a: &Description, b: &Description, options: &Options) -> Result<Vec<Category>> {
    let kinds = [a.kind.as_str(), b.kind.as_str()];
    let is_across_formats = kinds.iter().filter(|kind| **kind == "stablehlo").count() == 1;
    let mut compared = match kinds {
        _ if kinds.contains(&"checkpoint") => vec![Category::Weights],
        _ if is_across_formats && options.run.is_none() => {
            let error = error!(Usage, "a TensorFlow model and a StableHLO module have no graph or weights in common");
            return Err(error.hint("add --run to compare their outputs, or convert the model with tfconvert first"));
        }
        _ if is_across_formats => vec![Category::Signatures],
        _ => vec![Category::Signatures, Category::Graph, Category::Weights, Category::Assets],
    };
    compared.extend(options.run.as_ref().map(|_| Category::Outputs));
    let mut watched = options.policy.fail_on.iter().filter_map(|condition| condition.category());
    match watched.find(|category| !compared.contains(category)) {
        None => Ok(compared),
        Some(Category::Outputs) => Err(error!(Usage, "failing on outputs needs a run").hint("add --run")),
        Some(category) => Err(error!(Usage, "the {} of these two cannot be compared", category.name())
            .hint("leave it out of --fail-on, or give two models of one format")),
    }
}

fn asset_changes(a: &[Asset], b: &[Asset]) -> Vec<Change> {
    let find = |assets: &'_ [Asset], path: &str| assets.binary_search_by(|asset| asset.path.as_str().cmp(path)).ok();
    let change = |kind, asset: &Asset, detail| Change::new(Category::Assets, kind, &asset.path, detail);
    let mut changes = Vec::new();
    for old in a {
        changes.extend(match find(b, &old.path).map(|index| &b[index]) {
            None => Some(change(Kind::Removed, old, format!("{} bytes", old.bytes))),
            Some(new) if new == old => None,
            Some(new) => {
                Some(change(Kind::Changed, new, format!("other content, {} → {} bytes", old.bytes, new.bytes)))
            }
        });
    }
    let added = b.iter().filter(|new| find(a, &new.path).is_none());
    changes.extend(added.map(|new| change(Kind::Added, new, format!("{} bytes", new.bytes))));
    changes
}
