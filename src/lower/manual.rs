//! Keeps `docs/ops.md` in step with the table of lowerings.
#![cfg(test)]

use std::collections::BTreeSet;
use std::fmt::Write;

use super::ops::{FAMILIES, Family, HOST_FAMILIES};

fn names(families: &'static [Family]) -> Vec<&'static str> {
    let rules = families.iter().flat_map(|family| family.1.iter().copied().flatten());
    rules.flat_map(|rule| rule.ops.split_whitespace()).collect()
}

fn page() -> String {
    let converted = names(FAMILIES);
    let mut page = format!(
        "# TensorFlow ops\n\n\
         These {} op types convert. Each takes dynamic shapes, and all the attributes and numeric types of its\n\
         CPU kernel, except as its row says. An input that names an axis, a permutation or a window must be a\n\
         constant, and a 3-D window with `SAME` padding must not be two or more shorter than its stride. Anything\n\
         else is refused by name, as is an attribute that the op's definition here lacks.\n\
         [Converting](converting.md) covers the ops that are not here.\n\n\
         This page is generated: `UPDATE_DOCS=1 cargo test ops_page`.\n",
        converted.len()
    );
    add_tables(&mut page, FAMILIES);
    write!(
        page,
        "\n# Ops of served models\n\n\
         These ops run, and stay outside the core of a split, as [Served models](serving.md) explains. {} of them\n\
         never convert. The others are listed above too, and are here for their strings or their tables.\n",
        names(HOST_FAMILIES).iter().filter(|op| !converted.contains(op)).count()
    )
    .unwrap();
    add_tables(&mut page, HOST_FAMILIES);
    page
}

fn add_tables(page: &mut String, families: &[Family]) {
    for (family, files) in families {
        let mut plain = vec![];
        let mut limited = vec![];
        for rule in files.iter().copied().flatten() {
            let ops = rule.ops.split_whitespace().map(|op| format!("`{op}`"));
            if rule.limits.is_empty() {
                plain.extend(ops)
            } else {
                limited.push((ops.collect::<Vec<_>>().join(", "), rule.limits))
            }
        }
        plain.sort();
        limited.sort();
        writeln!(page, "\n## {family}\n\n| op | limits |\n|---|---|").unwrap();
        for (ops, limits) in (!plain.is_empty()).then(|| (plain.join(", "), "none")).into_iter().chain(limited) {
            writeln!(page, "| {ops} | {limits} |").unwrap();
        }
    }
}

#[test]
fn the_ops_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/ops.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page(), "run `UPDATE_DOCS=1 cargo test ops_page`");
}

#[test]
fn each_op_is_tensorflows_and_has_one_rule() {
    let registry: BTreeSet<&str> =
        include_str!("../tf/op_registry.txt").lines().filter_map(|row| row.split('\t').next()).collect();
    for families in [FAMILIES, HOST_FAMILIES] {
        let mut seen = BTreeSet::new();
        let wrong: Vec<&str> =
            names(families).into_iter().filter(|op| !registry.contains(op) || !seen.insert(*op)).collect();
        assert_eq!(wrong, [""; 0]);
    }
}
