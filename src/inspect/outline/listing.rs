//! The elements of a value, so that a report can say which of them changed.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::tensor::Tensor;

/// It is stored as the list of its texts.
#[derive(Clone)]
pub enum Listing {
    /// Whose elements become text only if they are asked for.
    Tensor(Tensor),
    Texts(Vec<String>),
}

impl Listing {
    /// In row-major order.
    pub fn texts(&self) -> Cow<'_, [String]> {
        match self {
            Self::Tensor(tensor) => (0..tensor.len()).map(|index| element_text(tensor, index)).collect(),
            Self::Texts(texts) => texts.into(),
        }
    }
}

impl Serialize for Listing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.texts().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Listing {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::Texts)
    }
}

/// A number, or a whole string in quotes. Snapshots store it, so it is fixed.
pub fn element_text(tensor: &Tensor, index: usize) -> String {
    match tensor.string_list() {
        Ok(strings) => string_text(strings.get(index)),
        Err(_) => tensor.show(index),
    }
}

/// Letters of any script stay as they are, whatever version of Unicode a release knows.
pub fn string_text(string: &[u8]) -> String {
    let Ok(text) = str::from_utf8(string) else { return format!("b'{}'", string.escape_ascii()) };
    let mut quoted = String::from('\'');
    for character in text.chars() {
        match character {
            '\'' | '\\' | ..' ' => quoted.extend(character.escape_default()),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}
