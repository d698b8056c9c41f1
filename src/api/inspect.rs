//! The reports about one model. Those that are about a whole MetaGraph look only at their selection's tags.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::Path;

use super::report::{
    Audit, Check, Cost, Layers, Modules, Ops, Scopes, Signatures, StoredGraph, Summary, TableEntries, Tables, Tree,
    VariableValues, Variables, Viewer,
};
use super::{Model, Selection, Signature};
use crate::error::Result;
use crate::inspect::structure::{WeightDetail, structure};
use crate::tensor::Tensor;
use crate::threads::on_large_stack;
use crate::{convert, inspect};

/// What [`Model::variables`] lists.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VariablesOptions {
    /// Only names or keys that contain one of these; with `*` or `?`, that match it whole. If it is empty, all.
    pub filter: Vec<String>,
    /// Read the values, and add their statistics.
    pub stats: bool,
}

impl Model {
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
        on_large_stack(|| inspect::signatures::signatures(&self.inner)).map(Signature::all_of)
    }

    /// Like [`Model::signatures`], by MetaGraph, and with tensor names, defaults, the features of Examples and the parts of composite values.
    pub fn signatures_in_detail(&self) -> Result<Signatures> {
        on_large_stack(|| inspect::signatures::with_features(&self.inner))
    }

    /// The signatures exactly as a TensorFlow file has them, which is what `saved_model_cli` shows: all of them, or
    /// those of the selected tags and name.
    pub fn stored_signatures(&self, selection: &Selection, with_ops: bool) -> Result<Vec<StoredGraph>> {
        on_large_stack(|| inspect::stored::stored(&self.inner, selection, with_ops))
    }

    /// The MetaGraph of the selected tags at a glance, and whether each of its signatures converts.
    pub fn summary(&self, selection: &Selection) -> Result<Summary> {
        on_large_stack(|| inspect::summary::summary(&self.inner, selection.tags.as_deref()))
    }

    /// The variables and large constants of the MetaGraph of the selected tags.
    pub fn variables(&self, selection: &Selection, options: &VariablesOptions) -> Result<Variables> {
        let tags = selection.tags.as_deref();
        on_large_stack(|| inspect::variables::variables(&self.inner, tags, &options.filter, options.stats))
    }

    /// The first `most` elements of the weight with this name or key, strings too.
    pub fn variable_values(&self, selection: &Selection, name: &str, most: usize) -> Result<VariableValues> {
        on_large_stack(|| inspect::variables::values(&self.inner, selection.tags.as_deref(), name, most))
    }

    /// The numeric variables and large constants, under the names that their author gave them. Optimizer slots are
    /// left out.
    pub fn weights(&self) -> Result<BTreeMap<String, Tensor>> {
        on_large_stack(|| Ok(convert::all_weights(&self.inner, None, &mut vec![])?.tensors.into_iter().collect()))
    }

    /// The whole weight with this name or key: an optimizer's too, or one of strings.
    pub fn weight(&self, selection: &Selection, name: &str) -> Result<Tensor> {
        on_large_stack(|| inspect::variables::whole(&self.inner, selection.tags.as_deref(), name))
    }

    /// The lookup tables of the MetaGraph of the selected tags, from its constants, its assets and its checkpoint.
    pub fn tables(&self, selection: &Selection) -> Result<Tables> {
        on_large_stack(|| inspect::tables::tables(&self.inner, selection.tags.as_deref()))
    }

    /// The first `most` entries of the table with this name.
    pub fn table_entries(&self, selection: &Selection, name: &str, most: usize) -> Result<TableEntries> {
        on_large_stack(|| inspect::tables::entries(&self.inner, selection.tags.as_deref(), name, most))
    }

    /// The keys and the values of the table with this name, in no particular order.
    pub fn table(&self, selection: &Selection, name: &str) -> Result<(Tensor, Tensor)> {
        let (_, [keys, values]) =
            on_large_stack(|| inspect::tables::named(&self.inner, selection.tags.as_deref(), name))?;
        Ok((keys, values))
    }

    /// Counts the ops that a computation reaches, through calls and into embedded modules.
    pub fn ops(&self, selection: &Selection) -> Result<Ops> {
        on_large_stack(|| inspect::ops::ops(&self.inner, selection, inspect::ops::Counted::Reached))
    }

    /// Counts every node of the MetaGraph of the selected tags and of its library, reached or not.
    pub fn all_ops(&self, selection: &Selection) -> Result<Ops> {
        on_large_stack(|| inspect::ops::ops(&self.inner, selection, inspect::ops::Counted::All))
    }

    /// The StableHLO modules that the MetaGraph of the selected tags embeds.
    pub fn modules(&self, selection: &Selection) -> Result<Modules> {
        on_large_stack(|| inspect::modules::modules(&self.inner, selection.tags.as_deref()))
    }

    /// Like [`Model::modules`], and writes each, byte for byte, to a numbered file in `folder`.
    pub fn extract_modules(&self, selection: &Selection, folder: impl AsRef<Path>) -> Result<Modules> {
        let mut modules = self.modules(selection)?;
        modules.extract(folder.as_ref(), self.path())?;
        Ok(modules)
    }

    /// The functions that a computation reaches, to a depth of calls, and their nodes.
    pub fn tree(&self, selection: &Selection, depth: Option<NonZero<usize>>) -> Result<Tree> {
        on_large_stack(|| inspect::tree::tree(&self.inner, selection, depth.map(NonZero::get)))
    }

    /// A computation's layers, each with its output shapes, parameters and FLOPs. A `depth` over 1 lists the layers
    /// inside layers in their place.
    ///
    /// ```
    /// use tfinspect::{Model, Selection};
    ///
    /// let report = Model::open("fixtures/models/keras_mlp/model")?.layers(&Selection::new(), None)?;
    /// let dense = &report.layers[1];
    /// assert_eq!((&*dense.name, dense.parameters), ("dense", 12 * 16 + 16));
    /// assert_eq!(dense.outputs[0].to_string(), "float32[?, 16]");
    /// # Ok::<(), tfinspect::Error>(())
    /// ```
    pub fn layers(&self, selection: &Selection, depth: Option<NonZero<usize>>) -> Result<Layers> {
        on_large_stack(|| inspect::layers::layers(&self.inner, selection, depth.map_or(1, NonZero::get)))
    }

    /// A computation as a page to explore. This reads every weight, for its statistics.
    pub fn viewer(&self, selection: &Selection) -> Result<Viewer> {
        on_large_stack(|| structure(&self.inner, selection, WeightDetail::Statistics).map(Viewer::new))
    }

    /// A computation grouped by the first `depth` parts of its names, by default into its layers, for a picture.
    pub fn scopes(&self, selection: &Selection, depth: Option<NonZero<usize>>) -> Result<Scopes> {
        on_large_stack(|| inspect::scopes::scopes(&self.inner, selection, depth.map(NonZero::get)))
    }

    /// The FLOPs and memory of one call, by op and by the first `depth` parts of names. Dynamic sizes count as 1.
    pub fn cost(&self, selection: &Selection, depth: Option<NonZero<usize>>) -> Result<Cost> {
        on_large_stack(|| inspect::cost::cost(&self.inner, selection, depth.map(NonZero::get)))
    }

    /// Finds Python in Keras's metadata, and the ops that are not known to be pure: files, network, Python, printing,
    /// unknown ops. Runs nothing.
    pub fn audit(&self) -> Result<Audit> {
        on_large_stack(|| inspect::audit::audit(&self.inner))
    }

    /// Checks that the model is whole: checksums, fingerprint, graph, variables and StableHLO modules.
    pub fn check(&self) -> Result<Check> {
        on_large_stack(|| Ok(inspect::check::check(&self.inner)))
    }
}
