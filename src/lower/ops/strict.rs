//! Float arithmetic that a compiler leaves as it is written, for where a floor or a comparison hangs on one rounding.
//!
//! XLA divides by a constant by multiplying with its reciprocal, and regroups the constants of a sum or a product. LLVM
//! fuses a product into the sum that follows it. Each of these rewrites needs to see the op that made an operand, so
//! operands pass through a `select` that changes no value. An `optimization_barrier` is gone by the time LLVM runs.

use std::ops::{Add, Deref, Div, Mul, Sub};

use crate::ir::OpKind;
use crate::ir::builder::{Builder, Expr, Operand};
use crate::tensor::DType;

/// A tensor whose `+`, `-`, `*` and `/` each round once, in the order written. It dereferences to its [`Expr`].
#[derive(Clone, Copy)]
pub struct Strict<'a>(Expr<'a>);

pub fn strict(x: Expr) -> Strict {
    Strict(x)
}

/// A value that is known now, as a constant, which leaves a compiler nothing to compute in its own way.
fn literal(x: Expr) -> Option<Expr> {
    x.as_constant().map(|known| x.b.constant(known))
}

/// The same values, with no trace of the op that made them.
pub fn opaque(x: Expr) -> Expr {
    literal(x).unwrap_or_else(|| x.replace_where(x.is_nan(), f64::NAN))
}

/// `x` times 1 where `mask` holds, and times 0 elsewhere, so that an infinity there gives NaN.
/// XLA would make a product with the mask itself a choice between `x` and 0.
pub fn times_mask<'a>(x: Expr<'a>, mask: Expr<'a>) -> Expr<'a> {
    mask.select(x, x * x.like(0))
}

impl<'a> Strict<'a> {
    fn apply(self, kind: OpKind, other: impl Operand<'a>) -> Self {
        let other = self.0.like(other);
        if !self.0.dtype().is_float() {
            return Self(self.0.binary(kind, other));
        }
        let lhs = opaque(self.0);
        let rhs = opaque(other);
        // A divisor that depends on the dividend is no constant. Where it is replaced, the quotient is NaN anyway.
        let rhs = if kind == OpKind::Divide { lhs.is_nan().select(lhs, rhs) } else { rhs };
        let result = lhs.binary(kind, rhs);
        Self(literal(result).unwrap_or(result))
    }
}

impl<'a> Deref for Strict<'a> {
    type Target = Expr<'a>;

    fn deref(&self) -> &Expr<'a> {
        &self.0
    }
}

impl<'a> Operand<'a> for Strict<'a> {
    fn into_expr(self, _: &'a Builder, _: DType) -> Expr<'a> {
        self.0
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $kind:ident),*) => {$(
        impl<'a, T: Operand<'a>> $trait<T> for Strict<'a> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.apply(OpKind::$kind, other)
            }
        }

        impl<'a> $trait<Strict<'a>> for f64 {
            type Output = Strict<'a>;
            fn $method(self, other: Strict<'a>) -> Strict<'a> {
                Strict(other.like(self)).apply(OpKind::$kind, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);
