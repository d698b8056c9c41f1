//! `tfinspect snapshot`.

use std::path::PathBuf;

use super::Answer;
use super::failure::Result;
use super::flags::ModelPath;
use super::terminal;

/// Describe a model in YAML to commit: signatures, structure, weight hashes and statistics. `diff` accepts it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfinspect snapshot model/ -o model.yaml
  tfinspect diff model.yaml model/")]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Answer> {
    terminal::deliver(&args.model.open()?.snapshot()?, args.output.as_deref(), &[&args.model.path])?;
    Ok(Answer::Yes)
}
