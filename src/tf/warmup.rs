//! The requests that a SavedModel carries for TensorFlow Serving to warm up with.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::{Buf, Bytes};

use super::bundle::masked;
use super::data_type::static_shape;
use super::proto::{self, PredictionLog, TensorProto};
use super::{DataType, MetaGraph, constant};
use crate::error::{Result, Term, Wording};
use crate::limits::{ALWAYS_ALLOWED_DECOMPRESSED_BYTES, MAX_COMPRESSION_RATIO};
use crate::tensor::{Tensor, checked_size};

const FILE: &str = "assets.extra/tf_serving_warmup_requests";

/// One request, and its response if that was logged too. Only numeric tensors are kept.
pub struct Exchange {
    pub inputs: BTreeMap<String, Tensor>,
    pub outputs: BTreeMap<String, Tensor>,
}

pub struct Warmup {
    pub path: PathBuf,
    pub exchanges: Vec<Exchange>,
}

impl MetaGraph {
    /// The logged predictions for one signature; `None` if the model has no warm-up file.
    pub fn warmup(&self, signature: &str) -> Result<Option<Warmup>> {
        if !self.folder.contains(FILE) {
            return Ok(None);
        }
        let file = self.folder.read(FILE)?;
        let exchanges = exchanges(&file.data, signature).map_err(|error| error.in_file(&file.path))?;
        Ok(Some(Warmup { path: file.path, exchanges }))
    }
}

fn exchanges(file: &Bytes, signature: &str) -> Result<Vec<Exchange>> {
    let mut rest = file.clone();
    let mut found = vec![];
    // One listed value stands for a tensor of any size, so the file is as good as compressed.
    let mut budget = ALWAYS_ALLOWED_DECOMPRESSED_BYTES.max(MAX_COMPRESSION_RATIO.saturating_mul(file.len() as u64));
    while !rest.is_empty() {
        let offset = (file.len() - rest.len()) as u64;
        let log = record(&mut rest).and_then(|record| proto::decode::<PredictionLog>(&record));
        let Some(log) = log.map_err(|error| error.at_offset(offset))?.predict_log else { continue };
        let request = log.request.unwrap_or_default();
        let name = request.model_spec.unwrap_or_default().signature_name;
        if name == signature || (name.is_empty() && signature == "serving_default") {
            found.push(Exchange {
                inputs: numeric(request.inputs, &mut budget)?,
                outputs: numeric(log.response.unwrap_or_default().outputs, &mut budget)?,
            });
        }
    }
    Ok(found)
}

/// Takes one TFRecord: a length and then the content, each followed by its checksum.
fn record(rest: &mut Bytes) -> Result<Bytes> {
    let mut checked = |length: u64| {
        let damaged = || error!(Invalid, "the warm-up file is truncated or damaged").hint(without_it());
        let length =
            usize::try_from(length).ok().filter(|&length| length <= rest.len().saturating_sub(4) && rest.len() >= 4);
        let content = rest.split_to(length.ok_or_else(damaged)?);
        (rest.get_u32_le() == masked(crc32c::crc32c(&content))).then_some(content).ok_or_else(damaged)
    };
    let length = checked(8)?.get_u64_le();
    checked(length)
}

fn numeric(tensors: BTreeMap<String, TensorProto>, budget: &mut u64) -> Result<BTreeMap<String, Tensor>> {
    let mut values = BTreeMap::new();
    for (key, proto) in tensors {
        let Some(dtype) = DataType::new(proto.dtype).storage() else { continue };
        let size = checked_size(dtype, &static_shape(proto.tensor_shape.as_ref())?)?;
        *budget = budget.checked_sub(size as u64).ok_or_else(|| {
            error!(Limit, "the warm-up requests expand past the limit for a file of this size").hint(without_it())
        })?;
        values.insert(key, constant::elements(&proto)?.expand()?);
    }
    Ok(values)
}

fn without_it() -> Wording {
    wording!["give ", Term::Feed, " to verify without it"]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tf::data_type::shape_proto;

    #[test]
    fn splats_are_charged_before_they_are_expanded() {
        let zeros = TensorProto { dtype: 1, tensor_shape: Some(shape_proto([3].into_iter())), ..Default::default() };
        let tensors = BTreeMap::from([("x".to_owned(), zeros)]);
        let mut budget = 20;
        assert_eq!(numeric(tensors.clone(), &mut budget).unwrap()["x"].to_floats(), [0.0; 3]);
        assert_eq!(numeric(tensors, &mut budget).unwrap_err().kind(), crate::ErrorKind::Limit);
    }
}
