//! Small inputs that would expand without end are refused.

use crate::harness::graphs::{constant, input, node, with_graph};
use crate::harness::{Sandbox, assert_expected};

#[test]
fn graphs_that_nest_without_end() {
    let signature =
        "signature { name: 'f' input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT } }";
    let calls_itself_twice =
        [node("a", "f", &["x"], &[]), node("b", "f", &["x"], &[]), node("sum", "AddV2", &["a:y:0", "b:y:0"], &[])];
    let body = calls_itself_twice.concat().replace("node {", "node_def {");
    let library = format!("library {{ function {{ {signature} {body} ret {{ key: 'y' value: 'sum:z:0' }} }} }}");
    let switch = |depth: usize| {
        let predicate = format!("p{depth}");
        let inputs = [&*format!("x{depth}"), &predicate];
        input(&predicate, "BOOL", &[]) + &node(&format!("x{}", depth + 1), "Switch", &inputs, &[])
    };
    let switches: String = (0..300).map(switch).collect();
    let sandbox = Sandbox::empty();
    sandbox.write("recursive.pbtxt", input("x", "FLOAT", &[]) + &node("y", "f", &["x"], &[]) + &library);
    sandbox.write("deep.pbtxt", input("x0", "FLOAT", &[]) + &switches + &node("y", "Neg", &["x300"], &[]));
    let lines = [
        "tfinspect run recursive.pbtxt --outputs y --random",
        "tfconvert recursive.pbtxt --outputs y -o out.mlir",
        "tfinspect run deep.pbtxt --outputs y --random",
        "tfconvert deep.pbtxt --outputs y -o out.mlir",
    ];
    assert_expected("endless_nesting", lines.map(|line| sandbox.exits(2, line)));
}

#[test]
fn functions_that_custom_calls_name_share_the_limit_on_expansion() {
    let function = |name: &str, called: &str, location: &str| {
        let call = format!("stablehlo.custom_call @kernel() {{called_computations = [{called}]}} : () -> ()");
        format!("func.func @{name}() {{\n{call} loc({location:?})\nreturn\n}}\n")
    };
    let mut text = function("main", "@f0", "first");
    text.extend((0..40).map(|depth| function(&format!("f{depth}"), &format!("@f{0}, @f{0}", depth + 1), "twice")));
    // A long name counts as many ops, which reaches the limit sooner.
    text += &function("f40", "", &"n".repeat(1 << 18));
    let sandbox = Sandbox::empty();
    sandbox.write("m.mlir", text);
    // Without such a flag, a module is written as it was read.
    assert_expected("doubling_custom_calls", [sandbox.exits(2, "tfconvert m.mlir --no-dynamic-reshape")]);
}

#[test]
fn calls_that_double_are_refused_for_their_number() {
    const LEVELS: usize = 40;
    let function = |level: usize| {
        let next = level + 1;
        format!(
            "func.func private @f{level}(%x: tensor<f32>) -> tensor<f32> {{
               %0 = call @f{next}(%x) : (tensor<f32>) -> tensor<f32>
               %1 = call @f{next}(%0) : (tensor<f32>) -> tensor<f32>
               return %1 : tensor<f32> }}\n"
        )
    };
    let last = format!("func.func private @f{LEVELS}(%x: tensor<f32>) -> tensor<f32> {{ return %x : tensor<f32> }}");
    let sandbox = Sandbox::empty();
    sandbox.write("m.mlir", (0..LEVELS).map(function).collect::<String>().replacen("private @f0", "@main", 1) + &last);
    let lines = ["tfinspect run m.mlir --random", "tfinspect cost m.mlir", "tfinspect diff m.mlir m.mlir"];
    assert_expected("doubling_calls", lines.map(|line| sandbox.exits(2, line)));
}

#[test]
fn ragged_ranges_of_billions_of_elements_are_refused_before_they_are_made() {
    let types = [("T", "type: DT_INT32")];
    let sandbox = with_graph(&[
        input("limits", "INT32", &[-1]),
        constant("one", "INT32", &[], "int_val: 1"),
        node("ranges", "RaggedRange", &["one", "limits", "one"], &types),
    ]);
    sandbox.write("limits.json", "[3, 2000000000]");
    for engine in ["fast", "reference"] {
        let outcome =
            sandbox.run(&format!("tfinspect run g.pbtxt --outputs ranges:1 --feed limits.json --engine {engine}"));
        assert!(outcome.status != Some(0) && outcome.stderr.contains("more elements than the limit"), "{outcome}");
    }
}
