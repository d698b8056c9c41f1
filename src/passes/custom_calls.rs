//! The custom calls and foreign ops that JAX and XLA leave in a module, as plain ops.

use rustc_hash::FxHashSet;

use super::chlo;
use super::inline::{Frame, Inliner};
use crate::error::Result;
use crate::ir::builder::{Expr, values};
use crate::ir::views::{BitGenerator, CalledComputations, Conventions, CustomBuffers, PoolWindow, Sorting, TopCount};
use crate::ir::{Attr, Attrs, Dim, Op, OpKind, Region, Type, Value};

/// Calls that say where a value lives, which changes nothing on one device.
const ANNOTATION_CALLS: &[&str] = &[
    "LayoutConstraint",
    "MoveToDevice",
    "MoveToHost",
    "SPMDFullToShardShape",
    "SPMDShardToFullShape",
    "Sharding",
    "annotate_device_placement",
    "stablehlo.shape_refinement_operand_wrapper",
    "xla.sdy.FuncResultSharding",
    "xla.sdy.GlobalToLocalShape",
    "xla.sdy.LocalToGlobalShape",
    "xla.sdy.PropagationBarrier",
    "xla.sdy.ShardingGroup",
];

/// XLA's limit on the values that a shape assertion's message may quote.
const MOST_QUOTED_VALUES: usize = 32;

/// Shardy's ops. Each gives its operands, or what its region makes of them: it only says where the parts are.
const SHARDY_OPS: &[&str] = &[
    "sdy.all_gather",
    "sdy.all_reduce",
    "sdy.all_slice",
    "sdy.all_to_all",
    "sdy.collective_permute",
    "sdy.data_flow_edge",
    "sdy.func_data_flow_edge",
    "sdy.manual_computation",
    "sdy.named_computation",
    "sdy.propagation_barrier",
    "sdy.reduce_scatter",
    "sdy.replicated_to_unreduced",
    "sdy.reshard",
    "sdy.sharded_to_unreduced",
    "sdy.sharding_constraint",
    "sdy.sharding_group",
];

pub fn is_annotation_op(op: &Op) -> bool {
    op.kind == OpKind::Foreign && (op.name() == "builtin.unrealized_conversion_cast" || SHARDY_OPS.contains(&op.name()))
}

/// Whether this is a custom call that places or allocates a value, and computes nothing.
pub fn is_placement_call(op: &Op) -> bool {
    op.call_target().is_some_and(|target| ANNOTATION_CALLS.contains(&target) || target == "AllocateBuffer")
}

/// The CHLO op that an `@mhlo.*` call stands for, or a call to one of jaxlib's own kernels.
pub fn chlo_twin(op: &Op) -> Option<OpKind> {
    let name = match op.call_target()? {
        "cpu_lgamma_ffi" | "cu_lgamma_ffi" | "hip_lgamma_ffi" => "lgamma",
        "cpu_digamma_ffi" | "cu_digamma_ffi" | "hip_digamma_ffi" => "digamma",
        "mhlo.topk" => "top_k",
        target => target.strip_prefix("mhlo.")?,
    };
    OpKind::ALL.iter().copied().find(|kind| kind.name().strip_prefix("chlo.") == Some(name))
}

pub fn without_sharding(mut attrs: Attrs) -> Attrs {
    attrs.retain(|name, _| !name.starts_with("sdy.") && name != "mhlo.sharding");
    attrs
}

pub fn note_on_keeping(target: &str) -> Option<String> {
    let is_portable =
        target == "shape_assertion" || target.starts_with("stablehlo.dynamic_") || target.starts_with("check.");
    (!is_portable).then(|| format!("the custom call @{target} stays in the module; whatever runs it must provide that"))
}

fn static_ints(list: Expr) -> Option<Vec<i64>> {
    Some(list.as_constant()?.to_ints())
}

fn drop_shape_operands(call: &mut Op, positions: &[usize]) {
    fn remove<T>(items: &mut Vec<T>, positions: &FxHashSet<usize>) {
        let mut all = 0..;
        items.retain(|_| all.next().is_some_and(|position| !positions.contains(&position)));
    }
    let positions = positions.iter().copied().collect();
    Conventions::forget_shape_operands(call);
    remove(&mut call.operands, &positions);
    if let Some(mut layouts) = CustomBuffers::of(call).operand_layouts {
        remove(&mut layouts, &positions);
        call.attrs.set(CustomBuffers::OPERAND_LAYOUTS, Attr::Array(layouts));
    }
}

impl Inliner<'_> {
    pub(super) fn foreign(&mut self, frame: &mut Frame, op: &Op, operands: &[Value]) -> Result<Vec<Value>> {
        if !is_annotation_op(op) {
            bail!(Unsupported, "the op {} has no StableHLO form", op.name());
        }
        match &op.regions[..] {
            [body] => {
                let args = self.unchanged(op.name(), operands, &frame.types(&body.args))?;
                let results = self.region(frame, body, &args)?;
                self.unchanged(op.name(), &results, &frame.types(&op.results))
            }
            _ => self.unchanged(op.name(), operands, &frame.types(&op.results)),
        }
    }

    /// The first operands, which must already have the types `wanted`.
    fn unchanged(&self, what: &str, operands: &[Value], wanted: &[Type]) -> Result<Vec<Value>> {
        ensure!(operands.len() >= wanted.len(), "{what} has more results than operands");
        if let Some((have, wanted)) = self.misfit(operands, wanted) {
            bail!(Unsupported, "{what} turns {have} into {wanted}, which needs more than one device");
        }
        Ok(operands[..wanted.len()].to_vec())
    }

    /// The type of the first value that cannot have the type at its position in `wanted`, and that type.
    fn misfit<'t>(&self, values: &[Value], wanted: &'t [Type]) -> Option<(Type, &'t Type)> {
        values.iter().map(|&value| self.b.ty(value)).zip(wanted).find(|(have, wanted)| {
            let (Type::Tensor(have), Type::Tensor(wanted)) = (have, wanted) else {
                return crate::ir::infer::refine(wanted, have).is_none();
            };
            let is_apart = have.shape.iter().zip(&wanted.shape).any(|(a, b)| a.meet(b).is_none());
            is_apart || have.rank() != wanted.rank() || have.dtype != wanted.dtype
        })
    }

    pub(super) fn custom_call(&mut self, frame: &mut Frame, op: &Op, operands: &[Value]) -> Result<Vec<Value>> {
        let target = op.call_target().unwrap_or_default();
        let mut declared = frame.types(&op.results);
        let mut call = Op::new(op.kind, operands, without_sharding(op.attrs.clone()));
        self.apply_shape_operands(&mut call, &mut declared, chlo_twin(op).is_some())?;
        if let Some(results) = self.plain_form(op, operands, &call.operands, &declared)? {
            // No verifier knows what a custom call gives, and the ops after it would take whatever comes.
            self.b.status()?;
            if let Some((have, wanted)) = self.misfit(&results, &declared) {
                bail!(Invalid, "@{target} gives {have}, but is declared to give {wanted}");
            }
            return Ok(results);
        }
        let called = CalledComputations::of(op).names;
        if !called.is_empty() {
            let keep = |name: &Attr| {
                let function = self.function(name.as_str())?;
                Ok(Attr::Symbol(self.keep_function(function, &function.arg_types().cloned().collect::<Vec<_>>())?.0))
            };
            let names = called.iter().map(keep).collect::<Result<_>>()?;
            call.attrs = CalledComputations { names }.added_to(call.attrs);
        }
        self.b.emit_unchecked(call, declared)
    }

    /// The results of a custom call that plain ops can stand for. `data` is `operands` without those that gave shapes.
    fn plain_form(
        &mut self,
        op: &Op,
        operands: &[Value],
        data: &[Value],
        declared: &[Type],
    ) -> Result<Option<Vec<Value>>> {
        let target = op.call_target().unwrap_or_default();
        let inputs = self.b.exprs(data);
        Ok(match target {
            _ if let Some(kind) = chlo_twin(op) => {
                let mut attrs = Conventions::of(op).wrapped_attrs().cloned().unwrap_or_default();
                if attrs.remove("largest") == Some(Attr::Bool(false)) {
                    bail!(Unsupported, "@{target} with `largest = false`");
                }
                Some(self.chlo(kind, data, attrs)?)
            }
            _ if ANNOTATION_CALLS.contains(&target) => Some(self.unchanged(target, operands, declared)?),
            // JAX's uninitialised array on a GPU or TPU. On the CPU it gives zeros itself.
            "AllocateBuffer" => match declared {
                [Type::Tensor(ty)] if ty.is_static() && ty.quantization.is_none() => {
                    Some(vec![self.b.int(ty.dtype, 0).broadcast_to(&ty.shape).value])
                }
                _ => None,
            },
            "shape_assertion" => self.shape_assertion(op, &inputs)?,
            "tf.call_tf_function" => self.call_back(op, operands, declared)?,
            "stablehlo.dynamic_reduce_window" => self.reduce_window(op, &inputs, declared)?,
            "stablehlo.dynamic_top_k" => match inputs[..] {
                [x, k] if let Some(k) = k.as_int() => {
                    Some(self.chlo(OpKind::ChloTopK, &[x.value], TopCount { k }.attrs())?)
                }
                _ => None,
            },
            "stablehlo.dynamic_rng_bit_generator" => self.random_bits(op, &inputs, declared)?,
            "ApproxTopK" | "stablehlo.dynamic_approx_top_k" => self.approximate_top_k(op, &inputs, declared)?,
            _ => None,
        })
    }

    /// Decomposes a CHLO op that no verifier has seen.
    fn chlo(&self, kind: OpKind, operands: &[Value], attrs: Attrs) -> Result<Vec<Value>> {
        let op = Op::new(kind, operands, attrs);
        self.b.infer(&op)?;
        chlo::decompose(self.b, &op, operands)
    }

    /// Takes the results' shapes from the operands that give them, and drops those once they are static.
    fn apply_shape_operands(&self, call: &mut Op, declared: &mut [Type], always_drop: bool) -> Result<()> {
        let Some(indices) = Conventions::of(call).shape_operands() else { return Ok(()) };
        ensure!(
            indices.iter().all(|&index| index < call.operands.len()),
            "`indices_of_shape_operands` is out of range"
        );
        // With tuples the indices count their members, which only the call's own runtime makes use of.
        if declared.iter().any(|ty| matches!(ty, Type::Tuple(_))) {
            return Ok(());
        }
        ensure!(indices.len() == declared.len(), "`indices_of_shape_operands` must have one index for each result");
        for (ty, &index) in declared.iter_mut().zip(&indices) {
            if let Type::Tensor(ty) = ty {
                let sizes = self.b.expr(call.operands[index]).to_dims()?;
                ensure!(sizes.len() == ty.rank(), "a custom call's shape operand has {} sizes for {ty}", sizes.len());
                for (known, size) in ty.shape.iter_mut().zip(sizes) {
                    *known = known
                        .meet(&size)
                        .ok_or_else(|| error!(Invalid, "a custom call's shape operand contradicts its type"))?;
                }
            }
        }
        if always_drop || declared.iter().all(|ty| ty.as_tensor().is_some_and(|ty| ty.is_static())) {
            drop_shape_operands(call, &indices);
        }
        Ok(())
    }

    fn shape_assertion(&self, op: &Op, inputs: &[Expr]) -> Result<Option<Vec<Value>>> {
        let holds = inputs.first().and_then(|holds| holds.as_int());
        if self.drop_shape_assertions || holds == Some(1) {
            return Ok(Some(vec![]));
        }
        if holds == Some(0) {
            let mut message = Conventions::of(op).error_message().unwrap_or("a shape assertion fails").to_owned();
            for (index, input) in inputs[1..].iter().take(MOST_QUOTED_VALUES).enumerate() {
                message = message
                    .replace(&format!("{{{index}}}"), &input.as_int().map_or("?".into(), |value| value.to_string()));
            }
            bail!(CheckFailed, "{message}");
        }
        Ok(None)
    }

    /// Tokens only order the calls, and inlining keeps that order anyway.
    fn call_back(&mut self, op: &Op, operands: &[Value], declared: &[Type]) -> Result<Option<Vec<Value>>> {
        let Some(callback) = &mut self.callback else { return Ok(None) };
        let index = Conventions::of(op).called_index();
        let index = index.ok_or_else(|| error!(Invalid, "@tf.call_tf_function has no `called_index`"))?;
        let (tokens, args): (Vec<Value>, Vec<Value>) =
            operands.iter().partition(|&&value| self.b.ty(value) == Type::Token);
        let results = callback(index as usize, &args)?;
        let given = results.len();
        let wanted = declared.iter().filter(|ty| **ty != Type::Token).count();
        ensure!(
            given >= wanted,
            "the TensorFlow function gives {given} results, but @tf.call_tf_function has {wanted}"
        );
        let mut results = results.into_iter();
        let next = |ty: &Type| if *ty == Type::Token { tokens.first().copied() } else { results.next() };
        let results: Option<Vec<Value>> = declared.iter().map(next).collect();
        results.map(Some).ok_or_else(|| error!(Invalid, "@tf.call_tf_function gives a token, but takes none"))
    }

    /// The op's first called computation, as a region.
    fn called_region(&mut self, op: &Op) -> Result<Region> {
        let called = CalledComputations::of(op);
        ensure!(!called.names.is_empty(), "`called_computations` is missing");
        let function = self.function(called.first())?;
        let args = self.b.enter(&function.arg_types().cloned().collect::<Vec<_>>(), true);
        let results = self.call(&function.name, &args);
        let region = self.b.leave();
        Ok(region.close(results?))
    }

    fn reduce_window(&mut self, op: &Op, inputs: &[Expr], declared: &[Type]) -> Result<Option<Vec<Value>>> {
        let Some((operands, lists)) = inputs.split_last_chunk::<5>() else {
            bail!(Invalid, "dynamic_reduce_window has too few operands")
        };
        let [Some(sizes), Some(strides), Some(input_dilations), Some(window_dilations), Some(edges)] =
            lists.map(static_ints)
        else {
            return Ok(None);
        };
        let padding = edges.as_chunks().0.to_vec();
        let attrs = PoolWindow { sizes, strides, padding, input_dilations, window_dilations }.attrs();
        let plain =
            Op { regions: vec![self.called_region(op)?], ..Op::new(OpKind::ReduceWindow, values(operands), attrs) };
        self.b.emit(plain, declared).map(Some)
    }

    fn random_bits(&self, op: &Op, inputs: &[Expr], declared: &[Type]) -> Result<Option<Vec<Value>>> {
        let generator = BitGenerator::of(op);
        let ([state, shape], [state_type, Type::Tensor(bits)], Some(_)) = (inputs, declared, generator.algorithm)
        else {
            bail!(Invalid, "dynamic_rng_bit_generator needs a state, a shape and `rng_algorithm`")
        };
        let Some(shape) = static_ints(*shape) else { return Ok(None) };
        let bits = bits.with_shape(shape.into_iter().map(Dim::Static).collect::<Vec<_>>());
        let plain = Op::new(OpKind::RngBitGenerator, [state.value], generator.attrs());
        self.b.emit(plain, &[state_type.clone(), bits.into()]).map(Some)
    }

    /// Off the TPU, XLA too answers the approximate question exactly, with a sort.
    fn approximate_top_k(&mut self, op: &Op, inputs: &[Expr], declared: &[Type]) -> Result<Option<Vec<Value>>> {
        let config = Conventions::of(op).settings();
        let (Some(axis), Some(operands)) =
            (config.and_then(|config| config.int("reduction_dim")), inputs.get(..declared.len()))
        else {
            bail!(Invalid, "an approximate top-k needs its operands and `reduction_dim`")
        };
        let kept = declared.first().and_then(Type::as_tensor).and_then(|ty| ty.shape.get(axis as usize)?.as_static());
        let Some(kept) = kept.or_else(|| inputs.get(2 * declared.len())?.as_int()) else { return Ok(None) };
        let attrs = Sorting { axis, is_stable: true }.attrs();
        let sort = Op { regions: vec![self.called_region(op)?], ..Op::new(OpKind::Sort, values(operands), attrs) };
        let sorted = self.b.exprs(&self.b.emit(sort, &[])?);
        Ok(Some(sorted.into_iter().map(|all| all.narrow(axis as usize, 0, kept).value).collect()))
    }
}
