//! The two programs, run on the fixtures as a user would run them.
//!
//! Every expected output was recorded from TensorFlow or JAX by a recipe in `fixtures/models`.

mod attributes;
mod bad_programs;
mod call_module;
mod convert;
mod damage;
mod debug;
mod diff;
mod evidence;
mod files;
mod forms;
mod graphs;
mod hand_on;
mod inspect;
mod jax;
mod loading;
mod ops;
mod programs;
mod run;
mod safety;
mod signatures;
mod sizes;
mod state;
mod without_kernels;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Each fixture that has recorded outputs, and its model.
const RECORDED: [(&str, &str); 6] = [
    ("keras_mlp", "model"),
    ("keras_cnn", "model"),
    ("jax_mlp", "model"),
    ("tf1_partitioned", "model"),
    ("frozen_graph", "model.pb"),
    ("frozen_graph", "model.pbtxt"),
];

/// A folder of its own with a copy of one fixture, in which commands run.
struct Sandbox(tempfile::TempDir);

struct Outcome {
    stdout: String,
    stderr: String,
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

impl Sandbox {
    fn with(fixture: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        copy_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/models").join(fixture), folder.path());
        Self(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// A command line whose words are separated by spaces.
    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(match words.next() {
            Some("tfinspect") => env!("CARGO_BIN_EXE_tfinspect"),
            _ => env!("CARGO_BIN_EXE_tfconvert"),
        });
        command.args(words).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    #[track_caller]
    fn exits(&self, status: i32, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert_eq!(output.status.code(), Some(status), "{line}\n{stdout}{stderr}");
        assert!(!stderr.contains("internal error"), "{line}\n{stderr}");
        Outcome { stdout, stderr }
    }

    /// The command must end with status 2 and an error that has all of these words.
    #[track_caller]
    fn refuses(&self, line: &str, words: &[&str]) {
        let Outcome { stdout, stderr } = self.exits(2, line);
        assert!(stdout.is_empty() && words.iter().all(|word| stderr.contains(word)), "{line}\n{stdout}{stderr}");
    }

    #[track_caller]
    fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.exits(0, &format!("{line} --format json")).stdout).unwrap()
    }
}
