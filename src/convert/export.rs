//! Converting to files, which appear whole and verified or not at all.

use std::io::Write;
use std::path::Path;

use super::entries::{Entry, entries, name_of, quantization, transcribe};
use super::evidence::{Naming, verify_entries};
use super::listing::weights_to_write;
use super::saved_model::{SAVED_MODEL_FILES, write_saved_model};
use super::side_files::SideFiles;
use super::{Compiler, ConvertOptions, ExportOptions, Format, Weights, WeightsFormat, WeightsOptions, merge};
use crate::error::{Note, Result, Term};
use crate::ir::Module;
use crate::lower::Form;
use crate::mlir::{self, Version};
use crate::model::{Contents, Model, SPLIT_FILES, Selection, write_split};
use crate::passes::Consumer;
use crate::progress::{Progress, Watcher};
use crate::quantize::{Quantization, QuantizeOptions};
use crate::source::{FolderOutput, Output, extension, is_stdout, outputs_collide};
use crate::tensor::files::{self, Values};
use crate::verify::{Verdict, Verification, Written};

/// How [`crate::Model::export`] ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "nothing is written if the verification fails"]
pub struct Export {
    /// False if the verification refuted the module, or showed nothing.
    pub is_written: bool,
    /// What was compared with what, if that was asked for.
    pub verification: Option<Verification>,
    /// For each signature, what quantizing it saved and cost, if that was asked for.
    pub quantization: Vec<Quantization>,
    /// Where the module departs from the model: dropped checks, state, random numbers. Show these to your user.
    pub notes: Vec<Note>,
}

struct Exporter<'a> {
    model: &'a Model,
    selection: &'a Selection,
    options: &'a ExportOptions,
}

/// The report's own `notes` are left empty.
pub fn export(
    model: &Model,
    selection: &Selection,
    destination: &Path,
    options: &ExportOptions,
    notes: &mut Vec<Note>,
) -> Result<Export> {
    refuse_conflicts(options)?;
    let exporter = Exporter { model, selection, options };
    let side_files = SideFiles::start(destination, options, |path| exporter.start(path))?;
    let export = match options.format {
        Format::Text | Format::Bytecode => exporter.to_module(destination, notes),
        Format::SavedModel => exporter.to_saved_model(destination, notes),
        Format::Split => exporter.to_split_folder(destination, notes),
    }?;
    if export.is_written {
        side_files.commit(&export.quantization)?;
    }
    Ok(export)
}

pub fn export_weights(
    model: &Model,
    tags: Option<&[String]>,
    destination: &Path,
    options: &WeightsOptions,
    notes: &mut Vec<Note>,
) -> Result<()> {
    let mut output = Output::create(destination, &[&model.path])?;
    output.syncs = options.sync;
    let weights = weights_to_write(model, tags, notes)?;
    write_weights(&weights, options.format, &mut output, &options.watcher, notes)?;
    options.watcher.tell(Progress::Finishing);
    output.commit()
}

fn refuse_conflicts(options: &ExportOptions) -> Result<()> {
    if options.format == Format::SavedModel && options.weights.is_some() {
        return Err(error!(Usage, "a SavedModel holds its weights").hint(wording!["drop ", Term::WeightsFile]));
    }
    if options.format == Format::SavedModel && options.convert.compiler == Some(Compiler::Iree) {
        bail!(Usage, "TensorFlow runs a SavedModel's module with XLA, not with IREE");
    }
    let ConvertOptions { all_signatures, explicit_state, gradients, .. } = options.convert;
    let not_for_splits = [
        (options.weights.is_some(), Term::WeightsFile),
        (all_signatures, Term::AllSignatures),
        (explicit_state, Term::State),
        (gradients.is_some(), Term::Gradients),
        (options.convert.quantize.is_some(), Term::Quantize),
    ];
    if let Some((_, term)) = not_for_splits.into_iter().find(|(is_set, _)| *is_set && options.format == Format::Split) {
        return Err(error!(Usage, "a split folder is the first call of one signature, with its weights")
            .hint(wording!["drop ", term]));
    }
    if options.format == Format::Text && options.elide_constants && options.verify.is_some() {
        bail!(Usage, "a module without its constants cannot be verified");
    }
    let Some(quantize) = &options.convert.quantize else { return Ok(()) };
    if quantize.quantized_types && options.weights.is_some() {
        let hint = wording!["drop ", Term::WeightsFile, " or ", Term::QuantizedTypes];
        return Err(error!(Usage, "a file of weights has no quantized types").hint(hint));
    }
    if options.verify.as_ref().is_some_and(|verify| verify.tolerance.rtol.or(verify.tolerance.atol).is_some()) {
        let error =
            error!(Usage, "a quantized module is held to an error of each whole output, and not to a tolerance");
        return Err(error.hint(wording!["give ", Term::MaxError]));
    }
    Ok(())
}

fn write_weights(
    weights: &Weights,
    format: WeightsFormat,
    output: &mut Output,
    watcher: &Watcher,
    notes: &mut Vec<Note>,
) -> Result<()> {
    let format = match format {
        WeightsFormat::Safetensors => files::Format::Safetensors,
        WeightsFormat::Npz => files::Format::Npz,
    };
    let named: Vec<_> = weights.tensors.iter().map(|(name, value)| (name.as_str(), value)).collect();
    output.write(|out| files::write(format, &named, &mut watcher.counting(out), notes))
}

impl Exporter<'_> {
    /// The files that no output may replace.
    fn inputs(&self) -> Vec<&Path> {
        let recordings = self.options.verify.iter().flat_map(|verify| &verify.recordings);
        let values = recordings.flat_map(|recording| recording.feeds.iter().chain(&recording.expect));
        let mut paths: Vec<&Path> = values.flat_map(Values::paths).collect();
        paths.push(&self.model.path);
        paths.extend(self.options.convert.quantize.iter().flat_map(QuantizeOptions::paths));
        paths.extend(self.options.convert.custom_ops.library.as_deref());
        paths
    }

    fn start(&self, path: &Path) -> Result<Output> {
        let mut output = Output::create(path, &self.inputs())?;
        output.syncs = self.options.sync;
        Ok(output)
    }

    fn version(&self) -> Option<Version> {
        let version = self.options.target_version.filter(|_| self.options.format != Format::Text);
        version.map(|version| version.0)
    }

    /// Whether the model is a StableHLO module that is only to be written in another form.
    fn only_transcribes(&self) -> bool {
        let convert = &self.options.convert;
        matches!(self.model.contents, Contents::StableHlo(_))
            && self.selection.is_default()
            && self.model.platform.is_none()
            && self.options.weights.is_none()
            && !convert.all_signatures
            && !convert.composites
            && convert.gradients.is_none()
            && convert.quantize.is_none()
            && convert.consumer() == Consumer::Any
    }

    fn to_module(&self, destination: &Path, notes: &mut Vec<Note>) -> Result<Export> {
        let ExportOptions { convert, watcher, .. } = self.options;
        let mut output = self.start(destination)?;
        let mut weights_output = self.options.weights.as_deref().map(|path| self.start(path)).transpose()?;
        if self.options.weights.as_deref().is_some_and(|weights| outputs_collide(weights, destination)) {
            let error = error!(Usage, "the module and the weights need a file each");
            return Err(error.hint(wording!["give ", Term::WeightsFile, " another path"]));
        }

        watcher.tell(Progress::Importing);
        let mut entries = if self.only_transcribes() {
            vec![transcribe(self.model, self.version(), self.options.verify.is_some())?]
        } else {
            entries(self.model, self.selection, convert, weights_output.is_some(), watcher, notes)?
        };
        if let (Some(output), Some(path)) = (&mut weights_output, &self.options.weights) {
            let format = if extension(path) == "npz" { WeightsFormat::Npz } else { WeightsFormat::Safetensors };
            write_weights(&take_weights(&mut entries), format, output, watcher, notes)?;
        }
        let merged = convert.all_signatures.then(|| merge(&entries));
        let module = merged.as_ref().unwrap_or(&entries[0].converted.program.module);
        output.write(|out| self.write_module(module, &mut watcher.counting(out)))?;

        let naming = if convert.all_signatures { Naming::ByEntry } else { Naming::AsConverted };
        let verification = self.verify(&entries, naming, || {
            let weights = weights_output.as_ref().map(|output| files::read_named(&output.read_back()?)).transpose()?;
            Written::module(&output.read_back()?.data, weights.unwrap_or_default())
        })?;
        self.conclude(&entries, verification, || {
            weights_output.into_iter().chain([output]).try_for_each(Output::commit)
        })
    }

    fn write_module(&self, module: &Module, out: &mut dyn Write) -> Result<()> {
        let ExportOptions { strip_locations, elide_constants, .. } = *self.options;
        if self.options.format == Format::Text {
            mlir::print(module, &mlir::PrintOptions { strip_locations, elide_constants }, out)
        } else {
            mlir::write_bytecode(module, self.version(), strip_locations, out)
        }
    }

    fn start_folder(&self, path: &Path, what: &str, files: &[&str]) -> Result<FolderOutput> {
        if is_stdout(path) {
            return Err(error!(Usage, "{what} is a folder").hint(wording!["give ", Term::Destination, " its name"]));
        }
        let mut output = FolderOutput::create(path, files, &self.inputs())?;
        output.syncs = self.options.sync;
        Ok(output)
    }

    fn to_split_folder(&self, destination: &Path, notes: &mut Vec<Note>) -> Result<Export> {
        let ExportOptions { convert, watcher, strip_locations, .. } = self.options;
        let mut output = self.start_folder(destination, "a split model", &SPLIT_FILES)?;
        watcher.tell(Progress::Importing);
        let mut source = self.model.select(self.selection)?;
        source.use_extensions(convert.custom_ops.load()?);
        source.form = Form { consumer: convert.consumer(), composites: convert.composites, ..Form::default() };
        let (split, converted) = source.split()?;
        notes.extend(converted.notes.clone());

        watcher.tell(Progress::Writing { bytes: 0 });
        let printing = mlir::PrintOptions { strip_locations: *strip_locations, elide_constants: false };
        write_split(&split, source.signature(), &printing, &mut output)?;
        let name = name_of(&source);
        let entries = [Entry { name, source: Some(source), differentiated: None, converted, quantized: None }];
        let verification =
            self.verify(&entries, Naming::AsConverted, || Written::split_folder(&output.read_back()?))?;
        self.conclude(&entries, verification, || output.commit())
    }

    fn to_saved_model(&self, destination: &Path, notes: &mut Vec<Note>) -> Result<Export> {
        let mut output = self.start_folder(destination, "a SavedModel", &SAVED_MODEL_FILES)?;
        self.options.watcher.tell(Progress::Importing);
        let convert = ConvertOptions { compiler: Some(Compiler::Xla), ..self.options.convert.clone() };
        let mut entries = entries(self.model, self.selection, &convert, true, &self.options.watcher, notes)?;
        // TF Serving looks for this name, which a module's functions do not have.
        for entry in entries.iter_mut().filter(|entry| entry.source.is_none()) {
            if !convert.all_signatures || entry.name == "main" {
                entry.name = "serving_default".into();
            }
        }
        self.options.watcher.tell(Progress::Writing { bytes: 0 });
        write_saved_model(&mut entries, self.version(), self.options.strip_locations, &mut output)?;
        let verification =
            self.verify(&entries, Naming::ByEntry, || Written::saved_model(output.read_back()?, destination))?;
        self.conclude(&entries, verification, || output.commit())
    }

    fn verify(
        &self,
        entries: &[Entry],
        naming: Naming,
        read_back: impl FnOnce() -> Result<Written>,
    ) -> Result<Option<Verification>> {
        let Some(options) = &self.options.verify else { return Ok(None) };
        self.options.watcher.tell(Progress::Verifying);
        verify_entries(self.model, self.selection, entries, &read_back()?, naming, options).map(Some)
    }

    /// Keeps the output unless the evidence is against it, or shows nothing.
    fn conclude(
        &self,
        entries: &[Entry],
        verification: Option<Verification>,
        commit: impl FnOnce() -> Result<()>,
    ) -> Result<Export> {
        self.options.watcher.tell(Progress::Finishing);
        let verdict = verification.as_ref().map(Verification::verdict);
        let is_written = matches!(verdict, None | Some(Verdict::Verified | Verdict::NothingToShow));
        if is_written {
            commit()?;
        }
        Ok(Export { is_written, verification, quantization: quantization(entries), notes: Vec::new() })
    }
}

/// The first values of the entries' state, and their weights, which become their last arguments.
fn take_weights(entries: &mut [Entry]) -> Weights {
    let mut weights = Weights::default();
    for entry in entries.iter() {
        weights.add_state(&entry.converted);
    }
    for entry in entries {
        weights.separate(&mut entry.converted);
    }
    weights
}
