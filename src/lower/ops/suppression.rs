//! Non-maximum suppression.

use super::common::*;
use super::precision::widened;
use super::strict::opaque;
use crate::ir::builder::{Direction, Padding, loop_state};

pub const RULES: &[Rule] = &[
    many("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5", single),
    many("NonMaxSuppressionWithOverlaps", single),
    many("CombinedNonMaxSuppression", combined),
];

/// A box is two opposite corners, each a row and a column.
const COORDINATES: i64 = 4;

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

/// What some boxes cover along one axis.
#[derive(Clone, Copy)]
struct Interval<'a> {
    low: Expr<'a>,
    high: Expr<'a>,
}

#[derive(Clone, Copy)]
struct Rectangles<'a> {
    rows: Interval<'a>,
    columns: Interval<'a>,
}

impl<'a> Interval<'a> {
    /// Either end may be the lower.
    fn between(one: Expr<'a>, other: Expr<'a>) -> Self {
        Self { low: one.min(other), high: one.max(other) }
    }

    fn shared_with(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    fn length(self) -> Expr<'a> {
        (self.high - self.low).max(0)
    }
}

impl<'a> Rectangles<'a> {
    /// `boxes` is `[groups, count, 4]`.
    fn of(boxes: Expr<'a>) -> Self {
        let coordinate = |position: i64| boxes.at(2, position);
        Self {
            rows: Interval::between(coordinate(0), coordinate(2)),
            columns: Interval::between(coordinate(1), coordinate(3)),
        }
    }

    fn shared_with(self, other: Self) -> Self {
        Self { rows: self.rows.shared_with(other.rows), columns: self.columns.shared_with(other.columns) }
    }

    fn area(self) -> Expr<'a> {
        opaque(self.rows.length() * self.columns.length())
    }
}

/// Intersection over union of `boxes`, `[groups, count, 4]`, with one box of each group.
fn overlaps<'a>(boxes: Expr<'a>, chosen: Expr<'a>) -> Expr<'a> {
    let groups = boxes.b.range(DType::I32, &chosen.dim(0));
    let chosen_boxes = boxes.pick(&[groups, chosen], &chosen.shape()).unsqueeze(1);
    let all = Rectangles::of(boxes);
    let best = Rectangles::of(chosen_boxes);
    let intersection = all.shared_with(best).area();
    let have_areas = all.area().gt(0) & best.area().gt(0);
    have_areas.select(intersection / (all.area() + best.area() - intersection), 0)
}

loop_state! {
    /// The search in every group, after some picks.
    struct Search {
        step,
        /// As overlaps have lowered them.
        scores,
        /// Whether a box may still be picked.
        is_open,
        picked_indices,
        picked_scores,
        picked_counts,
    }
}

impl<'a> Search<'a> {
    fn start(scores: Expr<'a>, most: &Dim, limits: &Thresholds<'a>) -> Self {
        let b = scores.b;
        // One spare slot, so that an update fits even if nothing may be picked.
        let table = [scores.dim(0), most + 1];
        Self {
            step: b.int(DType::I64, 0),
            scores,
            is_open: scores.gt(limits.score),
            picked_indices: b.full(DType::I32, &table, 0.0),
            picked_scores: b.full(scores.dtype(), &table, 0.0),
            picked_counts: b.full(DType::I32, &[scores.dim(0)], 0.0),
        }
    }

    /// Picks the best open box of each group, and closes those that it overlaps too much.
    fn advance(self, limits: &Thresholds<'a>, overlaps_with: impl FnOnce(Expr<'a>) -> Expr<'a>) -> Self {
        let Self { step, scores, is_open, .. } = self;
        let slot = step.to_dim().unwrap_or(Dim::ZERO);
        let candidates = is_open.select(scores, f64::NEG_INFINITY);
        let is_found = is_open.reduce(Reducer::Or, &[1]);
        let best = is_found.select(candidates.arg_extreme(1, Direction::Gt, DType::I32), 0);
        let overlap = overlaps_with(best);
        let mut lowered = scores;
        let mut survives = !overlap.gt(limits.overlap);
        if let Some(sigma) = limits.sigma {
            lowered = sigma.gt(0).select(scores * (-0.5 / sigma * overlap * overlap).exp(), scores);
            survives = survives | sigma.gt(0);
        }
        let is_good_enough = is_open & survives & lowered.gt(limits.score);
        let stays_open = is_good_enough & scores.b.iota(DType::I32, &scores.shape(), 1).ne(best.unsqueeze(1));
        let best_score = is_found.select(candidates.reduce(Reducer::Max, &[1]), 0);
        Self {
            step: step + 1,
            scores: lowered,
            is_open: stays_open,
            picked_indices: self.picked_indices.update_at(1, &slot, best),
            picked_scores: self.picked_scores.update_at(1, &slot, best_score),
            picked_counts: self.picked_counts + is_found.convert(DType::I32),
        }
    }
}

/// Picks the best remaining box of each group of `scores`, up to `most` times.
fn greedy<'a>(
    scores: Expr<'a>,
    most: &Dim,
    limits: &Thresholds<'a>,
    overlaps_with: impl FnOnce(Expr<'a>) -> Expr<'a>,
) -> Picked<'a> {
    let end = scores.b.while_loop(
        Search::start(scores, most, limits),
        |search| search.step.lt(most) & search.is_open.reduce_all(Reducer::Or),
        |search| search.advance(limits, overlaps_with),
    );
    Picked {
        indices: end.picked_indices.narrow(1, 0, most),
        scores: end.picked_scores.narrow(1, 0, most),
        counts: end.picked_counts,
    }
}

/// Each version of the op takes one more threshold as an input.
fn thresholds<'a>(n: Site<'a>, scores: Expr<'a>) -> Result<Thresholds<'a>> {
    let mut given = n.inputs_from(3).into_iter().map(|threshold| threshold.convert(scores.dtype()));
    let overlap = match given.next() {
        Some(overlap) => overlap,
        None => scores.like(n.number("iou_threshold")?),
    };
    let score = given.next().unwrap_or_else(|| scores.like(f64::from(f32::MIN)));
    Ok(Thresholds { overlap, score, sigma: given.next() })
}

fn single(n: Site) -> Result<Vec<Expr>> {
    let [boxes, scores] = n.inputs().map(widened);
    let asked = n.size(2)?;
    let is_padded = n.has("pad_to_max_output_size") && n.bool("pad_to_max_output_size")?;
    let most = if is_padded { asked } else { asked.lesser(scores.dim(0)) };
    let limits = thresholds(n, scores)?;
    let has_table_of_overlaps = n.op.ends_with("Overlaps");
    let picked = greedy(scores.unsqueeze(0), &most, &limits, |best| {
        if has_table_of_overlaps { boxes.take(1, best).matrix_transpose() } else { overlaps(boxes.unsqueeze(0), best) }
    });
    let count = picked.counts.squeeze(0);
    let kept = if is_padded { most } else { count.to_dim()?.within(&most) };
    let [indices, scores] = [picked.indices, picked.scores].map(|row| row.squeeze(0).narrow(0, 0, &kept));
    Ok(match &*n.op {
        "NonMaxSuppressionV4" => vec![indices, count],
        "NonMaxSuppressionV5" => vec![indices, scores.convert(n.input(1).dtype()), count],
        _ => vec![indices],
    })
}

/// Suppresses within each class of each image, and then keeps each image's best of all classes.
fn combined(n: Site) -> Result<Vec<Expr>> {
    let [boxes, scores, _, _, overlap, score] = n.inputs();
    let [batch, count, classes] = scores.dims()?;
    let per_class = n.size(2)?;
    let mut total = n.size(3)?;
    if n.bool("pad_per_class")? {
        total = total.lesser(&per_class * &classes);
    }
    let per_class = per_class.lesser(&count);

    // A group is one class of one image.
    let boxes = boxes.broadcast_to(&[batch.clone(), count, classes.clone(), COORDINATES.into()]);
    let [boxes, scores] = [boxes, scores].map(|x| x.move_axis(2, 1).merge_axes(0..2));
    let picked = greedy(scores, &per_class, &Thresholds { overlap, score, sigma: None }, |best| overlaps(boxes, best));

    let by_group = picked.indices.shape();
    let by_image = [batch.clone(), &classes * &per_class];
    let ranked = best_first(&picked, &by_image, &total);
    let counts = picked.counts.reshape(&[batch, classes]).sum(&[1]).min(&total);
    let result_shape = ranked.shape();
    let images = n.b.iota(DType::I32, &result_shape, 0);
    let is_valid = n.b.iota(DType::I32, &result_shape, 1).lt(counts.unsqueeze(1));
    let picked_boxes = boxes.pick(&[n.b.iota(DType::I32, &by_group, 0), picked.indices], &by_group);
    let mut best_boxes = picked_boxes.reshape_axes(0..2, &by_image).pick(&[images, ranked], &result_shape);
    if n.bool("clip_boxes")? {
        best_boxes = best_boxes.clamp(0, 1);
    }
    Ok(vec![
        is_valid.unsqueeze(2).select(best_boxes, 0),
        is_valid.select(picked.scores.reshape(&by_image).take_along(1, ranked), 0),
        is_valid.select(ranked / per_class.greater(1), 0).convert(DType::F32),
        counts,
    ])
}

/// For each image, the places of its `total` best picks, once those of its classes are laid out as `by_image`.
fn best_first<'a>(picked: &Picked<'a>, by_image: &[Dim], total: &Dim) -> Expr<'a> {
    let is_picked = picked.indices.b.iota(DType::I32, &picked.indices.shape(), 1).lt(picked.counts.unsqueeze(1));
    let (_, places) = is_picked.select(picked.scores, f64::NEG_INFINITY).reshape(by_image).sorted(1, Direction::Gt);
    places.pad_axis(0, 1, Padding::edges(0, total - places.dim(1)))
}
