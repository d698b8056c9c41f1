//! Choosing how each layer is quantized.

use super::ranges::Ranges;
use super::{LayerLoss, QuantizeMode, QuantizeOptions, is_skipped};
use crate::error::{Result, Term};
use crate::passes::quantize::{Grid, Layer, LayerKind, Method, Rounder, Spot, Style};

pub struct Chooser<'a> {
    pub options: &'a QuantizeOptions,
    pub style: Style,
    pub ranges: Option<&'a Ranges>,
    pub rounder: &'a mut Rounder,
}

#[derive(Default)]
pub struct Choices {
    /// Of the layers that are not skipped.
    pub spots: Vec<Spot>,
    /// The rows of the report: those of the spots, and then those of the skipped layers.
    pub layers: Vec<LayerLoss>,
}

/// Why a layer's method is not simply that of the mode.
type Remark = Option<&'static str>;

impl Chooser<'_> {
    pub fn choose(self, layers: &[Layer]) -> Result<Choices> {
        let (skipped, quantized): (Vec<_>, Vec<_>) = layers.iter().partition(|layer| is_skipped(layer, self.options));
        let mut choices = Choices::default();
        for (layer, stored) in quantized.iter().zip(self.rounder.round(&quantized)?) {
            let mut spot = Spot { layer: (*layer).clone(), stored, method: Method::Weights };
            let (method, remark) = self.method(&spot)?;
            spot.method = method;
            choices
                .layers
                .push(LayerLoss::of(&spot, remark.or(spot.stored.is_learnt.then_some("learnt weight ranges"))));
            choices.spots.push(spot);
        }
        choices.layers.extend(skipped.into_iter().map(LayerLoss::skipped));
        Ok(choices)
    }

    fn method(&self, spot: &Spot) -> Result<(Method, Remark)> {
        let layer = &spot.layer;
        let weights_only = |reason| Ok((Method::Weights, Some(reason)));
        if self.options.mode == QuantizeMode::Weights || layer.kind == LayerKind::Lookup {
            return Ok((Method::Weights, None));
        }
        if !spot.stored.fits_the_accumulator {
            return weights_only("its sums could overflow int32");
        }
        if !self.style.can_multiply(spot) {
            return weights_only("quantized types have no such product");
        }
        if let Some(grid) = layer.learnt_input {
            return Ok((
                Method::Static(grid),
                Some(if spot.stored.is_learnt { "learnt ranges" } else { "learnt input range" }),
            ));
        }
        if self.options.mode == QuantizeMode::Dynamic {
            return Ok((Method::Dynamic, None));
        }
        let Some(ranges) = self.ranges else {
            let error =
                error!(Usage, "static quantization needs samples, for the range of the input of `{}`", layer.name);
            let dynamic = Term::Quantize.set_to("dynamic");
            return Err(error.hint(wording!["give ", Term::Calibrate, " or ", Term::Ranges, ", or use ", dynamic]));
        };
        let Some(range) = ranges.of(layer)? else { return weights_only("no sample reached it") };
        match Grid::covering(range.min, range.max) {
            Some(grid) => Ok((Method::Static(grid), None)),
            None => weights_only("the range of its input is zero"),
        }
    }
}
