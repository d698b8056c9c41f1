//! How many steps a loop can take at most, where a counter shows that.

use crate::ir::builder::Builder;
use crate::ir::views::{Comparison, Direction};
use crate::ir::{Dim, Op, OpKind, Region, Value};
use crate::passes::inline::Frame;

/// A loop that may end early gets no tape for more steps than this: its limit may only be a guard against hanging.
const MOST_SPARE_STEPS: i64 = 1024;

struct Counted<'a> {
    b: &'a Builder,
    frame: &'a Frame<'a>,
    op: &'a Op,
}

/// A bound that follows from sizes alone. The loop must have just been replayed in `frame`.
pub fn most_steps(b: &Builder, frame: &Frame, op: &Op) -> Option<Dim> {
    let counted = Counted { b, frame, op };
    let cond = &op.regions[0];
    let mut tests = vec![];
    let mut pending = cond.results.clone();
    while let Some(value) = pending.pop() {
        match definition(cond, value)
            .filter(|op| op.kind == OpKind::And && tests.len() + pending.len() < cond.ops.len())
        {
            Some(both) => pending.extend(&both.operands),
            None => tests.push(counted.steps_allowed_by(value)),
        }
    }
    let may_end_early = tests.iter().any(Option::is_none);
    let most = tests.into_iter().flatten().reduce(|a, b| a.lesser(b))?;
    (!may_end_early || most.as_static().is_none_or(|most| most <= MOST_SPARE_STEPS)).then_some(most)
}

fn definition(region: &Region, value: Value) -> Option<&Op> {
    region.ops.iter().find(|op| op.results == [value])
}

impl Counted<'_> {
    /// The value of an integer that is the same in every step, and that no data decides.
    fn fixed(&self, value: Value) -> Option<Dim> {
        let [size] = self.b.expr(self.frame.latest(value)?).tracked_elements()?.try_into().ok()?;
        (!size.depends_on_values() && self.b.can_compute(&size)).then_some(size)
    }

    /// For a test such as `counter < limit`, where each step moves the counter towards the limit by a constant.
    fn steps_allowed_by(&self, test: Value) -> Option<Dim> {
        let [cond, body] = &self.op.regions[..] else { return None };
        let compare = definition(cond, test).filter(|op| op.kind == OpKind::Compare)?;
        let (lesser, greater, is_inclusive) = match (Comparison::of(compare).direction, &compare.operands[..]) {
            (Direction::Lt, &[lesser, greater]) | (Direction::Gt, &[greater, lesser]) => (lesser, greater, false),
            (Direction::Le, &[lesser, greater]) | (Direction::Ge, &[greater, lesser]) => (lesser, greater, true),
            _ => return None,
        };
        let towards = |counter: Value, limit: Value, direction: i64| {
            let slot = cond.args.iter().position(|&arg| arg == counter)?;
            let next = definition(body, body.results[slot])?;
            let stride = match (next.kind, &next.operands[..]) {
                (OpKind::Add, &[own, stride] | &[stride, own]) if own == body.args[slot] => self.fixed(stride)?,
                (OpKind::Subtract, &[own, stride]) if own == body.args[slot] => -self.fixed(stride)?,
                _ => return None,
            };
            let stride = (stride * direction).as_static().filter(|&stride| stride > 0)?;
            let distance = (self.fixed(limit)? - self.fixed(self.op.operands[slot])?) * direction;
            Some((distance + i64::from(is_inclusive)).ceil_div(stride).greater(0))
        };
        towards(lesser, greater, 1).or_else(|| towards(greater, lesser, -1))
    }
}
