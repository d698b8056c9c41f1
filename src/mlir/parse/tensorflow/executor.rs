//! The readable forms of the `tf_executor` dialect.

use super::{CONTROL_TYPE, TOKEN_TYPE};
use crate::error::Result;
use crate::ir::{Attr, Op, Region, TensorType, Type};
use crate::mlir::parse::Parser;
use crate::mlir::parse::custom::unknown_form;
use crate::tensor::DType;

fn control() -> Type {
    Type::Opaque(CONTROL_TYPE.into())
}

impl Parser<'_> {
    /// Gives the results' types.
    pub(super) fn executor_op(&mut self, mnemonic: &str, op: &mut Op) -> Result<Vec<Type>> {
        let results = match mnemonic {
            "graph" => self.graph(op)?,
            "island" => self.island(op)?,
            "Switch" => self.dataflow_op(op, |data| vec![data.clone(), data])?,
            "Merge" => self.dataflow_op(op, |data| vec![data, TensorType::new(DType::I32, []).into()])?,
            "Exit" | "LoopCond" => self.dataflow_op(op, |data| vec![data])?,
            "_SwitchN" | "SwitchN" => self.switch_among_many(op)?,
            "Enter" => self.enter(op)?,
            "NextIteration.Source" => self.dataflow_op(op, |data| vec![data, Type::Opaque(TOKEN_TYPE.into())])?,
            "NextIteration.Sink" => {
                op.operands = self.list("[]", Self::operand)?;
                self.dataflow_op(op, |_| Vec::new()).map(|_| Vec::new())?
            }
            "ControlTrigger" => self.operands_into(op).map(|()| vec![control()])?,
            _ => return Err(unknown_form(op.name())),
        };
        self.dict_into(&mut op.attrs)?;
        Ok(results)
    }

    fn graph(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        let body = self.region(Vec::new(), false)?;
        let mut fetched = self.types_of(&body.results)?;
        fetched.retain(|ty| *ty != control());
        op.regions.push(body);
        Ok(fetched)
    }

    fn island(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        if self.peek() == b'(' {
            op.operands = self.list("()", Self::operand)?;
        }
        let body = if self.eat_word("wraps") {
            let wrapped = self.nested(Self::op)?;
            Region { args: Vec::new(), results: wrapped.results.clone(), ops: vec![wrapped] }
        } else {
            self.region(Vec::new(), false)?
        };
        let mut results = self.types_of(&body.results)?;
        results.push(control());
        op.regions.push(body);
        Ok(results)
    }

    /// `operands : type`, where the type is a function's or else that of the data, from which `outputs` follow.
    fn dataflow_op(&mut self, op: &mut Op, outputs: impl FnOnce(Type) -> Vec<Type>) -> Result<Vec<Type>> {
        self.operands_into(op)?;
        self.expect(":")?;
        Ok(match self.ty()? {
            Type::Function(_, results) => results,
            data => outputs(data).into_iter().chain([control()]).collect(),
        })
    }

    /// `%data, %index of COUNT (controls) : type`
    fn switch_among_many(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        op.foreign_name = Some("tf_executor._SwitchN".into());
        self.operands_into(op)?;
        self.expect_word("of")?;
        let count: usize = self.integer()?;
        self.budget.spend(count)?;
        if self.peek() == b'(' {
            op.operands.extend(self.list("()", Self::operand)?);
        }
        self.dataflow_op(op, |data| vec![data; count])
    }

    /// `operands frame "NAME" parallel_iterations COUNT constant : type`
    fn enter(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        self.operands_into(op)?;
        self.expect_word("frame")?;
        op.attrs.set("frame_name", Attr::Str(self.string()?.into()));
        if self.eat_word("parallel_iterations") {
            op.attrs.set("parallel_iterations", self.integer::<i64>()?);
        }
        if self.eat_word("constant") {
            op.attrs.set("is_constant", true);
        }
        self.dataflow_op(op, |data| vec![data])
    }
}
