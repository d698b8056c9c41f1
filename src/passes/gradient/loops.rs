//! The gradient of a loop: a tape of what it carried, and a second loop that goes through the steps in reverse.
//!
//! Everything that is carried is taped. Removing dead code then leaves only what the rules read, so a list that the
//! loop only fills costs nothing.

use super::cotangents::Cotangents;
use super::sweep::Sweep;
use super::trip_count::most_steps;
use crate::error::Result;
use crate::ir::axes::pick;
use crate::ir::builder::{Expr, LoopPart, values};
use crate::ir::{Dim, Op};
use crate::tensor::DType;

/// How many states are kept of a loop whose length is not known when a module is written.
const CHECKPOINTS: i64 = 64;

/// From where the state before each step can be had.
struct Tape<'a> {
    inits: Vec<Expr<'a>>,
    /// For each slot that the body changes, its values stacked. Empty if their shapes change.
    stacks: Vec<(usize, Expr<'a>)>,
    /// The steps from one kept state to the next. `None` if all are kept.
    spacing: Option<Expr<'a>>,
}

/// What a loop does with its state, at the step with this index.
type Body<'f, 'a> = &'f mut dyn FnMut(&mut Sweep<'a>, Expr<'a>, &[Expr<'a>]) -> Result<Vec<Expr<'a>>>;

impl<'a> Sweep<'a> {
    pub fn while_loop(&mut self, op: &Op, cotangents: &mut Cotangents<'a>) -> Result<()> {
        let body = &op.regions[1];
        let most_steps = most_steps(self.b, &self.frame, op);
        let slots = self.active_positions(&body.args);
        let captures = self.active(&body.captures());
        let mut carried = self.take(cotangents, &pick(&op.results, &slots))?;
        carried.extend(self.take(cotangents, &captures)?);

        let count = self.count_steps(op)?;
        let tape = self.record(op, count, most_steps)?;
        let seeded = [pick(&body.results, &slots), captures.clone()].concat();
        let wanted = [pick(&body.args, &slots), captures.clone()].concat();
        let gradients = self.repeat(count, &carried, &mut |sweep, done, seeds| {
            let state = sweep.state_before(op, &tape, count - done - 1)?;
            sweep.recompute(body, &state)?;
            sweep.gradients(body, &seeded, seeds, &wanted)
        })?;
        self.add(cotangents, &[pick(&op.operands, &slots), captures].concat(), &gradients)
    }

    /// Runs `body` so many times.
    fn repeat(&mut self, count: Expr<'a>, start: &[Expr<'a>], body: Body<'_, 'a>) -> Result<Vec<Expr<'a>>> {
        let b = self.b;
        let inits = [&[count.like(0)], start].concat();
        let results = b.loop_with_any_shapes(&values(&inits), &mut |part, args| {
            let (index, state) = (b.expr(args[0]), b.exprs(&args[1..]));
            Ok(values(&match part {
                LoopPart::Condition => vec![index.lt(count)],
                LoopPart::Body => [vec![index + 1], body(self, index, &state)?].concat(),
            }))
        })?;
        Ok(b.exprs(&results[1..]))
    }

    /// `state`, with the slots that the body only passes through as they are outside, where more is known of them.
    fn with_invariants(&self, op: &Op, state: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
        let (body, inits) = (&op.regions[1], self.primals(&op.operands)?);
        let slot = |slot: usize| if body.results[slot] == body.args[slot] { inits[slot] } else { state[slot] };
        Ok((0..inits.len()).map(slot).collect())
    }

    fn advance(&mut self, op: &Op, state: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
        self.recompute(&op.regions[1], &self.with_invariants(op, state)?)
    }

    /// Runs the loop for its number of steps, which usually leaves no more of it than its counter.
    fn count_steps(&mut self, op: &Op) -> Result<Expr<'a>> {
        let b = self.b;
        let inits = [vec![b.int(DType::I64, 0)], self.primals(&op.operands)?].concat();
        let results = b.loop_with_any_shapes(&values(&inits), &mut |part, args| {
            let (count, state) = (b.expr(args[0]), b.exprs(&args[1..]));
            Ok(values(&match part {
                LoopPart::Condition => self.recompute(&op.regions[0], &self.with_invariants(op, &state)?)?,
                LoopPart::Body => [vec![count + 1], self.advance(op, &state)?].concat(),
            }))
        })?;
        Ok(b.expr(results[0]))
    }

    fn record(&mut self, op: &Op, count: Expr<'a>, most_steps: Option<Dim>) -> Result<Tape<'a>> {
        let (b, body) = (self.b, &op.regions[1]);
        let inits = self.primals(&op.operands)?;
        let keeps_its_shape = |(init, last): (&Expr, Expr)| {
            b.ty(init.value).as_tensor().is_some() && b.ty(init.value) == b.ty(last.value)
        };
        if !inits.iter().zip(self.primals(&op.results)?).all(keeps_its_shape) {
            return Ok(Tape { inits, stacks: vec![], spacing: Some(count.max(1)) });
        }
        let (length, spacing) = match most_steps {
            Some(most) => (most, None),
            None if self.allows_any_sizes => (count.to_dim()?, None),
            None => (CHECKPOINTS.into(), Some(((count + (CHECKPOINTS - 1)) / CHECKPOINTS).max(1))),
        };
        let changed: Vec<usize> = (0..inits.len()).filter(|&slot| body.results[slot] != body.args[slot]).collect();
        // Even a loop that takes no step must have room for one, or its body would not be valid.
        let empty = |init: Expr<'a>| b.full(init.dtype(), &[vec![length.greater(1)], init.shape()].concat(), 0.0);
        let start = [inits.clone(), pick(&inits, &changed).into_iter().map(empty).collect()].concat();
        let ended = self.repeat(count, &start, &mut |sweep, index, carried| {
            let (state, stacks) = carried.split_at(inits.len());
            let place = spacing.map_or(index, |spacing| index / spacing).to_dim()?;
            let written = |(&stack, &slot): (&Expr<'a>, &usize)| {
                let is_between = spacing.map(|spacing| (index % spacing).ne(0));
                let kept =
                    is_between.map_or(state[slot], |is_between| is_between.select(stack.at(0, &place), state[slot]));
                stack.update_at(0, &place, kept)
            };
            let stacks: Vec<Expr> = stacks.iter().zip(&changed).map(written).collect();
            Ok([sweep.advance(op, state)?, stacks].concat())
        })?;
        Ok(Tape { stacks: changed.into_iter().zip(ended[inits.len()..].iter().copied()).collect(), inits, spacing })
    }

    fn state_before(&mut self, op: &Op, tape: &Tape<'a>, index: Expr<'a>) -> Result<Vec<Expr<'a>>> {
        let place = tape.spacing.map_or(index, |spacing| index / spacing).to_dim()?;
        let mut state = tape.inits.clone();
        for &(slot, stack) in &tape.stacks {
            state[slot] = stack.at(0, &place);
        }
        let Some(spacing) = tape.spacing else { return Ok(state) };
        let state = self.repeat(index % spacing, &state, &mut |sweep, _, state| sweep.advance(op, state))?;
        self.with_invariants(op, &state)
    }
}
