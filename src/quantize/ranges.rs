//! The calibrated range of each layer's input, and the file that keeps them.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::CalibrationMethod;
use super::statistics::Range;
use crate::error::{Note, Result, Term};
use crate::inspect::stats::digest;
use crate::passes::quantize::Layer;
use crate::source::File;
use crate::text::plural;

const FORMAT: &str = "tfinspect-ranges";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ranges {
    #[serde(flatten)]
    header: Header,
    /// This and `examples` are for people to read.
    #[serde(default)]
    method: String,
    #[serde(default)]
    examples: usize,
    layers: BTreeMap<String, Entry>,
    /// The file that they were read from.
    #[serde(skip)]
    path: PathBuf,
}

/// What every version starts with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// The least and the greatest value; `null` if no sample reached the layer.
    #[serde(deserialize_with = "Option::deserialize")]
    range: Option<[f64; 2]>,
    /// The digest of the layer's weights.
    weights: Option<String>,
}

fn digest_of(layer: &Layer) -> String {
    digest(layer.weights.values.as_bytes())
}

impl Ranges {
    pub fn new<'a>(
        method: CalibrationMethod,
        examples: usize,
        ranges: impl Iterator<Item = (&'a Layer, Option<Range>)>,
    ) -> Self {
        let entry = |(layer, range): (&Layer, Option<Range>)| {
            let range = range.map(|range| [range.min, range.max]);
            (layer.name.clone(), Entry { range, weights: Some(digest_of(layer)) })
        };
        let method = match method {
            CalibrationMethod::MinMax => "min-max".into(),
            CalibrationMethod::Average => "average".into(),
            CalibrationMethod::Percentile(percent) => format!("percentile {percent}"),
            CalibrationMethod::Mse => "mse".into(),
        };
        let header = Header { format: FORMAT.into(), version: VERSION };
        Self { header, method, examples, layers: ranges.map(entry).collect(), path: PathBuf::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let ranges = Self::parse(&File::open(path)?.into_utf8()?).map_err(|error| error.in_file(path))?;
        Ok(Self { path: path.to_owned(), ..ranges })
    }

    fn parse(file: &File) -> Result<Self> {
        let remake = || wording!["make the file with ", Term::SaveRanges];
        let malformed = |cause: serde_json::Error| error!(Invalid, "this is no file of ranges: {cause}").hint(remake());
        let Header { format, version } = serde_json::from_slice(&file.data).map_err(malformed)?;
        if format != FORMAT || version == 0 {
            return Err(error!(Invalid, "this is no file of ranges: it lacks their format and version").hint(remake()));
        }
        if version > VERSION {
            let error =
                error!(Unsupported, "the ranges have version {version}, and this release reads up to {VERSION}");
            return Err(error.hint("upgrade tfinspect, or calibrate again"));
        }
        let ranges: Self = serde_json::from_slice(&file.data).map_err(malformed)?;
        for (name, entry) in &ranges.layers {
            let is_usable = |&[min, max]: &[f64; 2]| min <= max && (min as f32).is_finite() && (max as f32).is_finite();
            if let Some(range) = entry.range.filter(|range| !is_usable(range)) {
                let error = error!(Invalid, "the range of `{name}` is {range:?}");
                return Err(error.hint("give two finite float32 numbers, the lesser first"));
            }
        }
        Ok(ranges)
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        super::report::write_json(self, out)
    }

    /// `None` if no sample reached the layer.
    pub(super) fn of(&self, layer: &Layer) -> Result<Option<Range>> {
        let Some(entry) = self.layers.get(&layer.name) else {
            let hint = wording!["make them anew for this model with ", Term::Calibrate];
            return Err(error!(Usage, "there is no range for the layer `{}`", layer.name)
                .hint(hint)
                .in_file(&self.path));
        };
        Ok(entry.range.map(|[min, max]| Range { min, max }))
    }

    /// A warning if the model was trained further since.
    pub(super) fn staleness(&self, layers: &[Layer]) -> Option<Note> {
        let saved = |layer: &Layer| self.layers.get(&layer.name)?.weights.as_ref();
        let changed: Vec<_> =
            layers.iter().filter(|layer| saved(layer).is_some_and(|own| *own != digest_of(layer))).collect();
        Some(Note::warning(format!(
            "{} was calibrated for other weights, in {} from `{}` on, so its ranges may not fit",
            self.path.display(),
            plural(changed.len(), "layer"),
            changed.first()?.name
        )))
    }
}
