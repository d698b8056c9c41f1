//! Random numbers. The stateless ops follow TensorFlow's CPU kernels bit for bit.
//!
//! Philox is spelled out, because the specification lets `rng_bit_generator` differ between compilers.

use std::f64::consts::{PI, SQRT_2};

use super::common::*;
use super::special::chlo;
use super::state;
use crate::error::Note;
use crate::ir::builder::Direction;
use crate::ir::views::{Distribution, Sampling};
use crate::ir::{OpKind, TensorType};
use crate::lower::item::Item;
use crate::tensor::FloatFormat;

pub const PHILOX_ONLY: &str = "the algorithm is Philox";
pub const OTHER_VALUES: &str = "becomes `stablehlo.rng`, so the values differ";

pub const RULES: &[Rule] = &[
    many("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", |n| {
        let Philox { key, counter } = Philox::seeded(n.input(0));
        Ok([key.unsqueeze(0), n.b.stack(&counter, 0), n.b.int(DType::I32, 1)]
            .into_iter()
            .take(n.output_types()?.len())
            .collect())
    }),
    one("StatelessRandomGetAlg", |n| Ok(n.b.int(DType::I32, 1))),
    one("StatelessRandomUniform StatelessRandomUniformV2", |n| {
        stateless(n, |philox, count, dtype| uniform(philox.words(&(count * words_per(dtype))), dtype))
    })
    .limits(PHILOX_ONLY),
    one("StatelessRandomNormal StatelessRandomNormalV2", |n| {
        stateless(n, |philox, count, dtype| {
            normal(philox.words(&(count.ceil_div(2) * 2 * words_per(dtype))), dtype).narrow(0, 0, count)
        })
    })
    .limits(PHILOX_ONLY),
    one("StatelessTruncatedNormal StatelessTruncatedNormalV2", |n| stateless(n, truncated_normal)).limits(PHILOX_ONLY),
    one("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2", |n| {
        stateless(n, |philox, count, dtype| philox.bits(count, dtype).bitcast(dtype))
    })
    .limits(PHILOX_ONLY),
    one("StatelessRandomUniformInt StatelessRandomUniformIntV2", |n| {
        let low = n.input(n.items.len() - 2);
        let high = n.input(n.items.len() - 1);
        n.check(low.lt(high), "the range is empty");
        stateless(n, |philox, count, dtype| {
            let bits = philox.bits(count, dtype);
            low + (bits % (high - low).bitcast(bits.dtype())).bitcast(dtype)
        })
    })
    .limits(PHILOX_ONLY),
    items("RngReadAndSkip", read_and_skip).writes(1).limits(PHILOX_ONLY),
    one("RandomUniform", |n| Ok(unit(n, n.dtype("dtype")?, &n.sizes(0)?))).limits(OTHER_VALUES),
    one("RandomUniformInt", |n| Ok(rng(n, Distribution::Uniform, n.input(1), n.input(2), &n.sizes(0)?)))
        .limits(OTHER_VALUES),
    one("RandomStandardNormal", |n| {
        let zero = n.b.int(n.dtype("dtype")?, 0);
        Ok(rng(n, Distribution::Normal, zero, zero.like(1), &n.sizes(0)?))
    })
    .limits(OTHER_VALUES),
    one("TruncatedNormal", |n| {
        let spread = (unit(n, DType::F32, &n.sizes(0)?) * 2 - 1) * libm::erf(SQRT_2);
        Ok((chlo(OpKind::ChloErfInv, &[spread]) * SQRT_2).clamp(-2, 2).convert(n.dtype("dtype")?))
    })
    .limits(OTHER_VALUES),
    one("RandomShuffle", |n| {
        let x = n.input(0);
        Ok(if x.rank() == 0 { x } else { x.take(0, unit(n, DType::F32, &[x.dim(0)]).sorted(0, Direction::Lt).1) })
    })
    .limits(OTHER_VALUES),
    one("Multinomial", |n| {
        let [batch, classes] = n.input(0).dims()?;
        let gumbel = -(-unit(n, DType::F32, &[batch, n.size(1)?, classes]).max(1e-30).log()).log();
        Ok((n.input(0).convert(DType::F32).unsqueeze(1) + gumbel).arg_extreme(
            2,
            Direction::Gt,
            n.dtype("output_dtype")?,
        ))
    })
    .limits(OTHER_VALUES),
];

fn rng<'a>(n: Site<'a>, distribution: Distribution, a: Expr<'a>, b: Expr<'a>, shape: &[Dim]) -> Expr<'a> {
    n.note(Note::warning("the model draws random numbers; their values will differ from TensorFlow's"));
    let attrs = Sampling { distribution }.attrs();
    n.b.op(OpKind::Rng, &[a, b, n.b.sizes(shape, DType::I64)], attrs, Some(TensorType::new(a.dtype(), shape)))
}

fn unit<'a>(n: Site<'a>, dtype: DType, shape: &[Dim]) -> Expr<'a> {
    rng(n, Distribution::Uniform, n.b.int(dtype, 0), n.b.int(dtype, 1), shape)
}

/// Philox 4x32-10. All three numbers are `uint64` scalars; the counter's low half is first.
pub struct Philox<'a> {
    key: Expr<'a>,
    counter: [Expr<'a>; 2],
}

fn halves(x: Expr) -> [Expr; 2] {
    [x, x.shift_right_logical(32)].map(|half| half.convert(DType::U32))
}

fn joined<'a>(low: Expr<'a>, high: Expr<'a>) -> Expr<'a> {
    low.convert(DType::U64) | high.convert(DType::U64).shift_left(32)
}

fn plus<'a>([low, high]: [Expr<'a>; 2], steps: Expr<'a>) -> [Expr<'a>; 2] {
    [low + steps, high + (low + steps).lt(steps).convert(DType::U64)]
}

impl<'a> Philox<'a> {
    /// Scrambles a seed of two integers, so that similar seeds give unrelated streams.
    pub fn seeded(seed: Expr<'a>) -> Self {
        let counter = [0, 1].map(|index| seed.at(0, index).convert(DType::I64).bitcast(DType::U64));
        let mix = Self { key: counter[0].like(0x0246_1e29_3ec8_f720_i64), counter }.block(counter[0].like(0));
        Self { key: joined(mix[0], mix[1]), counter: [counter[0].like(0), joined(mix[2], mix[3])] }
    }

    /// From the inputs `key`, `counter` and `alg`, which follow the shape.
    pub fn keyed(n: Site<'a>) -> Result<Self> {
        require_philox(n, 3)?;
        Ok(Self { key: n.input(1).at(0, 0), counter: [0, 1].map(|index| n.input(2).at(0, index)) })
    }

    /// A stream that differs each time.
    pub fn unseeded(n: Site<'a>) -> Self {
        let [least, most] = [0, i32::MAX].map(|end| n.b.int(DType::I32, end.into()));
        Self::seeded(rng(n, Distribution::Uniform, least, most, &[2.into()]))
    }

    /// The four words of each of the blocks at `offsets` from the counter.
    fn block(&self, offsets: Expr<'a>) -> [Expr<'a>; 4] {
        let [[a, b], [c, d]] = plus(self.counter, offsets).map(halves);
        let mut words = [a, b, c, d];
        let mut key = halves(self.key);
        for _ in 0..10 {
            let [first, second] = [(0, 0xD251_1F53_i64), (2, 0xCD9E_8D57)]
                .map(|(index, factor)| halves(words[index].convert(DType::U64) * factor));
            words = [second[1] ^ words[1] ^ key[0], second[0], first[1] ^ words[3] ^ key[1], first[0]];
            key = [key[0] + 0x9E37_79B9_i64, key[1] + 0xBB67_AE85_i64];
        }
        words
    }

    pub fn words_at(&self, offsets: Expr<'a>) -> Expr<'a> {
        offsets.b.stack(&self.block(offsets), offsets.rank()).flatten()
    }

    pub fn words(&self, count: &Dim) -> Expr<'a> {
        self.words_at(self.key.b.range(DType::U64, &count.ceil_div(4))).narrow(0, 0, count)
    }

    /// Unsigned integers as wide as `dtype`.
    fn bits(&self, count: &Dim, dtype: DType) -> Expr<'a> {
        let words = self.words(&(count * words_per(dtype)));
        if words_per(dtype) == 1 { words } else { joined(pairs(words)[0], pairs(words)[1]) }
    }
}

fn words_per(dtype: DType) -> i64 {
    if dtype.bits() > 32 { 2 } else { 1 }
}

/// The even and the odd elements of a vector.
pub fn pairs(x: Expr) -> [Expr; 2] {
    let rows = x.reshape(&[x.dim(0).floor_div(2), 2.into()]);
    [rows.at(1, 0), rows.at(1, 1)]
}

/// Fills the mantissa of a number in `1..2` with a word's low bits.
pub fn uniform(words: Expr, dtype: DType) -> Expr {
    let bits = if words_per(dtype) == 1 { words } else { joined(pairs(words)[1], pairs(words)[0]) };
    let bits = bits.convert(DType::integer(false, dtype.bits()).unwrap_or(DType::U32));
    let format = FloatFormat::of(dtype);
    ((bits & ((1i64 << format.mantissa_bits) - 1)) | format.encode(1.0) as i64).bitcast(dtype) - 1
}

/// The Box-Muller transform.
pub fn normal(words: Expr, dtype: DType) -> Expr {
    let [radius, angle] = pairs(uniform(words, if dtype == DType::F64 { dtype } else { DType::F32 }));
    let radius = (radius.max(1e-7).log() * -2).sqrt();
    let angle = angle * (2.0 * PI);
    words.b.stack(&[angle.sin() * radius, angle.cos() * radius], 1).flatten().convert(dtype)
}

/// Each small group of outputs has its own stretch of the stream, and takes its first draws within 2.
fn truncated_normal<'a>(philox: &Philox<'a>, count: &Dim, dtype: DType) -> Expr<'a> {
    /// So many draws hold too few good ones with a chance under 1e-35.
    const DRAWS: i64 = 32;
    let b = philox.key.b;
    let group = 4 / words_per(dtype);
    let grid = [count.ceil_div(group), (DRAWS / group).into()];
    let offsets = b.iota(DType::U64, &grid, 0) * (group * 64) + b.iota(DType::U64, &grid, 1);
    let draws = normal(philox.words_at(offsets), if dtype == DType::F64 { dtype } else { DType::F32 })
        .reshape(&[grid[0].clone(), DRAWS.into()]);
    let ranked = b.sort(&[draws.abs().ge(2).convert(DType::I32), draws], 1, |args| args[0].lt(args[1]))[1];
    ranked.narrow(1, 0, group).flatten().narrow(0, 0, count).convert(dtype)
}

fn require_philox(n: Site, position: usize) -> Result<()> {
    match n.const_int(position)? {
        1 | 3 => Ok(()),
        other => bail!(Unsupported, "`alg` is {other}, which is not Philox"),
    }
}

fn stateless<'a>(n: Site<'a>, draw: impl FnOnce(&Philox<'a>, &Dim, DType) -> Expr<'a>) -> Result<Expr<'a>> {
    let philox = if n.op.ends_with("V2") { Philox::keyed(n)? } else { Philox::seeded(n.input(1)) };
    let shape = n.sizes(0)?;
    Ok(draw(&philox, &Dim::product(&shape), n.dtype("dtype")?).reshape(&shape))
}

/// Gives a generator's state, and moves its counter past 256 blocks for each number that will be drawn.
fn read_and_skip(n: Site) -> Result<Vec<Item>> {
    require_philox(n, 1)?;
    let id = state::id(n, 0)?;
    let item = n.context.variables.read(id);
    if item.blocked().is_some() {
        return Ok(vec![item]);
    }
    let old = n.tensor_of(&item);
    let counter = plus([0, 1].map(|index| old.at(0, index).bitcast(DType::U64)), n.input(2).convert(DType::U64) * 256);
    n.context
        .variables
        .write(id, Item::Tensor(old.update_slice(n.b.stack(&counter, 0).bitcast(DType::I64), &[Dim::ZERO]).value));
    Ok(tensors([old.narrow(0, 0, 3)]))
}
