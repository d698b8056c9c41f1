//! What a TensorFlow tensor stands for while its graph is lowered.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::obstacles::Blocked;
use crate::error::Result;
use crate::ir::builder::{Builder, Expr, List};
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

/// A list whose elements are lists or optionals, which is only pushed and popped.
#[derive(Clone, PartialEq)]
pub struct Pile {
    /// Has the form of an element, with a first axis over the elements added to each of its values.
    pub stacked: Item,
    /// A vector with one entry for each element.
    pub marks: Value,
}

/// Items of one kind can be the same result of two branches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Other,
    Resource(VariableId),
    /// Numbers of one type, whose sizes may differ.
    Numeric(DType, Arrangement),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrangement {
    List,
    Tensor { rank: usize },
}

impl From<Expr<'_>> for Item {
    fn from(tensor: Expr) -> Item {
        Item::Tensor(tensor.value)
    }
}

impl From<List> for Item {
    fn from(list: List) -> Item {
        Item::List(Rc::new(list))
    }
}

impl From<Pile> for Item {
    fn from(pile: Pile) -> Item {
        Item::Pile(Rc::new(pile))
    }
}

impl Item {
    pub fn blocked(&self) -> Option<Blocked> {
        if let Item::Blocked(blocked) = self { Some(*blocked) } else { None }
    }

    pub fn tensor(&self) -> Result<Value> {
        match self {
            Item::Tensor(value) => Ok(*value),
            _ => bail!(Unsupported, "an input is a list, a handle or unset, where a tensor is needed"),
        }
    }

    pub fn kind(&self, b: &Builder) -> Kind {
        match self {
            Item::Tensor(value) | Item::Sizes(value, _) => {
                let tensor = b.expr(*value);
                Kind::Numeric(tensor.dtype(), Arrangement::Tensor { rank: tensor.rank() })
            }
            Item::List(list) => Kind::Numeric(list.dtype(), Arrangement::List),
            Item::Resource(id) => Kind::Resource(*id),
            _ => Kind::Other,
        }
    }

    /// The IR values that carry this item through a branch or a loop.
    pub fn values(&self) -> Vec<Value> {
        match self {
            Item::Tensor(value) | Item::Sizes(value, _) => vec![*value],
            Item::Pile(pile) => [vec![pile.marks], pile.stacked.values()].concat(),
            Item::List(list) => list.values(),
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
                Pile { marks, stacked: pile.stacked.with_values(values) }.into()
            }
            Item::List(list) => list.with_values(values).into(),
            Item::Optional(items) => Item::Optional(items.iter().map(|item| item.with_values(values)).collect()),
            other => other.clone(),
        }
    }

    /// This item with zeros for the values that `other`, from another path, has and it lacks.
    pub fn completed(&self, other: &Item, b: &Builder) -> Result<Item> {
        Ok(match (self, other) {
            _ if self == other => self.clone(),
            (_, Item::Absent) => self.clone(),
            (Item::Absent, _) if other.can_be_left_unset() => other.stand_in(b),
            (Item::Sizes(_, own), Item::Sizes(_, others)) if own == others => self.clone(),
            (Item::Tensor(value) | Item::Sizes(value, _), Item::Tensor(_) | Item::Sizes(..)) => Item::Tensor(*value),
            (Item::List(own), Item::List(other)) if own.dtype() == other.dtype() => own.completed(other, b)?.into(),
            (Item::Pile(own), Item::Pile(other)) => {
                Pile { stacked: own.stacked.completed(&other.stacked, b)?, marks: own.marks }.into()
            }
            (Item::Optional(own), Item::Optional(other)) => Item::Optional(one_of_each_kind(own, other, b)?),
            _ => bail!(Unsupported, "which variable or kind of value this is depends on the path taken"),
        })
    }

    /// Whether one path may give this item and another nothing.
    fn can_be_left_unset(&self) -> bool {
        !matches!(self, Item::Ref(_) | Item::BroadcastAxes(_) | Item::Unshaped(_) | Item::Blocked(_))
    }

    /// An item of this form that nothing will read: zeros, and empty where a size is not known here.
    fn stand_in(&self, b: &Builder) -> Item {
        let zeros_like = |value| {
            let like = b.expr(value);
            let known_or_zero = |size: Dim| if b.can_compute(&size) { size } else { Dim::ZERO };
            let shape: Vec<Dim> = like.shape().into_iter().map(known_or_zero).collect();
            b.full(like.dtype(), &shape, 0.0).value
        };
        self.with_values(&mut self.values().into_iter().map(zeros_like))
    }
}

/// What an optional holds, completed with the kinds that only the optional of another path holds.
fn one_of_each_kind(own: &[Item], other: &[Item], b: &Builder) -> Result<Rc<[Item]>> {
    let of_kind =
        |items: &[Item], kind| items.iter().find(|item| item.kind(b) == kind).cloned().unwrap_or(Item::Absent);
    let kinds: BTreeSet<Kind> = own.iter().chain(other).map(|item| item.kind(b)).collect();
    kinds.into_iter().map(|kind| of_kind(own, kind).completed(&of_kind(other, kind), b)).collect()
}
