//! Keeps each pattern that [`crate::ir::patterns`] finds as a `stablehlo.composite`, with its ops as the decomposition.

mod labels;
#[cfg(test)]
mod tests;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Linked, remove_dead_code};
use crate::error::Term;
use crate::ir::patterns::{self, Attention, Extent, Gelu, Match, Norm, Softmax};
use crate::ir::views::CompositeLabel;
use crate::ir::{Function, FunctionIndex, Loc, Op, OpKind, Region, Type, Uses, Value};
use labels::Label;

/// A longer decomposition is no part of a pattern, and is not looked into.
const MOST_OPENED_OPS: usize = 256;

pub fn note_dynamic_composites(linked: &Linked) {
    linked.note(wording!["ops with dynamic shapes are not kept as composites; ", Term::Shape, " makes them static"]);
}

/// `function` has no dead code, and the decompositions of its composites are in `linked`.
pub fn keep_patterns(function: &mut Function, linked: &Linked) {
    if function.has_dynamic_shapes() {
        note_dynamic_composites(linked);
    }
    keep::<Gelu>(function, linked);
    keep::<Norm>(function, linked);
    // In this order, an attention's softmax is a composite inside it.
    keep::<Softmax>(function, linked);
    keep::<Attention>(function, linked);
}

fn keep<P: Label>(function: &mut Function, linked: &Linked) {
    let matches: Vec<Match<P>> = patterns::find(&Uses::of(&opened(function, linked)));
    let uses = Uses::of(function);
    let mut composites: FxHashMap<Value, Op> = FxHashMap::default();
    let mut moved: FxHashSet<Value> = FxHashSet::default();
    for Match { pattern, result } in matches {
        let inputs = pattern.inputs();
        // A match that begins or ends inside a composite has no extent here, and one that is a composite has a name.
        let Some(extent) = Extent::between(&uses, &inputs, result) else { continue };
        let Some(last) = uses.definition(result).filter(|last| last.results == [result]) else { continue };
        let is_known = |input: &Value| input.index() < function.types.len();
        if !inputs.iter().all(is_known) || (last.kind == OpKind::Composite && extent.own_values == [result]) {
            continue;
        }
        let Some((name, attributes)) = function.ty(result).as_tensor().and_then(|ty| pattern.label(ty)) else {
            continue;
        };
        let decomposition = linked.add(name, outlined(function, &extent, &inputs, result, name)).to_string();
        let label = CompositeLabel { name: name.into(), attributes, decomposition };
        let composite = Op::new(OpKind::Composite, inputs, label.attrs());
        composites.insert(result, Op { results: vec![result], loc: last.loc.clone(), ..composite });
        moved.extend(extent.own_values);
    }
    replace(&mut function.body, &mut composites, &moved);
    remove_dead_code(function);
}

/// Puts each composite where its result was defined, and drops the other ops that have `moved` into one.
fn replace(region: &mut Region, composites: &mut FxHashMap<Value, Op>, moved: &FxHashSet<Value>) {
    region.ops.retain_mut(|op| {
        op.regions.iter_mut().for_each(|inner| replace(inner, composites, moved));
        match op.results.first().filter(|result| moved.contains(result)) {
            Some(result) => composites.remove(result).map(|composite| *op = composite).is_some(),
            None => true,
        }
    });
}

/// The extent's ops as a function. They lose their locations, so that equal layers share one.
fn outlined(source: &Function, extent: &Extent, inputs: &[Value], result: Value, name: &str) -> Function {
    fn locate(region: &mut Region, loc: &Loc) {
        for op in &mut region.ops {
            op.loc = loc.clone();
            op.regions.iter_mut().for_each(|inner| locate(inner, loc));
        }
    }
    let mut function = Function { result_types: vec![source.ty(result).clone()], ..Function::default() };
    let args: Vec<Value> = inputs.iter().map(|&input| function.new_value(source.ty(input).clone())).collect();
    let mut names: FxHashMap<Value, Value> = inputs.iter().copied().zip(args.iter().copied()).collect();
    let mut body = Region { args: vec![], ops: extent.ops.iter().copied().cloned().collect(), results: vec![result] };
    body.rename(&mut |value| *names.entry(value).or_insert_with(|| function.new_value(source.ty(value).clone())));
    locate(&mut body, &Loc::Name(name.into()));
    Function { body: Region { args, ..body }, ..function }
}

/// `function` with the ops of its composites in their place, since an `erf` or an einsum may be part of a pattern.
/// Its values keep their numbers.
fn opened(function: &Function, linked: &Linked) -> Function {
    let mut opened = function.clone();
    let functions = linked.functions();
    let index = FunctionIndex::default();
    let decomposition = |op: &Op| index.find(&functions, op.callee()?).ok();
    open(&mut opened.body, &mut opened.types, &decomposition);
    opened
}

fn open<'f>(region: &mut Region, types: &mut Vec<Type>, decomposition: &dyn Fn(&Op) -> Option<&'f Function>) {
    // The one result has to be an op's, which can take over the composite's.
    let can_open = |Function { body, .. }: &&Function| {
        body.ops.len() <= MOST_OPENED_OPS && matches!(body.results[..], [only] if !body.args.contains(&only))
    };
    for mut op in std::mem::take(&mut region.ops) {
        op.regions.iter_mut().for_each(|inner| open(inner, types, decomposition));
        let Some(function) = decomposition(&op).filter(can_open) else {
            region.ops.push(op);
            continue;
        };
        let mut body = function.body.clone();
        let own = body.args.iter().chain(&body.results).copied();
        let mut names: FxHashMap<Value, Value> = own.zip(op.operands.iter().chain(&op.results).copied()).collect();
        body.rename(&mut |value| {
            *names.entry(value).or_insert_with(|| {
                types.push(function.ty(value).clone());
                Value(types.len() as u32 - 1)
            })
        });
        region.ops.append(&mut body.ops);
    }
}
