//! Watches a node's outputs: taps them, and traps the first NaN or infinity.

use super::item::Item;
use super::options::Probes;
use super::site::Site;
use crate::ir::Value;
use crate::ir::builder::{Expr, Reducer};
use crate::tensor::DType;

pub fn observe(probes: &Probes, n: Site, outputs: &[Item]) {
    for (port, output) in outputs.iter().enumerate() {
        let Item::Tensor(value) = *output else { continue };
        if let Some(is_wanted) = &probes.taps
            && n.context.has_unique_names(n.activation)
        {
            let name = format!("{}:{port}", n.name());
            if is_wanted(&name) {
                n.context.record_tap(name, value);
            }
        }
        if probes.trap_nan && n.b.expr(value).dtype().is_float() {
            trap(n, n.b.expr(value));
        }
    }
}

/// Fails the run if `output` holds a NaN or an infinity, and no input does.
fn trap<'a>(n: Site<'a>, output: Expr<'a>) {
    let input_values: Vec<Value> = n.items.iter().flat_map(Item::values).collect();
    let inputs = n.b.exprs(&input_values);
    let require_kept = |is_sound: fn(Expr) -> Expr, fault: &str| {
        let all_sound = |tensors: &[Expr<'a>]| {
            let floats = tensors.iter().filter(|tensor| tensor.dtype().is_float());
            floats.fold(n.b.int(DType::Bool, 1), |all, &tensor| all & is_sound(tensor).reduce_all(Reducer::And))
        };
        n.b.assert(all_sound(&[output]) | !all_sound(&inputs), &format!("this {} is the first to make {fault}", n.op));
    };
    require_kept(|x| x.eq(x), "a NaN");
    // A constant infinity is meant, as in an attention mask.
    if !inputs.is_empty() {
        require_kept(|x| x.is_finite(), "an infinity");
    }
}
