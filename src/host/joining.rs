//! Joining strings: rows, segments and n-grams.

use std::iter::repeat_n;

use super::call::{Call, Kernel, Outputs, kernel, within_limit};
use crate::tensor::StringList;

pub const KERNELS: &[Kernel] =
    &[kernel("JoinRows", join_rows), kernel("JoinSegments", join_segments), kernel("StringNGrams", ngrams)];

/// Joins along the last axis.
fn join_rows(call: &Call) -> Outputs {
    let strings = call.strings(0)?;
    let separator = call.bytes("separator")?;
    let (&width, shape) = call.shape(0)?.split_last().ok_or_else(|| error!(Invalid, "a scalar has no rows"))?;
    let mut joined = StringList::default();
    for row in 0..within_limit(Some(shape.iter().product()), "rows")? {
        joined.push_joined((0..width).map(|column| strings.get(row * width + column)), separator)?;
    }
    Ok(vec![joined.into_tensor(shape)?])
}

/// Takes a matrix, the segment of each of its rows, and the number of segments.
fn join_segments(call: &Call) -> Outputs {
    let strings = call.strings(0)?;
    let segments = call.integers(1)?;
    let count = call.one_integer(2)?;
    let separator = call.bytes("separator")?;
    let &[height, width] = call.shape(0)? else { bail!(Invalid, "the strings are no matrix") };
    ensure!(height == segments.len() && count >= 0, "the segments do not fit the strings");
    within_limit((count as usize).checked_mul(width.max(1)), "segments")?;
    if let Some(segment) = segments.iter().find(|segment| !(0..count).contains(segment)) {
        bail!(Invalid, "the segment id {segment} is not in [0, {count})");
    }
    let mut rows: Vec<usize> = (0..height).collect();
    rows.sort_by_key(|&row| segments[row]);
    let mut rest = &rows[..];
    let mut joined = StringList::default();
    for segment in 0..count {
        let members;
        (members, rest) = rest.split_at(rest.partition_point(|&row| segments[row] == segment));
        for column in 0..width {
            // TensorFlow writes no separator while it has nothing else.
            let parts = members.iter().map(|row| strings.get(row * width + column));
            joined.push_joined(parts.skip_while(|part| part.is_empty()), separator)?;
        }
    }
    Ok(vec![joined.into_tensor([count as usize, width])?])
}

/// Takes and gives the values and the row splits of a ragged matrix.
fn ngrams(call: &Call) -> Outputs {
    let words = call.strings(0)?;
    let rows = call.rows(1, words.len())?;
    let [separator, left, right] = [call.bytes("separator")?, call.bytes("left_pad")?, call.bytes("right_pad")?];
    let pad_width = usize::try_from(call.int("pad_width")?).ok();
    let keeps_short_rows = call.flag("preserve_short_sequences")?;
    let widths = call.ints("ngram_widths")?;
    ensure!(widths.iter().all(|&width| width > 0), "an n-gram's width is not positive");

    let mut grams = StringList::default();
    let mut splits = vec![0];
    let mut work = 0usize;
    for row in rows {
        let mut add_windows = |width: usize, padding: usize, grams: &mut StringList| {
            let length = padding.saturating_mul(2).saturating_add(row.len());
            let windows = length.saturating_add(1).saturating_sub(width);
            work =
                within_limit(windows.checked_mul(width).and_then(|words| words.checked_add(work)), "n-grams' words")?;
            if windows == 0 {
                return Ok(());
            }
            let own = row.clone().map(|index| words.get(index));
            let padded: Vec<&[u8]> = repeat_n(left, padding).chain(own).chain(repeat_n(right, padding)).collect();
            padded.windows(width).try_for_each(|window| grams.push_joined(window.iter().copied(), separator))
        };
        let before = grams.len();
        // Without any word in the batch there are no n-grams, not even of padding.
        for width in widths.iter().map(|&width| width as usize).filter(|_| words.len() > 0) {
            add_windows(width, pad_width.unwrap_or(width).min(width - 1), &mut grams)?;
        }
        if keeps_short_rows && !row.is_empty() && grams.len() == before {
            let padding = pad_width.ok_or_else(|| error!(Invalid, "a short row needs a `pad_width` of 0 or more"))?;
            add_windows(padding.saturating_mul(2).saturating_add(row.len()), padding, &mut grams)?;
        }
        splits.push(grams.len() as i64);
    }
    Ok(vec![grams.into_vector()?, call.numbers(1, &[splits.len()], &splits)?])
}
