//! Diagonals and bands of matrices.

use super::common::*;
use super::einsum::on_diagonal;
use crate::ir::builder::Padding;

pub const RULES: &[Rule] = &[
    one("Diag", |n| {
        let x = n.input(0);
        let count = n.input(0).count();
        Ok(on_diagonal(x.flatten().along(&[count.clone(), count], 0), 0, 1).reshape(&[x.shape(), x.shape()].concat()))
    }),
    one("DiagPart", |n| {
        let half = &n.input(0).shape()[..n.input(0).rank() / 2];
        Ok(main_diagonal(n.input(0).reshape(&[Dim::product(half), Dim::product(half)]))?.reshape(half))
    }),
    one("MatrixDiag MatrixDiagV2 MatrixDiagV3", matrix_diag).limits("`k` is constant"),
    one("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", diag_part).limits("`k` is constant"),
    one("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", |n| {
        Band::of(n, 2, n.input(0))?.inside_the_matrix(n)?.write(n, n.input(1), n.input(0))
    })
    .limits("`k` is constant"),
    one("MatrixBandPart", |n| {
        let [below, above] = [1, 2].map(|position| n.input(position).convert(DType::I64));
        let offsets = offsets(n.input(0))?.convert(DType::I64);
        Ok(((below.lt(0) | offsets.ge(-below)) & (above.lt(0) | offsets.le(above))).select(n.input(0), 0))
    }),
    one("TridiagonalMatMul", |n| {
        let [above, main, below] = n.inputs().map(Expr::matrix_transpose);
        let x = n.input(3);
        let rows = x.axis(-2)?;
        let count = x.dim(x.axis(-2)?);
        let shifted = |weights: Expr<'_>, from: i64, to: i64| {
            let part = n.b.expr(weights.value).narrow(rows, to, &count - 1) * x.narrow(rows, from, &count - 1);
            part.pad_axis(0, rows, Padding::edges(to, from))
        };
        Ok(main * x + shifted(above, 1, 0) + shifted(below, 0, 1))
    }),
];

/// The column less the row, for each element of one of the matrices.
pub fn offsets(matrices: Expr) -> Result<Expr> {
    let shape = &matrices.shape()[matrices.axis(-2)?..];
    Ok(matrices.b.iota(DType::I32, shape, 1) - matrices.b.iota(DType::I32, shape, 0))
}

/// Picks from each matrix by rows and columns that are the same for all.
fn pick<'a>(matrices: Expr<'a>, rows: Expr<'a>, columns: Expr<'a>) -> Result<Expr<'a>> {
    let axis = matrices.axis(-2)?;
    Ok(matrices.merge_axes(axis..axis + 2).take(axis, rows * matrices.dim(axis + 1) + columns))
}

pub fn main_diagonal(matrices: Expr) -> Result<Expr> {
    let axis = matrices.axis(-2)?;
    let places = matrices.b.range(DType::I32, &matrices.dim(axis).lesser(matrices.dim(axis + 1)));
    pick(matrices, places, places)
}

/// The diagonals `low..=high` of a matrix, stored as rows from the highest down.
struct Band {
    low: i64,
    high: i64,
    rows: Dim,
    columns: Dim,
    alignment: Alignment,
}

/// At which end of its row a short diagonal is stored.
#[derive(Clone, Copy)]
enum Side {
    Left,
    Right,
}

/// For the diagonals above the main one, and those below.
#[derive(Clone, Copy)]
struct Alignment {
    above: Side,
    below: Side,
}

impl Alignment {
    fn of(n: Site) -> Result<Self> {
        use Side::{Left, Right};
        let spellings = [
            ("LEFT_LEFT", Self { above: Left, below: Left }),
            ("LEFT_RIGHT", Self { above: Left, below: Right }),
            ("RIGHT_LEFT", Self { above: Right, below: Left }),
            ("RIGHT_RIGHT", Self { above: Right, below: Right }),
        ];
        if n.has("align") { n.choice("align", &spellings) } else { Ok(Self { above: Left, below: Left }) }
    }
}

fn limits(n: Site, position: usize) -> Result<(i64, i64)> {
    let given = if position < n.items.len() { n.const_ints(position)? } else { vec![0] };
    match given[..] {
        [low, ..]
            if given.len() <= 2 && low <= given[given.len() - 1] && given.iter().all(|&k| i32::try_from(k).is_ok()) =>
        {
            Ok((low, given[given.len() - 1]))
        }
        _ => bail!(Invalid, "`k` is {given:?}"),
    }
}

impl Band {
    fn of(n: Site, position: usize, matrices: Expr) -> Result<Self> {
        let (low, high) = limits(n, position)?;
        let axis = matrices.axis(-2)?;
        Ok(Self { low, high, rows: matrices.dim(axis), columns: matrices.dim(axis + 1), alignment: Alignment::of(n)? })
    }

    /// The main diagonal may be empty, and no other that is read or set.
    fn inside_the_matrix(self, n: Site) -> Result<Self> {
        for (offset, size) in [(-self.low, &self.rows), (self.high, &self.columns)] {
            if offset > 0 {
                n.require_at_least(size, &(offset + 1).into(), "`k` names a diagonal outside the matrix")?;
            }
        }
        Ok(self)
    }

    fn width(&self) -> Dim {
        (&self.rows + self.high.min(0)).lesser(&self.columns - self.low.max(0)).greater(0)
    }

    /// For the diagonals at `offsets`: their lengths, and where in their rows they start.
    fn placement<'a>(&self, offsets: Expr<'a>) -> (Expr<'a>, Expr<'a>) {
        let length = (offsets.min(0) + &self.rows).min(-offsets.max(0) + &self.columns);
        let start = |side| match side {
            Side::Left => length.like(0),
            Side::Right => -length + self.width(),
        };
        let [above, below] = [self.alignment.above, self.alignment.below].map(start);
        (length, offsets.ge(0).select(above, below))
    }

    fn write<'a>(&self, n: Site, stored: Expr<'a>, matrices: Expr<'a>) -> Result<Expr<'a>> {
        let stored = if self.low == self.high { stored.unsqueeze(stored.axis(-1)?) } else { stored };
        let wanted =
            [&matrices.shape()[..matrices.axis(-2)?], &[(self.high - self.low + 1).into(), self.width()]].concat();
        n.require_shape(&stored.shape(), &wanted, "the diagonals do not fit the matrices")?;
        let offsets = offsets(matrices)?;
        let shape = [self.rows.clone(), self.columns.clone()];
        let along = matrices.b.iota(DType::I32, &shape, 1) - offsets.max(0) + self.placement(offsets).1;
        Ok((offsets.ge(self.low) & offsets.le(self.high)).select(pick(stored, -offsets + self.high, along)?, matrices))
    }
}

fn matrix_diag(n: Site) -> Result<Expr> {
    let stored = n.input(0);
    let (low, high) = limits(n, 1)?;
    let is_plain = n.items.len() == 1;
    let width = stored.dim(stored.axis(-1)?);
    let least = [&width - high.min(0), &width + low.max(0)];
    let asked = if is_plain { [-1, -1].map(Dim::Static) } else { [n.input(2).to_dim()?, n.input(3).to_dim()?] };
    let size = |own: usize| {
        asked[own].if_negative(asked[1 - own].if_negative(least[0].greater(&least[1]), &least[own]), &asked[own])
    };
    let shape = [&stored.shape()[..stored.axis(if low == high { -1 } else { -2 })?], &[size(0), size(1)]].concat();
    let background = if is_plain { stored.like(0) } else { n.input(4) }.broadcast_to(&shape);
    Band::of(n, 1, background)?.write(n, stored, background)
}

fn diag_part(n: Site) -> Result<Expr> {
    let x = n.input(0);
    let band = Band::of(n, 1, n.input(0))?.inside_the_matrix(n)?;
    let shape = [Dim::Static(band.high - band.low + 1), band.width()];
    let offsets = -n.b.iota(DType::I32, &shape, 0) + band.high;
    let (length, start) = band.placement(offsets);
    let along = n.b.iota(DType::I32, &shape, 1) - start;
    let picked = pick(x, along - offsets.min(0), along + offsets.max(0))?;
    let stored = if band.low == band.high {
        picked.squeeze(x.axis(-2)?)
    } else {
        (along.ge(0) & along.lt(length)).select(picked, n.input(2))
    };
    Ok(stored)
}
