//! Follows the elements of small integer tensors through ops, as expressions over sizes.

use super::{Builder, Expr};
use crate::ir::views::{AlongAxis, Comparison, Direction, Order};
use crate::ir::{Bounds, Dim, Op, OpKind, TensorType};
use crate::tensor::{DType, Tensor};

/// Elements up to which an integer tensor is followed.
pub const MOST_TRACKED: usize = 128;

pub fn is_tracked(ty: &TensorType) -> bool {
    matches!(ty.dtype, DType::I32 | DType::I64 | DType::Index | DType::Bool)
        && ty.quantization.is_none()
        && ty.is_static()
        && Dim::product(&ty.shape).as_static().is_some_and(|count| count <= MOST_TRACKED as i64)
}

/// Sizes and modest constants cannot wrap around, nor can data that is clamped between them. Other data can, so
/// algebra on it would be unsound.
pub fn cannot_wrap(dim: &Dim) -> bool {
    if !dim.depends_on_values() {
        return dim.is_modest();
    }
    let Bounds { low, high } = dim.bounds(&|symbol| !symbol.is_size);
    dim.is_modest() && [low, high].iter().all(|bound| bound.as_ref().is_some_and(Dim::is_modest))
}

/// Whether arithmetic on these is best done one by one, as expressions. A longer list of data is no shape.
pub fn are_sizes(elements: &[Dim]) -> bool {
    const MOST_FROM_DATA: usize = 4;
    elements.iter().all(cannot_wrap)
        && elements.iter().filter(|size| size.depends_on_values()).count() <= MOST_FROM_DATA
}

/// Whether a size was scaled so far that its type may not hold it, as in a hash. Sums and products of it are still
/// right once wrapped, but its order, quotient and remainder are not those of the whole number.
pub fn may_have_wrapped(dim: &Dim, dtype: DType) -> bool {
    const LARGE_FACTOR: u64 = 1 << 12;
    dtype == DType::I32
        && dim.terms().iter().any(|(sizes, factor)| !sizes.is_empty() && factor.unsigned_abs() >= LARGE_FACTOR)
}

fn truncating_divide(a: &Dim, b: &Dim) -> Dim {
    if b.range().0 < 0 { Dim::Unknown } else { a.if_negative(-(-a).floor_div(b), a.floor_div(b)) }
}

fn truncating_remainder(a: &Dim, b: &Dim) -> Dim {
    if b.range().0 < 0 { Dim::Unknown } else { a.if_negative(-(-a).floor_mod(b), a.floor_mod(b)) }
}

fn compare(direction: Direction, a: &Dim, b: &Dim) -> Dim {
    match direction {
        Direction::Eq => (a - b).if_zero(1, 0),
        Direction::Ne => (a - b).if_zero(0, 1),
        Direction::Lt => (a - b).if_negative(1, 0),
        Direction::Ge => (a - b).if_negative(0, 1),
        Direction::Gt => (b - a).if_negative(1, 0),
        Direction::Le => (b - a).if_negative(0, 1),
    }
}

fn element(op: &Op, result: DType, operands: &[&Dim]) -> Dim {
    use OpKind::*;
    let boolean = result == DType::Bool;
    match (op.kind, operands) {
        (Select, [choice, a, b]) => choice.if_zero(*b, *a),
        (Convert, [a]) if boolean => a.if_zero(0, 1),
        (Convert, [a]) if result != DType::I32 => (*a).clone(),
        (Maximum, [a, b]) => a.greater(*b),
        (Minimum, [a, b]) => a.lesser(*b),
        (Clamp, [low, a, high]) => a.greater(*low).lesser(*high),
        (Compare, [a, b]) if Comparison::of(op).order != Order::Unsigned => compare(Comparison::of(op).direction, a, b),
        (And, [a, b]) if boolean => a.lesser(*b),
        (Or, [a, b]) if boolean => a.greater(*b),
        (Not, [a]) if boolean => Dim::ONE - *a,
        _ if boolean || !operands.iter().all(|dim| cannot_wrap(dim)) => Dim::Unknown,
        (Convert, [a]) => (*a).clone(),
        (Add, [a, b]) => *a + *b,
        (Subtract, [a, b]) => *a - *b,
        (Multiply, [a, b]) => *a * *b,
        (Divide, [a, b]) => truncating_divide(a, b),
        (Remainder, [a, b]) => truncating_remainder(a, b),
        (Negate, [a]) => -*a,
        (Abs, [a]) => a.if_negative(-*a, *a),
        (Sign, [a]) => a.greater(-1).lesser(1),
        _ => Dim::Unknown,
    }
}

impl Builder {
    /// The elements of the op's result, where they follow from what is known of its operands.
    pub(super) fn symbolic_elements(&self, op: &Op, result: &TensorType) -> Option<Vec<Dim>> {
        use OpKind::*;
        if !is_tracked(result) {
            return None;
        }
        let moved = match op.kind {
            GetDimensionSize => return Some(vec![self.expr(op.operands[0]).dim(AlongAxis::of(op).axis)]),
            Reshape | BroadcastInDim | Transpose | Reverse | Slice | DynamicSlice | Gather => 1,
            Pad | DynamicUpdateSlice => 2,
            Concatenate => op.operands.len(),
            _ if op.is_elementwise() => return self.elementwise_elements(op, result),
            _ => return None,
        };
        // Running the op on positions in a table shows where each element goes.
        let mut table = vec![];
        let mut operands = vec![];
        for (index, operand) in self.exprs(&op.operands).into_iter().enumerate() {
            operands.push(if index < moved {
                let first = table.len() as i64;
                table.extend(operand.tracked_elements()?);
                let positions: Vec<i64> = (first..table.len() as i64).collect();
                Tensor::from_ints(DType::I64, operand.ty().static_shape()?, &positions)
            } else {
                operand.as_constant()?
            });
        }
        let positions = self.evaluate_alone(op, &operands, result.with_dtype(DType::I64))?.to_ints();
        positions.into_iter().map(|position| table.get(position as usize).cloned()).collect()
    }

    fn elementwise_elements(&self, op: &Op, result: &TensorType) -> Option<Vec<Dim>> {
        use OpKind::*;
        let operands = self.exprs(&op.operands);
        let dtype = operands.last()?.dtype();
        let survives_wrapping = matches!(op.kind, Add | Subtract | Multiply | Negate | Select | Convert);
        let elements: Vec<Vec<Dim>> = operands.into_iter().map(Expr::tracked_elements).collect::<Option<_>>()?;
        let count = Dim::product(&result.shape).as_static()? as usize;
        let at = |index: usize| {
            let operands: Option<Vec<&Dim>> = elements.iter().map(|all| all.get(index).or(all.first())).collect();
            let operands = operands?;
            let is_sound = survives_wrapping || !operands.iter().any(|dim| may_have_wrapped(dim, dtype));
            Some(if is_sound { element(op, result.dtype, &operands) } else { Dim::Unknown })
        };
        (0..count).map(at).collect()
    }
}
