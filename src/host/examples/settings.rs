//! The features of a `ParseExample` call, as its settings hold them.

use std::ops::Range;

use crate::error::Result;
use crate::ir::{Attr, Attrs};
use crate::tensor::DType;
use crate::tf::{Feature, FeatureOrigin, Layout};

const ORIGINS: [(&str, FeatureOrigin); 3] =
    [("example", FeatureOrigin::Example), ("context", FeatureOrigin::Context), ("steps", FeatureOrigin::Steps)];
const DTYPES: [DType; 4] = [DType::String, DType::F32, DType::I64, DType::I32];

pub struct ParsedFeature {
    /// Its default is an operand of the call.
    pub feature: Feature,
    /// The results of the call that it becomes. `Column::finish` lists them.
    pub results: Range<usize>,
}

impl ParsedFeature {
    /// The result that holds the values.
    pub fn values(&self) -> usize {
        self.results.start + usize::from(self.feature.layout == Layout::Sparse)
    }
}

pub fn features_setting(features: &[Feature]) -> Attrs {
    let sizes = |sizes: &[usize]| Attr::Array(sizes.iter().map(|&size| size.into()).collect());
    let described = |feature: &Feature| {
        let origin = ORIGINS.iter().find(|(_, origin)| *origin == feature.origin).map_or("", |(name, _)| name);
        let mut attrs = Attrs::new().with("key", Attr::Str(feature.key.clone())).with("origin", origin);
        attrs.set("dtype", feature.dtype.name());
        match &feature.layout {
            Layout::Fixed(shape) => attrs.set("fixed", sizes(shape)),
            Layout::Padded(shape) => attrs.set("padded", sizes(shape)),
            Layout::Sparse => attrs.set("sparse", true),
            Layout::Ragged(splits) => attrs.set("ragged", splits.name()),
        }
        if let Some(position) = feature.default {
            attrs.set("default", position);
        }
        Attr::Dict(if feature.may_lack_steps { attrs.with("may_lack_steps", true) } else { attrs })
    };
    Attrs::new().with("features", Attr::Array(features.iter().map(described).collect()))
}

/// The inverse of [`features_setting`].
pub fn features_of(settings: &Attrs) -> Result<Vec<ParsedFeature>> {
    let wrong = || error!(Invalid, "the setting `features` is missing or wrong");
    let Some(Attr::Array(listed)) = settings.get("features") else { return Err(wrong()) };
    let mut features = vec![];
    let mut next = 0;
    for attr in listed {
        let feature = if let Attr::Dict(attrs) = attr { read_feature(attrs) } else { None }.ok_or_else(wrong)?;
        let has_steps = usize::from(feature.origin == FeatureOrigin::Steps);
        let count = match feature.layout {
            Layout::Fixed(_) | Layout::Padded(_) => 1 + has_steps,
            Layout::Sparse => 3,
            Layout::Ragged(_) => 2 + has_steps,
        };
        features.push(ParsedFeature { feature, results: next..next + count });
        next += count;
    }
    Ok(features)
}

fn read_feature(attrs: &Attrs) -> Option<Feature> {
    let dtype = |name| DTYPES.into_iter().find(|dtype| Some(dtype.name()) == attrs.str(name));
    let size = |attr: &Attr| if let Attr::Int(size, _) = attr { usize::try_from(*size).ok() } else { None };
    let sizes = |name| if let Attr::Array(sizes) = attrs.get(name)? { sizes.iter().map(size).collect() } else { None };
    let Attr::Str(key) = attrs.get("key")? else { return None };
    let dense = sizes("fixed").map(Layout::Fixed).or(sizes("padded").map(Layout::Padded));
    Some(Feature {
        key: key.clone(),
        dtype: dtype("dtype")?,
        origin: ORIGINS.iter().find(|(name, _)| Some(*name) == attrs.str("origin"))?.1,
        layout: dense.or(attrs.flag("sparse").then_some(Layout::Sparse)).or(dtype("ragged").map(Layout::Ragged))?,
        default: attrs.get("default").and_then(size),
        may_lack_steps: attrs.flag("may_lack_steps"),
    })
}
