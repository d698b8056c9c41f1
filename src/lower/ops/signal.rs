//! Fourier transforms.

use super::common::*;
use crate::error::Term;
use crate::ir::OpKind;
use crate::ir::builder::Padding;
use crate::ir::views::{FftKind, Fourier};

const STATIC_LENGTHS: &str = "the transformed axes are static";

pub const RULES: &[Rule] = &[
    one("FFT FFT2D FFT3D", |n| complex(n, FftKind::Forward)).limits(STATIC_LENGTHS),
    one("IFFT IFFT2D IFFT3D", |n| complex(n, FftKind::Inverse)).limits(STATIC_LENGTHS),
    one("RFFT RFFT2D RFFT3D", |n| {
        let lengths = lengths(n)?;
        require_room(n, &lengths)?;
        real_transform(n.input(0), lengths)
    }),
    one("IRFFT IRFFT2D IRFFT3D", |n| {
        let lengths = lengths(n)?;
        let mut bins = lengths.clone();
        bins.iter_mut().rev().take(1).for_each(|last| *last = *last / 2 + 1);
        require_room(n, &bins)?;
        Ok(transform(fitted(n.input(0), &bins)?, FftKind::ToReal, lengths))
    }),
];

fn transform<'a>(x: Expr<'a>, kind: FftKind, lengths: Vec<i64>) -> Expr<'a> {
    x.b.op(OpKind::Fft, &[x], Fourier { kind, lengths }.attrs(), None)
}

/// The transform of the last axes of a real tensor, once they are cropped or padded to `lengths`.
pub fn real_transform(x: Expr, lengths: Vec<i64>) -> Result<Expr> {
    Ok(transform(fitted(x, &lengths)?, FftKind::FromReal, lengths))
}

fn transformed_rank(n: Site) -> i64 {
    if n.op.ends_with("3D") { 3 } else { 1 + i64::from(n.op.ends_with("2D")) }
}

fn lengths(n: Site) -> Result<Vec<i64>> {
    let lengths = n.const_ints(1)?;
    ensure!(lengths.len() as i64 == transformed_rank(n), "`fft_length` is {lengths:?}");
    Ok(lengths)
}

/// The kernel crops its input, and pads only an empty one.
fn require_room(n: Site, lengths: &[i64]) -> Result<()> {
    let x = n.input(0);
    for (size, &length) in x.shape()[x.axis(-(lengths.len() as i64))?..].iter().zip(lengths) {
        n.require_at_least(&size.if_zero(length, size), &length.into(), "an axis is shorter than `fft_length` needs")?;
    }
    Ok(())
}

fn complex<'a>(n: Site<'a>, kind: FftKind) -> Result<Expr<'a>> {
    let rank = transformed_rank(n);
    let lengths: Option<Vec<i64>> = n.input(0).shape()[n.input(0).axis(-rank)?..].iter().map(Dim::as_static).collect();
    let Some(lengths) = lengths else {
        return Err(
            error!(Unsupported, "a transformed axis is dynamic").hint(wording!["fix its size with ", Term::Shape])
        );
    };
    Ok(transform(n.input(0), kind, lengths))
}

/// Crops or zero-pads the last axes to `lengths`.
fn fitted<'a>(mut x: Expr<'a>, lengths: &[i64]) -> Result<Expr<'a>> {
    for (axis, &length) in (x.axis(-(lengths.len() as i64))?..).zip(lengths) {
        x = match x.dim(axis).at_least(&length.into()) {
            Some(true) => x.narrow(axis, 0, length),
            _ => x.pad_axis(0, axis, Padding::edges(0, -x.dim(axis) + length)),
        };
    }
    Ok(x)
}
