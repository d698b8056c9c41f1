//! Runs a file of commands, and holds it against what they print. `docs/testing.md` describes the format.

use std::fmt::Write;
use std::fs;
use std::iter::Peekable;
use std::str::Lines;

use super::expected::{assert_file_holds, masked, path_in_tests};
use super::sandbox::words;
use super::{Outcome, Sandbox};

/// The names of all the transcripts, in order.
pub fn names() -> Vec<String> {
    let files = sorted_names(&path_in_tests("transcripts"));
    files.iter().map(|file| file.trim_end_matches(".txt").to_owned()).collect()
}

pub fn check(name: &str) {
    let path = path_in_tests("transcripts").join(format!("{name}.txt"));
    assert_file_holds(&path, &replay(&fs::read_to_string(&path).unwrap()));
}

/// The transcript with each command's output as it is now.
fn replay(transcript: &str) -> String {
    let mut sandbox = Sandbox::empty();
    let mut replayed = String::new();
    let mut lines = transcript.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(command) = line.strip_prefix("$ ") {
            replayed += &replay_command(&sandbox, command, &mut lines);
            continue;
        }
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["#", ..] => {}
            ["==", ..] => sandbox = Sandbox::empty(),
            ["fixture", fixture] => sandbox.add_fixture(fixture, ""),
            ["fixture", fixture, "in", folder] => sandbox.add_fixture(fixture, folder),
            _ => panic!("a transcript cannot have the line `{line}` here"),
        }
        writeln!(replayed, "{line}").unwrap();
    }
    replayed
}

/// Takes the lines that belong to the command, and gives it with those that should.
fn replay_command(sandbox: &Sandbox, command: &str, lines: &mut Peekable<Lines>) -> String {
    if let Some(file) = command.strip_prefix("cat > ") {
        let quoted = take_marked(lines, &['>']);
        let content: String = quoted.iter().map(|line| format!("{}\n", line.get(2..).unwrap_or(""))).collect();
        sandbox.write(file, content);
        return format!("$ {command}\n{}\n", quoted.join("\n"));
    }
    take_marked(lines, &['|', '!']);
    // The status is never refreshed, so that no `--expect` or `--verify` can come to fail unnoticed.
    let status = lines.next_if(|line| line.starts_with("exit ")).map_or(0, |line| line[5..].parse().unwrap());
    let outcome = match file_command(sandbox, command) {
        Some(stdout) => Outcome { line: command.into(), stdout, stderr: String::new(), status: Some(0) },
        None => sandbox.exits(status, command),
    };
    masked(outcome).to_string()
}

fn take_marked<'a>(lines: &mut Peekable<Lines<'a>>, marks: &[char]) -> Vec<&'a str> {
    std::iter::from_fn(|| lines.next_if(|line| line.starts_with(marks))).collect()
}

/// Does what a shell would for the few commands that handle files, and gives their output.
fn file_command(sandbox: &Sandbox, command: &str) -> Option<String> {
    let words = words(command);
    let listing = |folder| sorted_names(&sandbox.path(folder)).iter().map(|name| format!("{name}\n")).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cat", file] => return Some(sandbox.read_text(file)),
        ["ls"] => return Some(listing("")),
        ["ls", folder] => return Some(listing(folder)),
        ["echo", text, ">", file] => sandbox.write(file, format!("{text}\n")),
        ["cp", from, to] => sandbox.write(to, sandbox.read(from)),
        ["rm", file] => fs::remove_file(sandbox.path(file)).unwrap(),
        _ => return None,
    }
    Some(String::new())
}

fn sorted_names(folder: &std::path::Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
