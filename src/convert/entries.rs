//! Converting the selected computation, or each signature.

use std::collections::BTreeSet;

use super::ConvertOptions;
use crate::error::{Note, Result};
use crate::lower::Form;
use crate::mlir::Version;
use crate::model::{Computation, Contents, Converted, Model, Program, Selection};
use crate::progress::Watcher;
use crate::quantize::{Quantization, Quantized, quantize};
use crate::{ir, passes};

/// One signature or function, converted.
pub struct Entry {
    /// What the output calls it.
    pub name: String,
    /// The TensorFlow computation that it came from, without the options that shape the module.
    pub source: Option<Computation>,
    /// Likewise, and for a module too, if it was differentiated.
    pub differentiated: Option<Computation>,
    pub converted: Converted,
    pub quantized: Option<Quantized>,
}

/// With `weights_apart`, variables become arguments after the inputs.
pub fn entries(
    model: &Model,
    selection: &Selection,
    options: &ConvertOptions,
    weights_apart: bool,
    watcher: &Watcher,
    notes: &mut Vec<Note>,
) -> Result<Vec<Entry>> {
    if options.all_signatures && selection.is_cut() {
        bail!(Usage, "inputs and outputs can be chosen for one signature, not for all");
    }
    options.refuse_conflicts()?;
    let mut sources =
        if options.all_signatures { model.select_all(selection)? } else { vec![model.select(selection)?] };
    let extensions = options.custom_ops.load()?;
    for source in &mut sources {
        source.use_extensions(extensions.clone());
        if let Some(gradients) = options.gradients {
            source.differentiate(gradients)?;
        }
    }
    let mut computations = sources.clone();
    for computation in &mut computations {
        computation.form =
            Form { consumer: options.consumer(), composites: options.composites, weights_apart, ..Form::default() };
    }
    if options.explicit_state {
        Computation::make_state_explicit(&mut computations)?;
    }
    let mut entries = vec![];
    for ((converted, quantized), source) in
        convert_all(model, &computations, options, watcher)?.into_iter().zip(sources)
    {
        let differentiated = options.gradients.map(|_| source.clone());
        let name = name_of(&source);
        entries.push(Entry {
            name,
            source: source.graph().is_some().then_some(source),
            differentiated,
            converted,
            quantized,
        });
    }
    let distinct: BTreeSet<&Note> = entries.iter().flat_map(|entry| &entry.converted.notes).collect();
    notes.extend(distinct.into_iter().cloned());
    Ok(entries)
}

pub(super) fn name_of(computation: &Computation) -> String {
    computation.name.clone().unwrap_or_else(|| "serving_default".into())
}

fn convert_all(
    model: &Model,
    computations: &[Computation],
    options: &ConvertOptions,
    watcher: &Watcher,
) -> Result<Vec<(Converted, Option<Quantized>)>> {
    if let Some(options) = &options.quantize {
        let all = quantize(computations, options, watcher).map_err(|error| error.in_file(&model.path))?;
        return Ok(all.into_iter().map(|(converted, quantized)| (converted, Some(quantized))).collect());
    }
    let convert = |computation: &Computation| match computation.convert() {
        Err(error) if options.all_signatures => {
            Err(error.context(format_args!("signature `{}`", name_of(computation))))
        }
        converted => Ok((converted?, None)),
    };
    model.checking_weights_ahead(|| computations.iter().map(convert).collect())
}

/// The reports of those that were quantized.
pub fn quantization(entries: &[Entry]) -> Vec<Quantization> {
    entries.iter().filter_map(|entry| Some(entry.quantized.as_ref()?.report.clone())).collect()
}

/// A StableHLO model with all its functions, names and attributes. Only running needs an entry singled out.
pub fn transcribe(model: &Model, target: Option<Version>, with_entry: bool) -> Result<Entry> {
    let Contents::StableHlo(module) = &model.contents else { bail!(Internal, "only StableHLO is transcribed") };
    model.refuse_host_parts()?;
    let module = ir::verify::module(module)
        .and_then(|()| passes::transcribe(module, target.map(Version::opset)))
        .map_err(|error| error.in_file(&model.path))?;
    let selected = with_entry.then(|| model.select(&Selection::default())).transpose()?;
    let original = selected.as_ref().map(Computation::source_program).transpose()?.flatten();
    let (entry, inputs) = selected.map(|computation| (computation.entry(), computation.inputs)).unwrap_or_default();
    let program = Program::new(module, &entry);
    let original = original.unwrap_or_else(|| program.clone());
    let converted = Converted { original, program, inputs, state: vec![], weights: vec![], notes: vec![] };
    Ok(Entry { name: entry, source: None, differentiated: None, converted, quantized: None })
}
