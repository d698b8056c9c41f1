//! A line of progress on a terminal, for work that turns out to take long.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const QUIET_PERIOD: Duration = Duration::from_millis(750);
const REDRAW_PERIOD: Duration = Duration::from_millis(100);

/// Shows until it is dropped, and then leaves nothing on the screen.
pub struct Progress {
    bar: ProgressBar,
    /// Dropping the sender stops the thread that draws.
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// `template` is `indicatif`'s. Nothing is drawn unless standard error is a terminal.
    pub fn start(bar: ProgressBar, template: &str) -> Self {
        if !io::stderr().is_terminal() {
            return Self { bar, painter: None };
        }
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let ((stop, stopped), drawn) = (mpsc::channel(), bar.clone());
        let paint = move || {
            if stopped.recv_timeout(QUIET_PERIOD) == Err(RecvTimeoutError::Timeout) {
                drawn.set_draw_target(ProgressDrawTarget::stderr());
                while stopped.recv_timeout(REDRAW_PERIOD) == Err(RecvTimeoutError::Timeout) {
                    drawn.tick();
                }
                drawn.finish_and_clear();
            }
        };
        Self { bar, painter: thread::Builder::new().spawn(paint).ok().map(|painter| (stop, painter)) }
    }

    /// For work whose extent is not known.
    pub fn spinner(doing: &str) -> Self {
        Self::start(ProgressBar::hidden(), &format!("{{spinner}} {doing} ({{elapsed}})"))
    }

    pub fn writing() -> Self {
        Self::start(ProgressBar::hidden(), "{spinner} writing: {bytes} at {bytes_per_sec}")
    }

    /// A writer that counts its bytes.
    pub fn counting<'a>(&'a self, out: &'a mut dyn Write) -> impl Write + 'a {
        Counting { bar: &self.bar, out }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, painter)) = self.painter.take() {
            drop(stop);
            let _only_cosmetic = painter.join();
        }
    }
}

struct Counting<'a> {
    bar: &'a ProgressBar,
    out: &'a mut dyn Write,
}

impl Write for Counting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        /// A large tensor is written in parts, so that the count moves meanwhile.
        const MOST_AT_ONCE: usize = 64 << 20;
        let written = self.out.write(&bytes[..bytes.len().min(MOST_AT_ONCE)])?;
        self.bar.inc(written as u64);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
