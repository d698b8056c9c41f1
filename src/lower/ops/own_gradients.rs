//! Where TensorFlow's gradient is not the derivative of a lowering: what a node asks for, and what its op has.

use super::common::*;
use crate::lower::custom_gradients::{GRADIENT_TYPE, edge_of};
use crate::lower::item::{Item, VariableId};
use crate::tf::{Capture, SavedGradient};

/// The ops that TensorFlow declares to have no gradient, though what they give does change with their inputs.
const DECLARED_CONSTANT: &str = "FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient \
    FakeQuantWithMinMaxVarsPerChannelGradient HSVToRGB LinSpace LookupTableFind LookupTableFindV2 OneHot RaggedRange \
    RandomShuffle Range ResizeBilinearGrad SparseAddGrad SparseConcat XlaVariadicReduce";

/// The outputs of a node, marked with its gradient if it has one of its own.
pub fn with_tensorflows_gradient(n: Site, outputs: Vec<Item>) -> Result<Vec<Item>> {
    if let Some(saved) = n.context.custom_gradients.of(&n)? {
        return Ok(by_saved_function(n, outputs, saved));
    }
    let all_inputs = 0..n.items.len();
    if let Some(function) = gradient_of_called_function(n)? {
        let gradients =
            |cotangents: Vec<Item>| n.call(function, [n.items, &cotangents].concat(), &vec![true; n.items.len()]);
        return Ok(marked(n, Intent::Custom, outputs, all_inputs, gradients));
    }
    // Each call of a function gets a name of this kind, which stands for the function's own derivative.
    let asked =
        n.node.string(GRADIENT_TYPE).ok().filter(|asked| *asked != n.op && !asked.starts_with("PartitionedCall"));
    let refused = |outputs, cause: String| {
        marked(n, Intent::Custom, outputs, all_inputs.clone(), |_| bail!(Unsupported, "{cause}"))
    };
    Ok(match (asked, &*n.op) {
        (Some("Identity"), _) if n.items.len() == 1 && outputs.len() == 1 => {
            marked(n, Intent::Custom, outputs, 0..1, Ok)
        }
        (Some(asked), _) => refused(outputs, format!("its gradient `{asked}` was defined in Python, and not saved")),
        (None, "PreventGradient") => {
            let message = n.node.string("message").unwrap_or_default();
            refused(outputs, format!("PreventGradient forbids it: {message}").trim_end_matches([':', ' ']).to_owned())
        }
        (None, "StopGradient") => marked(n, Intent::Convention, outputs, 0..0, |_| Ok(vec![])),
        (None, op) if DECLARED_CONSTANT.split_whitespace().any(|listed| listed == op) => {
            let may_vary = |x: &Expr| x.dtype().is_inexact() && x.as_constant().is_none();
            if n.items.iter().any(|item| n.b.exprs(&item.values()).iter().any(may_vary)) {
                n.note(format!("TensorFlow passes no gradient through {op}, and so neither does this"));
            }
            marked(n, Intent::Convention, outputs, 0..0, |_| Ok(vec![]))
        }
        (None, _) => outputs,
    })
}

/// The variables of the model that a node is about to assign, with their present values.
pub fn assigned_variables(n: Site, rule: &Rule) -> Vec<(VariableId, Item)> {
    let variables = &n.context.variables;
    let count = if n.b.records_gradients() && !rule.is_relay() { rule.written_inputs } else { 0 };
    let with_value = |item: &Item| match *item {
        Item::Resource(id) | Item::Ref(id) if !variables.is_local(id) && !variables.is_table(id) => {
            Some((id, variables.read(id)))
        }
        _ => None,
    };
    n.items.iter().take(count).filter_map(with_value).collect()
}

/// In TensorFlow the gradient of each read goes to the variable, and never to what was assigned to it.
pub fn pass_gradients_over_assignments(n: Site, before: Vec<(VariableId, Item)>) {
    for (id, old) in before {
        let Item::Tensor(new) = n.context.variables.read(id) else { continue };
        let new = n.b.expr(new);
        let marked = match old {
            Item::Tensor(old) if old == new.value => continue,
            Item::Tensor(old) if n.b.ty(old) == n.b.ty(new.value) => {
                new.with_gradient(Intent::Convention, n.b.expr(old), |gradient| gradient)
            }
            _ => new.without_gradient(Intent::Convention),
        };
        n.context.variables.write(id, marked.into());
    }
}

fn gradient_of_called_function<'a>(n: Site<'a>) -> Result<Option<&'a str>> {
    let called = if n.op.ends_with("PartitionedCall") { n.func("f")? } else { &n.node.op };
    Ok(n.context.model.gradient_names()?.of_functions.get(called).map(String::as_str))
}

/// `tf.custom_gradient` leaves an `IdentityN` of its results, then of its arguments and variables.
fn by_saved_function(n: Site, outputs: Vec<Item>, saved: &SavedGradient) -> Vec<Item> {
    let count = n.context.model.function(&saved.function).map_or(n.items.len(), |function| function.returns.len());
    let first_source = n.items.len().saturating_sub(count);
    marked(n, Intent::Custom, outputs, first_source..n.items.len(), |mut args| {
        for capture in &saved.captures {
            args.push(captured(n, capture)?);
        }
        n.call(&saved.function, args, &vec![true; count])
    })
}

fn captured(n: Site, capture: &Capture) -> Result<Item> {
    let nodes = &n.context.model.graph()?.nodes;
    Ok(match (capture, edge_of(n.activation.graph, capture)) {
        (_, Some(edge)) => n.context.value_of(n.activation, edge)?,
        (Capture::Variable(node), _) => Item::Resource(n.context.variables.declared(&nodes[*node], Some(*node))?),
        (Capture::Constant(node), _) => n.b.constant(nodes[*node].tensor("value")?).into(),
        (Capture::Tensor { function, name }, _) => {
            bail!(Unsupported, "its custom gradient reads `{name}` of another function, `{function}`")
        }
        (Capture::Other, _) => bail!(Unsupported, "its custom gradient reads what is no tensor or variable"),
    })
}

/// `outputs`, whose gradient goes to the inputs at `sources`. `rule` gets a cotangent for each output, and gives a
/// gradient for each of those inputs.
fn marked<'a>(
    n: Site<'a>,
    intent: Intent,
    outputs: Vec<Item>,
    sources: std::ops::Range<usize>,
    rule: impl FnOnce(Vec<Item>) -> Result<Vec<Item>>,
) -> Vec<Item> {
    let b = n.b;
    let has_gradient = |x: &Expr| x.dtype().is_inexact();
    let values_of = |item: &Item| b.exprs(&n.context.variables.dereferenced(item.clone()).values());
    let replaced = |by: &mut dyn Iterator<Item = Expr<'a>>, otherwise: fn(Expr<'a>) -> Expr<'a>| -> Vec<Item> {
        let mut own = |x: Expr<'a>| if has_gradient(&x) { by.next().unwrap_or(x) } else { otherwise(x) }.value;
        outputs.iter().map(|item| item.with_values(&mut b.exprs(&item.values()).into_iter().map(&mut own))).collect()
    };
    // A handle stands for its variable's present value.
    let source_items: Vec<Item> = n.items[sources]
        .iter()
        .map(|item| if let Item::Resource(id) = item { n.context.variables.read(*id) } else { item.clone() })
        .collect();
    let floats = |items: &[Item]| -> Vec<Expr<'a>> { items.iter().flat_map(values_of).filter(has_gradient).collect() };
    let (marked_outputs, marked_sources) = (floats(&outputs), floats(&source_items));
    if marked_outputs.is_empty() {
        return outputs;
    }

    let results = b.with_gradient(intent, &marked_outputs, &marked_sources, |cotangents| {
        let before = n.context.variables.mark();
        let gradients = rule(replaced(&mut cotangents.iter().copied(), |x| x.full_like(0)));
        n.context.variables.undo(before);
        let mut wanted = vec![];
        for (source, gradient) in source_items.iter().zip(gradients?) {
            let source = floats(std::slice::from_ref(source));
            if let Some(blocked) = gradient.blocked().filter(|_| !source.is_empty()) {
                return Err(n.context.obstacles.refusal(&[blocked]));
            }
            for (source, gradient) in source.into_iter().zip(floats(&[gradient])) {
                n.require_shape(
                    &gradient.shape(),
                    &source.shape(),
                    "a gradient does not have the shape of its tensor",
                )?;
                wanted.push(gradient);
            }
        }
        ensure!(wanted.len() == marked_sources.len(), "its gradient does not give a tensor for each input");
        Ok(wanted)
    });
    replaced(&mut results.into_iter(), |x| x)
}
