//! The cases cover the op types that the docs list, and are what they claim to be.

use std::collections::BTreeSet;

use crate::family::{Case, Family};

/// The op types that have no case, each with the reason.
const EXEMPT: [(&str, &str); 4] = [
    ("InitializeTableFromTextFile", NEEDS_AN_ASSET),
    ("InitializeTableFromTextFileV2", NEEDS_AN_ASSET),
    ("ReadFile", NEEDS_AN_ASSET),
    ("MutableDenseHashTable", "TensorFlow 2.22 runs only its later versions"),
];
const NEEDS_AN_ASSET: &str = "it reads an asset, which a GraphDef cannot have";

/// The names in the first column of the tables in `docs/ops.md`.
fn documented_ops() -> BTreeSet<&'static str> {
    let rows = include_str!("../../docs/ops.md").lines().filter(|line| line.starts_with("| `"));
    let first_cells = rows.map(|row| row.split('|').nth(1).unwrap());
    first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

fn all_cases() -> Vec<Case> {
    Family::all().into_iter().flat_map(|family| family.cases).collect()
}

#[test]
fn every_documented_op_has_a_case() {
    let documented = documented_ops();
    let cases = all_cases();
    let covered: BTreeSet<&str> = cases.iter().map(Case::op).collect();
    let exempt: BTreeSet<&str> = EXEMPT.iter().map(|(op, _reason)| *op).collect();
    assert_eq!(&documented - &covered, exempt, "the op types on the left have no recipe in scripts/op_cases/families");
    assert_eq!(&covered - &documented, BTreeSet::new(), "these op types have a case, but are not in docs/ops.md");
}

#[test]
fn the_outputs_of_every_case_need_its_op() {
    for family in Family::all() {
        for case in &family.cases {
            let needed = family.graph.ops_needed_by(&case.results);
            assert!(needed.contains(case.op()), "the outputs of {} need only {needed:?}", case.name);
        }
    }
}

#[test]
fn the_docs_count_the_op_types_of_each_source() {
    let cases = all_cases();
    for source in cases.iter().map(|case| &case.source).collect::<BTreeSet<_>>() {
        let ops: BTreeSet<&str> = cases.iter().filter(|case| case.source == *source).map(Case::op).collect();
        let row = format!("| `{source}` | {} |", ops.len());
        assert!(include_str!("../../docs/testing.md").contains(&row), "docs/testing.md lacks the row {row}");
    }
}
