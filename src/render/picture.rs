//! A graph of name scopes as DOT and as SVG.

use std::collections::BTreeMap;

use super::layout::{Point, layout};
use crate::error::{Result, Term};
use crate::inspect::scopes::{Group, GroupKind, Scopes};
use crate::limits::MAX_PICTURE_BOXES;
use crate::text::{escaped, list_tally, markup, metric};

impl Scopes {
    /// The picture for Graphviz.
    pub fn to_dot(&self) -> String {
        dot(self)
    }

    /// The picture, ready to view. One with thousands of boxes is refused.
    pub fn to_svg(&self) -> Result<String> {
        svg(self).map_err(|error| error.in_file(&self.path))
    }
}

const LONGEST_LINE: usize = 56;
const SHOWN_OPS: usize = 3;
const BOX_HEIGHT: f64 = 40.0;
const ROW_HEIGHT: f64 = 66.0;
const MARGIN: f64 = 20.0;
/// The advance of a character of the monospaced font, in the title and below it.
const CHARACTER_WIDTHS: [f64; 2] = [7.3, 6.1];

/// Fills for the boxes that hold an op whose name has one of these words; the first match decides.
const FILLS: [(&[&str], &str); 5] = [
    (&["conv"], "#cfe2ff"),
    (&["matmul", "einsum", "dot"], "#d8d2f7"),
    (&["norm", "rsqrt"], "#d3f0d9"),
    (&["pool", "reduce", "mean"], "#ffe5c2"),
    (&["relu", "tanh", "sigmoid", "softmax", "erf", "logistic"], "#fcd9dc"),
];

fn family(op: &str) -> Option<usize> {
    let op = op.to_lowercase().replace("convert", "");
    FILLS.iter().position(|(words, _)| words.iter().any(|word| op.contains(word)))
}

fn fill(group: &Group) -> &'static str {
    let first = group.ops.iter().filter_map(|(op, _)| family(op)).min();
    if group.kind == GroupKind::Scope { first.map_or("#eef0f3", |family| FILLS[family].1) } else { "#fff3b0" }
}

/// The scope that nearly all groups are in, with its `/`. Labels leave it out.
fn shared_prefix(scopes: &Scopes) -> &str {
    let scoped = scopes.groups.iter().filter(|group| group.kind == GroupKind::Scope);
    let names: Vec<&str> = scoped.map(|group| group.name.as_str()).collect();
    let typical = names.get(names.len() / 2).copied().unwrap_or_default();
    let is_shared =
        |prefix: &&str| 10 * names.iter().filter(|name| name.starts_with(prefix)).count() >= 9 * names.len();
    typical.match_indices('/').map(|(end, _)| &typical[..=end]).take_while(is_shared).last().unwrap_or_default()
}

fn lines(group: &Group, prefix: &str) -> [String; 2] {
    let mut ops: Vec<_> = group.ops.iter().map(|(op, count)| (op.trim_start_matches("stablehlo."), *count)).collect();
    ops.sort_by_key(|(op, _)| family(op).unwrap_or(FILLS.len()));
    let parameters = metric(group.parameters);
    let parameters = if group.parameters == 0 { String::new() } else { format!(" · {parameters} params") };
    let lines = match group.kind {
        GroupKind::Input => [group.name.clone(), "input".into()],
        GroupKind::Output => [group.name.clone(), "output".into()],
        GroupKind::Scope => {
            let detail = |most| list_tally(&ops, most) + &parameters;
            let fitting = (2..=SHOWN_OPS).rev().map(detail).find(|line| line.chars().count() <= LONGEST_LINE);
            [group.name.strip_prefix(prefix).unwrap_or(&group.name).to_owned(), fitting.unwrap_or_else(|| detail(1))]
        }
    };
    // The end of a name says the most.
    lines.map(|line| escaped(&line)).map(|line| match line.chars().count().saturating_sub(LONGEST_LINE) {
        0 => line,
        excess => format!("…{}", line.chars().skip(excess + 1).collect::<String>()),
    })
}

/// Groups that share an outer scope stand in one cluster.
fn dot(scopes: &Scopes) -> String {
    // Graphviz decodes entities even in a quoted string.
    let quoted = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
    let prefix = shared_prefix(scopes);
    let mut clusters = BTreeMap::<&str, String>::new();
    for (index, group) in scopes.groups.iter().enumerate() {
        let inner =
            if group.kind == GroupKind::Scope { group.name.strip_prefix(prefix).unwrap_or(&group.name) } else { "" };
        let outer = inner.rsplit_once('/').map_or("", |(outer, _)| outer);
        let [title, detail] = lines(group, &group.name[..group.name.rfind('/').map_or(0, |end| end + 1)]);
        let [title, detail] = [title, detail].map(|line| quoted(&line));
        let fill = fill(group);
        *clusters.entry(outer).or_default() +=
            &format!("  n{index} [label=\"{title}\\n{detail}\", fillcolor=\"{fill}\"];\n");
    }
    let mut text =
        "digraph model {\n  graph [fontname=Helvetica, fontsize=11, ranksep=0.3, labeljust=l, color=gray];\n  \
        node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n"
            .to_owned();
    for (index, (name, nodes)) in clusters.iter().enumerate() {
        text += &match quoted(&escaped(name)) {
            name if name.is_empty() => nodes.clone(),
            name => format!("  subgraph cluster_{index} {{\n  label=\"{name}\";\n{nodes}  }}\n"),
        };
    }
    text.extend(scopes.edges.iter().map(|(from, to)| format!("  n{from} -> n{to};\n")));
    text + "}\n"
}

fn svg(scopes: &Scopes) -> Result<String> {
    if scopes.groups.len() > MAX_PICTURE_BOXES {
        let error =
            error!(Limit, "{} boxes are over the limit of {MAX_PICTURE_BOXES} for a picture", scopes.groups.len());
        return Err(error.hint(wording![
            "give a smaller ",
            Term::Depth,
            ", cut the graph with ",
            Term::Outputs,
            ", or use ",
            Term::Dot
        ]));
    }
    let prefix = shared_prefix(scopes);
    let labels: Vec<[String; 2]> = scopes.groups.iter().map(|group| lines(group, prefix)).collect();
    let line_width = |(line, advance): (&String, f64)| line.chars().count() as f64 * advance + 20.0;
    let widths: Vec<f64> =
        labels.iter().map(|lines| lines.iter().zip(CHARACTER_WIDTHS).map(line_width).fold(0.0, f64::max)).collect();
    let placed = layout(&widths, &scopes.edges);
    let width = placed.width + 2.0 * MARGIN;
    let height = placed.rows as f64 * ROW_HEIGHT + MARGIN;
    let mut text = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}"
  font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" text-anchor="middle">
<defs><marker id="tip" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto-start-reverse">
<path d="M0 0L8 4L0 8z" fill="#57606a"/></marker></defs>
<rect width="100%" height="100%" fill="white"/>
"##
    );
    for (&(from, to), route) in scopes.edges.iter().zip(&placed.routes) {
        let leads_down = placed.boxes[from].row < placed.boxes[to].row;
        let (ends, tip) = if leads_down { ([from, to], "end") } else { ([to, from], "start") };
        let path = edge_path(route, ends.map(|end| widths[end]));
        text += &format!("<path d=\"{path}\" fill=\"none\" stroke=\"#57606a\" marker-{tip}=\"url(#tip)\"/>\n");
    }
    for (index, group) in scopes.groups.iter().enumerate() {
        let point = placed.boxes[index];
        let width = widths[index];
        let [title, detail] = &labels[index];
        let x = point.x + MARGIN;
        let y = top(point);
        let radius = if group.kind == GroupKind::Scope { 5 } else { 20 };
        text += &format!(
            "<g transform=\"translate({x:.1} {y})\"><title>{}: {}</title>\
             <rect x=\"{:.1}\" width=\"{width:.1}\" height=\"{BOX_HEIGHT}\" rx=\"{radius}\" fill=\"{}\" stroke=\"#8c959f\"/>\
             <text y=\"17\" font-size=\"12\" font-weight=\"bold\">{}</text>\
             <text y=\"32\" font-size=\"10\" fill=\"#424a53\">{}</text></g>\n",
            markup(&group.name),
            markup(&list_tally(&group.ops, usize::MAX)),
            -width / 2.0,
            fill(group),
            markup(title),
            markup(detail),
        );
    }
    Ok(text + "</svg>\n")
}

fn top(point: Point) -> f64 {
    MARGIN + point.row as f64 * ROW_HEIGHT
}

/// An edge bends only between rows, so it crosses no box. Its ends lean towards where it goes.
fn edge_path(route: &[Point], end_widths: [f64; 2]) -> String {
    let mut xs: Vec<f64> = route.iter().map(|point| point.x + MARGIN).collect();
    let last = xs.len() - 1;
    for ((end, next), width) in [(0, 1), (last, last - 1)].into_iter().zip(end_widths) {
        xs[end] += ((route[next].x - route[end].x) / 2.0).clamp(-0.4 * width, 0.4 * width);
    }
    let mut path = format!("M{:.1} {}", xs[0], top(route[0]) + BOX_HEIGHT);
    for step in 1..=last {
        let from = xs[step - 1];
        let to = xs[step];
        let y = top(route[step]);
        let middle = y - (ROW_HEIGHT - BOX_HEIGHT) / 2.0;
        path += &format!("C{from:.1} {middle} {to:.1} {} {to:.1} {y}", middle - 4.0);
        if step < last {
            path += &format!("v{BOX_HEIGHT}");
        }
    }
    path
}
