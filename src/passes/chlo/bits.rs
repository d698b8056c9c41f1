//! The ops that are defined on bit patterns.

use crate::ir::OpKind;
use crate::ir::builder::Expr;
use crate::tensor::DType;

/// Floats of one sign are ordered as their bits are, so a neighbour is one integer step away.
pub fn next_after<'b>(x: Expr<'b>, toward: Expr<'b>) -> Expr<'b> {
    let dtype = x.dtype();
    let width = x.dtype().bits();
    let Some(integer) = DType::integer(true, width) else {
        return x.b.fail(error!(Unsupported, "chlo.next_after has no StableHLO form for {dtype}"));
    };
    let bits = x.bitcast(integer);
    let toward_bits = toward.bitcast(integer);
    let sign_bit = -1i64 << (width - 1);
    let magnitude_bits = !(-1i64 << (width - 1));
    let magnitude = bits & magnitude_bits;
    let shrinks = magnitude.gt(toward_bits & magnitude_bits) | (bits ^ toward_bits).lt(0);
    let stepped = bits + shrinks.select(bits.like(-1), 1);
    let least = (toward_bits & sign_bit) | 1;
    let next = magnitude.eq(0).select(least, stepped).bitcast(dtype);
    x.eq(toward).select(toward, next).replace_where(x.is_nan() | toward.is_nan(), f64::NAN)
}

/// The upper half of the full product.
pub fn multiply_high<'b>(x: Expr<'b>, y: Expr<'b>) -> Option<Expr<'b>> {
    let dtype = x.dtype();
    let width = i64::from(x.dtype().bits());
    if width < 64 {
        let wide = DType::integer(dtype.is_signed(), (2 * dtype.bits()).max(8))?;
        let product = x.convert(wide) * y.convert(wide);
        return Some(product.binary(OpKind::ShiftRightLogical, product.like(width)).convert(dtype));
    }
    // Long multiplication, in digits of 32 bits.
    let a = x.convert(DType::U64);
    let b = y.convert(DType::U64);
    let low = |value: Expr<'b>| value & 0xffff_ffff_i64;
    let high = |value: Expr<'b>| value.shift_right_logical(32);
    let first = low(a) * high(b) + high(low(a) * low(b));
    let second = high(a) * low(b) + low(first);
    let unsigned = high(a) * high(b) + high(first) + high(second);
    if dtype.is_unsigned() {
        return Some(unsigned);
    }
    // Read as unsigned, a negative factor is 2^64 too large, which adds the other factor to the upper half.
    Some((unsigned - x.lt(0).select(b, 0) - y.lt(0).select(a, 0)).convert(dtype))
}
