//! Running some samples as one batch, if that gives each example its own outputs.

use super::Session;
use super::blame::takes_any_batch;
use super::dataset::{Sample, with_shared};
use crate::error::Result;
use crate::lower::Extent;
use crate::model::Port;
use crate::tensor::Tensor;
use crate::verify::{Tolerance, compare_all};

/// The outputs of some examples, in the computation's order.
pub struct Batch {
    pub outputs: Vec<Tensor>,
    /// How many examples the first axis of each output is over. `None` for one example whose outputs have no such axis.
    pub rows: Option<usize>,
}

impl Batch {
    pub fn examples(&self) -> usize {
        self.rows.unwrap_or(1)
    }
}

pub struct BatchRunner<'a> {
    pub session: &'a Session,
    /// The inputs that no sample gives.
    pub shared: Vec<Option<Tensor>>,
    pub seed: Option<u64>,
}

impl BatchRunner<'_> {
    /// One batch for all the samples, or else one for each.
    pub fn run_all(&self, samples: &[Sample]) -> Result<Vec<Batch>> {
        if samples.len() > 1
            && let Some(batch) = self.run_together(samples)
        {
            return Ok(vec![batch]);
        }
        // This also finds the sample that a batch failed on.
        samples.iter().map(|sample| self.run(sample.fed.clone()).map_err(|error| error.context(sample.place))).collect()
    }

    /// The size of the first axis, if the given inputs share one that can be over examples.
    pub fn rows_of(&self, fed: &[Option<Tensor>]) -> Option<usize> {
        let given =
            self.session.computation().inputs.iter().zip(fed).filter_map(|(port, value)| Some((port, value.as_ref()?)));
        let mut sizes = given
            .map(|(port, value)| value.shape().first().copied().filter(|&size| size == 1 || takes_any_batch(port)));
        let first = sizes.next()??;
        sizes.all(|size| size == Some(first)).then_some(first)
    }

    pub fn can_grow(&self, sample: &Sample) -> bool {
        self.session
            .computation()
            .inputs
            .iter()
            .zip(&sample.fed)
            .all(|(port, value)| value.is_none() || takes_any_batch(port))
    }

    fn run(&self, own: Vec<Option<Tensor>>) -> Result<Batch> {
        let rows = self.rows_of(&own);
        let fed = with_shared(own, &self.shared, &self.session.computation().inputs)?;
        let outputs = self.session.call(&self.session.complete(fed, self.seed)?)?.outputs;
        // A declared size that equals the batch's does so by chance.
        let is_over_examples = |(port, output): (&Port, &Tensor)| {
            let is_fixed = matches!(port.shape.as_deref(), Some([Extent::Fixed(2..), ..]));
            output.shape().first().copied() == rows && !is_fixed
        };
        let are_over_examples = self.session.computation().outputs.iter().zip(&outputs).all(is_over_examples);
        Ok(Batch { rows: rows.filter(|_| are_over_examples), outputs })
    }

    /// `None` if the batch fails, or if its outputs are not those of its examples.
    fn run_together(&self, samples: &[Sample]) -> Option<Batch> {
        let stacked = |(position, first): (usize, &Option<Tensor>)| {
            let first = first.as_ref()?;
            let parts = || samples.iter().filter_map(|sample| sample.fed[position].as_ref());
            let shape = [&[parts().map(|part| part.shape()[0]).sum()], &first.shape()[1..]].concat();
            Tensor::joined(first.dtype(), shape, parts()).ok()
        };
        let batch = self
            .run(samples[0].fed.iter().enumerate().map(stacked).collect())
            .ok()
            .filter(|batch| batch.rows.is_some())?;
        // The last, since whatever accumulates along a batch leaves the first as it is.
        let alone = self.run(samples.last()?.fed.clone()).ok()?;
        let own_rows = batch.rows? - alone.rows?..batch.rows?;
        let in_batch: Vec<Tensor> = batch.outputs.iter().map(|output| output.rows(own_rows.clone())).collect();
        let expected: Vec<Option<Tensor>> = alone.outputs.into_iter().map(Some).collect();
        let comparisons = compare_all(&self.session.computation().outputs, &in_batch, &expected, Tolerance::default());
        comparisons.iter().all(|comparison| comparison.matches).then_some(batch)
    }
}
