//! The safetensors format.

use std::io::Write;

use bytes::Bytes;
use safetensors::{Dtype, SafeTensors};
use serde_json::json;

use crate::error::Result;
use crate::tensor::{DType, Tensor};

const TYPES: [(Dtype, DType); 19] = [
    (Dtype::BOOL, DType::Bool),
    (Dtype::I8, DType::I8),
    (Dtype::I16, DType::I16),
    (Dtype::I32, DType::I32),
    (Dtype::I64, DType::I64),
    (Dtype::U8, DType::U8),
    (Dtype::U16, DType::U16),
    (Dtype::U32, DType::U32),
    (Dtype::U64, DType::U64),
    (Dtype::F8_E4M3, DType::F8E4M3FN),
    (Dtype::F8_E4M3FNUZ, DType::F8E4M3FNUZ),
    (Dtype::F8_E5M2, DType::F8E5M2),
    (Dtype::F8_E5M2FNUZ, DType::F8E5M2FNUZ),
    (Dtype::F8_E8M0, DType::F8E8M0FNU),
    (Dtype::BF16, DType::BF16),
    (Dtype::F16, DType::F16),
    (Dtype::F32, DType::F32),
    (Dtype::F64, DType::F64),
    (Dtype::C64, DType::C64),
];

fn stored_type(dtype: DType) -> Option<Dtype> {
    TYPES.iter().find(|row| row.1 == dtype).map(|row| row.0)
}

pub fn holds(dtype: DType) -> bool {
    stored_type(dtype).is_some()
}

/// The file starts with the length of a JSON object, whose high bytes no text has.
pub fn is_safetensors(data: &[u8]) -> bool {
    matches!(data, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

pub fn read(data: &Bytes) -> Result<Vec<(String, Tensor)>> {
    let file = SafeTensors::deserialize(data).map_err(|error| error!(Invalid, "damaged safetensors: {error}"))?;
    let mut tensors = Vec::new();
    for (name, view) in file.iter() {
        let Some(&(_, dtype)) = TYPES.iter().find(|row| row.0 == view.dtype()) else {
            bail!(Unsupported, "`{name}` has the packed type {}", view.dtype());
        };
        tensors.push((name.to_owned(), Tensor::from_stored(dtype, view.shape(), data.slice_ref(view.data()))?));
    }
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(tensors)
}

/// Streams the tensors, where the crate's own writer would first gather them in memory.
pub fn write(tensors: &[(&str, Tensor)], out: &mut dyn Write) -> Result<()> {
    // With the widest elements first, every tensor is aligned.
    let mut ordered: Vec<_> = tensors.iter().collect();
    ordered.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.dtype().size()));
    let mut header = serde_json::Map::new();
    let mut start = 0;
    for (name, tensor) in &ordered {
        let Some(dtype) = stored_type(tensor.dtype()) else {
            return Err(error!(Unsupported, "`{name}` is {}, which safetensors lacks", tensor.dtype()).hint("use .npz"));
        };
        let end = start + tensor.as_bytes().len();
        header.insert((*name).into(), json!({"dtype": dtype, "shape": tensor.shape(), "data_offsets": [start, end]}));
        start = end;
    }
    let mut header = serde_json::Value::Object(header).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    ordered.iter().try_for_each(|(_, tensor)| Ok(out.write_all(tensor.as_bytes())?))
}
