//! The ops that parse tf.Examples and SequenceExamples, which all become one host call on a vector of records.

use super::common::*;
use super::host_call::{any_length, host, own_kernel, sparse_outputs, sparse_position_types};
use crate::host::features_setting;
use crate::ir::TensorType;
use crate::tf::{Feature, FeatureOrigin, Layout, PARSE_OPS};

pub const RULES: &[Rule] = &[
    many(PARSE_OPS, parse).limits("the keys are constant"),
    one("DecodeJSONExample", |n| own_kernel(n, &[]).map(&[n.input(0)], DType::String))
        .limits("features are written in the order of their keys"),
];

/// What [`crate::tf::Node::features`] reads, beside the types and the counts of the inputs.
const SCHEMA: [&str; 11] = [
    "Ncontext_dense",
    "dense_shapes",
    "sparse_keys",
    "dense_keys",
    "context_dense_shapes",
    "context_sparse_keys",
    "context_dense_keys",
    "feature_list_dense_shapes",
    "feature_list_sparse_keys",
    "feature_list_dense_keys",
    "feature_list_dense_missing_assumed_empty",
];

/// The node's lists of outputs for one origin, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    SparseIndices,
    SparseValues,
    SparseShapes,
    DenseValues,
    DenseLengths,
    RaggedValues,
    OuterSplits,
    InnerSplits,
}

fn parse(n: Site) -> Result<Vec<Expr>> {
    n.follows(&SCHEMA);
    let mut features = n.features(&|position| n.context.known_value(n.items.get(position)?))?;
    let records = n.input(0);
    ensure!(
        records.rank() <= 1,
        "the records have the shape {:?}, and must be a vector or one record",
        records.shape()
    );
    let mut operands = vec![records.flatten()];
    for default in features.iter_mut().filter_map(|feature| feature.default.as_mut()) {
        operands.push(n.input(*default));
        *default = operands.len() - 1;
    }
    let batch = records.count();
    let parts: Vec<Vec<(List, TensorType)>> = features.iter().map(|feature| parts_of(feature, &batch)).collect();
    let types: Vec<TensorType> = parts.iter().flatten().map(|(_, ty)| ty.clone()).collect();
    let mut results =
        host(n, "ParseExample").with_settings(features_setting(&features)).many(&operands, &types)?.into_iter();

    let mut outputs = vec![];
    for (feature, parts) in features.iter().zip(parts) {
        let mut tensors: Vec<Expr> = results.by_ref().take(parts.len()).collect();
        if let (Layout::Sparse, &[indices, values, shape]) = (&feature.layout, &tensors[..]) {
            tensors = sparse_outputs([indices, values, shape], std::slice::from_ref(&batch))?.to_vec();
        }
        for ((list, _), tensor) in parts.into_iter().zip(tensors) {
            // The op for one SequenceExample gives no lengths.
            if !(list == List::DenseLengths && n.op == "ParseSingleSequenceExample") {
                let tensor = if records.rank() == 0 { without_batch(n, list, tensor) } else { tensor };
                outputs.push((feature.origin == FeatureOrigin::Steps, list, tensor));
            }
        }
    }
    outputs.sort_by_key(|(has_steps, list, _)| (*has_steps, *list));
    Ok(outputs.into_iter().map(|(_, _, tensor)| tensor).collect())
}

/// The results that the kernel gives for one feature, each with the list of outputs that it belongs to.
fn parts_of(feature: &Feature, batch: &Dim) -> Vec<(List, TensorType)> {
    let has_steps = feature.origin == FeatureOrigin::Steps;
    let dense = |leading: &[Dim], row: &[usize]| {
        let shape = [leading, &TensorType::fixed(feature.dtype, row).shape].concat();
        (List::DenseValues, TensorType::new(feature.dtype, shape))
    };
    let mut parts = match &feature.layout {
        Layout::Fixed(row) if !has_steps => vec![dense(std::slice::from_ref(batch), row)],
        Layout::Fixed(row) | Layout::Padded(row) => vec![dense(&[batch.clone(), Dim::Unknown], row)],
        Layout::Sparse => {
            let [indices, shape] = sparse_position_types(if has_steps { 3 } else { 2 });
            vec![
                (List::SparseIndices, indices),
                (List::SparseValues, any_length(feature.dtype)),
                (List::SparseShapes, shape),
            ]
        }
        Layout::Ragged(splits) => {
            vec![
                (List::RaggedValues, any_length(feature.dtype)),
                (List::OuterSplits, TensorType::new(*splits, [batch + 1])),
            ]
        }
    };
    match feature.layout {
        Layout::Fixed(_) | Layout::Padded(_) if has_steps => {
            parts.push((List::DenseLengths, TensorType::new(DType::I64, [batch.clone()])));
        }
        Layout::Ragged(splits) if has_steps => parts.push((List::InnerSplits, any_length(splits))),
        _ => {}
    }
    parts
}

/// An output for a batch of one record, as the output for that record alone.
fn without_batch<'a>(n: Site<'a>, list: List, tensor: Expr<'a>) -> Expr<'a> {
    let all_but_first = |axis| tensor.narrow(axis, 1, tensor.dim(axis) - 1);
    match list {
        List::SparseIndices => all_but_first(1),
        List::SparseShapes => all_but_first(0),
        List::DenseValues | List::DenseLengths => tensor.squeeze(0),
        // There are no rows to split. TensorFlow gives none for an Example, and an unset number for a SequenceExample.
        List::OuterSplits if n.op == "ParseExampleV2" => tensor.narrow(0, 0, 0),
        List::OuterSplits => tensor.narrow(0, 0, 1).squeeze(0),
        List::SparseValues | List::RaggedValues | List::InnerSplits => tensor,
    }
}
