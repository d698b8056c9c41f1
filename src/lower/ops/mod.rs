//! The table of lowerings, with a file for each family of ops.

mod activation;
mod array;
mod audio;
mod batching;
mod call_module;
mod complex_math;
mod composites;
mod control;
mod convolution;
mod counting;
mod cudnn;
mod decoding;
mod diagonal;
mod dismissed;
mod distributions;
mod einsum;
mod entries;
mod extensions;
mod fake_quant;
mod fused;
mod gather;

mod gradients;
mod image;
mod input_shapes;
mod linalg;
mod lists;
mod math;
mod matmul;
mod normalization;
mod optimizers;
mod pooling;
mod quantize;
mod ragged;
mod random;
mod rearrange;
mod recurrent;
mod reduce;
mod resample;
mod resize;
mod sample;
mod segment;
mod select;
mod sets;
mod signal;
mod slice;
mod sparse;
mod special;
mod spectral;
mod stacks;
mod state;
mod strict;
mod suppression;
mod tables;
mod uniform_quant;
mod window;
mod xla;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use dismissed::is_dismissed;
pub use gradients::rule_for_items;
pub use input_shapes::require_input_shapes;

use super::item::Item;
use super::site::Site;
use super::walk::Walker;
use crate::error::Result;
use crate::ir::builder::Expr;
use crate::tf::{DataType, Node};

/// What the files of this folder all use.
mod common {
    pub(super) use super::{Rule, flow, items, many, one};
    pub use crate::error::Result;
    pub use crate::ir::Dim;
    pub use crate::ir::builder::{Expr, Reducer};
    pub use crate::lower::site::Site;
    pub use crate::tensor::DType;
}

#[derive(Clone, Copy)]
pub enum Body {
    One(fn(Site) -> Result<Expr>),
    Many(fn(Site) -> Result<Vec<Expr>>),
    /// Takes or gives handles and lists.
    Items(fn(Site) -> Result<Vec<Item>>),
    /// Also runs on blocked inputs, which it passes on.
    Flow(fn(Site) -> Result<Vec<Item>>),
}

pub struct Rule {
    /// The op types, separated by spaces.
    pub ops: &'static str,
    pub body: Body,
    /// How many of the first inputs are variables that the op assigns, or hands on by reference.
    pub written_inputs: usize,
    /// Whether the op is defined by the model or the user, so that its attributes are not the rule's to read.
    pub takes_any_attributes: bool,
    /// Whether the op counts as having no lowering if it works on strings, so that a refusal names it.
    pub is_only_for_numbers: bool,
    /// What the lowering refuses or does differently, for the manual.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the manual"))]
    pub limits: &'static str,
}

const fn rule(ops: &'static str, body: Body) -> Rule {
    Rule { ops, body, written_inputs: 0, takes_any_attributes: false, is_only_for_numbers: false, limits: "" }
}

const fn one(ops: &'static str, lower: fn(Site) -> Result<Expr>) -> Rule {
    rule(ops, Body::One(lower))
}

const fn many(ops: &'static str, lower: fn(Site) -> Result<Vec<Expr>>) -> Rule {
    rule(ops, Body::Many(lower))
}

const fn items(ops: &'static str, lower: fn(Site) -> Result<Vec<Item>>) -> Rule {
    rule(ops, Body::Items(lower))
}

const fn flow(ops: &'static str, lower: fn(Site) -> Result<Vec<Item>>) -> Rule {
    rule(ops, Body::Flow(lower))
}

impl Rule {
    const fn writes(self, written_inputs: usize) -> Self {
        Self { written_inputs, ..self }
    }

    const fn with_any_attributes(self) -> Self {
        Self { takes_any_attributes: true, ..self }
    }

    const fn only_for_numbers(self) -> Self {
        Self { is_only_for_numbers: true, ..self }
    }

    const fn limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }
}

impl Body {
    pub fn lower(self, site: Site) -> Result<Vec<Item>> {
        match self {
            Self::One(lower) => Ok(tensors([lower(site)?])),
            Self::Many(lower) => Ok(tensors(lower(site)?)),
            Self::Items(lower) | Self::Flow(lower) => lower(site),
        }
    }
}

fn tensors<'a>(exprs: impl IntoIterator<Item = Expr<'a>>) -> Vec<Item> {
    exprs.into_iter().map(|expr| Item::Tensor(expr.value)).collect()
}

pub const FAMILIES: &[(&str, &[&[Rule]])] = &[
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

static BY_NAME: LazyLock<FxHashMap<&str, &Rule>> = LazyLock::new(|| {
    let rules = FAMILIES.iter().flat_map(|family| family.1.iter().copied().flatten());
    rules.flat_map(|rule| rule.ops.split_whitespace().map(move |op| (op, rule))).collect()
});

pub fn built_in(op: &str) -> Option<&'static Rule> {
    BY_NAME.get(op).copied()
}

pub fn rule_for(walker: &Walker, node: &Node) -> Option<&'static Rule> {
    if walker.model.has_function(&node.op) {
        return Some(&control::DIRECT_CALL);
    }
    extensions::from_library(walker, node)
        .or_else(|| built_in(&node.op).filter(|rule| !(rule.is_only_for_numbers && has_string_type(node))))
        .or_else(|| extensions::as_custom_call(walker, node))
}

fn has_string_type(node: &Node) -> bool {
    node.attrs.keys().any(|name| node.data_type(name).is_ok_and(|data_type| data_type == DataType::STRING))
}
