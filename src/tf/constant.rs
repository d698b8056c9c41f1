//! Between `TensorProto` and tensors.

use bytes::Bytes;
use prost::encoding::{decode_varint, encode_varint};

use super::data_type::{DataType, shape_proto, static_shape};
use super::proto::TensorProto;
use crate::error::Result;
use crate::ir::{Dim, Elements, TensorType};
use crate::tensor::strided::{Canvas, Layout};
use crate::tensor::{DType, StringList, Tensor, checked_size, element_count};

/// The value of a numeric constant. A list of one value, or of none, stays a splat.
pub fn elements(proto: &TensorProto) -> Result<Elements> {
    let dtype = DataType::new(proto.dtype).dtype()?;
    let shape = static_shape(proto.tensor_shape.as_ref())?;
    let count = element_count(&shape).ok_or_else(|| error!(Limit, "the shape {shape:?} is over the size limit"))?;
    if count == 0 {
        return Ok(Tensor::new(dtype, shape, Bytes::new())?.into());
    }
    if !proto.tensor_content.is_empty() {
        return Ok(Tensor::from_stored(dtype, shape, proto.tensor_content.clone())?.into());
    }
    let listed = listed_values(proto, dtype)?;
    let data = match listed.len() {
        0 => Canvas::new(dtype, &[])?.finish(),
        1 => listed.element(0),
        length if length >= count => listed.view(&shape, &Layout::dense(&shape))?,
        length => {
            let mut canvas = Canvas::new(dtype, &shape)?;
            let (given, repeated) = canvas.bytes.split_at_mut(listed.as_bytes().len());
            given.copy_from_slice(listed.as_bytes());
            let last = listed.element(length - 1);
            repeated.chunks_exact_mut(dtype.size()).for_each(|element| element.copy_from_slice(last.as_bytes()));
            canvas.finish()
        }
    };
    Ok(Elements { ty: TensorType::fixed(dtype, &shape), data })
}

/// The value of a constant of numbers or of strings, written out.
pub fn tensor(proto: &TensorProto) -> Result<Tensor> {
    let shape = static_shape(proto.tensor_shape.as_ref())?;
    if DataType::new(proto.dtype) != DataType::STRING {
        let elements = elements(proto)?;
        checked_size(elements.ty.dtype, &shape)?;
        return elements.expand();
    }
    let count = element_count(&shape).unwrap_or(usize::MAX);
    let mut strings = StringList::default();
    if proto.tensor_content.is_empty() {
        let repeats = count.saturating_sub(proto.string_val.len());
        strings.require_room(count, repeats.saturating_mul(proto.string_val.last().map_or(0, Bytes::len)))?;
        (0..count).try_for_each(|index| strings.push(&string_at(proto, index)))?;
        return strings.into_tensor(shape);
    }
    // Packed strings are all their lengths, and then all their bytes.
    let damaged = || error!(Invalid, "the lengths of its strings are damaged");
    let mut rest = &proto.tensor_content[..];
    let lengths: Vec<u64> =
        (0..count).map(|_| decode_varint(&mut rest).map_err(|_| damaged())).collect::<Result<_>>()?;
    for length in lengths {
        strings.push(rest.split_off(..length as usize).ok_or_else(damaged)?)?;
    }
    strings.into_tensor(shape)
}

/// The message that TensorFlow's `SerializeTensor` makes of a tensor.
pub fn to_proto(tensor: &Tensor, data_type: DataType) -> TensorProto {
    let tensor_shape = Some(shape_proto(tensor.shape().iter().map(|&size| size as i64)));
    let proto = TensorProto { dtype: data_type.number(), tensor_shape, ..Default::default() };
    match tensor.string_list() {
        Ok(strings) => TensorProto { string_val: strings.iter().map(Bytes::copy_from_slice).collect(), ..proto },
        Err(_) => TensorProto { tensor_content: tensor.data().clone(), ..proto },
    }
}

/// The inverse of [`elements`].
pub fn from_elements(elements: &Elements) -> Result<TensorProto> {
    use bytemuck::pod_collect_to_vec as values;
    let dtype = elements.data.dtype();
    let mut proto = to_proto(&elements.data, DataType::of(dtype)?);
    if !elements.is_splat() || elements.ty.rank() == 0 {
        return Ok(proto);
    }
    proto.tensor_shape = Some(shape_proto(elements.ty.shape.iter().filter_map(Dim::as_static)));
    let value = std::mem::take(&mut proto.tensor_content);
    match dtype {
        DType::F32 => proto.float_val = values(&value),
        DType::F64 => proto.double_val = values(&value),
        DType::C64 => proto.scomplex_val = values(&value),
        DType::C128 => proto.dcomplex_val = values(&value),
        DType::I64 => proto.int64_val = values(&value),
        DType::U32 => proto.uint32_val = values(&value),
        DType::U64 => proto.uint64_val = values(&value),
        DType::Bool => proto.bool_val = vec![value[0] != 0],
        DType::F16 | DType::BF16 => proto.half_val = vec![u16::from_le_bytes([value[0], value[1]]).into()],
        _ if dtype.is_float() => proto.float8_val = value,
        _ => proto.int_val = vec![elements.data.to_ints()[0] as i32],
    }
    Ok(proto)
}

/// As [`to_proto`], with strings packed as they are in a serialized sparse tensor.
pub fn to_packed_proto(tensor: &Tensor, data_type: DataType) -> TensorProto {
    let mut proto = to_proto(tensor, data_type);
    let strings = std::mem::take(&mut proto.string_val);
    if !strings.is_empty() {
        let mut lengths = vec![];
        strings.iter().for_each(|string| encode_varint(string.len() as u64, &mut lengths));
        proto.tensor_content = [lengths, strings.concat()].concat().into();
    }
    proto
}

fn listed_values(proto: &TensorProto, dtype: DType) -> Result<Tensor> {
    use bytemuck::cast_slice;
    let narrowed =
        |values: &[i32]| values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(dtype.size())).collect();
    let data: Vec<u8> = match dtype {
        DType::F32 => cast_slice(&proto.float_val).to_vec(),
        DType::F64 => cast_slice(&proto.double_val).to_vec(),
        DType::C64 => cast_slice(&proto.scomplex_val).to_vec(),
        DType::C128 => cast_slice(&proto.dcomplex_val).to_vec(),
        DType::I64 => cast_slice(&proto.int64_val).to_vec(),
        DType::U32 => cast_slice(&proto.uint32_val).to_vec(),
        DType::U64 => cast_slice(&proto.uint64_val).to_vec(),
        DType::Bool => proto.bool_val.iter().map(|&value| u8::from(value)).collect(),
        DType::F16 | DType::BF16 => narrowed(&proto.half_val),
        _ if dtype.is_float() => proto.float8_val.to_vec(),
        _ => narrowed(&proto.int_val),
    };
    Tensor::from_stored(dtype, [data.len() / dtype.size()], data)
}

/// The elements of a string constant. The last one that is listed repeats without end.
pub fn string_at(proto: &TensorProto, index: usize) -> Bytes {
    proto.string_val.get(index).or(proto.string_val.last()).cloned().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::super::proto::{Dim, TensorShapeProto};
    use super::*;

    #[test]
    fn a_splat_of_any_type_is_written_short_and_read_back() {
        for &dtype in DType::ALL.iter().filter(|&&dtype| DataType::of(dtype).is_ok()) {
            let splat =
                Elements { ty: TensorType::fixed(dtype, &[1 << 40]), data: Tensor::from_ints(dtype, [], &[-1]) };
            assert_eq!(elements(&from_elements(&splat).unwrap()).unwrap(), splat, "{dtype}");
        }
    }

    fn vector(size: i64, int_val: Vec<i32>) -> Result<Elements> {
        let tensor_shape = Some(TensorShapeProto { dim: vec![Dim { size, name: String::new() }], unknown_rank: false });
        elements(&TensorProto { dtype: 5, tensor_shape, int_val, ..Default::default() })
    }

    #[test]
    fn a_short_list_repeats_its_last_value() {
        assert_eq!(vector(4, vec![1, -2]).unwrap().data.to_ints(), [1, -2, -2, -2]);
    }

    #[test]
    fn one_value_or_none_is_not_expanded() {
        for (listed, value) in [(vec![7], 7), (vec![], 0)] {
            let elements = vector(1 << 50, listed).unwrap();
            assert!(elements.is_splat());
            assert_eq!(elements.data.to_ints(), [value]);
        }
        assert_eq!(vector(1 << 50, vec![1, 2]).unwrap_err().kind(), crate::ErrorKind::Limit);
    }
}
