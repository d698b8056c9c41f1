//! Running `summary`, `check` or `audit` on one model or on many, and going on past a bad one.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::failure::{Failure, Result, catching_panics};
use super::render::{FormatFlag, WithError};
use super::terminal::{self, Styled};
use super::{Answer, flags};
use crate::api::Model;
use crate::api::text::{escaped, plural};

/// What a command says of one model.
pub trait Report: Serialize {
    /// What the closing line calls the models whose answer is yes.
    const YES: &str = "passed";
    /// And those whose answer is no.
    const NO: &str = "failed";

    fn for_people(&self) -> Styled;

    /// A failure means that the report is incomplete.
    fn answer(&self) -> Result<Answer>;
}

#[derive(clap::Args)]
pub struct ModelPaths {
    /// One or more of: a SavedModel (folder or archive), GraphDef, .meta file, StableHLO module, TF-dialect MLIR or split folder; `-` reads standard input
    #[arg(value_name = "MODEL", required = true)]
    paths: Vec<PathBuf>,
}

impl ModelPaths {
    /// Prints what `examine` says of each model, and gives the worst answer.
    pub fn report<R: Report>(&self, format: &FormatFlag, examine: impl Fn(&Model) -> Result<R>) -> Result<Answer> {
        let examine_path = |path: &Path| examine(&flags::open(path, None)?);
        match &self.paths[..] {
            [only] => report_one(&examine_path(only)?, format),
            several => report_several(several, format, &examine_path),
        }
    }
}

fn report_one<R: Report>(report: &R, format: &FormatFlag) -> Result<Answer> {
    let answer = report.answer();
    let error = answer.as_ref().err().map(Failure::to_json);
    format.print(&WithError { report, error }, |_| report.for_people())?;
    answer.map_err(Failure::already_in_report)
}

#[derive(Serialize)]
struct Sweep<R> {
    models: Vec<Entry<R>>,
}

#[derive(Serialize)]
struct Entry<R> {
    path: String,
    #[serde(rename = "status")]
    answer: Answer,
    #[serde(flatten)]
    outcome: Outcome<R>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome<R> {
    Report(R),
    Error(Value),
}

fn report_several<R: Report>(
    paths: &[PathBuf],
    format: &FormatFlag,
    examine: &dyn Fn(&Path) -> Result<R>,
) -> Result<Answer> {
    // People see each report as it comes. A document waits until it is whole.
    let show = |text: Styled| if format.is_for_people() { terminal::print(text) } else { Ok(()) };
    let mut sweep = Sweep { models: Vec::new() };
    for path in paths {
        let shown_path = path.display().to_string();
        show(format!("== {}\n", escaped(&shown_path)).into())?;
        let examined = catching_panics(|| examine(path));
        if let Ok(report) = &examined {
            show(report.for_people())?;
        }
        let (answer, outcome) = match examined.and_then(|report| Ok((report.answer()?, Outcome::Report(report)))) {
            Ok(answered) => answered,
            Err(failure) => {
                terminal::failure(&failure);
                show(Styled::default().verdict(false, "could not be examined"))?;
                (failure.answer(), Outcome::Error(failure.to_json()))
            }
        };
        show("\n".into())?;
        sweep.models.push(Entry { path: shown_path, answer, outcome });
    }
    let worst = sweep.models.iter().map(|entry| entry.answer).max().unwrap_or(Answer::Yes);
    format.print(&sweep, |sweep| Styled::default().verdict(worst == Answer::Yes, &closing_line(sweep)))?;
    Ok(worst)
}

/// `3 models: 2 valid, 1 invalid`.
fn closing_line<R: Report>(sweep: &Sweep<R>) -> String {
    let mut counts = Vec::new();
    for (answer, words) in [(Answer::Yes, R::YES), (Answer::No, R::NO), (Answer::Unknown, "could not be examined")] {
        let count = sweep.models.iter().filter(|entry| entry.answer == answer).count();
        if count > 0 {
            counts.push(format!("{count} {words}"));
        }
    }
    format!("{}: {}", plural(sweep.models.len(), "model"), counts.join(", "))
}
