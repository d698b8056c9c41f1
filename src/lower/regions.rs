//! Branches and loops over items and variables, whichever TensorFlow construct they come from.

use std::collections::BTreeSet;

use super::item::{Item, VariableId};
use super::variables::State;
use super::walk::Walker;
use crate::error::Result;
use crate::ir::builder::{Expr, OpenRegion};
use crate::ir::{Dim, Type, Value};
use crate::limits::{MAX_NESTING, MAX_UNROLLED_ITERATIONS};
use crate::tensor::DType;

/// The two parts of a loop. Each gets the loop's values.
pub trait Loop {
    fn condition(&mut self, state: &[Item]) -> Result<Item>;
    fn body(&mut self, state: &[Item]) -> Result<Vec<Item>>;
}

/// TensorFlow's truth: a scalar is true unless it is zero, any other tensor unless it is empty.
pub fn truth(x: Expr) -> Expr {
    match (x.rank(), x.dtype()) {
        (0, DType::Bool) => x,
        (0, _) => x.ne(0),
        _ => x.b.size(&x.count(), DType::I64).ne(0),
    }
}

fn values(items: &[Item]) -> Vec<Value> {
    items.iter().flat_map(Item::values).collect()
}

/// What lowering a region gave.
struct Attempt<T> {
    region: OpenRegion,
    result: T,
    /// The variables that it assigned.
    assigned: State,
}

/// A loop's own values, followed by those of the variables that it assigns.
struct Carried<'l> {
    items: Vec<Item>,
    /// For each of the loop's own values, whether the body passes it on unchanged.
    invariant: &'l [bool],
    variables: Vec<VariableId>,
}

impl Carried<'_> {
    fn varies(&self, slot: usize) -> bool {
        self.invariant.get(slot) != Some(&true)
    }

    fn varying_values(&self, items: &[Item]) -> Vec<Value> {
        items.iter().enumerate().filter(|(slot, _)| self.varies(*slot)).flat_map(|(_, item)| item.values()).collect()
    }

    fn with_values(&self, values: Vec<Value>) -> Vec<Item> {
        let mut values = values.into_iter();
        self.items
            .iter()
            .enumerate()
            .map(|(slot, item)| if self.varies(slot) { item.with_values(&mut values) } else { item.clone() })
            .collect()
    }
}

impl Walker<'_> {
    /// Lowers `inside` in a new region, and undoes its assignments.
    fn attempt<T>(
        &self,
        args: &[Type],
        prepare: impl FnOnce(Vec<Value>) -> Vec<Item>,
        inside: impl FnOnce(&[Item]) -> Result<T>,
    ) -> Result<Attempt<T>> {
        if self.b.depth() >= MAX_NESTING {
            bail!(Limit, "branches and loops nest deeper than the limit of {MAX_NESTING}");
        }
        let outside = self.variables.mark();
        let state = prepare(self.b.enter(args, false));
        let prepared = self.variables.mark();
        let result = inside(&state);
        let region = self.b.leave();
        let mut assigned = self.variables.undo(prepared);
        assigned.retain(|&id, _| self.variables.outlives(id, self.b.depth()));
        self.variables.undo(outside);
        Ok(Attempt { region, result: result?, assigned })
    }

    /// Runs one of `count` branches. A boolean selector picks the first when it is true.
    pub fn branches(
        &self,
        selector: &Item,
        count: usize,
        mut branch: impl FnMut(usize) -> Result<Vec<Item>>,
    ) -> Result<Vec<Item>> {
        ensure!(count > 0, "there is no branch");
        if let Item::Tensor(value) = selector
            && let Some(known) = self.b.expr(*value).as_int()
        {
            let index = if self.b.expr(*value).dtype() == DType::Bool { 1 - known } else { known };
            return branch(usize::try_from(index).unwrap_or(count).min(count - 1));
        }
        let mut attempts: Vec<Attempt<Vec<Item>>> =
            (0..count).map(|index| self.attempt(&[], |_| vec![], |_| branch(index))).collect::<Result<_>>()?;
        let own = attempts[0].result.len();
        let variables: BTreeSet<VariableId> =
            attempts.iter().flat_map(|attempt| &attempt.assigned).map(|(id, _)| *id).collect();
        for Attempt { result, assigned, .. } in &mut attempts {
            ensure!(result.len() == own, "the branches give different numbers of results");
            self.b.charge(variables.len() / 4);
            let last_value = |id: &VariableId| assigned.get(id).cloned().unwrap_or_else(|| self.read(*id));
            result.extend(variables.iter().map(last_value));
        }

        // A slot that needs no result of the op has its outcome here.
        let mut outcomes: Vec<Option<Item>> = vec![];
        for slot in 0..own + variables.len() {
            let column: Vec<Item> = attempts.iter().map(|attempt| attempt.result[slot].clone()).collect();
            let same = column.iter().all(|item| *item == column[0]);
            let blocked =
                || self.obstacles.join(column.iter().chain([selector]).filter_map(Item::blocked)).map(Item::Blocked);
            outcomes.push(if same { Some(column[0].clone()) } else { blocked() });
            if outcomes[slot].is_none() {
                // Tensors need nothing from one another, so the first stands for them all.
                let mut kinds = column;
                kinds.dedup_by(|a, b| matches!((a, b), (Item::Tensor(_), Item::Tensor(_))));
                for attempt in &mut attempts {
                    attempt.result[slot] = kinds
                        .iter()
                        .try_fold(attempt.result[slot].clone(), |item, other| item.completed(other, self.b))?;
                }
            }
        }
        let open = |items: &[Item]| {
            items
                .iter()
                .zip(&outcomes)
                .filter(|(_, outcome)| outcome.is_none())
                .map(|(item, _)| item.clone())
                .collect::<Vec<_>>()
        };
        let templates = attempts[0].result.clone();
        let regions = attempts.into_iter().map(|attempt| (attempt.region, values(&open(&attempt.result)))).collect();
        let mut results = match selector {
            Item::Tensor(selector) => self.b.branch(*selector, regions)?.into_iter(),
            Item::Blocked(_) => vec![].into_iter(),
            _ => bail!(Invalid, "the predicate is not a tensor"),
        };
        let mut items: Vec<Item> = outcomes
            .into_iter()
            .zip(templates)
            .map(|(outcome, template)| outcome.unwrap_or_else(|| template.with_values(&mut results)))
            .collect();
        variables.into_iter().zip(items.split_off(own)).for_each(|(id, item)| self.variables.write(id, item));
        Ok(items)
    }

    /// Makes the variables that `carried` holds current, and gives the loop's own values.
    fn unpack(&self, carried: &Carried, mut items: Vec<Item>) -> Vec<Item> {
        let values = items.split_off(carried.invariant.len());
        carried.variables.iter().zip(values).for_each(|(&id, item)| self.variables.write(id, item));
        items
    }

    fn one_iteration(&self, carried: &Carried, parts: &mut dyn Loop, state: &[Item]) -> Result<Vec<Item>> {
        let mut next = parts.body(state)?;
        ensure!(next.len() == state.len(), "the loop's body takes {} values and gives {}", state.len(), next.len());
        next.extend(carried.variables.iter().map(|&id| self.read(id)));
        Ok(next)
    }

    fn proceeds(&self, parts: &mut dyn Loop, state: &[Item]) -> Result<Item> {
        Ok(match parts.condition(state)? {
            Item::Tensor(value) => Item::Tensor(truth(self.b.expr(value)).value),
            other => other,
        })
    }

    /// Whether the next iteration runs, if that is known now.
    fn known_to_proceed(&self, carried: &Carried, parts: &mut dyn Loop) -> Result<Option<bool>> {
        let trial =
            self.attempt(&[], |_| self.unpack(carried, carried.items.clone()), |state| self.proceeds(parts, state))?;
        let Item::Tensor(proceed) = trial.result else { return Ok(None) };
        Ok(self.b.expr(proceed).as_int().filter(|_| trial.assigned.is_empty()).map(|known| known != 0))
    }

    /// Lowers a loop. One whose shapes change is unrolled for as long as it is known to go on.
    pub fn run_loop(&self, inits: Vec<Item>, invariant: &[bool], parts: &mut dyn Loop) -> Result<Vec<Item>> {
        /// A shape often settles after the first iterations, as when a scalar is broadcast.
        const ITERATIONS_TO_SETTLE: usize = 2;
        let mut carried = Carried { items: inits, invariant, variables: vec![] };
        for unrolled in 0.. {
            let proceeds = self.known_to_proceed(&carried, parts)?;
            if proceeds == Some(false) {
                break;
            }
            let can_unroll = proceeds == Some(true) && unrolled < MAX_UNROLLED_ITERATIONS;
            if (unrolled <= ITERATIONS_TO_SETTLE || !can_unroll) && self.roll(&mut carried, parts, can_unroll)? {
                break;
            }
            let state = self.unpack(&carried, carried.items.clone());
            carried.items = self.one_iteration(&carried, parts, &state)?;
        }
        Ok(self.unpack(&carried, carried.items.clone()))
    }

    /// Emits the rest of the loop as a `while`, unless its shapes change and `can_unroll`.
    fn roll(&self, carried: &mut Carried, parts: &mut dyn Loop, can_unroll: bool) -> Result<bool> {
        let types_of = |carried: &Carried| {
            carried.varying_values(&carried.items).into_iter().map(|value| self.b.ty(value)).collect::<Vec<_>>()
        };
        let mut types = types_of(carried);
        loop {
            let prepare = |args| self.unpack(carried, carried.with_values(args));
            let body = self.attempt(&types, prepare, |state| self.one_iteration(carried, parts, state))?;
            let cond = self.attempt(&types, prepare, |state| self.proceeds(parts, state))?;
            if !cond.assigned.is_empty() {
                bail!(Unsupported, "the loop's condition assigns a variable");
            }
            if self.widen_kinds(carried, &body, &cond.result)? {
                types = types_of(carried);
                continue;
            }
            let Item::Tensor(proceed) = cond.result else {
                ensure!(cond.result.blocked().is_some(), "the loop's condition is not a tensor");
                return Ok(true);
            };
            // The body's results, in the form that the loop's arguments have.
            self.b.reenter(body.region);
            let complete = |(next, own): (&Item, &Item)| {
                if own.values().is_empty() { Ok(own.clone()) } else { next.completed(own, self.b) }
            };
            let next: Result<Vec<Item>> = body.result.iter().zip(&carried.items).map(complete).collect();
            let (region, next) = (self.b.leave(), carried.varying_values(&next?));
            let next_types: Vec<Type> = next.iter().map(|&value| self.b.ty(value)).collect();
            if can_unroll && types.iter().zip(&next_types).any(|(before, after)| self.changes_shape(before, after)) {
                return Ok(false);
            }
            let joined: Vec<Type> =
                types.iter().zip(&next_types).map(|(a, b)| self.b.join_types(a, b)).collect::<Result<_>>()?;
            if joined == types {
                let inits = carried.varying_values(&carried.items);
                carried.items = carried.with_values(self.b.close_loop(
                    &inits,
                    types,
                    cond.region.close(vec![proceed]),
                    region,
                    &next,
                )?);
                return Ok(true);
            }
            types = joined;
        }
    }

    /// Whether an iteration changes a shape, and does not merely describe it in another way.
    fn changes_shape(&self, before: &Type, after: &Type) -> bool {
        let (Type::Tensor(before), Type::Tensor(after)) = (before, after) else { return false };
        let restated = |(a, b): (&Dim, &Dim)| {
            a == b
                || a.is_unknown()
                || (!a.is_static()
                    && !b.is_static()
                    && a.equals(b).is_none()
                    && self.b.broadcast_size(a, b).as_ref() == Some(b))
        };
        before.rank() != after.rank() || !before.shape.iter().zip(&after.shape).all(restated)
    }

    /// Adapts what the loop carries to what an iteration gave. Says whether anything changed.
    fn widen_kinds(&self, carried: &mut Carried, body: &Attempt<Vec<Item>>, proceeds: &Item) -> Result<bool> {
        let before = carried.items.clone();
        for (slot, next) in body.result.iter().enumerate() {
            if carried.varies(slot)
                && before[slot].blocked().is_none()
                && (before[slot] != Item::Absent || *next != Item::Absent)
            {
                carried.items[slot] = match self.obstacles.join([next, proceeds].into_iter().filter_map(Item::blocked))
                {
                    Some(blocked) => Item::Blocked(blocked),
                    None => before[slot].completed(next, self.b)?,
                };
            }
        }
        let known: BTreeSet<VariableId> = carried.variables.iter().copied().collect();
        for &id in body.assigned.keys().filter(|id| !known.contains(id)) {
            carried.variables.push(id);
            carried.items.push(self.read(id));
        }
        let changed = carried.items != before;
        // A value that was blocked on entry must also report the obstacles inside the loop.
        for (item, next) in carried.items.iter_mut().zip(&body.result).filter(|_| !changed) {
            if let Some(own) = item.blocked() {
                *item = Item::Blocked(self.obstacles.join([own].into_iter().chain(next.blocked())).unwrap_or(own));
            }
        }
        Ok(changed)
    }
}
