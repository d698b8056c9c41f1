//! The derivatives of CHLO's functions, which those of their decompositions only approach.

use std::f64::consts::FRAC_2_SQRT_PI;

use crate::ir::OpKind::{self, *};
use crate::ir::builder::Expr;

/// Computes a CHLO op on operands.
pub type Apply<'b> = fn(OpKind, &[Expr<'b>]) -> Expr<'b>;

/// The operand that a function is differentiated by, if it has a [`slope`]. An order or a direction is discrete.
pub fn varied_operand(kind: OpKind) -> Option<usize> {
    has_slope(kind).then_some(usize::from(kind == ChloPolygamma))
}

fn has_slope(kind: OpKind) -> bool {
    matches!(kind, ChloAcos | ChloAcosh | ChloAsin | ChloAsinh | ChloAtan | ChloAtanh | ChloCosh | ChloSinh)
        || matches!(kind, ChloErf | ChloErfc | ChloErfInv | ChloLgamma | ChloDigamma | ChloNextAfter | ChloPolygamma)
}

/// The derivative of the op's result `y` by its [`varied_operand`].
pub fn slope<'b>(kind: OpKind, operands: &[Expr<'b>], y: Expr<'b>, apply: Apply<'b>) -> Expr<'b> {
    let x = operands[0];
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
        ChloPolygamma => apply(ChloPolygamma, &[x + 1, operands[1]]),
        _ => x.like(1),
    }
}
