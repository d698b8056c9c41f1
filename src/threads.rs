//! The threads that work runs on.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use rayon::ThreadPoolBuilder;

use crate::error::{Error, Result};
use crate::interrupt;
use crate::limits::{MAX_THREADS, READING_STACK_BYTES, STACK_BYTES};

thread_local!(static HAS_LARGE_STACK: Cell<bool> = const { Cell::new(false) });

/// Parsers and interpreters recurse as deep as the limits allow, which a caller's stack may not hold.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if HAS_LARGE_STACK.get() {
        return work();
    }
    if rayon::current_thread_index().is_none() {
        return on_new_thread(work);
    }
    // The caller is a worker of a rayon pool. If all of them wait here, none is left for our parallel loops.
    let threads = rayon::current_num_threads();
    on_new_thread(|| {
        let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        let pool = pool.start_handler(|_| HAS_LARGE_STACK.set(true)).build();
        pool.map_err(|cause| Error::no_thread(cause, STACK_BYTES))?.install(work)
    })
}

/// For parallel loops that parse modules, which the stacks of rayon's own workers may not hold.
pub fn with_reading_stacks<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let threads = rayon::current_num_threads();
    // A worker of another pool that waited here would take on further jobs, each of which may start a pool too.
    on_reading_stack(|| {
        let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(READING_STACK_BYTES).build();
        pool.map_err(|cause| Error::no_thread(cause, READING_STACK_BYTES))?.install(work)
    })
}

/// Runs `work`, whose calls into this library then compute on at most so many threads: by default, one for each core.
///
/// `work` itself runs on one of them, which saves a hand-over for each parallel kernel. Without this function, calls
/// use rayon's global pool. Wrap a program's work in it once, rather than each call.
pub fn with_threads<T: Send>(threads: Option<NonZero<usize>>, work: impl FnOnce() -> T + Send) -> Result<T> {
    let threads = threads.or(thread::available_parallelism().ok()).map_or(1, NonZero::get).min(MAX_THREADS);
    on_new_thread(|| {
        let pool = ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build();
        let _pool = pool.map_err(|cause| error!(Usage, "cannot start {threads} threads: {cause}"))?;
        Ok(work())
    })
}

/// For work that only reads a model. Two such threads fit under a limit on memory that has no room for two large stacks.
pub fn on_reading_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    on_stack_of(READING_STACK_BYTES, work)
}

fn on_new_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    on_stack_of(STACK_BYTES, work)
}

fn on_stack_of<T: Send>(stack_bytes: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let mut outcome = None;
    run_to_its_end(stack_bytes, Box::new(|| outcome = Some(work())))?;
    outcome.unwrap_or_else(|| bail!(Internal, "a thread ended without a result"))
}

/// Not generic, so that starting a thread is compiled once.
fn run_to_its_end(stack_bytes: usize, work: Box<dyn FnOnce() + Send + '_>) -> Result<()> {
    let signal = interrupt::signal();
    let is_watched = signal.is_some();
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, move || {
            let _until_it_ends = working;
            HAS_LARGE_STACK.set(stack_bytes == STACK_BYTES);
            signal.into_iter().for_each(interrupt::follow);
            work();
        });
        let worker = worker.map_err(|cause| Error::no_thread(cause, stack_bytes))?;
        // Only this thread may ask the caller whether to stop.
        while is_watched && ended.recv_timeout(interrupt::PERIOD) == Err(RecvTimeoutError::Timeout) {
            interrupt::is_wanted();
        }
        worker.join().map_err(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interruption_reaches_the_thread_that_was_started_for_the_work() {
        let endless = || -> Result<()> {
            loop {
                interrupt::checkpoint();
                thread::yield_now();
            }
        };
        let error = interrupt::interruptible(|| true, || on_large_stack(endless)).unwrap_err();
        assert_eq!(error.kind(), crate::error::ErrorKind::Interrupted);
    }
}
