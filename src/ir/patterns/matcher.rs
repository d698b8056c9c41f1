//! Reads ops as maths, whichever way a producer has spelled the broadcasts and casts between them.

use crate::ir::axes::{inverse, pick};
use crate::ir::views::{AlongAxes, BroadcastDims, Permutation};
use crate::ir::{Op, OpKind, TensorType, Uses, Value};
use crate::tensor::{DType, FloatFormat};

/// How many ops in a row that change no number are looked through.
const MOST_SKIPPED: usize = 12;

/// How far off, relatively, a constant that has passed through `f32` may be.
pub const F32_TOLERANCE: f64 = 1e-6;

pub trait Pattern: Sized {
    /// The ops that it can end with.
    const LAST_OPS: &[OpKind];

    /// The pattern that the matcher's root computes, if it is one.
    fn find(m: &Matcher) -> Option<Self>;

    fn inputs(&self) -> Vec<Value>;
}

/// A value, as it lies against the root of a match.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub value: Value,
    /// For each of its axes, the root's axis that it runs along. `None` for an axis of one element.
    pub axes: Vec<Option<usize>>,
}

pub struct Reduction {
    pub operand: Term,
    /// The root's axes that are reduced, in order.
    pub axes: Vec<usize>,
}

/// Looks back from one value, its root.
pub struct Matcher<'f> {
    pub uses: &'f Uses<'f>,
    pub root: Term,
    pub shape: Vec<usize>,
    dtype: DType,
}

/// The types that models compute in. A cast between them is taken to change no number.
fn is_real(ty: &TensorType) -> bool {
    matches!(ty.dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64) && ty.quantization.is_none()
}

impl<'f> Matcher<'f> {
    /// `None` unless `root` is a static tensor of floats.
    pub fn around(uses: &'f Uses<'f>, root: Value) -> Option<Self> {
        let ty = uses.function.ty(root).as_tensor().filter(|ty| is_real(ty))?;
        let shape = ty.static_shape()?;
        let axes = (0..shape.len()).map(|axis| (shape[axis] != 1).then_some(axis)).collect();
        Some(Self { uses, root: Term { value: root, axes }, shape, dtype: ty.dtype })
    }

    fn ty(&self, value: Value) -> Option<&'f TensorType> {
        self.uses.function.ty(value).as_tensor()
    }

    pub fn shape_of(&self, value: Value) -> Option<Vec<usize>> {
        self.ty(value)?.static_shape()
    }

    pub fn holds_reals(&self, value: Value) -> bool {
        self.ty(value).is_some_and(is_real)
    }

    /// The value, if it has the root's shape and layout.
    pub fn whole(&self, term: &Term) -> Option<Value> {
        (term.axes == self.root.axes && self.holds_reals(term.value)).then_some(term.value)
    }

    /// The value, if it has the root's layout and type.
    pub fn like_root(&self, term: &Term) -> Option<Value> {
        self.whole(term).filter(|&value| self.ty(value) == self.ty(self.root.value))
    }

    /// Whether `number` is `wanted`, rounded to the root's type.
    pub fn is_close(&self, number: f64, wanted: f64) -> bool {
        (number - wanted).abs() <= wanted.abs() * F32_TOLERANCE.max(FloatFormat::of(self.dtype).epsilon())
    }

    /// The number that all of a constant's elements are.
    pub fn number(&self, term: &Term) -> Option<f64> {
        let definition = |value| self.uses.definition(value);
        let spread = |op: &&Op| {
            matches!(op.kind, OpKind::BroadcastInDim | OpKind::Reshape | OpKind::Slice)
                .then(|| definition(op.operands[0]))?
        };
        let source = std::iter::successors(definition(term.value), spread).take(MOST_SKIPPED).last()?;
        let constant = source.as_constant().filter(|known| known.data.len() == 1)?;
        (is_real(&constant.ty) || constant.ty.dtype == DType::Bool).then(|| constant.data.to_floats()[0])
    }

    /// The operand, if `value` is any reshape.
    pub fn before_reshape(&self, value: Value) -> Option<Value> {
        self.uses.definition(value).filter(|op| op.kind == OpKind::Reshape).map(|op| op.operands[0])
    }

    /// The operand, if the term is a broadcast, a transpose, a cast, or a reshape that only adds or drops unit axes.
    fn before_move(&self, term: &Term) -> Option<Term> {
        let op = self.uses.definition(term.value)?;
        let value = *op.operands.first()?;
        let shape = self.shape_of(value)?;
        let axes = match op.kind {
            OpKind::Convert if self.holds_reals(value) && self.holds_reals(term.value) => term.axes.clone(),
            OpKind::Transpose => pick(&term.axes, &inverse(&Permutation::of(op).axes)),
            OpKind::BroadcastInDim => {
                let targets = pick(&term.axes, &BroadcastDims::of(op).axes);
                shape.into_iter().zip(targets).map(|(size, axis)| axis.filter(|_| size != 1)).collect()
            }
            OpKind::Reshape => {
                let mut long = term.axes.iter().flatten().copied();
                let place = |size: usize| match size {
                    1 => Some(None),
                    _ => long.next().filter(|&axis| self.shape[axis] == size).map(Some),
                };
                shape.into_iter().map(place).collect::<Option<_>>()?
            }
            _ => return None,
        };
        Some(Term { value, axes })
    }

    /// The operand, if the term is arithmetic that changes nothing, such as adding a zero.
    fn before_identity(&self, term: &Term) -> Option<Term> {
        use OpKind::*;
        let (op, operands) = self.elementwise(term)?;
        let neutral = match op.kind {
            Add | Subtract => 0.0,
            Multiply | Divide => 1.0,
            Maximum => f64::NEG_INFINITY,
            Select => return Some(operands[if self.number(&operands[0])? != 0.0 { 1 } else { 2 }].clone()),
            _ => return None,
        };
        let [left, right] = <[Term; 2]>::try_from(operands).ok()?;
        if self.number(&right) == Some(neutral) {
            return Some(left);
        }
        (!matches!(op.kind, Subtract | Divide) && self.number(&left) == Some(neutral)).then_some(right)
    }

    /// The term, and then each earlier one that holds the same numbers.
    fn equals(&self, term: &Term) -> impl Iterator<Item = Term> {
        let earlier = |term: &Term| self.before_move(term).or_else(|| self.before_identity(term));
        std::iter::successors(Some(term.clone()), earlier).take(MOST_SKIPPED)
    }

    /// The earliest term that holds the same numbers.
    pub fn source(&self, term: &Term) -> Term {
        self.equals(term).last().unwrap_or_else(|| term.clone())
    }

    /// The term before it was broadcast or otherwise moved into place.
    pub fn unmoved(&self, term: &Term) -> Term {
        let moves = std::iter::successors(Some(term.clone()), |term| self.before_move(term));
        moves.take(MOST_SKIPPED).last().unwrap_or_else(|| term.clone())
    }

    /// If both hold the same numbers, the latest term that both are made from.
    pub fn same(&self, a: &Term, b: &Term) -> Option<Term> {
        let others: Vec<Term> = self.equals(b).collect();
        self.equals(a).find(|term| others.contains(term))
    }

    fn elementwise(&self, term: &Term) -> Option<(&'f Op, Vec<Term>)> {
        let op = self.uses.definition(term.value).filter(|op| op.is_elementwise())?;
        // A select's predicate and a clamp's bounds may be scalars.
        let operand = |&value: &Value| Some(Term { value, axes: term.axes[..self.shape_of(value)?.len()].to_vec() });
        Some((op, op.operands.iter().map(operand).collect::<Option<_>>()?))
    }

    /// The element-wise op that computes the term, and its operands.
    pub fn operation(&self, term: &Term) -> Option<(&'f Op, Vec<Term>)> {
        self.elementwise(&self.source(term))
    }

    /// The operands, if an element-wise op of this kind computes the term.
    pub fn operands<const N: usize>(&self, term: &Term, kind: OpKind) -> Option<[Term; N]> {
        self.operation(term).filter(|(op, _)| op.kind == kind)?.1.try_into().ok()
    }

    /// The two operands of a commutative op, in both orders.
    pub fn either_order(&self, term: &Term, kind: OpKind) -> Vec<[Term; 2]> {
        self.operands(term, kind).map_or(vec![], |[a, b]| vec![[a.clone(), b.clone()], [b, a]])
    }

    /// If the term is a commutative op on a number and on something else, those two.
    pub fn with_number(&self, term: &Term, kind: OpKind) -> Option<(Term, f64)> {
        self.either_order(term, kind).into_iter().find_map(|[other, number]| Some((other, self.number(&number)?)))
    }

    pub fn sum(&self, term: &Term) -> Option<Reduction> {
        self.reduction(term, OpKind::Add, 0.0)
    }

    pub fn maximum(&self, term: &Term) -> Option<Reduction> {
        self.reduction(term, OpKind::Maximum, f64::NEG_INFINITY)
    }

    /// A reduction over just those of the root's axes that the term is constant along.
    fn reduction(&self, term: &Term, kind: OpKind, identity: f64) -> Option<Reduction> {
        let result = self.source(term);
        let op = self.uses.definition(result.value).filter(|op| op.kind == OpKind::Reduce)?;
        let [value, initial] = op.operands[..] else { return None };
        if op.regions[0].as_binary_op()?.kind != kind
            || self.number(&Term { value: initial, axes: vec![] })? != identity
        {
            return None;
        }
        let axes: Vec<usize> =
            self.root.axes.iter().filter(|axis| !result.axes.contains(axis)).flatten().copied().collect();
        let reduced = AlongAxes::of(op).axes;
        let mut kept = result.axes.iter().copied();
        let mut missing = axes.iter().copied();
        let place = |(axis, size): (usize, usize)| match size {
            _ if !reduced.contains(&axis) => kept.next(),
            1 => Some(None),
            _ => missing.next().filter(|&axis| self.shape[axis] == size).map(Some),
        };
        let placed = self.shape_of(value)?.into_iter().enumerate().map(place).collect::<Option<_>>()?;
        missing.next().is_none().then_some(Reduction { operand: Term { value, axes: placed }, axes })
    }
}
