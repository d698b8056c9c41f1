//! Bounds on a size that hold whatever the values of some of its symbols are.

use super::{Atom, Dim, Symbol};

/// Inclusive bounds, as expressions over the other symbols. `None` where there is none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bounds {
    pub low: Option<Dim>,
    pub high: Option<Dim>,
}

/// Combines two bounds that are both needed.
fn both(a: &Option<Dim>, b: &Option<Dim>, combine: impl Fn(&Dim, &Dim) -> Dim) -> Option<Dim> {
    Some(combine(a.as_ref()?, b.as_ref()?)).filter(|bound| !bound.is_unknown())
}

/// Combines two bounds of which either would do.
fn either(a: &Option<Dim>, b: &Option<Dim>, combine: impl Fn(&Dim, &Dim) -> Dim) -> Option<Dim> {
    both(a, b, combine).or_else(|| a.clone()).or_else(|| b.clone())
}

fn lesser(a: &Dim, b: &Dim) -> Dim {
    a.lesser(b)
}

fn greater(a: &Dim, b: &Dim) -> Dim {
    a.greater(b)
}

impl Bounds {
    pub fn between(low: impl Into<Dim>, high: impl Into<Dim>) -> Self {
        Self { low: Some(low.into()), high: Some(high.into()) }
    }

    pub fn exactly(value: &Dim) -> Self {
        if value.is_unknown() { Self::default() } else { Self::between(value, value) }
    }

    /// The bounds of a value that is one or the other.
    pub fn union(&self, other: &Self) -> Self {
        Self { low: both(&self.low, &other.low, lesser), high: both(&self.high, &other.high, greater) }
    }

    pub fn minimum(&self, other: &Self) -> Self {
        Self { low: both(&self.low, &other.low, lesser), high: either(&self.high, &other.high, lesser) }
    }

    pub fn maximum(&self, other: &Self) -> Self {
        Self { low: either(&self.low, &other.low, greater), high: both(&self.high, &other.high, greater) }
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self { low: both(&self.low, &other.low, |a, b| a + b), high: both(&self.high, &other.high, |a, b| a + b) }
    }

    pub fn negated(&self) -> Self {
        Self { low: self.high.as_ref().map(|high| -high), high: self.low.as_ref().map(|low| -low) }
    }

    /// Known only if neither factor is negative.
    pub fn times(&self, other: &Self) -> Self {
        if !(self.is_natural() && other.is_natural()) {
            return Self::default();
        }
        Self { low: both(&self.low, &other.low, |a, b| a * b), high: both(&self.high, &other.high, |a, b| a * b) }
    }

    /// Of a product with `factor`, which is not negative.
    pub fn scaled(&self, factor: &Dim) -> Self {
        let factor = Some(factor.clone());
        Self { low: both(&self.low, &factor, |a, b| a * b), high: both(&self.high, &factor, |a, b| a * b) }
    }

    pub fn is_natural(&self) -> bool {
        self.low.as_ref().is_some_and(|low| low.range().0 >= 0)
    }
}

impl Atom {
    fn bounds(&self, varies: &dyn Fn(Symbol) -> bool) -> Bounds {
        let of = |dim: &Dim| dim.bounds(varies);
        let from_zero_to = |high: Option<Dim>| Bounds { low: Some(Dim::ZERO), high };
        let whole = Dim::atom(self.clone());
        match self {
            _ if !whole.mentions(varies) => Bounds::exactly(&whole),
            Self::Symbol(symbol) => Bounds { low: symbol.is_size.then_some(Dim::ZERO), high: None },
            Self::Min(a, b) => of(a).minimum(&of(b)),
            Self::Max(a, b) => of(a).maximum(&of(b)),
            Self::IfZero(_, a, b) | Self::IfNegative(_, a, b) => of(a).union(&of(b)),
            Self::FloorDiv(a, b) if b.range().0 >= 0 && !b.mentions(varies) => {
                let Bounds { low, high } = of(a);
                let divisor = Some(b.clone());
                let divided = |bound| both(bound, &divisor, |a, b| a.floor_div(b));
                Bounds { low: divided(&low), high: divided(&high) }
            }
            Self::FloorDiv(a, b) if a.range().0 >= 0 && b.range().0 >= 0 => from_zero_to(of(a).high),
            Self::FloorMod(_, b) if b.range().0 >= 0 => from_zero_to(of(&(b - 1).greater(0)).high),
            Self::FloorDiv(..) | Self::FloorMod(..) => Bounds::default(),
        }
    }
}

impl Dim {
    /// Bounds that do not mention the symbols that `varies` picks.
    pub fn bounds(&self, varies: &dyn Fn(Symbol) -> bool) -> Bounds {
        if !self.mentions(varies) {
            return Bounds::exactly(self);
        }
        let mut sum = Bounds::exactly(&Dim::ZERO);
        for (atoms, coefficient) in self.terms() {
            let factors = atoms.iter().map(|atom| atom.bounds(varies));
            let product = factors.reduce(|product, factor| product.times(&factor));
            let term = product.unwrap_or(Bounds::exactly(&Dim::ONE)).scaled(&coefficient.saturating_abs().into());
            sum = sum.plus(&if coefficient < 0 { term.negated() } else { term });
        }
        sum
    }

    /// Whether `self >= other` can be shown. Unlike [`Dim::at_least`], this tries both sides of minima and maxima.
    pub fn covers(&self, other: &Dim) -> bool {
        /// Each step may double the work.
        const MOST_STEPS: usize = 8;
        (self - other).is_shown_natural(MOST_STEPS)
    }

    fn is_shown_natural(&self, steps: usize) -> bool {
        if self.range().0 >= 0 || steps == 0 {
            return self.range().0 >= 0;
        }
        let choice = self.terms().into_iter().rev().find_map(|(atoms, coefficient)| match &atoms[..] {
            [atom @ (Atom::Min(..) | Atom::Max(..))] => Some((atom.clone(), coefficient)),
            _ => None,
        });
        let Some((atom, coefficient)) = choice else { return false };
        let rest = self - Dim::atom(atom.clone()) * coefficient;
        let mut sides = atom.parts().into_iter().map(|side| (&rest + side * coefficient).is_shown_natural(steps - 1));
        // The sum is the greater of its two forms, or the lesser.
        let is_greater = matches!(atom, Atom::Max(..)) == (coefficient > 0);
        if is_greater { sides.any(|holds| holds) } else { sides.all(|holds| holds) }
    }

    /// Whether the value is read from a tensor's elements, and does not follow from shapes alone.
    pub fn depends_on_values(&self) -> bool {
        self.mentions(&|symbol| !symbol.is_size)
    }

    /// This size, which is known to lie in `0..=most`, in a form that shows it.
    pub fn within(&self, most: &Dim) -> Dim {
        let Bounds { high, .. } = self.bounds(&|symbol| !symbol.is_size);
        let natural = self.greater(0);
        if high.is_some_and(|high| most.at_least(&high) == Some(true)) { natural } else { natural.lesser(most) }
    }
}
