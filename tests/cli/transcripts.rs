//! A test for each file in `transcripts/`, so that `cargo test transcripts::diff` runs one.

use crate::harness::transcript;

macro_rules! transcripts {
    ($($name:ident),* $(,)?) => {
        $(#[test]
        fn $name() {
            transcript::check(stringify!($name));
        })*

        #[test]
        fn every_file_is_listed() {
            assert_eq!(transcript::names(), [$(stringify!($name)),*]);
        }
    };
}

transcripts! {
    attributes,
    audit,
    bad_programs,
    call_module,
    check,
    composition,
    convert,
    cost,
    custom_ops,
    debug,
    dialect,
    dialect_errors,
    diff,
    gate,
    gradients,
    graph,
    json_errors,
    layers,
    loading,
    opening,
    ops,
    overwriting,
    quantize,
    run,
    serving,
    signatures,
    sizes,
    snapshot,
    summary,
    sweep,
    usage,
    variables,
    verify,
}
