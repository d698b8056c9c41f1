//! What the caller says about which computation is meant.

use super::ShapeRequest;
use crate::lower::Extent;

/// Which computation of a model is meant. Whatever is not set has its default.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub(crate) tags: Option<Vec<String>>,
    pub(crate) signature: Option<String>,
    pub(crate) inputs: Option<Vec<String>>,
    pub(crate) outputs: Option<Vec<String>>,
    pub(crate) shapes: Vec<ShapeRequest>,
}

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
        Self { tags: strings(tags), ..self }
    }

    /// The signature, or a StableHLO module's function.
    pub fn signature(self, name: impl Into<String>) -> Self {
        Self { signature: Some(name.into()), ..self }
    }

    /// Feeds these tensors in place of the signature's inputs.
    pub fn inputs(self, tensors: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { inputs: strings(tensors), ..self }
    }

    /// Fetches these tensors in place of the signature's outputs.
    pub fn outputs(self, tensors: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { outputs: strings(tensors), ..self }
    }

    /// Fixes an input's shape. `None` leaves a dimension as the model declares it.
    pub fn shape(self, key: impl Into<String>, sizes: &[Option<u32>]) -> Self {
        let extent = |size: &Option<u32>| size.map_or(Extent::Dynamic, |size| Extent::Fixed(size.into()));
        self.shape_request(ShapeRequest { key: key.into(), extents: sizes.iter().map(extent).collect() })
    }

    /// Like [`Selection::shape`], and able to tie dimensions together by name.
    pub fn shape_request(mut self, request: ShapeRequest) -> Self {
        self.shapes.push(request);
        self
    }

    /// Whether tensors are named in place of a signature's.
    pub(crate) fn is_cut(&self) -> bool {
        self.inputs.is_some() || self.outputs.is_some()
    }

    pub(crate) fn is_default(&self) -> bool {
        self.tags.is_none() && self.signature.is_none() && !self.is_cut() && self.shapes.is_empty()
    }
}
