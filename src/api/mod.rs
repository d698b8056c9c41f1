//! The library's public face. It wraps the inner types, so that those can change.

mod diff;
mod elements;
#[cfg(fuzzing)]
pub mod fuzzing;
mod module;
mod reports;
mod selection;

use std::collections::BTreeMap;
use std::path::Path;

pub use diff::{Change, Diff};
pub use elements::Element;
pub use module::Module;
pub use reports::{Signature, TensorSpec};
pub use selection::Selection;

use crate::error::{Error, Result, choices};
use crate::limits::STACK_BYTES;
use crate::tensor::Tensor;
use crate::tensor::files::position_of;
use crate::{export, inspect, model, verify};

/// A SavedModel, GraphDef, checkpoint or StableHLO module. Its files stay mapped and must not change.
pub struct Model(model::Model);

/// Parsers and interpreters recurse as deep as the limits allow, which a caller's stack may not hold.
fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let worker = worker.map_err(|error| Error::no_thread(&error, STACK_BYTES))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Model {
    /// Opens anything that the commands take as MODEL, recognising it by its content.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        on_large_stack(|| model::Model::open(path, &mut vec![]).map(Self))
    }

    /// The signatures of every MetaGraph, or a StableHLO module's public functions.
    ///
    /// ```
    /// let model = tfinspect::Model::open("fixtures/models/keras_mlp/model")?;
    /// let signatures = model.signatures()?;
    /// let serving = signatures.iter().find(|signature| signature.name == "serving_default").unwrap();
    /// assert_eq!(serving.inputs["features"].dtype, "float32");
    /// # Ok::<(), tfinspect::Error>(())
    /// ```
    pub fn signatures(&self) -> Result<Vec<Signature>> {
        Ok(Signature::all_of(inspect::signatures::signatures(&self.0)?))
    }

    /// The numeric variables and large constants, under the names that their author gave them.
    pub fn weights(&self) -> Result<BTreeMap<String, Tensor>> {
        on_large_stack(|| Ok(export::all_weights(&self.0, None, &mut vec![])?.tensors.into_iter().collect()))
    }

    /// Converts one computation to a self-contained StableHLO module.
    ///
    /// ```
    /// use tfinspect::{Model, Selection};
    ///
    /// let model = Model::open("fixtures/models/jax_mlp/model")?;
    /// let module = model.convert(&Selection::new().shape("x", &[Some(8), None]))?;
    /// assert!(module.to_text()?.contains("stablehlo.dot_general"));
    /// # Ok::<(), tfinspect::Error>(())
    /// ```
    pub fn convert(&self, selection: &Selection) -> Result<Module> {
        on_large_stack(|| Ok(Module::new(self.0.select(&selection.0)?.convert(None)?)))
    }

    /// Compares this model's meaning with a newer one's: signatures, graph, weights and assets.
    ///
    /// ```
    /// use tfinspect::Model;
    ///
    /// let (mlp, cnn) = (Model::open("fixtures/models/keras_mlp/model")?, Model::open("fixtures/models/keras_cnn/model")?);
    /// assert!(mlp.diff(&mlp)?.changes.is_empty());
    /// assert!(mlp.diff(&cnn)?.is_breaking());
    /// # Ok::<(), tfinspect::Error>(())
    /// ```
    pub fn diff(&self, newer: &Model) -> Result<Diff> {
        on_large_stack(|| crate::diff::diff(&self.0, &newer.0, &crate::diff::Options::default()).map(Diff::new))
    }

    /// Runs one computation on the CPU. Inputs and outputs go by key, and an input with a default may be left out.
    ///
    /// ```
    /// use tfinspect::{Model, Selection, Tensor};
    ///
    /// let model = Model::open("fixtures/models/toolbox/model")?;
    /// let x = Tensor::from_slice([2], &[1.0f32, 2.0])?;
    /// let outputs = model.run(&Selection::new().signature("count"), [("x", x)])?;
    /// assert_eq!(outputs["total"].to_vec::<f32>()?, [13.0]);
    /// # Ok::<(), tfinspect::Error>(())
    /// ```
    pub fn run<K: AsRef<str>>(
        &self,
        selection: &Selection,
        inputs: impl IntoIterator<Item = (K, Tensor)>,
    ) -> Result<BTreeMap<String, Tensor>> {
        let given: Vec<(String, Tensor)> =
            inputs.into_iter().map(|(key, value)| (key.as_ref().to_owned(), value)).collect();
        on_large_stack(|| {
            let computation = self.0.select(&selection.0)?;
            let (keys, mut fed) =
                (computation.inputs.iter().map(|port| &*port.key), vec![None; computation.inputs.len()]);
            for (key, value) in given {
                let position = position_of(&key, keys.clone());
                let position = position
                    .ok_or_else(|| error!(Usage, "there is no input `{key}`").hint(choices(&key, keys.clone())))?;
                let wanted = computation.inputs[position].slot()?.dtype;
                if value.dtype() != wanted {
                    bail!(Usage, "the input `{key}` is {wanted}, not {}", value.dtype());
                }
                fed[position] = Some(value);
            }
            let fed = verify::with_defaults(&computation.inputs, fed)?;
            let inputs = verify::complete_inputs(&computation.inputs, &fed, None, verify::Sizes::default())?;
            let results = computation.prepare(&inputs, None, &mut vec![])?.run(&inputs)?;
            Ok(computation.outputs.into_iter().map(|port| port.key).zip(results).collect())
        })
    }
}
