//! `tfinspect show`: the flags and the layout of `saved_model_cli show`, which scripts rely on to the letter.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::Answer;
use super::flags::ModelPath;
use super::terminal::{self, escaped};
use crate::error::{Result, choices};
use crate::inspect::reach::Reached;
use crate::model::{Contents, meta_graph};
use crate::tf::MetaGraph;
use crate::tf::proto::{DataType, SignatureDef, TensorInfo, tensor_info};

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
    let Contents::TensorFlow(graphs) = &model.contents else {
        let error = error!(Usage, "`show` takes a TensorFlow graph").in_file(&model.path);
        return Err(error.hint("`tfinspect summary` describes any model"));
    };
    let text = match &args.tag_set {
        _ if args.all => everything(graphs),
        Some(tags) => one_graph(args, graphs, tags),
        None => Ok(tag_sets(graphs, args.list_ops)),
    };
    terminal::print(text.map_err(|error| error.in_file(&model.path))?)?;
    Ok(Answer::Yes)
}

/// In the order of the file.
fn written_tags(graph: &MetaGraph) -> &[String] {
    graph.proto.meta_info_def.as_ref().map_or(&[], |info| &info.tags)
}

fn tag_sets(graphs: &[MetaGraph], list_ops: bool) -> String {
    let mut sorted: Vec<&MetaGraph> = graphs.iter().collect();
    sorted.sort_by_key(|graph| written_tags(graph));
    let lines: String = sorted.iter().map(|graph| format!("'{}'\n", escaped(&graph.tags.join(", ")))).collect();
    let advice = if list_ops { "--list_ops must be paired with a tag-set or with --all.\n" } else { "" };
    format!("{advice}The given SavedModel contains the following tag-sets:\n{lines}")
}

fn one_graph(args: &Args, graphs: &[MetaGraph], tags: &str) -> Result<String> {
    let graph = meta_graph(graphs, Some(&tags.split(',').map(str::to_owned).collect::<Vec<_>>()))?;
    let (signatures, mut text) = (&graph.proto.signature_def, if args.list_ops { ops(graph)? } else { String::new() });
    let Some(name) = &args.signature_def else {
        text += "The given SavedModel MetaGraphDef contains SignatureDefs with the following keys:\n";
        text.extend(signatures.keys().map(|name| format!("SignatureDef key: \"{}\"\n", escaped(name))));
        return Ok(text);
    };
    let absent =
        || error!(Usage, "there is no signature `{name}`").hint(choices(name, signatures.keys().map(|k| &**k)));
    Ok(text + &signature(signatures.get(name).ok_or_else(absent)?, ""))
}

fn everything(graphs: &[MetaGraph]) -> Result<String> {
    let (mut sorted, mut text) = (graphs.iter().collect::<Vec<_>>(), String::new());
    sorted.sort_by_key(|graph| written_tags(graph));
    for graph in sorted {
        let tags = escaped(&written_tags(graph).join(", "));
        text += &format!("\nMetaGraphDef with tag-set: '{tags}' contains the following SignatureDefs:\n");
        for (name, def) in &graph.proto.signature_def {
            text += &format!("\nsignature_def['{}']:\n{}", escaped(name), signature(def, "  "));
        }
        text += &ops(graph)?;
    }
    Ok(text)
}

fn ops(graph: &MetaGraph) -> Result<String> {
    let reached = Reached::new(graph, vec![true; graph.graph()?.nodes.len()], &[])?;
    let nodes = reached.graphs().flat_map(|(graph, _)| &graph.nodes);
    let types: BTreeSet<&String> = nodes.map(|node| &node.op).filter(|op| !graph.has_function(op)).collect();
    let quoted =
        |items: Vec<&String>| items.iter().map(|item| format!("'{}'", escaped(item))).collect::<Vec<_>>().join(", ");
    let (tags, types) = (quoted(written_tags(graph).iter().collect()), quoted(types.into_iter().collect()));
    Ok(format!("The MetaGraph with tag set [{tags}] contains the following ops: {{{types}}}\n"))
}

fn signature(def: &SignatureDef, indent: &str) -> String {
    let side = |side: &str, infos: &BTreeMap<String, TensorInfo>| {
        let mut lines = vec![format!("The given SavedModel SignatureDef contains the following {side}(s):")];
        for (key, info) in infos {
            let dtype = DataType::try_from(info.dtype).unwrap_or_default().as_str_name();
            let shape = info.tensor_shape.clone().unwrap_or_default();
            let sizes: Vec<String> = shape.dim.iter().map(|dim| dim.size.to_string()).collect();
            let shape = if shape.unknown_rank { "unknown_rank".into() } else { format!("({})", sizes.join(", ")) };
            let name = if let Some(tensor_info::Value::Name(name)) = &info.value { name } else { "" };
            lines.push(format!("  {side}s['{key}'] tensor_info:"));
            lines.extend([
                format!("      dtype: {dtype}"),
                format!("      shape: {shape}"),
                format!("      name: {name}"),
            ]);
        }
        lines
    };
    let lines = [
        side("input", &def.inputs),
        side("output", &def.outputs),
        vec![format!("Method name is: {}", def.method_name)],
    ];
    lines.concat().iter().map(|line| format!("{indent}{}\n", escaped(line))).collect()
}
