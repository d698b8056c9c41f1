//! Holds commands' whole output against a file, which `UPDATE_EXPECTED=1` rewrites.
//!
//! Only three things may differ from the file: the programs' version, timings, and the last digits of values that an
//! engine computed, which depend on the CPU's vector instructions.

use std::fs;
use std::path::{Path, PathBuf};

use super::Outcome;

/// The commands with one of these print timings.
const TIMED: [&str; 2] = [" --repeat", " --profile"];
/// The commands with one of these print computed values.
const COMPUTING: [&str; 3] = ["tfinspect run ", " --run", " --verify"];
/// How far such a value may be from the file's, as a share of 1 plus its size: a few roundings of a `float32`.
const ROUNDING: f64 = 1e-6;
/// Numbers that are written shorter than this, such as a tolerance of `1e-7`, must be the same.
const SHORTEST_ROUNDED: usize = 7;

/// For a test in Rust: the outcomes must be those in `tests/cli/expected/NAME.txt`.
#[track_caller]
pub fn assert_expected(name: &str, outcomes: impl IntoIterator<Item = Outcome>) {
    let text: String = outcomes.into_iter().map(|outcome| masked(outcome).to_string()).collect();
    assert_file_holds(&path_in_tests("expected").join(format!("{name}.txt")), &text);
}

pub fn path_in_tests(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli").join(name)
}

pub fn masked(mut outcome: Outcome) -> Outcome {
    for text in [&mut outcome.stdout, &mut outcome.stderr] {
        for program in ["tfinspect", "tfconvert"] {
            *text = text.replace(&format!("{program} {}", env!("CARGO_PKG_VERSION")), &format!("{program} <version>"));
        }
        if TIMED.iter().any(|flag| outcome.line.contains(flag)) && outcome.status == Some(0) {
            *text = without_timings(text);
        }
    }
    outcome
}

/// Hides every fraction, and a table's padding, which depends on their lengths.
fn without_timings(text: &str) -> String {
    let hidden: String = pieces(text).map(|piece| if fraction(piece).is_some() { "<time>" } else { piece }).collect();
    hidden.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

#[track_caller]
pub fn assert_file_holds(path: &Path, actual: &str) {
    let expected = fs::read_to_string(path).unwrap_or_default();
    let Some(difference) = first_difference(&expected, actual) else { return };
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        return fs::write(path, actual).unwrap();
    }
    panic!("{}:{difference}\nIf that is meant, run with UPDATE_EXPECTED=1 and read `git diff`.", path.display());
}

fn first_difference(expected: &str, actual: &str) -> Option<String> {
    let expected: Vec<&str> = expected.lines().collect();
    let actual: Vec<&str> = actual.lines().collect();
    let mut command = "";
    for index in 0..expected.len().max(actual.len()) {
        let [wanted, got] = [&expected, &actual].map(|lines| lines.get(index).copied().unwrap_or("<the end>"));
        let computes = COMPUTING.iter().any(|words| command.contains(words));
        if wanted != got && !(computes && same_but_for_rounding(wanted, got)) {
            return Some(format!("{}, after\n{command}\nexpected: {wanted}\n  actual: {got}", index + 1));
        }
        if wanted.starts_with("$ ") {
            command = wanted;
        }
    }
    None
}

fn same_but_for_rounding(wanted: &str, got: &str) -> bool {
    let same = |(wanted, got): (&str, &str)| match (fraction(wanted), fraction(got)) {
        (Some(a), Some(b)) if wanted.len().max(got.len()) >= SHORTEST_ROUNDED => {
            (a - b).abs() <= ROUNDING * (1.0 + a.abs())
        }
        _ => wanted == got,
    };
    pieces(wanted).count() == pieces(got).count() && pieces(wanted).zip(pieces(got)).all(same)
}

/// Splits text into words, numbers, and each character between them.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first_width = text.chars().next()?.len_utf8();
        let word_end = text.find(|c: char| !c.is_alphanumeric() && !".-+".contains(c)).unwrap_or(text.len());
        let piece;
        (piece, text) = text.split_at(word_end.max(first_width));
        Some(piece)
    })
}

/// The value of a number that is written with a point or an exponent.
fn fraction(piece: &str) -> Option<f64> {
    piece.parse().ok().filter(|_| piece.contains(['.', 'e']))
}

#[test]
fn only_the_last_digits_of_computed_values_may_differ() {
    let differs = |command: &str, wanted: &str, got: &str| {
        first_difference(&format!("$ {command}\n| {wanted}"), &format!("$ {command}\n| {got}")).is_some()
    };
    assert!(!differs("tfinspect run m", "y  0.21516901, -1.5", "y  0.215169, -1.5"));
    assert!(differs("tfinspect run m", "y  0.21516901", "y  0.21517901"));
    assert!(differs("tfinspect run m", "y  0.21516901", "z  0.21516901"));
    assert!(differs("tfinspect run m", "y  0.21516901", "y  0.21516901, 1"));
    assert!(differs("tfinspect run m", "rtol 1e-7", "rtol 1e-9"));
    assert!(differs("tfinspect run m", "10000000 elements", "10000001 elements"));
    assert!(differs("tfinspect variables m", "0.21516901", "0.215169"));
}
