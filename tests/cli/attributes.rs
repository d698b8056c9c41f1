//! A node is refused if it sets an attribute that its lowering does not follow.

use super::graphs::{constant, input, node, vector_input, with_graph};

#[test]
fn an_attribute_of_a_newer_tensorflow_is_refused_by_name() {
    let sandbox = with_graph(&[vector_input(), node("y", "Relu", &["x"], &[("ceiling", "f: 6")])]);
    sandbox.refuses("tfconvert g.pbtxt", &["Relu", "`ceiling` is set", "node `y`"]);
}

#[test]
fn an_attribute_that_the_lowering_passes_over_is_refused_by_name() {
    let ones = "list { i: [1, 1, 1, 1] }";
    let edges = "list { i: [0, 0, 1, 1, 1, 1, 0, 0] }";
    let attrs = [("ksize", ones), ("strides", ones), ("padding", "s: 'VALID'"), ("explicit_paddings", edges)];
    let sandbox = with_graph(&[input("x", "FLOAT", &[1, 2, 2, 1]), node("y", "MaxPool", &["x"], &attrs)]);
    sandbox.refuses("tfconvert g.pbtxt", &["MaxPool", "`explicit_paddings` is set"]);
}

#[test]
fn the_ops_of_a_rebuilt_branch_are_held_to_the_same_rule() {
    let sandbox = with_graph(&[
        vector_input(),
        input("p", "BOOL", &[]),
        node("fork", "Switch", &["x", "p"], &[]),
        node("minus", "Neg", &["fork:1"], &[]),
        node("y", "Merge", &["fork", "minus"], &[("N", "i: 2"), ("prefer_last", "b: true")]),
    ]);
    sandbox.refuses("tfconvert g.pbtxt --outputs y", &["`prefer_last` is set", "node `y`"]);
}

#[test]
fn annotations_defaults_and_hints_are_accepted() {
    let attrs = [("_class", "list { s: 'loc:@x' }"), ("grad_a", "b: true"), ("transpose_a", "b: false")];
    let sandbox = with_graph(&[input("x", "FLOAT", &[1, 1]), node("y", "MatMul", &["x", "x"], &attrs)]);
    sandbox.write("x.json", "[[3]]");
    sandbox.write("y.json", "[[9]]");
    sandbox.exits(0, "tfinspect run g.pbtxt --feed x.json --expect y.json");
}

#[test]
fn a_pad_that_was_fused_into_a_3d_convolution_is_applied() {
    let attrs = [
        ("num_args", "i: 0"),
        ("strides", "list { i: [1, 1, 1, 1, 1] }"),
        ("padding", "s: 'VALID'"),
        ("padding_list", "list { i: [0, 0, 0, 0, 0, 0, 2, 1, 0, 0] }"),
    ];
    let sandbox = with_graph(&[
        input("x", "FLOAT", &[1, 1, 1, 1, 1]),
        constant("filter", "FLOAT", &[1, 1, 2, 1, 1], "float_val: [10, 100]"),
        node("y", "_FusedConv3D", &["x", "filter"], &attrs),
    ]);
    sandbox.write("x.json", "[[[[[3]]]]]");
    // The padded row is 0 0 3 0.
    sandbox.write("y.json", "[[[[[0], [300], [30]]]]]");
    sandbox.exits(0, "tfinspect run g.pbtxt --feed x.json --expect y.json");
}
