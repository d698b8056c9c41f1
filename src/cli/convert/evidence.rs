//! `tfconvert --verify`: gathering the evidence for each entry, and keeping or dropping the output.

use super::{Args, select};
use crate::cli::progress::Progress;
use crate::cli::{Answer, terminal};
use crate::error::Result;
use crate::export::Entry;
use crate::model::{Computation, Contents, Model, Selection};
use crate::source::is_stdout;
use crate::verify::{self, Verdict, Written};

pub struct Report {
    text: String,
    /// The worst among the entries.
    verdict: Verdict,
}

/// With `--verify`, the report. `by_name` if what was written keeps the entries' names.
pub fn gather_evidence(
    args: &Args,
    model: &Model,
    entries: &[Entry],
    by_name: bool,
    read_back: impl FnOnce() -> Result<Written>,
) -> Result<Option<Report>> {
    if !args.verify {
        return Ok(None);
    }
    let _verifying = Progress::spinner("verifying");
    let written = read_back()?;
    let sources = graph_sources(args, model)?;
    let fed_entry = fed_entry(args, model, entries)?;
    let mut report = Report { text: String::new(), verdict: Verdict::Verified };
    for (position, entry) in entries.iter().enumerate() {
        let source = sources.get(position);
        let recordings = if fed_entry == Some(position) { args.values.recordings.all() } else { &[] };
        let warmup = match (source.and_then(Computation::graph), &entry.signature) {
            (Some(graph), Some(signature)) if recordings.is_empty() => graph.warmup(signature)?,
            _ => None,
        };
        let request = verify::Request {
            source,
            platform: args.selection.platform.as_deref(),
            recordings,
            warmup,
            seed: args.values.seed,
            tolerance: args.values.tolerance(),
        };
        let function = if by_name { &entry.name } else { &entry.converted.program.entry };
        let evidence = verify::check_artifact(&written, function, &entry.converted, &request);
        let evidence = evidence.map_err(|error| {
            if entries.len() > 1 { error.context(format_args!("signature `{}`", entry.name)) } else { error }
        })?;
        if entries.len() > 1 {
            report.text += &format!("signature {}\n", terminal::escaped(&entry.name));
        }
        report.text.extend(evidence.lines().iter().map(|line| terminal::escaped(line) + "\n"));
        report.verdict = report.verdict.max(evidence.verdict());
    }
    Ok(Some(report))
}

/// The computation of each entry, if the model is TensorFlow's.
fn graph_sources<'m>(args: &Args, model: &'m Model) -> Result<Vec<Computation<'m>>> {
    if !matches!(model.contents, Contents::TensorFlow(_)) {
        return Ok(vec![]);
    }
    let mut computations = select(args, model)?;
    computations.iter_mut().try_for_each(|computation| args.custom_ops.apply(&mut computation.options))?;
    Ok(computations)
}

/// The position of the entry that `--feed` and `--expect` are for: of several, the selected signature's.
fn fed_entry(args: &Args, model: &Model, entries: &[Entry]) -> Result<Option<usize>> {
    if args.values.recordings.all().is_empty() {
        return Ok(None);
    }
    if entries.len() == 1 {
        return Ok(Some(0));
    }
    let selected = model.select(&Selection { shapes: vec![], ..args.selection.selection() })?.name;
    let named = |name: &str| entries.iter().position(|entry| entry.name == name);
    // A SavedModel serves a module's `main` under the default name.
    let position = selected.and_then(|name| named(&name).or(named("serving_default")));
    position.map(Some).ok_or_else(|| error!(Internal, "the selected signature was not converted"))
}

/// Keeps the output unless the evidence is against it or shows nothing, and reports.
pub fn conclude(args: &Args, report: Option<Report>, commit: impl FnOnce() -> Result<()>) -> Result<Answer> {
    let Some(Report { mut text, verdict }) = report else { return commit().map(|()| Answer::Yes) };
    let is_kept = matches!(verdict, Verdict::Verified | Verdict::NothingToShow);
    if is_kept {
        commit()?;
    } else {
        text += "nothing was written\n";
    }
    if args.path().is_none() || args.weights.as_deref().is_some_and(is_stdout) {
        terminal::aside(text);
    } else {
        terminal::print(text)?;
    }
    if verdict == Verdict::Inconclusive {
        let error = error!(Usage, "cannot verify: every output was empty or all NaN").in_file(&args.model.path);
        return Err(error.hint("give inputs that lead to numbers, with --feed"));
    }
    Ok(is_kept.into())
}
