//! Pooling and its gradients.

use super::{Expr, Geometry, Padding, Reducer, SliceRange, Window, values};
use crate::error::Result;
use crate::ir::views::PoolWindow;
use crate::ir::{Dim, Op, OpKind};
use crate::tensor::DType;

/// Each window's first maximum, and the element of another tensor at the same place.
pub struct AtMaximum<'b> {
    pub maximum: Expr<'b>,
    pub payload: Expr<'b>,
}

impl Geometry {
    pub fn max_pool<'b>(&self, x: Expr<'b>) -> Expr<'b> {
        self.pool(x, Reducer::Max)
    }

    /// Padding does not count towards a mean.
    pub fn average_pool<'b>(&self, x: Expr<'b>) -> Expr<'b> {
        self.pool(x, Reducer::Sum) / self.members(x)
    }

    fn pool<'b>(&self, x: Expr<'b>, reducer: Reducer) -> Expr<'b> {
        x.reduce_window(reducer, &self.window).assume_shape(&self.output)
    }

    /// How many real elements each window holds, in the type of `like`.
    fn members<'b>(&self, like: Expr<'b>) -> Expr<'b> {
        let Window { sizes, strides, padding, .. } = &self.window;
        let rank = self.input.len();
        let along = |axis: usize| {
            if padding[axis] == Padding::NONE {
                return like.like(sizes[axis]);
            }
            let starts = like.b.range(DType::I32, &self.output[axis]) * strides[axis] - &padding[axis].low;
            let count = ((starts + sizes[axis]).min(&self.input[axis]) - starts.max(0)).convert(like.dtype());
            count.reshape_axes(1..1, &vec![Dim::ONE; rank - 1 - axis])
        };
        (0..rank).map(along).fold(like.like(1), |count, along| count * along)
    }

    /// Each element gets its share of the gradient of each window that holds it.
    pub fn average_pool_gradient<'b>(&self, gradient: Expr<'b>) -> Expr<'b> {
        let rank = self.input.len();
        let spread: Vec<Padding> = (0..rank).map(|axis| self.transposed_padding(axis)).collect();
        let window = Window { strides: vec![1; rank], padding: vec![Padding::NONE; rank], ..self.window.clone() };
        let shares = gradient / self.members(gradient);
        shares.pad(0, &spread).reduce_window(Reducer::Sum, &window).assume_shape(&self.input)
    }

    /// Each window's gradient goes to its first maximum in `x`.
    pub fn max_pool_gradient<'b>(&self, x: Expr<'b>, gradient: Expr<'b>) -> Expr<'b> {
        let Window { sizes, strides, padding, .. } = self.window.clone();
        let scatter = |operand: Expr<'b>, padding| {
            let window = PoolWindow { sizes, strides, padding, ..PoolWindow::default() };
            let mut op =
                Op::new(OpKind::SelectAndScatter, values(&[operand, gradient, gradient.like(0)]), window.attrs());
            op.regions = vec![
                x.b.binary_region(x.dtype(), |earlier, later| earlier.ge(later)),
                x.b.reducer_region(Reducer::Sum, x.dtype()),
            ];
            x.b.many(op, &[], 1)[0]
        };
        if let Some(edges) = Padding::static_edges(&padding) {
            return scatter(x, edges);
        }
        let padded = x.pad(Reducer::Max.identity(x.b, x.dtype()), &padding);
        let inside: Vec<SliceRange> =
            padding.iter().zip(x.shape()).map(|(edges, size)| SliceRange::new(&edges.low, size)).collect();
        scatter(padded, vec![]).slice(&inside)
    }

    /// For each place in the window, whether it passes over a real element, and not over padding.
    pub fn taps_inside<'b>(&self, x: Expr<'b>) -> Result<Vec<Expr<'b>>> {
        self.taps(x.b.full(DType::Bool, &x.shape(), 1.0), 0)
    }

    /// `payload` has the shape of `x`.
    pub fn at_maximum<'b>(&self, x: Expr<'b>, payload: Expr<'b>) -> Result<AtMaximum<'b>> {
        let inside = self.taps_inside(x)?;
        let candidates = self.taps(x, 0)?;
        let payloads = self.taps(payload, 0)?;
        // A window has at least one place.
        let mut best = AtMaximum { maximum: candidates[0], payload: payloads[0] };
        let mut is_found = inside[0];
        for place in 1..candidates.len() {
            let wins = inside[place] & (!is_found | candidates[place].gt(best.maximum));
            best.maximum = wins.select(candidates[place], best.maximum);
            best.payload = wins.select(payloads[place], best.payload);
            is_found = is_found | inside[place];
        }
        Ok(best)
    }
}
