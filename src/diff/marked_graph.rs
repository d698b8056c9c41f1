//! The newer model's structure, with what was added, removed and changed.

use rustc_hash::FxHashMap;

use super::both::Partners;
use super::both::Which::{New, Old};
use super::description::Description;
use super::signatures::Pair;
use super::{Category, Change, DiffOptions, Kind};
use crate::error::{Note, Result};
use crate::inspect::outline::Step;
use crate::inspect::signatures::{BARE_GRAPH, DEFAULT_NAMES};
use crate::inspect::structure::{Assembly, Mark, Structure, WeightDetail};
use crate::model::Selection;

/// One computation of the newer model, as [`super::Diff::to_html`] draws it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MarkedGraph {
    /// What was assumed or could not be found out about it. The page shows them.
    pub notes: Vec<Note>,
    pub(crate) structure: Structure,
}

/// Draws the default signature, unless only others have changed ops.
pub fn marked_graph(
    new: &Description,
    aligned: &[(&Pair, Partners)],
    changes: &[Change],
    options: &DiffOptions,
    notes: &mut Vec<Note>,
) -> Result<Option<MarkedGraph>> {
    let Some(model) = new.model() else {
        notes.push("the page has no graph, since the newer side is a snapshot".into());
        return Ok(None);
    };
    let changes: Vec<&Change> = changes.iter().filter(|change| !options.policy.ignores(change)).collect();
    let edits_of =
        |pair: &Pair| Vec::from_iter(changes.iter().copied().filter(|own| own.signatures.contains(pair.name)));
    let precedence = |pair: &Pair| (edits_of(pair).is_empty(), !DEFAULT_NAMES.contains(&pair.name));
    let Some((pair, partners)) = aligned.iter().min_by_key(|(pair, _)| precedence(pair)) else { return Ok(None) };

    let is_signature = pair.signatures[1].is_some() && pair.name != BARE_GRAPH;
    let selection = Selection {
        tags: Some(pair.parts.new.tags.clone()).filter(|_| !new.is_module()),
        signature: is_signature.then(|| pair.name.to_owned()),
        ..Selection::default()
    };
    let mut assembly = Assembly::new(model, &selection, pair.outlines.new, &new.weights, WeightDetail::Statistics)?;
    let is_reported =
        |step: &Step| !options.policy.ignores(&Change::new(Category::Graph, Kind::Added, &step.name, String::new()));
    let steps = &pair.outlines.new.nodes;
    for added in partners.free(New).filter(|&step| is_reported(&steps[step])) {
        assembly.mark_step(added, steps[added].own_name(), Mark::Added, None);
    }
    let by_name: FxHashMap<&str, usize> = steps.iter().map(|step| step.name.as_str()).zip(0..).collect();
    // The marks say all there is to say of an edit that only adds or removes.
    let alters =
        |edit: &&Change| edit.category == Category::Graph && ![Kind::Added, Kind::Removed].contains(&edit.kind);
    for edit in edits_of(pair).into_iter().filter(alters) {
        if let Some(&step) = by_name.get(edit.name.as_str()) {
            assembly.mark_step(step, steps[step].own_name(), Mark::Changed, Some(&edit.detail));
        }
    }
    let of_weights = by_key(&changes, Category::Weights);
    assembly.mark_weights(|key| {
        of_weights.get(key).map(|change| format!("{} {}: {}", change.name, change.kind.name(), change.detail))
    });
    let of_tables = by_key(&changes, Category::Tables);
    for (position, step) in steps.iter().enumerate() {
        if let Some(change) = step.table.as_deref().and_then(|name| of_tables.get(name)) {
            assembly.mark_step(position, step.own_name(), Mark::Changed, Some(&change.detail));
        }
    }
    let old = pair.outlines.old;
    assembly.add_removed(old, |step| partners.of(Old, step), |step| is_reported(&old.nodes[step]));

    let mut structure = assembly.finish();
    structure.signature = Some(pair.name.to_owned());
    let scope = "the graph is of this one computation; the tables below have every change";
    let notes = [scope.into()].into_iter().chain(structure.notes.clone()).collect();
    Ok(Some(MarkedGraph { notes, structure }))
}

/// The changes to the weights or the tables that the newer model has, by their keys or else their names.
fn by_key<'c>(changes: &[&'c Change], category: Category) -> FxHashMap<&'c str, &'c Change> {
    let own = changes.iter().filter(|change| change.category == category && change.kind != Kind::Removed);
    own.map(|change| (change.key.as_deref().unwrap_or(&change.name), *change)).collect()
}
