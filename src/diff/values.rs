//! Two values in words: which keys, labels or elements differ.

use rustc_hash::FxHashMap;

use super::both::Both;
use crate::inspect::outline::Listing;
use crate::text::count;

/// Of each sort of difference.
const MOST_LISTED: usize = 8;
/// A longer text is cut to the part around a difference.
const MOST_CHARACTERS: usize = 80;

/// `a, b, c and 5 more`.
pub fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let left_out = items.len().saturating_sub(MOST_LISTED);
    let text = items.take(MOST_LISTED).collect::<Vec<_>>().join(", ");
    if left_out == 0 { text } else { format!("{text} and {} more", count(left_out as u64)) }
}

/// The text from a little before this character on, with `…` where it is cut.
fn excerpt(text: &str, from: usize) -> String {
    let length = text.chars().count();
    let start = if length <= MOST_CHARACTERS { 0 } else { from.saturating_sub(MOST_CHARACTERS / 4) };
    let [before, after] = [start > 0, start + MOST_CHARACTERS < length].map(|is_cut| if is_cut { "…" } else { "" });
    format!("{before}{}{after}", text.chars().skip(start).take(MOST_CHARACTERS).collect::<String>())
}

/// `old → new`, each cut so that their first difference shows.
pub fn between_texts(old: &str, new: &str) -> String {
    let common = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    format!("{} → {}", excerpt(old, common), excerpt(new, common))
}

/// The keys that were added, removed and given another value. `None` if there is none.
pub fn between_mappings(mappings: Both<&[(String, String)]>) -> Option<String> {
    let by_key = mappings.map(|entries| entries.iter().map(|(key, value)| (key, value)).collect::<FxHashMap<_, _>>());
    let only_in = |own: &[(String, String)], others: &FxHashMap<&String, &String>| {
        let lone: Vec<_> = own.iter().filter(|(key, _)| !others.contains_key(key)).collect();
        (lone.len(), listed(lone.iter().map(|(key, value)| format!("{} ({})", excerpt(key, 0), excerpt(value, 0)))))
    };
    let earlier = |key| by_key.old.get(key).copied();
    let remapped =
        mappings.new.iter().filter_map(|(key, new)| Some((key, earlier(key).filter(|old| *old != new)?, new)));
    let remapped: Vec<_> = remapped.collect();
    let moves = remapped.iter().map(|(key, old, new)| format!("{} {}", excerpt(key, 0), between_texts(old, new)));
    let sorts = [
        ("added", only_in(mappings.new, &by_key.old)),
        ("removed", only_in(mappings.old, &by_key.new)),
        ("remapped", (remapped.len(), listed(moves))),
    ];
    let found = sorts.into_iter().filter(|(_, (number, _))| *number > 0);
    let found: Vec<_> =
        found.map(|(what, (number, keys))| format!("{} {what}: {keys}", count(number as u64))).collect();
    (!found.is_empty()).then(|| found.join("; "))
}

/// Several strings that are all different are labels, each of which maps to its position.
fn as_labels(texts: &[String]) -> Option<Vec<(String, String)>> {
    let mut seen = rustc_hash::FxHashSet::default();
    let are_labels = texts.len() > 1 && texts.iter().all(|text| text.ends_with('\'') && seen.insert(text));
    are_labels.then(|| texts.iter().enumerate().map(|(position, text)| (text.clone(), position.to_string())).collect())
}

/// The labels or the elements that differ. `None` if none does.
pub fn between_listings(listings: Both<&Listing>) -> Option<String> {
    let Both { old, new } = listings.map(Listing::texts);
    if let (Some(old), Some(new)) = (as_labels(&old), as_labels(&new)) {
        return between_mappings(Both { old: &old, new: &new });
    }
    if let ([old], [new]) = (&*old, &*new) {
        return (old != new).then(|| between_texts(old, new));
    }
    let differing: Vec<usize> = (0..old.len().max(new.len())).filter(|&at| old.get(at) != new.get(at)).collect();
    let element = |&at: &usize| {
        let [old, new] = [&old, &new].map(|texts| texts.get(at).map_or("none", String::as_str));
        format!("[{at}] {}", between_texts(old, new))
    };
    (!differing.is_empty()).then(|| listed(differing.iter().map(element)))
}

/// An attribute's text in an outline, and its elements if those were kept.
#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    pub text: &'a str,
    pub listing: Option<&'a Listing>,
}

impl Attribute<'_> {
    /// The `int32[4]` with which a tensor's text starts.
    fn type_text(&self) -> &str {
        let end = self.text.find("] ").filter(|_| self.text.starts_with(char::is_alphabetic));
        end.map_or("", |end| &self.text[..=end])
    }

    fn is_hash(&self) -> bool {
        self.text.rsplit_once('#').is_some_and(|(_, end)| end.len() == 32 && end.chars().all(|c| c.is_ascii_hexdigit()))
    }

    fn shown(&self) -> String {
        let values = match self.listing {
            _ if !self.is_hash() => return self.text.to_owned(),
            Some(listing) => format!("[{}]", listed(listing.texts().iter().map(|text| excerpt(text, 0)))),
            None => "values of which only a hash was kept".to_owned(),
        };
        format!("{} {values}", self.type_text()).trim_start().to_owned()
    }
}

/// How two attributes with different texts differ.
pub fn between_attributes(attributes: Both<Attribute>) -> String {
    let Both { old, new } = attributes;
    let types = attributes.as_ref().map(Attribute::type_text);
    let elements = attributes.map(|attribute| attribute.listing).transpose().map(between_listings);
    match elements {
        Some(Some(elements)) if types.agree() => elements,
        Some(Some(elements)) => format!("{} → {}, {elements}", types.old, types.new),
        Some(None) if !types.agree() => format!("{} → {}", types.old, types.new),
        _ if !attributes.any(Attribute::is_hash) => between_texts(old.text, new.text),
        _ if old.shown() == new.shown() => format!("{} has other values", types.new).trim_start().to_owned(),
        _ => format!("{} → {}", old.shown(), new.shown()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(old: &str, new: &str) -> Option<String> {
        let listings = Both { old, new }.map(|texts| Listing::Texts(texts.split(' ').map(str::to_owned).collect()));
        between_listings(listings.as_ref())
    }

    #[test]
    fn labels_go_by_key_and_other_lists_by_position() {
        let labels = between("'a' 'b' 'c' 'd'", "'b' 'e' 'c'").unwrap();
        assert_eq!(labels, "1 added: 'e' (1); 2 removed: 'a' (0), 'd' (3); 1 remapped: 'b' 1 → 0");
        assert_eq!(between("1 2 3", "1 5 3 4").unwrap(), "[1] 2 → 5, [3] none → 4");
        assert_eq!(between("'a' 'a'", "'a' 'b'").unwrap(), "[1] 'a' → 'b'");
        assert_eq!(between("1 2", "1 2"), None);
    }

    #[test]
    fn a_long_text_is_cut_around_its_difference() {
        let [old, new] = ["x", "y"].map(|middle| "é".repeat(500) + middle + &"é".repeat(500));
        let (before, after) = ("é".repeat(20), "é".repeat(59));
        assert_eq!(between_texts(&old, &new), format!("…{before}x{after}… → …{before}y{after}…"));
    }
}
