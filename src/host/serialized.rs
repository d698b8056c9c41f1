//! Dense, sparse and ragged tensors inside strings.
//!
//! An element of a variant tensor is a string too: the tensors that it holds, serialized. No caller ever sees one.

use bytes::Bytes;
use prost::Message;

use super::call::{Call, Kernel, Outputs, int64_vector, kernel, rows_of, within_limit};
use crate::error::Result;
use crate::tensor::{DType, StringList, Tensor};
use crate::tf::proto::{TensorProto, VariantTensorDataProto};
use crate::tf::{DataType, constant_tensor, to_packed_proto, to_proto};

pub const KERNELS: &[Kernel] = &[
    kernel("SerializeTensor", |call| {
        let proto = to_proto(call.operand(0)?, DataType::new(call.int("type")? as i32));
        Ok(vec![Tensor::from_strings([], [proto.encode_to_vec()])?])
    }),
    kernel("ParseTensor", |call| Ok(vec![parse(call.one_string(0)?, call.result_type(0)?)?])),
    kernel("SerializeSparse", |call| {
        let parts = call.operands.iter().map(|part| Ok(proto_of(part)?.encode_to_vec()));
        Ok(vec![StringList::of(parts.collect::<Result<Vec<_>>>()?)?.into_vector()?])
    }),
    kernel("SerializeManySparse", serialize_sparse_rows),
    kernel("DeserializeSparse", stack_sparse),
    kernel("RaggedTensorToVariant", encode_ragged),
    kernel("RaggedTensorFromVariant", stack_ragged),
];

fn proto_of(tensor: &Tensor) -> Result<TensorProto> {
    Ok(to_packed_proto(tensor, DataType::of(tensor.dtype())?))
}

fn parse(serialized: &[u8], dtype: DType) -> Result<Tensor> {
    let proto = TensorProto::decode(Bytes::copy_from_slice(serialized));
    let proto = proto.map_err(|_| error!(Invalid, "the string is not a serialized tensor"))?;
    let found = DataType::new(proto.dtype);
    ensure!(found.element_type() == Some(dtype), "the serialized tensor is {found}, not {dtype}");
    constant_tensor(&proto)
}

/// For each position along the first axis of a sparse tensor, its indices, values and shape.
fn serialize_sparse_rows(call: &Call) -> Outputs {
    let [indices, shape] = [call.integers(0)?, call.integers(2)?];
    let values = call.operand(1)?;
    let rank = shape.len();
    ensure!(rank > 1 && shape[0] >= 0, "the sparse tensor's shape is {shape:?}");
    ensure!(values.shape().len() == 1 && indices.len() == values.len() * rank, "the indices do not fit the values");
    let height = within_limit(Some(shape[0] as usize), "rows")?;
    let rows: Vec<i64> = indices.iter().step_by(rank).copied().collect();
    ensure!(
        rows.is_sorted() && rows.iter().all(|row| (0..shape[0]).contains(row)),
        "the rows are out of order or range"
    );
    let mut out = StringList::default();
    for row in 0..height as i64 {
        let entries = rows.partition_point(|&other| other < row)..rows.partition_point(|&other| other <= row);
        let own: Vec<i64> = entries.clone().flat_map(|entry| &indices[entry * rank..][1..rank]).copied().collect();
        let own = Tensor::from_pods(DType::I64, [entries.len(), rank - 1], own);
        for part in [own, values.rows(entries), int64_vector(shape[1..].to_vec())] {
            out.push(&proto_of(&part)?.encode_to_vec())?;
        }
    }
    Ok(vec![out.into_tensor([height, 3])?])
}

/// One sparse tensor of those in the last axis of the operand, whose other axes become its first.
fn stack_sparse(call: &Call) -> Outputs {
    let strings = call.strings(0)?;
    let dtype = call.result_type(1)?;
    let Some((3, outer)) = call.shape(0)?.split_last() else { bail!(Invalid, "the last axis does not have 3 strings") };
    ensure!(strings.len() > 0, "there is no serialized sparse tensor");
    let mut indices = vec![];
    let mut values = vec![];
    let mut largest: Option<Vec<i64>> = None;
    for first in (0..strings.len()).step_by(3) {
        let own_indices = parse(strings.get(first), DType::I64)?.to_ints();
        let own_values = parse(strings.get(first + 1), dtype)?;
        let shape = parse(strings.get(first + 2), DType::I64)?.to_ints();
        let largest = largest.get_or_insert_with(|| shape.clone());
        ensure!(shape.len() == largest.len(), "the sparse tensors differ in rank");
        ensure!(own_indices.len() == own_values.len() * shape.len(), "the indices do not fit the values");
        largest.iter_mut().zip(&shape).for_each(|(size, &own)| *size = own.max(*size));
        let place = call.operand(0)?.index_of(first);
        for entry in 0..own_values.len() {
            indices.extend(place[..outer.len()].iter().map(|&index| index as i64));
            indices.extend(&own_indices[entry * shape.len()..][..shape.len()]);
        }
        values.push(own_values);
    }
    let shape: Vec<i64> = outer.iter().map(|&size| size as i64).chain(largest.unwrap_or_default()).collect();
    let count = values.iter().map(Tensor::len).sum();
    let indices = Tensor::from_pods(DType::I64, [count, shape.len()], indices);
    Ok(vec![indices, Tensor::joined(dtype, [count], &values)?, int64_vector(shape)])
}

/// A ragged tensor: row splits for each ragged axis, outermost first, over its values.
struct Ragged {
    splits: Vec<Vec<i64>>,
    values: Tensor,
}

impl Ragged {
    fn checked(self) -> Result<Self> {
        for (level, splits) in self.splits.iter().enumerate() {
            let inner_splits = self.splits.get(level + 1).map(|next| next.len().saturating_sub(1));
            let count = inner_splits.or(self.values.shape().first().copied());
            rows_of(splits, count.ok_or_else(|| error!(Invalid, "the values of a ragged tensor are a scalar"))?)?;
        }
        Ok(self)
    }

    /// The size of the first axis.
    fn height(&self) -> Result<usize> {
        let height = self.splits.first().map(|splits| splits.len() - 1).or(self.values.shape().first().copied());
        height.ok_or_else(|| error!(Invalid, "a scalar has no rows"))
    }

    fn row(&self, index: usize) -> Result<Self> {
        let Some((outer, inner)) = self.splits.split_first() else {
            let values = self.values.rows(index..index + 1).reshaped(&self.values.shape()[1..])?;
            return Ok(Self { splits: vec![], values });
        };
        let mut items = outer[index] as usize..outer[index + 1] as usize;
        let mut splits = vec![];
        for level in inner {
            splits.push(level[items.start..=items.end].iter().map(|split| split - level[items.start]).collect());
            items = level[items.start] as usize..level[items.end] as usize;
        }
        Ok(Self { splits, values: self.values.rows(items) })
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let parts = self.splits.iter().cloned().map(int64_vector).chain([self.values.clone()]);
        let tensors = parts.map(|part| proto_of(&part)).collect::<Result<_>>()?;
        Ok(VariantTensorDataProto { tensors, ..Default::default() }.encode_to_vec())
    }

    fn decode(encoded: &[u8]) -> Result<Self> {
        let unset = || error!(Invalid, "an element is not a ragged tensor");
        let proto = VariantTensorDataProto::decode(Bytes::copy_from_slice(encoded)).map_err(|_| unset())?;
        let mut parts: Vec<Tensor> = proto.tensors.iter().map(constant_tensor).collect::<Result<_>>()?;
        let values =
            parts.pop().filter(|_| parts.iter().all(|splits| splits.dtype() == DType::I64)).ok_or_else(unset)?;
        Self { splits: parts.iter().map(Tensor::to_ints).collect(), values }.checked()
    }
}

fn encode_ragged(call: &Call) -> Outputs {
    let levels = call.operands.len().saturating_sub(1);
    let splits = (0..levels).map(|level| call.integers(level)).collect::<Result<_>>()?;
    let whole = Ragged { splits, values: call.operand(levels)?.clone() }.checked()?;
    if !call.flag("batched_input")? {
        return Ok(vec![Tensor::from_strings([], [whole.encode()?])?]);
    }
    let mut rows = StringList::default();
    (0..within_limit(Some(whole.height()?), "rows")?).try_for_each(|index| rows.push(&whole.row(index)?.encode()?))?;
    Ok(vec![rows.into_vector()?])
}

/// One ragged tensor of all the elements. Each axis of the operand becomes a ragged axis.
fn stack_ragged(call: &Call) -> Outputs {
    let outer = call.shape(0)?;
    let levels = call.results.len().saturating_sub(1);
    let dtype = call.result_type(levels)?;
    let parts: Vec<Ragged> = call.strings(0)?.iter().map(Ragged::decode).collect::<Result<_>>()?;
    // Without any ragged axis, the elements are stacked as they are.
    let inner_levels = if levels == 0 { Some(0) } else { levels.checked_sub(outer.len()) };
    let fits = |part: &Ragged| Some(part.splits.len()) == inner_levels && part.values.dtype() == dtype;
    ensure!(inner_levels.is_some() && parts.iter().all(fits), "an element has another ragged rank or type");

    let mut splits: Vec<Vec<i64>> = vec![];
    if levels > 0 && !outer.is_empty() {
        for axis in 1..outer.len() {
            let rows = within_limit(Some(outer[..axis].iter().product()), "rows")?;
            splits.push((0..=rows).map(|row| (row * outer[axis]) as i64).collect());
        }
        let heights: Vec<usize> = parts.iter().map(Ragged::height).collect::<Result<_>>()?;
        splits.push(running_sums(heights.into_iter().map(|height| height as i64)));
    }
    for level in 0..inner_levels.unwrap_or(0) {
        splits.push(running_sums(
            parts.iter().flat_map(|part| part.splits[level].windows(2).map(|pair| pair[1] - pair[0])),
        ));
    }

    let merged_axes = usize::from(levels > 0);
    let declared = || call.results[levels].shape.iter().map(|size| size.as_static().unwrap_or(0) as usize);
    let row_shape: Vec<usize> = match parts.first() {
        Some(first) => first.values.shape().iter().skip(merged_axes).copied().collect(),
        None => declared().skip(if levels > 0 { 1 } else { outer.len() }).collect(),
    };
    let has_row_shape = |part: &Ragged| part.values.shape().get(merged_axes..) == Some(&row_shape);
    ensure!(parts.iter().all(has_row_shape), "the elements' values differ in shape");
    let leading = if levels > 0 { vec![parts.iter().map(|part| part.values.shape()[0]).sum()] } else { outer.to_vec() };
    let values = Tensor::joined(dtype, [leading, row_shape].concat(), parts.iter().map(|part| &part.values))?;
    let splits = splits.iter().enumerate().map(|(level, splits)| call.numbers(level, &[splits.len()], splits));
    splits.chain([Ok(values)]).collect()
}

/// Row splits from the rows' lengths.
fn running_sums(lengths: impl Iterator<Item = i64>) -> Vec<i64> {
    let mut splits = vec![0];
    lengths.for_each(|length| splits.push(splits[splits.len() - 1] + length));
    splits
}
