//! Ragged tensors, which are flat values and, for each ragged axis, the places at which its rows start.

use super::common::*;
use super::entries::{places_in_rows, width};
use super::sparse::{Sparse, fill_empty_rows};
use crate::ir::builder::Padding;
use crate::limits::MAX_EXPANDED_ENTRIES;

pub const RULES: &[Rule] = &[
    many("RaggedRange", range),
    many("RaggedGather", gather),
    one("RaggedTensorToTensor", to_dense),
    many("RaggedTensorToSparse", |n| {
        let (splits, values) = splits_and_values(n, n.items.len() - 1)?;
        let mut layout = Layout::new(n, splits[0].dim(0) - 1)?;
        for (level, &own) in splits.iter().enumerate() {
            let count = splits.get(level + 1).map_or(values.dim(0), |next| next.dim(0) - 1);
            layout.descend(row_ids(n, own, &count))?;
        }
        let whole = values.shape();
        let outer = layout.coordinates.iter().map(|coordinate| coordinate.along(&whole, 0));
        let inner = (1..whole.len()).map(|axis| n.b.iota(DType::I64, &whole, axis));
        let indices = n.b.stack(&outer.chain(inner).map(Expr::flatten).collect::<Vec<_>>(), 1);
        Ok(Sparse { indices, values: values.flatten(), shape: [&layout.shape, &whole[1..]].concat() }.outputs())
    }),
    many("RaggedFillEmptyRows", |n| {
        let mut outputs = fill_empty_rows(n, n.input(0).unsqueeze(1), n.input(1), &n.size(2)?)?;
        outputs[0] = outputs[0].squeeze(1);
        Ok(outputs)
    }),
];

/// The first `count` inputs as `int64` vectors, and the input after them.
fn splits_and_values(n: Site, count: usize) -> Result<(Vec<Expr>, Expr)> {
    ensure!(count > 0, "there is no ragged axis");
    let splits: Vec<Expr> = (0..count).map(|position| n.input(position).convert(DType::I64)).collect();
    splits
        .iter()
        .try_for_each(|own| n.require_at_least(&own.dims::<1>()?[0], &Dim::ONE, "the row splits are empty"))?;
    Ok((splits, n.input(count)))
}

/// The row of each of the `count` items that `splits` divides.
pub fn row_ids<'a>(n: Site<'a>, splits: Expr<'a>, count: &Dim) -> Expr<'a> {
    let splits = splits.convert(DType::I64);
    let ends = splits.narrow(0, 1, splits.dim(0) - 1);
    let is_ascending = ends.ge(splits.narrow(0, 0, ends.dim(0))).reduce_all(Reducer::And);
    let spans_all = splits.at(0, 0).eq(0) & splits.at(0, ends.dim(0)).eq(count);
    n.check(is_ascending & spans_all, "the row splits do not rise from 0 to the number of values");
    n.b.full(DType::I64, std::slice::from_ref(count), 0.0).put(0, ends, ends.full_like(1), Some(Reducer::Sum)).cumsum(0)
}

fn splits_of(lengths: Expr) -> Expr {
    lengths.cumsum(0).pad_axis(0, 0, Padding::edges(1, 0))
}

/// Where the items of one level of a ragged tensor are in its dense form.
struct Layout<'a> {
    coordinates: Vec<Expr<'a>>,
    /// The least that holds them all.
    shape: Vec<Dim>,
}

impl<'a> Layout<'a> {
    fn new(n: Site<'a>, row_count: Dim) -> Result<Self> {
        let row_count = n.as_size(&row_count)?.greater(0);
        Ok(Self { coordinates: vec![n.b.range(DType::I64, &row_count)], shape: vec![row_count] })
    }

    /// Goes on to the items that are in these `rows` of the present level.
    fn descend(&mut self, rows: Expr<'a>) -> Result<()> {
        let places = places_in_rows(rows, &self.coordinates[0].dim(0));
        self.coordinates.iter_mut().for_each(|coordinate| *coordinate = coordinate.take(0, rows));
        self.coordinates.push(places);
        self.shape.push(width(places)?);
        Ok(())
    }
}

fn to_dense(n: Site) -> Result<Expr> {
    const FIRST_PARTITION: usize = 3;
    let [asked, values, default] = n.inputs();
    let kinds = n.strings("row_partition_types")?;
    let partitions = n.inputs_from(FIRST_PARTITION);
    ensure!(kinds.len() == partitions.len(), "there are {} row partitions of {} types", partitions.len(), kinds.len());
    let (mut layout, first) = match kinds.first().copied() {
        Some("FIRST_DIM_SIZE") => (Layout::new(n, partitions[0].to_dim()?)?, 1),
        Some("ROW_SPLITS") => (Layout::new(n, partitions[0].dim(0) - 1)?, 0),
        other => bail!(Unsupported, "the first row partition is {}", other.unwrap_or("missing")),
    };
    for level in first..kinds.len() {
        let next_count = match kinds.get(level + 1).copied() {
            None => values.dim(0),
            Some("ROW_SPLITS") => (partitions[level + 1].dim(0) - 1).greater(0),
            Some(_) => partitions[level].dim(0),
        };
        layout.descend(match kinds[level] {
            "ROW_SPLITS" if kinds.get(level + 1) == Some(&"VALUE_ROWIDS") => {
                bail!(Unsupported, "row ids follow row splits")
            }
            "ROW_SPLITS" => row_ids(n, partitions[level], &next_count),
            "VALUE_ROWIDS" => {
                n.check_range(partitions[level], &layout.coordinates[0].dim(0));
                partitions[level].convert(DType::I64)
            }
            other => bail!(Unsupported, "a row partition is {other}"),
        })?;
    }
    let depth = layout.shape.len();
    let mut shape = [&layout.shape, &values.shape()[1..]].concat();
    // A scalar stands for a shape of unknown rank, and -1 for a size that the rows decide.
    if asked.rank() > 0 {
        let asked = asked.to_dims()?;
        ensure!(asked.len() == shape.len(), "`shape` has {} sizes, for rank {}", asked.len(), shape.len());
        for (size, asked) in shape.iter_mut().zip(asked) {
            *size = n.as_size(&asked.if_negative(&*size, &asked))?;
        }
        n.require_shape(&shape[depth..], &values.shape()[1..], "`shape` does not fit the values")?;
        shape.splice(depth.., values.shape().into_iter().skip(1));
    }
    Ok(default.broadcast_to(&shape).scatter_nd(n.b.stack(&layout.coordinates, 1), depth, values, None))
}

fn range(n: Site) -> Result<Vec<Expr>> {
    let [starts, limits, steps] = n.b.broadcast_together(n.inputs()).map(Expr::flatten);
    n.check(steps.ne(0), "a step is 0");
    let lengths = if starts.dtype().is_float() {
        ((limits - starts) / steps).ceil().max(0).convert(DType::I64)
    } else {
        let [starts, limits, steps] = [starts, limits, steps].map(|x| x.convert(DType::I64));
        (-(starts - limits).floor_div(steps)).max(0)
    };
    let most = MAX_EXPANDED_ENTRIES as i64;
    n.check(lengths.min(most + 1).sum(&[0]).le(most), "the ranges have more elements than the limit for one op");
    let splits = splits_of(lengths);
    let total = lengths.sum(&[0]).to_dim()?.greater(0);
    let rows = row_ids(n, splits, &total);
    let places = (n.b.range(DType::I64, &total) - splits.take(0, rows)).convert(starts.dtype());
    Ok(vec![splits.convert(n.dtype("Tsplits")?), starts.take(0, rows) + places * steps.take(0, rows)])
}

fn gather(n: Site) -> Result<Vec<Expr>> {
    let (splits, values) = splits_and_values(n, n.items.len().saturating_sub(2))?;
    let indices = n.input(n.items.len() - 1);
    let shape = indices.shape();
    n.check_range(indices, &(splits[0].dim(0) - 1));
    // Each axis of the indices after the first becomes a ragged axis with rows of one length.
    let uniform = |axis: usize| n.b.range(DType::I64, &(Dim::product(&shape[..axis]) + 1)) * &shape[axis];
    let mut outputs: Vec<Expr> = (1..shape.len()).map(uniform).collect();
    let mut items = indices.flatten().convert(DType::I64);
    for (level, own) in splits.iter().enumerate() {
        let starts = own.take(0, items);
        let lengths = own.take(0, items + 1) - starts;
        // No index picks more than all that the next level has.
        let available = splits.get(level + 1).map_or(values.dim(0), |next| next.dim(0));
        let total = lengths.sum(&[0]).to_dim()?.within(&(available * indices.count()));
        let new_splits = splits_of(lengths);
        let rows = row_ids(n, new_splits, &total);
        items = starts.take(0, rows) + n.b.range(DType::I64, &total) - new_splits.take(0, rows);
        outputs.push(new_splits);
    }
    // A scalar index picks one row, which needs no splits of its own.
    let dtype = n.dtype("Tsplits")?;
    let outputs = outputs.into_iter().skip(usize::from(shape.is_empty())).map(|splits| splits.convert(dtype));
    Ok(outputs.chain([values.take(0, items)]).collect())
}
