//! A node as its lowering sees it.

use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;

use super::activation::Activation;
use super::attributes::AttributesRead;
use super::context::{Context, Walk};
use super::item::Item;
use super::names::CallPath;
use super::obstacles::Cause;
use crate::error::{Note, Result};
use crate::ir::axes::resolve_axis;
use crate::ir::builder::{Builder, Checks, Expr, values};
use crate::ir::{Dim, Elements, Value};
use crate::limits::MAX_RANK;
use crate::tensor::{DType, Tensor};
use crate::tf::proto::TensorProto;
use crate::tf::{DataType, Edge, MetaGraph, Node, Shape};

/// Dereferences to the node. Methods that take a number read that input, and those that take a name, that attribute.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub b: &'a Builder,
    pub context: &'a Context<'a>,
    pub activation: &'a Activation<'a>,
    pub node: &'a Node,
    /// Of the node in its graph.
    pub index: usize,
    /// What its inputs stand for.
    pub items: &'a [Item],
    walk: &'a dyn Walk,
    attributes_read: &'a AttributesRead,
}

impl Deref for Site<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.node
    }
}

impl<'a> Site<'a> {
    pub fn new(
        walk: &'a dyn Walk,
        activation: &'a Activation<'a>,
        index: usize,
        items: &'a [Item],
        attributes_read: &'a AttributesRead,
    ) -> Self {
        let context = walk.context();
        let node = &activation.graph.nodes[index];
        Self { b: context.b, context, activation, node, index, items, walk, attributes_read }
    }

    /// The same node, to be lowered from `items` into the function that `b` builds.
    pub fn moved_to(self, b: &'a Builder, items: &'a [Item]) -> Self {
        Self { b, items, ..self }
    }

    /// The node's name, with those of the calls that lead to it.
    pub fn name(self) -> Arc<str> {
        self.activation.path.name_of(self.node)
    }

    pub fn input(self, position: usize) -> Expr<'a> {
        self.tensor_of(self.items.get(position).unwrap_or(&Item::Absent))
    }

    pub fn tensor_of(self, item: &Item) -> Expr<'a> {
        item.tensor().map_or_else(|error| self.b.fail(error), |value| self.b.expr(value))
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

    /// An attribute that names a type of elements.
    pub fn dtype(self, name: &str) -> Result<DType> {
        let data_type = self.data_type(name)?;
        self.context.element_type(data_type).map_or_else(|| data_type.dtype(), Ok)
    }

    /// Says that these attributes take effect, where it is not this site that reads them.
    pub fn follows(self, names: &[&str]) {
        names.iter().for_each(|name| self.attributes_read.record(self.node, name));
    }

    /// Whether the node is in the top-level graph, and in no function.
    pub fn is_top_level(self) -> bool {
        self.activation.path.functions.is_empty()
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

    /// What a string attribute's value means. A value that is not among `choices` is refused by name.
    pub fn choice<T: Copy>(self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let value = self.string(name)?;
        match choices.iter().find(|(spelling, _)| *spelling == value) {
            Some(&(_, meaning)) => Ok(meaning),
            None => bail!(Unsupported, "`{name}` is \"{value}\""),
        }
    }

    /// Refuses the node by name unless a string attribute has one of these values.
    pub fn require_one_of(self, name: &str, supported: &[&str]) -> Result<()> {
        self.choice(name, &supported.iter().map(|&spelling| (spelling, ())).collect::<Vec<_>>())
    }

    /// Refuses the node if it sets an attribute that may matter, and that its lowering has not read.
    pub fn require_attributes_read(self) -> Result<()> {
        self.attributes_read.require_all(self.node)
    }

    /// Whether anything reads each of the node's first `count` outputs.
    pub fn wanted(self, count: usize) -> Vec<bool> {
        (0..count).map(|port| self.activation.demand.edges.contains(&Edge::Node { node: self.index, port })).collect()
    }

    pub fn note(self, note: impl Into<Note>) {
        self.context.linked.note(note);
    }

    /// Blocked outputs for the node.
    pub fn block(self, cause: Cause) -> Vec<Item> {
        self.context.block(self.activation, self.index, Some(cause), vec![])
    }

    /// Inlines a function. A result that is not `wanted` is absent.
    pub fn call(self, function: &str, args: Vec<Item>, wanted: &[bool]) -> Result<Vec<Item>> {
        self.walk.call(function, self.path_into(function), args, wanted)
    }

    /// Inlines a function of tensors for all its results. An obstacle inside it is an error.
    pub fn call_on_tensors(self, function: &str, args: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
        Ok(self.b.exprs(&self.walk.call_on_tensors(function, self.path_into(function), &values(args))?))
    }

    /// [`Site::call_on_tensors`], into the function that `b` builds.
    pub fn call_apart(self, b: &Builder, function: &str, args: &[Value]) -> Result<Vec<Value>> {
        self.walk.call_apart(b, function, self.path_into(function), args)
    }

    /// [`Site::call_on_tensors`], of the function of `library` that defines this node's op.
    pub fn call_definition(self, library: &MetaGraph, function: &str, args: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
        let path = CallPath { chain: None, ..self.path_into(function) };
        Ok(self.b.exprs(&self.walk.call_definition(&self.op, library, function, path, &values(args))?))
    }

    fn path_into(self, function: &str) -> CallPath {
        self.activation.path.entering(self.node, self.index, function)
    }
}

impl<'a> Checks<'a> for Site<'a> {
    fn builder(self) -> &'a Builder {
        self.b
    }

    /// One of TensorFlow's checks. It is always run, but written only if sizes alone decide it.
    fn check(self, holds: Expr<'a>, what: &str) {
        let known = holds.as_constant();
        let message = || match self.place() {
            Some(place) => format!("{} on {place}: {what}", self.op),
            None => format!("{}: {what}", self.op),
        };
        if self.context.options.runs_here() {
            self.b.assert(holds, &message());
        } else if known.is_none() && holds.follows_from_sizes() {
            self.b.require(holds, &message());
        } else if known.is_none_or(|known| known.to_ints().contains(&0)) {
            self.context.record_dropped_check();
        }
    }
}

/// Gives [`Site`] the node's getters, each of which records that its attribute was read.
macro_rules! recorded_getters {
    ($($getter:ident -> $value:ty;)*) => {
        impl<'a> Site<'a> {$(
            pub fn $getter(self, name: &str) -> Result<$value> {
                self.attributes_read.record(self.node, name);
                self.node.$getter(name)
            }
        )*}
    };
}

recorded_getters! {
    bool -> bool;
    bytes -> &'a Bytes;
    data_type -> DataType;
    float -> f32;
    floats -> &'a [f32];
    func -> &'a str;
    funcs -> Vec<&'a str>;
    int -> i64;
    ints -> &'a [i64];
    shape -> Shape;
    shapes -> Vec<Shape>;
    string -> &'a str;
    strings -> Vec<&'a str>;
    tensor -> Elements;
    tensor_proto -> &'a TensorProto;
}
