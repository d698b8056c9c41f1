//! `tfinspect show`: the flags and the layout of `saved_model_cli show`, which scripts rely on to the letter.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::failure::Result;
use super::flags::ModelPath;
use super::{Answer, terminal};
use crate::api::report::{StoredGraph, StoredSignature, StoredTensor};
use crate::api::text::escaped;
use crate::api::{Model, Selection};

/// Print signatures as `saved_model_cli show` does, with its flags
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfinspect show --dir model/ --tag_set serve --signature_def serving_default")]
pub struct Args {
    /// The SavedModel
    #[arg(long, value_name = "MODEL")]
    dir: PathBuf,
    /// The MetaGraph with these tags; without it, the tag sets are listed
    #[arg(long = "tag_set", alias = "tag-set", value_name = "A,B")]
    tag_set: Option<String>,
    /// The signature to print; without it, their names are listed
    #[arg(long = "signature_def", alias = "signature-def", value_name = "NAME")]
    signature_def: Option<String>,
    /// Print every signature of every MetaGraph, and its ops
    #[arg(long)]
    all: bool,
    /// Print the op types that the MetaGraph uses
    #[arg(long = "list_ops", alias = "list-ops")]
    list_ops: bool,
}

pub fn run(args: &Args) -> Result<Answer> {
    let model = ModelPath { path: args.dir.clone() }.open()?;
    let text = match &args.tag_set {
        _ if args.all => everything(&model.stored_signatures(&Selection::new(), true)?),
        Some(tags) => one_graph(args, &model, tags)?,
        None => tag_sets(&model.stored_signatures(&Selection::new(), false)?, args.list_ops),
    };
    terminal::print(text)?;
    Ok(Answer::Yes)
}

fn tag_sets(graphs: &[StoredGraph], list_ops: bool) -> String {
    let line = |graph: &StoredGraph| {
        let mut tags = graph.tags.clone();
        tags.sort();
        format!("'{}'\n", escaped(&tags.join(", ")))
    };
    let lines: String = graphs.iter().map(line).collect();
    let advice = if list_ops { "--list_ops must be paired with a tag-set or with --all.\n" } else { "" };
    format!("{advice}The given SavedModel contains the following tag-sets:\n{lines}")
}

fn one_graph(args: &Args, model: &Model, tags: &str) -> Result<String> {
    let mut selection = Selection::new().tags(tags.split(','));
    if let Some(name) = &args.signature_def {
        selection = selection.signature(name);
    }
    let graph = model.stored_signatures(&selection, args.list_ops)?.remove(0);
    let mut text = if args.list_ops { ops(&graph) } else { String::new() };
    if args.signature_def.is_some() {
        text.extend(graph.signatures.values().map(|stored| signature(stored, "")));
    } else {
        text += "The given SavedModel MetaGraphDef contains SignatureDefs with the following keys:\n";
        text.extend(graph.signatures.keys().map(|name| format!("SignatureDef key: \"{}\"\n", escaped(name))));
    }
    Ok(text)
}

fn everything(graphs: &[StoredGraph]) -> String {
    let mut text = String::new();
    for graph in graphs {
        let tags = escaped(&graph.tags.join(", "));
        text += &format!("\nMetaGraphDef with tag-set: '{tags}' contains the following SignatureDefs:\n");
        for (name, stored) in &graph.signatures {
            text += &format!("\nsignature_def['{}']:\n{}", escaped(name), signature(stored, "  "));
        }
        text += &ops(graph);
    }
    text
}

fn quoted<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    items.into_iter().map(|item| format!("'{}'", escaped(item))).collect::<Vec<_>>().join(", ")
}

fn ops(graph: &StoredGraph) -> String {
    format!(
        "The MetaGraph with tag set [{}] contains the following ops: {{{}}}\n",
        quoted(&graph.tags),
        quoted(&graph.ops)
    )
}

fn signature(stored: &StoredSignature, indent: &str) -> String {
    let mut lines = tensors("input", &stored.inputs);
    lines.extend(tensors("output", &stored.outputs));
    lines.push(format!("Method name is: {}", stored.method));
    lines.iter().map(|line| format!("{indent}{}\n", escaped(line))).collect()
}

fn tensors(side: &str, tensors: &BTreeMap<String, StoredTensor>) -> Vec<String> {
    let mut lines = vec![format!("The given SavedModel SignatureDef contains the following {side}(s):")];
    for (key, tensor) in tensors {
        let shape = match &tensor.shape {
            Some(sizes) => format!("({})", sizes.iter().map(i64::to_string).collect::<Vec<_>>().join(", ")),
            None => "unknown_rank".into(),
        };
        lines.push(format!("  {side}s['{key}'] tensor_info:"));
        lines.push(format!("      dtype: {}", tensor.dtype));
        lines.push(format!("      shape: {shape}"));
        lines.push(format!("      name: {}", tensor.name));
    }
    lines
}
