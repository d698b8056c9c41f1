//! Running the quantized model beside the float one.

use super::calibration::Records;
use super::samples::{Call, Samples};
use super::{Float, OutputLoss, Quantized};
use crate::error::Result;
use crate::model::{Converted, Program, Runner};
use crate::passes::quantize::{Spot, Style};
use crate::tensor::Tensor;
use crate::text::plural;
use crate::verify::{Loss, Squares, Trial};

pub struct Measurement {
    pub examples: usize,
    pub is_on_calibration: bool,
    pub outputs: Vec<OutputLoss>,
    /// For each spot that ran, the error that it makes of the float model's own input to it.
    pub spots: Vec<Option<f64>>,
}

/// The number of the examples, and the loss of each output over them.
fn losses(samples: &Samples, float: Call, quantized: Call) -> Result<(usize, Vec<Loss>)> {
    let mut losses = vec![];
    let count = samples.for_each(&mut |inputs| {
        let wanted = float(inputs)?;
        let got = quantized(inputs).map_err(|error| error.context("running the quantized module"))?;
        if got.len() != wanted.len() {
            bail!(Internal, "the quantized module has {} results, not {}", got.len(), wanted.len());
        }
        losses.resize_with(wanted.len(), Loss::default);
        losses.iter_mut().zip(got.iter().zip(&wanted)).for_each(|(loss, (got, wanted))| loss.add(got, wanted));
        Ok(wanted)
    })?;
    Ok((count, losses))
}

pub fn measure(float: &Float, spots: &[Spot], samples: &Samples) -> Result<Measurement> {
    let original = &float.converted.original;
    let comparing = Program::new(float.function.comparing_layers(spots)?, &original.entry);
    let records = Records::new(vec![Squares::default(); spots.len()]);
    let mut float_runner = records.runner(|squares, outputs| {
        let (wanted, got) = (outputs[0].pods::<f32>(), outputs[1].pods::<f32>());
        got.iter().zip(wanted.iter()).for_each(|(&got, &wanted)| squares.add(got.into(), wanted.into()));
    });
    let quantized = Program::new(float.function.quantized(spots, Style::default())?.module, &original.entry);
    let mut runner = Runner::default();

    let (count, losses) =
        losses(samples, &mut |inputs| float_runner.run(inputs, || Ok(comparing.clone())), &mut |inputs| {
            runner.run(inputs, || Ok(quantized.clone()))
        })?;
    let outputs = original.ports()?.1.into_iter().zip(&losses).map(|(port, loss)| OutputLoss::new(port.key, loss));
    let spots = records.lock().iter().map(Squares::relative_error).collect();
    Ok(Measurement {
        examples: count,
        is_on_calibration: samples.are_of_the_calibration,
        outputs: outputs.collect(),
        spots,
    })
}

impl Quantized {
    /// Holds what was written against the float model, over all the samples if there are any.
    pub fn trial(&self, converted: &Converted, written: Call, max_error: f64) -> Result<Option<Trial>> {
        let Some(samples) = &self.samples else { return Ok(None) };
        let mut runner = Runner::default();
        let float = &mut |inputs: &[Tensor]| runner.run(inputs, || Ok(converted.original.clone()));
        let (count, losses) = losses(samples, float, written)?;
        let outputs = converted.original.ports()?.1;
        Ok(Some(Trial {
            inputs: format!(
                "on {}",
                plural(count, if samples.are_of_the_calibration { "calibration example" } else { "example" })
            ),
            recorded: None,
            comparisons: outputs.iter().zip(losses).map(|(port, loss)| loss.comparison(&port.key, max_error)).collect(),
            uncompared: vec![],
        }))
    }
}
