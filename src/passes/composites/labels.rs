//! The name and the attributes of each pattern's composite. `docs/converting.md` has them for consumers.

use crate::ir::patterns::{Adjustment, Attention, Axis, Gelu, GeluForm, Labelled, Norm, NormKind, Pattern, Softmax};
use crate::ir::{Attr, Attrs, TensorType};
use crate::tensor::DType;

const BATCH_LETTERS: &str = "abcfghij";
const QUERY_LETTERS: &str = "qrstuvwx";

pub trait Label: Pattern {
    /// `None` if the attributes cannot describe this match.
    fn label(&self, result: &TensorType) -> Option<(&'static str, Attrs)>;
}

/// An `f32`, unless the model computes in `f64`.
fn number(value: f64, result: &TensorType) -> Attr {
    match result.dtype {
        DType::F64 => Attr::float(value, DType::F64),
        _ => Attr::float(f64::from(value as f32), DType::F32),
    }
}

impl Label for Gelu {
    fn label(&self, _: &TensorType) -> Option<(&'static str, Attrs)> {
        Some(("tf.Gelu", Attrs::new().with("approximate", self.form == GeluForm::Tanh)))
    }
}

impl Label for Softmax {
    /// TensorFlow's op has no axis, and takes the last.
    fn label(&self, result: &TensorType) -> Option<(&'static str, Attrs)> {
        Some(if self.axis + 1 == result.rank() {
            ("tf.Softmax", Attrs::new().with("T", &*result.dtype.to_string()))
        } else {
            ("tfinspect.softmax", Attrs::new().with("axis", self.axis))
        })
    }
}

impl Label for Norm {
    fn label(&self, result: &TensorType) -> Option<(&'static str, Attrs)> {
        let attrs = Attrs::new()
            .with("axes", Attr::Array(self.axes.iter().copied().map(Attr::from).collect()))
            .with("epsilon", number(self.epsilon, result))
            .with("has_scale", self.scale.is_some());
        Some(match self.kind {
            NormKind::Layer => ("tfinspect.layer_norm", attrs.with("has_offset", self.offset.is_some())),
            NormKind::Rms => ("tfinspect.rms_norm", attrs),
        })
    }
}

impl Label for Attention {
    fn label(&self, result: &TensorType) -> Option<(&'static str, Attrs)> {
        let adjustment = |(adjustment, tensor): &(Adjustment, Labelled)| {
            let attrs = Attrs::new().with("axes", letters(&tensor.axes)?);
            Some(Attr::Dict(match *adjustment {
                Adjustment::Add => attrs.with("op", "add"),
                Adjustment::Subtract => attrs.with("op", "subtract"),
                Adjustment::Multiply => attrs.with("op", "multiply"),
                Adjustment::Keep { fill } => attrs.with("op", "keep").with("fill", number(fill, result)),
                Adjustment::Drop { fill } => attrs.with("op", "drop").with("fill", number(fill, result)),
            }))
        };
        let mut attrs = Attrs::new()
            .with("query", letters(&self.query.axes)?)
            .with("key", letters(&self.key.axes)?)
            .with("value", letters(&self.value.axes)?)
            .with("result", letters(&self.result_axes)?)
            .with("scale", number(self.scale, result))
            .with("adjustments", Attr::Array(self.adjustments.iter().map(adjustment).collect::<Option<_>>()?));
        if let Some(last) = &self.weight_adjustment {
            attrs.set("after_softmax", adjustment(last)?);
        }
        Some(("tfinspect.attention", attrs))
    }
}

/// A letter for each axis, as in an einsum.
fn letters(axes: &[Axis]) -> Option<Attr> {
    let letter = |axis: &Axis| match *axis {
        Axis::Unit => Some('1'),
        Axis::Batch(number) => BATCH_LETTERS.chars().nth(number),
        Axis::Query(number) => QUERY_LETTERS.chars().nth(number),
        Axis::Key => Some('k'),
        Axis::Depth => Some('d'),
        Axis::ValueDepth => Some('e'),
    };
    Some(Attr::from(&*axes.iter().map(letter).collect::<Option<String>>()?))
}
