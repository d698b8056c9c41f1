//! Dense, sparse and ragged tensors inside strings and variants, as `map_fn` and some signatures pass them.

use super::common::*;
use super::host_call::{any_length, host, own_kernel, sparse_outputs, sparse_position_types, stated_shape};
use crate::ir::TensorType;

const STATED: &str = "the graph states the result's rank, as TensorFlow 2 does";

pub const RULES: &[Rule] = &[
    one("SerializeTensor", |n| {
        let call = own_kernel(n, &[]).with("type", i64::from(n.data_type("T")?.number()));
        call.one(&[n.input(0)], TensorType::new(DType::String, []))
    }),
    one("ParseTensor", |n| own_kernel(n, &[]).of_any_rank(&[n.input(0)], n.dtype("out_type")?, None))
        .limits("in a loop or a split, the graph states the result's rank"),
    one("SerializeSparse", |n| own_kernel(n, &[]).one(&n.inputs::<3>(), TensorType::fixed(DType::String, &[3]))),
    one("SerializeManySparse", |n| {
        let height = n.sizes(2)?.into_iter().next().unwrap_or(Dim::ZERO);
        own_kernel(n, &[]).one(&n.inputs::<3>(), TensorType::new(DType::String, [height, 3.into()]))
    }),
    many("DeserializeSparse DeserializeManySparse", deserialize_sparse),
    one("RaggedTensorToVariant", |n| {
        // The first input is the outermost row splits, or else the values.
        let has_splits = i64::from(n.items.len() > 1);
        let shape = if n.bool("batched_input")? { vec![(n.input(0).dim(0) - has_splits).greater(0)] } else { vec![] };
        own_kernel(n, &["batched_input"]).one(&n.inputs_from(0), TensorType::new(DType::String, shape))
    }),
    many("RaggedTensorFromVariant", ragged_from_variant).limits(STATED),
];

fn deserialize_sparse(n: Site) -> Result<Vec<Expr>> {
    let serialized = n.input(0);
    let values = any_length(n.dtype("dtype")?);
    let call = host(n, "DeserializeSparse");
    let stated_rank = |port, axis: usize| stated_shape(n, port)?.get(axis)?.as_static();
    let Some(rank) = stated_rank(0, 1).or_else(|| stated_rank(2, 0)) else {
        let indices = TensorType::new(DType::I64, [Dim::Unknown, Dim::Unknown]);
        return call.many(&[serialized], &[indices, values, any_length(DType::I64)]);
    };
    let [indices, shape] = sparse_position_types(rank as usize);
    let leading = serialized.shape().into_iter().take(serialized.rank().saturating_sub(1)).collect::<Vec<_>>();
    Ok(sparse_outputs(call.all(&[serialized], [indices, values, shape])?, &leading)?.to_vec())
}

fn ragged_from_variant(n: Site) -> Result<Vec<Expr>> {
    let encoded = n.input(0);
    let levels = n.output_types()?.len() - 1;
    let inner_levels = n.int("input_ragged_rank")?;
    let adds_up = inner_levels < 0 || inner_levels as usize + encoded.rank() == levels || levels == 0;
    ensure!(adds_up, "the ragged ranks {inner_levels} and {levels} do not fit {} axes of variants", encoded.rank());
    let mut results = vec![any_length(n.dtype("Tsplits")?); levels];
    if let (Some(outermost), 1..) = (results.first_mut(), encoded.rank()) {
        outermost.shape = vec![encoded.dim(0) + 1];
    }
    let shape =
        stated_shape(n, levels).ok_or_else(|| error!(Unsupported, "the graph does not state the values' rank"))?;
    results.push(TensorType::new(n.dtype("Tvalues")?, shape));
    own_kernel(n, &[]).many(&[encoded], &results)
}
