//! The two passes over a region: forwards through the inliner, and backwards through the rules.

use super::activity::Activity;
use super::cotangents::Cotangents;
use super::step::{Step, no_derivative, no_derivative_in};
use super::{expansions, indexing, reductions, rules};
use crate::error::{Error, ErrorKind, Result, Term};
use crate::ir::builder::{Builder, Expr, values};
use crate::ir::views::Sorting;
use crate::ir::{Function, Intent, Module, Op, OpKind, OwnGradient, Region, Value, axes};
use crate::passes::inline::Frame;
use crate::passes::{Inliner, Linked, arguments, remove_dead_code};
use crate::tensor::DType;

/// Values without a builder are those of the function that is differentiated.
pub struct Sweep<'a> {
    pub b: &'a Builder,
    pub activity: Activity,
    /// Whether sizes may depend on values, as they may in a function that only runs here.
    pub allows_any_sizes: bool,
    pub frame: Frame<'a>,
    inliner: Inliner<'a>,
    linked: &'a Linked,
}

/// The gradients of the arguments at the positions `varied`, given a cotangent for some of the results.
pub fn pull_back<'b>(
    b: &'b Builder,
    linked: &Linked,
    mut function: Function,
    args: &[Expr<'b>],
    varied: &[usize],
    cotangents: &[Option<Expr<'b>>],
) -> Result<Vec<Expr<'b>>> {
    remove_dead_code(&mut function);
    let seeds = function.body.results.iter().zip(cotangents).filter_map(|(&result, seed)| Some((result, (*seed)?)));
    let (results, seeds): (Vec<Value>, Vec<Expr>) = seeds.unzip();
    let varied = axes::pick(&function.body.args, varied);
    let is_real = |&value: &Value| function.ty(value).as_tensor().is_some_and(|ty| ty.dtype.is_inexact());
    let activity = Activity::of(&function, &Vec::from_iter(varied.iter().copied().filter(is_real)), &results);
    let module = Module::default();
    let mut sweep = Sweep::new(b, &module, linked, &function, activity);
    sweep.forward(&function.body, args)?;
    Ok(b.exprs(&values(&sweep.gradients(&function.body, &results, &seeds, &varied)?)))
}

impl<'a> Sweep<'a> {
    pub fn new(
        b: &'a Builder,
        module: &'a Module,
        linked: &'a Linked,
        function: &'a Function,
        activity: Activity,
    ) -> Self {
        let inliner = Inliner::new(b, module, linked);
        Self { b, activity, allows_any_sizes: false, frame: Frame::new(function), inliner, linked }
    }

    pub fn forward(&mut self, region: &Region, args: &[Expr]) -> Result<Vec<Expr<'a>>> {
        Ok(self.b.exprs(&self.inliner.region(&mut self.frame, region, &values(args))?))
    }

    /// [`Sweep::forward`] for a region that has already run, and whose values the backward pass needs.
    pub fn recompute(&mut self, region: &Region, args: &[Expr]) -> Result<Vec<Expr<'a>>> {
        let mut unrepeatable = None;
        region.walk(&mut |op| {
            let is_check = op.kind == OpKind::Assert || op.condition().is_some();
            if op.kind == OpKind::Rng || (op.has_side_effect() && !is_check) {
                unrepeatable = Some(op);
            }
        });
        if let Some(op) = unrepeatable {
            bail!(Unsupported, "{} inside a branch or loop cannot be run again for the gradient", op.name());
        }
        self.inliner.drop_checks = true;
        let results = self.forward(region, args);
        self.inliner.drop_checks = false;
        results
    }

    /// What now stands for these values.
    pub fn primals(&self, values: &[Value]) -> Result<Vec<Expr<'a>>> {
        Ok(self.b.exprs(&self.frame.get(values)?))
    }

    /// The gradients of `wanted`, given the `seeds` of `seeded`. A value may be seeded twice, and the region must have
    /// just been replayed.
    pub fn gradients(
        &mut self,
        region: &Region,
        seeded: &[Value],
        seeds: &[Expr<'a>],
        wanted: &[Value],
    ) -> Result<Vec<Expr<'a>>> {
        let mut cotangents = Cotangents::default();
        self.add(&mut cotangents, seeded, seeds)?;
        for op in region.ops.iter().rev() {
            if op.results.iter().any(|&result| cotangents.has(result)) {
                let outer = self.b.locate(op.loc.clone());
                let outcome = self.backward(op, &mut cotangents);
                self.b.locate(outer);
                self.b.status().and(outcome).map_err(|error| refusal(error, op))?;
            }
        }
        self.take(&mut cotangents, wanted)
    }

    /// Adds to the cotangents of those values that are active.
    pub fn add(&self, cotangents: &mut Cotangents<'a>, values: &[Value], gradients: &[Expr<'a>]) -> Result<()> {
        for ((&value, primal), &gradient) in values.iter().zip(self.primals(values)?).zip(gradients) {
            if self.activity.has(value) {
                cotangents.add(value, primal, gradient);
            }
        }
        Ok(())
    }

    pub fn take(&self, cotangents: &mut Cotangents<'a>, values: &[Value]) -> Result<Vec<Expr<'a>>> {
        Ok(values.iter().zip(self.primals(values)?).map(|(&value, primal)| cotangents.take(value, primal)).collect())
    }

    /// Where the active ones are among `values`.
    pub fn active_positions(&self, values: &[Value]) -> Vec<usize> {
        (0..values.len()).filter(|&position| self.activity.has(values[position])).collect()
    }

    pub fn active(&self, values: &[Value]) -> Vec<Value> {
        axes::pick(values, &self.active_positions(values))
    }

    fn backward(&mut self, op: &Op, cotangents: &mut Cotangents<'a>) -> Result<()> {
        if let Some(marker) = op.own_gradient() {
            return self.own_gradient(op, &marker, cotangents);
        }
        let has_reals =
            |&value: &Value| self.frame.function.ty(value).as_tensor().is_some_and(|ty| ty.dtype.is_inexact());
        if !self.active(&[&op.operands[..], &op.results].concat()).iter().all(has_reals) {
            return Err(no_derivative(op));
        }
        let has_rule = || {
            matches!(op.kind, OpKind::Reduce | OpKind::ReduceWindow)
                && reductions::reducer_of(op).is_some()
                && !self.activity.has(op.operands[1])
        };
        match op.kind {
            OpKind::While => self.while_loop(op, cotangents),
            OpKind::If | OpKind::Case => self.branch(op, cotangents),
            OpKind::Sort => self.sort(op, cotangents),
            OpKind::OptimizationBarrier => {
                let slots = self.active_positions(&op.results);
                let passed = self.take(cotangents, &axes::pick(&op.results, &slots))?;
                self.add(cotangents, &axes::pick(&op.operands, &slots), &passed)
            }
            _ if expansions::has_expansion(op) && !has_rule() => self.by_expansion(op, cotangents),
            _ => self.by_rule(op, cotangents),
        }
    }

    fn by_rule(&self, op: &Op, cotangents: &mut Cotangents<'a>) -> Result<()> {
        use OpKind::*;
        let result = self.primals(&op.results)?[0];
        let cotangent = cotangents.take(op.results[0], result);
        let operands = self.primals(&op.operands)?;
        let step = Step { b: self.b, op, types: &self.frame.function.types, operands, result, cotangent };
        let is_masked = cotangents.masked.contains(&op.results[0]);
        if !self.active(&op.captures()).is_empty() {
            return Err(no_derivative_in(op, "with respect to what its region captures"));
        }
        // Last first: an update's gradient is read before the cotangent is overwritten, which can then happen in place.
        for position in self.active_positions(&op.operands).into_iter().rev() {
            let (value, primal) = (op.operands[position], step.operands[position]);
            let mut gradient = match op.kind {
                DynamicSlice | Gather | DynamicGather => indexing::added_to(&step, cotangents.take(value, primal))?,
                _ => rules::gradient(&step, position)?,
            };
            let only_passes_on = matches!(op.kind, Add | Subtract | Negate | Convert | Select | Maximum | Minimum);
            if is_masked && op.is_elementwise() && !only_passes_on {
                // A formula that a `select` passes over may have an infinite slope there, and 0 times that is NaN.
                gradient = gradient.replace_where(gradient.is_nan() & cotangent.eq(0), 0);
            }
            if op.kind == Select || (is_masked && (op.is_elementwise() || op.kind == Reshape)) {
                cotangents.masked.insert(value);
            }
            cotangents.add(value, primal, gradient);
        }
        Ok(())
    }

    fn own_gradient(&mut self, op: &Op, marker: &OwnGradient, cotangents: &mut Cotangents<'a>) -> Result<()> {
        let rule = marker.rule.map_err(|refusal| error!(Unsupported, "{refusal}"))?;
        let seeds = self.take(cotangents, &op.results)?;
        let mut gradients = self.forward(rule, &seeds)?;
        if let ([result], [source], [gradient]) = (&op.results[..], marker.sources, &mut gradients[..])
            && cotangents.masked.contains(result)
            && gradient.shape() == seeds[0].shape()
            && marker.intent == Intent::Exact
        {
            *gradient = gradient.replace_where(gradient.is_nan() & seeds[0].eq(0), 0);
            cotangents.masked.insert(*source);
        }
        self.add(cotangents, marker.sources, &gradients)
    }

    fn by_expansion(&self, op: &Op, cotangents: &mut Cotangents<'a>) -> Result<()> {
        let (operands, results) = (self.primals(&op.operands)?, self.primals(&op.results)?);
        let inner = self.b.sibling().recording_gradients();
        inner.locate(op.loc.clone());
        let types: Vec<_> = operands.iter().map(|operand| operand.ty().into()).collect();
        let args = inner.exprs(&arguments(&inner, &types));
        let expanded = values(&expansions::expand(op, &self.frame.function.types, &args)?);
        let seed = |(&value, primal): (&Value, Expr<'a>)| cotangents.has(value).then(|| cotangents.take(value, primal));
        let seeds: Vec<_> = op.results.iter().zip(results).map(seed).collect();
        let varied = self.active_positions(&op.operands);
        let gradients = pull_back(self.b, self.linked, inner.finish("", &expanded)?, &operands, &varied, &seeds)?;
        self.add(cotangents, &axes::pick(&op.operands, &varied), &gradients)
    }

    /// Sorts again, to learn where each element came from, and then sorts the cotangents by that.
    fn sort(&mut self, op: &Op, cotangents: &mut Cotangents<'a>) -> Result<()> {
        let b = self.b;
        let mut operands = self.primals(&op.operands)?;
        let axis = operands[0].axis(Sorting::of(op).axis)?;
        operands.push(b.iota(DType::I32, &operands[0].shape(), axis));
        let origins = b.sort(&operands, axis, |args| {
            let before = self.forward(&op.regions[0], &args[..args.len() - 2]);
            before.map_or_else(|error| b.fail(error), |before| before[0])
        });

        let slots = self.active_positions(&op.results);
        let sorted = self.take(cotangents, &axes::pick(&op.results, &slots))?;
        let restored = b.sort(&[&origins[op.operands.len()..], &sorted].concat(), axis, |args| args[0].lt(args[1]));
        self.add(cotangents, &axes::pick(&op.operands, &slots), &restored[1..])
    }

    /// Takes the same branch again, and goes through it backwards.
    fn branch(&mut self, op: &Op, cotangents: &mut Cotangents<'a>) -> Result<()> {
        let selector = self.primals(&op.operands)?[0];
        let slots = self.active_positions(&op.results);
        let mut seeds = self.take(cotangents, &axes::pick(&op.results, &slots))?;
        let known = selector.as_int().map(|known| if op.kind == OpKind::If { 1 - known } else { known });
        let taken = known.map(|index| op.regions.get(index as usize).unwrap_or(&op.regions[op.regions.len() - 1]));
        let captures = self.active(&taken.map_or_else(|| op.captures(), Region::captures));
        seeds.extend(self.take(cotangents, &captures)?);
        let through = |sweep: &mut Self, region: &Region| {
            sweep.recompute(region, &[])?;
            sweep.gradients(
                region,
                &[axes::pick(&region.results, &slots), captures.clone()].concat(),
                &seeds,
                &captures,
            )
        };
        let sums = match taken {
            Some(region) => through(self, region)?,
            None => {
                let mut branches = vec![];
                for region in &op.regions {
                    self.b.enter(&[], false);
                    let sums = through(self, region);
                    branches.push((self.b.leave(), values(&sums?)));
                }
                self.b.exprs(&self.b.branch(selector.value, branches)?)
            }
        };
        self.add(cotangents, &captures, &sums)
    }
}

/// Names the node, unless an op inside it has been named.
fn refusal(error: Error, op: &Op) -> Error {
    if error.kind() == ErrorKind::Limit || error.next_step().is_some() {
        return error;
    }
    let what = op.loc.name().map_or_else(|| op.name().to_owned(), |name| format!("`{name}`"));
    let hint = wording![
        "cut the graph there with ",
        Term::Inputs,
        " or ",
        Term::Outputs,
        ", or give the model a custom gradient"
    ];
    error.context(format_args!("cannot differentiate {what}")).hint(hint)
}
