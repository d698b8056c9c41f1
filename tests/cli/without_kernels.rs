//! Ops whose answers TensorFlow cannot record: it draws them at random, or no longer has a CPU kernel.

use serde_json::json;

use super::graphs::{constant, input, ints, node, with_graph};

#[test]
fn comparisons_are_packed_with_the_first_as_the_highest_bit() {
    let sandbox = with_graph(&[
        input("x", "FLOAT", &[-1]),
        constant("threshold", "FLOAT", &[], "float_val: 1"),
        node("y", "CompareAndBitpack", &["x", "threshold"], &[]),
    ]);
    sandbox.write("x.json", "[2, 1, 0, 0, 0, 0, 2, 2, 0, 5, 0, 0, 0, 0, 0, 1]");
    sandbox.write("y.json", json!([0b1000_0011, 0b0100_0000]).to_string());
    sandbox.exits(0, "tfinspect run g.pbtxt --feed x.json --expect y.json");
    sandbox.refuses("tfconvert g.pbtxt --shape x=12", &["CompareAndBitpack", "no multiple of 8"]);
}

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
    assert!(outcome.stderr.contains("values will differ from TensorFlow's"), "{}", outcome.stderr);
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

#[test]
fn what_only_cudnn_defines_is_refused() {
    let network = |attrs: &[(&str, &str)]| {
        with_graph(&[
            input("x", "FLOAT", &[2, 1, 1]),
            input("state", "FLOAT", &[2, 1, 1]),
            input("parameters", "FLOAT", &[32]),
            node("y", "CudnnRNN", &["x", "state", "state", "parameters"], attrs),
        ])
    };
    let convert = "tfconvert g.pbtxt --outputs y";
    network(&[]).exits(0, convert);
    network(&[]).refuses("tfconvert g.pbtxt --outputs y:3", &["output 3 is used"]);
    network(&[("dropout", "f: 0.5")]).refuses(convert, &["`dropout` is not 0"]);
    network(&[("input_mode", "s: 'skip_input'")]).refuses(convert, &["`input_mode`"]);
    network(&[("rnn_mode", "s: 'gru'")]).refuses(convert, &["32 parameters", "takes 24"]);
}
