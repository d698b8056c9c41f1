//! A function's gradient as a function: its further arguments and results, and their order.

use super::activity::Activity;
use super::sweep::Sweep;
use crate::error::{Note, Result};
use crate::ir::axes::pick;
use crate::ir::builder::{Builder, Expr, Padding, values};
use crate::ir::{Attrs, Function, Loc, Module, Type, Value};
use crate::passes::{self, Destination, Linked};
use crate::tensor::{DType, Tensor};

/// A function that is ready to be differentiated. Its arguments and results have keys.
#[derive(Clone)]
pub struct Recorded {
    /// The function is its first. It has markers, so it cannot be run as it is.
    pub module: Module,
    /// In which the same symbol stands for the same size.
    pub argument_types: Vec<Type>,
    /// How many of the first arguments are inputs, among which the cotangents are sorted.
    pub inputs: usize,
    /// How many of the first results are outputs, among which the gradients are sorted.
    pub outputs: usize,
    /// The key of each cotangent, and the position of its result.
    pub cotangents: Vec<(String, usize)>,
    pub targets: Vec<Target>,
    /// The last arguments, which become constants.
    pub bound: Vec<Tensor>,
}

/// A tensor whose gradient is wanted.
#[derive(Clone)]
pub struct Target {
    /// Of the gradient.
    pub key: String,
    /// One, unless this is a partitioned variable.
    pub parts: Vec<Part>,
}

#[derive(Clone)]
pub struct Part {
    pub argument: usize,
    /// The zeros that make the argument as large as the whole. Empty if it is the whole.
    pub margins: Vec<Padding>,
}

pub struct Differentiated {
    pub module: Module,
    /// The same computation before the passes.
    pub unoptimized: Module,
    pub notes: Vec<Note>,
}

impl Recorded {
    pub fn function(&self) -> &Function {
        &self.module.functions[0]
    }

    /// The positions of the arguments that are part of a target.
    pub fn varied(&self) -> Vec<usize> {
        self.targets.iter().flat_map(|target| &target.parts).map(|part| part.argument).collect()
    }

    /// The values that have cotangents.
    pub fn seeded(&self) -> Vec<Value> {
        self.cotangents.iter().map(|(_, result)| self.function().body.results[*result]).collect()
    }

    pub fn activity(&self) -> Activity {
        Activity::of(self.function(), &pick(&self.function().body.args, &self.varied()), &self.seeded())
    }
}

/// An argument or a result of the new function.
struct Keyed {
    attrs: Attrs,
    value: Value,
}

fn keyed(attrs: &[Attrs], values: &[Value]) -> Vec<Keyed> {
    attrs.iter().zip(values).map(|(attrs, &value)| Keyed { attrs: attrs.clone(), value }).collect()
}

/// Sorts `added` in among the first `count` of `own`.
fn sort_in(own: &mut Vec<Keyed>, count: usize, added: Vec<Keyed>) {
    let end = count + added.len();
    own.splice(count..count, added);
    own[..end].sort_by(|a, b| a.attrs.key().cmp(&b.attrs.key()));
}

/// Without a `destination`, the new function is only going to be run here.
pub fn differentiate(recorded: &Recorded, destination: Option<Destination>) -> Result<Differentiated> {
    let function = recorded.function();
    let b = destination.map(|destination| destination.consumer).unwrap_or_default().builder();
    let linked = Linked::default();
    let free = recorded.argument_types.len() - recorded.bound.len();
    let own_args = passes::arguments(&b, &recorded.argument_types[..free]);
    let mut args = b.exprs(&own_args);
    for (attrs, value) in function.arg_attrs[free..].iter().zip(&recorded.bound) {
        let outer = b.locate(Loc::Name(attrs.key().unwrap_or_default().into()));
        args.push(b.constant(value.clone()));
        b.locate(outer);
    }

    let mut sweep = Sweep::new(&b, &recorded.module, &linked, function, recorded.activity());
    sweep.allows_any_sizes = destination.is_none();
    let outputs = sweep.forward(&function.body, &args)?;
    let seeds: Vec<Expr> =
        recorded.cotangents.iter().map(|(key, result)| cotangent(&b, key, outputs[*result])).collect();
    let varied = pick(&function.body.args, &recorded.varied());
    let mut of_parts = sweep.gradients(&function.body, &recorded.seeded(), &seeds, &varied)?.into_iter();
    let mut gradients = vec![];
    for Target { key, parts } in &recorded.targets {
        let as_whole = |(part, own): (&Part, Expr<'_>)| {
            if part.margins.is_empty() { own.value } else { own.pad(0, &part.margins).value }
        };
        let wholes: Vec<Value> = parts.iter().zip(&mut of_parts).map(as_whole).collect();
        let sum = b.exprs(&wholes).into_iter().reduce(|sum, whole| sum + whole);
        gradients.extend(sum.map(|sum| Keyed { attrs: Attrs::keyed(key), value: sum.value }));
    }

    let mut arguments = keyed(&function.arg_attrs, &own_args);
    let cotangent_attrs: Vec<Attrs> = recorded.cotangents.iter().map(|(key, _)| Attrs::keyed(key)).collect();
    sort_in(&mut arguments, recorded.inputs, keyed(&cotangent_attrs, &values(&seeds)));
    let mut results = keyed(&function.result_attrs, &values(&outputs));
    sort_in(&mut results, recorded.outputs, gradients);

    let created = [own_args, values(&seeds)].concat();
    let order: Vec<usize> =
        arguments.iter().filter_map(|arg| created.iter().position(|&own| own == arg.value)).collect();
    let result_values: Vec<Value> = results.iter().map(|result| result.value).collect();
    let finished = passes::finish(b, &result_values, &[], destination, &linked)?;
    let as_module = |mut main: Function| {
        main.visibility = Some("public".into());
        main.body.args = pick(&main.body.args, &order);
        main.arg_attrs = arguments.iter().map(|argument| argument.attrs.clone()).collect();
        main.result_attrs = results.iter().map(|result| result.attrs.clone()).collect();
        // Tapes that nothing reads would take memory with the square of a loop's length.
        passes::remove_dead_code(&mut main);
        let (module, notes) = linked.to_module(vec![main]);
        (Module { strings: recorded.module.strings.clone(), ..module }, notes)
    };
    let (module, notes) = as_module(finished.function);
    Ok(Differentiated { module, unoptimized: as_module(finished.unoptimized).0, notes })
}

/// A further argument of the type of `output`.
fn cotangent<'b>(b: &'b Builder, key: &str, output: Expr<'b>) -> Expr<'b> {
    let argument = b.expr(b.argument(b.ty(output.value).without_symbols()));
    let message = format!("`{key}` does not have the shape of its output");
    for (axis, size) in output.shape().iter().enumerate().filter(|(_, size)| !size.is_static()) {
        if size.depends_on_values() {
            b.require(b.size(&argument.dim(axis), DType::I64).eq(size), &message);
        } else {
            b.tie(argument.value, axis, size, &message);
        }
    }
    argument
}
