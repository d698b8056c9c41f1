//! The `arith` dialect, in TensorFlow's ops.

use super::body::Body;
use super::nodes::Operand;
use crate::error::Result;
use crate::ir::Op;
use crate::mlir::tensorflow::predicate_of;
use crate::tensor::DType;
use crate::tf::DataType;

/// The integers of `arith` have no sign. Each op says how it reads them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Float,
    Signed,
    Unsigned,
    /// The sign makes no difference, and an `i1` is a boolean.
    Bits,
}

/// What an op computes.
enum Formula {
    /// One of TensorFlow's ops.
    Op(&'static str),
    /// Whether any of these comparisons holds.
    Any(&'static [&'static str]),
    /// Whether none of them does. With a NaN, none does.
    None(&'static [&'static str]),
}

fn arithmetic(name: &str, operand: DType) -> Option<(Reading, &'static str)> {
    use Reading::*;
    Some(match name {
        "addf" => (Float, "AddV2"),
        "subf" => (Float, "Sub"),
        "mulf" => (Float, "Mul"),
        "divf" => (Float, "RealDiv"),
        "remf" => (Float, "TruncateMod"),
        "negf" => (Float, "Neg"),
        "maximumf" => (Float, "Maximum"),
        "minimumf" => (Float, "Minimum"),
        "extf" | "truncf" | "fptosi" => (Float, "Cast"),
        "addi" => (Signed, "AddV2"),
        "subi" => (Signed, "Sub"),
        "muli" => (Signed, "Mul"),
        "divsi" => (Signed, "TruncateDiv"),
        "floordivsi" => (Signed, "FloorDiv"),
        "remsi" => (Signed, "TruncateMod"),
        "maxsi" => (Signed, "Maximum"),
        "minsi" => (Signed, "Minimum"),
        "shli" => (Signed, "LeftShift"),
        "shrsi" => (Signed, "RightShift"),
        "extsi" | "trunci" | "sitofp" => (Signed, "Cast"),
        "extui" | "uitofp" if operand == DType::Bool => (Bits, "Cast"),
        "extui" | "uitofp" => (Unsigned, "Cast"),
        "divui" => (Unsigned, "TruncateDiv"),
        "remui" => (Unsigned, "TruncateMod"),
        "maxui" => (Unsigned, "Maximum"),
        "minui" => (Unsigned, "Minimum"),
        "shrui" => (Unsigned, "RightShift"),
        "andi" if operand == DType::Bool => (Bits, "LogicalAnd"),
        "ori" if operand == DType::Bool => (Bits, "LogicalOr"),
        "xori" if operand == DType::Bool => (Bits, "NotEqual"),
        "andi" => (Bits, "BitwiseAnd"),
        "ori" => (Bits, "BitwiseOr"),
        "xori" => (Bits, "BitwiseXor"),
        "select" => (Bits, "SelectV2"),
        "bitcast" => (Bits, "Bitcast"),
        _ => return None,
    })
}

fn integer_comparison(predicate: &str) -> Option<(Reading, Formula)> {
    let reading = if predicate.starts_with('u') { Reading::Unsigned } else { Reading::Signed };
    Some(match predicate {
        "eq" => (Reading::Bits, Formula::Op("Equal")),
        "ne" => (Reading::Bits, Formula::Op("NotEqual")),
        "slt" | "ult" => (reading, Formula::Op("Less")),
        "sle" | "ule" => (reading, Formula::Op("LessEqual")),
        "sgt" | "ugt" => (reading, Formula::Op("Greater")),
        "sge" | "uge" => (reading, Formula::Op("GreaterEqual")),
        _ => return None,
    })
}

/// A predicate that starts with `o` is false for a NaN, and one with `u` true.
fn float_comparison(predicate: &str) -> Option<Formula> {
    Some(match predicate {
        "oeq" => Formula::Op("Equal"),
        "ogt" => Formula::Op("Greater"),
        "oge" => Formula::Op("GreaterEqual"),
        "olt" => Formula::Op("Less"),
        "ole" => Formula::Op("LessEqual"),
        "one" => Formula::Any(&["Less", "Greater"]),
        "ord" => Formula::Any(&["LessEqual", "Greater"]),
        "ueq" => Formula::None(&["Less", "Greater"]),
        "ugt" => Formula::None(&["LessEqual"]),
        "uge" => Formula::None(&["Less"]),
        "ult" => Formula::None(&["GreaterEqual"]),
        "ule" => Formula::None(&["Greater"]),
        "une" => Formula::Op("NotEqual"),
        "uno" => Formula::None(&["LessEqual", "Greater"]),
        _ => return None,
    })
}

/// `None` where no op of TensorFlow's has the same result.
fn formula(op: &Op, operand: DType, result: DType) -> Option<(Reading, Formula)> {
    let (reading, formula) = match op.name().strip_prefix("arith.")? {
        "cmpi" => integer_comparison(predicate_of(op)?)?,
        "cmpf" => (Reading::Float, float_comparison(predicate_of(op)?)?),
        name => arithmetic(name, operand).map(|(reading, node_op)| (reading, Formula::Op(node_op)))?,
    };
    let fits = match reading {
        Reading::Float => operand.is_float(),
        Reading::Signed | Reading::Unsigned => operand.is_signed() && operand.is_integer(),
        Reading::Bits => true,
    };
    // TensorFlow's cast to a boolean compares with zero, and that to a narrow float rounds to float32 first.
    let rounds_twice = result.is_float() && result.bits() < 32 && operand.bits() >= 32 && operand != DType::F32;
    let casts_otherwise = matches!(formula, Formula::Op("Cast")) && (result == DType::Bool || rounds_twice);
    let has_own_rounding = op.attrs.get("roundingmode").is_some();
    (fits && !casts_otherwise && !has_own_rounding).then_some((reading, formula))
}

impl Body<'_, '_> {
    /// Adds the op's nodes. `false` if it is of another dialect, or TensorFlow has nothing that computes it.
    pub(super) fn arith_op(&mut self, op: &Op) -> Result<bool> {
        let mut inputs = self.operands(&op.operands)?;
        let (Some(last), [result]) = (inputs.last(), &self.types_of(&op.results)?[..]) else { return Ok(false) };
        let (Some(from), Some(to)) = (last.ty.data_type.storage(), result.data_type.storage()) else {
            return Ok(false);
        };
        let Some((reading, formula)) = formula(op, from, to) else { return Ok(false) };

        let mut computed_as = result.clone();
        if let (Reading::Unsigned, Some(unsigned)) = (reading, DType::integer(false, from.bits())) {
            let unsigned = DataType::of(unsigned)?;
            inputs = inputs.into_iter().map(|input| self.bitcast(op, input, unsigned)).collect::<Result<_>>()?;
            if from == to {
                computed_as = result.with_data_type(unsigned);
            }
        }
        let mut output = match formula {
            Formula::Op(node_op) => self.compute(op, node_op, &inputs, computed_as)?,
            Formula::Any(comparisons) => self.any_holds(op, comparisons, &inputs)?,
            Formula::None(comparisons) => {
                let any = self.any_holds(op, comparisons, &inputs)?;
                self.compute(op, "LogicalNot", &[any], computed_as)?
            }
        };
        if reading == Reading::Unsigned && from == to {
            output = self.bitcast(op, output, result.data_type)?;
        }
        self.forward(&op.results, vec![output]).map(|()| true)
    }

    fn bitcast(&mut self, op: &Op, input: Operand, to: DataType) -> Result<Operand> {
        let ty = input.ty.with_data_type(to);
        self.compute(op, "Bitcast", &[input], ty)
    }

    fn any_holds(&mut self, op: &Op, comparisons: &[&str], inputs: &[Operand]) -> Result<Operand> {
        let booleans = inputs[0].ty.with_data_type(DataType::of(DType::Bool)?);
        let mut any = self.compute(op, comparisons[0], inputs, booleans.clone())?;
        for comparison in &comparisons[1..] {
            let holds = self.compute(op, comparison, inputs, booleans.clone())?;
            any = self.compute(op, "LogicalOr", &[any, holds], booleans.clone())?;
        }
        Ok(any)
    }
}
