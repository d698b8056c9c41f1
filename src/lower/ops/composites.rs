//! High-level ops and marked functions, kept whole as `stablehlo.composite`.
//!
//! What TensorFlow saves as several ops, such as GELU, is found later, by [`crate::ir::patterns`].

use super::common::*;
use super::control::call_on_tensors;
use super::extensions::node_attrs;
use super::tensors;
use crate::ir::builder::{Builder, values};
use crate::ir::views::CompositeLabel;
use crate::ir::{Attrs, Op, OpKind, Type, Value};
use crate::lower::item::Item;
use crate::lower::walk::Walker;

/// The ops that `--composites` keeps whole.
const HIGH_LEVEL: &[&str] =
    &["Einsum", "Erf", "Erfc", "LogSoftmax", "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor", "Softmax"];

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
        args.push(
            input
                .as_constant()
                .filter(|known| known.dtype().is_integer() && known.len() <= 8)
                .map_or(arg, |known| b.constant(known).value),
        );
    }
    let results = build(&b, &args)?;
    let decomposition = b.finish("", &results)?;
    let types = decomposition.result_types.clone();
    let decomposition = n.walker.linked.add(name, decomposition).to_string();
    let attrs = CompositeLabel { name: name.into(), attributes: attrs, decomposition }.attrs();
    Ok(n.b.exprs(&n.b.emit_unchecked(Op::new(OpKind::Composite, values(inputs), attrs), types)?))
}

/// The node's inputs, if composites are asked for and can be made: upstream cannot refine a dynamic one.
fn composite_inputs(n: Site) -> Option<Vec<Expr>> {
    let is_static = |item: &Item| matches!(item, Item::Tensor(value) if n.b.expr(*value).ty().is_static());
    if !n.walker.options.composites {
        return None;
    }
    if !n.items.iter().all(is_static) {
        n.note(crate::passes::DYNAMIC_COMPOSITES);
        return None;
    }
    Some(n.inputs_from(0))
}

impl Walker<'_> {
    pub fn as_composite(&self, rule: &Rule, n: Site) -> Option<Result<Vec<Item>>> {
        let inputs = HIGH_LEVEL.contains(&&*n.op).then(|| composite_inputs(n)).flatten()?;
        let build = |b: &Builder, args: &[Value]| {
            let items: Vec<Item> = args.iter().copied().map(Item::Tensor).collect();
            Ok(rule.body.lower(Site { b, items: &items, ..n })?.iter().flat_map(Item::values).collect())
        };
        Some(composite(n, &format!("tf.{}", n.op), node_attrs(&n), &inputs, build).map(tensors))
    }
}

/// A call of a function that TensorFlow's quantizer marked, as a composite.
pub fn marked_composite(n: Site, function: &str) -> Result<Option<Vec<Item>>> {
    let graph = n.walker.model.function(function)?;
    let is_marked = graph.attrs.contains_key("tf_quant.composite_function") && n.op.ends_with("PartitionedCall");
    let Some(inputs) = is_marked.then(|| composite_inputs(n)).flatten() else { return Ok(None) };
    let build = |b: &Builder, args: &[Value]| {
        let options =
            crate::lower::Options { keep_checks: false, weights_apart: false, taps: None, ..n.walker.options.clone() };
        let walker = Walker::new(n.walker.model, &options, b, n.walker.linked);
        Ok(values(&call_on_tensors(Site { b, walker: &walker, ..n }, function, &b.exprs(args))?))
    };
    let stem = function.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    Ok(Some(tensors(composite(n, &format!("tf_quant.{stem}"), Attrs::new(), &inputs, build)?)))
}
