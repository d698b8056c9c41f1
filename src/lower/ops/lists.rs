//! Tensor lists and TensorArrays. An array's contents travel in its flow value.

use std::rc::Rc;

use super::common::*;
use crate::ir::builder::Padding;
use crate::lower::item::{Contents, Item, List, element_shape};

const SAME_SHAPE: &str = "elements differ only in their first size";

pub const RULES: &[Rule] = &[
    items("TensorListReserve", |n| Ok(vec![new(n, declared_shape(n, 0)?, n.size(1)?)?.into()])).limits(SAME_SHAPE),
    items("TensorListFromTensor", |n| Ok(vec![holding(n.input(0))?.into()])),
    items("TensorListStack", |n| tensor(list(&n.items[0])?.used(n, declared_shape(n, 1)?)?)),
    items("TensorListGetItem", |n| tensor(list(&n.items[0])?.get(n, n.input(1), declared_shape(n, 2)?)?)),
    items("TensorListGather", |n| tensor(list(&n.items[0])?.get(n, n.input(1), declared_shape(n, 2)?)?)),
    items("TensorListSetItem", |n| {
        let grows = n.bool("resize_if_index_out_of_bounds")?;
        Ok(vec![List { grows, ..list(&n.items[0])? }.set(n, n.input(1), n.input(2))?.into()])
    }),
    items("TensorListScatter TensorListScatterV2", |n| {
        let slots = if n.items.len() > 3 { n.input(3).to_dim()?.greater(0) } else { Dim::ZERO };
        Ok(vec![List { grows: true, ..new(n, declared_shape(n, 2)?, slots)? }.set(n, n.input(1), n.input(0))?.into()])
    }),
    items("TensorListScatterIntoExistingList", |n| {
        Ok(vec![List { grows: true, ..list(&n.items[0])? }.set(n, n.input(2), n.input(1))?.into()])
    }),
    items("TensorListLength", |n| tensor(n.b.size(&list(&n.items[0])?.len(n)?, DType::I32))),
    items("TensorListElementShape", known_shape),
    items("TensorListResize", |n| Ok(vec![list(&n.items[0])?.resized(n, n.size(1)?)?.into()])),
    items("TensorListSplit", |n| Ok(vec![split(n, n.input(0), n.input(2))?.into()])),
    items("TensorListConcat TensorListConcatV2", |n| concat(n, &list(&n.items[0])?)),
    items("TensorArrayV3", array).limits(SAME_SHAPE),
    items("TensorArrayReadV3 TensorArrayGatherV3", |n| {
        tensor(list(&n.items[2])?.get(n, n.input(1), attribute_shape(n)?)?)
    }),
    items("TensorArrayWriteV3 TensorArrayScatterV3", |n| {
        Ok(vec![list(&n.items[3])?.set(n, n.input(1), n.input(2))?.into()])
    }),
    items("TensorArraySizeV3", |n| tensor(n.b.size(&list(&n.items[1])?.len(n)?, DType::I32))),
    items("TensorArraySplitV3", |n| Ok(vec![split(n, n.input(1), n.input(2))?.into()])),
    items("TensorArrayConcatV3", |n| concat(n, &list(&n.items[1])?)),
    flow("TensorArrayCloseV3", |_| Ok(vec![])),
];

type PartialShape = Option<Vec<Dim>>;

impl From<List> for Item {
    fn from(list: List) -> Item {
        Item::List(Rc::new(list))
    }
}

fn tensor(x: Expr) -> Result<Vec<Item>> {
    Ok(super::tensors([x]))
}

pub fn list(item: &Item) -> Result<List> {
    match item {
        Item::List(list) => Ok(List::clone(list)),
        Item::Pile(_) => bail!(Unsupported, "a list of lists can only be pushed and popped"),
        _ => bail!(Unsupported, "the list is not one that this graph made"),
    }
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

fn new(n: Site, element_shape: PartialShape, slots: Dim) -> Result<List> {
    let dtype = n.dtype(if n.has("element_dtype") { "element_dtype" } else { "dtype" })?;
    Ok(List::unset(dtype, slots, element_shape, n.b.depth()))
}

fn holding(stack: Expr) -> Result<List> {
    ensure!(stack.rank() > 0, "a scalar cannot be split into a list");
    Ok(List { stack: Some(stack.value), ..List::unset(stack.dtype(), Dim::ZERO, None, stack.b.depth()) })
}

fn array(n: Site) -> Result<Vec<Item>> {
    let array: Item = List { grows: n.bool("dynamic_size")?, ..new(n, attribute_shape(n)?, n.size(0)?)? }.into();
    // Only a gradient looks at the handle.
    Ok(vec![Item::Resource(n.walker.variables.add_local(array.clone(), n.b.depth())), array])
}

impl List {
    fn capacity(&self, n: Site) -> Dim {
        self.rows.or(self.stack).map_or(self.slots.clone(), |stack| n.b.expr(stack).dim(0))
    }

    pub fn len(&self, n: Site) -> Result<Dim> {
        self.length
            .map_or_else(|| Ok(self.capacity(n)), |length| Ok(n.b.expr(length).to_dim()?.within(&self.capacity(n))))
    }

    /// All the slots as one tensor. Before any is set, the declared shapes must say what zeros to make.
    pub fn stacked<'a>(&self, n: Site<'a>, asked: PartialShape) -> Result<Expr<'a>> {
        if let (Some(joined), Some(rows)) = (self.stack, self.rows) {
            let (joined, rows) = (n.b.expr(joined), n.b.expr(rows));
            let declared = asked.and_then(|shape| shape.into_iter().next()).filter(Dim::is_static);
            let longest = || rows.reduce_all(Reducer::Max).to_dim().map(|size| size.within(&joined.dim(0)));
            let size = declared.map_or_else(longest, Ok)?;
            // An element without rows was never set, and reads as zeros.
            n.check(rows.eq(&size) | rows.eq(0), "the list's elements differ in shape");
            let grid = [rows.dim(0), size];
            let starts = (rows.cumsum(0) - rows).along(&grid, 0);
            let stack = joined.take(0, starts + n.b.iota(rows.dtype(), &grid, 1));
            return Ok(rows.gt(0).along(&stack.shape(), 0).select(stack, 0));
        }
        if let Some(stack) = self.stack {
            return Ok(n.b.expr(stack));
        }
        let shape = match (self.element_shape.clone(), asked) {
            (Some(own), Some(asked)) if own.len() == asked.len() => {
                own.iter().zip(&asked).map(|(own, asked)| own.meet(asked)).collect()
            }
            (own, asked) => own.xor(asked),
        };
        let shape = shape.filter(|shape| shape.iter().all(|size| n.b.can_compute(size)));
        let shape =
            shape.ok_or_else(|| error!(Unsupported, "the list is read before anything shows its elements' shape"))?;
        Ok(n.b.full(self.dtype, &[vec![self.slots.clone()], shape].concat(), 0.0))
    }

    pub fn used<'a>(&self, n: Site<'a>, asked: PartialShape) -> Result<Expr<'a>> {
        Ok(self.stacked(n, asked)?.narrow(0, 0, self.len(n)?))
    }

    /// The stack to write `items` into, and `items`, after its first `outer` axes, in the elements' shape.
    pub fn fitting<'a>(&self, n: Site<'a>, items: Expr<'a>, outer: usize) -> Result<(Expr<'a>, Expr<'a>)> {
        ensure!(
            items.rank() >= outer && items.dtype() == self.dtype,
            "{} does not fit a list of {}",
            items.ty(),
            self.dtype
        );
        if self.rows.is_some() {
            bail!(Unsupported, "the list's elements may differ in size, so only one at a time can be set");
        }
        let shape = items.shape().split_off(outer);
        let stack = List { element_shape: None, ..self.clone() }.stacked(n, Some(shape.clone()))?;
        let own = element_shape(stack);
        if own.len() != shape.len() || own.iter().zip(&shape).any(|(own, new)| may_differ(own, new)) {
            bail!(Unsupported, "the list would hold elements of the shapes {own:?} and {shape:?}");
        }
        n.require_shape(&shape, &own, "the list's elements differ in shape")?;
        Ok((stack, items.reshape_axes(outer..items.rank(), &own)))
    }

    pub fn get<'a>(&self, n: Site<'a>, indices: Expr<'a>, asked: PartialShape) -> Result<Expr<'a>> {
        n.check_range(indices, &self.len(n)?);
        if let (Some(joined), Some(rows), 0) = (self.stack, self.rows, indices.rank()) {
            let (start, count) = span(n.b.expr(rows), indices)?;
            return Ok(n.b.expr(joined).narrow(0, start, count));
        }
        if self.rows.is_some() && indices.as_range() != Some(self.capacity(n)) {
            bail!(Unsupported, "the list's elements may differ in size, so some of them cannot be gathered");
        }
        let stack = self.stacked(n, asked)?;
        match (indices.rank(), stack.dim(0).is(0)) {
            (0, false) => Ok(stack.at(0, clamped(&indices.to_dim()?, &stack.dim(0)))),
            _ if let Some(count) = indices.as_range()
                && count == stack.dim(0) =>
            {
                Ok(stack)
            }
            _ => Ok(stack.take(0, indices)),
        }
    }

    /// The list with room for `indices`, if it is one that grows.
    pub fn reaching(self, n: Site, indices: Expr) -> Result<List> {
        if !self.grows {
            return Ok(self);
        }
        let end = match indices.as_range() {
            Some(count) => count,
            None if indices.count().is(0) => Dim::ZERO,
            None => indices.reduce_all(Reducer::Max).to_dim()? + 1,
        };
        let size = self.len(n)?.greater(end);
        self.resized(n, size)
    }

    /// Adds `items` to the elements at `indices`.
    pub fn add<'a>(self, n: Site<'a>, indices: Expr<'a>, items: Expr<'a>) -> Result<List> {
        let list = self.reaching(n, indices)?;
        n.check_range(indices, &list.len(n)?);
        let (stack, items) = list.fitting(n, items, indices.rank())?;
        Ok(List { stack: Some(stack.put(0, indices, items, Some(Reducer::Sum)).value), ..list })
    }

    /// `items`, after its first `outer` axes, with the static sizes that the list declares for its elements.
    fn as_declared<'a>(&self, n: Site<'a>, items: Expr<'a>, outer: usize) -> Result<Expr<'a>> {
        let mut shape = items.shape();
        let declared = self.element_shape.iter().filter(|declared| declared.len() + outer == items.rank()).flatten();
        for (size, declared) in shape.iter_mut().skip(outer).zip(declared) {
            if declared.is_static() && !size.is_static() {
                n.require_equal(size, declared, "an element does not have the list's declared shape")?;
                *size = declared.clone();
            }
        }
        Ok(items.reshape(&shape))
    }

    fn set<'a>(self, n: Site<'a>, indices: Expr<'a>, items: Expr<'a>) -> Result<List> {
        let list = List { contents: Contents::Various, ..self.reaching(n, indices)? };
        let items = list.as_declared(n, items, indices.rank())?;
        n.check_range(indices, &list.len(n)?);
        if indices.rank() == 0 && list.needs_rows(n, items) {
            return list.ragged(items)?.splice(n, indices, items);
        }
        let (stack, items) = list.fitting(n, items, indices.rank())?;
        let stack = match indices.rank() {
            0 if stack.dim(0).is(0) => stack,
            0 => stack.update_at(0, indices.to_dim()?, items),
            _ if indices.as_range() == Some(stack.dim(0)) => items,
            _ => stack.put(0, indices, items, None),
        };
        Ok(List { stack: Some(stack.value), ..list })
    }

    /// Whether `item` may differ in its first size from the other elements.
    fn needs_rows(&self, n: Site, item: Expr) -> bool {
        let Some(size) = item.shape().into_iter().next() else { return false };
        match self.stack.and_then(|stack| n.b.expr(stack).shape().into_iter().nth(1)) {
            _ if self.rows.is_some() => true,
            Some(own) => may_differ(&own, &size),
            None => !n.b.can_compute_at(self.depth, &size),
        }
    }

    fn splice<'a>(self, n: Site<'a>, index: Expr<'a>, item: Expr<'a>) -> Result<List> {
        let (Some(joined), Some(rows)) = (self.stack, self.rows) else { bail!(Internal, "the list is not ragged") };
        let (joined, rows) = (n.b.expr(joined), n.b.expr(rows));
        let (start, count) = span(rows, index)?;
        // A gather, unlike a concatenation of slices, has a size in which the growth is plain to see.
        let count = count.within(&joined.dim(0));
        let places = n.b.range(DType::I64, &(joined.dim(0) - &count + item.dim(0)).greater(0));
        let later =
            places.lt(&start + item.dim(0)).select(places + (joined.dim(0) - &start), places + (count - item.dim(0)));
        let stack = n.b.concat(&[joined, item], 0).take(0, places.lt(start).select(places, later));
        let rows = rows.replace_where(n.b.range(index.dtype(), &rows.dim(0)).eq(index), item.dim(0));
        Ok(List { stack: Some(stack.value), rows: Some(rows.value), ..self })
    }

    fn resized(mut self, n: Site, size: Dim) -> Result<List> {
        self.contents = Contents::Various;
        if let Some(rows) = self.rows.map(|rows| n.b.expr(rows)) {
            let rows = rows.pad_axis(0, 0, Padding::edges(0, size - rows.dim(0)));
            let kept = rows.sum(&[0]).to_dim()?.greater(0);
            return Ok(List {
                stack: self.stack.map(|joined| n.b.expr(joined).narrow(0, 0, kept).value),
                rows: Some(rows.value),
                ..self.clone()
            });
        }
        let Some(_) = self.stack else { return Ok(List { slots: size, length: None, ..self.clone() }) };
        let used = self.used(n, None)?;
        Ok(List {
            stack: Some(used.pad_axis(0, 0, Padding::edges(0, size - used.dim(0))).value),
            length: None,
            ..self.clone()
        })
    }
}

/// Sizes that only look different come from shapes that the graph takes to be equal.
pub fn may_differ(a: &Dim, b: &Dim) -> bool {
    a.equals(b) == Some(false) || (a - b).depends_on_values()
}

/// Where one element starts in a concatenation, and how many rows it has.
fn span<'a>(rows: Expr<'a>, index: Expr<'a>) -> Result<(Dim, Dim)> {
    let slots = rows.b.range(index.dtype(), &rows.dim(0));
    let total = |chosen: Expr<'a>| chosen.select(rows, 0).sum(&[0]).to_dim().map(|size| size.greater(0));
    Ok((total(slots.lt(index))?, total(slots.eq(index))?))
}

/// A constant index out of range is an error only if its branch runs, so it must not fail here.
fn clamped(index: &Dim, size: &Dim) -> Dim {
    if index.is_static() && size.is_static() { index.lesser(size - 1).greater(0) } else { index.clone() }
}

fn known_shape(n: Site) -> Result<Vec<Item>> {
    let (list, dtype) = (list(&n.items[0])?, n.dtype("shape_type")?);
    let stack = list.stack.filter(|_| list.rows.is_none());
    tensor(match stack.map(|stack| element_shape(n.b.expr(stack))).or(list.element_shape) {
        Some(shape) => n.b.sizes(
            &shape.into_iter().map(|size| if size.is_unknown() { Dim::Static(-1) } else { size }).collect::<Vec<_>>(),
            dtype,
        ),
        None => n.b.int(dtype, -1),
    })
}

pub fn split(n: Site, x: Expr, lengths: Expr) -> Result<List> {
    match lengths.as_repeated_size() {
        Some(size) => holding(x.reshape_axes(0..1, &[lengths.count(), n.as_size(&size)?])),
        None => Ok(List { rows: Some(lengths.value), ..holding(x)? }),
    }
}

pub fn concat(n: Site, list: &List) -> Result<Vec<Item>> {
    if let (Some(joined), Some(rows)) = (list.stack, list.rows) {
        return Ok(vec![Item::Tensor(joined), Item::Tensor(rows)]);
    }
    let stack = list.used(n, None)?;
    Ok(super::tensors([stack.merge_axes(0..2), n.b.size(&stack.dim(1), DType::I64).broadcast_to(&[stack.dim(0)])]))
}
