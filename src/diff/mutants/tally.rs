//! What became of each mutant, and the report on them all.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use super::calls::Behaviour;
use crate::error::Result;

/// How a comparison ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    NoChanges,
    Changes,
    /// Nobody takes this for "no changes", so it is no miss.
    Error,
    Panic,
}

impl Verdict {
    pub fn of(count_changes: impl FnOnce() -> Result<usize>) -> Self {
        match catch_unwind(AssertUnwindSafe(count_changes)) {
            Ok(Ok(0)) => Self::NoChanges,
            Ok(Ok(_)) => Self::Changes,
            Ok(Err(_)) => Self::Error,
            Err(_) => Self::Panic,
        }
    }
}

pub struct Verdicts {
    pub against_model: Verdict,
    pub against_snapshot: Verdict,
}

impl Verdicts {
    pub fn both_are(&self, verdict: Verdict) -> bool {
        self.against_model == verdict && self.against_snapshot == verdict
    }

    fn either_is(&self, verdict: Verdict) -> bool {
        self.against_model == verdict || self.against_snapshot == verdict
    }
}

pub struct Trial {
    pub kind: &'static str,
    pub model: PathBuf,
    pub seed: u64,
    pub change: String,
    pub behaviour: Behaviour,
    pub verdicts: Verdicts,
}

impl Trial {
    fn ran(&self) -> bool {
        !matches!(self.behaviour, Behaviour::Broken(_))
    }

    pub fn differs(&self) -> bool {
        matches!(self.behaviour, Behaviour::Differs(_))
    }

    fn is_miss(&self) -> bool {
        self.differs() && self.verdicts.either_is(Verdict::NoChanges)
    }

    /// No failure, since our engines also refuse mutants that TensorFlow would run with the same outputs.
    fn is_broken_and_unreported(&self) -> bool {
        !self.ran() && self.verdicts.either_is(Verdict::NoChanges)
    }

    fn panics(&self) -> bool {
        self.verdicts.either_is(Verdict::Panic)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, model, seed, change, behaviour, verdicts: Verdicts { against_model, against_snapshot } } =
            self;
        writeln!(f, "({kind}) MUTANT_MODELS={} MUTANT_SEED={seed} MUTANTS=1", model.display())?;
        writeln!(f, "    changed: {change}")?;
        if let Behaviour::Differs(effect) | Behaviour::Broken(effect) = behaviour {
            writeln!(f, "    effect: {effect}")?;
        }
        write!(f, "    diff: {against_model:?} against the model, {against_snapshot:?} against its snapshot")
    }
}

pub struct Tally {
    pub models: usize,
    /// The models that do not open or run.
    pub skipped: Vec<PathBuf>,
    /// The models that differ from a copy of themselves.
    pub false_alarms: Vec<PathBuf>,
    pub trials: Vec<Trial>,
}

impl Tally {
    pub fn is_clean(&self) -> bool {
        self.false_alarms.is_empty() && !self.trials.iter().any(|trial| trial.is_miss() || trial.panics())
    }
}

type Class = (&'static str, fn(&Trial) -> bool);

const COUNTED: [Class; 3] = [("mutants", |_| true), ("ran", Trial::ran), ("outputs differed", Trial::differs)];
const LISTED: [Class; 3] = [
    ("broken and unreported", Trial::is_broken_and_unreported),
    ("missed", Trial::is_miss),
    ("panicked", Trial::panics),
];

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.skipped.iter().try_for_each(|model| writeln!(f, "skipped {}", model.display()))?;
        let mut by_kind = BTreeMap::<&str, Vec<&Trial>>::new();
        self.trials.iter().for_each(|trial| by_kind.entry(trial.kind).or_default().push(trial));
        for (class, holds) in LISTED {
            let mut trials = by_kind.values().flatten().filter(|trial| holds(trial));
            trials.try_for_each(|trial| writeln!(f, "{class} {trial}"))?;
        }
        for model in &self.false_alarms {
            writeln!(f, "false alarm: {} differs from a copy of itself", model.display())?;
        }
        let columns = || COUNTED.iter().chain(&LISTED);
        writeln!(f, "\n{:20}  {}", "", Vec::from_iter(columns().map(|(class, _)| *class)).join("  "))?;
        for (kind, trials) in by_kind.into_iter().chain([("all", Vec::from_iter(&self.trials))]) {
            write!(f, "{kind:20}")?;
            for (class, holds) in columns() {
                write!(f, "  {:1$}", trials.iter().filter(|trial| holds(trial)).count(), class.len())?;
            }
            writeln!(f)?;
        }
        write!(f, "{} models; {} more do not open or run, and were skipped", self.models, self.skipped.len())
    }
}
