//! The ops of a function or of a region, each as a node.

use rustc_hash::FxHashMap;

use super::PLACE;
use super::attrs::{self, NodeAttrs};
use super::functions::{Callee, Functions};
use super::nodes::{self, Draft, Nodes, Operand};
use super::order::Order;
use super::text::op_type;
use super::types::{ValueType, require_element_types};
use crate::error::Result;
use crate::ir::{Function, Op, OpKind, Region, Value};
use crate::mlir::tensorflow::NODE_NAME;
use crate::tf::CALL_OPS;
use crate::tf::conduct::{self, Conduct, RUNS_FUNCTIONS};
use crate::tf::proto::attr_value::Value as AttrValue;
use crate::tf::proto::{FunctionDef, OpDef};

/// Attributes that place or name an op, or that only TensorFlow's verifier and its quantizer's passes read.
const OF_THE_TEXT: [&str; 7] =
    ["device", "name", "is_stateless", "shape_invariant", "arg_attrs", "res_attrs", "attr_map"];

/// What a value of the text stands for.
#[derive(Clone)]
pub enum Meaning {
    Tensor(Operand),
    /// That this node has run.
    Control(usize),
    /// The `NextIteration` node that a loop's next value goes to.
    Token(usize),
}

/// A function of the text.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub function: &'a Function,
    /// How often each value is used.
    pub uses: &'a FxHashMap<Value, usize>,
}

pub struct Body<'a, 't> {
    pub functions: &'a mut Functions<'t>,
    pub scope: Scope<'a>,
    pub nodes: Nodes,
    pub order: Order,
    pub values: FxHashMap<Value, Meaning>,
}

/// How often each value is an operand of these ops, or is used in their regions.
pub fn count_uses(ops: &[Op], counts: &mut FxHashMap<Value, usize>) {
    for op in ops {
        let yielded = op.regions.iter().flat_map(|region| &region.results);
        op.operands.iter().chain(yielded).for_each(|&value| *counts.entry(value).or_default() += 1);
        op.regions.iter().for_each(|region| count_uses(&region.ops, counts));
    }
}

/// The region of an op that has one, without arguments.
pub fn only_region(op: &Op) -> Result<&Region> {
    match &op.regions[..] {
        [only] if only.args.is_empty() => Ok(only),
        _ => bail!(Invalid, "it must have one region, without arguments"),
    }
}

impl<'a, 't> Body<'a, 't> {
    pub fn new(functions: &'a mut Functions<'t>, scope: Scope<'a>) -> Self {
        Self { functions, scope, nodes: Nodes::default(), order: Order::default(), values: FxHashMap::default() }
    }

    pub fn types_of(&self, values: &[Value]) -> Result<Vec<ValueType>> {
        self.functions.types_of(values.iter().map(|&value| self.scope.function.ty(value)))
    }

    pub fn meaning(&self, value: Value) -> Result<&Meaning> {
        let lacking =
            || error!(Unsupported, "a {} cannot pass between TensorFlow's ops", self.scope.function.ty(value));
        self.values.get(&value).ok_or_else(lacking)
    }

    /// The tensor that `value` stands for. If it is quantized, that is its stored integers.
    pub fn stored_operand(&self, value: Value) -> Result<Operand> {
        match self.meaning(value)? {
            Meaning::Tensor(operand) => Ok(operand.clone()),
            _ => bail!(Invalid, "a {} stands where a tensor is needed", self.scope.function.ty(value)),
        }
    }

    pub fn operands(&self, values: &[Value]) -> Result<Vec<Operand>> {
        let edges = values.iter().map(|&value| Ok(self.stored_operand(value)?.edge)).collect::<Result<Vec<_>>>()?;
        Ok(edges.into_iter().zip(self.types_of(values)?).map(|(edge, ty)| Operand { edge, ty }).collect())
    }

    pub fn bind(&mut self, values: &[Value], operands: Vec<Operand>) {
        self.values.extend(values.iter().copied().zip(operands.into_iter().map(Meaning::Tensor)));
    }

    /// Lets `values` stand for what a region gives.
    pub fn forward(&mut self, values: &[Value], given: Vec<Operand>) -> Result<()> {
        require_element_types("result", given.iter().map(|operand| &operand.ty), &self.types_of(values)?)?;
        self.bind(values, given);
        Ok(())
    }

    pub fn add_arguments(&mut self, values: &[Value]) -> Result<()> {
        let arguments = self.types_of(values)?.into_iter().map(|ty| self.nodes.add_argument(ty)).collect();
        self.bind(values, arguments);
        Ok(())
    }

    /// Adds a node for `op`, after those that its conduct makes it wait for.
    pub fn add(&mut self, op: &Op, mut draft: Draft, conduct: Conduct) -> usize {
        if let Some(name) = given_name(op) {
            draft.name = name.to_owned();
            draft.has_given_name = true;
        }
        draft.attrs.insert(PLACE.into(), attrs::string(&self.functions.text.place(&op.loc)));
        draft.controls.extend(self.order.before(conduct));
        let node = self.nodes.add(draft);
        self.order.record(node, conduct);
        node
    }

    /// Adds a node without state or attributes, as a part of what `op` does.
    pub fn compute(&mut self, op: &Op, node_op: &str, inputs: &[Operand], result: ValueType) -> Result<Operand> {
        let results = vec![result];
        let node = self.add(op, Draft::of(node_op, inputs, &results, NodeAttrs::new())?, Conduct::Pure);
        Ok(nodes::outputs(node, results).remove(0))
    }

    /// Adds the nodes of ops that run in their order.
    pub fn sequence(&mut self, ops: &[Op]) -> Result<()> {
        let text = self.functions.text;
        let mut rest = ops;
        self.functions.open_blocks += 1;
        while let [op, others @ ..] = rest {
            let (run, after) = rest.split_at(rest.iter().take_while(|op| text.stablehlo.holds(op)).count());
            if run.is_empty() {
                self.op(op).map_err(|error| text.locate(error, op.name(), &op.loc))?;
                rest = others;
            } else {
                self.stablehlo_ops(run).map_err(|error| text.locate(error, "the StableHLO from here on", &op.loc))?;
                rest = after;
            }
        }
        self.functions.open_blocks -= 1;
        Ok(())
    }

    fn op(&mut self, op: &Op) -> Result<()> {
        match op.name() {
            "tf_executor.graph" => self.graph(op),
            "tf.IfRegion" | "stablehlo.if" => self.if_else(op),
            "tf.CaseRegion" | "stablehlo.case" => self.case(op),
            "tf.WhileRegion" | "stablehlo.while" => self.while_loop(op),
            "tf_device.cluster" | "tf_device.launch" | "tf_device.parallel_execute" => self.in_place(op),
            _ if op.kind != OpKind::Foreign && op.kind != OpKind::Call => {
                bail!(Unsupported, "its regions and the functions that it names may hold only StableHLO")
            }
            _ if !op.regions.is_empty() => bail!(Unsupported, "no node of a graph stands for this op and its regions"),
            name if name.starts_with("tf_executor.") => {
                bail!(Invalid, "it must be directly inside a tf_executor.graph")
            }
            "tf.Const" | "tf.HostConst" | "arith.constant" => self.constant(op),
            "func.call" => self.call(op, "callee"),
            "tf.LegacyCall" => self.call(op, "f"),
            "tf_device.cluster_func" | "tf_device.launch_func" => self.call(op, "func"),
            // A pass has moved the op's module into the text.
            "tf.XlaCallModule" if op.attrs.str("module") == Some("") => self.call(op, "_entry_function"),
            "tf.Cast" | "tensor.cast" | "builtin.unrealized_conversion_cast" if self.keeps_element_type(op)? => {
                self.node(op, "Identity", NodeAttrs::new())
            }
            _ if self.arith_op(op)? => Ok(()),
            _ => self.node(op, op_type(op), attrs::values(&op.attrs, self.functions.bindings)?),
        }
    }

    /// Such a cast only says more or less of a shape, or of what a handle holds.
    fn keeps_element_type(&self, op: &Op) -> Result<bool> {
        let types = (self.types_of(&op.operands)?, self.types_of(&op.results)?);
        Ok(matches!((&types.0[..], &types.1[..]), ([from], [to]) if from.data_type == to.data_type))
    }

    fn constant(&mut self, op: &Op) -> Result<()> {
        let [ty] = &self.types_of(&op.results)?[..] else { bail!(Invalid, "it must have one result") };
        let written = op.attrs.get("value").ok_or_else(|| error!(Invalid, "it has no `value`"))?;
        let tensor = attrs::tensor_of_type(written, ty, self.functions.bindings)?;
        self.node(op, "Const", [("value".into(), AttrValue::Tensor(tensor.into()))].into())
    }

    /// `attribute` names the function. Of the others, only the annotations mean anything to a call.
    fn call(&mut self, op: &Op, attribute: &str) -> Result<()> {
        let callee = op.attrs.str(attribute).ok_or_else(|| error!(Invalid, "`{attribute}` must name a function"))?;
        let is_pure = self.functions.callee(callee)?.conduct == Conduct::Pure;
        let node_op = if is_pure { "PartitionedCall" } else { "StatefulPartitionedCall" };
        let mut attrs = attrs::values(&op.attrs, self.functions.bindings)?;
        attrs.retain(|name, _| name.starts_with('_') && name != attribute);
        attrs.insert("f".into(), attrs::function(callee));
        self.node(op, node_op, attrs)
    }

    /// Adds one node, which has the op's operands and results.
    fn node(&mut self, op: &Op, node_op: &str, written: NodeAttrs) -> Result<()> {
        let def = self.functions.op_definition(node_op);
        let inputs = self.operands(&op.operands)?;
        let results = self.types_of(&op.results)?;
        let mut attrs = node_attrs(&def, written);
        let mut conduct = if conduct::is_among(node_op, RUNS_FUNCTIONS) {
            // A module without results is there for its checks.
            if node_op == "XlaCallModule" && results.is_empty() { Conduct::Checks } else { Conduct::Pure }
        } else {
            conduct::of_op_type(node_op, Some(&def))
        };
        if CALL_OPS.contains(&node_op)
            && let Some(AttrValue::Func(callee)) = attrs.get("f")
        {
            self.require_signature(&callee.name, &inputs, &results)?;
        }
        conduct = conduct.max(self.resolve_functions(&mut attrs)?);
        if inputs.iter().any(|input| input.ty.is_reference) {
            conduct = conduct.max(Conduct::Reads);
        }
        let node = self.add(op, Draft::new(def, &inputs, &results, attrs)?, conduct);
        self.bind(&op.results, nodes::outputs(node, results));
        Ok(())
    }

    fn require_signature(&self, callee: &str, inputs: &[Operand], results: &[ValueType]) -> Result<()> {
        let function = self.functions.text.function(callee)?;
        let takes = self.functions.types_of(function.arg_types())?;
        let gives = self.functions.types_of(&function.result_types)?;
        require_element_types("operand", inputs.iter().map(|input| &input.ty), &takes)
            .and_then(|()| require_element_types("result", results, &gives))
            .map_err(|error| error.context(format_args!("the call of @{callee}")))
    }

    /// Gives the functions among `attrs` their names in the library. Returns what they do with state.
    fn resolve_functions(&mut self, attrs: &mut NodeAttrs) -> Result<Conduct> {
        let mut conduct = Conduct::Pure;
        for (_, value) in attrs.iter_mut().filter(|(name, _)| !name.starts_with('_')) {
            let named = match value {
                AttrValue::Func(function) => std::slice::from_mut(function),
                AttrValue::List(list) => &mut list.func[..],
                _ => continue,
            };
            for function in named {
                let callee = self.functions.callee(&function.name)?;
                function.name = callee.name;
                conduct = conduct.max(callee.conduct);
            }
        }
        Ok(conduct)
    }

    /// Adds the nodes to the library, as a function that gives `results`. `attrs` are the function's own.
    pub fn finish(mut self, name: String, results: &[Operand], attrs: NodeAttrs) -> Result<Callee> {
        self.functions.resources.share(&mut self.nodes);
        // A function that names no effect would run all its stateful nodes, even those that its graph does not fetch.
        let effect = match self.order.last_effect {
            None if self.nodes.drafts.iter().any(|draft| draft.def.is_stateful) => Some(self.nodes.join(vec![])?),
            last => last,
        };
        let function = self.nodes.as_function(&name, results, effect);
        self.functions.add(FunctionDef { attr: attrs::as_proto(attrs), ..function });
        Ok(Callee { name, conduct: self.order.conduct })
    }
}

/// The name of the node that the op was made from. Older text has it as an attribute, and not as a location.
fn given_name(op: &Op) -> Option<&str> {
    op.attrs.str(NODE_NAME).or(op.attrs.str("name")).filter(|name| !name.is_empty())
}

/// The attributes of an op, under the names that its node has for them.
pub fn node_attrs(def: &OpDef, written: NodeAttrs) -> NodeAttrs {
    let is_declared = |name: &str| def.attr.iter().any(|attr| attr.name == name);
    let renamed = |(name, value): (String, AttrValue)| match &*name {
        _ if is_declared(&name) => Some((name, value)),
        NODE_NAME => None,
        name if OF_THE_TEXT.contains(&name) => None,
        // The other name is a keyword of C++.
        "strtemplate" => Some(("template".to_owned(), value)),
        // A name with a dialect's prefix marks an annotation, as an underscore does in a graph.
        _ if name.contains('.') => Some((format!("_{name}"), value)),
        _ => Some((name, value)),
    };
    written.into_iter().filter_map(renamed).collect()
}
