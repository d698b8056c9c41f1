//! A temporary folder in which the programs run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Outcome;

/// What would change the programs' colours or line widths.
const TERMINAL_VARIABLES: [&str; 4] = ["CLICOLOR", "CLICOLOR_FORCE", "COLUMNS", "NO_COLOR"];

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Starts with the files of a folder under `fixtures/`, such as `models/keras_mlp`.
    pub fn with(fixture: &str) -> Self {
        let sandbox = Self::empty();
        sandbox.add_fixture(fixture, "");
        sandbox
    }

    pub fn add_fixture(&self, fixture: &str, folder: &str) {
        copy_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(fixture), &self.path(folder));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Makes the file's folder too.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// A command line that starts with `tfinspect` or `tfconvert`.
    pub fn command(&self, line: &str) -> Command {
        let words = words(line);
        let mut command = Command::new(match words[0].as_str() {
            "tfinspect" => env!("CARGO_BIN_EXE_tfinspect"),
            "tfconvert" => env!("CARGO_BIN_EXE_tfconvert"),
            other => panic!("there is no command `{other}`"),
        });
        command.args(&words[1..]).current_dir(self.0.path()).stdin(Stdio::null());
        for name in TERMINAL_VARIABLES {
            command.env_remove(name);
        }
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::new(line, self.command(line).output().unwrap())
    }

    #[track_caller]
    pub fn exits(&self, status: i32, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert!(outcome.ended_with(status), "wanted exit status {status}:\n{outcome}");
        outcome
    }

    /// The report of a command that succeeds.
    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        self.exits(0, &format!("{line} --format json")).json()
    }
}

/// Splits at white space, except within single quotes.
pub fn words(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let ends_word = |character: char| {
        is_quoted ^= character == '\'';
        character.is_whitespace() && !is_quoted
    };
    line.split(ends_word).filter(|word| !word.is_empty()).map(|word| word.replace('\'', "")).collect()
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
