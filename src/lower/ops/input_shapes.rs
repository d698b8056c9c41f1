//! What TensorFlow's kernels demand of their inputs' shapes, where a lowering would broadcast or clamp instead.
//!
//! A demand has a pattern for each of the first inputs. In `[rows, 4]`, a name stands for one size wherever it appears
//! and `_` for any; `name..` stands for a run of sizes, and `channels` for the first input's channel count. `*` fits
//! any input. A `?` after a pattern also lets a scalar pass, and a `+` holds the remaining inputs to it too.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::common::*;
use super::window::channel_axis;
use crate::lower::item::Item;

/// The op types, separated by spaces, and the patterns, separated by semicolons.
const DEMANDS: &[(&str, &str)] = &[
    ("AddN AccumulateNV2 Cross", "[all..]+"),
    ("EluGrad LeakyReluGrad Relu6Grad ReluGrad SeluGrad SoftplusGrad SoftsignGrad", "[all..]+"),
    ("InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad ApproximateEqual", "[all..]+"),
    ("Betainc", "[all..]?+"),
    ("ClipByValue", "[all..]; [all..]?+"),
    ("Select", "*; [all..]+"),
    ("BiasAdd BiasAddV1", "*; [channels]"),
    ("MatMul SparseMatMul", "[_, _]+"),
    ("BatchMatMul", "[batch.., _, _]+"),
    ("MatrixSolve", "[batch.., rows, rows]; [batch.., rows, _]"),
    ("MatrixTriangularSolve", "[left.., rows, rows]; [right.., rows, _]"),
    ("SelfAdjointEigV2 MatrixInverse MatrixDeterminant LogMatrixDeterminant Cholesky", "[batch.., rows, rows]"),
    ("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "[_, _, _, _, more..]; [channels]; [channels]"),
    (
        "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
        "[all..]; [all..]; [channels]; [channels]; [channels]",
    ),
    ("BatchNormWithGlobalNormalization", "[_, _, _, depth]; [depth]+"),
    ("LRN", "[_, _, _, _]"),
    ("LRNGrad", "[batch, rows, columns, depth]+"),
    ("Dilation2D", "[_, _, _, depth]; [_, _, depth]"),
    ("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", "*; [pooled..]; [pooled..]"),
    ("SparseSoftmaxCrossEntropyWithLogits InTopK InTopKV2", "[batch, _]; [batch]"),
    ("FakeQuantWithMinMaxVarsPerChannel", "[outer.., depth]; [depth]; [depth]"),
    ("FakeQuantWithMinMaxVarsPerChannelGradient", "[outer.., depth]; [outer.., depth]; [depth]; [depth]"),
    ("AdjustContrastv2", "*; []"),
    ("AdjustHue AdjustSaturation HSVToRGB RGBToHSV", "[pixels.., 3]; []"),
    ("UnravelIndex", "[_]?; [_]"),
    ("CropAndResize", "[_, _, _, _]; [boxes, 4]; [boxes]; [2]"),
    ("ImageProjectiveTransformV2 ImageProjectiveTransformV3", "[_, _, _, _]; [_, 8]; [2]; []"),
    ("ResizeBilinearGrad ResizeBicubicGrad", "[_, _, _, _]+"),
    ("ScaleAndTranslate", "[_, _, _, _]; [2]+"),
    ("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", "[boxes, 4]; [boxes]"),
    ("NonMaxSuppressionV4 NonMaxSuppressionV5", "[boxes, 4]; [boxes]"),
    ("NonMaxSuppressionWithOverlaps", "[boxes, boxes]; [boxes]"),
    ("CombinedNonMaxSuppression", "[batch, boxes, _, 4]; [batch, boxes, _]"),
    ("SpaceToBatch BatchToSpace", "[_, _, _, _]; [2, 2]"),
    ("MirrorPad MirrorPadGrad", "*; [_, 2]"),
    ("Roll", "*; [all..]+"),
    ("InplaceUpdate InplaceAdd InplaceSub", "[_, row..]; [count]; [count, row..]"),
    ("SparseToDense", "*; *; [_]?; []"),
    ("SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean", "[rows, row..]; [rows]"),
    ("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", "*; [count]; [count]"),
    ("SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments", "*; [count]; [count]"),
    ("SparseSegmentSqrtNWithNumSegments", "*; [count]; [count]"),
    ("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad", "[_, row..]; [count]; [count]"),
    ("SparseSegmentSumGradV2 SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2", "[_, row..]; [count]; [count]"),
    ("RaggedTensorToTensor", "*; [_, row..]"),
    ("LowerBound UpperBound", "[rows, _]+"),
    ("ListDiff BroadcastArgs", "[_]+"),
    ("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", "[2]"),
    ("StatelessRandomNormal StatelessTruncatedNormal StatelessRandomUniform", "[_]; [2]"),
    ("StatelessRandomUniformInt StatelessRandomUniformFullInt", "[_]; [2]"),
    ("StatelessRandomNormalV2 StatelessTruncatedNormalV2 StatelessRandomUniformV2", "[_]; [1]; [_]"),
    ("StatelessRandomUniformIntV2 StatelessRandomUniformFullIntV2", "[_]; [1]; [_]"),
];

struct Pattern {
    text: &'static str,
    /// `None` for `*`.
    entries: Option<Vec<&'static str>>,
    allows_scalar: bool,
    repeats: bool,
}

impl Pattern {
    fn parse(text: &'static str) -> Self {
        let inside = text.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
        let entries = inside.map(|(list, _)| list.split(", ").filter(|entry| !entry.is_empty()).collect());
        let shape = text.trim().trim_end_matches(['?', '+']);
        Self { text: shape, entries, allows_scalar: text.contains('?'), repeats: text.ends_with('+') }
    }

    /// The sizes that each entry stands for, if the rank fits.
    fn split<'s>(&self, mut shape: &'s [Dim]) -> Option<Vec<(&'static str, &'s [Dim])>> {
        let entries = self.entries.as_deref().unwrap_or(&["_.."]);
        let run = (shape.len() + 1).checked_sub(entries.len())?;
        let take =
            |&entry: &&'static str| Some((entry, shape.split_off(..if entry.ends_with("..") { run } else { 1 })?));
        let parts: Vec<_> = entries.iter().map(take).collect::<Option<_>>()?;
        shape.is_empty().then_some(parts)
    }
}

static BY_OP: LazyLock<FxHashMap<&str, Vec<Pattern>>> = LazyLock::new(|| {
    let of_op = |op, patterns: &'static str| (op, patterns.split(';').map(Pattern::parse).collect());
    DEMANDS.iter().flat_map(|&(ops, patterns)| ops.split(' ').map(move |op| of_op(op, patterns))).collect()
});

/// Refuses the node if its inputs cannot have the shapes that its kernel takes, and checks the dynamic sizes.
pub fn require_input_shapes(n: Site) -> Result<()> {
    let Some(patterns) = BY_OP.get(&*n.op) else { return Ok(()) };
    let mut known: FxHashMap<&str, Vec<Dim>> = FxHashMap::default();
    for (position, item) in n.items.iter().enumerate() {
        let pattern = patterns.get(position).or(patterns.last().filter(|last| last.repeats));
        let (Some(pattern), Item::Tensor(_)) = (pattern, item) else { continue };
        let shape = n.input(position).shape();
        if pattern.allows_scalar && shape.is_empty() {
            continue;
        }
        let what = format!("the shape of input {position} does not fit the op or its other inputs");
        let misfit = || error!(Invalid, "{what}: it is {shape:?}, and must be like {}", pattern.text);
        for (entry, sizes) in pattern.split(&shape).ok_or_else(misfit)? {
            let wanted = match (entry, entry.parse()) {
                ("_" | "_..", _) => continue,
                (_, Ok(size)) => vec![Dim::Static(size)],
                ("channels", _) => vec![channel_count(n)?],
                _ => known.entry(entry).or_insert_with(|| sizes.to_vec()).clone(),
            };
            n.require_shape(sizes, &wanted, &what)?;
        }
    }
    Ok(())
}

fn channel_count(n: Site) -> Result<Dim> {
    let x = n.input(0);
    Ok(x.dim(if x.rank() == 1 { 0 } else { channel_axis(n, x.rank())? }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_op_with_a_demand_has_a_lowering() {
        let unknown: Vec<_> = super::BY_OP.keys().filter(|op| !crate::lower::has_lowering(op)).collect();
        assert!(unknown.is_empty(), "{unknown:?}");
    }
}
