//! The ops that are not known to be pure, what reaches them, and the Python in Keras's metadata. Nothing is run.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::effects::{self, Effect};
use super::exported::exported_functions;
use super::keras_python::{self, Kind, Python};
use super::modules::{CALL_MODULE, embedded};
use super::reach::{Cut, Reached, all_graphs, callees, functions_by_name, ops_of, reached_functions};
use super::unexamined;
use crate::error::Result;
use crate::ir::Module;
use crate::lower::names::callee;
use crate::model::{Contents, Model, Selection};
use crate::tf::{Edge, Graph, MetaGraph, Node};

/// The ops of a model that are not known to be pure, and the Python in Keras's metadata.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// Empty if there are none. Those that are allowed stay here.
    pub findings: Vec<Finding>,
    /// What was not looked at besides `unread_files`, in words.
    pub not_examined: Vec<String>,
    /// The files in a SavedModel's folder other than its graph, checkpoint, fingerprint and Keras's metadata.
    pub unread_files: Vec<String>,
}

impl Audit {
    /// The same report, with the findings whose [`Finding::op`] is exactly one of these marked as allowed.
    ///
    /// ```
    /// let audit = tfinspect::Model::open("fixtures/models/effects/model")?.audit()?.allowing(&["PrintV2"]);
    /// assert!(!audit.passes());
    /// assert!(audit.allowing(&["SaveV2"]).passes());
    /// # Ok::<(), tfinspect::Error>(())
    /// ```
    #[must_use]
    pub fn allowing(mut self, ops: &[impl AsRef<str>]) -> Self {
        for finding in &mut self.findings {
            finding.allowed |= ops.iter().any(|op| op.as_ref() == finding.op);
        }
        self
    }

    /// Whether there is no finding, or every one is allowed.
    pub fn passes(&self) -> bool {
        self.findings.iter().all(|finding| finding.allowed)
    }
}

/// One op, or one piece of Keras's metadata, that may reach outside the model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The op's type; for a custom call, its target.
    ///
    /// In Keras's metadata it is `Lambda` for marshalled code, `NamedPython` for a function or a class that is named,
    /// and `KerasMetadata` for what cannot be read.
    pub op: String,
    /// What it can do.
    pub effect: Effect,
    /// Its name; in Keras's metadata, that of its layer.
    pub node: String,
    /// In Keras's metadata: what was found, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The function that it is in; `None` at the top level.
    pub function: Option<String>,
    /// The function of an embedded module that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module_function: Option<String>,
    /// Those of its MetaGraph; none for Keras's metadata.
    pub tags: Vec<String>,
    /// Whether loading the model runs it.
    pub on_load: bool,
    /// The signatures that reach it.
    pub signatures: Vec<String>,
    /// Whether a function that Python can call on the loaded object reaches it.
    pub callable: bool,
    /// Whether [`Audit::allowing`] has excused it.
    pub allowed: bool,
}

pub fn audit(model: &Model) -> Result<Audit> {
    let mut findings = Vec::new();
    match &model.contents {
        Contents::Checkpoint(_) => return Err(model.has_no_graph()),
        Contents::StableHlo(module) => findings = in_module(module),
        Contents::TensorFlow(graphs) => {
            for graph in graphs.iter() {
                findings.extend(in_meta_graph(graph).map_err(|error| error.in_file(&graph.path))?);
            }
            findings.extend(keras_python::find(graphs)?.into_iter().map(in_keras_metadata));
        }
    }
    Ok(Audit { findings, not_examined: unexamined::parts(model), unread_files: unexamined::unread_files(model) })
}

fn in_keras_metadata(python: Python) -> Finding {
    // Not the layer's class, which a model could choose so as to pass for an op that is allowed.
    let (op, effect) = match python.kind {
        Kind::Marshalled => ("Lambda", Effect::Python),
        Kind::Named => ("NamedPython", Effect::Python),
        Kind::Unreadable => ("KerasMetadata", Effect::UnreadableMetadata),
    };
    Finding {
        op: op.to_owned(),
        effect,
        node: python.layer,
        detail: Some(python.detail),
        function: None,
        module_function: None,
        tags: Vec::new(),
        on_load: true,
        signatures: Vec::new(),
        callable: false,
        allowed: false,
    }
}

fn in_module(module: &Module) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut own_findings = FxHashMap::default();
    for function in &module.functions {
        let first = findings.len();
        for (op, effect) in ops_of(function).into_iter().filter_map(|op| Some((op, effects::of_op(op)?))) {
            findings.push(Finding {
                op: op.call_target().unwrap_or(op.name()).to_owned(),
                effect,
                node: op.loc.name().unwrap_or(op.name()).to_owned(),
                detail: None,
                function: Some(function.name.to_string()),
                module_function: None,
                tags: Vec::new(),
                on_load: false,
                signatures: Vec::new(),
                callable: false,
                allowed: false,
            });
        }
        own_findings.insert(&*function.name, first..findings.len());
    }
    let by_name = functions_by_name(module);
    let has_findings = !findings.is_empty();
    for entry in module.functions.iter().filter(|function| has_findings && function.is_public()) {
        for function in reached_functions(&by_name, &entry.name) {
            let reached = &mut findings[own_findings[&*function.name].clone()];
            reached.iter_mut().for_each(|finding| finding.signatures.push(entry.name.to_string()));
        }
    }
    findings
}

/// What each way of running a model reaches.
struct Routes<'m> {
    init: Reached<'m>,
    restore: Reached<'m>,
    callable: Reached<'m>,
    signatures: Vec<(&'m str, Reached<'m>)>,
}

impl<'m> Routes<'m> {
    fn new(model: &'m MetaGraph) -> Result<Self> {
        let top = model.graph()?;
        let from =
            |nodes: &[usize], functions: &[&str]| Reached::new(model, Cut::default().needed(top, nodes), functions);
        let exported = exported_functions(model)?;
        let exported_where = |test: fn(&str) -> bool| -> Vec<&str> {
            exported.iter().filter(|(path, _)| test(path)).map(|(_, function)| function.as_str()).collect()
        };
        // Python's loader runs these functions of a resource itself, whatever the init op says.
        let run_by_python = exported_where(|path| path.ends_with("_initialize") || path.ends_with("_create_resource"));
        let restore = model.proto.saver_def.as_ref().and_then(|saver| top.tensor(&saver.restore_op_name).ok()?.node());
        let mut signatures = Vec::new();
        for (name, signature) in &model.signatures {
            signatures.push((name.as_str(), Reached::from_cut(model, &Cut::of_signature(model, signature)?)?));
        }
        if signatures.is_empty() && exported.is_empty() {
            signatures.push(("default", Reached::from_cut(model, &Cut::selected(model, &Selection::default())?)?));
        }
        Ok(Self {
            init: from(&model.init_ops(), &run_by_python)?,
            restore: from(restore.as_slice(), &[])?,
            callable: from(&[], &exported_where(|path| !path.starts_with("signatures.")))?,
            signatures,
        })
    }

    /// The finding about a node, with the routes that reach it.
    fn finding(&self, model: &MetaGraph, graph: &Graph, index: usize, effect: Effect) -> Finding {
        let reaching = self.signatures.iter().filter(|(_, reached)| reached.contains(graph, index));
        Finding {
            op: graph.nodes[index].op.clone(),
            effect,
            node: graph.nodes[index].name.to_string(),
            detail: None,
            function: Some(graph.name.clone()).filter(|name| !name.is_empty()),
            module_function: None,
            tags: model.tags.clone(),
            on_load: self.init.contains(graph, index) || self.restore.contains(graph, index),
            signatures: reaching.map(|(name, _)| name.to_string()).collect(),
            callable: self.callable.contains(graph, index),
            allowed: false,
        }
    }
}

/// `of_node` makes a finding about the `XlaCallModule` node itself.
fn in_embedded(node: &Node, of_node: impl Fn(Effect) -> Finding) -> Vec<Finding> {
    let Ok(module) = embedded(node) else { return vec![of_node(Effect::UnreadableModule)] };
    let seen_from_outside = |inner: Finding| {
        let finding = Finding { op: inner.op, module_function: inner.function, ..of_node(inner.effect) };
        match inner.signatures.iter().any(|entry| entry == "main") {
            true => finding,
            false => Finding { on_load: false, callable: false, signatures: Vec::new(), ..finding },
        }
    };
    in_module(&module).into_iter().map(seen_from_outside).collect()
}

fn in_meta_graph(model: &MetaGraph) -> Result<Vec<Finding>> {
    let graphs = all_graphs(model)?;
    let routes = Routes::new(model)?;
    let origins = Origins::new(model, &graphs)?;
    let assets: FxHashSet<usize> = model.asset_nodes()?.into_keys().collect();
    let checkpoint_path = model.proto.saver_def.iter().map(|saver| origins.top.tensor(&saver.filename_tensor_name));
    let checkpoint_path: FxHashSet<usize> = checkpoint_path.filter_map(|edge| edge.ok()?.node()).collect();
    let mut findings = Vec::new();
    let mut effects_by_type = FxHashMap::default();
    for &graph in &graphs {
        for (index, node) in graph.nodes.iter().enumerate() {
            let of_type = || effects::of_node(node, model.has_function(&node.op));
            let effect = *effects_by_type.entry(node.op.as_str()).or_insert_with(of_type);
            if node.op == CALL_MODULE {
                findings.extend(in_embedded(node, |effect| routes.finding(model, graph, index, effect)));
            }
            let Some(finding) = effect.map(|effect| routes.finding(model, graph, index, effect)) else { continue };
            let reads_only =
                |input: usize, paths| node.inputs.get(input).is_some_and(|&edge| origins.lie_among(graph, edge, paths));
            let is_unasked = finding.signatures.is_empty() && !finding.callable;
            let is_plumbing = match node.op.as_str() {
                op if effects::is_save(op) => is_unasked && !finding.on_load,
                op if effects::is_restore(op) => is_unasked && (!finding.on_load || reads_only(0, &checkpoint_path)),
                "InitializeTableFromTextFile" | "InitializeTableFromTextFileV2" => reads_only(1, &assets),
                "ReadFile" | "TextLineDataset" => reads_only(0, &assets),
                "FixedUnigramCandidateSampler" => node.string("vocab_file").is_ok_and(str::is_empty),
                _ => false,
            };
            if !is_plumbing {
                findings.push(finding);
            }
        }
    }
    Ok(findings)
}

/// Follows a file's name back through copies, calls and variables.
struct Origins<'m> {
    model: &'m MetaGraph,
    top: &'m Graph,
    callers: FxHashMap<&'m str, Vec<(&'m Graph, &'m Node)>>,
    /// The values that the top-level graph assigns to each variable node.
    assigned: FxHashMap<usize, Vec<Edge>>,
    /// Whether a function assigns to a string variable, which may then be any of them.
    functions_assign: bool,
}

impl<'m> Origins<'m> {
    fn new(model: &'m MetaGraph, graphs: &[&'m Graph]) -> Result<Self> {
        let top = model.graph()?;
        let callers = FxHashMap::default();
        let assigned = FxHashMap::default();
        let mut origins = Self { model, top, callers, assigned, functions_assign: false };
        for &graph in graphs {
            let restores = graph.nodes.iter().any(|node| effects::is_restore(&node.op));
            for node in &graph.nodes {
                for name in callees(model, node) {
                    origins.callers.entry(name).or_default().push((graph, node));
                }
                match (node.op.as_str(), node.inputs.as_slice()) {
                    ("AssignVariableOp", &[Edge::Node { node, .. }, value]) if std::ptr::eq(graph, top) => {
                        origins.assigned.entry(node).or_default().push(value);
                    }
                    ("AssignVariableOp", _) if !restores => {
                        origins.functions_assign |= node.data_type("dtype").is_ok_and(|ty| ty.name() == "string");
                    }
                    _ => {}
                }
            }
        }
        Ok(origins)
    }

    /// Whether the tensor can only be a copy of one of these top-level nodes.
    fn lie_among(&self, graph: &'m Graph, edge: Edge, sources: &FxHashSet<usize>) -> bool {
        let mut pending = vec![(graph, edge)];
        let mut seen = FxHashSet::default();
        while let Some((graph, edge)) = pending.pop() {
            if !seen.insert((std::ptr::from_ref(graph), edge)) {
                continue;
            }
            let is_top = std::ptr::eq(graph, self.top);
            match edge {
                Edge::Node { node, .. } if is_top && sources.contains(&node) => {}
                Edge::Node { node: index, .. } => match (&*graph.nodes[index].op, graph.nodes[index].inputs.first()) {
                    ("Identity" | "ReadVariableOp" | "PlaceholderWithDefault", Some(&input)) => {
                        pending.push((graph, input));
                    }
                    ("VarHandleOp", _) if is_top && !self.functions_assign && self.assigned.contains_key(&index) => {
                        pending.extend(self.assigned[&index].iter().map(|&value| (graph, value)));
                    }
                    _ => return false,
                },
                Edge::Arg(position) => {
                    let Some(callers) = self.callers.get(graph.name.as_str()) else { return false };
                    for &(outer, call) in callers {
                        match call.inputs.get(position).filter(|_| callee(self.model, call).is_some()) {
                            Some(&input) => pending.push((outer, input)),
                            None => return false,
                        }
                    }
                }
            }
        }
        true
    }
}
