//! Non-maximum suppression.

use super::common::*;
use super::math::widened;
use super::strict::opaque;
use crate::ir::builder::{Direction, Padding};

pub const RULES: &[Rule] = &[
    many("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5", single),
    many("NonMaxSuppressionWithOverlaps", single),
    many("CombinedNonMaxSuppression", combined),
];

struct Thresholds<'a> {
    overlap: Expr<'a>,
    score: Expr<'a>,
    /// Where this is positive, an overlap lowers a score and does not remove the box.
    sigma: Option<Expr<'a>>,
}

/// For each of several groups, the boxes that were picked. The first `counts` of each row hold.
struct Picked<'a> {
    indices: Expr<'a>,
    scores: Expr<'a>,
    counts: Expr<'a>,
}

/// Intersection over union of `boxes`, `[groups, count, 4]`, with one box of each group.
fn overlaps<'a>(boxes: Expr<'a>, chosen: Expr<'a>) -> Expr<'a> {
    let extents = |boxes: Expr<'a>| {
        [0, 1].map(|axis| (boxes.at(2, axis).min(boxes.at(2, axis + 2)), boxes.at(2, axis).max(boxes.at(2, axis + 2))))
    };
    let area =
        |[rows, columns]: [(Expr<'a>, Expr<'a>); 2]| opaque((rows.1 - rows.0).max(0) * (columns.1 - columns.0).max(0));
    let best = boxes.pick(&[boxes.b.range(DType::I32, &chosen.dim(0)), chosen], &chosen.shape()).unsqueeze(1);
    let (all, best) = (extents(boxes), extents(best));
    let shared = area([0, 1].map(|axis| (all[axis].0.max(best[axis].0), all[axis].1.min(best[axis].1))));
    (area(all).gt(0) & area(best).gt(0)).select(shared / (area(all) + area(best) - shared), 0)
}

/// Picks the best remaining box of each group of `scores`, up to `most` times.
fn greedy<'a>(
    scores: Expr<'a>,
    most: &Dim,
    limits: &Thresholds<'a>,
    overlaps: impl FnOnce(Expr<'a>) -> Expr<'a>,
) -> Picked<'a> {
    let (b, groups) = (scores.b, scores.dim(0));
    // One spare slot, so that an update fits even if nothing may be picked.
    let table = [groups.clone(), most + 1];
    let start = [
        b.int(DType::I64, 0),
        scores,
        scores.gt(limits.score),
        b.full(DType::I32, &table, 0.0),
        b.full(scores.dtype(), &table, 0.0),
        b.full(DType::I32, &[groups], 0.0),
    ];
    let end = b.while_loop(
        &start,
        |state| state[0].lt(most) & state[2].reduce_all(Reducer::Or),
        |state| {
            let (step, scores, is_open) = (state[0].to_dim().unwrap_or(Dim::ZERO), state[1], state[2]);
            let (candidates, found) = (is_open.select(scores, f64::NEG_INFINITY), is_open.reduce(Reducer::Or, &[1]));
            let best = found.select(candidates.arg_extreme(1, Direction::Gt, DType::I32), 0);
            let overlap = overlaps(best);
            let (mut lowered, mut survives) = (scores, !overlap.gt(limits.overlap));
            if let Some(sigma) = limits.sigma {
                lowered = sigma.gt(0).select(scores * (-0.5 / sigma * overlap * overlap).exp(), scores);
                survives = survives | sigma.gt(0);
            }
            let stays = is_open
                & survives
                & lowered.gt(limits.score)
                & b.iota(DType::I32, &scores.shape(), 1).ne(best.unsqueeze(1));
            let best_score = found.select(candidates.reduce(Reducer::Max, &[1]), 0);
            vec![
                state[0] + 1,
                lowered,
                stays,
                state[3].update_at(1, &step, best),
                state[4].update_at(1, &step, best_score),
                state[5] + found.convert(DType::I32),
            ]
        },
    );
    Picked { indices: end[3].narrow(1, 0, most), scores: end[4].narrow(1, 0, most), counts: end[5] }
}

fn single(n: Site) -> Result<Vec<Expr>> {
    let (boxes, scores, most) = (widened(n.input(0)), widened(n.input(1)), n.size(2)?);
    let optional = |position: usize| (position < n.items.len()).then(|| n.input(position).convert(scores.dtype()));
    let overlap = optional(3).map_or_else(|| n.number("iou_threshold").map(|limit| scores.like(limit)), Ok)?;
    let limits =
        Thresholds { overlap, score: optional(4).unwrap_or(scores.like(f64::from(f32::MIN))), sigma: optional(5) };
    let is_padded = n.has("pad_to_max_output_size") && n.bool("pad_to_max_output_size")?;
    let most = if is_padded { most } else { most.lesser(scores.dim(0)) };
    let picked = greedy(scores.unsqueeze(0), &most, &limits, |best| {
        if n.op.ends_with("Overlaps") {
            boxes.take(1, best).matrix_transpose()
        } else {
            overlaps(boxes.unsqueeze(0), best)
        }
    });
    let count = picked.counts.squeeze(0);
    let kept = if is_padded { most } else { count.to_dim()?.within(&most) };
    let [indices, scores] = [picked.indices, picked.scores].map(|row| row.squeeze(0).narrow(0, 0, &kept));
    Ok(match n.output_types()?.len() {
        1 => vec![indices],
        2 => vec![indices, count],
        _ => vec![indices, scores.convert(n.input(1).dtype()), count],
    })
}

fn combined(n: Site) -> Result<Vec<Expr>> {
    let [batch, count, classes] = n.input(1).dims()?;
    let (per_class, mut total) = (n.size(2)?, n.size(3)?);
    if n.bool("pad_per_class")? {
        total = total.lesser(&per_class * &classes);
    }
    let per_class = per_class.lesser(&count);
    let boxes = n
        .input(0)
        .broadcast_to(&[&batch, &count, &classes, &Dim::Static(4)].map(Dim::clone))
        .move_axis(2, 1)
        .merge_axes(0..2);
    let limits = Thresholds { overlap: n.input(4), score: n.input(5), sigma: None };
    let picked = greedy(n.input(1).move_axis(2, 1).merge_axes(0..2), &per_class, &limits, |best| overlaps(boxes, best));

    let (table, pooled) = (picked.indices.shape(), [batch.clone(), &classes * &per_class]);
    let holds = n.b.iota(DType::I32, &table, 1).lt(picked.counts.unsqueeze(1));
    let ranked = holds.select(picked.scores, f64::NEG_INFINITY).reshape(&pooled).sorted(1, Direction::Gt).1;
    let ranked = ranked.pad_axis(0, 1, Padding::edges(0, &total - &pooled[1]));
    let counts = picked.counts.reshape(&[batch, classes]).sum(&[1]).min(&total);
    let (rows, shape) = (n.b.iota(DType::I32, &ranked.shape(), 0), ranked.shape());
    let is_valid = n.b.iota(DType::I32, &shape, 1).lt(counts.unsqueeze(1));
    let mut chosen = boxes
        .pick(&[n.b.iota(DType::I32, &table, 0), picked.indices], &table)
        .reshape_axes(0..2, &pooled)
        .pick(&[rows, ranked], &shape);
    if n.bool("clip_boxes")? {
        chosen = chosen.clamp(0, 1);
    }
    Ok(vec![
        is_valid.unsqueeze(2).select(chosen, 0),
        is_valid.select(picked.scores.reshape(&pooled).take_along(1, ranked), 0),
        is_valid.select(ranked / per_class.greater(1), 0).convert(DType::F32),
        counts,
    ])
}
