//! Choosing the MetaGraph, and the signature or function.

use super::computation::{Computation, Origin};
use super::ports::{anchors, function_ports, graph_ports};
use super::{Contents, Model, ShapeRequest};
use crate::error::{Result, choices};
use crate::ir::{self, Function, Module};
use crate::lower;
use crate::tf::{MetaGraph, Signature};

/// What the user asked for. Whatever is absent has its default.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub tags: Option<Vec<String>>,
    pub signature: Option<String>,
    pub inputs: Option<Vec<String>>,
    pub outputs: Option<Vec<String>>,
    pub shapes: Vec<ShapeRequest>,
}

impl Model {
    /// The names of the selected MetaGraph's signatures, or of a module's public functions.
    pub fn entry_names(&self, selection: &Selection) -> Result<Vec<String>> {
        Ok(match &self.contents {
            Contents::TensorFlow(graphs) => {
                meta_graph(graphs, selection.tags.as_deref())?.signatures.keys().cloned().collect()
            }
            Contents::StableHlo(module) => module
                .functions
                .iter()
                .filter(|function| function.is_public())
                .map(|function| function.name.to_string())
                .collect(),
            Contents::Checkpoint(_) => return Err(self.has_no_graph()),
        })
    }

    pub fn select(&self, selection: &Selection) -> Result<Computation<'_>> {
        let select = || {
            let (origin, (inputs, outputs)) = match &self.contents {
                Contents::TensorFlow(graphs) => {
                    let graph = meta_graph(graphs, selection.tags.as_deref())?;
                    (Origin::Graph(graph), graph_ports(graph, selection)?)
                }
                Contents::StableHlo(module) => {
                    if selection.tags.is_some() || selection.inputs.is_some() || selection.outputs.is_some() {
                        let error = error!(Usage, "--tags, --inputs and --outputs are for TensorFlow models");
                        return Err(error.hint("choose a StableHLO function with --signature"));
                    }
                    ir::verify::module(module)?;
                    let function = function(module, selection.signature.as_deref())?;
                    (Origin::Function(module, function), function_ports(function))
                }
                Contents::Checkpoint(_) => return Err(self.has_no_graph()),
            };
            let anchors = if let Origin::Graph(graph) = origin { anchors(graph, selection) } else { vec![] };
            let options = lower::Options { anchors, ..lower::Options::default() };
            let mut computation =
                Computation { model: self, origin, inputs, outputs, name: name_of(origin, selection), options };
            selection.shapes.iter().try_for_each(|request| computation.request_shape(request))?;
            Ok(computation)
        };
        select().map_err(|error: crate::Error| error.in_file(&self.path))
    }
}

fn name_of(origin: Origin, selection: &Selection) -> Option<String> {
    match origin {
        Origin::Function(_, function) => Some(function.name.to_string()),
        Origin::Graph(_) if selection.inputs.is_some() || selection.outputs.is_some() => None,
        Origin::Graph(graph) => {
            let chosen = signature(graph, selection.signature.as_deref()).ok()?;
            graph.signatures.iter().find(|(_, other)| std::ptr::eq(*other, chosen)).map(|(name, _)| name.clone())
        }
    }
}

/// The MetaGraph with exactly these tags; by default the only one, else `serve`.
pub fn meta_graph<'a>(graphs: &'a [MetaGraph], tags: Option<&[String]>) -> Result<&'a MetaGraph> {
    with_tags(graphs, |graph| &graph.tags, tags)
}

/// Chooses as [`meta_graph`] does among anything that has sorted tags.
pub fn with_tags<'a, T>(graphs: &'a [T], tags_of: fn(&T) -> &[String], tags: Option<&[String]>) -> Result<&'a T> {
    if let ([only], None) = (graphs, tags) {
        return Ok(only);
    }
    let mut wanted: Vec<&str> = tags.map_or(vec!["serve"], |tags| tags.iter().map(|tag| tag.trim()).collect());
    wanted.retain(|tag| !tag.is_empty());
    wanted.sort_unstable();
    wanted.dedup();
    graphs.iter().find(|graph| tags_of(graph) == wanted).ok_or_else(|| {
        let flags: Vec<String> = graphs.iter().map(|graph| format!("--tags '{}'", tags_of(graph).join(","))).collect();
        let error = error!(Usage, "no MetaGraph has exactly the tags `{}`", wanted.join(","));
        error.hint(choices("", flags.iter().map(String::as_str)))
    })
}

pub fn signature<'a>(graph: &'a MetaGraph, name: Option<&str>) -> Result<&'a Signature> {
    let only = graph.signatures.values().next().filter(|_| name.is_none() && graph.signatures.len() == 1);
    let name = name.unwrap_or("serving_default");
    only.or(graph.signatures.get(name)).ok_or_else(|| {
        let options = choices(name, graph.signatures.keys().map(String::as_str));
        error!(Usage, "there is no signature `{name}`").hint(format!("name one with --signature; {options}"))
    })
}

pub fn function<'a>(module: &'a Module, name: Option<&str>) -> Result<&'a Function> {
    let public: Vec<&Function> = module.functions.iter().filter(|function| function.is_public()).collect();
    let only = match (name, module.functions.as_slice(), public.as_slice()) {
        (None, [only], _) | (None, _, &[only]) => Some(only),
        _ => None,
    };
    let served = module.function("serving_default").filter(|_| name.is_none());
    let name = name.unwrap_or("main").trim_start_matches('@');
    module.function(name).or(only).or(served).ok_or_else(|| {
        let options = choices(name, module.functions.iter().map(|function| &*function.name));
        error!(Usage, "there is no function `{name}`").hint(format!("name one with --signature; {options}"))
    })
}
