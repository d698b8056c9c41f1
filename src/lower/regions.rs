//! Branches and loops over items and variables, whichever TensorFlow construct they come from.

use std::collections::BTreeSet;

use super::context::Context;
use super::item::{Item, VariableId};
use super::variables::State;
use crate::error::Result;
use crate::ir::builder::{Builder, Expr, OpenRegion};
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

/// What lowering a region gave.
struct Attempt<T> {
    region: OpenRegion,
    result: T,
    /// The variables that it assigned.
    assigned: State,
}

/// Lowers `inside` in a new region, and undoes its assignments.
fn attempt<T>(
    context: &Context,
    args: &[Type],
    prepare: impl FnOnce(Vec<Value>) -> Vec<Item>,
    inside: impl FnOnce(&[Item]) -> Result<T>,
) -> Result<Attempt<T>> {
    let Context { b, variables, .. } = context;
    if b.depth() >= MAX_NESTING {
        bail!(Limit, "branches and loops nest deeper than the limit of {MAX_NESTING}");
    }
    let outside = variables.mark();
    let state = prepare(b.enter(args, false));
    let prepared = variables.mark();
    let result = inside(&state);
    let region = b.leave();
    let mut assigned = variables.undo(prepared);
    assigned.retain(|&id, _| variables.outlives(id, b.depth()));
    variables.undo(outside);
    Ok(Attempt { region, result: result?, assigned })
}

/// A branch. Its result has a slot for each of its own values, and then for each variable that any branch assigns.
type Branch = Attempt<Vec<Item>>;

/// Runs one of `count` branches. A boolean selector picks the first when it is true.
pub fn branches(
    context: &Context,
    selector: &Item,
    count: usize,
    mut branch: impl FnMut(usize) -> Result<Vec<Item>>,
) -> Result<Vec<Item>> {
    let b = context.b;
    ensure!(count > 0, "there is no branch");
    if let Item::Tensor(value) = *selector
        && let Some(known) = b.expr(value).as_int()
    {
        let index = if b.expr(value).dtype() == DType::Bool { 1 - known } else { known };
        return branch(usize::try_from(index).unwrap_or(count).min(count - 1));
    }
    let mut branches: Vec<Branch> =
        (0..count).map(|index| attempt(context, &[], |_| vec![], |_| branch(index))).collect::<Result<_>>()?;
    let own_count = branches[0].result.len();
    let variables = add_slots_for_variables(context, &mut branches)?;

    // A slot that needs no result of the op has its outcome here.
    let mut outcomes: Vec<Option<Item>> = vec![];
    for slot in 0..own_count + variables.len() {
        outcomes.push(settle_slot(context, selector, &mut branches, slot)?);
    }
    let templates = branches[0].result.clone();
    let close = |branch: Branch| {
        let open_slots = branch.result.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_none());
        (branch.region, open_slots.flat_map(|(item, _)| item.values()).collect())
    };
    let mut results = match selector {
        Item::Tensor(selector) => b.branch(*selector, branches.into_iter().map(close).collect())?.into_iter(),
        Item::Blocked(_) => vec![].into_iter(),
        _ => bail!(Invalid, "the predicate is not a tensor"),
    };
    let item =
        |(outcome, template): (Option<Item>, Item)| outcome.unwrap_or_else(|| template.with_values(&mut results));
    let mut items: Vec<Item> = outcomes.into_iter().zip(templates).map(item).collect();
    for (id, item) in variables.into_iter().zip(items.split_off(own_count)) {
        context.variables.write(id, item);
    }
    Ok(items)
}

/// Gives the variables that some branch assigns, whose last values each branch now has as results.
fn add_slots_for_variables(context: &Context, branches: &mut [Branch]) -> Result<BTreeSet<VariableId>> {
    /// Looking up this many variables takes about as long as emitting an op.
    const VARIABLES_PER_OP: usize = 4;
    let own_count = branches[0].result.len();
    let variables: BTreeSet<VariableId> = branches.iter().flat_map(|branch| branch.assigned.keys()).copied().collect();
    for Attempt { result, assigned, .. } in branches {
        ensure!(result.len() == own_count, "the branches give different numbers of results");
        context.b.charge(variables.len() / VARIABLES_PER_OP);
        let last_value = |id: &VariableId| assigned.get(id).cloned().unwrap_or_else(|| context.variables.read(*id));
        result.extend(variables.iter().map(last_value));
    }
    Ok(variables)
}

/// What `slot` holds whichever branch runs. If that depends on the branch, gives its items one form, and `None`.
fn settle_slot(context: &Context, selector: &Item, branches: &mut [Branch], slot: usize) -> Result<Option<Item>> {
    let mut items: Vec<Item> = branches.iter().map(|branch| branch.result[slot].clone()).collect();
    if items.iter().all(|item| *item == items[0]) {
        return Ok(items.into_iter().next());
    }
    if let Some(blocked) = context.obstacles.join(items.iter().chain([selector]).filter_map(Item::blocked)) {
        return Ok(Some(Item::Blocked(blocked)));
    }
    // Tensors need nothing from one another, so the first stands for them all.
    items.dedup_by(|a, b| matches!((a, b), (Item::Tensor(_), Item::Tensor(_))));
    for branch in branches {
        for other in &items {
            branch.result[slot] = branch.result[slot].completed(other, context.b)?;
        }
    }
    Ok(None)
}

/// Lowers a loop. One whose shapes change is unrolled for as long as it is known to go on.
pub fn run_loop(context: &Context, inits: Vec<Item>, invariant: &[bool], parts: &mut dyn Loop) -> Result<Vec<Item>> {
    /// A shape often settles after the first iterations, as when a scalar is broadcast.
    const ITERATIONS_TO_SETTLE: usize = 2;
    let mut carried = Carried { context, items: inits, invariant, variables: vec![] };
    for unrolled in 0.. {
        let proceeds = carried.known_to_proceed(parts)?;
        if proceeds == Some(false) {
            break;
        }
        let can_unroll = proceeds == Some(true) && unrolled < MAX_UNROLLED_ITERATIONS;
        if (unrolled <= ITERATIONS_TO_SETTLE || !can_unroll) && carried.roll(parts, can_unroll)? {
            break;
        }
        let state = carried.unpack(carried.items.clone());
        carried.items = carried.one_iteration(parts, &state)?;
    }
    Ok(carried.unpack(carried.items.clone()))
}

/// A loop's own values, followed by those of the variables that it assigns.
struct Carried<'l> {
    context: &'l Context<'l>,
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

    fn varying_types(&self) -> Vec<Type> {
        self.varying_values(&self.items).into_iter().map(|value| self.context.b.ty(value)).collect()
    }

    fn with_values(&self, values: Vec<Value>) -> Vec<Item> {
        let mut values = values.into_iter();
        self.items
            .iter()
            .enumerate()
            .map(|(slot, item)| if self.varies(slot) { item.with_values(&mut values) } else { item.clone() })
            .collect()
    }

    /// Makes the variables among `items` current, and gives the loop's own values.
    fn unpack(&self, mut items: Vec<Item>) -> Vec<Item> {
        for (&id, item) in self.variables.iter().zip(items.split_off(self.invariant.len())) {
            self.context.variables.write(id, item);
        }
        items
    }

    fn one_iteration(&self, parts: &mut dyn Loop, state: &[Item]) -> Result<Vec<Item>> {
        let mut next = parts.body(state)?;
        ensure!(next.len() == state.len(), "the loop's body takes {} values and gives {}", state.len(), next.len());
        next.extend(self.variables.iter().map(|&id| self.context.variables.read(id)));
        Ok(next)
    }

    fn proceeds(&self, parts: &mut dyn Loop, state: &[Item]) -> Result<Item> {
        Ok(match parts.condition(state)? {
            Item::Tensor(value) => Item::Tensor(truth(self.context.b.expr(value)).value),
            other => other,
        })
    }

    /// Whether the next iteration runs, if that is known now.
    fn known_to_proceed(&self, parts: &mut dyn Loop) -> Result<Option<bool>> {
        let trial =
            attempt(self.context, &[], |_| self.unpack(self.items.clone()), |state| self.proceeds(parts, state))?;
        let Item::Tensor(proceed) = trial.result else { return Ok(None) };
        Ok(self.context.b.expr(proceed).as_int().filter(|_| trial.assigned.is_empty()).map(|known| known != 0))
    }

    /// Emits the rest of the loop as a `while`, unless its shapes change and `can_unroll`. Says whether it did.
    fn roll(&mut self, parts: &mut dyn Loop, can_unroll: bool) -> Result<bool> {
        let b = self.context.b;
        let mut types = self.varying_types();
        loop {
            let prepare = |args| self.unpack(self.with_values(args));
            let body = attempt(self.context, &types, prepare, |state| self.one_iteration(parts, state))?;
            let cond = attempt(self.context, &types, prepare, |state| self.proceeds(parts, state))?;
            if !cond.assigned.is_empty() {
                bail!(Unsupported, "the loop's condition assigns a variable");
            }
            if self.widen_kinds(&body, &cond.result)? {
                types = self.varying_types();
                continue;
            }
            let Item::Tensor(proceed) = cond.result else {
                ensure!(cond.result.blocked().is_some(), "the loop's condition is not a tensor");
                return Ok(true);
            };
            b.reenter(body.region);
            let next = self.in_own_form(&body.result);
            let body = b.leave();
            let next = self.varying_values(&next?);
            let next_types: Vec<Type> = next.iter().map(|&value| b.ty(value)).collect();
            if can_unroll && types.iter().zip(&next_types).any(|(before, after)| changes_shape(b, before, after)) {
                return Ok(false);
            }
            let joined: Vec<Type> = types
                .iter()
                .zip(&next_types)
                .map(|(before, after)| b.join_types(before, after))
                .collect::<Result<_>>()?;
            if joined == types {
                let inits = self.varying_values(&self.items);
                let results = b.close_loop(&inits, types, cond.region.close(vec![proceed]), body, &next)?;
                self.items = self.with_values(results);
                return Ok(true);
            }
            types = joined;
        }
    }

    /// The body's results, in the form that the loop's arguments have.
    fn in_own_form(&self, results: &[Item]) -> Result<Vec<Item>> {
        let complete = |(next, own): (&Item, &Item)| {
            if own.values().is_empty() { Ok(own.clone()) } else { next.completed(own, self.context.b) }
        };
        results.iter().zip(&self.items).map(complete).collect()
    }

    /// Adapts what the loop carries to what an iteration gave. Says whether anything changed.
    fn widen_kinds(&mut self, body: &Attempt<Vec<Item>>, proceeds: &Item) -> Result<bool> {
        let Context { b, obstacles, variables, .. } = self.context;
        let before = self.items.clone();
        for (slot, next) in body.result.iter().enumerate() {
            let is_unused = before[slot] == Item::Absent && *next == Item::Absent;
            if self.varies(slot) && before[slot].blocked().is_none() && !is_unused {
                self.items[slot] = match obstacles.join([next, proceeds].into_iter().filter_map(Item::blocked)) {
                    Some(blocked) => Item::Blocked(blocked),
                    None => before[slot].completed(next, b)?,
                };
            }
        }
        let known: BTreeSet<VariableId> = self.variables.iter().copied().collect();
        for &id in body.assigned.keys().filter(|id| !known.contains(id)) {
            self.variables.push(id);
            self.items.push(variables.read(id));
        }
        if self.items != before {
            return Ok(true);
        }
        // A value that was blocked on entry must also report the obstacles inside the loop.
        for (item, next) in self.items.iter_mut().zip(&body.result) {
            if let Some(own) = item.blocked() {
                *item = Item::Blocked(obstacles.join([own].into_iter().chain(next.blocked())).unwrap_or(own));
            }
        }
        Ok(false)
    }
}

/// Whether an iteration changes a shape, and does not merely describe it in another way.
fn changes_shape(b: &Builder, before: &Type, after: &Type) -> bool {
    let (Type::Tensor(before), Type::Tensor(after)) = (before, after) else { return false };
    let is_restated = |(old, new): (&Dim, &Dim)| {
        let may_be_equal = !old.is_static() && !new.is_static() && old.equals(new).is_none();
        old == new || old.is_unknown() || (may_be_equal && b.broadcast_size(old, new).as_ref() == Some(new))
    };
    before.rank() != after.rank() || !before.shape.iter().zip(&after.shape).all(is_restated)
}
