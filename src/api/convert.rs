//! Converting a model, in memory or to files.

use std::path::Path;

use super::report::Export;
use super::{ConvertOptions, ExportOptions, Model, Module, Selection, Watcher, WeightsOptions};
use crate::convert;
use crate::error::{Note, Result, with_notes};
use crate::threads::on_large_stack;

impl Model {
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
        self.convert_with(selection, &ConvertOptions::default())
    }

    /// Like [`Model::convert`], with options.
    pub fn convert_with(&self, selection: &Selection, options: &ConvertOptions) -> Result<Module> {
        on_large_stack(|| {
            let (mut entries, notes) = with_notes(|notes| {
                convert::entries(&self.inner, selection, options, false, &Watcher::default(), notes)
            })?;
            let quantization = convert::quantization(&entries);
            let state = entries.iter().flat_map(|entry| entry.converted.state.clone()).collect();
            let module = if options.all_signatures {
                convert::merge(&entries)
            } else {
                entries.remove(0).converted.program.module
            };
            Ok(Module::new(module, state, quantization, &notes))
        })
    }

    /// Converts to a file or a folder, which appears whole, and verified if that is asked for, or not at all.
    ///
    /// A `destination` of `-` is standard output, and one that ends in `.zst` is compressed. A StableHLO model of which
    /// nothing is selected or changed keeps all its functions, names and attributes.
    pub fn export(
        &self,
        selection: &Selection,
        destination: impl AsRef<Path>,
        options: &ExportOptions,
    ) -> Result<Export> {
        let destination = destination.as_ref();
        let (export, notes) = on_large_stack(|| {
            with_notes(|notes| convert::export(&self.inner, selection, destination, options, notes))
        })?;
        Ok(Export { notes, ..export })
    }

    /// Writes all the weights of the MetaGraph of the selected tags, whether or not it converts. The notes say what was
    /// left out or widened.
    pub fn export_weights(
        &self,
        selection: &Selection,
        destination: impl AsRef<Path>,
        options: &WeightsOptions,
    ) -> Result<Vec<Note>> {
        let destination = destination.as_ref();
        let tags = selection.tags.as_deref();
        let ((), notes) = on_large_stack(|| {
            with_notes(|notes| convert::export_weights(&self.inner, tags, destination, options, notes))
        })?;
        Ok(notes)
    }
}
