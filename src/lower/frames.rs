//! Rebuilds the nodes between `Enter` and `Exit` as a loop.

use super::activation::{Activation, Step};
use super::context::Walk;
use super::dataflow::input_from;
use super::demand::origin;
use super::item::Item;
use super::regions::{self, Loop};
use super::survey;
use crate::error::Result;
use crate::tensor::DType;
use crate::tf::Edge;

struct FrameLoop<'w, 'a> {
    walk: &'w dyn Walk,
    activation: &'w mut Activation<'a>,
    merges: &'w [usize],
    condition: Edge,
    next: Vec<Edge>,
}

impl FrameLoop<'_, '_> {
    /// The values of `edges` in an iteration that starts from `state`.
    fn compute(&mut self, state: &[Item], edges: &[Edge]) -> Result<Vec<Item>> {
        let context = self.walk.context();
        self.activation.scoped(|activation| {
            for (&merge, item) in self.merges.iter().zip(state) {
                activation.set(merge, [item.clone(), Item::Tensor(context.b.int(DType::I32, 0).value)]);
            }
            let targets: Vec<usize> = edges.iter().filter_map(|&edge| activation.producer(edge)).collect();
            self.walk.evaluate(activation, &targets)?;
            edges.iter().map(|&edge| context.value_of(activation, edge)).collect()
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

/// Takes the next step towards the output of an `Exit`, and those of the others of its loop.
pub fn exit(walk: &dyn Walk, activation: &mut Activation, exit: usize) -> Result<Step> {
    let context = walk.context();
    let graph = activation.graph;
    let frame =
        activation.dataflow.frame_of_exit.get(&exit).and_then(|name| activation.dataflow.frames.get(name)).cloned();
    let Some((condition, frame)) = frame.and_then(|frame| Some((frame.condition?, frame))) else {
        bail!(Invalid, "the Exit node {} does not end a well-formed loop", graph.nodes[exit].mentioned());
    };
    if let Some(step) = activation.unfinished(frame.enters.iter().copied()) {
        return Ok(step);
    }
    let merged_from = |role| {
        let producers = frame.merges.iter().filter_map(move |&merge| input_from(graph, merge, role));
        producers.map(|node| Edge::Node { node, port: 0 })
    };
    let inits: Vec<Item> =
        merged_from("Enter").map(|edge| context.value_of(activation, edge)).collect::<Result<_>>()?;
    let next: Vec<Edge> = merged_from("NextIteration").collect();
    let passes_through = |(&edge, &merge): (&Edge, &usize)| {
        let source = origin(graph, edge, |_, op| matches!(op, "NextIteration" | "Identity" | "Switch"));
        source == Edge::Node { node: merge, port: 0 }
    };
    let invariant: Vec<bool> = next.iter().zip(&frame.merges).map(passes_through).collect();

    let name = activation.path.name_of(&graph.nodes[exit]);
    let outer = survey::locate(context.b, activation, exit);
    let mut parts = FrameLoop { walk, activation, merges: &frame.merges, condition, next };
    let results = regions::run_loop(context, inits, &invariant, &mut parts);
    context.b.locate(outer);
    let results = context
        .b
        .status()
        .and(results)
        .map_err(|error| error.context(format_args!("the loop that ends at `{name}`")))?;
    for &(node, slot) in &frame.exits {
        activation.set(node, [results[slot].clone()]);
    }
    Ok(Step::Done)
}
