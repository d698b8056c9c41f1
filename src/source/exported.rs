//! What JAX's `Exported.serialize()` writes: a FlatBuffer that holds a module, and says how to call it.

use super::File;
use super::flatbuffer::Table;
use crate::error::{Error, Result};
use crate::limits::{MAX_EXPORTED_ARGUMENTS, MAX_RANK};

/// The fields of the root table.
mod field {
    pub const ARGUMENT_TYPES: usize = 3;
    pub const PLATFORMS: usize = 9;
    pub const MODULE: usize = 13;
    pub const KEPT_ARGUMENTS: usize = 15;
    /// Newer files list each type once, and give each argument a position in that list.
    pub const DISTINCT_TYPES: usize = 19;
    pub const ARGUMENT_TYPE_POSITIONS: usize = 22;
}

/// The fields of an argument's type.
mod type_field {
    pub const SHAPE: usize = 1;
    pub const DTYPE: usize = 2;
}

/// Far more platforms, and longer names and sizes, than JAX has. Entries may share their bytes, so these bound copies.
const MOST_PLATFORMS: usize = 64;
const LONGEST_WORD: usize = 64;

pub struct Exported {
    /// The module's bytecode.
    pub module: File,
    pub platforms: Vec<String>,
    /// Those of the exported function, flattened.
    pub arguments: Vec<ExportedArgument>,
}

pub struct ExportedArgument {
    /// JAX leaves out of the module what the function does not use.
    pub is_in_module: bool,
    /// JAX's number for the element type.
    pub dtype: u8,
    /// `None` for a symbolic size.
    pub shape: Vec<Option<i64>>,
}

/// The bytecode, if this is such a file. The format has no mark of its own.
pub(super) fn module_bytes(data: &[u8]) -> Option<&[u8]> {
    let module = Table::root(data)?.numbers::<1>(field::MODULE)?.as_flattened();
    module.starts_with(super::sniff::BYTECODE_MAGIC).then_some(module)
}

impl Exported {
    pub(super) fn read(file: &File) -> Result<Self> {
        let read = || {
            let root = Table::root(&file.data)?;
            let platforms = root.strings(field::PLATFORMS).filter(|names| names.len() <= MOST_PLATFORMS)?;
            Some(Self {
                module: File { path: file.path.clone(), data: file.data.slice_ref(module_bytes(&file.data)?) },
                platforms: platforms.into_iter().map(|name| word(name).map(str::to_owned)).collect::<Option<_>>()?,
                arguments: arguments(root)?,
            })
        };
        read().ok_or_else(|| Error::damaged("this JAX export", "its platforms or arguments cannot be read"))
    }
}

fn word(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(Some(bytes).filter(|bytes| bytes.len() <= LONGEST_WORD)?).ok()
}

fn arguments(root: Table) -> Option<Vec<ExportedArgument>> {
    let types = match root.numbers(field::ARGUMENT_TYPE_POSITIONS) {
        Some(positions) => {
            let distinct = root.tables(field::DISTINCT_TYPES)?;
            let type_at = |position: &[u8; 4]| distinct.get(u32::from_le_bytes(*position) as usize).copied();
            positions.iter().map(type_at).collect::<Option<_>>()?
        }
        None => root.tables(field::ARGUMENT_TYPES)?,
    };
    if types.len() > MAX_EXPORTED_ARGUMENTS {
        return None;
    }
    let mut arguments: Vec<ExportedArgument> = types.into_iter().map(unused_argument).collect::<Option<_>>()?;
    for position in root.numbers(field::KEPT_ARGUMENTS)? {
        arguments.get_mut(usize::from(u16::from_le_bytes(*position)))?.is_in_module = true;
    }
    Some(arguments)
}

fn unused_argument(ty: Table) -> Option<ExportedArgument> {
    let sizes = ty.strings(type_field::SHAPE).filter(|sizes| sizes.len() <= MAX_RANK)?;
    Some(ExportedArgument {
        is_in_module: false,
        dtype: ty.byte(type_field::DTYPE).unwrap_or(0),
        shape: sizes.into_iter().map(|size| word(size)?.parse().ok()).collect(),
    })
}
