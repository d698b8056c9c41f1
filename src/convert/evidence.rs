//! Verifying each entry of what was written.

use super::Entry;
use crate::error::Result;
use crate::model::{Model, Selection};
use crate::verify::{self, Verification, VerifyOptions, Written};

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
        let warmup = match source.and_then(|source| source.graph().zip(source.signature())) {
            Some((graph, signature)) if recordings.is_empty() => graph.warmup(signature)?,
            _ => None,
        };
        let differentiated = entry.differentiated.as_ref();
        let request = verify::Request { name: &entry.name, source, differentiated, recordings, warmup, options };
        let function = if naming == Naming::ByEntry { &entry.name } else { &entry.converted.program.entry };
        let found = verify::check_artifact(written, function, &entry.converted, &request).map_err(|error| {
            if entries.len() > 1 { error.context(format_args!("signature `{}`", entry.name)) } else { error }
        })?;
        evidence.push(found);
    }
    Ok(Verification { evidence })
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
