//! Random graphs from the differential tester, with TensorFlow's outputs. `fixtures/ops/seeds.txt` lists them.

use super::Sandbox;

fn holds(name: &str, tolerances: &str) {
    let sandbox = Sandbox::with(&format!("../ops/{name}"));
    let cut = String::from_utf8(sandbox.read("cut.txt")).unwrap();
    let recorded = format!("--feed inputs.npz.zst --expect outputs.npz.zst {tolerances}");
    sandbox.exits(0, &format!("tfinspect run model.pb.zst {cut} {recorded}"));
    for form in ["", "--no-dynamic-reshape"] {
        sandbox.exits(0, &format!("tfconvert model.pb.zst {cut} {form} -o model.mlirbc"));
        sandbox.exits(0, &format!("tfinspect run model.mlirbc --engine reference {recorded}"));
    }
}

#[test]
fn graphs_of_wide_types_give_tensorflows_outputs() {
    holds("wide", "--rtol 2e-4 --atol 2e-4");
}

#[test]
fn graphs_with_16_bit_floats_give_tensorflows_outputs() {
    holds("halves", "--rtol 4e-2 --atol 4e-2");
}
