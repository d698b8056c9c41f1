//! Ops that are defined by functions of TensorFlow's ops. A function is translated anew for each node.

use std::collections::BTreeMap;

use super::Translated;
use super::attrs::{self, NodeAttrs};
use super::bindings::Bindings;
use super::functions::{Functions, GRADIENT};
use super::nodes::Nodes;
use super::text::Text;
use super::types::{ValueType, type_variable};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::ir::{Attr, Function};
use crate::source::File;
use crate::tensor::quoted;
use crate::tf::proto::attr_value::Value;
use crate::tf::{DataType, MetaGraph, Node, Shape};

/// The op that a function defines, if that is not its own name.
const OP: &str = "tfinspect.op";
/// The values that a node's attributes must have for this function to be its body.
const WHEN: &str = "tfinspect.when";
/// The values of the attributes that a node leaves out.
const DEFAULTS: &str = "tfinspect.defaults";
/// The attributes that change nothing in this body.
const IGNORES: &str = "tfinspect.ignores";

pub struct OpLibrary {
    text: Text,
    /// By op type.
    definitions: BTreeMap<String, Definition>,
}

#[derive(Default)]
struct Definition {
    /// In the order in which they are tried.
    variants: Vec<Variant>,
    defaults: NodeAttrs,
}

/// One body of an op.
struct Variant {
    function: String,
    when: NodeAttrs,
    ignores: Vec<String>,
}

/// The body of one node.
pub struct Instance {
    /// Has the function in its library.
    pub graph: MetaGraph,
    pub function: String,
    /// What the definition asks of the node's inputs.
    pub input_shapes: Vec<Shape>,
    pub result_types: Vec<DataType>,
}

impl OpLibrary {
    pub fn read(file: &File) -> Result<Self> {
        let read = || {
            let text = Text::parse(file)?.named_in_places();
            if let Some(op) = text.module.globals.first() {
                return Err(text.locate(error!(Invalid, "an op library holds only functions"), op.name(), &op.loc));
            }
            let mut definitions = BTreeMap::new();
            for function in &text.module.functions {
                add_definition(function, &mut definitions).map_err(|error| text.locate_in(error, function))?;
            }
            Ok(Self { text, definitions })
        };
        read().map_err(|error| error.in_file(&file.path))
    }

    pub fn defines(&self, op: &str) -> bool {
        self.definitions.contains_key(op)
    }

    /// The definition of the node's op, for its attributes and for inputs of these types.
    pub fn instantiate(&self, node: &Node, inputs: &[DataType]) -> Result<Instance> {
        let definition =
            self.definitions.get(&node.op).ok_or_else(|| error!(Internal, "{} is not defined", node.op))?;
        let mut values = definition.defaults.clone();
        let declared = node.def.iter().flat_map(|def| &def.attr).map(|attr| &attr.name);
        for name in node.attrs.keys().chain(declared) {
            if let Some(value) = node.attr(name) {
                values.insert(name.clone(), value.clone());
            }
        }
        let variant = definition.variant_for(&values)?;
        let function = self.text.function(&variant.function)?;
        let instantiate = || {
            bind_types(function, inputs, &mut values)?;
            let bindings = Bindings::new(values);
            let instance = self.translate(function, &bindings)?;
            definition.require_attributes_read(variant, node, &bindings)?;
            Ok(instance)
        };
        instantiate().map_err(|error| self.in_library(self.text.locate_in(error, function)))
    }

    fn translate(&self, function: &Function, bindings: &Bindings) -> Result<Instance> {
        let mut functions = Functions::new(&self.text, bindings);
        let name = functions.callee(&function.name)?.name;
        functions.complete()?;
        if !functions.resources.is_empty() {
            bail!(Unsupported, "an op's definition cannot have variables or tables");
        }
        let input_shapes = functions.types_of(function.arg_types())?.into_iter().map(|ty| ty.shape).collect();
        let result_types = functions.types_of(&function.result_types)?.iter().map(|ty| ty.data_type).collect();
        let translated = Translated { proto: functions.into_meta_graph(Nodes::default())?, ..Translated::default() };
        Ok(Instance { graph: translated.into_meta_graph(&self.text.file), function: name, input_shapes, result_types })
    }

    /// What is unsupported is listed among the model's obstacles, by its message alone.
    fn in_library(&self, error: Error) -> Error {
        let path = &self.text.file.path;
        match (error.kind(), error.place().cloned()) {
            (ErrorKind::Unsupported, Some(Place::Line { line, .. })) => {
                error.context(format_args!("{}:{line}", path.display()))
            }
            _ => error.in_file(path),
        }
    }
}

/// A private function is only there for others to call.
fn add_definition(function: &Function, definitions: &mut BTreeMap<String, Definition>) -> Result<()> {
    for (name, _) in function.attrs.iter().filter(|(name, _)| name.starts_with("tfinspect.")) {
        ensure!(
            [OP, WHEN, DEFAULTS, IGNORES].contains(&name),
            "`{name}` is none of {OP}, {WHEN}, {DEFAULTS} and {IGNORES}"
        );
        ensure!(function.is_public(), "`{name}` is for a public function");
    }
    if !function.is_public() {
        return Ok(());
    }
    if function.attrs.get(GRADIENT).is_some() {
        let error = error!(Unsupported, "`{GRADIENT}` counts only where a function is called");
        return Err(error.hint("move the ops and that attribute to a private function, and call it"));
    }
    let values = |name| match function.attrs.get(name) {
        None => Ok(NodeAttrs::new()),
        Some(Attr::Dict(written)) => attrs::values(written, &Bindings::default()),
        Some(_) => bail!(Invalid, "`{name}` must be a dictionary, as in {{act = \"RELU\"}}"),
    };
    let op = function.attrs.get(OP).map_or(Some(&*function.name), Attr::as_str);
    let op = op.ok_or_else(|| error!(Invalid, "`{OP}` must be a string"))?;
    let ignores = match function.attrs.get(IGNORES) {
        None => Some(vec![]),
        Some(Attr::Array(names)) => names.iter().map(|name| name.as_str().map(str::to_owned)).collect(),
        Some(_) => None,
    };
    let ignores = ignores.ok_or_else(|| error!(Invalid, "`{IGNORES}` must be a list of strings"))?;

    let definition = definitions.entry(op.to_owned()).or_default();
    for (name, value) in values(DEFAULTS)? {
        let earlier = definition.defaults.insert(name.clone(), value.clone());
        ensure!(
            earlier.is_none_or(|earlier| earlier == value),
            "another body of {op} has another default for `{name}`"
        );
    }
    definition.variants.push(Variant { function: function.name.to_string(), when: values(WHEN)?, ignores });
    Ok(())
}

impl Definition {
    fn variant_for(&self, values: &NodeAttrs) -> Result<&Variant> {
        let holds = |variant: &&Variant| variant.when.iter().all(|(name, value)| values.get(name) == Some(value));
        self.variants.iter().find(holds).ok_or_else(|| self.lacks_body_for(values))
    }

    fn lacks_body_for(&self, values: &NodeAttrs) -> Error {
        let tested = self.variants.iter().flat_map(|variant| variant.when.keys());
        let own: BTreeMap<_, _> = tested.map(|name| (name, values.get(name))).collect();
        let case = |variant: &Variant| condition(variant.when.iter().map(|(name, value)| (name, Some(value))));
        let cases = self.variants.iter().map(case).collect::<Vec<_>>().join(", and for ");
        let error = error!(Unsupported, "the op library has no body for {}", condition(own));
        error.hint(format!("add one with `{WHEN}`; it has those for {cases}"))
    }

    /// An attribute that the body passes over may be one that changes what the op does.
    fn require_attributes_read(&self, variant: &Variant, node: &Node, bindings: &Bindings) -> Result<()> {
        let is_settled = |name: &String| {
            !node.may_depend_on(name)
                || bindings.was_read(name)
                || variant.when.contains_key(name)
                || variant.ignores.contains(name)
                || self.defaults.get(name) == node.attr(name)
        };
        match node.attrs.keys().find(|name| !is_settled(name)) {
            None => Ok(()),
            Some(name) => Err(error!(Unsupported, "`{name}` is set, and this body does not read it")
                .hint(format!("if `{name}` changes nothing, list it in `{IGNORES}`"))),
        }
    }
}

/// Such as `act = "RELU" and rank = 2`.
fn condition<'a>(attrs: impl IntoIterator<Item = (&'a String, Option<&'a Value>)>) -> String {
    let shown = |(name, value): (&String, Option<&Value>)| match value {
        None => format!("an absent `{name}`"),
        Some(Value::S(text)) => format!("{name} = {}", quoted(text)),
        Some(Value::I(number)) => format!("{name} = {number}"),
        Some(Value::F(number)) => format!("{name} = {number:?}"),
        Some(Value::B(flag)) => format!("{name} = {flag}"),
        Some(Value::Type(number)) => format!("{name} = {}", DataType::new(*number)),
        Some(_) => format!("this `{name}`"),
    };
    attrs.into_iter().map(shown).collect::<Vec<_>>().join(" and ")
}

/// Gives each type variable of an argument its input's type, and checks the types that are fixed.
fn bind_types(function: &Function, inputs: &[DataType], values: &mut NodeAttrs) -> Result<()> {
    let takes = function.body.args.len();
    ensure!(inputs.len() == takes, "it takes {takes} inputs, but the node has {}", inputs.len());
    for (position, (ty, given)) in function.arg_types().zip(inputs).enumerate() {
        let wanted = match type_variable(ty) {
            None => ValueType::of(ty, &Bindings::default())?.data_type,
            Some(name) => match values.entry(name.to_owned()).or_insert(Value::Type(given.number())) {
                Value::Type(number) => DataType::new(*number),
                _ => bail!(Invalid, "the node's attribute `{name}` is no type, so !any.{name} needs another name"),
            },
        };
        ensure!(wanted.element_type() == given.element_type(), "input {position} is {given}, and must be {wanted}");
    }
    Ok(())
}
