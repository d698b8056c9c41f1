//! Special functions.

use super::common::*;
use super::precision::in_float32;
use crate::ir::OpKind;
use crate::ir::builder::loop_state;
pub use crate::passes::chlo::apply as chlo;
use crate::passes::chlo::{chebyshev, polynomial};
use crate::tensor::FloatFormat;

pub const RULES: &[Rule] = &[
    one("Acos", |n| Ok(chlo(OpKind::ChloAcos, &[n.input(0)]))),
    one("Acosh", |n| Ok(chlo(OpKind::ChloAcosh, &[n.input(0)]))),
    one("Asin", |n| Ok(chlo(OpKind::ChloAsin, &[n.input(0)]))),
    one("Asinh", |n| Ok(chlo(OpKind::ChloAsinh, &[n.input(0)]))),
    one("Atan", |n| Ok(chlo(OpKind::ChloAtan, &[n.input(0)]))),
    one("Atanh", |n| Ok(chlo(OpKind::ChloAtanh, &[n.input(0)]))),
    one("Cosh", |n| Ok(chlo(OpKind::ChloCosh, &[n.input(0)]))),
    one("Sinh", |n| Ok(chlo(OpKind::ChloSinh, &[n.input(0)]))),
    one("Erf", |n| Ok(chlo(OpKind::ChloErf, &[n.input(0)]))),
    one("Erfc", |n| Ok(chlo(OpKind::ChloErfc, &[n.input(0)]))),
    one("Erfinv", |n| Ok(chlo(OpKind::ChloErfInv, &[n.input(0)]))),
    one("Lgamma", |n| Ok(lgamma(n.input(0)))),
    one("Digamma", |n| Ok(chlo(OpKind::ChloDigamma, &[n.input(0)]))),
    one("Polygamma", |n| Ok(chlo(OpKind::ChloPolygamma, &n.b.broadcast_together([parameter(n, 0), n.input(1)])))),
    one("Zeta", |n| Ok(chlo(OpKind::ChloZeta, &n.b.broadcast_together([parameter(n, 0), n.input(1)])))),
    one("BesselI0e", |n| Ok(in_float32(n.input(0), bessel_i0e))),
    one("BesselI0", |n| Ok(in_float32(n.input(0), |x| bessel_i0e(x) * x.abs().exp()))),
    one("BesselI1e", |n| Ok(chlo(OpKind::ChloBesselI1e, &[n.input(0)]))),
    one("BesselI1", |n| Ok(in_float32(n.input(0), |x| chlo(OpKind::ChloBesselI1e, &[x]) * x.abs().exp()))),
    one("Ndtri", |n| Ok(in_float32(n.input(0), normal_quantile))),
    one("Igamma", |n| Ok(in_float32(n.input(1), |x| incomplete_gamma(n.input(0).convert(x.dtype()), x).0))),
    one("Igammac", |n| Ok(in_float32(n.input(1), |x| incomplete_gamma(n.input(0).convert(x.dtype()), x).1))),
    one("Betainc", |n| Ok(incomplete_beta(n.b.broadcast_together([parameter(n, 0), parameter(n, 1), n.input(2)])))),
];

/// An input to which TensorFlow gives no gradient.
fn parameter(n: Site, position: usize) -> Expr {
    n.input(position).without_gradient(Intent::Convention)
}

fn lgamma(x: Expr) -> Expr {
    chlo(OpKind::ChloLgamma, &[x])
}

/// Chebyshev coefficients of `exp(-x) I0(x)` up to 8, and of `sqrt(x)` times that beyond.
const I0_NEAR: [f64; 30] = [
    -4.4153416464793395e-18,
    3.3307945188222384e-17,
    -2.431279846547955e-16,
    1.715391285555133e-15,
    -1.1685332877993451e-14,
    7.676185498604936e-14,
    -4.856446783111929e-13,
    2.95505266312964e-12,
    -1.726826291441556e-11,
    9.675809035373237e-11,
    -5.189795601635263e-10,
    2.6598237246823866e-09,
    -1.300025009986248e-08,
    6.046995022541919e-08,
    -2.670793853940612e-07,
    1.1173875391201037e-06,
    -4.4167383584587505e-06,
    1.6448448070728896e-05,
    -5.754195010082104e-05,
    0.00018850288509584165,
    -0.0005763755745385824,
    0.0016394756169413357,
    -0.004324309995050576,
    0.010546460394594998,
    -0.02373741480589947,
    0.04930528423967071,
    -0.09490109704804764,
    0.17162090152220877,
    -0.3046826723431984,
    0.6767952744094761,
];
const I0_FAR: [f64; 25] = [
    -7.233180487874754e-18,
    -4.830504485944182e-18,
    4.46562142029676e-17,
    3.461222867697461e-17,
    -2.8276239805165836e-16,
    -3.425485619677219e-16,
    1.7725601330565263e-15,
    3.8116806693526224e-15,
    -9.554846698828307e-15,
    -4.150569347287222e-14,
    1.54008621752141e-14,
    3.8527783827421426e-13,
    7.180124451383666e-13,
    -1.7941785315068062e-12,
    -1.3215811840447713e-11,
    -3.1499165279632416e-11,
    1.1889147107846439e-11,
    4.94060238822497e-10,
    3.3962320257083865e-09,
    2.266668990498178e-08,
    2.0489185894690638e-07,
    2.8913705208347567e-06,
    6.889758346916825e-05,
    0.0033691164782556943,
    0.8044904110141088,
];

/// Only the terms that the type can tell from zero.
fn series<'a>(x: Expr<'a>, coefficients: &[f64]) -> Expr<'a> {
    let negligible = FloatFormat::of(x.dtype()).epsilon() / 100.0;
    chebyshev(x, &coefficients[coefficients.iter().take_while(|term| term.abs() < negligible).count()..])
}

fn bessel_i0e(x: Expr) -> Expr {
    let x = x.abs();
    x.le(8).select(series(x * 0.5 - 2, &I0_NEAR), series(32.0 / x - 2, &I0_FAR) * x.rsqrt())
}

/// Numerators and denominators of Wichura's algorithm AS 241, highest power first.
const QUANTILE_CENTRE: [[f64; 8]; 2] = [
    [
        2509.0809287301227,
        33430.57558358813,
        67265.7709270087,
        45921.95393154987,
        13731.69376550946,
        1971.5909503065513,
        133.14166789178438,
        3.3871328727963665,
    ],
    [
        5226.495278852854,
        28729.085735721943,
        39307.89580009271,
        21213.794301586597,
        5394.196021424751,
        687.1870074920579,
        42.31333070160091,
        1.0,
    ],
];
const QUANTILE_TAIL: [[f64; 8]; 2] = [
    [
        0.0007745450142783414,
        0.022723844989269184,
        0.2417807251774506,
        1.2704582524523684,
        3.6478483247632045,
        5.769497221460691,
        4.630337846156546,
        1.4234371107496835,
    ],
    [
        1.0507500716444169e-09,
        0.0005475938084995345,
        0.015198666563616457,
        0.14810397642748008,
        0.6897673349851,
        1.6763848301838038,
        2.053191626637759,
        1.0,
    ],
];
const QUANTILE_FAR_TAIL: [[f64; 8]; 2] = [
    [
        2.0103343992922881e-07,
        2.7115555687434876e-05,
        0.0012426609473880784,
        0.026532189526576124,
        0.29656057182850487,
        1.7848265399172913,
        5.463784911164114,
        6.657904643501103,
    ],
    [
        2.0442631033899397e-15,
        1.421511758316446e-07,
        1.8463183175100548e-05,
        0.0007868691311456133,
        0.014875361290850615,
        0.1369298809227358,
        0.599832206555888,
        1.0,
    ],
];

/// Going through `erfinv(2p - 1)` would lose every digit of a small `p`.
fn normal_quantile(p: Expr) -> Expr {
    fn ratio<'a>(x: Expr<'a>, [top, bottom]: [[f64; 8]; 2]) -> Expr<'a> {
        polynomial(x, &top) / polynomial(x, &bottom)
    }
    let offset = p - 0.5;
    let nearest_end = p.min(1.0 - p);
    let depth = (-nearest_end.log()).sqrt();
    let tail = depth.le(5).select(ratio(depth - 1.6, QUANTILE_TAIL), ratio(depth - 5, QUANTILE_FAR_TAIL));
    let tail = tail.replace_where(nearest_end.eq(0), f64::INFINITY) * offset.sign();
    offset.abs().le(0.425).select(offset * ratio(0.180625 - offset.square(), QUANTILE_CENTRE), tail)
}

/// Terms after which a series or a continued fraction is given up.
const MOST_TERMS: i64 = 2000;

loop_state! {
    /// A continued fraction, up to some term.
    struct Convergent {
        /// Of the next term.
        index,
        /// Whether the element's value still changes.
        is_open,
        value,
        /// The ratio of the last two numerators.
        upper,
        /// The inverse ratio of the last two denominators.
        lower,
    }
}

/// `first + a(1) / (b(1) + a(2) / (b(2) + ...))` by Lentz's method, for the elements where `wanted`.
fn continued_fraction<'a>(
    first: Expr<'a>,
    wanted: Expr<'a>,
    term: impl FnOnce(Expr<'a>) -> (Expr<'a>, Expr<'a>),
) -> Expr<'a> {
    let format = FloatFormat::of(first.dtype());
    let nonzero = |x: Expr<'a>| x.replace_where(x.abs().lt(format.min_normal().sqrt()), format.min_normal().sqrt());
    let start = Convergent {
        index: first.like(1),
        is_open: wanted,
        value: nonzero(first),
        upper: nonzero(first),
        lower: first.full_like(0),
    };
    let proceeds = |so_far: Convergent<'a>| so_far.index.lt(MOST_TERMS) & so_far.is_open.reduce_all(Reducer::Or);
    let add_term = |Convergent { index, is_open, value, upper, lower }: Convergent<'a>| {
        let (a, b) = term(index);
        let upper = nonzero(b + a / upper);
        let lower = 1.0 / nonzero(b + a * lower);
        let factor = upper * lower;
        let value = is_open.select(value * factor, value);
        Convergent { index: index + 1, is_open: is_open & (factor - 1).abs().gt(format.epsilon()), value, upper, lower }
    };
    first.b.while_loop(start, proceeds, add_term).value
}

/// The regularised lower and upper incomplete gamma functions.
fn incomplete_gamma<'a>(a: Expr<'a>, x: Expr<'a>) -> (Expr<'a>, Expr<'a>) {
    let [a, x] = a.b.broadcast_together([a, x]);
    let (lower, upper) = sum_incomplete_gamma(a, x.without_gradient(Intent::Exact));
    let density = || (power_as_logarithm(x.log(), a - 1) - x - lgamma(a)).exp();
    (
        lower.with_further_gradient(Intent::Exact, x, |gradient| gradient * density()),
        upper.with_further_gradient(Intent::Exact, x, |gradient| -gradient * density()),
    )
}

/// The logarithm of a power, from that of its base. Even 0 to the power of 0 is 1.
fn power_as_logarithm<'a>(logarithm: Expr<'a>, exponent: Expr<'a>) -> Expr<'a> {
    (logarithm * exponent).replace_where(exponent.eq(0), 0)
}

fn sum_incomplete_gamma<'a>(a: Expr<'a>, x: Expr<'a>) -> (Expr<'a>, Expr<'a>) {
    let is_valid = a.gt(0) & x.ge(0);
    let is_far = x.gt(a + 1);
    let front = (a * x.log() - x - lgamma(a)).exp();
    let epsilon = FloatFormat::of(x.dtype()).epsilon();
    let is_unfinished = |[index, term, sum]: [Expr<'a>; 3]| {
        index.lt(MOST_TERMS) & (is_valid & !is_far & term.gt(sum * epsilon)).reduce_all(Reducer::Or)
    };
    let [_, _, series] = x.b.while_loop([x.like(1), 1.0 / a, 1.0 / a], is_unfinished, |[index, term, sum]| {
        let term = term * x / (a + index);
        [index + 1, term, sum + term]
    });
    let fraction = continued_fraction(x + 1 - a, is_valid & is_far, |k| (k * (a - k), x + 1 - a + k * 2));
    let lower = front * series;
    let upper = (front / fraction).replace_where(x.eq(f64::INFINITY), 0);
    let lower_result = is_far.select(1.0 - upper, lower).replace_where(!is_valid, f64::NAN).replace_where(x.eq(0), 0);
    (lower_result, is_far.select(upper, 1.0 - lower).replace_where(!is_valid, f64::NAN))
}

fn incomplete_beta([a, b, x]: [Expr; 3]) -> Expr {
    sum_incomplete_beta([a, b, x]).with_gradient(Intent::Exact, x, |gradient| {
        let powers = power_as_logarithm(x.log(), a - 1) + power_as_logarithm((-x).log1p(), b - 1);
        gradient * (powers + lgamma(a + b) - lgamma(a) - lgamma(b)).exp()
    })
}

fn sum_incomplete_beta([a, b, x]: [Expr; 3]) -> Expr {
    let is_valid = a.gt(0) & b.gt(0) & x.ge(0) & x.le(1);
    // The fraction converges quickly only below the mean; above it, I(a, b, x) = 1 - I(b, a, 1 - x).
    let is_mirrored = x.gt((a + 1) / (a + b + 2));
    let (a, b, x) = (is_mirrored.select(b, a), is_mirrored.select(a, b), is_mirrored.select(1.0 - x, x));
    let fraction = continued_fraction(x.full_like(1), is_valid, |k| {
        let m = (k * 0.5).floor();
        let numerator = k.eq(m * 2).select(m * (b - m), -(a + m) * (a + b + m));
        (numerator * x / ((a + k - 1) * (a + k)), x.full_like(1))
    });
    let value = (a * x.log() + b * (-x).log1p() + lgamma(a + b) - lgamma(a) - lgamma(b)).exp() / (a * fraction);
    is_mirrored.select(1.0 - value, value).replace_where(!is_valid, f64::NAN)
}
