//! Splitting each string of a vector into a row of a sparse matrix.

use memchr::memmem;

use super::call::{Call, Kernel, Outputs, kernel, sparse_positions, within_limit};
use super::text::{is_space, without_leading_space};
use crate::error::Result;
use crate::tensor::StringList;

pub const KERNELS: &[Kernel] = &[kernel("StringSplit", at_any_byte), kernel("StringSplitV2", at_separator)];

fn split_each(call: &Call, split: impl Fn(&[u8], &mut StringList) -> Result<()>) -> Outputs {
    let mut pieces = StringList::default();
    let mut splits = vec![0];
    for string in call.strings(0)?.iter() {
        split(string, &mut pieces)?;
        splits.push(within_limit(Some(pieces.len()), "pieces")? as i64);
    }
    let [indices, shape] = sparse_positions(&splits);
    Ok(vec![indices, pieces.into_vector()?, shape])
}

/// Without delimiters, each byte is a piece.
fn at_any_byte(call: &Call) -> Outputs {
    let delimiters = call.one_string(1)?;
    let skips_empty = call.flag("skip_empty")?;
    split_each(call, |string, pieces| {
        if delimiters.is_empty() || string.is_empty() {
            return string.chunks(1).try_for_each(|byte| pieces.push(byte));
        }
        let all = string.split(|byte| delimiters.contains(byte));
        all.filter(|piece| !(skips_empty && piece.is_empty())).try_for_each(|piece| pieces.push(piece))
    })
}

/// Without a separator, runs of white space separate.
fn at_separator(call: &Call) -> Outputs {
    let separator = call.one_string(1)?;
    let most_splits = usize::try_from(call.int("maxsplit")?).unwrap_or(usize::MAX);
    if most_splits == 0 {
        return split_each(call, |string, pieces| pieces.push(string));
    }
    if separator.is_empty() {
        return split_each(call, |string, pieces| at_white_space(string, most_splits, pieces));
    }
    let finder = memmem::Finder::new(separator);
    split_each(call, |string, pieces| {
        let mut start = 0;
        for found in finder.find_iter(string).take(most_splits) {
            pieces.push(&string[start..found])?;
            start = found + separator.len();
        }
        pieces.push(&string[start..])
    })
}

fn at_white_space(string: &[u8], most_splits: usize, pieces: &mut StringList) -> Result<()> {
    let mut rest = without_leading_space(string);
    for _ in 0..most_splits {
        if rest.is_empty() {
            return Ok(());
        }
        let (word, after) = rest.split_at(rest.iter().position(is_space).unwrap_or(rest.len()));
        pieces.push(word)?;
        rest = without_leading_space(after);
    }
    // Unlike Python, TensorFlow keeps the rest even if it is empty.
    pieces.push(rest)
}
