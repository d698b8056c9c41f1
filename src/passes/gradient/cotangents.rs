//! The cotangents that a backward pass over one region has gathered so far.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::Value;
use crate::ir::builder::{Expr, Reducer};

/// By the values of the function that is differentiated.
#[derive(Default)]
pub struct Cotangents<'b> {
    sums: FxHashMap<Value, Expr<'b>>,
    /// The values that a `select` may pass over. Where it does, their cotangent is 0, and they may be anything.
    pub masked: FxHashSet<Value>,
}

impl<'b> Cotangents<'b> {
    /// `primal` is what now stands for `value`.
    pub fn add(&mut self, value: Value, primal: Expr<'b>, gradient: Expr<'b>) {
        let gradient = shaped_like(primal, gradient);
        self.sums.entry(value).and_modify(|sum| *sum = *sum + gradient).or_insert(gradient);
    }

    pub fn has(&self, value: Value) -> bool {
        self.sums.contains_key(&value)
    }

    /// The sum so far, which starts anew.
    pub fn take(&mut self, value: Value, primal: Expr<'b>) -> Expr<'b> {
        self.sums.remove(&value).unwrap_or_else(|| primal.full_like(0))
    }
}

/// A gradient in the type of its value. Two symbols may stand for one size, and a scalar may have served every element.
fn shaped_like<'b>(primal: Expr<'b>, mut gradient: Expr<'b>) -> Expr<'b> {
    if primal.rank() == 0 {
        gradient = gradient.reduce_all(Reducer::Sum);
    }
    if !primal.dtype().is_complex() && gradient.dtype().is_complex() {
        gradient = gradient.real();
    }
    gradient.convert(primal.dtype()).reshape(&primal.shape())
}
