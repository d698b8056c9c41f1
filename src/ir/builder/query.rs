//! What a lowering can ask about a value: its type, and what is known of its elements.

use super::{Expr, Facts, Origin, fold};
use crate::error::Result;
use crate::ir::axes::resolve_axis;
use crate::ir::{Dim, TensorType, Type};
use crate::tensor::{DType, Tensor};

impl<'b> Expr<'b> {
    fn with_type<T>(self, read: impl FnOnce(&TensorType) -> T) -> T {
        if let Type::Tensor(tensor) = &self.b.state.borrow().types[self.value.index()] {
            return read(tensor);
        }
        self.b.fail(error!(Invalid, "expected a ranked tensor, found {}", self.b.ty(self.value))).with_type(read)
    }

    pub(super) fn facts(self) -> Facts {
        self.b.state.borrow().facts[self.value.index()].clone()
    }

    pub fn ty(self) -> TensorType {
        self.with_type(TensorType::clone)
    }

    pub fn dtype(self) -> DType {
        self.with_type(|ty| ty.dtype)
    }

    pub fn shape(self) -> Vec<Dim> {
        self.with_type(|ty| ty.shape.clone())
    }

    pub fn rank(self) -> usize {
        self.with_type(TensorType::rank)
    }

    /// The size along `axis`. An axis that the tensor lacks fails the builder.
    pub fn dim(self, axis: usize) -> Dim {
        self.with_type(|ty| ty.shape.get(axis).cloned()).unwrap_or_else(|| {
            self.b.fail(error!(Invalid, "{} has no axis {axis}", self.ty()));
            Dim::ONE
        })
    }

    /// The shape of a tensor that must have rank `N`.
    pub fn dims<const N: usize>(self) -> Result<[Dim; N]> {
        self.shape().try_into().map_err(|_| error!(Invalid, "expected rank {N}, found {}", self.ty()))
    }

    /// The number of elements.
    pub fn count(self) -> Dim {
        self.with_type(|ty| Dim::product(&ty.shape))
    }

    /// Resolves an axis that may count from the end.
    pub fn axis(self, axis: i64) -> Result<usize> {
        resolve_axis(axis, self.rank())
    }

    /// The value, if it is known now.
    pub fn as_constant(self) -> Option<Tensor> {
        self.facts().constant.filter(|known| !known.is_splat() || known.count() <= fold::MOST_KNOWN)?.expand().ok()
    }

    /// The one value that all elements are known to have.
    pub fn as_splat(self) -> Option<Tensor> {
        match self.facts() {
            Facts { constant: Some(known), .. } => (known.data.len() == 1).then(|| known.data.element(0)),
            Facts { origin: Some(Origin::Broadcast(source, _)), .. } => self.b.expr(source).as_splat(),
            _ => None,
        }
    }

    /// The one integer that all elements are known to be.
    pub fn as_repeated_size(self) -> Option<Dim> {
        if let Some(Origin::Broadcast(source, _)) = self.facts().origin {
            return self.b.expr(source).as_repeated_size();
        }
        let sizes = self.to_dims().ok()?;
        sizes.iter().all(|size| *size == sizes[0]).then(|| sizes.first().cloned().unwrap_or(Dim::ZERO))
    }

    /// The length, if this is known to be the vector `0, 1, 2, ..`.
    pub fn as_range(self) -> Option<Dim> {
        let is_counting =
            |known: Tensor| known.shape().len() == 1 && known.to_ints().into_iter().eq(0..known.len() as i64);
        (matches!(self.facts().origin, Some(Origin::Range)) || self.as_constant().is_some_and(is_counting))
            .then(|| self.dim(0))
    }

    /// The value of a scalar that is an integer, or a float that is known to hold one.
    pub fn as_whole_number(self) -> Option<Dim> {
        match (self.facts().origin, self.as_constant()) {
            _ if self.dtype().is_integer() => self.to_dim().ok(),
            (Some(Origin::Whole(source)), _) => self.b.expr(source).to_dim().ok(),
            (_, Some(known)) => {
                Some(*known.to_floats().first()?).filter(|x| x.fract() == 0.0).map(|x| Dim::Static(x as i64))
            }
            _ => None,
        }
    }

    /// This value, with its dynamic sizes described as `shape`, which the caller knows to be a simpler form.
    pub fn assume_shape(self, shape: &[Dim]) -> Self {
        if let Type::Tensor(tensor) = &mut self.b.state.borrow_mut().types[self.value.index()] {
            let dynamic = tensor
                .shape
                .iter_mut()
                .zip(shape)
                .filter(|(own, simpler)| !own.is_static() && matches!(simpler, Dim::Symbolic(_)));
            dynamic.for_each(|(own, simpler)| *own = simpler.clone());
        }
        self
    }

    /// If this is `other + x`, that `x`.
    pub fn addend_beside(self, other: Self) -> Option<Self> {
        match self.facts().origin? {
            Origin::Sum(a, x) | Origin::Sum(x, a) if a == other.value => Some(self.b.expr(x)),
            _ => None,
        }
    }

    /// The value of a constant with one element.
    pub fn as_int(self) -> Option<i64> {
        self.as_constant().filter(|known| known.len() == 1).map(|known| known.to_ints()[0])
    }
}
