//! What to do with ops that have no built-in lowering.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Computation, Contents, Model, Port, ShapeRequest};
use crate::error::{Error, Result};
use crate::ir::{self, Dim, TensorType};
use crate::limits::MAX_NESTING;
use crate::lower::{Extensions, Extent, OpLibrary, names};
use crate::source::{self, Source};
use crate::tensor::DType;
use crate::tf::{DataType, Edge, Graph, Node, dialect};

/// What to do with ops that have no built-in lowering. By default the model is refused, and they are all named.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CustomOps {
    /// An MLIR file whose functions define the ops of the same names, in StableHLO's or TensorFlow's ops.
    pub library: Option<PathBuf>,
    /// Keep each other such op as a `stablehlo.custom_call` of its name.
    pub keep_as_custom_calls: bool,
    /// The result types of those, where the graph does not record them.
    pub result_types: Vec<ResultTypes>,
}

/// The result types of a node or an op type, parsed from `NAME=float32[?,8],int32[]`.
#[derive(Clone, Debug)]
pub struct ResultTypes {
    name: String,
    types: Vec<TensorType>,
}

impl CustomOps {
    pub(crate) fn load(&self) -> Result<Extensions> {
        Ok(Extensions {
            op_library: self.library.as_deref().map(read_library).transpose()?.map(Arc::new),
            unknown_as_custom_calls: self.keep_as_custom_calls,
            result_types: self.result_types.iter().map(|given| (given.name.clone(), given.types.clone())).collect(),
        })
    }
}

impl Computation {
    /// Takes the user's definitions, and from them the type of each output that only an unknown op gives.
    pub fn use_extensions(&mut self, extensions: Extensions) {
        if let (Some(model), Some(library)) = (self.graph(), &extensions.op_library) {
            let defined_type = |port: &Port| {
                let found = names::find(model, &port.tensor, &self.anchors).ok()?;
                let mut types = DefinedTypes { graph: found.graph, library, of_node: FxHashMap::default() };
                types.of(found.place.edge(), 0)
            };
            let unknown = self.outputs.iter().enumerate().filter(|(_, port)| port.dtype.is_none());
            let found: Vec<_> = unknown.filter_map(|(position, port)| Some((position, defined_type(port)?))).collect();
            for (position, data_type) in found {
                self.outputs[position].dtype = data_type.element_type();
                self.outputs[position].type_name = data_type.name();
            }
        }
        self.extensions = extensions;
    }
}

/// The types of a graph's tensors, where some ops are known only to a library. The import reports what is wrong.
struct DefinedTypes<'a> {
    graph: &'a Graph,
    library: &'a OpLibrary,
    of_node: FxHashMap<usize, Option<Vec<DataType>>>,
}

impl DefinedTypes<'_> {
    fn of(&mut self, edge: Edge, depth: usize) -> Option<DataType> {
        let Edge::Node { node, port } = edge else { return None };
        if !self.of_node.contains_key(&node) && depth < MAX_NESTING {
            self.of_node.insert(node, None);
            let node_types = self.outputs(&self.graph.nodes[node], depth);
            self.of_node.insert(node, node_types);
        }
        self.of_node.get(&node)?.as_ref()?.get(port).copied()
    }

    fn outputs(&mut self, node: &Node, depth: usize) -> Option<Vec<DataType>> {
        match self.library {
            _ if node.def.is_some() => node.output_types().ok(),
            OpLibrary::StableHlo(module) => {
                let results = &module.function(&node.op)?.result_types;
                results.iter().map(|ty| DataType::of(ty.as_tensor()?.dtype).ok()).collect()
            }
            OpLibrary::TensorFlow(library) => {
                let inputs = node.inputs.iter().map(|&edge| self.of(edge, depth + 1)).collect::<Option<Vec<_>>>()?;
                Some(library.instantiate(node, &inputs).ok()?.result_types)
            }
        }
    }
}

fn read_library(path: &Path) -> Result<OpLibrary> {
    let source = source::open(path, &mut vec![])?;
    if let Source::Module(file) = &source
        && dialect::is_in(file)
    {
        return Ok(OpLibrary::TensorFlow(dialect::OpLibrary::read(file)?.into()));
    }
    let Contents::StableHlo(module) = Model::from_source(path, source, None, &mut vec![])?.contents else {
        return Err(
            error!(Usage, "an op library is MLIR, with functions of StableHLO's or TensorFlow's ops").in_file(path)
        );
    };
    ir::verify::module(&module).map_err(|error| error.in_file(path))?;
    Ok(OpLibrary::StableHlo(module))
}

fn malformed() -> Error {
    error!(Usage, "write it as OP=float32[?,8],int32[]")
}

impl FromStr for ResultTypes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, types) = text.rsplit_once('=').ok_or_else(malformed)?;
        let types = types.trim().split_terminator(']').map(tensor_type).collect::<Result<_>>()?;
        Ok(Self { name: name.to_owned(), types })
    }
}

/// Reads `float32[?,8`, without its closing bracket.
fn tensor_type(text: &str) -> Result<TensorType> {
    let (name, sizes) = text.trim_start_matches([',', ' ']).split_once('[').ok_or_else(malformed)?;
    let dtype = DType::from_name(name.trim()).filter(|&dtype| dtype != DType::String);
    let dtype = dtype.ok_or_else(|| error!(Usage, "`{name}` is not a dtype"))?;
    let extents = format!("={sizes}").parse::<ShapeRequest>()?.extents;
    let size = |extent| if let Extent::Fixed(size) = extent { Dim::Static(size) } else { Dim::Unknown };
    Ok(TensorType::new(dtype, extents.into_iter().map(size).collect::<Vec<_>>()))
}
