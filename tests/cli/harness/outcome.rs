//! What a command printed, and how a transcript shows that.

use std::fmt;
use std::process::Output;

pub struct Outcome {
    pub line: String,
    pub stdout: String,
    pub stderr: String,
    /// Absent if a signal ended the process.
    pub status: Option<i32>,
}

impl Outcome {
    pub fn new(line: &str, output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            line: line.into(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            status: output.status.code(),
        }
    }

    /// A caught panic has the status of a refusal, but is never what a test wants.
    pub fn ended_with(&self, status: i32) -> bool {
        self.status == Some(status) && !self.stderr.contains("internal error")
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "$ {}", self.line)?;
        write_stream(f, '|', &self.stdout)?;
        write_stream(f, '!', &self.stderr)?;
        match self.status {
            Some(0) => Ok(()),
            Some(status) => writeln!(f, "exit {status}"),
            None => writeln!(f, "killed by a signal"),
        }
    }
}

fn write_stream(f: &mut fmt::Formatter<'_>, mark: char, text: &str) -> fmt::Result {
    for line in text.split_inclusive('\n') {
        match line.strip_suffix('\n') {
            Some("") => writeln!(f, "{mark}")?,
            Some(line) => writeln!(f, "{mark} {line}")?,
            None => writeln!(f, "{mark} {line}<no newline>")?,
        }
    }
    Ok(())
}
