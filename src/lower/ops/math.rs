//! Element-wise arithmetic, comparisons, logic and casts.

use super::common::*;
use super::precision::in_float32;
use super::special::chlo;
use super::strict::strict;
use crate::ir::OpKind;
use crate::ir::builder::Direction;
use crate::tensor::FloatFormat;

pub const RULES: &[Rule] = &[
    one("Add AddV2", |n| Ok(n.input(0) + n.input(1))),
    one("Sub", |n| Ok(n.input(0) - n.input(1))),
    one("Mul", |n| Ok(n.input(0) * n.input(1))),
    one("Div RealDiv", |n| Ok(n.input(0) / divisor(n))),
    one("Mod TruncateMod", |n| Ok(n.input(0) % divisor(n))),
    one("TruncateDiv", |n| Ok(truncated(*(strict(n.input(0)) / divisor(n))))),
    one("FloorDiv", |n| {
        Ok(if n.input(0).dtype().is_float() {
            (strict(n.input(0)) / n.input(1)).floor()
        } else {
            n.input(0).floor_div(divisor(n))
        })
    }),
    one("FloorMod", |n| Ok(n.input(0).floor_mod(divisor(n)))),
    one("Pow", pow),
    one("Maximum", |n| Ok(n.input(0).max(n.input(1)))),
    one("Minimum", |n| Ok(n.input(0).min(n.input(1)))),
    one("SquaredDifference", |n| Ok((n.input(0) - n.input(1)).conj() * (n.input(0) - n.input(1)))),
    one("Atan2", |n| Ok(n.input(0).atan2(n.input(1)))),
    one("DivNoNan", |n| Ok((n.input(0) / n.input(1)).replace_where(n.input(1).eq(0), 0))),
    one("MulNoNan", multiply_unless_zero),
    one("Xdivy", |n| Ok((n.input(0) / n.input(1)).replace_where(n.input(0).eq(0), 0))),
    one("Xlogy", |n| Ok(times_logarithm(n, n.input(1).log()))),
    one("Xlog1py", |n| Ok(times_logarithm(n, n.input(1).log1p()))),
    one("NextAfter", |n| Ok(chlo(OpKind::ChloNextAfter, &n.b.broadcast_together(n.inputs::<2>())))),
    one("AddN AccumulateNV2", |n| Ok(n.inputs_from(1).into_iter().fold(n.input(0), |sum, x| sum + x))),
    one("ClipByValue", |n| Ok(n.input(0).min(n.input(2)).max(n.input(1)))),
    one("Cross", cross),
    one("Neg", |n| Ok(-n.input(0))),
    one("Abs", |n| Ok(if n.input(0).dtype().is_unsigned() { n.input(0) } else { n.input(0).abs() })),
    one("Sign", |n| Ok(if n.input(0).dtype().is_unsigned() { n.input(0).min(1) } else { n.input(0).sign() })),
    one("Square", |n| Ok(n.input(0).square())),
    one("Reciprocal Inv", |n| Ok(1.0 / n.input(0))),
    one("Sqrt", |n| Ok(n.input(0).sqrt())),
    one("Rsqrt", |n| Ok(n.input(0).rsqrt())),
    one("Exp", |n| Ok(n.input(0).exp())),
    one("Expm1", |n| Ok(n.input(0).expm1())),
    one("Log", |n| Ok(n.input(0).log())),
    one("Log1p", |n| Ok(n.input(0).log1p())),
    one("Sin", |n| Ok(n.input(0).sin())),
    one("Cos", |n| Ok(n.input(0).cos())),
    one("Tan", |n| Ok(n.input(0).unary(OpKind::Tan))),
    one("Tanh", |n| Ok(n.input(0).tanh())),
    one("Sigmoid", |n| Ok(n.input(0).logistic())),
    one("Floor", |n| Ok(n.input(0).floor())),
    one("Ceil", |n| Ok(n.input(0).ceil())),
    one("Round Rint", |n| Ok(if n.input(0).dtype().is_float() { n.input(0).round_even() } else { n.input(0) }))
        .limits("an integer stays as it is, where TensorFlow's kernel gives 0"),
    one("IsFinite", |n| Ok(n.input(0).is_finite())),
    one("IsInf", |n| Ok(n.input(0).abs().eq(f64::INFINITY))),
    one("IsNan", |n| Ok(n.input(0).is_nan())),
    one("SigmoidGrad", |n| Ok(n.input(1) * n.input(0) * (1.0 - n.input(0)))),
    one("TanhGrad", |n| Ok(n.input(1) * (1.0 - n.input(0).square()))),
    one("SqrtGrad", |n| Ok(n.input(1) * 0.5 / n.input(0).conj())),
    one("RsqrtGrad", |n| Ok(n.input(1) * -0.5 * (n.input(0).square() * n.input(0)).conj())),
    one("ReciprocalGrad InvGrad", |n| Ok(-n.input(1) * n.input(0).square().conj())),
    one("Equal", |n| equality(n, Direction::Eq)),
    one("NotEqual", |n| equality(n, Direction::Ne)),
    one("Less", |n| Ok(n.input(0).lt(n.input(1)))),
    one("LessEqual", |n| Ok(n.input(0).le(n.input(1)))),
    one("Greater", |n| Ok(n.input(0).gt(n.input(1)))),
    one("GreaterEqual", |n| Ok(n.input(0).ge(n.input(1)))),
    one("ApproximateEqual", |n| Ok((n.input(0) - n.input(1)).abs().lt(n.number("tolerance")?))),
    one("LogicalAnd BitwiseAnd", |n| Ok(n.input(0) & n.input(1))),
    one("LogicalOr BitwiseOr", |n| Ok(n.input(0) | n.input(1))),
    one("BitwiseXor", |n| Ok(n.input(0) ^ n.input(1))),
    one("LogicalNot Invert", |n| Ok(!n.input(0))),
    one("PopulationCount", |n| Ok(n.input(0).unary(OpKind::Popcnt).convert(DType::U8))),
    one("LeftShift", |n| Ok(shift(n, OpKind::ShiftLeft))),
    one("RightShift", |n| {
        Ok(shift(
            n,
            if n.input(0).dtype().is_signed() { OpKind::ShiftRightArithmetic } else { OpKind::ShiftRightLogical },
        ))
    }),
    one("Select", select_rows),
    one("SelectV2", |n| Ok(n.input(0).select(n.input(1), n.input(2)))),
    one("Cast _HostCast", cast)
        .limits("a float outside the integer type's range saturates; no `Truncate` with complex types"),
    one("Bitcast", bitcast),
    one("Bucketize", bucketize),
];

pub fn truncated(x: Expr) -> Expr {
    if x.dtype().is_float() { x.lt(0).select(x.ceil(), x.floor()) } else { x }
}

fn divisor(n: Site) -> Expr {
    if n.input(1).dtype().is_integer() {
        n.check(n.input(1).ne(0), "integer division by zero");
    }
    n.input(1)
}

fn pow(n: Site) -> Result<Expr> {
    let [x, power] = n.b.broadcast_together(n.inputs());
    if !x.dtype().is_integer() {
        return Ok(match power.as_splat().filter(|_| x.dtype().is_float()).map(|known| known.to_floats()[0]) {
            Some(2.0) => x.square(),
            Some(3.0) => in_float32(x, |x| x.square() * x),
            _ => x.pow(power),
        });
    }
    n.check(n.input(1).ge(0), "an integer has a negative exponent");
    Ok(x.pow(power))
}

fn cross(n: Site) -> Result<Expr> {
    let axis = n.input(0).axis(-1)?;
    let rotated =
        |x: Expr<'_>, by: i64| n.b.expr(x.value).take(axis, n.b.ints(DType::I32, &[by, (by + 1) % 3, (by + 2) % 3]));
    let [a, b] = n.inputs();
    ensure!(a.dim(axis).equals(&3.into()) != Some(false), "the last axis has {} elements, not 3", a.dim(axis));
    Ok(rotated(a, 1) * rotated(b, 2) - rotated(a, 2) * rotated(b, 1))
}

fn equality(n: Site, direction: Direction) -> Result<Expr> {
    let [x, y] = n.inputs();
    if !n.bool("incompatible_shape_error")? {
        if n.b.broadcast_shapes(&x.shape(), &y.shape()).is_err() {
            return Ok(n.b.int(DType::Bool, (direction == Direction::Ne).into()));
        }
        let may_clash = |(a, b): (&Dim, &Dim)| a != b && !a.is(1) && !b.is(1);
        if x.shape().iter().rev().zip(y.shape().iter().rev()).any(may_clash) {
            n.note("Equal and NotEqual fail on dynamic shapes that do not broadcast, where TensorFlow answers with a scalar");
        }
    }
    Ok(x.compare(direction, y))
}

/// TensorFlow clamps the distance to the type's width less one.
fn shift(n: Site, kind: OpKind) -> Expr {
    n.input(0).binary(kind, n.input(1).clamp(0, i64::from(n.input(0).dtype().bits()) - 1))
}

/// The first `Select`: a vector of conditions chooses whole rows.
fn select_rows(n: Site) -> Result<Expr> {
    let [choice, x, y] = n.inputs();
    let chosen = &x.shape()[..if choice.rank() > 1 { x.rank() } else { choice.rank().min(x.rank()) }];
    n.require_shape(&choice.shape(), chosen, "the condition does not fit the values")?;
    let choice = if choice.rank() == 1 { choice.along(&x.shape(), 0) } else { choice };
    Ok(choice.select(x, y))
}

/// 0 wherever the first input is. Its gradient there is the logarithm, but was 0 before TensorFlow 2.22, and an entropy
/// that was trained then relies on that to stay finite.
fn times_logarithm<'a>(n: Site<'a>, logarithm: Expr<'a>) -> Expr<'a> {
    let [x, logarithm] = n.b.broadcast_together([n.input(0), logarithm]);
    let at_zero = |gradient: Expr<'a>| x.eq(0).select(gradient * logarithm.conj(), 0);
    let source = if n.context.model.was_saved_before((2, 22)) { x.without_gradient(Intent::Convention) } else { x };
    (x * logarithm).replace_where(x.eq(0), 0).with_further_gradient(Intent::Exact, source, at_zero)
}

fn multiply_unless_zero(n: Site) -> Result<Expr> {
    fn product<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
        (x * y).replace_where(y.eq(0), 0)
    }
    let [x, y] = n.b.broadcast_together(n.inputs());
    let gradients = |cotangents: &[_]| Ok(vec![product(cotangents[0], y.conj()), product(x.conj(), cotangents[0])]);
    Ok(n.b.with_gradient(Intent::Exact, &[product(x, y)], &[x, y], gradients)[0])
}

fn cast(n: Site) -> Result<Expr> {
    let mut x = n.input(0);
    let to = n.dtype("DstT")?;
    let from = x.dtype();
    if from.is_complex() && !to.is_complex() {
        x = x.real();
    }
    if n.bool("Truncate")? && from != to && (from.is_complex() || to.is_complex()) {
        bail!(Unsupported, "`Truncate` is true for a complex type");
    }
    let dropped = FloatFormat::of(from).mantissa_bits.saturating_sub(FloatFormat::of(to).mantissa_bits);
    if n.bool("Truncate")? && dropped > 0 && from.real().is_float() && to.real().is_float() {
        let bits =
            DType::integer(true, from.real().bits()).ok_or_else(|| error!(Unsupported, "`Truncate` from {from}"))?;
        let truncated = x.is_nan().select(x, (x.bitcast(bits) & (-1i64 << dropped)).bitcast(from));
        x = truncated.with_gradient(Intent::Convention, x, |gradient| gradient);
    }
    // TensorFlow reaches the narrow floats through float32, which rounds twice.
    Ok(if to.is_float() && to.bits() < 32 && x.dtype().bits() >= 32 { x.convert(DType::F32) } else { x }.convert(to))
}

fn bitcast(n: Site) -> Result<Expr> {
    let x = n.input(0);
    let to = n.dtype("type")?;
    let from = x.dtype();
    if from == to || !(from.is_complex() || to.is_complex()) {
        return Ok(x.bitcast(to));
    }
    // StableHLO does not cast to or from complex numbers, so this goes through their parts' bytes.
    let parts = if from.is_complex() { n.b.stack(&[x.real(), x.imag()], x.rank()) } else { x };
    let mut shape = x.shape();
    match from.size() / to.size() {
        0 => shape.truncate(x.rank().saturating_sub(1)),
        1 => {}
        ratio => shape.push(Dim::Static(ratio as i64)),
    }
    let inner =
        [(to.is_complex(), 2), (to.real().size() > 1, to.real().size() as i64)].into_iter().filter(|axis| axis.0);
    let bytes = parts
        .bitcast(DType::U8)
        .reshape(&shape.iter().cloned().chain(inner.map(|axis| axis.1.into())).collect::<Vec<_>>());
    let cast = bytes.bitcast(to.real());
    Ok(if to.is_complex() { cast.at(shape.len(), 0).complex(cast.at(shape.len(), 1)) } else { cast })
}

fn bucketize(n: Site) -> Result<Expr> {
    let x = if n.input(0).dtype() == DType::F64 { n.input(0) } else { n.input(0).convert(DType::F32) };
    let boundaries: Vec<f64> = n.floats("boundaries")?.iter().map(|&boundary| boundary.into()).collect();
    Ok((!x.unsqueeze(x.rank()).lt(n.b.floats(x.dtype(), &boundaries))).convert(DType::I32).sum(&[x.rank()]))
}
