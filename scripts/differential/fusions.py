"""Patterns that TensorFlow's optimisers fuse. The outputs are those of the graph before that."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from .draw import Draw, call, standalone
from .optimise import FOR_INFERENCE, GRAPPLER, REMAPPER_ALONE

ACTIVATIONS = [
    tf.identity,
    tf.nn.relu,
    tf.nn.relu6,
    tf.nn.elu,
    tf.tanh,
    tf.sigmoid,
    lambda x: tf.nn.leaky_relu(x, 0.3),
    lambda x: tf.nn.gelu(x, approximate=True),
    lambda x: 0.5 * x * (1.0 + tf.math.erf(x * 0.7071067811865476)),
    lambda x: x * tf.sigmoid(x),
    lambda x: x * tf.tanh(tf.nn.softplus(x)),
    lambda x: x * tf.nn.relu6(x + 3.0) * (1 / 6),
]


def _batch(d: Draw, *shape: int) -> Any:
    """An input whose first size may be dynamic. The optimiser needs to see the others."""
    placeholder = tf.compat.v1.placeholder(tf.float32, [d.pick([None, shape[0]]), *shape[1:]])
    d.feeds[placeholder] = d.numbers.uniform(-3, 3, shape).astype("float32")
    return placeholder


def _batch_norm(d: Draw, x: Any) -> Any:
    statistics = [d.weights(x.shape[-1], low=0.5, high=2) for _ in range(4)]
    return call("FusedBatchNormV3", x, *statistics, epsilon=0.01, is_training=False)[0]


def _contraction(d: Draw, name: str) -> Any:
    if name == "MatMul":
        y = call(name, _batch(d, 3, 4), d.weights(4, 4), transpose_b=d.flag())
    else:
        spatial = 3 if name == "Conv3D" else 2
        x, padding = _batch(d, 2, *d.ints(spatial, 3, 4), 2), d.pick(["SAME", "VALID"])
        # Once a Pad is fused into it, TensorFlow's Conv3D forgets `SAME`.
        if d.flag() and (name, padding) != ("Conv3D", "SAME"):
            x = tf.pad(x, [[0, 0], *(d.ints(2, 0, 2) for _ in range(spatial)), [0, 0]])
        strides = [1, *[d.int(1, 2)] * spatial, 1]
        y = call(name, x, d.weights(*[2] * spatial, 2, 2), strides=strides, padding=padding)
    if name == "Conv2D" and d.flag(0.3):
        y = _batch_norm(d, y)
    elif d.flag(0.9):
        y = d.pick([tf.nn.bias_add, tf.nn.bias_add, tf.add])(y, d.weights(y.shape[-1]))
    if d.flag(0.3) and y.shape.is_fully_defined():
        y = y + d.tensor("float32", list(y.shape), static=True)
    return y


@standalone
def fused_contraction(d: Draw) -> Any:
    d.optimiser = GRAPPLER
    name = d.pick(["MatMul", "Conv2D", "Conv2D", "DepthwiseConv2dNative", "Conv3D"])
    return [tf.identity(activation(_contraction(d, name))) for activation in ACTIVATIONS]


@standalone
def fused_attention(d: Draw) -> Any:
    d.optimiser = GRAPPLER
    queries, keys = _batch(d, 2, 2, 3, 3), _batch(d, 2, 2, 3, 3)
    scores = call("BatchMatMulV2", queries, keys, adj_x=d.flag(), adj_y=d.flag()) * d.real(0.1, 1)
    return tf.identity(scores + d.tensor("float32", [2, 1, d.pick([1, 3]), 3], static=True))


@standalone
def fused_normalisation(d: Draw) -> Any:
    d.optimiser = REMAPPER_ALONE
    kind, epsilon = d.pick(["instance", "instance", "layer", "batch"]), d.pick([1e-3, 0.1])
    if kind == "batch":
        return tf.identity(tf.nn.relu(_batch_norm(d, _batch(d, 2, 3, 3, 4))))
    if kind == "layer":
        # The form that Keras 2 gives its layer normalisation.
        x = d.tensor("float32", [*d.ints(d.int(1, 2), 2, 3), 4], static=True)
        rows = tf.reshape(x, [1, -1, 4, 1])
        count, empty = tf.constant([rows.shape[1]]), tf.constant([])
        ones, zeros = (call("Fill", count, value) for value in (1.0, 0.0))
        y = call("FusedBatchNormV3", rows, ones, zeros, empty, empty, epsilon=epsilon, data_format="NCHW")[0]
        return tf.identity(tf.reshape(y, tf.shape(x)) * d.weights(4) + d.weights(4))
    shape = d.ints(d.int(4, 5), 2, 4)
    x, channel = _batch(d, *shape), d.pick([1, len(shape) - 1])
    axes = [axis for axis in range(1, len(shape)) if axis != channel]
    per_channel = [size if axis == channel else 1 for axis, size in enumerate(shape)]
    mean = tf.reduce_mean(x, axes, keepdims=True)
    variance = tf.reduce_mean(tf.math.squared_difference(x, mean), axes, keepdims=True)
    y = tf.nn.batch_normalization(x, mean, variance, d.weights(*per_channel), d.weights(*per_channel), epsilon)
    return tf.identity(d.pick([tf.identity, tf.nn.relu, lambda y: tf.nn.leaky_relu(y, 0.3)])(y))


@standalone
def fused_for_inference(d: Draw) -> Any:
    d.optimiser = FOR_INFERENCE
    x = tf.ensure_shape(d.tensor("float32", [d.int(1, 2), *d.ints(2, 3, 7), 2]), [None, None, None, 2])
    if d.flag(0.8):
        x = call("ResizeBilinear", x, d.ints(2, 3, 9), align_corners=d.flag())
    if d.flag(0.7):
        x = tf.pad(x, [[0, 0], d.ints(2, 0, 2), d.ints(2, 0, 2), [0, 0]], d.pick(["REFLECT", "SYMMETRIC"]))
    strides = [1, *d.ints(2, 1, 2), 1]
    return tf.identity(call("Conv2D", x, d.weights(2, 3, 2, 3), strides=strides, padding=d.pick(["SAME", "VALID"])))


@standalone
def fused_kernels_for_inference(d: Draw) -> Any:
    """The same ops, answered by their own kernels. Those give a batch's first image for all of them."""
    dtype = d.pick(["float32", "float64"])
    options: dict[str, Any] = {"padding": d.pick(["SAME", "VALID"])}
    options |= {"mode": d.pick(["REFLECT", "SYMMETRIC"]), "strides": [1, *d.ints(2, 1, 3), 1]}
    x = tf.ensure_shape(d.tensor(dtype, [1, *d.ints(2, 3, 7), 2]), [1, None, None, 2])
    kernel = d.tensor(dtype, [2, 3, 2, 3], static=True)
    paddings, size = [[0, 0], d.ints(2, 0, 2), d.ints(2, 0, 2), [0, 0]], d.ints(2, 3, 9)
    return (
        call("FusedResizeAndPadConv2D", x, size, paddings, kernel, resize_align_corners=d.flag(), **options),
        call("FusedPadConv2D", x, paddings, kernel, **options),
    )


@standalone
def fused_norm_gradient(d: Draw) -> Any:
    """Only a GPU has this op's kernel, so the two ops that it stands for answer."""
    x, gradient, side = (d.tensor("float32", [2, 3, 3, 3]) for _ in range(3))
    scale, offset = d.weights(3), d.weights(3)
    sides, activation = d.int(0, 1), d.pick(["Identity", "Relu"])
    y, _, _, *reserves = call("FusedBatchNormV3", x, scale, offset, [], [], epsilon=0.01)
    y = tf.nn.relu(y + side * sides)
    inner = call("ReluGrad", gradient, y) if activation == "Relu" else gradient
    apart = [*call("FusedBatchNormGradV3", inner, x, scale, *reserves, epsilon=0.01)[:3], *[inner] * sides]
    with tf.compat.v1.Session() as session:
        d.known_outputs = session.run(apart, d.feeds)
    value, float32 = tf.compat.v1.AttrValue, tf.float32.as_datatype_enum
    attributes = {"T": value(type=float32), "U": value(type=float32), "epsilon": value(f=0.01)}
    attributes |= {"num_side_inputs": value(i=sides), "activation_mode": value(s=activation.encode())}
    inputs = [gradient, x, scale, *reserves, offset, y]
    fused = tf.compat.v1.get_default_graph().create_op("_FusedBatchNormGradEx", inputs, attrs=attributes).outputs
    return *fused[:3], *fused[5:]
