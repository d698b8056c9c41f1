//! A node as its lowering sees it.

use std::ops::Deref;
use std::sync::Arc;

use super::attributes::AttributesRead;
use super::item::Item;
use super::names::CallPath;
use super::walk::{Activation, Walker};
use crate::error::Result;
use crate::ir::Dim;
use crate::ir::axes::resolve_axis;
use crate::ir::builder::{Builder, Direction, Expr};
use crate::limits::MAX_RANK;
use crate::tensor::Tensor;
use crate::tf::{Edge, Node};

/// Dereferences to the node. Methods that take a number read that input, and those that take a name, that attribute.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub b: &'a Builder,
    pub walker: &'a Walker<'a>,
    pub activation: &'a Activation<'a>,
    pub node: &'a Node,
    pub index: usize,
    pub items: &'a [Item],
    pub attributes_read: &'a AttributesRead,
}

impl Deref for Site<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.node
    }
}

impl<'a> Site<'a> {
    /// The node's name, with those of the calls that lead to it.
    pub fn name(self) -> Arc<str> {
        self.activation.path.name_of(self.node)
    }

    pub fn input(self, position: usize) -> Expr<'a> {
        self.tensor_of(self.items.get(position).unwrap_or(&Item::Absent))
    }

    pub fn tensor_of(self, item: &Item) -> Expr<'a> {
        match item {
            Item::Tensor(value) => self.b.expr(*value),
            _ => self.b.fail(error!(Unsupported, "an input is a list, a handle or unset, where a tensor is needed")),
        }
    }

    /// The first `N` inputs.
    pub fn inputs<const N: usize>(self) -> [Expr<'a>; N] {
        std::array::from_fn(|position| self.input(position))
    }

    /// The inputs from `first` on.
    pub fn inputs_from(self, first: usize) -> Vec<Expr<'a>> {
        (first..self.items.len()).map(|position| self.input(position)).collect()
    }

    /// An input that StableHLO takes as an attribute.
    pub fn constant(self, position: usize) -> Result<Tensor> {
        self.input(position).as_constant().ok_or_else(|| {
            let args = self.def.iter().flat_map(|def| &def.input_arg);
            let name = args.take(position + 1).last().map_or("an input", |arg| &arg.name);
            error!(Unsupported, "`{name}` must be a constant")
        })
    }

    pub fn const_ints(self, position: usize) -> Result<Vec<i64>> {
        Ok(self.constant(position)?.to_ints())
    }

    pub fn const_int(self, position: usize) -> Result<i64> {
        match self.const_ints(position)?[..] {
            [value] => Ok(value),
            _ => bail!(Invalid, "input {position} must be one number"),
        }
    }

    /// A constant input that names an axis among `rank`.
    pub fn const_axis(self, position: usize, rank: usize) -> Result<usize> {
        resolve_axis(self.const_int(position)?, rank)
    }

    pub fn const_axes(self, position: usize, rank: usize) -> Result<Vec<usize>> {
        self.const_ints(position)?.into_iter().map(|axis| resolve_axis(axis, rank)).collect()
    }

    /// An input that gives sizes, which must not be negative.
    pub fn sizes(self, position: usize) -> Result<Vec<Dim>> {
        self.dims(position)?.iter().map(|size| self.as_size(size)).collect()
    }

    /// An input with one or two integers for each axis.
    pub fn dims(self, position: usize) -> Result<Vec<Dim>> {
        let count = self.input(position).count();
        if count.range().0 > 2 * MAX_RANK as i64 {
            bail!(Limit, "input {position} has {count} sizes, but the limit on a tensor's rank is {MAX_RANK}");
        }
        self.input(position).to_dims()
    }

    pub fn size(self, position: usize) -> Result<Dim> {
        self.as_size(&self.input(position).to_dim()?)
    }

    pub fn as_size(self, size: &Dim) -> Result<Dim> {
        self.require_at_least(size, &Dim::ZERO, "a size is negative")?;
        Ok(if size.depends_on_values() { size.greater(0) } else { size.clone() })
    }

    /// An attribute that counts something.
    pub fn positive(self, name: &str) -> Result<i64> {
        let value = self.int(name)?;
        ensure!((1..=i64::from(i32::MAX)).contains(&value), "`{name}` is {value}, and must be positive");
        Ok(value)
    }

    pub fn number(self, name: &str) -> Result<f64> {
        self.float(name).map(f64::from)
    }

    /// The position in `choices` of a string attribute's value. Any other value is refused by name.
    pub fn choice(self, name: &str, choices: &[&str]) -> Result<usize> {
        let value = self.string(name)?;
        choices.iter().position(|choice| *choice == value).ok_or_else(|| error!(Unsupported, "`{name}` is \"{value}\""))
    }

    /// One of TensorFlow's checks. It is always run, but written only if sizes alone decide it.
    pub fn check(self, holds: Expr<'a>, what: &str) {
        let known = holds.as_constant();
        if self.walker.options.keep_checks {
            self.b.assert(holds, &format!("{}: {what}", self.op));
        } else if known.is_none() && holds.follows_from_sizes() {
            self.b.require(holds, &format!("{}: {what}", self.op));
        } else if known.is_none_or(|known| known.to_ints().contains(&0)) {
            self.walker.dropped_checks.set(true);
        }
    }

    /// Checks that `indices` lie in `0..limit`.
    pub fn check_range(self, indices: Expr<'a>, limit: &Dim) {
        let wide = indices.convert(crate::tensor::DType::I64);
        self.check(wide.ge(0) & wide.lt(limit), "an index is out of range");
    }

    /// Refuses the node if `a < b` is known now, and otherwise checks it at run time.
    pub fn require_at_least(self, a: &Dim, b: &Dim, what: &str) -> Result<()> {
        match a.at_least(b) {
            Some(true) => {}
            Some(false) => bail!(Invalid, "{what} ({a} against {b})"),
            None => self.check_sizes(a, Direction::Ge, b, what),
        }
        Ok(())
    }

    /// Refuses the node if `a != b` is known now, and otherwise checks it at run time.
    pub fn require_equal(self, a: &Dim, b: &Dim, what: &str) -> Result<()> {
        match a.equals(b) {
            Some(true) => {}
            Some(false) => bail!(Invalid, "{what} ({a} against {b})"),
            None => self.check_sizes(a, Direction::Eq, b, what),
        }
        Ok(())
    }

    /// [`Site::require_equal`] for each axis of two shapes.
    pub fn require_shape(self, own: &[Dim], wanted: &[Dim], what: &str) -> Result<()> {
        let may_fit = own.len() == wanted.len() && own.iter().zip(wanted).all(|(a, b)| a.equals(b) != Some(false));
        ensure!(may_fit, "{what} ({own:?} against {wanted:?})");
        own.iter().zip(wanted).try_for_each(|(a, b)| self.require_equal(a, b, what))
    }

    fn check_sizes(self, a: &Dim, direction: Direction, b: &Dim, what: &str) {
        if self.b.can_compute(a) && self.b.can_compute(b) {
            let [a, b] = [a, b].map(|size| self.b.size(size, crate::tensor::DType::I64));
            self.check(a.compare(direction, b), what);
        }
    }

    /// Whether anything reads each of the node's first `count` outputs.
    pub fn wanted(self, count: usize) -> Vec<bool> {
        (0..count).map(|port| self.activation.demand.edges.contains(&Edge::Node { node: self.index, port })).collect()
    }

    pub fn path_into(self, function: &str) -> CallPath {
        self.activation.path.entering(self.node, self.index, function)
    }

    pub fn note(self, note: impl Into<String>) {
        self.walker.linked.note(note.into());
    }
}
