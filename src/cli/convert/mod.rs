//! `tfconvert`.

mod args;
mod evidence;

use std::io::Write;
use std::path::Path;

pub use args::Args;
use args::{State, Target};
use evidence::{conclude, gather_evidence};

use super::Answer;
use super::progress::Progress;
use super::terminal;
use crate::error::Result;
use crate::export::{self, Entry, SAVED_MODEL_FILES, Weights};
use crate::ir::Module;
use crate::mlir;
use crate::model::{Computation, Contents, Model};
use crate::passes::Consumer;
use crate::source::{FolderOutput, Output, extension};
use crate::tensor::Tensor;
use crate::tensor::files::{self, Format};
use crate::verify::Written;

pub fn run(args: &Args) -> Result<Answer> {
    let target = args.target()?;
    let model = args.model.open_for(&args.selection)?;
    match target {
        Target::Stablehlo | Target::StablehloBytecode => to_module(args, target, &model),
        Target::Savedmodel => to_saved_model(args, &model),
        Target::Safetensors | Target::Npz => {
            let mut output = start(args, args.path())?;
            let tags = args.selection.selection().tags;
            let weights = terminal::with_notes(|notes| export::weights_to_write(&model, tags.as_deref(), notes))?;
            write_tensors(
                if target == Target::Npz { Format::Npz } else { Format::Safetensors },
                &weights.tensors,
                &mut output,
            )?;
            output.commit().map(|()| Answer::Yes)
        }
    }
}

fn start(args: &Args, path: Option<&Path>) -> Result<Output> {
    let mut output = path.map_or_else(Output::for_stdout, |path| Output::create(path, &args.input_files()))?;
    output.syncs = args.sync;
    Ok(output)
}

fn write_tensors(format: Format, tensors: &[(String, Tensor)], output: &mut Output) -> Result<()> {
    let named: Vec<_> = tensors.iter().map(|(name, value)| (&**name, value)).collect();
    terminal::with_notes(|notes| {
        output.write(|out| files::write(format, &named, &mut Progress::writing().counting(out), notes))
    })
}

fn to_module(args: &Args, target: Target, model: &Model) -> Result<Answer> {
    let mut output = start(args, args.path())?;
    let mut weights_output = args.weights.as_deref().map(|path| start(args, Some(path))).transpose()?;
    if weights_output.as_ref().is_some_and(|weights| weights.collides_with(&output)) {
        return Err(error!(Usage, "the module and the weights need a file each").hint("give --weights another path"));
    }
    let is_transcribed = matches!(model.contents, Contents::StableHlo(_)) && !args.rewrites();
    let mut entries = if is_transcribed {
        vec![export::transcribe(model, args.target_version, args.verify)?]
    } else {
        convert(args, target, model)?
    };
    if let (Some(output), Some(path)) = (&mut weights_output, &args.weights) {
        let mut weights = Weights::default();
        entries.iter().for_each(|entry| weights.add_state(&entry.converted));
        entries.iter_mut().for_each(|entry| drop(weights.separate(&mut entry.converted)));
        write_tensors(
            if extension(path) == "npz" { Format::Npz } else { Format::Safetensors },
            &weights.tensors,
            output,
        )?;
    }
    let merged = args.all_signatures.then(|| export::merge(&entries));
    let module = merged.as_ref().unwrap_or(&entries[0].converted.program.module);
    output.write(|out| write_module(args, target, module, &mut Progress::writing().counting(out)))?;

    let read_back = || {
        let weights = weights_output.as_ref().map(|output| files::read_named(&output.read_back()?)).transpose()?;
        Written::module(&output.read_back()?.data, weights.unwrap_or_default())
    };
    let evidence = gather_evidence(args, model, &entries, args.all_signatures, read_back)?;
    conclude(args, evidence, || weights_output.into_iter().chain([output]).try_for_each(Output::commit))
}

fn write_module(args: &Args, target: Target, module: &Module, out: &mut dyn Write) -> Result<()> {
    let (strip_locations, elide_constants) = (args.strip_locations, args.elide_constants);
    if target == Target::Stablehlo {
        mlir::print(module, &mlir::PrintOptions { strip_locations, elide_constants }, out)
    } else {
        mlir::write_bytecode(module, args.target_version, strip_locations, out)
    }
}

fn to_saved_model(args: &Args, model: &Model) -> Result<Answer> {
    let path = args.path().ok_or_else(|| error!(Usage, "a SavedModel is a folder").hint("name it with -o"))?;
    let mut output = FolderOutput::create(path, &SAVED_MODEL_FILES, &args.input_files())?;
    output.syncs = args.sync;
    let mut entries = convert(args, Target::Savedmodel, model)?;
    let writing = Progress::spinner("writing");
    export::write_saved_model(&mut entries, args.target_version, args.strip_locations, &mut output)?;
    drop(writing);
    let evidence = gather_evidence(args, model, &entries, true, || Written::saved_model(output.read_back()?, path))?;
    conclude(args, evidence, || output.commit())
}

/// The selected computation or, with `--all-signatures`, each of them.
fn select<'m>(args: &Args, model: &'m Model) -> Result<Vec<Computation<'m>>> {
    let selection = args.selection.selection();
    if args.all_signatures { model.select_all(&selection) } else { Ok(vec![model.select(&selection)?]) }
}

fn convert(args: &Args, target: Target, model: &Model) -> Result<Vec<Entry>> {
    let importing = Progress::spinner("importing");
    let platform = args.selection.platform.as_deref();
    let mut computations = select(args, model)?;
    for computation in &mut computations {
        let options = &mut computation.options;
        args.custom_ops.apply(options)?;
        options.composites = args.composites;
        options.consumer = args.consumer();
        options.store_quantized = matches!(options.consumer, Consumer::Xla | Consumer::Iree);
        options.weights_apart = target == Target::Savedmodel || args.weights.is_some();
    }
    if args.state == State::Explicit {
        Computation::make_state_explicit(&mut computations, platform)?;
    }
    let mut entries = vec![];
    for computation in computations {
        let is_served_by_default = computation.graph().is_none()
            && (!args.all_signatures || computation.entry() == "main")
            && target == Target::Savedmodel;
        let name =
            computation.name.clone().filter(|_| !is_served_by_default).unwrap_or_else(|| "serving_default".into());
        let converted = computation.convert(platform);
        let converted = converted.map_err(|error| {
            if args.all_signatures { error.context(format_args!("signature `{name}`")) } else { error }
        })?;
        entries.push(Entry { name, signature: computation.signature().map(str::to_owned), converted });
    }
    drop(importing);
    let notes: std::collections::BTreeSet<&String> = entries.iter().flat_map(|entry| &entry.converted.notes).collect();
    terminal::notes(&notes.into_iter().cloned().collect::<Vec<_>>());
    Ok(entries)
}
