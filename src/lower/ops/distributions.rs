//! Draws from the categorical, gamma and Poisson distributions, by the methods of TensorFlow's CPU kernels.

use super::common::*;
use super::random::{OTHER_VALUES, PHILOX_ONLY, Philox, normal, pairs, uniform};
use super::special::chlo;
use crate::ir::OpKind;
use crate::ir::builder::loop_state;
use crate::tensor::FloatFormat;

pub const RULES: &[Rule] = &[
    one("StatelessMultinomial", categories).limits("the draws are those of TensorFlow on one thread"),
    one("StatelessRandomGammaV2", |n| Ok(gamma(&Draws::stateless(n, Philox::seeded(n.input(1)))?))),
    one("StatelessRandomGammaV3", |n| Ok(gamma(&Draws::stateless(n, Philox::keyed(n)?)?))).limits(PHILOX_ONLY),
    one("StatelessRandomPoisson", |n| Ok(poisson(n, &Draws::stateless(n, Philox::seeded(n.input(1)))?))),
    one("RandomGamma", |n| Ok(gamma(&Draws::stateful(n)?))).limits(OTHER_VALUES),
    one("RandomPoisson RandomPoissonV2", |n| Ok(poisson(n, &Draws::stateful(n)?))).limits(OTHER_VALUES),
];

/// Each draw by rejection has this many blocks of the stream to itself.
const BLOCKS_PER_DRAW: i64 = 256;

/// Finds a uniform number among each row's cumulative weights. A logit that is not finite has no weight.
fn categories(n: Site) -> Result<Expr> {
    let logits = n.input(0).convert(DType::F64);
    let [batch, classes] = logits.dims()?;
    let samples = n.size(1)?;
    n.require_at_least(&classes, &Dim::ONE, "there are no classes")?;
    if batch.range().1 > 1 {
        n.note("StatelessMultinomial draws as TensorFlow does on one thread; with more, its later rows may differ");
    }
    let is_finite = logits.is_finite();
    let greatest = is_finite.select(logits, f64::MIN).reduce_keep(Reducer::Max, &[1]);
    let cumulative = is_finite.select((logits - greatest).exp(), 0).cumsum(1);
    let words = Philox::seeded(n.input(2)).words(&(&batch * &samples * 2));
    let targets = uniform(words, DType::F64).reshape(&[batch, samples]) * cumulative.narrow(1, classes - 1, 1);
    Ok(cumulative.unsqueeze(1).le(targets.unsqueeze(2)).convert(n.dtype("output_dtype")?).sum(&[2]))
}

/// Several draws for each element of the node's last input. The vectors have an entry for each draw.
struct Draws<'a> {
    philox: Philox<'a>,
    parameters: Expr<'a>,
    first_blocks: Expr<'a>,
    shape: Vec<Dim>,
    dtype: DType,
}

impl<'a> Draws<'a> {
    /// Input 0 is the whole shape of the result.
    fn stateless(n: Site<'a>, philox: Philox<'a>) -> Result<Self> {
        let mut shape = n.sizes(0)?;
        let inner = n.input(n.items.len() - 1).shape();
        let given = shape.split_off(shape.len().saturating_sub(inner.len()));
        let fits = given.len() == inner.len() && given.iter().zip(&inner).all(|(a, b)| a.meet(b).is_some());
        ensure!(fits, "`shape` ends in {given:?}, not in the parameters' shape {inner:?}");
        Self::new(n, philox, shape)
    }

    /// Input 0 is the shape of the draws for one parameter.
    fn stateful(n: Site<'a>) -> Result<Self> {
        Self::new(n, Philox::unseeded(n), n.sizes(0)?)
    }

    fn new(n: Site<'a>, philox: Philox<'a>, outer: Vec<Dim>) -> Result<Self> {
        let parameters = n.input(n.items.len() - 1);
        let grid = [Dim::product(&outer), parameters.count()];
        // The stream serves all the draws for one parameter before those for the next.
        let places = n.b.iota(DType::I64, &grid, 1) * &grid[0] + n.b.iota(DType::I64, &grid, 0);
        Ok(Self {
            philox,
            parameters: parameters.convert(DType::F64).flatten().along(&grid, 1).flatten(),
            first_blocks: (places * BLOCKS_PER_DRAW).convert(DType::U64).flatten(),
            shape: [outer, parameters.shape()].concat(),
            dtype: if n.has("dtype") { n.dtype("dtype")? } else { parameters.dtype() },
        })
    }

    /// The two numbers that `distribution` makes of each of `blocks`, in the order of their use.
    fn numbers(&self, blocks: Expr<'a>, distribution: fn(Expr<'a>, DType) -> Expr<'a>) -> [Expr<'a>; 2] {
        let [second, first] = pairs(distribution(self.philox.words_at(blocks), DType::F64));
        [first, second]
    }

    fn everywhere(&self, holds: bool) -> Expr<'a> {
        self.parameters.b.int(DType::Bool, holds.into()).broadcast_to(&self.parameters.shape())
    }

    fn result(&self, values: Expr<'a>) -> Expr<'a> {
        values.convert(self.dtype).reshape(&self.shape)
    }
}

/// The second number of a block, which is kept for the next time that one of its kind is needed.
struct Spare<'a> {
    value: Expr<'a>,
    is_unused: Expr<'a>,
}

impl<'a> Spare<'a> {
    /// Where `is_needed`, the spare number, or else the first of a new block, past which `blocks` then moves.
    fn next(&mut self, is_needed: Expr<'a>, blocks: &mut Expr<'a>, [first, second]: [Expr<'a>; 2]) -> Expr<'a> {
        let number = self.is_unused.select(self.value, first);
        let opens_block = is_needed & !self.is_unused;
        *blocks = *blocks + opens_block.convert(DType::U64);
        *self = Self { value: opens_block.select(second, self.value), is_unused: self.is_unused ^ is_needed };
        number
    }
}

loop_state! {
    /// The elements of a gamma distribution, as they are drawn.
    struct GammaTries {
        /// Whether the element has yet to accept a candidate.
        is_open,
        result,
        /// Where each element's next random numbers are.
        blocks,
        spare_normal,
        has_spare_normal,
        spare_uniform,
        has_spare_uniform,
    }
}

/// Marsaglia and Tsang's method. A shape under 1 is drawn as one that is 1 more, and then scaled down.
fn gamma<'a>(draws: &Draws<'a>) -> Expr<'a> {
    /// With it, most candidates are accepted without a logarithm.
    const SQUEEZE: f64 = 0.0331;
    let alpha = draws.parameters;
    let is_small = alpha.lt(1);
    let d = is_small.select(alpha + 2.0 / 3.0, alpha - 1.0 / 3.0);
    let c = 1.0 / 3.0 / d.sqrt();
    let exponential = -(-draws.numbers(draws.first_blocks, uniform)[0]).log1p();
    let no_number = alpha.full_like(0);
    let nowhere = draws.everywhere(false);
    let start = GammaTries {
        is_open: alpha.ne(1),
        result: exponential,
        blocks: draws.first_blocks,
        spare_normal: no_number,
        has_spare_normal: nowhere,
        spare_uniform: no_number,
        has_spare_uniform: nowhere,
    };
    let try_again = |tries: GammaTries<'a>| {
        let GammaTries { is_open, result, mut blocks, .. } = tries;
        let mut normals = Spare { value: tries.spare_normal, is_unused: tries.has_spare_normal };
        let mut uniforms = Spare { value: tries.spare_uniform, is_unused: tries.has_spare_uniform };
        let mut next = |spare: &mut Spare<'a>, is_needed, distribution| {
            let fresh = draws.numbers(blocks, distribution);
            spare.next(is_needed, &mut blocks, fresh)
        };
        let x = next(&mut normals, is_open, normal);
        let root = c * x + 1;
        let is_candidate = is_open & !root.le(0);
        let v = root.square() * root;
        let u = next(&mut uniforms, is_candidate, uniform);
        let is_under_density = u.log().lt(x.square() * 0.5 + d * (1.0 - v + v.log()));
        let is_accepted = is_candidate & (u.lt(1.0 - x.square().square() * SQUEEZE) | is_under_density);
        let scale = is_small.select(next(&mut uniforms, is_accepted, uniform).pow(1.0 / alpha), 1);
        let result = is_accepted.select(d * v * scale, result);
        GammaTries {
            is_open: is_open & !is_accepted,
            result,
            blocks,
            spare_normal: normals.value,
            has_spare_normal: normals.is_unused,
            spare_uniform: uniforms.value,
            has_spare_uniform: uniforms.is_unused,
        }
    };
    draws.result(alpha.b.while_loop(start, |tries| tries.is_open.reduce_all(Reducer::Or), try_again).result)
}

/// One try of Hörmann's transformed rejection, with his constants: a count, and whether it is accepted.
fn transformed_rejection<'a>(rate: Expr<'a>, [u, v]: [Expr<'a>; 2]) -> (Expr<'a>, Expr<'a>) {
    let b = rate.sqrt() * 2.53 + 0.931;
    let a = b * 0.02483 - 0.059;
    let u = u - 0.5;
    let margin = 0.5 - u.abs();
    let count = ((a * 2 / margin + b) * u + rate + 0.43).floor();
    let is_sure = margin.ge(0.07) & v.le(0.9277 - 3.6224 / (b - 2));
    let is_hopeless = count.lt(0) | (margin.lt(0.013) & v.gt(margin));
    let height = (v * (1.1328 / (b - 3.4) + 1.1239) / (a / margin.square() + b)).log();
    let log_density = count * rate.log() - rate - chlo(OpKind::ChloLgamma, &[count + 1]);
    (count, is_sure | (!is_hopeless & height.le(log_density)))
}

/// A small rate counts the uniform numbers whose product stays above `exp(-rate)`, and a larger one draws by rejection.
fn poisson<'a>(n: Site<'a>, draws: &Draws<'a>) -> Expr<'a> {
    const LEAST_FOR_REJECTION: f64 = 10.0;
    let rate = draws.parameters;
    let is_small = rate.lt(LEAST_FOR_REJECTION);
    let threshold = (-rate).exp();
    let largest =
        if draws.dtype.is_float() { FloatFormat::of(draws.dtype).max() } else { draws.dtype.int_range().1 as f64 };
    let try_again = |[block, is_open, result, product]: [Expr<'a>; 4]| {
        let numbers = draws.numbers(draws.first_blocks + block, uniform);
        let halfway = product * numbers[0];
        let product = halfway * numbers[1];
        let factors = block.convert(DType::F64) * 2 + halfway.gt(threshold).convert(DType::F64);
        let (count, is_accepted) = transformed_rejection(rate, numbers);
        let ends = is_open & is_small.select(product.le(threshold), is_accepted & count.le(largest));
        [block + 1, is_open & !ends, ends.select(is_small.select(factors, count), result), product]
    };
    let start = [n.b.int(DType::U64, 0), draws.everywhere(true), rate.full_like(f64::NAN), rate.full_like(1)];
    // TensorFlow never ends on a rate that is NaN or too large for the type.
    let goes_on = |[block, is_open, ..]: [Expr<'a>; 4]| block.lt(BLOCKS_PER_DRAW) & is_open.reduce_all(Reducer::Or);
    let [_, is_open, result, _] = n.b.while_loop(start, goes_on, try_again);
    n.check(!is_open, "a rate is NaN, or too large for the result's type");
    draws.result(result)
}
