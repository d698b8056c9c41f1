//! Replays a module's functions through a builder, which inlines, refines shapes and folds at once.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::simplify::simplified;
use super::{Linked, chlo, dequantize, dot_operands, newer_ops};
use crate::error::Result;
use crate::ir::builder::{Builder, Expr, LoopPart, values};
use crate::ir::calls::{CallCounter, Counted};
use crate::ir::survey::{Seen, Site};
use crate::ir::views::CompositeLabel;
use crate::ir::{Attr, Dim, Function, FunctionIndex, Loc, Module, Op, OpKind, OwnGradient, Region, Type, Value};
use crate::limits::MAX_CALL_DEPTH;
use crate::limits::MAX_EXPANDED_OPS;

/// Calls the TensorFlow function at an index of an `XlaCallModule`'s `function_list`.
pub type Callback<'a> = &'a mut dyn FnMut(usize, &[Value]) -> Result<Vec<Value>>;

/// Is shown an op's only result and what replaying the op gave for it, and gives the value that is used instead.
pub(super) type Amendment<'a> = &'a dyn Fn(&Frame, Value, Value) -> Result<Value>;

pub struct Inliner<'a> {
    pub(super) b: &'a Builder,
    module: &'a Module,
    functions: Rc<FunctionIndex>,
    calls: Rc<CallCounter>,
    linked: &'a Linked,
    pub callback: Option<Callback<'a>>,
    /// For a function that calls no other.
    pub(super) amendment: Option<Amendment<'a>>,
    pub drop_shape_assertions: bool,
    /// Leave out checks on values and conditions on sizes, in code that has passed them once.
    pub(super) drop_checks: bool,
    /// Keep `stablehlo.composite` ops, where the default is to inline their decompositions.
    pub keep_composites: bool,
    /// Turn quantized types into their stored integers, as TensorFlow's own tensors have them.
    pub store_quantized: bool,
    /// Keep the ops that older consumers lack, where the default is to spell them with older ones.
    pub keep_newer_ops: bool,
    /// Put before the module's own location names.
    pub scope: Option<Arc<str>>,
}

/// One call of a function: the new value of each of its own.
pub(super) struct Frame<'f> {
    pub function: &'f Function,
    values: FxHashMap<Value, Value>,
    store_quantized: bool,
    /// Of the op that calls it, in a survey.
    caller: Option<Site>,
}

impl<'f> Frame<'f> {
    pub fn new(function: &'f Function) -> Self {
        Self { function, values: FxHashMap::default(), store_quantized: false, caller: None }
    }

    /// What stood for `value` when its region was last replayed, if it ever was.
    pub fn latest(&self, value: Value) -> Option<Value> {
        self.values.get(&value).copied()
    }

    pub fn get(&self, values: &[Value]) -> Result<Vec<Value>> {
        let get = |value| {
            self.values.get(value).copied().ok_or_else(|| error!(Invalid, "a value is used before it is defined"))
        };
        values.iter().map(get).collect()
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        let types = values.iter().map(|&value| self.function.ty(value));
        types.map(if self.store_quantized { dequantize::stored } else { Type::clone }).collect()
    }
}

impl<'a> Inliner<'a> {
    pub fn new(b: &'a Builder, module: &'a Module, linked: &'a Linked) -> Self {
        Self {
            b,
            module,
            functions: Rc::default(),
            calls: Rc::new(CallCounter::new(Counted::Written)),
            linked,
            callback: None,
            amendment: None,
            drop_shape_assertions: false,
            drop_checks: false,
            keep_composites: false,
            store_quantized: false,
            keep_newer_ops: false,
            scope: None,
        }
    }

    pub(super) fn function(&self, name: Option<&str>) -> Result<&'a Function> {
        self.functions.find(&self.module.functions, name.unwrap_or_default())
    }

    /// Inlines a function of the module, which must be verified.
    pub fn call(&mut self, name: &str, args: &[Value]) -> Result<Vec<Value>> {
        let function = self.function(Some(name))?;
        if self.calls.calls_of(self.module, function) > MAX_EXPANDED_OPS as u64 {
            bail!(Limit, "the calls of @{name} expand past the limit of {MAX_EXPANDED_OPS} ops");
        }
        ensure!(
            args.len() == function.body.args.len(),
            "@{name} takes {} arguments, not {}",
            function.body.args.len(),
            args.len()
        );
        let fit = |(index, (&arg, ty))| {
            self.conform(arg, ty).map_err(|error| error.context(format_args!("argument {index} of @{name}")))
        };
        let args: Vec<Value> = args.iter().zip(function.arg_types()).enumerate().map(fit).collect::<Result<_>>()?;
        self.inline_region(function, &function.body, &args)
    }

    pub(super) fn inline_region(&mut self, function: &Function, region: &Region, args: &[Value]) -> Result<Vec<Value>> {
        let mut frame = Frame { store_quantized: self.store_quantized, caller: self.b.site(), ..Frame::new(function) };
        self.region(&mut frame, region, args)
    }

    /// `value` with whatever sizes `declared` fixes.
    fn conform(&self, value: Value, declared: &Type) -> Result<Value> {
        let (Type::Tensor(have), Type::Tensor(want)) = (self.b.ty(value), declared) else { return Ok(value) };
        let shape: Option<Vec<Dim>> = have.shape.iter().zip(&want.shape).map(|(have, want)| have.meet(want)).collect();
        let shape = shape.filter(|_| have.rank() == want.rank() && have.dtype == want.dtype);
        let conformed =
            self.b.expr(value).reshape(&shape.ok_or_else(|| error!(Invalid, "expected {want}, found {have}"))?);
        self.b.status().map(|()| conformed.value)
    }

    pub(super) fn region(&mut self, frame: &mut Frame, region: &Region, args: &[Value]) -> Result<Vec<Value>> {
        if self.linked.depth.get() > MAX_CALL_DEPTH {
            bail!(
                Limit,
                "calls and regions nest deeper than the limit of {MAX_CALL_DEPTH}; @{} may be recursive",
                frame.function.name
            );
        }
        self.linked.depth.update(|depth| depth + 1);
        frame.values.extend(region.args.iter().copied().zip(args.iter().copied()));
        let replayed = region.ops.iter().try_for_each(|op| {
            self.b.charge_bytes((op.operands.len() + op.results.len()) * size_of::<Type>());
            self.b.spend()?;
            let site = frame.caller.map(|caller| caller.op(op));
            let outer = self.b.locate(site.map_or_else(|| self.location(op), Loc::Site));
            let results = frame.get(&op.operands).and_then(|operands| self.op(frame, op, &operands));
            let results = results.and_then(|results| self.amended(frame, op, results));
            if let (Some(survey), Some(site), Ok(results)) = (self.b.survey(), site, &results) {
                survey.record(site, &outer, results.iter().map(|&value| Seen::of(&self.b.ty(value))).collect());
            }
            self.b.locate(outer);
            let results = self.b.status().and(results)?;
            ensure!(
                results.len() == op.results.len(),
                "{} gives {} results, not {}",
                op.name(),
                results.len(),
                op.results.len()
            );
            frame.values.extend(op.results.iter().copied().zip(results));
            Ok(())
        });
        self.linked.depth.update(|depth| depth - 1);
        replayed.and_then(|()| frame.get(&region.results))
    }

    fn amended(&self, frame: &Frame, op: &Op, results: Vec<Value>) -> Result<Vec<Value>> {
        match (self.amendment, &op.results[..], &results[..]) {
            (Some(amend), &[own], &[replayed]) => Ok(vec![amend(frame, own, replayed)?]),
            _ => Ok(results),
        }
    }

    fn location(&self, op: &Op) -> Loc {
        match (&self.scope, &op.loc) {
            (Some(scope), Loc::Name(name)) => Loc::Name(format!("{scope}/{name}").into()),
            (Some(scope), _) => Loc::Name(scope.clone()),
            (None, loc) => loc.clone(),
        }
    }

    fn op(&mut self, frame: &mut Frame, op: &Op, operands: &[Value]) -> Result<Vec<Value>> {
        if self.store_quantized
            && let Some(results) = self.unquantized(frame, op, operands)?
        {
            return Ok(results);
        }
        match op.kind {
            OpKind::Call => self.call(op.callee().unwrap_or_default(), operands),
            OpKind::Assert if self.drop_checks => Ok(vec![]),
            OpKind::Convert if self.drop_checks && op.condition().is_some() => Ok(operands.to_vec()),
            OpKind::CustomCall if let Some(marker) = op.own_gradient() => Ok(self.marker(frame, &marker, operands)),
            OpKind::Convert if let Some(message) = op.condition() => {
                self.b.require(self.b.expr(operands[0]), message);
                Ok(operands.to_vec())
            }
            OpKind::Composite => self.composite(op, operands),
            OpKind::While => self.while_loop(frame, op, operands),
            OpKind::If | OpKind::Case => self.branch(frame, op, operands[0]),
            OpKind::CustomCall => self.custom_call(frame, op, operands),
            OpKind::Foreign => self.foreign(frame, op, operands),
            OpKind::RunParallel => bail!(Unsupported, "{} cannot be inlined", op.name()),
            OpKind::ChloRaggedDot => {
                // The product is accumulated in the result's type, which may be wider.
                let dtype = frame.function.ty(op.results[0]).tensor()?.dtype;
                let [lhs, rhs] = [0, 1].map(|index| self.b.expr(operands[index]).convert(dtype).value);
                chlo::decompose(self.b, op, &[lhs, rhs, operands[2]])
            }
            _ if op.is_scaled_or_sparse_dot() => {
                let product = dot_operands::plain_product(op, &self.b.exprs(operands), &frame.types(&op.results)[0])?;
                Ok(vec![product.value])
            }
            _ if !self.keep_newer_ops && newer_ops::introduced_in(op).is_some() => {
                Ok(vec![newer_ops::older_form(op, &self.b.exprs(operands), &frame.types(&op.results)[0])?.value])
            }
            _ if op.name().starts_with("chlo.") => {
                let op = self.rebuilt(frame, op, operands)?;
                chlo::decompose(self.b, &op, operands)
            }
            _ => {
                let declared = frame.types(&op.results);
                match simplified(self.b, op, &self.b.exprs(operands), &declared)? {
                    Some(result) => Ok(vec![result.value]),
                    None => self.b.emit(self.rebuilt(frame, op, operands)?, &declared),
                }
            }
        }
    }

    /// `op` on new operands, with its regions replayed and without other dialects' annotations.
    pub(super) fn rebuilt(&mut self, frame: &mut Frame, op: &Op, operands: &[Value]) -> Result<Op> {
        let mut rebuilt = Op::new(op.kind, operands, op.attrs.clone());
        rebuilt.attrs.retain(|name, _| !name.contains('.'));
        for region in &op.regions {
            let args = self.b.enter(&frame.types(&region.args), true);
            let results = self.region(frame, region, &args);
            rebuilt.regions.push(self.b.leave().close(results?));
        }
        Ok(rebuilt)
    }

    /// Copies a function, specialised to `args`, into the linked module.
    pub(super) fn keep_function(&self, function: &Function, args: &[Type]) -> Result<(Arc<str>, Vec<Type>)> {
        let b = self.b.sibling();
        let args: Vec<Value> = args.iter().map(|ty| b.argument(ty.without_symbols())).collect();
        let mut inliner = Inliner::new(&b, self.module, self.linked);
        inliner.store_quantized = self.store_quantized;
        inliner.drop_shape_assertions = self.drop_shape_assertions;
        inliner.functions = self.functions.clone();
        let results = inliner.call(&function.name, &args)?;
        let kept = b.finish("", &results)?;
        let types = kept.result_types.clone();
        Ok((self.linked.add(&function.name, kept), types))
    }

    fn composite(&mut self, op: &Op, operands: &[Value]) -> Result<Vec<Value>> {
        let decomposition = self.function(op.callee())?;
        let types: Vec<Type> = operands.iter().map(|&operand| self.b.ty(operand)).collect();
        let is_static = |ty: &Type| ty.as_tensor().is_some_and(|ty| ty.is_static());
        if !(self.keep_composites && op.regions.is_empty() && types.iter().all(is_static)) {
            return self.call(&decomposition.name, operands);
        }
        let (name, results) = self.keep_function(decomposition, &types)?;
        let attrs = op.attrs.clone().with(CompositeLabel::DECOMPOSITION, Attr::Symbol(name));
        self.b.emit_unchecked(Op::new(op.kind, operands, attrs), results)
    }

    fn branch(&mut self, frame: &mut Frame, op: &Op, selector: Value) -> Result<Vec<Value>> {
        if let Some(known) = self.b.expr(selector).as_int() {
            let index = if op.kind == OpKind::If { 1 - known } else { known };
            let last = &op.regions[op.regions.len() - 1];
            return self.region(frame, op.regions.get(index as usize).unwrap_or(last), &[]);
        }
        let mut branches = vec![];
        for region in &op.regions {
            self.b.enter(&[], false);
            let results = self.region(frame, region, &[]);
            branches.push((self.b.leave(), results?));
        }
        self.b.branch(selector, branches)
    }

    fn while_loop(&mut self, frame: &mut Frame, op: &Op, inits: &[Value]) -> Result<Vec<Value>> {
        let cond = &op.regions[0];
        let body = &op.regions[1];
        // A value that the body passes through is used from outside, where more is known of it.
        let carried: Vec<usize> = (0..inits.len()).filter(|&slot| body.results[slot] != body.args[slot]).collect();
        let of_carried = |values: &[Value]| carried.iter().map(|&slot| values[slot]).collect::<Vec<_>>();
        let with_carried = |values: Vec<Value>| {
            let mut all = inits.to_vec();
            carried.iter().zip(values).for_each(|(&slot, value)| all[slot] = value);
            all
        };
        let b = self.b;
        let results = b.loop_with_any_shapes(&of_carried(inits), &mut |part, args| match part {
            LoopPart::Condition => self.region(frame, cond, &with_carried(args)),
            LoopPart::Body => Ok(of_carried(&self.region(frame, body, &with_carried(args))?)),
        });
        results.map(with_carried)
    }

    /// Gives the marked values, with their marker if the new function is to be differentiated too.
    fn marker(&mut self, frame: &mut Frame, marker: &OwnGradient, operands: &[Value]) -> Vec<Value> {
        let b = self.b;
        let (outputs, sources) = operands.split_at(marker.outputs.len());
        let rule = |cotangents: &[Expr]| {
            let region = marker.rule.map_err(|refusal| error!(Unsupported, "{refusal}"))?;
            Ok(b.exprs(&self.region(frame, region, &values(cotangents))?))
        };
        values(&b.with_gradient(marker.intent, &b.exprs(outputs), &b.exprs(sources), rule))
    }
}
