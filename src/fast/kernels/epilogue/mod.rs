//! The element-wise work that a product or a convolution does on its results before they leave the cache.
//!
//! A chain of simple steps, such as a bias, a batch norm, a residual and a ReLU, is done while the sums are still in
//! registers. An activation, or any other expression, then goes over each task's results. No rounding is skipped.

mod chain;

pub(super) use chain::{Chain, Corner};

use super::Context;
use super::curve::Curve;
use super::lanes::Operation;
use super::patch::{Area, Patch};
use super::program::{Node, Program, Term};
use super::sweep::{Expression, Sweep};
use crate::fast::simd::Word;
use crate::fast::view::{Slot, View};
use crate::ir::OpKind;
use chain::{Link, Operand, Pass, Spacing};

pub struct Epilogue {
    /// Those of the result, seen as a matrix.
    columns: usize,
    chain: Vec<Link<Operand>>,
    curve: Option<Curve>,
    rest: Option<Sweep>,
    /// Those of the expressions that it has been offered.
    inputs: Vec<Slot>,
}

/// How much of an expression an epilogue has taken over.
pub enum Taken {
    Nothing,
    /// This is left to do, on the epilogue's results.
    Part(Expression),
    All,
}

impl Epilogue {
    pub fn empty(columns: usize) -> Self {
        Self { columns, chain: Vec::new(), curve: None, rest: None, inputs: Vec::new() }
    }

    pub fn is_only_a_chain(&self) -> bool {
        self.rest.is_none()
    }

    pub fn reads(&self, slot: Slot) -> bool {
        self.inputs.contains(&slot)
    }

    /// Takes over what it can of an expression that reads all of the results, in order, from the slot `own`.
    pub fn take_over(&mut self, expression: &Expression, own: Slot) -> Taken {
        if self.rest.is_some() || expression.program.is_wide() {
            return Taken::Nothing;
        }
        self.inputs.extend(expression.inputs.iter().map(|input| input.slot));
        let left = if self.curve.is_none() { self.lengthen(expression, own) } else { None };
        let rest = left.as_ref().unwrap_or(expression);
        if rest.dtype.size() == size_of::<Word>() {
            if rest.program.instructions.is_empty() {
                return Taken::All;
            }
            self.rest = rest.sweep(self.columns, Some(own));
        }
        if self.rest.is_some() { Taken::All } else { left.map_or(Taken::Nothing, Taken::Part) }
    }

    /// Adds the start of the expression to the chain, and perhaps a curve. Gives what is left, if any was taken.
    fn lengthen(&mut self, expression: &Expression, own: Slot) -> Option<Expression> {
        let mut nodes = expression.program.nodes();
        let results = Term::Input(only((0..expression.inputs.len()).filter(|&at| expression.inputs[at].slot == own))?);
        let uses = |term: Term| {
            let of_node = move |(index, node): (usize, &Node)| {
                std::iter::repeat_n(index, node.operands.iter().filter(|&&operand| operand == term).count())
            };
            nodes.iter().enumerate().flat_map(of_node)
        };
        let mut reached = results;
        while self.curve.is_none()
            && let Some(index) = only(uses(reached))
        {
            match nodes[index].operation {
                Operation::Curve(curve) => self.curve = Some(curve),
                _ if let Some(links) = self.links(&nodes, index, reached, &expression.inputs) => {
                    self.chain.extend(links)
                }
                _ => break,
            }
            reached = Term::Computed(index);
        }
        let Term::Computed(last) = reached else { return None };
        if last + 1 == nodes.len() {
            let results = expression.inputs.iter().find(|input| input.slot == own)?;
            return Some(Expression { dtype: expression.dtype, ..Expression::identity(results.clone()) });
        }
        let operands = nodes.iter_mut().flat_map(|node| &mut node.operands);
        operands.filter(|operand| **operand == reached).for_each(|operand| *operand = results);
        let (program, used) = Program::compile(nodes, &vec![None; expression.inputs.len()]);
        let inputs = used.into_iter().map(|input| expression.inputs[input].clone()).collect();
        Some(Expression { program, inputs, dtype: expression.dtype })
    }

    /// What a node does to the term `reached`, if a chain can do it.
    fn links(&self, nodes: &[Node], index: usize, reached: Term, inputs: &[View]) -> Option<Vec<Link<Operand>>> {
        use OpKind::{Add, Multiply, Subtract};
        use Operation::{Bound, Float, Int, IntToFloat, MulAdd, Normalise};
        let operand = |term| if let Term::Input(input) = term { self.operand(&inputs[input]) } else { None };
        let other = |a, b| if a == reached { operand(b) } else { operand(a).filter(|_| b == reached) };
        Some(match (nodes[index].operation, &nodes[index].operands[..]) {
            (Float(Add), &[a, b]) => vec![Link::Add(other(a, b)?)],
            (Float(Multiply), &[a, b]) => vec![Link::Multiply(other(a, b)?)],
            (Float(Subtract), &[a, b]) if a == reached => vec![Link::Subtract(operand(b)?)],
            (MulAdd, &[a, b, c]) => vec![Link::Multiply(other(a, b)?), Link::Add(operand(c)?)],
            (Normalise, &[a, b, c, d]) if a == reached => {
                vec![Link::Subtract(operand(b)?), Link::Multiply(operand(c)?), Link::Add(operand(d)?)]
            }
            (Bound(low, high), _) => {
                let links = [(low > f32::NEG_INFINITY, Link::AtLeast(low)), (high < f32::INFINITY, Link::AtMost(high))];
                links.into_iter().filter_map(|(bounds, link)| bounds.then_some(link)).collect()
            }
            (Int(Add), &[a, b]) => vec![Link::AddInt(other(a, b)?)],
            (Int(Subtract), &[a, Term::Computed(product)]) if a == reached => {
                let (Int(Multiply), &[rows, columns]) = (nodes[product].operation, &nodes[product].operands[..]) else {
                    return None;
                };
                let rows = operand(rows).filter(|rows| rows.spacing.is_same_along_row)?;
                let is_one_row =
                    |columns: &Operand| columns.spacing.row_stride == 0 && !columns.spacing.is_same_along_row;
                vec![Link::SubtractIntProduct { rows, columns: operand(columns).filter(is_one_row)? }]
            }
            (IntToFloat, _) => vec![Link::IntToFloat],
            _ => return None,
        })
    }

    fn operand(&self, view: &View) -> Option<Operand> {
        let (rows, column_stride) = view.axes().split(self.columns)?;
        let row_stride = if rows.count() == 1 { 0 } else { rows.single_stride()? };
        let spacing = Spacing { row_stride, is_same_along_row: column_stride == 0 };
        let is_plain = column_stride <= 1 && view.dtype.size() == size_of::<Word>();
        is_plain.then_some(Operand { slot: view.slot, offset: view.offset, spacing })
    }

    /// Roughly the cycles that `count` results take.
    pub fn cost(&self, count: usize) -> usize {
        let per_eight = self.chain.len() + self.curve.map_or(0, |curve| Operation::Curve(curve).cost());
        (count / 8).saturating_mul(per_eight).saturating_add(self.rest.as_ref().map_or(0, |rest| rest.cost(count)))
    }

    pub(super) fn chain<'a>(&self, context: Context<'a>, area: &Area) -> Chain<'a> {
        Chain::new(&self.chain, context, area)
    }

    /// All of the epilogue, for a kernel that has written plain sums.
    pub(super) fn run(&self, context: Context, mut patch: Patch) {
        if !self.chain.is_empty() {
            context.isa.run_vectors(Pass { chain: &self.chain(context, patch.area()), patch: &mut patch });
        }
        self.run_after_chain(context, patch);
    }

    pub(super) fn run_after_chain(&self, context: Context, mut patch: Patch) {
        if let Some(curve) = self.curve {
            patch.runs().for_each(|run| curve.apply(context.isa, None, run));
        }
        if let Some(rest) = &self.rest {
            rest.with_evaluator(context, |evaluator| evaluator.update(&mut patch));
        }
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
