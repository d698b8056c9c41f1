//! Writing a tf.Example.

use bytes::Bytes;
use prost::Message;

use super::proto::{BytesList, Example, Feature, Features, FloatList, Int64List, feature::Kind};
use crate::tensor::Tensor;

/// The elements of a tensor as a list of the nearest kind.
pub fn example_feature(values: &Tensor) -> Feature {
    let kind = match values.string_list() {
        Ok(strings) => Kind::BytesList(BytesList { value: strings.iter().map(Bytes::copy_from_slice).collect() }),
        Err(_) if values.dtype().is_float() => {
            Kind::FloatList(FloatList { value: values.to_floats().into_iter().map(|value| value as f32).collect() })
        }
        Err(_) => Kind::Int64List(Int64List { value: values.to_ints() }),
    };
    Feature { kind: Some(kind) }
}

pub fn encode_example(features: impl IntoIterator<Item = (String, Feature)>) -> Vec<u8> {
    Example { features: Some(Features { feature: features.into_iter().collect() }) }.encode_to_vec()
}
