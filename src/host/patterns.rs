//! Matching and replacing regular expressions.

use std::cell::RefCell;
use std::rc::Rc;

use regex::bytes::Regex;
use rustc_hash::FxHashMap;

use super::call::{Call, Kernel, Outputs, kernel};
use super::re2;
use crate::error::Result;
use crate::tensor::quoted;

pub const KERNELS: &[Kernel] = &[
    kernel("RegexFullMatch", |call| {
        let regex = compiled(call.one_string(1)?, Extent::Whole)?;
        call.measure_each(|string| regex.is_match(string).into())
    }),
    kernel("RegexReplace", replace),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Extent {
    Whole,
    AnyPart,
}

/// Compiling takes far longer than matching a batch, so each thread keeps its latest patterns.
fn compiled(pattern: &[u8], extent: Extent) -> Result<Rc<Regex>> {
    const MOST_KEPT: usize = 64;
    type ByPattern = FxHashMap<(Vec<u8>, Extent), Rc<Regex>>;
    thread_local!(static KEPT: RefCell<ByPattern> = RefCell::default());
    KEPT.with_borrow_mut(|kept| {
        let key = (pattern.to_vec(), extent);
        if let Some(regex) = kept.get(&key) {
            return Ok(regex.clone());
        }
        let regex =
            compile(pattern, extent).map_err(|error| error.context(format_args!("the pattern {}", quoted(pattern))))?;
        if kept.len() == MOST_KEPT {
            kept.clear();
        }
        Ok(kept.entry(key).or_insert(Rc::new(regex)).clone())
    })
}

fn compile(pattern: &[u8], extent: Extent) -> Result<Regex> {
    let pattern = re2::translate(str::from_utf8(pattern).map_err(|_| error!(Invalid, "it is not UTF-8"))?)?;
    // The pattern must be sound by itself: `a)(b` would be once it is in a group.
    let alone = Regex::new(&pattern);
    let regex =
        if extent == Extent::Whole { alone.and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z"))) } else { alone };
    regex.map_err(|cause| {
        let cause = cause.to_string();
        error!(Invalid, "{}", cause.lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}

enum Piece {
    Byte(u8),
    Group(usize),
}

fn rewrite_pieces(rewrite: &[u8]) -> Result<Vec<Piece>> {
    let mut bytes = rewrite.iter();
    let mut pieces = vec![];
    while let Some(&byte) = bytes.next() {
        pieces.push(match if byte == b'\\' { bytes.next() } else { Some(&byte) } {
            Some(digit @ b'0'..=b'9') if byte == b'\\' => Piece::Group(usize::from(digit - b'0')),
            Some(&same) if same == byte => Piece::Byte(byte),
            _ => bail!(
                Invalid,
                "in the rewrite {}, a backslash is followed by neither a digit nor another",
                quoted(rewrite)
            ),
        });
    }
    Ok(pieces)
}

fn replace(call: &Call) -> Outputs {
    let regex = compiled(call.one_string(1)?, Extent::AnyPart)?;
    let pieces = rewrite_pieces(call.one_string(2)?)?;
    let is_global = call.flag("replace_global")?;
    let last_group =
        pieces.iter().filter_map(|piece| if let Piece::Group(group) = piece { Some(*group) } else { None }).max();
    // RE2 replaces nothing if the rewrite names a group that the pattern lacks.
    if last_group.is_some_and(|group| group >= regex.captures_len()) {
        return Ok(vec![call.operand(0)?.clone()]);
    }
    let mut groups = regex.capture_locations();
    call.rewrite_each(|string, out| {
        let mut copied = 0;
        let mut search_from = 0;
        let mut last_end = None;
        while search_from <= string.len() {
            let found = match last_group {
                Some(_) => regex.captures_read_at(&mut groups, string, search_from),
                None => regex.find_at(string, search_from),
            };
            let Some(found) = found else { break };
            // An empty match right after another is passed over, by a whole character.
            if found.is_empty() && last_end == Some(found.start()) {
                let ahead = &string[search_from..string.len().min(search_from + char::MAX.len_utf8())];
                let next = ahead.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
                search_from += next.map_or(1, char::len_utf8);
                continue;
            }
            out.write(&string[copied..found.start()])?;
            for piece in &pieces {
                match piece {
                    Piece::Byte(byte) => out.write(&[*byte])?,
                    Piece::Group(group) => {
                        out.write(groups.get(*group).map_or(b"", |(start, end)| &string[start..end]))?
                    }
                }
            }
            (copied, search_from, last_end) = (found.end(), found.end(), Some(found.end()));
            if !is_global {
                break;
            }
        }
        out.write(&string[copied..])
    })
}
