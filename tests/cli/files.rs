//! Archives of other tools, links, pipes and descriptors.

use std::io::Write;

use crate::harness::Sandbox;

const MODEL_FILES: [&str; 3] =
    ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"];
const RECORDED: &str = "--feed inputs-0.npz --expect outputs-0.npz";

fn header(size: usize) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_size(size as u64);
    header
}

/// A tar of the sandbox's model, in which `add` puts each file.
fn tar_of(sandbox: &Sandbox, add: impl Fn(&mut tar::Builder<Vec<u8>>, &str, &[u8])) -> Vec<u8> {
    let mut archive = tar::Builder::new(vec![]);
    for name in MODEL_FILES {
        add(&mut archive, name, &sandbox.read(&format!("model/{name}")));
    }
    archive.into_inner().unwrap()
}

fn add_plain(archive: &mut tar::Builder<Vec<u8>>, name: &str, data: &[u8]) {
    archive.append_data(&mut header(data.len()), name, data).unwrap();
}

#[test]
fn zstd_may_have_a_long_window_or_start_with_a_skippable_frame() {
    let sandbox = Sandbox::with("models/keras_mlp");
    let mut encoder = zstd::Encoder::new(vec![], 1).unwrap();
    encoder.window_log(31).unwrap();
    encoder.write_all(&tar_of(&sandbox, add_plain)).unwrap();
    let long = encoder.finish().unwrap();
    let skippable_frame = b"\x50\x2a\x4d\x18\x04\0\0\0size";
    for content in [long.clone(), [&skippable_frame[..], &long].concat()] {
        sandbox.write("model.tar.zst", content);
        sandbox.exits(0, &format!("tfinspect run model.tar.zst {RECORDED}"));
    }
}

#[test]
fn a_tar_may_hold_sparse_files_in_either_form() {
    fn add_gnu(archive: &mut tar::Builder<Vec<u8>>, name: &str, data: &[u8]) {
        let mut header = header(data.len());
        header.set_entry_type(tar::EntryType::GNUSparse);
        let gnu = header.as_gnu_mut().unwrap();
        gnu.set_real_size(data.len() as u64);
        gnu.sparse[0].set_offset(0);
        gnu.sparse[0].set_length(data.len() as u64);
        archive.append_data(&mut header, name, data).unwrap();
    }
    fn add_pax(archive: &mut tar::Builder<Vec<u8>>, name: &str, data: &[u8]) {
        let size = data.len().to_string();
        let fields = [("GNU.sparse.major", "1"), ("GNU.sparse.name", name), ("GNU.sparse.realsize", &size)];
        archive.append_pax_extensions(fields.map(|(key, value)| (key, value.as_bytes()))).unwrap();
        let map = format!("{:\0<512}", format!("1\n0\n{size}\n"));
        add_plain(archive, "GNUSparseFile.0/stand-in", &[map.as_bytes(), data].concat());
    }
    let sandbox = Sandbox::with("models/keras_mlp");
    for add in [add_gnu, add_pax] {
        sandbox.write("model.tar", tar_of(&sandbox, add));
        sandbox.exits(0, &format!("tfinspect run model.tar {RECORDED}"));
    }
}

#[test]
fn what_macos_leaves_is_no_asset() {
    let sandbox = Sandbox::with("models/effects");
    sandbox.write("model/assets/._words.txt", "attributes");
    sandbox.write("model/assets/.DS_Store", "icons");
    sandbox.exits(0, "tfinspect diff snapshot-v1.yaml model");
}

#[test]
fn a_synced_output_is_the_same_output() {
    let sandbox = Sandbox::with("models/keras_mlp");
    sandbox.exits(0, "tfconvert model -o synced.mlir --sync");
    assert_eq!(sandbox.read("synced.mlir"), sandbox.exits(0, "tfconvert model").stdout.as_bytes());
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::OsStr;
    use std::fs::{self, File};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;
    use std::process::Stdio;

    use super::*;
    use crate::harness::graphs::{input, node};
    use crate::harness::{Outcome, assert_expected};

    fn negation() -> Sandbox {
        let sandbox = Sandbox::with("models/effects");
        sandbox.write("m.pbtxt", input("x", "FLOAT", &[2]) + &node("y", "Neg", &["x"], &[]));
        sandbox
    }

    #[test]
    fn a_descriptor_is_written_to_and_not_replaced() {
        let sandbox = negation();
        let module = sandbox.exits(0, "tfconvert m.pbtxt").stdout;
        let log = || {
            sandbox.write("log", "earlier\n");
            File::options().append(true).open(sandbox.path("log")).unwrap()
        };
        for path in ["/dev/stdout", "/dev/fd/1"] {
            let mut command = sandbox.command(&format!("tfconvert m.pbtxt --to stablehlo --verify -o {path}"));
            assert!(command.stdout(log()).output().unwrap().stderr.starts_with(b"verified"));
            assert_eq!(sandbox.read("log"), format!("earlier\n{module}").as_bytes());
        }
        sandbox.command("tfconvert m.pbtxt --to stablehlo -o /dev/stderr").stderr(log()).output().unwrap();
        assert_eq!(sandbox.read("log"), format!("earlier\n{module}").as_bytes());
    }

    #[test]
    fn a_link_to_a_new_file_is_kept() {
        let sandbox = negation();
        symlink("real.mlir", sandbox.path("link.mlir")).unwrap();
        sandbox.exits(0, "tfconvert m.pbtxt -o link.mlir");
        assert!(sandbox.path("link.mlir").is_symlink() && sandbox.path("real.mlir").is_file());
    }

    #[test]
    fn the_file_behind_standard_input_is_an_input() {
        let sandbox = negation();
        let line = "tfconvert - --to stablehlo -o m.pbtxt";
        let output = sandbox.command(line).stdin(File::open(sandbox.path("m.pbtxt")).unwrap()).output().unwrap();
        assert_expected("output_behind_standard_input", [Outcome::new(&format!("{line} < m.pbtxt"), output)]);
    }

    #[test]
    fn a_missing_temporary_folder_is_named() {
        let output = negation().command("tfconvert m.pbtxt").env("TMPDIR", "absent").output().unwrap();
        assert_expected("missing_temporary_folder", [Outcome::new("TMPDIR=absent tfconvert m.pbtxt", output)]);
    }

    #[test]
    fn statistics_read_a_pipe_once() {
        let sandbox = negation();
        for flag in ["--feed", "--samples"] {
            let mut command =
                sandbox.command(&format!("tfinspect run m.pbtxt --stats=y --format json {flag} /dev/stdin"));
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(b"[1, 2]").unwrap();
            let report: serde_json::Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
            assert_eq!(report["stats"][0]["min"], -2.0, "{flag}");
        }
    }

    #[test]
    fn names_need_not_be_utf8() {
        let sandbox = negation();
        let latin1 = OsStr::from_bytes(b"caf\xe9.json");
        fs::create_dir(sandbox.path("samples")).unwrap();
        fs::write(sandbox.path("samples").join(latin1), "[1, 2]").unwrap();
        assert_eq!(sandbox.json("tfinspect run m.pbtxt --stats=y --samples samples")["stats"][0]["min"], -2.0);
        fs::write(sandbox.path("model/assets").join(latin1), "new").unwrap();
        sandbox.exits(1, "tfinspect diff snapshot-v1.yaml model --fail-on assets");
    }

    /// A link to itself cannot be read even by root, whom no permission stops.
    #[test]
    fn a_folder_that_cannot_be_read_is_not_called_missing() {
        let sandbox = Sandbox::with("models/keras_mlp");
        fs::remove_dir_all(sandbox.path("model/variables")).unwrap();
        symlink("variables", sandbox.path("model/variables")).unwrap();
        assert_expected("folder_linked_to_itself", [sandbox.exits(2, "tfinspect variables model")]);
    }

    #[test]
    fn a_diff_fits_in_half_a_gibibyte_of_data() {
        let sandbox = Sandbox::with("models/keras_mlp");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", r#"ulimit -d 524288 && exec "$0" diff model model"#, env!("CARGO_BIN_EXE_tfinspect")]);
        let output = shell.current_dir(sandbox.path("")).env("RAYON_NUM_THREADS", "2").output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
