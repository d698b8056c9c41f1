//! Which checkpoint tensor each variable node holds.
//!
//! Names cannot tell: a TF2 key is a path through Python objects, and shared names collide. So this
//! follows the restore op as a loader would run it, from each assignment back to a `RestoreV2`.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::proto::{self, SavedObjectGraph, TrackableObjectGraph};
use super::{Edge, Graph, MetaGraph, Node, constant};
use crate::error::Result;
use crate::limits::{MAX_CALL_DEPTH, MAX_EXPANDED_OPS};
use crate::tensor::{Tensor, element_count};

pub const VARIABLE_OPS: [&str; 3] = ["VarHandleOp", "VariableV2", "Variable"];
const CALL_OPS: [&str; 2] = ["StatefulPartitionedCall", "PartitionedCall"];

#[derive(Clone, Debug)]
pub struct Variable {
    /// The name that its author gave it, such as `dense/kernel`.
    pub name: String,
    /// Its key in the checkpoint.
    #[cfg_attr(not(test), expect(dead_code, reason = "tests hold the two ways of finding it together"))]
    pub key: String,
    pub value: Tensor,
}

/// What a tensor of the restore op is.
#[derive(Clone, Debug)]
enum Origin {
    /// The variable of this top-level node.
    Variable(usize),
    Saved {
        key: String,
        slice: String,
    },
    /// Something that this op computes.
    Computed(String),
}

/// The value that each top-level variable node is given, by the node's index.
#[derive(Default)]
pub struct Restores(FxHashMap<usize, Origin>);

impl Restores {
    pub fn saved(&self, node: usize) -> Option<(&str, &str)> {
        if let Origin::Saved { key, slice } = self.0.get(&node)? { Some((key, slice)) } else { None }
    }
}

struct Tracer<'a> {
    model: &'a MetaGraph,
    restores: Restores,
    steps: usize,
}

pub fn trace(model: &MetaGraph) -> Result<Restores> {
    let graph = model.graph()?;
    let mut tracer = Tracer { model, restores: Restores::default(), steps: 0 };
    let saver = model.proto.saver_def.as_ref();
    if let Some(Edge::Node { node, .. }) = saver.and_then(|saver| graph.tensor(&saver.restore_op_name).ok()) {
        tracer.visit(graph, vec![node], None, 0)?;
    }
    let mut restores = tracer.restores;
    if restores.0.is_empty() && model.has_checkpoint() {
        match_without_saver(model, &mut restores)?;
    }
    Ok(restores)
}

impl Tracer<'_> {
    /// Records the assignments among `pending` and all that they need. `args` is `None` at the top level.
    fn visit(&mut self, graph: &Graph, mut pending: Vec<usize>, args: Option<&[Origin]>, depth: usize) -> Result<()> {
        let mut seen = FxHashSet::default();
        while let Some(index) = pending.pop() {
            if !seen.insert(index) {
                continue;
            }
            self.steps += 1;
            if depth > MAX_CALL_DEPTH || self.steps > MAX_EXPANDED_OPS {
                bail!(Limit, "the restore op's calls are over the limit of their depth or size");
            }
            let node = &graph.nodes[index];
            pending.extend(&node.controls);
            pending.extend(node.inputs.iter().filter_map(|edge| producer(*edge)));
            match (node.op.as_str(), node.inputs.as_slice()) {
                ("Assign" | "AssignVariableOp", &[target, value]) => {
                    if let Origin::Variable(variable) = origin(graph, target, args) {
                        self.restores.0.insert(variable, origin(graph, value, args));
                    }
                }
                (op, inputs) if CALL_OPS.contains(&op) => {
                    let callee = self.model.function(node.func("f")?)?;
                    let passed: Vec<Origin> = inputs.iter().map(|&input| origin(graph, input, args)).collect();
                    self.visit(callee, (0..callee.nodes.len()).collect(), Some(&passed), depth + 1)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn producer(edge: Edge) -> Option<usize> {
    if let Edge::Node { node, .. } = edge { Some(node) } else { None }
}

/// Skips the ops that pass their first input's elements on. A cycle of them ends at the bound.
fn through_copies(graph: &Graph, mut edge: Edge) -> Edge {
    for _ in 0..MAX_CALL_DEPTH {
        match producer(edge).map(|node| &graph.nodes[node]) {
            Some(node) if matches!(&*node.op, "Identity" | "Reshape") && !node.inputs.is_empty() => {
                edge = node.inputs[0]
            }
            _ => break,
        }
    }
    edge
}

fn origin(graph: &Graph, edge: Edge, args: Option<&[Origin]>) -> Origin {
    let (index, port) = match through_copies(graph, edge) {
        Edge::Node { node, port } => (node, port),
        Edge::Arg(index) => {
            let passed = args.and_then(|args| args.get(index)).cloned();
            return passed.unwrap_or_else(|| Origin::Computed("a missing argument".into()));
        }
    };
    let node = &graph.nodes[index];
    let listed = |input: usize| {
        let list = &graph.nodes[producer(through_copies(graph, *node.inputs.get(input)?))?];
        String::from_utf8(constant::string_at(list.tensor_proto("value").ok()?, port).into()).ok()
    };
    if args.is_none() && VARIABLE_OPS.contains(&&*node.op) {
        Origin::Variable(index)
    } else if node.op == "RestoreV2"
        && let (Some(key), Some(slice)) = (listed(1), listed(2))
    {
        Origin::Saved { key, slice }
    } else {
        Origin::Computed(node.op.clone())
    }
}

/// Without a restore op, a TF2 model ties variables to keys through its objects, and a TF1 graph by name.
fn match_without_saver(model: &MetaGraph, restores: &mut Restores) -> Result<()> {
    let (graph, checkpoint) = (model.graph()?, model.checkpoint()?);
    let mut record = |node, key: &str| restores.0.insert(node, Origin::Saved { key: key.into(), slice: String::new() });
    let Some(encoded) = checkpoint.object_graph()? else {
        for (index, node) in graph.nodes.iter().enumerate() {
            if VARIABLE_OPS.contains(&&*node.op) && checkpoint.entry(&node.name).is_some() {
                record(index, &node.name);
            }
        }
        return Ok(());
    };
    // Both object graphs number their objects alike.
    let saved: TrackableObjectGraph = proto::decode(&encoded)?;
    let objects: SavedObjectGraph = proto::decode(&model.proto.object_graph_def)?;
    for call in graph.nodes.iter().filter(|node| CALL_OPS.contains(&&*node.op)) {
        let Some(function) = objects.concrete_functions.get(call.func("f")?) else { continue };
        for (&input, &object) in call.inputs.iter().rev().zip(function.bound_inputs.iter().rev()) {
            if let Origin::Variable(node) = origin(graph, input, None)
                && let Some(object) = saved.nodes.get(object as usize)
                && let Some(value) = object.attributes.iter().find(|tensor| tensor.name == "VARIABLE_VALUE")
            {
                record(node, &value.checkpoint_key);
            }
        }
    }
    Ok(())
}

fn shared_name(node: &Node) -> Option<&str> {
    node.string("shared_name").ok().filter(|name| !name.is_empty())
}

pub fn read(model: &MetaGraph, restores: &Restores, index: usize) -> Result<Option<Variable>> {
    let graph = model.graph()?;
    let node = &graph.nodes[index];
    let name = shared_name(node).unwrap_or(&node.name).to_owned();
    // Nodes with one shared name are one variable, so an unrestored node may have a restored twin.
    let twin = || {
        let is_twin =
            |other: &Node| shared_name(other) == Some(&name) && other.attr("container") == node.attr("container");
        let mut twins = restores.0.iter().filter(|(other, _)| is_twin(&graph.nodes[**other]));
        twins.next().filter(|_| twins.next().is_none()).map(|(_, origin)| origin)
    };
    let (key, slice) = match restores.0.get(&index).or_else(twin) {
        None => return Ok(None),
        Some(Origin::Saved { key, slice }) => (key, slice),
        Some(Origin::Computed(op)) if op.starts_with("Restore") && op != "RestoreV2" => {
            let error = error!(Unsupported, "the variable `{name}` is in a V1 checkpoint, from before TensorFlow 0.12");
            return Err(error.hint("restore it in TensorFlow and save it again"));
        }
        Some(Origin::Computed(op)) => bail!(Unsupported, "the variable `{name}` is restored through {op}"),
        Some(Origin::Variable(_)) => bail!(Unsupported, "the variable `{name}` is restored from another variable"),
    };
    let checkpoint = model.checkpoint()?;
    let value = match slice.as_str() {
        "" => checkpoint.tensor(key)?,
        slice => checkpoint.slice(key, &parse_slice(slice)?)?,
    };
    let value = as_declared(node, value, model.empty_shape_may_be_unknown()?);
    let value =
        value.map_err(|error| error.context(format_args!("the variable `{name}`")).in_file(checkpoint.path()))?;
    Ok(Some(Variable { name, key: key.clone(), value }))
}

/// Checks a saved value against its node's type and shape.
fn as_declared(node: &Node, value: Tensor, empty_shape_may_be_unknown: bool) -> Result<Tensor> {
    let dtype = node.dtype("dtype")?;
    ensure!(dtype == value.dtype(), "it is {dtype} in the graph but {} in the checkpoint", value.dtype());
    let declared = node.shape("shape").unwrap_or(None).filter(|dims| !(dims.is_empty() && empty_shape_may_be_unknown));
    let Some(declared) = declared else { return Ok(value) };
    let fixed: Option<Vec<usize>> = declared.iter().map(|dim| dim.map(|size| size as usize)).collect();
    let fits = declared.len() == value.shape().len()
        && declared.iter().zip(value.shape()).all(|(dim, &size)| dim.is_none_or(|dim| dim == size as i64));
    match fixed {
        _ if fits => Ok(value),
        // A saver made with `reshape=True` accepts any shape with as many elements.
        Some(shape) if element_count(&shape) == Some(value.len()) => value.reshaped(shape),
        _ => {
            let declared: Vec<i64> = declared.iter().map(|dim| dim.unwrap_or(-1)).collect();
            bail!(Invalid, "its shape is {declared:?} in the graph but {:?} in the checkpoint", value.shape())
        }
    }
}

/// Parses a saver's `10 4 0,5:-`: the whole shape, then `start,length` or `-` for each dimension.
fn parse_slice(text: &str) -> Result<Vec<Range<usize>>> {
    let parse = || {
        let (sizes, extents) = text.rsplit_once(' ')?;
        let range = |(size, extent): (&str, &str)| match extent.split_once(',') {
            Some((start, length)) => {
                let start: usize = start.parse().ok()?;
                Some(start..start.checked_add(length.parse().ok()?)?)
            }
            None => Some(0..size.parse().ok()?),
        };
        sizes.split(' ').zip(extents.split(':')).map(range).collect::<Option<Vec<_>>>()
    };
    parse().ok_or_else(|| error!(Invalid, "`{text}` does not describe a slice of a variable"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::source::{self, Source};

    fn fixture(name: &str) -> MetaGraph {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/models").join(name).join("model");
        let Source::Graph(file) = source::open(&path, &mut vec![]).unwrap() else { panic!("not a graph") };
        crate::tf::read(&file).unwrap().remove(0)
    }

    #[test]
    fn each_part_of_a_partitioned_variable_is_its_slice_of_the_whole() {
        let model = fixture("tf1_partitioned");
        let whole = model.checkpoint().unwrap().tensor("kernel").unwrap().to_floats();
        let part = model.variable(model.graph().unwrap().find("kernel/part_1").unwrap()).unwrap().unwrap();
        assert_eq!((part.key.as_str(), part.value.shape()), ("kernel", &[4, 3][..]));
        assert_eq!(part.value.to_floats(), whole.chunks(6).flat_map(|row| row[3..].to_vec()).collect::<Vec<_>>());
        assert_eq!(model.checkpoint().unwrap().stored_parts("kernel").unwrap().len(), 2);
    }

    #[test]
    fn the_object_graph_agrees_with_the_restore_op() {
        let keys = |model: &MetaGraph| -> Vec<String> {
            let nodes = model.graph().unwrap().nodes.iter().enumerate().filter(|(_, node)| node.op == "VarHandleOp");
            nodes.filter_map(|(index, _)| Some(model.variable(index).unwrap()?.key)).collect()
        };
        let mut without_saver = fixture("jax_mlp");
        without_saver.proto.saver_def = None;
        assert_eq!(keys(&without_saver).len(), 2);
        assert_eq!(keys(&without_saver), keys(&fixture("jax_mlp")));
    }

    #[test]
    fn slices_are_parsed() {
        assert_eq!(parse_slice("10 4 5,3:-").unwrap(), [5..8, 0..4]);
        assert!(parse_slice("10 x,3").is_err());
    }
}
