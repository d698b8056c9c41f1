//! The functions that Python can call on a TF2 model once it is loaded.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::objects::saved_objects;
use crate::error::Result;
use crate::limits::MAX_NESTING;
use crate::tf::MetaGraph;
use crate::tf::proto::saved_object::Value;
use crate::tf::proto::{self, FunctionSpec, SavedObject, StructuredValue, TensorProto};

/// A function as it was traced for one kind of arguments.
pub struct Trace<'m> {
    /// The attributes that lead to it from the model, as in `encoder.embed`.
    pub path: String,
    /// Among the traces of that function.
    pub number: usize,
    /// Its name in the library.
    pub function: String,
    /// What the loader passes as its last arguments.
    pub captures: Vec<Capture<'m>>,
    /// The names and the defaults of the Python function's parameters.
    pub parameters: StructuredValue,
    pub takes: StructuredValue,
    pub gives: StructuredValue,
}

#[derive(Clone, PartialEq)]
pub enum Capture<'m> {
    /// A variable or a table, by the attributes that lead to it, or an asset by its file.
    Object(String),
    Constant(&'m TensorProto),
}

impl Trace<'_> {
    /// The path, and `path#1`… for further traces.
    pub fn name(&self) -> String {
        if self.number == 0 { self.path.clone() } else { format!("{}#{}", self.path, self.number) }
    }
}

/// The name in the library of each trace, by [`Trace::name`].
pub fn exported_functions(model: &MetaGraph) -> Result<BTreeMap<String, String>> {
    Ok(traces(model)?.into_iter().map(|trace| (trace.name(), trace.function)).collect())
}

/// The shortest path to each object that the root leads to.
fn paths(objects: &[SavedObject]) -> Vec<Option<String>> {
    let mut paths = vec![None; objects.len()];
    let mut pending = VecDeque::from([(0, String::new(), 0)]);
    while let Some((index, path, depth)) = pending.pop_front() {
        let Some(object) = objects.get(index).filter(|_| paths[index].is_none()) else { continue };
        for child in &object.children {
            let path = match depth {
                0 => child.local_name.clone(),
                1..MAX_NESTING => format!("{path}.{}", child.local_name),
                _ => format!("object {}", child.node_id),
            };
            pending.push_back((child.node_id as usize, path, depth + 1));
        }
        paths[index] = Some(path);
    }
    paths
}

pub fn traces(model: &MetaGraph) -> Result<Vec<Trace<'_>>> {
    let saved = saved_objects(model)?;
    let paths = paths(&saved.nodes);
    let capture = |&object: &i32| {
        let index = object as usize;
        let by_content = || match saved.nodes.get(index)?.value.as_ref()? {
            Value::Constant(constant) => {
                let graph = model.graph().ok()?;
                graph.nodes[graph.find(&constant.operation)?].tensor_proto("value").ok().map(Capture::Constant)
            }
            Value::Asset(asset) => {
                let file = model.proto.asset_file_def.get(asset.asset_file_def_index as usize)?;
                Some(Capture::Object(MetaGraph::asset_path(&file.filename)))
            }
            _ => None,
        };
        by_content().unwrap_or_else(|| Capture::Object(paths.get(index).cloned().flatten().unwrap_or_default()))
    };
    let structure = |encoded: &Bytes| proto::decode(encoded).map_err(|error| error.in_file(&model.path));
    let mut found = Vec::new();
    for (object, path) in saved.nodes.iter().zip(&paths) {
        let Some(path) = path else { continue };
        let (names, spec) = match &object.value {
            Some(Value::Function(function)) => (function.concrete_functions.as_slice(), &function.function_spec),
            Some(Value::BareConcreteFunction(bare)) => {
                (std::slice::from_ref(&bare.concrete_function_name), &bare.function_spec)
            }
            _ => continue,
        };
        let spec: FunctionSpec = proto::decode(spec).map_err(|error| error.in_file(&model.path))?;
        for (number, function) in names.iter().enumerate().filter(|(_, name)| model.has_function(name)) {
            let concrete = saved.concrete_functions.get(function).cloned().unwrap_or_default();
            found.push(Trace {
                path: path.clone(),
                number,
                function: function.clone(),
                captures: concrete.bound_inputs.iter().map(capture).collect(),
                parameters: spec.fullargspec.clone().unwrap_or_default(),
                takes: structure(&concrete.canonicalized_input_signature)?,
                gives: structure(&concrete.output_signature)?,
            });
        }
    }
    Ok(found)
}
