"""Inputs on which one rounding decides the answer, and NaNs and infinities that must stay where they are."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from .draw import Draw, call, standalone

KERNELS = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic".split()
CORNERS: list[dict[str, bool]] = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


def _around(values: Any, dtype: str = "float32") -> np.ndarray:
    """The values, with the floats just below and above each, along the first axis."""
    values = np.asarray(values, dtype)
    # TensorFlow and XLA both take the neighbours of 0 for 0.
    neighbours = [np.where(values == 0, values, np.nextafter(values, side)) for side in (-np.inf, np.inf)]
    return np.concatenate([values, *neighbours])


def _spoiled(d: Draw, shape: list[int]) -> Any:
    """A tensor with a few NaNs and infinities."""
    values = d.numbers.uniform(-3, 3, shape).astype("float32")
    for _ in range(d.int(1, 3)):
        values.flat[d.int(0, values.size - 1)] = d.pick([np.nan, np.inf, np.inf, -np.inf])
    return d.feed(values)


@standalone
def resize_non_finite(d: Draw) -> Any:
    name = d.pick(["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea", "ResizeArea"])
    before = d.ints(2, 1, d.pick([14, 14, 70]))
    after = d.pick([before, [before[0], d.int(1, 14)], d.ints(2, 1, 14), d.ints(2, 1, 14)])
    x, gradient = _spoiled(d, [1, *before, 1]), _spoiled(d, [1, *after, 1])
    if name == "ResizeArea":
        return call(name, x, after, align_corners=d.flag())
    options = d.pick(CORNERS)
    original = before if name == "ResizeNearestNeighbor" else x
    return call(name, x, after, **options), call(f"{name}Grad", gradient, original, **options)


@standalone
def scale_non_finite(d: Draw) -> Any:
    before, after = [d.int(1, 12), d.int(1, d.pick([20, 90]))], d.ints(2, 1, 14)
    x, gradient = _spoiled(d, [1, *before, 1]), _spoiled(d, [1, *after, 1])
    options = {"kernel_type": d.pick(KERNELS), "antialias": d.flag()}
    scale = d.fed_or_constant(d.pick([np.divide(after, before, dtype="float32"), d.numbers.uniform(0.2, 3, 2)]))
    shift = d.fed_or_constant(d.pick([[0, 0], [0, 0], np.divide(d.ints(2, -6, 6), 2)]))
    return (
        call("ScaleAndTranslate", x, after, scale, shift, **options),
        call("ScaleAndTranslateGrad", gradient, x, scale, shift, **options),
    )


@standalone
def masks_non_finite(d: Draw) -> Any:
    x, gradient = d.tensor("float32", [4, 3]), _spoiled(d, [4, 3])
    low, high = d.fed_or_constant([-1, -2, 0]), d.fed_or_constant([1, 0.5, 0])
    sparse, dense = tf.nn.relu(d.tensor("float32", [3, 3])), _spoiled(d, [3, 3])
    flips = {"transpose_a": d.flag(), "transpose_b": d.flag()}
    return (
        call("ReluGrad", gradient, x),
        call("Relu6Grad", gradient, x),
        call("FakeQuantWithMinMaxArgsGradient", gradient, x, min=-1, max=1),
        *call("FakeQuantWithMinMaxVarsPerChannelGradient", gradient, x, low, high),
        call("SparseMatMul", sparse, dense, a_is_sparse=True, b_is_sparse=d.flag(), **flips),
        call("SparseMatMul", dense, sparse, b_is_sparse=True, **flips),
    )


@standalone
def nearest_edges(d: Draw) -> Any:
    factor = d.int(1, 7)
    before, after = d.int(1, 30) * factor, d.int(1, 12) * factor + d.pick([0, 0, 1])
    x = d.feed(np.arange(before, dtype="float32").reshape(1, before, 1, 1))
    return [call("ResizeNearestNeighbor", x, [after, 1], **options) for options in CORNERS]


@standalone
def crop_edges(d: Draw) -> Any:
    height, width = d.ints(2, 2, 24)
    x = d.tensor("float32", [1, height, width, 1])
    starts = d.numbers.integers(0, 10, [6, 2]) / d.pick([10, 11, 17])
    boxes = np.concatenate([starts, np.ones([6, 2])], 1)
    boxes[:2] = boxes[:2, [2, 3, 0, 1]] * [1, 1, 0, 0]
    method = d.pick(["bilinear", "nearest"])
    return tf.image.crop_and_resize(x, d.fed_or_constant(boxes), [0] * 6, d.ints(2, 1, 8), method, 9)


@standalone
def projection_edges(d: Draw) -> Any:
    x = d.tensor("float32", [2, *d.ints(2, 2, 8), 1])
    transforms = d.numbers.integers(-15, 16, [d.int(1, 2), 8]) / d.pick([6, 10])
    transforms[:, 6:] *= d.pick([0, 0.1, 1])
    options = {"interpolation": d.pick(["BILINEAR", "NEAREST", "NEAREST"])}
    options["fill_mode"] = d.pick(["CONSTANT", "NEAREST", "REFLECT", "WRAP"])
    return call("ImageProjectiveTransformV3", x, d.fed_or_constant(transforms), [9, 9], 0.5, **options)


@standalone
def fake_quantize_edges(d: Draw) -> Any:
    grid = {"num_bits": d.int(2, 8), "narrow_range": d.flag()}
    steps = 2 ** grid["num_bits"] - 1 - grid["narrow_range"]
    high = d.numbers.uniform(0.1, 7, 4).astype("float32")
    # A symmetric range puts the zero point halfway between two levels.
    low = -high * d.pick([1, 1, 0, 0.3])
    x = d.feed(_around(d.numbers.integers(-steps, steps + 1, [8, 4]) * (high - low) / steps / 2), static=True)
    ends = [d.fed_or_constant(low), d.fed_or_constant(high)]
    return (
        call("FakeQuantWithMinMaxArgs", x[:, 0], min=float(low[0]), max=float(high[0]), **grid),
        call("FakeQuantWithMinMaxVars", x[:, 1], ends[0][1], ends[1][1], **grid),
        call("FakeQuantWithMinMaxVarsPerChannel", x, *ends, **grid),
        *call("FakeQuantWithMinMaxVarsPerChannelGradient", tf.ones_like(x), x, *ends, **grid),
    )


@standalone
def quantize_edges(d: Draw) -> Any:
    high = np.float32(d.real(0.1, 7))
    low = -high * d.pick([1, 1, 0, 0.3])
    halves = d.numbers.integers(-127, 128, 12) + 0.5
    steps = [(high - low) / 255, high / 127, high / 128, high / 255]
    x = d.feed(_around(np.concatenate([halves * step for step in steps] + [low + (halves + 128) * steps[0]])))
    ends = [d.fed_or_constant(low), d.fed_or_constant(high)]
    kind, storage = d.pick([(tf.qint8, tf.int8), (tf.quint8, tf.uint8)])
    options = {"mode": d.pick(["MIN_COMBINED", "MIN_FIRST", "SCALED"]), "narrow_range": d.flag()}
    levels, *new_ends = call("QuantizeV2", x, *ends, T=kind, **options)
    rounding = {"signed_input": d.flag(), "range_given": d.flag(0.8), "round_mode": d.pick(["HALF_TO_EVEN", "HALF_UP"])}
    limits = {"quantization_min_val": -128, "quantization_max_val": 127}
    uniform = call("UniformQuantize", x, d.fed_or_constant(steps[1]), 3, Tout=tf.qint8, **limits)
    return (
        tf.bitcast(levels, storage),
        call("Dequantize", levels, *new_ends, **options),
        call("QuantizeAndDequantizeV4", x, *ends, narrow_range=options["narrow_range"], **rounding),
        tf.bitcast(uniform, tf.int8),
    )


@standalone
def binning_edges(d: Draw) -> Any:
    dtype, count = d.pick(["float32", "float64"]), d.int(2, 49)
    low, step = d.int(-9, 9) / d.pick([1, 10]), d.int(1, 49) / d.pick([1, 1, 10])
    boundaries = low + np.arange(count + 1) * step
    x = d.feed(_around(boundaries, dtype))
    multiples, divisor = d.feed(_around(np.arange(-20, 21) * step, dtype)), d.fed_or_constant(step, dtype)
    counted = call("Range", *(tf.constant(value, dtype) for value in (low, boundaries[-1], step)))
    spaced = call("LinSpace", d.fed_or_constant(low, dtype), d.fed_or_constant(boundaries[-1], dtype), count + 1)
    return (
        call("HistogramFixedWidth", x, d.fed_or_constant(boundaries[[0, -1]], dtype), count),
        *(call("Bucketize", values, boundaries=list(boundaries)) for values in (x, counted, spaced)),
        *(call(name, multiples, divisor) for name in ("FloorDiv", "TruncateDiv", "FloorMod")),
    )


@standalone
def suppression_edges(d: Draw) -> Any:
    # On a coarse grid, many overlaps are simple fractions, and so equal to the threshold but for rounding.
    corners = d.numbers.integers(0, 3, [24, 2])
    boxes = np.concatenate([corners, corners + d.numbers.integers(1, 4, [24, 2])], 1) / d.pick([10, 7, 3])
    fed, scores = d.fed_or_constant(boxes), d.tensor("float32", [24], 0, 1, static=True)
    overlap = d.pick([1 / 2, 1 / 3, 1 / 4, 2 / 3])
    return (
        *call("NonMaxSuppressionV4", fed, scores, 24, overlap, 0.0, pad_to_max_output_size=True),
        *call("CombinedNonMaxSuppression", fed[None, :, None], scores[None, :, None], 24, 24, overlap, 0.0),
    )
