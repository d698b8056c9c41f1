//! Which rule serves which op.

use super::step::{Step, no_derivative};
use super::{convolution, elementwise, indexing, layout, linear, reductions};
use crate::error::Result;
use crate::ir::OpKind::*;
use crate::ir::builder::Expr;

/// The gradient of the operand at `position`.
pub fn gradient<'b>(step: &Step<'_, 'b>, position: usize) -> Result<Expr<'b>> {
    let reducer = || reductions::reducer_of(step.op).ok_or_else(|| no_derivative(step.op));
    match step.op.kind {
        Dot | DotGeneral => Ok(linear::dot(step, position)),
        Cholesky => Ok(linear::cholesky(step)),
        TriangularSolve => Ok(linear::triangular_solve(step, position)),
        Fft => Ok(linear::fourier(step)),
        Convolution | DynamicConv => convolution::gradient(step, position),
        DynamicUpdateSlice => indexing::update_slice(step, position),
        Scatter => indexing::scatter(step, position),
        Reduce => Ok(reductions::reduce(step, reducer()?)),
        ReduceWindow => Ok(reductions::reduce_window(step, reducer()?)),
        SelectAndScatter => reductions::select_and_scatter(step, position),
        _ if step.op.is_elementwise() => elementwise::gradient(step, position),
        _ => layout::gradient(step, position),
    }
}
