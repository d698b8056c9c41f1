//! Finds the layers that producers write out as plain ops: GELU, softmax, layer and RMS norms, and attention.
//!
//! Patterns are found on static float tensors, in a function without calls or dead code. They do not look into composites.

mod algebra;
mod attention;
mod curve;
mod extent;
mod gelu;
mod matcher;
mod norm;
mod softmax;

use rustc_hash::FxHashSet;

pub use attention::{Adjustment, Attention, Axis, Labelled};
pub use extent::Extent;
pub use gelu::{Gelu, GeluForm};
pub use matcher::{Matcher, Pattern};
pub use norm::{Norm, NormKind};
pub use softmax::Softmax;

use super::{Uses, Value};

/// A pattern, and the value that it computes. No other of its values is used outside it.
pub struct Match<P> {
    pub pattern: P,
    pub result: Value,
}

/// Every `P` in the function, from first to last. Of two that overlap, the one that ends later is taken.
pub fn find<P: Pattern>(uses: &Uses) -> Vec<Match<P>> {
    find_among(uses, &|_| true)
}

/// Like [`find`], for those whose result is wanted.
pub fn find_among<P: Pattern>(uses: &Uses, is_wanted: &dyn Fn(Value) -> bool) -> Vec<Match<P>> {
    let mut found = vec![];
    let mut taken = FxHashSet::default();
    for op in uses.ops().iter().rev() {
        if let [result] = op.results[..]
            && P::LAST_OPS.contains(&op.kind)
            && !taken.contains(&result)
            && is_wanted(result)
            && let Some(pattern) = Matcher::around(uses, result).and_then(|matcher| P::find(&matcher))
            && let Some(extent) = Extent::between(uses, &pattern.inputs(), result)
        {
            taken.extend(extent.own_values);
            found.push(Match { pattern, result });
        }
    }
    found.reverse();
    found
}
