//! `tfinspect audit`.

use super::failure::Result;
use super::flags::ModelPath;
use super::render::FormatFlag;
use super::terminal::Styled;
use super::{Answer, table};
use crate::api::report::{Audit, Finding};
use crate::api::text;

/// Find the ops that are not known to be pure: files, network, Python, printing, unknown ops. Runs nothing
#[derive(clap::Args)]
#[command(after_help = "Exits with status 1 if it finds any.\n\nExample:\n  tfinspect audit downloaded_model/")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(args: &Args) -> Result<Answer> {
    let report = args.model.open()?.audit()?;
    args.format.print(&report, for_people)?;
    Ok(report.findings.is_empty().into())
}

fn for_people(report: &Audit) -> Styled {
    if report.findings.is_empty() {
        return Styled::default().verdict(true, "no findings");
    }
    let table = table::table(["op", "effect", "where", "reached by"], report.findings.iter().map(row));
    Styled::from(table).verdict(false, &text::plural(report.findings.len(), "finding"))
}

fn row(finding: &Finding) -> [String; 4] {
    let mut place = finding.node.clone();
    place.extend(finding.module_function.iter().map(|function| format!(" @{function}")));
    place.extend(finding.function.iter().map(|function| format!(" in {function}")));
    let routes = (finding.on_load.then_some("loading").into_iter())
        .chain(finding.signatures.iter().map(String::as_str))
        .chain(finding.callable.then_some("a call from Python"));
    let routes = Some(routes.collect::<Vec<_>>().join(", ")).filter(|routes| !routes.is_empty());
    [finding.op.clone(), finding.effect.description().into(), place, routes.unwrap_or("nothing".into())]
}
