//! A comparison in words, and as Markdown.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::diff::{Category, Change, Diff, Kind, OutputAgreement};
use crate::text::{count, escaped, plural};

/// A pull request's comment has a limited size.
const MARKDOWN_ROWS: usize = 50;
/// Of those that one change is in.
const NAMED_SIGNATURES: usize = 3;

/// One table of a report for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Section<'a> {
    /// With one change for each cause.
    Changes(Category, Vec<Change>),
    /// How the outputs agree over the samples.
    Agreement(&'a [OutputAgreement]),
}

impl Change {
    /// The row of a table for people: what happened, to what, and how. Names from the model are not escaped.
    pub fn cells(&self) -> [String; 3] {
        let mut what = self.kind.name().to_owned();
        let mut name = self.name.clone();
        if self.category == Category::Signatures {
            what += if self.breaking { ", breaking" } else { ", compatible" };
        }
        if !self.signatures.is_empty() && (self.category == Category::Signatures || self.is_among_signatures) {
            let named: Vec<&str> = self.signatures.iter().take(NAMED_SIGNATURES).map(String::as_str).collect();
            let more = if self.signatures.len() > NAMED_SIGNATURES { ", …" } else { "" };
            name = format!("{}{more}: {name}", named.join(", "));
        }
        if self.places.len() > 1 {
            name += &format!(" and {} more", self.places.len() - 1);
        }
        [what, name, self.detail.clone()]
    }
}

/// One change for each cause, and for each thing that happened alike to several signatures.
fn folded(changes: &[Change]) -> Vec<Change> {
    let mut rows = Vec::<Change>::new();
    let mut positions = FxHashMap::<_, usize>::default();
    for change in changes {
        let identity = change.cause.as_ref().ok_or((change.kind, &change.name, &change.key, &change.detail));
        let row = match positions.entry(identity) {
            Entry::Occupied(position) => &mut rows[*position.get()],
            Entry::Vacant(position) => {
                position.insert(rows.len());
                rows.push(change.clone());
                continue;
            }
        };
        row.signatures.extend(change.signatures.iter().cloned());
        if let Some(cause) = &change.cause {
            if row.places.is_empty() {
                row.places.push(row.name.clone());
            }
            row.places.extend(if change.places.is_empty() { vec![change.name.clone()] } else { change.places.clone() });
            let noun = if change.category == Category::Weights { "tensor" } else { "op" };
            row.detail = format!("{cause} ({})", plural(row.places.len(), noun));
            row.kind = if row.kind == change.kind { row.kind } else { Kind::Changed };
        }
    }
    rows
}

impl OutputAgreement {
    /// The headings of [`OutputAgreement::cells`].
    pub const HEADINGS: [&str; 8] =
        ["over samples", "examples", "differing", "agreement", "p50", "p99", "max", "worst examples"];

    /// The row of a table for people. Names from the model are not escaped.
    pub fn cells(&self) -> [String; 8] {
        // Rounded down, so that only full agreement reads as that.
        let percent = (self.top1_agreement * 1e4 + 1e-9).floor() / 1e2;
        let worst: Vec<String> = self.worst.iter().map(|worst| worst.example.to_string()).collect();
        [
            format!("{}: {}", self.signature, self.key),
            count(self.examples as u64),
            count(self.differing_examples as u64),
            if self.has_classes { format!("{percent}%") } else { "-".into() },
            self.error.p50.to_string(),
            self.error.p99.to_string(),
            self.error.max.to_string(),
            worst.join(", "),
        ]
    }
}

impl Diff {
    /// What is shown to people, in order: what breaks callers, the outputs, and the rest.
    pub fn sections(&self) -> Vec<Section<'_>> {
        let runs = self.changes.chunk_by(|a, b| a.category == b.category);
        let leading = runs.clone().take_while(|run| run[0].breaking || run[0].category == Category::Outputs).count();
        let mut sections: Vec<_> = runs.map(|run| Section::Changes(run[0].category, folded(run))).collect();
        if !self.outputs.is_empty() {
            sections.insert(leading, Section::Agreement(&self.outputs));
        }
        sections
    }

    /// The outcome in one line.
    pub fn verdict(&self) -> String {
        let names =
            |categories: &[Category]| categories.iter().map(|category| category.name()).collect::<Vec<_>>().join(", ");
        let mut text = match self.changes.len() {
            0 => format!("no changes in {}", names(&self.compared)),
            count => format!("{} in {}", plural(count, "change"), names(&self.changed)),
        };
        if self.breaking {
            text += "; breaking for callers";
        }
        if !self.not_run.is_empty() {
            text += &format!("; {} not run", plural(self.not_run.len(), "signature"));
        }
        if self.ignored > 0 {
            text += &format!("; {} ignored", self.ignored);
        }
        if self.unanswered.is_some() {
            text += "; the policy depends on what could not be compared";
        } else if !self.changes.is_empty() && !self.failed {
            text += "; allowed by the policy";
        }
        text
    }

    /// Where the runs first diverge, in one line that is safe for a terminal.
    pub fn divergence_line(&self) -> Option<String> {
        divergence(self, escaped)
    }

    /// The report for a pull request.
    pub fn to_markdown(&self) -> String {
        markdown(self)
    }
}

/// `quoted` makes text of a name from a model.
pub(super) fn divergence(report: &Diff, quoted: impl Fn(&str) -> String) -> Option<String> {
    let found = report.divergence.as_ref()?;
    let other = if found.a == found.b { String::new() } else { format!(" (there {})", quoted(&found.b)) };
    let is_about = |output: &&OutputAgreement| output.signature == found.signature;
    let worst = report
        .outputs
        .iter()
        .filter(is_about)
        .flat_map(|output| &output.worst)
        .find(|own| Some(own.example) == found.example);
    let example =
        worst.map(|worst| format!("example {} ({}) ", worst.example, quoted(&worst.place))).unwrap_or_default();
    Some(format!("{example}first diverges at {}{other}: {}", quoted(&found.a), quoted(&found.detail)))
}

/// A code span, in which nothing is markup. In a table only `|` needs escaping, and a backslash must not undo that.
fn code(text: &str) -> String {
    let text = escaped(text).replace("\\|", "\\u005c|").replace('|', "\\|");
    let fence = "`".repeat(text.split(|character| character != '`').map(str::len).max().unwrap_or(0) + 1);
    if fence.len() > 1 || text.is_empty() { format!("{fence} {text} {fence}") } else { format!("`{text}`") }
}

fn markdown(report: &Diff) -> String {
    let mut text = format!("### {} → {}\n\n**{}**\n", code(&report.a), code(&report.b), report.verdict());
    for section in report.sections() {
        let (header, rows): (_, Vec<_>) = match section {
            Section::Changes(category, changes) => (
                format!("| {} | name | detail |\n|---|---|---|", category.name()),
                changes.iter().map(change_row).collect(),
            ),
            Section::Agreement(outputs) => {
                let header =
                    format!("| {} |\n|---|--:|--:|--:|--:|--:|--:|---|", OutputAgreement::HEADINGS.join(" | "));
                (header, outputs.iter().map(agreement_row).collect())
            }
        };
        text += &format!("\n{header}\n");
        text.extend(rows.iter().take(MARKDOWN_ROWS).map(|row| format!("| {row} |\n")));
        if rows.len() > MARKDOWN_ROWS {
            text += &format!("| and {} more |\n", rows.len() - MARKDOWN_ROWS);
        }
    }
    text.extend(divergence(report, code).map(|line| format!("\n{line}\n")));
    // A reader of the pull request sees no standard error.
    text.extend(report.notes.iter().take(MARKDOWN_ROWS).map(|note| format!("\n> {}\n", code(&note.to_string()))));
    text
}

fn change_row(change: &Change) -> String {
    let [what, name, detail] = change.cells();
    let emphasis = if change.breaking { "**" } else { "" };
    format!("{emphasis}{what}{emphasis} | {} | {}", code(&name), code(&detail))
}

fn agreement_row(output: &OutputAgreement) -> String {
    let [name, figures @ ..] = output.cells();
    format!("{} | {}", code(&name), figures.join(" | "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_leave_its_code_span_or_its_cell() {
        assert_eq!(super::code("a`` <b>|\n"), r"``` a`` <b>\|\u000a ```");
        assert_eq!(super::code(r"a\|b"), r"`a\u005c\|b`");
    }
}
