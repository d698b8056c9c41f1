//! What current JAX writes: the newest ops, and Shardy's.

use serde_json::{Value, json};

use crate::harness::Sandbox;

const ENGINES: [&str; 2] = ["fast", "reference"];

fn recorded(name: &str) -> String {
    format!("--feed {name}.inputs.npz --expect {name}.outputs.npz")
}

/// `module` must give exactly `wanted` on both engines, read back from bytecode, and spelled for opset 1.0.0.
#[track_caller]
fn computes(module: &str, inputs: Value, wanted: Value) {
    let sandbox = Sandbox::empty();
    sandbox.write("m.mlir", module);
    sandbox.write("in.json", inputs.to_string());
    sandbox.write("out.json", wanted.to_string());
    sandbox.exits(0, "tfconvert m.mlir -o same.mlirbc");
    sandbox.exits(0, "tfconvert m.mlir -o older.mlirbc --target-version 1.0.0");
    for file in ["m.mlir", "same.mlirbc", "older.mlirbc"] {
        for engine in ENGINES {
            sandbox.exits(
                0,
                &format!("tfinspect run {file} --engine {engine} --feed in.json --expect out.json --rtol 0 --atol 0"),
            );
        }
    }
}

#[test]
fn text_and_bytecode_of_the_newest_opset_give_jaxs_values() {
    let sandbox = Sandbox::with("models/jax_exports");
    for name in ["newest", "sharded"] {
        for form in ["mlir", "mlirbc"] {
            for engine in ENGINES {
                sandbox.exits(0, &format!("tfinspect run {name}.{form} --engine {engine} {}", recorded(name)));
            }
            sandbox.exits(0, &format!("tfconvert {name}.{form} -o out.mlirbc --verify {}", recorded(name)));
        }
    }
}

#[test]
fn only_a_transcription_for_the_newest_opset_keeps_its_ops() {
    let sandbox = Sandbox::with("models/jax_exports");
    let newer_ops = |file: &str| {
        let text = sandbox.exits(0, &format!("tfconvert {file}")).stdout;
        ["stablehlo.exp2", "stablehlo.log2", "stablehlo.fma"].map(|op| text.contains(op))
    };
    for (flags, kept) in [
        ("", [true, true, true]),
        ("--target-version 1.23.0", [true, true, false]),
        ("--target-version 1.0.0", [false, false, false]),
        ("--signature main", [false, false, false]),
    ] {
        sandbox.exits(0, &format!("tfconvert newest.mlirbc -o out.mlirbc {flags} --verify {}", recorded("newest")));
        assert_eq!(newer_ops("out.mlirbc"), kept, "{flags}");
    }
}

#[test]
fn a_fused_product_is_not_rounded() {
    // (1 + e)(1 - e) - 1 is -e², which the rounded product loses.
    for (dtype, exponent) in [("f16", -7), ("f32", -13), ("f64", -30)] {
        let e = 2f64.powi(exponent);
        let ty = format!("tensor<{dtype}>");
        let module = format!(
            "func.func @main(%x: {ty}, %y: {ty}, %z: {ty}) -> {ty} {{
               %0 = stablehlo.fma %x, %y, %z : {ty}
               return %0 : {ty} }}"
        );
        computes(&module, json!({"arg0": 1.0 + e, "arg1": 1.0 - e, "arg2": -1}), json!(-e * e));
    }
}

#[test]
fn powers_of_two_and_their_logarithms_are_exact() {
    let exponents: Vec<i32> = (-126..=127).collect();
    let powers: Vec<f64> = exponents.iter().map(|&exponent| 2f64.powi(exponent)).collect();
    let module = "func.func @main(%x: tensor<254xf32>) -> (tensor<254xf32>, tensor<254xf32>) {
        %0 = stablehlo.exp2 %x : tensor<254xf32>
        %1 = stablehlo.log2 %0 : tensor<254xf32>
        return %0, %1 : tensor<254xf32>, tensor<254xf32> }";
    computes(module, json!(exponents), json!({"result0": powers, "result1": exponents}));
}

#[test]
fn a_weak_order_has_equal_zeros_and_equal_nans_at_the_top() {
    let module = "func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> (tensor<4xi1>, tensor<4xi1>) {
        %0 = stablehlo.compare LT, %x, %y, WEAKORDER : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
        %1 = stablehlo.compare EQ, %x, %y, WEAKORDER : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
        return %0, %1 : tensor<4xi1>, tensor<4xi1> }";
    let inputs = json!({"arg0": [-0.0, "Infinity", "NaN", "NaN"], "arg1": [0.0, "NaN", "NaN", 1]});
    computes(module, inputs, json!({"result0": [0, 1, 0, 0], "result1": [1, 0, 1, 0]}));
}

#[test]
fn scales_apply_to_their_blocks_and_stored_elements_go_to_their_indices() {
    let module = "func.func @main(%x: tensor<1x4xf32>, %y: tensor<8xf32>) -> (tensor<1xf32>, tensor<1xf32>) {
        %scales = stablehlo.constant dense<[[10.0, 100.0]]> : tensor<1x2xf32>
        %places = stablehlo.constant dense<[[0, 1, 1, 0]]> : tensor<1x4xi32>
        %ones = stablehlo.constant dense<1.0> : tensor<4xf32>
        %0 = stablehlo.dot_general %x, %ones, [%scales], contracting_dims = [1] x [0]
          {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2>>}
          : (tensor<1x4xf32>, tensor<4xf32>, tensor<1x2xf32>) -> tensor<1xf32>
        %1 = stablehlo.dot_general %x, %y, [%places], contracting_dims = [1] x [0]
          {sparsity_config = #stablehlo.sparsity_config<lhs = <num_non_zero = 1, block_size = 2, dimension = 1, stride = 1, idx = 2>>}
          : (tensor<1x4xf32>, tensor<8xf32>, tensor<1x4xi32>) -> tensor<1xf32>
        return %0, %1 : tensor<1xf32>, tensor<1xf32> }";
    let inputs = json!({"arg0": [[1, 2, 3, 4]], "arg1": [1, 2, 4, 8, 16, 32, 64, 128]});
    let wanted = json!({"result0": [(1 + 2) * 10 + (3 + 4) * 100], "result1": [1 + 2 * 8 + 3 * 32 + 4 * 64]});
    computes(module, inputs, wanted);
}

#[test]
fn shardys_constants_and_regions_and_sharding_calls_compute_as_on_one_device() {
    let module = r#"sdy.mesh @mesh = <["a"=2]>
      func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
        %three = sdy.constant dense<3.0> : tensor<2xf32>
        %0 = sdy.all_slice [{"a"}] %x out_sharding=<@mesh, [{"a"}]> : tensor<2xf32>
        %1 = sdy.named_computation<"triple">(%0, %three) (%p: tensor<2xf32>, %q: tensor<2xf32>) {
          %r = stablehlo.multiply %p, %q : tensor<2xf32>
          sdy.return %r : tensor<2xf32>
        } : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
        %2 = stablehlo.custom_call @Sharding(%1) {mhlo.sharding = "{replicated}"} : (tensor<2xf32>) -> tensor<2xf32>
        return %2 : tensor<2xf32> }"#;
    computes(module, json!([1, -2]), json!([3, -6]));
}
