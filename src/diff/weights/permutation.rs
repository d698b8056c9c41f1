//! Whether a tensor is another with its columns or its rows in another order.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::diff::both::Both;
use crate::diff::values::listed;
use crate::tensor::Tensor;

/// Such as `columns permuted: 0 → 2, 2 → 0`. Columns are along the last axis, so a layer's bias reads as its kernel does.
pub fn permutation(tensors: Both<&Tensor>) -> Option<String> {
    let shape = tensors.old.shape();
    let element = tensors.old.dtype().size();
    let moved = |what: &str, count: usize, piece_bytes: usize| {
        let moves = moves(tensors.map(|tensor| slice_hashes(tensor, count, piece_bytes)))?;
        Some(format!("{what} permuted: {}", listed(moves.iter().map(|(from, to)| format!("{from} → {to}")))))
    };
    if tensors.old.is_empty() || tensors.old.dtype() != tensors.new.dtype() {
        return None;
    }
    moved("columns", *shape.last()?, element)
        .or_else(|| moved("rows", shape[0], tensors.old.len() / shape[0] * element))
}

/// A hash of each of `count` slices, whose pieces take turns in memory.
fn slice_hashes(tensor: &Tensor, count: usize, piece_bytes: usize) -> Vec<u64> {
    let mut hashes = vec![0; count];
    for (piece, slice) in tensor.as_bytes().chunks(piece_bytes).zip((0..count).cycle()) {
        hashes[slice] = xxh3_64_with_seed(piece, hashes[slice]);
    }
    hashes
}

/// From where to where each slice that differs has moved. `None` if one is new.
fn moves(hashes: Both<Vec<u64>>) -> Option<Vec<(usize, usize)>> {
    let differing = || (0..hashes.old.len()).filter(|&at| hashes.old[at] != hashes.new[at]);
    let mut places = FxHashMap::<u64, VecDeque<usize>>::default();
    differing().for_each(|at| places.entry(hashes.new[at]).or_default().push_back(at));
    differing().map(|from| Some((from, places.get_mut(&hashes.old[from])?.pop_front()?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::DType;

    #[test]
    fn whole_columns_or_rows_must_have_moved() {
        let found = |new: [i64; 6]| {
            let tensors = Both { old: [1, 2, 3, 4, 5, 6], new }.map(|own| Tensor::from_ints(DType::I32, [2, 3], &own));
            permutation(tensors.as_ref())
        };
        assert_eq!(found([3, 1, 2, 6, 4, 5]).unwrap(), "columns permuted: 0 → 1, 1 → 2, 2 → 0");
        assert_eq!(found([4, 5, 6, 1, 2, 3]).unwrap(), "rows permuted: 0 → 1, 1 → 0");
        assert_eq!(found([2, 1, 3, 4, 5, 6]), None);
    }
}
