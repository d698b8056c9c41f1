//! Lists of tensors, which StableHLO has no type for.

mod reading;
mod writing;

use std::rc::Rc;

use super::{Builder, Checks, Expr};
use crate::error::Result;
use crate::ir::{Dim, Value};
use crate::tensor::DType;

/// What is declared of a shape: perhaps not even its rank, and a size that is not declared is unknown.
pub type PartialShape = Option<Vec<Dim>>;

/// A list is a value: each change gives a new one. Elements that were never set are zeros.
#[derive(Clone, PartialEq)]
pub struct List {
    dtype: DType,
    storage: Storage,
    element_shape: PartialShape,
    /// How many slots are in use, for a list with a fixed capacity.
    length: Option<Value>,
    /// How many regions were open when the list was made.
    depth: usize,
    /// Whether writing past the end adds slots.
    grows: bool,
    contents: Contents,
}

#[derive(Clone, PartialEq)]
enum Storage {
    /// Nothing has shown the elements' shape yet.
    Unset { slots: Dim },
    /// The elements, along a new first axis.
    Stacked(Value),
    /// The elements differ in their first size, so they are concatenated. `rows` has that size for each.
    Joined { joined: Value, rows: Value },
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

    fn joined(&self, other: &Self) -> Self {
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

/// Sizes that only look different come from shapes that the graph takes to be equal.
pub fn may_differ(a: &Dim, b: &Dim) -> bool {
    a.equals(b) == Some(false) || (a - b).depends_on_values()
}

fn sizes_after_the_first(x: Expr) -> Vec<Dim> {
    x.shape().into_iter().skip(1).collect()
}

impl List {
    /// A list of `slots` elements that are not set.
    pub fn unset(b: &Builder, dtype: DType, slots: Dim, element_shape: PartialShape) -> Self {
        let storage = Storage::Unset { slots };
        Self {
            dtype,
            storage,
            element_shape,
            length: None,
            depth: b.depth(),
            grows: false,
            contents: Contents::Various,
        }
    }

    /// A list to push onto. With a `capacity` it keeps its shape, and without one it grows by each push.
    pub fn empty(b: &Builder, dtype: DType, capacity: Option<Dim>, element_shape: PartialShape) -> Self {
        let length = capacity.is_some().then(|| b.int(DType::I32, 0).value);
        let unset = Self::unset(b, dtype, capacity.unwrap_or(Dim::ZERO), element_shape);
        Self { length, contents: Contents::Nothing, ..unset }
    }

    /// The list of the slices along the first axis.
    pub fn of_stack(stack: Expr) -> Result<Self> {
        ensure!(stack.rank() > 0, "a scalar cannot be split into a list");
        Ok(Self::unset(stack.b, stack.dtype(), Dim::ZERO, None).holding(stack))
    }

    /// The list of the runs of rows of `x` that have these `lengths`.
    pub fn split<'b>(checks: impl Checks<'b>, x: Expr<'b>, lengths: Expr<'b>) -> Result<Self> {
        match lengths.as_repeated_size() {
            Some(size) => Self::of_stack(x.reshape_axes(0..1, &[lengths.count(), checks.as_size(&size)?])),
            None => Ok(Self::of_stack(x)?.holding_joined(x, lengths)),
        }
    }

    /// Says whether writing past the end adds slots, as with a TensorArray of dynamic size.
    pub fn growing(self, grows: bool) -> Self {
        Self { grows, ..self }
    }

    fn holding(self, stack: Expr) -> Self {
        Self { storage: Storage::Stacked(stack.value), ..self }
    }

    fn holding_joined(self, joined: Expr, rows: Expr) -> Self {
        Self { storage: Storage::Joined { joined: joined.value, rows: rows.value }, ..self }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Whether the elements may differ in their first size.
    pub fn is_ragged(&self) -> bool {
        matches!(self.storage, Storage::Joined { .. })
    }

    /// The values that carry the list through a branch or a loop. Any that holds the elements comes first.
    pub fn values(&self) -> Vec<Value> {
        let mut values = match self.storage {
            Storage::Unset { .. } => vec![],
            Storage::Stacked(stack) => vec![stack],
            Storage::Joined { joined, rows } => vec![joined, rows],
        };
        values.extend(self.length);
        values
    }

    /// This list with its [`List::values`] taken from `values`.
    pub fn with_values(&self, values: &mut dyn Iterator<Item = Value>) -> Self {
        let mut replace = |own: Value| values.next().unwrap_or(own);
        let storage = match self.storage {
            Storage::Unset { .. } => self.storage.clone(),
            Storage::Stacked(stack) => Storage::Stacked(replace(stack)),
            Storage::Joined { joined, rows } => Storage::Joined { joined: replace(joined), rows: replace(rows) },
        };
        Self { storage, length: self.length.map(replace), ..self.clone() }
    }

    /// This list, stored as `other` is on another path of a branch or loop.
    pub fn completed(&self, other: &Self, b: &Builder) -> Result<Self> {
        let mut has_same_capacity = self.length.is_some() == other.length.is_some();
        let list = match (&self.storage, &other.storage) {
            (_, Storage::Joined { joined, .. }) => self.ragged(b.expr(*joined))?,
            (Storage::Unset { slots }, Storage::Stacked(stack)) => {
                let shape = [vec![slots.clone()], sizes_after_the_first(b.expr(*stack))].concat();
                if !shape.iter().all(|size| b.can_compute(size)) {
                    bail!(Unsupported, "the shape of a tensor list's elements is decided inside a loop or branch");
                }
                self.clone().holding(b.full(self.dtype, &shape, 0.0))
            }
            (Storage::Unset { slots }, Storage::Unset { slots: other_slots }) => {
                has_same_capacity &= slots == other_slots;
                self.clone()
            }
            (Storage::Stacked(_) | Storage::Joined { .. }, _) => self.clone(),
        };
        if !has_same_capacity {
            bail!(Unsupported, "two paths give tensor lists of different capacities");
        }
        Ok(Self { contents: self.contents.joined(&other.contents), ..list })
    }

    /// The list as a concatenation, ready for elements that differ from `like` only in their first size.
    fn ragged(&self, like: Expr) -> Result<Self> {
        let b = like.b;
        let (joined, rows_each) = match self.storage {
            Storage::Joined { .. } => return Ok(self.clone()),
            _ if self.length.is_some() => {
                bail!(Unsupported, "a list of fixed capacity holds elements of different shapes")
            }
            Storage::Stacked(stack) => (b.expr(stack).merge_axes(0..2), b.expr(stack).dim(1)),
            Storage::Unset { .. } => {
                let shape = [vec![Dim::ZERO], sizes_after_the_first(like)].concat();
                (b.full(self.dtype, &shape, 0.0), Dim::ZERO)
            }
        };
        let rows = b.size(&rows_each, DType::I64).broadcast_to(&[self.capacity(b)]);
        Ok(self.clone().holding_joined(joined, rows))
    }

    /// The list with its length as a value, so that spare slots can be added to it. One that is unset loses its slots.
    pub fn with_stated_length(&self, b: &Builder) -> Result<Self> {
        let mut list = Self { length: Some(b.size(&self.len(b)?, DType::I32).value), ..self.clone() };
        if let Storage::Unset { slots } = &mut list.storage {
            *slots = Dim::ZERO;
        }
        Ok(list)
    }
}
