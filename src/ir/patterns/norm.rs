//! Layer norm, `(x - mean(x)) / √(variance(x) + ε) * scale + offset`, and RMS norm, `x / √(mean(x²) + ε) * scale`.

use super::algebra::Product;
use super::matcher::{Matcher, Pattern, Term};
use crate::ir::axes::pick;
use crate::ir::{OpKind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NormKind {
    Layer,
    Rms,
}

#[derive(Debug, PartialEq)]
pub struct Norm {
    pub kind: NormKind,
    /// Has the result's shape, and perhaps another float type.
    pub input: Value,
    /// Those that the statistics are taken over, in order. None has a single element.
    pub axes: Vec<usize>,
    pub epsilon: f64,
    /// Each has the sizes of `axes`, and perhaps further axes of one element.
    pub scale: Option<Value>,
    pub offset: Option<Value>,
}

impl Pattern for Norm {
    const LAST_OPS: &[OpKind] = &[OpKind::Add, OpKind::Multiply, OpKind::Divide, OpKind::Reshape];

    fn find(m: &Matcher) -> Option<Self> {
        multiplied_out(m).or_else(|| with_offset(m)).or_else(|| without_offset(m, &m.root))
    }

    fn inputs(&self) -> Vec<Value> {
        [Some(self.input), self.scale, self.offset].into_iter().flatten().collect()
    }
}

fn with_offset(m: &Matcher) -> Option<Norm> {
    m.either_order(&m.root, OpKind::Add).iter().find_map(|[scaled, offset]| {
        let norm = without_offset(m, scaled).filter(|norm| norm.kind == NormKind::Layer)?;
        Some(Norm { offset: Some(parameter(m, offset, &norm.axes)?), ..norm })
    })
}

fn without_offset(m: &Matcher, term: &Term) -> Option<Norm> {
    let scaled_after_reshape = |normalised: &Term, scale: &Term| {
        let norm = between_reshapes(m, normalised)?;
        Some(Norm { scale: Some(parameter(m, scale, &norm.axes)?), ..norm })
    };
    quotient(m, term).or_else(|| between_reshapes(m, term)).or_else(|| {
        m.either_order(term, OpKind::Multiply)
            .iter()
            .find_map(|[normalised, scale]| scaled_after_reshape(normalised, scale))
    })
}

/// A product of the input, centred or not, one over its deviation, and perhaps a scale.
fn quotient(m: &Matcher, term: &Term) -> Option<Norm> {
    m.plain_products(term).find_map(|product| {
        let (deviation, others) = Deviation::dividing(m, &product)?;
        let norm = |numerator: &Term, scale: Option<&Term>| {
            let as_layer_norm = || deviation.about_mean_of(m, &uncentred(m, numerator, &deviation.axes)?);
            match as_layer_norm() {
                Some(x) => deviation.norm(m, NormKind::Layer, &x, scale),
                None => deviation.norm(m, NormKind::Rms, &m.same(numerator, deviation.about_zero.as_ref()?)?, scale),
            }
        };
        match &others[..] {
            [numerator] => norm(numerator, None),
            [a, b] => norm(a, Some(b)).or_else(|| norm(b, Some(a))),
            _ => None,
        }
    })
}

/// `x * factor + (offset - mean(x) * factor)`, as `tf.nn.batch_normalization` writes it.
fn multiplied_out(m: &Matcher) -> Option<Norm> {
    m.either_order(&m.root, OpKind::Add).iter().find_map(|[scaled, shift]| {
        let (offset, scaled_mean, sign) = match m.operands(shift, OpKind::Subtract) {
            Some([offset, scaled_mean]) => (Some(offset), scaled_mean, 1.0),
            None => (None, shift.clone(), -1.0),
        };
        let scaled_means: Vec<Product> =
            m.products(&scaled_mean).into_iter().filter(|product| product.scale == sign).collect();
        let norm = m.either_order(scaled, OpKind::Multiply).iter().find_map(|[x, factor]| {
            let beside_factor = |a: &Term, b: &Term| m.same(b, factor).and_then(|_| m.mean(a));
            let mut pairs = scaled_means.iter().filter_map(Product::of_just);
            let mean = pairs.find_map(|[a, b]| beside_factor(a, b).or_else(|| beside_factor(b, a)))?;
            let x = m.same(x, &mean.operand)?;
            m.plain_products(factor).find_map(|product| {
                let (deviation, scales) = Deviation::dividing(m, &product)?;
                let x = deviation.about_mean_of(m, &x).filter(|_| deviation.axes == mean.axes && scales.len() <= 1)?;
                deviation.norm(m, NormKind::Layer, &x, scales.first())
            })
        })?;
        match offset.filter(|offset| m.number(offset) != Some(0.0)) {
            Some(offset) => Some(Norm { offset: Some(parameter(m, &offset, &norm.axes)?), ..norm }),
            None => Some(norm),
        }
    })
}

/// A norm of a reshaped input, reshaped back. Keras 2 does that to use its kernel for batch norm.
fn between_reshapes(m: &Matcher, term: &Term) -> Option<Norm> {
    let inner = Matcher::around(m.uses, m.before_reshape(m.whole(term)?)?)?;
    let norm = quotient(&inner, &inner.root).filter(|norm| norm.scale.is_none())?;
    let input = m.before_reshape(norm.input).filter(|&input| m.shape_of(input).as_ref() == Some(&m.shape))?;
    Some(Norm { input, axes: same_run(&inner.shape, &norm.axes, &m.shape)?, ..norm })
}

/// The axes of the shape `to` that make the same groups of elements as the neighbouring `axes` of `from` do.
fn same_run(from: &[usize], axes: &[usize], to: &[usize]) -> Option<Vec<usize>> {
    let count = |sizes: &[usize]| sizes.iter().product::<usize>();
    let before = count(&from[..*axes.first()?]);
    let through = count(&from[..=*axes.last()?]);
    let is_within = |&axis: &usize| to[axis] != 1 && count(&to[..axis]) >= before && count(&to[..=axis]) <= through;
    let run: Vec<usize> = (0..to.len()).filter(is_within).collect();
    let fills = |shape: &[usize], axes: &[usize]| before * count(&pick(shape, axes)) == through;
    (fills(from, axes) && fills(to, &run)).then_some(run)
}

/// The value of a term that has an element for each place along `axes`, and is the same along the others.
fn parameter(m: &Matcher, term: &Term, axes: &[usize]) -> Option<Value> {
    let own = m.unmoved(term);
    own.axes.iter().flatten().eq(axes).then_some(own.value)
}

/// If the term is `x - mean(x)` over these axes, that `x`.
fn uncentred(m: &Matcher, term: &Term, axes: &[usize]) -> Option<Term> {
    let [x, mean] = m.operands(term, OpKind::Subtract)?;
    m.same(&x, &m.mean(&mean).filter(|mean| mean.axes == axes)?.operand)
}

/// `√(mean square + ε)`. The mean square of a centred tensor is both about its own zero and about another's mean.
struct Deviation {
    axes: Vec<usize>,
    epsilon: f64,
    /// The `x`, if the mean square is `mean(x²)`.
    about_zero: Option<Term>,
    /// Each `x` whose variance the mean square is.
    about_mean: Vec<Term>,
}

impl Deviation {
    /// The one deviation that the product divides by, and its other factors.
    fn dividing(m: &Matcher, product: &Product) -> Option<(Self, Vec<Term>)> {
        let under_inverse_root = |factor: &Term| match m.operands(factor, OpKind::Power) {
            Some([base, exponent]) => (m.number(&exponent) == Some(-0.5)).then_some(base),
            None => m.operands(factor, OpKind::Rsqrt).map(|[radicand]| radicand),
        };
        let mut others = product.factors.clone();
        let radicand = match &product.divisors[..] {
            [divisor] => m.operands(divisor, OpKind::Sqrt).map(|[radicand]| radicand)?,
            [] => {
                let position = others.iter().position(|factor| under_inverse_root(factor).is_some())?;
                under_inverse_root(&others.remove(position))?
            }
            _ => return None,
        };
        let (mean_square, epsilon) = m.with_number(&radicand, OpKind::Add).unwrap_or((radicand, 0.0));
        let deviation = Self::of_squares(m, &mean_square).or_else(|| Self::of_moments(m, &mean_square))?;
        Some((Self { epsilon, ..deviation }, others))
    }

    fn of_squares(m: &Matcher, term: &Term) -> Option<Self> {
        let mean = m.mean(term)?;
        let squared = m.square_root(&mean.operand)?;
        let about_mean = uncentred(m, &squared, &mean.axes).into_iter().collect();
        Some(Self { axes: mean.axes, epsilon: 0.0, about_zero: Some(squared), about_mean })
    }

    /// `mean(x²) - mean(x)²`, which rounding can make negative, so that it may be clipped at zero.
    fn of_moments(m: &Matcher, term: &Term) -> Option<Self> {
        let difference = match m.with_number(term, OpKind::Maximum) {
            Some((unclipped, 0.0)) => unclipped,
            _ => term.clone(),
        };
        let [second, squared_first] = m.operands(&difference, OpKind::Subtract)?;
        let second = Self::of_squares(m, &second)?;
        let first = m.mean(&m.square_root(&squared_first)?).filter(|first| first.axes == second.axes)?;
        let x = m.same(&first.operand, second.about_zero.as_ref()?)?;
        // `tf.nn.moments` centres `x` first, which leaves its variance as it is.
        Some(Self { about_zero: None, about_mean: [vec![x], second.about_mean].concat(), ..second })
    }

    /// `x`, if this is its standard deviation.
    fn about_mean_of(&self, m: &Matcher, x: &Term) -> Option<Term> {
        self.about_mean.iter().find_map(|own| m.same(x, own))
    }

    fn norm(&self, m: &Matcher, kind: NormKind, x: &Term, scale: Option<&Term>) -> Option<Norm> {
        let scale = match scale {
            Some(scale) => Some(parameter(m, scale, &self.axes)?),
            None => None,
        };
        let input = m.whole(x).filter(|_| !self.axes.is_empty())?;
        Some(Norm { kind, input, axes: self.axes.clone(), epsilon: self.epsilon, scale, offset: None })
    }
}
