//! `tfinspect audit`.

use super::failure::Result;
use super::render::FormatFlag;
use super::sweep::{ModelPaths, Report};
use super::terminal::Styled;
use super::{Answer, table};
use crate::api::report::{Audit, Finding};
use crate::api::text::{escaped, list_tally, plural};

/// What fits on a line. JSON has them all.
const SHOWN_FILES: usize = 5;

/// Find Python in Keras's metadata, and ops that are not known to be pure: files, network, Python, printing, unknown ops. Runs nothing
#[derive(clap::Args)]
#[command(after_help = "Exits with status 1 if it finds any that is not allowed.

Examples:
  tfinspect audit downloaded_model/
  tfinspect audit registry/* --allow PrintV2 --format json")]
pub struct Args {
    #[command(flatten)]
    models: ModelPaths,
    /// Excuse the findings of this op type; those in Keras's metadata are Lambda, NamedPython and KerasMetadata; repeatable
    #[arg(long, value_name = "OP")]
    allow: Vec<String>,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(args: &Args) -> Result<Answer> {
    args.models.report(&args.format, |model| Ok(model.audit()?.allowing(&args.allow)))
}

impl Report for Audit {
    fn for_people(&self) -> Styled {
        let mut text = Styled::default();
        if !self.findings.is_empty() {
            text = text.then(table::table(["op", "effect", "where", "reached by"], self.findings.iter().map(row)));
        }
        text.then(not_examined(self)).verdict(self.passes(), &verdict(&self.findings))
    }

    fn answer(&self) -> Result<Answer> {
        Ok(self.passes().into())
    }
}

fn row(finding: &Finding) -> [String; 4] {
    let effect = format!("{}{}", finding.effect.description(), if finding.allowed { " (allowed)" } else { "" });
    let mut place = finding.node.clone();
    place.extend(finding.module_function.iter().map(|function| format!(" @{function}")));
    place.extend(finding.function.iter().map(|function| format!(" in {function}")));
    place.extend(finding.detail.iter().map(|detail| format!(": {detail}")));
    let routes = (finding.on_load.then_some("loading").into_iter())
        .chain(finding.signatures.iter().map(String::as_str))
        .chain(finding.callable.then_some("a call from Python"));
    let routes = Some(routes.collect::<Vec<_>>().join(", ")).filter(|routes| !routes.is_empty());
    [finding.op.clone(), effect, place, routes.unwrap_or("nothing".into())]
}

fn not_examined(report: &Audit) -> String {
    let mut parts = report.not_examined.clone();
    if !report.unread_files.is_empty() {
        let files: Vec<_> = report.unread_files.iter().map(|path| (path, 1)).collect();
        parts.push(list_tally(&files, SHOWN_FILES));
    }
    format!("not examined: {}\n", escaped(&parts.join("; ")))
}

fn verdict(findings: &[Finding]) -> String {
    let found = plural(findings.len(), "finding");
    match findings.iter().filter(|finding| finding.allowed).count() {
        _ if findings.is_empty() => "no findings".to_owned(),
        0 => found,
        allowed => format!("{found}, {allowed} allowed"),
    }
}
