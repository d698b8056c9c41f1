//! Damaged input gets an error that names the file and the cause.

use crate::harness::{Outcome, Sandbox, assert_expected};

const GRAPH: &str = "model/saved_model.pb";
const INDEX: &str = "model/variables/variables.index";
const SHARD: &str = "model/variables/variables.data-00000-of-00001";

fn damaged(fixture: &str, file: &str, edit: impl Fn(&mut Vec<u8>)) -> Sandbox {
    let sandbox = Sandbox::with(fixture);
    let mut content = sandbox.read(file);
    edit(&mut content);
    sandbox.write(file, content);
    sandbox
}

#[track_caller]
fn refusal_after(file: &str, edit: impl Fn(&mut Vec<u8>)) -> Outcome {
    let sandbox = damaged("models/tf1_partitioned", file, edit);
    let outcome = sandbox.exits(2, "tfconvert model -o m.mlir");
    assert!(!sandbox.path("m.mlir").exists());
    outcome
}

#[test]
fn cut_files_are_called_truncated() {
    let halve = |content: &mut Vec<u8>| content.truncate(content.len() / 2);
    assert_expected("cut_model", [GRAPH, INDEX, SHARD].map(|file| refusal_after(file, halve)));
}

#[test]
fn one_flipped_bit_fails_a_checksum() {
    assert_expected("flipped_bit", [INDEX, SHARD].map(|file| refusal_after(file, |content| content[9] ^= 1)));
}

#[test]
fn git_lfs_pointers_are_recognised() {
    let replace = |content: &mut Vec<u8>| *content = b"version https://git-lfs.github.com/spec/v1\n".to_vec();
    assert_expected("git_lfs_pointer", [GRAPH, INDEX, SHARD].map(|file| refusal_after(file, replace)));
}

#[test]
fn check_names_the_damaged_tensor() {
    let sandbox = damaged("models/keras_mlp", SHARD, |content| content[0] ^= 1);
    assert_expected("damaged_tensor", [sandbox.exits(1, "tfinspect check model --format json")]);
}

#[test]
fn a_cut_warm_up_file_is_refused() {
    let sandbox =
        damaged("models/toolbox", "model/assets.extra/tf_serving_warmup_requests", |content| content.truncate(30));
    assert_expected("cut_warm_up_file", [sandbox.exits(2, "tfconvert model -o m.mlir --verify")]);
}

#[test]
fn a_cut_export_is_refused() {
    let sandbox = damaged("models/jax_exports", "exported.bin", |content| content.truncate(200));
    assert_expected("cut_export", [sandbox.exits(2, "tfinspect run exported.bin --random")]);
}

#[test]
fn a_snapshot_without_its_last_section_is_refused() {
    let sandbox = Sandbox::with("models/jax_mlp");
    sandbox.write("cut", sandbox.read_text("snapshot-v1.yaml").split("weights:").next().unwrap());
    assert_expected("cut_snapshot", [sandbox.exits(2, "tfinspect diff cut model")]);
}
