//! Telling the caller how far long work has come.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

/// What is being done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Turning the model into the IR.
    Importing,
    /// Computing outputs.
    Running {
        /// The steps of the plan that are finished.
        done: usize,
        /// All of them; 0 while that is not known.
        steps: usize,
    },
    /// Running samples.
    Sampling {
        /// So far.
        examples: usize,
    },
    /// Writing a file.
    Writing {
        /// So far, before compression; 0 if they are not counted.
        bytes: u64,
    },
    /// Running what was written.
    Verifying,
    /// Only handing over the result is left, which may write to standard output.
    Finishing,
}

/// A function that is told of [`Progress`], often, so it should be quick. The default tells nobody.
#[derive(Clone, Default)]
pub struct Watcher(Option<Arc<dyn Fn(Progress) + Send + Sync>>);

impl Watcher {
    /// Calls `listener` on the thread that does the work.
    pub fn new(listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub(crate) fn tell(&self, progress: Progress) {
        if let Some(listener) = &self.0 {
            listener(progress);
        }
    }

    /// A writer that tells how many bytes have passed.
    pub(crate) fn counting<'a>(&'a self, out: &'a mut dyn Write) -> impl Write + 'a {
        Counting { watcher: self, out, bytes: 0 }
    }
}

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Watcher")
    }
}

struct Counting<'a> {
    watcher: &'a Watcher,
    out: &'a mut dyn Write,
    bytes: u64,
}

impl Write for Counting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        /// A large tensor is written in parts, so that the count moves meanwhile.
        const MOST_AT_ONCE: usize = 64 << 20;
        crate::interrupt::checkpoint();
        let written = self.out.write(&bytes[..bytes.len().min(MOST_AT_ONCE)])?;
        self.bytes += written as u64;
        self.watcher.tell(Progress::Writing { bytes: self.bytes });
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
