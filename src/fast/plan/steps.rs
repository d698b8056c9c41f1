//! What a plan consists of: sequences of steps, each a kernel with the buffers that it reads, writes and frees.

use rustc_hash::FxHashSet;

use crate::fast::kernels::assemble::{Assembly, MovingBox};
use crate::fast::kernels::bottleneck::Bottleneck;
use crate::fast::kernels::epilogue::Epilogue;
use crate::fast::kernels::gather::Gathering;
use crate::fast::kernels::normalise::Normalisation;
use crate::fast::kernels::order::{Choice, Sort};
use crate::fast::kernels::product::{Product, Regrouping};
use crate::fast::kernels::reduce::Reduction;
use crate::fast::kernels::rework::Rework;
use crate::fast::kernels::rows::RowSums;
use crate::fast::kernels::scalar::Scalar;
use crate::fast::kernels::stencil::Stencil;
use crate::fast::kernels::sweep::{Expression, Sweep};
use crate::fast::kernels::unpool::Unpooling;
use crate::fast::kernels::wide_reduce::WideReduction;
use crate::fast::kernels::winograd::Winograd;
use crate::fast::view::{Slot, View};
use crate::ir::{Loc, Op, TensorType};
use crate::tensor::Tensor;

pub struct Plan {
    pub constants: Vec<(Slot, Tensor)>,
    /// What depends only on constants, and so runs once.
    pub setup: Sequence,
    pub main: Sequence,
    pub outputs: Vec<Place>,
    pub slots: Vec<SlotInfo>,
    pub step_count: usize,
}

#[derive(Clone, Copy)]
pub struct SlotInfo {
    /// Zero for a value whose shape is known only at run time.
    pub bytes: usize,
    pub is_constant: bool,
}

/// Where a value is.
#[derive(Clone, Debug)]
pub enum Place {
    View(View),
    /// The slot holds a tensor, whose shape is known only at run time.
    Dynamic(Slot),
}

/// The steps of one region.
#[derive(Default)]
pub struct Sequence {
    /// The slots that it takes over from its caller.
    pub args: Vec<Slot>,
    pub steps: Vec<Step>,
    pub results: Vec<Slot>,
    /// Its own slots that are left when the steps have run.
    pub frees: Vec<Slot>,
}

pub struct Step {
    pub id: usize,
    pub kernel: Kernel,
    pub loc: Loc,
    /// With those that the steps inside it read from outside.
    pub reads: Vec<Slot>,
    pub writes: Vec<Slot>,
    /// The slots that no later step reads.
    pub frees: Vec<Slot>,
}

pub enum Kernel {
    Map(Expression, Sweep),
    Rework(Box<Rework>),
    Scalar(Scalar),
    Reduce(Reduction),
    WideReduce(WideReduction),
    Product(Box<Product>),
    Regroup(Regrouping),
    Stencil(Box<Stencil>),
    Bottleneck(Bottleneck),
    Winograd(Box<Winograd>),
    Normalise(Normalisation),
    Gather(Box<Gathering>),
    Sort(Box<Sort>),
    Choose(Box<Choice>),
    Unpool(Unpooling),
    RowSums(RowSums),
    Assemble(Assembly),
    DynamicSlice(MovingBox),
    /// A contiguous slice of a buffer that is never updated, which it shares.
    Item(MovingBox),
    /// Overwrites part of the target: in place, if nothing else needs its old value.
    DynamicUpdate {
        target: Slot,
        update: MovingBox,
        may_overwrite: bool,
    },
    /// Any other op. Each operand is contiguous.
    Reference {
        op: Op,
        operands: Vec<Place>,
        results: Vec<TensorType>,
    },
    /// Hands a value over under a type with other dynamic dimensions.
    Conform(Place, TensorType),
    While(Box<Loop>),
    /// `if` is a `case` whose branches are swapped.
    Case(View, Vec<Sequence>),
}

pub struct Loop {
    pub initial: Vec<Slot>,
    /// What the condition and the body read from outside.
    pub captured: FxHashSet<Slot>,
    /// It reads the body's arguments, and its result is one boolean.
    pub condition: Sequence,
    pub body: Sequence,
}

impl SlotInfo {
    /// Whether a view of this slot has all of it, in order.
    pub fn is_filled_by(&self, view: &View) -> bool {
        view.is_contiguous() && view.bytes() == self.bytes
    }
}

impl Place {
    pub fn slot(&self) -> Slot {
        match self {
            Self::View(view) => view.slot,
            Self::Dynamic(slot) => *slot,
        }
    }
}

impl Kernel {
    pub fn name(&self) -> String {
        let name = match self {
            Self::Map(..) | Self::Rework(_) => "element-wise",
            Self::Scalar(_) => "scalar",
            Self::Reduce(_) | Self::WideReduce(_) => "reduction",
            Self::Product(product) => product.name(),
            Self::Stencil(stencil) => stencil.name(),
            Self::Winograd(_) => "Winograd convolution",
            Self::Bottleneck(_) => "bottleneck",
            Self::Normalise(rows) => rows.name(),
            Self::Gather(_) => "gather",
            Self::Sort(_) => "sort",
            Self::Choose(_) => "arg-max",
            Self::Regroup(_) | Self::Item(_) => "copy",
            Self::Unpool(_) => "unpooling",
            Self::RowSums(_) => "sums of rows",
            Self::Assemble(_) | Self::DynamicSlice(_) | Self::DynamicUpdate { .. } | Self::Conform(..) => "copy",
            Self::Reference { op, .. } => return format!("reference {}", op.call_target().unwrap_or(op.name())),
            Self::While(_) | Self::Case(..) => "control flow",
        };
        name.to_owned()
    }

    pub fn epilogue(&mut self) -> Option<&mut Epilogue> {
        match self {
            Self::Product(product) => Some(&mut product.epilogue),
            Self::Stencil(stencil) => Some(&mut stencil.epilogue),
            Self::Winograd(winograd) => Some(&mut winograd.epilogue),
            _ => None,
        }
    }

    pub fn sequences(&self) -> Vec<&Sequence> {
        match self {
            Self::While(repeated) => vec![&repeated.condition, &repeated.body],
            Self::Case(_, branches) => branches.iter().collect(),
            _ => Vec::new(),
        }
    }
}
