//! Rounding a layer's weights to `i8`, with a grid for each channel.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_128;

use super::layers::Weights;
use super::{Grid, Layer};
use crate::error::{Result, Term};
use crate::tensor::strided::Layout;
use crate::tensor::{DType, Tensor};

/// Weights on a learnt grid come back from it to within this relative error, which the rounding of `f32` explains.
const MOST_LEARNT_ERROR: f64 = 1e-5;

/// A layer's weights, times the gain of its tail, as integers.
pub struct Stored {
    pub(super) levels: Tensor,
    /// For each channel.
    pub(super) grids: Vec<Grid>,
    /// The grids' scales, in the shape of the channels.
    pub(super) scales: Tensor,
    /// For each channel, the sum of its levels less their zero point.
    pub(super) sums: Vec<i64>,
    /// Whether an `i32` holds a channel's product with any levels less their zero point.
    pub fits_the_accumulator: bool,
    pub is_learnt: bool,
    /// The norm of what rounding changed, over that of the weights.
    pub error: f64,
}

/// Rounds equal weights once, so that layers and signatures go on sharing them.
#[derive(Default)]
pub struct Rounder {
    /// Let the scales vary along one axis only, as those of a quantized type do.
    has_one_axis: bool,
    known: FxHashMap<Identity, Arc<Stored>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    digest: u128,
    dtype: DType,
    shape: Vec<usize>,
    channel_axes: Vec<usize>,
    gain_bits: Vec<u64>,
    is_learnt: bool,
}

impl Rounder {
    pub fn new(has_one_axis: bool) -> Self {
        Self { has_one_axis, ..Self::default() }
    }

    pub fn round(&mut self, layers: &[&Layer]) -> Result<Vec<Arc<Stored>>> {
        let identities: Vec<Identity> = layers.par_iter().map(|layer| Identity::of(layer)).collect();
        let mut seen = FxHashSet::default();
        let mut new = Vec::from_iter(identities.iter().zip(layers));
        new.retain(|&(identity, _)| !self.known.contains_key(identity) && seen.insert(identity));
        let round = |layer: &Layer| {
            let floats = Floats::of(layer)?;
            Ok(floats.on_learnt_grids().unwrap_or_else(|| floats.on_symmetric_grids(self.has_one_axis)))
        };
        let rounded: Vec<Result<Stored>> = new.par_iter().with_max_len(1).map(|(_, layer)| round(layer)).collect();
        for ((identity, _), stored) in new.into_iter().zip(rounded) {
            self.known.insert(identity.clone(), Arc::new(stored?));
        }
        Ok(identities.iter().map(|identity| self.known[identity].clone()).collect())
    }
}

impl Identity {
    fn of(layer: &Layer) -> Self {
        let Weights { values, channels, learnt, .. } = &layer.weights;
        Self {
            digest: xxh3_128(values.as_bytes()),
            dtype: values.dtype(),
            shape: values.shape().to_vec(),
            channel_axes: channels.own.clone(),
            gain_bits: layer.tail.gain.iter().flatten().map(|gain| gain.to_bits()).collect(),
            is_learnt: learnt.is_some(),
        }
    }
}

/// Finite weights, with the gain multiplied in.
struct Floats<'a> {
    weights: &'a Weights,
    values: Vec<f32>,
    channel_shape: Vec<usize>,
}

impl<'a> Floats<'a> {
    fn of(layer: &'a Layer) -> Result<Self> {
        let weights = &layer.weights;
        let mut values: Vec<f32> = match weights.values.dtype() {
            DType::F32 => weights.values.pods().into_owned(),
            _ => weights.values.to_floats().into_iter().map(|value| value as f32).collect(),
        };
        if let Some(gain) = &layer.tail.gain {
            for (value, channel) in values.iter_mut().zip(channel_of_each(weights)) {
                *value = (f64::from(*value) * gain[channel]) as f32;
            }
        }
        if !values.iter().all(|value| value.is_finite()) {
            let error = error!(Unsupported, "the weights of `{}` hold a NaN or an infinity", layer.name);
            return Err(
                error.hint(wording!["leave the layer as floats with ", Term::QuantizeSkip.set_to(&*layer.name)])
            );
        }
        Ok(Self { weights, values, channel_shape: weights.channel_shape() })
    }

    /// `None` unless the model has a grid for each channel, and the weights lie on it.
    fn on_learnt_grids(&self) -> Option<Stored> {
        let learnt = self.weights.learnt.as_ref()?;
        let firsts = Layout::dense(self.weights.values.shape()).select(&self.weights.channels.own);
        let stored = self.on(firsts.positions(&self.channel_shape).map(|first| learnt.grid_at(first)).collect());
        (stored.error <= MOST_LEARNT_ERROR).then_some(Stored { is_learnt: true, ..stored })
    }

    fn on_symmetric_grids(&self, has_one_axis: bool) -> Stored {
        let count = self.channel_shape.iter().product();
        let mut magnitudes = vec![0f32; count];
        for (value, channel) in self.values.iter().zip(channel_of_each(self.weights)) {
            magnitudes[channel] = magnitudes[channel].max(value.abs());
        }
        let distinct = self.channel_shape.last().copied().filter(|_| has_one_axis).unwrap_or(count);
        let shared = |first: usize| magnitudes[first..].iter().step_by(distinct).copied().fold(0.0, f32::max);
        let grids: Vec<Grid> = (0..distinct).map(|first| Grid::symmetric(shared(first))).collect();
        self.on(grids.repeat(count / distinct))
    }

    fn on(&self, grids: Vec<Grid>) -> Stored {
        let mut levels = Vec::with_capacity(self.values.len());
        let mut sums = vec![0; grids.len()];
        let mut absolute_sums = vec![0; grids.len()];
        let mut squares = 0.0;
        let mut squared_errors = 0.0;
        for (&value, channel) in self.values.iter().zip(channel_of_each(self.weights)) {
            let grid = grids[channel];
            let level = grid.level(value);
            let centred = i64::from(level) - i64::from(grid.zero_point);
            levels.push(level);
            sums[channel] += centred;
            absolute_sums[channel] += centred.abs();
            squares += f64::from(value).powi(2);
            squared_errors += f64::from(grid.value(level) - value).powi(2);
        }
        let scales: Vec<f32> = grids.iter().map(|grid| grid.scale).collect();
        Stored {
            levels: Tensor::from_pods(DType::I8, self.weights.values.shape(), levels),
            scales: Tensor::from_pods(DType::F32, &self.channel_shape[..], scales),
            grids,
            sums,
            fits_the_accumulator: absolute_sums.iter().all(|sum| sum * Grid::STEPS as i64 <= i32::MAX.into()),
            is_learnt: false,
            error: if squared_errors == 0.0 { 0.0 } else { (squared_errors / squares).sqrt() },
        }
    }
}

/// The channel of each weight, in row-major order.
fn channel_of_each(weights: &Weights) -> impl Iterator<Item = usize> {
    let mut strides = vec![0; weights.values.shape().len()];
    for (&axis, stride) in weights.channels.own.iter().zip(Layout::dense(&weights.channel_shape()).strides) {
        strides[axis] = stride;
    }
    Layout { offset: 0, strides }.positions(weights.values.shape())
}

impl Stored {
    pub fn has_zero_points(&self) -> bool {
        self.grids.iter().any(|grid| grid.zero_point != 0)
    }
}
