//! A computation as one flat graph that holds its meaning and little else.
//!
//! Calls and embedded modules are inlined, copies are skipped, small constants become attributes of their users,
//! and defaults are dropped. The nodes' order depends only on the structure, so two computations that differ only
//! in names and order have the same list of nodes. Snapshots store this form, so the text of attributes is fixed.
//!
//! What version 1 of snapshots lacks can be taken out again: attributes with their names in parentheses, the `table`
//! of a node, and the nodes that only an [`ON_PYTHON_LOAD`] or a [`FETCHABLE`] needs.

mod draft;
mod faults;
mod listing;
mod provenance;
mod prune;
mod resources;
mod simplify;
mod stablehlo;
mod tensorflow;
mod text;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3Default;

pub use listing::{Listing, element_text, string_text};
pub use provenance::{Enclosure, Provenance};
pub use resources::{RESTORED_BY_OPS, SAVED_AS};
pub use text::{elements as constant_text, structure as structure_text};

use super::exported::{Trace, traces};
use super::reach::Cut;
use super::signatures::BARE_GRAPH;
use crate::error::Result;
use crate::ir::{Function, Module, Value};
use crate::model::{self, Contents, Model, Selection};
use crate::tensor::Tensor;
use crate::tf::MetaGraph;
use draft::{Draft, Role};

/// The op of a node that stands for an input or an output. Its `key` attribute says which.
pub const INPUT: &str = "Input";
pub const OUTPUT: &str = "Output";
/// The op of a node that stands for an argument of a body. Its `index` attribute says which.
pub const ARGUMENT: &str = "Argument";
/// The op of the node that takes the results of a body, and is an input of the node that runs it.
pub const RETURN: &str = "Return";
/// The op of the node that waits for what loading the model runs.
pub const ON_LOAD: &str = "OnLoad";
/// The same for what only Python's loader runs, in a model without an init op.
const ON_PYTHON_LOAD: &str = "OnPythonLoad";
/// The op of a node that takes a constant which nothing in a bare graph uses, and which a caller may fetch by name.
const FETCHABLE: &str = "Fetchable";
/// The op of a node that stands for the path of a file. Its `file` attribute says which.
pub const ASSET: &str = "Asset";
/// The detail of an exported function's argument that says what the loader passes there.
pub const CAPTURES: &str = "captures";
/// The attribute that holds a StableHLO op's result types, which mostly follow from its operands'.
pub const RESULT_TYPE: &str = "result type";

/// One output of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Link {
    pub node: usize,
    pub port: usize,
}

#[derive(Clone, Default)]
pub struct Step {
    /// Unique in the outline.
    pub name: String,
    pub op: String,
    /// Constant operands are among them, as `input 1` and so on.
    pub attrs: BTreeMap<String, String>,
    /// The other operands, then the results of the bodies that it runs.
    pub inputs: Vec<Link>,
    /// The effects and branches that it waits for.
    pub after: Vec<Link>,
    /// The key of the weight that it is.
    pub weight: Option<String>,
    /// The name of the lookup table that it is.
    pub table: Option<String>,
    /// The value of a constant weight, until it is given a key.
    pub constant: Option<Tensor>,
    /// Its first result, if it is an op directly in a StableHLO entry function.
    pub value: Option<Value>,
    pub provenance: Provenance,
}

/// Each node comes after its inputs, except around the loops of a TF1 graph.
#[derive(Clone, Default)]
pub struct Outline {
    pub nodes: Vec<Step>,
    /// For the text of each attribute that is a hash or a long list, its elements.
    pub listings: BTreeMap<String, Listing>,
    /// Each after the one around it. A snapshot has none.
    pub enclosures: Vec<Enclosure>,
}

impl Step {
    fn new(name: impl Into<String>, op: impl Into<String>) -> Self {
        Self { name: name.into(), op: op.into(), ..Self::default() }
    }

    fn with(mut self, attr: &str, value: impl ToString) -> Self {
        self.attrs.insert(attr.to_owned(), value.to_string());
        self
    }

    /// Sets an attribute that version 1 of snapshots does not have.
    fn add_detail(&mut self, name: &str, value: impl ToString) {
        self.attrs.insert(format!("({name})"), value.to_string());
    }

    /// Every NaN has one text, though its sign and its payload can reach an output.
    fn add_bits_of_nan(&mut self, value: &Tensor) {
        let is_nan =
            |value: &Tensor| value.dtype().real().is_float() && value.to_complex().iter().any(|own| own.is_nan());
        // Any other constant of floats is a weight.
        if let Some(first) = (!value.is_empty()).then(|| value.element(0)).filter(is_nan) {
            self.add_detail("bits", hex::encode(first.as_bytes()));
        }
    }

    pub fn detail(&self, name: &str) -> Option<&str> {
        self.attrs.iter().find(|(own, _)| detail_name(own) == Some(name)).map(|(_, value)| value.as_str())
    }

    /// The name that the model gives it, which others may have too.
    pub fn own_name(&self) -> &str {
        &self.name[..self.name.len() - self.provenance.suffix_bytes]
    }

    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.inputs.iter().chain(&self.after)
    }

    pub fn is_weight(&self) -> bool {
        self.weight.is_some() || self.constant.is_some()
    }

    /// A hash of what the node is, whatever its name and its neighbours.
    /// It leaves out the details, since it decides the order of nodes, which is the same in each version of snapshots.
    pub fn label(&self) -> u64 {
        let mut hasher = Xxh3Default::new();
        let attrs = self.attrs.iter().filter(|(name, _)| detail_name(name).is_none());
        for text in [&self.op].into_iter().chain(attrs.flat_map(|(name, value)| [name, value])) {
            hasher.update(text.as_bytes());
            hasher.update(&[0xff]);
        }
        hasher.update(&[u8::from(self.is_weight())]);
        hasher.digest()
    }
}

/// The name without its parentheses, of an attribute that has them.
pub fn detail_name(attr: &str) -> Option<&str> {
    attr.strip_prefix('(')?.strip_suffix(')')
}

/// Hashes a sequence of hashes.
pub fn mix(seed: u64, parts: impl IntoIterator<Item = u64>) -> u64 {
    parts.into_iter().fold(seed, |hash, part| xxhash_rust::xxh3::xxh3_64_with_seed(&part.to_le_bytes(), hash))
}

impl Outline {
    /// Whether each node depends on an input, or on an argument of the body that it is in.
    pub fn varying(&self) -> Vec<bool> {
        let mut varying = vec![false; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let is_source = [INPUT, ARGUMENT].contains(&node.op.as_str());
            varying[index] = is_source || node.inputs.iter().any(|link| varying[link.node]);
        }
        varying
    }
}

/// Hands out names, adding `#2`, `#3`… to one that is taken.
#[derive(Default)]
pub struct UniqueNames(FxHashMap<String, usize>);

impl UniqueNames {
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.0.contains_key(&name) {
            let uses = self.0.entry(wanted.to_owned()).and_modify(|uses| *uses += 1).or_insert(1);
            name = format!("{wanted}#{uses}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

/// The operand that an attribute of this name stands for, if it holds a small constant one.
pub fn operand_slot(attribute: &str) -> Option<usize> {
    attribute.strip_prefix("input ")?.parse().ok()
}

/// The outline of each signature. Without signatures: of each function that Python can call, else of the whole graph.
pub fn of_meta_graph(model: &MetaGraph) -> Result<BTreeMap<String, Outline>> {
    let build = || {
        let mut outlines = BTreeMap::new();
        for (name, signature) in &model.signatures {
            outlines.insert(name.clone(), tensorflow::signature(model, signature)?);
        }
        if outlines.is_empty() {
            for trace in traces(model)? {
                outlines.insert(trace.name(), of_trace(model, &trace)?);
            }
        }
        if outlines.is_empty() {
            outlines.insert(BARE_GRAPH.to_owned(), tensorflow::whole_graph(model)?);
        }
        Ok(outlines)
    };
    build().map_err(|error: crate::Error| error.in_file(&model.path))
}

/// The outline of a function that Python can call, with what it captures.
pub fn of_trace(model: &MetaGraph, trace: &Trace) -> Result<Outline> {
    tensorflow::function(model, &trace.function, Some(trace))
}

/// The outline of a function of the library.
pub fn of_function(model: &MetaGraph, name: &str) -> Result<Outline> {
    tensorflow::function(model, name, None)
}

/// The outline of what one top-level node does.
pub fn of_effect(model: &MetaGraph, node: usize) -> Result<Outline> {
    tensorflow::cut(model, &Cut::default(), &[node])
}

/// The outline of one function of a module.
pub fn of_entry(module: &Module, function: &Function) -> Result<Outline> {
    stablehlo::entry(module, &super::reach::functions_by_name(module), function)
}

/// The outline of each public function.
pub fn of_module(module: &Module) -> Result<BTreeMap<String, Outline>> {
    let functions = super::reach::functions_by_name(module);
    let public = module.functions.iter().filter(|function| function.is_public());
    public.map(|function| Ok((function.name.to_string(), stablehlo::entry(module, &functions, function)?))).collect()
}

/// The outline of one signature or function, without what loading runs.
pub fn selected(model: &Model, selection: &Selection) -> Result<Outline> {
    let build = || match &model.contents {
        Contents::Checkpoint(_) => Err(model.has_no_graph()),
        Contents::StableHlo(module) => of_entry(module, model::function(module, selection.signature.as_deref())?),
        Contents::TensorFlow(graphs) => {
            let graph = model::meta_graph(graphs, selection.tags.as_deref())?;
            tensorflow::cut(graph, &Cut::selected(graph, selection)?, &[])
        }
    };
    build().map_err(|error| error.in_file(&model.path))
}
