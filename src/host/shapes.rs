//! Handing a size to the core of a split model, which can take one only as the shape of a tensor.

use super::call::{Kernel, kernel};
use crate::tensor::{DType, Tensor};

pub const KERNELS: &[Kernel] = &[kernel("SizeAsShape", |call| {
    let size = call.integers(0)?.get(call.int("index")? as usize).copied();
    let Some(size) = size.and_then(|size| u32::try_from(size).ok()) else {
        bail!(Unsupported, "a size that enters the core is negative or too large");
    };
    Ok(vec![Tensor::new(DType::I32, [size as usize, 0], vec![])?])
})];
