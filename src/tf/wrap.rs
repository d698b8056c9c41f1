//! Writes a SavedModel in which each signature is one `XlaCallModule`.
//!
//! The graph has TensorFlow 1's form, which `tf.saved_model.load` and TensorFlow Serving both take.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use super::DataType;
use super::data_type::shape_proto;
use super::proto::attr_value::Value;
use super::proto::{self, AttrList, AttrValue, NodeDef, TensorShapeProto};
use crate::error::Result;
use crate::ir::TensorType;
use crate::tensor::Tensor;

/// The oldest `XlaCallModule` version that checks shape assertions and is sure to be read.
const CALL_VERSION: i64 = 9;
/// The GraphDef version of TensorFlow 2.15, which was the first to read that.
const PRODUCER: i32 = 1645;
const MOST_PROTOBUF_BYTES: usize = i32::MAX as usize;

pub struct WrappedSignature {
    pub name: String,
    /// A portable artifact whose `main` takes the inputs and then the variables.
    pub module: Bytes,
    pub inputs: Vec<(String, TensorType)>,
    pub defaults: BTreeMap<String, proto::TensorProto>,
    /// Positions among the model's variables.
    pub variables: Vec<usize>,
    pub outputs: Vec<(String, TensorType)>,
}

#[derive(Default)]
struct GraphWriter {
    /// Encoded.
    nodes: Vec<Bytes>,
    node_names: Names,
}

/// Hands out names that differ from one another in more than case.
#[derive(Default)]
struct Names {
    /// Each name that is taken, in lower case, and the last number that was tried after it.
    taken: BTreeMap<String, usize>,
}

impl Names {
    fn take(&mut self, stem: &str) -> String {
        let mut name = stem.to_owned();
        while self.taken.contains_key(&name.to_lowercase()) {
            let number = self.taken.entry(stem.to_lowercase()).or_default();
            *number += 1;
            name = format!("{stem}_{number}");
        }
        self.taken.insert(name.to_lowercase(), 0);
        name
    }
}

fn list(list: AttrList) -> Value {
    Value::List(list.into())
}

fn text(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

fn type_number(ty: &TensorType) -> Result<i32> {
    Ok(DataType::of(ty.dtype)?.number())
}

fn shape_of(ty: &TensorType) -> TensorShapeProto {
    shape_proto(ty.shape.iter().map(|size| size.as_static().unwrap_or(-1)))
}

/// Handles with one shared name are one variable, and TensorFlow reserves the names that start with `_`.
fn shared_names(variables: &[(String, Tensor)]) -> Vec<String> {
    let mut names = Names::default();
    let allowed = |key| Some(str::trim_start_matches(key, '_')).filter(|stem| !stem.is_empty()).unwrap_or("variable");
    variables.iter().map(|(key, _)| names.take(allowed(key))).collect()
}

impl GraphWriter {
    /// Adds a node under the nearest free name that TensorFlow accepts, and gives that name.
    fn add(&mut self, wanted: &str, op: &str, input: Vec<String>, attrs: Vec<(&str, Value)>) -> String {
        let stem = wanted.replace(|c: char| !(c.is_ascii_alphanumeric() || "_./-".contains(c)), "_");
        let stem = if stem.starts_with(|c: char| c.is_ascii_alphanumeric()) { stem } else { format!("n{stem}") };
        let name = self.node_names.take(&stem);
        let attr = attrs.into_iter().map(|(name, value)| (name.to_owned(), AttrValue { value: Some(value) })).collect();
        let node = NodeDef { name: name.clone(), op: op.into(), input, attr, ..NodeDef::default() };
        self.nodes.push(node.encode_to_vec().into());
        name
    }

    fn strings(&mut self, name: &str, shape: &[i64], string_val: Vec<Bytes>) -> String {
        let dtype = DataType::STRING.number();
        let tensor_shape = Some(shape_proto(shape.iter().copied()));
        let value = Value::Tensor(proto::TensorProto { dtype, tensor_shape, string_val, ..Default::default() }.into());
        self.add(name, "Const", vec![], vec![("dtype", Value::Type(dtype)), ("value", value)])
    }

    /// Adds the variables and their saver. Gives each one's read node and its entry for the collection.
    fn variables(&mut self, variables: &[(String, Tensor)]) -> Result<(Vec<String>, Vec<Bytes>, proto::SaverDef)> {
        let types: Vec<TensorType> = variables.iter().map(|(_, value)| TensorType::of(value)).collect();
        let dtypes = || {
            types
                .iter()
                .map(type_number)
                .collect::<Result<_>>()
                .map(|r#type| ("dtypes", list(AttrList { r#type, ..Default::default() })))
        };
        let count = [variables.len() as i64];
        let prefix = self.strings("save/prefix", &[], vec![text("model")]);
        let keys = self.strings("save/keys", &count, variables.iter().map(|(key, _)| text(key)).collect());
        let selection =
            vec![prefix.clone(), keys, self.strings("save/slices", &count, vec![Bytes::new(); variables.len()])];
        let restored = self.add("save/restore", "RestoreV2", selection.clone(), vec![dtypes()?]);
        let mut reads = vec![];
        let mut entries = vec![];
        let mut assignments = vec![];
        let shared_names = shared_names(variables);
        for (port, ((key, _), ty)) in variables.iter().zip(&types).enumerate() {
            let dtype = ("dtype", Value::Type(type_number(ty)?));
            let attrs = vec![
                dtype.clone(),
                ("shape", Value::Shape(shape_of(ty))),
                ("shared_name", Value::S(text(&shared_names[port]))),
            ];
            let handle = self.add(key, "VarHandleOp", vec![], attrs);
            let read = self.add(&format!("{handle}/read"), "ReadVariableOp", vec![handle.clone()], vec![dtype.clone()]);
            let assign = self.add(
                &format!("{handle}/restore"),
                "AssignVariableOp",
                vec![handle.clone(), format!("{restored}:{port}")],
                vec![dtype],
            );
            assignments.push(format!("^{assign}"));
            let variable_name = format!("{handle}:0");
            let snapshot_name = format!("{read}:0");
            entries.push(
                proto::VariableDef { variable_name, initializer_name: assign, snapshot_name, is_resource: true }
                    .encode_to_vec()
                    .into(),
            );
            reads.push(read);
        }
        let save = self.add("save/save", "SaveV2", [selection, reads.clone()].concat(), vec![dtypes()?]);
        let saved = self.add(
            "save/saved",
            "Identity",
            vec![prefix.clone(), format!("^{save}")],
            vec![("T", Value::Type(DataType::STRING.number()))],
        );
        let saver = proto::SaverDef {
            filename_tensor_name: format!("{prefix}:0"),
            save_tensor_name: format!("{saved}:0"),
            restore_op_name: self.add("save/restore_all", "NoOp", assignments, vec![]),
            version: proto::CheckpointFormatVersion::V2.into(),
            ..Default::default()
        };
        Ok((reads, entries, saver))
    }

    fn signature(
        &mut self,
        signature: &WrappedSignature,
        variables: &[(String, Tensor)],
        reads: &[String],
    ) -> Result<proto::SignatureDef> {
        let info = |tensor: String, ty: &TensorType| {
            let value = Some(proto::tensor_info::Value::Name(tensor));
            Ok::<_, crate::Error>(proto::TensorInfo {
                value,
                dtype: type_number(ty)?,
                tensor_shape: Some(shape_of(ty)),
            })
        };
        let mut args = vec![];
        let mut arg_types = vec![];
        let mut inputs = BTreeMap::new();
        for (key, ty) in &signature.inputs {
            let attrs = vec![("dtype", Value::Type(type_number(ty)?)), ("shape", Value::Shape(shape_of(ty)))];
            let placeholder = self.add(&format!("{}_{key}", signature.name), "Placeholder", vec![], attrs);
            inputs.insert(key.clone(), info(format!("{placeholder}:0"), ty)?);
            args.push(placeholder);
            arg_types.push(type_number(ty)?);
        }
        for &variable in &signature.variables {
            args.push(reads[variable].clone());
            arg_types.push(DataType::of(variables[variable].1.dtype())?.number());
        }
        let results = signature.outputs.iter().map(|(_, ty)| ty);
        let attrs = vec![
            ("version", Value::I(CALL_VERSION)),
            ("module", Value::S(signature.module.clone())),
            ("Tin", list(AttrList { r#type: arg_types, ..Default::default() })),
            (
                "Tout",
                list(AttrList {
                    r#type: results.clone().map(type_number).collect::<Result<_>>()?,
                    ..Default::default()
                }),
            ),
            ("Sout", list(AttrList { shape: results.map(shape_of).collect(), ..Default::default() })),
            // The module is the same for every platform.
            ("platforms", list(AttrList { s: vec![text("CPU")], ..Default::default() })),
            ("disabled_checks", list(AttrList { s: vec![text("platform")], ..Default::default() })),
        ];
        let call = self.add(&signature.name, "XlaCallModule", args, attrs);
        let outputs = signature
            .outputs
            .iter()
            .enumerate()
            .map(|(port, (key, ty))| Ok((key.clone(), info(format!("{call}:{port}"), ty)?)));
        Ok(proto::SignatureDef {
            inputs,
            outputs: outputs.collect::<Result<_>>()?,
            method_name: "tensorflow/serving/predict".into(),
            defaults: signature.defaults.clone(),
        })
    }
}

/// The bytes of `saved_model.pb`. Each variable is restored from the checkpoint key that is its name.
pub fn saved_model(signatures: &[WrappedSignature], variables: &[(String, Tensor)]) -> Result<Vec<u8>> {
    let mut graph = GraphWriter::default();
    let mut meta_graph = proto::MetaGraphDef::default();
    let mut reads = vec![];
    if !variables.is_empty() {
        let (value, saver);
        (reads, value, saver) = graph.variables(variables)?;
        let collection =
            proto::CollectionDef { value: Some(proto::collection_def::Value::BytesList(proto::BytesList { value })) };
        meta_graph.collection_def.insert("variables".into(), collection);
        meta_graph.saver_def = Some(saver);
    }
    for signature in signatures {
        meta_graph.signature_def.insert(signature.name.clone(), graph.signature(signature, variables, &reads)?);
    }
    let versions = Some(proto::VersionDef { producer: PRODUCER, ..Default::default() });
    meta_graph.graph_def = proto::GraphDef { node: graph.nodes, versions, ..Default::default() }.encode_to_vec().into();
    meta_graph.meta_info_def = Some(proto::MetaInfoDef { tags: vec!["serve".into()], ..Default::default() });
    let encoded = proto::SavedModel { saved_model_schema_version: 1, meta_graphs: vec![meta_graph] }.encode_to_vec();
    if encoded.len() > MOST_PROTOBUF_BYTES {
        bail!(Limit, "the graph is over the limit of 2 GiB that TensorFlow can read");
    }
    Ok(encoded)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::DType;

    #[test]
    fn variables_never_share_a_name() {
        let variables = ["w", "_w", "w_1", "_"].map(|key| (key.to_owned(), Tensor::from_ints(DType::I32, [], &[0])));
        assert_eq!(shared_names(&variables), ["w", "w_1", "w_1_1", "variable"]);
    }

    #[test]
    fn numbering_goes_on_where_it_stopped() {
        let mut names = Names::default();
        assert_eq!((0..100_000).map(|_| names.take("w")).max_by_key(String::len).unwrap(), "w_99999");
    }
}
