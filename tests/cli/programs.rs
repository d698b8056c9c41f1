//! Gradients through loops, sizes that depend on values, and sparse ops, as `fixtures/programs/make.py` recorded them
//! with TensorFlow.

use std::path::Path;

use crate::harness::{Sandbox, assert_expected};

const MODEL: &str = "model.pb.zst --inputs x --outputs y";
const DYNAMIC_OPS: [&str; 3] = ["dynamic_reshape", "dynamic_pad", "dynamic_gather"];

fn recorded(run: usize) -> String {
    format!("--feed inputs-{run}.npz --expect outputs-{run}.npz")
}

fn for_each_program(family: &str, test: impl Fn(&str, &Sandbox)) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/programs").join(family);
    for entry in folder.read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        println!("{family}/{name}");
        test(&name, &Sandbox::with(&format!("programs/{family}/{name}")));
    }
}

fn runs_and_becomes_static(_: &str, sandbox: &Sandbox) {
    sandbox.exits(0, &format!("tfinspect run {MODEL} {}", recorded(0)));
    sandbox.exits(0, &format!("tfinspect run {MODEL} --engine reference {}", recorded(1)));
    sandbox.exits(0, &format!("tfconvert {MODEL} --shape x=4,3,2 -o m.mlir --verify {}", recorded(0)));
    let text = sandbox.read_text("m.mlir");
    assert!(!text.contains('?') && !DYNAMIC_OPS.iter().any(|op| text.contains(op)), "{text}");
}

fn converts_for_compilers(name: &str, sandbox: &Sandbox) {
    for compiler in ["xla", "iree"] {
        let convert = format!("tfconvert {MODEL} --for {compiler} -o m.mlir");
        // The gradient of a list that grows is resized to lengths that the loop pops.
        if name.starts_with("grown_list") {
            return assert_expected(name, [sandbox.exits(2, &convert)]);
        }
        sandbox.exits(0, &convert);
        (0..2).for_each(|run| drop(sandbox.exits(0, &format!("tfinspect run m.mlir {}", recorded(run)))));
    }
    assert!(!DYNAMIC_OPS.iter().any(|op| sandbox.read_text("m.mlir").contains(op)));
}

#[test]
fn gradients_through_loops_run_and_become_static() {
    for_each_program("gradients", runs_and_becomes_static);
}

#[test]
fn gradients_through_loops_keep_dynamic_sizes() {
    for_each_program("gradients", converts_for_compilers);
}

#[test]
fn sizes_from_values_run_and_become_static() {
    for_each_program("bounded", runs_and_becomes_static);
}

#[test]
fn sizes_from_values_are_bounded_by_dynamic_sizes() {
    for_each_program("bounded", converts_for_compilers);
}

#[test]
fn sparse_ragged_set_and_table_ops_give_tensorflows_outputs() {
    for_each_program("sparse", |_, sandbox| {
        sandbox.exits(0, &format!("tfconvert {MODEL} -o m.mlirbc"));
        for run in 0..2 {
            sandbox.exits(0, &format!("tfinspect run {MODEL} {}", recorded(run)));
            sandbox.exits(0, &format!("tfinspect run m.mlirbc --engine reference {}", recorded(run)));
        }
    });
}
