//! Reading an output back, as its user would, and running it.

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;

use crate::error::{Error, ErrorKind, Result};
use crate::ir::FunctionIndex;
use crate::model::{Contents, Model, Port, Program, Runner, Selection, function_ports, read_split};
use crate::source::{CheckpointFiles, Folder, GraphFile, Message};
use crate::tensor::Tensor;
use crate::{ir, mlir, tf};

pub enum Written {
    Module {
        module: ir::Module,
        index: FunctionIndex,
        /// What its functions take after their inputs, by key.
        weights: BTreeMap<String, Tensor>,
    },
    SavedModel(Model),
}

fn ours(error: Error) -> Error {
    error.context("what was written is not valid").with_kind(ErrorKind::Internal)
}

/// For each of `wanted`, the value of the same key.
fn by_key(wanted: &[Port], given: &BTreeMap<String, Tensor>) -> Result<Vec<Tensor>> {
    let value =
        |port: &Port| given.get(&port.key).cloned().ok_or_else(|| ours(error!(Internal, "`{}` is missing", port.key)));
    wanted.iter().map(value).collect()
}

pub(super) fn keyed(ports: &[Port], values: &[Tensor]) -> BTreeMap<String, Tensor> {
    ports.iter().map(|port| port.key.clone()).zip(values.iter().cloned()).collect()
}

impl Written {
    pub fn module(data: &Bytes, weights: Vec<(String, Tensor)>) -> Result<Self> {
        let module = mlir::read(data).and_then(|module| ir::verify::module(&module).map(|()| module)).map_err(ours)?;
        Ok(Self::Module { module, index: FunctionIndex::default(), weights: weights.into_iter().collect() })
    }

    pub fn split_folder(folder: &Folder) -> Result<Self> {
        let module =
            read_split(folder).and_then(|module| ir::verify::module(&module).map(|()| module)).map_err(ours)?;
        Ok(Self::Module { module, index: FunctionIndex::default(), weights: BTreeMap::new() })
    }

    pub fn saved_model(folder: Folder, path: &Path) -> Result<Self> {
        let checkpoint = CheckpointFiles { folder: folder.child("variables"), prefix: "variables".into() };
        let file = GraphFile {
            file: folder.read("saved_model.pb")?,
            message: Message::SavedModel,
            is_text: false,
            folder,
            checkpoint,
        };
        Ok(Self::SavedModel(Model::new(path, Contents::TensorFlow(tf::read(&file).map_err(ours)?.into()))))
    }

    /// Runs a function or signature. Inputs and results are in the order of their ports. A `runner` keeps the plan for
    /// further calls.
    pub fn run(
        &self,
        entry: &str,
        input_ports: &[Port],
        output_ports: &[Port],
        inputs: &[Tensor],
        runner: Option<&mut Runner>,
    ) -> Result<Vec<Tensor>> {
        let run = |inputs: &[Tensor], program: &dyn Fn() -> Result<Program>| match runner {
            Some(runner) => runner.run(inputs, program),
            None => program()?.run(inputs),
        };
        match self {
            Self::Module { module, index, weights } => {
                let function = index.find(&module.functions, entry).map_err(ours)?;
                let weights = by_key(function_ports(function).0.get(inputs.len()..).unwrap_or_default(), weights)?;
                run(&[inputs, &weights].concat(), &|| Program::of_function(module, index, function))
            }
            Self::SavedModel(model) => {
                let computation =
                    model.select(&Selection { signature: Some(entry.to_owned()), ..Selection::default() })?;
                let inputs = by_key(&computation.inputs, &keyed(input_ports, inputs))?;
                let results = run(&inputs, &|| computation.prepare(&inputs, &mut vec![]))?;
                by_key(output_ports, &keyed(&computation.outputs, &results))
            }
        }
    }
}
