use super::holds;
use crate::ir::OpKind::{self, *};
use crate::ir::builder::Expr;
use crate::ir::{Attrs, Op};
use crate::passes::chlo;
use crate::tensor::DType;

const UNARY: [OpKind; 19] = [
    Abs,
    Cosine,
    Exponential,
    Exp2,
    ExponentialMinusOne,
    Imag,
    Log,
    Log2,
    LogPlusOne,
    Logistic,
    Negate,
    Real,
    Rsqrt,
    Sign,
    Sine,
    Sqrt,
    Tan,
    Tanh,
    Cbrt,
];
const BINARY: [OpKind; 10] = [Add, Subtract, Multiply, Divide, Power, Atan2, Maximum, Minimum, Remainder, Complex];

#[test]
fn each_elementwise_op_is_tested_here_or_is_constant_in_pieces() {
    let others = [Clamp, Select, Convert, Fma, ReducePrecision];
    let flat = [Ceil, Floor, RoundNearestAfz, RoundNearestEven, Compare, IsFinite];
    let of_integers =
        [And, Or, Xor, Not, CountLeadingZeros, Popcnt, ShiftLeft, ShiftRightArithmetic, ShiftRightLogical];
    let known = [&UNARY[..], &BINARY, &others, &flat, &of_integers].concat();
    let is_left_out = |kind: &&OpKind| Op::new(**kind, [], Attrs::new()).is_elementwise() && !known.contains(kind);
    assert_eq!(OpKind::ALL.iter().find(is_left_out), None);
}

/// Away from poles and branch cuts.
fn positive(x: Expr) -> Expr {
    x * 0.4 + 0.7
}

#[test]
fn unary_ops() {
    for kind in UNARY {
        holds(kind.name(), |draw| vec![positive(draw.batched(&[3, 2])).unary(kind)]);
        if kind != Cbrt {
            holds(kind.name(), |draw| vec![positive(draw.complex(&[3])).unary(kind)]);
        }
    }
    holds("both signs", |draw| [Abs, Cbrt, Floor, Sign].map(|kind| draw.real(&[5]).unary(kind)).into());
}

#[test]
fn binary_ops_that_broadcast() {
    for kind in BINARY {
        holds(kind.name(), |draw| {
            let rows = if draw.flag() { 1 } else { 3 };
            vec![positive(draw.batched(&[3, 2])).binary(kind, positive(draw.batched(&[rows, 1])))]
        });
    }
    for kind in [Add, Subtract, Multiply, Divide, Power] {
        holds(kind.name(), |draw| vec![positive(draw.complex(&[3])).binary(kind, positive(draw.complex(&[3])))]);
    }
}

#[test]
fn ops_of_three_operands_and_conversions() {
    holds("clamp", |draw| {
        let bounds: &[i64] = if draw.flag() { &[] } else { &[6] };
        vec![draw.real(&[6]).clamp(draw.real(bounds), draw.real(bounds))]
    });
    holds("select", |draw| vec![draw.real(&[4]).gt(0).select(draw.real(&[4]), draw.real(&[4]))]);
    holds("fma", |draw| vec![draw.b.op(Fma, &[(); 3].map(|()| draw.real(&[3])), Attrs::new(), None)]);
    holds("convert", |draw| {
        let complex = draw.complex(&[2]);
        vec![draw.real(&[2]).convert(complex.dtype()) * complex, complex.convert(DType::F64)]
    });
}

#[test]
fn a_formula_that_is_passed_over_gives_no_nan() {
    holds("masked root", |draw| {
        let x = draw.real(&[8]);
        vec![x.gt(0).select(x.sqrt(), x)]
    });
}

#[test]
fn special_functions() {
    let inverses = [ChloAcos, ChloAsin, ChloAsinh, ChloAtan, ChloAtanh, ChloErfInv];
    for kind in inverses.into_iter().chain([ChloCosh, ChloSinh, ChloErf, ChloErfc, ChloBesselI1e, ChloSquare]) {
        holds(kind.name(), |draw| vec![chlo::apply(kind, &[draw.real(&[2]) * 0.9])]);
    }
    for kind in [ChloAcosh, ChloLgamma, ChloDigamma] {
        holds(kind.name(), |draw| vec![chlo::apply(kind, &[draw.real(&[2]) + 2.5])]);
    }
}
