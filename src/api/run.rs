//! Running a model.

use std::collections::BTreeMap;

use super::report::{Calibration, Run, SamplesRun};
use super::{CalibrationOptions, Model, RunOptions, SamplesOptions, Selection, Session, SessionOptions, TensorSpec};
use crate::error::{Result, with_notes};
use crate::run;
use crate::tensor::Tensor;
use crate::threads::on_large_stack;

/// A Python script that records a signature's inputs, outputs and intermediates wherever TensorFlow is.
pub const RECORDER_SCRIPT: &str = include_str!("../../scripts/record.py");

impl Session {
    /// What a call takes, by key, with the cotangents if there are gradients.
    pub fn inputs(&self) -> BTreeMap<String, TensorSpec> {
        self.computation().inputs.iter().map(TensorSpec::of_port).collect()
    }

    /// What it gives, by key, but for the taps.
    pub fn outputs(&self) -> BTreeMap<String, TensorSpec> {
        self.computation().outputs.iter().map(TensorSpec::of_port).collect()
    }
}

impl Model {
    /// Prepares one computation for many calls.
    ///
    /// ```
    /// use tfinspect::{Model, Selection, SessionOptions, Tensor};
    ///
    /// let model = Model::open("fixtures/models/toolbox/model")?;
    /// let mut options = SessionOptions::default();
    /// options.keep_variables = true;
    /// let session = model.session(&Selection::new().signature("count"), &options)?;
    ///
    /// // Each call adds the sum of its input to a variable, which starts at 10.
    /// let x = Tensor::from_slice([2], &[1.0f32, 2.0])?;
    /// assert_eq!(session.run([("x", x.clone())])?["total"].to_vec::<f32>()?, [13.0]);
    /// assert_eq!(session.run([("x", x)])?["total"].to_vec::<f32>()?, [16.0]);
    /// # Ok::<(), tfinspect::Error>(())
    /// ```
    pub fn session(&self, selection: &Selection, options: &SessionOptions) -> Result<Session> {
        on_large_stack(|| Session::new(self.inner.select(selection)?, options))
    }

    /// Runs one computation once, on the CPU. For more calls, or for the notes, use [`Model::session`].
    ///
    /// Inputs and outputs go by key, and an input with a default may be left out.
    pub fn run<K: AsRef<str>>(
        &self,
        selection: &Selection,
        inputs: impl IntoIterator<Item = (K, Tensor)>,
    ) -> Result<BTreeMap<String, Tensor>> {
        self.session(selection, &SessionOptions::default())?.run(inputs)
    }

    /// Runs one computation on inputs from files or a seed, and saves, checks or times its outputs.
    pub fn evaluate(&self, selection: &Selection, options: &RunOptions) -> Result<Run> {
        let evaluate = || with_notes(|notes| run::evaluate(self.inner.select(selection)?, options, notes));
        let (run, notes) = on_large_stack(|| self.inner.checking_weights_ahead(evaluate))?;
        Ok(Run { notes, ..run })
    }

    /// Runs one computation on each example of some files, in batches, and saves the outputs of each.
    pub fn run_samples(&self, selection: &Selection, options: &SamplesOptions) -> Result<SamplesRun> {
        let (run, notes) =
            on_large_stack(|| with_notes(|notes| run::run_samples(self.inner.select(selection)?, options, notes)))?;
        Ok(SamplesRun { notes, ..run })
    }

    /// The range and histogram of a TensorFlow graph's inner tensors, over some samples.
    pub fn calibrate(&self, selection: &Selection, options: &CalibrationOptions) -> Result<Calibration> {
        let (calibration, notes) =
            on_large_stack(|| with_notes(|notes| run::calibrate(self.inner.select(selection)?, options, notes)))?;
        Ok(Calibration { notes, ..calibration })
    }
}
