//! Where padding puts the elements of an axis, for both engines.

use crate::ir::views::{PadAmounts, WindowAxis};

/// What `pad` does to one axis. The edges may be negative.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Padding {
    pub low: i64,
    pub high: i64,
    pub interior: i64,
}

/// A padded axis, and the elements that negative edges leave in it.
pub struct Placement {
    /// Zero if the edges cut off more than there is, and `usize::MAX` if it overflows.
    pub size: usize,
    /// The first element that is kept, and how many are.
    pub first: usize,
    pub count: usize,
    /// Where the first lands, and how far apart they are.
    pub start: usize,
    pub step: usize,
}

impl Padding {
    /// What a `pad` does to each axis.
    pub fn of_pad(amounts: &PadAmounts) -> Vec<Self> {
        let PadAmounts { low, high, interior } = amounts;
        (0..low.len()).map(|axis| Self { low: low[axis], high: high[axis], interior: interior[axis] }).collect()
    }

    /// What is done to each axis of an input before a window slides over it.
    pub fn of_window(axes: &[WindowAxis]) -> Vec<Self> {
        axes.iter().map(|axis| Self { low: axis.low, high: axis.high, interior: axis.input_dilation - 1 }).collect()
    }

    pub fn place(self, size: usize) -> Placement {
        let size = size as i128;
        let low = i128::from(self.low);
        let step = i128::from(self.interior) + 1;
        let padded = (low + ((size - 1) * step + 1).max(0) + i128::from(self.high)).max(0);
        // Element `i` lands at `low + i * step`.
        let count_below = |bound: i128| (bound - low + step - 1).div_euclid(step).clamp(0, size);
        let first = count_below(0);
        let end = count_below(padded);
        Placement {
            size: usize::try_from(padded).unwrap_or(usize::MAX),
            first: first as usize,
            count: (end - first) as usize,
            start: (low + first * step) as usize,
            step: if end - first > 1 { step as usize } else { 1 },
        }
    }
}
