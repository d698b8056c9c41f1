//! When two descriptions of a value can both be true.

use crate::error::Result;
use crate::ir::{Dim, TensorType, Type};

/// Whether the element types agree, apart from scales and zero points.
pub fn same_element(a: &TensorType, b: &TensorType) -> bool {
    let baseline = |tensor: &TensorType| {
        tensor.quantization.as_ref().map(|q| (q.expressed, q.storage_min, q.storage_max, q.axis.is_some()))
    };
    a.dtype == b.dtype && baseline(a) == baseline(b)
}

pub fn require_same_element(constraint: u32, a: &TensorType, b: &TensorType) -> Result<()> {
    require!(constraint, same_element(a, b), "{a} and {b} must have the same element type");
    Ok(())
}

/// Whether two sizes may be equal.
pub fn may_equal(a: &Dim, b: &Dim) -> bool {
    a.meet(b).is_some()
}

/// Whether `size` may be a multiple of a positive `divisor`.
pub fn may_divide(size: &Dim, divisor: i64) -> bool {
    size.as_static().is_none_or(|size| size % divisor == 0)
}

/// Whether `a <= b` may hold.
pub fn may_fit(a: &Dim, b: &Dim) -> bool {
    a.as_static().zip(b.as_static()).is_none_or(|(a, b)| a <= b)
}

pub fn meet_shapes(a: &[Dim], b: &[Dim]) -> Option<Vec<Dim>> {
    if a.len() == b.len() { a.iter().zip(b).map(|(a, b)| a.meet(b)).collect() } else { None }
}

/// The shape that all of at least one tensor have.
pub fn common_shape(constraint: u32, tensors: &[&TensorType]) -> Result<Vec<Dim>> {
    tensors[1..].iter().try_fold(tensors[0].shape.clone(), |shape, tensor| {
        meet_shapes(&shape, &tensor.shape)
            .ok_or_else(|| error!(Invalid, "C{constraint}: shapes {shape:?} and {:?} must be equal", tensor.shape))
    })
}

/// `declared` with what `inferred` adds about its sizes; `None` if they contradict each other.
pub fn refine(declared: &Type, inferred: &Type) -> Option<Type> {
    match (declared, inferred) {
        (Type::Tensor(declared), Type::Tensor(inferred)) if same_element(declared, inferred) => {
            let shape = meet_shapes(&declared.shape, &inferred.shape)?;
            let mut bounds = Vec::new();
            for (size, bound) in shape.iter().zip(&declared.bounds) {
                if size.as_static().zip(*bound).is_some_and(|(size, bound)| size > bound) {
                    return None;
                }
                bounds.push(bound.filter(|_| !size.is_static()));
            }
            if bounds.iter().all(Option::is_none) {
                bounds.clear();
            }
            Some(TensorType { bounds, ..declared.with_shape(shape) }.into())
        }
        (Type::Unranked(element), ranked @ Type::Tensor(tensor))
        | (ranked @ Type::Tensor(tensor), Type::Unranked(element)) => {
            same_element(element, tensor).then(|| ranked.clone())
        }
        (Type::Tuple(declared), Type::Tuple(inferred)) => refine_all(declared, inferred).map(Type::Tuple),
        (Type::Future(declared), Type::Future(inferred)) => refine_all(declared, inferred).map(Type::Future),
        _ => (declared == inferred).then(|| declared.clone()),
    }
}

pub fn refine_all(declared: &[Type], inferred: &[Type]) -> Option<Vec<Type>> {
    if declared.len() != inferred.len() {
        return None;
    }
    declared.iter().zip(inferred).map(|(declared, inferred)| refine(declared, inferred)).collect()
}

/// What holds for a value that has either of two compatible types.
pub fn join(a: &Type, b: &Type) -> Type {
    match (a, b) {
        _ if a == b => a.clone(),
        (Type::Tensor(a), Type::Tensor(b)) => {
            let shape = a.shape.iter().zip(&b.shape).map(|(a, b)| if a == b { a.clone() } else { Dim::Unknown });
            a.with_shape(shape.collect::<Vec<_>>()).into()
        }
        (Type::Tuple(a), Type::Tuple(b)) => Type::Tuple(a.iter().zip(b).map(|(a, b)| join(a, b)).collect()),
        (_, Type::Unranked(_)) => b.clone(),
        _ => a.clone(),
    }
}
