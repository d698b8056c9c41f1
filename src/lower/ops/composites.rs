//! High-level ops and marked functions, kept whole as `stablehlo.composite`.
//!
//! What TensorFlow saves as several ops, such as GELU, is found later, by [`crate::ir::patterns`].

use super::common::*;
use super::extensions::node_attrs;
use crate::ir::builder::{Builder, values};
use crate::ir::views::CompositeLabel;
use crate::ir::{Attrs, Op, OpKind, Type, Value};
use crate::lower::item::Item;
use crate::passes::note_dynamic_composites;

/// The ops that are kept whole.
const HIGH_LEVEL: &[&str] =
    &["Einsum", "Erf", "Erfc", "LogSoftmax", "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor", "Softmax"];

/// A longer constant is data, and no list of sizes or axes.
const MOST_SIZES: usize = 8;

/// Emits a composite whose decomposition `build` makes, with its own builder, from stand-ins for `inputs`.
fn composite<'a>(
    n: Site<'a>,
    name: &str,
    attrs: Attrs,
    inputs: &[Expr<'a>],
    build: impl FnOnce(&Builder, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Expr<'a>>> {
    let b = n.b.sibling();
    b.locate(crate::ir::Loc::Name(name.into()));
    let mut args = vec![];
    for input in inputs {
        let arg = b.argument(Type::from(input.ty()).without_symbols());
        // Sizes and axes decide the decomposition's shapes, so it needs their values.
        let sizes = input.as_constant().filter(|known| known.dtype().is_integer() && known.len() <= MOST_SIZES);
        args.push(sizes.map_or(arg, |known| b.constant(known).value));
    }
    let results = build(&b, &args)?;
    let decomposition = b.finish("", &results)?;
    let types = decomposition.result_types.clone();
    let decomposition = n.context.linked.add(name, decomposition).to_string();
    let attrs = CompositeLabel { name: name.into(), attributes: attrs, decomposition }.attrs();
    Ok(n.b.exprs(&n.b.emit_unchecked(Op::new(OpKind::Composite, values(inputs), attrs), types)?))
}

/// The node's inputs, if composites are asked for and can be made: upstream cannot refine a dynamic one.
fn composite_inputs(n: Site) -> Option<Vec<Expr>> {
    let is_static = |item: &Item| matches!(item, Item::Tensor(value) if n.b.expr(*value).ty().is_static());
    if !n.context.options.form().composites || n.b.records_gradients() {
        return None;
    }
    if !n.items.iter().all(is_static) {
        note_dynamic_composites(n.context.linked);
        return None;
    }
    Some(n.inputs_from(0))
}

/// The node as a composite that `rule` decomposes, if it is to be kept whole.
pub fn as_composite(rule: &Rule, n: Site) -> Option<Result<Vec<Item>>> {
    let inputs = HIGH_LEVEL.contains(&&*n.op).then(|| composite_inputs(n)).flatten()?;
    let build = |b: &Builder, args: &[Value]| {
        let items: Vec<Item> = args.iter().copied().map(Item::Tensor).collect();
        Ok(rule.body.lower(n.moved_to(b, &items))?.iter().flat_map(Item::values).collect())
    };
    Some(composite(n, &format!("tf.{}", n.op), node_attrs(&n), &inputs, build).map(tensors))
}

/// A call of a function that TensorFlow's quantizer marked, as a composite.
pub fn marked_composite(n: Site, function: &str) -> Result<Option<Vec<Item>>> {
    let graph = n.context.model.function(function)?;
    let is_marked = graph.attrs.contains_key("tf_quant.composite_function") && n.op.ends_with("PartitionedCall");
    let Some(inputs) = is_marked.then(|| composite_inputs(n)).flatten() else { return Ok(None) };
    let build = |b: &Builder, args: &[Value]| n.call_apart(b, function, args);
    let stem = function.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    Ok(Some(tensors(composite(n, &format!("tf_quant.{stem}"), Attrs::new(), &inputs, build)?)))
}
