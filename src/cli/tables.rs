//! `tfinspect tables`.

use super::failure::Result;
use super::flags::{ModelPath, TagsFlag};
use super::render::FormatFlag;
use super::{Answer, table, terminal};
use crate::api::report::{Table, TableEntries, Tables};
use crate::api::text;

/// List the lookup tables, whether they come from constants, an asset or the checkpoint
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfinspect tables model/
  tfinspect tables model/ --print hash_table")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Print the entries of the table with this name
    #[arg(long, value_name = "NAME")]
    print: Option<String>,
    /// The most entries to print
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "print")]
    limit: usize,
    #[command(flatten)]
    tags: TagsFlag,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(args: &Args) -> Result<Answer> {
    let model = args.model.open()?;
    let Some(name) = &args.print else {
        let report = model.tables(&args.tags.selection())?;
        args.format.print(&report, overview)?;
        let why_not =
            |table: &Table| Some(format!("`{}` cannot be loaded: {}", table.name, table.error.as_ref()?).into());
        terminal::notes(&report.tables.iter().filter_map(why_not).collect::<Vec<_>>());
        return Ok(Answer::Yes);
    };
    let report = model.table_entries(&args.tags.selection(), name, args.limit)?;
    args.format.print(&report, entries)?;
    if let Some(size) = report.table.size.filter(|&size| size > report.entries.len()) {
        terminal::notes(&[format!("these are the first of {size} entries; --limit shows more").into()]);
    }
    Ok(Answer::Yes)
}

fn overview(report: &Tables) -> String {
    if report.tables.is_empty() {
        return "no tables\n".into();
    }
    let row = |table: &Table| {
        let size = table.size.map_or("unknown".into(), |size| text::count(size as u64));
        let kind = if table.mutable { "mutable" } else { "fixed" };
        [&table.name, kind, table.key_dtype, table.value_dtype, &size].map(str::to_owned)
    };
    table::table(["name", "kind", "keys", "values", "entries"], report.tables.iter().map(row))
}

fn entries(report: &TableEntries) -> String {
    table::table(["key", "value"], report.entries.iter().map(|(key, value)| [key.to_string(), value.to_string()]))
}
