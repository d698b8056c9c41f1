//! Stateful random ops, whose draws cannot be TensorFlow's.

use serde_json::json;

use crate::harness::graphs::{input, ints, node, with_graph};
use crate::harness::{Outcome, assert_expected};

/// Holds the mean, and the mean square, of many draws for each parameter against those of the distribution.
fn has_moments(op: &str, attrs: &[(&str, &str)], parameters: [f64; 3]) {
    let sandbox = with_graph(&[
        input("x", "FLOAT", &[3]),
        ints("count", &[2500]),
        ints("axis", &[0]),
        node("draws", op, &["count", "x"], attrs),
        node("squares", "Square", &["draws"], &[]),
        node("mean", "Mean", &["draws", "axis"], &[]),
        node("mean_square", "Mean", &["squares", "axis"], &[]),
    ]);
    sandbox.write("x.json", json!(parameters).to_string());
    // For both distributions, the mean and the variance are the parameter. 15% is about three standard errors.
    sandbox.write("y.json", json!({"mean": parameters, "mean_square": parameters.map(|p| p + p * p)}).to_string());
    let outcome = sandbox.exits(0, "tfinspect run g.pbtxt --feed x.json --expect y.json --rtol 0.15");
    // The values that it prints are a draw, so only the warning is held.
    assert_expected(&format!("warning_for_{op}"), [Outcome { stdout: String::new(), ..outcome }]);
}

#[test]
fn gamma_draws_have_the_right_moments() {
    has_moments("RandomGamma", &[("S", "type: DT_INT32"), ("seed", "i: 7")], [0.9, 1.0, 9.0]);
}

#[test]
fn poisson_draws_have_the_right_moments() {
    let types = [("S", "type: DT_INT32"), ("R", "type: DT_FLOAT"), ("dtype", "type: DT_FLOAT")];
    has_moments("RandomPoissonV2", &types, [0.9, 6.0, 40.0]);
}
