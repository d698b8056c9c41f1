//! Stopping work that its caller no longer wants.
//!
//! The work unwinds. An error would not do: many places take one for a refusal, go on in another way, and keep the result.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::error::Result;

/// How often the caller is asked.
pub const PERIOD: Duration = Duration::from_millis(100);

thread_local!(static WATCH: RefCell<Option<Rc<Watch>>> = const { RefCell::new(None) });

/// What the work unwinds with.
struct Interruption;

/// Tells the threads that are started for some work that it is to stop.
#[derive(Clone, Default)]
pub struct Signal(Arc<AtomicBool>);

struct Watch {
    signal: Signal,
    /// Only on the caller's own thread.
    should_stop: Option<Box<dyn Fn() -> bool>>,
    last_asked: Cell<Instant>,
}

/// Runs `work`, whose calls into this library end early once `should_stop` says so, with [`crate::ErrorKind::Interrupted`].
///
/// `should_stop` is called on this thread, about ten times a second. Importing, running and writing stop at their next
/// op; reading a file or hashing its weights is finished first. An output that was not finished does not appear, and a
/// model or a session stays usable. This unwinds, so it does not suit a program that is built with `panic = "abort"`.
///
/// ```
/// use std::time::{Duration, Instant};
/// use tfinspect::{Model, Selection, interruptible};
///
/// let model = Model::open("fixtures/models/keras_mlp/model")?;
/// let deadline = Instant::now() + Duration::from_secs(600);
/// let module = interruptible(move || Instant::now() > deadline, || model.convert(&Selection::new()))?;
/// # Ok::<(), tfinspect::Error>(())
/// ```
pub fn interruptible<T>(should_stop: impl Fn() -> bool + 'static, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let signal = Signal::default();
    let outer = WATCH.replace(Some(Watch::new(signal.clone(), Some(Box::new(should_stop)))));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    WATCH.set(outer);
    match outcome {
        Err(payload) if !payload.is::<Interruption>() => resume_unwind(payload),
        Ok(result) if !signal.0.load(Relaxed) => result,
        _ => bail!(Interrupted, "the work was interrupted"),
    }
}

impl Watch {
    fn new(signal: Signal, should_stop: Option<Box<dyn Fn() -> bool>>) -> Rc<Self> {
        Rc::new(Self { signal, should_stop, last_asked: Cell::new(Instant::now()) })
    }
}

/// Whether the work of this thread is to stop. Asks the caller, if that is due.
pub fn is_wanted() -> bool {
    // The caller's function may call this library again, so nothing stays borrowed.
    let Some(watch) = WATCH.with_borrow(Clone::clone) else { return false };
    if let Some(should_stop) = &watch.should_stop
        && !watch.signal.0.load(Relaxed)
        && watch.last_asked.get().elapsed() >= PERIOD
    {
        watch.signal.0.store(should_stop(), Relaxed);
        watch.last_asked.set(Instant::now());
    }
    watch.signal.0.load(Relaxed)
}

/// A place at which work may stop. No lock may be held.
pub fn checkpoint() {
    if is_wanted() {
        resume_unwind(Box::new(Interruption));
    }
}

/// That of this thread's work, for a thread that it starts.
pub fn signal() -> Option<Signal> {
    WATCH.with_borrow(|watch| watch.as_ref().map(|watch| watch.signal.clone()))
}

/// Makes a new thread stop at its checkpoints once the signal is given.
pub fn follow(signal: Signal) {
    WATCH.set(Some(Watch::new(signal, None)));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    fn endless() -> Result<()> {
        loop {
            checkpoint();
            std::thread::yield_now();
        }
    }

    #[test]
    fn work_stops_at_a_checkpoint() {
        assert_eq!(interruptible(|| true, endless).unwrap_err().kind(), ErrorKind::Interrupted);
        assert!(!is_wanted());
    }

    #[test]
    fn a_panic_is_no_interruption() {
        assert!(catch_unwind(|| interruptible::<()>(|| false, || panic!("a fault"))).is_err());
    }
}
