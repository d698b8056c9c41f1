//! Softmax: `exp(x - max(x))` over its own sum, along one axis.

use super::matcher::{Matcher, Pattern, Term};
use crate::ir::{OpKind, Value};

#[derive(Debug, PartialEq)]
pub struct Softmax {
    /// Has the result's type.
    pub input: Value,
    pub axis: usize,
}

impl Pattern for Softmax {
    const LAST_OPS: &[OpKind] = &[OpKind::Divide, OpKind::Multiply];

    fn find(m: &Matcher) -> Option<Self> {
        let (logits, axis) = logits_and_axis(m, &m.root)?;
        Some(Self { input: m.like_root(&logits)?, axis })
    }

    fn inputs(&self) -> Vec<Value> {
        vec![self.input]
    }
}

/// What the term is the softmax of, and along which of the root's axes.
pub fn logits_and_axis(m: &Matcher, term: &Term) -> Option<(Term, usize)> {
    m.plain_products(term).find_map(|product| {
        let ([weights], [total]) = (&product.factors[..], &product.divisors[..]) else { return None };
        let total = m.sum(total)?;
        m.same(weights, &total.operand)?;
        let [shifted] = m.operands(weights, OpKind::Exponential)?;
        let [logits, greatest] = m.operands(&shifted, OpKind::Subtract)?;
        let greatest = m.maximum(&greatest).filter(|greatest| greatest.axes == total.axes)?;
        let [axis] = total.axes[..] else { return None };
        Some((m.same(&logits, &greatest.operand)?, axis))
    })
}
