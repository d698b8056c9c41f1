//! What IREE cannot compile in any form that is known here.

use std::collections::BTreeMap;

use super::fourier;
use crate::error::Result;
use crate::ir::{Function, Loc, Op, OpKind};

/// Why IREE cannot take the op, if it cannot.
fn obstacle(function: &Function, op: &Op) -> Option<String> {
    use OpKind::*;
    let is_refused = match op.kind {
        CustomCall => {
            return op.call_target().filter(|target| *target != "shape_assertion").map(|target| format!("@{target}"));
        }
        Fft => !function.ty(op.operands[0]).as_tensor().is_some_and(|input| fourier::is_native(op, input)),
        DynamicReshape | DynamicPad | DynamicGather | DynamicConv => true,
        Cholesky | TriangularSolve => true,
        _ => false,
    };
    is_refused.then(|| op.name().to_owned())
}

/// Fails with every kind of op that stands in the way, and a node for each.
pub fn refuse_what_is_left(function: &Function) -> Result<()> {
    let mut found: BTreeMap<String, &Loc> = BTreeMap::new();
    function.body.walk(&mut |op| {
        if let Some(obstacle) = obstacle(function, op) {
            found.entry(obstacle).or_insert(&op.loc);
        }
    });
    if found.is_empty() {
        return Ok(());
    }
    let line = |(obstacle, loc): (String, &Loc)| match loc {
        Loc::Name(node) => format!("\n  {obstacle} (node `{node}`)"),
        Loc::File(_, line, _) => format!("\n  {obstacle} (line {line})"),
        Loc::Unknown => format!("\n  {obstacle}"),
    };
    let error = error!(Unsupported, "IREE cannot compile this:{}", found.into_iter().map(line).collect::<String>());
    Err(error.hint("cut the graph around these nodes with --inputs and --outputs, or convert for XLA"))
}
