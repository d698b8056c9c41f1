//! Choosing the MetaGraph, and the signature or function.

use std::sync::Arc;

use super::computation::{Computation, Origin};
use super::ports::{anchors, function_ports, graph_ports};
use super::{Contents, Model, Selection};
use crate::error::{Result, Term, Wording, choices};
use crate::ir::{self, Function, Module};
use crate::lower::{Extensions, Form, Probes};
use crate::source::Message;
use crate::tf::{MetaGraph, Signature};

impl Model {
    /// The names of the selected MetaGraph's signatures, or of a module's public functions.
    fn entry_names(&self, selection: &Selection) -> Result<Vec<String>> {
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

    pub fn select(&self, selection: &Selection) -> Result<Computation> {
        self.verify().and_then(|()| self.select_verified(selection)).map_err(|error| error.in_file(&self.path))
    }

    /// Every signature or public function, each with those of the requested shapes that are for its inputs.
    pub fn select_all(&self, selection: &Selection) -> Result<Vec<Computation>> {
        let select = || {
            self.verify()?;
            let mut unused: Vec<&str> = selection.shapes.iter().map(|shape| &*shape.key).collect();
            let mut computations = vec![];
            for name in self.entry_names(selection)? {
                let own = Selection { signature: Some(name), shapes: vec![], ..selection.clone() };
                let mut computation = self.select_verified(&own)?;
                let keys = computation.inputs.iter().map(|port| port.key.as_str());
                let mut shapes = selection.shapes.clone();
                shapes.retain(|shape| !shape.positions(keys.clone()).is_empty());
                unused.retain(|key| shapes.iter().all(|shape| shape.key != *key));
                computation.request_shapes(&shapes)?;
                computations.push(computation);
            }
            if computations.is_empty() {
                return Err(error!(Usage, "the model has no signature").hint(wording!["drop ", Term::AllSignatures]));
            }
            match unused.first() {
                Some(key) => Err(error!(Usage, "no signature has an input `{key}`")
                    .hint(wording![Term::ListSignatures, " lists them"])),
                None => Ok(computations),
            }
        };
        select().map_err(|error: crate::Error| error.in_file(&self.path))
    }

    fn verify(&self) -> Result<()> {
        if let Contents::StableHlo(module) = &self.contents { ir::verify::module(module) } else { Ok(()) }
    }

    fn select_verified(&self, selection: &Selection) -> Result<Computation> {
        let (origin, position, (inputs, outputs)) = match &self.contents {
            Contents::TensorFlow(graphs) => {
                let graph = meta_graph(graphs, selection.tags.as_deref())?;
                require_outputs(graph, selection)?;
                (Origin::Graph(graph), graphs.element_offset(graph), graph_ports(graph, selection)?)
            }
            Contents::StableHlo(module) => {
                if selection.tags.is_some() || selection.is_cut() {
                    let error = error!(Usage, "tags, inputs and outputs can be chosen only in a TensorFlow model");
                    return Err(error.hint(wording!["choose a StableHLO function with ", Term::Signature]));
                }
                let function = function(module, selection.signature.as_deref())?;
                (
                    Origin::Function(module, function),
                    module.functions.element_offset(function),
                    function_ports(function),
                )
            }
            Contents::Checkpoint(_) => return Err(self.has_no_graph()),
        };
        let position = position.ok_or_else(|| error!(Internal, "the selection is not of this model"))?;
        let anchors = if let Origin::Graph(graph) = origin { anchors(graph, selection) } else { vec![] };
        let mut computation = Computation {
            model: self.clone(),
            position,
            inputs,
            outputs,
            name: name_of(origin, selection),
            anchors,
            extensions: Extensions::default(),
            state: Arc::default(),
            probes: Probes::default(),
            form: Form::default(),
            gives_core_tensors: false,
            differentiation: None,
            first_strings: Arc::default(),
        };
        computation.request_shapes(&selection.shapes)?;
        Ok(computation)
    }
}

/// Without signatures, the unconsumed nodes of a SavedModel are its saver's, which nobody means to run.
fn require_outputs(graph: &MetaGraph, selection: &Selection) -> Result<()> {
    let has_saver = graph.message == Message::SavedModel && graph.proto.saver_def.is_some();
    if !has_saver || !graph.signatures.is_empty() || selection.outputs.is_some() {
        return Ok(());
    }
    let hint = match graph.proto.object_graph_def.is_empty() {
        true => wording!["choose tensors with ", Term::Inputs, " and ", Term::Outputs],
        false => {
            "load it in Python, and save it again with tf.saved_model.save(model, path, signatures=FUNCTION)".into()
        }
    };
    Err(error!(Usage, "the model was saved without signatures").hint(hint))
}

fn name_of(origin: Origin, selection: &Selection) -> Option<String> {
    match origin {
        Origin::Function(_, function) => Some(function.name.to_string()),
        Origin::Graph(_) if selection.is_cut() => None,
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
        const MOST_LISTED: usize = 12;
        let mut hint = Wording::from("choose from: ");
        for (index, graph) in graphs.iter().take(MOST_LISTED).enumerate() {
            hint = wording![hint, if index > 0 { ", " } else { "" }, Term::Tags.set_to(tags_of(graph).join(","))];
        }
        if graphs.len() > MOST_LISTED {
            hint = hint.then(format!(" and {} more", graphs.len() - MOST_LISTED));
        }
        error!(Usage, "no MetaGraph has exactly the tags `{}`", wanted.join(",")).hint(hint)
    })
}

pub fn signature<'a>(graph: &'a MetaGraph, name: Option<&str>) -> Result<&'a Signature> {
    let only = graph.signatures.values().next().filter(|_| name.is_none() && graph.signatures.len() == 1);
    let of_function = graph.dialect.as_ref().and_then(|dialect| graph.signatures.get(dialect.signature(name)?));
    let name = name.unwrap_or("serving_default");
    only.or(graph.signatures.get(name)).or(of_function).ok_or_else(|| {
        let options = choices(name, graph.signatures.keys().map(String::as_str));
        error!(Usage, "there is no signature `{name}`").hint(wording!["name one with ", Term::Signature, "; ", options])
    })
}

pub fn function<'a>(module: &'a Module, name: Option<&str>) -> Result<&'a Function> {
    let public: Vec<&Function> = module.functions.iter().filter(|function| function.is_public()).collect();
    let only = match (name, module.functions.as_slice(), public.as_slice()) {
        (None, [only], _) | (None, _, &[only]) => Some(only),
        _ => None,
    };
    let served = module.function("serving_default").filter(|_| name.is_none());
    let exported = public.iter().copied().find(|f| f.exported_names().contains(&name.unwrap_or("serving_default")));
    let name = name.unwrap_or("main").trim_start_matches('@');
    module.function(name).or(only).or(served).or(exported).ok_or_else(|| {
        let options = choices(name, module.functions.iter().map(|function| &*function.name));
        error!(Usage, "there is no function `{name}`").hint(wording!["name one with ", Term::Signature, "; ", options])
    })
}
