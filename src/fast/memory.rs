//! The limit on a run's memory.

use rustc_hash::FxHashSet;

use crate::error::{Result, Term};
use crate::ir::{Function, Op, Region, Value};
use crate::reference::tensor_leaves;
use crate::tensor::element_count;
use crate::text;

pub fn check(needed: usize, limit: usize) -> Result<()> {
    if needed <= limit {
        return Ok(());
    }
    let [needed, limit] = [needed, limit].map(|bytes| text::bytes(bytes as u64));
    let error = error!(Limit, "the run needs {needed} for its tensors, which is over the limit of {limit}");
    Err(error.hint(wording!["raise ", Term::MaxMemory, ", or give smaller inputs"]))
}

/// The most bytes of statically shaped values that are live at once when every op is computed on its own.
pub fn unfused_peak(function: &Function, region: &Region) -> usize {
    let bytes = |value: &Value| -> u128 {
        let count = |shape: Vec<usize>| element_count(&shape).unwrap_or(usize::MAX) as u128;
        let leaves = tensor_leaves(function.ty(*value));
        leaves.iter().map(|ty| ty.static_shape().map_or(0, count) * ty.dtype.size() as u128).sum()
    };
    let is_stored = |op: &&Op| op.as_constant().is_some_and(|data| !data.is_splat());
    let computed = region.ops.iter().filter(|op| !is_stored(op));
    let mut unused: FxHashSet<Value> =
        computed.clone().flat_map(|op| &op.results).chain(&region.args).copied().collect();
    // Backwards, a value comes to life at its last use.
    let mut live: u128 = region.results.iter().filter(|value| unused.remove(value)).map(bytes).sum();
    let mut peak = live;
    for op in computed.rev() {
        let used = [&op.inputs()[..], &op.results].concat();
        live += used.iter().filter(|value| unused.remove(value)).map(bytes).sum::<u128>();
        let inside = op.regions.iter().map(|inner| unfused_peak(function, inner)).max().unwrap_or(0);
        peak = peak.max(live + inside as u128);
        live -= op.results.iter().map(bytes).sum::<u128>();
    }
    usize::try_from(peak).unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::unfused_peak;

    #[test]
    fn a_value_lives_until_a_nested_branch_returns_it() {
        let text = r#"func.func @main(%which: tensor<i1>, %x: tensor<1000xi8>) -> tensor<1000xi8> {
          %y = "stablehlo.if"(%which) ({
            %z = "stablehlo.if"(%which) ({ stablehlo.return %x : tensor<1000xi8> }, { stablehlo.return %x : tensor<1000xi8> })
              : (tensor<i1>) -> tensor<1000xi8>
            stablehlo.return %z : tensor<1000xi8>
          }, {
            %zeros = stablehlo.constant dense<0> : tensor<1000xi8>
            stablehlo.return %zeros : tensor<1000xi8>
          }) : (tensor<i1>) -> tensor<1000xi8>
          return %y : tensor<1000xi8>
        }"#;
        let module = crate::mlir::read(&text.into()).unwrap();
        let main = &module.functions[0];
        // %which, %x and %y, and inside the branch either %z or %zeros.
        assert_eq!(unfused_peak(main, &main.body), 1 + 1000 + 1000 + 1000);
    }
}
