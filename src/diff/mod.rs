//! What differs in meaning between two models.

mod align;
mod both;
mod delta;
mod description;
mod divergence;
mod graph;
#[cfg(test)]
mod mutants;
mod outputs;
mod policy;
#[cfg(test)]
mod properties;
mod report;
mod signatures;
mod snapshot;
mod weights;

use std::path::Path;

pub use delta::Delta;
pub use policy::{FailOn, Policy};
pub use report::{Category, Change, Diff, Divergence, Kind, Layer};
pub use snapshot::{Snapshot, snapshot};

use crate::error::{Error, ErrorKind, Note, Result, Term};
use crate::inspect::assets::Asset;
use crate::limits::READING_STACK_BYTES;
use crate::model::{Model, Selection};
use crate::source::{self, Source};
use crate::tensor::files::Values;
use description::Description;

/// How two models are compared.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// What is tolerated, ignored and a failure.
    pub policy: Policy,
    /// Tags and a signature narrow the whole comparison; cuts and shapes apply to the run.
    pub selection: Selection,
    /// Also run both, and compare their outputs.
    pub run: Option<DiffInputs>,
}

/// The inputs on which two models are run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffInputs {
    /// An input that is not fed is made from the seed.
    pub feeds: Vec<Values>,
    /// Of those inputs.
    pub seed: u64,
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
    pub fn open(path: &Path, platform: Option<&str>, notes: &mut Vec<Note>) -> Result<Self> {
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
pub fn diff<'m>(a: impl Into<Side<'m>>, b: impl Into<Side<'m>>, options: &DiffOptions) -> Result<Diff> {
    let sides = [a.into(), b.into()];
    let [a, b] = describe(sides)?;
    let mut report = Diff::new(&a.path, &b.path, comparable(&a, &b, options)?);
    let mut changes = Vec::new();
    let pairs = match report.compared.contains(&Category::Signatures) {
        true => signatures::compare(&a, &b, &options.selection, &mut changes)?,
        false => Vec::new(),
    };
    if report.compared.contains(&Category::Weights) {
        let aligned: Vec<_> = pairs.iter().map(|pair| (pair, align::align([&a, &b].into(), pair.outlines))).collect();
        let pairing = weights::Pairing::new(&a, &b, &aligned);
        changes.extend(aligned.iter().flat_map(|(pair, alignment)| graph::changes(pair, alignment, &pairing)));
        changes.extend(pairing.changes(&options.policy, &mut report)?);
    }
    if report.compared.contains(&Category::Assets) {
        changes.extend(asset_changes(&a.assets, &b.assets));
    }
    if let Some(inputs) = &options.run {
        let runner = runner(sides, options, inputs)?;
        let differing = output_changes(&runner, &options.policy, &mut report)?;
        if differing.iter().any(|change| !options.policy.ignores(change)) {
            match divergence::first(&runner, [&a, &b], &pairs, options) {
                Ok(found) => report.divergence = found,
                Err(error) => report.notes.push(format!("cannot tell where they diverge: {}", error.message()).into()),
            }
        }
        changes.extend(differing);
    }
    Ok(report.concluded(changes, &options.policy))
}

/// One side's graph is decoded while the other's weights are read.
fn describe<'m>([a, b]: [Side<'m>; 2]) -> Result<[Description<'m>; 2]> {
    std::thread::scope(|scope| {
        let other = std::thread::Builder::new().stack_size(READING_STACK_BYTES);
        let other = other.spawn_scoped(scope, || Description::of(b));
        let other = other.map_err(|error| Error::no_thread(error, READING_STACK_BYTES))?;
        let own = Description::of(a);
        Ok([own?, other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?])
    })
}

fn runner(sides: [Side; 2], options: &DiffOptions, inputs: &DiffInputs) -> Result<outputs::Runner> {
    let [Side::Model(a), Side::Model(b)] = sides else {
        let error = error!(Usage, "a snapshot cannot be run");
        return Err(error.hint(wording!["give both models, or leave out ", Term::RunBoth]));
    };
    outputs::Runner::new([a, b], options, inputs)
}

/// Runs both. If that shows nothing, the outputs do not count as compared.
fn output_changes(runner: &outputs::Runner, policy: &Policy, report: &mut Diff) -> Result<Vec<Change>> {
    // A model that rejects its inputs leaves open whether the two differ.
    let findings = runner.compare(policy, &mut report.notes).map_err(|error| match error.kind() {
        ErrorKind::CheckFailed => {
            error.with_kind(ErrorKind::Usage).hint(wording!["give inputs that it accepts with ", Term::Feed])
        }
        _ => error,
    })?;
    if findings.shows_nothing {
        if policy.fail_on.contains(&FailOn::Outputs) || !report.compared.contains(&Category::Weights) {
            let error = error!(Usage, "the run shows nothing: every output of both is empty or all NaN");
            return Err(error.hint(wording!["give inputs that lead to numbers, with ", Term::Feed]));
        }
        report.compared.retain(|category| *category != Category::Outputs);
    }
    Ok(findings.differing)
}

/// The categories in which these two can be compared. It is an error to depend on any other.
fn comparable(a: &Description, b: &Description, options: &DiffOptions) -> Result<Vec<Category>> {
    let kinds = [a.kind.as_str(), b.kind.as_str()];
    let is_across_formats = kinds.iter().filter(|kind| **kind == "stablehlo").count() == 1;
    let mut compared = match kinds {
        _ if kinds.contains(&"checkpoint") => vec![Category::Weights],
        _ if is_across_formats && options.run.is_none() => {
            let error = error!(Usage, "a TensorFlow model and a StableHLO module have no graph or weights in common");
            return Err(error.hint(wording![
                "add ",
                Term::RunBoth,
                " to compare their outputs, or convert the model with ",
                Term::Convert,
                " first"
            ]));
        }
        _ if is_across_formats => vec![Category::Signatures],
        _ => vec![Category::Signatures, Category::Graph, Category::Weights, Category::Assets],
    };
    if options.run.is_some() {
        compared.push(Category::Outputs);
    }
    let mut watched = options.policy.fail_on.iter().filter_map(|condition| condition.category());
    match watched.find(|category| !compared.contains(category)) {
        None => Ok(compared),
        Some(Category::Outputs) => {
            Err(error!(Usage, "failing on outputs needs a run").hint(wording!["add ", Term::RunBoth]))
        }
        Some(category) => Err(error!(Usage, "the {} of these two cannot be compared", category.name()).hint(wording![
            "leave it out of ",
            Term::FailOn,
            ", or give two models of one format"
        ])),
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
