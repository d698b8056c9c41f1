//! What a TensorFlow tensor stands for while its graph is lowered.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::obstacles::Blocked;
use crate::error::Result;
use crate::ir::builder::{Builder, Expr};
use crate::ir::{Dim, Value};
use crate::tensor::DType;

/// The index of a variable's node in the top-level graph, or a later number for a stack or a TensorArray.
pub type VariableId = usize;

#[derive(Clone, PartialEq)]
pub enum Item {
    Tensor(Value),
    /// The handle of a resource variable.
    Resource(VariableId),
    /// A reference variable, which any op that does not assign it reads.
    Ref(VariableId),
    /// A tensor list, or the flow of a TensorArray.
    List(Rc<List>),
    /// What an optional may hold, one item of each kind: branches use one optional for unrelated values.
    Optional(Rc<[Item]>),
    /// A list of lists or of optionals.
    Pile(Rc<Pile>),
    /// Inside an optional, an integer tensor with these elements, which a branch or loop would otherwise hide.
    Sizes(Value, Rc<[Dim]>),
    /// The axes along which a tensor of this shape was broadcast, where only the run knows which they are.
    BroadcastAxes(Rc<[Dim]>),
    /// The elements of a sum over such axes. Its rank is not known, so it can only be reshaped.
    Unshaped(Value),
    /// A value that nothing may read: an empty optional, a `FakeParam`, a result that is not needed.
    Absent,
    Blocked(Blocked),
}

/// A list of tensors, kept as their stack or, if their first sizes differ, their concatenation.
#[derive(Clone, PartialEq)]
pub struct List {
    pub dtype: DType,
    /// `None` until some op shows the elements' shape. Elements that were never set are zeros.
    pub stack: Option<Value>,
    /// The number of slots while there is no stack.
    pub slots: Dim,
    /// What is declared of the elements' shape; a size that is not is unknown.
    pub element_shape: Option<Vec<Dim>>,
    /// How many slots are in use, for a list with a fixed capacity.
    pub length: Option<Value>,
    /// Each element's first size, if `stack` is their concatenation.
    pub rows: Option<Value>,
    /// How many regions were open when the list was made.
    pub depth: usize,
    /// Whether writing past the end adds slots, as with a TensorArray of dynamic size.
    pub grows: bool,
    pub contents: Contents,
}

/// What is known of a list's elements. A gradient pushes shapes, and needs to see through them when it pops them.
#[derive(Clone, PartialEq)]
pub enum Contents {
    /// Nothing has been pushed.
    Nothing,
    /// Each element holds these integers, which are known throughout the function.
    Sizes(Rc<[Dim]>),
    Various,
}

impl Contents {
    pub fn of(element: Expr) -> Self {
        let sizes = element.tracked_elements();
        let known = sizes.filter(|sizes| sizes.iter().all(|size| element.b.can_compute_at(0, size)));
        known.map_or(Self::Various, |sizes| Self::Sizes(sizes.into()))
    }

    pub fn joined(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only.clone(),
            _ if self == other => self.clone(),
            _ => Self::Various,
        }
    }

    /// An element that was read back, in a form whose integers are known.
    pub fn restored<'b>(&self, element: Expr<'b>) -> Expr<'b> {
        match self {
            Self::Sizes(sizes) => element.b.sizes(sizes, element.dtype()).reshape(&element.shape()),
            Self::Nothing | Self::Various => element,
        }
    }
}

/// A list whose elements are lists or optionals, which is only pushed and popped.
#[derive(Clone, PartialEq)]
pub struct Pile {
    /// Has the form of an element, with a first axis over the elements added to each of its values.
    pub stacked: Item,
    /// A vector with one entry for each element.
    pub marks: Value,
}

/// The sizes after the first.
pub fn element_shape(stack: Expr) -> Vec<Dim> {
    stack.shape().into_iter().skip(1).collect()
}

impl List {
    /// A list of `slots` elements that are not set.
    pub fn unset(dtype: DType, slots: Dim, element_shape: Option<Vec<Dim>>, depth: usize) -> Self {
        let contents = Contents::Various;
        Self { dtype, stack: None, slots, element_shape, length: None, rows: None, depth, grows: false, contents }
    }

    /// The list as a concatenation, ready for elements that differ from `like` only in their first size.
    pub fn ragged(&self, like: Expr) -> Result<List> {
        let b = like.b;
        let (joined, slots, rows) = match self.stack.map(|stack| b.expr(stack)) {
            _ if self.rows.is_some() => return Ok(self.clone()),
            Some(stack) => (stack.merge_axes(0..2), stack.dim(0), stack.dim(1)),
            None => {
                let shape = [vec![Dim::ZERO], element_shape(like)].concat();
                (b.full(self.dtype, &shape, 0.0), self.slots.clone(), Dim::ZERO)
            }
        };
        if self.length.is_some() {
            bail!(Unsupported, "a list of fixed capacity holds elements of different shapes");
        }
        Ok(List {
            stack: Some(joined.value),
            rows: Some(b.size(&rows, DType::I64).broadcast_to(&[slots]).value),
            ..self.clone()
        })
    }
}

impl Item {
    pub fn blocked(&self) -> Option<Blocked> {
        if let Item::Blocked(blocked) = self { Some(*blocked) } else { None }
    }

    /// Items of one kind can be the same result of two branches. Only a tensor has a rank.
    pub fn kind(&self, b: &Builder) -> (Option<DType>, Option<usize>, Option<VariableId>) {
        match self {
            Item::Tensor(value) | Item::Sizes(value, _) => {
                (Some(b.expr(*value).dtype()), Some(b.expr(*value).rank()), None)
            }
            Item::List(list) => (Some(list.dtype), None, None),
            Item::Resource(id) => (None, None, Some(*id)),
            _ => (None, None, None),
        }
    }

    /// The IR values that carry this item through a branch or a loop.
    pub fn values(&self) -> Vec<Value> {
        match self {
            Item::Tensor(value) | Item::Sizes(value, _) => vec![*value],
            Item::Pile(pile) => [vec![pile.marks], pile.stacked.values()].concat(),
            Item::List(list) => list.stack.into_iter().chain(list.length).chain(list.rows).collect(),
            Item::Optional(items) => items.iter().flat_map(Item::values).collect(),
            _ => vec![],
        }
    }

    /// This item with its [`Item::values`] taken from `values`.
    pub fn with_values(&self, values: &mut dyn Iterator<Item = Value>) -> Item {
        match self {
            Item::Tensor(value) => Item::Tensor(values.next().unwrap_or(*value)),
            Item::Sizes(value, sizes) => Item::Sizes(values.next().unwrap_or(*value), sizes.clone()),
            Item::Pile(pile) => {
                let marks = values.next().unwrap_or(pile.marks);
                Item::Pile(Rc::new(Pile { marks, stacked: pile.stacked.with_values(values) }))
            }
            Item::List(list) => {
                let [stack, length, rows] =
                    [list.stack, list.length, list.rows].map(|own| own.and_then(|_| values.next()));
                Item::List(Rc::new(List { stack, length, rows, ..List::clone(list) }))
            }
            Item::Optional(items) => Item::Optional(items.iter().map(|item| item.with_values(values)).collect()),
            other => other.clone(),
        }
    }

    /// This item with zeros for the values that `other`, from another path, has and it lacks.
    pub fn completed(&self, other: &Item, b: &Builder) -> Result<Item> {
        Ok(match (self, other) {
            (Item::Tensor(_), Item::Tensor(_) | Item::Sizes(..)) | (_, Item::Absent) => self.clone(),
            (Item::Sizes(_, own), Item::Sizes(_, others)) if own == others => self.clone(),
            (Item::Sizes(value, _), Item::Tensor(_) | Item::Sizes(..)) => Item::Tensor(*value),
            (Item::Pile(own), Item::Pile(other)) => {
                Item::Pile(Rc::new(Pile { stacked: own.stacked.completed(&other.stacked, b)?, marks: own.marks }))
            }
            (
                Item::Absent,
                Item::Tensor(_)
                | Item::Sizes(..)
                | Item::List(_)
                | Item::Pile(_)
                | Item::Optional(_)
                | Item::Resource(_),
            ) => {
                let unread = |value| {
                    let like = b.expr(value);
                    let shape: Vec<Dim> = like
                        .shape()
                        .into_iter()
                        .map(|size| if b.can_compute(&size) { size } else { Dim::ZERO })
                        .collect();
                    b.full(like.dtype(), &shape, 0.0).value
                };
                other.with_values(&mut other.values().into_iter().map(unread))
            }
            (Item::List(own), Item::List(other)) if own.dtype == other.dtype => {
                let mut list = List::clone(own);
                if let (None, Some(_), Some(like)) = (own.rows, other.rows, other.stack) {
                    list = own.ragged(b.expr(like))?;
                } else if let (None, Some(stack)) = (own.stack, other.stack) {
                    let shape = [vec![own.slots.clone()], element_shape(b.expr(stack))].concat();
                    if !shape.iter().all(|size| b.can_compute(size)) {
                        bail!(Unsupported, "the shape of a tensor list's elements is decided inside a loop or branch");
                    }
                    list.stack = Some(b.full(own.dtype, &shape, 0.0).value);
                }
                if own.length.is_some() != other.length.is_some() || (list.stack.is_none() && own.slots != other.slots)
                {
                    bail!(Unsupported, "two paths give tensor lists of different capacities");
                }
                Item::List(Rc::new(List { contents: own.contents.joined(&other.contents), ..list }))
            }
            (Item::Optional(own), Item::Optional(other)) => {
                let of_kind = |items: &[Item], kind| {
                    items.iter().find(|item| item.kind(b) == kind).cloned().unwrap_or(Item::Absent)
                };
                let kinds: BTreeSet<_> = own.iter().chain(other.iter()).map(|item| item.kind(b)).collect();
                Item::Optional(
                    kinds
                        .into_iter()
                        .map(|kind| of_kind(own, kind).completed(&of_kind(other, kind), b))
                        .collect::<Result<_>>()?,
                )
            }
            _ if self == other => self.clone(),
            _ => bail!(Unsupported, "which variable or kind of value this is depends on the path taken"),
        })
    }
}
