//! A model in any ordinary form gives the recorded outputs.

use std::fs::{self, File};
use std::io::Write;

use crate::harness::{Sandbox, assert_expected};

const RECORDED: &str = "--feed inputs-0.npz --expect outputs-0.npz";
const FILES: [&str; 3] = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"];

#[test]
fn archives_are_read_in_place() {
    let sandbox = Sandbox::with("models/keras_mlp");
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_dir_all("export/1", sandbox.path("model")).unwrap();
    sandbox.write("a.bin", zstd::encode_all(&tar.into_inner().unwrap()[..], 0).unwrap());
    let mut zip = zip::ZipWriter::new(File::create(sandbox.path("b.bin")).unwrap());
    for name in FILES {
        zip.start_file(format!("../outside/{name}"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&sandbox.read(&format!("model/{name}"))).unwrap();
    }
    zip.finish().unwrap();
    for model in ["a.bin", "b.bin", "model/saved_model.pb"] {
        sandbox.exits(0, &format!("tfinspect run {model} {RECORDED}"));
    }
    assert!(!sandbox.path("../outside").exists());
}

#[test]
fn a_serving_folder_uses_and_names_its_newest_version() {
    let sandbox = Sandbox::with("models/keras_mlp");
    fs::create_dir_all(sandbox.path("base/9")).unwrap();
    fs::rename(sandbox.path("model"), sandbox.path("base/10")).unwrap();
    assert_expected("serving_folder", [sandbox.exits(0, &format!("tfinspect run base {RECORDED}"))]);
}

#[test]
fn text_as_windows_saves_it_is_read() {
    let sandbox = Sandbox::with("models/frozen_graph");
    let text = format!("\u{feff}{}", sandbox.read_text("model.pbtxt").replace('\n', "\r\n"));
    sandbox.write("utf16", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.exits(0, &format!("tfinspect run utf16 {RECORDED}"));
}

#[test]
fn a_comment_ends_with_its_line_whatever_ends_the_lines() {
    let sandbox = Sandbox::with("models/frozen_graph");
    sandbox.exits(0, "tfconvert model.pb -o model.mlir");
    for (file, comment) in [("model.pbtxt", "#"), ("model.mlir", "//")] {
        let text = format!("{comment} first\n{}", sandbox.read_text(file));
        for end in ["\r", "\r\n"] {
            sandbox.write("saved", text.replace('\n', &format!(" {comment} remark{end}")));
            sandbox.exits(0, &format!("tfinspect run saved {RECORDED}"));
        }
    }
}

#[test]
fn a_module_can_come_from_standard_input() {
    let sandbox = Sandbox::with("models/keras_mlp");
    sandbox.exits(0, "tfconvert model -o m.mlirbc");
    let mut command = sandbox.command(&format!("tfinspect run - {RECORDED}"));
    let output = command.stdin(File::open(sandbox.path("m.mlirbc")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
