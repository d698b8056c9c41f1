//! What two sides can be compared in, and narrowing both to that.

use rustc_hash::FxHashSet;

use super::both::{Both, Which};
use super::description::Description;
use super::{Category, DiffOptions};
use crate::error::{Note, Result, Term};
use crate::inspect::outline::{ASSET, RESTORED_BY_OPS, SAVED_AS, Step};
use crate::tf::{TableKind, VARIABLE_OPS};

/// The categories in which these two can be compared. It is an error to depend on any other.
pub fn comparable(sides: Both<&Description>, options: &DiffOptions) -> Result<Vec<Category>> {
    let is_across_formats = !sides.map(Description::is_module).agree();
    // The tables of a split folder are constants among others.
    let hides_tables = |side: &&Description| side.is_version_1() || (side.is_module() && !side.assets.is_empty());
    let mut compared = vec![Category::Signatures, Category::Graph, Category::Weights, Category::Assets];
    if sides.any(|side| side.is_checkpoint()) {
        compared = vec![Category::Weights];
    } else if is_across_formats && options.run.is_none() {
        let error = error!(Usage, "a TensorFlow model and a StableHLO module have no graph or weights in common");
        let advice = " to compare their outputs, or convert the model with ";
        return Err(error.hint(wording!["add ", Term::RunBoth, advice, Term::Convert, " first"]));
    } else if is_across_formats {
        compared = vec![Category::Signatures];
    } else if !sides.any(hides_tables) {
        compared.push(Category::Tables);
    }
    if options.run.is_some() {
        compared.push(Category::Outputs);
    }
    let Some((category, term)) = options.policy.watched().find(|(category, _)| !compared.contains(category)) else {
        return Ok(compared);
    };
    let error = error!(Usage, "the {} of these two cannot be compared", category.name());
    Err(match category {
        Category::Outputs => error!(Usage, "failing on outputs needs a run").hint(wording!["add ", Term::RunBoth]),
        Category::Tables if sides.any(|side| side.is_version_1()) => {
            error.hint(wording!["version 1 of snapshots has none; write it again with ", Term::Snapshot])
        }
        Category::Tables if sides.map(Description::is_module).agree() && !sides.any(|side| side.is_checkpoint()) => {
            error.hint("give the models that were split")
        }
        _ => error.hint(wording!["leave it out of ", term, ", or give two models of one format"]),
    })
}

/// Takes out of both what one of them cannot know, and what the policy leaves out.
pub fn narrow(sides: &mut Both<Description>, options: &DiffOptions, notes: &mut Vec<Note>) -> Result<()> {
    let has_version_1 = sides.any(Description::is_version_1);
    if has_version_1 && !sides.any(Description::is_checkpoint) {
        let lacks = "version 1 of snapshots lacks tables, features, exported functions and some attributes, so those are \
                     not compared; write it again with ";
        notes.push(wording![lacks, Term::Snapshot].into());
        Which::EACH.into_iter().for_each(|side| as_in_version_1(&mut sides[side]));
    }
    if !options.policy.serving_only {
        return Ok(());
    }
    if sides.any(Description::is_checkpoint) {
        let error = error!(Usage, "a checkpoint does not say which of its weights are served");
        return Err(error.hint(wording!["give two models, or leave out ", Term::ServingOnly]));
    }
    for side in Which::EACH {
        let outlines = sides[side].parts.iter_mut().flat_map(|part| part.outlines.values_mut());
        outlines.for_each(|outline| outline.reduce_to_serving());
    }
    let keeps_weights = sides.any(|side| side.steps().any(|step| has_unknown_weights(step, has_version_1)));
    if keeps_weights {
        notes.push("it is not known which weights some variable or table is restored from, so all are compared".into());
    }
    Which::EACH.into_iter().for_each(|side| drop_unserved(&mut sides[side], keeps_weights));
    Ok(())
}

fn as_in_version_1(side: &mut Description) {
    for part in &mut side.parts {
        part.outlines.values_mut().for_each(|outline| outline.reduce_to_version_1());
        part.signatures
            .values_mut()
            .flat_map(|signature| signature.inputs.values_mut())
            .for_each(|spec| spec.features.clear());
        part.tables.clear();
    }
    let used = side.used_keys();
    side.retain_weights(|record| !record.constant || used.contains(&record.key));
}

fn has_unknown_weights(step: &Step, is_version_1: bool) -> bool {
    let may_be_saved =
        VARIABLE_OPS.contains(&&*step.op) || TableKind::of(&step.op).is_some_and(|kind| kind != TableKind::Fixed);
    step.detail(RESTORED_BY_OPS).is_some() || (is_version_1 && may_be_saved && step.weight.is_none())
}

/// Keeps the tables, weights and assets that some node stands for.
fn drop_unserved(side: &mut Description, keeps_weights: bool) {
    // A function that is no signature does not say which nodes its captures are.
    if side.parts.iter().any(|part| part.signatures.is_empty()) {
        return;
    }
    let mut keys = side.used_keys();
    keys.extend(side.steps().filter_map(|step| step.detail(SAVED_AS)).map(str::to_owned));
    for part in &mut side.parts {
        let steps = part.outlines.values().flat_map(|outline| &outline.nodes);
        let names: FxHashSet<&String> = steps.filter_map(|step| step.table.as_ref()).collect();
        part.tables.retain(|table| names.contains(&table.name));
        keys.extend(part.tables.iter().flat_map(|table| table.stored_in.clone()));
    }
    side.retain_weights(|record| keeps_weights || keys.contains(&record.key));
    if !side.is_module() {
        let files = side.steps().filter(|step| step.op == ASSET).filter_map(|step| step.attrs.get("file"));
        let paths: FxHashSet<String> = files.map(|file| crate::tf::MetaGraph::asset_path(file)).collect();
        side.assets.retain(|asset| paths.contains(&asset.path));
    }
}

/// Names what the sides hold, or refer to, that cannot be compared.
pub fn note_gaps(sides: Both<&Description>, compared: &[Category], notes: &mut Vec<Note>) {
    if sides.any(|side| side.is_checkpoint()) && sides.any(|side| !side.is_checkpoint()) {
        notes.push("one side is a checkpoint, so only the weights of the other are compared".into());
    }
    for side in [sides.old, sides.new].into_iter().filter(|_| compared.contains(&Category::Graph)) {
        let absent: FxHashSet<_> = side
            .steps()
            .filter(|step| side.weight_of(step).is_none())
            .filter_map(|step| step.weight.as_ref())
            .collect();
        if !absent.is_empty() {
            let variables = crate::text::plural(absent.len(), "variable");
            notes.push(Note::warning(format!(
                "{} has no saved values for {variables}, so those are not compared",
                side.path
            )));
        }
        for table in side.parts.iter().flat_map(|part| &part.tables).filter(|table| table.size.is_none()) {
            let cause = table.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            let text = format!(
                "the table `{}` of {} cannot be loaded, so its keys are not compared{cause}",
                table.name, side.path
            );
            notes.push(Note::warning(text));
        }
    }
}
