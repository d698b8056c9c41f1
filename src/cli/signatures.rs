//! `tfinspect signatures`.

use super::Answer;
use super::flags::ModelPath;
use super::render::{self, FormatFlag, escaped};
use crate::error::Result;
use crate::inspect::signatures::{Signatures, Spec, signatures};

/// List the inputs and outputs of every signature
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfinspect signatures model/ --format json")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(args: &Args) -> Result<Answer> {
    args.format.print(&signatures(&args.model.open()?)?, tables)?;
    Ok(Answer::Yes)
}

fn tables(report: &Signatures) -> String {
    let mut sections = Vec::new();
    for graph in &report.meta_graphs {
        let tags = if graph.tags.is_empty() { String::new() } else { format!(" (tags: {})", graph.tags.join(",")) };
        if graph.signatures.is_empty() {
            sections.push(format!("no signatures{}; choose tensors with --inputs and --outputs\n", escaped(&tags)));
        }
        for (name, signature) in &graph.signatures {
            let inputs = signature.inputs.iter().map(|(key, spec)| row("input", key, spec));
            let outputs = signature.outputs.iter().map(|(key, spec)| row("output", key, spec));
            let table = render::table(["", "key", "dtype", "shape", "tensor"], inputs.chain(outputs));
            sections.push(format!("{}{}\n{table}", escaped(name), escaped(&tags)));
        }
    }
    sections.join("\n")
}

fn row(side: &str, key: &str, spec: &Spec) -> [String; 5] {
    let tensor = spec.tensor.clone().unwrap_or_else(|| spec.components.join(", "));
    [side.into(), key.into(), spec.dtype.into(), render::shape(spec.shape.as_deref()), tensor]
}
