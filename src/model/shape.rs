//! The shapes that users ask for.

use std::str::FromStr;

use wildmatch::WildMatch;

use crate::error::{Error, Result};
use crate::limits::MAX_RANK;
use crate::lower::Extent;
use crate::tensor::files::position_of;

/// A shape for an input, parsed from `KEY=1,?,batch`.
///
/// A `?` stays dynamic, dimensions of one name are equal, `KEY=` is a scalar, and a `*` in the key matches several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeRequest {
    pub(crate) key: String,
    pub(crate) extents: Vec<Extent>,
}

impl ShapeRequest {
    /// The position of the key that this names or, if it has a `*`, of each that it matches.
    pub(crate) fn positions<'a>(&self, keys: impl Iterator<Item = &'a str> + Clone) -> Vec<usize> {
        let named = position_of(&self.key, keys.clone());
        if named.is_some() || !self.key.contains('*') {
            return named.into_iter().collect();
        }
        let pattern = WildMatch::new(&self.key);
        let matches =
            |key: &str| pattern.matches(key) || key.strip_suffix(":0").is_some_and(|node| pattern.matches(node));
        keys.enumerate().filter(|(_, key)| matches(key)).map(|(position, _)| position).collect()
    }
}

impl FromStr for ShapeRequest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, sizes) = text.rsplit_once('=').ok_or_else(|| error!(Usage, "write it as KEY=1,224,224,3"))?;
        let sizes = sizes.trim().trim_matches(['[', ']', '(', ')']).split_terminator(',');
        let extents: Vec<Extent> = sizes.map(|size| extent(size.trim())).collect::<Result<_>>()?;
        if extents.len() > MAX_RANK {
            bail!(Limit, "a shape of rank {} is over the limit of {MAX_RANK}", extents.len());
        }
        Ok(Self { key: key.to_owned(), extents })
    }
}

fn extent(text: &str) -> Result<Extent> {
    let is_name = text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || c == '_');
    match text.parse() {
        _ if matches!(text, "?" | "-1" | "None") => Ok(Extent::Dynamic),
        Ok(size @ 0..) => Ok(Extent::Fixed(size)),
        _ if is_name => Ok(Extent::Named(text.to_owned())),
        _ => bail!(Usage, "`{text}` is not a size, `?` or a name; separate dimensions with commas"),
    }
}

/// The declared shape made more exact by a request, or `None` if they conflict.
pub fn narrowed(declared: &[Extent], requested: &[Extent]) -> Option<Vec<Extent>> {
    let narrow = |(declared, requested): (&Extent, &Extent)| match (declared, requested) {
        (Extent::Fixed(a), Extent::Fixed(b)) if a != b => None,
        (Extent::Fixed(_), _) | (_, Extent::Dynamic) => Some(declared.clone()),
        _ => Some(requested.clone()),
    };
    (declared.len() == requested.len()).then(|| declared.iter().zip(requested).map(narrow).collect())?
}

pub fn describe_shape(extents: &[Extent]) -> String {
    let describe = |extent: &Extent| match extent {
        Extent::Fixed(size) => size.to_string(),
        Extent::Dynamic => "?".into(),
        Extent::Named(name) => name.clone(),
    };
    format!("[{}]", extents.iter().map(describe).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extents(text: &str) -> Vec<Extent> {
        text.parse::<ShapeRequest>().unwrap().extents
    }

    #[test]
    fn requests_are_parsed() {
        assert_eq!(extents("a=b=2, ?,n"), [Extent::Fixed(2), Extent::Dynamic, Extent::Named("n".into())]);
        assert_eq!(extents("x="), []);
        for wrong in ["x", "x=1x2", "x=-2", "x=1,,2"] {
            assert!(wrong.parse::<ShapeRequest>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_request_cannot_contradict_the_model() {
        assert_eq!(narrowed(&extents("x=?,3"), &extents("x=2,?")), Some(extents("x=2,3")));
        assert_eq!(narrowed(&extents("x=?,3"), &extents("x=2,4")), None);
        assert_eq!(narrowed(&extents("x=?,3"), &extents("x=2")), None);
    }
}
