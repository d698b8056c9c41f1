//! Opset versions.

use std::fmt;

use crate::error::{Error, Result};
use crate::ir::op_spec::Opset;

/// A StableHLO opset version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    pub const OLDEST: Version = Version(0, 9, 0);
    pub const NEWEST: Version = Version(1, 27, 0);

    pub fn opset(self) -> Opset {
        (self.0, self.1)
    }

    /// The version of the MLIR container that artifacts of this opset use.
    pub(super) fn container(self) -> u64 {
        match (self.0, self.1) {
            (0, ..10) => 0,
            (0, 10..12) => 1,
            (0, 12..14) => 3,
            (0, 14) => 4,
            _ => 6,
        }
    }
}

impl From<Opset> for Version {
    fn from((major, minor): Opset) -> Self {
        Self(major, minor, 0)
    }
}

impl std::str::FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>().as_deref() {
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err(error!(Usage, "`{text}` is not a version").hint("write it as X.Y.Z, such as 1.0.0")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}
