//! The text's functions, as a library.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message;
use rustc_hash::FxHashMap;

use super::attrs::{self, NodeAttrs};
use super::bindings::Bindings;
use super::body::{Body, Scope, count_uses};
use super::nodes::{Names, Nodes};
use super::resources::Resources;
use super::text::Text;
use super::types::{ValueType, require_element_types};
use crate::error::Result;
use crate::ir::{Function, FunctionIndex, Type};
use crate::limits::MAX_COPIED_BYTES;
use crate::tf::conduct::Conduct;
use crate::tf::proto::{self, ArgDef, FunctionDef, FunctionDefLibrary, GradientDef, GraphDef, OpDef};
use crate::tf::registry;

/// A function is translated inside its first caller, to learn its conduct, unless this many blocks are already open.
const MOST_OPEN_BLOCKS: usize = 64;

/// The attribute through which a function names the one that is its gradient.
pub const GRADIENT: &str = "tf.gradient";

/// A function of the library.
#[derive(Clone)]
pub struct Callee {
    pub name: String,
    pub conduct: Conduct,
}

/// What all the functions of one translation share.
pub struct Functions<'t> {
    pub text: &'t Text,
    pub bindings: &'t Bindings,
    pub resources: Resources,
    pub stablehlo_index: FunctionIndex,
    /// The bodies and regions that are being translated, one inside another.
    pub open_blocks: usize,
    /// By their names in the text.
    callees: FxHashMap<Arc<str>, Callee>,
    /// Those that are named, but not translated yet.
    postponed: Vec<(&'t Function, String)>,
    names: Names,
    library: FunctionDefLibrary,
    op_definitions: BTreeMap<String, Arc<OpDef>>,
    /// How much more may be written that the text has only once, or in a short form.
    bytes_left: usize,
}

impl<'t> Functions<'t> {
    pub fn new(text: &'t Text, bindings: &'t Bindings) -> Self {
        Self {
            text,
            bindings,
            resources: Resources::default(),
            stablehlo_index: FunctionIndex::default(),
            callees: FxHashMap::default(),
            postponed: vec![],
            open_blocks: 0,
            names: Names::default(),
            library: FunctionDefLibrary::default(),
            op_definitions: BTreeMap::new(),
            bytes_left: MAX_COPIED_BYTES.saturating_add(text.file.data.len()),
        }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        let over = || error!(Limit, "the text expands past the limit of {} MiB", MAX_COPIED_BYTES >> 20);
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(over)?;
        Ok(())
    }

    /// An op that TensorFlow lacks takes and gives whatever the text says, and may do anything.
    pub fn op_definition(&mut self, op: &str) -> Arc<OpDef> {
        let any =
            |name: &str| vec![ArgDef { name: name.into(), type_list_attr: format!("_{name}"), ..Default::default() }];
        let unknown = || OpDef {
            name: op.to_owned(),
            input_arg: any("operands"),
            output_arg: any("results"),
            is_stateful: true,
            ..Default::default()
        };
        let definition = || registry::lookup(op).unwrap_or_else(unknown).into();
        self.op_definitions.entry(op.to_owned()).or_insert_with(definition).clone()
    }

    /// A node's op may also be a function, so no function may have the name of an op.
    fn new_name(&mut self, wanted: &str) -> String {
        loop {
            let name = self.names.take(wanted);
            if !registry::is_registered(&name) && !self.text.has_op_type(&name) {
                return name;
            }
        }
    }

    pub fn types_of<'a>(&self, types: impl IntoIterator<Item = &'a Type>) -> Result<Vec<ValueType>> {
        types.into_iter().map(|ty| ValueType::of(ty, self.bindings)).collect()
    }

    /// Each region of an op takes what any of them captures.
    pub fn name_for_region(&mut self, function: &str, part: &str, captures: usize) -> Result<String> {
        self.spend(function.len() + captures * size_of::<ArgDef>())?;
        Ok(self.new_name(&format!("{function}_{part}")))
    }

    pub fn add(&mut self, function: FunctionDef) {
        self.library.function.push(function.encode_to_vec().into());
    }

    /// The function that has this name in the text.
    pub fn callee(&mut self, symbol: &str) -> Result<Callee> {
        if let Some(known) = self.callees.get(symbol) {
            return Ok(known.clone());
        }
        let function = self.text.function(symbol)?;
        if function.is_declaration {
            bail!(Unsupported, "@{symbol} has no body in this file");
        }
        // Until more is known, as it never is of a function that calls itself, it may do anything.
        let mut callee = Callee { name: self.new_name(symbol), conduct: Conduct::Writes };
        self.callees.insert(function.name.clone(), callee.clone());
        if self.open_blocks < MOST_OPEN_BLOCKS {
            callee = self.translate(function, callee.name)?;
            self.callees.insert(function.name.clone(), callee.clone());
        } else {
            self.postponed.push((function, callee.name.clone()));
        }
        Ok(callee)
    }

    fn translate(&mut self, function: &Function, name: String) -> Result<Callee> {
        self.with_body(function, |body| {
            let results = body.operands(&function.body.results)?;
            let declared = body.functions.types_of(&function.result_types)?;
            require_element_types("result", results.iter().map(|result| &result.ty), &declared)?;
            if let Some(gradient) = function.attrs.str(GRADIENT) {
                let gradient_func = body.functions.callee(gradient)?.name;
                body.functions.library.gradient.push(GradientDef { function_name: name.clone(), gradient_func });
            }
            body.finish(name, &results, function_attrs(function)?)
        })
    }

    /// Makes the nodes of the function's ops, and hands them to `finish`.
    pub fn with_body<T>(&mut self, function: &Function, finish: impl FnOnce(Body) -> Result<T>) -> Result<T> {
        let text = self.text;
        let mut uses = FxHashMap::default();
        count_uses(&function.body.ops, &mut uses);
        function.body.results.iter().for_each(|&value| *uses.entry(value).or_default() += 1);
        self.open_blocks += 1;
        let mut body = Body::new(self, Scope { function, uses: &uses });
        let added = body.add_arguments(&function.body.args).and_then(|()| body.sequence(&function.body.ops));
        let finished = added.and_then(|()| finish(body));
        self.open_blocks -= 1;
        finished.map_err(|error| text.locate_in(error, function))
    }

    /// Translates the functions that are still only named.
    pub fn complete(&mut self) -> Result<()> {
        while let Some((function, name)) = self.postponed.pop() {
            self.translate(function, name)?;
        }
        Ok(())
    }

    /// The graph of these nodes and this library, with the definitions of the ops that TensorFlow lacks.
    pub fn into_meta_graph(mut self, mut top_level: Nodes) -> Result<proto::MetaGraphDef> {
        self.complete()?;
        self.resources.add_twins(&mut top_level);
        let producer = self.text.module.attrs.dict("tf.versions").and_then(|versions| versions.int("producer"));
        let graph = GraphDef {
            node: top_level.as_top_level(),
            library: Some(self.library),
            versions: producer.map(|producer| proto::VersionDef { producer: producer as i32, ..Default::default() }),
            ..Default::default()
        };
        let unknown = self.op_definitions.values().filter(|def| !registry::is_registered(&def.name));
        let ops = proto::OpList { op: unknown.map(|def| def.encode_to_vec().into()).collect() };
        Ok(proto::MetaGraphDef {
            graph_def: graph.encode_to_vec().into(),
            meta_info_def: Some(proto::MetaInfoDef {
                stripped_op_list: ops.encode_to_vec().into(),
                ..Default::default()
            }),
            ..Default::default()
        })
    }
}

/// A `FunctionDef` has them without the dialect's prefix.
fn function_attrs(function: &Function) -> Result<NodeAttrs> {
    let written = attrs::values(&function.attrs, &Bindings::default())?;
    let renamed = |(name, value): (String, _)| (name.strip_prefix("tf.").unwrap_or(&name).to_owned(), value);
    Ok(written.into_iter().map(renamed).collect())
}
