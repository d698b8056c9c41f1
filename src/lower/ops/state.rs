//! Constants, placeholders, and reading and assigning variables.

use super::common::*;
use super::{gather, slice};
use crate::error::Term;
use crate::lower::item::{Item, VariableId};
use crate::lower::obstacles::Cause;
use crate::tensor::Tensor;
use crate::tf::{DataType, MetaGraph, constant_tensor};

pub const RULES: &[Rule] = &[
    relay("Const HostConst", constant),
    relay("Placeholder PlaceholderV2", placeholder),
    items("VarHandleOp", |n| Ok(vec![Item::Resource(declare(n)?)])).limits("declared in the top-level graph"),
    items("VariableV2 Variable", |n| Ok(vec![Item::Ref(declare(n)?)])),
    items("ReadVariableOp _ReadVariablesOp", |n| {
        (0..n.items.len()).map(|position| Ok(n.context.variables.read(id(n, position)?))).collect()
    }),
    items("DisableCopyOnRead", |_| Ok(vec![])),
    items("VarIsInitializedOp IsVariableInitialized", |n| read(n, |x| Ok(x.b.int(DType::Bool, 1)))).writes(1),
    items("VariableShape", |n| read(n, |x| Ok(n.b.sizes(&x.shape(), n.dtype("out_type")?)))),
    items("ResourceGather", |n| read(n, |x| gather::gather(n, x, n.input(1), None, n.int("batch_dims")?))),
    items("ResourceGatherNd", |n| read(n, |x| gather::gather_nd(n, x, n.input(1)))),
    items("AssignVariableOp Assign", |n| {
        n.context.variables.write(id(n, 0)?, n.items[1].clone());
        Ok(reference(n))
    })
    .writes(1),
    items("AssignAddVariableOp AssignAdd", |n| update(n, |x| Ok(x + n.input(1)))).writes(1),
    items("AssignSubVariableOp AssignSub", |n| update(n, |x| Ok(x - n.input(1)))).writes(1),
    items("ResourceStridedSliceAssign StridedSliceAssign", |n| update(n, |x| slice::assign(n, x, n.input(4))))
        .writes(1),
    items("ResourceScatterUpdate ScatterUpdate", |n| update(n, |x| scatter(n, x, None))).writes(1),
    items("ResourceScatterAdd ScatterAdd", |n| update(n, |x| scatter(n, x, Some(Reducer::Sum)))).writes(1),
    items("ResourceScatterSub ScatterSub", |n| update(n, |x| Ok(x - scatter(n, x.full_like(0), Some(Reducer::Sum))?)))
        .writes(1),
    items("ResourceScatterMul ScatterMul", |n| update(n, |x| scatter(n, x, Some(Reducer::Product)))).writes(1),
    items("ResourceScatterDiv ScatterDiv", |n| {
        update(n, |x| Ok(x / scatter(n, x.full_like(1), Some(Reducer::Product))?))
    })
    .writes(1),
    items("ResourceScatterMin ScatterMin", |n| update(n, |x| scatter(n, x, Some(Reducer::Min)))).writes(1),
    items("ResourceScatterMax ScatterMax", |n| update(n, |x| scatter(n, x, Some(Reducer::Max)))).writes(1),
    items(
        "ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdMin ResourceScatterNdMax \
         ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax",
        |n| update(n, |x| gather::scatter_by_name(n, x)),
    )
    .writes(1),
];

/// Elements from which a frozen graph's constant counts as a weight.
const LEAST_WEIGHT: usize = 64;

fn constant(n: Site) -> Result<Vec<Item>> {
    if let Some(path) = asset_path(n)? {
        n.follows(&["value"]);
        return Ok(vec![path]);
    }
    let dtype = n.context.element_type(n.data_type("dtype")?);
    if dtype == Some(DType::String) {
        return Ok(vec![Item::Tensor(n.context.constant(constant_tensor(n.tensor_proto("value")?)?)?)]);
    }
    if dtype.is_none() {
        let text = n.tensor_proto("value")?.string_val.first().map(|text| String::from_utf8_lossy(text).into_owned());
        return Ok(n.block(Cause::NotNumeric(text)));
    }
    let value = n.tensor("value")?;
    if n.context.options.form().weights_apart && value.data.dtype().is_float() && value.data.len() >= LEAST_WEIGHT {
        return Ok(vec![Item::Tensor(n.context.variables.weight(&n.name(), value.data))]);
    }
    Ok(tensors([n.b.constant(value)]))
}

/// What a loader feeds to the node, if it stands for the path of an asset.
fn asset_path(n: Site) -> Result<Option<Item>> {
    if !(n.context.options.runs_here() && n.is_top_level() && n.data_type("dtype")? == DataType::STRING) {
        return Ok(None);
    }
    let Some(name) = n.context.asset_fed_to(n.index)? else { return Ok(None) };
    Ok(Some(Item::Tensor(n.context.constant(Tensor::from_strings([], [MetaGraph::asset_path(name)])?)?)))
}

fn placeholder(n: Site) -> Result<Vec<Item>> {
    if let Some(path) = asset_path(n)? {
        return Ok(vec![path]);
    }
    let unfed = || {
        error!(Usage, "the placeholder `{}` is needed, but is not an input", n.name())
            .hint(wording!["add it to ", Term::Inputs])
    };
    let has_type = n.context.element_type(n.data_type("dtype")?).is_some();
    Ok(n.block(if has_type { Cause::Failed(unfed()) } else { Cause::NotNumeric(None) }))
}

fn declare(n: Site) -> Result<VariableId> {
    n.context.variables.declared(n.node, n.is_top_level().then_some(n.index))
}

pub fn id(n: Site, position: usize) -> Result<VariableId> {
    match n.items.get(position) {
        Some(Item::Resource(id) | Item::Ref(id)) => Ok(*id),
        _ => bail!(Unsupported, "input {position} is not a variable"),
    }
}

/// What an assignment gives: the variable itself if that is a reference, else nothing.
pub fn reference(n: Site) -> Vec<Item> {
    n.items.iter().take(1).filter(|item| matches!(item, Item::Ref(_))).cloned().collect()
}

fn read<'a>(n: Site<'a>, compute: impl FnOnce(Expr<'a>) -> Result<Expr<'a>>) -> Result<Vec<Item>> {
    match n.context.variables.read(id(n, 0)?) {
        blocked @ Item::Blocked(_) => Ok(vec![blocked]),
        item => Ok(tensors([compute(n.tensor_of(&item))?])),
    }
}

fn update<'a>(n: Site<'a>, compute: impl FnOnce(Expr<'a>) -> Result<Expr<'a>>) -> Result<Vec<Item>> {
    n.context.variables.write(id(n, 0)?, read(n, compute)?.remove(0));
    Ok(reference(n))
}

fn scatter<'a>(n: Site<'a>, x: Expr<'a>, combine: Option<Reducer>) -> Result<Expr<'a>> {
    let indices = n.input(1);
    let updates = n.input(2);
    if n.op.ends_with("Div") && !x.dtype().is_float() {
        bail!(Unsupported, "`dtype` is {}", x.dtype());
    }
    n.check_range(indices, &x.dim(0));
    let shape: Vec<Dim> = indices.shape().into_iter().chain(x.shape().into_iter().skip(1)).collect();
    Ok(x.put(0, indices, updates.broadcast_to(&shape), combine))
}
