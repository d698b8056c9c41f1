//! The two command-line programs: arguments, printing and exit statuses.

mod check;
mod convert;
mod engine;
mod flags;
mod progress;
mod render;
mod run;
mod signatures;

use std::process::ExitCode;
use std::{panic, thread};

use clap::{Parser, Subcommand};

use crate::error::{ErrorKind, Result};

/// Parsers and the interpreter recurse as deep as the nesting and call limits allow.
const STACK_BYTES: usize = 256 << 20;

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

/// Inspect and run TensorFlow models and StableHLO modules, without TensorFlow.
#[derive(Parser)]
#[command(name = "tfinspect", version, after_help = flags::EXIT_STATUSES)]
struct Inspect {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Signatures(signatures::Args),
    Run(Box<run::Args>),
    Check(check::Args),
}

pub fn tfinspect() -> ExitCode {
    supervise(|| match Inspect::parse().command {
        Command::Signatures(args) => signatures::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Check(args) => check::run(&args),
    })
}

pub fn tfconvert() -> ExitCode {
    supervise(|| convert::run(&convert::Args::parse()))
}

/// Runs a command on a large stack, and turns its end into a message and an exit status.
fn supervise(command: fn() -> Result<Answer>) -> ExitCode {
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        render::internal_error(format_args!("{} ({place})", info.payload_as_str().unwrap_or("a panic")));
    }));
    let outcome = match thread::Builder::new().stack_size(STACK_BYTES).spawn(command) {
        Ok(worker) => worker.join(),
        Err(error) => Ok(Err(error.into())),
    };
    match outcome {
        Ok(Ok(Answer::Yes)) => ExitCode::SUCCESS,
        Ok(Ok(Answer::No)) => NEGATIVE.into(),
        Ok(Err(error)) => {
            render::error(&error);
            if error.kind() == ErrorKind::CheckFailed { NEGATIVE } else { UNANSWERED }.into()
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
