//! The `tf_executor` dialect: a graph whose edges are all written out, and the islands of ordered ops in it.

use super::attrs::{self, NodeAttrs};
use super::body::{Body, Meaning, node_attrs, only_region};
use super::nodes::{self, Draft, Operand};
use crate::error::Result;
use crate::ir::{Op, Type, Value};
use crate::mlir::tensorflow::{CONTROL_TYPE, TOKEN_TYPE};
use crate::tf::conduct::Conduct;

/// The operands of an op of this dialect, by their kinds.
#[derive(Default)]
struct Inputs {
    tensors: Vec<Operand>,
    controls: Vec<usize>,
    tokens: Vec<usize>,
}

/// What the islands of a graph need to know of it.
#[derive(Clone, Copy)]
struct Surroundings {
    /// The index of its first node.
    first: usize,
    /// Whether some of its tensors may be dead, in a branch that is not taken.
    has_branches: bool,
}

impl Body<'_, '_> {
    /// Only what is fetched runs. Among the ops around it, the graph counts as one.
    pub(super) fn graph(&mut self, op: &Op) -> Result<()> {
        let region = only_region(op)?;
        let has_branches = region.ops.iter().any(|op| op.name().contains("Switch"));
        let surroundings = Surroundings { first: self.nodes.count(), has_branches };
        let around = std::mem::take(&mut self.order);
        let mut conduct = Conduct::Pure;
        for inner in &region.ops {
            let text = self.functions.text;
            self.graph_op(inner, surroundings).map_err(|error| text.locate(error, inner.name(), &inner.loc))?;
            conduct = conduct.max(std::mem::take(&mut self.order).conduct);
        }
        self.order = around;

        let Inputs { tensors, mut controls, .. } = self.inputs(&region.results)?;
        if conduct != Conduct::Pure {
            let own = surroundings.first..self.nodes.count();
            let earlier = self.joined(self.order.before(conduct))?;
            controls.extend(tensors.iter().filter_map(|tensor| tensor.edge.node()).chain(earlier));
            self.nodes.hold_back(own, earlier);
            let done = self.nodes.join(controls)?;
            self.order.record(done, conduct);
        }
        self.forward(&op.results, tensors)
    }

    /// One node that is done when all of `controls` are, unless there are none.
    fn joined(&mut self, controls: Vec<usize>) -> Result<Option<usize>> {
        if controls.len() > 1 { self.nodes.join(controls).map(Some) } else { Ok(controls.first().copied()) }
    }

    fn inputs(&self, values: &[Value]) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for &value in values {
            match *self.meaning(value)? {
                Meaning::Tensor(_) => inputs.tensors.extend(self.operands(&[value])?),
                Meaning::Control(node) => inputs.controls.push(node),
                Meaning::Token(node) => inputs.tokens.push(node),
            }
        }
        Ok(inputs)
    }

    fn has_type(&self, value: Value, name: &str) -> bool {
        matches!(self.scope.function.ty(value), Type::Opaque(own) if **own == *name)
    }

    fn graph_op(&mut self, op: &Op, surroundings: Surroundings) -> Result<()> {
        match op.name().strip_prefix("tf_executor.") {
            Some("island") => self.island(op, surroundings),
            Some("NextIteration.Source") => self.dataflow_op(op, "NextIteration"),
            Some("NextIteration.Sink") => self.close_loop(op),
            Some(name @ ("Switch" | "_SwitchN" | "Merge" | "Enter" | "Exit" | "LoopCond" | "ControlTrigger")) => {
                self.dataflow_op(op, name)
            }
            _ => bail!(Invalid, "a tf_executor.graph holds no such op, other than in an island"),
        }
    }

    /// An island starts when all that it takes is there, and is dead if any of that is.
    fn island(&mut self, op: &Op, surroundings: Surroundings) -> Result<()> {
        let region = only_region(op)?;
        let Some((&control, results)) = op.results.split_last().filter(|(last, _)| self.has_type(**last, CONTROL_TYPE))
        else {
            bail!(Invalid, "its last result must be a {CONTROL_TYPE}");
        };
        let Inputs { mut controls, .. } = self.inputs(&op.operands)?;
        ensure!(controls.len() == op.operands.len(), "each of its operands must be a {CONTROL_TYPE}");
        let is_one_op = matches!(&region.ops[..], [only] if only.results == region.results && only.regions.is_empty());
        if surroundings.has_branches && !is_one_op {
            controls.extend(self.copies_of_captures(op, surroundings)?);
        }
        let start = self.joined(controls)?;

        let first = self.nodes.count();
        self.sequence(&region.ops)?;
        let mut yielded = vec![];
        for &value in &region.results {
            let operand = self.stored_operand(value)?;
            let skips_start = start.is_some() && operand.edge.node().is_none_or(|node| node < first);
            yielded.push(if skips_start { self.copy(op, operand)? } else { operand });
        }
        self.nodes.hold_back(first..self.nodes.count(), start);
        if self.scope.uses.contains_key(&control) {
            let own: Vec<usize> = (first..self.nodes.count()).collect();
            let done = match self.joined(own)?.or(start) {
                Some(node) => node,
                None => self.nodes.join(vec![])?,
            };
            self.values.insert(control, Meaning::Control(done));
        }
        self.forward(results, yielded)
    }

    fn copy(&mut self, op: &Op, operand: Operand) -> Result<Operand> {
        let ty = operand.ty.clone();
        self.compute(op, "Identity", &[operand], ty)
    }

    /// A control edge cannot name one port of a `Switch`, so it comes from a copy.
    fn copies_of_captures(&mut self, island: &Op, surroundings: Surroundings) -> Result<Vec<usize>> {
        let mut copies = vec![];
        for value in island.captures() {
            let captured = self.stored_operand(value)?;
            if captured.edge.node().is_some_and(|node| node >= surroundings.first) {
                copies.extend(self.copy(island, captured)?.edge.node());
            }
        }
        Ok(copies)
    }

    fn dataflow_op(&mut self, op: &Op, node_op: &str) -> Result<()> {
        let Inputs { mut tensors, controls, tokens } = self.inputs(&op.operands)?;
        ensure!(tokens.is_empty() && op.regions.is_empty(), "it takes only tensors and controls");
        let is_tensor = |value: &Value| !self.has_type(*value, CONTROL_TYPE) && !self.has_type(*value, TOKEN_TYPE);
        let (results, signals): (Vec<Value>, Vec<Value>) = op.results.iter().partition(|value| is_tensor(value));
        let types = self.types_of(&results)?;
        let is_source = node_op == "NextIteration";
        if is_source {
            ensure!(op.operands.is_empty(), "it takes no operands");
            // Its input comes with the sink. Until then, its own output shows the type.
            tensors = nodes::outputs(self.nodes.count(), types.clone());
        }
        let def = self.functions.op_definition(node_op);
        let attrs: NodeAttrs = node_attrs(&def, attrs::values(&op.attrs, self.functions.bindings)?);
        let mut draft = Draft { controls, ..Draft::new(def, &tensors, &types, attrs)? };
        if is_source {
            draft.inputs.clear();
        }
        let node = self.add(op, draft, Conduct::Pure);
        self.bind(&results, nodes::outputs(node, types));
        for signal in signals {
            let is_token = is_source && self.has_type(signal, TOKEN_TYPE);
            self.values.insert(signal, if is_token { Meaning::Token(node) } else { Meaning::Control(node) });
        }
        Ok(())
    }

    /// A source and its sink are one node.
    fn close_loop(&mut self, sink: &Op) -> Result<()> {
        let Inputs { tensors, controls, tokens } = self.inputs(&sink.operands)?;
        let ([next], &[source]) = (&tensors[..], &tokens[..]) else {
            bail!(Invalid, "it takes the token of a NextIteration.Source, and one tensor");
        };
        let draft = &mut self.nodes.drafts[source];
        ensure!(draft.inputs.is_empty(), "its source already has a sink");
        draft.inputs.push(next.edge);
        draft.controls.extend(controls);
        Ok(())
    }
}
