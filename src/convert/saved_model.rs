//! Converted computations as a SavedModel that TensorFlow runs through XLA.

use super::{Entry, Weights};
use crate::error::Result;
use crate::ir::{TensorType, Type};
use crate::mlir::{self, Version};
use crate::model::Port;
use crate::source::FolderOutput;
use crate::tf::{self, WrappedSignature};

pub const SAVED_MODEL_FILES: [&str; 3] =
    ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"];

fn keyed<'a>(ports: Vec<Port>, types: impl Iterator<Item = &'a Type>) -> Result<Vec<(String, TensorType)>> {
    let plain = |(port, ty): (Port, &Type)| match ty.as_tensor() {
        Some(ty) => Ok((port.key, ty.clone())),
        None => bail!(Unsupported, "a SavedModel's signature cannot hold a {ty}"),
    };
    ports.into_iter().zip(types).map(plain).collect()
}

/// The entries must have been converted with their weights apart.
pub fn write_saved_model(
    entries: &mut [Entry],
    version: Option<Version>,
    strip_locations: bool,
    output: &mut FolderOutput,
) -> Result<()> {
    let mut weights = Weights::default();
    let mut signatures = vec![];
    for Entry { name, converted, .. } in entries {
        let variables = weights.separate(converted);
        let mut module = converted.program.module.clone();
        let (mut inputs, outputs) = converted.program.ports()?;
        inputs.truncate(inputs.len() - variables.len());
        let main = &mut module.functions[0];
        let inputs = keyed(inputs, main.arg_types())?;
        let outputs = keyed(outputs, main.result_types.iter())?;
        main.arg_attrs = vec![];
        main.result_attrs = vec![];
        // Without this mark, TensorFlow does not refine the module's shapes.
        module.attrs.set("jax.uses_shape_polymorphism", inputs.iter().any(|(_, ty)| !ty.is_static()));
        let mut bytecode = vec![];
        mlir::write_bytecode(&module, version, strip_locations, &mut bytecode)?;
        let defaults =
            converted.inputs.iter().filter_map(|port| Some((port.key.clone(), port.default.clone()?))).collect();
        signatures.push(WrappedSignature {
            name: name.clone(),
            module: bytecode.into(),
            inputs,
            defaults,
            variables,
            outputs,
        });
    }
    let [graph, index, shard] = SAVED_MODEL_FILES;
    output.write(graph, |out| Ok(out.write_all(&tf::saved_model(&signatures, &weights.tensors)?)?))?;
    if !weights.tensors.is_empty() {
        output.write(index, |out| Ok(out.write_all(&tf::checkpoint_index(&weights.tensors)?)?))?;
        output.write(shard, |out| {
            weights.tensors.iter().try_for_each(|(_, value)| Ok(out.write_all(value.as_bytes())?))
        })?;
    }
    Ok(())
}
