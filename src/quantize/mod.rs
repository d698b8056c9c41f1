//! Quantizing a model after training: choosing how for each layer, calibrating, and measuring what it cost.

mod calibration;
mod choice;
mod measure;
mod options;
mod ranges;
mod report;
mod samples;
mod statistics;

pub use options::{CalibrationMethod, QuantizeMode, QuantizeOptions};
pub use report::{LayerLoss, OutputLoss, Quantization};

use crate::error::{Note, Result, Term, choices};
use crate::inspect::matches;
use crate::model::{Computation, Converted, Program};
use crate::passes::Destination;
use crate::passes::quantize::{FloatFunction, LEAST_ELEMENTS, Layer, Rounder, Style, find_layers};
use crate::progress::Watcher;
use choice::Chooser;
use ranges::Ranges;
use samples::Samples;

/// What is kept beside a quantized module.
pub struct Quantized {
    pub report: Quantization,
    /// Those that the report is about.
    samples: Option<Samples>,
}

/// A computation with its layers found.
struct Float<'a> {
    computation: &'a Computation,
    function: FloatFunction,
    converted: Converted,
    layers: Vec<Layer>,
}

/// Converts the computations, which go on sharing their weights.
pub fn quantize(
    computations: &[Computation],
    options: &QuantizeOptions,
    watcher: &Watcher,
) -> Result<Vec<(Converted, Quantized)>> {
    options.refuse_conflicts(computations.len())?;
    let floats: Vec<Float> = computations.iter().map(Float::of).collect::<Result<_>>()?;
    let layers: Vec<&Layer> = floats.iter().flat_map(|float| &float.layers).collect();
    refuse_idle_requests(&layers, options)?;
    let mut rounder = Rounder::new(options.quantized_types);
    floats.into_iter().map(|float| float.quantized(options, &mut rounder, watcher)).collect()
}

fn is_named_by(layer: &Layer, pattern: &str) -> bool {
    matches(pattern, &layer.name) || layer.weights.name.as_ref().is_some_and(|name| matches(pattern, name))
}

fn is_skipped(layer: &Layer, options: &QuantizeOptions) -> bool {
    options.skip.iter().any(|pattern| is_named_by(layer, pattern))
}

/// A pattern that skips nothing is a slip, and a module without integers must not pass for a quantized one.
fn refuse_idle_requests(layers: &[&Layer], options: &QuantizeOptions) -> Result<()> {
    if layers.is_empty() {
        let error = error!(Unsupported, "no product, convolution or lookup has {LEAST_ELEMENTS} float weights or more");
        return Err(error.hint(wording!["there is nothing to gain: drop ", Term::Quantize]));
    }
    if let Some(pattern) = options.skip.iter().find(|pattern| !layers.iter().any(|layer| is_named_by(layer, pattern))) {
        let names = layers.iter().map(|layer| layer.name.as_str());
        return Err(error!(Usage, "there is no layer `{pattern}` to skip").hint(choices(pattern, names)));
    }
    if layers.iter().all(|layer| is_skipped(layer, options)) {
        return Err(error!(Usage, "every layer is skipped").hint(wording!["narrow ", Term::QuantizeSkip]));
    }
    Ok(())
}

impl<'a> Float<'a> {
    fn of(computation: &'a Computation) -> Result<Self> {
        let (function, converted) = computation.float_function()?;
        Ok(Self { layers: find_layers(&function)?, computation, function, converted })
    }

    fn quantized(
        self,
        options: &QuantizeOptions,
        rounder: &mut Rounder,
        watcher: &Watcher,
    ) -> Result<(Converted, Quantized)> {
        let calibration = Samples::open(&options.calibration, &self, watcher)?;
        let own_samples = Samples::open(&options.samples, &self, watcher)?;
        let mut notes = vec![];
        let ranges = self.ranges(calibration.as_ref(), options, &mut notes)?;

        let form = self.computation.form;
        let destination = Destination { consumer: form.consumer, keeps_composites: form.composites };
        let style = Style { destination: Some(destination), has_quantized_types: options.quantized_types };
        let choices = Chooser { options, style, ranges: ranges.as_ref(), rounder }.choose(&self.layers)?;
        let rewritten = self.function.quantized(&choices.spots, style)?;

        let mut report = Quantization::unmeasured(&self, options.mode, &rewritten.module, choices.layers, ranges);
        let samples = own_samples.or(calibration.map(Samples::of_the_calibration));
        if let Some(samples) = &samples {
            report.add(measure::measure(&self, &choices.spots, samples)?);
        }
        report.rank_layers();

        notes.extend(rewritten.notes);
        let program = Program::new(rewritten.module, &self.converted.program.entry);
        let converted = Converted { program, notes: [self.converted.notes, notes].concat(), ..self.converted };
        Ok((converted, Quantized { report, samples }))
    }

    fn ranges(
        &self,
        calibration: Option<&Samples>,
        options: &QuantizeOptions,
        notes: &mut Vec<Note>,
    ) -> Result<Option<Ranges>> {
        if let Some(path) = &options.ranges {
            let ranges = Ranges::read(path)?;
            notes.extend(ranges.staleness(&self.layers));
            return Ok(Some(ranges));
        }
        calibration.map(|samples| calibration::calibrate(self, samples, options)).transpose()
    }
}
