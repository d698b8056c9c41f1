//! Dense tensors over shared bytes, and the files that hold them.

mod dtype;
pub(crate) mod files;
mod float;
pub(crate) mod strided;
mod strings;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use bytes::Bytes;
use num_complex::Complex64;

pub use dtype::{Class, DType};
pub use float::FloatFormat;
pub use strings::{StringList, StringTable, digest_of_strings, quoted};

use crate::error::Result;
use crate::limits::MAX_TENSOR_BYTES;

/// A dense array in row-major order. Cloning shares its bytes.
///
/// Two tensors are equal when their types, shapes and bits are.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    /// Little-endian, and not aligned when it is a slice of a mapped file.
    data: Bytes,
    /// The elements of a tensor of strings, unless it is inside an engine, where `data` has their ids.
    strings: Option<Arc<StringList>>,
}

struct VecOwner<T>(Vec<T>);

impl<T: Pod> AsRef<[u8]> for VecOwner<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// The number of elements of a shape, or `None` if it overflows.
pub(crate) fn element_count(shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) { Some(0) } else { shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size)) }
}

/// The bytes that a tensor would take, if that is within the limits.
pub(crate) fn checked_size(dtype: DType, shape: &[usize]) -> Result<usize> {
    // Strides are products of dimensions, so they must not overflow even when some dimension is 0.
    let spanned = shape.iter().try_fold(dtype.size(), |bytes, &size| bytes.checked_mul(size.max(1)));
    match spanned.filter(|&bytes| isize::try_from(bytes).is_ok()) {
        Some(_) if shape.contains(&0) => Ok(0),
        Some(bytes) if bytes <= MAX_TENSOR_BYTES => Ok(bytes),
        _ => bail!(Limit, "a {dtype} tensor of shape {shape:?} is over the limit of {} GiB", MAX_TENSOR_BYTES >> 30),
    }
}

/// An empty vector with room for `count` items, or an error if the system refuses that much memory.
pub(crate) fn with_room<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    match items.try_reserve_exact(count) {
        Ok(()) => Ok(items),
        Err(_) => bail!(Limit, "out of memory: {} MiB more are needed", count.saturating_mul(size_of::<T>()) >> 20),
    }
}

/// `count` copies of `value`, or an error if the system refuses that much memory.
pub(crate) fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut items = with_room(count)?;
    items.resize(count, value);
    Ok(items)
}

impl Tensor {
    /// Wraps little-endian, row-major bytes without copying them.
    pub fn new(dtype: DType, shape: impl Into<Vec<usize>>, data: impl Into<Bytes>) -> Result<Self> {
        let shape = shape.into();
        let data = data.into();
        let needed = element_count(&shape).and_then(|count| count.checked_mul(dtype.size()));
        ensure!(needed == Some(data.len()), "{} bytes do not make a {dtype} tensor of shape {shape:?}", data.len());
        Ok(Self { dtype, shape, data, strings: None })
    }

    /// Like [`Tensor::new`], for a file's bytes, in which a narrow element's unused bits may hold anything.
    pub(crate) fn from_stored(dtype: DType, shape: impl Into<Vec<usize>>, data: impl Into<Bytes>) -> Result<Self> {
        let tensor = Self::new(dtype, shape, data)?;
        if dtype.bits() >= 8 {
            return Ok(tensor);
        }
        let unused = 8 - dtype.bits();
        let tidy = |&byte: &u8| match dtype.class() {
            Class::Bool => u8::from(byte != 0),
            Class::Signed => ((byte << unused) as i8 >> unused) as u8,
            _ => byte << unused >> unused,
        };
        Ok(Self { data: tensor.data.iter().map(tidy).collect(), ..tensor })
    }

    /// The same values from bytes that were big-endian.
    pub(crate) fn byte_swapped(&self) -> Self {
        let mut data = self.data.to_vec();
        data.chunks_exact_mut(self.dtype.real().size()).for_each(<[u8]>::reverse);
        Self { data: data.into(), ..self.clone() }
    }

    /// Takes over `values`, which must be the bytes of exactly that many elements.
    pub(crate) fn from_pods<T: Pod + Send>(dtype: DType, shape: impl Into<Vec<usize>>, values: Vec<T>) -> Self {
        let shape = shape.into();
        let data = Bytes::from_owner(VecOwner(values));
        assert_eq!(element_count(&shape).map(|count| count * dtype.size()), Some(data.len()), "{dtype} {shape:?}");
        Self { dtype, shape, data, strings: None }
    }

    /// Makes a tensor of any type from integers, wrapping or rounding each.
    pub(crate) fn from_ints(dtype: DType, shape: impl Into<Vec<usize>>, values: &[i64]) -> Self {
        let unused = 64 - dtype.bits().min(64);
        let wrap = |&value: &i64| match dtype.class() {
            Class::Bool => u64::from(value != 0),
            Class::Signed => (value << unused >> unused) as u64,
            _ => (value as u64) << unused >> unused,
        };
        match dtype.class() {
            Class::Float | Class::Complex => {
                Self::from_floats(dtype, shape, &values.iter().map(|&value| value as f64).collect::<Vec<_>>())
            }
            _ => Self::from_words(dtype, shape.into(), values.iter().map(wrap)),
        }
    }

    /// Makes a tensor of any type from real numbers, rounding or truncating each.
    pub(crate) fn from_floats(dtype: DType, shape: impl Into<Vec<usize>>, values: &[f64]) -> Self {
        let format = FloatFormat::of(dtype);
        match dtype {
            DType::F32 => Self::from_pods(dtype, shape, values.iter().map(|&x| x as f32).collect()),
            DType::F64 => Self::from_pods(dtype, shape, values.to_vec()),
            DType::C64 => Self::from_pods(dtype, shape, values.iter().map(|&x| [x as f32, 0.0]).collect()),
            DType::C128 => Self::from_pods(dtype, shape, values.iter().map(|&x| [x, 0.0]).collect()),
            // A narrow complex number has its real part in the low half of its word.
            _ if dtype.real().is_float() => {
                Self::from_words(dtype, shape.into(), values.iter().map(|&x| format.encode(x)))
            }
            _ => Self::from_ints(dtype, shape, &values.iter().map(|&x| x as i64).collect::<Vec<_>>()),
        }
    }

    fn from_words(dtype: DType, shape: Vec<usize>, words: impl Iterator<Item = u64>) -> Self {
        match dtype.size() {
            1 => Self::from_pods(dtype, shape, words.map(|word| word as u8).collect()),
            2 => Self::from_pods(dtype, shape, words.map(|word| word as u16).collect()),
            4 => Self::from_pods(dtype, shape, words.map(|word| word as u32).collect()),
            _ => Self::from_pods(dtype, shape, words.collect()),
        }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.data.len() / self.dtype.size()
    }

    /// Whether some dimension is 0.
    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    /// The elements, little-endian and in row-major order. For strings, use [`Tensor::to_strings`].
    pub fn as_bytes(&self) -> &[u8] {
        &self.data
    }

    pub(crate) fn data(&self) -> &Bytes {
        &self.data
    }

    /// The same bytes under another shape with as many elements.
    pub(crate) fn reshaped(&self, shape: impl Into<Vec<usize>>) -> Result<Self> {
        Ok(Self { strings: self.strings.clone(), ..Self::new(self.dtype, shape, self.data.clone())? })
    }

    /// The element at a row-major index, as a scalar.
    pub(crate) fn element(&self, index: usize) -> Self {
        self.part(index..index + 1, Vec::new())
    }

    /// Some positions along the first axis.
    pub(crate) fn rows(&self, rows: Range<usize>) -> Self {
        let width: usize = self.shape[1..].iter().product();
        self.part(rows.start * width..rows.end * width, [&[rows.len()], &self.shape[1..]].concat())
    }

    fn part(&self, elements: Range<usize>, shape: Vec<usize>) -> Self {
        let size = self.dtype.size();
        let strings = self.strings.as_ref().map(|strings| Arc::new(strings.part(elements.clone())));
        Self { dtype: self.dtype, shape, data: self.data.slice(elements.start * size..elements.end * size), strings }
    }

    /// A tensor of this shape, with the elements of one part after another.
    pub(crate) fn joined<'a>(
        dtype: DType,
        shape: impl Into<Vec<usize>>,
        parts: impl IntoIterator<Item = &'a Tensor>,
    ) -> Result<Self> {
        let shape = shape.into();
        let mut bytes = with_room(checked_size(dtype, &shape)?)?;
        let mut strings = StringList::default();
        for part in parts {
            ensure!(part.dtype == dtype, "a part is {}, not {dtype}", part.dtype);
            match dtype {
                DType::String => part.string_list()?.iter().try_for_each(|string| strings.push(string))?,
                _ => bytes.extend_from_slice(&part.data),
            }
        }
        if dtype == DType::String { strings.into_tensor(shape) } else { Self::new(dtype, shape, bytes) }
    }

    /// The bytes as `T`s: borrowed where they are aligned, else copied.
    pub(crate) fn pods<T: Pod>(&self) -> Cow<'_, [T]> {
        match bytemuck::try_cast_slice(&self.data) {
            Ok(aligned) => Cow::Borrowed(aligned),
            Err(_) => Cow::Owned(bytemuck::pod_collect_to_vec(&self.data)),
        }
    }

    /// Each element's bits, or its real part's, zero-extended.
    fn words(&self) -> impl Iterator<Item = u64> {
        debug_assert!(self.strings.is_none(), "strings are read as numbers");
        let width = self.dtype.real().size();
        self.data.chunks_exact(self.dtype.size()).map(move |element| {
            let mut word = [0; 8];
            word[..width].copy_from_slice(&element[..width]);
            u64::from_le_bytes(word)
        })
    }

    /// The elements as integers: floats are truncated, and `u64` wraps.
    pub(crate) fn to_ints(&self) -> Vec<i64> {
        let unused = 64 - self.dtype.bits().min(64);
        match self.dtype.class() {
            Class::Float | Class::Complex => self.to_floats().into_iter().map(|x| x as i64).collect(),
            Class::Signed => self.words().map(|word| (word as i64) << unused >> unused).collect(),
            Class::Unsigned => self.words().map(|word| word as i64).collect(),
            Class::Bool => self.words().map(|word| i64::from(word != 0)).collect(),
        }
    }

    /// The elements, or their real parts, as `f64`.
    pub(crate) fn to_floats(&self) -> Vec<f64> {
        let format = FloatFormat::of(self.dtype);
        match self.dtype.real() {
            DType::F32 => self.words().map(|word| f64::from(f32::from_bits(word as u32))).collect(),
            DType::F64 => self.words().map(f64::from_bits).collect(),
            DType::U64 => self.words().map(|word| word as f64).collect(),
            dtype if dtype.is_float() => self.words().map(|word| format.decode(word)).collect(),
            _ => self.to_ints().into_iter().map(|value| value as f64).collect(),
        }
    }

    /// The elements as complex numbers.
    pub(crate) fn to_complex(&self) -> Vec<Complex64> {
        match self.dtype {
            DType::C64 => {
                self.pods::<[f32; 2]>().iter().map(|&[re, im]| Complex64::new(re.into(), im.into())).collect()
            }
            DType::C128 => self.pods::<[f64; 2]>().iter().map(|&[re, im]| Complex64::new(re, im)).collect(),
            DType::C32 | DType::BC32 => {
                let part = |bits: u16| FloatFormat::of(self.dtype).decode(bits.into());
                self.pods::<[u16; 2]>().iter().map(|&[re, im]| Complex64::new(part(re), part(im))).collect()
            }
            _ => self.to_floats().into_iter().map(Complex64::from).collect(),
        }
    }

    /// The coordinates of the element at a row-major index.
    pub(crate) fn index_of(&self, position: usize) -> Vec<usize> {
        let strides = self.layout().strides;
        self.shape.iter().zip(strides).map(|(size, stride)| position / stride as usize % size).collect()
    }

    /// The element at a row-major index, in as few digits as tell it from its neighbours.
    pub(crate) fn show(&self, index: usize) -> String {
        if let Some(strings) = &self.strings {
            return quoted(strings.get(index));
        }
        let element = self.element(index);
        let float = |value: f64| match self.dtype.real() {
            _ if value.is_infinite() => if value < 0.0 { "-Infinity" } else { "Infinity" }.to_owned(),
            DType::F64 => format!("{value:?}"),
            _ => format!("{:?}", value as f32),
        };
        match (self.dtype.class(), element.to_ints()[0], element.to_complex()[0]) {
            (Class::Bool, value, _) => (value != 0).to_string(),
            (Class::Signed, value, _) => value.to_string(),
            (Class::Unsigned, value, _) => (value as u64).to_string(),
            (Class::Float, _, value) => float(value.re),
            (Class::Complex, _, value) => format!("({}, {})", float(value.re), float(value.im)),
        }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)?;
        match &self.strings {
            _ if self.len() > 32 => Ok(()),
            Some(strings) => write!(f, " [{}]", strings.iter().map(quoted).collect::<Vec<_>>().join(", ")),
            None => write!(f, " {:?}", self.to_floats()),
        }
    }
}
