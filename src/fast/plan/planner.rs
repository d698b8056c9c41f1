//! The walk over a function that turns each op into a view, part of a fused kernel, or a step.

use rustc_hash::{FxHashMap, FxHashSet};

use super::fuse::Groups;
use super::hoist::LoopScope;
use super::{Kernel, Place, Plan, Sequence, SlotInfo, Step};
use crate::error::Result;
use crate::fast::kernels::lanes::is_narrow_float;
use crate::fast::kernels::reduce::Reducer;
use crate::fast::kernels::sweep::Expression;
use crate::fast::simd::{Isa, float, words};
use crate::fast::view::{Slot, View};
use crate::ir::views::AlongAxes;
use crate::ir::{Function, Loc, Op, OpKind, Region, TensorType, Value};
use crate::tensor::{DType, Tensor, checked_size};

pub struct Planner<'f> {
    pub function: &'f Function,
    pub isa: Isa,
    pub slots: Vec<SlotInfo>,
    pub places: FxHashMap<Value, Place>,
    /// Those of the region that is being planned.
    pub steps: Vec<Step>,
    /// Whether that region may never run, so that its constant parts must not run beforehand.
    pub is_conditional: bool,
    /// The loop that this region belongs to, if it is a condition or a body.
    pub scope: Option<LoopScope>,
    constants: FxHashMap<Slot, Tensor>,
    setup: Vec<Step>,
    step_count: usize,
    loc: Loc,
}

/// Plans a function that calls no other. It is an error if it has values other than ranked tensors.
pub fn plan(function: &Function, isa: Isa) -> Result<Plan> {
    let mut planner = Planner {
        function,
        isa,
        slots: Vec::new(),
        places: FxHashMap::default(),
        steps: Vec::new(),
        is_conditional: false,
        scope: None,
        constants: FxHashMap::default(),
        setup: Vec::new(),
        step_count: 0,
        loc: Loc::Unknown,
    };
    let args = planner.define_all(&function.body.args)?;
    planner.region(&function.body)?;
    let outputs = planner.contiguous_places(&function.body.results)?;
    let Planner { slots, steps, constants, setup, step_count, .. } = planner;
    let main = Sequence::new(args, steps, outputs.iter().map(Place::slot).collect(), &slots);
    let setup = Sequence::new(Vec::new(), setup, main.captured(), &slots);
    Ok(Plan { constants: constants.into_iter().collect(), setup, main, outputs, slots, step_count })
}

impl<'f> Planner<'f> {
    pub fn ty(&self, value: Value) -> Result<&'f TensorType> {
        self.function.ty(value).tensor()
    }

    /// The shape of a value that kernels can take: static, not empty, not quantized and within the limits.
    pub fn plain_shape(&self, value: Value) -> Option<Vec<usize>> {
        let ty = self.ty(value).ok().filter(|ty| ty.quantization.is_none())?;
        ty.static_shape().filter(|shape| checked_size(ty.dtype, shape).is_ok_and(|bytes| bytes > 0))
    }

    pub fn is_plain(&self, op: &Op) -> bool {
        op.results.len() == 1
            && op.condition().is_none()
            && op.operands.iter().chain(&op.results).all(|&value| self.plain_shape(value).is_some())
    }

    pub fn place(&self, value: Value) -> Result<Place> {
        self.places.get(&value).cloned().ok_or_else(|| error!(Invalid, "a value is used before it is defined"))
    }

    pub fn view(&self, value: Value) -> Result<View> {
        match self.place(value)? {
            Place::View(view) => Ok(view),
            Place::Dynamic(_) => bail!(Unsupported, "a value's shape is known only at run time"),
        }
    }

    fn new_slot(&mut self, bytes: usize, is_constant: bool) -> Slot {
        self.slots.push(SlotInfo { bytes, is_constant });
        Slot(self.slots.len() - 1)
    }

    pub fn buffer(&mut self, dtype: DType, shape: &[usize]) -> Result<View> {
        Ok(View::dense(self.new_slot(checked_size(dtype, shape)?, false), dtype, shape))
    }

    pub fn new_place(&mut self, ty: &TensorType) -> Result<Place> {
        Ok(match ty.static_shape() {
            Some(shape) => Place::View(self.buffer(ty.dtype, &shape)?),
            None => Place::Dynamic(self.new_slot(0, false)),
        })
    }

    /// Gives each value a slot of its own.
    pub fn define_all(&mut self, values: &[Value]) -> Result<Vec<Slot>> {
        let define = |&value: &Value| {
            let place = self.new_place(self.ty(value)?)?;
            self.places.insert(value, place.clone());
            Ok(place.slot())
        };
        values.iter().map(define).collect()
    }

    pub fn constant(&mut self, tensor: Tensor) -> View {
        let view = View::dense(self.new_slot(tensor.as_bytes().len(), true), tensor.dtype(), tensor.shape());
        self.constants.insert(view.slot, tensor);
        view
    }

    /// The value of an `f32` constant whose elements are all one and the same.
    pub fn known_number(&self, view: &View) -> Option<f32> {
        let is_splat = view.dtype == DType::F32 && (view.count() == 1 || view.axes().single_stride() == Some(0));
        self.constants.get(&view.slot).filter(|_| is_splat).map(|data| float(words(data.as_bytes())[view.offset]))
    }

    pub fn emit(&mut self, kernel: Kernel, reads: impl IntoIterator<Item = Slot>, writes: Vec<Slot>) {
        let mut seen = FxHashSet::default();
        let reads: Vec<Slot> = reads.into_iter().filter(|&slot| seen.insert(slot)).collect();
        let cannot_fail = match &kernel {
            Kernel::Reference { op, .. } => {
                let is_static = |&value: &Value| self.ty(value).is_ok_and(TensorType::is_static);
                op.is_deterministic() && !takes_sizes(op.kind) && op.operands.iter().chain(&op.results).all(is_static)
            }
            Kernel::While(_) | Kernel::Case(..) | Kernel::Conform(..) => false,
            _ => true,
        };
        let is_constant =
            cannot_fail && !self.is_conditional && reads.iter().all(|slot| self.slots[slot.0].is_constant);
        writes.iter().for_each(|slot| self.slots[slot.0].is_constant = is_constant);
        let step = Step { id: self.step_count, kernel, loc: self.loc.clone(), reads, writes, frees: Vec::new() };
        self.step_count += 1;
        let is_invariant = cannot_fail && step.reads.iter().all(|&slot| self.is_invariant(slot));
        match &mut self.scope {
            _ if is_constant => self.setup.push(step),
            Some(scope) if is_invariant => scope.hoist(step),
            _ => self.steps.push(step),
        }
    }

    /// Emits a kernel that writes one new buffer.
    pub fn compute(&mut self, kernel: Kernel, reads: &[View], dtype: DType, shape: &[usize]) -> Result<View> {
        let result = self.buffer(dtype, shape)?;
        self.emit(kernel, reads.iter().map(|view| view.slot), vec![result.slot]);
        Ok(result)
    }

    pub fn region(&mut self, region: &'f Region) -> Result<()> {
        let (groups, outer) = (Groups::of(self, region), self.loc.clone());
        for (index, op) in region.ops.iter().enumerate().filter(|(index, _)| !groups.is_absorbed(*index)) {
            self.loc = op.loc.clone();
            let view = match op.kind {
                OpKind::Constant => self.literal(op)?,
                _ if let Some(members) = groups.members(index) => Some(self.fused(op, &members)?),
                _ if self.is_plain(op) && !op.is_control_flow() => self.kernel(op)?,
                _ => None,
            };
            match (view, op.kind) {
                (Some(view), _) => drop(self.places.insert(op.results[0], Place::View(view))),
                (None, OpKind::While) => self.repeat(op)?,
                (None, OpKind::If | OpKind::Case) => self.branch(op)?,
                (None, _) => self.reference(op)?,
            }
        }
        self.loc = outer;
        Ok(())
    }

    fn literal(&mut self, op: &Op) -> Result<Option<View>> {
        let (Some(elements), Some(shape)) = (op.as_constant(), self.ty(op.results[0])?.static_shape()) else {
            return Ok(None);
        };
        if checked_size(elements.ty.dtype, &shape)? == 0 {
            return Ok(None);
        }
        let view = self.constant(elements.data.clone());
        Ok(Some(if elements.is_splat() { view.broadcast(&shape, &[]) } else { view }))
    }

    /// The result of a plain op that is not element-wise; `None` if it is left to the reference interpreter.
    fn kernel(&mut self, op: &Op) -> Result<Option<View>> {
        let operands: Vec<View> = op.operands.iter().map(|&value| self.view(value)).collect::<Result<_>>()?;
        let result = self.ty(op.results[0])?;
        let shape = result.static_shape().unwrap_or_default();
        let reducer = matches!(op.kind, OpKind::Reduce | OpKind::ReduceWindow).then(|| self.reducer(op)).flatten();
        let is_float = |dtype| dtype == DType::F32 || is_narrow_float(dtype);
        // A window of narrow floats is rounded at each addition, so it cannot be summed in a wider type.
        let rounds_each_step =
            op.kind == OpKind::ReduceWindow && reducer == Some(Reducer::Sum) && result.dtype != DType::F32;
        let is_arithmetic =
            reducer.is_some() || matches!(op.kind, OpKind::Dot | OpKind::DotGeneral | OpKind::Convolution);
        if !is_arithmetic
            || op.is_scaled_or_sparse_dot()
            || rounds_each_step
            || !is_float(result.dtype)
            || !operands.iter().all(|view| is_float(view.dtype))
        {
            return self.movement(op, operands, &shape);
        }
        let (first, second) =
            (self.convert(operands[0].clone(), DType::F32)?, self.convert(operands[1].clone(), DType::F32)?);
        let wide = match (op.kind, reducer) {
            (OpKind::Reduce, Some(reducer)) => {
                Some(self.reduce(Expression::identity(first), &AlongAxes::of(op).axes, reducer, second)?)
            }
            (_, Some(reducer)) => self.pooling(op, reducer, &first, &second, &shape)?,
            (OpKind::Convolution, _) => self.convolution(op, &first, &second, &shape)?,
            _ => Some(self.dot(op, &first, &second, &shape)?),
        };
        wide.map(|wide| self.convert(wide, result.dtype)).transpose()
    }

    pub fn contiguous_places(&mut self, values: &[Value]) -> Result<Vec<Place>> {
        let contiguous = |&value: &Value| match self.place(value)? {
            Place::View(view) if !view.is_contiguous() => self.copy(&view).map(Place::View),
            place => Ok(place),
        };
        values.iter().map(contiguous).collect()
    }

    fn reference(&mut self, op: &Op) -> Result<()> {
        if !op.captures().is_empty() {
            bail!(Unsupported, "a region of {} uses values from outside", op.name());
        }
        let operands = self.contiguous_places(&op.operands)?;
        let results = op.results.iter().map(|&value| self.ty(value).cloned()).collect::<Result<_>>()?;
        let (reads, writes) = (operands.iter().map(Place::slot).collect::<Vec<_>>(), self.define_all(&op.results)?);
        self.emit(Kernel::Reference { op: op.clone(), operands, results }, reads, writes);
        Ok(())
    }
}

/// Whether some operands are sizes, which may turn out not to fit.
fn takes_sizes(kind: OpKind) -> bool {
    use OpKind::*;
    matches!(kind, DynamicBroadcastInDim | DynamicConv | DynamicGather | DynamicIota | DynamicPad | DynamicReshape)
        || matches!(kind, RealDynamicSlice | SetDimensionSize)
}
