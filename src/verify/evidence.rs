//! What `tfconvert --verify` compared with what, and what that shows.

use super::Comparison;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Verified,
    /// Nothing was shown, but the user recorded such outputs, or no input could give others.
    NothingToShow,
    /// The outputs were empty or all NaN for the inputs that were tried.
    Inconclusive,
    Refuted,
}

#[derive(Default)]
pub struct Evidence {
    pub(super) trials: Vec<Trial>,
    /// The sizes that were skipped, and whatever else limits the evidence.
    pub(super) remarks: Vec<String>,
    /// Whether the types of the outputs leave room for an element.
    pub(super) can_have_elements: bool,
}

pub(super) struct Trial {
    /// Where the inputs came from.
    pub inputs: String,
    /// The file of recorded outputs; `None` if the IR before the passes stood in for it.
    pub recorded: Option<String>,
    pub comparisons: Vec<Comparison>,
    pub uncompared: Vec<String>,
}

impl Trial {
    pub fn holds(&self) -> bool {
        self.comparisons.iter().all(|comparison| comparison.matches)
    }

    /// How many outputs were compared and are neither empty nor all NaN.
    pub fn telling_outputs(&self) -> usize {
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
            None => "compared only with this tool's own IR before passes and writing:".into(),
        });
        lines.extend(self.comparisons.iter().map(|comparison| format!("  {comparison}")));
        lines.extend(self.uncompared.iter().map(|key| format!("  {key}: not compared, as nothing is recorded for it")));
        lines
    }
}

impl Evidence {
    pub fn verdict(&self) -> Verdict {
        if !self.trials.iter().all(Trial::holds) {
            Verdict::Refuted
        } else if self.trials.iter().any(|trial| trial.telling_outputs() > 0) {
            Verdict::Verified
        } else if self.has_recorded_outputs() || !self.can_have_elements {
            Verdict::NothingToShow
        } else {
            Verdict::Inconclusive
        }
    }

    fn has_recorded_outputs(&self) -> bool {
        self.trials.iter().any(|trial| trial.recorded.is_some())
    }

    /// The report, for people.
    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.trials.iter().flat_map(Trial::lines).collect();
        lines.extend(self.remarks.iter().cloned());
        if !self.has_recorded_outputs() {
            lines.push(
                "agreement with the original framework was not checked: give --feed and --expect for that".into(),
            );
        }
        lines
    }
}
