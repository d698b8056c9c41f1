//! What a model gives for some inputs, and whether a mutant gives the same.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::fast::{self, Executable};
use crate::ir::builder::Direction;
use crate::ir::views::{Comparison, Order};
use crate::ir::{Attrs, Op, OpKind, Region, TensorType, Type, Value};
use crate::model::{Computation, Contents, Model, Selection};
use crate::run::{Session, SessionOptions};
use crate::source::{File, Folder};
use crate::tensor::files::read_named;
use crate::tensor::{DType, Tensor};
use crate::verify;

const MOST_MEMORY: usize = 256 << 20;
/// The engines' own limit takes minutes to reach, and many a mutant loops forever.
const MOST_ITERATIONS: i64 = 1000;
/// An endless loop whose shapes change is unrolled to a function that is slow to run even once.
const MOST_VALUES: usize = 20_000;

/// How a caller tells the inputs, and the outputs, apart.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Convention {
    Key,
    Position,
}

/// By key, or by position as text.
type Tensors = BTreeMap<String, Tensor>;

/// One call of the original.
pub struct Call {
    selection: Selection,
    convention: Convention,
    inputs: Tensors,
    outputs: Tensors,
}

pub enum Behaviour {
    Same,
    /// With the first output that does.
    Differs(String),
    /// No output differs, but a call fails, with this error.
    Broken(String),
}

/// Calls each signature with recorded inputs and with seeded ones. What the model refuses is left out.
pub fn record(model: &Model) -> Vec<Call> {
    let conventions = match model.contents {
        Contents::StableHlo(_) => &[Convention::Key, Convention::Position][..],
        _ => &[Convention::Key],
    };
    let mut calls = Vec::new();
    for selection in selections(model) {
        let Ok(computation) = model.select(&selection) else { continue };
        for fed in [recorded_inputs(&computation), seeded_inputs(&computation)].into_iter().flatten() {
            for &convention in conventions {
                let keys = convention.names(computation.inputs.iter().map(|port| &port.key));
                let inputs = keys.zip(fed.clone()).filter_map(|(key, value)| Some((key, value?))).collect();
                if let Ok(outputs) = run(&computation, convention, &inputs) {
                    calls.push(Call { selection: selection.clone(), convention, inputs, outputs });
                }
            }
        }
    }
    calls
}

pub fn replay(calls: &[Call], mutant: &Model) -> Behaviour {
    let mut behaviour = Behaviour::Same;
    for Call { selection, convention, inputs, outputs } in calls {
        let signature = selection.signature.as_deref().unwrap_or("the graph");
        match mutant.select(selection).and_then(|computation| run(&computation, *convention, inputs)) {
            Err(error) => behaviour = Behaviour::Broken(error.message().replace('\n', " ")),
            Ok(own) => {
                if let Some(key) = outputs.keys().chain(own.keys()).find(|&key| outputs.get(key) != own.get(key)) {
                    return Behaviour::Differs(format!("output `{key}` of {signature}, by {convention:?}"));
                }
            }
        }
    }
    behaviour
}

impl Convention {
    fn names<'a>(self, keys: impl Iterator<Item = &'a String>) -> impl Iterator<Item = String> {
        keys.enumerate().map(move |(position, key)| if self == Self::Key { key.clone() } else { position.to_string() })
    }
}

fn selections(model: &Model) -> Vec<Selection> {
    let mut selections = Vec::new();
    match &model.contents {
        Contents::TensorFlow(graphs) => {
            for graph in graphs.iter() {
                let tagged = Selection::new().tags(&graph.tags);
                selections.extend(graph.signatures.keys().map(|name| tagged.clone().signature(name)));
                if graph.signatures.is_empty() {
                    selections.push(Selection { outputs: recorded_output_names(model), ..tagged });
                }
            }
        }
        Contents::StableHlo(module) => {
            let public = module.functions.iter().filter(|function| function.is_public());
            selections.extend(public.map(|function| Selection::new().signature(&*function.name)));
        }
        Contents::Checkpoint(_) => {}
    }
    selections
}

fn files_beside(model: &Model, with_in_name: &str) -> Vec<PathBuf> {
    let folder = Folder::Disk(model.path.parent().map(Path::to_owned).unwrap_or_default());
    let names = folder.names().unwrap_or_default();
    names.iter().filter(|name| name.contains(with_in_name)).map(|name| folder.path_of(name)).collect()
}

/// A bare graph's own outputs are all its unconsumed nodes, some of which may not run.
fn recorded_output_names(model: &Model) -> Option<Vec<String>> {
    let recorded = read_named(&File::open(files_beside(model, "outputs").first()?).ok()?).ok()?;
    Some(recorded.into_iter().map(|(name, _)| name).collect())
}

/// From the first file that fits.
fn recorded_inputs(computation: &Computation) -> Option<Vec<Option<Tensor>>> {
    let read = |file: PathBuf| verify::read_inputs(&[file.into()], &computation.inputs, None).ok();
    files_beside(&computation.model, "inputs").into_iter().find_map(read)
}

/// An input with a default is left out, so that a changed default shows.
fn seeded_inputs(computation: &Computation) -> Option<Vec<Option<Tensor>>> {
    let session = Session::new(computation.clone(), &SessionOptions::default()).ok()?;
    let inputs = session.complete(vec![None; computation.inputs.len()], Some(0)).ok()?;
    Some(computation.inputs.iter().zip(inputs).map(|(port, input)| port.default.is_none().then_some(input)).collect())
}

/// As a session runs it, but with a limit on each loop.
fn run(computation: &Computation, convention: Convention, inputs: &Tensors) -> Result<Tensors> {
    let names = Vec::from_iter(convention.names(computation.inputs.iter().map(|port| &port.key)));
    ensure!(inputs.keys().all(|name| names.contains(name)), "an input is gone");
    let fed = verify::with_defaults(&computation.inputs, names.iter().map(|name| inputs.get(name).cloned()).collect())?;
    let inputs: Vec<Tensor> = fed.into_iter().flatten().collect();
    let types = computation.inputs.iter().map(|port| port.dtype);
    ensure!(types.eq(inputs.iter().map(|input| Some(input.dtype()))), "an input is new, or has another type");

    let mut program = computation.prepare(&inputs, &mut vec![])?;
    for function in &mut program.module.functions {
        let mut draws = false;
        function.body.walk(&mut |op| draws |= op.kind == OpKind::Rng);
        // Our draws repeat, but depend on the order of the ops, which is no part of a model's meaning.
        ensure!(!draws, "it draws random numbers");
        ensure!(function.types.len() <= MOST_VALUES, "it unrolls to too many ops");
        limit_loops(&mut function.body, &mut function.types);
    }
    let options = fast::Options { max_memory: Some(MOST_MEMORY), ..Default::default() };
    let outputs = Executable::new(program.module, &program.entry, &inputs, options)?.run(&inputs)?;
    Ok(convention.names(computation.outputs.iter().map(|port| &port.key)).zip(outputs).collect())
}

/// Makes each loop count its iterations, and fail after [`MOST_ITERATIONS`].
fn limit_loops(region: &mut Region, types: &mut Vec<Type>) {
    for mut op in std::mem::take(&mut region.ops) {
        op.regions.iter_mut().for_each(|inner| limit_loops(inner, types));
        if let (OpKind::While, [condition, body]) = (op.kind, &mut op.regions[..]) {
            let mut scalar = |dtype| {
                types.push(TensorType::fixed(dtype, &[]).into());
                Value(types.len() as u32 - 1)
            };
            let [zero, one, most, unread, count, next, total] = [DType::I64; 7].map(&mut scalar);
            let is_within = scalar(DType::Bool);
            let giving = |result, op| Op { results: vec![result], ..op };
            let constant = |result, value| giving(result, Op::constant(Tensor::from_ints(DType::I64, [], &[value])));
            let less = Comparison { direction: Direction::Lt, order: Order::Natural }.attrs();
            region.ops.push(constant(zero, 0));
            op.operands.push(zero);
            op.results.push(total);
            condition.args.push(unread);
            body.args.push(count);
            body.results.push(next);
            body.ops.extend([
                constant(one, 1),
                constant(most, MOST_ITERATIONS),
                giving(next, Op::new(OpKind::Add, [count, one], Attrs::new())),
                giving(is_within, Op::new(OpKind::Compare, [count, most], less)),
                Op::assertion(is_within, "a loop does not seem to end"),
            ]);
        }
        region.ops.push(op);
    }
}
