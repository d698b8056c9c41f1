//! What the targets under `fuzz/` call. Each may fail, but must not panic, hang or report an internal error.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use crate::error::{ErrorKind, Result};
use crate::model::{Contents, Model, Selection};
use crate::source::{Archive, CheckpointFiles, File, Folder, GraphFile, Message};
use crate::tensor::DType;
use crate::tensor::files::{self, Slot};
use crate::{fast, ir, mlir, tf, verify};

fn attempt(work: impl FnOnce() -> Result<()> + Send) {
    if let Err(error) = super::on_large_stack(work) {
        assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
    }
}

fn file(data: &[u8]) -> File {
    File { path: "input".into(), data: Bytes::copy_from_slice(data) }
}

fn checkpoint(files: Vec<(String, Bytes)>) -> CheckpointFiles {
    let folder = Folder::Archived(Arc::new(Archive::of_files(Path::new("input"), files)), String::new());
    CheckpointFiles { folder, prefix: "c".into() }
}

fn convert_and_run(contents: Contents) -> Result<()> {
    let model = Model { path: "input".into(), contents };
    let computation = model.select(&Selection::default())?;
    if let Ok(converted) = computation.convert(None) {
        mlir::print(&converted.program.module, &mlir::PrintOptions::default(), &mut std::io::sink())?;
    }
    let inputs = verify::complete_inputs(&computation.inputs, &vec![None; computation.inputs.len()], Some(0), 2)?;
    let program = computation.prepare(&inputs, None, &mut vec![])?;
    for reference_only in [true, false] {
        fast::Runner::new(
            &program.module,
            &program.entry,
            &inputs,
            fast::Options { reference_only, ..Default::default() },
        )?
        .run(&inputs)?;
    }
    Ok(())
}

/// StableHLO text or bytecode: read, verified, written both ways, and run.
pub fn module(data: &[u8]) {
    attempt(|| {
        let module = mlir::read(&file(data).data)?;
        ir::verify::module(&module)?;
        mlir::print(&module, &mlir::PrintOptions::default(), &mut std::io::sink())?;
        let _may_be_inexpressible = mlir::write_bytecode(&module, None, false, &mut std::io::sink());
        convert_and_run(Contents::StableHlo(module))
    });
}

/// A checkpoint's index, which also serves as its shard.
pub fn bundle(data: &[u8]) {
    attempt(|| {
        let files = ["c.index", "c.data-00000-of-00001"].map(|name| (name.to_owned(), file(data).data));
        let bundle = tf::Bundle::open(&checkpoint(files.into()))?;
        bundle.entries().for_each(|(key, _)| drop((bundle.tensor(key), bundle.strings(key))));
        bundle.object_graph().map(drop)
    });
}

/// An npy, npz, safetensors or JSON file, as a feed.
pub fn feed(data: &[u8]) {
    attempt(|| {
        let slots = [("x", DType::F32), ("ids", DType::I32)].map(|(key, dtype)| Slot { key: key.into(), dtype });
        for slots in [&slots[..1], &slots] {
            drop(files::fill_slots(file(data), None, slots, "input", &mut vec![None; slots.len()]));
        }
        Ok(())
    });
}

/// A GraphDef: imported, converted and run.
pub fn graph(data: &[u8]) {
    attempt(|| {
        let checkpoint = checkpoint(vec![]);
        let source = GraphFile {
            file: file(data),
            message: Message::Graph,
            is_text: false,
            folder: checkpoint.folder.clone(),
            checkpoint,
        };
        convert_and_run(Contents::TensorFlow(tf::read(&source)?))
    });
}
