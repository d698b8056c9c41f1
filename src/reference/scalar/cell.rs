//! Widening elements, and rounding or wrapping them back exactly once.

use num_complex::Complex64;

use crate::error::Result;
use crate::tensor::strided::Canvas;
use crate::tensor::{Class, DType, FloatFormat, Tensor};

/// An integer or boolean as its value; a real or complex number as the bits of two `f64`s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell(pub i128);

impl Cell {
    #[inline(always)]
    pub fn real(self) -> f64 {
        f64::from_bits(self.0 as u64)
    }

    #[inline(always)]
    pub fn complex(self) -> Complex64 {
        Complex64::new(self.real(), f64::from_bits((self.0 >> 64) as u64))
    }

    #[inline(always)]
    pub fn is_true(self) -> bool {
        self.0 != 0
    }
}

impl From<f64> for Cell {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(value.to_bits().into())
    }
}

impl From<Complex64> for Cell {
    #[inline(always)]
    fn from(value: Complex64) -> Self {
        Self(i128::from(value.re.to_bits()) | i128::from(value.im.to_bits()) << 64)
    }
}

impl From<bool> for Cell {
    #[inline(always)]
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

/// Converts between one element type's bits and cells.
#[derive(Clone, Copy)]
pub struct Codec {
    pub dtype: DType,
    pub class: Class,
    pub bits: u32,
    size: usize,
    format: FloatFormat,
}

impl Codec {
    pub fn of(dtype: DType) -> Self {
        Self { dtype, class: dtype.class(), bits: dtype.bits(), size: dtype.size(), format: FloatFormat::of(dtype) }
    }

    /// Bits beyond the type's own are ignored.
    #[inline(always)]
    pub fn decode(&self, bits: u128) -> Cell {
        let single = |bits: u128| f64::from(f32::from_bits(bits as u32));
        let unused = i128::BITS - self.bits;
        match (self.dtype, self.class) {
            (DType::F32, _) => single(bits).into(),
            (DType::C64, _) => Complex64::new(single(bits), single(bits >> 32)).into(),
            (DType::C32 | DType::BC32, _) => {
                let [re, im] = [bits, bits >> 16].map(|part| self.format.decode((part as u16).into()));
                Complex64::new(re, im).into()
            }
            (DType::F64, _) | (_, Class::Bool | Class::Unsigned | Class::Complex) => {
                Cell((bits << unused >> unused) as i128)
            }
            (_, Class::Signed) => Cell((bits as i128) << unused >> unused),
            (_, Class::Float) => self.format.decode(bits as u64).into(),
        }
    }

    /// A signed integer is sign-extended.
    #[inline(always)]
    pub fn encode(&self, cell: Cell) -> u128 {
        let single = |value: f64| u128::from((value as f32).to_bits());
        match (self.dtype, self.class) {
            (DType::F32, _) => single(cell.real()),
            (DType::C64, _) => single(cell.real()) | single(cell.complex().im) << 32,
            (DType::C32 | DType::BC32, _) => {
                (self.format.encode(cell.real()) | self.format.encode(cell.complex().im) << 16).into()
            }
            (DType::F64, _) | (_, Class::Bool | Class::Signed | Class::Unsigned | Class::Complex) => {
                self.decode(cell.0 as u128).0 as u128
            }
            (_, Class::Float) => self.format.encode(cell.real()).into(),
        }
    }

    /// The nearest value that the type holds, or for an integer the one that it wraps to.
    #[inline(always)]
    pub fn round(&self, cell: Cell) -> Cell {
        self.decode(self.encode(cell))
    }

    #[inline(always)]
    pub fn load(&self, data: &[u8], index: usize) -> Cell {
        self.decode(match self.size {
            1 => data[index].into(),
            2 => u16::from_le_bytes(data.as_chunks().0[index]).into(),
            4 => u32::from_le_bytes(data.as_chunks().0[index]).into(),
            8 => u64::from_le_bytes(data.as_chunks().0[index]).into(),
            _ => u128::from_le_bytes(data.as_chunks().0[index]),
        })
    }

    #[inline(always)]
    pub fn store(&self, data: &mut [u8], index: usize, cell: Cell) {
        let bits = self.encode(cell);
        match self.size {
            1 => data[index] = bits as u8,
            2 => data.as_chunks_mut().0[index] = (bits as u16).to_le_bytes(),
            4 => data.as_chunks_mut().0[index] = (bits as u32).to_le_bytes(),
            8 => data.as_chunks_mut().0[index] = (bits as u64).to_le_bytes(),
            _ => data.as_chunks_mut().0[index] = bits.to_le_bytes(),
        }
    }
}

/// Reads a tensor's elements where they are, aligned or not.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    codec: Codec,
    data: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(tensor: &'a Tensor) -> Self {
        Self { codec: Codec::of(tensor.dtype()), data: tensor.as_bytes() }
    }

    pub fn all(tensors: &'a [Tensor]) -> Vec<Self> {
        tensors.iter().map(Self::new).collect()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Cell {
        self.codec.load(self.data, index)
    }
}

/// A result whose elements are set one by one.
pub struct Writer {
    codec: Codec,
    canvas: Canvas,
}

impl Writer {
    pub fn new(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self { codec: Codec::of(dtype), canvas: Canvas::new(dtype, shape)? })
    }

    /// Starts from a tensor's elements.
    pub fn over(tensor: Tensor) -> Result<Self> {
        Ok(Self { codec: Codec::of(tensor.dtype()), canvas: Canvas::over(tensor)? })
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Cell {
        self.codec.load(&self.canvas.bytes, index)
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, cell: Cell) {
        self.codec.store(&mut self.canvas.bytes, index, cell);
    }

    pub fn finish(self) -> Tensor {
        self.canvas.finish()
    }
}

/// The tensor whose element at each row-major index is `element(index)`.
pub fn collect(dtype: DType, shape: &[usize], element: &mut dyn FnMut(usize) -> Cell) -> Result<Tensor> {
    let mut result = Writer::new(dtype, shape)?;
    for index in 0..shape.iter().product() {
        result.set(index, element(index));
    }
    Ok(result.finish())
}
