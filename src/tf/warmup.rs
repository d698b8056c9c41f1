//! The requests that a SavedModel carries for TensorFlow Serving to warm up with.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::{Buf, Bytes};

use super::bundle::masked;
use super::proto::{self, PredictionLog, TensorProto};
use super::{MetaGraph, constant};
use crate::error::Result;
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
    let (mut rest, mut found) = (file.clone(), vec![]);
    while !rest.is_empty() {
        let offset = (file.len() - rest.len()) as u64;
        let log = record(&mut rest).and_then(|record| proto::decode::<PredictionLog>(&record));
        let Some(log) = log.map_err(|error| error.at_offset(offset))?.predict_log else { continue };
        let request = log.request.unwrap_or_default();
        let name = request.model_spec.unwrap_or_default().signature_name;
        if name == signature || (name.is_empty() && signature == "serving_default") {
            found.push(Exchange {
                inputs: numeric(request.inputs)?,
                outputs: numeric(log.response.unwrap_or_default().outputs)?,
            });
        }
    }
    Ok(found)
}

/// Takes one TFRecord: a length and then the content, each followed by its checksum.
fn record(rest: &mut Bytes) -> Result<Bytes> {
    let mut checked = |length: u64| {
        let damaged =
            || error!(Invalid, "the warm-up file is truncated or damaged").hint("give --feed to verify without it");
        let length =
            usize::try_from(length).ok().filter(|&length| length <= rest.len().saturating_sub(4) && rest.len() >= 4);
        let content = rest.split_to(length.ok_or_else(damaged)?);
        (rest.get_u32_le() == masked(crc32c::crc32c(&content))).then_some(content).ok_or_else(damaged)
    };
    let length = checked(8)?.get_u64_le();
    checked(length)
}

fn numeric(tensors: BTreeMap<String, TensorProto>) -> Result<BTreeMap<String, Tensor>> {
    let value = |(key, proto): (String, TensorProto)| {
        let elements = constant::elements(&proto)?;
        checked_size(elements.ty.dtype, &[elements.count()])?;
        Ok((key, elements.expand()?))
    };
    tensors.into_iter().filter(|(_, proto)| super::DataType::new(proto.dtype).storage().is_some()).map(value).collect()
}
