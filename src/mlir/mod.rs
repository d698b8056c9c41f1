//! StableHLO as text and as portable bytecode.

use std::io::Write;

use bytes::Bytes;

use crate::error::Result;
use crate::ir::Module;

/// A StableHLO opset version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl std::str::FromStr for Version {
    type Err = crate::error::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>().as_deref() {
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err(error!(Usage, "`{text}` is not a version").hint("write it as X.Y.Z, such as 1.0.0")),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    pub strip_locations: bool,
    pub elide_constants: bool,
}

/// Reads a module from text or bytecode, without verifying it.
pub fn read(_data: &Bytes) -> Result<Module> {
    bail!(Unsupported, "the MLIR reader is not built yet")
}

pub fn print(_module: &Module, _options: &PrintOptions, _out: &mut dyn Write) -> Result<()> {
    bail!(Unsupported, "the MLIR printer is not built yet")
}

pub fn write_bytecode(_: &Module, _target: Option<Version>, _strip_locations: bool, _: &mut dyn Write) -> Result<()> {
    bail!(Unsupported, "the bytecode writer is not built yet")
}
