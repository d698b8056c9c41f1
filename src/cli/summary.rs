//! `tfinspect summary`.

use super::failure::{Result, as_typed};
use super::flags::TagsFlag;
use super::render::FormatFlag;
use super::sweep::{ModelPaths, Report};
use super::terminal::{self, Styled};
use super::{Answer, signatures};
use crate::api::report::{Conversion, Summary, Total};
use crate::api::text::{self, escaped, list_tally, plural};

/// What fits on one screen.
const SHOWN_SIGNATURES: usize = 3;
const SHOWN_PORTS: usize = 6;
const SHOWN_FUNCTIONS: usize = 6;
const SHOWN_REASONS: usize = 6;

/// Describe a model on one screen; plain `tfinspect MODEL` does the same
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tfinspect model/\n  tfinspect summary registry/* --format json")]
pub struct Args {
    #[command(flatten)]
    models: ModelPaths,
    #[command(flatten)]
    tags: TagsFlag,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(args: &Args) -> Result<Answer> {
    args.models.report(&args.format, |model| {
        let mut report = model.summary(&args.tags.selection())?;
        report.weights_error = report.weights_error.map(|error| error.reworded(as_typed));
        Ok(report)
    })
}

impl Report for Summary {
    const YES: &str = "described";

    fn for_people(&self) -> Styled {
        for_people(self).into()
    }

    fn answer(&self) -> Result<Answer> {
        self.weights_error.clone().map_or(Ok(Answer::Yes), |error| Err(error.into()))
    }
}

fn total(total: &Total) -> Option<String> {
    let parameters = text::count(total.parameters);
    let bytes = text::bytes(total.bytes);
    (total.tensors > 0).then(|| format!("{parameters} parameters, {bytes}, in {}", plural(total.tensors, "tensor")))
}

fn for_people(report: &Summary) -> String {
    let kind = match report.kind {
        "saved_model" => "SavedModel",
        "meta_graph" => "MetaGraph",
        "graph_def" => "GraphDef",
        "tf_dialect" => "MLIR in TensorFlow's dialects",
        "stablehlo" => "StableHLO module",
        other => other,
    };
    let listed = |items: Vec<String>, separator| (!items.is_empty()).then(|| items.join(separator));
    let versions = report.tensorflow_version.iter().map(|version| format!("TensorFlow {version}"));
    let versions = versions.chain(report.producer.map(|producer| format!("GraphDef version {producer}")));
    let others = report.tag_sets.iter().filter(|tags| **tags != report.tags).map(|tags| tags.join(","));
    let graph = format!("{}, {}", plural(report.nodes, "node"), plural(report.functions, "function"));
    let asset_bytes = text::bytes(report.assets.iter().map(|asset| asset.bytes).sum());
    let modules = report.modules.iter().map(|(version, count)| format!("{count} of StableHLO {version}"));
    let facts = [
        ("kind", Some(kind.to_owned())),
        ("written by", listed(versions.collect(), ", ")),
        ("tags", listed(report.tags.clone(), ",")),
        ("other tags", listed(others.collect(), "; ")),
        ("graph", (report.nodes > 0).then_some(graph)),
        ("weights", report.weights_error.as_ref().map(|_| "could not be read".to_owned())),
        ("variables", total(&report.variables)),
        ("optimizer", total(&report.optimizer_slots)),
        ("constants", total(&report.constants)),
        ("assets", report.assets.first().map(|_| format!("{}, {asset_bytes}", plural(report.assets.len(), "file")))),
        ("modules", listed(modules.collect(), ", ")),
        ("fingerprint", report.fingerprint.clone()),
    ];
    let line = |(label, value): (&str, Option<String>)| Some(format!("{label:<12} {}\n", escaped(&value?)));
    let mut text: String = facts.into_iter().filter_map(line).collect();
    let ordered = report.foremost_signatures();
    for &name in ordered.iter().take(SHOWN_SIGNATURES) {
        let conversion = report.conversion.get(name);
        let verdict = match conversion {
            None | Some(Conversion { converts: true, .. }) => "converts to StableHLO",
            Some(Conversion { splits: true, .. }) => {
                "runs, and splits into a StableHLO core and the rest (tfconvert --split)"
            }
            Some(Conversion { runs: true, .. }) => "only runs, and does not convert",
            Some(_) => "does not convert",
        };
        let reason =
            conversion.filter(|conversion| !conversion.splits).and_then(|conversion| conversion.reason.as_deref());
        text +=
            &format!("\n{}: {verdict}\n{}", escaped(name), signatures::table(&report.signatures[name], SHOWN_PORTS));
        let lines = reason.into_iter().flat_map(terminal::message_lines).take(SHOWN_REASONS);
        text.extend(
            lines.enumerate().map(|(index, line)| format!("{}{line}\n", if index == 0 { "  " } else { "    " })),
        );
    }
    if let Some(more @ 1..) = ordered.len().checked_sub(SHOWN_SIGNATURES) {
        text += &format!("\nand {more} more; `tfinspect signatures` lists them all\n");
    }
    if ordered.is_empty() && report.kind == "saved_model" {
        text += "\nno signatures\n";
    }
    if !report.callable_from_python.is_empty() {
        let callable: Vec<_> = report.callable_from_python.iter().map(|path| (path, 1)).collect();
        text += &format!("Python can call {}\n", escaped(&list_tally(&callable, SHOWN_FUNCTIONS)));
    }
    text
}
