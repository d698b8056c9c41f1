//! Running some samples as one batch, if that gives each example its own outputs.

use super::blame::takes_any_batch;
use super::dataset::{Place, Sample, with_shared};
use crate::error::Result;
use crate::lower::Extent;
use crate::model::Port;
use crate::tensor::Tensor;
use crate::verify::{Tolerance, compare_all};

/// What samples are run through: one model, or two side by side.
pub trait Callee: Sync {
    fn inputs(&self) -> &[Port];
    fn outputs(&self) -> &[Port];
    /// The name of its signature, if it is one.
    fn signature(&self) -> Option<&str>;
    /// `fed` has an entry for each input.
    fn call(&self, fed: Vec<Option<Tensor>>) -> Result<Vec<Tensor>>;
}

/// Some examples and their outputs.
pub struct Batch<'a> {
    /// What was given for each input.
    pub fed: Vec<Option<Tensor>>,
    /// In the callee's order.
    pub outputs: Vec<Tensor>,
    /// How many examples the first axis of each output is over. `None` for one example whose outputs have no such axis.
    pub rows: Option<usize>,
    /// Where each sample was read, and how many rows it has.
    places: Vec<(Place<'a>, usize)>,
}

impl Batch<'_> {
    pub fn examples(&self) -> usize {
        self.rows.unwrap_or(1)
    }

    /// The file, and the line or record, that one of the examples came from.
    pub fn place_of(&self, example: usize) -> Option<String> {
        let mut end = 0;
        let holds_it = |(_, rows): &&(Place, usize)| {
            end += rows;
            example < end
        };
        self.places.iter().find(holds_it).map(|(place, _)| place.to_string())
    }
}

pub struct BatchRunner<'a> {
    pub callee: &'a dyn Callee,
    /// The inputs that no sample gives.
    pub shared: Vec<Option<Tensor>>,
}

impl BatchRunner<'_> {
    /// One batch for all the samples, or else one for each.
    pub(super) fn run_all<'s>(&self, samples: &[Sample<'s>]) -> Result<Vec<Batch<'s>>> {
        let place = |sample: &Sample<'s>| (sample.place, self.rows_of(&sample.fed).unwrap_or(1));
        if samples.len() > 1
            && let Some(batch) = self.run_together(samples)
        {
            return Ok(vec![Batch { places: samples.iter().map(place).collect(), ..batch }]);
        }
        // This also finds the sample that a batch failed on.
        let alone = |sample: &Sample<'s>| {
            let batch = self.run(sample.fed.clone()).map_err(|error| error.context(sample.place))?;
            Ok(Batch { places: vec![place(sample)], ..batch })
        };
        samples.iter().map(alone).collect()
    }

    /// The size of the first axis, if the given inputs share one that can be over examples.
    pub(super) fn rows_of(&self, fed: &[Option<Tensor>]) -> Option<usize> {
        let given = self.callee.inputs().iter().zip(fed).filter_map(|(port, value)| Some((port, value.as_ref()?)));
        let mut sizes = given
            .map(|(port, value)| value.shape().first().copied().filter(|&size| size == 1 || takes_any_batch(port)));
        let first = sizes.next()??;
        sizes.all(|size| size == Some(first)).then_some(first)
    }

    pub(super) fn can_grow(&self, sample: &Sample) -> bool {
        self.callee.inputs().iter().zip(&sample.fed).all(|(port, value)| value.is_none() || takes_any_batch(port))
    }

    /// One call, with these inputs and the shared ones.
    pub fn run(&self, own: Vec<Option<Tensor>>) -> Result<Batch<'static>> {
        let rows = self.rows_of(&own);
        let outputs = self.callee.call(with_shared(own.clone(), &self.shared, self.callee.inputs())?)?;
        // A declared size that equals the batch's does so by chance.
        let is_over_examples = |(port, output): (&Port, &Tensor)| {
            let is_fixed = matches!(port.shape.as_deref(), Some([Extent::Fixed(2..), ..]));
            output.shape().first().copied() == rows && !is_fixed
        };
        let are_over_examples = self.callee.outputs().iter().zip(&outputs).all(is_over_examples);
        Ok(Batch { fed: own, outputs, rows: rows.filter(|_| are_over_examples), places: vec![] })
    }

    /// `None` if the batch fails, or if its outputs are not those of its examples.
    fn run_together(&self, samples: &[Sample]) -> Option<Batch<'static>> {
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
        let comparisons = compare_all(self.callee.outputs(), &in_batch, &expected, Tolerance::default());
        comparisons.iter().all(|comparison| comparison.matches).then_some(batch)
    }
}
