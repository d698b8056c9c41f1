//! Lowers one node whose inputs are ready, or records why it cannot be.

use std::rc::Rc;

use super::attributes::AttributesRead;
use super::item::Item;
use super::obstacles::{Blocked, Cause, Entry, Obstacle};
use super::ops::{self, Body, Rule};
use super::site::Site;
use super::walk::{Activation, Walker};
use crate::error::{ErrorKind, Result};
use crate::ir::Loc;
use crate::ir::builder::{Expr, Reducer};
use crate::tf::{Edge, Node};

/// Whether an op that has no lowering may change the variable that is its input at `position`.
fn may_write(node: &Node, position: usize, item: &Item) -> bool {
    let assigns =
        || node.def.is_none() || ["Assign", "Scatter", "Apply", "CountUpTo"].iter().any(|word| node.op.contains(word));
    matches!(item, Item::Resource(_)) || (assigns() && (position == 0 || node.op.contains("Apply")))
}

impl<'a> Walker<'a> {
    pub fn lower_node(&self, activation: &Activation<'a>, index: usize) -> Result<Vec<Item>> {
        let node = &activation.graph.nodes[index];
        let given: Vec<Item> = node.inputs.iter().map(|&edge| activation.item(edge)).collect::<Result<_>>()?;
        let rule = ops::rule_for(self, node);
        let keeps_refs = |position| rule.is_some_and(|rule| position < rule.written_inputs);
        let inputs: Vec<Item> = given
            .iter()
            .enumerate()
            .map(|(at, item)| if keeps_refs(at) { item.clone() } else { self.dereferenced(item.clone()) })
            .collect();
        let rule = ops::rule_for_items(node, &inputs, |id| self.variables.is_gradient(id)).or(rule);
        let sources: Vec<Blocked> = inputs.iter().filter_map(Item::blocked).collect();

        let attributes_read = &AttributesRead::default();
        let site = Site { b: self.b, walker: self, activation, node, index, items: &inputs, attributes_read };
        let outer = self.b.locate(Loc::Name(site.name()));
        let lowered = match rule {
            None => Err(Some(Cause::NoLowering)),
            Some(rule) if !sources.is_empty() && !matches!(rule.body, Body::Flow(_)) => Err(None),
            Some(rule) => self.apply(rule, site).map_err(|error| Some(Cause::Failed(error))),
        };
        self.b.locate(outer);
        lowered.or_else(|cause| {
            // Going on would meet the limit again, and keep a record of it, on each path through a recursion.
            if let (Some(Cause::Failed(error)), Some(Body::Flow(_))) = (&cause, rule.map(|rule| rule.body))
                && error.kind() == ErrorKind::Limit
                && !activation.path.functions.is_empty()
            {
                return Err(error.clone());
            }
            if node.is_stateful() && matches!(cause, Some(Cause::NoLowering)) {
                self.dropped_effects.borrow_mut().insert(node.op.clone());
            }
            let outputs = self.block(activation, index, cause, sources);
            let writes = |position, item| match rule {
                Some(Rule { body: Body::Flow(_), .. }) | None => may_write(node, position, item),
                Some(rule) => position < rule.written_inputs,
            };
            for (position, item) in given.iter().enumerate() {
                if let (Item::Resource(id) | Item::Ref(id), true) = (item, writes(position, item)) {
                    self.variables.write(*id, outputs[0].clone());
                }
            }
            Ok(outputs)
        })
    }

    fn apply(&self, rule: &Rule, site: Site) -> Result<Vec<Item>> {
        if site.def.is_some() {
            let expected = site.input_count()?;
            ensure!(site.items.len() == expected, "it has {} inputs, not {expected}", site.items.len());
        }
        let fits = if rule.takes_any_attributes { Ok(()) } else { ops::require_input_shapes(site) };
        let lowered = fits.and_then(|()| self.as_composite(rule, site).unwrap_or_else(|| rule.body.lower(site)));
        let outputs = self.b.status().and(lowered)?;
        if !rule.takes_any_attributes
            && let Err(overlooked) = site.attributes_read.require_all(site.node)
            && !(matches!(rule.body, Body::Items(_)) && self.has_blocked_variable(site))
        {
            return Err(overlooked);
        }
        if !matches!(rule.body, Body::Flow(_)) && site.def.is_some() {
            let declared = site.output_types()?;
            ensure!(outputs.len() == declared.len(), "it gives {} outputs, not {}", outputs.len(), declared.len());
            for (port, (output, declared)) in outputs.iter().zip(declared).enumerate() {
                if let Item::Tensor(value) = output {
                    let dtype = self.b.expr(*value).dtype();
                    ensure!(declared.storage() == Some(dtype), "output {port} is {dtype}, but is declared {declared}");
                }
            }
        }
        self.observe(site, &outputs);
        self.b.status().map(|()| outputs)
    }

    /// A lowering stops at such a variable, before it reads its attributes, and only passes the obstacle on.
    fn has_blocked_variable(&self, site: Site) -> bool {
        let is_blocked = |id| self.read(id).blocked().is_some();
        site.items.iter().any(|item| matches!(item, &(Item::Resource(id) | Item::Ref(id)) if is_blocked(id)))
    }

    /// Serves the debugging options.
    fn observe(&self, site: Site, outputs: &[Item]) {
        for (port, output) in outputs.iter().enumerate() {
            let Item::Tensor(value) = *output else { continue };
            // A branch or loop that is lowered more than once would give one name to several tensors.
            let is_tappable = site.activation.path.chain.is_some() && !self.b.is_in_region();
            if let Some(taps) = self.options.taps.as_ref().filter(|_| is_tappable) {
                let name = format!("{}:{port}", site.name());
                if taps(&name) {
                    self.tapped.borrow_mut().push((name, value));
                }
            }
            let output = self.b.expr(value);
            if self.options.trap_nan && output.dtype().is_float() {
                let inputs: Vec<Expr> = self.b.exprs(&site.items.iter().flat_map(Item::values).collect::<Vec<_>>());
                let all = |test: fn(Expr) -> Expr, tensors: &[Expr<'a>]| {
                    let floats = tensors.iter().filter(|tensor| tensor.dtype().is_float());
                    floats.fold(self.b.int(crate::tensor::DType::Bool, 1), |all, &tensor| {
                        all & test(tensor).reduce_all(Reducer::And)
                    })
                };
                let [is_number, is_finite]: [fn(Expr) -> Expr; 2] = [|x| x.eq(x), |x| x.is_finite()];
                let what = format!("this {}", site.op);
                self.b.assert(
                    all(is_number, &[output]) | !all(is_number, &inputs),
                    &format!("{what} is the first to make a NaN"),
                );
                // A constant infinity is meant, as in an attention mask.
                if !inputs.is_empty() {
                    self.b.assert(
                        all(is_finite, &[output]) | !all(is_finite, &inputs),
                        &format!("{what} is the first to make an infinity"),
                    );
                }
            }
        }
    }

    /// Blocked outputs for a node, at least one. Without a `cause` the node only passes `sources` on.
    pub fn block(
        &self,
        activation: &Activation,
        index: usize,
        cause: Option<Cause>,
        sources: Vec<Blocked>,
    ) -> Vec<Item> {
        let node = &activation.graph.nodes[index];
        let can_cut = activation.path.chain.is_some() && !self.b.is_in_region();
        let is_sound = |edge: &&Edge| match (activation.item(**edge), edge) {
            (Ok(Item::Tensor(value)), Edge::Node { .. }) => can_cut && self.b.expr(value).as_constant().is_none(),
            _ => false,
        };
        let obstacle = cause.map(|cause| {
            self.b.charge_bytes(activation.path.bytes());
            let sound_inputs = node.inputs.iter().filter(is_sound).map(|&edge| activation.name_of(edge)).collect();
            let (op, calls) = (node.op.clone(), activation.path.functions.clone());
            Rc::new(Obstacle { op, node: activation.path.name_of(node), calls, cause, sound_inputs })
        });
        let types = node.output_types().unwrap_or_default();
        let sources = if types.len() > 1 && sources.len() > 8 {
            self.obstacles.join(sources).into_iter().collect()
        } else {
            sources
        };
        let output = |port: usize| {
            let is_numeric = types.get(port).is_none_or(|ty| ty.storage().is_some());
            let tensor = can_cut.then(|| activation.name_of(Edge::Node { node: index, port }));
            Item::Blocked(self.obstacles.add(Entry {
                obstacle: obstacle.clone(),
                sources: sources.clone(),
                tensor,
                is_numeric,
            }))
        };
        (0..types.len().max(1)).map(output).collect()
    }
}
