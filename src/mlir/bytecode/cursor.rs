//! The container's primitives, read with bounds checks.

use crate::error::{Error, Result};

/// A stretch of the file that remembers where it is.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { rest: file, offset: 0 }
    }

    pub fn locate(&self, error: Error) -> Error {
        error.at_offset(self.offset as u64)
    }

    pub fn take(&mut self, length: u64) -> Result<Cursor<'a>> {
        let split = usize::try_from(length).ok().and_then(|length| self.rest.split_at_checked(length));
        let Some((taken, rest)) = split else {
            let error = error!(Invalid, "{length} bytes are needed, but only {} remain", self.rest.len());
            return Err(self.locate(error).hint("the file is cut short or damaged; copy or export it again"));
        };
        let taken = Cursor { rest: taken, offset: self.offset };
        *self = Cursor { rest, offset: self.offset + taken.rest.len() };
        Ok(taken)
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest[0])
    }

    /// An integer whose first byte's trailing zeros count the bytes that follow.
    pub fn varint(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let more = first.trailing_zeros();
        let high = self.take(more.into())?.rest.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Ok(if more == 8 { high } else { (high << 8 | u64::from(first)) >> (more + 1) })
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// An integer with a flag in its lowest bit.
    pub fn flagged(&mut self) -> Result<(u64, bool)> {
        self.varint().map(|both| (both >> 1, both & 1 == 1))
    }

    /// The bits of an integer or float of a known width.
    pub fn bits(&mut self, width: u32) -> Result<i64> {
        if width <= 8 { self.byte().map(i64::from) } else { self.signed() }
    }

    /// Refuses a count of items that the rest of the stretch could not hold.
    pub fn plausible(&self, count: u64) -> Result<usize> {
        let remaining = self.rest.len();
        let too_many = || self.locate(error!(Invalid, "{count} items are declared, but only {remaining} bytes remain"));
        usize::try_from(count).ok().filter(|&count| count <= remaining).ok_or_else(too_many)
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = self.varint()?;
        (0..self.plausible(count)?).map(|_| item(self)).collect()
    }

    pub fn blob(&mut self) -> Result<Cursor<'a>> {
        let length = self.varint()?;
        self.take(length)
    }

    /// The item at an index that was just read.
    pub fn pick<'t, T>(&self, table: &'t [T], index: u64, what: &str) -> Result<&'t T> {
        let item = usize::try_from(index).ok().and_then(|index| table.get(index));
        item.ok_or_else(|| self.locate(error!(Invalid, "there is no {what} {index}, only {}", table.len())))
    }

    /// Reads an index, and gives its item.
    pub fn lookup<'t, T>(&mut self, table: &'t [T], what: &str) -> Result<&'t T> {
        let index = self.varint()?;
        self.pick(table, index, what)
    }

    /// Skips the padding up to a multiple of `alignment` in the file.
    pub fn align(&mut self, alignment: u64) -> Result<()> {
        if !alignment.is_power_of_two() {
            return Err(self.locate(error!(Invalid, "an alignment of {alignment} is not a power of two")));
        }
        self.take((self.offset as u64).wrapping_neg() % alignment).map(drop)
    }

    /// A section's id and contents.
    pub fn section(&mut self) -> Result<(u8, Cursor<'a>)> {
        const IS_ALIGNED: u8 = 0x80;
        let id = self.byte()?;
        let length = self.varint()?;
        if id & IS_ALIGNED != 0 {
            let alignment = self.varint()?;
            self.align(alignment)?;
        }
        Ok((id & !IS_ALIGNED, self.take(length)?))
    }
}
