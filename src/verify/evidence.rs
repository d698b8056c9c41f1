//! What a verification compared with what, and what that shows.

use super::Comparison;
use super::{GradientCheck, GradientOutcome};
use crate::error::{Term, Wording};

/// What a verification showed, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verdict {
    /// Every comparison held, and some were of numbers.
    Verified,
    /// Nothing was shown, but the user recorded such outputs, or no input could give others.
    NothingToShow,
    /// The outputs were empty or all NaN for the inputs that were tried.
    Inconclusive,
    /// An output was wrong.
    Refuted,
}

/// What running a written module showed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verification {
    /// For each signature that was written.
    pub evidence: Vec<Evidence>,
}

/// The runs of one signature.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Evidence {
    /// The signature or function.
    pub name: String,
    /// One for each set of inputs.
    pub trials: Vec<Trial>,
    /// The sizes that were skipped, and whatever else limits the evidence.
    pub remarks: Vec<String>,
    /// For a module with gradients that no recording covers: how they compare with central differences.
    pub gradient_check: Option<GradientCheck>,
    /// Whether the types of the outputs leave room for an element.
    pub(super) can_have_elements: bool,
}

/// One run of a written module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// Where the inputs came from, in words.
    pub inputs: String,
    /// Where the expected outputs were recorded; `None` if the IR before the passes stood in for the framework.
    pub recorded: Option<String>,
    /// One for each output that has an expected value.
    pub comparisons: Vec<Comparison>,
    /// The keys of the other outputs.
    pub uncompared: Vec<String>,
}

impl Trial {
    pub(super) fn holds(&self) -> bool {
        self.comparisons.iter().all(|comparison| comparison.matches)
    }

    /// How many outputs were compared and are neither empty nor all NaN.
    pub(super) fn telling_outputs(&self) -> usize {
        self.comparisons.iter().filter(|comparison| comparison.vacuous.is_none()).count()
    }

    fn lines(&self) -> Vec<String> {
        let verdict = match self.telling_outputs() {
            _ if !self.holds() => "NOT verified",
            0 => "no evidence",
            _ => "verified",
        };
        let mut lines =
            vec![format!("{verdict}: read the written module back, checked it, and ran it {}", self.inputs)];
        lines.push(match &self.recorded {
            _ if self.comparisons.is_empty() => "it has no outputs to compare".into(),
            Some(path) => format!("compared with the outputs recorded in {path}:"),
            None if self.comparisons[0].relative.is_some() => {
                "compared with the float model, as this tool runs it:".into()
            }
            None => "compared only with this tool's own IR before passes and writing:".into(),
        });
        lines.extend(self.comparisons.iter().map(|comparison| format!("  {comparison}")));
        lines.extend(self.uncompared.iter().map(|key| format!("  {key}: not compared, as nothing is recorded for it")));
        lines
    }
}

impl Evidence {
    /// What the trials show together.
    pub fn verdict(&self) -> Verdict {
        let gradients = self.gradient_check.as_ref();
        if !self.trials.iter().all(Trial::holds)
            || gradients.is_some_and(|check| check.outcome() == GradientOutcome::Differs)
        {
            Verdict::Refuted
        } else if gradients.is_some_and(|check| !check.holds()) {
            Verdict::Inconclusive
        } else if self.trials.iter().any(|trial| trial.telling_outputs() > 0) {
            Verdict::Verified
        } else if self.has_recorded_outputs() || !self.can_have_elements {
            Verdict::NothingToShow
        } else {
            Verdict::Inconclusive
        }
    }

    /// Whether any trial had the original framework's outputs. Without those, only the passes and the writer are checked.
    pub fn has_recorded_outputs(&self) -> bool {
        self.trials.iter().any(|trial| trial.recorded.is_some())
    }
}

impl Verification {
    /// The worst among the signatures.
    pub fn verdict(&self) -> Verdict {
        self.evidence.iter().map(Evidence::verdict).max().unwrap_or(Verdict::Inconclusive)
    }

    /// The report for people, line by line. Names from the model are not escaped.
    pub fn lines(&self) -> Vec<Wording> {
        let mut lines = Vec::new();
        for evidence in &self.evidence {
            if self.evidence.len() > 1 {
                lines.push(format!("signature {}", evidence.name).into());
            }
            lines.extend(evidence.trials.iter().flat_map(Trial::lines).map(Wording::from));
            lines.extend(evidence.gradient_check.iter().flat_map(GradientCheck::lines).map(Wording::from));
            lines.extend(evidence.remarks.iter().cloned().map(Wording::from));
            if !evidence.has_recorded_outputs() {
                let unchecked = "agreement with the original framework was not checked: give ";
                lines.push(wording![unchecked, Term::Feed, " and ", Term::Expect, " for that"]);
            }
        }
        lines
    }
}
