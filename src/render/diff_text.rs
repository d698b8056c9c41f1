//! A comparison in words, and as Markdown.

use crate::diff::{Category, Change, Diff};
use crate::text::{escaped, plural};

/// A pull request's comment has a limited size.
const MARKDOWN_ROWS: usize = 50;

impl Change {
    /// The row of a table for people: what happened, to what, and how. Names from the model are not escaped.
    pub fn cells(&self) -> [String; 3] {
        let mut what = self.kind.name().to_owned();
        let mut name = self.name.clone();
        if self.category == Category::Signatures {
            what += if self.breaking { ", breaking" } else { ", compatible" };
            name = self.signatures.first().map_or(name, |signature| format!("{signature}: {}", self.name));
        }
        if self.places.len() > 1 {
            name += &format!(" and {} more", self.places.len() - 1);
        }
        [what, name, self.detail.clone()]
    }
}

impl Diff {
    /// The changes of each category that has any.
    pub fn sections(&self) -> impl Iterator<Item = (Category, &[Change])> {
        self.changes.chunk_by(|a, b| a.category == b.category).map(|changes| (changes[0].category, changes))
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
        if self.ignored > 0 {
            text += &format!("; {} ignored", self.ignored);
        }
        if !self.changes.is_empty() && !self.failed {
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
    Some(format!("first diverges at {}{other}: {}", quoted(&found.a), quoted(&found.detail)))
}

/// A code span, in which nothing is markup. In a table only `|` needs escaping, and a backslash must not undo that.
fn code(text: &str) -> String {
    let text = escaped(text).replace("\\|", "\\u005c|").replace('|', "\\|");
    let fence = "`".repeat(text.split(|character| character != '`').map(str::len).max().unwrap_or(0) + 1);
    if fence.len() > 1 || text.is_empty() { format!("{fence} {text} {fence}") } else { format!("`{text}`") }
}

fn markdown(report: &Diff) -> String {
    let mut text = format!("### {} → {}\n\n**{}**\n", code(&report.a), code(&report.b), report.verdict());
    for (category, changes) in report.sections() {
        text += &format!("\n| {} | name | detail |\n|---|---|---|\n", category.name());
        for change in changes.iter().take(MARKDOWN_ROWS) {
            let [what, name, detail] = change.cells();
            let emphasis = if change.breaking { "**" } else { "" };
            text += &format!("| {emphasis}{what}{emphasis} | {} | {} |\n", code(&name), code(&detail));
        }
        if changes.len() > MARKDOWN_ROWS {
            text += &format!("| and {} more | | |\n", changes.len() - MARKDOWN_ROWS);
        }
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
