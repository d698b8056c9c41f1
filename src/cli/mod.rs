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
mod layers;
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
mod sweep;
mod table;
mod tables;
mod terminal;
mod variables;

use std::ffi::OsString;
use std::panic;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::api::RECORDER_SCRIPT;
use failure::{Failure, Result, catching_panics};

/// What a command found, from the best to the worst. JSON has it as its exit status.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Answer {
    Yes,
    No,
    /// It could not answer, and has said why.
    Unknown,
}

impl Answer {
    fn status(self) -> u8 {
        match self {
            Self::Yes => 0,
            Self::No => 1,
            Self::Unknown => 2,
        }
    }
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.status().serialize(serializer)
    }
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

/// Inspect, diff and run TensorFlow models and StableHLO modules, without TensorFlow.
#[derive(Parser)]
#[command(name = "tfinspect", version, override_usage = "tfinspect <COMMAND>\n       tfinspect <MODEL>...", after_help = format!("Examples:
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
    Layers(layers::Args),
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

/// Ends the program if the arguments ask for help or the version.
fn parse<P: Parser>(arguments: Vec<OsString>) -> Result<P> {
    P::try_parse_from(arguments).map_err(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        let _nowhere_left_to_report = error.print();
        Failure::refused_arguments(&error)
    })
}

pub fn tfinspect() -> ExitCode {
    supervise(|| match parse::<Inspect>(arguments())?.command {
        Command::Summary(args) => summary::run(&args),
        Command::Signatures(args) => signatures::run(&args),
        Command::Variables(args) => variables::run(&args),
        Command::Tables(args) => tables::run(&args),
        Command::Ops(args) => ops::run(&args),
        Command::Modules(args) => modules::run(&args),
        Command::Layers(args) => layers::run(&args),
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
    supervise(|| convert::run(&parse(std::env::args_os().collect())?))
}

/// Runs a command, and turns its end into a message and an exit status.
fn supervise(command: fn() -> Result<Answer>) -> ExitCode {
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        terminal::internal_error(format_args!("{} ({place})", info.payload_as_str().unwrap_or("a panic")));
    }));
    let answer = catching_panics(command).unwrap_or_else(|failure| {
        report_failure(&failure);
        failure.answer()
    });
    answer.status().into()
}

fn report_failure(failure: &Failure) {
    terminal::failure(failure);
    // Whatever is on standard output by now must stay the only document there.
    let is_due = failure.answer() == Answer::Unknown && !failure.is_in_report && !terminal::has_printed();
    if is_due && render::asks_for_json(&arguments()) {
        let _said_on_stderr = render::json(&json!({"error": failure.to_json()})).and_then(terminal::print);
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
