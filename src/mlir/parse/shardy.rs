//! The readable forms of Shardy's ops. Their attributes are kept as text.

use super::Parser;
use super::custom::unknown_form;
use crate::error::Result;
use crate::ir::op_spec::Syntax;
use crate::ir::{Attr, Op};

/// Each collective that names axes before its operand, the attribute that holds them, and that attribute's kind.
const COLLECTIVES: [(&str, &str, &str); 7] = [
    ("all_gather", "gathering_axes", "list_of_axis_ref_lists"),
    ("all_reduce", "reduction_axes", "axis_ref_list"),
    ("all_slice", "slicing_axes", "list_of_axis_ref_lists"),
    ("all_to_all", "params", "all_to_all_param_list"),
    ("reduce_scatter", "reduce_scatter_axes", "list_of_axis_ref_lists"),
    ("replicated_to_unreduced", "axes", "axis_ref_list"),
    ("sharded_to_unreduced", "axes", "list_of_axis_ref_lists"),
];

impl Parser<'_> {
    /// What stands between an op's name and its attribute dictionary. Gives the syntax of its types.
    pub fn shardy_op(&mut self, mnemonic: &str, op: &mut Op) -> Result<Syntax> {
        match mnemonic {
            "mesh" => {
                op.attrs.set("sym_name", &*self.symbol()?);
                self.expect("=")?;
                op.attrs.set("mesh", self.opaque("#sdy.mesh", "")?);
                return Ok(Syntax::OperandsOnly);
            }
            "manual_computation" | "named_computation" => return self.shardy_computation(op),
            _ if let Some((_, attr, kind)) = COLLECTIVES.iter().find(|(name, ..)| *name == mnemonic) => {
                if !self.peek_word().is_empty() {
                    op.attrs.set("reduction_op", self.word()?);
                }
                op.attrs.set(*attr, self.opaque(&format!("#sdy<{kind}"), ">")?);
            }
            "collective_permute" | "data_flow_edge" | "func_data_flow_edge" | "propagation_barrier" => {}
            "reshard" | "sharding_constraint" | "sharding_group" => {}
            _ => return Err(unknown_form(op.name())),
        }
        op.operands.push(self.operand()?);
        if self.peek() == b'<' {
            op.attrs.set("sharding", self.opaque("#sdy.sharding", "")?);
        }
        self.shardy_clauses(op)?;
        Ok(if mnemonic == "sharding_group" { Syntax::OperandsOnly } else { Syntax::Same })
    }

    fn shardy_computation(&mut self, op: &mut Op) -> Result<Syntax> {
        if self.eat("<") {
            op.attrs.set("name", Attr::Str(self.string()?.into()));
            self.expect(">")?;
        }
        op.operands = self.list("()", Self::operand)?;
        self.shardy_clauses(op)?;
        let args = self.list("()", Self::arg)?;
        op.regions.push(self.region(args, false)?);
        Ok(Syntax::Functional)
    }

    /// Any number of `keyword=value`.
    fn shardy_clauses(&mut self, op: &mut Op) -> Result<()> {
        loop {
            let keyword = self.peek_word();
            let value = match keyword {
                "sharding" | "out_sharding" => self.assigned(keyword)?.opaque("#sdy.sharding", "")?,
                "in_shardings" | "out_shardings" => self.assigned(keyword)?.opaque("#sdy.sharding_per_value<", ">")?,
                "manual_axes" => self.assigned(keyword)?.opaque("#sdy<manual_axes", ">")?,
                "group_id" => self.assigned(keyword)?.integer::<i64>()?.into(),
                "allowed_direction" => self.assigned(keyword)?.word()?.into(),
                _ => return Ok(()),
            };
            op.attrs.set(keyword.to_owned(), value);
        }
    }

    /// The bracketed text that comes next, with what its generic form has around it.
    fn opaque(&mut self, before: &str, after: &str) -> Result<Attr> {
        Ok(Attr::Opaque(format!("{before}{}{after}", self.bracketed()?).into()))
    }
}
