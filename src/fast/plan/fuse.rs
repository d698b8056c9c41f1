//! Fusing element-wise ops with one another, and into the reductions that consume them.

use rustc_hash::FxHashMap;

use super::layers::Layer;
use super::planner::Planner;
use super::steps::Kernel;
use crate::error::Result;
use crate::fast::kernels::lanes::Operation;
use crate::fast::kernels::program::{Node, Program, Term};
use crate::fast::kernels::reduce::{Reducer, Reduction};
use crate::fast::kernels::sweep::Expression;
use crate::fast::view::View;
use crate::ir::axes::pick;
use crate::ir::views::AlongAxes;
use crate::ir::{Op, OpKind, Region, Value};
use crate::reference::Rule;
use crate::tensor::{Class, DType};

/// Keeps a kernel's registers within the caches.
const MOST_FUSED_OPS: usize = 128;

/// An op joins a group when only that group uses its result, so nothing is computed twice.
pub struct Groups<'f> {
    region: &'f Region,
    /// For each op of a group, the index of the last one.
    roots: Vec<Option<usize>>,
    /// For each op, whether only layers that have their own kernels need it.
    is_replaced: Vec<bool>,
    /// For each such last op, the group's element-wise ops from last to first.
    members: FxHashMap<usize, Vec<(usize, Operation)>>,
}

impl<'f> Groups<'f> {
    pub fn of(planner: &Planner<'f>, region: &'f Region) -> Self {
        let count = region.ops.len();
        let mut groups =
            Self { region, roots: vec![None; count], is_replaced: vec![false; count], members: FxHashMap::default() };
        // The one group that uses each value at its own shape, or `None` if anything else uses it.
        let mut user: FxHashMap<Value, Option<usize>> = region.results.iter().map(|&value| (value, None)).collect();
        for (index, op) in region.ops.iter().enumerate().rev() {
            if planner.layers.is_inner(op) && !user.contains_key(&op.results[0]) {
                groups.is_replaced[index] = true;
                continue;
            }
            let mut shape = None;
            if let Some(operation) = planner.operation(op) {
                let has_room = |members: &[(usize, Operation)]| {
                    let is_wide = members.first().is_some_and(|(_, last)| last.is_wide());
                    members.len() < MOST_FUSED_OPS && is_wide == operation.is_wide()
                };
                let joined = user.get(&op.results[0]).copied().flatten();
                let root = joined.filter(|root| has_room(&groups.members[root])).unwrap_or(index);
                groups.members.entry(root).or_default().push((index, operation));
                groups.roots[index] = Some(root);
                shape = planner.plain_shape(op.results[0]);
            } else if op.kind == OpKind::Reduce
                && planner.is_plain(op)
                && planner.dtype(op.results[0]) == Some(DType::F32)
                && planner.reducer(op).is_some()
            {
                groups.members.insert(index, Vec::new());
                groups.roots[index] = Some(index);
                shape = planner.plain_shape(op.operands[0]);
                user.insert(op.operands[1], None);
            }
            for &operand in planner.layers.operands(op) {
                let root = groups.roots[index].filter(|_| planner.plain_shape(operand) == shape);
                user.entry(operand).and_modify(|only| *only = only.filter(|_| *only == root)).or_insert(root);
            }
            user.extend(op.captures().into_iter().map(|value| (value, None)));
        }
        groups
    }

    pub fn is_absorbed(&self, index: usize) -> bool {
        self.is_replaced[index] || self.roots[index].is_some_and(|root| root != index)
    }

    /// The element-wise ops, in order, of the group that ends at this op.
    pub fn members(&self, index: usize) -> Option<Vec<(&'f Op, Operation)>> {
        let members = self.members.get(&index)?.iter().rev();
        Some(members.map(|&(member, operation)| (&self.region.ops[member], operation)).collect())
    }
}

impl Planner<'_> {
    pub(super) fn dtype(&self, value: Value) -> Option<DType> {
        Some(self.ty(value).ok()?.dtype)
    }

    fn operation(&self, op: &Op) -> Option<Operation> {
        match self.layers.ending_at(op) {
            Some(Layer::Gelu(curve)) => Some(Operation::Curve(*curve)),
            Some(_) => None,
            None => Operation::of(op, self.dtype(*op.operands.last()?)?, self.dtype(*op.results.first()?)?)
                .filter(|_| self.is_plain(op) && self.scalar_rule(op).is_none()),
        }
    }

    /// What a plain op does, if it is element-wise on a scalar, or on one integer in any shape.
    pub(super) fn scalar_rule(&self, op: &Op) -> Option<Rule> {
        let (operand, result) = (self.ty(*op.operands.last()?).ok()?, self.ty(*op.results.first()?).ok()?);
        let is_number = |dtype: DType| dtype != DType::String && dtype.class() != Class::Complex && dtype.size() <= 8;
        let is_single = result.rank() == 0 || !operand.dtype.is_float() && result.shape.iter().all(|size| size.is(1));
        let is_scalar = op.is_elementwise() && is_single && is_number(operand.dtype) && is_number(result.dtype);
        is_scalar.then(|| Rule::of(op, operand.dtype, result.dtype))?
    }

    /// What the body of a plain `reduce` or `reduce_window` does, if it is one op on the operand's type.
    pub(super) fn reducer(&self, op: &Op) -> Option<Reducer> {
        let body = &op.regions[0];
        let only = body.as_binary_op()?;
        let is_uniform =
            op.operands.iter().chain(&body.args).all(|&value| self.dtype(value) == self.dtype(body.args[0]));
        match only.kind {
            _ if !is_uniform => None,
            OpKind::Add => Some(Reducer::Sum),
            OpKind::Maximum => Some(Reducer::Max),
            OpKind::Minimum => Some(Reducer::Min),
            _ => None,
        }
    }

    /// Emits the kernel of the group that ends at `root`.
    pub(super) fn fused(&mut self, root: &Op, members: &[(&Op, Operation)]) -> Result<View> {
        let expression = match members {
            [] => Expression::identity(self.view(root.operands[0])?),
            _ => self.expression(members)?,
        };
        let no_kernel = || error!(Internal, "{} was fused, but has no kernel", root.name());
        if root.kind == OpKind::Reduce {
            let reducer = self.reducer(root).ok_or_else(no_kernel)?;
            let initial = self.view(root.operands[1])?;
            return self.reduce(expression, &AlongAxes::of(root).axes, reducer, initial);
        }
        self.map(expression)
    }

    /// The same numbers as `f32`, or an `f32` rounded to a 16-bit float or cut to an `i32`.
    pub(super) fn convert(&mut self, view: View, dtype: DType) -> Result<View> {
        if view.dtype == dtype {
            return Ok(view);
        }
        let operation = match dtype {
            DType::I32 => Operation::FloatToInt,
            _ if view.dtype.is_integer() => Operation::IntToFloat,
            _ => Operation::rounding(dtype).unwrap_or(Operation::Copy),
        };
        let node = Node { operation, operands: vec![Term::Input(0)] };
        self.map(Expression { program: Program::compile(vec![node], &[None]).0, inputs: vec![view], dtype })
    }

    fn map(&mut self, expression: Expression) -> Result<View> {
        let sweep = expression.sweep_by_longest_rows();
        let reads = expression.inputs.clone();
        let dtype = expression.dtype;
        self.compute(Kernel::Map(expression, sweep), &reads, dtype, &reads[0].shape)
    }

    fn expression(&self, members: &[(&Op, Operation)]) -> Result<Expression> {
        let result = self.ty(members[members.len() - 1].0.results[0])?;
        let shape = result.static_shape().unwrap_or_default();
        let mut terms = FxHashMap::default();
        let mut inputs = Vec::new();
        let mut nodes = Vec::new();
        for &(op, operation) in members {
            let operands = self.layers.operands(op);
            for &operand in operands {
                if let std::collections::hash_map::Entry::Vacant(term) = terms.entry(operand) {
                    let view = self.view(operand)?;
                    term.insert(Term::Input(inputs.len()));
                    inputs.push(if view.shape.is_empty() { view.broadcast(&shape, &[]) } else { view });
                }
            }
            nodes.push(Node { operation, operands: operands.iter().map(|operand| terms[operand]).collect() });
            if let Some(operation) = Operation::rounding(self.ty(op.results[0])?.dtype) {
                nodes.push(Node { operation, operands: vec![Term::Computed(nodes.len() - 1)] });
            }
            terms.insert(op.results[0], Term::Computed(nodes.len() - 1));
        }
        let numbers: Vec<_> = inputs.iter().map(|input| self.known_number(input)).collect();
        let (program, used) = Program::compile(nodes, &numbers);
        Ok(Expression {
            program,
            inputs: used.iter().map(|&input| inputs[input].clone()).collect(),
            dtype: result.dtype,
        })
    }

    pub(super) fn reduce(
        &mut self,
        mut expression: Expression,
        axes: &[usize],
        reducer: Reducer,
        initial: View,
    ) -> Result<View> {
        let sizes = expression.inputs[0].shape.clone();
        let (reduced, kept): (Vec<usize>, Vec<usize>) = (0..sizes.len()).partition(|axis| axes.contains(axis));
        let count = |axes: &[usize]| pick(&sizes, axes).iter().product::<usize>();
        // Kept axes inside all the reduced ones stay innermost, so that inputs are read in their own order.
        let may_be_inner = |inner: &[usize]| {
            inner.iter().all(|&axis| reduced.iter().all(|&other| other < axis || sizes[other] == 1))
                && expression.inputs.iter().all(|input| input.select(inner).axes().single_stride().is_some())
        };
        let (outer, inner) = kept.split_at((0..kept.len()).find(|&at| may_be_inner(&kept[at..])).unwrap_or(kept.len()));
        let order = [outer, &reduced, inner].concat();
        expression.inputs.iter_mut().for_each(|input| *input = input.select(&order));
        let reduction = Reduction::new(&expression, count(&reduced), count(inner), reducer, initial.clone());
        let reduction = reduction.ok_or_else(|| error!(Internal, "a reduction's rows are not evenly spaced"))?;
        expression.inputs.push(initial);

        self.compute(Kernel::Reduce(reduction), &expression.inputs, DType::F32, &pick(&sizes, &kept))
    }
}
