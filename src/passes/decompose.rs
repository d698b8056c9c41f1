//! Replaces some of a module's ops by plain StableHLO, in place.

use rustc_hash::FxHashMap;

use super::{Inliner, Linked, builder, custom_calls, newer_ops, remove_dead_code};
use crate::error::Result;
use crate::ir::builder::Builder;
use crate::ir::op_spec::Opset;
use crate::ir::{Attrs, Function, Module, Op, OpKind, Region, Type, Value};

fn is_foreign(op: &Op) -> bool {
    op.name().starts_with("chlo.") || custom_calls::chlo_twin(op).is_some() || custom_calls::is_annotation_op(op)
}

/// Rewrites the ops that the engines lack, and leaves all else as it is.
pub fn decompose(module: &Module) -> Result<Module> {
    let is_lacking = |op: &Op| is_foreign(op) || custom_calls::is_placement_call(op) || op.is_scaled_or_sparse_dot();
    replace(module, &is_lacking, true)
}

/// Rewrites the ops of other dialects, and those that are newer than `target` and have an older form.
pub fn transcribe(module: &Module, target: Option<Opset>) -> Result<Module> {
    let is_too_new = |op: &Op| newer_ops::introduced_in(op).zip(target).is_some_and(|(needed, target)| needed > target);
    replace(module, &|op| is_foreign(op) || is_too_new(op), target.is_none())
}

/// `keep_newer_ops` is for the ops that are replaced, and those in their regions.
fn replace(module: &Module, is_replaced: &dyn Fn(&Op) -> bool, keep_newer_ops: bool) -> Result<Module> {
    let mut rewritten = module.clone();
    let budget = builder();
    rewritten.globals.retain(|op| op.name() != "sdy.mesh");
    for (function, source) in rewritten.functions.iter_mut().zip(&module.functions) {
        function.arg_attrs.iter_mut().chain(&mut function.result_attrs).for_each(without_shardy);
        let mut splicer = Splicer {
            module,
            source,
            is_replaced,
            keep_newer_ops,
            budget: &budget,
            types: &mut function.types,
            replaced: FxHashMap::default(),
        };
        splicer.region(&mut function.body).map_err(|error| error.context(format_args!("@{}", source.name)))?;
    }
    Ok(rewritten)
}

/// Shardy's attributes refer to its meshes, which are ops of another dialect.
fn without_shardy(attrs: &mut Attrs) {
    attrs.retain(|name, _| !name.starts_with("sdy."));
}

struct Splicer<'a> {
    module: &'a Module,
    source: &'a Function,
    is_replaced: &'a dyn Fn(&Op) -> bool,
    keep_newer_ops: bool,
    /// Each op is built by a sibling of this, so that the limit on expansion holds for them all.
    budget: &'a Builder,
    types: &'a mut Vec<Type>,
    replaced: FxHashMap<Value, Value>,
}

impl Splicer<'_> {
    fn current(&self, value: Value) -> Value {
        *self.replaced.get(&value).unwrap_or(&value)
    }

    fn region(&mut self, region: &mut Region) -> Result<()> {
        for mut op in std::mem::take(&mut region.ops) {
            if (self.is_replaced)(&op) {
                self.splice(&op, &mut region.ops)?;
                continue;
            }
            without_shardy(&mut op.attrs);
            op.operands.iter_mut().for_each(|operand| *operand = self.current(*operand));
            op.regions.iter_mut().try_for_each(|inner| self.region(inner))?;
            region.ops.push(op);
        }
        region.results.iter_mut().for_each(|result| *result = self.current(*result));
        Ok(())
    }

    /// Builds the op as a function of its own, and appends that function's ops.
    fn splice(&mut self, op: &Op, out: &mut Vec<Op>) -> Result<()> {
        let b = self.budget.sibling();
        let linked = Linked::default();
        let inputs = op.inputs();
        let args: Vec<Value> = inputs.iter().map(|&input| b.argument(self.source.ty(input).clone())).collect();
        let alone = Region { args: inputs.clone(), ops: vec![op.clone()], results: op.results.clone() };
        let mut inliner = Inliner::new(&b, self.module, &linked);
        inliner.keep_newer_ops = self.keep_newer_ops;
        let results = inliner.inline_region(self.source, &alone, &args)?;
        let mut built = b.finish("", &results)?;
        remove_dead_code(&mut built);

        let first = self.types.len() as u32;
        self.types.extend(built.types);
        let bound: FxHashMap<Value, Value> =
            args.into_iter().zip(inputs.iter().map(|&input| self.current(input))).collect();
        built.body.rename(&mut |value| bound.get(&value).copied().unwrap_or(Value(first + value.0)));
        out.append(&mut built.body.ops);
        for (&old, &new) in op.results.iter().zip(&built.body.results) {
            let [wanted, have] = [old, new].map(|value| &self.types[value.index()]);
            if wanted == have {
                self.replaced.insert(old, new);
            } else if wanted.as_tensor().and(have.as_tensor()).is_none() {
                bail!(Unsupported, "{} turns {have} into {wanted}, which no StableHLO op does", op.name());
            } else {
                out.push(Op {
                    results: vec![old],
                    loc: op.loc.clone(),
                    ..Op::new(OpKind::Convert, [new], Attrs::new())
                });
            }
        }
        Ok(())
    }
}
