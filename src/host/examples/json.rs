//! A tf.Example in the JSON form of protocol buffers.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::error::Result;
use crate::host::call::{Call, Outputs};
use crate::tensor::files::{from_base64, json_tensor};
use crate::tensor::{DType, Tensor};
use crate::tf::{encode_example, example_feature, proto};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Example {
    #[serde(default)]
    features: Features,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Features {
    /// Each has one list under the name of its kind, or nothing.
    feature: BTreeMap<String, BTreeMap<String, List>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct List {
    value: Vec<Value>,
}

pub fn decode(call: &Call) -> Outputs {
    call.rewrite_each(|text, out| {
        let example: Example =
            serde_json::from_slice(text).map_err(|cause| error!(Invalid, "this is no tf.Example in JSON: {cause}"))?;
        let features = example.features.feature.into_iter().map(|(key, lists)| Ok((key, feature(lists)?)));
        out.write(&encode_example(features.collect::<Result<Vec<_>>>()?))
    })
}

fn feature(mut lists: BTreeMap<String, List>) -> Result<proto::Feature> {
    let Some((kind, List { value })) = lists.pop_first() else { return Ok(proto::Feature::default()) };
    ensure!(lists.is_empty(), "a feature has lists of several kinds");
    let values = match &*kind {
        "floatList" | "float_list" => json_tensor(&Value::Array(value), DType::F32)?,
        "int64List" | "int64_list" => json_tensor(&Value::Array(value), DType::I64)?,
        "bytesList" | "bytes_list" => {
            let strings: Vec<Vec<u8>> = value.iter().map(from_base64).collect::<Result<_>>()?;
            Tensor::from_strings([strings.len()], strings)?
        }
        _ => bail!(Invalid, "`{kind}` is no kind of feature"),
    };
    Ok(example_feature(&values))
}
