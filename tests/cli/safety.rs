//! Nothing that a model holds, and no failure, harms the user's files or terminal.

use std::fs;

use crate::harness::Sandbox;

/// A limit on the size of files makes a write fail part of the way through, as a full disk does.
#[cfg(target_os = "linux")]
#[test]
fn a_write_that_fails_midway_leaves_the_earlier_file_and_nothing_else() {
    let sandbox = Sandbox::with("models/keras_cnn");
    let listing = || fs::read_dir(sandbox.path("")).unwrap().count();
    sandbox.write("m.mlir", "earlier");
    let before = listing();
    // Unless the signal is ignored it kills the process, as Ctrl-C does.
    for (signal, status) in [("trap '' XFSZ", Some(2)), ("ulimit -c 0", None)] {
        for output in ["-o m.mlir", "-o m.mlirbc", "-o m.npz", "--to savedmodel -o saved"] {
            let script = format!("{signal}; ulimit -f 1; exec \"$0\" model {output}");
            let mut shell = std::process::Command::new("sh");
            let ended =
                shell.args(["-c", &script, env!("CARGO_BIN_EXE_tfconvert")]).current_dir(sandbox.path("")).output();
            assert_eq!(ended.unwrap().status.code(), status, "{script}");
            assert_eq!((sandbox.read("m.mlir"), listing()), (b"earlier".to_vec(), before), "{script}");
        }
    }
}

#[test]
fn a_name_cannot_steer_the_terminal_or_forge_a_line() {
    let sandbox = Sandbox::with("models/frozen_graph");
    let (name, float) = (r"\033[2J\nforged\r", "value { type: DT_FLOAT }");
    let input = format!(
        "node {{ name: 'x{name}' op: 'Placeholder' attr {{ key: 'dtype' {float} }} attr {{ key: 'shape' value {{ shape {{ }} }} }} }}"
    );
    for (file, op) in [("known", "Neg".to_owned()), ("unknown", format!("Op{name}"))] {
        let user = format!("node {{ name: 'y{name}' op: '{op}' input: 'x{name}' attr {{ key: 'T' {float} }} }}");
        sandbox.write(file, format!("{input} {user}"));
    }
    let reports =
        ["summary", "signatures", "ops", "graph", "cost", "audit", "check", "snapshot", "run", "run --random"];
    let lines = reports.map(|report| format!("tfinspect {report}")).into_iter();
    for line in lines.chain(["tfinspect diff model.pb", "tfconvert", "tfconvert --verify"].map(String::from)) {
        for file in ["known", "unknown"] {
            let output = sandbox.command(&format!("{line} {file}")).output().unwrap();
            let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            let is_forged = |line: &str| line.trim_start().starts_with("forged");
            assert!(
                !text.is_empty() && !text.contains(['\x1b', '\r']) && !text.lines().any(is_forged),
                "{line} {file}\n{text}"
            );
        }
    }
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let sandbox = Sandbox::with("models/frozen_graph");
    sandbox.write("other", "node { name: 'x' op: 'NoOp' }");
    for line in ["tfinspect diff model.pb other", "tfinspect check model.pb", "tfinspect nowhere.pb"] {
        let has_colour = |variables: &[&str]| {
            let output =
                sandbox.command(line).env_clear().envs(variables.iter().map(|name| (name, "1"))).output().unwrap();
            output.stdout.contains(&0x1b) || output.stderr.contains(&0x1b)
        };
        assert!(has_colour(&["CLICOLOR_FORCE"]), "{line}");
        assert!(!has_colour(&[]) && !has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]), "{line}");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with("models/keras_mlp");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = sandbox.command("tfinspect signatures model").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
