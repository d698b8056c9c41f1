//! A comparison for a terminal and for a pull request.

use comfy_table::Color;

use crate::cli::render::{self, plural};
use crate::cli::terminal::{Styled, escaped};
use crate::diff::{Category, Change, Diff, Kind};

/// A pull request's comment has a limited size.
const MARKDOWN_ROWS: usize = 50;

pub fn sections(report: &Diff) -> impl Iterator<Item = (Category, &[Change])> {
    report.changes.chunk_by(|a, b| a.category == b.category).map(|changes| (changes[0].category, changes))
}

/// What happened, to what, and how.
pub fn cells(change: &Change) -> [String; 3] {
    let (mut what, mut name) = (change.kind.name().to_owned(), change.name.clone());
    if change.category == Category::Signatures {
        what += if change.breaking { ", breaking" } else { ", compatible" };
        name = change.signatures.first().map_or(name, |signature| format!("{signature}: {}", change.name));
    }
    if change.places.len() > 1 {
        name += &format!(" and {} more", change.places.len() - 1);
    }
    [what, name, change.detail.clone()]
}

pub fn verdict(report: &Diff) -> String {
    let names =
        |categories: &[Category]| categories.iter().map(|category| category.name()).collect::<Vec<_>>().join(", ");
    let mut text = match report.changes.len() {
        0 => format!("no changes in {}", names(&report.compared)),
        count => format!("{} in {}", plural(count, "change"), names(&report.changed)),
    };
    text.extend(report.breaking.then_some("; breaking for callers"));
    text.extend((report.ignored > 0).then(|| format!("; {} ignored", report.ignored)));
    text.extend((!report.changes.is_empty() && !report.failed).then_some("; allowed by the policy"));
    text
}

/// `quoted` makes text of a name from a model.
pub fn divergence(report: &Diff, quoted: impl Fn(&str) -> String) -> Option<String> {
    let found = report.divergence.as_ref()?;
    let other = if found.a == found.b { String::new() } else { format!(" (there {})", quoted(&found.b)) };
    Some(format!("first diverges at {}{other}: {}", quoted(&found.a), quoted(&found.detail)))
}

fn colour(change: &Change) -> Color {
    match change.kind {
        _ if change.breaking => Color::DarkRed,
        Kind::Removed => Color::DarkRed,
        Kind::Added => Color::DarkGreen,
        _ => Color::DarkYellow,
    }
}

pub fn table(report: &Diff) -> Styled {
    let mut text = Styled::default();
    for (category, changes) in sections(report) {
        let rows = changes.iter().map(|change| (colour(change), cells(change)));
        text = text.then(render::coloured_table([category.name(), "", ""], rows)).then("\n");
    }
    let diverges = divergence(report, escaped).map(|line| line + "\n");
    text.then(diverges.unwrap_or_default()).verdict(!report.failed, &verdict(report))
}

/// A code span, in which nothing is markup. In a table only `|` needs escaping, and a backslash must not undo that.
fn code(text: &str) -> String {
    let text = escaped(text).replace("\\|", "\\u005c|").replace('|', "\\|");
    let fence = "`".repeat(text.split(|character| character != '`').map(str::len).max().unwrap_or(0) + 1);
    if fence.len() > 1 || text.is_empty() { format!("{fence} {text} {fence}") } else { format!("`{text}`") }
}

pub fn markdown(report: &Diff) -> String {
    let mut text = format!("### {} → {}\n\n**{}**\n", code(&report.a), code(&report.b), verdict(report));
    for (category, changes) in sections(report) {
        text += &format!("\n| {} | name | detail |\n|---|---|---|\n", category.name());
        for change in changes.iter().take(MARKDOWN_ROWS) {
            let ([what, name, detail], emphasis) = (cells(change), if change.breaking { "**" } else { "" });
            text += &format!("| {emphasis}{what}{emphasis} | {} | {} |\n", code(&name), code(&detail));
        }
        text.extend(
            (changes.len() > MARKDOWN_ROWS).then(|| format!("| and {} more | | |\n", changes.len() - MARKDOWN_ROWS)),
        );
    }
    text.extend(divergence(report, code).map(|line| format!("\n{line}\n")));
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_leave_its_code_span_or_its_cell() {
        assert_eq!(super::code("a`` <b>|\n"), r"``` a`` <b>\|\u000a ```");
        assert_eq!(super::code(r"a\|b"), r"`a\u005c\|b`");
    }
}
