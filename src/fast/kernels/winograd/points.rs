//! Evaluation at the six points, and interpolation from them, along one axis.

use super::{SIDE, WINDOW};
use crate::fast::simd::Vector;

/// The points are 0, ±A, ±B and infinity. These round less than the usual 1 and 2.
const A: f32 = 0.625;
const B: f32 = 1.5;
pub const POINTS: usize = 6;

/// The polynomial at each point, over the product of that point's distances from the others.
#[inline(always)]
pub fn evaluate_filter<V: Vector>([g0, g1, g2]: [V; WINDOW]) -> [V; POINTS] {
    let (even_a, even_b) = (g2.mul_add(V::of(A * A), g0), g2.mul_add(V::of(B * B), g0));
    let over_a = V::of(1.0 / (2.0 * A * A * (A * A - B * B)));
    let over_b = V::of(1.0 / (2.0 * B * B * (B * B - A * A)));
    [
        g0.mul(V::of(1.0 / (A * A * B * B))),
        g1.mul_add(V::of(A), even_a).mul(over_a),
        g1.mul_add(V::of(-A), even_a).mul(over_a),
        g1.mul_add(V::of(B), even_b).mul(over_b),
        g1.mul_add(V::of(-B), even_b).mul(over_b),
        g2,
    ]
}

/// For each point, the inputs weighted by the coefficients of the polynomial that is zero at all the others.
#[inline(always)]
pub fn evaluate_input<V: Vector>([d0, d1, d2, d3, d4, d5]: [V; POINTS]) -> [V; POINTS] {
    let (product, less_sum) = (V::of(A * A * B * B), V::of(-(A * A + B * B)));
    let (even_a, odd_a) = (d2.mul_add(V::of(-B * B), d4), d1.mul_add(V::of(-B * B), d3));
    let (even_b, odd_b) = (d2.mul_add(V::of(-A * A), d4), d1.mul_add(V::of(-A * A), d3));
    [
        d0.mul_add(product, d2.mul_add(less_sum, d4)),
        odd_a.mul_add(V::of(A), even_a),
        odd_a.mul_add(V::of(-A), even_a),
        odd_b.mul_add(V::of(B), even_b),
        odd_b.mul_add(V::of(-B), even_b),
        d1.mul_add(product, d3.mul_add(less_sum, d5)),
    ]
}

/// Result `i` is the sum of the products, each times its point to the power of `i`.
#[inline(always)]
pub fn interpolate<V: Vector>([m0, m1, m2, m3, m4, m5]: [V; POINTS]) -> [V; SIDE] {
    let (even_a, odd_a, even_b, odd_b) = (m1.add(m2), m1.sub(m2), m3.add(m4), m3.sub(m4));
    [
        m0.add(even_a).add(even_b),
        odd_b.mul_add(V::of(B), odd_a.mul(V::of(A))),
        even_b.mul_add(V::of(B * B), even_a.mul(V::of(A * A))),
        odd_b.mul_add(V::of(B * B * B), odd_a.mul_add(V::of(A * A * A), m5)),
    ]
}
