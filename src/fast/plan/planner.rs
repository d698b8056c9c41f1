//! The state of planning: where each value is, and where each new step goes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::layers::Layers;
use super::scope::LoopScope;
use super::steps::{Kernel, Place, Plan, Sequence, SlotInfo, Step};
use crate::error::Result;

use crate::fast::simd::{Isa, float, words};
use crate::fast::view::{Slot, View};

use crate::ir::{Function, Loc, Op, OpKind, TensorType, Uses, Value};
use crate::reference::Padding;
use crate::tensor::{DType, Tensor, checked_size};

/// The operands of a `pad` with a known number.
#[derive(Clone)]
pub struct Padded {
    pub source: View,
    pub fill: f32,
    pub padding: Vec<Padding>,
}

pub struct Planner<'f> {
    pub function: &'f Function,
    pub uses: &'f Uses<'f>,
    pub layers: &'f Layers,
    pub isa: Isa,
    /// By their results, so that a window can read the source.
    pub pads: FxHashMap<View, Padded>,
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
    /// Of the op that is being planned.
    pub loc: Loc,
}

impl<'f> Planner<'f> {
    pub fn new(uses: &'f Uses<'f>, layers: &'f Layers, isa: Isa) -> Self {
        Self {
            function: uses.function,
            uses,
            layers,
            isa,
            pads: FxHashMap::default(),
            slots: Vec::new(),
            places: FxHashMap::default(),
            steps: Vec::new(),
            is_conditional: false,
            scope: None,
            constants: FxHashMap::default(),
            setup: Vec::new(),
            step_count: 0,
            loc: Loc::Unknown,
        }
    }

    pub fn finish(self, args: Vec<Slot>, outputs: Vec<Place>) -> Plan {
        let Self { slots, steps, constants, setup, step_count, .. } = self;
        let main = Sequence::new(args, steps, outputs.iter().map(Place::slot).collect(), &slots);
        let setup = Sequence::new(Vec::new(), setup, main.captured(), &slots);
        Plan { constants: constants.into_iter().collect(), setup, main, outputs, slots, step_count }
    }

    pub fn ty(&self, value: Value) -> Result<&'f TensorType> {
        self.function.ty(value).tensor()
    }

    /// The shape of a value that kernels can take: static, not empty, not quantized and within the limits.
    pub fn plain_shape(&self, value: Value) -> Option<Vec<usize>> {
        let ty = self.ty(value).ok().filter(|ty| ty.quantization.is_none())?;
        ty.static_shape().filter(|shape| checked_size(ty.dtype, shape).is_ok_and(|bytes| bytes > 0))
    }

    pub fn is_plain(&self, op: &Op) -> bool {
        op.results.len() == 1 && self.has_plain_values(op)
    }

    pub fn has_plain_values(&self, op: &Op) -> bool {
        op.condition().is_none()
            && op.operands.iter().chain(&op.results).all(|&value| self.plain_shape(value).is_some())
    }

    pub fn place(&self, value: Value) -> Result<Place> {
        self.places.get(&value).cloned().ok_or_else(|| error!(Internal, "a value is used before it is defined"))
    }

    pub fn view(&self, value: Value) -> Result<View> {
        match self.place(value)? {
            Place::View(view) => Ok(view),
            Place::Dynamic(_) => bail!(Unsupported, "a value's shape is known only at run time"),
        }
    }

    pub fn views(&self, values: &[Value]) -> Result<Vec<View>> {
        values.iter().map(|&value| self.view(value)).collect()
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

    /// Whether a loop is being planned, and the slot is the same in all its iterations.
    pub fn is_invariant(&self, slot: Slot) -> bool {
        self.scope.as_ref().is_some_and(|scope| scope.is_outside(slot) || self.slots[slot.0].is_constant)
    }

    /// Only such a kernel may run earlier than it is written, where it might otherwise not have run at all.
    fn cannot_fail(&self, kernel: &Kernel) -> bool {
        match kernel {
            Kernel::Reference { op, .. } => {
                let is_static = |&value: &Value| self.ty(value).is_ok_and(TensorType::is_static);
                op.is_deterministic() && !takes_sizes(op.kind) && op.operands.iter().chain(&op.results).all(is_static)
            }
            Kernel::While(_) | Kernel::Case(..) | Kernel::Conform(..) => false,
            _ => true,
        }
    }

    /// Adds a step: to the setup if it reads only constants, before the loop if no iteration changes it, or else here.
    pub fn emit(&mut self, kernel: Kernel, reads: impl IntoIterator<Item = Slot>, writes: Vec<Slot>) {
        let mut seen = FxHashSet::default();
        let reads: Vec<Slot> = reads.into_iter().filter(|&slot| seen.insert(slot)).collect();
        let cannot_fail = self.cannot_fail(&kernel);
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
}

/// Whether some operands are sizes, which may turn out not to fit.
fn takes_sizes(kind: OpKind) -> bool {
    use OpKind::*;
    matches!(kind, DynamicBroadcastInDim | DynamicConv | DynamicGather | DynamicIota | DynamicPad | DynamicReshape)
        || matches!(kind, RealDynamicSlice | SetDimensionSize)
}
