//! One level of layers as DOT and as SVG.

use std::collections::BTreeMap;

use super::drawing::{
    Arrow, BOX_HEIGHT, Caption, Drawing, LABEL_HEIGHT, Label, PlacedArrow, PlacedBox, draw, edge_label,
};
use crate::error::{Result, Term};
use crate::inspect::scopes::{Group, GroupKind, Scopes};
use crate::inspect::structure::Family;
use crate::limits::MAX_PICTURE_BOXES;
use crate::text::{escaped, list_tally, markup};

const INK: &str = "#57606a";
const OBSTACLE: &str = "#cf222e";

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

fn fill(group: &Group) -> &'static str {
    match group.family {
        _ if group.kind != GroupKind::Scope => "#fff3b0",
        Some(Family::Convolution) => "#cfe2ff",
        Some(Family::Product) => "#d8d2f7",
        Some(Family::Normalization) => "#d3f0d9",
        Some(Family::Lookup) => "#c9eef0",
        Some(Family::Reduction) => "#ffe5c2",
        Some(Family::Activation) => "#fcd9dc",
        None => "#eef0f3",
    }
}

fn arrows(scopes: &Scopes) -> Vec<Arrow> {
    let arrow = |(&(from, to), types)| Arrow { from, to, label: edge_label(types) };
    scopes.edges.iter().zip(&scopes.edge_types).map(arrow).collect()
}

/// Groups that share an outer scope stand in one cluster.
fn dot(scopes: &Scopes) -> String {
    // Graphviz decodes entities even in a quoted string.
    let quoted = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut clusters = BTreeMap::<&str, String>::new();
    let mut loops = String::new();
    for (index, group) in scopes.groups.iter().enumerate() {
        let nested = group.label.rsplit_once('/').filter(|_| group.kind == GroupKind::Scope);
        let (outer, own) = nested.unwrap_or(("", &group.label));
        let Caption { title, detail } = Caption::new(own, &group.description, group.parameters);
        let [title, detail] = [title, detail].map(|line| quoted(&line));
        let fill = fill(group);
        let border = if group.obstacles > 0 { format!(", color=\"{OBSTACLE}\", penwidth=2") } else { String::new() };
        *clusters.entry(outer).or_default() +=
            &format!("  n{index} [label=\"{title}\\n{detail}\", fillcolor=\"{fill}\"{border}];\n");
        if group.has_loop {
            loops += &format!("  n{index} -> n{index};\n");
        }
    }
    let mut text =
        "digraph model {\n  graph [fontname=Helvetica, fontsize=11, ranksep=0.3, labeljust=l, color=gray];\n  \
        node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n  \
        edge [fontname=Helvetica, fontsize=9];\n"
            .to_owned();
    for (index, (name, nodes)) in clusters.iter().enumerate() {
        text += &match quoted(&escaped(name)) {
            name if name.is_empty() => nodes.clone(),
            name => format!("  subgraph cluster_{index} {{\n  label=\"{name}\";\n{nodes}  }}\n"),
        };
    }
    for Arrow { from, to, label } in arrows(scopes) {
        text += &format!("  n{from} -> n{to} [label=\" {}\"];\n", quoted(&label));
    }
    text + &loops + "}\n"
}

fn svg(scopes: &Scopes) -> Result<String> {
    if scopes.groups.len() > MAX_PICTURE_BOXES {
        let error =
            error!(Limit, "{} boxes are over the limit of {MAX_PICTURE_BOXES} for a picture", scopes.groups.len());
        let smaller = wording!["give a smaller ", Term::Depth, ", cut the graph with ", Term::Outputs];
        return Err(error.hint(wording![smaller, ", or use ", Term::Viewer, " or ", Term::Dot]));
    }
    let caption = |group: &Group| Caption::new(&group.label, &group.description, group.parameters);
    let captions: Vec<Caption> = scopes.groups.iter().map(caption).collect();
    let Drawing { width, height, boxes, arrows } = draw(&Vec::from_iter(&captions), &arrows(scopes));
    let mut text = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"
  font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" text-anchor="middle">
<defs><marker id="tip" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto-start-reverse">
<path d="M0 0L8 4L0 8z" fill="{INK}"/></marker></defs>
<rect width="100%" height="100%" fill="white"/>
"##
    );
    for PlacedArrow { path, runs_upwards, .. } in &arrows {
        let tip = if *runs_upwards { "stroke-dasharray=\"4 3\" marker-start" } else { "marker-end" };
        text += &format!("<path d=\"{path}\" fill=\"none\" stroke=\"{INK}\" {tip}=\"url(#tip)\"/>\n");
    }
    for &Label { text: ref label, x, y, width } in arrows.iter().flat_map(|arrow| &arrow.label) {
        text += &format!(
            "<rect x=\"{}\" y=\"{}\" width=\"{width}\" height=\"{LABEL_HEIGHT}\" fill=\"white\"/>\
             <text x=\"{x}\" y=\"{y}\" font-size=\"10\" fill=\"{INK}\">{}</text>\n",
            x - width / 2,
            y - 9,
            markup(label)
        );
    }
    text.extend(
        scopes.groups.iter().zip(&captions).zip(&boxes).map(|((group, caption), at)| svg_box(group, caption, at)),
    );
    Ok(text + "</svg>\n")
}

fn svg_box(group: &Group, caption: &Caption, &PlacedBox { x, y, width }: &PlacedBox) -> String {
    let radius = if group.kind == GroupKind::Scope { 5 } else { 20 };
    let border = if group.obstacles > 0 { format!("{OBSTACLE}\" stroke-width=\"2") } else { "#8c959f".into() };
    let half = width / 2;
    let repeats =
        format!("<path d=\"M{half} 31c24 6 24-28 1-22\" fill=\"none\" stroke=\"{INK}\" marker-end=\"url(#tip)\"/>");
    format!(
        "<g transform=\"translate({x} {y})\"><title>{}: {}</title>\
         <rect x=\"-{half}\" width=\"{width}\" height=\"{BOX_HEIGHT}\" rx=\"{radius}\" fill=\"{}\" stroke=\"{border}\"/>{}\
         <text y=\"17\" font-size=\"12\" font-weight=\"bold\">{}</text>\
         <text y=\"32\" font-size=\"10\" fill=\"#424a53\">{}</text></g>\n",
        markup(&group.name),
        markup(&list_tally(&group.ops, usize::MAX)),
        fill(group),
        if group.has_loop { &repeats } else { "" },
        markup(&caption.title),
        markup(&caption.detail),
    )
}
