"""Fake quantization, and ops on quantized integers."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from scripts.differential.draw import Draw

from ..recipe import STAND_IN, Input, Source, cases, fed, floats, integers, node, single

X = floats(4, 3)
# `X` reaches past both ends.
RANGE = fed(-1.1), fed(1.4)
RANGES = fed([-1.1, -0.4, 0.0]), fed([1.4, 0.9, 1.2])


def quantized(*shape: int, bits: int = 8) -> Input:
    return node("Bitcast", integers(*shape, low=-99, high=99, dtype=f"int{bits}"), type=tf.as_dtype(f"qint{bits}"))


def limits(bits: int, *prefixes: str) -> dict[str, Any]:
    ends = {"min": -(2 ** (bits - 1)), "max": 2 ** (bits - 1) - 1}
    return {f"{prefix}quantization_{end}_val": value for prefix in prefixes or [""] for end, value in ends.items()}


single("FakeQuantWithMinMaxArgs", X, min=-1.1, max=1.4, num_bits=4)
single("FakeQuantWithMinMaxArgsGradient", X, X, min=-1.1, max=1.4, num_bits=4)
single("FakeQuantWithMinMaxVars", X, *RANGE, num_bits=4, narrow_range=True)
single("FakeQuantWithMinMaxVarsGradient", floats(24), floats(24), *RANGE, num_bits=4)
single("FakeQuantWithMinMaxVarsPerChannel", X, *RANGES, num_bits=4)
single("FakeQuantWithMinMaxVarsPerChannelGradient", X, X, *RANGES, num_bits=4)
single("QuantizeAndDequantize", X, num_bits=4, range_given=True, input_min=-1.1, input_max=1.4)
single("QuantizeAndDequantizeV2", X, *RANGE, num_bits=4)
single("QuantizeAndDequantizeV3", X, *RANGE, 4)
single("QuantizeAndDequantizeV4", X, *RANGE, num_bits=4, range_given=True, narrow_range=True)
for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]:
    single("QuantizeV2", X, *RANGE, T=tf.qint8, mode=mode, variant=mode.lower())
    single("Dequantize", quantized(4, 3), *RANGE, mode=mode, variant=mode.lower())

# Scales with their zero points.
LEFT, RIGHT, RESULT = (0.03, 4), (0.07, -3), (0.011, 5)
PRODUCT_LIMITS = limits(8, "lhs_", "rhs_") | limits(32, "output_")
WINDOW: dict[str, Any] = {"padding": "SAME", "window_strides": [2, 1]}
KERNEL = quantized(3, 2, 2, 2)

single("UniformQuantize", X, *RESULT, Tout=tf.qint8, **limits(8))
single("UniformDequantize", quantized(4, 3), *LEFT, Tout=tf.float32, **limits(8))
single("UniformRequantize", quantized(4, 3), *LEFT, *RIGHT, Tout=tf.qint8, **limits(8, "input_", "output_"))
single(
    "UniformQuantizedAdd",
    quantized(4, 3, bits=32),
    quantized(3, bits=32),
    *LEFT,
    *RIGHT,
    *RESULT,
    **limits(32, "lhs_", "rhs_", "output_"),
)
single(
    "UniformQuantizedClipByValue",
    quantized(4, 3, bits=32),
    node("Bitcast", fed(-30), type=tf.qint32),
    node("Bitcast", fed(45), type=tf.qint32),
    *LEFT,
    **limits(32),
)
single(
    "UniformQuantizedDot", quantized(4, 3), quantized(3, 2), *LEFT, *RIGHT, *RESULT, Tout=tf.qint32, **PRODUCT_LIMITS
)
single("UniformQuantizedDotHybrid", X, quantized(3, 2), *RIGHT, Tout=tf.float32, **limits(8, "rhs_"))
single(
    "UniformQuantizedConvolution",
    quantized(1, 2, 4, 3),
    KERNEL,
    *LEFT,
    *RIGHT,
    *RESULT,
    Tout=tf.qint32,
    **WINDOW,
    **PRODUCT_LIMITS,
)
single(
    "UniformQuantizedConvolutionHybrid",
    floats(1, 2, 4, 3),
    KERNEL,
    *RIGHT,
    Tout=tf.float32,
    **WINDOW,
    **limits(8, "rhs_"),
)


@cases("CompareAndBitpack", Source.DEFINITION)
def packed_comparisons(d: Draw, op: str) -> Any:
    x, threshold = floats(2, 16)(d), fed(0.25)(d)
    d.known_outputs = [np.packbits(d.feeds[x] > d.feeds[threshold], axis=-1)]
    # TensorFlow no longer defines this op. `Greater` has the same inputs and attribute.
    return tf.raw_ops.Greater(x=x, y=threshold, name=STAND_IN)
