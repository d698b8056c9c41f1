//! The top-level graph: global tensors, assets, the init op, and a call for each public function.

use std::collections::BTreeMap;

use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};

use super::attrs::{self, NodeAttrs};
use super::functions::Functions;
use super::keys::{self, BOUND_INPUT};
use super::nodes::{self, Draft, Nodes, Operand};
use super::types::ValueType;
use super::{PLACE, Translated};
use crate::error::Result;
use crate::ir::{Attr, Function, Loc, Op};
use crate::tensor::checked_size;
use crate::tf::data_type::static_shape;
use crate::tf::meta_graph::INIT_SIGNATURE;
use crate::tf::proto::{self, SignatureDef, TensorInfo, collection_def, tensor_info};
use crate::tf::{DataType, constant};

struct TopLevel<'t> {
    functions: Functions<'t>,
    nodes: Nodes,
    /// What each symbol that an argument can be bound to stands for.
    globals: FxHashMap<&'t str, Operand>,
    /// In the order in which they run.
    initializers: Vec<&'t Function>,
    trainable: Vec<proto::VariableDef>,
    assets: Vec<proto::AssetFileDef>,
    signatures: BTreeMap<String, SignatureDef>,
    translated: Translated,
}

pub(super) fn translate(functions: Functions) -> Result<Translated> {
    let text = functions.text;
    let mut top = TopLevel {
        functions,
        nodes: Nodes::default(),
        globals: FxHashMap::default(),
        initializers: vec![],
        trainable: vec![],
        assets: vec![],
        signatures: BTreeMap::new(),
        translated: Translated::default(),
    };
    for op in &text.module.globals {
        top.global(op).map_err(|error| text.locate(error, op.name(), &op.loc))?;
    }
    match top.entries()[..] {
        [only] if is_bare_graph(only) && text.module.globals.is_empty() => {
            top.nodes = top.functions.with_body(only, |body| Ok(body.nodes))?;
        }
        ref entries => {
            top.add_init_op()?;
            for &function in entries {
                top.add_signatures(function).map_err(|error| text.locate_in(error, function))?;
            }
        }
    }
    // What no signature reaches is checked and counted too.
    for function in text.module.functions.iter().filter(|function| !function.is_declaration && !function.is_public()) {
        if !text.stablehlo.has_function(&function.name) {
            top.functions.callee(&function.name)?;
        }
    }
    top.finish()
}

/// A GraphDef that was imported without feeds or fetches. Its placeholders are its inputs.
fn is_bare_graph(function: &Function) -> bool {
    &*function.name == "main" && function.body.args.is_empty() && function.result_types.is_empty()
}

fn tensor_info(name: String, ty: &ValueType) -> TensorInfo {
    let value = Some(tensor_info::Value::Name(name));
    TensorInfo { value, dtype: ty.data_type.number(), tensor_shape: Some(ty.shape_proto()) }
}

impl<'t> TopLevel<'t> {
    /// Adds a node with one output.
    fn add(&mut self, name: &str, op: &str, inputs: &[Operand], ty: ValueType, attrs: NodeAttrs) -> Result<Operand> {
        let types = vec![ty];
        let node = self.nodes.add(Draft::of(op, inputs, &types, attrs)?.named(name));
        Ok(nodes::outputs(node, types).remove(0))
    }

    fn place(&self, loc: &Loc) -> NodeAttrs {
        [(PLACE.to_owned(), attrs::string(&self.functions.text.place(loc)))].into()
    }

    fn global(&mut self, op: &'t Op) -> Result<()> {
        let add = match op.name() {
            "tf_saved_model.global_tensor" => Self::add_global_tensor,
            "tf_saved_model.asset" => Self::add_asset,
            "tf_saved_model.session_initializer" => return self.find_initializers(op),
            _ => bail!(Unsupported, "beside functions there may only be global tensors, assets and initializers"),
        };
        let symbol = op.attrs.str("sym_name").filter(|symbol| !symbol.is_empty());
        let symbol = symbol.ok_or_else(|| error!(Invalid, "it has no `sym_name`"))?;
        let operand = add(self, op, symbol)?;
        ensure!(self.globals.insert(symbol, operand).is_none(), "@{symbol} is defined twice");
        Ok(())
    }

    /// A variable, which the checkpoint gives its value.
    fn add_global_tensor(&mut self, op: &Op, symbol: &str) -> Result<Operand> {
        let Some(Attr::Type(declared)) = op.attrs.get("type") else { bail!(Invalid, "it has no `type`") };
        let declared = ValueType::of(declared, self.functions.bindings)?;
        let handle = ValueType { contents: Some(declared.clone().into()), ..ValueType::scalar(DataType::RESOURCE) };
        let handle = self.add(symbol, "VarHandleOp", &[], handle, self.place(&op.loc))?;
        let key = self.nodes.drafts[self.nodes.count() - 1].name.clone();
        if op.attrs.flag("is_mutable") {
            self.trainable.push(proto::VariableDef { variable_name: format!("{key}:0"), ..Default::default() });
        }
        if let Some(written) = op.attrs.get("value") {
            let value = attrs::tensor_of_type(written, &declared, self.functions.bindings)?;
            if let Some(dtype) = declared.data_type.element_type().filter(|_| value.tensor_content.is_empty()) {
                self.functions.spend(checked_size(dtype, &static_shape(value.tensor_shape.as_ref())?)?)?;
            }
            self.translated.weights.push((key, declared.data_type, constant::tensor(&value)?));
        }
        Ok(handle)
    }

    /// The path of a file in the folder `assets`, beside the text.
    fn add_asset(&mut self, op: &Op, symbol: &str) -> Result<Operand> {
        let path = op.attrs.str("filename").ok_or_else(|| error!(Invalid, "it has no `filename`"))?;
        let operand = self.add(symbol, "Placeholder", &[], ValueType::scalar(DataType::STRING), self.place(&op.loc))?;
        self.assets.push(proto::AssetFileDef {
            tensor_info: Some(tensor_info(self.nodes.tensor_name(operand.edge), &operand.ty)),
            filename: path.strip_prefix("assets/").unwrap_or(path).to_owned(),
        });
        Ok(operand)
    }

    /// Those that restore variables run before the others.
    fn find_initializers(&mut self, op: &Op) -> Result<()> {
        let symbols = match op.attrs.get("initializers").or(op.attrs.get("initializer")) {
            Some(Attr::Array(symbols)) => &symbols[..],
            Some(only) => std::slice::from_ref(only),
            None => bail!(Invalid, "it has no `initializers`"),
        };
        for symbol in symbols {
            let symbol = symbol.as_str().ok_or_else(|| error!(Invalid, "`initializers` must name functions"))?;
            self.initializers.push(self.functions.text.function(symbol)?);
        }
        self.initializers.sort_by_key(|f| f.attrs.str("tf_saved_model.initializer_type") != Some("restore_op"));
        Ok(())
    }

    /// The public functions, other than the initializers. If there is none, the private ones.
    fn entries(&self) -> Vec<&'t Function> {
        let initializers: FxHashSet<&str> = self.initializers.iter().map(|f| &*f.name).collect();
        let all = self.functions.text.module.functions.iter();
        let candidates = all.filter(|function| !function.is_declaration && !initializers.contains(&*function.name));
        let (public, private): (Vec<_>, Vec<_>) = candidates.partition(|function| function.is_public());
        if public.is_empty() { private } else { public }
    }

    fn add_init_op(&mut self) -> Result<()> {
        let mut last = None;
        for function in self.initializers.clone() {
            let text = self.functions.text;
            let call = self.add_call(function, &function.name).map_err(|error| text.locate_in(error, function))?;
            self.nodes.drafts[call.node].controls.extend(last);
            last = Some(call.node);
        }
        if let Some(last) = last {
            let init_op = self.nodes.join(vec![last])?;
            let value = Some(tensor_info::Value::Name(self.nodes.drafts[init_op].name.clone()));
            let outputs = [(INIT_SIGNATURE.to_owned(), TensorInfo { value, ..Default::default() })].into();
            self.signatures.insert(INIT_SIGNATURE.into(), SignatureDef { outputs, ..Default::default() });
        }
        Ok(())
    }

    fn add_signatures(&mut self, function: &Function) -> Result<()> {
        let names = keys::signature_names(function);
        let Call { signature, .. } = self.add_call(function, names[0])?;
        self.translated.dialect.signature_of_function.insert(function.name.to_string(), names[0].to_owned());
        for name in names {
            self.functions.spend(signature.encoded_len())?;
            let earlier = self.signatures.insert(name.to_owned(), signature.clone());
            ensure!(earlier.is_none(), "the name `{name}` is exported twice");
        }
        Ok(())
    }

    /// Calls the function on what its arguments are bound to, and on a placeholder for each other one.
    fn add_call(&mut self, function: &Function, signature_name: &str) -> Result<Call> {
        let callee = self.functions.callee(&function.name)?;
        self.functions.spend((function.body.args.len() + function.result_types.len()) * size_of::<Draft>())?;
        let mut signature = SignatureDef::default();
        let mut input_keys = keys::input_keys(function).into_iter();
        let mut inputs = vec![];
        for (position, ty) in self.functions.types_of(function.arg_types())?.into_iter().enumerate() {
            if let Some(symbol) = function.arg_attrs.get(position).and_then(|attrs| attrs.get(BOUND_INPUT)) {
                inputs.push(self.bound_input(symbol.as_str().unwrap_or_default(), ty)?);
            } else if let Some(key) = input_keys.next() {
                let name = format!("{signature_name:.100}_{key}");
                let input = self.add(&name, "Placeholder", &[], ty, self.place(&function.loc))?;
                signature.inputs.insert(key, tensor_info(self.nodes.tensor_name(input.edge), &input.ty));
                inputs.push(input);
            }
        }
        let types = self.functions.types_of(&function.result_types)?;
        let mut attrs = self.place(&function.loc);
        attrs.insert("f".into(), attrs::function(&callee.name));
        let node = self.nodes.add(Draft::of("StatefulPartitionedCall", &inputs, &types, attrs)?);
        for (key, output) in keys::output_keys(function).into_iter().zip(nodes::outputs(node, types)) {
            signature.outputs.insert(key, tensor_info(self.nodes.tensor_name(output.edge), &output.ty));
        }
        Ok(Call { node, signature })
    }

    fn bound_input(&mut self, symbol: &str, ty: ValueType) -> Result<Operand> {
        let global = self.globals.get(symbol).cloned();
        let global = global.ok_or_else(|| error!(Invalid, "there is no global tensor or asset @{symbol}"))?;
        let held = |ty: &ValueType| ty.contents.as_ref().map_or(ty.data_type, |contents| contents.data_type);
        let fits = held(&ty) == held(&global.ty)
            || (held(&ty), global.ty.data_type) == (DataType::RESOURCE, DataType::RESOURCE);
        ensure!(fits, "@{symbol} holds {}, but the argument that is bound to it holds {}", held(&global.ty), held(&ty));
        if ty.data_type == global.ty.data_type {
            return Ok(global);
        }
        // Older text passes an immutable tensor by value.
        self.add(&format!("{symbol}/read"), "ReadVariableOp", &[global], ty, NodeAttrs::new())
    }

    fn finish(self) -> Result<Translated> {
        let mut proto = self.functions.into_meta_graph(self.nodes)?;
        proto.signature_def = self.signatures;
        proto.asset_file_def = self.assets;
        let value = self.trainable.iter().map(|variable| variable.encode_to_vec().into()).collect();
        let value = Some(collection_def::Value::BytesList(proto::BytesList { value }));
        proto.collection_def.insert("trainable_variables".into(), proto::CollectionDef { value });
        Ok(Translated { proto, ..self.translated })
    }
}

/// The top-level node that calls a function, and its tensors by their keys.
struct Call {
    node: usize,
    signature: SignatureDef,
}
