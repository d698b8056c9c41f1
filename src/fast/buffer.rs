//! The memory of a run: aligned blocks, the pool that recycles them, and what each slot holds.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::MmapMut;

use super::simd::{CACHE_LINE, Word, words, words_mut};
use super::view::Slot;
use crate::error::Result;
use crate::tensor::{DType, Tensor, filled};

const HUGE_PAGE: usize = 2 << 20;

enum Memory {
    Heap(Vec<u8>),
    Pages(MmapMut),
}

/// Bytes that start on a cache line.
pub struct Block {
    memory: Memory,
    start: usize,
    capacity: usize,
    length: usize,
}

impl Block {
    pub fn new(length: usize) -> Result<Self> {
        if length < HUGE_PAGE / 2 {
            let heap = filled(0u8, length + CACHE_LINE)?;
            let start = heap.as_ptr().addr().wrapping_neg() % CACHE_LINE;
            return Ok(Self { memory: Memory::Heap(heap), start, capacity: length, length });
        }
        // A first run spends much of its time on page faults, and huge pages need 512 times fewer.
        let in_huge_pages = (length + HUGE_PAGE / 2) / HUGE_PAGE * HUGE_PAGE;
        let capacity = length.max(in_huge_pages);
        let pages = MmapMut::map_anon(capacity + HUGE_PAGE)
            .map_err(|_| error!(Limit, "out of memory: {} MiB more are needed", length >> 20))?;
        let start = pages.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        #[cfg(target_os = "linux")]
        let _only_advice = pages.advise_range(memmap2::Advice::HugePage, start, in_huge_pages);
        Ok(Self { memory: Memory::Pages(pages), start, capacity, length })
    }

    pub fn bytes(&self) -> &[u8] {
        let all: &[u8] = match &self.memory {
            Memory::Heap(heap) => heap,
            Memory::Pages(pages) => pages,
        };
        &all[self.start..][..self.length]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let all: &mut [u8] = match &mut self.memory {
            Memory::Heap(heap) => heap,
            Memory::Pages(pages) => pages,
        };
        &mut all[self.start..][..self.length]
    }
}

/// What a slot holds.
#[derive(Clone)]
pub enum Data {
    /// An input, a constant, or a result of the reference interpreter.
    Tensor(Arc<Tensor>),
    Block(Arc<Block>),
    /// Bytes that something else holds too.
    Part(Box<Bytes>),
    /// One element, in the first bytes.
    Number {
        bytes: [u8; 8],
        length: usize,
    },
}

struct Lent(Arc<Block>);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl From<Tensor> for Data {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(Arc::new(tensor))
    }
}

impl Data {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Tensor(tensor) => tensor.as_bytes(),
            Self::Block(block) => block.bytes(),
            Self::Part(bytes) => bytes,
            Self::Number { bytes, length } => &bytes[..*length],
        }
    }

    fn shared(&self) -> Bytes {
        match self {
            Self::Tensor(tensor) => tensor.data().clone(),
            Self::Block(block) => Bytes::from_owner(Lent(block.clone())),
            Self::Part(bytes) => Bytes::clone(bytes),
            Self::Number { bytes, .. } => Bytes::from_owner(*bytes),
        }
    }

    pub fn part(&self, bytes: Range<usize>) -> Self {
        Self::Part(Box::new(self.shared().slice(bytes)))
    }

    /// A tensor of the elements from `offset` on, which shares their memory.
    pub fn to_tensor(&self, dtype: DType, offset: usize, shape: &[usize]) -> Result<Tensor> {
        let start = offset * dtype.size();
        let length = shape.iter().product::<usize>() * dtype.size();
        Tensor::new(dtype, shape, self.shared().slice(start..start + length))
    }
}

/// The live buffers of a plan.
#[derive(Clone)]
pub struct Slots(pub Vec<Option<Data>>);

impl Slots {
    #[inline]
    pub fn get(&self, slot: Slot) -> &Data {
        self.0[slot.0].as_ref().expect("a slot is read only between its definition and its last use")
    }

    pub fn bytes(&self, slot: Slot) -> &[u8] {
        self.get(slot).bytes()
    }

    pub fn words(&self, slot: Slot) -> &[Word] {
        words(self.bytes(slot))
    }
}

/// Blocks whose values have died. The most recent is reused first, as it may still be in a cache.
pub struct Pool {
    idle: Vec<Block>,
    /// The bytes that may stay idle while a new block is allocated.
    most_idle: usize,
}

impl Pool {
    /// Keeps the search for a block short.
    const MOST_BLOCKS: usize = 64;
    /// Idle memory that is not worth giving back.
    pub const MODEST_BYTES: usize = 32 << 20;

    pub fn new(most_idle: usize) -> Self {
        Self { idle: Vec::new(), most_idle }
    }

    /// A block of this length, with any contents.
    pub fn take(&mut self, length: usize) -> Result<Block> {
        let fits = |block: &Block| (length..=length.saturating_mul(4)).contains(&block.capacity);
        if let Some(position) = self.idle.iter().rposition(fits) {
            return Ok(Block { length, ..self.idle.remove(position) });
        }
        let mut idle: usize = self.idle.iter().map(|block| block.capacity).sum();
        while idle > self.most_idle {
            idle -= self.idle.remove(0).capacity;
        }
        Block::new(length).or_else(|_| {
            self.idle.clear();
            Block::new(length)
        })
    }

    #[inline]
    pub fn release(&mut self, data: Option<Data>) {
        if let Some(Data::Block(block)) = data
            && let Some(block) = Arc::into_inner(block)
        {
            if self.idle.len() == Self::MOST_BLOCKS {
                self.idle.remove(0);
            }
            self.idle.push(block);
        }
    }
}

/// Lends this thread's working memory, aligned to a cache line and with any contents. Calls may nest.
pub fn with_scratch<T>(count: usize, work: impl FnOnce(&mut [Word]) -> T) -> T {
    thread_local!(static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) });
    let mut bytes = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
    let length = count * size_of::<Word>();
    if bytes.len() < length + CACHE_LINE {
        bytes = vec![0; length + CACHE_LINE];
    }
    let start = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    let result = work(words_mut(&mut bytes[start..][..length]));
    SPARE.with_borrow_mut(|spare| spare.push(bytes));
    result
}
