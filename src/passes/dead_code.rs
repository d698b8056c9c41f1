//! Removes the ops, branch results and loop values that nothing observes.

use crate::ir::{Function, Op, OpKind, Region, Value};

struct Entry<'f> {
    op: &'f Op,
    parent: Option<usize>,
}

/// Finds what is live by working back from results and side effects. Ops are numbered in walk order.
struct Liveness<'f> {
    ops: Vec<Entry<'f>>,
    /// For each value, the op whose result or loop argument it is, and its position there.
    owners: Vec<Option<(usize, usize)>>,
    live_ops: Vec<bool>,
    live_values: Vec<bool>,
    pending: Vec<Value>,
}

impl<'f> Liveness<'f> {
    fn index(&mut self, region: &'f Region, parent: Option<usize>) {
        for op in &region.ops {
            let id = self.ops.len();
            self.ops.push(Entry { op, parent });
            let loop_args = op.regions.iter().filter(|_| op.kind == OpKind::While).map(|region| &region.args);
            for values in loop_args.chain([&op.results]) {
                values.iter().enumerate().for_each(|(slot, value)| self.owners[value.index()] = Some((id, slot)));
            }
            op.regions.iter().for_each(|region| self.index(region, Some(id)));
        }
    }

    fn keep_op(&mut self, id: usize) {
        let mut next = Some(id);
        while let Some(id) = next.filter(|&id| !std::mem::replace(&mut self.live_ops[id], true)) {
            let op = self.ops[id].op;
            match op.kind {
                OpKind::While => self.pending.extend(&op.regions[0].results),
                OpKind::If | OpKind::Case => self.pending.extend(&op.operands),
                _ => {
                    self.pending.extend(op.operands.iter().chain(op.regions.iter().flat_map(|region| &region.results)))
                }
            }
            next = self.ops[id].parent;
        }
    }

    fn keep_value(&mut self, value: Value) {
        let was_live = std::mem::replace(&mut self.live_values[value.index()], true);
        let Some((id, slot)) = self.owners[value.index()].filter(|_| !was_live) else { return };
        self.keep_op(id);
        let op = self.ops[id].op;
        match op.kind {
            OpKind::While => self.pending.extend([op.results[slot], op.operands[slot], op.regions[1].results[slot]]),
            OpKind::If | OpKind::Case => self.pending.extend(op.regions.iter().map(|region| region.results[slot])),
            _ => {}
        }
    }
}

fn sweep(region: &mut Region, live_ops: &mut impl Iterator<Item = bool>, live_values: &[bool]) {
    region.ops.retain_mut(|op| {
        let live = live_ops.next() == Some(true);
        op.regions.iter_mut().for_each(|region| sweep(region, live_ops, live_values));
        if live && op.is_control_flow() {
            let kept: Vec<bool> = op.results.iter().map(|result| live_values[result.index()]).collect();
            let prune = |values: &mut Vec<Value>| {
                let mut kept = kept.iter();
                values.retain(|_| kept.next() == Some(&true));
            };
            prune(&mut op.results);
            if let (OpKind::While, [cond, body]) = (op.kind, &mut op.regions[..]) {
                [&mut op.operands, &mut cond.args, &mut body.args, &mut body.results].into_iter().for_each(prune);
            } else {
                op.regions.iter_mut().for_each(|region| prune(&mut region.results));
            }
        }
        live
    });
}

pub fn remove_dead_code(function: &mut Function) {
    let count = function.types.len();
    let mut liveness = Liveness {
        ops: vec![],
        owners: vec![None; count],
        live_ops: vec![],
        live_values: vec![false; count],
        pending: function.body.results.clone(),
    };
    liveness.index(&function.body, None);
    liveness.live_ops = vec![false; liveness.ops.len()];
    for id in 0..liveness.ops.len() {
        if liveness.ops[id].op.has_side_effect() {
            liveness.keep_op(id);
        }
    }
    while let Some(value) = liveness.pending.pop() {
        liveness.keep_value(value);
    }
    let Liveness { live_ops, live_values, .. } = liveness;
    sweep(&mut function.body, &mut live_ops.into_iter(), &live_values);
}
