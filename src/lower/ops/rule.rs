//! One row of the table of lowerings.

use crate::error::Result;
use crate::ir::builder::Expr;
use crate::lower::item::Item;
use crate::lower::site::Site;

#[derive(Clone, Copy)]
pub enum Body {
    One(fn(Site) -> Result<Expr>),
    Many(fn(Site) -> Result<Vec<Expr>>),
    /// Takes or gives handles and lists.
    Items(fn(Site) -> Result<Vec<Item>>),
    /// Also runs on blocked inputs, which it passes on.
    Relay(fn(Site) -> Result<Vec<Item>>),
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
    /// Whether the rule leaves numbers to another of the same op.
    pub is_only_for_strings: bool,
    /// What the lowering refuses or does differently, for the manual.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the manual"))]
    pub limits: &'static str,
}

const fn rule(ops: &'static str, body: Body) -> Rule {
    Rule {
        ops,
        body,
        written_inputs: 0,
        takes_any_attributes: false,
        is_only_for_numbers: false,
        is_only_for_strings: false,
        limits: "",
    }
}

pub const fn one(ops: &'static str, lower: fn(Site) -> Result<Expr>) -> Rule {
    rule(ops, Body::One(lower))
}

pub const fn many(ops: &'static str, lower: fn(Site) -> Result<Vec<Expr>>) -> Rule {
    rule(ops, Body::Many(lower))
}

pub const fn items(ops: &'static str, lower: fn(Site) -> Result<Vec<Item>>) -> Rule {
    rule(ops, Body::Items(lower))
}

pub const fn relay(ops: &'static str, lower: fn(Site) -> Result<Vec<Item>>) -> Rule {
    rule(ops, Body::Relay(lower))
}

impl Rule {
    pub const fn writes(self, written_inputs: usize) -> Self {
        Self { written_inputs, ..self }
    }

    pub const fn with_any_attributes(self) -> Self {
        Self { takes_any_attributes: true, ..self }
    }

    pub const fn only_for_numbers(self) -> Self {
        Self { is_only_for_numbers: true, ..self }
    }

    pub const fn only_for_strings(self) -> Self {
        Self { is_only_for_strings: true, ..self }
    }

    pub const fn limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }

    pub fn is_relay(&self) -> bool {
        matches!(self.body, Body::Relay(_))
    }

    pub fn is_for(&self, op: &str) -> bool {
        self.ops.split_whitespace().any(|own| own == op)
    }
}

impl Body {
    pub fn lower(self, site: Site) -> Result<Vec<Item>> {
        match self {
            Self::One(lower) => Ok(tensors([lower(site)?])),
            Self::Many(lower) => Ok(tensors(lower(site)?)),
            Self::Items(lower) | Self::Relay(lower) => lower(site),
        }
    }
}

pub fn tensors<'a>(exprs: impl IntoIterator<Item = Expr<'a>>) -> Vec<Item> {
    exprs.into_iter().map(Item::from).collect()
}
