//! Axes, and lists of them.

use crate::error::Result;

/// An axis that may count from the end.
pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!((0..rank as i64).contains(&resolved), "axis {axis} is out of range for rank {rank}");
    Ok(resolved as usize)
}

/// The entries of `values` at these axes.
pub fn pick<T: Clone>(values: &[T], axes: &[usize]) -> Vec<T> {
    axes.iter().map(|&axis| values[axis].clone()).collect()
}

/// The axes below `rank` that are in none of the lists.
pub fn other_axes(rank: usize, lists: &[&[usize]]) -> Vec<usize> {
    (0..rank).filter(|axis| lists.iter().all(|list| !list.contains(axis))).collect()
}

/// The permutation that undoes this one.
pub fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut inverse: Vec<usize> = (0..permutation.len()).collect();
    inverse.sort_by_key(|&axis| permutation[axis]);
    inverse
}
