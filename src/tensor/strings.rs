//! Tensors of strings.
//!
//! One that a caller sees holds its strings. Inside a module and its engines, a string is a 32-bit id into a
//! [`StringTable`], so that every op that moves or compares elements serves strings as it does integers.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use hashbrown::HashTable;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64_with_seed};

use super::{DType, Tensor, element_count, filled};
use crate::error::{Error, Result};
use crate::limits::MAX_STRING_BYTES;

/// What a string costs beside its bytes.
const BYTES_PER_STRING: usize = size_of::<usize>();

/// Byte strings, end to end.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct StringList {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

fn over_the_limit() -> Error {
    error!(Limit, "the strings are over the limit of {} MiB", MAX_STRING_BYTES >> 20).hint("run fewer examples at once")
}

fn out_of_memory() -> Error {
    error!(Limit, "out of memory for strings")
}

impl StringList {
    pub fn of(strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self> {
        let mut list = Self::default();
        strings.into_iter().try_for_each(|string| list.push(string.as_ref()))?;
        Ok(list)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.bytes[start..self.ends[index]]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(super) fn part(&self, range: Range<usize>) -> Self {
        let start_of = |index: usize| if index == 0 { 0 } else { self.ends[index - 1] };
        let first = start_of(range.start);
        let bytes = self.bytes[first..start_of(range.end)].to_vec();
        Self { bytes, ends: self.ends[range].iter().map(|end| end - first).collect() }
    }

    /// Fails if `count` more strings with `bytes` in all would pass the limit.
    pub fn require_room(&self, count: usize, bytes: usize) -> Result<()> {
        let overhead = self.len().saturating_add(count).saturating_mul(BYTES_PER_STRING);
        let total = overhead.saturating_add(self.bytes.len()).saturating_add(bytes);
        if total > MAX_STRING_BYTES { Err(over_the_limit()) } else { Ok(()) }
    }

    pub fn push(&mut self, string: &[u8]) -> Result<()> {
        self.write(string)?;
        self.end_string()
    }

    /// Adds one string of `parts`, with `separator` between them.
    pub fn push_joined<'a>(&mut self, parts: impl IntoIterator<Item = &'a [u8]>, separator: &[u8]) -> Result<()> {
        for (position, part) in parts.into_iter().enumerate() {
            if position > 0 {
                self.write(separator)?;
            }
            self.write(part)?;
        }
        self.end_string()
    }

    /// Adds to a string that [`StringList::end_string`] will finish.
    pub fn write(&mut self, part: &[u8]) -> Result<()> {
        self.require_room(0, part.len())?;
        self.bytes.try_reserve(part.len()).map_err(|_| out_of_memory())?;
        self.bytes.extend_from_slice(part);
        Ok(())
    }

    pub fn end_string(&mut self) -> Result<()> {
        self.require_room(1, 0)?;
        self.ends.push(self.bytes.len());
        Ok(())
    }

    pub fn into_tensor(self, shape: impl Into<Vec<usize>>) -> Result<Tensor> {
        let shape = shape.into();
        ensure!(element_count(&shape) == Some(self.len()), "{} strings do not make the shape {shape:?}", self.len());
        let no_ids = Tensor::from_pods(DType::String, shape, filled(0u32, self.len())?);
        Ok(Tensor { strings: Some(Arc::new(self)), ..no_ids })
    }

    pub fn into_vector(self) -> Result<Tensor> {
        let length = self.len();
        self.into_tensor([length])
    }
}

impl Tensor {
    /// Copies byte strings, in row-major order, into a tensor of this shape.
    pub fn from_strings(
        shape: impl Into<Vec<usize>>,
        strings: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Self> {
        StringList::of(strings)?.into_tensor(shape)
    }

    /// The elements of a [`DType::String`] tensor, in row-major order. They need not be UTF-8.
    pub fn to_strings(&self) -> Result<Vec<&[u8]>> {
        Ok(self.string_list()?.iter().collect())
    }

    /// The bytes of the elements, or of the strings.
    pub(crate) fn content_bytes(&self) -> usize {
        self.strings.as_ref().map_or(self.data.len(), |strings| strings.bytes.len())
    }

    pub(crate) fn string_list(&self) -> Result<&StringList> {
        match &self.strings {
            Some(strings) => Ok(strings),
            None if self.dtype == DType::String => bail!(Usage, "a tensor of strings cannot be made from raw bytes"),
            None => bail!(Usage, "the tensor holds {}, not string", self.dtype),
        }
    }
}

/// XXH3-128 of each string after its 64-bit length, in hexadecimal. Snapshots and split folders store it.
pub fn digest_of_strings(strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Xxh3Default::new();
    for string in strings {
        hasher.update(&(string.as_ref().len() as u64).to_le_bytes());
        hasher.update(string.as_ref());
    }
    format!("{:032x}", hasher.digest128())
}

/// A string for people: quoted, escaped, and cut if it is long.
pub fn quoted(string: &[u8]) -> String {
    const MOST_SHOWN: usize = 48;
    let (shown, is_cut) = match str::from_utf8(string) {
        Ok(text) => (text.chars().take(MOST_SHOWN).flat_map(escape).collect(), text.chars().nth(MOST_SHOWN).is_some()),
        Err(_) => {
            (string[..string.len().min(MOST_SHOWN / 2)].escape_ascii().to_string(), string.len() > MOST_SHOWN / 2)
        }
    };
    if is_cut { format!("\"{shown}…\" ({} bytes)", string.len()) } else { format!("\"{shown}\"") }
}

fn escape(character: char) -> impl Iterator<Item = char> {
    character.escape_debug().skip(usize::from(character == '\''))
}

/// Gives equal strings one id. The empty string is 0, so that a tensor of zeros means what it does in TensorFlow.
///
/// A table may continue another, which it shares: a run continues its module's, and what it adds ends with it.
#[derive(Clone, Default)]
pub struct StringTable {
    earlier: Option<Arc<StringTable>>,
    /// The highest id of `earlier`.
    earlier_count: usize,
    own: StringList,
    /// Positions in `own`.
    positions: HashTable<u32>,
}

/// The seed is secret, so that no feed can be made of strings that collide.
fn hash(string: &[u8]) -> u64 {
    static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
    xxh3_64_with_seed(string, *SEED)
}

impl StringTable {
    pub fn continuing(earlier: &Arc<Self>) -> Self {
        let earlier = if earlier.own.len() == 0 { earlier.earlier.clone() } else { Some(earlier.clone()) };
        Self { earlier_count: earlier.as_ref().map_or(0, |table| table.count()), earlier, ..Self::default() }
    }

    /// The highest id.
    pub fn count(&self) -> usize {
        self.earlier_count + self.own.len()
    }

    /// In the order of their ids, from 1.
    pub fn iter(&self) -> Box<dyn Iterator<Item = &[u8]> + '_> {
        Box::new(self.earlier.iter().flat_map(|earlier| earlier.iter()).chain(self.own.iter()))
    }

    pub fn get(&self, id: u32) -> Result<&[u8]> {
        match (id as usize, &self.earlier) {
            (0, _) => Ok(b""),
            (position, Some(earlier)) if position <= self.earlier_count => earlier.get(id),
            (position, _) if position <= self.count() => Ok(self.own.get(position - self.earlier_count - 1)),
            _ => bail!(Invalid, "there is no string with the id {id}"),
        }
    }

    fn find(&self, string: &[u8], hash: u64) -> Option<u32> {
        self.earlier.as_ref().and_then(|earlier| earlier.find(string, hash)).or_else(|| {
            let position = self.positions.find(hash, |&position| self.own.get(position as usize) == string)?;
            Some(self.earlier_count as u32 + position + 1)
        })
    }

    pub fn id_of(&mut self, string: &[u8]) -> Result<u32> {
        if string.is_empty() {
            return Ok(0);
        }
        let own_hash = hash(string);
        if let Some(id) = self.find(string, own_hash) {
            return Ok(id);
        }
        let Self { own, positions, .. } = self;
        own.push(string)?;
        positions.insert_unique(own_hash, own.len() as u32 - 1, |&position| hash(own.get(position as usize)));
        Ok(self.count() as u32)
    }

    /// The tensor as engines take it. One of numbers stays as it is.
    pub fn ids_of(&mut self, tensor: Tensor) -> Result<Tensor> {
        if tensor.dtype != DType::String {
            return Ok(tensor);
        }
        let strings = tensor.string_list()?;
        // Growing would hash every string again. But a large vocabulary may be all in the earlier table.
        const MOST_RESERVED: usize = 1 << 14;
        if self.earlier.is_none() || strings.len() <= MOST_RESERVED {
            let Self { own, positions, .. } = self;
            positions.reserve(strings.len(), |&position| hash(own.get(position as usize)));
            own.bytes.try_reserve(strings.bytes.len()).map_err(|_| out_of_memory())?;
        }
        let ids = strings.iter().map(|string| self.id_of(string)).collect::<Result<_>>()?;
        Ok(Tensor::from_pods::<u32>(DType::String, tensor.shape(), ids))
    }

    /// The inverse of [`StringTable::ids_of`].
    pub fn to_strings(&self, tensor: Tensor) -> Result<Tensor> {
        if tensor.dtype != DType::String {
            return Ok(tensor);
        }
        let ids = tensor.pods::<u32>();
        let mut strings = StringList::default();
        let bytes = ids.iter().try_fold(0usize, |sum, &id| self.get(id).map(|string| sum.saturating_add(string.len())));
        strings.require_room(ids.len(), bytes?)?;
        ids.iter().try_for_each(|&id| strings.push(self.get(id)?))?;
        strings.into_tensor(tensor.shape())
    }
}

impl PartialEq for StringTable {
    fn eq(&self, other: &Self) -> bool {
        self.count() == other.count() && self.iter().eq(other.iter())
    }
}

impl fmt::Debug for StringTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} strings", self.count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_continuation_shares_ids_and_leaves_the_earlier_table_alone() {
        let mut constants = StringTable::default();
        assert_eq!(["a", "", "b", "a"].map(|word| constants.id_of(word.as_bytes()).unwrap()), [1, 0, 2, 1]);
        let constants = Arc::new(constants);
        let mut run = StringTable::continuing(&Arc::new(StringTable::continuing(&constants)));
        let words = Tensor::from_strings([2, 2], ["c", "b", "", "c"]).unwrap();
        let ids = run.ids_of(words.clone()).unwrap();
        assert_eq!(*ids.pods::<u32>(), [3, 2, 0, 3]);
        assert_eq!(run.to_strings(ids.clone()).unwrap(), words);
        assert!(constants.to_strings(ids).is_err());
    }

    #[test]
    fn tensors_differ_by_their_strings() {
        let words = |words: [&str; 2]| Tensor::from_strings([2], words).unwrap();
        assert_ne!(words(["a", "b"]), words(["ab", ""]));
        assert_eq!(words(["a", "b"]).element(1), Tensor::from_strings([], ["b"]).unwrap());
    }

    #[test]
    fn a_string_cannot_steer_a_terminal() {
        assert_eq!(quoted("it's \"é\"\n\x1b".as_bytes()), r#""it's \"é\"\n\u{1b}""#);
        assert_eq!(quoted(b"\xff\x1b"), r#""\xff\x1b""#);
    }
}
