//! Gathering a stream of samples into batches, and handing on their outputs in order.

use std::collections::VecDeque;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rayon::{ScopeFifo, Yield};

use super::batch::{Batch, BatchRunner};
use super::dataset::{Sample, for_each_sample};
use crate::error::{Note, Result};
use crate::tensor::Tensor;

/// A batch ends early once its inputs have this many bytes.
const MOST_BATCH_BYTES: usize = 64 << 20;
/// Batches this quick run side by side: their kernels are too small to share the cores, and they take little memory.
const QUICK: Duration = Duration::from_millis(50);

/// Hands `take` the outputs of all the samples in the files, or why a call failed. Only one batch runs at a time unless
/// `may_overlap`.
pub fn run_in_batches<'a>(
    runner: &'a BatchRunner<'a>,
    files: &'a [PathBuf],
    size: NonZero<usize>,
    may_overlap: bool,
    take: &mut dyn FnMut(Result<Batch<'a>>) -> Result<()>,
) -> Result<Option<Note>> {
    rayon::in_place_scope_fifo(|scope| {
        let mut batcher = Batcher {
            runner,
            scope,
            take,
            size: size.get(),
            may_overlap,
            pending: Pending::default(),
            running: VecDeque::new(),
            was_quick: false,
            note: None,
        };
        for file in files {
            for_each_sample(file, runner.callee.inputs(), runner.callee.signature(), &mut |sample| {
                batcher.add(sample)
            })?;
        }
        batcher.start_pending()?;
        while !batcher.running.is_empty() {
            batcher.finish_oldest()?;
        }
        Ok(batcher.note)
    })
}

#[derive(Default)]
struct Pending<'a> {
    samples: Vec<Sample<'a>>,
    rows: usize,
    bytes: usize,
}

struct Batcher<'a, 's> {
    runner: &'a BatchRunner<'a>,
    scope: &'s ScopeFifo<'a>,
    take: &'s mut dyn FnMut(Result<Batch<'a>>) -> Result<()>,
    size: usize,
    may_overlap: bool,
    pending: Pending<'a>,
    /// Each gives its outputs, and the time that it took.
    running: VecDeque<Receiver<(Result<Vec<Batch<'a>>>, Duration)>>,
    was_quick: bool,
    note: Option<Note>,
}

impl<'a> Batcher<'a, '_> {
    fn add(&mut self, sample: Sample<'a>) -> Result<()> {
        let rows = self.runner.rows_of(&sample.fed).filter(|_| self.runner.can_grow(&sample));
        let fits = |(own, other): (&Option<Tensor>, &Option<Tensor>)| {
            own.as_ref().map(|own| own.shape().get(1..)) == other.as_ref().map(|other| other.shape().get(1..))
        };
        let first = self.pending.samples.first();
        if rows.is_none() || first.is_some_and(|first| !sample.fed.iter().zip(&first.fed).all(fits)) {
            self.start_pending()?;
        }
        self.pending.rows += rows.unwrap_or(0).max(1);
        self.pending.bytes += sample.fed.iter().flatten().map(Tensor::content_bytes).sum::<usize>();
        self.pending.samples.push(sample);
        if rows.is_none() || self.pending.rows >= self.size || self.pending.bytes >= MOST_BATCH_BYTES {
            self.start_pending()?;
        }
        Ok(())
    }

    fn start_pending(&mut self) -> Result<()> {
        let samples = std::mem::take(&mut self.pending).samples;
        if samples.is_empty() {
            return Ok(());
        }
        // One more than there are workers, so that none waits for the reader.
        while self.running.len() > if self.may_overlap && self.was_quick { rayon::current_num_threads() } else { 0 } {
            self.finish_oldest()?;
        }
        let (sender, receiver) = channel();
        let runner = self.runner;
        self.scope.spawn_fifo(move |_| {
            let start = Instant::now();
            // Nobody listens once an earlier batch has failed.
            sender.send((runner.run_all(&samples), start.elapsed())).ok();
        });
        self.running.push_back(receiver);
        Ok(())
    }

    fn finish_oldest(&mut self) -> Result<()> {
        let Some(receiver) = self.running.pop_front() else { return Ok(()) };
        // This thread may be the pool's only worker, so it works while there is work.
        let finished = loop {
            match receiver.try_recv() {
                Ok(finished) => break Ok(finished),
                Err(_) if rayon::yield_now() == Some(Yield::Executed) => {}
                Err(_) => break receiver.recv(),
            }
        };
        let (batches, time) = finished.map_err(|_| error!(Internal, "a batch did not finish"))?;
        let batches = match batches {
            Ok(batches) => batches,
            Err(error) => return (self.take)(Err(error)),
        };
        self.was_quick = time < QUICK;
        if batches.len() > 1 {
            self.size = 1;
            self.note = Some("the samples ran one by one, as a batch does not give each example's own outputs".into());
        }
        batches.into_iter().map(Ok).try_for_each(&mut *self.take)
    }
}
