//! Shell completions and man pages, made from the definitions of the arguments.

use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Answer, Inspect, convert, render};
use crate::error::Result;
use crate::source::Output;

/// Print the shell completions of tfinspect and tfconvert
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(tfinspect completions bash)
  tfinspect completions fish > ~/.config/fish/conf.d/tfinspect.fish")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

/// Write the man pages of tfinspect, its commands and tfconvert
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfinspect man ~/.local/share/man/man1")]
pub struct Man {
    /// The folder to write them to
    folder: PathBuf,
}

fn programs() -> [clap::Command; 2] {
    [Inspect::command(), convert::Args::command()]
}

fn script(shell: Shell, mut program: clap::Command) -> String {
    let (name, mut script) = (program.get_name().to_owned(), vec![]);
    clap_complete::generate(shell, &mut program, name, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub fn completions(args: &Completions) -> Result<Answer> {
    render::print(programs().map(|program| script(args.shell, program)).concat()).map(|()| Answer::Yes)
}

pub fn man(args: &Man) -> Result<Answer> {
    std::fs::create_dir_all(&args.folder).map_err(|error| crate::Error::from(error).in_file(&args.folder))?;
    for program in programs() {
        let mut program = program.disable_help_subcommand(true);
        program.build();
        for command in program.get_subcommands().chain([&program]) {
            let page = clap_mangen::Man::new(command.clone());
            let mut output = Output::create(&args.folder.join(page.get_filename()), &[])?;
            output.write(|out| Ok(page.render(out)?))?;
            output.commit()?;
        }
    }
    Ok(Answer::Yes)
}

#[cfg(test)]
mod tests {
    use clap_complete::Generator;

    use super::*;

    #[test]
    fn the_committed_completions_are_current() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("completions");
        for (shell, program) in [Shell::Bash, Shell::Zsh, Shell::Fish]
            .into_iter()
            .flat_map(|shell| programs().map(|program| (shell, program)))
        {
            let (path, script) = (folder.join(shell.file_name(program.get_name())), script(shell, program));
            if std::env::var_os("UPDATE_DOCS").is_some() {
                std::fs::write(&path, &script).unwrap();
            }
            assert!(std::fs::read_to_string(&path).unwrap() == script, "run `UPDATE_DOCS=1 cargo test completions`");
        }
    }
}
