//! Making and taking apart complex numbers.

use super::common::*;

pub const RULES: &[Rule] = &[
    one("Complex", |n| Ok(n.input(0).complex(n.input(1)))),
    one("Real", |n| Ok(n.input(0).real())),
    one("Imag", |n| Ok(n.input(0).imag())),
    one("Conj", |n| Ok(n.input(0).conj())),
    one("ComplexAbs", |n| Ok(n.input(0).abs())),
    one("Angle", |n| Ok(n.input(0).imag().atan2(n.input(0).real()))),
];
