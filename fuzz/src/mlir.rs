//! Mutation that often keeps MLIR text parsable: of whole lines, and of words for others of their kind.

use fastrand::Rng;

use crate::EDGES;

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "%@#!_.".contains(c)
}

/// Words, and the single characters between them.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = vec![];
    while let Some(first) = text.chars().next() {
        let word = text.find(|c| !is_in_word(c)).unwrap_or(text.len());
        let token;
        (token, text) = text.split_at(word.max(first.len_utf8()));
        tokens.push(token);
    }
    tokens
}

fn mutate_lines(text: &str, rng: &mut Rng) -> Option<String> {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let [one, other] = [rng.choice(0..lines.len())?, rng.choice(0..lines.len())?];
    match rng.u8(..3) {
        0 => drop(lines.remove(one)),
        1 => lines.insert(one, lines[other]),
        _ => lines.swap(one, other),
    }
    Some(lines.concat())
}

/// A type must change everywhere at once to stay consistent, and an operand in one place.
fn mutate_word(text: &str, rng: &mut Rng) -> Option<String> {
    let tokens = tokens(text);
    let words: Vec<usize> = (0..tokens.len()).filter(|&at| tokens[at].starts_with(is_in_word)).collect();
    let chosen = *rng.choice(&words)?;
    let old = tokens[chosen];
    let kind = |word: &str| (word.chars().next().map(|c| if c.is_ascii_digit() { '0' } else { c }), word.contains('.'));
    let alike: Vec<&str> = words.iter().map(|&at| tokens[at]).filter(|word| kind(word) == kind(old)).collect();
    let edge = rng.choice(EDGES)?.to_string();
    let new = if old.parse::<i64>().is_ok() && rng.bool() { &edge } else { rng.choice(alike)? };
    let is_everywhere = rng.u8(..4) == 0;
    let replaced = |(at, &token)| if at == chosen || (is_everywhere && token == old) { new } else { token };
    Some(tokens.iter().enumerate().map(replaced).collect())
}

/// Has the form that `fuzz_mutator!` takes. One time in four it mutates the bytes as they are.
pub fn mutate_mlir(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let mutated = str::from_utf8(&data[..size]).ok().and_then(|text| match rng.u8(..4) {
        0 => None,
        1 => mutate_lines(text, &mut rng),
        _ => mutate_word(text, &mut rng),
    });
    match mutated.filter(|mutated| mutated.len() <= max_size) {
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
        Some(mutated) => {
            data[..mutated.len()].copy_from_slice(mutated.as_bytes());
            mutated.len()
        }
    }
}
