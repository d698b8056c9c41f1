//! Graphs and modules that read well but make no sense, or ask for too much. Each is refused with its cause.

use super::Sandbox;
use super::graphs::{constant, input, ints, node};

const HUGE: i64 = 1 << 40;

/// Without such a flag, a module is written as it was read.
const REWRITE: &str = "tfconvert m.mlir --no-dynamic-reshape";

/// Each file is refused by both commands, with the words beside it.
fn all_refused(name: &str, cases: &[(String, &str)]) {
    let sandbox = Sandbox::with("frozen_graph");
    for (text, cause) in cases {
        sandbox.write(name, text);
        let outputs = if name.ends_with(".pbtxt") { "--outputs y" } else { "" };
        sandbox.refuses(&format!("tfinspect run {name} {outputs} --random"), &[name, cause]);
        sandbox.refuses(&format!("tfconvert {name} {outputs} -o out.mlir"), &[name, cause]);
    }
}

fn floats(name: &str, shape: &[i64]) -> String {
    input(name, "FLOAT", shape)
}

fn longs(name: &str, values: &[i64]) -> String {
    constant(name, "INT64", &[values.len() as i64], &format!("int64_val: {values:?}"))
}

#[test]
fn nodes_whose_inputs_or_attributes_do_not_fit() {
    let with_x = |shape: &[i64], nodes: &[String]| floats("x", shape) + &nodes.concat();
    let text = |value: &str| format!("s: {value:?}");
    let ones = |name: &str, count: i64| constant(name, "INT32", &[count], "int_val: 1");
    let cases = [
        (
            with_x(
                &[],
                &[
                    floats("r", &[2]),
                    node(
                        "y",
                        "QuantizeAndDequantizeV2",
                        &["x", "r", "r"],
                        &[("range_given", "b: true"), ("axis", "i: 0")],
                    ),
                ],
            ),
            "axis 0 is out of range for rank 0",
        ),
        (
            with_x(
                &[2],
                &[node(
                    "y",
                    "_UnaryOpsComposition",
                    &["x"],
                    &[("op_names", "list { s: 'StatelessRandomUniformInt' }")],
                )],
            ),
            "it fuses StatelessRandomUniformInt",
        ),
        (
            with_x(&[2, 3], &[node("y", "Einsum", &["x"], &[("N", "i: 1"), ("equation", &text("ii->i"))])]),
            "`ii` does not fit",
        ),
        (
            with_x(
                &[1],
                &[node(
                    "y",
                    "Einsum",
                    &["x"],
                    &[("N", "i: 1"), ("equation", &text(&format!("i->{}", "i".repeat(999))))],
                )],
            ),
            "gives 999 axes",
        ),
        (with_x(&[1, 2, 2, 1], &[node("y", "MaxPool", &["x"], &[("padding", &text("VALID"))])]), "`ksize`"),
        (with_x(&[1], &[ones("s", 9999), node("y", "Reshape", &["x", "s"], &[])]), "9999 sizes"),
        (
            with_x(&[], &[longs("s", &[0, HUGE, HUGE]), node("y", "Fill", &["s", "x"], &[])]),
            "more elements than can be counted",
        ),
        (
            with_x(
                &[],
                &[
                    node("s", "Switch", &["x", "x"], &[]),
                    node("n", "Neg", &["s:1"], &[]),
                    node("y", "Merge", &["s", "n"], &[("N", "i: 2")]),
                ],
            ),
            "must be tensor<i32>, not tensor<f32>",
        ),
        (
            // The threshold's shape would spread to what the loop carries.
            with_x(
                &[3, 4],
                &[
                    floats("scores", &[3]),
                    floats("overlap", &[2, 1, 1]),
                    ints("most", &[2]),
                    node("y", "NonMaxSuppressionV2", &["x", "scores", "most", "overlap"], &[]),
                ],
            ),
            "the body gives",
        ),
    ];
    all_refused("g.pbtxt", &cases);
}

#[test]
fn static_sizes_that_overflow_beside_dynamic_ones() {
    let sandbox = Sandbox::with("frozen_graph");
    sandbox.write(
        "g.pbtxt",
        floats("x", &[-1; 4]) + &node("y", "DepthToSpace", &["x"], &[("block_size", "i: 2147483647")]),
    );
    sandbox.refuses("tfconvert g.pbtxt", &["node `y`", "more elements than can be counted"]);
}

#[test]
fn graphs_that_nest_without_end() {
    let signature =
        "signature { name: 'f' input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT } }";
    let calls_itself_twice =
        [node("a", "f", &["x"], &[]), node("b", "f", &["x"], &[]), node("sum", "AddV2", &["a:y:0", "b:y:0"], &[])];
    let body = calls_itself_twice.concat().replace("node {", "node_def {");
    let library = format!("library {{ function {{ {signature} {body} ret {{ key: 'y' value: 'sum:z:0' }} }} }}");
    let switch = |depth: usize| {
        let (name, data, predicate) = (format!("x{}", depth + 1), format!("x{depth}"), format!("p{depth}"));
        input(&predicate, "BOOL", &[]) + &node(&name, "Switch", &[&data, &predicate], &[])
    };
    let switches: String = (0..300).map(switch).collect();
    let cases = [
        (floats("x", &[]) + &node("y", "f", &["x"], &[]) + &library, "`f` may be recursive"),
        (floats("x0", &[]) + &switches + &node("y", "Neg", &["x300"], &[]), "nest deeper than the limit of 200"),
    ];
    all_refused("g.pbtxt", &cases);
}

/// A function whose `body` defines `%y` from `%x`, of two numbers, and from the scalar `%zero`.
fn module(result: &str, body: &str) -> String {
    format!(
        "func.func @main(%x: tensor<2xf32>) -> {result} {{
          %zero = stablehlo.constant dense<0.0> : tensor<f32>
          {body}
          return %y : {result}
        }}"
    )
}

fn window_sum(operand: &str, attrs: &str, result: &str) -> String {
    format!(
        r#"%y = "stablehlo.reduce_window"({operand}, %zero) ({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %c : tensor<f32>
        }}) {{{attrs}}} : (tensor<2xf32>, tensor<f32>) -> {result}"#
    )
}

#[test]
fn modules_whose_sizes_overflow() {
    let padded = format!("window_dimensions = array<i64: 1>, padding = dense<{}> : tensor<1x2xi64>", i64::MIN);
    let reshaped = format!(
        "%none = stablehlo.slice %x [0:0] : (tensor<2xf32>) -> tensor<0xf32>
        %shape = stablehlo.constant dense<[0, {HUGE}, {HUGE}]> : tensor<3xi64>
        %y = stablehlo.dynamic_reshape %none, %shape : (tensor<0xf32>, tensor<3xi64>) -> tensor<?x?x?xf32>"
    );
    let cases = [
        (module("tensor<5xf32>", &window_sum("%x", &padded, "tensor<5xf32>")), "the padding overflows"),
        (module("tensor<?x?x?xf32>", &reshaped), "more elements than can be counted"),
    ];
    all_refused("m.mlir", &cases);
}

#[test]
fn a_vast_window_over_a_constant_is_left_for_the_run() {
    let attrs = "window_dimensions = array<i64: 1000000000>, padding = dense<500000000> : tensor<1x2xi64>";
    let body = "%c2 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>\n".to_owned()
        + &window_sum("%c2", attrs, "tensor<3xf32>");
    let sandbox = Sandbox::with("frozen_graph");
    sandbox.write("m.mlir", module("tensor<3xf32>", &body));
    assert!(sandbox.exits(0, REWRITE).stdout.contains("reduce_window"));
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
    let sandbox = Sandbox::with("frozen_graph");
    sandbox.write("m.mlir", text);
    sandbox.refuses(REWRITE, &["m.mlir", "expands past the limit"]);
}

#[test]
fn annotations_that_change_the_kind_of_a_value() {
    let annotated = |result: &str| {
        format!(
            r#"func.func @main(%x: tensor<f32>) -> tensor<f32> {{
              %a = "sdy.sharding_constraint"(%x) : (tensor<f32>) -> {result}
              %b = "sdy.sharding_constraint"(%a) : ({result}) -> tensor<f32>
              return %b : tensor<f32>
            }}"#
        )
    };
    all_refused(
        "m.mlir",
        &["!stablehlo.token", "tuple<tensor<f32>>"].map(|ty| (annotated(ty), "turns tensor<f32> into")),
    );
}

#[test]
fn a_resize_gradient_towards_what_is_no_image() {
    let nodes = [floats("g", &[1, 2, 2, 1]), floats("x", &[]), node("y", "ResizeBilinearGrad", &["g", "x"], &[])];
    all_refused("g.pbtxt", &[(nodes.concat(), "the shape of input 1 does not fit")]);
}
