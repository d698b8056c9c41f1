//! A comparison as one page that needs no other file.

use super::diff_text::{Section, divergence};
use super::page::page;
use super::viewer;
use crate::diff::{Category, Change, Diff, OutputAgreement, WorstExample};
use crate::inspect::stats::Number;
use crate::text::markup;

const STYLE: &str = include_str!("diff_page.css");

impl Diff {
    /// One self-contained page, with a chart of change per layer and, after [`crate::DiffOptions::marks_graph`], the graph.
    pub fn to_html(&self) -> String {
        diff_page(self)
    }
}

fn diff_page(report: &Diff) -> String {
    let a = markup(&report.a);
    let b = markup(&report.b);
    let mut body = format!(
        "<h1><code>{a}</code> → <code>{b}</code></h1>\n<p class=\"verdict {}\">{}</p>\n",
        if report.failed { "failed" } else { "passed" },
        markup(&report.verdict()),
    );
    let lines = divergence(report, str::to_owned).into_iter().chain(report.notes.iter().map(ToString::to_string));
    body.extend(lines.map(|line| format!("<p>{}</p>\n", markup(&line))));
    if let Some(graph) = &report.graph {
        body += &viewer::element(&graph.structure, &graph.notes);
    }
    for section in report.sections() {
        match section {
            Section::Changes(category, changes) => {
                if category == Category::Weights {
                    body += &chart(report);
                }
                body += &changes_table(category, &changes);
            }
            Section::Agreement(outputs) => body += &agreement_table(outputs),
        }
    }
    let title = format!("{a} → {b}");
    match report.graph {
        Some(_) => page(&title, &[viewer::STYLE, STYLE], &body, Some(&viewer::script())),
        None => page(&title, &[STYLE], &body, None),
    }
}

fn changes_table(category: Category, changes: &[Change]) -> String {
    let row = |change: &Change| {
        let [what, name, detail] = change.cells().map(|cell| markup(&cell));
        let class = if change.breaking { "breaking" } else { change.kind.name() };
        format!("<tr><td class=\"{class}\">{what}</td><td><code>{name}</code></td><td>{detail}</td></tr>\n")
    };
    let rows: String = changes.iter().map(row).collect();
    format!("<h2>{} <small>{}</small></h2>\n<table>\n{rows}</table>\n", category.name(), changes.len())
}

fn agreement_table(outputs: &[OutputAgreement]) -> String {
    let [title, headings @ ..] = OutputAgreement::HEADINGS;
    let headings = headings.map(|heading| format!("<th>{heading}</th>")).concat();
    let row = |output: &OutputAgreement| {
        let [name, figures @ .., _] = output.cells().map(|cell| markup(&cell));
        let figures = figures.map(|figure| format!("<td>{figure}</td>")).concat();
        let example = |worst: &WorstExample| {
            format!("{}: {} <small>{}</small>", worst.example, worst.error, markup(&worst.place))
        };
        let worst: Vec<String> = output.worst.iter().map(example).collect();
        format!("<tr><td><code>{name}</code></td>{figures}<td>{}</td></tr>\n", worst.join("<br>"))
    };
    let rows: String = outputs.iter().map(row).collect();
    format!("<h2>{title}</h2>\n<table>\n<tr><th>output</th>{headings}</tr>\n{rows}</table>\n")
}

/// One bar for each layer, in the order of use. A run of unchanged layers takes one row.
fn chart(report: &Diff) -> String {
    let largest = report.layers.iter().filter_map(|layer| layer.relative_change).fold(f64::MIN_POSITIVE, f64::max);
    let mut rows = String::new();
    for run in report.layers.chunk_by(|a, b| a.relative_change == Some(0.0) && b.relative_change == Some(0.0)) {
        let (class, share, figure) = match run[0].relative_change {
            None => ("other", 100.0, "no ratio".to_owned()),
            Some(0.0) => ("same", 0.0, "unchanged".to_owned()),
            Some(change) => ("moved", 100.0 * change / largest, Number(change).to_string()),
        };
        let more = if run.len() > 1 { format!(" and {} more", run.len() - 1) } else { String::new() };
        rows += &format!(
            "<tr class=\"{class}\"><td><code>{}</code>{more}</td>\
             <td><div class=\"bar\" style=\"width:{share:.1}%\"></div></td><td>{figure}</td></tr>\n",
            markup(&run[0].name),
        );
    }
    format!(
        "<h2>change per layer</h2>\n<p>The largest ‖b − a‖ / ‖a‖ among each layer's weights, in the order of use. \
         A striped bar has no such ratio: a weight is new, reshaped, not finite, was zero, or is known only by its hash.</p>\n\
         <table class=\"chart\">\n{rows}</table>\n"
    )
}
