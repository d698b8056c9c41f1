//! Damaged input gets an error that names the file and the cause.

use std::fs;

use crate::Sandbox;

const GRAPH: &str = "model/saved_model.pb";
const INDEX: &str = "model/variables/variables.index";
const SHARD: &str = "model/variables/variables.data-00000-of-00001";

#[track_caller]
fn refused_after(file: &str, edit: fn(&mut Vec<u8>), cause: &str) {
    let sandbox = Sandbox::with("tf1_partitioned");
    let mut content = sandbox.read(file);
    edit(&mut content);
    sandbox.write(file, content);
    sandbox.refuses("tfconvert model -o m.mlir", &[file, cause]);
    assert!(!sandbox.path("m.mlir").exists());
}

#[test]
fn cut_files_are_called_truncated() {
    for file in [GRAPH, INDEX, SHARD] {
        refused_after(file, |content| content.truncate(content.len() / 2), "truncated");
    }
}

#[test]
fn one_flipped_bit_fails_a_checksum() {
    for file in [INDEX, SHARD] {
        refused_after(file, |content| content[9] ^= 1, "checksum");
    }
}

#[test]
fn git_lfs_pointers_are_recognised() {
    for file in [GRAPH, INDEX, SHARD] {
        refused_after(
            file,
            |content| *content = b"version https://git-lfs.github.com/spec/v1\n".to_vec(),
            "git lfs pull",
        );
    }
}

#[test]
fn missing_parts_are_named() {
    let sandbox = Sandbox::with("keras_mlp");
    sandbox.refuses("tfinspect run model/variables/variables", &["checkpoint", "no graph"]);
    for file in [SHARD, INDEX] {
        fs::remove_file(sandbox.path(file)).unwrap();
        sandbox.refuses("tfconvert model", &[file, "missing"]);
    }
    sandbox.refuses("tfconvert nowhere", &["nowhere", "no such file"]);
    sandbox.refuses("tfconvert .", &["no saved_model.pb", "try ./model"]);
}
