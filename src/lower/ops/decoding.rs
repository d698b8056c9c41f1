//! Decoding the output of a network that was trained with connectionist temporal classification.

use super::array::coordinates;
use super::common::*;
use super::select::positions;
use crate::ir::builder::{Direction, Padding};

pub const RULES: &[Rule] = &[many("CTCGreedyDecoder", greedy)];

/// Takes the best class at each step, drops blanks and repeats, and gives what is left as a sparse tensor.
fn greedy(n: Site) -> Result<Vec<Expr>> {
    let [steps, batch, classes] = n.input(0).dims()?;
    let logits = n.input(0).move_axis(0, 1);
    let lengths = n.input(1);
    n.check(lengths.le(&steps), "a sequence is longer than the input");
    let blank = match n.int("blank_index")? {
        from_end @ ..0 => &classes + from_end,
        index => index.into(),
    };
    n.check_range(n.b.size(&blank, DType::I64), &classes);

    let grid = [batch.clone(), steps.clone()];
    let is_inside = n.b.iota(DType::I32, &grid, 1).lt(lengths.along(&grid, 0));
    let best = logits.arg_extreme(2, Direction::Gt, DType::I32);
    let mut is_kept = is_inside & best.ne(&blank);
    if n.bool("merge_repeated")? {
        let previous = best.pad_axis(-1, 1, Padding::edges(1, 0)).narrow(1, 0, &steps);
        is_kept = is_kept & best.ne(previous);
    }

    let kept = positions(is_kept.flatten())?;
    let counts = is_kept.convert(DType::I64);
    let rows = coordinates(kept.convert(DType::I64), &grid)[0];
    let columns = (counts.cumsum(1) - 1).flatten().take(0, kept);
    let longest = counts.sum(&[1]).reduce_all(Reducer::Max).max(0);
    let cost = -is_inside.select(logits.reduce(Reducer::Max, &[2]), 0).reduce_keep(Reducer::Sum, &[1]);
    Ok(vec![
        n.b.stack(&[rows, columns], 1),
        best.flatten().take(0, kept).convert(DType::I64),
        n.b.stack(&[n.b.size(&batch, DType::I64), longest], 0),
        cost,
    ])
}
