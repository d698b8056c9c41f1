//! Sizes as integer expressions over symbols, kept in a normal form.

mod bounds;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

pub use bounds::Bounds;

use crate::limits::MAX_DIM_EXPRESSION;

/// A dimension's size, or any integer that is computed from sizes.
///
/// `==` compares structure, so `Unknown == Unknown`; [`Dim::equals`] compares values.
/// Arithmetic on an unknown, or that overflows, gives an unknown.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Dim {
    Static(i64),
    /// Exists only while a builder works; written as `?`.
    Symbolic(Arc<Polynomial>),
    Unknown,
}

/// An integer that is only known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol {
    pub id: u32,
    /// A size is never negative; an integer read from a tensor may be.
    pub is_size: bool,
}

/// A factor that sums and products cannot express.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    Symbol(Symbol),
    FloorDiv(Dim, Dim),
    FloorMod(Dim, Dim),
    Min(Dim, Dim),
    Max(Dim, Dim),
    /// The second if the first is zero, else the third.
    IfZero(Dim, Dim, Dim),
    /// The second if the first is negative, else the third.
    IfNegative(Dim, Dim, Dim),
}

/// A product of sorted atoms, and its coefficient.
pub type Term = (Vec<Atom>, i64);

/// A sum of terms in ascending order of degree.
#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polynomial {
    weight: usize,
    terms: Vec<Term>,
    range: Range,
}

/// Inclusive bounds; `i64::MIN` and `i64::MAX` stand for none.
type Range = (i64, i64);
const ANY: Range = (i64::MIN, i64::MAX);

impl Atom {
    pub fn parts(&self) -> Vec<&Dim> {
        match self {
            Self::Symbol(_) => vec![],
            Self::FloorDiv(a, b) | Self::FloorMod(a, b) | Self::Min(a, b) | Self::Max(a, b) => vec![a, b],
            Self::IfZero(a, b, c) | Self::IfNegative(a, b, c) => vec![a, b, c],
        }
    }

    fn range(&self) -> Range {
        let keep_open =
            |bound: i64, by: i64| if bound == ANY.0 || bound == ANY.1 { bound } else { bound.div_euclid(by) };
        match self {
            Self::Symbol(symbol) if symbol.is_size => (0, ANY.1),
            Self::FloorDiv(a, Dim::Static(by)) if *by > 0 => (keep_open(a.range().0, *by), keep_open(a.range().1, *by)),
            Self::FloorDiv(a, b) if a.range().0 >= 0 && b.range().0 >= 0 => (0, a.range().1),
            Self::FloorMod(_, Dim::Static(by)) if *by > 0 => (0, by - 1),
            Self::FloorMod(_, b) if b.range().0 >= 0 => (0, b.range().1),
            Self::Min(a, b) => (a.range().0.min(b.range().0), a.range().1.min(b.range().1)),
            Self::Max(a, b) => (a.range().0.max(b.range().0), a.range().1.max(b.range().1)),
            Self::IfZero(_, a, b) | Self::IfNegative(_, a, b) => {
                (a.range().0.min(b.range().0), a.range().1.max(b.range().1))
            }
            _ => ANY,
        }
    }
}

fn range_product(a: Range, b: Range) -> Range {
    let corners = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)];
    // `i64::MAX * -1` misses `i64::MIN` by one, and must still count as no bound.
    let corners = corners.map(|(x, y)| x.saturating_mul(y)).map(|x| if x == -ANY.1 { ANY.0 } else { x });
    (corners.into_iter().fold(ANY.1, i64::min), corners.into_iter().fold(ANY.0, i64::max))
}

fn range_sum(a: Range, b: Range) -> Range {
    let add = |x: i64, y: i64, open: i64| if x == open || y == open { open } else { x.saturating_add(y) };
    (add(a.0, b.0, ANY.0), add(a.1, b.1, ANY.1))
}

/// `dividend` without the factors of `divisor`, if it has them all.
fn without_factors(dividend: &[Atom], divisor: &[Atom]) -> Option<Vec<Atom>> {
    let mut rest = dividend.to_vec();
    for factor in divisor {
        rest.remove(rest.iter().position(|atom| atom == factor)?);
    }
    Some(rest)
}

impl Dim {
    pub const ZERO: Dim = Dim::Static(0);
    pub const ONE: Dim = Dim::Static(1);

    pub fn from_terms(terms: impl IntoIterator<Item = Term>) -> Dim {
        let mut sums = BTreeMap::<(usize, Vec<Atom>), i64>::new();
        for (atoms, coefficient) in terms {
            let sum = sums.entry((atoms.len(), atoms)).or_default();
            let Some(total) = sum.checked_add(coefficient) else { return Dim::Unknown };
            *sum = total;
        }
        let terms: Vec<Term> = sums.into_iter().filter(|(_, c)| *c != 0).map(|((_, atoms), c)| (atoms, c)).collect();
        let mut weight = 0;
        let mut range = (0, 0);
        for (atoms, coefficient) in &terms {
            weight += 1 + atoms.len() + atoms.iter().flat_map(Atom::parts).map(Dim::weight).sum::<usize>();
            range = range_sum(range, atoms.iter().map(Atom::range).fold((*coefficient, *coefficient), range_product));
        }
        if weight > MAX_DIM_EXPRESSION {
            Dim::Unknown
        } else if terms.iter().all(|(atoms, _)| atoms.is_empty()) {
            Dim::Static(terms.first().map_or(0, |term| term.1))
        } else {
            Dim::Symbolic(Arc::new(Polynomial { weight, terms, range }))
        }
    }

    fn atom(atom: Atom) -> Dim {
        if atom.parts().iter().any(|part| part.is_unknown()) {
            Dim::Unknown
        } else {
            Dim::from_terms([(vec![atom], 1)])
        }
    }

    /// The number of nodes of the expression.
    pub fn weight(&self) -> usize {
        if let Dim::Symbolic(polynomial) = self { polynomial.weight } else { 1 }
    }

    /// The terms of the sum, lowest degree first. An unknown has none.
    pub fn terms(&self) -> Vec<Term> {
        match self {
            Dim::Static(0) | Dim::Unknown => vec![],
            Dim::Static(value) => vec![(vec![], *value)],
            Dim::Symbolic(polynomial) => polynomial.terms.clone(),
        }
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        let Dim::Symbolic(polynomial) = self else { return None };
        if let [(atoms, 1)] = &polynomial.terms[..]
            && let [atom] = &atoms[..]
        {
            Some(atom)
        } else {
            None
        }
    }

    pub fn as_static(&self) -> Option<i64> {
        if let Dim::Static(value) = self { Some(*value) } else { None }
    }

    pub fn is_static(&self) -> bool {
        matches!(self, Dim::Static(_))
    }

    /// Whether all coefficients are so small that a few steps of arithmetic on sizes cannot wrap around.
    pub fn is_modest(&self) -> bool {
        const MODEST: u64 = 1 << 24;
        self.terms().iter().all(|(_, coefficient)| coefficient.unsigned_abs() < MODEST)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Dim::Unknown)
    }

    /// Whether this is the static value `value`.
    pub fn is(&self, value: i64) -> bool {
        self.as_static() == Some(value)
    }

    /// Inclusive bounds on the value; `i64::MIN` and `i64::MAX` stand for none.
    pub fn range(&self) -> (i64, i64) {
        match self {
            Dim::Static(value) => (*value, *value),
            Dim::Symbolic(polynomial) => polynomial.range,
            Dim::Unknown => ANY,
        }
    }

    /// Whether any symbol in the expression satisfies `test`.
    pub fn mentions(&self, test: &dyn Fn(Symbol) -> bool) -> bool {
        let Dim::Symbolic(polynomial) = self else { return false };
        polynomial.terms.iter().flat_map(|term| &term.0).any(|atom| match atom {
            Atom::Symbol(symbol) => test(*symbol),
            _ => atom.parts().iter().any(|part| part.mentions(test)),
        })
    }

    /// Whether the values are equal, if that can be told.
    pub fn equals(&self, other: &Dim) -> Option<bool> {
        if let (Dim::Static(a), Dim::Static(b)) = (self, other) {
            return Some(a == b);
        }
        let (low, high) = (self - other).range();
        if low > 0 || high < 0 { Some(false) } else { (low == high).then_some(true) }
    }

    /// Whether `self >= other`, if that can be told.
    pub fn at_least(&self, other: &Dim) -> Option<bool> {
        if let (Dim::Static(a), Dim::Static(b)) = (self, other) {
            return Some(a >= b);
        }
        let (low, high) = (self - other).range();
        let follows_from_parts = || match (self.as_atom(), other.as_atom()) {
            (_, Some(Atom::Min(a, b))) if a == self || b == self => true,
            (Some(Atom::Max(a, b)), _) => a == other || b == other,
            _ => false,
        };
        if high < 0 { Some(false) } else { (low >= 0 || follows_from_parts()).then_some(true) }
    }

    /// The more exact of two descriptions of one size; `None` if both are static and differ.
    pub fn meet(&self, other: &Dim) -> Option<Dim> {
        match (self, other) {
            (Dim::Static(a), Dim::Static(b)) if a != b => None,
            (Dim::Unknown, _) | (_, Dim::Static(_)) => Some(other.clone()),
            _ => Some(self.clone()),
        }
    }

    /// The quotient, if `divisor` divides every value of `self`.
    fn exact_quotient(&self, divisor: &Dim) -> Option<Dim> {
        let (lead, lead_coefficient) = divisor.terms().pop()?;
        let mut rest = self.clone();
        let mut quotient = Dim::ZERO;
        for _ in 0..MAX_DIM_EXPRESSION {
            let Some((atoms, coefficient)) = rest.terms().pop() else { return rest.is(0).then_some(quotient) };
            if coefficient.checked_rem(lead_coefficient)? != 0 {
                return None;
            }
            let step = Dim::from_terms([(without_factors(&atoms, &lead)?, coefficient / lead_coefficient)]);
            rest = &rest - &step * divisor;
            quotient = quotient + step;
        }
        None
    }

    /// Splits `self` into `by * whole + rest`, with the constant of `rest` in `0..by`.
    fn split_multiples(&self, by: i64) -> (Dim, Dim) {
        let mut whole = vec![];
        let mut rest = vec![];
        for (atoms, coefficient) in self.terms() {
            if atoms.is_empty() || coefficient % by == 0 {
                whole.push((atoms.clone(), coefficient.div_euclid(by)));
                rest.push((atoms, coefficient.rem_euclid(by)));
            } else {
                rest.push((atoms, coefficient));
            }
        }
        (Dim::from_terms(whole), Dim::from_terms(rest))
    }

    /// Division that rounds down. Dividing by a static zero gives an unknown.
    pub fn floor_div(&self, divisor: impl Into<Dim>) -> Dim {
        match (self, divisor.into()) {
            (Dim::Unknown, _) | (_, Dim::Unknown | Dim::Static(0)) => Dim::Unknown,
            (_, divisor @ Dim::Static(..0)) => (-self).floor_div(-divisor),
            (Dim::Static(value), Dim::Static(by)) => Dim::Static(value.div_euclid(by)),
            (_, Dim::Static(by)) => {
                let (whole, rest) = self.split_multiples(by);
                let (low, high) = rest.range();
                if low >= 0 && high < by {
                    return whole;
                }
                // floor((floor(x / a) + c) / b) = floor((x + c * a) / (a * b)) keeps strided stacks flat.
                let offset = rest.terms().iter().find(|term| term.0.is_empty()).map_or(0, |term| term.1);
                match (&rest - offset).as_atom() {
                    Some(Atom::FloorDiv(x, inner @ Dim::Static(_))) => {
                        whole + (x + inner * offset).floor_div(inner * by)
                    }
                    _ => whole + Dim::atom(Atom::FloorDiv(rest, by.into())),
                }
            }
            (_, divisor) => {
                self.exact_quotient(&divisor).unwrap_or_else(|| Dim::atom(Atom::FloorDiv(self.clone(), divisor)))
            }
        }
    }

    /// Division that rounds up, for a positive divisor.
    pub fn ceil_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        (self + &divisor - 1).floor_div(divisor)
    }

    /// The remainder of [`Dim::floor_div`], which has the divisor's sign.
    pub fn floor_mod(&self, divisor: impl Into<Dim>) -> Dim {
        match (self, divisor.into()) {
            (Dim::Unknown, _) | (_, Dim::Unknown | Dim::Static(0)) => Dim::Unknown,
            (_, divisor @ Dim::Static(..0)) => -(-self).floor_mod(-divisor),
            (_, Dim::Static(by)) => match self.split_multiples(by).1 {
                rest if rest.range().0 >= 0 && rest.range().1 < by => rest,
                rest => Dim::atom(Atom::FloorMod(rest, by.into())),
            },
            (_, divisor) if self.exact_quotient(&divisor).is_some() => Dim::ZERO,
            (_, divisor) => Dim::atom(Atom::FloorMod(self.clone(), divisor)),
        }
    }

    /// The lesser and the greater of two values, if their order can be told.
    fn ordered(a: &Dim, b: &Dim) -> Option<(Dim, Dim)> {
        let ascending = b.at_least(a) == Some(true);
        if ascending { Some((a.clone(), b.clone())) } else { (a.at_least(b)?).then(|| (b.clone(), a.clone())) }
    }

    pub fn lesser(&self, other: impl Into<Dim>) -> Dim {
        let other = other.into();
        let unordered = || Dim::atom(Atom::Min(self.min(&other).clone(), self.max(&other).clone()));
        Dim::ordered(self, &other).map_or_else(unordered, |pair| pair.0)
    }

    pub fn greater(&self, other: impl Into<Dim>) -> Dim {
        let other = other.into();
        let unordered = || Dim::atom(Atom::Max(self.min(&other).clone(), self.max(&other).clone()));
        Dim::ordered(self, &other).map_or_else(unordered, |pair| pair.1)
    }

    pub fn if_zero(&self, then: impl Into<Dim>, otherwise: impl Into<Dim>) -> Dim {
        let then = then.into();
        let otherwise = otherwise.into();
        match self.equals(&Dim::ZERO) {
            Some(false) => otherwise,
            None if then != otherwise => Dim::atom(Atom::IfZero(self.clone(), then, otherwise)),
            _ => then,
        }
    }

    pub fn if_negative(&self, then: impl Into<Dim>, otherwise: impl Into<Dim>) -> Dim {
        let then = then.into();
        let otherwise = otherwise.into();
        match self.at_least(&Dim::ZERO) {
            Some(true) => otherwise,
            None if then != otherwise => Dim::atom(Atom::IfNegative(self.clone(), then, otherwise)),
            _ => then,
        }
    }

    /// The number of elements of a shape.
    pub fn product<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Dim {
        dims.into_iter().fold(Dim::ONE, |product, dim| product * dim)
    }

    fn plus(&self, other: &Dim) -> Dim {
        match (self, other) {
            (Dim::Static(a), Dim::Static(b)) => a.checked_add(*b).map_or(Dim::Unknown, Dim::Static),
            (Dim::Unknown, _) | (_, Dim::Unknown) => Dim::Unknown,
            (Dim::Static(0), only) | (only, Dim::Static(0)) => only.clone(),
            _ => Dim::from_terms(self.terms().into_iter().chain(other.terms())),
        }
    }

    fn minus(&self, other: &Dim) -> Dim {
        self.plus(&other.times(&Dim::Static(-1)))
    }

    fn times(&self, other: &Dim) -> Dim {
        match (self, other) {
            (Dim::Static(a), Dim::Static(b)) => return a.checked_mul(*b).map_or(Dim::Unknown, Dim::Static),
            (Dim::Static(0), _) | (_, Dim::Static(0)) => return Dim::ZERO,
            (Dim::Unknown, _) | (_, Dim::Unknown) => return Dim::Unknown,
            (Dim::Static(1), only) | (only, Dim::Static(1)) => return only.clone(),
            _ => {}
        }
        let mut terms = vec![];
        let others = other.terms();
        for (left, a) in self.terms() {
            for (right, b) in &others {
                let Some(coefficient) = a.checked_mul(*b) else { return Dim::Unknown };
                let mut atoms = [&left[..], right].concat();
                atoms.sort();
                terms.push((atoms, coefficient));
            }
        }
        Dim::from_terms(terms)
    }
}

macro_rules! operator {
    ($($trait:ident $method:ident $with:ident),*) => {$(
        impl<T: Into<Dim>> $trait<T> for &Dim {
            type Output = Dim;
            fn $method(self, other: T) -> Dim {
                self.$with(&other.into())
            }
        }

        impl<T: Into<Dim>> $trait<T> for Dim {
            type Output = Dim;
            fn $method(self, other: T) -> Dim {
                self.$with(&other.into())
            }
        }
    )*};
}

operator!(Add add plus, Sub sub minus, Mul mul times);

impl Neg for &Dim {
    type Output = Dim;
    fn neg(self) -> Dim {
        self * -1
    }
}

impl Neg for Dim {
    type Output = Dim;
    fn neg(self) -> Dim {
        -&self
    }
}

impl From<i64> for Dim {
    fn from(value: i64) -> Dim {
        Dim::Static(value)
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Dim {
        dim.clone()
    }
}

impl From<Symbol> for Dim {
    fn from(symbol: Symbol) -> Dim {
        Dim::atom(Atom::Symbol(symbol))
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Dim::Static(value) => write!(f, "{value}"),
            _ => f.write_str("?"),
        }
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
