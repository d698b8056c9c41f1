"""Ops that only a gradient's graph has."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from scripts.differential.draw import Draw

from ..recipe import call, cases, floats, single

single("BroadcastGradientArgs", [2, 1, 4, 1], [3, 1, 5])


@cases("TensorArrayGradV3")
def gradient_array(d: Draw, op: str) -> Any:
    """Unlike other arrays, this one sums the writes to one place, and has zeros where nothing was written."""
    handle, flow = call("TensorArrayV3", 3, dtype=tf.float32)
    flow = call("TensorArrayScatterV3", handle, [0, 1, 2], floats(3, 2)(d), flow)
    gradient, flow = call(op, handle, flow, source="gradients")
    for index in (2, 0, 2):
        flow = call("TensorArrayWriteV3", gradient, index, floats(2)(d), flow)
    return call("TensorArrayGatherV3", gradient, [0, 1, 2], flow, dtype=tf.float32)


@cases("SymbolicGradient")
def symbolic_gradient(d: Draw, op: str) -> Any:
    specs = [tf.TensorSpec([2, 3]), tf.TensorSpec([3, 2])]
    function = tf.function(lambda x, w: tf.tanh(x @ w) * tf.reduce_sum(tf.stop_gradient(x))).get_concrete_function(
        *specs
    )
    function.add_to_graph()
    inputs = [floats(2, 3)(d), floats(3, 2)(d), floats(2, 2)(d)]
    return call(op, inputs, Tout=[tf.float32] * 2, f=function)
