//! What quantizing saved, and what it cost.

use std::io::Write;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::measure::Measurement;
use super::ranges::Ranges;
use super::{Float, QuantizeMode};
use crate::error::Result;
use crate::ir::Module;
use crate::passes::quantize::{Layer, LayerKind, Method, Spot};
use crate::verify::Loss;

/// How one signature was quantized. An error is the norm of the difference over that of the float values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Quantization {
    /// The signature or function; `None` for a cut or a bare graph.
    pub signature: Option<String>,
    /// What was asked for.
    pub mode: QuantizeMode,
    /// The size of all the constants before.
    pub float_bytes: u64,
    /// And after, with their scales.
    pub quantized_bytes: u64,
    /// How many the outputs and the layers were measured on.
    pub examples: usize,
    /// Whether those are the examples that the ranges came from. Others may lose more.
    pub is_on_calibration: bool,
    /// Empty without samples.
    pub outputs: Vec<OutputLoss>,
    /// Those that lose most come first.
    pub layers: Vec<LayerLoss>,
    #[serde(skip)]
    pub(crate) ranges: Option<Ranges>,
}

/// How an output of the quantized model compares with the float model's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutputLoss {
    /// The output's key.
    pub key: String,
    /// Over all the samples. For integers it is the share that differ. It is infinite, and `null` in JSON, if only one
    /// model gave a NaN or if their shapes differ, and `None` if there was no number to compare.
    pub error: Option<f64>,
    /// The share of the rows along the last axis whose greatest float is at the same place, if there are such rows.
    pub top1_agreement: Option<f64>,
}

/// One product, convolution or lookup.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LayerLoss {
    /// That of its node.
    pub name: String,
    /// `product`, `convolution` or `lookup`.
    pub kind: &'static str,
    /// The name of its weights.
    pub weights: Option<String>,
    /// Their number.
    pub elements: usize,
    /// How it was quantized; `None` if it was skipped.
    pub mode: Option<QuantizeMode>,
    /// Why that is not what was asked for, or where its ranges came from.
    pub remark: Option<&'static str>,
    /// What its input is clipped to, if that is fixed.
    pub input_range: Option<[f32; 2]>,
    /// Of its weights.
    pub weight_error: f64,
    /// Of its output over the samples, when its input is the float model's.
    pub error: Option<f64>,
}

/// Constants that share their bytes are written once.
fn constant_bytes(module: &Module) -> u64 {
    let mut distinct = FxHashSet::default();
    for function in &module.functions {
        function
            .body
            .walk(&mut |op| distinct.extend(op.as_constant().map(|value| value.data.as_bytes().as_ptr_range())));
    }
    distinct.into_iter().map(|bytes| (bytes.end.addr() - bytes.start.addr()) as u64).sum()
}

pub(super) fn write_json(value: &impl Serialize, out: &mut dyn Write) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value).map_err(std::io::Error::from)?;
    Ok(writeln!(out)?)
}

impl Quantization {
    pub(super) fn unmeasured(
        float: &Float,
        mode: QuantizeMode,
        quantized: &Module,
        layers: Vec<LayerLoss>,
        ranges: Option<Ranges>,
    ) -> Self {
        Self {
            signature: float.computation.name.clone(),
            mode,
            float_bytes: constant_bytes(&float.function.module),
            quantized_bytes: constant_bytes(quantized),
            examples: 0,
            is_on_calibration: false,
            outputs: vec![],
            layers,
            ranges,
        }
    }

    pub(super) fn add(&mut self, measurement: Measurement) {
        self.examples = measurement.examples;
        self.is_on_calibration = measurement.is_on_calibration;
        self.outputs = measurement.outputs;
        self.layers.iter_mut().zip(measurement.spots).for_each(|(layer, error)| layer.error = error);
    }

    pub(super) fn rank_layers(&mut self) {
        let loss = |layer: &LayerLoss| layer.error.unwrap_or(layer.weight_error);
        self.layers.sort_by(|a, b| loss(b).total_cmp(&loss(a)));
    }

    pub(crate) fn write_all(reports: &[Self], out: &mut dyn Write) -> Result<()> {
        #[derive(Serialize)]
        struct Document<'a> {
            signatures: &'a [Quantization],
        }
        write_json(&Document { signatures: reports }, out)
    }
}

impl OutputLoss {
    pub(super) fn new(key: String, loss: &Loss) -> Self {
        Self { key, error: loss.error(), top1_agreement: loss.top1_agreement() }
    }
}

impl LayerLoss {
    pub(super) fn skipped(layer: &Layer) -> Self {
        Self {
            name: layer.name.clone(),
            kind: match layer.kind {
                LayerKind::Product { .. } => "product",
                LayerKind::Convolution => "convolution",
                LayerKind::Lookup => "lookup",
            },
            weights: layer.weights.name.clone(),
            elements: layer.weights.values.len(),
            mode: None,
            remark: Some("skipped"),
            input_range: None,
            weight_error: 0.0,
            error: None,
        }
    }

    pub(super) fn of(spot: &Spot, remark: Option<&'static str>) -> Self {
        let (mode, input_range) = match spot.method {
            Method::Weights => (QuantizeMode::Weights, None),
            Method::Dynamic => (QuantizeMode::Dynamic, None),
            Method::Static(grid) => (QuantizeMode::Static, Some([grid.value(grid.least), grid.value(grid.most)])),
        };
        Self { mode: Some(mode), remark, input_range, weight_error: spot.stored.error, ..Self::skipped(&spot.layer) }
    }
}
