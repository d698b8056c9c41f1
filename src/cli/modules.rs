//! `tfinspect modules`.

use std::path::PathBuf;

use super::Answer;
use super::failure::Result;
use super::flags::{ModelPath, TagsFlag};
use super::render::FormatFlag;
use crate::api::report::{EmbeddedModule, Modules};
use crate::api::text::{self, escaped, list_tally};

const SHOWN_OPS: usize = 6;
const SHOWN_TYPES: usize = 4;

/// List the StableHLO modules that XlaCallModule nodes hold
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfinspect modules model/ --extract modules/")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Write each module, byte for byte, to a numbered file in this folder
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
    #[command(flatten)]
    tags: TagsFlag,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(args: &Args) -> Result<Answer> {
    let model = args.model.open()?;
    let report = match &args.extract {
        Some(folder) => model.extract_modules(&args.tags.selection(), folder)?,
        None => model.modules(&args.tags.selection())?,
    };
    args.format.print(&report, for_people)?;
    Ok(Answer::Yes)
}

fn for_people(report: &Modules) -> String {
    if report.modules.is_empty() {
        return "no embedded modules\n".into();
    }
    report.modules.iter().map(section).collect::<Vec<_>>().join("\n")
}

fn section(module: &EmbeddedModule) -> String {
    let counted = |counts: &std::collections::BTreeMap<String, usize>, most| {
        let mut counts: Vec<_> =
            counts.iter().map(|(op, count)| (op.trim_start_matches("stablehlo."), *count)).collect();
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        list_tally(&counts, most)
    };
    let types = |types: &[String]| list_tally(&types.iter().map(|ty| (ty, 1)).collect::<Vec<_>>(), SHOWN_TYPES);
    let opset = module.stablehlo_version.as_deref().unwrap_or("unversioned");
    let facts = [
        ("in", module.function.clone().unwrap_or_default()),
        ("version", format!("{}, StableHLO {opset}, {}", module.version, text::bytes(module.bytes as u64))),
        ("platforms", module.platforms.join(", ")),
        ("not checked", module.disabled_checks.join(", ")),
        ("inputs", types(&module.inputs)),
        ("outputs", types(&module.outputs)),
        ("ops", counted(&module.ops, SHOWN_OPS)),
        ("custom calls", counted(&module.custom_calls, usize::MAX)),
        ("unreadable", module.error.clone().unwrap_or_default()),
        ("written to", module.file.clone().unwrap_or_default()),
    ];
    let lines = facts.iter().filter(|(_, value)| !value.is_empty());
    let lines: String = lines.map(|(label, value)| format!("  {label:<13} {}\n", escaped(value))).collect();
    format!("{}\n{lines}", escaped(&module.node))
}
