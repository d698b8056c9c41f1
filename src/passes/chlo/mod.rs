//! CHLO ops as StableHLO, through the decompositions that XLA's users get.

mod bits;
mod coefficients;
mod derivatives;
mod error_function;
mod gamma;
mod structured;
mod trigonometry;

use crate::error::Result;
use crate::ir::builder::{Builder, Expr, values};
use crate::ir::views::{Comparison, Filler, Order, TopCount};
use crate::ir::{Attr, Attrs, Dim, Intent, Op, OpKind as K, Value};
use crate::tensor::DType;

/// Emits the StableHLO form of a verified CHLO op, on these operands.
pub fn decompose<'b>(b: &'b Builder, op: &Op, operands: &[Value]) -> Result<Vec<Value>> {
    let operands = b.exprs(operands);
    let results = match (op.kind, &operands[..]) {
        (K::ChloTopK, &[x]) => structured::top_k(x, TopCount::of(op).k),
        (K::ChloScan, _) => structured::scan(b, op, &operands)?,
        (K::ChloRaggedDot, &[lhs, rhs, group_sizes]) => vec![structured::ragged_dot(op, lhs, rhs, group_sizes)?],
        (K::ChloConstant, []) => op.literal().map(|value| b.constant(value.clone())).into_iter().collect(),
        (K::ChloConstantLike, &[x]) => vec![scalar(b, Filler::of(op).value.as_ref())?.broadcast_to(&x.shape())],
        (K::ChloBroadcastSelect, &[choice, on_true, on_false]) => vec![choice.select(on_true, on_false)],
        (kind, &[x]) => unary(kind, x).into_iter().collect(),
        (_, &[x, y]) => binary(op, b.broadcast_together(aligned(op, x, y))).into_iter().collect(),
        _ => Vec::new(),
    };
    b.status()?;
    if results.is_empty() {
        bail!(Unsupported, "{} has no StableHLO form for these operands", op.name());
    }
    if let (&[y], Some(varied)) = (&results[..], derivatives::varied_operand(op.kind)) {
        let gradient = |cotangent: Expr<'b>| cotangent * derivatives::slope(op.kind, &operands, y, apply).conj();
        return Ok(vec![y.with_gradient(Intent::Exact, operands[varied], gradient).value]);
    }
    Ok(values(&results))
}

/// The usual decomposition of a CHLO op.
pub fn apply<'b>(kind: K, operands: &[Expr<'b>]) -> Expr<'b> {
    let b = operands[0].b;
    let op = Op::new(kind, values(operands), Attrs::new());
    match b.infer(&op).and_then(|_| decompose(b, &op, &op.operands)) {
        Ok(results) => b.expr(results[0]),
        Err(error) => b.fail(error),
    }
}

fn unary(kind: K, x: Expr<'_>) -> Option<Expr<'_>> {
    Some(match kind {
        K::ChloAsinAcosKernel => {
            let (adjacent, hyperbolic_angle) = trigonometry::asin_acos_kernel(x.real(), x.imag());
            adjacent.complex(hyperbolic_angle)
        }
        K::ChloAcos => trigonometry::acos(x),
        K::ChloAcosh => trigonometry::acosh(x),
        K::ChloAsin => trigonometry::asin(x),
        K::ChloAsinh => trigonometry::asinh(x),
        K::ChloAtan => trigonometry::atan(x),
        K::ChloAtanh => trigonometry::atanh(x),
        K::ChloCosh => widened([x], |[x]| trigonometry::cosh(x)),
        K::ChloSinh => widened([x], |[x]| trigonometry::sinh(x)),
        K::ChloTan => x.unary(K::Tan),
        K::ChloBesselI1e => widened([x], |[x]| bessel_i1e(x)),
        K::ChloErf => widened([x], |[x]| error_function::erf(x)),
        K::ChloErfc => widened([x], |[x]| error_function::erfc(x)),
        K::ChloErfInv => widened([x], |[x]| error_function::erf_inv(x)),
        K::ChloLgamma => widened([x], |[x]| gamma::lgamma(x)),
        K::ChloDigamma => widened([x], |[x]| gamma::digamma(x)),
        K::ChloConj => x.conj(),
        K::ChloIsInf => is_infinite(x),
        K::ChloIsPosInf => is_infinite(x) & x.gt(0.0),
        K::ChloIsNegInf => is_infinite(x) & x.lt(0.0),
        K::ChloSquare => square(x),
        _ => return None,
    })
}

fn binary<'b>(op: &Op, [x, y]: [Expr<'b>; 2]) -> Option<Expr<'b>> {
    Some(match op.kind {
        K::ChloNextAfter | K::ChloBroadcastNextAfter => bits::next_after(x, y),
        K::ChloMulhi => bits::multiply_high(x, y)?,
        K::ChloZeta | K::ChloBroadcastZeta => widened([x, y], |[x, q]| gamma::zeta(x, q)),
        K::ChloPolygamma | K::ChloBroadcastPolygamma => widened([x, y], |[n, x]| gamma::polygamma(n, x)),
        K::ChloBroadcastCompare => {
            let Comparison { direction, order } = Comparison::of(op);
            match order {
                Order::Total => x.compare_total(direction, y),
                Order::Weak => super::newer_ops::compare_weakly(direction, x, y),
                _ => x.compare(direction, y),
            }
        }
        // Each remaining `chlo.broadcast_NAME` is `stablehlo.NAME`.
        _ => x.binary(K::named(&format!("stablehlo.{}", op.name().strip_prefix("chlo.broadcast_")?))?, y),
    })
}

/// Lays the operand of lower rank along `broadcast_dimensions`, if the op has them.
fn aligned<'b>(op: &Op, x: Expr<'b>, y: Expr<'b>) -> [Expr<'b>; 2] {
    let rank = x.rank().max(y.rank());
    let axes = op.chlo_broadcast_axes().unwrap_or_default();
    [x, y].map(|operand| {
        if operand.rank() == rank || axes.is_empty() {
            return operand;
        }
        let mut shape = vec![Dim::ONE; rank];
        axes.iter().zip(operand.shape()).for_each(|(&axis, size)| shape[axis] = size);
        operand.broadcast_in_dim(&shape, &axes)
    })
}

fn scalar<'b>(b: &'b Builder, value: Option<&Attr>) -> Result<Expr<'b>> {
    // A complex number is not modelled, and reads `#complex.number<:f32 1.0, 2.0>`.
    let complex = |text: &str| {
        let (part, numbers) = text.strip_prefix("#complex.number<:")?.split_once('>')?.0.split_once(' ')?;
        let dtype = DType::ALL.iter().copied().find(|dtype| dtype.mlir_name() == part)?;
        let (re, im) = numbers.split_once(',')?;
        Some(b.scalar(dtype, re.trim().parse().ok()?).complex(b.scalar(dtype, im.trim().parse().ok()?)))
    };
    match value {
        Some(&Attr::Bool(value)) => Ok(b.int(DType::Bool, value.into())),
        Some(&Attr::Int(value, dtype)) => Ok(b.int(dtype, value)),
        Some(&Attr::Float(bits, dtype)) => Ok(b.scalar(dtype, f64::from_bits(bits))),
        Some(Attr::Opaque(text)) if let Some(number) = complex(text) => Ok(number),
        _ => bail!(Unsupported, "the value of chlo.constant_like is not a number"),
    }
}

/// Computes in `f32` for narrower floats, for which no approximation is fitted.
pub(super) fn widened<'b, const N: usize>(
    operands: [Expr<'b>; N],
    compute: impl FnOnce([Expr<'b>; N]) -> Expr<'b>,
) -> Expr<'b> {
    match operands[0].dtype() {
        narrow @ (DType::C32 | DType::BC32) => compute(operands.map(|z| z.convert(DType::C64))).convert(narrow),
        narrow if narrow.bits() < 32 => compute(operands.map(|operand| operand.convert(DType::F32))).convert(narrow),
        _ => compute(operands),
    }
}

/// Holds for no value of a format without infinities.
fn is_infinite(x: Expr<'_>) -> Expr<'_> {
    !x.is_finite() & x.eq(x)
}

/// Horner's rule.
pub fn polynomial<'b>(x: Expr<'b>, coefficients: &[f64]) -> Expr<'b> {
    coefficients[1..].iter().fold(x.like(coefficients[0]), |sum, &coefficient| sum * x + coefficient)
}

/// A Chebyshev series, highest degree first, by Clenshaw's recurrence.
pub fn chebyshev<'b>(x: Expr<'b>, coefficients: &[f64]) -> Expr<'b> {
    let start = [x.like(coefficients[0]), x.like(0.0), x.like(0.0)];
    let [last, _, third_last] = coefficients[1..].iter().fold(start, |[a, b, _], &term| [x * a - b + term, a, b]);
    (last - third_last) * 0.5
}

/// Factoring the real part avoids cancellation, and overflow where the parts are equally large.
fn square(z: Expr<'_>) -> Expr<'_> {
    if !z.dtype().is_complex() {
        return z * z;
    }
    let x = z.real();
    let y = z.imag();
    ((x - y) * (x + y)).replace_where(x.is_finite() & x.abs().eq(y.abs()), 0.0).complex(2.0 * (x * y))
}

fn bessel_i1e<'b>(x: Expr<'b>) -> Expr<'b> {
    // Only the terms that the type can tell from zero.
    let series = |t: Expr<'b>, all: &[f64], terms_for_f32: usize| {
        chebyshev(t, if x.dtype() == DType::F64 { all } else { &all[all.len() - terms_for_f32..] })
    };
    let size = x.abs();
    let near = size * series(0.5 * size - 2.0, coefficients::I1E_NEAR, 17);
    let far = series(32.0 / size - 2.0, coefficients::I1E_FAR, 7) / size.sqrt();
    let at_zero = |gradient: Expr<'b>| x.eq(0).select(gradient * 0.5, 0);
    (x.sign() * size.le(8.0).select(near, far)).with_further_gradient(Intent::Exact, x, at_zero)
}

#[cfg(test)]
mod tests;
