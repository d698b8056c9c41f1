//! What differs in meaning between two models.

mod align;
mod assets;
mod both;
mod delta;
mod description;
mod features;
mod graph;
mod marked_graph;
#[cfg(test)]
mod mutants;
mod outputs;
mod policy;
mod ports;
#[cfg(test)]
mod properties;
mod remainder;
mod report;
mod scope;
mod signatures;
mod snapshot;
mod tables;
mod values;
mod weights;

use std::num::NonZero;
use std::path::{Path, PathBuf};

pub use delta::Delta;
pub use marked_graph::MarkedGraph;
pub use outputs::{OutputAgreement, Percentiles, WorstExample};
pub use policy::{DriftLimit, FailOn, Policy};
pub use report::{Category, Change, Diff, Divergence, Kind, Layer};
pub use snapshot::{Snapshot, snapshot};

use crate::error::{Error, Note, Result, Term};
use crate::limits::READING_STACK_BYTES;
use crate::model::{Model, Selection};
use crate::source::{self, Source};
use crate::tensor::files::Values;
use both::Both;
use description::Description;
use remainder::Sort;
use signatures::Common;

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
    /// Also make [`Diff::graph`], for the page. That imports the newer model.
    pub marks_graph: bool,
}

/// The inputs on which two models are run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffInputs {
    /// An input that is not fed is made from the seed.
    pub feeds: Vec<Values>,
    /// Of those inputs.
    pub seed: u64,
    /// Examples to run one after another, as [`crate::SamplesOptions::samples`]. The feeds are then shared by all.
    pub samples: Vec<PathBuf>,
    /// The examples that run at once, 64 by default.
    pub batch_size: Option<NonZero<usize>>,
}

impl DiffInputs {
    fn is_from_files(&self) -> bool {
        !self.feeds.is_empty() || !self.samples.is_empty()
    }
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
    let mut described = describe(Both { old: a.into(), new: b.into() })?;
    let compared = scope::comparable(described.as_ref(), options)?;
    let mut report = Diff::new(&described.old.path, &described.new.path, compared);
    scope::narrow(&mut described, options, &mut report.notes)?;
    let sides = described.as_ref();
    scope::note_gaps(sides, &report.compared, &mut report.notes);

    let mut changes = Vec::new();
    let mut common = Common::default();
    if report.compared.contains(&Category::Signatures) {
        common = signatures::compare(sides, &options.selection, &mut changes, &mut report.notes)?;
    }
    if report.compared.contains(&Category::Weights) {
        changes.extend(stored_changes(sides, &common, options, &mut report)?);
    }
    if let Some(inputs) = &options.run {
        changes.extend(outputs::changes(sides, &common.pairs, inputs, options, &mut report)?);
    }
    let has_several = sides.any(|side| side.parts.iter().any(|part| part.outlines.len() > 1));
    changes.iter_mut().for_each(|change| change.is_among_signatures = has_several);
    Ok(report.concluded(changes, &options.policy))
}

/// The two graphs are decoded side by side.
fn describe<'m>(sides: Both<Side<'m>>) -> Result<Both<Description<'m>>> {
    let of = |side| match side {
        Side::Model(model) => Description::unhashed(model),
        Side::Snapshot(snapshot) => Ok(snapshot.0.clone()),
    };
    let mut described = std::thread::scope(|scope| {
        let other = std::thread::Builder::new().stack_size(READING_STACK_BYTES);
        let other = other.spawn_scoped(scope, || of(sides.new));
        let other = other.map_err(|error| Error::no_thread(error, READING_STACK_BYTES))?;
        let old = of(sides.old);
        Both { old, new: other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) }.collect()
    })?;
    described.old.hash_weights(Some(&mut described.new))?;
    described.new.hash_weights(None)?;
    Ok(described)
}

/// The changes to the graph, the weights, the assets and the tables.
fn stored_changes(
    sides: Both<&Description>,
    common: &Common,
    options: &DiffOptions,
    report: &mut Diff,
) -> Result<Vec<Change>> {
    let aligned: Vec<_> = common.pairs.iter().map(|pair| (pair, align::align(sides, pair.outlines))).collect();
    let pairing = weights::Pairing::new(sides.old, sides.new, &aligned);
    let mut changes: Vec<_> = aligned.iter().flat_map(|(pair, nodes)| graph::changes(pair, nodes, &pairing)).collect();
    changes.extend(pairing.changes(&options.policy, report)?);
    if report.compared.contains(&Category::Graph) {
        changes.extend(remainder::changes(sides, &comparable_remainder(sides, options), &mut report.notes)?);
        changes.extend(assets::changes(sides));
    }
    let is_stored_alike = changes.is_empty();
    let compares_tables = report.compared.contains(&Category::Tables);
    for parts in common.parts.iter().filter(|_| compares_tables) {
        let own: Vec<_> = aligned.iter().filter(|(pair, _)| std::ptr::eq(pair.parts.new, parts.new)).collect();
        changes.extend(tables::changes(*parts, &own));
        let unloaded = parts.old.tables.iter().chain(&parts.new.tables).find(|table| table.size.is_none());
        if let Some(table) = unloaded.filter(|_| !is_stored_alike && options.policy.watches(Category::Tables)) {
            let error = error!(Unsupported, "the table `{}` cannot be loaded, so it may have changed", table.name);
            report.unanswered = Some(error.hint(wording!["leave tables out of ", Term::FailOn]));
        }
    }
    if options.marks_graph && report.compared.contains(&Category::Graph) {
        report.graph = marked_graph::marked_graph(sides.new, &aligned, &changes, options, &mut report.notes)?;
    }
    Ok(changes)
}

fn comparable_remainder(sides: Both<&Description>, options: &DiffOptions) -> Vec<Sort> {
    let Selection { tags, signature, .. } = &options.selection;
    let is_narrowed = options.policy.serving_only || tags.is_some() || signature.is_some();
    let is_one_kind = sides.map(|side| &side.kind).agree();
    let is_wanted = |sort: &Sort| sort.bears_on_serving() || (is_one_kind && !is_narrowed);
    Sort::ALL.into_iter().filter(|sort| is_wanted(sort) && !sides.any(|side| side.is_version_1())).collect()
}
