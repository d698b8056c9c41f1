"""Convolution, pooling, normalisation, recurrent cells and images."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from .draw import ALL_FLOATS, FLOATS, Draw, call, recipe


def _padding(d: Draw, spatial: int, explicit: bool = True) -> dict[str, Any]:
    if explicit and spatial == 2 and d.flag(0.25):
        return {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *d.ints(4, 0, 1), 0, 0]}
    return {"padding": d.pick(["SAME", "VALID"])}


@recipe
def convolution(d: Draw) -> Any:
    name, dtype = d.pick(["Conv2D", "Conv2D", "Conv3D", "DepthwiseConv2dNative"]), d.pick(FLOATS)
    spatial, channels = 3 if name == "Conv3D" else 2, d.int(1, 3)
    groups = d.pick([1, 1, 2]) if name == "Conv2D" else 1
    strides = [d.int(1, 3)] * 2 if name[0] == "D" else d.ints(spatial, 1, 2 if name == "Conv3D" else 3)
    dilations = d.ints(2, 1, 2) if name == "Conv2D" and d.flag(0.3) else [1] * spatial
    options = {"strides": [1, *strides, 1], "dilations": [1, *dilations, 1], **_padding(d, spatial)}
    shape = [d.int(1, 2), *d.ints(spatial, 2, 7), channels * groups]
    x = tf.ensure_shape(d.tensor(dtype, shape), [None] * (spatial + 1) + shape[-1:])
    kernel = d.tensor(dtype, [*d.ints(spatial, 1, 3), channels, groups * d.int(1, 3)], static=True)
    y = call(name, x, kernel, **options)
    if name == "Conv3D" and min(shape[1:4]) < 3:
        return y  # If that is empty, the filter's gradient is uninitialised memory.
    return (y, *tf.gradients(tf.sin(y * 0.1), [x, kernel])) if groups == 1 and max(dilations) == 1 else y


@recipe
def pooling(d: Draw) -> Any:
    name = d.pick(["MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D", "MaxPoolWithArgmax", "MaxPoolV2"])
    spatial = 3 if "3D" in name else 2
    x = d.tensor(d.pick(FLOATS), [d.int(1, 2), *d.ints(spatial, 1, 7), d.int(1, 3)])
    window, strides = [1, *d.ints(spatial, 1, 3), 1], [1, *d.ints(spatial, 1, 3), 1]
    options = _padding(d, spatial, name == "MaxPool")
    if name == "MaxPoolWithArgmax":
        options["include_batch_in_index"] = d.flag()
    if name == "MaxPoolV2":
        outputs = [call(name, x, window, strides, **options)]
    else:
        outputs = tf.nest.flatten(call(name, x, ksize=window, strides=strides, **options))
    (gradient,) = tf.gradients(tf.sin(outputs[0]), x)
    second = (
        tf.gradients(tf.sin(gradient), x) if name in ("MaxPool", "MaxPool3D") and options["padding"] == "VALID" else []
    )
    return *outputs, gradient, *second


@recipe
def patches(d: Draw) -> Any:
    x = d.tensor(d.pick(FLOATS), [d.int(1, 2), *d.ints(2, 3, 7), 2])
    options = {"strides": [1, *d.ints(2, 1, 3), 1], "rates": [1, *d.ints(2, 1, 2), 1], **_padding(d, 2, False)}
    kernel = d.tensor(x.dtype.name, [*d.ints(2, 1, 3), 2], static=True)
    volume = call("ExtractVolumePatches", x[..., None], ksizes=[1, 2, 1, 2, 1], strides=[1, 1, 2, 1, 1], padding="SAME")
    windows = call("ExtractImagePatches", x, ksizes=[1, *d.ints(2, 1, 3), 1], **options)
    return windows, volume, call("Dilation2D", x, kernel, **options)


@recipe
def normalisation(d: Draw) -> Any:
    shape, layout = d.ints(4, 2, 4), d.pick(["NHWC", "NCHW"])
    x, channels = d.tensor("float32", shape), [shape[layout.index("C")]]
    scale, offset, mean, variance = (d.tensor("float32", channels, 0.5, 2) for _ in range(4))
    options = {"data_format": layout, "is_training": d.flag(), "exponential_avg_factor": d.pick([1, 0.3])}
    y, *statistics = call("FusedBatchNormV3", x, scale, offset, mean, variance, epsilon=0.01, **options)
    local = tf.nn.lrn(x, d.int(0, 3), d.real(0.5, 2), d.real(0.1, 1), d.pick([0.5, 0.75, 1]))
    biased = tf.nn.bias_add(x, offset, layout)
    return y, *statistics[:2], local, *tf.gradients(tf.sin(y) + tf.sin(local) + tf.sin(biased), [x, scale, offset])


@recipe
def losses(d: Draw) -> Any:
    shape, dtype = d.ints(2, 1, 5), d.pick(ALL_FLOATS)
    x, labels = d.tensor(dtype, shape, -9, 9), d.indices(shape[:1], shape[1])
    return (
        tf.nn.softmax(x),
        tf.nn.log_softmax(x),
        *call("SoftmaxCrossEntropyWithLogits", x, d.tensor(dtype, shape, 0, 1)),
        *call("SparseSoftmaxCrossEntropyWithLogits", x, labels),
        tf.nn.in_top_k(labels, d.tensor("float32", shape, special=True), d.int(0, 3)),
        tf.linalg.cross(d.tensor("float32", [2, 3]), d.tensor("float32", [2, 3])),
    )


@recipe
def recurrent(d: Draw) -> Any:
    def draw(*shape: int) -> Any:
        return d.tensor("float32", shape, -1, 1)

    weights = [draw(5, 12), draw(3), draw(3), draw(3), draw(12)]
    options = {"use_peephole": d.flag(), "cell_clip": d.pick([-1, 0.3])}
    return (
        *call("LSTMBlockCell", draw(4, 2), draw(4, 3), draw(4, 3), *weights, forget_bias=0.7, **options),
        *call(
            d.pick(["BlockLSTM", "BlockLSTMV2"]),
            np.int64(3),
            draw(3, 4, 2),
            draw(4, 3),
            draw(4, 3),
            *weights,
            **options,
        ),
        *call("GRUBlockCell", draw(4, 2), draw(4, 3), draw(5, 6), draw(5, 3), draw(6), draw(3)),
    )


@recipe
def resizing(d: Draw) -> Any:
    name = d.pick(["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea", "ScaleAndTranslate"])
    x = d.tensor(d.pick([*FLOATS, "uint8"]), [d.int(1, 2), *d.ints(2, 1, 9), d.int(1, 3)])
    size = d.maybe_fed(d.ints(2, 1, 11))
    if name == "ScaleAndTranslate":
        kernel = d.pick("lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic".split())
        scale, shift = d.tensor("float32", [2], 0.3, 3, static=True), d.tensor("float32", [2], static=True)
        return call(name, x, size, scale, shift, kernel_type=kernel, antialias=d.flag())
    y = call(name, x, size, **d.pick([{}, {"align_corners": True}, {"half_pixel_centers": True}]))
    has_gradient = name in ("ResizeBilinear", "ResizeNearestNeighbor") and x.dtype == tf.float32
    return (y, *tf.gradients(tf.sin(y), x)) if has_gradient else y


@recipe
def sampling(d: Draw) -> Any:
    x, size = d.tensor("float32", [2, *d.ints(2, 1, 6), 2]), d.maybe_fed(d.ints(2, 1, 5))
    boxes, owners = d.tensor("float32", [3, 4], -0.3, 1.3, static=True), d.indices([3], 2, "int32")
    transforms = d.tensor("float32", [d.int(1, 2), 8], static=True) * [1, 1, 3, 1, 1, 3, 0.02, 0.02]
    options = {"interpolation": d.pick(["BILINEAR", "NEAREST"])}
    options["fill_mode"] = d.pick(["CONSTANT", "NEAREST", "REFLECT", "WRAP"])
    cropped = tf.image.crop_and_resize(x, boxes, owners, size, d.pick(["bilinear", "nearest"]), 4)
    return cropped, call("ImageProjectiveTransformV3", x, transforms, size, 0.5, **options)


@recipe
def colours(d: Draw) -> Any:
    x, amount = d.tensor("float32", [*d.ints(d.int(2, 3), 1, 3), 3], 0, 1), d.tensor("float32", [], -1, 1)
    adjusted = [call(name, x, amount + offset) for name, offset in [("AdjustHue", 0), ("AdjustSaturation", 1)]]
    return tf.image.rgb_to_hsv(x), tf.image.hsv_to_rgb(x), call("AdjustContrastv2", x, amount), *adjusted


@recipe
def suppression(d: Draw) -> Any:
    count, most, overlap, least = d.int(0, 9), d.maybe_fed(d.int(0, 6)), d.real(0, 0.6), d.real(0, 0.5)
    boxes, scores = d.tensor("float32", [count, 4], 0, 1, static=True), d.tensor("float32", [count], 0, 1, static=True)
    if d.flag(0.3):
        shared = d.tensor("float32", [2, count + 1, d.pick([1, 3]), 4], -0.2, 1.2, static=True)
        classes = d.tensor("float32", [2, count + 1, 3], 0, 1, static=True)
        options = {"pad_per_class": d.flag(), "clip_boxes": d.flag()}
        return call("CombinedNonMaxSuppression", shared, classes, d.int(1, 3), d.int(1, 9), overlap, least, **options)
    options = {"pad_to_max_output_size": d.flag()}
    overlaps = d.tensor("float32", [count, count], 0, 1, static=True)
    return (
        *call("NonMaxSuppressionV5", boxes, scores, most, overlap, least, d.pick([0.0, 0.4]), **options),
        call("NonMaxSuppressionWithOverlaps", overlaps, scores, most, overlap, least),
    )
