//! Running the float model over samples, for the range of each layer's input.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::ranges::Ranges;
use super::samples::Samples;
use super::statistics::Statistics;
use super::{Float, QuantizeOptions, is_skipped};
use crate::error::{Result, Term};
use crate::model::{Program, Runner};
use crate::passes::quantize::Layer;
use crate::tensor::Tensor;

/// A record for each point of observation, shared with the engine that fills them.
pub struct Records<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send + 'static> Records<T> {
    pub fn new(records: Vec<T>) -> Self {
        Self(Arc::new(Mutex::new(records)))
    }

    pub fn runner(&self, observe: fn(&mut T, &[Tensor])) -> Runner {
        let shared = Self(self.0.clone());
        Runner::observed_by(Arc::new(move |point, tensors| observe(&mut shared.lock()[point], tensors)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Skipped layers are calibrated too, so that saved ranges serve any choice of them.
pub fn calibrate(float: &Float, samples: &Samples, options: &QuantizeOptions) -> Result<Ranges> {
    let layers: Vec<&Layer> = float.layers.iter().filter(|layer| layer.needs_a_range()).collect();
    let program = Program::new(float.function.observing_inputs(&layers)?, &float.converted.original.entry);
    let records = Records::new(layers.iter().map(|_| Statistics::new(options.method)).collect());
    let mut runner = records.runner(|statistics, input| statistics.add(&input[0].pods()));

    let count = samples.for_each(&mut |inputs| {
        let outputs = runner.run(inputs, || Ok(program.clone()))?;
        for (layer, statistics) in layers.iter().zip(records.lock().iter_mut()) {
            statistics.end_sample();
            if !statistics.is_finite() && !is_skipped(layer, options) {
                let error = error!(Usage, "the input of `{}` has a NaN or an infinity, and so no range", layer.name);
                return Err(error.hint(wording!["drop the sample, or give ", Term::QuantizeSkip.set_to(&*layer.name)]));
            }
        }
        Ok(outputs)
    })?;

    let statistics = records.lock();
    let finite = layers.into_iter().zip(statistics.iter()).filter(|(_, statistics)| statistics.is_finite());
    Ok(Ranges::new(options.method, count, finite.map(|(layer, statistics)| (layer, statistics.range()))))
}
