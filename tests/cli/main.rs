//! The two programs, run on the fixtures as a user would run them.
//!
//! What they print is held by the files in `transcripts/`. The other modules have the tests that compute: they build
//! large graphs, change a file's bytes, or hold numbers against arithmetic and the outputs of TensorFlow and JAX.

mod harness;

mod audit;
mod blind_spots;
mod convert;
mod damage;
mod debug;
mod dialect;
mod diff;
mod draws;
mod files;
mod forms;
mod gate;
mod gradients;
mod hand_on;
mod inspect;
mod jax;
mod layers;
mod limits;
mod loading;
mod ops;
mod programs;
mod quantize;
mod run;
mod safety;
mod samples;
mod state;
mod transcripts;

/// Each fixture that has recorded outputs at two sizes, and its model.
const RECORDED: [(&str, &str); 6] = [
    ("models/keras_mlp", "model"),
    ("models/keras_cnn", "model"),
    ("models/jax_mlp", "model"),
    ("models/tf1_partitioned", "model"),
    ("models/frozen_graph", "model.pb"),
    ("models/frozen_graph", "model.pbtxt"),
];
