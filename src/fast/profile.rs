//! The time of a run, by the nodes that its steps came from.

use std::collections::BTreeMap;

use serde::Serialize;

use super::execute::Tally;
use super::plan::Plan;
use crate::ir::Loc;

/// A fused kernel counts for the node of its product or reduction, or else for that of its last op.
#[derive(Serialize)]
pub struct NodeTime {
    pub node: String,
    pub kernel: String,
    pub calls: usize,
    pub ms: f64,
}

pub fn by_node(plan: &Plan, tallies: &[Tally]) -> Vec<NodeTime> {
    let (mut totals, mut sequences) = (BTreeMap::new(), vec![&plan.setup, &plan.main]);
    while let Some(sequence) = sequences.pop() {
        sequences.extend(sequence.steps.iter().flat_map(|step| step.kernel.sequences()));
        for step in sequence.steps.iter().filter(|step| tallies[step.id].calls > 0) {
            let node = match &step.loc {
                Loc::Name(name) => name.to_string(),
                Loc::File(_, line, _) => format!("line {line}"),
                Loc::Unknown => "(unnamed)".to_owned(),
            };
            let (calls, ms) = totals.entry((node, step.kernel.name())).or_insert((0, 0.0));
            (*calls, *ms) = (*calls + tallies[step.id].calls, *ms + tallies[step.id].time.as_secs_f64() * 1000.0);
        }
    }
    let row = |((node, kernel), (calls, ms))| NodeTime { node, kernel, calls, ms };
    let mut rows: Vec<NodeTime> = totals.into_iter().map(row).collect();
    rows.sort_by(|a, b| b.ms.total_cmp(&a.ms));
    rows
}
