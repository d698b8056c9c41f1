//! Tables that fit the terminal.

use comfy_table::{Cell, Color, ColumnConstraint, ContentArrangement, Table, Width, presets};

use super::terminal::Styled;
use crate::api::text::escaped;

/// No column is wrapped to less than this, so that a number is never broken in two.
const NARROWEST: u16 = 18;
const PADDING: u16 = 2;

pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    fitted(unfitted(header, rows.into_iter().map(|row| (None, row))))
}

/// A [`table`] in which each row's first cell has a colour.
pub fn coloured_table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = (Color, [String; COLUMNS])>,
) -> Styled {
    Styled::trusted(fitted(unfitted(header, rows.into_iter().map(|(colour, row)| (Some(colour), row)))))
}

fn unfitted<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = (Option<Color>, [String; COLUMNS])>,
) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_header(header);
    table.enforce_styling();
    for (mut colour, row) in rows {
        table.add_row(row.map(|text| colour.take().into_iter().fold(Cell::new(escaped(&text)), Cell::fg)));
    }
    table
}

fn fitted(mut table: Table) -> String {
    if let Some(width) = table.width() {
        let least: Vec<u16> =
            table.column_max_content_widths().iter().map(|&own| own.min(NARROWEST) + PADDING).collect();
        if least.iter().sum::<u16>() > width {
            return stacked(&table, width.into());
        }
        table.set_constraints(least.into_iter().map(|least| ColumnConstraint::LowerBoundary(Width::Fixed(least))));
    }
    table.trim_fmt() + "\n"
}

/// For too many columns: each row's first cell, and under it the others, each after its heading.
fn stacked(table: &Table, width: usize) -> String {
    let mut lines = vec![];
    for row in table.row_iter() {
        let headings = table.header().into_iter().flat_map(|header| header.cell_iter());
        let mut cells = headings.zip(row.cell_iter()).map(|(heading, cell)| (heading.content(), cell.content()));
        lines.extend(cells.next().map(|(_, first)| format!(" {first}")));
        let mut line = String::new();
        for (heading, content) in cells.filter(|(_, content)| !content.is_empty()) {
            let labelled = format!("   {}", format!("{heading} {content}").trim());
            if !line.is_empty() && line.chars().count() + labelled.chars().count() > width {
                lines.push(std::mem::take(&mut line));
            }
            line += &labelled;
        }
        if !line.is_empty() {
            lines.push(line);
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_do_not_reach_a_table() {
        let table = table(["name"], [["a\x1b[2J\nb".to_owned()]]);
        assert!(table.contains(r"a\u001b[2J\u000ab"), "{table}");
    }

    #[test]
    fn a_table_fits_any_width_without_breaking_a_number() {
        let row = ["encoder/layer_0/attention/kernel", "-0.005512", "6.918e-4", "1,234,567"].map(str::to_owned);
        for width in 34..90 {
            let mut table = unfitted(["name", "min", "mean", "zeros"], [(None, row.clone())].into_iter());
            table.set_width(width);
            let text = fitted(table);
            assert!(text.lines().all(|line| line.len() <= width.into()), "{width}\n{text}");
            assert!(row[1..].iter().all(|number| text.contains(number)), "{width}\n{text}");
        }
    }
}
