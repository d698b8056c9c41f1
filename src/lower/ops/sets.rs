//! Sets of integers or strings. The last axis of a dense or sparse tensor holds a set, and the others say which.

use super::common::*;
use super::entries::{Groups, columns, places_in_rows, width};
use super::host_call::sortable;
use super::select::positions;
use super::sparse::Sparse;

pub const RULES: &[Rule] = &[
    many("DenseToDenseSetOperation", |n| operate(n, Sets::dense(n.input(0))?, Sets::dense(n.input(1))?)),
    many("DenseToSparseSetOperation", |n| operate(n, Sets::dense(n.input(0))?, Sets::sparse(n, 1)?)),
    many("SparseToSparseSetOperation", |n| operate(n, Sets::sparse(n, 0)?, Sets::sparse(n, 3)?)),
    one("SetSize", |n| {
        let Sets { owners, members, shape } = Sets::sparse(n, 0)?;
        let distinct =
            Groups::by(n, &[columns(owners)?, vec![sortable(n, members)?]].concat(), &members.dim(0))?.firsts;
        let ones = n.b.full(DType::I32, &distinct.shape(), 1.0);
        Ok(n.b.full(DType::I32, &shape, 0.0).scatter_nd(
            owners.take(0, distinct),
            shape.len(),
            ones,
            Some(Reducer::Sum),
        ))
    }),
];

struct Sets<'a> {
    /// For each member, the coordinates of its set.
    owners: Expr<'a>,
    members: Expr<'a>,
    /// Without the last axis.
    shape: Vec<Dim>,
}

impl<'a> Sets<'a> {
    fn dense(x: Expr<'a>) -> Result<Self> {
        let last = x.axis(-1)?;
        ensure!(last > 0, "sets need a rank of at least 2");
        let coordinates: Vec<Expr> = (0..last).map(|axis| x.b.iota(DType::I64, &x.shape(), axis).flatten()).collect();
        Ok(Self { owners: x.b.stack(&coordinates, 1), members: x.flatten(), shape: x.shape()[..last].to_vec() })
    }

    fn sparse(n: Site<'a>, first: usize) -> Result<Self> {
        let Sparse { indices, values, mut shape } = Sparse::at(n, first)?;
        ensure!(shape.len() >= 2, "sets need a rank of at least 2");
        if n.bool("validate_indices")? {
            n.check(indices.ge(0) & indices.lt(n.b.sizes(&shape, DType::I64)), "an index is out of range");
        }
        shape.pop();
        Ok(Self { owners: indices.narrow(1, 0, shape.len() as i64), members: values, shape })
    }
}

fn operate<'a>(n: Site<'a>, left: Sets<'a>, right: Sets<'a>) -> Result<Vec<Expr<'a>>> {
    n.require_shape(&left.shape, &right.shape, "the two sides have different sets")?;
    let owners = n.b.concat(&[left.owners, right.owners], 0);
    let members = n.b.concat(&[left.members, right.members], 0);
    let distinct = Groups::by(n, &[columns(owners)?, vec![sortable(n, members)?]].concat(), &members.dim(0))?;
    let is_from_left = n.b.range(DType::I64, &members.dim(0)).lt(left.members.dim(0));
    let [is_left, is_right] = [is_from_left, !is_from_left].map(|side| distinct.combined(side, Reducer::Or));
    let is_kept = match n.string("set_operation")?.to_lowercase().as_str() {
        "a-b" => !is_right,
        "b-a" => !is_left,
        "intersection" => is_left & is_right,
        "union" => is_left | is_right,
        other => bail!(Unsupported, "`set_operation` is \"{other}\""),
    };
    let kept = distinct.firsts.take(0, positions(is_kept)?);
    let owners = owners.take(0, kept);
    let places = places_in_rows(Groups::by(n, &columns(owners)?, &kept.dim(0))?.ids, &kept.dim(0));
    let indices = n.b.concat(&[owners, places.unsqueeze(1)], 1);
    Ok(Sparse { indices, values: members.take(0, kept), shape: [left.shape, vec![width(places)?]].concat() }.outputs())
}
