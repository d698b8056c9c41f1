//! Where each operand really comes from, once copies and the plumbing of loops, branches and modules are skipped.

use rustc_hash::FxHashMap;

use crate::inspect::modules::CALL_MODULE;
use crate::inspect::outline::{ARGUMENT, INPUT, Link, OUTPUT, Outline, RESULT_TYPE, RETURN, Step, operand_slot};
use crate::tf::conduct::is_among;

/// Ops that give each input as the output at the same port.
const COPIES: &str = "Identity IdentityN RefIdentity NoOp StopGradient PreventGradient EnsureShape Snapshot \
    ReadVariableOp Enter RefEnter Exit RefExit NextIteration RefNextIteration LoopCond";
/// How far a result is followed while the bodies are connected, which ends the walk around a cycle.
const MOST_COPIES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
    Op,
    /// A value that a loop carries. Its operands are its first value and its next.
    State,
    Weight,
    /// It only passes values on.
    Plumbing,
    /// Runs bodies whose results are its own.
    Loop,
    Module,
    Composite,
    /// Runs bodies. Its operands are its selector, and the results of them all.
    Branch,
}

#[derive(Clone, Copy)]
pub enum Source<'o> {
    Step(Link),
    Literal(&'o str),
    Unknown,
}

pub struct Wiring<'o> {
    pub steps: &'o [Step],
    pub roles: Vec<Role>,
    /// No source is plumbing. Those of a loop or a module are what its bodies are given.
    pub operands: Vec<Vec<Source<'o>>>,
    /// For each enclosure that is a body, the step that runs it.
    pub runners: Vec<Option<usize>>,
    /// For a state, what decides whether its loop goes on.
    pub conditions: FxHashMap<usize, Source<'o>>,
    /// For a state of a loop that is one node: that node's output with the state's last value.
    pub last_values: FxHashMap<usize, Link>,
}

impl Role {
    /// Whether it uses its operands itself, and does not just hand them on.
    pub fn takes_operands(self) -> bool {
        matches!(self, Self::Output | Self::Op | Self::State | Self::Branch)
    }
}

impl Source<'_> {
    pub fn step(&self) -> Option<usize> {
        if let Self::Step(link) = self { Some(link.node) } else { None }
    }
}

/// A step's operands in their order, with the constants that the outline has made attributes.
fn written_operands(step: &Step) -> Vec<Source<'_>> {
    let literals: FxHashMap<usize, &str> =
        step.attrs.iter().filter_map(|(name, text)| Some((operand_slot(name)?, text.as_str()))).collect();
    let mut links = step.inputs.iter().copied().map(Source::Step);
    let operand = |slot| literals.get(&slot).map(|text| Source::Literal(text)).or_else(|| links.next());
    (0..step.inputs.len() + literals.len()).filter_map(operand).collect()
}

fn role_of(step: &Step, steps: &[Step]) -> Role {
    let takes_from = |ops: &'static str| step.inputs.iter().any(|link| is_among(&steps[link.node].op, ops));
    match step.op.as_str() {
        _ if step.is_weight() => Role::Weight,
        INPUT if step.attrs.contains_key("key") => Role::Input,
        OUTPUT if step.attrs.contains_key("key") => Role::Output,
        RETURN => Role::Plumbing,
        op if is_among(op, COPIES) => Role::Plumbing,
        "Switch" | "RefSwitch" if takes_from("LoopCond") => Role::Plumbing,
        "Merge" | "RefMerge" if takes_from("*NextIteration") => Role::State,
        // A snapshot does not say which arguments are whose.
        _ if !takes_from(RETURN) || step.provenance.site.is_none() => Role::Op,
        "While" | "StatelessWhile" | "XlaWhile" | "stablehlo.while" => Role::Loop,
        "If" | "StatelessIf" | "XlaIf" | "Case" | "StatelessCase" | "stablehlo.if" | "stablehlo.case" => Role::Branch,
        CALL_MODULE => Role::Module,
        "stablehlo.composite" => Role::Composite,
        _ => Role::Op,
    }
}

/// One body of a step.
struct Body<'o> {
    is_condition: bool,
    /// By their index. One that nothing uses is absent.
    arguments: FxHashMap<usize, usize>,
    results: Vec<Source<'o>>,
}

/// The wiring while its operands are still as they are written.
struct Tracer<'o> {
    wiring: Wiring<'o>,
    /// Where an output of plumbing, or of a step with bodies, comes from.
    hops: FxHashMap<Link, Source<'o>>,
}

impl<'o> Wiring<'o> {
    pub fn of(outline: &'o Outline) -> Self {
        let steps = outline.nodes.as_slice();
        let wiring = Self {
            steps,
            roles: steps.iter().map(|step| role_of(step, steps)).collect(),
            operands: steps.iter().map(written_operands).collect(),
            runners: vec![None; outline.enclosures.len()],
            conditions: FxHashMap::default(),
            last_values: FxHashMap::default(),
        };
        let mut arguments = vec![FxHashMap::default(); outline.enclosures.len()];
        for (position, step) in steps.iter().enumerate().filter(|(_, step)| step.op == ARGUMENT) {
            let index = step.attrs.get("index").and_then(|index| index.parse::<usize>().ok());
            if let (Some(enclosure), Some(index)) = (step.provenance.enclosure, index) {
                arguments[enclosure].insert(index, position);
            }
        }
        let mut tracer = Tracer { wiring, hops: FxHashMap::default() };
        (0..steps.len()).for_each(|step| tracer.pass_through(step));
        // An inner loop comes before the one around it.
        for step in 0..steps.len() {
            let bodies = tracer.take_bodies(step, outline, &mut arguments);
            tracer.connect_bodies(step, &bodies);
            if let (Role::Module, [_main, functions @ ..]) = (tracer.wiring.roles[step], &bodies[..]) {
                tracer.connect_callbacks(step, functions, outline);
            }
        }
        tracer.resolved()
    }
}

impl<'o> Tracer<'o> {
    fn pass_through(&mut self, node: usize) {
        let Wiring { steps, roles, operands, conditions, .. } = &mut self.wiring;
        let is_next = |source: &Source| source.step().is_some_and(|step| steps[step].op.ends_with("NextIteration"));
        match (roles[node], &mut operands[node][..]) {
            (Role::State, operands) => operands.sort_by_key(is_next),
            (Role::Plumbing, &mut [value, condition]) if steps[node].op.ends_with("Switch") => {
                self.hops.extend([0, 1].map(|port| (Link { node, port }, value)));
                conditions.extend(value.step().map(|state| (state, condition)));
            }
            (Role::Plumbing, operands) => {
                self.hops.extend(operands.iter().enumerate().map(|(port, source)| (Link { node, port }, *source)));
            }
            _ => {}
        }
    }

    /// Takes the results of a step's bodies out of its operands.
    fn take_bodies(
        &mut self,
        step: usize,
        outline: &Outline,
        arguments: &mut [FxHashMap<usize, usize>],
    ) -> Vec<Body<'o>> {
        let Wiring { steps, operands, runners, .. } = &mut self.wiring;
        let is_body = |source: &mut Source| source.step().is_some_and(|source| steps[source].op == RETURN);
        let returns: Vec<Source> = operands[step].extract_if(.., is_body).collect();
        let body = |result: usize| {
            let enclosure = steps[result].provenance.enclosure?;
            runners[enclosure] = Some(step);
            Some(Body {
                is_condition: is_condition(outline.enclosures[enclosure].role.as_deref()?),
                arguments: std::mem::take(&mut arguments[enclosure]),
                results: operands[result].clone(),
            })
        };
        returns.iter().filter_map(Source::step).filter_map(body).collect()
    }

    fn connect_bodies(&mut self, step: usize, bodies: &[Body<'o>]) {
        match (self.wiring.roles[step], bodies) {
            (Role::Loop, [first, second]) if first.is_condition => self.connect_loop(step, first, second),
            (Role::Loop, [first, second]) => self.connect_loop(step, second, first),
            (Role::Module | Role::Composite, [main, ..]) => {
                // A module's own arguments are already those of its node; the rest are sizes and tokens.
                let given = self.wiring.operands[step].clone();
                self.give_arguments(main, &given);
                let is_token =
                    |result: &Source<'o>| self.behind(*result).any(|source| is_token(self.wiring.steps, &source));
                let results: Vec<Source> = main.results.iter().copied().filter(|result| !is_token(result)).collect();
                self.hops
                    .extend(results.into_iter().enumerate().map(|(port, result)| (Link { node: step, port }, result)));
            }
            (Role::Branch, _) => {
                let operands = &mut self.wiring.operands[step];
                let given = operands.split_off(operands.len().min(1));
                for body in bodies {
                    self.give_arguments(body, &given);
                    self.wiring.operands[step].extend(&body.results);
                }
            }
            (Role::Loop | Role::Module | Role::Composite, _) => self.wiring.roles[step] = Role::Op,
            _ => {}
        }
    }

    /// A module calls TensorFlow's `functions` through custom calls. Each of those then takes its function's results.
    fn connect_callbacks(&mut self, module: usize, functions: &[Body<'o>], outline: &Outline) {
        if functions.is_empty() {
            return;
        }
        for (call, step) in outline.nodes[..module].iter().enumerate() {
            let Some(config) = step.attrs.get("tf.backend_config") else { continue };
            let around = std::iter::successors(step.provenance.enclosure, |&own| outline.enclosures[own].outer);
            let mut runners = around.filter_map(|enclosure| self.wiring.runners[enclosure]);
            let is_own = runners.find(|&runner| self.wiring.roles[runner] == Role::Module) == Some(module);
            let index =
                config.split("called_index=").nth(1).and_then(|rest| rest.split([',', ']']).next()?.parse().ok());
            let Some(function) = index.and_then(|index: usize| functions.get(index)).filter(|_| is_own) else {
                continue;
            };
            let tokens = usize::from(config.contains("has_token_input_output=true"));
            let operands = &mut self.wiring.operands[call];
            let given = operands.split_off(operands.len().min(tokens));
            operands.extend(&function.results);
            self.give_arguments(function, &given);
        }
    }

    fn give_arguments(&mut self, body: &Body<'o>, given: &[Source<'o>]) {
        for (&index, &argument) in &body.arguments {
            self.stand_for(argument, given.get(index).copied().unwrap_or(Source::Unknown));
        }
    }

    fn stand_for(&mut self, argument: usize, source: Source<'o>) {
        self.wiring.roles[argument] = Role::Plumbing;
        self.hops.insert(Link { node: argument, port: 0 }, source);
    }

    /// A value that the body passes on unchanged comes straight from outside. Any other is a state.
    fn connect_loop(&mut self, step: usize, condition: &Body<'o>, body: &Body<'o>) {
        let firsts = self.wiring.operands[step].clone();
        for (slot, (&first, &next)) in firsts.iter().zip(&body.results).enumerate() {
            let result = Link { node: step, port: slot };
            self.hops.insert(result, next);
            let mut arguments = [body, condition].into_iter().filter_map(|body| body.arguments.get(&slot).copied());
            let Some(own) = arguments.next() else { continue };
            if self.behind(next).any(|source| source.step() == Some(own)) {
                self.stand_for(own, first);
            } else {
                self.wiring.roles[own] = Role::State;
                self.wiring.operands[own] = vec![first, next];
                self.wiring.conditions.extend(condition.results.first().map(|proceeds| (own, *proceeds)));
                self.wiring.last_values.insert(own, result);
            }
            arguments.for_each(|other| self.stand_for(other, Source::Step(Link { node: own, port: 0 })));
        }
    }

    fn hop(&self, source: Source<'o>) -> Option<Source<'o>> {
        let Source::Step(link) = source else { return None };
        match self.wiring.roles[link.node] {
            Role::Plumbing | Role::Loop | Role::Module | Role::Composite => {
                Some(self.hops.get(&link).copied().unwrap_or(Source::Unknown))
            }
            _ => None,
        }
    }

    /// The source, and the first of those that it is a copy of.
    fn behind(&self, source: Source<'o>) -> impl Iterator<Item = Source<'o>> {
        std::iter::successors(Some(source), |source| self.hop(*source)).take(MOST_COPIES)
    }

    /// The end of a chain of hops. The chain is shortened on the way, so that each is walked once.
    fn resolve(&mut self, mut source: Source<'o>) -> Source<'o> {
        let mut chain = vec![];
        while let (Source::Step(link), Some(next)) = (source, self.hop(source)) {
            // This ends the walk around a cycle.
            self.hops.insert(link, Source::Unknown);
            chain.push(link);
            source = next;
        }
        self.hops.extend(chain.into_iter().map(|link| (link, source)));
        source
    }

    fn resolved(mut self) -> Wiring<'o> {
        let mut operands = std::mem::take(&mut self.wiring.operands);
        let mut conditions = std::mem::take(&mut self.wiring.conditions);
        operands.iter_mut().flatten().chain(conditions.values_mut()).for_each(|source| *source = self.resolve(*source));
        Wiring { operands, conditions, ..self.wiring }
    }
}

/// Whether a loop's body of this role is its condition.
pub fn is_condition(role: &str) -> bool {
    matches!(role, "cond" | "region0")
}

/// A module may give tokens that its node does not.
fn is_token(steps: &[Step], source: &Source) -> bool {
    let Source::Step(link) = source else { return false };
    let types = steps[link.node].attrs.get(RESULT_TYPE);
    types.and_then(|types| types.split(", ").nth(link.port)).is_some_and(|ty| ty.ends_with("token"))
}
