//! The complex functions whose textbook formulas overflow or lose digits.

use num_complex::Complex64 as C;

/// Smith's algorithm, which avoids squaring the divisor.
pub fn divide(x: C, y: C) -> C {
    if y.re == 0.0 && y.im == 0.0 {
        x * f64::INFINITY.copysign(y.re)
    } else if y.is_infinite() && x.is_finite() {
        C::new(0.0, 0.0)
    } else if y.re.abs() >= y.im.abs() {
        let ratio = y.im / y.re;
        C::new(x.re + x.im * ratio, x.im - x.re * ratio) / (y.re + y.im * ratio)
    } else {
        let ratio = y.re / y.im;
        C::new(x.re * ratio + x.im, x.im * ratio - x.re) / (y.re * ratio + y.im)
    }
}

pub fn sqrt(z: C) -> C {
    let root = (0.5 * z.re.abs() + 0.5 * z.norm()).sqrt();
    if z.im.is_infinite() {
        C::new(f64::INFINITY, z.im)
    } else if root == 0.0 {
        C::new(0.0, z.im)
    } else if z.re >= 0.0 {
        C::new(root, z.im / (2.0 * root))
    } else {
        C::new(z.im.abs() / (2.0 * root), root.copysign(z.im))
    }
}

pub fn exp(z: C) -> C {
    if z.im == 0.0 { C::new(z.re.exp(), z.im) } else { z.exp() }
}

pub fn exp_m1(z: C) -> C {
    let half_sine = (z.im / 2.0).sin();
    C::new(z.re.exp_m1() * z.im.cos() - 2.0 * half_sine * half_sine, exp(z).im)
}

pub fn ln_1p(z: C) -> C {
    if z.norm() < 0.5 {
        C::new(0.5 * (z.re * (2.0 + z.re) + z.im * z.im).ln_1p(), z.im.atan2(1.0 + z.re))
    } else {
        (z + 1.0).ln()
    }
}

pub fn tanh(z: C) -> C {
    // Beyond this, the real part rounds to 1 and `sinh` may overflow.
    const SATURATED: f64 = 22.0;
    let (sine, cosine) = z.im.sin_cos();
    if z.re.abs() > SATURATED {
        return C::new(z.re.signum(), 4.0 * sine * cosine * (-2.0 * z.re.abs()).exp());
    }
    let sinh = z.re.sinh();
    C::new(sinh * z.re.cosh(), sine * cosine) / (sinh * sinh + cosine * cosine)
}

pub fn tan(z: C) -> C {
    let turned = tanh(C::new(-z.im, z.re));
    C::new(turned.im, -turned.re)
}

pub fn power(base: C, exponent: C) -> C {
    if exponent == C::ZERO || base == C::ONE {
        C::ONE
    } else if base == C::ZERO && exponent.re > 0.0 {
        C::ZERO
    } else {
        exp(exponent * base.ln())
    }
}

pub fn atan2(y: C, x: C) -> C {
    -C::I * divide(x + C::I * y, sqrt(x * x + y * y)).ln()
}

pub fn sign(z: C) -> C {
    if z == C::ZERO { z } else { z / z.norm() }
}
