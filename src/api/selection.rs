use crate::lower::Extent;
use crate::model::{self, ShapeRequest};

/// Which computation of a model is meant. Whatever is not set has the commands' default.
#[derive(Clone, Debug, Default)]
pub struct Selection(pub(super) model::Selection);

fn strings(names: impl IntoIterator<Item = impl Into<String>>) -> Option<Vec<String>> {
    Some(names.into_iter().map(Into::into).collect())
}

impl Selection {
    /// The only signature, else `serving_default` or `main`.
    pub fn new() -> Self {
        Self::default()
    }

    /// The MetaGraph with exactly these tags.
    pub fn tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(model::Selection { tags: strings(tags), ..self.0 })
    }

    /// The signature, or a StableHLO module's function.
    pub fn signature(self, name: impl Into<String>) -> Self {
        Self(model::Selection { signature: Some(name.into()), ..self.0 })
    }

    /// Feeds these tensors in place of the signature's inputs.
    pub fn inputs(self, tensors: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(model::Selection { inputs: strings(tensors), ..self.0 })
    }

    /// Fetches these tensors in place of the signature's outputs.
    pub fn outputs(self, tensors: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(model::Selection { outputs: strings(tensors), ..self.0 })
    }

    /// Fixes an input's shape. `None` leaves a dimension as the model declares it.
    pub fn shape(mut self, key: impl Into<String>, sizes: &[Option<u32>]) -> Self {
        let extents =
            sizes.iter().map(|size| size.map_or(Extent::Dynamic, |size| Extent::Fixed(size.into()))).collect();
        self.0.shapes.push(ShapeRequest { key: key.into(), extents });
        self
    }
}
