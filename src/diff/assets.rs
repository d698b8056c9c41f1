//! The files beside a model.

use super::both::Both;
use super::description::Description;
use super::values::between_listings;
use super::{Category, Change, Kind};
use crate::inspect::assets::Asset;

/// The assets are sorted by path.
fn find<'a>(assets: &'a [Asset], path: &str) -> Option<&'a Asset> {
    assets.binary_search_by(|asset| asset.path.as_str().cmp(path)).ok().map(|index| &assets[index])
}

pub fn changes(sides: Both<&Description>) -> Vec<Change> {
    let change = |kind, asset: &Asset, detail| Change::new(Category::Assets, kind, &asset.path, detail);
    let mut changes = Vec::new();
    for old in &sides.old.assets {
        match find(&sides.new.assets, &old.path) {
            None => changes.push(change(Kind::Removed, old, format!("{} bytes", old.bytes))),
            Some(new) if new == old => {}
            Some(new) => changes.push(change(Kind::Changed, new, other_content(sides, Both { old, new }))),
        }
    }
    let added = sides.new.assets.iter().filter(|new| find(&sides.old.assets, &new.path).is_none());
    changes.extend(added.map(|new| change(Kind::Added, new, format!("{} bytes", new.bytes))));
    changes
}

fn other_content(sides: Both<&Description>, assets: Both<&Asset>) -> String {
    let lines = Both::from_fn(|side| sides[side].lines_of(assets[side])).transpose();
    match (lines.and_then(|lines| between_listings(lines.as_ref())), assets.map(|asset| asset.bytes)) {
        (Some(lines), _) => format!("lines, from 0: {lines}"),
        (None, bytes) if bytes.agree() => format!("other content, still {} bytes", bytes.new),
        (None, bytes) => format!("other content, {} → {} bytes", bytes.old, bytes.new),
    }
}
