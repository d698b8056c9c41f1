//! A result as a matrix, cut into rectangles that threads write side by side.

use std::marker::PhantomData;
use std::ops::Range;

use crate::fast::simd::Word;
use crate::fast::team;

/// So many tasks for each thread let the others make up for one that falls behind.
const TASKS_PER_THREAD: usize = 4;

/// Part of a matrix.
#[derive(Clone)]
pub struct Area {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Area {
    pub fn count(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    fn contains(&self, other: &Self) -> bool {
        let covers = |outer: &Range<usize>, inner: &Range<usize>| outer.start <= inner.start && inner.end <= outer.end;
        covers(&self.rows, &other.rows) && covers(&self.columns, &other.columns)
    }
}

/// The sole right to an area of a dense matrix. Rows and columns are those of the whole matrix.
pub struct Patch<'a> {
    origin: *mut Word,
    stride: usize,
    area: Area,
    borrow: PhantomData<&'a mut [Word]>,
}

// SAFETY: it is a `&mut [Word]` with gaps, and gives access to its words only through `&mut self`.
unsafe impl Sync for Patch<'_> {}

impl<'a> Patch<'a> {
    pub fn whole(words: &'a mut [Word], columns: usize) -> Self {
        Self::of_rows(words, 0, columns)
    }

    /// Words that hold only some rows of the matrix, from the `first` on.
    pub fn of_rows(words: &'a mut [Word], first: usize, columns: usize) -> Self {
        let area = Area { rows: first..first + words.len() / columns, columns: 0..columns };
        Self { origin: words.as_mut_ptr().wrapping_sub(first * columns), stride: columns, area, borrow: PhantomData }
    }

    pub fn area(&self) -> &Area {
        &self.area
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Where the whole matrix's first word would be. Only those of the area may be touched.
    pub fn origin(&mut self) -> *mut Word {
        self.origin
    }

    pub fn part(&mut self, area: Area) -> Patch<'_> {
        assert!(self.area.contains(&area));
        Patch { area, ..*self }
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [Word] {
        assert!(self.area.rows.contains(&row));
        // SAFETY: these words are in the area.
        unsafe { self.words(row, self.area.columns.len()) }
    }

    /// The words in row-major order, in as few slices as can be.
    #[inline(always)]
    pub fn runs(&mut self) -> impl Iterator<Item = &mut [Word]> {
        let Area { rows, columns } = self.area.clone();
        let together = if columns.len() == self.stride { rows.len().max(1) } else { 1 };
        // SAFETY: these words are in the area, and each is given once.
        rows.step_by(together).map(move |row| unsafe { self.words(row, together * columns.len()) })
    }

    /// # Safety
    /// So many words from the row's first on are in the area, and nothing else refers to them meanwhile.
    #[inline(always)]
    unsafe fn words<'w>(&self, row: usize, count: usize) -> &'w mut [Word] {
        // SAFETY: the caller vouches for it.
        unsafe {
            std::slice::from_raw_parts_mut(self.origin.wrapping_add(row * self.stride + self.area.columns.start), count)
        }
    }

    /// Runs a task on each cell of the grid. Together they take about `cycles`.
    pub fn share(self, grid: &Grid, cycles: usize, task: &(dyn Fn(Patch) + Sync)) {
        let whole = &self;
        team::for_each(grid.cells(), cycles, &|index| {
            let area = grid.cell(index);
            assert!(whole.area.contains(&area));
            // The cells do not overlap, and each is given out once.
            task(Patch { area, ..*whole });
        });
    }
}

/// A length in parts that are as equal as multiples of a unit can be.
#[derive(Clone, Copy)]
pub struct Cut {
    length: usize,
    unit: usize,
    parts: usize,
}

impl Cut {
    /// Parts of no more than about `most`.
    pub fn new(length: usize, unit: usize, most: usize) -> Self {
        Self { length, unit, parts: length.div_ceil(unit).div_ceil((most / unit).max(1)) }
    }

    /// Up to so many parts, if each still has `least`.
    fn refine(&mut self, parts: usize, least: usize) {
        self.parts = self.parts.max(parts.min(self.length / least).min(self.length.div_ceil(self.unit)));
    }

    fn part(&self, index: usize) -> Range<usize> {
        let start = |index| self.length.min(self.length.div_ceil(self.unit) * index / self.parts * self.unit);
        start(index)..start(index + 1)
    }
}

/// Which tasks follow one another, and so go to one thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    ByRows,
    ByColumns,
}

/// A stack of matrices, each cut alike.
pub struct Grid {
    pub matrices: usize,
    pub rows: Cut,
    pub columns: Cut,
    pub order: Order,
}

impl Grid {
    /// The grid with enough cells to keep all threads equally busy, if they need not be smaller than this.
    pub fn for_all_threads(mut self, least_rows: usize, least_columns: usize) -> Self {
        let threads = rayon::current_num_threads();
        let wanted = if threads > 1 { TASKS_PER_THREAD * threads } else { 1 };
        let per_matrix = wanted.div_ceil(self.matrices);
        if self.order == Order::ByColumns {
            self.columns.refine(per_matrix, least_columns);
        }
        self.rows.refine(per_matrix.div_ceil(self.columns.parts), least_rows);
        self.columns.refine(per_matrix.div_ceil(self.rows.parts), least_columns);
        if !self.cells().is_multiple_of(threads) && self.cells() < TASKS_PER_THREAD * wanted {
            self.rows.refine(self.rows.parts.next_multiple_of(threads), least_rows);
        }
        self
    }

    /// The grid with its columns cut as little as gives all threads about as many cells.
    pub fn balanced(mut self) -> Self {
        let threads = rayon::current_num_threads();
        let is_even = |cells: usize| cells >= 2 * TASKS_PER_THREAD * threads || cells.is_multiple_of(threads);
        let has_equal_bands =
            self.rows.parts >= TASKS_PER_THREAD || self.rows.length.is_multiple_of(self.rows.parts * self.rows.unit);
        if !is_even(self.cells()) || !has_equal_bands {
            self.columns.refine(threads, 1);
        }
        if !is_even(self.cells()) {
            self.rows.refine(self.rows.parts.next_multiple_of(threads), 1);
        }
        self
    }

    fn cells(&self) -> usize {
        self.matrices * self.rows.parts * self.columns.parts
    }

    fn cell(&self, index: usize) -> Area {
        let (bands, strips) = (self.rows.parts, self.columns.parts);
        let (matrix, index) = (index / (bands * strips), index % (bands * strips));
        let (band, strip) = match self.order {
            Order::ByRows => (index / strips, index % strips),
            Order::ByColumns => (index % bands, index / bands),
        };
        let (first, rows) = (matrix * self.rows.length, self.rows.part(band));
        Area { rows: first + rows.start..first + rows.end, columns: self.columns.part(strip) }
    }
}
