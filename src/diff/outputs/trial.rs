//! Running one signature of both models, over samples or once.

use std::num::NonZero;

use super::agreement::Tally;
use super::runner::Runner;
use crate::diff::DiffInputs;
use crate::diff::both::Both;
use crate::error::{Error, ErrorKind, Note, Result};
use crate::run::{Batch, BatchRunner, Callee, files_at, run_in_batches};
use crate::tensor::Tensor;
use crate::verify::{self, Tolerance};

/// Two models' activations must fit at once, and a larger batch gains little.
const BATCH_SIZE: NonZero<usize> = NonZero::new(64).unwrap();

/// Why a signature was not run.
pub enum Obstacle {
    /// The feeds or the samples cannot be read as its inputs.
    Misfit(Error),
    /// A sample cannot be read, though those before it could.
    BadSample(Error),
    /// A model cannot run, or rejects its inputs.
    Refusal(Error),
}

/// What the run of a signature showed.
#[derive(Default)]
pub struct Trial {
    /// For each common output.
    pub tallies: Vec<Tally>,
    /// For each, the inputs on which it differs most.
    pub worst_inputs: Vec<Option<Vec<Option<Tensor>>>>,
    pub is_over_samples: bool,
    /// A description of each input that was made up.
    pub random_inputs: Vec<String>,
    pub notes: Vec<Note>,
    examples: usize,
}

impl Trial {
    pub fn run(runner: &Runner, given: &DiffInputs, tolerance: Tolerance) -> Result<Self, Obstacle> {
        let shared = match &given.feeds[..] {
            [] => vec![None; runner.inputs().len()],
            feeds => verify::read_inputs(feeds, runner.inputs(), runner.signature()).map_err(Obstacle::Misfit)?,
        };
        let mut trial = Self {
            tallies: runner.keys().map(|_| Tally::default()).collect(),
            worst_inputs: runner.keys().map(|_| None).collect(),
            is_over_samples: !given.samples.is_empty(),
            ..Self::default()
        };
        let refusal = |error: Error| match error.kind() {
            ErrorKind::Usage if given.is_from_files() => Obstacle::Misfit(error),
            _ => Obstacle::Refusal(error),
        };
        if !trial.is_over_samples {
            let once = BatchRunner { callee: runner, shared: vec![None; shared.len()] };
            let batch = once.run(shared).map_err(refusal)?;
            trial.add(runner, &batch, &once.shared, tolerance).map_err(refusal)?;
            return Ok(trial);
        }
        let files = given
            .samples
            .iter()
            .map(|path| files_at(path))
            .collect::<Result<Vec<_>>>()
            .map_err(Obstacle::Misfit)?
            .concat();
        let batches = BatchRunner { callee: runner, shared };
        let mut is_from_a_call = false;
        let mut take = |batch: Result<Batch>| {
            batch
                .and_then(|batch| trial.add(runner, &batch, &batches.shared, tolerance))
                .inspect_err(|_| is_from_a_call = true)
        };
        match run_in_batches(&batches, &files, given.batch_size.unwrap_or(BATCH_SIZE), true, &mut take) {
            Err(error) if is_from_a_call && trial.examples > 0 => Err(Obstacle::Refusal(error)),
            Err(error) if is_from_a_call => Err(refusal(error)),
            Err(error) if trial.examples > 0 => Err(Obstacle::BadSample(error)),
            Err(error) => Err(Obstacle::Misfit(error)),
            Ok(_) if trial.examples == 0 => {
                Err(Obstacle::Misfit(error!(Usage, "there is no example").in_file(&given.samples[0])))
            }
            Ok(note) => Ok(Self { notes: Vec::from_iter(note), ..trial }),
        }
    }

    fn add(&mut self, runner: &Runner, batch: &Batch, shared: &[Option<Tensor>], tolerance: Tolerance) -> Result<()> {
        let row_of =
            |tensor: &Tensor, row: usize| if batch.rows.is_some() { tensor.rows(row..row + 1) } else { tensor.clone() };
        let inputs_of = |row: Option<usize>| -> Vec<_> {
            let own = |tensor: &Tensor| row.map_or(tensor.clone(), |row| row_of(tensor, row));
            batch.fed.iter().zip(shared).map(|(fed, shared)| fed.as_ref().map(own).or(shared.clone())).collect()
        };
        if self.examples == 0 {
            self.random_inputs = runner.random_inputs(&inputs_of(None))?;
        }
        let (old, new) = batch.outputs.split_at(self.tallies.len());
        for (output, tally) in self.tallies.iter_mut().enumerate() {
            let whole = Both { old: &old[output], new: &new[output] };
            // Inputs that were all made up do not say how many examples they are, so the outputs' first axis does.
            let first_axes = whole.map(|tensor| tensor.shape().first().copied().filter(|_| tensor.shape().len() > 1));
            let made_up_rows = first_axes.old.filter(|&rows| rows > 0 && first_axes.agree() && !self.is_over_samples);
            let rows = batch.rows.filter(|&rows| rows > 0 || self.is_over_samples).or(made_up_rows);
            for row in 0..rows.unwrap_or(1) {
                let tensors = whole.map(|tensor| rows.map_or(tensor.clone(), |_| tensor.rows(row..row + 1)));
                if tally.add(tensors.as_ref(), tolerance, || batch.place_of(row).unwrap_or_default()) {
                    self.worst_inputs[output] = Some(inputs_of(self.is_over_samples.then_some(row)));
                }
            }
        }
        self.examples += batch.examples();
        Ok(())
    }
}
