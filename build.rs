//! Compiles `proto/` without protoc: a descriptor set for the text format, and Rust types for the binary one.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use protox::prost_reflect::prost::Message;
use protox::prost_reflect::prost_types::field_descriptor_proto::Type;

/// Fields whose Rust type is the encoded message, so that reading their parent costs nothing for them.
const DEFERRED: &[(&str, &str)] = &[
    ("MetaGraphDef", "graph_def"),
    ("MetaGraphDef", "object_graph_def"),
    ("MetaInfoDef", "stripped_op_list"),
    ("MetaInfoDef", "any_info"),
    ("AnyList", "value"),
    ("OpList", "op"),
    ("FunctionHead", "signature"),
    ("GraphDef", "node"),
    ("GraphDef", "debug_info"),
    ("FunctionDefLibrary", "function"),
    ("FunctionDef", "node_def"),
    ("NodeDef", "experimental_debug_info"),
    ("NodeDef", "experimental_type"),
    ("ArgDef", "experimental_full_type"),
    ("SavedObject", "serialized_user_proto"),
    ("SavedFunction", "function_spec"),
    ("SavedBareConcreteFunction", "function_spec"),
    ("SavedConcreteFunction", "canonicalized_input_signature"),
    ("SavedConcreteFunction", "output_signature"),
    ("CompositeTensor", "type_spec"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut schemas = protox::compile(["saved_model.proto", "example.proto", "serving.proto", "xla.proto"], ["proto"])?;
    schemas.file.iter_mut().for_each(|file| file.source_code_info = None);
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), schemas.encode_to_vec())?;

    schemas.file.retain(|file| file.package() == "tensorflow");
    for message in schemas.file.iter_mut().flat_map(|file| &mut file.message_type) {
        let parent = message.name().to_owned();
        for field in &mut message.field {
            if DEFERRED.contains(&(parent.as_str(), field.name())) {
                field.set_type(Type::Bytes);
                field.type_name = None;
            }
        }
    }
    prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        // Inline, these two would make every attribute of every node several times as large.
        .boxed(".tensorflow.AttrValue.value.tensor")
        .boxed(".tensorflow.AttrValue.value.list")
        .compile_fds(schemas)?;
    Ok(())
}
