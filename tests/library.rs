//! The library, used as another crate would use it. Expected values are TensorFlow's recorded outputs, or arithmetic.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use tfinspect::report::{Category, Verdict};
use tfinspect::*;

fn fixture(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("fixtures/models").join(path)
}

fn open(path: &str) -> Model {
    Model::open(fixture(path)).unwrap()
}

fn tensors(path: &str) -> BTreeMap<String, Tensor> {
    files::read_tensors(fixture(path)).unwrap()
}

#[track_caller]
fn assert_close(got: &BTreeMap<String, Tensor>, wanted: &BTreeMap<String, Tensor>) {
    assert_eq!(got.keys().collect::<Vec<_>>(), wanted.keys().collect::<Vec<_>>());
    for (got, wanted) in got.values().zip(wanted.values()) {
        assert_eq!(got.shape(), wanted.shape());
        for (got, wanted) in got.to_vec::<f32>().unwrap().into_iter().zip(wanted.to_vec::<f32>().unwrap()) {
            assert!((got - wanted).abs() <= 1e-5 + 1e-4 * wanted.abs(), "{got} is not {wanted}");
        }
    }
}

/// A session of the MLP, and how often it has imported the model.
fn counting_imports(most_plans: usize) -> (Session, impl Fn() -> usize) {
    let imports = Arc::new(AtomicUsize::new(0));
    let counted = imports.clone();
    let mut options = SessionOptions::default();
    options.most_plans = most_plans;
    options.watcher = Watcher::new(move |progress| {
        counted.fetch_add(usize::from(progress == Progress::Importing), Ordering::Relaxed);
    });
    (open("keras_mlp/model").session(&Selection::new(), &options).unwrap(), move || imports.load(Ordering::Relaxed))
}

fn features(rows: usize, columns: usize) -> [(&'static str, Tensor); 1] {
    [("features", Tensor::from_slice([rows, columns], &vec![0.5f32; rows * columns]).unwrap())]
}

/// The toolbox's `count` adds the sum of its input to a variable that starts at 10.
fn counter(keep_variables: bool) -> Session {
    let mut options = SessionOptions::default();
    options.keep_variables = keep_variables;
    open("toolbox/model").session(&Selection::new().signature("count"), &options).unwrap()
}

fn count(session: &Session, values: &[f32]) -> f32 {
    let outputs = session.run([("x", Tensor::from_slice([values.len()], values).unwrap())]).unwrap();
    outputs["total"].to_vec::<f32>().unwrap()[0]
}

#[test]
fn one_session_serves_two_shapes_from_several_threads_on_both_engines() {
    for name in ["keras_mlp", "keras_cnn", "jax_mlp"] {
        let recorded =
            [0, 1].map(|case| ["inputs", "outputs"].map(|side| tensors(&format!("{name}/{side}-{case}.npz"))));
        for engine in [Engine::Fast, Engine::Reference] {
            let mut options = SessionOptions::default();
            options.engine = engine;
            let session = open(&format!("{name}/model")).session(&Selection::new(), &options).unwrap();
            let serve = || {
                for [inputs, outputs] in recorded.iter().cycle().take(6) {
                    assert_close(&session.run(inputs.clone()).unwrap(), outputs);
                }
            };
            thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(serve))));
        }
    }
}

#[test]
fn each_shape_is_prepared_once_however_many_threads_bring_it() {
    let (session, imports) = counting_imports(16);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| [1, 2, 1, 2].map(|rows| session.run(features(rows, 12)).unwrap()));
        }
    });
    assert_eq!(imports(), 2);
}

#[test]
fn the_plan_that_was_used_longest_ago_makes_room_and_a_refused_shape_takes_none() {
    let (session, imports) = counting_imports(2);
    for rows in [1, 2, 1, 3, 1, 3] {
        session.run(features(rows, 12)).unwrap();
    }
    assert_eq!(imports(), 3);
    assert_eq!(session.run(features(1, 11)).unwrap_err().kind(), ErrorKind::Usage);
    let before = imports();
    for rows in [1, 3] {
        session.run(features(rows, 12)).unwrap();
    }
    assert_eq!(imports(), before);
    session.run(features(2, 12)).unwrap();
    assert_eq!(imports(), before + 1);
}

#[test]
fn a_repeated_call_stays_on_the_callers_thread() {
    let steps = Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = steps.clone();
    let mut options = SessionOptions::default();
    options.watcher = Watcher::new(move |_| seen.lock().unwrap().push(thread::current().id()));
    let session = open("keras_mlp/model").session(&Selection::new(), &options).unwrap();
    session.run(features(1, 12)).unwrap();
    steps.lock().unwrap().clear();
    session.run(features(1, 12)).unwrap();
    let steps = steps.lock().unwrap();
    assert!(!steps.is_empty() && steps.iter().all(|id| *id == thread::current().id()));
}

#[test]
fn variables_keep_their_values_only_if_asked() {
    let forgetful = counter(false);
    assert_eq!([count(&forgetful, &[1.0, 2.0]), count(&forgetful, &[1.0, 2.0])], [13.0, 13.0]);
    assert!(forgetful.notes()[0].is_warning && forgetful.variables().is_empty());

    let session = counter(true);
    assert_eq!(
        [count(&session, &[1.0, 2.0]), count(&session, &[4.0]), count(&session, &[1.0, 2.0])],
        [13.0, 17.0, 20.0]
    );
    assert_eq!(session.variables()["total"].to_vec::<f32>().unwrap(), [20.0]);
    assert_eq!(session.notes(), []);
    session.reset_variables();
    assert_eq!(count(&session, &[1.0]), 11.0);
}

#[test]
fn a_mutable_table_keeps_its_entries_only_if_asked() {
    // Each call adds 1 to the count of each word, and that of "a" starts at 10.
    for (keep_variables, wanted) in [(false, [11, 1]), (true, [12, 2])] {
        let mut options = SessionOptions::default();
        options.keep_variables = keep_variables;
        let session = open("served/odd").session(&Selection::new().signature("count"), &options).unwrap();
        let call = || session.run([("words", Tensor::from_strings([2], ["a", "new"]).unwrap())]).unwrap();
        call();
        assert_eq!(call()["counts"].to_vec::<i64>().unwrap(), wanted);
    }
}

#[test]
fn no_update_is_lost_and_nothing_deadlocks_when_every_worker_of_a_rayon_pool_calls() {
    let session = counter(true);
    let mut totals: Vec<f32> = (0..200).into_par_iter().map(|_| count(&session, &[1.0])).collect();
    totals.sort_by(f32::total_cmp);
    assert_eq!(totals, (11..=210u8).map(f32::from).collect::<Vec<_>>());
    let valid = (0..8).into_par_iter().filter(|_| open("keras_cnn/model").check().unwrap().valid);
    assert_eq!(valid.count(), 8);
}

#[test]
fn threads_can_be_limited() {
    assert_eq!(with_threads(std::num::NonZero::new(3), rayon::current_num_threads).unwrap(), 3);
}

#[test]
fn taps_give_tensorflows_intermediates() {
    let mut options = SessionOptions::default();
    options.taps = vec!["*pooled".into()];
    let session = open("toolbox/model").session(&Selection::new(), &options).unwrap();
    let mut got = session.run(tensors("toolbox/inputs.npz")).unwrap();
    got.remove("scores").unwrap();
    let mut wanted = tensors("toolbox/intermediates.npz");
    wanted.retain(|name, _| name.ends_with("pooled:0"));
    assert_eq!(wanted.len(), 1);
    assert_close(&got, &wanted);
}

#[test]
fn an_export_is_kept_only_if_it_gives_the_expected_tensors() {
    let folder = tempfile::tempdir().unwrap();
    let destination = folder.path().join("mlp.mlirbc");
    let export = |expected: BTreeMap<String, Tensor>| {
        let mut verify = VerifyOptions::default();
        verify.recordings.push(Recording::new(fixture("keras_mlp/inputs-0.npz"), Values::tensors(expected)));
        let mut options = ExportOptions::default();
        options.format = Format::Bytecode;
        options.verify = Some(verify);
        let export = open("keras_mlp/model").export(&Selection::new(), &destination, &options).unwrap();
        (export.verification.unwrap().verdict(), export.is_written, destination.exists())
    };
    let wrong = [("output_0".to_owned(), Tensor::from_slice([2, 5], &[7.0f32; 10]).unwrap())];
    assert_eq!(export(wrong.into()), (Verdict::Refuted, false, false));
    assert_eq!(export(tensors("keras_mlp/outputs-0.npz")), (Verdict::Verified, true, true));
    let outputs = Model::open(&destination).unwrap().run(&Selection::new(), tensors("keras_mlp/inputs-1.npz"));
    assert_close(&outputs.unwrap(), &tensors("keras_mlp/outputs-1.npz"));
}

#[test]
fn a_verification_that_runs_out_of_patience_says_so() {
    // The output is empty up to 6 elements, so only the larger sizes show anything.
    const GRAPH: &str = r#"
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
               attr { key: "shape" value { shape { dim { size: -1 } } } } }
        node { name: "six" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
               attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 6 } } } }
        node { name: "one" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
               attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 1 } } } }
        node { name: "y" op: "StridedSlice" input: ["x", "six", "six", "one"] attr { key: "end_mask" value { i: 1 } }
               attr { key: "T" value { type: DT_FLOAT } } attr { key: "Index" value { type: DT_INT32 } } }"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("g.pbtxt"), GRAPH).unwrap();
    let model = Model::open(folder.path().join("g.pbtxt")).unwrap();
    let verified_within = |patience| {
        let mut options = ExportOptions::default();
        options.verify.insert(VerifyOptions::default()).patience = patience;
        model.export(&Selection::new(), folder.path().join("g.mlir"), &options).unwrap().verification.unwrap()
    };
    let hasty = verified_within(Duration::ZERO);
    assert_eq!(hasty.verdict(), Verdict::Inconclusive);
    assert_eq!(hasty.evidence[0].remarks, ["larger sizes were not tried, as these took over 0ns"]);
    assert_eq!(verified_within(Duration::MAX).verdict(), Verdict::Verified);
}

#[test]
fn a_module_with_explicit_state_comes_with_its_first_values() {
    let mut options = ConvertOptions::default();
    options.explicit_state = true;
    let module = open("toolbox/model").convert_with(&Selection::new().signature("count"), &options).unwrap();
    assert_eq!(module.first_state()["state/total"].to_vec::<f32>().unwrap(), [10.0]);
}

#[test]
fn a_model_is_compared_with_a_snapshot_under_a_policy() {
    let folder = tempfile::tempdir().unwrap();
    let snapshot = folder.path().join("keras.yaml");
    std::fs::write(&snapshot, open("loading/keras").snapshot().unwrap()).unwrap();
    let older = DiffSide::open(&snapshot, None).unwrap();
    let retrained = DiffSide::from(&open("loading/keras_retrained"));
    let mut options = DiffOptions::default();
    let diff = compare(&older, &retrained, &options).unwrap();
    assert_eq!((diff.changed, diff.failed), (vec![Category::Weights], true));
    options.policy.fail_on = vec![FailOn::Breaking, FailOn::Graph];
    assert!(!compare(&older, &retrained, &options).unwrap().failed);
}

#[test]
fn an_error_has_its_file_and_place_as_data() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.mlir");
    std::fs::write(&path, "func.func @main() {\n  ?\n}").unwrap();
    let error = Model::open(&path).unwrap_err();
    assert_eq!(error.file(), Some(path.as_path()));
    assert!(matches!(error.place(), Some(Place::Line { line: 2, column: 3, .. })), "{error:?}");
}

#[test]
fn a_hint_has_the_numeric_core_as_data_and_names_no_flag() {
    let model = open("toolbox/strings");
    let Err(error) = model.convert(&Selection::new()) else { panic!("strings were converted") };
    assert!(!error.to_string().contains("--"), "{error}");
    let terms: Vec<_> = error.next_step().unwrap().terms().collect();
    let [.., (Term::Inputs, Some(inputs)), (Term::Outputs, Some(outputs))] = terms[..] else { panic!("{terms:?}") };
    model.convert(&Selection::new().inputs(inputs.split(',')).outputs(outputs.split(','))).unwrap();
}

#[test]
fn notes_reach_the_caller_even_when_the_work_fails() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("7")).unwrap();
    let graph = folder.path().join("7/saved_model.pb");
    let note = Note::from(format!("using version 7 of {}", folder.path().display()));
    std::fs::copy(fixture("keras_mlp/model/saved_model.pb"), &graph).unwrap();
    assert_eq!(Model::open(folder.path()).unwrap().notes(), std::slice::from_ref(&note));
    std::fs::write(&graph, [0xff; 16]).unwrap();
    assert_eq!(Model::open(folder.path()).unwrap_err().notes(), [note]);
}
