//! Mutations of a SavedModel, a MetaGraph or a GraphDef.

use std::sync::LazyLock;

use super::graphs::{Body, source_of};
use super::original::{MAIN_FILE, Mutant, Original};
use super::random::Random;
use crate::source::Message;
use crate::tensor::DType;
use crate::tf::proto::attr_value::Value;
use crate::tf::proto::{ArgDef, AttrValue, NodeDef, OpDef};
use crate::tf::{self, DataType};

static REGISTERED_OPS: LazyLock<Vec<OpDef>> = LazyLock::new(|| {
    let rows = include_str!("../../tf/op_registry.txt").lines();
    rows.filter_map(|row| tf::registered_op(row.split('\t').next()?)).collect()
});

/// Edits a node that suits. The edit also sees the body as it was.
fn of_node(
    original: &Original,
    random: &mut Random,
    suits: impl Fn(&Body, &NodeDef) -> bool,
    edit: impl FnOnce(&mut NodeDef, &Body, &mut Random) -> Option<String>,
) -> Option<Mutant> {
    let graphs = original.graphs.as_ref()?;
    let at = graphs.pick(random, suits)?;
    graphs.with_node(at, |node| edit(node, &graphs.bodies[at.body], random))
}

/// Changes an attribute that suits, or gives it the value that it has in another node.
fn of_attribute(original: &Original, random: &mut Random, suits: fn(&str, &Value) -> bool) -> Option<Mutant> {
    let suits = |name: &str, attr: &AttrValue| attr.value.as_ref().is_some_and(|value| suits(name, value));
    let has_one = |_: &Body, node: &NodeDef| node.attr.iter().any(|(name, attr)| suits(name, attr));
    of_node(original, random, has_one, |node, _, random| {
        let (name, attr) = random.pick(node.attr.iter_mut().filter(|(name, attr)| suits(name, attr)))?;
        let differing = original.graphs.as_ref()?.nodes().map(|(_, other)| other);
        match random.pick(differing.filter(|other| other.attr.get(name).is_some_and(|other| other != attr))) {
            Some(donor) if random.one_in(2) => {
                *attr = donor.attr[name].clone();
                Some(format!("takes the `{name}` of `{}`", donor.name))
            }
            _ => Some(format!("{name}{}", original.fields(random).change(attr, &[])?)),
        }
    })
}

fn of_meta_graph(original: &Original, random: &mut Random, within: &[&str]) -> Option<Mutant> {
    let graphs = original.graphs.as_ref()?;
    let mut saved_model = graphs.saved_model.clone();
    let meta_graph = random.pick(&mut saved_model.meta_graphs)?;
    let change = original.fields(random).change(meta_graph, within)?;
    Some(Mutant::of_file(MAIN_FILE, graphs.encoded(saved_model), change))
}

/// From the root of the file, or else from a node, which a walk from there seldom gets to.
pub fn any_field(original: &Original, random: &mut Random) -> Option<Mutant> {
    if random.one_in(2) {
        return of_node(original, random, |_, _| true, |node, _, random| original.fields(random).change(node, &[]));
    }
    let graphs = original.graphs.as_ref()?;
    if graphs.message == Message::Graph {
        return of_meta_graph(original, random, &["graph_def"]);
    }
    let mut saved_model = graphs.saved_model.clone();
    let change = original.fields(random).change(&mut saved_model, &["meta_graphs"])?;
    Some(Mutant::of_file(MAIN_FILE, graphs.encoded(saved_model), change))
}

pub fn signature(original: &Original, random: &mut Random) -> Option<Mutant> {
    let has_one = !original.graphs.as_ref()?.saved_model.meta_graphs[0].signature_def.is_empty();
    has_one.then(|| of_meta_graph(original, random, &["signature_def"]))?
}

pub fn collection(original: &Original, random: &mut Random) -> Option<Mutant> {
    let meta_graph = &original.graphs.as_ref()?.saved_model.meta_graphs[0];
    // Only TensorFlow 1 has more than its assets there, or heeds them.
    let is_heeded = meta_graph.object_graph_def.is_empty() && !meta_graph.collection_def.is_empty();
    is_heeded.then(|| of_meta_graph(original, random, &["collection_def"]))?
}

pub fn function_field(original: &Original, random: &mut Random) -> Option<Mutant> {
    let graphs = original.graphs.as_ref()?;
    let at = graphs.pick(random, |body, _| body.function.is_some())?;
    graphs.edited(at.body, |body| {
        let (_, function) = body.function.as_mut()?;
        match random.below(4)? {
            0 => Some(format!("arguments {}", random.swap(&mut function.signature.as_mut()?.input_arg)?)),
            1 => original.fields(random).change(function, &["ret", "control_ret"]),
            _ => original.fields(random).change(function, &[]),
        }
    })
}

pub fn attribute(original: &Original, random: &mut Random) -> Option<Mutant> {
    of_attribute(original, random, |name, value| {
        !matches!(value, Value::Type(_) | Value::Tensor(_)) && name != "_output_shapes"
    })
}

pub fn shared_name(original: &Original, random: &mut Random) -> Option<Mutant> {
    of_attribute(original, random, |name, _| ["shared_name", "container", "use_node_name_sharing"].contains(&name))
}

pub fn absent_attribute(original: &Original, random: &mut Random) -> Option<Mutant> {
    let absent = |node: &NodeDef| -> Vec<(String, AttrValue)> {
        let declared = tf::registered_op(&node.op).unwrap_or_default().attr.into_iter();
        let absent = declared.filter(|attr| !node.attr.contains_key(&attr.name));
        absent.filter_map(|attr| Some((attr.name, attr.default_value?))).collect()
    };
    let add = |node: &mut NodeDef, _: &Body, random: &mut Random| {
        let (name, mut value) = random.pick(absent(node))?;
        let change = format!("gains {name}{}", original.fields(random).change(&mut value, &[])?);
        node.attr.insert(name, value);
        Some(change)
    };
    of_node(original, random, |_, node| !absent(node).is_empty(), add)
}

pub fn data_type(original: &Original, random: &mut Random) -> Option<Mutant> {
    // These two mostly repeat the type of an input or a value. Others, such as `DstT`, choose one.
    let passed_over = if random.one_in(2) { &["T", "dtype"][..] } else { &[] };
    let is_type =
        |name: &str, attr: &AttrValue| matches!(attr.value, Some(Value::Type(_))) && !passed_over.contains(&name);
    let retype = |node: &mut NodeDef, _: &Body, random: &mut Random| {
        let (name, attr) = random.pick(node.attr.iter_mut().filter(|(name, attr)| is_type(name, attr)))?;
        let dtype = random.pick([DType::F16, DType::F32, DType::F64, DType::U8, DType::I32, DType::I64])?;
        attr.value = Some(Value::Type(DataType::of(dtype).ok()?.number()));
        Some(format!("{name} → {dtype}"))
    };
    of_node(original, random, |_, node| node.attr.iter().any(|(name, attr)| is_type(name, attr)), retype)
}

/// Replaces an op by one that takes and gives the same, and needs no further attribute.
pub fn op_type(original: &Original, random: &mut Random) -> Option<Mutant> {
    let replace = |node: &mut NodeDef, _: &Body, random: &mut Random| {
        let old = tf::registered_op(&node.op)?;
        let alike = |a: &[ArgDef], b: &[ArgDef]| {
            a.iter().map(|arg| (arg.r#type, &arg.type_attr)).eq(b.iter().map(|arg| (arg.r#type, &arg.type_attr)))
        };
        let fitting = REGISTERED_OPS.iter().filter(|new| {
            alike(&old.input_arg, &new.input_arg)
                && alike(&old.output_arg, &new.output_arg)
                && new.attr.iter().all(|attr| attr.default_value.is_some() || node.attr.contains_key(&attr.name))
        });
        node.op = random.pick(fitting.filter(|new| new.name != old.name))?.name.clone();
        Some(format!("→ {}", node.op))
    };
    of_node(original, random, |_, node| !node.input.is_empty(), replace)
}

fn data_inputs(node: &NodeDef) -> &[String] {
    &node.input[..node.input.iter().take_while(|edge| !edge.starts_with('^')).count()]
}

pub fn data_edge(original: &Original, random: &mut Random) -> Option<Mutant> {
    let rewire = |node: &mut NodeDef, body: &Body, random: &mut Random| {
        let count = data_inputs(node).len();
        if count > 1 && random.one_in(2) {
            return Some(format!("inputs {}", random.swap(&mut node.input[..count])?));
        }
        // What a similar node takes is likelier to have the right type.
        let similar = body.nodes.iter().filter(|other| other.op == node.op || other.attr == node.attr);
        let edges = match random.one_in(2) {
            true => Vec::from_iter(similar.flat_map(data_inputs)),
            false => Vec::from_iter(body.nodes.iter().flat_map(data_inputs)),
        };
        let edge = random.pick(&mut node.input[..count])?;
        let old = std::mem::replace(edge, random.pick(edges.into_iter().filter(|new| *new != edge))?.clone());
        Some(format!("input {old} → {edge}"))
    };
    of_node(original, random, |_, node| !data_inputs(node).is_empty(), rewire)
}

pub fn control_edge(original: &Original, random: &mut Random) -> Option<Mutant> {
    let rewire = |node: &mut NodeDef, body: &Body, random: &mut Random| {
        let first = data_inputs(node).len();
        let old = node.input.remove(first + random.below(node.input.len() - first)?);
        if random.one_in(2) {
            return Some(format!("loses {old}"));
        }
        let new = &random.pick(body.nodes.iter().filter(|other| other.name != source_of(&old)))?.name;
        node.input.push(format!("^{new}"));
        Some(format!("{old} → ^{new}"))
    };
    // Most control edges order nothing that has an effect.
    let any_will_do = random.one_in(3);
    let waits = |body: &Body, node: &NodeDef| {
        let assigns = |edge: &String| {
            body.nodes.iter().any(|other| other.name == source_of(edge) && other.op.starts_with("Assign"))
        };
        node.input[data_inputs(node).len()..].iter().any(|edge| any_will_do || assigns(edge))
    };
    of_node(original, random, waits, rewire)
}

fn change_constant(node: &mut NodeDef, _: &Body, random: &mut Random) -> Option<String> {
    let Value::Tensor(proto) = node.attr.get_mut("value")?.value.as_mut()? else { return None };
    let mut tensor = tf::constant_tensor(proto).ok()?;
    let change = random.change_tensor(&mut tensor)?;
    **proto = tf::to_proto(&tensor, DataType::new(proto.dtype));
    Some(change)
}

pub fn constant(original: &Original, random: &mut Random) -> Option<Mutant> {
    of_node(original, random, |_, node| node.op == "Const", change_constant)
}

/// Changes which tensor of the checkpoint goes where.
pub fn restore_key(original: &Original, random: &mut Random) -> Option<Mutant> {
    let is_keys = |body: &Body, node: &NodeDef| {
        let restores = body.nodes.iter().filter(|other| other.op == "RestoreV2");
        node.op == "Const" && restores.flat_map(|restore| restore.input.get(1)).any(|keys| source_of(keys) == node.name)
    };
    let swap = |node: &mut NodeDef, body: &Body, random: &mut Random| {
        if random.one_in(8) {
            return change_constant(node, body, random);
        }
        let Value::Tensor(keys) = node.attr.get_mut("value")?.value.as_mut()? else { return None };
        let keys = &mut keys.string_val;
        // Keys that end alike are of one sort, such as the values of tables.
        let ending = |at: usize| keys[at].last_chunk::<4>();
        let first = random.below(keys.len())?;
        let alike = random.pick((0..keys.len()).filter(|&at| at != first && ending(at) == ending(first)));
        let second = alike.or(random.below(keys.len())).filter(|&second| second != first)?;
        keys.swap(first, second);
        Some(format!("{:?} and {:?} swapped", keys[first], keys[second]))
    };
    of_node(original, random, is_keys, swap)
}
