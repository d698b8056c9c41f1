//! Calling the library: without the GIL, and so that Ctrl-C stops it.

use std::cell::Cell;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;

use crate::messages::{exception, internal_error};

/// 0 for one on each core.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// The process in which the library was first called, and in which its shared workers therefore live.
static FIRST_PROCESS: LazyLock<u32> = LazyLock::new(std::process::id);

#[pyfunction]
pub fn set_threads(count: Option<NonZero<usize>>) {
    THREADS.store(count.map_or(0, NonZero::get), Relaxed);
}

/// Runs `work`, and turns its error, its panic or what a signal's handler raised meanwhile into an exception.
pub fn call<T: Send>(py: Python<'_>, work: impl FnOnce() -> tfinspect::Result<T> + Send) -> PyResult<T> {
    let threads = NonZero::new(THREADS.load(Relaxed));
    // A forked process has none of its parent's workers, and would wait for them forever.
    let needs_own_workers = threads.is_some() || std::process::id() != *FIRST_PROCESS;
    let (outcome, raised) = py.detach(|| {
        let raised = Rc::new(Cell::new(None));
        let kept = raised.clone();
        let should_stop =
            move || Python::attach(|py| py.check_signals()).map_err(|error| kept.set(Some(error))).is_err();
        let work = || if needs_own_workers { tfinspect::with_threads(threads, work)? } else { work() };
        (catch_unwind(AssertUnwindSafe(|| tfinspect::interruptible(should_stop, work))), raised.take())
    });
    match (outcome, raised) {
        (_, Some(raised)) => Err(raised),
        (Ok(result), None) => result.map_err(|error| exception(py, &error)),
        (Err(panic), None) => {
            let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(internal_error(py, cause.unwrap_or("a panic")))
        }
    }
}
