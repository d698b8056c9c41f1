"""Reductions, scans, segments and counts."""

from __future__ import annotations

from typing import Any

from scripts.differential.draw import Draw

from ..recipe import Source, answered_by, call, cases, fed, floats, int64, single

CUBE, ROWS = floats(2, 3, 4), floats(5, 3)
# Segment 1 is empty.
SORTED_IDS = fed([0, 0, 2, 2, 3])
PICKED_ROWS = fed([4, 1, 0, 1, 3])
VALUES = [1, 3, 1, 0, 3, 3]
SPLITS = fed([0, 4, 4, 6], "int64")
SPARSE_INDICES = fed([[0, 0], [0, 1], [0, 2], [0, 3], [2, 0], [2, 1]], "int64")

single("EuclideanNorm Max Mean Min Prod Sum", CUBE, [0, -1])
single("Max Mean Sum", fed([[1, -8, 3], [7, 2, 2]]), [1], keep_dims=True, variant="int32")
single("All Any", fed([[True, True], [True, False], [False, False]]), [1])
single("ArgMax ArgMin", CUBE, 1)
single("Cumprod Cumsum CumulativeLogsumexp", CUBE, 2)
single("Cumprod Cumsum CumulativeLogsumexp", CUBE, 1, exclusive=True, reverse=True, variant="exclusive_reversed")

single("NthElement", ROWS, 0, reverse=True)
single("TopKV2", fed([[1.0, 5.0, 3.0, 5.0], [4.0, -1.0, 2.0, 7.0]]), 3)
single("ApproxTopK", floats(2, 9), k=3, source=Source.XLA)

single("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum", ROWS, SORTED_IDS)
single("SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2", ROWS, fed([0, 0, 1, 1, 2]), 3, source=Source.XLA)
single("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum", ROWS, fed([2, 0, -1, 2, 0]), 4)
for kind in ["Mean", "SqrtN", "Sum"]:
    single(f"SparseSegment{kind}", ROWS, PICKED_ROWS, SORTED_IDS)
    single(f"SparseSegment{kind}WithNumSegments", ROWS, PICKED_ROWS, SORTED_IDS, 6)
    single(f"SparseSegment{kind}Grad SparseSegment{kind}GradV2", floats(4, 3), PICKED_ROWS, SORTED_IDS, 6)

single("HistogramFixedWidth", floats(30), fed([-1.0, 1.5]), 4)
single("Bincount DenseBincount", fed(VALUES), 5, floats(6))
single("RaggedBincount", SPLITS, fed(VALUES), 5, floats(6))
single("SparseBincount", SPARSE_INDICES, fed(VALUES), int64([3, 4]), 5, floats(6))
single("DenseCountSparseOutput", fed([VALUES[:3], VALUES[3:]]), floats(2, 3), binary_output=False)
single("RaggedCountSparseOutput", SPLITS, fed(VALUES), floats(6), binary_output=False)
single("SparseCountSparseOutput", SPARSE_INDICES, fed(VALUES), int64([3, 4]), floats(6), binary_output=False)


@cases("TopK", Source.DEFINITION)
def top_k_by_attribute(d: Draw, op: str) -> Any:
    """Its kernel asks for an attribute that only the second version has."""
    x = CUBE(d)
    answered_by(d, call("TopKV2", x, 2))
    return call(op, x, k=2)
