//! A run over many examples, in memory that does not grow with their number.

use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::batch::{Batch, BatchRunner, Callee};
use super::batches::run_in_batches;
use super::dataset::files_at;
use super::{OutputSample, Session, SessionOptions};
use crate::error::{Note, Result};
use crate::model::{Computation, Port};
use crate::progress::{Progress, Watcher};
use crate::source::{Output, extension};
use crate::tensor::Tensor;
use crate::tensor::files::{Values, write_json_lines};
use crate::verify;

/// What [`crate::Model::run_samples`] does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SamplesOptions {
    /// The engine and its limits. Its watcher is told of each batch.
    pub session: SessionOptions,
    /// Files of JSON Lines with one instance each, TFRecord files, feeds, or folders of those.
    pub samples: Vec<PathBuf>,
    /// The inputs that all samples share.
    pub feeds: Vec<Values>,
    /// Make up the inputs that are not fed, from this seed.
    pub random_seed: Option<u64>,
    /// The examples that run at once, 1024 by default.
    pub batch_size: NonZero<usize>,
    /// Write a line of JSON for each example to this file, which appears whole or not at all.
    pub output: Option<PathBuf>,
}

impl Default for SamplesOptions {
    fn default() -> Self {
        const BATCH_SIZE: NonZero<usize> = NonZero::new(1024).unwrap();
        let session = SessionOptions::default();
        Self { session, samples: vec![], feeds: vec![], random_seed: None, batch_size: BATCH_SIZE, output: None }
    }
}

/// What a run over samples gave.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SamplesRun {
    /// How many were run.
    pub examples: usize,
    /// From the first sample to the last, with reading and writing.
    pub seconds: f64,
    /// Those of the first batch.
    pub outputs: Vec<OutputSample>,
    /// Where the run departs from the model.
    #[serde(skip)]
    pub notes: Vec<Note>,
}

/// A session, and the seed of the inputs that are not fed.
struct Seeded<'a> {
    session: &'a Session,
    seed: Option<u64>,
}

impl Callee for Seeded<'_> {
    fn inputs(&self) -> &[Port] {
        &self.session.computation().inputs
    }

    fn outputs(&self) -> &[Port] {
        &self.session.computation().outputs
    }

    fn signature(&self) -> Option<&str> {
        self.session.computation().signature()
    }

    fn call(&self, fed: Vec<Option<Tensor>>) -> Result<Vec<Tensor>> {
        Ok(self.session.call(&self.session.complete(fed, self.seed)?)?.outputs)
    }
}

/// The report's own `notes` are left empty.
pub fn run_samples(computation: Computation, options: &SamplesOptions, notes: &mut Vec<Note>) -> Result<SamplesRun> {
    options.session.refuse_gradients()?;
    let files = options.samples.iter().map(|path| files_at(path)).collect::<Result<Vec<_>>>()?.concat();
    let mut output =
        options.output.as_deref().map(|path| options.start_output(path, &files, &computation)).transpose()?;
    // Progress is counted in examples, and not in the steps of each batch.
    let session =
        Session::new(computation, &SessionOptions { watcher: Watcher::default(), ..options.session.clone() })?;
    let shared = verify::read_inputs(&options.feeds, &session.computation().inputs, session.computation().signature())?;
    let runner = BatchRunner { callee: &Seeded { session: &session, seed: options.random_seed }, shared };

    let start = Instant::now();
    let mut report = SamplesRun::default();
    let mut run_all = |mut out: Option<&mut dyn Write>| {
        let ports = &session.computation().outputs;
        let mut take = |batch: Result<Batch>| {
            let batch = batch?;
            if report.examples == 0 {
                report.outputs = ports.iter().zip(&batch.outputs).map(OutputSample::new).collect();
            }
            report.examples += batch.examples();
            options.session.watcher.tell(Progress::Sampling { examples: report.examples });
            let named: Vec<(&str, &Tensor)> = ports.iter().map(|port| port.key.as_str()).zip(&batch.outputs).collect();
            out.as_deref_mut().map_or(Ok(()), |out| write_json_lines(&named, batch.rows, out))
        };
        // A limit on memory is for one call.
        let may_overlap = options.session.max_memory.is_none();
        notes.extend(run_in_batches(&runner, &files, options.batch_size, may_overlap, &mut take)?);
        Ok(())
    };
    let outcome = match &mut output {
        Some(output) => output.write(|out| run_all(Some(out))),
        None => run_all(None),
    };
    notes.extend(session.notes());
    outcome?;
    if report.examples == 0 {
        return Err(error!(Usage, "there is no example").in_file(options.samples.first().cloned().unwrap_or_default()));
    }
    options.session.watcher.tell(Progress::Finishing);
    output.map_or(Ok(()), Output::commit)?;
    Ok(SamplesRun { seconds: start.elapsed().as_secs_f64(), ..report })
}

impl SamplesOptions {
    fn start_output(&self, path: &Path, samples: &[PathBuf], computation: &Computation) -> Result<Output> {
        if ["npz", "npy", "safetensors", "json"].contains(&&*extension(path)) {
            return Err(error!(Usage, "the outputs of samples are lines of JSON")
                .in_file(path)
                .hint("end the name in .jsonl"));
        }
        let mut inputs: Vec<&Path> = self.feeds.iter().flat_map(Values::paths).collect();
        inputs.extend(samples.iter().chain([&computation.model.path]).map(PathBuf::as_path));
        Output::create(path, &inputs)
    }
}
