//! Verifying each entry of what was written.

use super::Entry;
use crate::error::Result;
use crate::model::{Model, Runner, Selection};
use crate::tensor::Tensor;
use crate::verify::{self, Trial, Verification, VerifyOptions, Written};

/// Under which names the written functions are found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// Those of the entries, as in a SavedModel or a merged module.
    ByEntry,
    /// The one that the converted module gave it.
    AsConverted,
}

pub fn verify_entries(
    model: &Model,
    selection: &Selection,
    entries: &[Entry],
    written: &Written,
    naming: Naming,
    options: &VerifyOptions,
) -> Result<Verification> {
    let fed_entry = if options.recordings.is_empty() { None } else { Some(selected_entry(model, selection, entries)?) };
    let mut evidence = Vec::new();
    for (position, entry) in entries.iter().enumerate() {
        let source = entry.source.as_ref();
        let recordings = if fed_entry == Some(position) { options.recordings.as_slice() } else { &[] };
        let function = if naming == Naming::ByEntry { &entry.name } else { &entry.converted.program.entry };
        let trial = on_the_samples(entry, written, function, options)?;
        let warmup = match source.and_then(|source| source.graph().zip(source.signature())) {
            Some((graph, signature)) if recordings.is_empty() && trial.is_none() => graph.warmup(signature)?,
            _ => None,
        };
        let differentiated = entry.differentiated.as_ref();
        let is_quantized = entry.quantized.is_some();
        let name = &entry.name;
        let request =
            verify::Request { name, source, differentiated, recordings, warmup, options, is_quantized, trial };
        let found = verify::check_artifact(written, function, &entry.converted, &request).map_err(|error| {
            if entries.len() > 1 { error.context(format_args!("signature `{}`", entry.name)) } else { error }
        })?;
        evidence.push(found);
    }
    Ok(Verification { evidence })
}

/// `None` unless the entry was quantized with samples.
fn on_the_samples(entry: &Entry, written: &Written, function: &str, options: &VerifyOptions) -> Result<Option<Trial>> {
    let Entry { quantized: Some(quantized), converted, .. } = entry else { return Ok(None) };
    let outputs = converted.program.ports()?.1;
    let mut runner = Runner::default();
    let run = &mut |inputs: &[Tensor]| written.run(function, &converted.inputs, &outputs, inputs, Some(&mut runner));
    quantized.trial(converted, run, options.max_error)
}

/// The position of the entry that the recordings are for: of several, the selected signature's.
fn selected_entry(model: &Model, selection: &Selection, entries: &[Entry]) -> Result<usize> {
    if entries.len() == 1 {
        return Ok(0);
    }
    let selected = model.select(&Selection { shapes: vec![], ..selection.clone() })?.name;
    let named = |name: &str| entries.iter().position(|entry| entry.name == name);
    // A SavedModel serves a module's `main` under the default name.
    let position = selected.and_then(|name| named(&name).or(named("serving_default")));
    position.ok_or_else(|| error!(Internal, "the selected signature was not converted"))
}
