//! What a comparison tolerates, ignores and fails on.

use std::path::Path;
use std::str::FromStr;

use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Category, Change};
use crate::error::{Error, Result};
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
}

impl FailOn {
    pub(super) fn category(self) -> Option<Category> {
        match self {
            Self::Any | Self::Never => None,
            Self::Breaking | Self::Signatures => Some(Category::Signatures),
            Self::Graph => Some(Category::Graph),
            Self::Weights => Some(Category::Weights),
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
}

impl Policy {
    /// Reads a YAML or JSON file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let hint = "it may have fail_on, ignore, atol and rtol; quote a pattern that starts with `*`";
        Ok(yaml::read::<Option<Self>>(&File::open(path.as_ref())?.into_utf8()?, hint)?.unwrap_or_default())
    }

    pub(super) fn ignores(&self, change: &Change) -> bool {
        // An empty pattern, as from an unset shell variable, must not hide everything.
        let mut patterns = self.ignore.iter().filter(|pattern| !pattern.is_empty());
        let is_named = |pattern: &str, text: &str| match text.strip_prefix("optimizer/") {
            // Keras 3 keys a model's weights by a path through its optimizer, and a pattern for that is not for them.
            Some(rest) if change.is_models_own => pattern == text || matches(pattern, rest),
            _ => matches(pattern, text),
        };
        patterns.any(|pattern| change.key.iter().chain([&change.name]).any(|text| is_named(pattern, text)))
    }

    pub(super) fn fails_on(&self, change: &Change) -> bool {
        let holds = |condition: &FailOn| match condition {
            FailOn::Any => true,
            FailOn::Breaking => change.breaking,
            other => other.category() == Some(change.category),
        };
        self.fail_on.is_empty() || self.fail_on.iter().any(holds)
    }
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
            let Policy { fail_on, ignore, atol, rtol } = read(text).unwrap();
            assert_eq!((fail_on, ignore), (vec![FailOn::Breaking, FailOn::Weights], vec!["step".to_owned()]));
            assert_eq!((atol, rtol), (Some(0.001), None));
        }
    }

    #[test]
    fn an_ambiguous_policy_is_refused_with_its_cause() {
        let refusal = |text| read(text).unwrap_err().to_string();
        assert!(refusal("atol: 0,001").contains("`0,001` is not a tolerance"));
        assert!(refusal("atol: -1").contains("0 or more"));
        assert!(refusal("fail_on: breakng").contains("unknown variant `breakng`"));
        assert!(refusal("atol: 1\nignore: [*conv]").contains("| ignore: [*conv]"));
    }
}
