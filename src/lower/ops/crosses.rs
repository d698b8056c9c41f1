//! Crosses of dense, sparse and ragged columns.

use super::common::*;
use super::host_call::{HostCall, any_length, host, sparse_outputs, sparse_position_types, string_constant};
use crate::ir::TensorType;

const SEPARATOR: &[u8] = b"_X_";

pub const RULES: &[Rule] = &[
    many("SparseCross", |n| Columns::sparse_then_dense(n, 0)?.cross_as_attributes_say(n)?.sparse()),
    many("SparseCrossV2", |n| {
        Columns::sparse_then_dense(n, 1)?.cross(host(n, "JoinedCross"), &last(n, 1), DType::String)?.sparse()
    }),
    many("SparseCrossHashed", |n| {
        Columns::sparse_then_dense(n, 3)?.cross(host(n, "SaltedCross"), &last(n, 3), DType::I64)?.sparse()
    }),
    many("RaggedCross", |n| {
        let crossed = Columns::in_stated_order(n)?.cross_as_attributes_say(n)?;
        Ok(vec![crossed.values, crossed.splits.convert(n.dtype("out_row_splits_type")?)])
    }),
];

fn last(n: Site, count: usize) -> Vec<Expr> {
    n.inputs_from(n.items.len().saturating_sub(count))
}

/// The columns as the kernels take them: a letter for each, and their tensors.
#[derive(Default)]
struct Columns<'a> {
    letters: String,
    tensors: Vec<Expr<'a>>,
    /// The number of rows of each.
    heights: Vec<Dim>,
}

struct Crossed<'a> {
    values: Expr<'a>,
    splits: Expr<'a>,
    indices: Expr<'a>,
    shape: Expr<'a>,
    height: Dim,
}

impl<'a> Columns<'a> {
    /// `own_inputs` follow the columns.
    fn sparse_then_dense(n: Site<'a>, own_inputs: usize) -> Result<Self> {
        let count = n.int("N")? as usize;
        let mut columns = Self::default();
        (0..count).try_for_each(|position| columns.add_sparse(n, position, count))?;
        (3 * count..n.items.len().saturating_sub(own_inputs)).for_each(|position| columns.add_dense(n, position));
        Ok(columns)
    }

    fn in_stated_order(n: Site<'a>) -> Result<Self> {
        let order = n.string("input_order")?;
        let [ragged_count, sparse_count, dense_count] = ['R', 'S', 'D'].map(|kind| order.matches(kind).count());
        let first_sparse = 2 * ragged_count;
        let first_dense = first_sparse + 3 * sparse_count;
        ensure!(first_dense + dense_count == n.items.len(), "`input_order` does not fit the inputs");
        let mut columns = Self::default();
        for kind in order.chars() {
            let earlier = columns.letters.matches(kind).count();
            match kind {
                'R' => columns.add(
                    'R',
                    &[n.input(earlier), n.input(ragged_count + earlier)],
                    n.input(ragged_count + earlier).dim(0) - 1,
                ),
                'S' => columns.add_sparse(n, first_sparse + earlier, sparse_count)?,
                'D' => columns.add_dense(n, first_dense + earlier),
                other => bail!(Invalid, "`input_order` holds {other:?}"),
            }
        }
        Ok(columns)
    }

    fn add(&mut self, letter: char, tensors: &[Expr<'a>], height: Dim) {
        self.letters.push(letter);
        self.tensors.extend(tensors);
        self.heights.push(height.greater(0));
    }

    /// Its indices, values and shape are `spacing` inputs apart.
    fn add_sparse(&mut self, n: Site<'a>, first: usize, spacing: usize) -> Result<()> {
        let height = n.dims(first + 2 * spacing)?.into_iter().next().unwrap_or(Dim::ZERO);
        self.add('S', &[0, 1, 2].map(|part| n.input(first + part * spacing)), height);
        Ok(())
    }

    fn add_dense(&mut self, n: Site<'a>, position: usize) {
        self.add('D', &[n.input(position)], n.input(position).dim(0));
    }

    fn cross_as_attributes_say(self, n: Site<'a>) -> Result<Crossed<'a>> {
        n.follows(&["num_buckets", "hash_key"]);
        if n.bool("hashed_output")? {
            self.cross(host(n, "HashedCross").following(&["num_buckets", "hash_key"]), &[], DType::I64)
        } else {
            self.cross(host(n, "JoinedCross"), &[string_constant(n, SEPARATOR)?], DType::String)
        }
    }

    fn cross(self, call: HostCall<'a>, own_operands: &[Expr<'a>], dtype: DType) -> Result<Crossed<'a>> {
        // The kernel checks that all are equal, so the plainest stands for them.
        let height = self.heights.into_iter().min_by_key(Dim::weight).unwrap_or(Dim::ZERO);
        let [indices, shape] = sparse_position_types(2);
        let results = [any_length(dtype), TensorType::new(DType::I64, [&height + 1]), indices, shape];
        let operands = [&self.tensors, own_operands].concat();
        let [values, splits, indices, shape] = call.with("columns", &*self.letters).all(&operands, results)?;
        Ok(Crossed { values, splits, indices, shape, height })
    }
}

impl<'a> Crossed<'a> {
    fn sparse(self) -> Result<Vec<Expr<'a>>> {
        Ok(sparse_outputs([self.indices, self.values, self.shape], &[self.height])?.to_vec())
    }
}
