//! Shell completions and man pages, made from the definitions of the arguments.

use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::roff::{Roff, roman};

use super::failure::Result;
use super::terminal;
use super::{Answer, Inspect, convert};
use crate::api::files;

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
    let name = program.get_name().to_owned();
    let mut script = vec![];
    clap_complete::generate(shell, &mut program, name, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub fn completions(args: &Completions) -> Result<Answer> {
    terminal::print(programs().map(|program| script(args.shell, program)).concat()).map(|()| Answer::Yes)
}

/// The examples and exit statuses that end `--help`, each under its usual heading.
fn closing_sections(command: &clap::Command) -> Roff {
    let mut page = Roff::new();
    for paragraph in command.get_after_help().map(ToString::to_string).unwrap_or_default().split_terminator("\n\n") {
        if paragraph.starts_with("Example") {
            page.control("SH", ["EXAMPLES"]).control("nf", []);
            paragraph.lines().skip(1).for_each(|line| _ = page.text([roman(line.trim())]));
            page.control("fi", []);
        } else {
            page.control("SH", ["EXIT STATUS"]).text([roman(paragraph.trim_start_matches("Exit status: "))]);
        }
    }
    page
}

pub fn man(args: &Man) -> Result<Answer> {
    std::fs::create_dir_all(&args.folder).map_err(|error| terminal::io_failure(args.folder.display(), error))?;
    for program in programs() {
        let mut program = program.disable_help_subcommand(true);
        program.build();
        for command in program.get_subcommands().chain([&program]) {
            let source = concat!("tfinspect ", env!("CARGO_PKG_VERSION"));
            let page = clap_mangen::Man::new(command.clone().after_help(None::<&str>)).source(source);
            let path = args.folder.join(page.get_filename());
            let mut roff = Vec::new();
            let rendered = page.render(&mut roff).and_then(|()| closing_sections(command).to_writer(&mut roff));
            rendered.map_err(|error| terminal::io_failure(path.display(), error))?;
            files::write_whole(&path, &roff, &[])?;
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
            let path = folder.join(shell.file_name(program.get_name()));
            let script = script(shell, program);
            if std::env::var_os("UPDATE_DOCS").is_some() {
                std::fs::write(&path, &script).unwrap();
            }
            assert!(std::fs::read_to_string(&path).unwrap() == script, "run `UPDATE_DOCS=1 cargo test completions`");
        }
    }
}
