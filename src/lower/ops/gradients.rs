//! What TensorFlow's gradients do beyond arithmetic: undoing broadcasts, and adding up lists and TensorArrays.

use super::common::*;
use super::lists::{self, list};
use super::precision::in_float32;
use super::{array, state};
use crate::ir::Type;
use crate::ir::builder::{List, Padding};
use crate::lower::item::{Item, VariableId};
use crate::passes::{self, gradient::pull_back};
use crate::tf::{DataType, Node};

pub const RULES: &[Rule] = &[
    items("BroadcastGradientArgs", broadcast_axes)
        .limits("where dynamic sizes decide the axes, they go to a `Sum` that keeps its axes or is reshaped"),
    items("TensorArrayGradV3", |n| {
        let gradient = n.context.variables.gradient_of(state::id(n, 0)?, n.string("source")?)?;
        Ok(vec![Item::Resource(gradient), no_flow(n)])
    }),
    many("SymbolicGradient", symbolic_gradient).limits("the function takes only tensors"),
];

/// The inputs are a function's arguments and then its results' cotangents. The outputs are the arguments' gradients.
fn symbolic_gradient(n: Site) -> Result<Vec<Expr>> {
    let (function, inputs) = (n.func("f")?, n.inputs_from(0));
    if let Some(own) = n.context.model.gradient_names()?.of_functions.get(function) {
        return n.call_on_tensors(own, &inputs);
    }
    let count = n.context.model.function(function)?.args.len();
    let Some((args, cotangents)) = inputs.split_at_checked(count) else {
        bail!(Invalid, "the function `{function}` takes {count} arguments, and there are fewer inputs");
    };
    let inner = n.b.sibling().recording_gradients();
    let types: Vec<Type> = args.iter().map(|arg| arg.ty().into()).collect();
    let results = n.call_apart(&inner, function, &passes::arguments(&inner, &types))?;
    ensure!(results.len() == cotangents.len(), "the function `{function}` has {} results", results.len());
    let seeds: Vec<_> = cotangents.iter().map(|&seed| seed.dtype().is_inexact().then_some(seed)).collect();
    pull_back(n.b, n.context.linked, inner.finish("", &results)?, args, &Vec::from_iter(0..count), &seeds)
}

/// The rule for an ordinary op whose inputs are not all tensors.
pub fn rule_for_items(node: &Node, inputs: &[Item], is_gradient: impl Fn(VariableId) -> bool) -> Option<&'static Rule> {
    const SUM: Rule = items("", sum_where_broadcast);
    const NEGATE: Rule = items("", |n| Ok(vec![Item::Unshaped((-unshaped(n)).value)]));
    const RESHAPE: Rule = items("", |n| Ok(tensors([array::reshaped(n, unshaped(n))?])));
    const ADD_LISTS: Rule = items("", add_lists);
    const ZEROS: Rule = items("", zeros_like);
    const ON_GRADIENT_ARRAY: Rule = items("", on_gradient_array);
    let is_container = |item: &Item| matches!(item, Item::List(_) | Item::Optional(_) | Item::Pile(_) | Item::Absent);
    Some(match (inputs, &*node.op) {
        ([_, Item::BroadcastAxes(_)], "Sum") => &SUM,
        ([Item::Unshaped(_)], "Neg") => &NEGATE,
        ([Item::Unshaped(_), _], "Reshape") => &RESHAPE,
        ([Item::List(_), ..], "AddN") => &ADD_LISTS,
        ([item], "ZerosLike") if is_container(item) => &ZEROS,
        ([Item::Resource(id), ..], op) if op.starts_with("TensorArray") && is_gradient(*id) => match op {
            "TensorArrayGradV3" | "TensorArrayCloseV3" => return None,
            _ => &ON_GRADIENT_ARRAY,
        },
        _ => return None,
    })
}

/// A TensorArray's flow as TensorFlow has it: a float that only orders the ops.
pub fn no_flow(n: Site) -> Item {
    Item::Tensor(n.b.scalar(DType::F32, 0.0).value)
}

fn unshaped(n: Site) -> Expr {
    if let Item::Unshaped(value) = n.items[0] { n.b.expr(value) } else { n.input(0) }
}

fn broadcast_axes(n: Site) -> Result<Vec<Item>> {
    let mut shapes = [n.sizes(0)?, n.sizes(1)?];
    n.b.broadcast_shapes(&shapes[0], &shapes[1])?;
    let rank = shapes[0].len().max(shapes[1].len());
    let are_equal = shapes[0] == shapes[1];
    shapes.iter_mut().for_each(|shape| drop(shape.splice(..0, vec![Dim::ONE; rank - shape.len()])));
    let axes_of = |own: &Vec<Dim>, other: &Vec<Dim>| {
        // A size that both sides share is never summed over to any effect, even if it turns out to be 1.
        let is_unclear = |(own, other): (&Dim, &Dim)| own != other && !own.is_static() && !other.is(1);
        if own.iter().zip(other).any(is_unclear) {
            return Item::BroadcastAxes(own[..].into());
        }
        let summed: Vec<i64> =
            (0..rank).filter(|&axis| !are_equal && own[axis].is(1)).map(|axis| axis as i64).collect();
        Item::Tensor(n.b.ints(n.input(0).dtype(), &summed).value)
    };
    Ok(vec![axes_of(&shapes[0], &shapes[1]), axes_of(&shapes[1], &shapes[0])])
}

/// Sums each axis along which the operand had one element.
fn sum_where_broadcast(n: Site) -> Result<Vec<Item>> {
    let Item::BroadcastAxes(sizes) = &n.items[1] else { bail!(Internal, "the axes are not those of a broadcast") };
    ensure!(sizes.len() == n.input(0).rank(), "{} was not broadcast from rank {}", n.input(0).ty(), sizes.len());
    let summed = in_float32(n.input(0), |gradient| {
        sizes.iter().enumerate().fold(gradient, |x, (axis, size)| {
            if *size == x.dim(axis) {
                return x;
            }
            let kept = x.pad_axis(0, axis, Padding::edges(0, size - x.dim(axis)));
            n.b.size(size, DType::I64).eq(1).select(x.reduce_keep(Reducer::Sum, &[axis]), kept)
        })
    });
    Ok(vec![if n.bool("keep_dims")? { Item::Tensor(summed.value) } else { Item::Unshaped(summed.value) }])
}

fn zeros_like(n: Site) -> Result<Vec<Item>> {
    fn zeroed(n: Site, item: &Item) -> Result<Item> {
        Ok(match item {
            Item::List(list) => List::clone(list).zeroed(n.b).into(),
            Item::Tensor(value) | Item::Sizes(value, _) => Item::Tensor(n.b.expr(*value).full_like(0).value),
            Item::Optional(items) => Item::Optional(items.iter().map(|item| zeroed(n, item)).collect::<Result<_>>()?),
            Item::Absent => Item::Absent,
            _ => bail!(Unsupported, "the input is a list of lists"),
        })
    }
    Ok(vec![if n.data_type("T")? == DataType::VARIANT { zeroed(n, &n.items[0])? } else { no_flow(n) }])
}

fn add_lists(n: Site) -> Result<Vec<Item>> {
    if n.data_type("T")? != DataType::VARIANT {
        return Ok(vec![no_flow(n)]);
    }
    let mut sum = list(&n.items[0])?;
    for item in &n.items[1..] {
        sum = sum.plus(n, list(item)?)?;
    }
    Ok(vec![sum.into()])
}

/// A gradient's TensorArray is a variable, since many flows lead to it. Writes add up, and unwritten slots are zeros.
fn on_gradient_array(n: Site) -> Result<Vec<Item>> {
    let id = state::id(n, 0)?;
    let array = match n.context.variables.read(id) {
        blocked @ Item::Blocked(_) => return Ok(vec![blocked; n.output_types()?.len()]),
        item => list(&item)?,
    };
    let added = match &*n.op {
        "TensorArrayReadV3" | "TensorArrayGatherV3" => {
            return Ok(tensors([array.reaching(n, n.input(1))?.get(n, n.input(1), lists::attribute_shape(n)?)?]));
        }
        "TensorArraySizeV3" => return Ok(tensors([lists::length(n, &array)?])),
        "TensorArrayConcatV3" => return Ok(tensors(array.concat(n)?)),
        "TensorArraySplitV3" => {
            let parts = List::split(n, n.input(1), n.input(2))?.stack(n, None)?;
            array.add_at(n, n.b.range(DType::I32, &parts.dim(0)), parts)?
        }
        _ => array.add_at(n, n.input(1), n.input(2))?,
    };
    n.context.variables.write(id, added.into());
    Ok(vec![no_flow(n)])
}
