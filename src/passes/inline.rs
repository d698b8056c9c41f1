//! Replays a module's functions through a builder, which inlines, refines shapes and folds at once.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{builder, chlo, custom_calls, dequantize, remove_dead_code};
use crate::error::Result;
use crate::ir::builder::{Builder, Expr, Padding, SliceRange, Window};
use crate::ir::{Attr, Dim, Function, Loc, Module, Op, OpKind, Region, Type, Value};
use crate::limits::MAX_CALL_DEPTH;

/// Calls the TensorFlow function at an index of an `XlaCallModule`'s `function_list`.
pub type Callback<'a> = &'a mut dyn FnMut(usize, &[Value]) -> Result<Vec<Value>>;

/// What inlining leaves beside the function that is being built.
#[derive(Default)]
pub struct Linked {
    /// Functions that a kept op refers to by name.
    functions: RefCell<Vec<Function>>,
    notes: RefCell<BTreeSet<String>>,
    depth: Cell<usize>,
}

impl Linked {
    pub fn note(&self, note: String) {
        self.notes.borrow_mut().insert(note);
    }

    /// Adds a private function under a name that starts like `stem`, or finds its twin.
    pub fn add(&self, stem: &str, mut function: Function) -> Arc<str> {
        remove_dead_code(&mut function);
        let mut functions = self.functions.borrow_mut();
        if let Some(twin) = functions.iter().find(|other| other.body == function.body && other.types == function.types)
        {
            return twin.name.clone();
        }
        (function.name, function.visibility) = (format!("{stem}.{}", functions.len()).into(), Some("private".into()));
        functions.push(function);
        functions[functions.len() - 1].name.clone()
    }

    /// A module of `functions` and of what they refer to, and the notes.
    pub fn to_module(&self, mut functions: Vec<Function>) -> (Module, Vec<String>) {
        fn symbols(attr: &Attr, names: &mut Vec<Arc<str>>) {
            match attr {
                Attr::Symbol(name) => names.push(name.clone()),
                Attr::Array(items) => items.iter().for_each(|item| symbols(item, names)),
                _ => {}
            }
        }
        let (mut spare, mut notes) = (self.functions.borrow().clone(), self.notes.borrow().clone());
        let mut next = 0;
        while let Some(function) = functions.get(next) {
            let mut names = vec![];
            function.body.walk(&mut |op| {
                op.attrs.iter().for_each(|(_, attr)| symbols(attr, &mut names));
                notes.extend(op.call_target().and_then(custom_calls::note_on_keeping));
            });
            functions.extend(spare.extract_if(.., |function| names.contains(&function.name)));
            next += 1;
        }
        (Module { functions, ..Module::default() }, notes.into_iter().collect())
    }
}

pub struct Inliner<'a> {
    pub(super) b: &'a Builder,
    module: &'a Module,
    functions: FxHashMap<&'a str, &'a Function>,
    linked: &'a Linked,
    pub callback: Option<Callback<'a>>,
    pub drop_shape_assertions: bool,
    /// Keep `stablehlo.composite` ops, where the default is to inline their decompositions.
    pub keep_composites: bool,
    /// Turn quantized types into their stored integers, as TensorFlow's own tensors have them.
    pub store_quantized: bool,
    /// Put before the module's own location names.
    pub scope: Option<Arc<str>>,
}

/// One call of a function: the new value of each of its own.
pub(super) struct Frame<'f> {
    pub function: &'f Function,
    values: FxHashMap<Value, Value>,
    store_quantized: bool,
}

impl Frame<'_> {
    fn get(&self, values: &[Value]) -> Result<Vec<Value>> {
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
        let functions = module.functions.iter().map(|function| (&*function.name, function)).collect();
        Self {
            b,
            module,
            functions,
            linked,
            callback: None,
            drop_shape_assertions: false,
            keep_composites: false,
            store_quantized: false,
            scope: None,
        }
    }

    pub(super) fn function(&self, name: Option<&str>) -> Result<&'a Function> {
        let name = name.unwrap_or_default();
        self.functions.get(name).copied().ok_or_else(|| error!(Invalid, "there is no function @{name}"))
    }

    /// Inlines a function of the module, which must be verified.
    pub fn call(&mut self, name: &str, args: &[Value]) -> Result<Vec<Value>> {
        let function = self.function(Some(name))?;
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
        self.region(
            &mut Frame { function, values: FxHashMap::default(), store_quantized: self.store_quantized },
            region,
            args,
        )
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
            self.b.spend()?;
            let outer = self.b.locate(self.location(op));
            let results = frame.get(&op.operands).and_then(|operands| self.op(frame, op, &operands));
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
            OpKind::Call => self.call(op.attrs.str("callee").unwrap_or_default(), operands),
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
            _ if op.name().starts_with("chlo.") => {
                let op = self.rebuilt(frame, op, operands)?;
                chlo::decompose(self.b, &op, operands)
            }
            _ => match self.simplified(frame, op, &self.b.exprs(operands))? {
                Some(result) => Ok(vec![result.value]),
                None => {
                    let declared = frame.types(&op.results);
                    self.b.emit(self.rebuilt(frame, op, operands)?, &declared)
                }
            },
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

    /// The ops that the builder has a better form for, once their shape operands are known.
    fn simplified<'b>(&self, frame: &Frame, op: &Op, operands: &[Expr<'b>]) -> Result<Option<Expr<'b>>>
    where
        'a: 'b,
    {
        use OpKind::*;
        let [Type::Tensor(declared)] = &frame.types(&op.results)[..] else { return Ok(None) };
        let is_per_axis = declared.quantization.as_ref().is_some_and(|quantization| quantization.axis.is_some());
        let shape_from = |operand: Expr| -> Result<Vec<Dim>> {
            let sizes = operand.to_dims()?;
            let shape: Option<Vec<Dim>> =
                sizes.iter().zip(&declared.shape).map(|(size, known)| size.meet(known)).collect();
            shape.ok_or_else(|| error!(Invalid, "{}: the shape {sizes:?} does not fit {declared}", op.name()))
        };
        let triples = |lists: [Expr; 3]| -> Result<Vec<(Dim, Dim, Dim)>> {
            let (a, b, c) = (lists[0].to_dims()?, lists[1].to_dims()?, lists[2].to_dims()?);
            Ok(a.into_iter().zip(b).zip(c).map(|((a, b), c)| (a, b, c)).collect())
        };
        let mut attrs = op.attrs.clone();
        attrs.retain(|name, _| !name.contains('.'));
        Ok(Some(match (op.kind, operands) {
            (Constant, []) => return Ok(op.attrs.dense("value").map(|value| self.b.constant(value.clone()))),
            (DynamicReshape, [x, shape]) if is_per_axis => {
                let ty = declared.with_shape(shape_from(*shape)?);
                return Ok(ty.is_static().then(|| self.b.op(Reshape, &[*x], attrs, Some(ty))));
            }
            _ if is_per_axis => return Ok(None),
            (Convert, [x]) if declared.quantization.is_none() && x.ty().quantization.is_none() => {
                x.convert(declared.dtype)
            }
            (Reshape, [x]) => x.reshape(&declared.shape),
            (DynamicReshape, [x, shape]) => x.reshape(&shape_from(*shape)?),
            (Transpose, [x]) => x.transpose(&attrs.axes("permutation")),
            (Broadcast, [x]) if declared.is_static() => x.broadcast_to(&declared.shape),
            (BroadcastInDim, [x]) if declared.is_static() => {
                x.broadcast_in_dim(&declared.shape, &attrs.axes("broadcast_dimensions"))
            }
            (DynamicBroadcastInDim, [x, shape]) => {
                x.broadcast_in_dim(&shape_from(*shape)?, &attrs.axes("broadcast_dimensions"))
            }
            (DynamicIota, [shape]) if declared.quantization.is_none() => {
                self.b.iota(declared.dtype, &shape_from(*shape)?, attrs.int("iota_dimension").unwrap_or(0) as usize)
            }
            (Dot, [x, y]) if declared.quantization.is_none() && attrs.get("precision_config").is_none() => {
                x.dot_as(declared.dtype, *y, [&[], &[]], [&[x.rank().saturating_sub(1)], &[0]])
            }
            (DotGeneral, [x, y])
                if self.b.avoids_dynamic_reshape && declared.quantization.is_none() && !declared.is_static() =>
            {
                let [a, b, c, d] = ["lhs_batching", "rhs_batching", "lhs_contracting", "rhs_contracting"]
                    .map(|name| attrs.axes(&format!("{name}_dimensions")));
                x.dot_as(declared.dtype, *y, [&a, &b], [&c, &d])
            }
            (RealDynamicSlice, [x, starts, limits, strides]) => {
                let mut ranges: Vec<SliceRange> = vec![];
                for ((start, limit, stride), known) in
                    triples([*starts, *limits, *strides])?.into_iter().zip(&declared.shape)
                {
                    ensure!(stride.range().1 > 0, "{}: a stride is {stride}", op.name());
                    let mut range = SliceRange::strided(start, limit, stride);
                    range.count = known.meet(&range.count).unwrap_or(range.count);
                    ranges.push(range);
                }
                // JAX spells a slice at a run-time offset as `start` to `start + size`.
                if let Some(sizes) =
                    limits.addend_beside(*starts).filter(|_| ranges.iter().all(|range| range.stride.is(1)))
                {
                    ranges = ranges
                        .into_iter()
                        .zip(sizes.to_dims()?)
                        .map(|(range, size)| SliceRange::new(range.start, size))
                        .collect();
                }
                x.slice(&ranges)
            }
            (DynamicPad, [x, value, low, high, interior]) => {
                let padding = triples([*low, *high, *interior])?.into_iter().map(|(low, high, interior)| Padding {
                    low,
                    high,
                    interior,
                });
                x.pad(*value, &padding.collect::<Vec<_>>())
            }
            (DynamicGather, [x, indices, sizes]) => x.gather_with(*indices, attrs, &sizes.to_dims()?),
            (DynamicConv, [x, kernel, padding]) => {
                let edges: Vec<Padding> =
                    padding.to_dims()?.chunks_exact(2).map(|edge| Padding::edges(&edge[0], &edge[1])).collect();
                let Some(padding) = Window::padding_attr(&edges) else { return Ok(None) };
                self.b.op(Convolution, &[*x, *kernel], attrs.with("padding", padding), Some(declared.clone()))
            }
            _ => return Ok(None),
        }))
    }

    /// Copies a function, specialised to `args`, into the linked module.
    pub(super) fn keep_function(&self, function: &Function, args: &[Type]) -> Result<(Arc<str>, Vec<Type>)> {
        let b = builder();
        let args: Vec<Value> = args.iter().map(|ty| b.argument(ty.without_symbols())).collect();
        let mut inliner =
            Inliner { store_quantized: self.store_quantized, ..Inliner::new(&b, self.module, self.linked) };
        let results = inliner.call(&function.name, &args)?;
        let kept = b.finish("", &results)?;
        let types = kept.result_types.clone();
        Ok((self.linked.add(&function.name, kept), types))
    }

    fn composite(&mut self, op: &Op, operands: &[Value]) -> Result<Vec<Value>> {
        let decomposition = self.function(op.attrs.str("decomposition"))?;
        let types: Vec<Type> = operands.iter().map(|&operand| self.b.ty(operand)).collect();
        let is_static = |ty: &Type| ty.as_tensor().is_some_and(|ty| ty.is_static());
        if !(self.keep_composites && op.regions.is_empty() && types.iter().all(is_static)) {
            return self.call(&decomposition.name, operands);
        }
        let (name, results) = self.keep_function(decomposition, &types)?;
        self.b.emit_unchecked(
            Op::new(op.kind, operands, op.attrs.clone().with("decomposition", Attr::Symbol(name))),
            results,
        )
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
        let (cond, body) = (&op.regions[0], &op.regions[1]);
        // A value that the body passes through is used from outside, where more is known of it.
        let carried: Vec<usize> = (0..inits.len()).filter(|&slot| body.results[slot] != body.args[slot]).collect();
        let of_carried = |values: &[Value]| carried.iter().map(|&slot| values[slot]).collect::<Vec<_>>();
        let with_carried = |values: Vec<Value>| {
            let mut all = inits.to_vec();
            carried.iter().zip(values).for_each(|(&slot, value)| all[slot] = value);
            all
        };
        let b = self.b;
        let mut types: Vec<Type> = of_carried(inits).into_iter().map(|init| b.ty(init)).collect();
        loop {
            let next = self.region(frame, body, &with_carried(b.enter(&types, false)));
            let (open_body, next) = (b.leave(), of_carried(&next?));
            let joined: Vec<Type> =
                types.iter().zip(&next).map(|(ty, &next)| b.join_types(ty, &b.ty(next))).collect::<Result<_>>()?;
            if joined == types {
                let proceed = self.region(frame, cond, &with_carried(b.enter(&types, false)));
                let cond = b.leave().close(proceed?);
                return b.close_loop(&of_carried(inits), types, cond, open_body, &next).map(with_carried);
            }
            types = joined;
        }
    }
}
