//! Where padding puts the elements of an axis, for both engines.

use crate::ir::Attrs;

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
    /// From the attributes of `pad`.
    pub fn of_pad(attrs: &Attrs, rank: usize) -> Vec<Self> {
        let [low, high, interior] =
            ["edge_padding_low", "edge_padding_high", "interior_padding"].map(|name| attrs.ints_or(name, rank, 0));
        (0..rank).map(|axis| Self { low: low[axis], high: high[axis], interior: interior[axis] }).collect()
    }

    /// From a window's `padding` attribute, and the one that dilates its input.
    pub fn of_window(attrs: &Attrs, rank: usize, dilations: &str) -> Vec<Self> {
        Self::of_pairs(&attrs.ints_or("padding", 2 * rank, 0), &attrs.ints_or(dilations, rank, 1))
    }

    /// From a flat list of each axis's two edges, and the input's dilations.
    pub fn of_pairs(edges: &[i64], dilations: &[i64]) -> Vec<Self> {
        let padding = |(&[low, high], dilation): (&[i64; 2], &i64)| Self { low, high, interior: dilation - 1 };
        edges.as_chunks().0.iter().zip(dilations).map(padding).collect()
    }

    pub fn place(self, size: usize) -> Placement {
        let (size, low, step) = (size as i128, i128::from(self.low), i128::from(self.interior) + 1);
        let padded = (low + ((size - 1) * step + 1).max(0) + i128::from(self.high)).max(0);
        // Element `i` lands at `low + i * step`.
        let count_below = |bound: i128| (bound - low + step - 1).div_euclid(step).clamp(0, size);
        let (first, end) = (count_below(0), count_below(padded));
        Placement {
            size: usize::try_from(padded).unwrap_or(usize::MAX),
            first: first as usize,
            count: (end - first) as usize,
            start: (low + first * step) as usize,
            step: if end - first > 1 { step as usize } else { 1 },
        }
    }
}
