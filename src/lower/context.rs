//! What all the nodes and calls of one import share.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::activation::Activation;
use super::custom_gradients::CustomGradients;
use super::item::Item;
use super::names::CallPath;
use super::obstacles::{Blocked, Cause, Entry, Obstacle, Obstacles};
use super::options::{Form, Options, Purpose};
use super::variables::Variables;
use crate::error::Result;
use crate::ir::Value;
use crate::ir::builder::Builder;
use crate::passes::Linked;
use crate::passes::quantize::Learnt;
use crate::tensor::{DType, StringTable, Tensor};
use crate::tf::{DataType, Edge, Graph, MetaGraph};

pub struct Context<'a> {
    pub model: &'a MetaGraph,
    pub options: Options<'a>,
    pub b: &'a Builder,
    pub linked: &'a Linked,
    pub variables: Variables<'a>,
    pub obstacles: Rc<Obstacles>,
    /// What the ids in string constants stand for.
    pub strings: Rc<RefCell<StringTable>>,
    pub input_values: Cell<InputValues>,
    pub custom_gradients: CustomGradients<'a>,
    /// The ops whose definitions the walk is inside.
    pub defining: Vec<String>,
    asset_nodes: OnceCell<Result<FxHashMap<usize, String>>>,
    findings: RefCell<Findings>,
}

/// Whether an import can take the inputs for constants, which it does only if a rank depends on their values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputValues {
    Unknown,
    Available,
    /// Some rule has failed for want of them.
    Wanted,
    AreConstants,
}

/// What a walk met on the way to its outputs.
#[derive(Default)]
pub struct Findings {
    /// The tensors that the taps ask for, by name.
    pub tapped: Vec<(String, Value)>,
    /// Ops that were left out because they compute no value that is needed.
    pub dropped_effects: BTreeSet<String>,
    pub has_dropped_checks: bool,
    pub learnt: Vec<Learnt>,
    /// In a survey: the tensors outside loops and branches that only nodes which cannot be lowered may take.
    pub stranded: Vec<Value>,
}

/// The way back into the walk, for a node that stands for other nodes: a call, a branch or a loop.
pub trait Walk {
    fn context(&self) -> &Context<'_>;

    /// Gives each of `targets` its outputs.
    fn evaluate(&self, activation: &mut Activation, targets: &[usize]) -> Result<()>;

    /// Inlines a function. A result that is not `wanted` is absent.
    fn call(&self, function: &str, path: CallPath, args: Vec<Item>, wanted: &[bool]) -> Result<Vec<Item>>;

    /// Inlines a function of tensors for all its results. An obstacle inside it is an error.
    fn call_on_tensors(&self, function: &str, path: CallPath, args: &[Value]) -> Result<Vec<Value>>;

    /// [`Walk::call_on_tensors`], into the function that `b` builds, which shares no value with this one.
    fn call_apart(&self, b: &Builder, function: &str, path: CallPath, args: &[Value]) -> Result<Vec<Value>>;

    /// [`Walk::call_on_tensors`], of the function of `library` that defines `op`.
    fn call_definition(
        &self,
        op: &str,
        library: &MetaGraph,
        function: &str,
        path: CallPath,
        args: &[Value],
    ) -> Result<Vec<Value>>;
}

impl<'a> Context<'a> {
    pub fn new(model: &'a MetaGraph, options: Options<'a>, b: &'a Builder, linked: &'a Linked) -> Self {
        let strings = options.first_strings.get().map(StringTable::continuing).unwrap_or_default();
        Self::with_strings(model, options, b, linked, Rc::new(RefCell::new(strings)))
    }

    fn with_strings(
        model: &'a MetaGraph,
        options: Options<'a>,
        b: &'a Builder,
        linked: &'a Linked,
        strings: Rc<RefCell<StringTable>>,
    ) -> Self {
        let obstacles = Rc::new(Obstacles::new(options.runs_here()));
        let variables = Variables::new(model, b, obstacles.clone(), strings.clone(), options);
        Self {
            model,
            options,
            b,
            linked,
            variables,
            obstacles,
            strings,
            input_values: Cell::new(InputValues::Unknown),
            custom_gradients: CustomGradients::new(model),
            defining: vec![],
            asset_nodes: OnceCell::new(),
            findings: RefCell::default(),
        }
    }

    /// Runs `work` on the graph that defines `op`. That has no weights of the model's, and adds to the same function.
    pub fn inside_definition<T>(&self, op: &str, library: &MetaGraph, work: impl FnOnce(&Context) -> T) -> T {
        let purpose = match self.options.purpose {
            Purpose::Write(form) => Purpose::Write(Form { weights_apart: false, ..form }),
            other => other,
        };
        let options = Options { purpose, ..self.options };
        let mut inner = Context::with_strings(library, options, self.b, self.linked, self.strings.clone());
        inner.defining = [&self.defining[..], &[op.to_owned()]].concat();
        inner.input_values.set(self.input_values.get());
        let outcome = work(&inner);
        self.input_values.set(inner.input_values.get());
        let Findings { dropped_effects, has_dropped_checks, .. } = inner.take_findings();
        let mut findings = self.findings.borrow_mut();
        findings.dropped_effects.extend(dropped_effects);
        findings.has_dropped_checks |= has_dropped_checks;
        outcome
    }

    /// The type that stands for one of TensorFlow's in this module, if any does.
    pub fn element_type(&self, data_type: DataType) -> Option<DType> {
        if self.options.runs_here() { data_type.element_type() } else { data_type.storage() }
    }

    /// A constant of numbers or of strings.
    pub fn constant(&self, value: Tensor) -> Result<Value> {
        Ok(self.b.constant(self.strings.borrow_mut().ids_of(value)?).value)
    }

    /// The value, with its strings, if it is known now.
    pub fn known_value(&self, item: &Item) -> Option<Tensor> {
        self.strings.borrow().to_strings(self.b.expr(item.tensor().ok()?).as_constant()?).ok()
    }

    /// The strings of the module, once it is built.
    pub fn take_strings(&self) -> Arc<StringTable> {
        Arc::new(self.strings.take())
    }

    /// The name of the asset whose path a loader feeds to the top-level node at this index.
    pub fn asset_fed_to(&self, node: usize) -> Result<Option<&str>> {
        let nodes = self.asset_nodes.get_or_init(|| self.model.asset_nodes()).as_ref().map_err(Clone::clone)?;
        Ok(nodes.get(&node).map(String::as_str))
    }

    pub fn record_tap(&self, name: String, value: Value) {
        self.findings.borrow_mut().tapped.push((name, value));
    }

    pub fn record_dropped_effect(&self, op: &str) {
        self.findings.borrow_mut().dropped_effects.insert(op.to_owned());
    }

    pub fn record_dropped_check(&self) {
        self.findings.borrow_mut().has_dropped_checks = true;
    }

    pub fn record_learnt(&self, learnt: Learnt) {
        self.findings.borrow_mut().learnt.push(learnt);
    }

    pub fn take_findings(&self) -> Findings {
        self.findings.take()
    }

    /// What `edge` stands for now. A reference variable is read.
    pub fn value_of(&self, activation: &Activation, edge: Edge) -> Result<Item> {
        Ok(self.variables.dereferenced(activation.item(edge)?))
    }

    /// Whether each name of `activation` stands for one tensor: a branch or loop may be lowered more than once.
    pub fn has_unique_names(&self, activation: &Activation) -> bool {
        activation.path.chain.is_some() && !self.b.is_in_region()
    }

    /// Counts a pass over all of a graph, which may be far larger than the part that is lowered.
    pub fn charge_for_scanning(&self, graph: &Graph) {
        /// Looking at this many nodes takes about as long as emitting an op.
        const NODES_PER_OP: usize = 64;
        self.b.charge((graph.nodes.len() + graph.args.len() + graph.returns.len()) / NODES_PER_OP);
    }

    /// Blocked outputs for a node, at least one. Without a `cause` the node only passes `sources` on.
    pub fn block(
        &self,
        activation: &Activation,
        index: usize,
        cause: Option<Cause>,
        mut sources: Vec<Blocked>,
    ) -> Vec<Item> {
        /// More sources are joined first, or a wide node would take memory for each pair of an input and an output.
        const MOST_COPIED_SOURCES: usize = 8;
        let obstacle = cause.map(|cause| Rc::new(self.obstacle(activation, index, cause)));
        if self.b.survey().is_some() && !self.b.is_in_region() {
            let inputs = activation.graph.nodes[index].inputs.iter();
            let tensors = inputs.filter_map(|&edge| activation.item(edge).ok()?.tensor().ok());
            self.findings.borrow_mut().stranded.extend(tensors);
        }
        let types = activation.graph.nodes[index].output_types().unwrap_or_default();
        if types.len() > 1 && sources.len() > MOST_COPIED_SOURCES {
            sources = self.obstacles.join(sources).into_iter().collect();
        }
        let can_cut = self.has_unique_names(activation);
        let output = |port: usize| {
            Item::Blocked(self.obstacles.add(Entry {
                obstacle: obstacle.clone(),
                sources: sources.clone(),
                tensor: can_cut.then(|| activation.name_of(Edge::Node { node: index, port })),
                is_numeric: types.get(port).is_none_or(|&ty| self.element_type(ty).is_some()),
            }))
        };
        (0..types.len().max(1)).map(output).collect()
    }

    fn obstacle(&self, activation: &Activation, index: usize, cause: Cause) -> Obstacle {
        let node = &activation.graph.nodes[index];
        let can_cut = self.has_unique_names(activation);
        let is_sound = |edge: &Edge| match (activation.item(*edge), edge) {
            (Ok(Item::Tensor(value)), Edge::Node { .. }) => can_cut && self.b.expr(value).as_constant().is_none(),
            _ => false,
        };
        self.b.charge_bytes(activation.path.bytes());
        Obstacle {
            op: node.op.clone(),
            node: activation.path.name_of(node),
            site: Some(activation.path.site.node(index)),
            place: node.place().map(str::to_owned),
            calls: activation.path.functions.clone(),
            cause,
            sound_inputs: node.inputs.iter().copied().filter(is_sound).map(|edge| activation.name_of(edge)).collect(),
        }
    }
}
