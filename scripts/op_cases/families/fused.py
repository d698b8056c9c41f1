"""The ops that TensorFlow's optimisers make. Where only oneDNN's rewrite or a GPU runs one, its parts answer."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from scripts.differential.draw import Draw

from ..recipe import Source, answered_by, call, cases, floats, positives, single

IMAGE, KERNEL = floats(1, 5, 4, 2), floats(3, 2, 2, 3, low=-1, high=1)
STEP: dict[str, Any] = {"strides": [1, 1, 1, 1], "padding": "SAME"}
PADDINGS = [[0, 0], [1, 2], [2, 0], [0, 0]]

single("_FusedMatMul", floats(3, 4), floats(5, 4), [floats(5)], transpose_b=True, fused_ops=["BiasAdd", "Elu"])
single("_FusedConv2D", IMAGE, KERNEL, [floats(3)], [], num_args=1, fused_ops=["BiasAdd", "Relu"], **STEP)
single("_UnaryOpsComposition", floats(3, 4), op_names=["Abs", "Sqrt", "Neg", "Exp"])
single("_MklFusedMish _MklSwish", floats(3, 4))
single("_MklLayerNorm", floats(3, 4), floats(4), floats(4), epsilon=0.1)
single("FusedPadConv2D", IMAGE, PADDINGS, KERNEL, mode="REFLECT", **STEP)
single("FusedResizeAndPadConv2D", IMAGE, [7, 6], PADDINGS, KERNEL, mode="SYMMETRIC", **STEP)
single(
    "_MklFusedInstanceNorm",
    floats(2, 3, 4, 2),
    floats(2),
    floats(2),
    epsilon=0.1,
    reduction_axes=[1, 2],
    fused_ops=["Relu"],
)


@cases("_FusedConv3D _FusedDepthwiseConv2dNative", Source.DEFINITION)
def convolution_with_bias(d: Draw, op: str) -> Any:
    if op == "_FusedConv3D":
        x, kernel, step = floats(1, 3, 3, 4, 2)(d), floats(2, 2, 2, 2, 6)(d), STEP | {"strides": [1, 1, 2, 1, 1]}
    else:
        x, kernel, step = IMAGE(d), KERNEL(d), STEP
    bias = floats(6)(d)
    answered_by(d, [tf.nn.relu6(call(op.removeprefix("_Fused"), x, kernel, **step) + bias)])
    return call(op, x, kernel, [bias], fused_ops=["BiasAdd", "Relu6"], **step)


@cases("_MklFusedBatchMatMulV2", Source.DEFINITION)
def attention_scores(d: Draw, op: str) -> Any:
    queries, keys, scale, mask = floats(2, 2, 3, 4)(d), floats(2, 2, 3, 4)(d), floats()(d), floats(2, 1, 3, 3)(d)
    answered_by(d, [tf.matmul(queries, keys, adjoint_b=True) * scale + mask])
    return call(op, queries, keys, [scale, mask], adj_y=True, fused_ops=["Mul", "Add"])


@cases("_FusedBatchNormEx", Source.DEFINITION)
def batch_norm_with_side_input(d: Draw, op: str) -> Any:
    image, per_channel = floats(1, 3, 2, 4), floats(4)
    inputs, side = [image(d), per_channel(d), per_channel(d), per_channel(d), positives(4)(d)], image(d)
    options = {"epsilon": 0.1, "is_training": False}
    answered_by(d, [tf.nn.relu(call("FusedBatchNormV3", *inputs, **options)[0] + side)])
    return call(op, *inputs, [side], activation_mode="Relu", **options)[0]


@cases("_FusedBatchNormGradEx", Source.DEFINITION)
def batch_norm_gradient_with_side_input(d: Draw, op: str) -> Any:
    x, gradient, scale, offset = IMAGE(d), IMAGE(d), floats(2)(d), floats(2)(d)
    normalised, _, _, *reserves = call("FusedBatchNormV3", x, scale, offset, [], [], epsilon=0.1)
    y = tf.nn.relu(normalised + IMAGE(d))
    of_side = call("ReluGrad", gradient, y)
    answered_by(d, [*call("FusedBatchNormGradV3", of_side, x, scale, *reserves, epsilon=0.1)[:3], of_side])
    fused = call(op, gradient, x, scale, *reserves, offset, y, epsilon=0.1, num_side_inputs=1, activation_mode="Relu")
    return fused[:3], fused[5]
