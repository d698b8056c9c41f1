//! What the targets under `fuzz/` call. Each may fail, but must not panic, hang or report an internal error.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use crate::error::{ErrorKind, Result};
use crate::lower::OpLibrary;
use crate::model::{Computation, Contents, Model, Selection};
use crate::source::{self, Archive, CheckpointFiles, File, Folder};
use crate::tensor::DType;
use crate::tensor::files::{self, Slot};
use crate::{diff, fast, inspect, ir, mlir, tf, verify};

fn allow_refusal<T>(outcome: Result<T>) {
    if let Err(error) = outcome {
        assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
    }
}

fn attempt(work: impl FnOnce() -> Result<()> + Send) {
    allow_refusal(crate::threads::on_large_stack(work));
}

fn file(data: &[u8]) -> File {
    File { path: "input".into(), data: Bytes::copy_from_slice(data) }
}

fn folder(files: &[(&str, &[u8])]) -> Folder {
    let files = files.iter().map(|&(name, data)| (name.to_owned(), Bytes::copy_from_slice(data))).collect();
    Folder::Archived(Arc::new(Archive::of_files(Path::new("input"), files)), String::new())
}

fn model(data: &[u8]) -> Result<Model> {
    let source = source::recognise(file(data), "input", folder(&[]), &mut vec![])?;
    Model::from_source(Path::new("input"), source, None, &mut vec![])
}

/// Whatever is written of a valid module, as text or as bytecode, must be read back as one.
fn write_and_read_back(module: &ir::Module) {
    let mut text = vec![];
    let mut bytecode = vec![];
    let outcomes = [
        mlir::print(module, &mlir::PrintOptions::default(), &mut text),
        mlir::write_bytecode(module, None, false, &mut bytecode),
    ];
    for (outcome, written) in outcomes.into_iter().zip([text, bytecode]) {
        allow_refusal(outcome.and_then(|()| verify::Written::module(&written.into(), vec![])));
    }
}

fn convert_and_run(computation: &Computation) -> Result<()> {
    allow_refusal(computation.convert().map(|converted| write_and_read_back(&converted.program.module)));
    let inputs = verify::complete_inputs(
        &computation.inputs,
        &vec![None; computation.inputs.len()],
        Some(0),
        Default::default(),
    )?;
    let program = computation.prepare(&inputs, &mut vec![])?;
    for engine in [fast::Engine::Reference, fast::Engine::Fast] {
        let options = fast::Options { engine, ..Default::default() };
        fast::Executable::new(program.module.clone(), &program.entry, &inputs, options)?.run(&inputs)?;
    }
    Ok(())
}

/// StableHLO text or bytecode: read, verified, written both ways, converted and run.
pub fn module(data: &[u8]) {
    attempt(|| {
        let model = Model::new("input", Contents::StableHlo(mlir::read(&file(data).data)?.into()));
        allow_refusal(inspect::variables::weights(&model, None));
        write_and_read_back(&crate::convert::transcribe(&model, None, false)?.converted.program.module);
        convert_and_run(&model.select(&Selection::default())?)
    });
}

/// A checkpoint: the length of its index in two bytes, the index, and then its shard.
pub fn bundle(data: &[u8]) {
    let Some((&length, files)) = data.split_first_chunk() else { return };
    let (index, shard) = files.split_at(files.len().min(u16::from_le_bytes(length).into()));
    attempt(|| {
        let folder = folder(&[("c.index", index), ("c.data-00000-of-00001", shard)]);
        let bundle = tf::Bundle::open(&CheckpointFiles { folder, prefix: "c".into() })?;
        for (key, _) in bundle.entries() {
            allow_refusal(bundle.tensor(key));
            allow_refusal(bundle.strings(key));
        }
        let model = Model::new("input", Contents::Checkpoint(bundle.into()));
        inspect::check::check(&model);
        inspect::variables::variables(&model, None, &[], true).map(drop)
    });
}

/// An npy, npz, safetensors or JSON file, as a feed.
pub fn feed(data: &[u8]) {
    let slots = [("x", DType::F32), ("ids", DType::I32), ("words", DType::String)].map(|(key, dtype)| Slot {
        key: key.into(),
        dtype,
        sizes: vec![],
    });
    for slots in [&slots[..1], &slots[..2], &slots[2..]] {
        allow_refusal(files::fill_slots(
            file(data),
            None,
            slots,
            files::Role::Input { signature: Some("s") },
            &mut vec![None; slots.len()],
        ));
    }
}

/// A GraphDef, MetaGraph or SavedModel: imported, converted and run.
pub fn graph(data: &[u8]) {
    attempt(|| convert_and_run(&model(data)?.select(&Selection::default())?));
}

/// Text in TensorFlow's dialects: reported on, converted and run. What follows a line `// library` is its op library.
pub fn dialect(data: &[u8]) {
    const MOST_SIGNATURES: usize = 4;
    let Ok(text) = str::from_utf8(data) else { return };
    let (text, library) = text.split_once("// library\n").unzip();
    let text = text.map_or(data, str::as_bytes);
    reports(text);
    attempt(|| {
        let graph = tf::dialect::read(&file(text))?;
        let library = library.map(|library| tf::dialect::OpLibrary::read(&file(library.as_bytes()))).transpose()?;
        let library = library.map(|library| Arc::new(OpLibrary::TensorFlow(library.into())));
        let names: Vec<String> = graph.signatures.keys().take(MOST_SIGNATURES).cloned().collect();
        let model = Model::new("input", Contents::TensorFlow([graph].into()));
        for signature in names {
            let mut computation = model.select(&Selection { signature: Some(signature), ..Selection::default() })?;
            computation.extensions.op_library = library.clone();
            allow_refusal(convert_and_run(&computation));
        }
        Ok(())
    });
}

/// Any model of one file: every report on it. It must not differ from its own snapshot.
pub fn reports(data: &[u8]) {
    attempt(|| {
        let model = model(data)?;
        let selection = Selection::default();
        inspect::check::check(&model);
        allow_refusal(inspect::summary::summary(&model, None));
        allow_refusal(inspect::audit::audit(&model));
        allow_refusal(inspect::modules::modules(&model, None));
        allow_refusal(inspect::ops::ops(&model, &selection, inspect::ops::Counted::Reached));
        allow_refusal(inspect::tree::tree(&model, &selection, None));
        allow_refusal(inspect::scopes::scopes(&model, &selection, None));
        let structure = inspect::structure::structure(&model, &selection, inspect::structure::WeightDetail::Statistics);
        allow_refusal(structure.map(|structure| crate::render::Viewer::new(structure).to_html()));
        allow_refusal(inspect::cost::cost(&model, &selection, None));
        let snapshot = diff::Snapshot::read(&file(diff::snapshot(&model)?.as_bytes())).expect("a readable snapshot");
        let changes = diff::diff(&snapshot, &model, &diff::DiffOptions::default())?.changes;
        assert!(changes.is_empty(), "{changes:?}");
        Ok(())
    });
}
