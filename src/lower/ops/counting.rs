//! Counting integers into bins, row by row, from dense, sparse and ragged tensors.

use super::common::*;
use super::entries::Groups;
use super::ragged::row_ids;
use super::select::positions;
use super::sparse::Sparse;
use crate::ir::builder::Padding;

pub const RULES: &[Rule] = &[
    one("Bincount", |n| Values::dense(n.input(0).flatten())?.bins(n, 1, false)),
    one("DenseBincount", |n| Values::dense(n.input(0))?.bins(n, 1, n.bool("binary_output")?)),
    one("SparseBincount", |n| Values::sparse(n)?.bins(n, 3, n.bool("binary_output")?)),
    one("RaggedBincount", |n| Values::ragged(n).bins(n, 2, n.bool("binary_output")?)),
    many("DenseCountSparseOutput", |n| Values::dense(n.input(0))?.sparse_counts(n)),
    many("SparseCountSparseOutput", |n| Values::sparse(n)?.sparse_counts(n)),
    many("RaggedCountSparseOutput", |n| Values::ragged(n).sparse_counts(n)),
];

/// What is counted.
struct Values<'a> {
    values: Expr<'a>,
    /// The row of each value and the number of rows, unless the input is a vector.
    rows: Option<(Expr<'a>, Dim)>,
}

impl<'a> Values<'a> {
    fn new(values: Expr<'a>, rows: Option<(Expr<'a>, Dim)>) -> Self {
        Self { values: values.flatten().convert(DType::I64), rows }
    }

    fn dense(x: Expr<'a>) -> Result<Self> {
        ensure!(x.rank() <= 2, "the input has rank {}", x.rank());
        Ok(Self::new(x, (x.rank() == 2).then(|| (x.b.iota(DType::I64, &x.shape(), 0).flatten(), x.dim(0)))))
    }

    fn sparse(n: Site<'a>) -> Result<Self> {
        let Sparse { indices, values, shape } = Sparse::at(n, 0)?;
        ensure!(matches!(shape.len(), 1 | 2), "the input has rank {}", shape.len());
        n.check_range(indices.at(1, 0), &shape[0]);
        Ok(Self::new(values, (shape.len() == 2).then(|| (indices.at(1, 0), shape[0].clone()))))
    }

    fn ragged(n: Site<'a>) -> Self {
        let [splits, values] = n.inputs();
        Self::new(values, Some((row_ids(n, splits, &values.count()), (splits.dim(0) - 1).greater(0))))
    }

    /// The last input, with one weight for each value. Empty weights are all ones.
    fn weights(&self, n: Site<'a>, is_binary: bool) -> Result<Expr<'a>> {
        let weights = n.input(n.items.len() - 1).flatten();
        let count = self.values.dim(0);
        n.require_equal(&weights.dim(0).if_zero(&count, weights.dim(0)), &count, "the weights do not fit the values")?;
        let weights = weights.pad_axis(1, 0, Padding::edges(0, &count - weights.dim(0))).reshape(&[count]);
        Ok(if is_binary { weights.full_like(1) } else { weights })
    }

    /// The keys of each value's bin: its row, if there are rows, and itself.
    fn keys(&self) -> Vec<Expr<'a>> {
        self.rows.iter().map(|(rows, _)| *rows).chain([self.values]).collect()
    }

    fn shape(&self, bin_count: Dim) -> Vec<Dim> {
        self.rows.iter().map(|(_, count)| count.clone()).chain([bin_count]).collect()
    }

    /// The input at `size` gives the number of bins. A value past them is left out.
    fn bins(&self, n: Site<'a>, size: usize, is_binary: bool) -> Result<Expr<'a>> {
        n.check(self.values.ge(0), "a value is negative");
        let weights = self.weights(n, is_binary)?;
        let keys = self.keys();
        let empty = n.b.full(weights.dtype(), &self.shape(n.size(size)?), 0.0);
        let combine = if is_binary { Reducer::Max } else { Reducer::Sum };
        Ok(empty.scatter_nd(n.b.stack(&keys, 1), keys.len(), weights, Some(combine)))
    }

    fn sparse_counts(&self, n: Site<'a>) -> Result<Vec<Expr<'a>>> {
        n.check(self.values.ge(0), "a value is negative");
        let is_binary = n.bool("binary_output")?;
        let least = n.int("minlength")?;
        let most = n.int("maxlength")?;
        let counted = positions(if most < 0 { self.values.ge(0) } else { self.values.lt(most) })?;
        let keys: Vec<Expr> = self.keys().into_iter().map(|key| key.take(0, counted)).collect();
        let groups = Groups::by(n, &keys, &counted.dim(0))?;
        let weights = self.weights(n, is_binary)?.take(0, counted);
        let values = groups.combined(weights, if is_binary { Reducer::Max } else { Reducer::Sum });
        let needed = (self.values.reduce_all(Reducer::Max).max(0) + 1).to_dim()?.greater(least.max(0));
        let shape = self.shape(if most < 0 { needed } else { most.into() });
        Ok(Sparse { indices: n.b.stack(&keys, 1).take(0, groups.firsts), values, shape }.outputs())
    }
}
