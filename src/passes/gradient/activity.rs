//! Which values lie on a path from what is varied to what is differentiated.

use crate::ir::{Function, Op, OpKind, Region, Type, Value};
use crate::tensor::DType;

/// For each value of a function, whether it gets a cotangent.
pub struct Activity(Vec<bool>);

/// Pairs of a value and one that a change in it can move.
struct Links<'f> {
    function: &'f Function,
    pairs: Vec<[Value; 2]>,
}

impl Activity {
    pub fn of(function: &Function, varied: &[Value], differentiated: &[Value]) -> Self {
        let mut links = Links { function, pairs: vec![] };
        links.add_region(&function.body);
        let moved = links.reached(varied, |pair| pair);
        let needed = links.reached(differentiated, |[from, to]| [to, from]);
        Self(moved.into_iter().zip(needed).map(|(is_moved, is_needed)| is_moved && is_needed).collect())
    }

    pub fn has(&self, value: Value) -> bool {
        self.0[value.index()]
    }
}

impl Links<'_> {
    fn reached(&self, starts: &[Value], directed: fn([Value; 2]) -> [Value; 2]) -> Vec<bool> {
        let mut next = vec![vec![]; self.function.types.len()];
        for [from, to] in self.pairs.iter().copied().map(directed) {
            next[from.index()].push(to);
        }
        let mut reached = vec![false; next.len()];
        let mut pending = starts.to_vec();
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut reached[value.index()], true) {
                pending.extend(&next[value.index()]);
            }
        }
        reached
    }

    fn add_region(&mut self, region: &Region) {
        for op in &region.ops {
            match op.kind {
                OpKind::While => {
                    let body = &op.regions[1];
                    self.add_pairwise(&op.operands, &body.args);
                    self.add_pairwise(&body.results, &body.args);
                    self.add_pairwise(&body.args, &op.results);
                    self.add_region(body);
                }
                OpKind::If | OpKind::Case => {
                    for branch in &op.regions {
                        self.add_pairwise(&branch.results, &op.results);
                        self.add_region(branch);
                    }
                }
                OpKind::Sort | OpKind::OptimizationBarrier => self.add_pairwise(&op.operands, &op.results),
                _ => self.add_op(op),
            }
        }
    }

    fn add_pairwise(&mut self, from: &[Value], to: &[Value]) {
        self.pairs.extend(from.iter().zip(to).map(|(&from, &to)| [from, to]));
    }

    fn add_op(&mut self, op: &Op) {
        let sources = op.own_gradient().map_or_else(|| op.inputs(), |marker| marker.sources.to_vec());
        for from in sources {
            for &to in &op.results {
                if moves(op.kind, self.function.ty(from), self.function.ty(to)) {
                    self.pairs.push([from, to]);
                }
            }
        }
    }
}

/// Whether a small change in an input of this type can move a result of that type.
///
/// Integers count while they may be the bits of a float, so that such a detour is refused and gives no zero.
fn moves(kind: OpKind, from: &Type, to: &Type) -> bool {
    use OpKind::*;
    let (Type::Tensor(from), Type::Tensor(to)) = (from, to) else { return *from != Type::Token && *to != Type::Token };
    let [from_reals, to_reals] = [from, to].map(|ty| ty.dtype.is_inexact() || ty.quantization.is_some());
    match kind {
        Floor | Ceil | RoundNearestAfz | RoundNearestEven | GetDimensionSize => false,
        Sign => from.dtype.is_complex(),
        BitcastConvert => true,
        _ => from_reals == to_reals && to.dtype != DType::Bool,
    }
}
