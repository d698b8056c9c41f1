//! Reading a FlatBuffer's tables. Every access is checked, and gives `None` for what is absent or outside the data.

/// Offsets, lengths and the entries of a vector of tables have this many bytes.
const WORD: usize = 4;

#[derive(Clone, Copy)]
pub struct Table<'a> {
    data: &'a [u8],
    start: usize,
}

fn bytes_at<const N: usize>(data: &[u8], at: usize) -> Option<[u8; N]> {
    data.get(at..)?.first_chunk().copied()
}

/// Where the offset that is stored at `at` leads.
fn follow(data: &[u8], at: usize) -> Option<usize> {
    at.checked_add(u32::from_le_bytes(bytes_at(data, at)?) as usize)
}

/// Where the items of the vector that the offset at `at` leads to start, and their bytes.
fn vector(data: &[u8], at: usize, item_bytes: usize) -> Option<(usize, &[u8])> {
    let header = follow(data, at)?;
    let count = u32::from_le_bytes(bytes_at(data, header)?) as usize;
    Some((header + WORD, data[header + WORD..].get(..count.checked_mul(item_bytes)?)?))
}

impl<'a> Table<'a> {
    pub fn root(data: &'a [u8]) -> Option<Self> {
        Some(Self { data, start: follow(data, 0)? })
    }

    /// A table starts with the distance back to its layout: two sizes, and then each field's place.
    fn place_of(self, field: usize) -> Option<usize> {
        let distance = i32::from_le_bytes(bytes_at(self.data, self.start)?);
        let layout = self.start.checked_add_signed(-(distance as isize))?;
        let entry = |index: usize| bytes_at(self.data, layout + 2 * index).map(u16::from_le_bytes).map(usize::from);
        let index = Some(field + 2).filter(|index| Some(2 * index) < entry(0))?;
        entry(index).filter(|&place| place > 0).map(|place| self.start + place)
    }

    pub fn byte(self, field: usize) -> Option<u8> {
        self.data.get(self.place_of(field)?).copied()
    }

    /// A vector of numbers, each of `N` little-endian bytes.
    pub fn numbers<const N: usize>(self, field: usize) -> Option<&'a [[u8; N]]> {
        Some(vector(self.data, self.place_of(field)?, N)?.1.as_chunks().0)
    }

    /// Where the offset of each item of a vector of tables or strings is.
    fn offsets(self, field: usize) -> Option<impl Iterator<Item = usize>> {
        let (start, items) = vector(self.data, self.place_of(field)?, WORD)?;
        Some((start..start + items.len()).step_by(WORD))
    }

    pub fn tables(self, field: usize) -> Option<Vec<Self>> {
        self.offsets(field)?.map(|at| Some(Self { data: self.data, start: follow(self.data, at)? })).collect()
    }

    pub fn strings(self, field: usize) -> Option<Vec<&'a [u8]>> {
        self.offsets(field)?.map(|at| Some(vector(self.data, at, 1)?.1)).collect()
    }
}
