//! `tfinspect signatures`.

use super::Answer;
use super::failure::Result;
use super::flags::ModelPath;
use super::render::FormatFlag;
use crate::api::report::{Feature, Signature, Signatures, Spec};
use crate::api::text::escaped;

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
    args.format.print(&args.model.open()?.signatures_in_detail()?, tables)?;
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
            let table = table(signature, usize::MAX);
            sections.push(format!("{}{}\n{table}", escaped(name), escaped(&tags)));
        }
    }
    sections.join("\n")
}

/// Lists at most `most` inputs, and as many outputs and features of each input.
pub fn table(signature: &Signature, most: usize) -> String {
    let mut rows = Vec::new();
    for (side, specs) in [("input", &signature.inputs), ("output", &signature.outputs)] {
        for (key, spec) in specs.iter().take(most) {
            rows.push(row(side, key, spec));
            rows.extend(spec.features.iter().take(most).map(feature_row));
            if spec.features.len() > most {
                rows.push(
                    ["feature", &format!("and {} more", spec.features.len() - most), "", "", ""].map(str::to_owned),
                );
            }
        }
        if specs.len() > most {
            rows.push([side, &format!("and {} more", specs.len() - most), "", "", ""].map(str::to_owned));
        }
    }
    super::table::table(["", "key", "dtype", "shape", "tensor"], rows)
}

fn row(side: &str, key: &str, spec: &Spec) -> [String; 5] {
    let tensor = spec.tensor.clone().unwrap_or_else(|| spec.components.join(", "));
    let key = spec.default.as_ref().map_or(key.to_owned(), |default| format!("{key} = {default}"));
    [side.into(), key, spec.type_name(), spec.shape_text().unwrap_or("unknown".into()), tensor]
}

fn feature_row((name, feature): (&String, &Feature)) -> [String; 5] {
    let sizes: Vec<String> =
        feature.shape.iter().map(|size| size.map_or("?".into(), |size| size.to_string())).collect();
    let need = format!("({}, {})", feature.kind, if feature.required { "required" } else { "optional" });
    ["feature".into(), name.clone(), feature.dtype.clone(), format!("[{}]", sizes.join(", ")), need]
}
