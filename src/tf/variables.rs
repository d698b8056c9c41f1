//! Which checkpoint tensor each variable node holds.
//!
//! Names cannot tell: a TF2 key is a path through Python objects, and shared names collide. So this
//! follows the restore op as a loader would run it, from each assignment back to a `RestoreV2`.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::proto::{self, SavedObjectGraph, TrackableObjectGraph};
use super::{Bundle, Edge, Graph, MetaGraph, Node, TableKind, constant};
use crate::error::{Error, Result};
use crate::limits::{MAX_CALL_DEPTH, MAX_EXPANDED_OPS, MAX_RANK};
use crate::tensor::{DType, Tensor, element_count};

pub const VARIABLE_OPS: [&str; 3] = ["VarHandleOp", "VariableV2", "Variable"];
pub const CALL_OPS: [&str; 2] = ["StatefulPartitionedCall", "PartitionedCall"];

#[derive(Clone, Debug)]
pub struct Variable {
    /// The name that its author gave it, such as `dense/kernel`.
    pub name: String,
    /// Its key in the checkpoint.
    pub key: String,
    pub value: Tensor,
}

/// A tensor of the checkpoint.
#[derive(Clone, Debug)]
struct Saved {
    key: String,
    /// Empty for the whole.
    slice: String,
    /// The type that it is cast to, if the saver does that.
    cast: Option<DType>,
}

impl Saved {
    fn is_plain(&self) -> bool {
        self.slice.is_empty() && self.cast.is_none()
    }
}

/// Where a variable's value comes from.
pub enum Restored<'a> {
    Saved {
        key: &'a str,
        slice: &'a str,
        cast: Option<DType>,
    },
    /// From ops that are not followed.
    Computed,
}

/// What a tensor of the restore op is.
#[derive(Clone, Debug)]
enum Origin {
    /// The variable of this top-level node.
    Variable(usize),
    /// What this top-level node makes, which may be a table.
    Table(usize),
    Saved(Saved),
    /// Something that this op computes.
    Computed(String),
}

/// The value that each top-level variable node is given, by the node's index.
#[derive(Default)]
pub struct Restores {
    by_node: FxHashMap<usize, Origin>,
    /// The keys and the values that each top-level table node is given.
    tables: BTreeMap<usize, [Origin; 2]>,
    /// The restored node that has each container and shared name; `None` if several do.
    by_shared_name: FxHashMap<(String, String), Option<usize>>,
    /// The nodes that the restore op passes over, and that the object graph ties to a key.
    pub tied_through_objects: Vec<usize>,
    /// Why the object graph, which may know of further nodes, could not be read.
    unread_objects: Option<Error>,
}

impl Restores {
    pub fn saved(&self, node: usize) -> Option<(&str, &str)> {
        if let Origin::Saved(saved) = self.by_node.get(&node)? { Some((&saved.key, &saved.slice)) } else { None }
    }

    /// The checkpoint keys of the keys and the values of a table that `is_wanted`.
    pub fn table(&self, is_wanted: impl Fn(usize) -> bool) -> Option<Result<[&str; 2]>> {
        Some(match self.tables.iter().find(|(node, _)| is_wanted(**node))?.1 {
            [Origin::Saved(keys), Origin::Saved(values)] if keys.is_plain() && values.is_plain() => {
                Ok([&keys.key, &values.key])
            }
            _ => Err(error!(Unsupported, "the table is restored through ops that change what was saved")),
        })
    }

    /// Nodes with one shared name are one variable, so an unrestored node may have a restored twin.
    fn origin_of(&self, graph: &Graph, index: usize) -> Option<&Origin> {
        self.origin(&graph.nodes[index], Some(index))
    }

    pub fn of(&self, node: &Node, index: Option<usize>) -> Option<Restored<'_>> {
        Some(match self.origin(node, index)? {
            Origin::Saved(Saved { key, slice, cast }) => Restored::Saved { key, slice, cast: *cast },
            _ => Restored::Computed,
        })
    }

    fn origin(&self, node: &Node, index: Option<usize>) -> Option<&Origin> {
        index.and_then(|index| self.by_node.get(&index)).or_else(|| {
            let (container, name) =
                node.shared_name().unwrap_or((node.string("container").unwrap_or_default(), &node.name));
            self.by_node.get(self.by_shared_name.get(&(container.to_owned(), name.to_owned()))?.as_ref()?)
        })
    }

    fn tie(&mut self, node: usize, key: &str) {
        self.by_node.insert(node, Origin::Saved(Saved { key: key.into(), slice: String::new(), cast: None }));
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
    let has_saver = !restores.by_node.is_empty();
    if !has_saver && model.has_checkpoint() {
        match_without_saver(model, &mut restores)?;
    }
    for &index in restores.by_node.keys() {
        let node = &graph.nodes[index];
        if let Some((container, name)) = node.shared_name() {
            let entry = restores.by_shared_name.entry((container.to_owned(), name.to_owned()));
            entry.and_modify(|only| *only = None).or_insert(Some(index));
        }
    }
    if has_saver {
        restores.unread_objects = tie_second_handles(model, &mut restores).err();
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
            pending.extend(node.inputs.iter().filter_map(|edge| edge.node()));
            match (node.op.as_str(), node.inputs.as_slice()) {
                ("Assign" | "AssignVariableOp", &[target, value]) => {
                    if let Origin::Variable(variable) = origin(graph, target, args) {
                        self.restores.by_node.insert(variable, origin(graph, value, args));
                    }
                }
                ("LookupTableImport" | "LookupTableImportV2", &[target, keys, values]) => {
                    if let Origin::Table(table) = origin(graph, target, args) {
                        self.restores.tables.insert(table, [keys, values].map(|edge| origin(graph, edge, args)));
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

/// Skips the ops that pass their first input's elements on. A cycle of them ends at the bound.
pub(super) fn through_copies(graph: &Graph, mut edge: Edge) -> Edge {
    for _ in 0..MAX_CALL_DEPTH {
        match edge.node().map(|node| &graph.nodes[node]) {
            Some(node) if matches!(&*node.op, "Identity" | "Reshape") && !node.inputs.is_empty() => {
                edge = node.inputs[0]
            }
            _ => break,
        }
    }
    edge
}

fn origin(graph: &Graph, edge: Edge, args: Option<&[Origin]>) -> Origin {
    let producer = through_copies(graph, edge).node().map(|node| &graph.nodes[node]);
    // Only rounding is followed, not the truncation that a cast may ask for.
    if let Some(cast) = producer.filter(|node| node.op == "Cast" && !node.bool("Truncate").unwrap_or(false))
        && let (&[operand], Ok(dtype)) = (cast.inputs.as_slice(), cast.dtype("DstT"))
        && let Origin::Saved(saved @ Saved { cast: None, .. }) = plain_origin(graph, operand, args)
    {
        return Origin::Saved(Saved { cast: Some(dtype), ..saved });
    }
    plain_origin(graph, edge, args)
}

fn plain_origin(graph: &Graph, edge: Edge, args: Option<&[Origin]>) -> Origin {
    let (index, port) = match through_copies(graph, edge) {
        Edge::Node { node, port } => (node, port),
        Edge::Arg(index) => {
            let passed = args.and_then(|args| args.get(index)).cloned();
            return passed.unwrap_or_else(|| Origin::Computed("a missing argument".into()));
        }
    };
    let node = &graph.nodes[index];
    let listed = |input: usize| {
        let list = &graph.nodes[through_copies(graph, *node.inputs.get(input)?).node()?];
        String::from_utf8(constant::string_at(list.tensor_proto("value").ok()?, port).into()).ok()
    };
    if args.is_none() && VARIABLE_OPS.contains(&&*node.op) {
        Origin::Variable(index)
    } else if args.is_none() && (TableKind::of(&node.op).is_some() || CALL_OPS.contains(&&*node.op)) {
        Origin::Table(index)
    } else if node.op == "RestoreV2"
        && let (Some(key), Some(slice)) = (listed(1), listed(2))
    {
        Origin::Saved(Saved { key, slice, cast: None })
    } else {
        Origin::Computed(node.op.clone())
    }
}

/// Without a restore op, a TF2 model ties variables to keys through its objects, and a TF1 graph by name.
fn match_without_saver(model: &MetaGraph, restores: &mut Restores) -> Result<()> {
    let checkpoint = model.checkpoint()?;
    if checkpoint.object_graph()?.is_some() {
        captured_variables(model)?.iter().for_each(|(node, key)| restores.tie(*node, key));
        return Ok(());
    }
    for (index, node) in model.graph()?.nodes.iter().enumerate() {
        if VARIABLE_OPS.contains(&&*node.op) && checkpoint.entry(&node.name).is_some() {
            restores.tie(index, &node.name);
        }
    }
    Ok(())
}

/// Keras 3 gives a variable two handles: its saver restores one, and its signatures read the other.
fn tie_second_handles(model: &MetaGraph, restores: &mut Restores) -> Result<()> {
    let graph = model.graph()?;
    let mut passed =
        top_level_calls(graph).flat_map(|call| &call.inputs).filter_map(|&input| variable_at(graph, input));
    if model.proto.object_graph_def.is_empty() || passed.all(|node| restores.origin_of(graph, node).is_some()) {
        return Ok(());
    }
    for (node, key) in captured_variables(model)? {
        if restores.origin_of(graph, node).is_none() {
            restores.tie(node, &key);
            restores.tied_through_objects.push(node);
        }
    }
    Ok(())
}

fn top_level_calls(graph: &Graph) -> impl Iterator<Item = &Node> {
    graph.nodes.iter().filter(|node| CALL_OPS.contains(&&*node.op))
}

fn variable_at(top_level: &Graph, edge: Edge) -> Option<usize> {
    if let Origin::Variable(node) = plain_origin(top_level, edge, None) { Some(node) } else { None }
}

/// Each variable node that a top-level call captures, with the key of the object that Python's loader passes there.
fn captured_variables(model: &MetaGraph) -> Result<Vec<(usize, String)>> {
    let graph = model.graph()?;
    let Some(encoded) = model.checkpoint()?.object_graph()? else { return Ok(vec![]) };
    // Both object graphs number their objects alike.
    let saved: TrackableObjectGraph = proto::decode(&encoded)?;
    let objects: SavedObjectGraph = proto::decode(&model.proto.object_graph_def)?;
    let mut captured = vec![];
    for call in top_level_calls(graph) {
        let Some(function) = objects.concrete_functions.get(call.func("f")?) else { continue };
        for (&input, &object) in call.inputs.iter().rev().zip(function.bound_inputs.iter().rev()) {
            if let Some(node) = variable_at(graph, input)
                && let Some(object) = saved.nodes.get(object as usize)
                && let Some(value) = object.attributes.iter().find(|tensor| tensor.name == "VARIABLE_VALUE")
            {
                captured.push((node, value.checkpoint_key.clone()));
            }
        }
    }
    Ok(captured)
}

pub fn read(model: &MetaGraph, restores: &Restores, index: usize) -> Result<Option<Variable>> {
    let graph = model.graph()?;
    let node = &graph.nodes[index];
    let name = node.shared_name().map_or(&*node.name, |(_, name)| name).to_owned();
    let Saved { key, slice, cast } = match restores.origin_of(graph, index) {
        None => return restores.unread_objects.clone().map_or(Ok(None), Err),
        Some(Origin::Saved(saved)) => saved,
        Some(Origin::Computed(op)) if op.starts_with("Restore") && op != "RestoreV2" => {
            let error = error!(Unsupported, "the variable `{name}` is in a V1 checkpoint, from before TensorFlow 0.12");
            return Err(error.hint("restore it in TensorFlow and save it again"));
        }
        Some(Origin::Computed(op)) => bail!(Unsupported, "the variable `{name}` is restored through {op}"),
        Some(Origin::Table(node)) => {
            bail!(Unsupported, "the variable `{name}` is restored through {}", graph.nodes[*node].op)
        }
        Some(Origin::Variable(_)) => bail!(Unsupported, "the variable `{name}` is restored from another variable"),
    };
    let checkpoint = model.checkpoint()?;
    let value = match slice.as_str() {
        "" => checkpoint.tensor_or_strings(key)?,
        slice => read_slice(checkpoint, key, slice)?,
    };
    let empty_shape_may_be_unknown = model.empty_shape_may_be_unknown()?;
    let value = casted(value, *cast).and_then(|value| as_declared(node, value, empty_shape_may_be_unknown));
    let value =
        value.map_err(|error| error.context(format_args!("the variable `{name}`")).in_file(checkpoint.path()))?;
    Ok(Some(Variable { name, key: key.clone(), value }))
}

fn casted(value: Tensor, target: Option<DType>) -> Result<Tensor> {
    let saved = value.dtype();
    match target.filter(|&target| target != saved) {
        None => Ok(value),
        // TensorFlow rounds a double twice on its way to a narrow type.
        Some(target) if saved == DType::F64 && target.is_float() && target != DType::F32 => {
            casted(casted(value, Some(DType::F32))?, Some(target))
        }
        Some(target) if saved.is_float() && target.is_float() => {
            Ok(Tensor::from_floats(target, value.shape(), &value.to_floats()))
        }
        Some(target) if saved.is_integer() && target.is_integer() => {
            Ok(Tensor::from_ints(target, value.shape(), &value.to_ints()))
        }
        Some(target) => bail!(Unsupported, "it is restored through a cast from {saved} to {target}"),
    }
}

/// Checks a saved value against its node's type and shape.
fn as_declared(node: &Node, value: Tensor, empty_shape_may_be_unknown: bool) -> Result<Tensor> {
    let data_type = node.data_type("dtype")?;
    let dtype = data_type.element_type().map_or_else(|| data_type.dtype(), Ok)?;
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

fn read_slice(checkpoint: &Bundle, key: &str, text: &str) -> Result<Tensor> {
    let (whole, ranges) =
        parse_slice(text).ok_or_else(|| error!(Invalid, "`{text:.60}` does not describe a slice of a variable"))?;
    if let Some(saved) = checkpoint.entry(key).map(|entry| &entry.shape).filter(|saved| **saved != whole) {
        let error = error!(Invalid, "the shape of `{key}` is {whole:?} in the graph but {saved:?} in the checkpoint");
        return Err(error.in_file(checkpoint.path()).hint("check that both come from the same save"));
    }
    checkpoint.slice(key, &ranges)
}

/// Parses a saver's `10 4 0,5:-`: the whole shape, then `start,length` or `-` for each dimension.
pub(super) fn parse_slice(text: &str) -> Option<(Vec<usize>, Vec<Range<usize>>)> {
    let (sizes, extents) = text.rsplit_once(' ')?;
    let whole: Vec<usize> = sizes.split(' ').map(|size| size.parse().ok()).collect::<Option<_>>()?;
    if whole.len() > MAX_RANK || extents.split(':').count() != whole.len() {
        return None;
    }
    let range = |(&size, extent): (&usize, &str)| match extent.split_once(',') {
        Some((start, length)) => {
            let start: usize = start.parse().ok()?;
            Some(start..start.checked_add(length.parse().ok()?)?)
        }
        None => (extent == "-").then_some(0..size),
    };
    let ranges = whole.iter().zip(extents.split(':')).map(range).collect::<Option<_>>()?;
    Some((whole, ranges))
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
        assert_eq!(parse_slice("10 4 5,3:-"), Some((vec![10, 4], vec![5..8, 0..4])));
        for bad in ["10 x,3", "10 4 5,3", "10 5,3:-", "10 5"] {
            assert_eq!(parse_slice(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_slice_of_a_tensor_of_another_shape_is_refused() {
        let model = fixture("tf1_partitioned");
        let read = |text| read_slice(model.checkpoint().unwrap(), "kernel", text);
        assert_eq!(read("4 6 -:0,3").unwrap().shape(), [4, 3]);
        assert!(read("2 6 -:0,3").unwrap_err().message().contains("[2, 6] in the graph but [4, 6]"));
    }
}
