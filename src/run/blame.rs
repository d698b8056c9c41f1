//! Finding the example of a batch that a run fails on.

use super::Session;
use crate::error::{Error, ErrorKind};
use crate::model::Port;
use crate::tensor::{DType, Tensor};

pub fn takes_any_batch(port: &Port) -> bool {
    port.shape.is_none() || port.is_batched()
}

/// What a run's error starts with: the op and the node.
fn place(error: &Error) -> Option<&str> {
    error.message().split(": ").next()
}

/// The error of the first example that fails by itself as the whole batch did, or else the batch's own.
///
/// A kernel cannot tell: it may get one image of a loop, or all the words of all the sentences.
pub fn naming_the_example(session: &Session, inputs: &[Tensor], error: Error) -> Error {
    let computation = session.computation();
    let Some(&batch) = inputs.first().and_then(|first| first.shape().first()) else { return error };
    let is_one_batch = computation.inputs.iter().all(takes_any_batch)
        && inputs.iter().all(|input| input.shape().first() == Some(&batch));
    let is_about_data =
        matches!(error.kind(), ErrorKind::Invalid | ErrorKind::CheckFailed | ErrorKind::Limit | ErrorKind::Unsupported);
    // A part that succeeds must leave no trace in the variables.
    let can_be_repeated = computation.state.is_empty() && inputs.iter().any(|input| input.dtype() == DType::String);
    if !(batch > 0 && is_one_batch && is_about_data && can_be_repeated && session.has_plan_for(inputs)) {
        return error;
    }
    let mut rows = 0..batch;
    let mut found = None;
    while rows.len() > 1 {
        let middle = rows.start + rows.len() / 2;
        let failure = [rows.start..middle, middle..rows.end].into_iter().find_map(|half| {
            let own = session.call(&inputs.iter().map(|input| input.rows(half.clone())).collect::<Vec<_>>()).err()?;
            (place(&own) == place(&error)).then_some((half, own))
        });
        let Some((half, own)) = failure else { return error };
        rows = half;
        found = Some(own);
    }
    found.unwrap_or(error).context(format_args!("example {}", rows.start))
}
