//! `--quantize`. The toolbox in `fixtures/models/quantizing` lies on the grids that quantizing chooses, so each form of
//! layer must give TensorFlow's own outputs.

use serde_json::{Value, json};
use tfinspect::{DType, Tensor, files};

use crate::harness::Sandbox;

/// Each signature that quantizes exactly, and the integer op that it becomes.
const FORMS: [(&str, &str); 14] = [
    ("dense", "dot_general"),
    ("transposed", "dot_general"),
    ("on_the_left", "dot_general"),
    ("sequence", "dot_general"),
    ("heads", "dot_general"),
    ("normalized", "convolution"),
    ("dilated", "convolution"),
    ("depthwise", "convolution"),
    ("lookup", "gather"),
    ("looped", "dot_general"),
    ("branched", "dot_general"),
    ("shared", "dot_general"),
    ("learnt", "dot_general"),
    ("learnt_channels", "convolution"),
];

fn sandbox() -> Sandbox {
    Sandbox::with("models/quantizing")
}

/// Converts a signature of the toolbox, and holds the result to TensorFlow's outputs.
fn convert_exactly(sandbox: &Sandbox, signature: &str, mode: &str, flags: &str) {
    let feed = format!("recorded/{signature}-x.npy");
    let calibration = if mode == "static" { format!("--calibrate {feed}") } else { String::new() };
    let verification = format!("--verify --max-error 1e-5 --feed {feed} --expect recorded/{signature}-y.npy");
    sandbox.exits(
        0,
        &format!("tfconvert toolbox --signature {signature} --quantize {mode} {calibration} {verification} {flags}"),
    );
}

fn report(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.exits(0, &format!("tfconvert {arguments} -o m.mlir --report -")).json()["signatures"][0].clone()
}

fn floats(sandbox: &Sandbox, file: &str, key: &str) -> Vec<f32> {
    files::read_tensors(sandbox.path(file)).unwrap()[key].to_vec().unwrap()
}

#[test]
fn every_form_of_layer_gives_tensorflows_outputs_from_integers() {
    let sandbox = sandbox();
    for (signature, op) in FORMS {
        for mode in ["weights", "dynamic", "static"] {
            convert_exactly(&sandbox, signature, mode, "-o m.mlir");
            let text = sandbox.read_text("m.mlir");
            let is_on_integers = text.lines().any(|line| line.contains(op) && line.contains("xi8>"));
            assert_eq!(is_on_integers, mode != "weights" || op == "gather", "{signature} {mode}");
            assert!(text.contains("tensor<?x") && !text.contains("batch_norm"), "{signature} {mode}");
        }
    }
}

#[test]
fn quantized_types_give_the_same_outputs() {
    let sandbox = sandbox();
    // The scales of `heads` vary along two axes, and those of a type along one.
    for (signature, _) in FORMS.into_iter().filter(|(signature, _)| *signature != "heads") {
        for mode in ["weights", "static"] {
            convert_exactly(&sandbox, signature, mode, "--quantized-types -o m.mlir");
            assert!(sandbox.read_text("m.mlir").contains("!quant.uniform<i8"), "{signature}");
        }
    }
}

#[test]
fn it_goes_with_every_form_of_output() {
    let sandbox = sandbox();
    for (signature, shape, composite) in
        [("dense", "3,32", "dot_general"), ("normalized", "2,5,6,8", "convolution"), ("lookup", "2,5", "gather")]
    {
        convert_exactly(&sandbox, signature, "static", &format!("--composites --shape x={shape} -o m.mlir"));
        assert!(sandbox.read_text("m.mlir").contains(&format!("composite \"quantized.{composite}\"")), "{signature}");
        convert_exactly(&sandbox, signature, "dynamic", "--for iree -o m.mlirbc");
        convert_exactly(&sandbox, signature, "static", &format!("--to savedmodel -o {signature}"));
        convert_exactly(&sandbox, signature, "weights", "--weights w.safetensors -o m.mlir");
        let weights = files::read_tensors(sandbox.path("w.safetensors")).unwrap();
        assert_eq!(Vec::from_iter(weights.values().map(Tensor::dtype)), [DType::I8]);
    }
}

#[test]
fn a_bare_module_is_quantized_like_a_graph() {
    let sandbox = sandbox();
    sandbox.exits(0, "tfconvert toolbox --signature normalized --composites -o float.mlirbc");
    let recording = "--feed recorded/normalized-x.npy --expect recorded/normalized-y.npy";
    sandbox.exits(
        0,
        &format!("tfconvert float.mlirbc --quantize dynamic -o m.mlir --verify --max-error 1e-5 {recording}"),
    );
    assert!(sandbox.read_text("m.mlir").contains("tensor<3x3x8x16xi8>"));
}

#[test]
fn learnt_ranges_are_used_as_they_are_and_need_no_samples() {
    let layer = &report(&sandbox(), "toolbox --signature learnt --quantize static")["layers"][0];
    assert_eq!(layer["remark"], "learnt ranges");
    // TensorFlow leaves this range alone, as zero is its 51st of 255 steps.
    let range = layer["input_range"].as_array().unwrap().iter().map(|end| end.as_f64().unwrap());
    assert!(range.zip([-0.5, 2.0]).all(|(end, learnt)| (end - learnt).abs() < 1e-6), "{layer}");
}

#[test]
fn calibration_carries_explicit_state_from_sample_to_sample() {
    let sandbox = sandbox();
    let twice = "--calibrate x=recorded/running-x.npy --calibrate x=recorded/running-x.npy --save-ranges r.json";
    // The inputs run from -55 to 200, and each call adds 100 to what is added to them.
    for (state, range) in [("first-call", [45.0, 300.0]), ("explicit", [45.0, 400.0])] {
        sandbox.exits(
            0,
            &format!("tfconvert toolbox --signature running --quantize static --state {state} {twice} -o m.mlir"),
        );
        let saved: Value = serde_json::from_str(&sandbox.read_text("r.json")).unwrap();
        assert_eq!(saved["layers"].as_object().unwrap().values().next().unwrap()["range"], json!(range));
    }
}

#[test]
fn the_reported_error_is_that_of_the_written_module() {
    let sandbox = sandbox();
    let report = report(&sandbox, "model --quantize static --calibrate calibration --samples held_out.npz");
    sandbox.exits(0, "tfinspect run model --feed held_out.npz -o float.npz");
    sandbox.exits(0, "tfinspect run m.mlir --feed held_out.npz -o quantized.npz");
    let [wanted, got] = ["float.npz", "quantized.npz"].map(|file| floats(&sandbox, file, "scores"));
    let norm = |values: &mut dyn Iterator<Item = f32>| values.map(|x| f64::from(x).powi(2)).sum::<f64>().sqrt();
    let error = norm(&mut got.iter().zip(&wanted).map(|(a, b)| a - b)) / norm(&mut wanted.iter().copied());
    assert!((report["outputs"][0]["error"].as_f64().unwrap() / error - 1.0).abs() < 1e-3, "{error} {report}");
    assert_eq!(report["examples"], 64);

    let verify = |status, most: f64| {
        let flags = "--quantize static --calibrate calibration --samples held_out.npz --save-ranges r.json";
        sandbox.exits(status, &format!("tfconvert model {flags} -o v.mlir --verify --max-error {most}"));
        assert!(["v.mlir", "r.json"].iter().all(|file| sandbox.path(file).exists() == (status == 0)));
    };
    verify(1, 0.99 * error);
    verify(0, 1.01 * error);
}

#[test]
fn saved_ranges_give_the_module_that_their_calibration_gives() {
    let sandbox = sandbox();
    for method in ["min-max", "average", "percentile", "mse"] {
        let calibration = format!("--calibrate calibration --calibration-method {method} --save-ranges r.json");
        sandbox.exits(0, &format!("tfconvert model --quantize static {calibration} -o {method}.mlir --verify"));
        sandbox.exits(0, "tfconvert model --quantize static --ranges r.json -o again.mlir");
        assert_eq!(sandbox.read("again.mlir"), sandbox.read(&format!("{method}.mlir")));
    }
    assert_ne!(sandbox.read("min-max.mlir"), sandbox.read("average.mlir"));
}

#[test]
fn the_first_version_of_ranges_still_opens() {
    let sandbox = sandbox();
    let stored = sandbox.read_text("ranges-v1.json");
    sandbox.write("from_windows.json", format!("\u{feff}{}", stored.replace('\n', "\r\n")));
    let stored: Value = serde_json::from_str(&stored).unwrap();
    for file in ["ranges-v1.json", "from_windows.json"] {
        let outcome =
            sandbox.exits(0, &format!("tfconvert model --quantize static --ranges {file} -o m.mlir --report -"));
        assert!(!outcome.stderr.contains("warning"));
        for layer in outcome.json()["signatures"][0]["layers"].as_array().unwrap() {
            let most = stored["layers"][layer["name"].as_str().unwrap()]["range"][1].as_f64().unwrap();
            assert!((layer["input_range"][1].as_f64().unwrap() / most - 1.0).abs() < 1e-6, "{layer}");
        }
    }
}

#[test]
fn sums_that_could_overflow_stay_in_floats() {
    // 70,000 products of 127 and 255 pass 2^31.
    const DEPTH: usize = 70_000;
    let sandbox = Sandbox::empty();
    let weights = format!("dense<[{}0.5]> : tensor<{DEPTH}xf32>", "1.0, ".repeat(DEPTH - 1));
    sandbox.write(
        "sum.mlir",
        format!(
            "func.func @main(%x: tensor<{DEPTH}xf32>) -> tensor<f32> {{
              %w = stablehlo.constant {weights}
              %y = stablehlo.dot %x, %w : (tensor<{DEPTH}xf32>, tensor<{DEPTH}xf32>) -> tensor<f32>
              return %y : tensor<f32>
            }}"
        ),
    );
    let layer = &report(&sandbox, "sum.mlir --quantize dynamic")["layers"][0];
    assert_eq!((&layer["mode"], &layer["remark"]), (&json!("weights"), &json!("its sums could overflow int32")));
}
