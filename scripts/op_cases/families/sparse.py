"""Sparse and ragged tensors, and sets."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..recipe import fed, floats, int64, single

longs = partial(fed, dtype="int64")

SHAPE = int64([4, 5])
# Row 1 is empty in both, and they share two places.
A_PLACES = [[0, 1], [0, 4], [2, 0], [2, 2], [3, 2]]
B_PLACES = [[0, 1], [2, 2], [2, 3], [3, 0]]
A = longs(A_PLACES), floats(5), SHAPE
B = longs(B_PLACES), floats(4), SHAPE

single("SparseAdd", *A, *B, 0.0)
single("SparseAddGrad", floats(7), A[0], B[0], longs(np.unique(A_PLACES + B_PLACES, axis=0)))
single("SparseSparseMaximum SparseSparseMinimum", *A, *B)
single("SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul", *A, floats(5))
single("SparseSoftmax", *A)
single("SparseReduceMax SparseReduceMaxSparse SparseReduceSum SparseReduceSumSparse", *A, [1])
single("SparseConcat", [A[0], B[0]], [A[1], B[1]], [SHAPE, SHAPE], concat_dim=1)
single("SparseSplit", int64(1), *A, num_split=2)
single("SparseSlice", *A, int64([0, 1]), int64([3, 3]))
single("SparseSliceGrad", floats(2), A[0], int64([0, 1]), longs([[0, 0], [2, 1]]))
single("SparseReorder", longs([[2, 2], [0, 4], [3, 2], [0, 1], [2, 0]]), floats(5), SHAPE)
single("SparseReshape", A[0], SHAPE, int64([2, -1, 2]))
single("SparseFillEmptyRows", *A, fed(9.0))
single("RaggedFillEmptyRows", longs([0, 0, 2, 2, 3]), floats(5), int64(5), fed(9.0))
single("RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad", longs([0, 1, 3, 4, 5]), floats(7))

SPLITS = longs([0, 2, 2, 5])

single("RaggedGather", [SPLITS], floats(5), fed([2, 1, 0, 2]), OUTPUT_RAGGED_RANK=1)
single("RaggedRange", fed([2, 5, 9]), fed([7, 5, 3]), fed([2, 1, -3]))
single("RaggedTensorToSparse", [SPLITS], floats(5))
single("RaggedTensorToTensor", int64([-1, -1]), floats(5), fed(9.0), [SPLITS], row_partition_types=["ROW_SPLITS"])

DENSE_SETS = fed([[1, 2, 3], [4, 4, 5], [7, 8, 6], [9, 1, 1]])
A_SETS = A[0], fed([3, 1, 7, 7, 2]), SHAPE
B_SETS = B[0], fed([1, 5, 7, 9]), SHAPE

single("SetSize", *A_SETS)
single("DenseToDenseSetOperation", DENSE_SETS, fed([[3, 1], [6, 7], [8, 8], [1, 2]]), set_operation="intersection")
single("DenseToSparseSetOperation", DENSE_SETS, *A_SETS, set_operation="a-b")
single("SparseToSparseSetOperation", *A_SETS, *B_SETS, set_operation="union")
