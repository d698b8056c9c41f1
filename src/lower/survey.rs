//! Tells a survey what the walk made of each node.

use super::activation::Activation;
use super::dataflow::role;
use super::item::Item;
use crate::ir::Loc;
use crate::ir::builder::Builder;
use crate::ir::survey::Seen;
use crate::tf::Edge;

/// Gives the ops that follow the location of this node, and returns the one before.
pub fn locate(b: &Builder, activation: &Activation, node: usize) -> Loc {
    b.locate(match b.survey() {
        Some(_) => Loc::Site(activation.path.site.node(node)),
        None => Loc::Name(activation.path.name_of(&activation.graph.nodes[node])),
    })
}

/// Records the outputs of a node that is done, and of the `Merge` nodes that feed it, which no rule lowers.
pub fn record(b: &Builder, activation: &Activation, node: usize) {
    let Some(survey) = b.survey() else { return };
    let nodes = &activation.graph.nodes;
    let outer = b.site().map_or(Loc::Unknown, Loc::Site);
    let inputs = nodes[node].inputs.iter().copied().filter_map(Edge::node);
    for node in inputs.filter(|&input| role(&nodes[input]) == "Merge").chain([node]) {
        let outputs = activation.outputs_of(node).iter().map(|item| seen(b, item)).collect();
        survey.record(activation.path.site.node(node), &outer, outputs);
    }
}

fn seen(b: &Builder, item: &Item) -> Seen {
    match item {
        Item::Tensor(value) | Item::Sizes(value, _) => Seen::of(&b.ty(*value)),
        Item::List(list) => Seen::List(list.dtype()),
        Item::Blocked(_) => Seen::Blocked,
        _ => Seen::Other,
    }
}
