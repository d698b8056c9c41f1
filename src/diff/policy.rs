//! What a comparison tolerates, ignores and fails on.

use std::path::Path;
use std::str::FromStr;

use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Category, Change};
use crate::error::{Error, Result, Term};
use crate::inspect::matches;
use crate::source::File;
use crate::verify::Tolerance;
use crate::yaml;

/// A kind of change that makes a comparison fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailOn {
    /// Any change.
    Any,
    /// None.
    Never,
    /// One after which a caller may fail.
    Breaking,
    /// One to the signatures.
    Signatures,
    /// One to the graph.
    Graph,
    /// One to the weights.
    Weights,
    /// One to the assets.
    Assets,
    /// One to the outputs of a run.
    Outputs,
    /// One to what a lookup table maps.
    Tables,
    /// One by which a weight gains a NaN or an infinity.
    Nonfinite,
}

impl FailOn {
    fn category(self) -> Option<Category> {
        match self {
            Self::Any | Self::Never => None,
            Self::Breaking | Self::Signatures => Some(Category::Signatures),
            Self::Graph => Some(Category::Graph),
            Self::Weights | Self::Nonfinite => Some(Category::Weights),
            Self::Tables => Some(Category::Tables),
            Self::Assets => Some(Category::Assets),
            Self::Outputs => Some(Category::Outputs),
        }
    }
}

impl FromStr for FailOn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = Self::deserialize(text.trim().to_lowercase().into_deserializer());
        parsed.map_err(|cause: serde::de::value::Error| error!(Usage, "{cause}"))
    }
}

/// How far weights may move, as `‖b - a‖ / ‖a‖`. It is read from `0.1`, or from `PATTERN=0.1`.
#[derive(Clone, Debug, PartialEq)]
pub struct DriftLimit {
    /// As in [`Policy::ignore`]. `None` for the weights that no other limit names.
    pattern: Option<String>,
    most: f64,
}

impl DriftLimit {
    /// For all weights that no pattern names.
    pub fn new(most: f64) -> Self {
        Self { pattern: None, most }
    }

    /// For the weights whose name or key has this pattern, as in [`Policy::ignore`].
    pub fn for_pattern(pattern: impl Into<String>, most: f64) -> Self {
        Self { pattern: Some(pattern.into()), most }
    }
}

impl FromStr for DriftLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (pattern, most) = text.rsplit_once('=').map_or((None, text), |(pattern, most)| (Some(pattern), most));
        let most = Tolerance::parse(most).map_err(|advice| error!(Usage, "`{most}` is not a limit: {advice}"))?;
        Ok(Self { pattern: pattern.map(str::to_owned), most })
    }
}

/// What a comparison tolerates, ignores and fails on.
/// The fields are also those of a policy file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// If it is empty, any change fails.
    #[serde(alias = "fail-on", deserialize_with = "conditions")]
    pub fail_on: Vec<FailOn>,
    /// A change is left out if one of these occurs in its name or key. With `*` or `?` it must match the whole.
    #[serde(deserialize_with = "one_or_more")]
    pub ignore: Vec<String>,
    /// An element is unchanged if `|b - a| <= atol + rtol * |a|`. By default weights are compared exactly, and outputs
    /// as suits their type.
    #[serde(deserialize_with = "tolerance")]
    pub atol: Option<f64>,
    /// See `atol`.
    #[serde(deserialize_with = "tolerance")]
    pub rtol: Option<f64>,
    /// For weights, in place of `atol`.
    #[serde(deserialize_with = "tolerance")]
    pub weight_atol: Option<f64>,
    /// For weights, in place of `rtol`.
    #[serde(deserialize_with = "tolerance")]
    pub weight_rtol: Option<f64>,
    /// For outputs, in place of `atol`.
    #[serde(deserialize_with = "tolerance")]
    pub output_atol: Option<f64>,
    /// For outputs, in place of `rtol`.
    #[serde(deserialize_with = "tolerance")]
    pub output_rtol: Option<f64>,
    /// A weight that moves further fails, whatever `fail_on` says. The first limit whose pattern names it counts, or else
    /// the first without a pattern.
    #[serde(deserialize_with = "drift_limits")]
    pub max_drift: Vec<DriftLimit>,
    /// An output that agrees on a smaller share of the examples fails, whatever `fail_on` says.
    #[serde(deserialize_with = "share")]
    pub min_agreement: Option<f64>,
    /// Leave out what neither a signature, nor the loading that feeds one, reads.
    pub serving_only: bool,
}

impl Policy {
    /// Reads a YAML or JSON file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let hint = "check the field's name and value; quote a pattern that starts with `*`";
        Ok(yaml::read::<Option<Self>>(&File::open(path.as_ref())?.into_utf8()?, hint)?.unwrap_or_default())
    }

    /// This policy with another laid over it, as flags are over a file. Patterns to ignore add up.
    pub fn overridden_by(self, later: Self) -> Self {
        Self {
            fail_on: if later.fail_on.is_empty() { self.fail_on } else { later.fail_on },
            ignore: [self.ignore, later.ignore].concat(),
            weight_atol: later.weight_atol.or(later.atol).or(self.weight_atol),
            weight_rtol: later.weight_rtol.or(later.rtol).or(self.weight_rtol),
            output_atol: later.output_atol.or(later.atol).or(self.output_atol),
            output_rtol: later.output_rtol.or(later.rtol).or(self.output_rtol),
            // The first limit that fits a weight counts.
            max_drift: [later.max_drift, self.max_drift].concat(),
            min_agreement: later.min_agreement.or(self.min_agreement),
            serving_only: self.serving_only || later.serving_only,
            ..self
        }
    }

    /// Reads a `min_agreement`. The error says what to give instead.
    pub fn parse_share(text: &str) -> Result<f64, &'static str> {
        Tolerance::parse(text).ok().filter(|share| *share <= 1.0).ok_or("give a share from 0 to 1, such as 0.99")
    }

    pub(super) fn for_weights(&self) -> Tolerance {
        Tolerance::new(self.weight_rtol.or(self.rtol), self.weight_atol.or(self.atol))
    }

    pub(super) fn for_outputs(&self) -> Tolerance {
        Tolerance::new(self.output_rtol.or(self.rtol), self.output_atol.or(self.atol))
    }

    /// The categories on which the verdict is said to depend, each with the field that says so.
    pub(super) fn watched(&self) -> impl Iterator<Item = (Category, Term)> {
        let named = self.fail_on.iter().filter_map(|condition| Some((condition.category()?, Term::FailOn)));
        let drift = self.max_drift.first().map(|_| (Category::Weights, Term::MaxDrift));
        named.chain(drift).chain(self.min_agreement.map(|_| (Category::Outputs, Term::MinAgreement)))
    }

    pub(super) fn watches(&self, wanted: Category) -> bool {
        self.watched().any(|(category, _)| category == wanted)
    }

    pub(super) fn ignores(&self, change: &Change) -> bool {
        self.ignore.iter().any(|pattern| names(pattern, change))
    }

    /// For the weight that this change is to.
    pub(super) fn most_drift(&self, change: &Change) -> Option<f64> {
        let own = self.max_drift.iter().find(|limit| limit.pattern.as_ref().is_some_and(|own| names(own, change)));
        own.or(self.max_drift.iter().find(|limit| limit.pattern.is_none())).map(|limit| limit.most)
    }

    pub(super) fn fails_on(&self, change: &Change) -> bool {
        let holds = |condition: &FailOn| match condition {
            FailOn::Any => true,
            FailOn::Breaking => change.breaking,
            FailOn::Nonfinite => change.gains_nonfinite,
            other => other.category() == Some(change.category),
        };
        change.is_over_limit || self.fail_on.is_empty() || self.fail_on.iter().any(holds)
    }
}

/// Whether a pattern is for a change's name or key.
fn names(pattern: &str, change: &Change) -> bool {
    let is_named = |text: &String| match text.strip_prefix("optimizer/") {
        // Keras 3 keys a model's weights by a path through its optimizer, and a pattern for that is not for them.
        Some(rest) if change.is_models_own => pattern == text || matches(pattern, rest),
        _ => matches(pattern, text),
    };
    // An empty pattern, as from an unset shell variable, must not stand for everything.
    !pattern.is_empty() && change.key.iter().chain([&change.name]).any(is_named)
}

/// A limit, a list of limits as they are typed, or a mapping from patterns to limits.
fn drift_limits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<DriftLimit>, D::Error> {
    let written = match Value::deserialize(deserializer)? {
        Value::Object(limits) => {
            let typed = |(pattern, most): (&String, &Value)| {
                format!("{pattern}={}", most.as_str().map_or(most.to_string(), Into::into))
            };
            limits.iter().map(typed).collect()
        }
        // This is also what `.nan` and `.inf` become, which must not pass for the absence of a limit.
        Value::Null => return Err(D::Error::custom("expected a limit, such as 0.1")),
        other => one_or_more(other).map_err(D::Error::custom)?,
    };
    written.iter().map(|limit| limit.parse().map_err(D::Error::custom)).collect()
}

fn share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    Option::<String>::deserialize(deserializer)?
        .map(|text| Policy::parse_share(&text).map_err(D::Error::custom))
        .transpose()
}

/// A list, or its one item written alone, or nothing.
fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let text = |value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(D::Error::custom("expected a word or a list of words")),
    };
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(vec![]),
        Value::Array(items) => items.iter().map(text).collect(),
        one => Ok(vec![text(&one)?]),
    }
}

/// As a list, or separated by commas.
fn conditions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<FailOn>, D::Error> {
    let written = one_or_more(deserializer)?;
    written.iter().flat_map(|item| item.split(',')).map(|word| word.parse().map_err(D::Error::custom)).collect()
}

/// A number, which may be quoted: YAML 1.1 writers take `1e-5` for text.
fn tolerance<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let parse = |text: String| {
        Tolerance::parse(&text)
            .map_err(|advice| D::Error::custom(format_args!("`{text}` is not a tolerance: {advice}")))
    };
    Option::<String>::deserialize(deserializer)?.map(parse).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::Kind;

    fn read(text: &str) -> Result<Policy> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Policy::read(file.path())
    }

    #[test]
    fn a_policy_is_read_as_people_type_it() {
        for text in [
            "fail_on: [breaking, weights]\nignore: [step]\natol: 0.001\nrtol:",
            "\u{feff}fail-on: Breaking, WEIGHTS\r\nignore: step\r\natol: '1e-3'\r\n",
            r#"{"fail_on": ["breaking", "weights"], "ignore": ["step"], "atol": 1e-3}"#,
        ] {
            let Policy { fail_on, ignore, atol, rtol, .. } = read(text).unwrap();
            assert_eq!((fail_on, ignore), (vec![FailOn::Breaking, FailOn::Weights], vec!["step".to_owned()]));
            assert_eq!((atol, rtol), (Some(0.001), None));
        }
    }

    #[test]
    fn the_first_pattern_that_names_a_weight_gives_its_limit() {
        let most = |text, name| {
            read(text).unwrap().most_drift(&Change::new(Category::Weights, Kind::Changed, name, "".into()))
        };
        for text in ["max_drift: {head: 0.5, '*bias': '1e-1', '*': 0.25}", "max_drift: [0.25, head=0.5, '*bias=0.1']"] {
            assert_eq!(["head/bias", "a/bias", "a/kernel"].map(|name| most(text, name)), [0.5, 0.1, 0.25].map(Some));
        }
        assert_eq!(most("max_drift: 0.25", "a"), Some(0.25));
        assert_eq!(most("max_drift: {head: 1}", "a"), None);
    }

    #[test]
    fn an_ambiguous_policy_is_refused_with_its_cause() {
        let refusal = |text| read(text).unwrap_err().to_string();
        assert!(refusal("atol: 0,001").contains("`0,001` is not a tolerance"));
        assert!(refusal("min_agreement: 99").contains("from 0 to 1"));
        assert!(refusal("max_drift: 10%").contains("`10%` is not a limit"));
        assert!(refusal("max_drift: .nan").contains("limit"));
        assert!(refusal("atol: -1").contains("0 or more"));
        assert!(refusal("fail_on: breakng").contains("unknown variant `breakng`"));
        assert!(refusal("atol: 1\nignore: [*conv]").contains("| ignore: [*conv]"));
    }
}
