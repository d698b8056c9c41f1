//! The body of a sort or of an arg-max, if it only compares numbers and chooses between them.
//!
//! What such a body does follows from how its arguments are ordered among themselves and against zero, and from which
//! are NaN. So a few trials tell all about it, however a producer has spelled it.

use rustc_hash::FxHashMap;

use crate::ir::{Function, OpKind, Region, Value};
use crate::reference::{Cell, Codec, Rule};
use crate::tensor::DType;

const MOST_REGISTERS: usize = 48;

pub struct Formula {
    /// With the constants in place. The arguments come first.
    registers: [Cell; MOST_REGISTERS],
    instructions: Vec<Instruction>,
    results: Vec<usize>,
    /// A bit for each tensor whose elements the body looks at.
    pub compared: u64,
}

struct Instruction {
    rule: Rule,
    operands: [usize; 3],
    result: usize,
}

impl Formula {
    /// `tensor_of` says which operand of the op an argument is an element of.
    pub fn of(function: &Function, body: &Region, tensor_of: impl Fn(usize) -> usize) -> Option<Self> {
        use OpKind::*;
        if body.args.len() + body.ops.len() > MOST_REGISTERS {
            return None;
        }
        let dtype = |value: Value| {
            let ty = function.ty(value).as_tensor()?;
            (ty.rank() == 0 && ty.quantization.is_none()).then_some(ty.dtype)
        };
        let mut places: FxHashMap<Value, usize> = body.args.iter().copied().zip(0..).collect();
        // For each register, a bit for each tensor that it may hold an element of.
        let mut origins: Vec<u64> = (0..body.args.len()).map(|position| 1 << tensor_of(position)).collect();
        let registers = [Cell(0); MOST_REGISTERS];
        let mut formula = Self { registers, instructions: Vec::new(), results: Vec::new(), compared: 0 };
        for op in &body.ops {
            let ([value], result) = (&op.results[..], origins.len()) else { return None };
            let read: Vec<usize> = op.operands.iter().map(|value| places.get(value).copied()).collect::<Option<_>>()?;
            let origin = read.iter().fold(0, |all, &register| all | origins[register]);
            let is_logic = dtype(*value)? == DType::Bool && origin == 0;
            match op.kind {
                Constant => {
                    let data = &op.as_constant()?.data;
                    let cell = Codec::of(data.dtype()).load(data.as_bytes(), 0);
                    let is_special = data.dtype().is_float() && (cell.real().is_nan() || cell.real() == 0.0);
                    formula.registers[result] = (is_logic || is_special || cell.0 == 0).then_some(cell)?;
                }
                Compare if origin.count_ones() <= 1 => formula.compared |= origin,
                And | Or | Not | Xor if is_logic => {}
                Select if origins[read[0]] == 0 => {}
                _ => return None,
            }
            if let Some(&last) = op.operands.last() {
                let rule = Rule::of(op, dtype(last)?, dtype(*value)?)?;
                let operands = std::array::from_fn(|position| read.get(position).copied().unwrap_or(0));
                // A negation sets bits that a boolean does not have.
                let rule = if op.kind == Not { Rule::Cells(|x, _, _| (!x.is_true()).into()) } else { rule };
                formula.instructions.push(Instruction { rule, operands, result });
            }
            origins.push(if op.kind == Select { origin } else { 0 });
            places.insert(*value, result);
        }
        formula.results = body.results.iter().map(|value| places.get(value).copied()).collect::<Option<_>>()?;
        formula.compared |= if formula.results.len() == 1 { origins[formula.results[0]] } else { 0 };
        Some(formula)
    }

    /// The results for these first arguments.
    pub fn call<const RESULTS: usize>(&self, args: &[Cell]) -> [Cell; RESULTS] {
        let mut registers = self.registers;
        registers[..args.len()].copy_from_slice(args);
        for Instruction { rule, operands: [a, b, c], result } in &self.instructions {
            registers[*result] = rule.apply(registers[*a], registers[*b], registers[*c]);
        }
        std::array::from_fn(|position| registers[self.results[position]])
    }
}

/// Numbers of the type that stand in every order to one another and to zero. None is NaN.
pub fn trial_numbers(dtype: DType) -> Vec<Cell> {
    if dtype.is_float() {
        [-2.0, -1.0, -0.0, 0.0, 1.0, 2.0].map(Cell::from).to_vec()
    } else {
        (if dtype.is_signed() { -2 } else { 0 }..=2).map(Cell).collect()
    }
}
