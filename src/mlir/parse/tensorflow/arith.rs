//! The readable forms of the `arith` dialect, and of `tensor.cast`.

use super::attrs::type_of_constant;
use super::types;
use crate::error::Result;
use crate::ir::{Attr, Op, TensorType, Type};
use crate::mlir::parse::Parser;
use crate::tensor::DType;

/// In the order of the numbers that the generic form has for them.
const FLOAT_PREDICATES: &str = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true";
const INTEGER_PREDICATES: &str = "eq ne slt sle sgt sge ult ule ugt uge";

/// The name of the predicate of an `arith.cmpf` or an `arith.cmpi`.
pub fn predicate_of(op: &Op) -> Option<&'static str> {
    let predicates = if op.name() == "arith.cmpf" { FLOAT_PREDICATES } else { INTEGER_PREDICATES };
    predicates.split(' ').nth(usize::try_from(op.attrs.int("predicate")?).ok()?)
}

impl Parser<'_> {
    /// Gives the result's type.
    pub(super) fn arith_op(&mut self, name: &str, op: &mut Op) -> Result<Vec<Type>> {
        match name {
            "arith.constant" => return self.arith_constant(op),
            "arith.cmpf" => self.predicate(FLOAT_PREDICATES, op)?,
            "arith.cmpi" => self.predicate(INTEGER_PREDICATES, op)?,
            _ => {}
        }
        self.operands_into(op)?;
        for (keyword, attribute) in [("fastmath", "fastmath"), ("overflow", "overflowFlags")] {
            if self.eat_word(keyword) {
                op.attrs.set(attribute, Attr::Opaque(self.with_parameters(&format!("#arith.{keyword}"))?));
            }
        }
        self.dict_into(&mut op.attrs)?;
        self.expect(":")?;
        let first = self.ty()?;
        // A conversion names its result's type after `to`, and a `select` after that of its condition.
        let last = if self.eat_word("to") || self.eat(",") { self.ty()? } else { first };
        Ok(vec![if name.starts_with("arith.cmp") { booleans_like(last)? } else { last }])
    }

    fn arith_constant(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        self.dict_into(&mut op.attrs)?;
        let value = self.attr()?;
        let ty = match &value {
            Attr::Dense(elements) => elements.ty.clone().into(),
            Attr::Bool(_) => Type::Scalar(DType::Bool),
            Attr::Int(_, dtype) | Attr::Float(_, dtype) => Type::Scalar(*dtype),
            Attr::Opaque(text) if let Some(ty) = type_of_constant(text) => types::parse(ty)?,
            _ => bail!(Invalid, "a constant must be a number or a dense tensor"),
        };
        op.attrs.set("value", value);
        Ok(vec![ty])
    }

    fn predicate(&mut self, predicates: &str, op: &mut Op) -> Result<()> {
        let start = self.pos;
        let written = self.name()?;
        let Some(number) = predicates.split(' ').position(|predicate| predicate == written) else {
            self.pos = start;
            return self.expected(&format!("one of {predicates}"));
        };
        op.attrs.set("predicate", number);
        self.expect(",")
    }
}

fn booleans_like(ty: Type) -> Result<Type> {
    Ok(match ty {
        Type::Scalar(_) => Type::Scalar(DType::Bool),
        Type::Unranked(_) => Type::Unranked(TensorType::new(DType::Bool, [])),
        other => other.tensor()?.with_dtype(DType::Bool).into(),
    })
}
