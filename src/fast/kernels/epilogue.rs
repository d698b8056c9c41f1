//! The element-wise work that a product or a convolution does on its results before they leave the cache.
//!
//! A chain of simple steps, such as a bias, a batch norm, a residual and a ReLU, is done while the sums are still in
//! registers. An activation, or any other expression, then goes over each task's results. No rounding is skipped.

use std::marker::PhantomData;

use super::Context;
use super::curve::Curve;
use super::lanes::Operation;
use super::patch::{Area, Patch};
use super::program::{Node, Program, Term};
use super::sweep::{Expression, Sweep};
use crate::fast::simd::{Vector, VectorKernel, Word};
use crate::fast::view::{Slot, View};
use crate::ir::OpKind;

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

/// One step of a chain, which changes each result by itself.
#[derive(Clone, Copy)]
enum Link<T> {
    Add(T),
    Subtract(T),
    Multiply(T),
    AtLeast(f32),
    AtMost(f32),
    AddInt(T),
    /// Less a number for each row times one for each column, as a quantized product has for its zero points.
    SubtractIntProduct {
        rows: T,
        columns: T,
    },
    IntToFloat,
}

/// A matrix of words with the results' shape.
#[derive(Clone, Copy)]
struct Operand {
    slot: Slot,
    offset: usize,
    spacing: Spacing,
}

#[derive(Clone, Copy)]
struct Spacing {
    row_stride: usize,
    /// Else a row is contiguous.
    is_same_along_row: bool,
}

#[derive(Clone, Copy)]
struct Cursor {
    origin: *const Word,
    spacing: Spacing,
}

/// A chain whose operands have been found to cover an area.
#[derive(Default)]
pub struct Chain<'a> {
    links: Vec<Link<Cursor>>,
    /// The rows and columns before these are covered.
    ends: [usize; 2],
    operands: PhantomData<&'a [Word]>,
}

impl<T> Link<T> {
    fn map<U>(self, change: impl Fn(T) -> U) -> Link<U> {
        match self {
            Self::Add(operand) => Link::Add(change(operand)),
            Self::Subtract(operand) => Link::Subtract(change(operand)),
            Self::Multiply(operand) => Link::Multiply(change(operand)),
            Self::AtLeast(low) => Link::AtLeast(low),
            Self::AtMost(high) => Link::AtMost(high),
            Self::AddInt(operand) => Link::AddInt(change(operand)),
            Self::SubtractIntProduct { rows, columns } => {
                Link::SubtractIntProduct { rows: change(rows), columns: change(columns) }
            }
            Self::IntToFloat => Link::IntToFloat,
        }
    }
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
        let cursor = |Operand { slot, offset, spacing }| {
            let width = if spacing.is_same_along_row { 1 } else { area.columns.end };
            let words = &context.slots.words(slot)[offset..][..(area.rows.end - 1) * spacing.row_stride + width];
            Cursor { origin: words.as_ptr(), spacing }
        };
        let links = self.chain.iter().map(|link| link.map(cursor)).collect();
        Chain { links, ends: [area.rows.end, area.columns.end], operands: PhantomData }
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

/// Where a tile of registers lies in the results.
#[derive(Clone, Copy)]
pub struct Corner {
    pub row: usize,
    pub column: usize,
    /// How many lanes of each row's last register are results.
    pub last_lanes: usize,
}

impl Corner {
    /// The register at this place in the tile, from a matrix that starts at `origin`.
    ///
    /// # Safety
    /// The matrix has the tile's results.
    #[inline(always)]
    pub unsafe fn read<V: Vector, const WIDTH: usize>(self, origin: *const Word, stride: usize, at: [usize; 2]) -> V {
        // SAFETY: the caller vouches for it.
        unsafe {
            let from = origin.wrapping_add((self.row + at[0]) * stride + self.column + at[1] * V::LANES);
            if at[1] + 1 == WIDTH { V::read_first(from, self.last_lanes) } else { V::read(from) }
        }
    }
}

impl Chain<'_> {
    pub fn covers(&self, area: &Area) -> bool {
        self.links.is_empty() || area.rows.end <= self.ends[0] && area.columns.end <= self.ends[1]
    }

    /// Takes a tile of sums through the chain, and writes it. Only the sums of `INTEGERS` can start as such.
    ///
    /// # Safety
    /// The tile is inside the patch, which the chain covers.
    #[inline(always)]
    pub unsafe fn finish<V: Vector, const ROWS: usize, const WIDTH: usize, const INTEGERS: bool>(
        &self,
        mut sums: [[V; WIDTH]; ROWS],
        corner: Corner,
        patch: &mut Patch,
    ) {
        macro_rules! each {
            (|$sum:ident, $row:pat_param, $at:pat_param| $value:expr) => {
                for row in 0..ROWS {
                    for at in 0..WIDTH {
                        let ($sum, $row, $at) = (sums[row][at], row, at);
                        sums[row][at] = $value;
                    }
                }
            };
        }
        // SAFETY: each operand has the rows and columns that the chain covers, and the patch has the tile.
        unsafe {
            macro_rules! of_row {
                ($cursor:expr, $row:expr) => {
                    V::splat($cursor.origin.add((corner.row + $row) * $cursor.spacing.row_stride).read())
                };
            }
            macro_rules! combine {
                ($method:ident, $cursor:ident) => {{
                    let Cursor { origin, spacing: Spacing { row_stride, is_same_along_row } } = $cursor;
                    match row_stride {
                        _ if is_same_along_row => each!(|sum, row, _| sum.$method(of_row!($cursor, row))),
                        0 => each!(|sum, _, at| sum.$method(corner.read::<V, WIDTH>(origin, 0, [0, at]))),
                        _ => each!(|sum, row, at| sum.$method(corner.read::<V, WIDTH>(origin, row_stride, [row, at]))),
                    }
                }};
            }
            for link in &self.links {
                match *link {
                    Link::Add(cursor) => combine!(add, cursor),
                    Link::Subtract(cursor) => combine!(sub, cursor),
                    Link::Multiply(cursor) => combine!(mul, cursor),
                    Link::AtLeast(low) => each!(|sum, _, _| sum.at_least(V::of(low))),
                    Link::AtMost(high) => each!(|sum, _, _| sum.at_most(V::of(high))),
                    Link::AddInt(cursor) if INTEGERS => combine!(add_ints, cursor),
                    Link::SubtractIntProduct { rows, columns } if INTEGERS => each!(|sum, row, at| {
                        sum.sub_ints(of_row!(rows, row).mul_ints(corner.read::<V, WIDTH>(columns.origin, 0, [0, at])))
                    }),
                    Link::IntToFloat if INTEGERS => each!(|sum, _, _| sum.ints_to_floats()),
                    // No link makes integers of floats.
                    Link::AddInt(_) | Link::SubtractIntProduct { .. } | Link::IntToFloat => {}
                }
            }
            let (origin, stride) = (patch.origin(), patch.stride());
            for (row, sums) in sums.iter().enumerate() {
                let start = origin.wrapping_add((corner.row + row) * stride + corner.column);
                for (at, sum) in sums.iter().enumerate() {
                    let to = start.add(at * V::LANES);
                    if at + 1 == WIDTH { sum.write_first(to, corner.last_lanes) } else { sum.write(to) }
                }
            }
        }
    }
}

/// Takes floats that are already written through a chain.
struct Pass<'a, 'p> {
    chain: &'a Chain<'a>,
    patch: &'a mut Patch<'p>,
}

impl VectorKernel for Pass<'_, '_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        const WIDTH: usize = 4;
        let Area { rows, columns } = self.patch.area().clone();
        assert!(self.chain.covers(self.patch.area()));
        for row in rows {
            let mut column = columns.start;
            while column < columns.end {
                let words = &self.patch.row(row)[column - columns.start..];
                let corner = Corner { row, column, last_lanes: words.len().min(V::LANES) };
                if words.len() >= WIDTH * V::LANES {
                    let sums = [V::load(words, 0), V::load(words, V::LANES)];
                    let sums = [[sums[0], sums[1], V::load(words, 2 * V::LANES), V::load(words, 3 * V::LANES)]];
                    // SAFETY: the row has these words.
                    unsafe { self.chain.finish::<V, 1, WIDTH, false>(sums, corner, self.patch) };
                    column += WIDTH * V::LANES;
                } else {
                    // SAFETY: the row has these lanes.
                    unsafe { self.chain.finish::<V, 1, 1, false>([[V::load_first(words)]], corner, self.patch) };
                    column += V::LANES;
                }
            }
        }
    }
}
