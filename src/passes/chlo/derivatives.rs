//! The derivatives of CHLO's functions, which those of their decompositions only approach.

use std::f64::consts::FRAC_2_SQRT_PI;

use crate::ir::OpKind::{self, *};
use crate::ir::builder::Expr;

/// Computes a CHLO op on operands.
pub type Apply<'b> = fn(OpKind, &[Expr<'b>]) -> Expr<'b>;

pub fn has_slope(kind: OpKind) -> bool {
    matches!(kind, ChloAcos | ChloAcosh | ChloAsin | ChloAsinh | ChloAtan | ChloAtanh | ChloCosh | ChloSinh)
        || matches!(kind, ChloErf | ChloErfc | ChloErfInv | ChloLgamma | ChloDigamma | ChloNextAfter)
}

/// The derivative of `y`, which is an op that [`has_slope`], with respect to its first operand.
pub fn slope<'b>(kind: OpKind, x: Expr<'b>, y: Expr<'b>, apply: Apply<'b>) -> Expr<'b> {
    match kind {
        ChloAcos => -(1.0 - x.square()).rsqrt(),
        ChloAsin => (1.0 - x.square()).rsqrt(),
        ChloAcosh => 1.0 / apply(ChloSinh, &[y]),
        ChloAsinh => 1.0 / apply(ChloCosh, &[y]),
        ChloAtan => 1.0 / (x.square() + 1),
        ChloAtanh => 1.0 / (1.0 - x.square()),
        ChloCosh => apply(ChloSinh, &[x]),
        ChloSinh => apply(ChloCosh, &[x]),
        ChloErf => (-x.square()).exp() * FRAC_2_SQRT_PI,
        ChloErfc => (-x.square()).exp() * -FRAC_2_SQRT_PI,
        ChloErfInv => y.square().exp() / FRAC_2_SQRT_PI,
        ChloLgamma => apply(ChloDigamma, &[x]),
        ChloDigamma => apply(ChloPolygamma, &[x.full_like(1), x]),
        _ => x.like(1),
    }
}
