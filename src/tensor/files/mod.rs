//! Files of tensors: npy, npz, safetensors and JSON.

mod feed;
mod json;
mod json_output;
mod npy;
mod npy_strings;
mod npz;
mod safetensors;

use std::io::Write;
use std::path::Path;

#[cfg(fuzzing)]
pub use feed::fill_slots;
pub use feed::{Role, Slot, Values, position_of, read_feeds, read_named};
pub use json::{from_base64, is_binary, parse as parse_json, tensor as json_tensor};
pub use json_output::{element as json_element, write_lines as write_json_lines};

use super::Tensor;
use crate::error::{Note, Result};

/// How named tensors are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Npy,
    Npz,
    Safetensors,
}

impl Format {
    /// The format that a name asks for, looking past `.zst`. The default is npz.
    pub fn of(path: &Path) -> Self {
        match &*crate::source::extension(path) {
            "json" => Self::Json,
            "npy" => Self::Npy,
            "safetensors" => Self::Safetensors,
            _ => Self::Npz,
        }
    }
}

/// Writes the tensors. One whose type the format lacks is widened exactly, with a note.
pub fn write(format: Format, tensors: &[(&str, &Tensor)], out: &mut dyn Write, notes: &mut Vec<Note>) -> Result<()> {
    if format == Format::Json {
        return json_output::write_lines(tensors, None, out);
    }
    let holds = if format == Format::Safetensors { safetensors::holds } else { npy::holds };
    let mut stored = Vec::new();
    for &(name, tensor) in tensors {
        if tensor.string_list().is_ok_and(|strings| strings.iter().any(|string| string.ends_with(b"\0")))
            && format != Format::Safetensors
        {
            let error =
                error!(Unsupported, "a string of `{name}` ends in a NUL byte, which NumPy's strings would drop");
            return Err(error.hint("write a .json file"));
        }
        let wide = if holds(tensor.dtype()) { tensor.clone() } else { widened(tensor) };
        if wide.dtype() != tensor.dtype() {
            let narrow = tensor.dtype();
            let wide = wide.dtype();
            notes.push(
                format!("`{name}` is written as {wide}, which holds every value: the format has no {narrow}").into(),
            );
        }
        stored.push((name, wide));
    }
    match (format, stored.as_slice()) {
        (Format::Npy, [(_, only)]) => npy::write(only, out),
        (Format::Npy, _) => Err(error!(Usage, "an .npy file holds one array, not {}", stored.len()).hint("use .npz")),
        (Format::Npz | Format::Json, _) => npz::write(&stored, out),
        (Format::Safetensors, _) => safetensors::write(&stored, out),
    }
}

impl Tensor {
    /// Itself if NumPy has its type. Otherwise the same values in a wider type: `float32` for `bfloat16`, `int8` for `int4`.
    pub fn widened_for_numpy(&self) -> Self {
        if npy::holds(self.dtype()) { self.clone() } else { widened(self) }
    }
}

fn widened(tensor: &Tensor) -> Tensor {
    use super::DType;
    match tensor.dtype() {
        dtype if dtype.is_float() => Tensor::from_floats(DType::F32, tensor.shape(), &tensor.to_floats()),
        dtype if dtype.is_integer() => {
            let wide = DType::integer(dtype.is_signed(), dtype.bits().max(8)).unwrap_or(DType::I64);
            Tensor::from_ints(wide, tensor.shape(), &tensor.to_ints())
        }
        DType::C32 | DType::BC32 => {
            let parts = tensor.to_complex().iter().map(|z| [z.re as f32, z.im as f32]).collect();
            Tensor::from_pods(DType::C64, tensor.shape(), parts)
        }
        _ => tensor.clone(),
    }
}
