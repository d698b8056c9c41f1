//! What is quantized, and from which samples.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Result, Term};
use crate::tensor::files::Values;

/// What becomes eight-bit integers. The module's inputs and outputs stay floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QuantizeMode {
    /// Only the stored weights. The arithmetic stays in floats.
    #[default]
    Weights,
    /// Also each layer's input, whose range is measured as the module runs.
    Dynamic,
    /// Also each layer's input, whose range is calibrated or was learnt.
    Static,
}

impl fmt::Display for QuantizeMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Weights => "weights",
            Self::Dynamic => "dynamic",
            Self::Static => "static",
        })
    }
}

/// How the range of a layer's input follows from the values that it took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum CalibrationMethod {
    /// From the least to the greatest.
    #[default]
    MinMax,
    /// From the mean of each sample's least to the mean of each sample's greatest.
    Average,
    /// This percentage of the values, over 50 and up to 100, lies below the upper end, and as many above the lower.
    Percentile(f64),
    /// The range in which rounding and clipping together give the least squared error.
    Mse,
}

/// How a conversion quantizes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct QuantizeOptions {
    /// What becomes integers.
    pub mode: QuantizeMode,
    /// The samples that [`QuantizeMode::Static`] takes its ranges from. A folder stands for its files, and JSON Lines and
    /// TFRecord files for their examples.
    pub calibration: Vec<Values>,
    /// How it takes them.
    pub method: CalibrationMethod,
    /// In place of a calibration, a file that [`crate::ExportOptions::save_ranges`] wrote.
    pub ranges: Option<PathBuf>,
    /// The samples that the loss is measured on. Without any, those of the calibration are used.
    pub samples: Vec<Values>,
    /// A layer stays as floats if its name, or that of its weights, has one of these in it. `*` and `?` are wildcards.
    pub skip: Vec<String>,
    /// Write StableHLO's `!quant.uniform` types, and not arithmetic on plain integers.
    pub quantized_types: bool,
}

impl QuantizeOptions {
    /// The defaults for a mode.
    pub fn new(mode: QuantizeMode) -> Self {
        Self { mode, ..Self::default() }
    }

    /// The files that are read.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.calibration.iter().chain(&self.samples).flat_map(Values::paths).chain(self.ranges.as_deref())
    }

    pub(super) fn refuse_conflicts(&self, signatures: usize) -> Result<()> {
        let is_calibrated = !self.calibration.is_empty();
        let is_static = self.mode == QuantizeMode::Static;
        let (cause, hint) = if is_calibrated && !is_static {
            ("only static quantization is calibrated", wording!["to measure the loss, use ", Term::MeasuredSamples])
        } else if self.ranges.is_some() && !is_static {
            ("only static quantization has ranges", wording!["drop ", Term::Ranges])
        } else if self.ranges.is_some() && is_calibrated {
            ("the ranges are either read or calibrated", wording!["drop ", Term::Ranges, " or ", Term::Calibrate])
        } else if self.quantized_types && self.mode == QuantizeMode::Dynamic {
            ("a quantized type has a fixed scale, and not a dynamic one", wording!["drop ", Term::QuantizedTypes])
        } else if signatures > 1 && (is_calibrated || self.ranges.is_some() || !self.samples.is_empty()) {
            ("samples and ranges are for one signature", wording!["drop ", Term::AllSignatures])
        } else if matches!(self.method, CalibrationMethod::Percentile(share) if !(share > 50.0 && share <= 100.0)) {
            ("a percentile is over 50 and at most 100", "99.99 suits most models".into())
        } else {
            return Ok(());
        };
        Err(error!(Usage, "{cause}").hint(hint))
    }
}
