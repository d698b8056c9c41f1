//! Running samples in batches, and dividing the outputs among their examples again.

use std::num::NonZero;

use super::Session;
use super::blame::takes_any_batch;
use super::dataset::{Sample, with_shared};
use crate::error::{Note, Result};
use crate::lower::Extent;
use crate::model::Port;
use crate::tensor::Tensor;
use crate::verify::{Tolerance, compare_all};

/// A batch ends early once its inputs have this many bytes.
const MOST_BATCH_BYTES: usize = 64 << 20;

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

pub struct Batcher<'a> {
    pub session: &'a Session,
    /// The inputs that no sample gives.
    pub shared: Vec<Option<Tensor>>,
    pub seed: Option<u64>,
    pub size: NonZero<usize>,
    pub notes: Vec<Note>,
    pending: Vec<Sample<'a>>,
    pending_rows: usize,
    pending_bytes: usize,
}

impl<'a> Batcher<'a> {
    pub fn new(session: &'a Session, shared: Vec<Option<Tensor>>, seed: Option<u64>, size: NonZero<usize>) -> Self {
        let notes = vec![];
        Self { session, shared, seed, size, notes, pending: vec![], pending_rows: 0, pending_bytes: 0 }
    }

    /// Adds a sample, and hands `take` the outputs of those that then run, in order.
    pub fn add(&mut self, sample: Sample<'a>, take: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        let rows = self.rows_of(&sample.fed).filter(|_| self.can_grow(&sample));
        let fits = |(own, other): (&Option<Tensor>, &Option<Tensor>)| {
            own.as_ref().map(|own| own.shape().get(1..)) == other.as_ref().map(|other| other.shape().get(1..))
        };
        if rows.is_none() || self.pending.first().is_some_and(|first| !sample.fed.iter().zip(&first.fed).all(fits)) {
            self.flush(take)?;
        }
        self.pending_rows += rows.unwrap_or(0).max(1);
        self.pending_bytes += sample.fed.iter().flatten().map(Tensor::content_bytes).sum::<usize>();
        self.pending.push(sample);
        if rows.is_none() || self.pending_rows >= self.size.get() || self.pending_bytes >= MOST_BATCH_BYTES {
            self.flush(take)?;
        }
        Ok(())
    }

    /// Runs the samples that are left.
    pub fn flush(&mut self, take: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        let samples = std::mem::take(&mut self.pending);
        self.pending_rows = 0;
        self.pending_bytes = 0;
        if samples.len() > 1
            && let Some(batch) = self.run_together(&samples)
        {
            return take(batch);
        }
        // This also finds the sample that a batch failed on.
        for sample in &samples {
            take(self.run(sample.fed.clone()).map_err(|error| error.context(sample.place))?)?;
        }
        if samples.len() > 1 {
            self.size = NonZero::<usize>::MIN;
            self.notes.push("the samples ran one by one, as a batch does not give each example's own outputs".into());
        }
        Ok(())
    }

    /// The size of the first axis, if the given inputs share one that can be over examples.
    fn rows_of(&self, fed: &[Option<Tensor>]) -> Option<usize> {
        let given =
            self.session.computation().inputs.iter().zip(fed).filter_map(|(port, value)| Some((port, value.as_ref()?)));
        let mut sizes = given
            .map(|(port, value)| value.shape().first().copied().filter(|&size| size == 1 || takes_any_batch(port)));
        let first = sizes.next()??;
        sizes.all(|size| size == Some(first)).then_some(first)
    }

    fn can_grow(&self, sample: &Sample) -> bool {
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
