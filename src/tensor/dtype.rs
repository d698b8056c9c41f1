//! Element types.

use std::fmt;

/// What an element type's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

macro_rules! dtypes {
    ($($variant:ident $name:literal $mlir:literal $class:ident $bits:literal;)*) => {
        /// The type of a tensor's elements.
        ///
        /// Types under eight bits take one byte an element; signed integers are sign-extended to it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = $name] $variant,)*
            /// Byte strings of any length. See [`crate::Tensor::from_strings`].
            String,
        }

        impl DType {
            /// StableHLO's types, which are all but [`DType::String`].
            pub(crate) const ALL: &[DType] = &[$(Self::$variant,)*];

            /// The name that TensorFlow's Python API, or else `ml_dtypes`, uses.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* Self::String => "string" }
            }

            /// The type that has this [`DType::name`].
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* "string" => Some(Self::String), _ => None }
            }

            pub(crate) fn mlir_name(self) -> &'static str {
                match self { $(Self::$variant => $mlir,)* Self::String => "!tfinspect.string" }
            }

            /// The engines move and compare the ids of strings as unsigned integers.
            pub(crate) fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class,)* Self::String => Class::Unsigned }
            }

            pub(crate) fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits,)* Self::String => 32 }
            }
        }
    };
}

dtypes! {
    Bool "bool" "i1" Bool 1;
    I2 "int2" "i2" Signed 2;
    I4 "int4" "i4" Signed 4;
    I8 "int8" "i8" Signed 8;
    I16 "int16" "i16" Signed 16;
    I32 "int32" "i32" Signed 32;
    I64 "int64" "i64" Signed 64;
    Index "index" "index" Signed 64;
    U2 "uint2" "ui2" Unsigned 2;
    U4 "uint4" "ui4" Unsigned 4;
    U8 "uint8" "ui8" Unsigned 8;
    U16 "uint16" "ui16" Unsigned 16;
    U32 "uint32" "ui32" Unsigned 32;
    U64 "uint64" "ui64" Unsigned 64;
    F4E2M1FN "float4_e2m1fn" "f4E2M1FN" Float 4;
    F6E2M3FN "float6_e2m3fn" "f6E2M3FN" Float 6;
    F6E3M2FN "float6_e3m2fn" "f6E3M2FN" Float 6;
    F8E3M4 "float8_e3m4" "f8E3M4" Float 8;
    F8E4M3 "float8_e4m3" "f8E4M3" Float 8;
    F8E4M3FN "float8_e4m3fn" "f8E4M3FN" Float 8;
    F8E4M3FNUZ "float8_e4m3fnuz" "f8E4M3FNUZ" Float 8;
    F8E4M3B11FNUZ "float8_e4m3b11fnuz" "f8E4M3B11FNUZ" Float 8;
    F8E5M2 "float8_e5m2" "f8E5M2" Float 8;
    F8E5M2FNUZ "float8_e5m2fnuz" "f8E5M2FNUZ" Float 8;
    F8E8M0FNU "float8_e8m0fnu" "f8E8M0FNU" Float 8;
    BF16 "bfloat16" "bf16" Float 16;
    F16 "float16" "f16" Float 16;
    TF32 "tfloat32" "tf32" Float 19;
    F32 "float32" "f32" Float 32;
    F64 "float64" "f64" Float 64;
    C64 "complex64" "complex<f32>" Complex 64;
    C128 "complex128" "complex<f64>" Complex 128;
    F8E5M3FNU "float8_e5m3fnu" "f8E5M3FNU" Float 8;
    C32 "complex32" "complex<f16>" Complex 32;
    BC32 "bcomplex32" "complex<bf16>" Complex 32;
}

impl DType {
    /// Bytes that one element takes in a tensor.
    pub fn size(self) -> usize {
        self.bits().div_ceil(8).next_power_of_two() as usize
    }

    /// Signed or unsigned; neither `bool` nor the id of a string is an integer.
    pub(crate) fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned) && self != Self::String
    }

    pub(crate) fn is_signed(self) -> bool {
        self.class() == Class::Signed
    }

    pub(crate) fn is_unsigned(self) -> bool {
        self.class() == Class::Unsigned
    }

    pub(crate) fn is_float(self) -> bool {
        self.class() == Class::Float
    }

    /// Whether it is a float or a complex number, and so can have a gradient.
    pub(crate) fn is_inexact(self) -> bool {
        self.is_float() || self.is_complex()
    }

    pub(crate) fn is_complex(self) -> bool {
        self.class() == Class::Complex
    }

    /// The type of a complex number's parts; any other type is its own.
    pub(crate) fn real(self) -> DType {
        match self {
            Self::C32 => Self::F16,
            Self::BC32 => Self::BF16,
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }

    /// The complex type whose parts have this type.
    pub(crate) fn complex(self) -> Option<DType> {
        match self {
            Self::F16 => Some(Self::C32),
            Self::BF16 => Some(Self::BC32),
            Self::F32 => Some(Self::C64),
            Self::F64 => Some(Self::C128),
            _ => None,
        }
    }

    pub(crate) fn integer(signed: bool, bits: u32) -> Option<DType> {
        let class = if signed { Class::Signed } else { Class::Unsigned };
        Self::ALL.iter().copied().find(|dtype| dtype.class() == class && dtype.bits() == bits)
    }

    /// The least and greatest value of an integer or `bool` type.
    pub(crate) fn int_range(self) -> (i128, i128) {
        let bits = self.bits().min(64);
        if self.is_signed() { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
