//! What an operation demands of its operands, for callers that differ in what becomes of a check at run time.

use super::{Builder, Direction, Expr};
use crate::error::Result;
use crate::ir::Dim;
use crate::tensor::DType;

pub trait Checks<'b>: Copy {
    fn builder(self) -> &'b Builder;

    /// Every element of `holds` must be true at run time. `what` names the fault.
    fn check(self, holds: Expr<'b>, what: &str);

    /// Checks that `indices` lie in `0..limit`.
    fn check_range(self, indices: Expr<'b>, limit: &Dim) {
        let wide = indices.convert(DType::I64);
        self.check(wide.ge(0) & wide.lt(limit), "an index is out of range");
    }

    /// Fails if `a < b` is known now, and otherwise checks it at run time.
    fn require_at_least(self, a: &Dim, b: &Dim, what: &str) -> Result<()> {
        match a.at_least(b) {
            Some(true) => {}
            Some(false) => bail!(Invalid, "{what} ({a} against {b})"),
            None => check_sizes(self, a, Direction::Ge, b, what),
        }
        Ok(())
    }

    /// Fails if `a != b` is known now, and otherwise checks it at run time.
    fn require_equal(self, a: &Dim, b: &Dim, what: &str) -> Result<()> {
        match a.equals(b) {
            Some(true) => {}
            Some(false) => bail!(Invalid, "{what} ({a} against {b})"),
            None => check_sizes(self, a, Direction::Eq, b, what),
        }
        Ok(())
    }

    /// [`Checks::require_equal`] for each axis of two shapes.
    fn require_shape(self, own: &[Dim], wanted: &[Dim], what: &str) -> Result<()> {
        let may_fit = own.len() == wanted.len() && own.iter().zip(wanted).all(|(a, b)| a.equals(b) != Some(false));
        ensure!(may_fit, "{what} ({own:?} against {wanted:?})");
        own.iter().zip(wanted).try_for_each(|(a, b)| self.require_equal(a, b, what))
    }

    /// An integer that must not be negative, in a form that says so.
    fn as_size(self, size: &Dim) -> Result<Dim> {
        self.require_at_least(size, &Dim::ZERO, "a size is negative")?;
        Ok(if size.depends_on_values() { size.greater(0) } else { size.clone() })
    }
}

fn check_sizes<'b>(checks: impl Checks<'b>, left: &Dim, direction: Direction, right: &Dim, what: &str) {
    let b = checks.builder();
    if b.can_compute(left) && b.can_compute(right) {
        let [left, right] = [left, right].map(|size| b.size(size, DType::I64));
        checks.check(left.compare(direction, right), what);
    }
}
