//! Changes to a list, and the sums of lists that their gradients need.

use super::reading::Span;
use super::{Contents, List, PartialShape, Storage, may_differ, sizes_after_the_first};
use crate::error::Result;
use crate::ir::Dim;
use crate::ir::builder::{Builder, Checks, Expr, Padding, Reducer};
use crate::tensor::DType;

/// Elements that are about to be written, and the stack that they go into, with one shape of elements.
struct Fitted<'b> {
    stack: Expr<'b>,
    items: Expr<'b>,
}

impl List {
    /// Sets the element at a scalar index, or those at a vector of indices.
    pub fn set<'b>(self, checks: impl Checks<'b>, indices: Expr<'b>, items: Expr<'b>) -> Result<Self> {
        let list = Self { contents: Contents::Various, ..self.reaching(checks, indices)? };
        let items = list.as_declared(checks, items, indices.rank())?;
        checks.check_range(indices, &list.len(items.b)?);
        if indices.rank() == 0 && list.may_become_ragged(items) {
            return list.ragged(items)?.splice(indices, items);
        }
        let Fitted { stack, items } = list.fit(checks, items, indices.rank())?;
        Ok(list.holding(match indices.rank() {
            0 if stack.dim(0).is(0) => stack,
            0 => stack.update_at(0, indices.to_dim()?, items),
            _ if indices.as_range() == Some(stack.dim(0)) => items,
            _ => stack.put(0, indices, items, None),
        }))
    }

    /// Adds `items` to the elements at `indices`.
    pub fn add_at<'b>(self, checks: impl Checks<'b>, indices: Expr<'b>, items: Expr<'b>) -> Result<Self> {
        let list = self.reaching(checks, indices)?;
        checks.check_range(indices, &list.len(items.b)?);
        let Fitted { stack, items } = list.fit(checks, items, indices.rank())?;
        Ok(list.holding(stack.put(0, indices, items, Some(Reducer::Sum))))
    }

    pub fn push<'b>(mut self, checks: impl Checks<'b>, item: Expr<'b>) -> Result<Self> {
        let b = checks.builder();
        self.contents = self.contents.joined(&Contents::of(item));
        let Fitted { stack, items: item } = self.fit(checks, item, 0)?;
        let Some(length) = self.length.map(|length| b.expr(length)) else {
            return Ok(self.holding(b.concat(&[stack, item.unsqueeze(0)], 0)));
        };
        checks.check(length.lt(stack.dim(0)), "the list is full");
        let stack = if stack.dim(0).is(0) { stack } else { stack.update_at(0, length.to_dim()?, item) };
        Ok(Self { length: Some((length + 1).value), ..self.holding(stack) })
    }

    /// What is left, and the last element.
    pub fn pop<'b>(self, checks: impl Checks<'b>, asked: PartialShape) -> Result<(Self, Expr<'b>)> {
        let b = checks.builder();
        if self.is_ragged() {
            bail!(Unsupported, "the list's elements may differ in size");
        }
        let stack = self.all_slots(checks, asked.clone())?;
        let last = self.len(b)? - 1;
        let item = self.contents.restored(self.get(checks, b.size(&last, DType::I32), asked)?);
        let rest = match self.length {
            Some(length) => Self { length: Some((b.expr(length) - 1).value), ..self },
            None => self.holding(stack.narrow(0, 0, last.greater(0))),
        };
        Ok((rest, item))
    }

    /// The list with room for `indices`, if it is one that grows.
    pub fn reaching<'b>(self, checks: impl Checks<'b>, indices: Expr<'b>) -> Result<Self> {
        if !self.grows {
            return Ok(self);
        }
        let end = match indices.as_range() {
            Some(count) => count,
            None if indices.count().is(0) => Dim::ZERO,
            None => indices.reduce_all(Reducer::Max).to_dim()? + 1,
        };
        let size = self.len(indices.b)?.greater(end);
        self.resized(checks, size)
    }

    /// The list cut to `size` elements, or with unset ones added.
    pub fn resized<'b>(mut self, checks: impl Checks<'b>, size: Dim) -> Result<Self> {
        let b = checks.builder();
        let with_size = |x: Expr<'b>| x.pad_axis(0, 0, Padding::edges(0, &size - x.dim(0)));
        self.contents = Contents::Various;
        Ok(match self.storage {
            Storage::Unset { .. } => Self { storage: Storage::Unset { slots: size }, length: None, ..self },
            Storage::Stacked(_) => {
                let stack = with_size(self.stack(checks, None)?);
                Self { length: None, ..self.holding(stack) }
            }
            Storage::Joined { joined, rows } => {
                let rows = with_size(b.expr(rows));
                let kept = rows.sum(&[0]).to_dim()?.greater(0);
                self.holding_joined(b.expr(joined).narrow(0, 0, kept), rows)
            }
        })
    }

    /// A list of zeros of the same shapes.
    pub fn zeroed(mut self, b: &Builder) -> Self {
        if let Storage::Stacked(elements) | Storage::Joined { joined: elements, .. } = &mut self.storage {
            *elements = b.expr(*elements).full_like(0).value;
        }
        Self { contents: Contents::Various, ..self }
    }

    /// The sum, element by element.
    pub fn plus<'b>(self, checks: impl Checks<'b>, other: Self) -> Result<Self> {
        let b = checks.builder();
        checks.require_equal(&self.len(b)?, &other.len(b)?, "the lists differ in length")?;
        Ok(match (&self.storage, &other.storage) {
            (Storage::Unset { .. }, _) => other,
            (_, Storage::Unset { .. }) => self,
            _ => {
                let own = self.stack(checks, None)?;
                let sum = own + other.stack(checks, None)?.reshape(&own.shape());
                Self { length: None, contents: Contents::Various, ..self.holding(sum) }
            }
        })
    }

    /// `items` holds elements after its first `outer` axes.
    fn fit<'b>(&self, checks: impl Checks<'b>, items: Expr<'b>, outer: usize) -> Result<Fitted<'b>> {
        let dtype = self.dtype;
        ensure!(items.rank() >= outer && items.dtype() == dtype, "{} does not fit a list of {dtype}", items.ty());
        if self.is_ragged() {
            bail!(Unsupported, "the list's elements may differ in size, so only one at a time can be set");
        }
        let shape = items.shape().split_off(outer);
        let stack = Self { element_shape: None, ..self.clone() }.all_slots(checks, Some(shape.clone()))?;
        let own = sizes_after_the_first(stack);
        if own.len() != shape.len() || own.iter().zip(&shape).any(|(own, new)| may_differ(own, new)) {
            bail!(Unsupported, "the list would hold elements of the shapes {own:?} and {shape:?}");
        }
        checks.require_shape(&shape, &own, "the list's elements differ in shape")?;
        Ok(Fitted { stack, items: items.reshape_axes(outer..items.rank(), &own) })
    }

    /// `items`, after its first `outer` axes, with the static sizes that the list declares for its elements.
    fn as_declared<'b>(&self, checks: impl Checks<'b>, items: Expr<'b>, outer: usize) -> Result<Expr<'b>> {
        let mut shape = items.shape();
        let declared = self.element_shape.iter().filter(|declared| declared.len() + outer == items.rank()).flatten();
        for (size, declared) in shape.iter_mut().skip(outer).zip(declared) {
            if declared.is_static() && !size.is_static() {
                checks.require_equal(size, declared, "an element does not have the list's declared shape")?;
                *size = declared.clone();
            }
        }
        Ok(items.reshape(&shape))
    }

    /// Whether `item` may differ in its first size from the other elements.
    fn may_become_ragged(&self, item: Expr) -> bool {
        let Some(size) = item.shape().into_iter().next() else { return false };
        match self.storage {
            Storage::Joined { .. } => true,
            Storage::Stacked(stack) if item.b.expr(stack).rank() > 1 => may_differ(&item.b.expr(stack).dim(1), &size),
            Storage::Stacked(_) | Storage::Unset { .. } => !item.b.can_compute_at(self.depth, &size),
        }
    }

    /// Replaces the rows of one element of a ragged list.
    fn splice<'b>(self, index: Expr<'b>, item: Expr<'b>) -> Result<Self> {
        let b = item.b;
        let Storage::Joined { joined, rows } = self.storage else { bail!(Internal, "the list is not ragged") };
        let [joined, rows] = [joined, rows].map(|value| b.expr(value));
        let Span { start, rows: replaced } = Span::of(rows, index)?;
        let replaced = replaced.within(&joined.dim(0));
        // A gather, unlike a concatenation of slices, has a size in which the growth is plain to see.
        let places = b.range(DType::I64, &(joined.dim(0) - &replaced + item.dim(0)).greater(0));
        let is_in_item = places.lt(&start + item.dim(0));
        let later = is_in_item.select(places + (joined.dim(0) - &start), places + (replaced - item.dim(0)));
        let joined = b.concat(&[joined, item], 0).take(0, places.lt(start).select(places, later));
        let rows = rows.replace_where(b.range(index.dtype(), &rows.dim(0)).eq(index), item.dim(0));
        Ok(self.holding_joined(joined, rows))
    }
}
