//! The two command-line programs: arguments, printing and exit statuses. They use only the library's public API.

#![allow(clippy::field_reassign_with_default, reason = "outside the crate, options can be made in no other way")]

mod audit;
mod check;
mod convert;
mod cost;
mod custom_ops;
mod debug;
mod diff;
mod engine;
mod failure;
mod flags;
mod graph;
mod manuals;
mod modules;
mod ops;
mod policy;
mod progress;
mod recordings;
mod render;
mod run;
mod show;
mod signatures;
mod snapshot;
mod summary;
mod table;
mod tables;
mod terminal;
mod variables;

use std::ffi::OsString;
use std::panic;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::api::{ErrorKind, RECORDER_SCRIPT};
use failure::Result;

const NEGATIVE: u8 = 1;
const UNANSWERED: u8 = 2;

/// What a command found, when it could answer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Yes,
    No,
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

/// Inspect, diff and run TensorFlow models and StableHLO modules, without TensorFlow.
#[derive(Parser)]
#[command(name = "tfinspect", version, override_usage = "tfinspect <COMMAND>\n       tfinspect <MODEL>", after_help = format!("Examples:
  tfinspect model/
  tfinspect signatures model/ --format json
  tfinspect diff old/ new/ --fail-on breaking
  tfinspect run model/ --feed in.npz -o out.npz

{}", flags::EXIT_STATUSES))]
struct Inspect {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Summary(summary::Args),
    Signatures(signatures::Args),
    Variables(variables::Args),
    Tables(tables::Args),
    Ops(ops::Args),
    Modules(modules::Args),
    Graph(graph::Args),
    Cost(cost::Args),
    Audit(audit::Args),
    Show(show::Args),
    Diff(Box<diff::Args>),
    Snapshot(snapshot::Args),
    Run(Box<run::Args>),
    Check(check::Args),
    /// Print a Python script that records a signature's inputs and outputs wherever TensorFlow is
    #[command(
        after_help = "Example:\n  tfinspect recorder > record.py && python record.py model/ recorded/ --intermediates"
    )]
    Recorder,
    Completions(manuals::Completions),
    Man(manuals::Man),
}

/// The program's arguments, with `summary` put before a model that comes in place of a command.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    // A bare word that names no file is more likely a mistyped command, for which clap has suggestions.
    let is_model = |first: &OsString| {
        let text = first.to_string_lossy();
        let is_path = !text.starts_with('-') && (text.contains(['/', '\\', '.']) || Path::new(first).exists());
        (text == "-" || is_path) && text != "help" && !Command::has_subcommand(&text)
    };
    if arguments.get(1).is_some_and(is_model) {
        arguments.insert(1, "summary".into());
    }
    arguments
}

pub fn tfinspect() -> ExitCode {
    supervise(|| match Inspect::parse_from(arguments()).command {
        Command::Summary(args) => summary::run(&args),
        Command::Signatures(args) => signatures::run(&args),
        Command::Variables(args) => variables::run(&args),
        Command::Tables(args) => tables::run(&args),
        Command::Ops(args) => ops::run(&args),
        Command::Modules(args) => modules::run(&args),
        Command::Graph(args) => graph::run(&args),
        Command::Cost(args) => cost::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Snapshot(args) => snapshot::run(&args),
        Command::Show(args) => show::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Completions(args) => manuals::completions(&args),
        Command::Man(args) => manuals::man(&args),
        Command::Recorder => terminal::print(RECORDER_SCRIPT).map(|()| Answer::Yes),
    })
}

pub fn tfconvert() -> ExitCode {
    supervise(|| convert::run(&convert::Args::parse()))
}

/// Runs a command, and turns its end into a message and an exit status.
fn supervise(command: fn() -> Result<Answer>) -> ExitCode {
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        terminal::internal_error(format_args!("{} ({place})", info.payload_as_str().unwrap_or("a panic")));
    }));
    match panic::catch_unwind(command) {
        Ok(Ok(Answer::Yes)) => ExitCode::SUCCESS,
        Ok(Ok(Answer::No)) => NEGATIVE.into(),
        Ok(Err(failure)) => {
            terminal::failure(&failure);
            if failure.kind == ErrorKind::CheckFailed { NEGATIVE } else { UNANSWERED }.into()
        }
        Err(_reported_by_the_hook) => UNANSWERED.into(),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_argument_definitions_are_consistent() {
        super::Inspect::command().debug_assert();
        super::convert::Args::command().debug_assert();
    }
}
