//! Products, means and polynomials, however their factors are grouped.

use super::matcher::{F32_TOLERANCE, Matcher, Reduction, Term};
use crate::ir::OpKind;
use crate::ir::axes::pick;

/// No pattern has a product of more tensors, or one that is nested more deeply.
const MOST_FACTORS: usize = 3;
const DEEPEST_PRODUCT: usize = 4;
const DEEPEST_POLYNOMIAL: usize = 6;

/// A number, times some tensors, over some others.
#[derive(Clone)]
pub struct Product {
    pub scale: f64,
    pub factors: Vec<Term>,
    pub divisors: Vec<Term>,
}

impl Product {
    fn of(scale: f64, factors: Vec<Term>) -> Self {
        Self { scale, factors, divisors: vec![] }
    }

    fn times(&self, other: &Self) -> Self {
        Self {
            scale: self.scale * other.scale,
            factors: [&self.factors[..], &other.factors].concat(),
            divisors: [&self.divisors[..], &other.divisors].concat(),
        }
    }

    /// The factors, if there are `N` and no divisors.
    pub fn of_just<const N: usize>(&self) -> Option<&[Term; N]> {
        self.factors[..].try_into().ok().filter(|_| self.divisors.is_empty())
    }
}

/// The coefficients of 1, x, x² and x³.
pub type Cubic = [f64; 4];

/// `None` if the product has a higher degree.
fn multiply(a: Cubic, b: Cubic) -> Option<Cubic> {
    let mut product = Cubic::default();
    for (i, a) in a.into_iter().enumerate().filter(|(_, a)| *a != 0.0) {
        for (j, b) in b.into_iter().enumerate().filter(|(_, b)| *b != 0.0) {
            *product.get_mut(i + j)? += a * b;
        }
    }
    Some(product)
}

impl Matcher<'_> {
    /// Each way to read the term as a product, the least multiplied out first. A pattern's input may be a product
    /// itself, so only the pattern can tell where to stop.
    pub fn products(&self, term: &Term) -> Vec<Product> {
        self.products_within(term, DEEPEST_PRODUCT)
    }

    /// Those of [`Matcher::products`] that no number scales.
    pub fn plain_products(&self, term: &Term) -> impl Iterator<Item = Product> {
        self.products(term).into_iter().filter(|product| product.scale == 1.0)
    }

    fn products_within(&self, term: &Term, depth: usize) -> Vec<Product> {
        if let Some(number) = self.number(term) {
            return vec![Product::of(number, vec![])];
        }
        let mut all = vec![Product::of(1.0, vec![term.clone()])];
        let Some((op, operands)) = self.operation(term).filter(|_| depth > 0) else { return all };
        let read = |operand: &Term| self.products_within(operand, depth - 1);
        let (firsts, seconds) = match (op.kind, &operands[..]) {
            (OpKind::Multiply, [a, b]) => (read(a), read(b)),
            (OpKind::Negate, [a]) => (read(a), vec![Product::of(-1.0, vec![])]),
            (OpKind::Divide, [a, b]) if let Some(number) = self.number(b) => {
                (read(a), vec![Product::of(1.0 / number, vec![])])
            }
            (OpKind::Divide, [a, b]) => {
                (read(a), vec![Product { scale: 1.0, factors: vec![], divisors: vec![b.clone()] }])
            }
            (OpKind::Power, [a, b]) if self.number(b) == Some(2.0) => (read(a), read(a)),
            _ => return all,
        };
        all.extend(firsts.iter().flat_map(|first| seconds.iter().map(|second| first.times(second))));
        all.retain(|product| product.factors.len() + product.divisors.len() <= MOST_FACTORS);
        all
    }

    /// What the term is the square of.
    pub fn square_root(&self, term: &Term) -> Option<Term> {
        self.plain_products(term).find_map(|product| product.of_just().and_then(|[a, b]| self.same(a, b)))
    }

    pub fn mean(&self, term: &Term) -> Option<Reduction> {
        self.products(term).iter().find_map(|product| {
            let sum = product.of_just().and_then(|[sum]| self.sum(sum))?;
            let count: usize = pick(&self.shape, &sum.axes).iter().product();
            // A narrow type's tolerance would take one element fewer for the count.
            ((product.scale * count as f64 - 1.0).abs() <= F32_TOLERANCE).then_some(sum)
        })
    }

    /// The term as a polynomial in `x`.
    pub fn cubic(&self, term: &Term, x: &Term) -> Option<Cubic> {
        self.cubic_within(term, x, DEEPEST_POLYNOMIAL)
    }

    fn cubic_within(&self, term: &Term, x: &Term, depth: usize) -> Option<Cubic> {
        if self.same(term, x).is_some() {
            return Some([0.0, 1.0, 0.0, 0.0]);
        }
        if let Some(number) = self.number(term) {
            return Some([number, 0.0, 0.0, 0.0]);
        }
        let (op, operands) = self.operation(term).filter(|_| depth > 0)?;
        let read = |operand: &Term| self.cubic_within(operand, x, depth - 1);
        let add = |a: Cubic, b: Cubic| std::array::from_fn(|power| a[power] + b[power]);
        let scaled = |a: Cubic, by: f64| a.map(|coefficient| coefficient * by);
        match (op.kind, &operands[..]) {
            (OpKind::Add, [a, b]) => Some(add(read(a)?, read(b)?)),
            (OpKind::Multiply, [a, b]) => multiply(read(a)?, read(b)?),
            (OpKind::Negate, [a]) => Some(scaled(read(a)?, -1.0)),
            (OpKind::Divide, [a, b]) => Some(scaled(read(a)?, 1.0 / self.number(b)?)),
            (OpKind::Power, [a, b]) => {
                let base = read(a)?;
                match self.number(b)? {
                    2.0 => multiply(base, base),
                    3.0 => multiply(multiply(base, base)?, base),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
