//! Programs whose results follow from the specification, from arithmetic or from XLA.

use crate::error::{ErrorKind, Result};
use crate::tensor::{DType, Tensor};

fn run(text: &str, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let module = crate::mlir::read(&text.to_owned().into())?;
    crate::ir::verify::module(&module)?;
    super::run(&module, "main", inputs)
}

/// The elements of `%y`, which `body` defines with this type.
fn value(ty: &str, body: &str) -> Result<Vec<f64>> {
    Ok(run(&format!("func.func @main() -> {ty} {{\n{body}\nreturn %y : {ty}\n}}"), &[])?[0].to_floats())
}

fn vector(values: &[f64]) -> Tensor {
    Tensor::from_floats(DType::F32, [values.len()], values)
}

#[test]
fn integers_wrap_and_division_by_zero_has_xlas_answer() {
    let divided = "%a = stablehlo.constant dense<[-8, 7, -7]> : tensor<3xi4>
        %b = stablehlo.constant dense<[-1, 0, 2]> : tensor<3xi4>
        %y = stablehlo.divide %a, %b : tensor<3xi4>";
    assert_eq!(value("tensor<3xi4>", divided).unwrap(), [-8.0, -1.0, -3.0]);
}

#[test]
fn a_wide_integer_rounds_to_a_float_once() {
    // 2^60 + 2^36 + 1 is just above a tie of f32, and an f64 on the way would drop the 1.
    let converted = "%a = stablehlo.constant dense<1152921573326323713> : tensor<i64>
        %y = stablehlo.convert %a : (tensor<i64>) -> tensor<f32>";
    assert_eq!(value("tensor<f32>", converted).unwrap(), [2f64.powi(60) + 2f64.powi(37)]);
}

#[test]
fn a_grouped_strided_convolution_sums_its_windows() {
    let convolved = "%x = stablehlo.constant dense<[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]]> : tensor<1x2x3xf32>
        %k = stablehlo.constant dense<[[[1.0, 10.0]], [[100.0, 1000.0]]]> : tensor<2x1x2xf32>
        %y = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0],
            window = {stride = [2], pad = [[1, 0]]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64}
            : (tensor<1x2x3xf32>, tensor<2x1x2xf32>) -> tensor<1x2x2xf32>";
    assert_eq!(value("tensor<1x2x2xf32>", convolved).unwrap(), [10.0, 32.0, 4000.0, 6500.0]);
}

#[test]
fn a_body_with_control_flow_is_interpreted() {
    let largest = r#"%x = stablehlo.constant dense<[3, 9, 4]> : tensor<3xi32>
        %zero = stablehlo.constant dense<0> : tensor<i32>
        %y = "stablehlo.reduce"(%x, %zero) ({ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
            %more = stablehlo.compare GT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
            %c = "stablehlo.if"(%more) ({ stablehlo.return %a : tensor<i32> }, { stablehlo.return %b : tensor<i32> })
                : (tensor<i1>) -> tensor<i32>
            stablehlo.return %c : tensor<i32>
        }) {dimensions = array<i64: 0>} : (tensor<3xi32>, tensor<i32>) -> tensor<i32>"#;
    assert_eq!(value("tensor<i32>", largest).unwrap(), [9.0]);
}

#[test]
fn a_running_window_counts_its_initial_value_in_the_padding() {
    let running = |init: i32| {
        let body = format!(
            r#"%x = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
            %init = stablehlo.constant dense<{init}> : tensor<i32>
            %y = "stablehlo.reduce_window"(%x, %init) ({{ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
                %c = stablehlo.add %a, %b : tensor<i32>
                stablehlo.return %c : tensor<i32>
            }}) {{window_dimensions = array<i64: 3>, padding = dense<[[0, 2]]> : tensor<1x2xi64>}}
                : (tensor<3xi32>, tensor<i32>) -> tensor<3xi32>"#
        );
        value("tensor<3xi32>", &body).unwrap()
    };
    assert_eq!(running(0), [6.0, 5.0, 3.0]);
    assert_eq!(running(10), [16.0, 25.0, 33.0]);
}

#[test]
fn deprecated_contractions_and_cholesky_work() {
    let matrix = "%a = stablehlo.constant dense<[[4.0, 2.0], [2.0, 10.0]]> : tensor<2x2xf32>\n%y = ";
    let of_matrix = |ty, op| value(ty, &format!("{matrix}{op}")).unwrap();
    let trace = r#""stablehlo.unary_einsum"(%a) {einsum_config = "ii->"} : (tensor<2x2xf32>) -> tensor<f32>"#;
    assert_eq!(of_matrix("tensor<f32>", trace), [14.0]);
    let rows = r#""stablehlo.einsum"(%a, %a) {einsum_config = "ij,ij->i"} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2xf32>"#;
    assert_eq!(of_matrix("tensor<2xf32>", rows), [20.0, 104.0]);
    assert_eq!(
        of_matrix("tensor<2x2xf32>", "stablehlo.cholesky %a, lower = true : tensor<2x2xf32>"),
        [2.0, 0.0, 1.0, 3.0]
    );
}

#[test]
fn dynamic_shapes_come_from_the_inputs_and_are_checked() {
    let sum = "func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
        %y = stablehlo.add %a, %b : tensor<?xf32>
        return %y : tensor<?xf32>
    }";
    assert_eq!(run(sum, &[vector(&[1.0, 2.0]), vector(&[3.0, 4.0])]).unwrap(), [vector(&[4.0, 6.0])]);
    let error = run(sum, &[vector(&[1.0, 2.0]), vector(&[3.0])]).unwrap_err();
    assert!(error.to_string().contains("must be equal"), "{error}");
}

#[test]
fn what_cannot_run_is_an_error() {
    let huge = "tensor<1000000x1000000xf32>";
    assert_eq!(value(huge, &format!("%y = stablehlo.iota dim = 0 : {huge}")).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(value("tensor<f32>", "%y = call @main() : () -> tensor<f32>").unwrap_err().kind(), ErrorKind::Limit);
    let unknown = value("tensor<f32>", "%y = stablehlo.custom_call @my_kernel() : () -> tensor<f32>").unwrap_err();
    assert!(unknown.to_string().contains("my_kernel"), "{unknown}");
    let starved = r#"%t = stablehlo.after_all : !stablehlo.token
        %y, %u = "stablehlo.infeed"(%t) : (!stablehlo.token) -> (tensor<f32>, !stablehlo.token)"#;
    assert!(value("tensor<f32>", starved).unwrap_err().to_string().contains("no process will send"));
}

#[test]
fn a_failed_check_says_where() {
    let text = "func.func @main(%a: tensor<2xf32>) {
        check.expect_almost_eq_const %a, dense<[1.0, 2.0]> : tensor<2xf32>
        return
    }";
    assert!(run(text, &[vector(&[1.0, 2.00005])]).is_ok());
    let error = run(text, &[vector(&[1.0, 2.5])]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CheckFailed);
    assert!(error.to_string().contains("at [1]: 2.5, not 2.0"), "{error}");
}

/// The expected words are what jaxlib's CPU backend gives for the state `[1, 2]`.
#[test]
fn random_bits_are_those_of_xla() {
    let cases =
        [("THREE_FRY", 4, [43444564, 2150618427, 3979645651]), ("PHILOX", 3, [2100602697, 2847456232, 2074354647])];
    for (algorithm, counter, words) in cases {
        let text = format!(
            "func.func @main(%s: tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui32>) {{
                %t, %y = stablehlo.rng_bit_generator %s, algorithm = {algorithm}
                    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui32>)
                return %t, %y : tensor<2xui64>, tensor<3xui32>
            }}"
        );
        let results = run(&text, &[Tensor::from_ints(DType::U64, [2], &[1, 2])]).unwrap();
        assert_eq!(results[0].to_ints(), [1, counter]);
        assert_eq!(results[1].to_ints(), words);
    }
}
