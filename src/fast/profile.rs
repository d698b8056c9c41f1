//! The time of a run, by the nodes that its steps came from.

use std::collections::BTreeMap;

use serde::Serialize;

use super::execute::Tally;
use super::plan::Plan;
use crate::ir::Loc;

/// The time that one node spent in one kind of kernel. A fused kernel counts for the node of its product, window or
/// reduction, or else for that of its last op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeTime {
    /// The node's name.
    pub node: String,
    /// The kind of kernel.
    pub kernel: String,
    /// How often it ran.
    pub calls: usize,
    /// In all, in milliseconds.
    pub ms: f64,
}

pub fn by_node(plan: &Plan, tallies: &[Tally]) -> Vec<NodeTime> {
    let mut totals = BTreeMap::new();
    let mut sequences = vec![&plan.setup, &plan.main];
    while let Some(sequence) = sequences.pop() {
        sequences.extend(sequence.steps.iter().flat_map(|step| step.kernel.sequences()));
        for step in sequence.steps.iter().filter(|step| tallies[step.id].calls > 0) {
            let node = match &step.loc {
                Loc::Name(name) => name.to_string(),
                Loc::File(_, line, _) => format!("line {line}"),
                Loc::Unknown | Loc::Site(_) => "(unnamed)".to_owned(),
            };
            let (calls, ms) = totals.entry((node, step.kernel.name())).or_insert((0, 0.0));
            *calls += tallies[step.id].calls;
            *ms += tallies[step.id].time.as_secs_f64() * 1000.0;
        }
    }
    let row = |((node, kernel), (calls, ms))| NodeTime { node, kernel, calls, ms };
    let mut rows: Vec<NodeTime> = totals.into_iter().map(row).collect();
    rows.sort_by(|a, b| b.ms.total_cmp(&a.ms));
    rows
}
