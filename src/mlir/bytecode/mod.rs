//! Portable artifacts: VHLO ops in MLIR's bytecode container.

mod builtin;
mod container;
mod cursor;
mod decode;
mod encode;
mod pool;
mod reader;
mod sdy;
mod vhlo;
mod writer;

use bytes::Bytes;

pub use container::producer;
pub use writer::write_bytecode;

use super::{Version, artifact_version};
use crate::error::{ErrorKind, Result};
use crate::ir::Module;

const MAGIC: &[u8] = b"ML\xefR";

/// The container versions that introduced each feature.
mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_LISTS: u64 = 3;
    pub const OPTIONAL_ARG_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const NEWEST: u64 = 6;
}

mod section {
    pub const STRINGS: u8 = 0;
    pub const DIALECTS: u8 = 1;
    pub const ENTRIES: u8 = 2;
    pub const ENTRY_SIZES: u8 = 3;
    pub const IR: u8 = 4;
    pub const RESOURCES: u8 = 5;
    pub const RESOURCE_SIZES: u8 = 6;
    pub const PROPERTIES: u8 = 8;
}

/// The bits that say which parts an encoded op has.
mod has {
    pub const ATTRS: u8 = 1;
    pub const RESULTS: u8 = 2;
    pub const OPERANDS: u8 = 4;
    pub const SUCCESSORS: u8 = 8;
    pub const REGIONS: u8 = 0x10;
    pub const USE_LISTS: u8 = 0x20;
    pub const PROPERTIES: u8 = 0x40;
}

pub fn is_bytecode(data: &[u8]) -> bool {
    data.starts_with(MAGIC)
}

pub fn read(data: &Bytes) -> Result<Module> {
    container::Container::open(data).and_then(reader::module).map_err(|error| match artifact_version(data) {
        Some(version) if (version.0, version.1) > (Version::NEWEST.0, Version::NEWEST.1) => error
            .context(format_args!(
                "the artifact is StableHLO {version}, and this reader knows up to {}",
                Version::NEWEST
            ))
            .with_kind(ErrorKind::Unsupported)
            .hint(format!("upgrade tfinspect, or export with a target version of {} or older", Version::NEWEST)),
        _ => error,
    })
}
