//! Ops that the user defines or keeps: an op library, custom calls and composites.

use super::common::*;
use super::control::call_on_tensors;
use super::tensors;
use crate::ir::builder::{Builder, values};
use crate::ir::{Attr, Attrs, Op, OpKind, TensorType, Type, Value};
use crate::lower::item::Item;
use crate::lower::walk::Walker;
use crate::passes::Inliner;
use crate::tf::Node;
use crate::tf::proto::attr_value::Value as AttrValue;

/// The ops that `--composites` keeps whole.
const HIGH_LEVEL: &[&str] =
    &["Einsum", "Erf", "Erfc", "LogSoftmax", "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor", "Softmax"];

const FROM_LIBRARY: Rule = many("", |n| {
    let library = n.walker.options.op_library.as_deref().ok_or_else(|| error!(Internal, "there is no op library"))?;
    let mut inliner = Inliner::new(n.b, library, n.walker.linked);
    inliner.scope = Some(n.name());
    Ok(n.b.exprs(&inliner.call(&n.op, &values(&n.inputs_from(0)))?))
});

const AS_CUSTOM_CALL: Rule = many("", |n| {
    let attrs = Attrs::new()
        .with("call_target_name", &*n.op)
        .with("has_side_effect", n.is_stateful())
        .with("api_version", Attr::Int(4, DType::I32))
        .with("backend_config", Attr::Dict(node_attrs(&n)));
    let op = Op::new(OpKind::CustomCall, values(&n.inputs_from(0)), attrs);
    Ok(n.b.exprs(&n.b.emit_unchecked(op, result_types(n)?.into_iter().map(Type::from).collect())?))
});

pub fn from_library(walker: &Walker, node: &Node) -> Option<&'static Rule> {
    walker.options.op_library.as_ref()?.function(&node.op).map(|_| &FROM_LIBRARY)
}

pub fn as_custom_call(walker: &Walker, node: &Node) -> Option<&'static Rule> {
    let is_numeric =
        node.output_types().map_or(true, |types| !types.is_empty() && types.iter().all(|ty| ty.storage().is_some()));
    (walker.options.unknown_as_custom_calls && is_numeric).then_some(&AS_CUSTOM_CALL)
}

fn result_types(n: Site) -> Result<Vec<TensorType>> {
    let given =
        |key: &str| n.walker.options.result_types.iter().find(|given| given.0 == key).map(|given| given.1.clone());
    let recorded = || {
        let shapes = n.shapes("_output_shapes").ok()?;
        let ty = |(port, data_type): (usize, crate::tf::DataType)| {
            let shape = shapes.get(port)?.as_ref()?.iter().map(|size| size.map_or(Dim::Unknown, Dim::Static));
            Some(TensorType::new(data_type.storage()?, shape.collect::<Vec<_>>()))
        };
        n.output_types().ok()?.into_iter().enumerate().map(ty).collect()
    };
    given(&n.name()).or_else(|| given(&n.op)).or_else(recorded).ok_or_else(|| {
        error!(
            Unsupported,
            "the graph does not record its result types; give them, as in --result-types '{}=float32[?,8]'", n.op
        )
    })
}

/// The node's attributes that MLIR can hold, defaults included.
fn node_attrs(node: &Node) -> Attrs {
    let mut attrs = Attrs::new();
    let declared = node.def.iter().flat_map(|def| &def.attr).map(|attr| &attr.name);
    for name in node.attrs.keys().chain(declared).filter(|name| !name.starts_with('_')) {
        let float = |value: &f32| Attr::float((*value).into(), DType::F32);
        let attr = match node.attr(name) {
            Some(AttrValue::I(value)) => Attr::from(*value),
            Some(AttrValue::F(value)) => float(value),
            Some(AttrValue::B(value)) => Attr::Bool(*value),
            Some(AttrValue::S(text)) => Attr::Str(text.clone()),
            Some(AttrValue::Type(number)) => Attr::from(crate::tf::DataType::new(*number).name()),
            Some(AttrValue::Tensor(_)) if let Ok(elements) = node.tensor(name) => Attr::Dense(elements),
            Some(AttrValue::Shape(_)) if let Ok(Some(shape)) = node.shape(name) => {
                Attr::Array(shape.into_iter().map(|size| Attr::from(size.unwrap_or(-1))).collect())
            }
            Some(AttrValue::Func(function)) => Attr::from(&*function.name),
            Some(AttrValue::List(list)) => {
                let numbers = list.i.iter().map(|&value| Attr::from(value)).chain(list.f.iter().map(float));
                let types = list.r#type.iter().map(|&number| Attr::from(crate::tf::DataType::new(number).name()));
                let others = list.b.iter().map(|&value| Attr::Bool(value)).chain(list.s.iter().cloned().map(Attr::Str));
                Attr::Array(numbers.chain(types).chain(others).collect())
            }
            _ => continue,
        };
        attrs.set(name.clone(), attr);
    }
    attrs
}

/// Emits a composite whose decomposition `build` makes, with its own builder, from stand-ins for `inputs`.
pub fn composite<'a>(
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
    let attrs = Attrs::new()
        .with("name", name)
        .with("composite_attributes", Attr::Dict(attrs))
        .with("decomposition", Attr::Symbol(n.walker.linked.add(name, decomposition)));
    Ok(n.b.exprs(&n.b.emit_unchecked(Op::new(OpKind::Composite, values(inputs), attrs), types)?))
}

/// The node's inputs, if composites are asked for and can be made: upstream cannot refine a dynamic one.
fn composite_inputs(n: Site) -> Option<Vec<Expr>> {
    let is_static = |item: &Item| matches!(item, Item::Tensor(value) if n.b.expr(*value).ty().is_static());
    if !n.walker.options.composites {
        return None;
    }
    if !n.items.iter().all(is_static) {
        n.note("ops with dynamic shapes are not kept as composites; --shape makes them static");
        return None;
    }
    Some(n.inputs_from(0))
}

impl Walker<'_> {
    pub fn as_composite(&self, rule: &Rule, n: Site) -> Option<Result<Vec<Item>>> {
        if let Some(gelu) = super::gelu::recognise(n).filter(|gelu| self.options.composites && gelu.x.ty().is_static())
        {
            let attrs = Attrs::new().with("approximate", gelu.is_approximate);
            let build = |b: &Builder, args: &[Value]| {
                Ok(vec![super::activation::gelu(b.expr(args[0]), gelu.is_approximate).value])
            };
            return Some(composite(n, "tf.Gelu", attrs, &[gelu.x], build).map(tensors));
        }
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
