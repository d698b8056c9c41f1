//! Which steps get a box: those that carry the data from the inputs to the outputs.
//!
//! The others work out sizes, prepare weights or check values. Each is folded into the first box that needs it.

use super::Family;
use super::wiring::{Role, Source, Wiring};
use crate::inspect::outline::{ARGUMENT, Outline, RESULT_TYPE, Step};
use crate::tf::conduct::{Conduct, is_among, of_op_type};
use crate::tf::registered_op;

/// Ops that look only at their operand's shape.
const SIZES: &str = "Shape ShapeN Size Rank VariableShape TensorListLength TensorListElementShape TensorArraySize* \
    stablehlo.get_dimension_size";

pub struct Visibility {
    /// For each step, the one whose box stands for it: itself, if it has one. `None` if a call does not need it.
    pub hosts: Vec<Option<usize>>,
    /// Whether each step depends on the values of the inputs.
    pub carries_data: Vec<bool>,
}

struct Chooser<'a> {
    outline: &'a Outline,
    wiring: &'a Wiring<'a>,
    is_called: Vec<bool>,
    /// For each enclosure, whether its steps may have boxes.
    is_open: Vec<bool>,
    is_shown: Vec<bool>,
}

impl Visibility {
    /// A step that `stands_out` has a box in any case.
    pub fn of(outline: &Outline, wiring: &Wiring, stands_out: impl Fn(&Step) -> bool) -> Self {
        let mut chooser = Chooser { outline, wiring, is_called: outline.called(), is_open: vec![], is_shown: vec![] };
        chooser.open(|runner| wiring.roles[runner] != Role::Op);
        let carries_data = chooser.data_carriers();
        let is_needed = chooser.needed();
        let is_wanted = |step: usize| {
            wiring.roles[step] == Role::Output
                || (carries_data[step] && is_needed[step])
                || stands_out(&outline.nodes[step])
        };
        chooser.is_shown = chooser.all().map(|step| chooser.can_be_shown(step) && is_wanted(step)).collect();
        chooser.show_what_makes_outputs();
        chooser.show_runners();
        Self { hosts: chooser.hosts(), carries_data }
    }

    pub fn has_box(&self, step: usize) -> bool {
        self.hosts[step] == Some(step)
    }
}

fn scope(step: &Step) -> &str {
    step.own_name().rsplit_once('/').map_or("", |(scope, _)| scope)
}

/// Whether it changes state or reaches outside, as an op that nobody knows may.
fn acts(step: &Step) -> bool {
    match step.attrs.get(RESULT_TYPE) {
        Some(types) => {
            let is_size_check = step.attrs.get("call_target_name").is_some_and(|name| name.contains("shape_assertion"));
            (types.is_empty() || types.contains("token")) && !is_size_check
        }
        None => step.op != ARGUMENT && of_op_type(&step.op, registered_op(&step.op).as_ref()) == Conduct::Writes,
    }
}

/// Whether each step is among `pending`, or is led to from there.
fn spread<I: Iterator<Item = usize>>(count: usize, mut pending: Vec<usize>, next: impl Fn(usize) -> I) -> Vec<bool> {
    let mut is_reached = vec![false; count];
    while let Some(step) = pending.pop() {
        if !std::mem::replace(&mut is_reached[step], true) {
            pending.extend(next(step));
        }
    }
    is_reached
}

impl Chooser<'_> {
    fn all(&self) -> std::ops::Range<usize> {
        0..self.outline.nodes.len()
    }

    fn sources(&self, step: usize) -> impl Iterator<Item = usize> {
        self.wiring.operands[step].iter().filter_map(Source::step)
    }

    /// A state also depends on what decides whether its loop goes on.
    fn sources_and_condition(&self, step: usize) -> impl Iterator<Item = usize> {
        self.sources(step).chain(self.wiring.conditions.get(&step).and_then(Source::step))
    }

    /// The sources whose values, and not only their shapes, the step reads.
    fn value_sources(&self, step: usize) -> impl Iterator<Item = usize> {
        let reads_values = self.computes(step) && !is_among(&self.outline.nodes[step].op, SIZES);
        self.sources(step).filter(move |_| reads_values)
    }

    fn computes(&self, step: usize) -> bool {
        let role = self.wiring.roles[step];
        role == Role::Input || role.takes_operands()
    }

    fn can_be_shown(&self, step: usize) -> bool {
        let enclosure = self.outline.nodes[step].provenance.enclosure;
        self.is_called[step] && self.computes(step) && enclosure.is_none_or(|enclosure| self.is_open[enclosure])
    }

    /// Opens each body whose runner `opens`, unless it is inside one that stays closed.
    fn open(&mut self, opens: impl Fn(usize) -> bool) {
        self.is_open.clear();
        for (enclosure, runner) in self.outline.enclosures.iter().zip(&self.wiring.runners) {
            let is_outer_open = enclosure.outer.is_none_or(|outer| self.is_open[outer]);
            self.is_open.push(is_outer_open && runner.is_none_or(&opens));
        }
    }

    /// What follows from the inputs. Products and lookups count too, since a layer may be fed by noise or by positions.
    fn data_carriers(&self) -> Vec<bool> {
        let Wiring { steps, roles, .. } = self.wiring;
        let mut users = vec![vec![]; steps.len()];
        self.all().for_each(|step| self.value_sources(step).for_each(|source| users[source].push(step)));
        let starts = |&step: &usize| match (roles[step], Family::of(&steps[step].op)) {
            (Role::Input, _) | (Role::Op, Some(Family::Convolution | Family::Product)) => true,
            (Role::Op, Some(Family::Lookup)) => self.sources(step).any(|source| roles[source] == Role::Weight),
            // A snapshot does not say what a body is given.
            (Role::Op, _) => steps[step].op == ARGUMENT && steps[step].provenance.enclosure.is_none(),
            _ => false,
        };
        let carries_data = spread(steps.len(), self.all().filter(starts).collect(), |step| users[step].iter().copied());
        let has_data = self.all().any(|step| roles[step] == Role::Output && carries_data[step]);
        if has_data { carries_data } else { vec![true; steps.len()] }
    }

    /// What the outputs and the effects are computed from, which leaves out mere checks.
    fn needed(&self) -> Vec<bool> {
        let Wiring { steps, roles, .. } = self.wiring;
        let mut acts_by_op = rustc_hash::FxHashMap::default();
        let mut is_end = |step: usize| match roles[step] {
            Role::Output => true,
            Role::Op if steps[step].attrs.contains_key(RESULT_TYPE) => acts(&steps[step]),
            Role::Op => *acts_by_op.entry(&steps[step].op).or_insert_with(|| acts(&steps[step])),
            _ => false,
        };
        let ends = self.all().filter(|&step| self.is_called[step] && is_end(step)).collect();
        spread(steps.len(), ends, |step| self.sources_and_condition(step))
    }

    fn show_what_makes_outputs(&mut self) {
        let outputs = self.all().filter(|&step| self.wiring.roles[step] == Role::Output);
        let makers: Vec<usize> = outputs.flat_map(|output| self.sources(output)).collect();
        makers.into_iter().for_each(|maker| self.is_shown[maker] |= self.can_be_shown(maker));
    }

    /// Shows each loop, branch and module that has a box in it, and closes the others.
    fn show_runners(&mut self) {
        let mut has_box = vec![false; self.outline.enclosures.len()];
        let shown = self.all().filter(|&step| self.is_shown[step]);
        shown.filter_map(|step| self.outline.nodes[step].provenance.enclosure).for_each(|own| has_box[own] = true);
        for (position, enclosure) in self.outline.enclosures.iter().enumerate().rev() {
            if has_box[position] {
                enclosure.outer.into_iter().for_each(|outer| has_box[outer] = true);
                self.wiring.runners[position].into_iter().for_each(|runner| self.is_shown[runner] = true);
            }
        }
        let is_shown = self.is_shown.clone();
        let roles = &self.wiring.roles;
        self.open(|runner| is_shown[runner] && roles[runner] != Role::Op);
    }

    /// Whether each step is a weight, or is computed from the values of one.
    fn made_of_weights(&self) -> Vec<bool> {
        let mut has_weights = vec![false; self.outline.nodes.len()];
        for step in self.all() {
            has_weights[step] =
                self.wiring.roles[step] == Role::Weight || self.value_sources(step).any(|source| has_weights[source]);
        }
        has_weights
    }

    fn hosts(&self) -> Vec<Option<usize>> {
        let steps = &self.outline.nodes;
        let has_weights = self.made_of_weights();
        // A layer that is all weights, such as a position embedding, is still a layer.
        let is_own_layer = |helper: usize, user: usize| {
            let is_near = [scope(&steps[user]), steps[user].own_name()].contains(&scope(&steps[helper]));
            has_weights[helper] && !is_near && self.can_be_shown(helper)
        };
        let mut hosts: Vec<Option<usize>> = self.all().map(|step| self.is_shown[step].then_some(step)).collect();
        for shown in self.all().filter(|&step| self.is_shown[step] && self.computes(step)) {
            let mut pending = vec![shown];
            while let Some(user) = pending.pop() {
                for helper in self.sources_and_condition(user) {
                    if hosts[helper].is_none() {
                        hosts[helper] = if is_own_layer(helper, user) { Some(helper) } else { hosts[user] };
                        pending.push(helper);
                    }
                }
            }
        }
        // What is left is plumbing, checks, and the insides of closed bodies.
        for hosted in self.all() {
            let mut pending = Vec::from_iter(hosts[hosted].map(|_| hosted));
            while let Some(user) = pending.pop() {
                for link in steps[user].links() {
                    if hosts[link.node].is_none() {
                        hosts[link.node] = hosts[user];
                        pending.push(link.node);
                    }
                }
            }
        }
        hosts
    }
}
