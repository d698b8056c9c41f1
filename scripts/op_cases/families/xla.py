"""TensorFlow's wrappers of XLA's ops."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.mlir.stablehlo import stablehlo
from tensorflow.compiler.tf2xla.ops import gen_xla_ops  # noqa: F401 (it registers the ops)
from tensorflow.compiler.xla import xla_data_pb2 as xla_data

from scripts.differential.draw import Draw

from ..recipe import Source, call, cases, fed, floats, function, integers, single

compiled = partial(single, source=Source.XLA)

X = floats(3, 4)
F32, I32 = tf.float32, tf.int32
DOT: dict[str, Any] = {
    "dimension_numbers": xla_data.DotDimensionNumbers(
        lhs_batch_dimensions=[0],
        rhs_batch_dimensions=[1],
        lhs_contracting_dimensions=[1],
        rhs_contracting_dimensions=[2],
    ).SerializeToString(),
    "precision_config": "",
}
CONVOLUTION: dict[str, Any] = {
    "dimension_numbers": xla_data.ConvolutionDimensionNumbers(
        input_batch_dimension=0,
        input_feature_dimension=1,
        input_spatial_dimensions=[2],
        kernel_spatial_dimensions=[0],
        kernel_input_feature_dimension=1,
        kernel_output_feature_dimension=2,
        output_batch_dimension=0,
        output_spatial_dimensions=[1],
        output_feature_dimension=2,
    ).SerializeToString(),
    "precision_config": "",
}
# The stride, the padding, the input's and the kernel's dilation, and the number of groups.
CONVOLUTION_WINDOW = [2], [[1, 2]], [1], [2], 2
ROWS = xla_data.GatherDimensionNumbers(
    offset_dims=[1], collapsed_slice_dims=[0], start_index_map=[0, 1], index_vector_dim=1
).SerializeToString()

compiled("XlaBroadcastHelper", floats(2, 3, 4), floats(3), [1])
compiled("XlaConv", floats(2, 4, 7), floats(3, 2, 6), *CONVOLUTION_WINDOW, **CONVOLUTION)
compiled(
    "XlaConvV2",
    integers(2, 4, 7, dtype="int8"),
    integers(3, 2, 6, low=-99, dtype="int8"),
    *CONVOLUTION_WINDOW,
    preferred_element_type=I32,
    **CONVOLUTION,
)
compiled("XlaDot", floats(2, 3, 4), floats(5, 2, 3), **DOT)
compiled(
    "XlaDotV2",
    integers(2, 3, 4, dtype="int8"),
    integers(5, 2, 3, low=-99, dtype="int8"),
    preferred_element_type=I32,
    **DOT,
)
# The second start is too large, and is clamped.
compiled("XlaDynamicSlice", X, fed([1, 3]), [2, 2])
compiled("XlaDynamicUpdateSlice", X, floats(2, 2), fed([1, 3]))
compiled("XlaGather", X, fed([[2, 1], [0, 2]]), [1, 2], dimension_numbers=ROWS, indices_are_sorted=False)
compiled("XlaPad", X, fed(9.0), [1, -1], [0, 2], [1, 0])
compiled("XlaSort", X)
compiled("XlaKeyValueSort", X, integers(3, 4))
compiled("XlaOptimizationBarrier", [X, integers(3)])
compiled("XlaSharding", X)
compiled("XlaSetBound", fed(3), 8)
compiled("XlaReducePrecision", X, exponent_bits=5, mantissa_bits=3)
compiled("XlaRngBitGenerator", tf.random.Algorithm.PHILOX.value, fed([7, 8, 9], "uint64"), [2, 3], dtype=tf.uint32)


def addition() -> Any:
    return function(lambda a, b: a + b, F32, F32)


@cases("XlaReplicaId", Source.DEFINITION)
def replica(d: Draw, op: str) -> Any:
    """The only replica is number 0. On a CPU, this op crashes TensorFlow."""
    d.known_outputs = [np.array([3, 4], np.int32)]
    return call(op) + fed([3, 4])(d)


@cases("XlaReduce", Source.XLA)
def reduce(d: Draw, op: str) -> Any:
    return call(op, floats(2, 3, 4)(d), 0.0, dimensions_to_reduce=[0, 2], reducer=addition())


@cases("XlaVariadicReduce XlaVariadicReduceV2", Source.XLA)
def reduce_several(d: Draw, op: str) -> Any:
    reducer = function(lambda a, b, c, e: (a + c, tf.maximum(b, e)), F32, F32, F32, F32)
    starts = [tf.constant(0.0), tf.constant(float("-inf"))]
    return call(op, [X(d), X(d)], starts, dimensions_to_reduce=[1], reducer=reducer)


@cases("XlaReduceWindow", Source.XLA)
def reduce_window(d: Draw, op: str) -> Any:
    return call(op, floats(4, 5)(d), 0.0, [2, 2], [2, 1], [1, 1], [1, 2], [[1, 0], [0, 1]], computation=addition())


@cases("XlaScatter", Source.XLA)
def scatter(d: Draw, op: str) -> Any:
    numbers = xla_data.ScatterDimensionNumbers(
        update_window_dims=[1], inserted_window_dims=[0], scatter_dims_to_operand_dims=[0], index_vector_dim=1
    )
    options = {"dimension_numbers": numbers.SerializeToString(), "indices_are_sorted": False}
    return call(op, X(d), fed([[2], [0], [2]])(d), X(d), update_computation=addition(), **options)


@cases("XlaSelectAndScatter", Source.XLA)
def select_and_scatter(d: Draw, op: str) -> Any:
    functions = {"select": function(lambda a, b: a >= b, F32, F32), "scatter": addition()}
    return call(op, floats(4, 4)(d), [2, 2], [2, 1], [[0, 0], [0, 0]], floats(2, 3)(d), 0.0, **functions)


@cases("XlaVariadicSort", Source.XLA)
def sort_several(d: Draw, op: str) -> Any:
    descending = function(lambda a, b, a_value, b_value: a > b, F32, F32, I32, I32)
    return call(op, [X(d), integers(3, 4)(d)], 0, comparator=descending, is_stable=True)


@cases("XlaCallModule", Source.XLA)
def call_module(d: Draw, op: str) -> Any:
    module = """func.func public @main(%x: tensor<3x4xf32>, %y: tensor<3x4xf32>) -> tensor<3x4xf32> {
      %sine = stablehlo.sine %x : tensor<3x4xf32>
      %difference = stablehlo.subtract %sine, %y : tensor<3x4xf32>
      return %difference : tensor<3x4xf32>
    }"""
    artifact = stablehlo.serialize_portable_artifact_str(module, "1.0.0")
    return call(op, [X(d), X(d)], version=9, module=artifact, Sout=[[3, 4]], Tout=[F32], platforms=["CPU"])
