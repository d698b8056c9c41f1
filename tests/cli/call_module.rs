//! `XlaCallModule`'s calling convention, on modules whose answers follow from arithmetic.

use super::Sandbox;
use super::graphs::{node, vector_input};

/// A graph whose `y` calls a `main` with these parameters and body on `x`, which is fed `[1, 2, 3]`.
fn calling(parameters: &str, body: &str, attrs: &[(&str, &str)]) -> Sandbox {
    let module = format!("func.func @main({parameters}) -> tensor<?xf32> {{\n{body}\nreturn %y : tensor<?xf32>\n}}");
    let (module, floats) = (format!("s: {module:?}"), "list { type: DT_FLOAT }");
    let attrs = [&[("module", &*module), ("Tin", floats), ("Tout", floats)], attrs].concat();
    let sandbox = Sandbox::with("frozen_graph");
    sandbox.write("g.pbtxt", vector_input() + &node("y", "XlaCallModule", &["x"], &attrs));
    sandbox.write("x.json", "[1, 2, 3]");
    sandbox
}

fn gives(sandbox: &Sandbox, flags: &str, wanted: &str) -> String {
    sandbox.write("y.json", wanted);
    sandbox.exits(0, &format!("tfinspect run g.pbtxt {flags} --feed x.json --expect y.json"));
    sandbox.exits(0, &format!("tfconvert g.pbtxt {flags} -o m.mlirbc --verify --feed x.json --expect y.json")).stderr
}

const BY_PLATFORM: &str = r#"%y = "stablehlo.case"(%platform) ({
    %negated = stablehlo.negate %x : tensor<?xf32>
    stablehlo.return %negated : tensor<?xf32> }, {
    %doubled = stablehlo.add %x, %x : tensor<?xf32>
    stablehlo.return %doubled : tensor<?xf32> }) : (tensor<i32>) -> tensor<?xf32>"#;

#[test]
fn the_platform_is_the_cpu_unless_another_is_asked_for() {
    let parameters = "%platform: tensor<i32>, %token: !stablehlo.token, %x: tensor<?xf32>";
    let sandbox = calling(parameters, BY_PLATFORM, &[("version", "i: 9"), ("platforms", "list { s: 'TPU' s: 'CPU' }")]);
    gives(&sandbox, "", "[2, 4, 6]");
    gives(&sandbox, "--platform tpu", "[-1, -2, -3]");
    sandbox.refuses("tfconvert g.pbtxt --platform rocm", &["rocm", "TPU, CPU"]);
    let sandbox =
        calling(parameters, BY_PLATFORM, &[("version", "i: 9"), ("platforms", "list { s: 'TPU' s: 'CUDA' }")]);
    assert!(gives(&sandbox, "", "[-1, -2, -3]").contains("made for TPU, CUDA"));
}

#[test]
fn old_versions_pass_sizes_as_arguments() {
    let body = "%shape = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
        %places = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
        %y = stablehlo.add %x, %places : tensor<?xf32>";
    let attrs = [("version", "i: 4"), ("dim_args_spec", "list { s: '0.0' }")];
    gives(&calling("%n: tensor<i32>, %x: tensor<?xf32>", body, &attrs), "", "[1, 3, 5]");
}

#[test]
fn a_shape_assertion_holds_unless_it_is_disabled() {
    let body = r#"%n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
        %four = stablehlo.constant dense<4> : tensor<i32>
        %holds = stablehlo.compare GE, %n, %four : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.custom_call @shape_assertion(%holds, %n) {error_message = "only {0} rows", has_side_effect = true}
          : (tensor<i1>, tensor<i32>) -> ()
        %y = stablehlo.custom_call @Sharding(%x) : (tensor<?xf32>) -> tensor<?xf32>"#;
    let sandbox = calling("%x: tensor<?xf32>", body, &[("version", "i: 9")]);
    assert!(sandbox.exits(1, "tfinspect run g.pbtxt --feed x.json").stderr.contains("only 3 rows"));
    sandbox.refuses("tfconvert g.pbtxt --shape x=3", &["only 3 rows"]);
    assert!(sandbox.exits(0, "tfconvert g.pbtxt").stdout.contains("@shape_assertion"));
    assert!(!sandbox.exits(0, "tfconvert g.pbtxt --shape x=4").stdout.contains("custom_call"));
    let attrs = [("version", "i: 9"), ("disabled_checks", "list { s: 'shape_assertions' }")];
    gives(&calling("%x: tensor<?xf32>", body, &attrs), "", "[1, 2, 3]");
}

#[test]
fn quantized_types_become_integer_arithmetic() {
    // Steps of 0.8 round 1, 2 and 3 to 1, 2 and 4 steps: 2.5 is a tie, and goes to the even number.
    let body = "%q = stablehlo.uniform_quantize %x : (tensor<?xf32>) -> tensor<?x!quant.uniform<i8:f32, 0.8:2>>
        %y = stablehlo.uniform_dequantize %q : (tensor<?x!quant.uniform<i8:f32, 0.8:2>>) -> tensor<?xf32>";
    let sandbox = calling("%x: tensor<?xf32>", body, &[("version", "i: 9")]);
    gives(&sandbox, "", "[0.8, 1.6, 3.2]");
    assert!(!sandbox.exits(0, "tfconvert g.pbtxt").stdout.contains("quant"));
}

#[test]
fn an_unknown_version_or_custom_call_is_named() {
    let body = "%y = stablehlo.custom_call @mystery(%x) : (tensor<?xf32>) -> tensor<?xf32>";
    let sandbox = calling("%x: tensor<?xf32>", body, &[("version", "i: 10")]);
    assert!(sandbox.exits(0, "tfconvert g.pbtxt").stderr.contains("@mystery"));
    sandbox.refuses("tfinspect run g.pbtxt --feed x.json", &["mystery"]);
    calling("%x: tensor<?xf32>", body, &[("version", "i: 11")]).refuses("tfconvert g.pbtxt", &["version is 11"]);
}

#[test]
fn the_platform_index_must_be_an_integer() {
    let attrs = [("version", "i: 9"), ("platforms", "list { s: 'TPU' s: 'CUDA' s: 'CPU' }")];
    calling("%platform: tensor<i1>, %y: tensor<?xf32>", "", &attrs).refuses("tfconvert g.pbtxt", &["not tensor<i1>"]);
}

#[test]
fn a_result_that_is_joined_from_several_devices_is_refused() {
    let body = r#"%whole = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
        %joined = sdy.manual_computation(%whole) in_shardings=[<@mesh, [{}]>] out_shardings=[<@mesh, [{"x"}]>]
          manual_axes={"x"} (%local: tensor<2xf32>) { sdy.return %local : tensor<2xf32> }
          : (tensor<2xf32>) -> tensor<4xf32>
        %y = stablehlo.convert %joined : (tensor<4xf32>) -> tensor<?xf32>"#;
    let sandbox = calling("%x: tensor<?xf32>", body, &[("version", "i: 10")]);
    sandbox.refuses("tfinspect run g.pbtxt --feed x.json", &["tensor<4xf32>", "more than one device"]);
}

#[test]
fn a_function_that_is_called_back_must_give_what_the_module_declares() {
    let with = |result: &str, outputs: &[&str]| {
        let body = format!(
            "%z = stablehlo.custom_call @tf.call_tf_function(%x) {{tf.backend_config = {{called_index = 0}}}}
               : (tensor<?xf32>) -> {result}
             %y = stablehlo.convert %z : ({result}) -> tensor<?xf32>"
        );
        let attrs = [("version", "i: 9"), ("function_list", "list { func { name: 'f' } }")];
        let sandbox = calling("%x: tensor<?xf32>", &body, &attrs);
        let each = |line: fn(&str) -> String| outputs.iter().map(|name| line(name)).collect::<String>();
        let library = format!(
            "library {{ function {{ signature {{ name: 'f' input_arg {{ name: 'x' type: DT_FLOAT }} {} }} {} }} }}",
            each(|name| format!("output_arg {{ name: '{name}' type: DT_FLOAT }} ")),
            each(|name| format!("ret {{ key: '{name}' value: 'x' }} ")),
        );
        sandbox.write("g.pbtxt", [sandbox.read("g.pbtxt"), library.into()].concat());
        sandbox
    };
    gives(&with("tensor<?xf32>", &["a", "ignored"]), "", "[1, 2, 3]");
    let run = "tfinspect run g.pbtxt --feed x.json";
    with("tensor<?xi32>", &["a"]).refuses(run, &["gives tensor<3xf32>", "tensor<?xi32>"]);
    with("tensor<2xf32>", &["a"]).refuses(run, &["gives tensor<3xf32>", "tensor<2xf32>"]);
    with("tensor<?xf32>", &[]).refuses(run, &["gives 0 results"]);
}

#[test]
fn shape_operands_must_match_the_results() {
    for (sizes, indices, wanted) in [(1, 2, "one index for each result"), (2, 1, "2 sizes")] {
        let body = format!(
            "%shape = stablehlo.constant dense<3> : tensor<{sizes}xi32>
             %y = stablehlo.custom_call @f(%x, %shape) {{indices_of_shape_operands = dense<1> : tensor<{indices}xi64>}}
               : (tensor<?xf32>, tensor<{sizes}xi32>) -> tensor<?xf32>"
        );
        calling("%x: tensor<?xf32>", &body, &[("version", "i: 9")]).refuses("tfconvert g.pbtxt", &[wanted]);
    }
}

#[test]
fn an_uninitialised_array_can_be_filled() {
    let body = "%empty = stablehlo.custom_call @AllocateBuffer() : () -> tensor<3xf32>
        %start = stablehlo.constant dense<0> : tensor<i32>
        %y = stablehlo.dynamic_update_slice %empty, %x, %start
          : (tensor<3xf32>, tensor<3xf32>, tensor<i32>) -> tensor<?xf32>";
    gives(&calling("%x: tensor<3xf32>", body, &[("version", "i: 10")]), "", "[1, 2, 3]");
}
