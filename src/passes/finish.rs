//! The last steps from a builder to a function that is written, which depend on who will run it.

use super::bounded::bound_sizes;
use super::composites::keep_patterns;
use super::{Linked, iree, remove_dead_code};
use crate::error::{Result, Term};
use crate::ir::builder::Builder;
use crate::ir::views::Conventions;
use crate::ir::{Dim, Function, Op, OpKind, Region, Type, Value};

pub const DROPPED_CHECKS: &str =
    "TensorFlow's checks on values (Assert, CheckNumerics, index ranges) have no StableHLO form and are dropped";

/// Who will run a converted module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Consumer {
    /// Anyone: what a compiler may not take stays, with a note.
    #[default]
    Any,
    /// Anyone, but ops are spelled as IREE needs them.
    AnyWithoutDynamicReshape,
    Xla,
    Iree,
}

impl Consumer {
    /// A builder that spells ops as this consumer needs them.
    pub fn builder(self) -> Builder {
        if self.needs_irees_forms() { super::builder().with_spelling(iree::SPELLING) } else { super::builder() }
    }

    /// Whether it takes quantized tensors only as their stored integers.
    pub fn lacks_quantized_types(self) -> bool {
        matches!(self, Self::Xla | Self::Iree)
    }

    fn needs_irees_forms(self) -> bool {
        matches!(self, Self::AnyWithoutDynamicReshape | Self::Iree)
    }
}

/// What a function is written for.
#[derive(Clone, Copy)]
pub struct Destination {
    pub consumer: Consumer,
    /// Whether GELU, softmax, norms and attention become composites.
    pub keeps_composites: bool,
}

pub struct Finished {
    pub function: Function,
    /// The same computation before the passes.
    pub unoptimized: Function,
}

/// Ends `main`. Without a `destination` it is only going to be run here.
///
/// `declared` has, for each of the first results, the sizes that the model promises.
pub fn finish(
    b: Builder,
    results: &[Value],
    declared: &[Vec<Dim>],
    destination: Option<Destination>,
    linked: &Linked,
) -> Result<Finished> {
    let argument_types = b.argument_types();
    let has_varying_sizes = b.has_varying_sizes();
    let unoptimized = b.finish("main", results)?;
    let mut function = unoptimized.clone();
    remove_dead_code(&mut function);
    let Some(Destination { consumer, keeps_composites }) = destination else {
        return Ok(Finished { function, unoptimized });
    };

    if has_varying_sizes && let Some(bounded) = bounded(&function, &argument_types, declared, consumer, linked)? {
        function = bounded;
    }
    if keeps_composites {
        keep_patterns(&mut function, linked);
    }
    match consumer {
        Consumer::Xla => assert_conditions(&mut function.body),
        Consumer::Iree => iree::refuse_what_is_left(&function)?,
        Consumer::Any | Consumer::AnyWithoutDynamicReshape => {}
    }
    if consumer.needs_irees_forms() {
        iree::isolate_carried_values(&mut function);
    }
    Ok(Finished { function, unoptimized })
}

/// The function without sizes that depend on values. `None` if it has none, or if they stay, with a note.
fn bounded(
    function: &Function,
    argument_types: &[Type],
    declared: &[Vec<Dim>],
    consumer: Consumer,
    linked: &Linked,
) -> Result<Option<Function>> {
    match bound_sizes(consumer.builder(), function, argument_types, declared) {
        Ok(None) => Ok(None),
        Ok(Some(bounded)) => {
            if bounded.has_dropped_checks {
                linked.note(DROPPED_CHECKS);
            }
            if consumer.needs_irees_forms() && bounded.function.has_dynamic_shapes() {
                let risk = "IREE may fail to compile sizes that depend on values together with dynamic shapes; ";
                linked.note(wording![risk, Term::Shape, " avoids that"]);
            }
            Ok(Some(bounded.function))
        }
        Err(error) if matches!(consumer, Consumer::Xla | Consumer::Iree) => {
            let compiler = if consumer == Consumer::Xla { "XLA" } else { "IREE" };
            let hint = wording![
                "cut the graph before that node with ",
                Term::Outputs,
                ", or pad the result to a fixed size in the model"
            ];
            Err(error.context(format_args!("{compiler} cannot compile this")).hint(hint))
        }
        Err(error) => {
            linked.note(wording![error.message(), "; ", Term::Run, " runs this module, and XLA does not"]);
            Ok(None)
        }
    }
}

/// Turns recorded conditions into the calls that XLA's loaders check. They do so whichever branch is taken, so a
/// condition inside one stays only recorded.
fn assert_conditions(region: &mut Region) {
    for op in &mut region.ops {
        if let Some(message) = op.condition() {
            // A brace would start a placeholder.
            let message = message.replace('{', "(").replace('}', ")");
            *op = Op { loc: op.loc.clone(), ..Conventions::shape_assertion(&op.operands, &message) };
        } else if op.kind == OpKind::While {
            op.regions.iter_mut().for_each(assert_conditions);
        }
    }
}
