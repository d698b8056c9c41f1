//! What a row of the op table says, and the check that an op has that form.

use super::op_attrs::{ACCURACY, Absent, AttrSpec};
use super::{Op, TensorType};
use crate::error::Result;
use crate::tensor::Class;

/// The major and minor number of an opset version.
pub type Opset = (u32, u32);

/// The first opset with a compatibility guarantee.
pub const FIRST: Opset = (0, 9);

/// The opset that introduced the comparison type `WEAKORDER`.
pub const WEAK_ORDER: Opset = (1, 22);

/// Sets of element types, as bits.
pub mod element {
    pub const BOOL: u8 = 1;
    pub const SIGNED: u8 = 2;
    pub const UNSIGNED: u8 = 4;
    pub const FLOAT: u8 = 8;
    pub const COMPLEX: u8 = 16;
    /// Quantized per tensor.
    pub const QUANTIZED: u8 = 32;
    pub const PER_AXIS: u8 = 64;
    pub const INTEGER: u8 = SIGNED | UNSIGNED;
    pub const INEXACT: u8 = FLOAT | COMPLEX | QUANTIZED;
    pub const ANY: u8 = BOOL | INTEGER | INEXACT;
}

impl TensorType {
    /// Whether the element type is in a set of [`element`] bits.
    pub fn is_in(&self, set: u8) -> bool {
        let bit = match (&self.quantization, self.dtype.class()) {
            (Some(quantization), _) if quantization.axis.is_some() => element::PER_AXIS,
            (Some(_), _) => element::QUANTIZED,
            (None, Class::Bool) => element::BOOL,
            (None, Class::Signed) => element::SIGNED,
            (None, Class::Unsigned) => element::UNSIGNED,
            (None, Class::Float) => element::FLOAT,
            (None, Class::Complex) => element::COMPLEX,
        };
        bit & set != 0
    }
}

/// How an op's readable form gives its types. Each short form may be replaced by `(operands) -> results`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// There is no readable form.
    Generic,
    Functional,
    /// One type for all operands and the result.
    Same,
    ResultOnly,
    OperandsOnly,
    /// One type for each operand and its result.
    Pairwise,
    /// The predicate's type, then the result's.
    Predicated,
    /// The complex result's type.
    ComplexParts,
    /// The resulting tuple's type.
    TupleParts,
}

#[derive(Clone, Copy, Debug)]
pub struct OpSpec {
    /// The number of operands; for a variadic op, the least.
    pub operands: usize,
    pub is_variadic: bool,
    /// `None` for any number.
    pub results: Option<usize>,
    /// `None` for any number.
    pub regions: Option<usize>,
    /// For an element-wise op, the [`element`] types that its operands may have.
    pub elementwise: Option<u8>,
    pub attrs: &'static [AttrSpec],
    pub syntax: Syntax,
    /// The opset that introduced each VHLO version of the op, from `_v1` on.
    pub versions: &'static [Opset],
}

pub const fn fixed(operands: usize) -> OpSpec {
    OpSpec {
        operands,
        is_variadic: false,
        results: Some(1),
        regions: Some(0),
        elementwise: None,
        attrs: &[],
        syntax: Syntax::Generic,
        versions: &[FIRST],
    }
}

pub const fn variadic(least: usize) -> OpSpec {
    OpSpec { is_variadic: true, ..fixed(least) }
}

/// An op written as operands, keyword clauses and a function type.
pub const fn plain(operands: usize) -> OpSpec {
    fixed(operands).syntax(Syntax::Functional)
}

pub const fn check(operands: usize) -> OpSpec {
    fixed(operands).results(0).syntax(Syntax::OperandsOnly)
}

pub const fn unary(elements: u8) -> OpSpec {
    OpSpec { elementwise: Some(elements), ..fixed(1).syntax(Syntax::Same) }
}

pub const fn binary(elements: u8) -> OpSpec {
    OpSpec { operands: 2, ..unary(elements) }
}

pub const fn ternary(elements: u8) -> OpSpec {
    OpSpec { operands: 3, ..unary(elements) }
}

/// A function whose second version gained `result_accuracy`.
pub const fn approximate(versions: &'static [Opset]) -> OpSpec {
    unary(element::INEXACT).attrs(&[ACCURACY]).versions(versions)
}

impl OpSpec {
    pub const fn results(self, count: usize) -> Self {
        Self { results: Some(count), ..self }
    }

    pub const fn any_results(self) -> Self {
        Self { results: None, ..self }
    }

    pub const fn regions(self, count: usize) -> Self {
        Self { regions: Some(count), ..self }
    }

    pub const fn any_regions(self) -> Self {
        Self { regions: None, ..self }
    }

    pub const fn attrs(self, attrs: &'static [AttrSpec]) -> Self {
        Self { attrs, ..self }
    }

    pub const fn syntax(self, syntax: Syntax) -> Self {
        Self { syntax, ..self }
    }

    pub const fn versions(self, versions: &'static [Opset]) -> Self {
        Self { versions, ..self }
    }

    pub fn attr(&self, name: &str) -> Option<&'static AttrSpec> {
        self.attrs.iter().find(|attr| attr.name == name)
    }

    /// Checks the numbers of operands and regions, and the presence and kinds of attributes.
    pub fn check_form(&self, op: &Op) -> Result<()> {
        let wanted = self.operands;
        let found = op.operands.len();
        let least = if self.is_variadic { "at least " } else { "" };
        ensure!(found == wanted || self.is_variadic && found > wanted, "takes {least}{wanted} operands, not {found}");
        if let Some(wanted) = self.regions {
            ensure!(op.regions.len() == wanted, "takes {wanted} regions, not {}", op.regions.len());
        }
        for AttrSpec { name, kind, absent, .. } in self.attrs {
            match op.attrs.get(name) {
                Some(value) => ensure!(kind.admits(value), "attribute `{name}` must be {}", kind.description()),
                None => ensure!(*absent != Absent::Required, "attribute `{name}` is missing"),
            }
        }
        Ok(())
    }
}
