//! The walk over a function. The regions of loops and branches are planned once, however often they run.

use rustc_hash::FxHashSet;

use super::fuse::Groups;
use super::layers::Layers;
use super::planner::Planner;
use super::scope::LoopScope;
use super::steps::{Kernel, Loop, Place, Plan, Sequence};
use crate::error::Result;
use crate::fast::simd::Isa;
use crate::fast::view::{Slot, View};
use crate::ir::{Function, Op, OpKind, Region, Uses, Value};

/// Plans a function that calls no other. It is an error if it has values other than ranked tensors.
pub fn plan(function: &Function, isa: Isa) -> Result<Plan> {
    let uses = Uses::of(function);
    let layers = Layers::of(&uses);
    let mut planner = Planner::new(&uses, &layers, isa);
    let args = planner.define_all(&function.body.args)?;
    planner.region(&function.body)?;
    let outputs = planner.contiguous_places(&function.body.results)?;
    Ok(planner.finish(args, outputs))
}

impl<'f> Planner<'f> {
    /// Turns each op into a view, part of a fused kernel, or a step.
    fn region(&mut self, region: &'f Region) -> Result<()> {
        let groups = Groups::of(self, region);
        let outer = self.loc.clone();
        for (index, op) in region.ops.iter().enumerate().filter(|(index, _)| !groups.is_absorbed(*index)) {
            self.loc = op.loc.clone();
            let one = |view: Option<View>| view.map(|view| vec![view]);
            let views = match op.kind {
                OpKind::Constant => one(self.literal(op)?),
                _ if let Some(members) = groups.members(index) => one(Some(self.fused(op, &members)?)),
                _ if let Some(layer) = self.layers.ending_at(op) => one(Some(self.normalisation(op, layer)?)),
                OpKind::Sort if self.has_plain_values(op) => self.sort(op)?,
                OpKind::Reduce if op.results.len() == 2 && self.has_plain_values(op) => self.choice(op)?,
                _ if self.is_plain(op) && !op.is_control_flow() => one(self.kernel(op)?),
                _ => None,
            };
            match (views, op.kind) {
                (Some(views), _) => {
                    self.places.extend(op.results.iter().copied().zip(views.into_iter().map(Place::View)))
                }
                (None, OpKind::While) => self.repeat(op)?,
                (None, OpKind::If | OpKind::Case) => self.branch(op)?,
                (None, _) => self.reference(op)?,
            }
        }
        self.loc = outer;
        Ok(())
    }

    fn repeat(&mut self, op: &'f Op) -> Result<()> {
        let condition = &op.regions[0];
        let body = &op.regions[1];
        let types = |values: &[Value]| values.iter().map(|&value| self.function.ty(value)).collect::<Vec<_>>();
        let shapes = |values| types(values).iter().map(|ty| ty.as_tensor()?.static_shape()).collect::<Vec<_>>();
        if shapes(&condition.args) != shapes(&body.args) || shapes(&op.results) != shapes(&body.args) {
            bail!(Unsupported, "a loop gives its values different static shapes");
        }
        let initial = self.hand_over(&op.operands, &body.args)?;
        let outer = self.scope.replace(LoopScope::new(self.slots.len()));
        let args = self.define_all(&body.args)?;
        for (&alias, &arg) in condition.args.iter().zip(&body.args) {
            self.places.insert(alias, self.place(arg)?);
        }
        let condition = self.sequence(condition, Vec::new(), &condition.results)?;
        let body = self.sequence(body, args, &body.args)?;
        let scope = std::mem::replace(&mut self.scope, outer);
        self.steps.extend(scope.into_iter().flat_map(|scope| scope.before));
        let mut captured = [condition.captured(), body.captured()].concat();
        let carried: FxHashSet<Slot> = body.args.iter().copied().collect();
        captured.retain(|slot| !carried.contains(slot));
        let reads = [&initial[..], &captured].concat();
        let writes = self.define_all(&op.results)?;
        let repeated = Loop { initial, captured: captured.into_iter().collect(), condition, body };
        self.emit(Kernel::While(Box::new(repeated)), reads, writes);
        Ok(())
    }

    fn branch(&mut self, op: &'f Op) -> Result<()> {
        let selector = self.view(op.operands[0])?;
        let outer = std::mem::replace(&mut self.is_conditional, true);
        let scope = self.scope.take();
        let branches = op.regions.iter().map(|region| self.sequence(region, Vec::new(), &op.results));
        let mut branches = branches.collect::<Result<Vec<_>>>()?;
        self.is_conditional = outer;
        self.scope = scope;
        if op.kind == OpKind::If {
            branches.reverse();
        }
        let reads: Vec<Slot> = branches.iter().flat_map(Sequence::captured).chain([selector.slot]).collect();
        let writes = self.define_all(&op.results)?;
        self.emit(Kernel::Case(selector, branches), reads, writes);
        Ok(())
    }

    /// Plans a region whose results become values of the types of `receivers`.
    fn sequence(&mut self, region: &'f Region, args: Vec<Slot>, receivers: &[Value]) -> Result<Sequence> {
        let outer = std::mem::take(&mut self.steps);
        self.region(region)?;
        let results = self.hand_over(&region.results, receivers)?;
        Ok(Sequence::new(args, std::mem::replace(&mut self.steps, outer), results, &self.slots))
    }

    /// Slots that hold exactly these values, in the form that the types of `receivers` call for.
    fn hand_over(&mut self, values: &[Value], receivers: &[Value]) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        for (&value, &receiver) in values.iter().zip(receivers) {
            let ty = self.ty(receiver)?;
            slots.push(match self.place(value)? {
                Place::View(view) if ty.static_shape().as_ref() == Some(&view.shape) => self.whole(&view)?.slot,
                _ => {
                    let source = self.contiguous_places(&[value])?.remove(0);
                    let result = self.new_place(ty)?.slot();
                    self.emit(Kernel::Conform(source.clone(), ty.clone()), [source.slot()], vec![result]);
                    result
                }
            });
        }
        Ok(slots)
    }
}
