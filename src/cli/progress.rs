//! A line of progress on a terminal, for work that turns out to take long.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::api::{Progress, Watcher, text};

const QUIET_PERIOD: Duration = Duration::from_millis(750);
const REDRAW_PERIOD: Duration = Duration::from_millis(100);

/// Shows until the work is finishing or this is dropped, and then leaves nothing on the screen.
pub struct ProgressLine(Option<Arc<Shared>>);

/// The work only leaves its latest word here, and a thread of our own draws it.
struct Shared {
    bar: ProgressBar,
    latest: Mutex<Progress>,
}

impl Shared {
    fn latest(&self) -> MutexGuard<'_, Progress> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, progress: Progress) {
        let mut latest = self.latest();
        *latest = progress;
        if progress == Progress::Finishing {
            self.bar.finish_and_clear();
        }
    }

    /// Gives whether the work goes on. The lock is held meanwhile, so that nothing is drawn after the end.
    fn draw(&self) -> bool {
        let latest = self.latest();
        let doing = match *latest {
            Progress::Importing => "importing".to_owned(),
            Progress::Running { steps: 0, .. } => "running".to_owned(),
            Progress::Running { done, steps } => format!("running: {}% of the steps", 100 * done / steps),
            Progress::Sampling { examples } => format!("running: {}", text::plural(examples, "example")),
            Progress::Writing { bytes: 0 } => "writing".to_owned(),
            Progress::Writing { bytes } => format!("writing: {}", text::bytes(bytes)),
            Progress::Verifying => "verifying".to_owned(),
            _ => return false,
        };
        if self.bar.is_hidden() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_message(doing);
        self.bar.tick();
        true
    }
}

impl ProgressLine {
    /// Nothing is drawn unless standard error is a terminal.
    pub fn start() -> Self {
        if !io::stderr().is_terminal() {
            return Self(None);
        }
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
        let bar = ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let shared = Arc::new(Shared { bar, latest: Mutex::new(Progress::Importing) });
        let drawn = shared.clone();
        let _only_cosmetic = thread::Builder::new().spawn(move || {
            thread::sleep(QUIET_PERIOD);
            while drawn.draw() {
                thread::sleep(REDRAW_PERIOD);
            }
        });
        Self(Some(shared))
    }

    pub fn watcher(&self) -> Watcher {
        self.0.clone().map_or_else(Watcher::default, |shared| Watcher::new(move |progress| shared.record(progress)))
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if let Some(shared) = &self.0 {
            shared.record(Progress::Finishing);
        }
    }
}
