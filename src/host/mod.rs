//! The ops that look inside strings: they parse, hash, split, look up and decode.
//!
//! Each is a custom call in the IR, which both engines hand to [`run`]. Split folders store these calls, so a kernel's
//! name, operands and settings are part of that format.

mod bytes;
mod call;
mod charsets;
mod crosses;
mod csv;
mod examples;
mod hashes;
mod images;
mod joining;
mod numbers;
mod patterns;
mod printing;
mod re2;
mod scripts;
mod serialized;
mod shapes;
mod splitting;
mod tables;
mod text;
mod unicode;
mod vocabulary;
mod wav;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use self::call::{Call, Kernel, Strings};
pub use self::examples::{ParsedFeature, features_of, features_setting};
pub use self::tables::{Entries, Repeats};
pub use self::vocabulary::{Column, VocabularyFile};
use crate::error::Result;
use crate::ir::views::Conventions;
use crate::ir::{Op, TensorType};
use crate::tensor::{StringTable, Tensor};

const KERNELS: &[&[Kernel]] = &[
    bytes::KERNELS,
    crosses::KERNELS,
    csv::KERNELS,
    examples::KERNELS,
    hashes::KERNELS,
    images::KERNELS,
    joining::KERNELS,
    numbers::KERNELS,
    patterns::KERNELS,
    printing::KERNELS,
    scripts::KERNELS,
    serialized::KERNELS,
    shapes::KERNELS,
    splitting::KERNELS,
    tables::KERNELS,
    text::KERNELS,
    unicode::KERNELS,
    wav::KERNELS,
];

static BY_NAME: LazyLock<FxHashMap<&str, &Kernel>> =
    LazyLock::new(|| KERNELS.iter().copied().flatten().map(|kernel| (kernel.name, kernel)).collect());

/// Runs a host call, whose strings are ids into `table`. Of `results`, only the element types are read.
pub fn run(op: &Op, operands: Vec<Tensor>, results: &[TensorType], table: &mut StringTable) -> Result<Vec<Tensor>> {
    let Some(kernel) = op.host_kernel().and_then(|name| BY_NAME.get(name)) else {
        return Err(error!(Unsupported, "there is no such host op").hint("upgrade tfinspect"));
    };
    let settings = Conventions::of(op).settings().ok_or_else(|| error!(Invalid, "the call has no settings"))?;
    if kernel.strings == Strings::AsIds {
        return (kernel.run)(&Call { settings, operands: &operands, results });
    }
    let operands: Vec<Tensor> = operands.into_iter().map(|operand| table.to_strings(operand)).collect::<Result<_>>()?;
    let computed = (kernel.run)(&Call { settings, operands: &operands, results })?;
    computed.into_iter().map(|result| table.ids_of(result)).collect()
}
