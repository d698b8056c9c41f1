//! Recognises GELU, which TensorFlow saves as the handful of ops that compute it.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::common::*;
use crate::lower::item::Item;
use crate::tf::Edge;

pub struct Gelu<'a> {
    pub x: Expr<'a>,
    pub is_approximate: bool,
}

/// How many nodes deep a pattern goes.
const DEEPEST: usize = 12;

/// A constant times some tensors.
struct Product {
    scale: f64,
    factors: Vec<Edge>,
}

fn close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-6 * b.abs()
}

struct Matcher<'a>(Site<'a>);

impl Matcher<'_> {
    fn inputs(&self, edge: Edge, ops: &[&str]) -> Option<&[Edge]> {
        let node = &self.0.activation.graph.nodes[self.0.activation.producer(edge)?];
        ops.contains(&&*node.op).then_some(&node.inputs)
    }

    fn number(&self, edge: Edge) -> Option<f64> {
        let Ok(Item::Tensor(value)) = self.0.activation.item(edge) else { return None };
        self.0.b.expr(value).as_constant().filter(|known| known.shape().is_empty()).map(|known| known.to_floats()[0])
    }

    /// `edges` multiplied out, without looking into `x`.
    fn product(&self, edges: &[Edge], x: Option<Edge>, depth: usize) -> Product {
        let mut product = Product { scale: 1.0, factors: vec![] };
        for &edge in edges {
            let inner = |edges: &[Edge]| self.product(edges, x, depth + 1);
            let part = match edge {
                _ if let Some(scale) = self.number(edge) => Product { scale, factors: vec![] },
                _ if Some(edge) == x || depth > DEEPEST => Product { scale: 1.0, factors: vec![edge] },
                _ if let Some(both) = self.inputs(edge, &["Mul"]) => inner(both),
                _ if let Some(&[only]) = self.inputs(edge, &["Neg"]) => {
                    let negated = inner(&[only]);
                    Product { scale: -negated.scale, ..negated }
                }
                _ if let Some(&[top, bottom]) = self.inputs(edge, &["RealDiv"])
                    && let Some(divisor) = self.number(bottom) =>
                {
                    let top = inner(&[top]);
                    Product { scale: top.scale / divisor, ..top }
                }
                _ if let Some(&[base, power]) = self.inputs(edge, &["Pow"])
                    && self.number(power) == Some(3.0) =>
                {
                    Product { scale: 1.0, factors: vec![base; 3] }
                }
                _ => Product { scale: 1.0, factors: vec![edge] },
            };
            product.scale *= part.scale;
            product.factors.extend(part.factors);
        }
        product
    }

    fn is_multiple(&self, edge: Edge, scale: f64, x: Edge, power: usize) -> bool {
        let product = self.product(&[edge], Some(x), 0);
        close(product.scale, scale) && product.factors == vec![x; power]
    }

    /// The two ways to read a sum.
    fn addends(&self, edge: Edge) -> Vec<(Edge, Edge)> {
        if let Some(&[a, b]) = self.inputs(edge, &["Add", "AddV2"]) { vec![(a, b), (b, a)] } else { vec![] }
    }

    /// If `edge` is twice the normal distribution function of `x`, whether it is the tanh form.
    fn twice_cdf(&self, edge: Edge, x: Edge) -> Option<bool> {
        if let Some(&[inner]) = self.inputs(edge, &["Erfc"]) {
            return self.is_multiple(inner, -FRAC_1_SQRT_2, x, 1).then_some(false);
        }
        let (_, curve) = self.addends(edge).into_iter().find(|&(one, _)| self.number(one) == Some(1.0))?;
        if let Some(&[inner]) = self.inputs(curve, &["Erf"]) {
            return self.is_multiple(inner, FRAC_1_SQRT_2, x, 1).then_some(false);
        }
        let inner = self.product(self.inputs(curve, &["Tanh"])?, Some(x), 0);
        let is_cubic = |sum| self.addends(sum).into_iter().any(|(a, b)| a == x && self.is_multiple(b, 0.044715, x, 3));
        (close(inner.scale, (2.0 / PI).sqrt()) && matches!(inner.factors[..], [sum] if is_cubic(sum))).then_some(true)
    }
}

/// Whether this node is the last of a GELU.
pub fn recognise(n: Site) -> Option<Gelu> {
    if n.op != "Mul" || !n.walker.options.composites {
        return None;
    }
    let matcher = Matcher(n);
    let product = matcher.product(&n.node.inputs, None, 0);
    let (&[a, b], true) = (&product.factors[..], close(product.scale, 0.5)) else { return None };
    let (x, is_approximate) =
        [(a, b), (b, a)].into_iter().find_map(|(x, cdf)| Some((x, matcher.twice_cdf(cdf, x)?)))?;
    let Item::Tensor(x) = n.activation.item(x).ok()? else { return None };
    Some(Gelu { x: n.b.expr(x), is_approximate })
}
