//! `tfconvert`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::flags::{EXIT_STATUSES, ModelPath, SelectionFlags, ValueFlags};
use super::progress::Progress;
use super::{Answer, render};
use crate::error::Result;
use crate::ir::{self, Module};
use crate::model::{Contents, Converted, Model, Program};
use crate::source::Output;
use crate::{mlir, passes, verify};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Target {
    /// StableHLO as text (.mlir)
    Stablehlo,
    /// A portable StableHLO artifact (.mlirbc)
    StablehloBytecode,
}

/// Convert a TensorFlow model to one self-contained StableHLO module, without TensorFlow.
#[derive(clap::Parser)]
#[command(name = "tfconvert", version, after_help = format!("Examples:
  tfconvert model/ -o model.mlir
  tfconvert model/ -o model.mlirbc --shape image=1,224,224,3
  tfconvert model/ -o model.mlir --verify --feed in.npz --expect out.npz

{EXIT_STATUSES}"))]
pub struct Args {
    #[command(flatten)]
    model: ModelPath,
    /// What to write [default: from the extension of -o]
    #[arg(long, value_enum, ignore_case = true)]
    to: Option<Target>,
    /// Where to write; a name that ends in .zst is compressed [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The StableHLO version of the bytecode [default: the oldest from 1.0.0 on that can express the module]
    #[arg(long, value_name = "X.Y.Z")]
    target_version: Option<mlir::Version>,
    /// Leave out the names of the nodes that ops came from
    #[arg(long)]
    strip_locations: bool,
    /// Read the result back and run it, and keep it only if its outputs are right
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    values: ValueFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(args: &Args) -> Result<Answer> {
    let path = args.output.as_deref().filter(|path| *path != Path::new("-"));
    let target = target(args, path)?;
    if !args.verify && (!args.values.feed.is_empty() || args.values.expect.is_some()) {
        return Err(error!(Usage, "--feed and --expect are for --verify").hint("add --verify"));
    }
    let model = args.model.open()?;
    let mut output = match path {
        Some(path) => Output::create(path, &args.values.files_with(&args.model))?,
        None => Output::for_stdout()?,
    };
    let importing = Progress::spinner("importing");
    let converted = convert(args, &model)?;
    drop(importing);
    render::notes(&converted.notes);
    output.write(|out| write(args, target, &converted.program.module, &mut Progress::writing().counting(out)))?;
    if !args.verify {
        return output.commit().map(|()| Answer::Yes);
    }
    let request = verify::Request {
        feeds: &args.values.feed,
        expect: args.values.expect.as_deref(),
        seed: args.values.seed,
        tolerance: args.values.tolerance(),
    };
    let verifying = Progress::spinner("verifying");
    let evidence = verify::check_artifact(&output.read_back()?.data, &converted, &request)?;
    drop(verifying);
    if evidence.holds() {
        output.commit()?;
    }
    let report = format!("{evidence}{}", if evidence.holds() { "" } else { "nothing was written\n" });
    match path {
        Some(_) => render::print(report)?,
        None => render::aside(report),
    }
    Ok(evidence.holds().into())
}

fn target(args: &Args, path: Option<&Path>) -> Result<Target> {
    let name = path.map(|path| path.to_string_lossy().to_lowercase());
    let extension = name.as_deref().map(|name| name.trim_end_matches(".zst").rsplit('.').next().unwrap_or_default());
    let target = match (args.to, extension) {
        (Some(target), _) => target,
        (None, None | Some("mlir" | "txt")) => Target::Stablehlo,
        (None, Some("mlirbc" | "bc")) => Target::StablehloBytecode,
        (None, Some(_)) => {
            let error = error!(Usage, "the output's name does not say what to write");
            return Err(error.hint("end it in .mlir or .mlirbc, or give --to"));
        }
    };
    match target {
        Target::Stablehlo if args.target_version.is_some() => {
            Err(error!(Usage, "only bytecode has a version")
                .hint("give --to stablehlo-bytecode, or drop --target-version"))
        }
        Target::StablehloBytecode if path.is_none() && io::stdout().is_terminal() => {
            Err(error!(Usage, "bytecode is not for a terminal").hint("give -o FILE"))
        }
        _ => Ok(target),
    }
}

fn convert(args: &Args, model: &Model) -> Result<Converted> {
    match &model.contents {
        Contents::StableHlo(module) if !args.selection.selects() => {
            let transcribed = ir::verify::module(module).and_then(|()| passes::decompose(module));
            let module = transcribed.map_err(|error| error.in_file(&model.path))?;
            // Only running needs a function to be singled out.
            let entry = if args.verify { model.select(&args.selection.selection())?.entry() } else { String::new() };
            let program = Program { module, entry };
            Ok(Converted { original: program.clone(), program, notes: Vec::new() })
        }
        _ => model.select(&args.selection.selection())?.convert(args.selection.platform.as_deref()),
    }
}

fn write(args: &Args, target: Target, module: &Module, out: &mut dyn Write) -> Result<()> {
    let strip_locations = args.strip_locations;
    match target {
        Target::Stablehlo => mlir::print(module, &mlir::PrintOptions { strip_locations, ..Default::default() }, out),
        Target::StablehloBytecode => mlir::write_bytecode(module, args.target_version, strip_locations, out),
    }
}
