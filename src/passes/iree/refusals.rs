//! What IREE cannot compile in any form that is known here.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::fourier;
use crate::error::{Result, Term};
use crate::ir::views::Direction;
use crate::ir::{Function, Loc, Op, OpKind, Value};

/// Why IREE cannot take the op, if it cannot.
fn obstacle(function: &Function, op: &Op) -> Option<String> {
    use OpKind::*;
    let is_refused = match op.kind {
        CustomCall => {
            return op.call_target().filter(|target| *target != "shape_assertion").map(|target| format!("@{target}"));
        }
        Fft => !function.ty(op.operands[0]).as_tensor().is_some_and(|input| fourier::is_native(op, input)),
        DynamicReshape | DynamicPad | DynamicGather | DynamicConv => true,
        Cholesky | TriangularSolve | SelectAndScatter => true,
        // IREE lays the bits out in another order than XLA.
        RngBitGenerator => true,
        _ => false,
    };
    is_refused.then(|| op.name().to_owned())
}

/// A slice in a loop whose size comes of broadcasting two dynamic sizes against each other. IREE computes such a size on
/// the device, and then does not have it where the loop's kernels are launched.
fn slice_of_a_broadcast_size(function: &Function) -> Option<&Op> {
    use OpKind::*;
    let mut is_equality = FxHashSet::<Value>::default();
    let mut is_broadcast_size = FxHashSet::<Value>::default();
    let mut loops = vec![];
    function.body.walk(&mut |op| match op.kind {
        Compare if op.direction() == Some(Direction::Eq) => is_equality.extend(&op.results),
        Select if is_equality.contains(&op.operands[0]) => is_broadcast_size.extend(&op.results),
        Reshape | Concatenate | Add if op.operands.iter().any(|operand| is_broadcast_size.contains(operand)) => {
            is_broadcast_size.extend(&op.results)
        }
        While => loops.push(&op.regions[1]),
        _ => {}
    });
    let mut found = None;
    for body in loops {
        body.walk(&mut |op| {
            if op.kind == RealDynamicSlice && is_broadcast_size.contains(&op.operands[2]) {
                found = found.or(Some(op));
            }
        });
    }
    found
}

/// Fails with every kind of op that stands in the way, and a node for each.
pub fn refuse_what_is_left(function: &Function) -> Result<()> {
    let mut found: BTreeMap<String, &Loc> = BTreeMap::new();
    function.body.walk(&mut |op| {
        if let Some(obstacle) = obstacle(function, op) {
            found.entry(obstacle).or_insert(&op.loc);
        }
    });
    let mut hint = wording![
        "cut the graph around these nodes with ",
        Term::Inputs,
        " and ",
        Term::Outputs,
        ", or convert for XLA"
    ];
    if let Some(slice) = slice_of_a_broadcast_size(function) {
        found.insert("a slice in a loop, of a size that two dynamic sizes broadcast to".into(), &slice.loc);
        let [a, b] = ["a=batch,5", "b=batch,5"].map(|shape| Term::Shape.set_to(shape));
        hint = wording!["tie the sizes that are equal, as in ", a, " ", b, ", or fix them"];
    }
    if found.is_empty() {
        return Ok(());
    }
    let line = |(obstacle, loc): (String, &Loc)| match loc {
        Loc::Name(node) => format!("\n  {obstacle} (node `{node}`)"),
        Loc::File(_, line, _) => format!("\n  {obstacle} (line {line})"),
        Loc::Unknown | Loc::Site(_) => format!("\n  {obstacle}"),
    };
    let error = error!(Unsupported, "IREE cannot compile this:{}", found.into_iter().map(line).collect::<String>());
    Err(error.hint(hint))
}
