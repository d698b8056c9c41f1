//! The flags of quantization, and its report for people.

use std::path::PathBuf;

use crate::api::report::{LayerLoss, Quantization};
use crate::api::text::{bytes, count, escaped, plural};
use crate::api::{CalibrationMethod, QuantizeMode, QuantizeOptions, Tolerance, Values};
use crate::cli::table::table;

const DEFAULT_PERCENTILE: f64 = 99.99;
const LAYERS_SHOWN: usize = 10;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// Only the stored weights
    Weights,
    /// Products too, with the ranges of their inputs measured in each run
    Dynamic,
    /// Products too, with calibrated or learnt ranges
    Static,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// The least and the greatest value
    MinMax,
    /// The mean of each sample's least and greatest
    Average,
    /// Without the rarest values at each end
    Percentile,
    /// The range with the least squared error
    Mse,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Quantizing")]
pub struct QuantizeFlags {
    /// Use int8 inside the module; its inputs and outputs stay floats
    #[arg(long, value_enum, ignore_case = true, value_name = "MODE", conflicts_with = "split")]
    quantize: Option<Mode>,
    /// Take static ranges from these samples: a feed, a .jsonl or TFRecord file, or a folder of them
    #[arg(long, value_name = "PATH", requires = "quantize")]
    calibrate: Vec<PathBuf>,
    /// How a range follows from the samples [default: min-max]
    #[arg(long, value_enum, ignore_case = true, value_name = "METHOD", requires = "calibrate")]
    calibration_method: Option<Method>,
    /// Calibrate by this percentile [default for that method: 99.99]
    #[arg(long, value_name = "P", requires = "calibrate")]
    percentile: Option<f64>,
    /// Write the calibrated ranges to this file
    #[arg(long, value_name = "FILE.json", requires = "quantize")]
    pub save_ranges: Option<PathBuf>,
    /// Take static ranges from a file that --save-ranges wrote
    #[arg(long, value_name = "FILE.json", requires = "quantize")]
    ranges: Option<PathBuf>,
    /// Measure the loss on these samples [default: those of --calibrate]
    #[arg(long, value_name = "PATH", requires = "quantize")]
    samples: Vec<PathBuf>,
    /// Leave the layers with this in their names, or in their weights' names, as floats; `*` and `?` are wildcards
    #[arg(long, value_name = "PATTERN", requires = "quantize")]
    quantize_skip: Vec<String>,
    /// Write StableHLO's !quant.uniform types, and not arithmetic on plain integers
    #[arg(long, requires = "quantize")]
    quantized_types: bool,
    /// Write the sizes and the errors, with every layer, to this file
    #[arg(long, value_name = "FILE.json", requires = "quantize")]
    pub report: Option<PathBuf>,
    /// The relative error that --verify allows each output of a quantized module [default: 0.05]
    #[arg(long, value_name = "E", value_parser = Tolerance::parse, requires_all = ["quantize", "verify"])]
    pub max_error: Option<f64>,
}

impl QuantizeFlags {
    pub fn options(&self) -> Option<QuantizeOptions> {
        let mut options = QuantizeOptions::new(match self.quantize? {
            Mode::Weights => QuantizeMode::Weights,
            Mode::Dynamic => QuantizeMode::Dynamic,
            Mode::Static => QuantizeMode::Static,
        });
        options.method = match (self.calibration_method, self.percentile) {
            (_, Some(percent)) => CalibrationMethod::Percentile(percent),
            (Some(Method::Percentile), _) => CalibrationMethod::Percentile(DEFAULT_PERCENTILE),
            (Some(Method::Average), _) => CalibrationMethod::Average,
            (Some(Method::Mse), _) => CalibrationMethod::Mse,
            (Some(Method::MinMax) | None, _) => CalibrationMethod::MinMax,
        };
        options.calibration = self.calibrate.iter().cloned().map(Values::File).collect();
        options.samples = self.samples.iter().cloned().map(Values::File).collect();
        options.ranges = self.ranges.clone();
        options.skip = self.quantize_skip.clone();
        options.quantized_types = self.quantized_types;
        Some(options)
    }

    pub fn has_idle_percentile(&self) -> bool {
        self.percentile.is_some() && !matches!(self.calibration_method, None | Some(Method::Percentile))
    }
}

fn percent(share: f64) -> String {
    if share.is_finite() { format!("{:.2}%", 100.0 * share) } else { "infinite".into() }
}

fn percent_or_dash(share: Option<f64>) -> String {
    share.map_or("-".into(), percent)
}

pub fn describe(reports: &[Quantization]) -> String {
    let mut text = String::new();
    for report in reports {
        if let Some(name) = report.signature.as_ref().filter(|_| reports.len() > 1) {
            text += &format!("signature {}\n", escaped(name));
        }
        text += &(sizes(report) + &outputs(report) + &layers(report));
    }
    text
}

fn sizes(report: &Quantization) -> String {
    let Quantization { float_bytes, quantized_bytes, layers, .. } = report;
    let in_mode = |wanted| layers.iter().filter(|layer| layer.mode == wanted).count();
    let modes = [QuantizeMode::Static, QuantizeMode::Dynamic, QuantizeMode::Weights].map(Some);
    let kinds = modes.into_iter().chain([None]).filter(|&own| in_mode(own) > 0);
    let kinds: Vec<String> = kinds.map(|own| format!("{} {}", in_mode(own), mode_name(own))).collect();
    if kinds.is_empty() {
        return "no layer to quantize\n".into();
    }
    let share = 100.0 * *quantized_bytes as f64 / *float_bytes as f64;
    format!(
        "{}: {}\nconstants: {} → {} ({share:.0}%)\n",
        plural(layers.len(), "layer"),
        kinds.join(", "),
        bytes(*float_bytes),
        bytes(*quantized_bytes)
    )
}

fn mode_name(mode: Option<QuantizeMode>) -> String {
    match mode {
        None => "skipped".into(),
        Some(QuantizeMode::Weights) => "weights only".into(),
        Some(mode) => mode.to_string(),
    }
}

fn outputs(report: &Quantization) -> String {
    if report.examples == 0 {
        return "the outputs were not measured: give --samples for that\n".into();
    }
    let rows = report.outputs.iter();
    let rows = rows.map(|own| [own.key.clone(), percent_or_dash(own.error), percent_or_dash(own.top1_agreement)]);
    let examples = plural(report.examples, if report.is_on_calibration { "calibration example" } else { "example" });
    let heading = format!("\nbeside the float model, over {examples}:\n");
    heading + &table(["output", "error", "top-1 agreement"], rows)
}

fn layers(report: &Quantization) -> String {
    let quantized: Vec<&LayerLoss> = report.layers.iter().filter(|layer| layer.mode.is_some()).collect();
    if quantized.is_empty() {
        return String::new();
    }
    let row = |layer: &&LayerLoss| {
        let how = mode_name(layer.mode) + &layer.remark.map(|remark| format!(" ({remark})")).unwrap_or_default();
        let elements = count(layer.elements as u64);
        [layer.name.clone(), elements, percent(layer.weight_error), percent_or_dash(layer.error), how]
    };
    let header = ["layer", "weights", "weight error", "output error", "quantized"];
    let mut text =
        "\nthe layers that lose most:\n".to_owned() + &table(header, quantized.iter().take(LAYERS_SHOWN).map(row));
    if quantized.len() > LAYERS_SHOWN {
        text += &format!("and {} more, which --report lists\n", quantized.len() - LAYERS_SHOWN);
    }
    text
}
