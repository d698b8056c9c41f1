//! Loops whose values change in size. One that grows gets room for as many iterations as the loop can take.

use super::branches::really_differ;
use super::padded::{Padded, bounds, capacity, resized};
use super::{Pass, no_bound};
use crate::error::Result;
use crate::ir::builder::{Expr, OpenRegion};
use crate::ir::views::Direction;
use crate::ir::{Dim, Op, OpKind, Region, TensorType, Type, Value};
use crate::tensor::DType;

/// How often capacities are raised to what an iteration gives, before they are taken to grow for good.
const ROUNDS_TO_SETTLE: usize = 2;

/// How the loop carries one axis of one value.
#[derive(Clone, PartialEq)]
enum Carried {
    /// With the size and the capacity that it came in with.
    Steady,
    /// With a size that follows from shapes, but that an iteration gives another name.
    Renamed,
    /// With its size as one more value of the loop.
    Varying(Room),
}

#[derive(Clone, PartialEq)]
struct Room {
    stored: Dim,
    /// The most that the size can be when an iteration starts.
    at_start: Dim,
}

impl Room {
    fn new(stored: Dim) -> Self {
        Self { at_start: stored.clone(), stored }
    }
}

/// An axis that is [`Carried::Varying`], of the loop's value at `slot`.
struct VaryingAxis {
    slot: usize,
    axis: usize,
    room: Room,
}

/// A quantity that each iteration raises, and that is at most `last` when one starts.
struct Progress {
    slot: usize,
    /// The axis whose size it is; `None` if it is the value itself, a counter.
    axis: Option<usize>,
    first: Dim,
    last: Dim,
}

/// What is known of a loop while its capacities are sought.
struct Loop<'b> {
    op: &'b Op,
    inits: Vec<Padded<'b>>,
    /// For each value, for each axis.
    axes: Vec<Vec<Carried>>,
    progress: Vec<Progress>,
}

/// One replay of the loop's body or condition.
struct Trial<'b> {
    region: OpenRegion,
    args: Vec<Padded<'b>>,
    results: Vec<Padded<'b>>,
}

impl<'b> Loop<'b> {
    fn varying(&self) -> Vec<VaryingAxis> {
        let mut varying = vec![];
        for (slot, axes) in self.axes.iter().enumerate() {
            for (axis, carried) in axes.iter().enumerate() {
                if let Carried::Varying(room) = carried {
                    varying.push(VaryingAxis { slot, axis, room: room.clone() });
                }
            }
        }
        varying
    }

    /// The types of the values, then those of the varying sizes.
    fn types(&self) -> Vec<Type> {
        let mut types: Vec<Type> = self.inits.iter().map(|init| init.b().ty(init.stored.value)).collect();
        for (ty, axes) in types.iter_mut().zip(&self.axes) {
            let Type::Tensor(ty) = ty else { continue };
            for (size, carried) in ty.shape.iter_mut().zip(axes) {
                match carried {
                    Carried::Steady => {}
                    Carried::Renamed => *size = Dim::Unknown,
                    Carried::Varying(room) => *size = room.stored.clone(),
                }
            }
        }
        types.extend(self.varying().iter().map(|_| Type::from(TensorType::new(DType::I64, []))));
        types
    }

    /// The inverse of [`Loop::packed`]. `most` picks the bound that the sizes are known to have.
    fn unpacked(&self, values: &[Value], most: fn(&Room) -> &Dim) -> Result<Vec<Padded<'b>>> {
        let mut unpacked = vec![];
        for ((init, axes), &value) in self.inits.iter().zip(&self.axes).zip(values) {
            let mut padded = Padded::whole(init.b().expr(value));
            for axis in (0..axes.len()).filter(|&axis| axes[axis] == Carried::Steady && init.is_padded_along(axis)) {
                padded.sizes[axis] = init.sizes[axis].clone();
            }
            unpacked.push(padded);
        }
        for (VaryingAxis { slot, axis, room }, &size) in self.varying().into_iter().zip(&values[self.inits.len()..]) {
            unpacked[slot].sizes[axis] = unpacked[slot].b().expr(size).to_dim()?.within(most(&room));
        }
        Ok(unpacked)
    }

    /// The values as the loop carries them.
    fn packed(&self, values: &[Padded<'b>]) -> Vec<Value> {
        let mut packed = vec![];
        for ((value, init), axes) in values.iter().zip(&self.inits).zip(&self.axes) {
            let room = |(axis, carried): (usize, &Carried)| match carried {
                Carried::Steady => init.stored.dim(axis),
                Carried::Renamed => value.stored.dim(axis),
                Carried::Varying(room) => room.stored.clone(),
            };
            let shape: Vec<Dim> = axes.iter().enumerate().map(room).collect();
            packed.push(if shape.is_empty() { value.stored } else { resized(value.stored, &shape) }.value);
        }
        let size = |VaryingAxis { slot, axis, .. }| values[slot].b().size(&values[slot].sizes[axis], DType::I64);
        packed.extend(self.varying().into_iter().map(|varying| size(varying).value));
        packed
    }

    /// Adapts how axes are carried to the sizes that an iteration gave. Says whether anything changed.
    fn reclassify(&mut self, trial: &Trial) -> bool {
        let before = self.axes.clone();
        for (slot, (arg, next)) in trial.args.iter().zip(&trial.results).enumerate() {
            for (axis, carried) in self.axes[slot].iter_mut().enumerate() {
                let own = &arg.sizes[axis];
                let next = &next.sizes[axis];
                match carried {
                    Carried::Varying(_) => {}
                    _ if really_differ(arg.b(), own, next) => {
                        // A size that the condition limits may well get that far.
                        let limits =
                            self.progress.iter().filter(|limit| limit.slot == slot && limit.axis == Some(axis));
                        let room =
                            limits.fold(self.inits[slot].stored.dim(axis), |room, limit| room.greater(&limit.last));
                        *carried = Carried::Varying(Room::new(room));
                    }
                    _ if own != next => *carried = Carried::Renamed,
                    _ => {}
                }
            }
        }
        self.axes != before
    }

    fn set_rooms(&mut self, rooms: impl IntoIterator<Item = Room>) {
        for (VaryingAxis { slot, axis, .. }, room) in self.varying().into_iter().zip(rooms) {
            self.axes[slot][axis] = Carried::Varying(room);
        }
    }

    /// The capacity that each varying axis needs after the iteration.
    fn needs(&self, trial: &Trial) -> Result<Vec<Dim>> {
        let need = |VaryingAxis { slot, axis, .. }| {
            let next = &trial.results[slot];
            capacity(next.b(), &next.sizes[axis])
        };
        self.varying().into_iter().map(need).collect()
    }

    /// The most iterations that the loop can take.
    fn most_iterations(&self, trial: &Trial) -> Option<Dim> {
        let rises = |progress: &&Progress| {
            let Some(axis) = progress.axis else { return true };
            (&trial.results[progress.slot].sizes[axis] - &trial.args[progress.slot].sizes[axis]).range().0 >= 1
        };
        let counts =
            self.progress.iter().filter(rises).map(|progress| (&progress.last - &progress.first + 1).greater(0));
        counts.reduce(|a, b| a.lesser(b))
    }
}

impl<'b> Pass<'b> {
    pub(super) fn while_loop(&mut self, op: &'b Op, inits: Vec<Padded<'b>>) -> Result<Vec<Padded<'b>>> {
        let b = self.b;
        let axes = inits.iter().map(|init| vec![Carried::Steady; init.sizes.len()]).collect();
        let mut carried = Loop { op, inits, axes, progress: vec![] };
        carried.progress = self.progress(&carried)?;
        let body = self.body_with_room(&mut carried)?;

        b.reenter(body.region);
        let next = carried.packed(&body.results);
        let body = b.leave();
        let condition = self.condition(&carried)?;
        let condition = condition.region.close(vec![condition.results[0].stored.value]);
        let results = b.close_loop(&carried.packed(&carried.inits), carried.types(), condition, body, &next)?;
        carried.unpacked(&results, |room| &room.stored)
    }

    /// Replays the body until the capacities hold whatever it gives.
    fn body_with_room(&mut self, carried: &mut Loop<'b>) -> Result<Trial<'b>> {
        let mut rounds = 0;
        loop {
            let trial = self.body(carried)?;
            if carried.reclassify(&trial) {
                continue;
            }
            let rooms: Vec<Dim> = carried.varying().into_iter().map(|varying| varying.room.stored).collect();
            let needs = carried.needs(&trial)?;
            if !needs.iter().all(|need| self.b.can_compute(need)) {
                return Err(no_bound());
            }
            if rooms.iter().zip(&needs).all(|(room, need)| room.covers(need)) {
                return Ok(trial);
            }
            if rounds < ROUNDS_TO_SETTLE {
                rounds += 1;
                carried.set_rooms(rooms.iter().zip(needs).map(|(room, need)| Room::new(room.greater(need))));
                continue;
            }
            let iterations = carried.most_iterations(&trial).ok_or_else(no_bound)?;
            let growths: Vec<Dim> = rooms.iter().zip(needs).map(|(room, need)| (need - room).greater(0)).collect();
            self.prove_steady_growth(carried, &rooms, &growths)?;
            carried.set_rooms(rooms.iter().zip(&growths).map(|(room, growth)| {
                let at_start = room + (&iterations - 1).greater(0) * growth;
                Room { stored: &at_start + growth, at_start }
            }));
            return self.body(carried);
        }
    }

    /// Shows by induction that sizes within `rooms` are within `rooms + t * growths` after `t` iterations.
    fn prove_steady_growth(&mut self, carried: &mut Loop<'b>, rooms: &[Dim], growths: &[Dim]) -> Result<()> {
        // A region that is thrown away supplies a size to stand for `t`.
        let any_vector = self.b.enter(&[TensorType::new(DType::Bool, [Dim::Unknown]).into()], false)[0];
        let done = self.b.expr(any_vector).dim(0);
        let before: Vec<Dim> = rooms.iter().zip(growths).map(|(room, growth)| room + &done * growth).collect();
        carried.set_rooms(before.iter().cloned().map(Room::new));
        let needs = self.body(carried).and_then(|trial| carried.needs(&trial));
        self.b.leave();
        let holds = |((need, before), growth): ((Dim, &Dim), &Dim)| (before + growth).covers(&need);
        if needs?.into_iter().zip(&before).zip(growths).all(holds) { Ok(()) } else { Err(no_bound()) }
    }

    fn trial(
        &mut self,
        carried: &Loop<'b>,
        region: &'b Region,
        unpack: impl FnOnce(&[Value]) -> Result<Vec<Padded<'b>>>,
    ) -> Result<Trial<'b>> {
        let args = unpack(&self.b.enter(&carried.types(), false));
        let results = args.clone().and_then(|args| self.region(region, args));
        Ok(Trial { region: self.b.leave(), args: args?, results: results? })
    }

    fn condition(&mut self, carried: &Loop<'b>) -> Result<Trial<'b>> {
        self.trial(carried, &carried.op.regions[0], |args| carried.unpacked(args, |room| &room.stored))
    }

    fn body(&mut self, carried: &Loop<'b>) -> Result<Trial<'b>> {
        self.trial(carried, &carried.op.regions[1], |args| {
            let mut args = carried.unpacked(args, |room| &room.at_start)?;
            // The clamps change no value, but give bounds to the sizes that are computed from these.
            for Progress { slot, axis, first, last } in &carried.progress {
                let arg = &mut args[*slot];
                match *axis {
                    None => arg.stored = arg.stored.max(first).min(last.greater(first)),
                    Some(axis) if arg.is_padded_along(axis) => {
                        arg.sizes[axis] = arg.sizes[axis].within(&last.greater(0))
                    }
                    Some(_) => {}
                }
            }
            Ok(args)
        })
    }

    /// The counters and sizes that the loop's condition holds below a limit.
    fn progress(&mut self, carried: &Loop<'b>) -> Result<Vec<Progress>> {
        // With the source's own types, no limit rests on a size that a value only starts with.
        let condition = &carried.op.regions[0];
        let types: Vec<Type> = condition.args.iter().map(|&arg| self.source.ty(arg).clone()).collect();
        let args = self.b.exprs(&self.b.enter(&types, false));
        let replayed = self.region(condition, args.iter().copied().map(Padded::whole).collect());
        self.b.leave();
        replayed?;

        let mut found = vec![];
        let mut conjuncts = condition.results.clone();
        while let Some(conjunct) = conjuncts.pop() {
            let Some(op) = self.uses.definition(conjunct) else { continue };
            let (small, large, gap) = match (op.kind, op.direction()) {
                (OpKind::And | OpKind::Reshape, _) => {
                    conjuncts.extend(&op.operands);
                    continue;
                }
                (OpKind::Compare, Some(Direction::Lt)) => (op.operands[0], op.operands[1], 1),
                (OpKind::Compare, Some(Direction::Le)) => (op.operands[0], op.operands[1], 0),
                (OpKind::Compare, Some(Direction::Gt)) => (op.operands[1], op.operands[0], 1),
                (OpKind::Compare, Some(Direction::Ge)) => (op.operands[1], op.operands[0], 0),
                _ => continue,
            };
            let [Some(small), Some(large)] = [small, large].map(|side| only_element(self.values[&side].stored)) else {
                continue;
            };
            let limit = bounds(self.b, &large).high.filter(|limit| self.b.can_compute(limit));
            if let Some(progress) = limit.and_then(|limit| self.rising(carried, &args, &small, limit - gap)) {
                found.push(progress);
            }
        }
        Ok(found)
    }

    /// `quantity`, of the loop's condition on `args`, as the size of one of the loop's values or as a counter.
    fn rising(&self, carried: &Loop<'b>, args: &[Expr<'b>], quantity: &Dim, last: Dim) -> Option<Progress> {
        for (slot, &arg) in args.iter().enumerate() {
            if let Some(axis) = Padded::whole(arg).sizes.iter().position(|size| size == quantity && !size.is_static()) {
                let first = bounds(self.b, &carried.inits[slot].sizes[axis]).low?;
                return Some(Progress { slot, axis: Some(axis), first, last });
            }
        }
        let slot = args.iter().position(|&arg| only_element(arg).as_ref() == Some(quantity))?;
        let body = &carried.op.regions[1];
        let step = self.uses.definition(body.results[slot]).filter(|op| op.kind == OpKind::Add)?;
        let own = step.operands.iter().position(|&operand| operand == body.args[slot])?;
        let added = step.operands[1 - own];
        let added = self.uses.definition(added)?.as_constant()?.data.to_ints();
        // A counter near the end of its type could wrap around.
        const MOST: i64 = 1 << 30;
        let is_modest = matches!(added[..], [1..MOST]) && last.as_static().is_none_or(|last| last < MOST);
        let first = only_element(carried.inits[slot].stored)?;
        is_modest.then_some(Progress { slot, axis: None, first: bounds(self.b, &first).low?, last })
    }
}

/// The value of an integer tensor that has one element.
fn only_element(x: Expr) -> Option<Dim> {
    let [only] = x.tracked_elements()?.try_into().ok()?;
    Some(only)
}
