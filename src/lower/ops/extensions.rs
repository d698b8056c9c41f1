//! Ops that the user defines or keeps: an op library, and custom calls.

use super::common::*;
use crate::error::Term;
use crate::ir::builder::values;
use crate::ir::views::CustomTarget;
use crate::ir::{Attr, Attrs, Op, OpKind, TensorType, Type};
use crate::lower::context::Context;
use crate::lower::options::{Extensions, OpLibrary};
use crate::passes::Inliner;
use crate::tf::proto::attr_value::Value as AttrValue;
use crate::tf::{DataType, Node, dialect};

const FROM_LIBRARY: Rule = many("", |n| {
    let outputs = match n.context.options.extensions.op_library.as_deref() {
        Some(OpLibrary::StableHlo(module)) => {
            let mut inliner = Inliner::new(n.b, module, n.context.linked);
            inliner.scope = Some(n.name());
            n.b.exprs(&inliner.call(&n.op, &values(&n.inputs_from(0)))?)
        }
        Some(OpLibrary::TensorFlow(library)) => composed(n, library)?,
        None => bail!(Internal, "there is no op library"),
    };
    if outputs.len() > 1 && n.def.is_none() && !n.is_top_level() {
        let error = error!(Unsupported, "a function takes its outputs by their names, which the model does not record");
        return Err(error.hint("save the graph as a SavedModel, which describes its custom ops"));
    }
    Ok(outputs)
})
.with_any_attributes();

const AS_CUSTOM_CALL: Rule = many("", |n| {
    let target = CustomTarget {
        name: n.op.to_string(),
        has_side_effect: Some(n.is_stateful()),
        api_version: CustomTarget::TYPED_API,
        backend_config: Some(Attr::Dict(node_attrs(&n))),
    };
    let op = Op::new(OpKind::CustomCall, values(&n.inputs_from(0)), target.attrs());
    Ok(n.b.exprs(&n.b.emit_unchecked(op, result_types(n)?.into_iter().map(Type::from).collect())?))
})
.with_any_attributes();

pub fn from_library(context: &Context, node: &Node) -> Option<&'static Rule> {
    let is_defined = match context.options.extensions.op_library.as_deref()? {
        OpLibrary::StableHlo(module) => module.function(&node.op).is_some(),
        // Inside its own definition, an op is what it would be without the library.
        OpLibrary::TensorFlow(library) => library.defines(&node.op) && !context.defining.contains(&node.op),
    };
    is_defined.then_some(&FROM_LIBRARY)
}

fn composed<'a>(n: Site<'a>, library: &dialect::OpLibrary) -> Result<Vec<Expr<'a>>> {
    let inputs = n.inputs_from(0);
    n.b.status()?;
    let types = inputs.iter().map(|input| DataType::of(input.dtype())).collect::<Result<Vec<_>>>()?;
    let instance = library.instantiate(&n, &types)?;
    n.b.charge_bytes(instance.graph.proto.graph_def.len());
    for (position, (input, declared)) in inputs.iter().zip(&instance.input_shapes).enumerate() {
        let Some(declared) = declared else { continue };
        let own = input.shape();
        let size = |(axis, size): (usize, &Option<i64>)| size.map(Dim::Static).or(own.get(axis).cloned());
        let wanted: Vec<Dim> = declared.iter().enumerate().map(|entry| size(entry).unwrap_or(Dim::Unknown)).collect();
        n.require_shape(&own, &wanted, &format!("input {position} does not have the shape that its definition takes"))?;
    }
    n.call_definition(&instance.graph, &instance.function, &inputs)
}

pub fn as_custom_call(extensions: &Extensions, node: &Node) -> Option<&'static Rule> {
    let is_numeric =
        node.output_types().map_or(true, |types| !types.is_empty() && types.iter().all(|ty| ty.storage().is_some()));
    (extensions.unknown_as_custom_calls && is_numeric).then_some(&AS_CUSTOM_CALL)
}

fn result_types(n: Site) -> Result<Vec<TensorType>> {
    let all_given = &n.context.options.extensions.result_types;
    let given = |key: &str| all_given.iter().find(|(name, _)| name == key).map(|(_, types)| types.clone());
    let recorded = || {
        let shapes = n.shapes("_output_shapes").ok()?;
        let ty = |(port, data_type): (usize, DataType)| {
            let shape = shapes.get(port)?.as_ref()?.iter().map(|size| size.map_or(Dim::Unknown, Dim::Static));
            Some(TensorType::new(data_type.storage()?, shape.collect::<Vec<_>>()))
        };
        n.output_types().ok()?.into_iter().enumerate().map(ty).collect()
    };
    given(&n.name()).or_else(|| given(&n.op)).or_else(recorded).ok_or_else(|| {
        let example = Term::ResultTypes.set_to(format!("{}=float32[?,8]", n.op));
        error!(Unsupported, "the graph does not record its result types").hint(wording!["give them, as in ", example])
    })
}

/// The node's attributes that MLIR can hold, defaults included.
pub fn node_attrs(node: &Node) -> Attrs {
    let mut attrs = Attrs::new();
    let declared = node.def.iter().flat_map(|def| &def.attr).map(|attr| &attr.name);
    for name in node.attrs.keys().chain(declared).filter(|name| !name.starts_with('_')) {
        let float = |value: &f32| Attr::float((*value).into(), DType::F32);
        let attr = match node.attr(name) {
            Some(AttrValue::I(value)) => Attr::from(*value),
            Some(AttrValue::F(value)) => float(value),
            Some(AttrValue::B(value)) => Attr::Bool(*value),
            Some(AttrValue::S(text)) => Attr::Str(text.clone()),
            Some(AttrValue::Type(number)) => Attr::from(DataType::new(*number).name()),
            Some(AttrValue::Tensor(_)) if let Ok(elements) = node.tensor(name) => Attr::Dense(elements),
            Some(AttrValue::Shape(_)) if let Ok(Some(shape)) = node.shape(name) => {
                Attr::Array(shape.into_iter().map(|size| Attr::from(size.unwrap_or(-1))).collect())
            }
            Some(AttrValue::Func(function)) => Attr::from(&*function.name),
            Some(AttrValue::List(list)) => {
                let numbers = list.i.iter().map(|&value| Attr::from(value)).chain(list.f.iter().map(float));
                let types = list.r#type.iter().map(|&number| Attr::from(DataType::new(number).name()));
                let others = list.b.iter().map(|&value| Attr::Bool(value)).chain(list.s.iter().cloned().map(Attr::Str));
                Attr::Array(numbers.chain(types).chain(others).collect())
            }
            _ => continue,
        };
        attrs.set(name.clone(), attr);
    }
    attrs
}
