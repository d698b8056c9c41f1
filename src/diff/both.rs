//! One value for each of the two models.

use std::ops::{Index, IndexMut};

use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Which {
    Old,
    New,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Both<T> {
    pub old: T,
    pub new: T,
}

impl Which {
    pub const EACH: [Self; 2] = [Self::Old, Self::New];
}

impl<T> Both<T> {
    pub fn from_fn(mut make: impl FnMut(Which) -> T) -> Self {
        Self { old: make(Which::Old), new: make(Which::New) }
    }

    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Both<U> {
        Both { old: change(self.old), new: change(self.new) }
    }

    pub fn as_ref(&self) -> Both<&T> {
        Both { old: &self.old, new: &self.new }
    }

    pub fn any(&self, holds: impl Fn(&T) -> bool) -> bool {
        holds(&self.old) || holds(&self.new)
    }

    pub fn agree(&self) -> bool
    where
        T: PartialEq,
    {
        self.old == self.new
    }
}

impl<T> Both<Option<T>> {
    pub fn transpose(self) -> Option<Both<T>> {
        Some(Both { old: self.old?, new: self.new? })
    }
}

impl<T> Both<Result<T>> {
    /// The old one's error, if both have one.
    pub fn collect(self) -> Result<Both<T>> {
        Ok(Both { old: self.old?, new: self.new? })
    }
}

impl<T> From<[T; 2]> for Both<T> {
    fn from([old, new]: [T; 2]) -> Self {
        Self { old, new }
    }
}

impl<T> Index<Which> for Both<T> {
    type Output = T;

    fn index(&self, which: Which) -> &T {
        match which {
            Which::Old => &self.old,
            Which::New => &self.new,
        }
    }
}

impl<T> IndexMut<Which> for Both<T> {
    fn index_mut(&mut self, which: Which) -> &mut T {
        match which {
            Which::Old => &mut self.old,
            Which::New => &mut self.new,
        }
    }
}

/// Which item of each side is which of the other, by their positions.
pub struct Partners(Both<Vec<Option<usize>>>);

impl Partners {
    /// So many items, none of them paired.
    pub fn unpaired(counts: Both<usize>) -> Self {
        Self(counts.map(|count| vec![None; count]))
    }

    /// The partner, on the other side, of an item of this one.
    pub fn of(&self, side: Which, item: usize) -> Option<usize> {
        self.0[side][item]
    }

    pub fn is_free(&self, side: Which, item: usize) -> bool {
        self.of(side, item).is_none()
    }

    pub fn are_free(&self, pair: Both<usize>) -> bool {
        self.is_free(Which::Old, pair.old) && self.is_free(Which::New, pair.new)
    }

    /// The items of a side that have no partner, in order.
    pub fn free(&self, side: Which) -> impl Iterator<Item = usize> {
        (0..self.0[side].len()).filter(move |&item| self.is_free(side, item))
    }

    /// Pairs two items if both are free, and says whether it did.
    pub fn join(&mut self, pair: Both<usize>) -> bool {
        let are_free = self.are_free(pair);
        if are_free {
            self.0.old[pair.old] = Some(pair.new);
            self.0.new[pair.new] = Some(pair.old);
        }
        are_free
    }

    /// Undoes [`Partners::join`].
    pub fn part(&mut self, pair: Both<usize>) {
        self.0.old[pair.old] = None;
        self.0.new[pair.new] = None;
    }
}
