//! Rewrites of the IR.

mod bounded;
pub mod chlo;
mod composites;
mod custom_calls;
mod dead_code;
mod decompose;
mod dequantize;
mod dot_operands;
mod finish;
pub mod gradient;
mod inline;
mod iree;
mod linked;
mod narrow;
mod newer_ops;
pub mod quantize;
mod simplify;
mod split;
#[cfg(test)]
mod tests;

pub use composites::note_dynamic_composites;
pub use dead_code::remove_dead_code;
pub use decompose::{decompose, transcribe};
pub use finish::{Consumer, DROPPED_CHECKS, Destination, finish};
pub use inline::Inliner;
pub use linked::Linked;
pub use narrow::narrow;
pub use split::{CORE, Split, split};

use crate::error::{Error, ErrorKind, Note, Result};
use crate::ir::builder::Builder;
use crate::ir::survey::Survey;
use crate::ir::{Attrs, Dim, Module, Type, Value};
use crate::reference;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Keep the module's own composites and, if there is a consumer, make one of each pattern.
    pub keep_composites: bool,
    /// `None` for a function that is only run here.
    pub consumer: Option<Consumer>,
    /// Turn quantized types into their stored integers.
    pub store_quantized: bool,
    /// For a module that is run and not written: keep the ops that older consumers lack.
    pub keep_newer_ops: bool,
    /// For a function that is going to be differentiated: keep the gradients that decompositions bring with them.
    pub records_gradients: bool,
    /// Is told of each op.
    pub survey: Option<std::rc::Rc<Survey>>,
}

/// A rewritten module, and what its user should know.
pub struct Rewritten {
    pub module: Module,
    pub notes: Vec<Note>,
}

/// A builder that folds constants with the reference interpreter.
pub fn builder() -> Builder {
    Builder::new(reference::evaluate)
}

/// Makes one inlined, refined and folded `main` from `function` for these argument types.
pub fn specialize(module: &Module, function: &str, args: &[Type], options: &Options) -> Result<Rewritten> {
    let source = module.function(function).ok_or_else(|| error!(Usage, "there is no function @{function}"))?;
    let b = options.consumer.unwrap_or_default().builder().surveying(options.survey.clone());
    let b = if options.records_gradients { b.recording_gradients() } else { b };
    let linked = Linked::default();
    let stored: Vec<Type> = args.iter().map(dequantize::stored).collect();
    let args = arguments(&b, if options.store_quantized { &stored } else { args });
    let mut inliner = Inliner::new(&b, module, &linked);
    inliner.keep_composites = options.keep_composites;
    inliner.store_quantized = options.store_quantized;
    inliner.keep_newer_ops = options.keep_newer_ops;
    let results = inliner.call(function, &args).map_err(refusing_the_shapes)?;
    let destination =
        options.consumer.map(|consumer| Destination { consumer, keeps_composites: options.keep_composites });
    let mut main = finish(b, &results, &[], destination, &linked)?.function;
    main.visibility = Some("public".into());
    let without_shardings = |all: &[Attrs]| all.iter().cloned().map(custom_calls::without_sharding).collect();
    main.arg_attrs = without_shardings(&source.arg_attrs);
    main.result_attrs = without_shardings(&source.result_attrs);
    let (mut specialized, notes) = linked.to_module(vec![main]);
    specialized.name = module.name.clone();
    specialized.strings = module.strings.clone();
    Ok(Rewritten { module: specialized, notes })
}

/// Arguments of these types. Sizes that have the same symbol in `types` stay tied together.
pub fn arguments(b: &Builder, types: &[Type]) -> Vec<Value> {
    let mut tied = std::collections::BTreeMap::new();
    let argument = |(position, ty): (usize, &Type)| {
        let value = b.argument(ty.without_symbols());
        for (axis, size) in ty.as_tensor().iter().flat_map(|ty| ty.shape.iter().enumerate()) {
            if matches!(size, Dim::Symbolic(_)) {
                let message = format!("axis {axis} of argument {position} differs from the sizes that are tied to it");
                b.tie(value, axis, tied.entry(size.clone()).or_insert(b.expr(value).dim(axis)), &message);
            }
        }
        value
    };
    types.iter().enumerate().map(argument).collect()
}

/// An assertion that fails before anything runs rejects the request, and is no answer to it.
pub fn refusing_the_shapes(error: Error) -> Error {
    match error.kind() {
        ErrorKind::CheckFailed => error.with_kind(ErrorKind::Usage).hint("give shapes that the model accepts"),
        _ => error,
    }
}
