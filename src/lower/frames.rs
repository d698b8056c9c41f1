//! Rebuilds the nodes between `Enter` and `Exit` as a loop.

use super::dataflow::input_from;
use super::demand::origin;
use super::item::Item;
use super::regions::Loop;
use super::walk::{Activation, Step, Walker};
use crate::error::Result;
use crate::ir::Loc;

use crate::tensor::DType;
use crate::tf::Edge;

struct FrameLoop<'w, 'a> {
    walker: &'w Walker<'a>,
    activation: &'w mut Activation<'a>,
    merges: &'w [usize],
    condition: Edge,
    next: Vec<Edge>,
}

impl FrameLoop<'_, '_> {
    /// The values of `edges` in an iteration that starts from `state`.
    fn compute(&mut self, state: &[Item], edges: &[Edge]) -> Result<Vec<Item>> {
        let (walker, merges) = (self.walker, self.merges);

        self.activation.scoped(|activation| {
            for (&merge, item) in merges.iter().zip(state) {
                activation.set(merge, [item.clone(), Item::Tensor(walker.b.int(DType::I32, 0).value)]);
            }
            let targets: Vec<usize> = edges.iter().filter_map(|&edge| activation.producer(edge)).collect();
            walker.evaluate(activation, &targets)?;
            edges.iter().map(|&edge| Ok(walker.dereferenced(activation.item(edge)?))).collect()
        })
    }
}

impl Loop for FrameLoop<'_, '_> {
    fn condition(&mut self, state: &[Item]) -> Result<Item> {
        Ok(self.compute(state, &[self.condition])?.remove(0))
    }

    fn body(&mut self, state: &[Item]) -> Result<Vec<Item>> {
        self.compute(state, &self.next.clone())
    }
}

impl<'a> Walker<'a> {
    pub fn exit(&self, activation: &mut Activation<'a>, exit: usize) -> Result<Step> {
        let graph = activation.graph;
        let frame =
            activation.dataflow.frame_of_exit.get(&exit).and_then(|name| activation.dataflow.frames.get(name)).cloned();
        let Some((condition, frame)) = frame.and_then(|frame| Some((frame.condition?, frame))) else {
            bail!(Invalid, "the Exit node `{}` does not end a well-formed loop", graph.nodes[exit].name);
        };
        if let Some(step) = activation.unfinished(frame.enters.iter().copied()) {
            return Ok(step);
        }
        let inputs = |role| {
            frame
                .merges
                .iter()
                .filter_map(move |&merge| input_from(graph, merge, role))
                .map(|node| Edge::Node { node, port: 0 })
        };
        let inits: Vec<Item> =
            inputs("Enter").map(|edge| Ok(self.dereferenced(activation.item(edge)?))).collect::<Result<_>>()?;
        let next: Vec<Edge> = inputs("NextIteration").collect();
        let passes_through = |(&edge, &node): (&Edge, &usize)| {
            origin(graph, edge, |_, op| matches!(op, "NextIteration" | "Identity" | "Switch"))
                == Edge::Node { node, port: 0 }
        };
        let invariant: Vec<bool> = next.iter().zip(&frame.merges).map(passes_through).collect();

        let name = activation.path.name_of(&graph.nodes[exit]);
        let outer = self.b.locate(Loc::Name(name.clone()));
        let results = self.run_loop(
            inits,
            &invariant,
            &mut FrameLoop { walker: self, activation, merges: &frame.merges, condition, next },
        );
        self.b.locate(outer);
        let results = self
            .b
            .status()
            .and(results)
            .map_err(|error| error.context(format_args!("the loop that ends at `{name}`")))?;
        frame.exits.iter().for_each(|&(node, slot)| activation.set(node, [results[slot].clone()]));
        Ok(Step::Done)
    }
}
