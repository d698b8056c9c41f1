"""Products, diagonals, factorisations and solvers."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from scripts.differential.draw import Draw, Tensor

from ..recipe import Source, call, cases, fed, floats, int64, integers, single

MATRICES = floats(2, 3, 4)
# Far from singular, with determinants of both signs, and in need of pivoting.
INVERTIBLE = fed([[[0.5, 3, -1], [4, 1, 0.25], [-1, 0.75, 2]], [[2, -0.5, 1], [0.25, 1, -3], [1, 4, 0.5]]])
POSITIVE_DEFINITE = fed([[4, 1, -0.5], [1, 2.5, 0.75], [-0.5, 0.75, 1]])
TALL = fed([[3, 1, -1], [0.5, -2, 0.25], [1, 0.75, 1], [-1, 0.5, 0.5]])
RIGHT_SIDES = floats(2, 3, 2)

single("MatMul SparseMatMul", floats(4, 3), floats(4, 2), transpose_a=True)
single("BatchMatMul", MATRICES, floats(2, 5, 4), adj_y=True)
single("BatchMatMulV2", floats(2, 1, 4, 3), floats(3, 4, 2), adj_x=True)
single("BatchMatMulV3", integers(2, 3, 4, dtype="int8"), integers(4, 2, low=-99, dtype="int8"), Tout=tf.int32)
single("Einsum", [MATRICES, floats(2, 4, 5)], equation="bij,bjk->kbi")
single("XlaEinsum", MATRICES, floats(2, 4, 5), equation="bij,bjk->kbi", source=Source.XLA)
single("SparseTensorDenseMatMul", fed([[0, 1], [2, 0], [2, 3]], "int64"), floats(3), int64([3, 4]), floats(4, 2))
single("TridiagonalMatMul", floats(1, 4), floats(1, 4), floats(1, 4), floats(4, 2))

single("Diag MatrixDiag", floats(2, 3))
single("DiagPart", floats(2, 3, 2, 3))
single("MatrixDiagPart", MATRICES)
single("MatrixSetDiag", MATRICES, floats(2, 3))
# The later versions differ in how they align the shorter diagonals of a band.
single("MatrixDiagV2 MatrixDiagV3", floats(4, 3), [-1, 2], 3, 4, fed(9.0))
single("MatrixDiagPartV2 MatrixDiagPartV3", MATRICES, [-1, 2], fed(9.0))
single("MatrixSetDiagV2 MatrixSetDiagV3", MATRICES, floats(2, 4, 3), [-1, 2])
single("MatrixBandPart", floats(4, 5), 1, 2)

single("LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse", INVERTIBLE)
single("Cholesky", POSITIVE_DEFINITE)
single("Qr", TALL)
single("MatrixSolve", INVERTIBLE, RIGHT_SIDES, adjoint=True)
single("MatrixTriangularSolve", INVERTIBLE, RIGHT_SIDES, lower=False)
single("MatrixSolveLs", TALL, floats(4, 2), np.float64(0.3))
single("TridiagonalSolve", fed([[1, -0.5, 0.75, 0], [3, 4, -3, 2.5], [0, 1, 0.5, -1]]), floats(4, 2))


def with_first_row_positive(vectors: Tensor) -> Tensor:
    """A vector's sign is arbitrary."""
    return vectors * tf.sign(vectors[:1])


@cases("SelfAdjointEigV2")
@cases("XlaSelfAdjointEig", Source.XLA)
def eigenvectors(d: Draw, op: str) -> Any:
    options = {"lower": True, "max_iter": 100, "epsilon": 1e-7} if op.startswith("Xla") else {}
    values, vectors = call(op, POSITIVE_DEFINITE(d), **options)
    return values, with_first_row_positive(vectors)


@cases("Svd")
@cases("XlaSvd", Source.XLA)
def singular_vectors(d: Draw, op: str) -> Any:
    options = {"max_iter": 100, "epsilon": 1e-7, "precision_config": ""} if op.startswith("Xla") else {}
    values, left, right = call(op, TALL(d), **options)
    return values, with_first_row_positive(left), with_first_row_positive(right)
