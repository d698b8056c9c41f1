//! Pushing and popping, by which a loop keeps its forward values for its gradient.
//!
//! TensorFlow 2 does it with lists, and TensorFlow 1 with stacks, which here are variables that hold a list.

use super::common::*;
use super::gradients::no_flow;
use super::lists::{declared_shape, list};
use super::state;
use crate::ir::builder::{List, Padding, PartialShape, may_differ};
use crate::lower::item::{Item, Pile};
use crate::tf::DataType;

pub const RULES: &[Rule] = &[
    items("EmptyTensorList", |n| Ok(vec![empty(n, n.data_type("element_dtype")?, declared_shape(n, 0)?, 1)?]))
        .limits("elements have one shape"),
    items("TensorListPushBack", |n| Ok(vec![pushed(n, &n.items[0], &n.items[1])?])),
    items("TensorListPopBack", |n| Ok(popped(n, &n.items[0], declared_shape(n, 1)?)?.to_vec())),
    items("StackV2 Stack", |n| {
        let stack = empty(n, n.data_type("elem_type")?, None, 0)?;
        Ok(vec![Item::Resource(n.context.variables.add_local(stack, n.b.depth()))])
    })
    .limits("elements are tensors of one shape"),
    items("StackPushV2 StackPush", |n| {
        let id = state::id(n, 0)?;
        // A TensorArray's flow is pushed only so that the gradient can wait for it.
        let item = if let Item::List(_) = n.items[1] { no_flow(n) } else { n.items[1].clone() };
        let stack = n.context.variables.read(id);
        n.context.variables.write(id, if stack.blocked().is_some() { stack } else { pushed(n, &stack, &item)? });
        Ok(vec![n.items[1].clone()])
    })
    .writes(1),
    items("StackPopV2 StackPop", |n| {
        let id = state::id(n, 0)?;
        let [rest, top] = match n.context.variables.read(id) {
            blocked @ Item::Blocked(_) => [blocked.clone(), blocked],
            stack => popped(n, &stack, None)?,
        };
        n.context.variables.write(id, rest);
        Ok(vec![top])
    })
    .writes(1),
    relay("StackCloseV2 StackClose", |_| Ok(vec![])),
];

/// The input at `capacity`, if the op has it, holds the most elements, or -1 for no limit.
fn empty(n: Site, element: DataType, element_shape: PartialShape, capacity: usize) -> Result<Item> {
    if element == DataType::VARIANT {
        let marks = n.b.full(DType::Bool, &[Dim::ZERO], 0.0).value;
        return Ok(Pile { stacked: Item::Absent, marks }.into());
    }
    let dtype = n.context.element_type(element).ok_or_else(|| element.lacking())?;
    let capacity = if capacity < n.items.len() { Some(n.input(capacity).to_dim()?) } else { None };
    Ok(List::empty(n.b, dtype, capacity.filter(|capacity| capacity.range().0 >= 0), element_shape).into())
}

fn pushed(n: Site, container: &Item, item: &Item) -> Result<Item> {
    if let Item::Pile(pile) = container {
        return piled(n, pile, item);
    }
    Ok(list(container)?.push(n, n.tensor_of(item))?.into())
}

/// What is left, and the last element.
fn popped(n: Site, container: &Item, asked: PartialShape) -> Result<[Item; 2]> {
    if let Item::Pile(pile) = container {
        return Ok(unpiled(n, pile));
    }
    let (rest, last) = list(container)?.pop(n, asked)?;
    Ok([rest.into(), last.into()])
}

fn map_values<'a>(n: Site<'a>, item: &Item, change: impl Fn(Expr<'a>) -> Expr<'a>) -> Item {
    item.with_values(&mut item.values().into_iter().map(|value| change(n.b.expr(value)).value))
}

/// `item` with each of its lists stating its length, so that spare slots can be added.
fn with_lengths(n: Site, item: &Item) -> Result<Item> {
    Ok(match item {
        Item::List(list) if list.is_ragged() => {
            bail!(Unsupported, "a list in a list has elements of several shapes")
        }
        Item::List(list) => list.with_stated_length(n.b)?.into(),
        Item::Optional(items) => Item::Optional(items.iter().map(|item| with_lengths(n, item)).collect::<Result<_>>()?),
        Item::Pile(_) => bail!(Unsupported, "lists are nested more than two deep"),
        other => other.clone(),
    })
}

/// For each of the item's values, whether it holds the slots of a list.
fn holds_slots(item: &Item) -> Vec<bool> {
    match item {
        Item::Optional(items) => items.iter().flat_map(holds_slots).collect(),
        other => vec![matches!(other, Item::List(_)); other.values().len()],
    }
}

fn piled(n: Site, pile: &Pile, item: &Item) -> Result<Item> {
    let marks = n.b.expr(pile.marks);
    let added = map_values(n, &with_lengths(n, item)?, |value| value.unsqueeze(0));
    let earlier = pile.stacked.completed(&added, n.b)?;
    let added = added.completed(&earlier, n.b)?;
    let mut stacks = vec![];
    for ((earlier, added), is_list) in earlier.values().into_iter().zip(added.values()).zip(holds_slots(&earlier)) {
        let [earlier, added] = [earlier, added].map(|value| n.b.expr(value));
        ensure!(earlier.rank() == added.rank(), "a list holds both {} and {}", earlier.ty(), added.ty());
        let mut shape = earlier.shape();
        for (axis, (size, new)) in shape.iter_mut().zip(added.shape()).enumerate().skip(1) {
            if is_list && axis == 1 || size.is(0) || new.is(0) {
                *size = size.greater(new);
            } else if may_differ(size, &new) {
                bail!(Unsupported, "the list would hold elements of several shapes");
            }
        }
        let fitted = |part: Expr<'_>, count: Dim| n.b.expr(part.value).pad_or_cut(&[&[count], &shape[1..]].concat());
        stacks.push(n.b.concat(&[fitted(earlier, marks.dim(0)), fitted(added, Dim::ONE)], 0).value);
    }
    let marks = marks.pad_axis(0, 0, Padding::edges(0, 1)).value;
    Ok(Pile { stacked: earlier.with_values(&mut stacks.into_iter()), marks }.into())
}

fn unpiled(n: Site, pile: &Pile) -> [Item; 2] {
    let marks = n.b.expr(pile.marks);
    n.check(n.b.size(&marks.dim(0), DType::I64).gt(0), "the list is empty");
    let last = (marks.dim(0) - 1).greater(0);
    let top = map_values(n, &pile.stacked, |stack| stack.take(0, n.b.size(&last, DType::I64)));
    // The stacks keep their elements, since a later push cuts them to the count.
    [Pile { stacked: pile.stacked.clone(), marks: marks.narrow(0, 0, last).value }.into(), top]
}
