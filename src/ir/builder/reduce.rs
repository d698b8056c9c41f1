//! Reductions, over axes and over windows.

use super::symbolic::{are_sizes, may_have_wrapped};
use super::{Builder, Direction, Expr, Padding, Window, values};
use crate::ir::axes::{other_axes, pick};
use crate::ir::views::{AlongAxes, PoolWindow, unless_all_ones};
use crate::ir::{Dim, Op, OpKind, Region};
use crate::tensor::{DType, FloatFormat};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reducer {
    Sum,
    Product,
    Max,
    Min,
    And,
    Or,
}

impl Reducer {
    pub fn apply<'b>(self, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
        let kind = match self {
            Self::Sum => OpKind::Add,
            Self::Product => OpKind::Multiply,
            Self::Max => OpKind::Maximum,
            Self::Min => OpKind::Minimum,
            Self::And => OpKind::And,
            Self::Or => OpKind::Or,
        };
        a.binary(kind, b)
    }

    /// The value that changes nothing.
    pub fn identity(self, b: &Builder, dtype: DType) -> Expr<'_> {
        let format = FloatFormat::of(dtype);
        let far = if format.has_infinity() { f64::INFINITY } else { format.max() };
        match self {
            Self::Sum | Self::Or => b.int(dtype, 0),
            Self::Product => b.int(dtype, 1),
            Self::And => b.int(dtype, -1),
            Self::Max if dtype.is_float() => b.scalar(dtype, -far),
            Self::Min if dtype.is_float() => b.scalar(dtype, far),
            Self::Max => b.int(dtype, dtype.int_range().0 as i64),
            Self::Min => b.int(dtype, dtype.int_range().1 as i64),
        }
    }
}

impl Builder {
    /// Reduces several tensors at once. `body` gets the accumulators, then the elements.
    pub fn reduce_many<'b>(
        &'b self,
        operands: &[Expr<'b>],
        inits: &[Expr<'b>],
        axes: &[usize],
        body: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Expr<'b>> {
        let dtypes: Vec<DType> = inits.iter().chain(inits).map(|init| init.dtype()).collect();
        let mut op =
            Op::new(OpKind::Reduce, values(&[operands, inits].concat()), AlongAxes { axes: axes.to_vec() }.attrs());
        op.regions = vec![self.scalar_region(&dtypes, body)];
        self.many(op, &[], operands.len())
    }

    pub fn reducer_region(&self, reducer: Reducer, dtype: DType) -> Region {
        self.binary_region(dtype, |a, b| reducer.apply(a, b))
    }
}

impl<'b> Expr<'b> {
    pub fn reduce(self, reducer: Reducer, axes: &[usize]) -> Self {
        let kept = pick(&self.shape(), &other_axes(self.rank(), &[axes]));
        if axes.iter().all(|&axis| self.dim(axis).is(1)) {
            return self.reshape(&kept);
        }
        if kept.is_empty()
            && let Some(size) = self.reduce_sizes(reducer)
        {
            return size;
        }
        self.emit_reduce(reducer, axes)
    }

    /// A `reduce` op, even where a reshape or arithmetic on sizes would do.
    pub fn emit_reduce(self, reducer: Reducer, axes: &[usize]) -> Self {
        let init = reducer.identity(self.b, self.dtype());
        self.b.reduce_many(&[self], &[init], axes, |args| vec![reducer.apply(args[0], args[1])])[0]
    }

    /// Reduces a short list of sizes symbolically, since upstream refinement cannot fold `reduce`.
    fn reduce_sizes(self, reducer: Reducer) -> Option<Self> {
        self.facts().elements?;
        let elements = self.tracked_elements().filter(|elements| are_sizes(elements))?;
        let combine: fn(Dim, Dim) -> Dim = match (reducer, self.dtype() == DType::Bool) {
            (Reducer::Sum, false) => |a, b| a + b,
            (Reducer::Product, false) => |a, b| a * b,
            _ if elements.iter().any(|size| may_have_wrapped(size, self.dtype())) => return None,
            (Reducer::Max, _) | (Reducer::Or, true) => |a, b| a.greater(b),
            (Reducer::Min, _) | (Reducer::And, true) => |a, b| a.lesser(b),
            _ => return None,
        };
        let size = elements.into_iter().reduce(combine).filter(|size| !size.is_unknown())?;
        Some(self.b.size(&size, self.dtype()))
    }

    pub fn reduce_all(self, reducer: Reducer) -> Self {
        self.reduce(reducer, &(0..self.rank()).collect::<Vec<_>>())
    }

    /// Reduces, and keeps each of `axes` with size 1.
    pub fn reduce_keep(self, reducer: Reducer, axes: &[usize]) -> Self {
        let shape: Vec<Dim> =
            (0..self.rank()).map(|axis| if axes.contains(&axis) { Dim::ONE } else { self.dim(axis) }).collect();
        self.reduce(reducer, axes).reshape(&shape)
    }

    pub fn sum(self, axes: &[usize]) -> Self {
        self.reduce(Reducer::Sum, axes)
    }

    /// The index of the first element along `axis` than which no other is further in `direction`.
    /// NaNs are passed over.
    pub fn arg_extreme(self, axis: usize, direction: Direction, dtype: DType) -> Self {
        let reducer = if direction == Direction::Gt { Reducer::Max } else { Reducer::Min };
        let worst = reducer.identity(self.b, self.dtype());
        let candidates = if self.dtype().is_float() { self.replace_where(self.is_nan(), worst) } else { self };
        let operands = [candidates, self.b.iota(dtype, &self.shape(), axis)];
        self.b.reduce_many(&operands, &[worst, Reducer::Min.identity(self.b, dtype)], &[axis], |args| {
            let &[best, best_index, next, next_index] = args else { unreachable!("two tensors are reduced") };
            let keep = best.compare(direction, next) | (best.eq(next) & best_index.lt(next_index));
            vec![keep.select(best, next), keep.select(best_index, next_index)]
        })[1]
    }

    /// `window` has an entry for every axis.
    pub fn reduce_window(self, reducer: Reducer, window: &Window) -> Self {
        let init = reducer.identity(self.b, self.dtype());
        self.reduce_window_with(init, window, self.b.reducer_region(reducer, self.dtype()))
    }

    pub fn reduce_window_with(self, init: Self, window: &Window, body: Region) -> Self {
        let mut written = PoolWindow {
            sizes: window.sizes.clone(),
            strides: unless_all_ones(&window.strides),
            window_dilations: unless_all_ones(&window.dilations),
            ..PoolWindow::default()
        };
        let mut operand = self;
        match Padding::static_edges(&window.padding) {
            _ if window.padding.iter().all(|axis| *axis == Padding::NONE) => {}
            // IREE cannot compile a padded window over a dynamic shape.
            Some(padding) if self.ty().is_static() => written.padding = padding,
            _ => operand = self.pad(init, &window.padding),
        }
        let op = Op { regions: vec![body], ..Op::new(OpKind::ReduceWindow, values(&[operand, init]), written.attrs()) };
        self.b.many(op, &[], 1)[0]
    }

    /// The inclusive running reduction along `axis`.
    pub fn cumulative(self, axis: usize, init: Self, combine: impl Fn(Self, Self) -> Self) -> Self {
        /// Longer axes take the logarithmic scan, as the window costs the square of the length.
        const LONGEST_WINDOW: i64 = 256;
        let length = self.dim(axis);
        if let Some(length @ ..=LONGEST_WINDOW) = length.as_static() {
            if length <= 1 {
                return self;
            }
            let window = Window::along(self.rank(), axis, length, Padding::edges(length - 1, 0));
            let body = self.b.binary_region(self.dtype(), combine);
            return self.reduce_window_with(init, &window, body);
        }
        self.doubling_scan(axis, combine)
    }

    /// Each round combines an element with the one at twice the distance of the round before.
    fn doubling_scan(self, axis: usize, combine: impl Fn(Self, Self) -> Self) -> Self {
        let length = self.dim(axis);
        let positions = self.b.range(DType::I64, &length);
        let round = |[distance, partial]: [Self; 2]| {
            let earlier = partial.take(axis, positions - distance);
            let has_earlier = positions.ge(distance).along(&self.shape(), axis);
            [distance * 2, has_earlier.select(combine(earlier, partial), partial)]
        };
        let start = [self.b.int(DType::I64, 1), self];
        let [_, scanned] = self.b.while_loop(start, |[distance, _]| distance.lt(&length), round);
        scanned
    }

    pub fn cumsum(self, axis: usize) -> Self {
        self.cumulative(axis, self.like(0), |a, b| a + b)
    }
}
