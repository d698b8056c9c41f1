//! `tfinspect graph`.

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::path::PathBuf;

use super::failure::{Failure, Result, reword_notes};
use super::flags::{ModelPath, SelectionFlags};
use super::{Answer, render, terminal};
use crate::api::report::{self, Tree, TreeFunction, TreeNode};
use crate::api::text::escaped;

/// Deeper calls are drawn at this indentation, which keeps the text linear in the graph.
const DEEPEST_INDENT: usize = 32;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Functions and their nodes, as a tree
    #[value(alias = "tree")]
    Table,
    Json,
    Yaml,
    /// A picture of the layers, for Graphviz
    Dot,
    /// The same picture, ready to view
    Svg,
    /// A page on which to open, search and colour the layers; needs no server
    #[value(alias = "htm")]
    Html,
}

/// Show what a signature computes: a tree of functions and nodes, a picture of the layers, or a page to explore
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfinspect graph model/ -o model.html
  tfinspect graph model/ --depth 3
  tfinspect graph model/ -o model.svg
  tfinspect graph model/ --format dot --depth 2 | dot -Tpdf > model.pdf")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Levels of calls in the tree [default: all]; parts of a name in a picture [default: the layers]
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
    let model = args.model.open_for(&args.selection)?;
    let tree = || model.tree(&args.selection.selection(), args.depth);
    let scopes = || model.scopes(&args.selection.selection(), args.depth);
    let by_extension = || clap::ValueEnum::from_str(args.output.as_ref()?.extension()?.to_str()?, true).ok();
    let text = match args.format.or_else(by_extension).unwrap_or(Format::Table) {
        Format::Table => text(&tree()?),
        Format::Json => render::json(&tree()?)?,
        Format::Yaml => report::to_yaml(&tree()?)?,
        Format::Dot => scopes()?.to_dot(),
        Format::Svg => scopes()?.to_svg()?,
        Format::Html if args.depth.is_some() => return Err(Failure::usage("a page has every level", "drop --depth")),
        Format::Html => {
            let mut viewer = model.viewer(&args.selection.selection())?;
            reword_notes(&mut viewer.notes);
            viewer.to_html()
        }
    };
    terminal::deliver(&text, args.output.as_deref(), &[&args.model.path])?;
    Ok(Answer::Yes)
}

enum Line<'t> {
    Function(&'t str),
    Node(&'t TreeNode),
}

/// A function is spelt out under its first caller.
fn text(tree: &Tree) -> String {
    let by_name: HashMap<&str, &TreeFunction> =
        tree.functions.iter().map(|function| (&*function.name, function)).collect();
    let mut text = String::new();
    let mut shown = HashSet::new();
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
