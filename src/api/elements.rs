//! Tensors from and to slices of Rust's own types.

use crate::error::Result;
use crate::tensor::{DType, Tensor};

mod sealed {
    pub trait Sealed: Sized {
        fn to_bytes(values: &[Self]) -> Vec<u8>;
        fn from_bytes(bytes: &[u8]) -> Vec<Self>;
    }
}

/// A Rust type that is one of the [`DType`]s. For the others, use [`Tensor::new`] and [`Tensor::as_bytes`].
pub trait Element: sealed::Sealed {
    /// Which one it is.
    const DTYPE: DType;
}

macro_rules! numbers {
    ($($type:ident $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Sealed for $type {
            fn to_bytes(values: &[Self]) -> Vec<u8> {
                bytemuck::cast_slice(values).to_vec()
            }

            fn from_bytes(bytes: &[u8]) -> Vec<Self> {
                bytemuck::pod_collect_to_vec(bytes)
            }
        }
    )*};
}

numbers!(f32 F32, f64 F64, i8 I8, i16 I16, i32 I32, i64 I64, u8 U8, u16 U16, u32 U32, u64 U64);

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::Sealed for bool {
    fn to_bytes(values: &[Self]) -> Vec<u8> {
        values.iter().map(|&value| u8::from(value)).collect()
    }

    fn from_bytes(bytes: &[u8]) -> Vec<Self> {
        bytes.iter().map(|&byte| byte != 0).collect()
    }
}

impl Tensor {
    /// Copies `values`, in row-major order, into a tensor of this shape.
    pub fn from_slice<T: Element>(shape: impl Into<Vec<usize>>, values: &[T]) -> Result<Self> {
        Self::new(T::DTYPE, shape, T::to_bytes(values))
    }

    /// Copies the elements out, in row-major order. `T` must be the tensor's own type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        if self.dtype() != T::DTYPE {
            bail!(Usage, "the tensor holds {}, not {}", self.dtype(), T::DTYPE);
        }
        Ok(T::from_bytes(self.as_bytes()))
    }
}
