//! `--grad`, held against the gradients that TensorFlow recorded in `fixtures/models/training`.

use serde_json::Value;

use crate::RECORDED;
use crate::harness::Sandbox;
use crate::harness::graphs::{constant, node, vector_input};

#[test]
fn gradients_are_tensorflows_where_those_are_no_plain_derivatives() {
    let sandbox = Sandbox::with("models/training");
    let recorded: serde_json::Map<String, Value> = serde_json::from_str(&sandbox.read_text("toolbox.json")).unwrap();
    assert_eq!(recorded.len(), 17);
    for (signature, case) in recorded {
        sandbox.write("feed.json", case["feed"].to_string());
        sandbox.write("expect.json", case["expect"].to_string());
        let flags = format!("toolbox --signature {signature} --grad all --feed feed.json --expect expect.json");
        sandbox.exits(0, &format!("tfinspect run {flags}"));
        let for_iree = if signature == "solved" { "--composites" } else { "--composites --for iree" };
        for further in ["", "--state explicit --weights w.safetensors --for xla", for_iree] {
            sandbox.exits(0, &format!("tfconvert {flags} -o m.mlir --verify {further}"));
        }
    }
}

#[test]
fn a_wrong_custom_gradient_is_caught_and_named() {
    let sandbox = Sandbox::with("models/training");
    let check = |status, signature: &str| {
        let flags = format!("toolbox --signature {signature} --grad all");
        sandbox.exits(status, &format!("tfconvert {flags} -o {signature}.mlir --verify"));
        assert_eq!(sandbox.path(&format!("{signature}.mlir")).exists(), status == 0);
        let run = format!("tfinspect run {flags} --feed x.json --check-gradients --format json");
        sandbox.exits(status, &run).json()["gradient_check"].clone()
    };
    assert_eq!(check(0, "right")["first_fault"], Value::Null);
    let wrong = check(1, "wrong");
    assert_eq!(wrong["first_fault"], "cube/IdentityN");
    // The slope is 3.1 times the square, where 3 times is right.
    let [by_gradient, by_differences] =
        ["by_gradient", "by_differences"].map(|field| wrong["slopes"][0][field].as_f64().unwrap());
    assert!((by_gradient / by_differences - 3.1 / 3.0).abs() < 1e-5, "{wrong}");
}

#[test]
fn dynamic_dimensions_stay_dynamic_and_the_result_is_differentiated_again() {
    // The JAX model was saved without a gradient.
    for (fixture, model) in RECORDED.into_iter().filter(|(fixture, _)| *fixture != "models/jax_mlp") {
        let sandbox = Sandbox::with(fixture);
        sandbox.exits(0, &format!("tfconvert {model} --grad all -o first.mlir --verify"));
        assert!(sandbox.read_text("first.mlir").contains("tensor<?x"), "{fixture}");
        sandbox.exits(0, "tfconvert first.mlir --grad inputs -o second.mlir");
        let second = sandbox.read_text("second.mlir");
        assert!(second.contains("\"cotangent2/gradient/") && second.contains("\"gradient2/cotangent/"), "{fixture}");
        sandbox.exits(0, "tfinspect check second.mlir");
    }
}

#[test]
fn descent_on_the_converted_gradient_gives_tensorflows_losses() {
    use tfinspect::{Model, Selection, Tensor, files};

    let sandbox = Sandbox::with("models/training");
    sandbox.exits(0, "tfconvert model --grad variables --weights w.safetensors -o step.mlir --verify");
    let module = Model::open(sandbox.path("step.mlir")).unwrap();
    let [mut weights, batch] =
        ["w.safetensors", "batch.npz"].map(|name| files::read_tensors(sandbox.path(name)).unwrap());
    let losses: Vec<f32> = serde_json::from_str(&sandbox.read_text("losses.json")).unwrap();
    assert!(losses[50] < losses[0] / 10.0);
    for wanted in losses {
        let outputs = module.run(&Selection::new(), weights.clone().into_iter().chain(batch.clone())).unwrap();
        let floats = |tensor: &Tensor| tensor.to_vec::<f32>().unwrap();
        assert!((floats(&outputs["loss"])[0] - wanted).abs() < 1e-5);
        for (key, gradient) in outputs.iter().filter_map(|(key, value)| Some((key.strip_prefix("gradient/")?, value))) {
            let moved: Vec<f32> =
                floats(&weights[key]).iter().zip(floats(gradient)).map(|(value, slope)| value - 0.2 * slope).collect();
            weights.insert(key.to_owned(), Tensor::from_slice(gradient.shape(), &moved).unwrap());
        }
    }
}

#[test]
fn the_gradient_of_xlogy_at_zero_is_that_of_the_release_that_saved_it() {
    let nodes =
        [vector_input(), constant("four", "FLOAT", &[], "float_val: 4"), node("y", "Xlogy", &["x", "four"], &[])];
    let logarithm = 4f64.ln();
    for (version, at_zero) in [("2.9.1", 0.0), ("2.21.0", 0.0), ("2.22.0-rc1", logarithm), ("", logarithm)] {
        let sandbox = Sandbox::empty();
        let info = format!("meta_info_def {{ tensorflow_version: '{version}' }}");
        sandbox.write("saved_model.pbtxt", format!("meta_graphs {{ {info} graph_def {{ {} }} }}", nodes.concat()));
        sandbox.write("feed.json", r#"{"x:0": [0, 2], "cotangent/y:0": [1, 1]}"#);
        sandbox.write("expect.json", format!(r#"{{"gradient/x:0": [{at_zero}, {logarithm}]}}"#));
        let flags = "--grad inputs --feed feed.json --expect expect.json --check-gradients";
        sandbox.exits(0, &format!("tfinspect run saved_model.pbtxt {flags}"));
    }
}
