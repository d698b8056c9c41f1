//! Tensor lists and TensorArrays. An array's contents travel in its flow value.

use super::common::*;
use crate::ir::builder::{List, PartialShape};
use crate::lower::item::Item;
use crate::tf::DataType;

const SAME_SHAPE: &str = "elements differ only in their first size";

pub const RULES: &[Rule] = &[
    items("TensorListReserve", |n| only(unset(n, declared_shape(n, 0)?, n.size(1)?)?)).limits(SAME_SHAPE),
    items("TensorListFromTensor", |n| only(List::of_stack(n.input(0))?)),
    items("TensorListStack", |n| only(input_list(n, 0)?.stack(n, declared_shape(n, 1)?)?)),
    items("TensorListGetItem TensorListGather", |n| {
        only(input_list(n, 0)?.get(n, n.input(1), declared_shape(n, 2)?)?)
    }),
    items("TensorListSetItem", |n| {
        let list = input_list(n, 0)?.growing(n.bool("resize_if_index_out_of_bounds")?);
        only(list.set(n, n.input(1), n.input(2))?)
    }),
    items("TensorListScatter TensorListScatterV2", |n| {
        let [elements, indices] = n.inputs();
        let slots = if n.op.ends_with("V2") { n.input(3).to_dim()?.greater(0) } else { Dim::ZERO };
        only(unset(n, declared_shape(n, 2)?, slots)?.growing(true).set(n, indices, elements)?)
    }),
    items("TensorListScatterIntoExistingList", |n| {
        only(input_list(n, 0)?.growing(true).set(n, n.input(2), n.input(1))?)
    }),
    items("TensorListLength", |n| only(length(n, &input_list(n, 0)?)?)),
    items("TensorListElementShape", known_shape),
    items("TensorListResize", |n| only(input_list(n, 0)?.resized(n, n.size(1)?)?)),
    items("TensorListSplit", |n| only(List::split(n, n.input(0), n.input(2))?)),
    items("TensorListConcat TensorListConcatV2", |n| Ok(tensors(input_list(n, 0)?.concat(n)?))),
    items("TensorArrayV3", array).limits(SAME_SHAPE),
    items("TensorArrayReadV3 TensorArrayGatherV3", |n| {
        only(input_list(n, 2)?.get(n, n.input(1), attribute_shape(n)?)?)
    }),
    items("TensorArrayWriteV3 TensorArrayScatterV3", |n| only(input_list(n, 3)?.set(n, n.input(1), n.input(2))?)),
    items("TensorArraySizeV3", |n| only(length(n, &input_list(n, 1)?)?)),
    items("TensorArraySplitV3", |n| only(List::split(n, n.input(1), n.input(2))?)),
    items("TensorArrayConcatV3", |n| Ok(tensors(input_list(n, 1)?.concat(n)?))),
    relay("TensorArrayCloseV3", |_| Ok(vec![])),
];

fn only(output: impl Into<Item>) -> Result<Vec<Item>> {
    Ok(vec![output.into()])
}

pub fn list(item: &Item) -> Result<List> {
    match item {
        Item::List(list) => Ok(List::clone(list)),
        Item::Pile(_) => bail!(Unsupported, "a list of lists can only be pushed and popped"),
        _ => bail!(Unsupported, "the list is not one that this graph made"),
    }
}

fn input_list(n: Site, position: usize) -> Result<List> {
    list(&n.items[position])
}

pub fn length<'a>(n: Site<'a>, list: &List) -> Result<Expr<'a>> {
    Ok(n.b.size(&list.len(n.b)?, DType::I32))
}

/// An `element_shape` input: the scalar -1 for an unknown rank, and -1 for an unknown size.
pub fn declared_shape(n: Site, position: usize) -> Result<PartialShape> {
    let shape = n.input(position);
    if shape.rank() != 1 || !shape.dim(0).is_static() {
        return Ok(None);
    }
    Ok(Some(shape.to_dims()?.into_iter().map(|size| if size.range().0 < 0 { Dim::Unknown } else { size }).collect()))
}

pub fn attribute_shape(n: Site) -> Result<PartialShape> {
    let shape = if n.has("element_shape") { n.shape("element_shape")? } else { None };
    Ok(shape.map(|sizes| sizes.into_iter().map(|size| size.map_or(Dim::Unknown, Dim::Static)).collect()))
}

fn unset(n: Site, element_shape: PartialShape, slots: Dim) -> Result<List> {
    let name = if n.has("element_dtype") { "element_dtype" } else { "dtype" };
    // A list of variants holds the ragged or sparse tensors that `map_fn` goes over.
    let holds_variants = n.data_type(name)? == DataType::VARIANT && n.context.options.runs_here();
    let dtype = if holds_variants { DType::String } else { n.dtype(name)? };
    Ok(List::unset(n.b, dtype, slots, element_shape))
}

fn array(n: Site) -> Result<Vec<Item>> {
    let array: Item = unset(n, attribute_shape(n)?, n.size(0)?)?.growing(n.bool("dynamic_size")?).into();
    // Only a gradient looks at the handle.
    Ok(vec![Item::Resource(n.context.variables.add_local(array.clone(), n.b.depth())), array])
}

/// The inverse of [`declared_shape`].
fn known_shape(n: Site) -> Result<Vec<Item>> {
    let dtype = n.dtype("shape_type")?;
    let Some(shape) = input_list(n, 0)?.element_shape(n.b) else { return only(n.b.int(dtype, -1)) };
    let sizes: Vec<Dim> =
        shape.into_iter().map(|size| if size.is_unknown() { Dim::Static(-1) } else { size }).collect();
    only(n.b.sizes(&sizes, dtype))
}
