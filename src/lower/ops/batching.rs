//! `BatchFunction`, with which a server joins requests. A call is a batch of one request.

use super::common::*;
use crate::lower::item::Item;

pub const RULES: &[Rule] =
    &[relay("BatchFunction", batched_call).limits("the batch holds one request, which is never split")];

fn batched_call(n: Site) -> Result<Vec<Item>> {
    let function = n.func("f")?;
    let call = |args| n.call(function, args, &n.wanted(n.output_types()?.len()));
    let (batched, captured) = n.items.split_at(n.data_types("Tin")?.len());
    let allowed = n.ints("allowed_batch_sizes")?;
    let Some(first) = batched.iter().find(|item| matches!(item, Item::Tensor(_))).filter(|_| !allowed.is_empty())
    else {
        return call(n.items.to_vec());
    };

    // TensorFlow repeats the first row up to the next allowed size. The function may rely on that size.
    let rows = n.tensor_of(first).dim(0);
    let padded_rows = allowed.iter().rfold(rows.clone(), |larger, &size| (-&rows + size).if_negative(larger, size));
    let indices = n.b.range(DType::I32, &padded_rows);
    let sources = indices.lt(&rows).select(indices, 0);
    let padded = |item: &Item| match item {
        Item::Tensor(_) if padded_rows != rows => tensors([n.tensor_of(item).take(0, sources)]),
        other => vec![other.clone()],
    };
    let results = call(batched.iter().flat_map(padded).chain(captured.iter().cloned()).collect())?;
    let trimmed = |item: Item| match item {
        Item::Tensor(value) => Item::Tensor(n.b.expr(value).narrow(0, 0, &rows).value),
        other => other,
    };
    Ok(results.into_iter().map(trimmed).collect())
}
