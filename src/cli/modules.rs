//! `tfinspect modules`.

use std::path::{Path, PathBuf};

use super::Answer;
use super::flags::{ModelPath, TagsFlag};
use super::render::{self, FormatFlag};
use super::terminal::escaped;
use crate::error::{Error, Result};
use crate::inspect::list_tally;
use crate::inspect::modules::{Modules, Row, modules};
use crate::mlir;
use crate::source::Output;

const SHOWN_OPS: usize = 6;
const SHOWN_TYPES: usize = 4;
const LONGEST_FILE_STEM: usize = 80;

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
    let mut report = modules(&args.model.open()?, args.tags.tags())?;
    if let Some(folder) = &args.extract {
        extract(&mut report.modules, folder, &args.model.path)?;
    }
    args.format.print(&report, text)?;
    Ok(Answer::Yes)
}

fn extract(rows: &mut [Row], folder: &Path, model: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
    for (index, row) in rows.iter_mut().enumerate() {
        // A node's name may hold anything, and must not choose where the file goes.
        let stem = row.node.chars().take(LONGEST_FILE_STEM).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
        let extension = if mlir::is_bytecode(&row.data) { "mlirbc" } else { "mlir" };
        let path = folder.join(format!("{index}-{}.{extension}", stem.collect::<String>()));
        let mut output = Output::create(&path, &[model])?;
        output.write(|out| Ok(out.write_all(&row.data)?))?;
        output.commit()?;
        row.file = Some(path.display().to_string());
    }
    Ok(())
}

fn text(report: &Modules) -> String {
    if report.modules.is_empty() {
        return "no embedded modules\n".into();
    }
    report.modules.iter().map(section).collect::<Vec<_>>().join("\n")
}

fn section(row: &Row) -> String {
    let counted = |counts: &std::collections::BTreeMap<String, usize>, most| {
        let mut counts: Vec<_> =
            counts.iter().map(|(op, count)| (op.trim_start_matches("stablehlo."), *count)).collect();
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        list_tally(&counts, most)
    };
    let types = |types: &[String]| list_tally(&types.iter().map(|ty| (ty, 1)).collect::<Vec<_>>(), SHOWN_TYPES);
    let opset = row.stablehlo_version.as_deref().unwrap_or("unversioned");
    let facts = [
        ("in", row.function.clone().unwrap_or_default()),
        ("version", format!("{}, StableHLO {opset}, {}", row.version, render::bytes(row.bytes as u64))),
        ("platforms", row.platforms.join(", ")),
        ("not checked", row.disabled_checks.join(", ")),
        ("inputs", types(&row.inputs)),
        ("outputs", types(&row.outputs)),
        ("ops", counted(&row.ops, SHOWN_OPS)),
        ("custom calls", counted(&row.custom_calls, usize::MAX)),
        ("unreadable", row.error.clone().unwrap_or_default()),
        ("written to", row.file.clone().unwrap_or_default()),
    ];
    let lines = facts.iter().filter(|(_, value)| !value.is_empty());
    let lines: String = lines.map(|(label, value)| format!("  {label:<13} {}\n", escaped(value))).collect();
    format!("{}\n{lines}", escaped(&row.node))
}
