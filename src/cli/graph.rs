//! `tfinspect graph`.

use std::num::NonZero;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flags::{ModelPath, SelectionFlags};
use super::render;
use super::terminal::{self, escaped};
use super::{Answer, picture};
use crate::error::Result;
use crate::inspect::scopes::scopes;
use crate::inspect::tree::{Function, Tree, tree};

/// Deeper calls are drawn at this indentation, which keeps the text linear in the graph.
const DEEPEST_INDENT: usize = 32;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Functions and their nodes, as a tree
    #[value(alias = "tree")]
    Table,
    Json,
    Yaml,
    /// A picture grouped by name scope, for Graphviz
    Dot,
    /// The same picture, ready to view
    Svg,
}

/// Show what a signature computes: a tree of functions and nodes, or a picture grouped by name scope
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfinspect graph model/ --depth 3
  tfinspect graph model/ -o model.svg
  tfinspect graph model/ --format dot --depth 2 | dot -Tpdf > model.pdf")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Levels of calls in the tree [default: all]; parts of a name in a picture [default: as many as stay readable]
    #[arg(long, value_name = "N")]
    depth: Option<NonZero<usize>>,
    /// What to write [default: by the extension of --output, else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(args: &Args) -> Result<Answer> {
    let (model, selection, depth) =
        (args.model.open_for(&args.selection)?, args.selection.selection(), args.depth.map(NonZero::get));
    let by_extension = || clap::ValueEnum::from_str(args.output.as_ref()?.extension()?.to_str()?, true).ok();
    let text = match args.format.or_else(by_extension).unwrap_or(Format::Table) {
        Format::Table => text(&tree(&model, &selection, depth)?),
        Format::Json => render::json(&tree(&model, &selection, depth)?)?,
        Format::Yaml => crate::yaml::write(&tree(&model, &selection, depth)?)?,
        Format::Dot => picture::dot(&scopes(&model, &selection, depth)?),
        Format::Svg => picture::svg(&scopes(&model, &selection, depth)?).map_err(|error| error.in_file(&model.path))?,
    };
    terminal::deliver(&text, args.output.as_deref(), &[&args.model.path])?;
    Ok(Answer::Yes)
}

enum Line<'t> {
    Function(&'t str),
    Node(&'t crate::inspect::tree::Row),
}

/// A function is spelt out under its first caller.
fn text(tree: &Tree) -> String {
    let by_name: FxHashMap<&str, &Function> =
        tree.functions.iter().map(|function| (&*function.name, function)).collect();
    let (mut text, mut shown) = (String::new(), FxHashSet::default());
    let mut pending: Vec<_> = tree.functions.iter().take(1).map(|root| (Line::Function(&root.name), 0, true)).collect();
    let mut rails: Vec<&str> = Vec::new();
    while let Some((line, depth, is_last)) = pending.pop() {
        rails.truncate(depth);
        text.extend(rails.iter().skip(1).take(DEEPEST_INDENT).copied());
        text += if depth == 0 {
            ""
        } else if is_last {
            "└─ "
        } else {
            "├─ "
        };
        rails.push(if is_last { "   " } else { "│  " });
        let (label, children): (String, Vec<Line>) = match line {
            Line::Node(row) => {
                let label = format!("{} = {}({})", row.name, row.op, row.inputs.join(", "));
                (label, row.calls.iter().map(|name| Line::Function(name)).collect())
            }
            Line::Function(name) => match by_name.get(name) {
                None => (format!("{name} …"), vec![]),
                Some(_) if !shown.insert(name) => (format!("{name} (shown above)"), vec![]),
                Some(function) => {
                    let label = if name.is_empty() { "graph" } else { name };
                    (label.to_owned(), function.nodes.iter().map(Line::Node).collect())
                }
            },
        };
        text += &(escaped(&label) + "\n");
        pending.extend(children.into_iter().rev().enumerate().map(|(index, child)| (child, depth + 1, index == 0)));
    }
    text
}
