//! Hints and notes whose mentions of options stay data, so that each front end can call them by its own names.

use std::fmt;

use serde::{Serialize, Serializer};

/// An option or an operation that a hint or a note points to.
///
/// It prints as its name in this library. A front end gives its own to [`Wording::reworded`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is defined by the item that it prints as")]
pub enum Term {
    Tags,
    Signature,
    Inputs,
    Outputs,
    Shape,
    Platform,
    Feed,
    Expect,
    Random,
    MaxMemory,
    Taps,
    OpLibrary,
    ResultTypes,
    AllSignatures,
    State,
    TargetVersion,
    Destination,
    WeightsFile,
    RunBoth,
    FailOn,
    Depth,
    Dot,
    ListSignatures,
    ListVariables,
    ListOps,
    ListNodes,
    Summarize,
    Snapshot,
    Compare,
    Convert,
    Run,
    Recorder,
    Split,
    Samples,
    MaxDrift,
    MinAgreement,
    ServingOnly,
    Gradients,
    CheckGradients,
    Quantize,
    Calibrate,
    Ranges,
    SaveRanges,
    QuantizeSkip,
    QuantizedTypes,
    MeasuredSamples,
    MaxError,
    Viewer,
}

impl Term {
    /// The option with a value to give it. Lists and shapes are written with commas, as in `x=?,3`.
    pub(crate) fn set_to(self, value: impl Into<String>) -> Wording {
        Wording(vec![Part::Term(self, Some(value.into()))])
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tags => "`Selection::tags`",
            Self::Signature => "`Selection::signature`",
            Self::Inputs => "`Selection::inputs`",
            Self::Outputs => "`Selection::outputs`",
            Self::Shape => "`Selection::shape`",
            Self::Platform => "`Model::open_for`",
            Self::Feed => "`feeds`",
            Self::Expect => "`expect`",
            Self::Random => "`RunOptions::random_seed`",
            Self::MaxMemory => "`SessionOptions::max_memory`",
            Self::Taps => "`SessionOptions::taps`",
            Self::OpLibrary => "`CustomOps::library`",
            Self::ResultTypes => "`CustomOps::result_types`",
            Self::AllSignatures => "`ConvertOptions::all_signatures`",
            Self::State => "`ConvertOptions::explicit_state` or `SessionOptions::keep_variables`",
            Self::TargetVersion => "the target version",
            Self::Destination => "the output",
            Self::WeightsFile => "`ExportOptions::weights`",
            Self::RunBoth => "`DiffOptions::run`",
            Self::FailOn => "`Policy::fail_on`",
            Self::Depth => "depth",
            Self::Dot => "`Scopes::to_dot`",
            Self::ListSignatures => "`Model::signatures`",
            Self::ListVariables => "`Model::variables`",
            Self::ListOps => "`Model::ops`",
            Self::ListNodes => "`Model::tree`",
            Self::Summarize => "`Model::summary`",
            Self::Snapshot => "`Model::snapshot`",
            Self::Compare => "`compare`",
            Self::Convert => "`Model::export`",
            Self::Run => "a `Session`",
            Self::Recorder => "`RECORDER_SCRIPT`",
            Self::Split => "`Format::Split`",
            Self::Samples => "`DiffInputs::samples`",
            Self::MaxDrift => "`Policy::max_drift`",
            Self::MinAgreement => "`Policy::min_agreement`",
            Self::ServingOnly => "`Policy::serving_only`",
            Self::Gradients => "`ConvertOptions::gradients` or `SessionOptions::gradients`",
            Self::CheckGradients => "`RunOptions::check_gradients`",
            Self::Quantize => "`ConvertOptions::quantize`",
            Self::Calibrate => "`QuantizeOptions::calibration`",
            Self::Ranges => "`QuantizeOptions::ranges`",
            Self::SaveRanges => "`ExportOptions::save_ranges`",
            Self::QuantizeSkip => "`QuantizeOptions::skip`",
            Self::QuantizedTypes => "`QuantizeOptions::quantized_types`",
            Self::MeasuredSamples => "`QuantizeOptions::samples`",
            Self::MaxError => "`VerifyOptions::max_error`",
            Self::Viewer => "`Model::viewer`",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Words(String),
    Term(Term, Option<String>),
}

/// A sentence for people, in which the [`Term`]s are still data.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wording(Vec<Part>);

impl Wording {
    pub(crate) fn then(mut self, more: impl Into<Wording>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    /// The terms that it mentions, each with the value that it suggests, if any.
    pub fn terms(&self) -> impl Iterator<Item = (Term, Option<&str>)> {
        self.0.iter().filter_map(|part| match part {
            Part::Term(term, value) => Some((*term, value.as_deref())),
            Part::Words(_) => None,
        })
    }

    /// The same sentence, with each term and its value written as `name` writes them.
    pub fn reworded(&self, name: impl Fn(Term, Option<&str>) -> String) -> Self {
        let write = |part: &Part| match part {
            Part::Words(words) => words.clone(),
            Part::Term(term, value) => name(*term, value.as_deref()),
        };
        self.0.iter().map(write).collect::<String>().into()
    }
}

impl fmt::Display for Wording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Part::Words(words) => f.write_str(words),
            Part::Term(term, None) => write!(f, "{term}"),
            Part::Term(term, Some(value)) => write!(f, "{term} ({value})"),
        })
    }
}

impl From<String> for Wording {
    fn from(words: String) -> Self {
        Self(vec![Part::Words(words)])
    }
}

impl From<&str> for Wording {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

impl From<Term> for Wording {
    fn from(term: Term) -> Self {
        Self(vec![Part::Term(term, None)])
    }
}

/// What the caller should know about work that went on: a choice made for them, or a departure from the model.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Note {
    /// Whether the result may not be what the caller takes it for.
    pub is_warning: bool,
    /// What it says.
    pub wording: Wording,
}

impl Note {
    pub(crate) fn warning(wording: impl Into<Wording>) -> Self {
        Self { is_warning: true, wording: wording.into() }
    }
}

impl<T: Into<Wording>> From<T> for Note {
    fn from(wording: T) -> Self {
        Self { is_warning: false, wording: wording.into() }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_warning { "warning: " } else { "" }, self.wording)
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// `wording!["give it with ", Term::Shape]` joins text and [`Term`]s into a [`Wording`].
macro_rules! wording {
    ($($part:expr),+ $(,)?) => {
        $crate::error::Wording::default()$(.then($part))+
    };
}
