//! GELU: `x` times the normal distribution function of `x`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::curve::Curve;
use super::matcher::{Matcher, Pattern, Term};
use crate::ir::{OpKind, Value};

const CUBIC_COEFFICIENT: f64 = 0.044715;

/// Approximations of `erf` for `f32` are a few units in the last place off. The tanh form is 300 times further.
const ERF_TOLERANCE: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GeluForm {
    /// `x / 2 * (1 + erf(x / √2))`, which may be written with `erfc`.
    Exact,
    /// `x / 2 * (1 + tanh(√(2 / π) * (x + 0.044715 x³)))`.
    Tanh,
}

#[derive(Debug, PartialEq)]
pub struct Gelu {
    /// Has the result's type.
    pub input: Value,
    pub form: GeluForm,
}

impl Pattern for Gelu {
    const LAST_OPS: &[OpKind] = &[OpKind::Multiply, OpKind::Divide];

    fn find(m: &Matcher) -> Option<Self> {
        let with_gate = |x: &Term, gate: &Term, scale: f64| {
            let input = m.like_root(x)?;
            if scale == 0.5 && is_tanh_gate(m, gate, x) {
                return Some(Self { input, form: GeluForm::Tanh });
            }
            is_exact_gate(m, gate, x, scale).then_some(Self { input, form: GeluForm::Exact })
        };
        m.products(&m.root).iter().find_map(|product| {
            let [a, b] = product.of_just()?;
            with_gate(a, b, product.scale).or_else(|| with_gate(b, a, product.scale))
        })
    }

    fn inputs(&self) -> Vec<Value> {
        vec![self.input]
    }
}

/// Whether `gate` is `1 + tanh(..)`.
fn is_tanh_gate(m: &Matcher, gate: &Term, x: &Term) -> bool {
    let Some((curve, 1.0)) = m.with_number(gate, OpKind::Add) else { return false };
    let Some([argument]) = m.operands(&curve, OpKind::Tanh) else { return false };
    let Some([0.0, linear, 0.0, cubic]) = m.cubic(&argument, x) else { return false };
    m.is_close(linear, FRAC_2_PI.sqrt()) && m.is_close(cubic / linear, CUBIC_COEFFICIENT)
}

/// Whether `scale * gate` is `(1 + erf(x / √2)) / 2`.
fn is_exact_gate(m: &Matcher, gate: &Term, x: &Term, scale: f64) -> bool {
    let as_argument = |term: &Term| match m.cubic(term, x)? {
        [0.0, factor, 0.0, 0.0] if m.is_close(factor.abs(), FRAC_1_SQRT_2) => Some(factor.signum()),
        _ => None,
    };
    let wanted = |t: f64| (1.0 + libm::erf(t)) / 2.0 / scale;
    Curve::of(m, gate, &as_argument).is_some_and(|curve| curve.follows(wanted, ERF_TOLERANCE / scale.abs()))
}
