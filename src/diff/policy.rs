//! What a comparison tolerates, ignores and fails on.

use std::path::Path;
use std::str::FromStr;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::{Category, Change};
use crate::error::Result;
use crate::inspect::matches;
use crate::source::File;

/// A kind of change that makes a comparison fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailOn {
    Any,
    Never,
    Breaking,
    Signatures,
    Graph,
    Weights,
    Assets,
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
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.trim().into_deserializer())
    }
}

/// The fields are also those of a policy file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// If it is empty, any change fails.
    #[serde(alias = "fail-on")]
    pub fail_on: Vec<FailOn>,
    /// A change is left out if one of these occurs in its name or key. With `*` or `?` it must match the whole.
    pub ignore: Vec<String>,
    /// An element is unchanged if `|b - a| <= atol + rtol * |a|`. By default weights are compared exactly, and outputs
    /// as suits their type.
    pub atol: Option<f64>,
    pub rtol: Option<f64>,
}

impl Policy {
    pub fn read(path: &Path) -> Result<Self> {
        let policy: Option<Self> =
            from_yaml(&File::open(path)?.into_utf8()?, "it may have fail_on, ignore, atol and rtol")?;
        let policy = policy.unwrap_or_default();
        if policy.atol.iter().chain(&policy.rtol).any(|value| !(0.0..f64::INFINITY).contains(value)) {
            return Err(error!(Invalid, "a tolerance must be a finite number, 0 or more").in_file(path));
        }
        Ok(policy)
    }

    pub(super) fn ignores(&self, change: &Change) -> bool {
        // An empty pattern, as from an unset shell variable, must not hide everything.
        let mut patterns = self.ignore.iter().filter(|pattern| !pattern.is_empty());
        patterns.any(|pattern| change.key.iter().chain([&change.name]).any(|text| matches(pattern, text)))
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

pub(super) fn from_yaml<T: DeserializeOwned>(file: &File, hint: &str) -> Result<T> {
    serde_yaml::from_slice(&file.data).map_err(|cause| error!(Invalid, "{cause}").in_file(&file.path).hint(hint))
}
