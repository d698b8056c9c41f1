//! The table of lowerings, with a file for each family of ops.

mod activation;
mod array;
mod audio;
mod batching;
mod call_module;
mod common;
mod complex_math;
mod composites;
mod control;
mod convolution;
mod counting;
mod crosses;
mod cudnn;
mod decoding;
mod diagonal;
mod distributions;
mod einsum;
mod encoded;
mod entries;
mod examples;
mod extensions;
mod fake_quant;
mod fused;
mod gather;
mod gradients;
mod host_call;
mod host_tables;
mod image;
mod input_shapes;
mod linalg;
mod lists;
mod math;
mod matmul;
mod normalization;
mod optimizers;
mod own_gradients;
mod pooling;
mod precision;
mod quantize;
mod ragged;
mod random;
mod rearrange;
mod recurrent;
mod reduce;
mod resample;
mod resize;
mod rule;
mod sample;
mod segment;
mod select;
mod serialized;
mod sets;
mod signal;
mod slice;
mod sparse;
mod special;
mod spectral;
mod stacks;
mod state;
mod strict;
mod strings;
mod suppression;
mod tables;
mod uniform_quant;
mod window;
mod xla;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use composites::as_composite;
pub use gradients::rule_for_items;
pub use input_shapes::require_input_shapes;
pub use own_gradients::{assigned_variables, pass_gradients_over_assignments, with_tensorflows_gradient};
pub use rule::{Body, Rule};

use super::context::Context;
use crate::tf::{DataType, Node};

/// A heading of the manual, and the files of rules under it.
pub type Family = (&'static str, &'static [&'static [Rule]]);

pub const FAMILIES: &[Family] = &[
    ("Math", &[math::RULES, complex_math::RULES, special::RULES]),
    ("Arrays", &[array::RULES, slice::RULES, rearrange::RULES, gather::RULES]),
    ("Reductions and segments", &[reduce::RULES, segment::RULES, counting::RULES]),
    ("Shapes that depend on values", &[select::RULES, suppression::RULES, decoding::RULES]),
    (
        "Neural networks",
        &[activation::RULES, convolution::RULES, pooling::RULES, normalization::RULES, recurrent::RULES, cudnn::RULES],
    ),
    ("Fused by TensorFlow's optimisers", &[fused::RULES]),
    ("Images", &[image::RULES, resize::RULES, resample::RULES, sample::RULES]),
    ("Linear algebra", &[matmul::RULES, einsum::RULES, diagonal::RULES, linalg::RULES, spectral::RULES]),
    ("Fourier transforms and audio", &[signal::RULES, audio::RULES]),
    ("Random numbers", &[random::RULES, distributions::RULES]),
    ("Quantization", &[fake_quant::RULES, quantize::RULES, uniform_quant::RULES]),
    ("XLA", &[xla::RULES, call_module::RULES]),
    ("Control flow", &[control::RULES, batching::RULES]),
    ("Tensor lists and arrays", &[lists::RULES, stacks::RULES]),
    ("Gradients", &[gradients::RULES]),
    ("Sparse and ragged tensors, and sets", &[sparse::RULES, ragged::RULES, sets::RULES]),
    ("Lookup tables", &[tables::RULES]),
    ("Variables", &[state::RULES, optimizers::RULES]),
];

/// The ops that run here and do not convert. Where an op is in both tables, a run takes this one.
pub const HOST_FAMILIES: &[Family] = &[
    ("Strings", &[strings::RULES]),
    ("tf.Example", &[examples::RULES]),
    ("Encoded data, images and sound", &[encoded::RULES]),
    ("Serialized tensors", &[serialized::RULES]),
    ("Crosses", &[crosses::RULES]),
    ("Lookup tables of every kind", &[host_tables::RULES]),
];

fn by_name(families: &[Family]) -> FxHashMap<&'static str, &'static Rule> {
    let rules = families.iter().flat_map(|family| family.1.iter().copied().flatten());
    rules.flat_map(|rule| rule.ops.split_whitespace().map(move |op| (op, rule))).collect()
}

pub fn built_in(op: &str) -> Option<&'static Rule> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Rule>> = LazyLock::new(|| by_name(FAMILIES));
    BY_NAME.get(op).copied()
}

pub fn on_host(op: &str) -> Option<&'static Rule> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Rule>> = LazyLock::new(|| by_name(HOST_FAMILIES));
    BY_NAME.get(op).copied()
}

pub fn rule_for(context: &Context, node: &Node) -> Option<&'static Rule> {
    if context.model.has_function(&node.op) {
        return Some(&control::DIRECT_CALL);
    }
    extensions::from_library(context, node)
        .or_else(|| {
            on_host(&node.op)
                .filter(|rule| context.options.runs_here() && (!rule.is_only_for_strings || has_string_type(node)))
        })
        .or_else(|| built_in(&node.op).filter(|rule| !(rule.is_only_for_numbers && has_string_type(node))))
        .or_else(|| extensions::as_custom_call(context.options.extensions, node))
}

fn has_string_type(node: &Node) -> bool {
    node.attrs.keys().any(|name| node.data_type(name).is_ok_and(|data_type| data_type == DataType::STRING))
}
