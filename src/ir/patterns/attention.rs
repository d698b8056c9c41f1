//! Scaled dot-product attention: `softmax(adjusted(scale * query · key)) · value`, in any layout.

use super::matcher::{Matcher, Pattern, Term};
use super::softmax::logits_and_axis;
use crate::ir::axes::pick;
use crate::ir::views::{DotDims, Permutation, Side};
use crate::ir::{Op, OpKind, Uses, Value};

/// GPT-2 has the most: it multiplies by a mask, subtracts its inverse, adds another, and adds a tiny number.
const MOST_ADJUSTMENTS: usize = 4;

/// Adding one number to all scores does not change their softmax, and one this small does not even round them much.
const NEGLIGIBLE_SHIFT: f64 = 1e-6;

/// What an axis of a tensor runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// It has one element.
    Unit,
    /// Examples or heads: the query and the key both have it. Such axes are numbered from 0.
    Batch(usize),
    /// Queries, or heads that share a key. Such axes are numbered from 0.
    Query(usize),
    /// Keys. The softmax is along it.
    Key,
    /// What the query and the key are summed over.
    Depth,
    /// The elements of one value.
    ValueDepth,
}

/// A tensor, which is the same along any axis that it lacks. Neighbours with one label are one axis, cut up row-major.
#[derive(Clone, Debug, PartialEq)]
pub struct Labelled {
    pub value: Value,
    pub axes: Vec<Axis>,
}

/// What a mask or a bias does to the scores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Adjustment {
    Add,
    Subtract,
    Multiply,
    /// Keeps the scores where the tensor is true, and puts `fill` elsewhere.
    Keep {
        fill: f64,
    },
    /// Puts `fill` where the tensor is true.
    Drop {
        fill: f64,
    },
}

#[derive(Debug, PartialEq)]
pub struct Attention {
    pub query: Labelled,
    pub key: Labelled,
    pub value: Labelled,
    pub scale: f64,
    /// In the order in which they apply to the scaled scores.
    pub adjustments: Vec<(Adjustment, Labelled)>,
    /// What is done to the weights after the softmax. Keras 3 masks them again, to zero a row that is all masked.
    pub weight_adjustment: Option<(Adjustment, Labelled)>,
    pub result_axes: Vec<Axis>,
}

impl Pattern for Attention {
    const LAST_OPS: &[OpKind] = &[OpKind::DotGeneral, OpKind::Transpose];

    fn find(m: &Matcher) -> Option<Self> {
        let last = m.uses.definition(m.root.value)?;
        let of_product = |result: Value| {
            let dot = plain_dot(m, result)?;
            Side::BOTH.into_iter().find_map(|side| weighted_values(m.uses, dot, side))
        };
        if last.kind == OpKind::DotGeneral {
            return of_product(m.root.value);
        }
        // An einsum ends with a transpose.
        let attention = of_product(last.operands[0])?;
        Some(Self { result_axes: pick(&attention.result_axes, &Permutation::of(last).axes), ..attention })
    }

    fn inputs(&self) -> Vec<Value> {
        let adjusting = self.adjustments.iter().chain(&self.weight_adjustment).map(|(_, tensor)| tensor);
        [&self.query, &self.key, &self.value].into_iter().chain(adjusting).map(|tensor| tensor.value).collect()
    }
}

/// The product of two float tensors that gives `result`.
fn plain_dot<'f>(m: &Matcher<'f>, result: Value) -> Option<&'f Op> {
    let op = m.uses.definition(result).filter(|op| op.kind == OpKind::DotGeneral && !op.is_scaled_or_sparse_dot())?;
    op.operands.iter().all(|&operand| m.holds_reals(operand)).then_some(op)
}

/// The attention that ends in `dot`, whose operand on this `side` has the weights.
fn weighted_values(uses: &Uses, dot: &Op, side: Side) -> Option<Attention> {
    let m = Matcher::around(uses, dot.operands[side.operand()])?;
    let dims = DotDims::of(dot);
    let unadjusted = logits_and_axis(&m, &m.root).map(|softmax| (softmax, None));
    let ((logits, key_axis), weight_step) = unadjusted.or_else(|| {
        Step::readings(&m, &m.root).into_iter().find_map(|step| Some((logits_and_axis(&m, &step.before)?, Some(step))))
    })?;
    if dims.contracting(side) != [key_axis] {
        return None;
    }
    let scores = Scores::of(&m, &logits, MOST_ADJUSTMENTS)?;
    let Factors { query, key, weight_axes } = Factors::of(&m, &scores.product, key_axis)?;
    let value = values(&m, dot, side, &weight_axes)?;

    let free = |of: Side| {
        let axes = if of == side { &weight_axes } else { &value.axes };
        pick(axes, &dims.free(of, axes.len()))
    };
    let result_axes = [pick(&weight_axes, dims.batching(side)), free(Side::Lhs), free(Side::Rhs)].concat();
    let labelled = |step: &Step| {
        let axes = step.by.axes.iter().map(|axis| axis.map_or(Axis::Unit, |axis| weight_axes[axis])).collect();
        (step.adjustment, Labelled { value: step.by.value, axes })
    };
    let adjustments = scores.steps.iter().map(labelled).collect();
    let weight_adjustment = weight_step.as_ref().map(labelled);
    let (query, query_scale) = unscaled(uses, query);
    let (key, key_scale) = unscaled(uses, key);
    Some(Attention {
        query,
        key,
        value,
        scale: scores.scale * query_scale * key_scale,
        adjustments,
        weight_adjustment,
        result_axes,
    })
}

/// The operand of `dot` that the weights on this `side` are applied to.
fn values(m: &Matcher, dot: &Op, side: Side, weight_axes: &[Axis]) -> Option<Labelled> {
    let dims = DotDims::of(dot);
    let value = dot.operands[side.other().operand()];
    let mut axes: Vec<Axis> =
        m.shape_of(value)?.iter().map(|&size| if size == 1 { Axis::Unit } else { Axis::ValueDepth }).collect();
    axes[*dims.contracting(side.other()).first()?] = Axis::Key;
    for (&own, &of_weights) in dims.batching(side.other()).iter().zip(dims.batching(side)) {
        axes[own] = weight_axes[of_weights];
    }
    let depths = axes.iter().filter(|&&axis| axis == Axis::ValueDepth).count();
    (depths <= 1 && !axes.iter().any(|axis| matches!(axis, Axis::Query(_)))).then_some(Labelled { value, axes })
}

/// The tensor before it was multiplied by a number for this one use, and that number.
fn unscaled(uses: &Uses, tensor: Labelled) -> (Labelled, f64) {
    let before = || {
        let m = Matcher::around(uses, tensor.value).filter(|_| uses.users(tensor.value).len() == 1)?;
        let op = uses.definition(tensor.value)?;
        m.products(&m.root).iter().find_map(|product| {
            let [factor] = product.of_just()?;
            Some((m.whole(factor).filter(|value| product.scale != 1.0 && op.operands.contains(value))?, product.scale))
        })
    };
    let (value, scale) = before().unwrap_or((tensor.value, 1.0));
    (Labelled { value, ..tensor }, scale)
}

/// What goes into the softmax.
struct Scores {
    /// The result of a `dot_general`.
    product: Term,
    scale: f64,
    steps: Vec<Step>,
}

impl Scores {
    fn of(m: &Matcher, term: &Term, most_adjustments: usize) -> Option<Self> {
        let unadjusted = m.products(term).iter().find_map(|scaled| {
            let product = scaled.of_just().map(|[factor]| m.source(factor))?;
            plain_dot(m, product.value).map(|_| Self { product, scale: scaled.scale, steps: vec![] })
        });
        if unadjusted.is_some() || most_adjustments == 0 {
            return unadjusted;
        }
        Step::readings(m, term).into_iter().find_map(|step| {
            let mut scores = Self::of(m, &step.before, most_adjustments - 1)?;
            let is_tiny = m.number(&step.by).is_some_and(|shift| shift.abs() <= NEGLIGIBLE_SHIFT);
            if !(is_tiny && step.adjustment == Adjustment::Add) {
                scores.steps.push(step);
            }
            Some(scores)
        })
    }
}

/// One adjustment, of `before` and `by` a mask or a bias.
struct Step {
    before: Term,
    adjustment: Adjustment,
    by: Term,
}

impl Step {
    /// Each way to read the term as an adjustment.
    fn readings(m: &Matcher, term: &Term) -> Vec<Self> {
        let Some((op, operands)) = m.operation(term) else {
            return Self::between_reshapes(m, term).into_iter().collect();
        };
        let step =
            |before: &Term, adjustment, by: &Term| Self { before: before.clone(), adjustment, by: m.unmoved(by) };
        match (op.kind, &operands[..]) {
            (OpKind::Add, [a, b]) => vec![step(a, Adjustment::Add, b), step(b, Adjustment::Add, a)],
            (OpKind::Multiply, [a, b]) => vec![step(a, Adjustment::Multiply, b), step(b, Adjustment::Multiply, a)],
            (OpKind::Subtract, [a, b]) => vec![step(a, Adjustment::Subtract, b)],
            (OpKind::Select, [mask, a, b]) if let Some(fill) = m.number(b) => {
                vec![step(a, Adjustment::Keep { fill }, mask)]
            }
            (OpKind::Select, [mask, a, b]) if let Some(fill) = m.number(a) => {
                vec![step(b, Adjustment::Drop { fill }, mask)]
            }
            _ => vec![],
        }
    }

    /// BART and its kin have one axis for examples and heads, and split it only to add the mask.
    fn between_reshapes(m: &Matcher, term: &Term) -> Option<Self> {
        let merged = m.source(term);
        let sum = m.uses.definition(m.before_reshape(merged.value)?).filter(|op| op.kind == OpKind::Add)?;
        let [split, bias] = sum.operands[..] else { return None };
        let before = m.before_reshape(split).filter(|&before| m.shape_of(before) == m.shape_of(merged.value))?;
        let by = Term { value: bias, axes: split_axes(m, &merged, &m.shape_of(bias)?)? };
        Some(Self { before: Term { value: before, ..merged }, adjustment: Adjustment::Add, by })
    }
}

/// For each axis of `shape`, the root's axis that it is a part of, if reshaping `whole` to that only splits axes.
fn split_axes(m: &Matcher, whole: &Term, shape: &[usize]) -> Option<Vec<Option<usize>>> {
    let mut parts = vec![None; shape.len()];
    let mut long = (0..shape.len()).filter(|&part| shape[part] != 1);
    for &axis in whole.axes.iter().flatten() {
        let mut covered = 1;
        while covered < m.shape[axis] {
            let part = long.next()?;
            covered *= shape[part];
            parts[part] = Some(axis);
        }
        if covered != m.shape[axis] {
            return None;
        }
    }
    Some(parts)
}

/// The two sides of the product that gives the scores.
struct Factors {
    query: Labelled,
    key: Labelled,
    /// What that makes of each axis of the weights.
    weight_axes: Vec<Axis>,
}

impl Factors {
    fn of(m: &Matcher, product: &Term, key_axis: usize) -> Option<Self> {
        let dot = plain_dot(m, product.value)?;
        let dims = DotDims::of(dot);
        let rank = |side: Side| m.shape_of(dot.operands[side.operand()]).map(|shape| shape.len());
        let (batch, free) = product.axes.split_at(dims.lhs_batching.len());
        let (lhs_free, rhs_free) = free.split_at(dims.free(Side::Lhs, rank(Side::Lhs)?).len());
        let free = |side: Side| if side == Side::Lhs { lhs_free } else { rhs_free };
        let key_side = Side::BOTH.into_iter().find(|&side| free(side).iter().flatten().eq([&key_axis]))?;

        let mut weight_axes: Vec<Axis> = vec![];
        for &axis in &m.root.axes {
            let earlier = |among: &[Option<usize>]| among.iter().flatten().filter(|&&other| Some(other) < axis).count();
            weight_axes.push(match axis {
                None => Axis::Unit,
                Some(axis) if axis == key_axis => Axis::Key,
                _ if batch.contains(&axis) => Axis::Batch(earlier(batch)),
                _ if free(key_side.other()).contains(&axis) => Axis::Query(earlier(free(key_side.other()))),
                _ => return None,
            });
        }
        let factor = |side: Side| {
            let [_] = dims.contracting(side) else { return None };
            let mut axes = vec![Axis::Depth; rank(side)?];
            let kept = [dims.batching(side), &dims.free(side, axes.len())].concat();
            for (own, of_weights) in kept.into_iter().zip(batch.iter().chain(free(side))) {
                axes[own] = of_weights.map_or(Axis::Unit, |axis| weight_axes[axis]);
            }
            Some(Labelled { value: dot.operands[side.operand()], axes })
        };
        Some(Self { query: factor(key_side.other())?, key: factor(key_side)?, weight_axes })
    }
}
