//! Ops with regions. A branch or a loop becomes a node whose functions take what the regions capture.

use super::attrs::{self, NodeAttrs};
use super::body::Body;
use super::functions::Callee;
use super::nodes::{self, Draft, Operand};
use super::types::{ValueType, require_element_types};
use crate::error::Result;
use crate::ir::{Op, Region, Value};
use crate::tf::Edge;
use crate::tf::conduct::Conduct;

/// What a region is to its op.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Branch,
    Condition,
    LoopBody,
}

impl Body<'_, '_> {
    /// For an op that only says on which devices its regions run.
    pub(super) fn in_place(&mut self, op: &Op) -> Result<()> {
        let mut yielded = vec![];
        for region in &op.regions {
            ensure!(op.operands.is_empty() && region.args.is_empty(), "it takes no operands, nor do its regions");
            self.sequence(&region.ops)?;
            yielded.extend(self.operands(&region.results)?);
        }
        self.forward(&op.results, yielded)
    }

    pub(super) fn if_else(&mut self, op: &Op) -> Result<()> {
        let branches = self.branches(op)?;
        let [then_branch, else_branch] = &branches[..] else { bail!(Invalid, "it must have two regions") };
        let attrs = [("then_branch", then_branch), ("else_branch", else_branch)];
        self.functional(op, "If", naming(attrs), &branches, self.types_of(&op.results)?)
    }

    pub(super) fn case(&mut self, op: &Op) -> Result<()> {
        let branches = self.branches(op)?;
        let listed = attrs::list(branches.iter().map(|branch| attrs::function(&branch.name)));
        let attrs = listed.map(|listed| ("branches".to_owned(), listed)).into_iter().collect();
        self.functional(op, "Case", attrs, &branches, self.types_of(&op.results)?)
    }

    fn branches(&mut self, op: &Op) -> Result<Vec<Callee>> {
        ensure!(op.operands.len() == 1, "it takes one operand, which chooses the region");
        ensure!(op.regions.iter().all(|region| region.args.is_empty()), "its regions take no arguments");
        let captures = op.captures();
        op.regions.iter().map(|region| self.outline(op, region, &captures, Part::Branch)).collect()
    }

    /// The loop carries the captured values along, unchanged.
    pub(super) fn while_loop(&mut self, op: &Op) -> Result<()> {
        let [condition, body] = &op.regions[..] else { bail!(Invalid, "it must have two regions") };
        let captures = op.captures();
        let first_values = self.types_of(&op.operands)?;
        for region in &op.regions {
            require_element_types("operand", &first_values, &self.types_of(&region.args)?)?;
        }
        let condition = self.outline(op, condition, &captures, Part::Condition)?;
        let body = self.outline(op, body, &captures, Part::LoopBody)?;
        let results = self.types_of(&[&op.results[..], &captures].concat())?;
        self.functional(op, "While", naming([("cond", &condition), ("body", &body)]), &[condition, body], results)
    }

    fn functional(
        &mut self,
        op: &Op,
        stem: &str,
        attrs: NodeAttrs,
        callees: &[Callee],
        results: Vec<ValueType>,
    ) -> Result<()> {
        let conduct = callees.iter().map(|callee| callee.conduct).max().unwrap_or_default();
        let node_op = if conduct == Conduct::Pure { format!("Stateless{stem}") } else { stem.to_owned() };
        let inputs = self.operands(&[&op.operands[..], &op.captures()].concat())?;
        let node = self.add(op, Draft::of(&node_op, &inputs, &results, attrs)?.named(stem), conduct);
        self.bind(&op.results, nodes::outputs(node, results));
        Ok(())
    }

    /// Makes a function of the region, which takes the region's arguments and then `captures`.
    fn outline(&mut self, op: &Op, region: &Region, captures: &[Value], part: Part) -> Result<Callee> {
        let stem = match part {
            Part::Branch => "branch",
            Part::Condition => "cond",
            Part::LoopBody => "body",
        };
        let name = self.functions.name_for_region(&self.scope.function.name, stem, captures.len())?;
        let mut inner = Body::new(self.functions, self.scope);
        inner.add_arguments(&[&region.args[..], captures].concat())?;
        inner.sequence(&region.ops)?;
        let mut results = inner.operands(&region.results)?;
        if part == Part::Condition {
            keep_only_the_predicate(&mut results, region.args.len())?;
        } else {
            require_element_types("result", results.iter().map(|result| &result.ty), &inner.types_of(&op.results)?)?;
        }
        if part == Part::LoopBody {
            results.extend(inner.operands(captures)?);
        }
        inner.finish(name, &results, NodeAttrs::new())
    }
}

fn naming(callees: [(&str, &Callee); 2]) -> NodeAttrs {
    callees.into_iter().map(|(attribute, callee)| (attribute.to_owned(), attrs::function(&callee.name))).collect()
}

/// A condition may also yield the loop's values, as it got them.
fn keep_only_the_predicate(yielded: &mut Vec<Operand>, count: usize) -> Result<()> {
    ensure!(!yielded.is_empty(), "its condition yields nothing");
    let further = yielded.split_off(1);
    let are_unchanged = further.iter().map(|operand| operand.edge).eq((0..count).map(Edge::Arg));
    ensure!(further.is_empty() || are_unchanged, "its condition may yield only a predicate, and its own arguments");
    Ok(())
}
