//! `run --samples` and `run --random`, on a served model. Its `outputs.npz` has TensorFlow's outputs for its reviews.

use std::io::Write;

use serde_json::{Value, json};

use crate::harness::{Sandbox, assert_expected};

fn served() -> Sandbox {
    Sandbox::with("models/served")
}

fn lines_of(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    sandbox.exits(0, &format!("tfinspect run {arguments} -o out.jsonl"));
    sandbox.read_text("out.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column(lines: &[Value], key: &str) -> Value {
    lines.iter().map(|line| line[key].clone()).collect()
}

fn reviews(sandbox: &Sandbox) -> Vec<Value> {
    let feed: Value = serde_json::from_slice(&sandbox.read("inputs.json")).unwrap();
    feed["examples"].as_array().unwrap().clone()
}

#[test]
fn every_form_of_a_dataset_gives_tensorflows_outputs_at_any_batch_size() {
    let sandbox = served();
    let reviews = reviews(&sandbox);
    let lines: String = reviews.iter().map(|review| format!("{}\r\n\r\n", json!({"examples": review}))).collect();
    sandbox.write("windows.jsonl", format!("\u{feff}{lines}"));
    sandbox.write("bare.jsonl", reviews.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
    sandbox.write("folder/a.json", json!(reviews[..2]).to_string());
    sandbox.write("folder/b.json", json!(reviews[2..]).to_string());
    let mut compressed = flate2::write::GzEncoder::new(vec![], Default::default());
    compressed.write_all(&sandbox.read("reviews.tfrecord")).unwrap();
    sandbox.write("part-00000.gz", compressed.finish().unwrap());
    let mut compressed = flate2::write::ZlibEncoder::new(vec![], Default::default());
    compressed.write_all(&sandbox.read("reviews.tfrecord")).unwrap();
    sandbox.write("part-00001", compressed.finish().unwrap());

    let recorded = tfinspect::files::read_tensors(sandbox.path("outputs.npz")).unwrap();
    let labels: Vec<_> = recorded["label"].to_strings().unwrap().into_iter().map(String::from_utf8_lossy).collect();
    let scores = recorded["scores"].to_vec::<f32>().unwrap();
    for samples in ["reviews.tfrecord", "part-00000.gz", "part-00001", "windows.jsonl", "bare.jsonl", "folder"] {
        for size in ["1", "2", "2 --threads 1", "100"] {
            let lines = lines_of(&sandbox, &format!("model --samples {samples} --batch-size {size}"));
            assert_eq!(column(&lines, "label"), json!(labels), "{samples}");
            let got: Vec<[f32; 2]> = serde_json::from_value(column(&lines, "scores")).unwrap();
            assert!(
                got.as_flattened().iter().zip(&scores).all(|(got, wanted)| (got - wanted).abs() < 1e-5),
                "{samples}"
            );
        }
    }
}

#[test]
fn an_example_has_its_own_outputs_even_if_the_model_mixes_a_batch() {
    let sandbox = served();
    // The signature sums the lengths along the batch, which only the second batch shows.
    sandbox.write("words.jsonl", ["", "a", "bb", "ccc"].map(|word| format!("{word:?}\n")).concat());
    let lines = lines_of(&sandbox, "odd --signature running --samples words.jsonl --batch-size 2");
    assert_eq!(column(&lines, "letters"), json!([0, 1, 2, 3]));
}

#[test]
fn a_damaged_record_or_line_is_named_and_nothing_is_written() {
    let sandbox = served();
    let mut records = sandbox.read("reviews.tfrecord");
    sandbox.write("short.tfrecord", &records[..records.len() - 1]);
    let in_third = records.windows(3).position(|bytes| bytes == b"bad").unwrap();
    records[in_third] = b's';
    sandbox.write("changed.tfrecord", records);
    sandbox.write("broken.jsonl", format!("{}\n{{\"examples\": \n", reviews(&sandbox)[0]));
    sandbox.write("empty.jsonl", "\n");
    let run = |samples| sandbox.exits(2, &format!("tfinspect run model --samples {samples} -o out.jsonl"));
    assert_expected("damaged_samples", ["short.tfrecord", "changed.tfrecord", "broken.jsonl", "empty.jsonl"].map(run));
    assert!(!sandbox.path("out.jsonl").exists());
}

#[test]
fn random_examples_fit_the_schema_and_use_the_vocabulary() {
    let sandbox = served();
    sandbox.exits(0, "tfinspect run model --random --shape examples=20 --dump '*LookupTableFindV2' -o out.npz");
    let tensors = tfinspect::files::read_tensors(sandbox.path("out.npz")).unwrap();
    let mut ids = tensors["None_Lookup/LookupTableFindV2:0"].to_vec::<i64>().unwrap();
    ids.sort();
    ids.dedup();
    // An unknown word would have the id 6.
    assert_eq!(ids, [0, 1, 2, 3, 4, 5]);
}
