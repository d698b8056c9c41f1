"""Ops that move, choose and make elements."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from scripts.differential.draw import Draw

from ..recipe import call, cases, complexes, fed, floats, int64, node, single

X, CUBE = floats(3, 4), floats(2, 3, 4)
PADDINGS = [[1, 2], [2, 0]]

single("Rank Shape Size", CUBE)
single("ShapeN", [CUBE, X])
single("OnesLike", X)
single("Reshape", CUBE, [4, -1])
single("EnsureShape", X, shape=[None, 4])
single("ExpandDims", X, -2)
single("Squeeze", floats(1, 3, 1, 2), squeeze_dims=[2])
single("Transpose", CUBE, [2, 0, 1])
single("ConjugateTranspose Transpose", complexes(2, 3, 2), [1, 2, 0], variant="complex")
single("BroadcastTo", floats(3, 1), [2, 3, 4])
single("BroadcastArgs", fed([2, 1, 4]), fed([3, 1]))
single("Tile", X, [2, 3])
single("Fill", [2, 3], fed(1.5))
single("Range", 3, 20, 4)
single("Range", 1.0, -1.0, -0.375, variant="float32")
single("LinSpace", fed(-1.0), fed(2.0), 5)
single("OneHot", fed([[0, 2], [-1, 3]]), 4, fed(5.0), fed(-1.0), axis=1)

single("Concat", 1, [X, floats(3, 2)])
single("ConcatV2", [X, floats(3, 2)], -1)
single("Pack", [X, X], axis=1)
single("ParallelConcat", [floats(1, 3), floats(1, 3)], shape=[2, 3])
single("Unpack", CUBE, num=3, axis=1)
single("Split", 2, CUBE, num_split=2)
single("SplitV", CUBE, [1, -1], 2, num_split=2)

single("Pad", X, PADDINGS)
single("PadV2", X, PADDINGS, fed(7.0))
for mode in ["REFLECT", "SYMMETRIC"]:
    single("MirrorPad", X, PADDINGS, mode=mode, variant=mode.lower())
    single("MirrorPadGrad", floats(6, 6), PADDINGS, mode=mode, variant=mode.lower())

single("Reverse", CUBE, [True, False, True])
single("ReverseV2", CUBE, [0, -1])
single("ReverseSequence", CUBE, fed([2, 4]), seq_dim=2, batch_dim=0)
single("Roll", CUBE, fed([1, -5]), [1, 2])
single("SpaceToBatch", floats(1, 3, 4, 2), [[1, 0], [0, 2]], block_size=2)
single("SpaceToBatchND", floats(2, 3, 4, 1), [2, 3], [[1, 0], [0, 2]])
single("BatchToSpace", floats(4, 2, 3, 2), [[1, 0], [0, 2]], block_size=2)
single("BatchToSpaceND", floats(12, 2, 2, 1), [2, 3], [[1, 0], [0, 2]])
single("SpaceToDepth", floats(1, 4, 6, 2), block_size=2)
single("DepthToSpace", floats(1, 2, 3, 8), block_size=2)

single("Slice", CUBE, fed([1, 0, 1]), [1, 2, 2])
single("StridedSlice", CUBE, [1, 0, 3], [2, 0, 0], [1, 2, -2], end_mask=2, shrink_axis_mask=1)
single("StridedSlice", CUBE, [0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsis_mask=1, new_axis_mask=2, variant="new_axis")
single("StridedSliceGrad", [3, 4], [0, 3], [3, 0], [2, -2], floats(2, 2))
single("TensorStridedSliceUpdate", X, [0, 3], [3, 0], [2, -2], floats(2, 2))

single("Gather", X, fed([[2, 0], [1, 2]]))
single("GatherV2", CUBE, fed([[3, 0], [1, 1]]), 2, batch_dims=1)
single("GatherNd", CUBE, fed([[1, 2], [0, 1], [1, 0]]))
single("InplaceAdd InplaceSub InplaceUpdate", X, fed([2, 0]), floats(2, 4))
single("ScatterNd", fed([[2], [0], [2]]), X, [4, 4])
single("TensorScatterUpdate", X, fed([[2], [0]]), floats(2, 4))
single("TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub", X, fed([[2], [0], [2]]), X)
single("ScatterNdNonAliasingAdd", X, fed([[2], [0], [2]]), X)
single("SparseToDense", fed([[0, 1], [2, 3]]), [3, 4], floats(2), fed(9.0))
single("SparseTensorDenseAdd", fed([[0, 1], [2, 3]], "int64"), floats(2), int64([3, 4]), X)
single("DynamicStitch ParallelDynamicStitch", [[3, 0], [1, 4, 2]], [floats(2, 4), X])

single("InvertPermutation", fed([3, 0, 4, 1, 2]))
single("UnravelIndex", fed([5, 22, 13]), [2, 3, 4])
single("LowerBound UpperBound", fed([[1.0, 3.0, 3.0, 8.0]]), fed([[0.0, 3.0, 5.0, 8.0, 9.0]]))
single("DataFormatDimMap", fed([0, 1, 2, 3, -1]), src_format="NHWC", dst_format="NCHW")
single("DataFormatVecPermute", fed([5, 6, 7, 8]), src_format="NHWC", dst_format="NCHW")


@cases("ConcatOffset")
def concat_offset(d: Draw, op: str) -> Any:
    return tf.stack(call(op, 1, [fed([2, size, 5])(d) for size in (3, 4, 1)]))


@cases("Empty ZerosLike")
def zeros(d: Draw, op: str) -> Any:
    made = node(op, [3, 4], dtype=tf.float32, init=True) if op == "Empty" else node(op, X)
    return made(d) + floats(4)(d)
