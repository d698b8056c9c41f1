//! The steps of an epilogue that are done in registers.

use std::marker::PhantomData;

use crate::fast::kernels::Context;
use crate::fast::kernels::patch::{Area, Patch};
use crate::fast::simd::{Vector, VectorKernel, Word};
use crate::fast::view::Slot;

/// One step of a chain, which changes each result by itself.
#[derive(Clone, Copy)]
pub enum Link<T> {
    Add(T),
    Subtract(T),
    Multiply(T),
    AtLeast(f32),
    AtMost(f32),
    AddInt(T),
    /// Less a number for each row times one for each column, as a quantized product has for its zero points.
    SubtractIntProduct {
        rows: T,
        columns: T,
    },
    IntToFloat,
}

/// A matrix of words with the results' shape.
#[derive(Clone, Copy)]
pub struct Operand {
    pub slot: Slot,
    pub offset: usize,
    pub spacing: Spacing,
}

#[derive(Clone, Copy)]
pub struct Spacing {
    pub row_stride: usize,
    /// Else a row is contiguous.
    pub is_same_along_row: bool,
}

#[derive(Clone, Copy)]
struct Cursor {
    origin: *const Word,
    spacing: Spacing,
}

/// A chain whose operands have been found to cover an area.
#[derive(Default)]
pub struct Chain<'a> {
    links: Vec<Link<Cursor>>,
    /// The rows and columns before these are covered.
    ends: [usize; 2],
    operands: PhantomData<&'a [Word]>,
}

impl<T> Link<T> {
    fn map<U>(self, change: impl Fn(T) -> U) -> Link<U> {
        match self {
            Self::Add(operand) => Link::Add(change(operand)),
            Self::Subtract(operand) => Link::Subtract(change(operand)),
            Self::Multiply(operand) => Link::Multiply(change(operand)),
            Self::AtLeast(low) => Link::AtLeast(low),
            Self::AtMost(high) => Link::AtMost(high),
            Self::AddInt(operand) => Link::AddInt(change(operand)),
            Self::SubtractIntProduct { rows, columns } => {
                Link::SubtractIntProduct { rows: change(rows), columns: change(columns) }
            }
            Self::IntToFloat => Link::IntToFloat,
        }
    }
}

/// Where a tile of registers lies in the results.
#[derive(Clone, Copy)]
pub struct Corner {
    pub row: usize,
    pub column: usize,
    /// How many lanes of each row's last register are results.
    pub last_lanes: usize,
}

impl Corner {
    /// The register at this place in the tile, from a matrix that starts at `origin`.
    ///
    /// # Safety
    /// The matrix has the tile's results.
    #[inline(always)]
    pub unsafe fn read<V: Vector, const WIDTH: usize>(self, origin: *const Word, stride: usize, at: [usize; 2]) -> V {
        // SAFETY: the caller vouches for it.
        unsafe {
            let from = origin.wrapping_add((self.row + at[0]) * stride + self.column + at[1] * V::LANES);
            if at[1] + 1 == WIDTH { V::read_first(from, self.last_lanes) } else { V::read(from) }
        }
    }
}

impl<'a> Chain<'a> {
    pub fn new(links: &[Link<Operand>], context: Context<'a>, area: &Area) -> Self {
        let cursor = |Operand { slot, offset, spacing }| {
            let width = if spacing.is_same_along_row { 1 } else { area.columns.end };
            let words = &context.slots.words(slot)[offset..][..(area.rows.end - 1) * spacing.row_stride + width];
            Cursor { origin: words.as_ptr(), spacing }
        };
        let links = links.iter().map(|link| link.map(cursor)).collect();
        Self { links, ends: [area.rows.end, area.columns.end], operands: PhantomData }
    }

    pub fn covers(&self, area: &Area) -> bool {
        self.links.is_empty() || area.rows.end <= self.ends[0] && area.columns.end <= self.ends[1]
    }

    /// Takes a tile of sums through the chain, and writes it. Only the sums of `INTEGERS` can start as such.
    ///
    /// # Safety
    /// The tile is inside the patch, which the chain covers.
    #[inline(always)]
    pub unsafe fn finish<V: Vector, const ROWS: usize, const WIDTH: usize, const INTEGERS: bool>(
        &self,
        mut sums: [[V; WIDTH]; ROWS],
        corner: Corner,
        patch: &mut Patch,
    ) {
        macro_rules! each {
            (|$sum:ident, $row:pat_param, $at:pat_param| $value:expr) => {
                for row in 0..ROWS {
                    for at in 0..WIDTH {
                        let ($sum, $row, $at) = (sums[row][at], row, at);
                        sums[row][at] = $value;
                    }
                }
            };
        }
        // SAFETY: each operand has the rows and columns that the chain covers, and the patch has the tile.
        unsafe {
            macro_rules! of_row {
                ($cursor:expr, $row:expr) => {
                    V::splat($cursor.origin.add((corner.row + $row) * $cursor.spacing.row_stride).read())
                };
            }
            macro_rules! combine {
                ($method:ident, $cursor:ident) => {{
                    let Cursor { origin, spacing: Spacing { row_stride, is_same_along_row } } = $cursor;
                    match row_stride {
                        _ if is_same_along_row => each!(|sum, row, _| sum.$method(of_row!($cursor, row))),
                        0 => each!(|sum, _, at| sum.$method(corner.read::<V, WIDTH>(origin, 0, [0, at]))),
                        _ => each!(|sum, row, at| sum.$method(corner.read::<V, WIDTH>(origin, row_stride, [row, at]))),
                    }
                }};
            }
            for link in &self.links {
                match *link {
                    Link::Add(cursor) => combine!(add, cursor),
                    Link::Subtract(cursor) => combine!(sub, cursor),
                    Link::Multiply(cursor) => combine!(mul, cursor),
                    Link::AtLeast(low) => each!(|sum, _, _| sum.at_least(V::of(low))),
                    Link::AtMost(high) => each!(|sum, _, _| sum.at_most(V::of(high))),
                    Link::AddInt(cursor) if INTEGERS => combine!(add_ints, cursor),
                    Link::SubtractIntProduct { rows, columns } if INTEGERS => each!(|sum, row, at| {
                        sum.sub_ints(of_row!(rows, row).mul_ints(corner.read::<V, WIDTH>(columns.origin, 0, [0, at])))
                    }),
                    Link::IntToFloat if INTEGERS => each!(|sum, _, _| sum.ints_to_floats()),
                    // No link makes integers of floats.
                    Link::AddInt(_) | Link::SubtractIntProduct { .. } | Link::IntToFloat => {}
                }
            }
            let (origin, stride) = (patch.origin(), patch.stride());
            for (row, sums) in sums.iter().enumerate() {
                let start = origin.wrapping_add((corner.row + row) * stride + corner.column);
                for (at, sum) in sums.iter().enumerate() {
                    let to = start.add(at * V::LANES);
                    if at + 1 == WIDTH { sum.write_first(to, corner.last_lanes) } else { sum.write(to) }
                }
            }
        }
    }
}

/// Takes floats that are already written through a chain.
pub struct Pass<'a, 'p> {
    pub chain: &'a Chain<'a>,
    pub patch: &'a mut Patch<'p>,
}

impl VectorKernel for Pass<'_, '_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        const WIDTH: usize = 4;
        let Area { rows, columns } = self.patch.area().clone();
        assert!(self.chain.covers(self.patch.area()));
        for row in rows {
            let mut column = columns.start;
            while column < columns.end {
                let words = &self.patch.row(row)[column - columns.start..];
                let corner = Corner { row, column, last_lanes: words.len().min(V::LANES) };
                if words.len() >= WIDTH * V::LANES {
                    let sums = [V::load(words, 0), V::load(words, V::LANES)];
                    let sums = [[sums[0], sums[1], V::load(words, 2 * V::LANES), V::load(words, 3 * V::LANES)]];
                    // SAFETY: the row has these words.
                    unsafe { self.chain.finish::<V, 1, WIDTH, false>(sums, corner, self.patch) };
                    column += WIDTH * V::LANES;
                } else {
                    // SAFETY: the row has these lanes.
                    unsafe { self.chain.finish::<V, 1, 1, false>([[V::load_first(words)]], corner, self.patch) };
                    column += V::LANES;
                }
            }
        }
    }
}
