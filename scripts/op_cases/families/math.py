"""Elementwise arithmetic, comparisons and casts."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from scripts.differential.draw import Draw

from ..recipe import call, cases, complexes, fed, floats, integers, positives, single

X, ROW = floats(3, 4), floats(4)
SPECIAL = fed([1.5, np.inf, -np.inf, np.nan, 0.0, -2.0])
HALVES = fed([-2.5, -1.5, -0.7, -0.5, 0.0, 0.2, 0.5, 1.5, 2.5, 2.6, 3.0])
# Every pair of signs, and a division without a remainder.
DIVIDENDS, DIVISORS = [7, -7, 7, -7, 6, 2], [3, 3, -3, -3, 2, 5]

single("Abs Asinh Atan Cos Cosh Erf Erfc Exp Expm1 Neg Sigmoid Sin Sinh Square Tanh", X)
single("BesselI0 BesselI0e BesselI1 BesselI1e", floats(12, low=-10, high=10))
single("Acos Asin Atanh Erfinv Tan", floats(3, 4, low=-0.9, high=0.9))
single("Digamma Inv Lgamma Log Log1p Reciprocal Rsqrt Sqrt", positives(3, 4))
single("Acosh", floats(3, 4, low=1.1, high=5))
single("Ndtri", floats(3, 4, low=0.02, high=0.98))
single("Ceil Floor Rint Round Sign", HALVES)
single("IsFinite IsInf IsNan", SPECIAL)
single("Abs Neg Sign Square", fed([-3, 0, 4]), variant="int32")
single("Exp Log Sqrt Tanh", complexes(6), variant="complex")

single("Add AddV2 Atan2 Div Maximum Minimum Mul RealDiv SquaredDifference Sub", X, ROW)
single("AddN", [X, X, X])
single("AccumulateNV2", [X, X, X], shape=[3, 4])
single("Pow", positives(3, 4), ROW)
single("Pow", fed([2, -3, 5, 0]), fed([10, 3, 0, 2]), variant="int32")
single("FloorDiv FloorMod Mod TruncateDiv TruncateMod", fed(DIVIDENDS), fed(DIVISORS))
single(
    "FloorDiv FloorMod Mod TruncateDiv TruncateMod",
    fed(np.add(DIVIDENDS, 0.25)),
    fed(DIVISORS, "float32"),
    variant="float32",
)
single("Div", fed(DIVIDENDS), fed(DIVISORS), variant="int32")
# These differ from each other only at zeros.
single(
    "Div DivNoNan Mul MulNoNan RealDiv Xdivy Xlog1py Xlogy",
    fed([3.0, -5.0, 1.0, 0.0, 0.0, np.inf, np.nan]),
    fed([2.0, 4.0, 0.0, 0.0, -1.0, 0.0, 0.0]),
    variant="zeros",
)
single("Cross", floats(2, 3), floats(2, 3))
single("ClipByValue", X, fed(-0.5), fed(1.0))
single("InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad", positives(3, 4), X)

single("Igamma Igammac", positives(8), positives(8))
single("Betainc", positives(8), positives(8), floats(8, low=0.05, high=0.95))
single("Polygamma", fed([0.0, 1.0, 2.0, 3.0]), positives(4))
single("Zeta", floats(6, low=1.5, high=4), positives(6))

single("Equal Greater GreaterEqual Less LessEqual NotEqual", fed([[1.0], [2.0], [np.nan]]), fed([1.0, 2.0, 3.0]))
single("ApproximateEqual", fed([1.0, 1.0, 1.0, 1.0]), fed([1.05, 0.95, 1.2, 0.8]), tolerance=0.1)
single("LogicalAnd LogicalOr", fed([[True], [False]]), fed([True, False]))
single("LogicalNot", fed([True, False]))
# A vector chooses rows in the first version, and broadcasts along them in the second.
single("Select SelectV2", fed([True, False, False]), floats(3, 3), floats(3, 3))

single("BitwiseAnd BitwiseOr BitwiseXor", integers(8, low=-99, high=99), integers(8, low=-99, high=99))
single("Invert PopulationCount", fed([0, 1, -1, 77, -1000]))
single("LeftShift RightShift", fed([5, -40, 1000, -1]), fed([0, 2, 5, 20]))

single("Angle ComplexAbs Conj Imag Real", complexes(2, 4))
single("Complex", X, X)

single("Bitcast", X, type=tf.uint8)
single("Bucketize", fed([-3.0, -1.0, 0.2, 0.5, 1.9, 7.0]), boundaries=[-1, 0.5, 2])
single("Cast _HostCast", HALVES, DstT=tf.int32)
single("Cast", floats(8, low=100, high=900), DstT=tf.float16, variant="float16")
single("Cast", fed([0, 3, -1]), DstT=tf.bool, variant="bool")


@cases("NextAfter")
def next_after(d: Draw, op: str) -> Any:
    # One step is within any tolerance, so the bits are compared.
    return tf.bitcast(call(op, fed([1.0, 1.0, -2.0, 3.0])(d), fed([2.0, 0.0, 5.0, 3.0])(d)), tf.int32)
