//! Reports about one model, as plain data.

pub mod assets;
pub mod audit;
pub mod check;
pub mod cost;
mod defaults;
mod effects;
pub mod exported;
pub mod features;
mod keras_python;
pub mod layers;
pub mod modules;
pub mod objects;
pub mod ops;
pub mod outline;
pub mod reach;
pub mod scopes;
pub mod signatures;
pub mod stats;
pub mod stored;
pub mod structure;
pub mod summary;
pub mod tables;
pub mod tree;
mod unexamined;
pub mod variables;

use std::collections::BTreeMap;

pub use effects::Effect;

/// The first `depth` parts of a name whose parts are separated by `/`.
pub fn scope_of(name: &str, depth: usize) -> &str {
    name.match_indices('/').nth(depth.saturating_sub(1)).map_or(name, |(end, _)| &name[..end])
}

/// The scope that a node is in; its own name if it is in none.
pub fn parent_scope(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(scope, _)| scope)
}

/// How often each item occurs, the most frequent first.
pub fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_insert(0) += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

/// Whether `pattern` occurs in `text`. A pattern with `*` (any text) or `?` (one character) must match all of it.
pub fn matches(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return text.contains(pattern);
    }
    wildmatch::WildMatch::new(pattern).matches(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_substring_or_a_whole_glob() {
        assert!(matches("kernel", "dense/kernel") && matches("d?nse/*", "dense/a/kernel"));
        assert!(!matches("kernel*", "dense/kernel") && !matches("bias", "dense/kernel"));
    }

    #[test]
    fn a_tally_names_the_frequent_and_counts_the_rest() {
        assert_eq!(crate::text::list_tally(&tally(["b", "a", "b", "c", "d"]), 2), "b ×2, a and 2 more");
    }
}
