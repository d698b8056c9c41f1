"""What recipes are written with.

Most are one line: `single("Sub", floats(2, 3), floats(3))`. An input made by a function of this module is fed, so that
the engines compute the op and no constant is folded in its place. A plain number, list or array is a constant.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import function as v1_function
from tensorflow.python.framework import op_def_library, op_def_registry

from scripts.differential.draw import Draw, Tensor

Input = Callable[[Draw], Tensor]
Build = Callable[[Draw, str], Any]

# A node of this name takes the case's op type when the graph is saved, for a type that TensorFlow cannot make.
STAND_IN = "stand_in"


class Source(Enum):
    """Where a case's expected outputs come from."""

    KERNEL = "kernel"  # TensorFlow runs the op's CPU kernel.
    XLA = "xla"  # TensorFlow compiles the op with XLA.
    DEFINITION = "definition"  # TensorFlow cannot run the op, so the recipe sets `Draw.known_outputs`.
    PROPERTY = "property"  # The op draws at random, so the outputs say whether the draws fit the distribution.


@dataclass
class Recipe:
    op: str
    build: Build
    source: Source
    variant: str  # Tells apart the cases of one op.
    redraws: int = 0  # For a recipe that draws its attributes: how often it may draw what TensorFlow rejects.


RECIPES: list[Recipe] = []


def cases(ops: str, source: Source = Source.KERNEL, variant: str = "", redraws: int = 0) -> Callable[[Build], Build]:
    """Adds a case for each of these op types. The function gets the type, builds a graph and gives its outputs."""

    def add(build: Build) -> Build:
        RECIPES.extend(Recipe(op, build, source, variant, redraws) for op in ops.split())
        return build

    return add


def single(
    ops: str,
    *inputs: Any,
    source: Source = Source.KERNEL,
    variant: str = "",
    first_outputs: int | None = None,
    **attributes: Any,
) -> None:
    """Adds a case of one node for each of these op types. `first_outputs` leaves out scratch outputs."""

    @cases(ops, source, variant)
    def build(d: Draw, op: str) -> Any:
        return tf.nest.flatten(node(op, *inputs, **attributes)(d))[:first_outputs]


def call(op: str, *inputs: Any, **attributes: Any) -> Any:
    """Exactly this op, with its inputs by position. Unlike `tf.raw_ops`, this also makes internal and XLA ops."""
    definition = op_def_registry.get(op)
    inferred = {name for arg in definition.input_arg for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
    # `None` asks for an attribute's default.
    arguments = {attr.name: None for attr in definition.attr if attr.name not in inferred} | attributes
    arguments |= zip([arg.name for arg in definition.input_arg], inputs, strict=True)
    return op_def_library.apply_op(op, name=op.lstrip("_"), **arguments)


def node(op: str, *inputs: Any, **attributes: Any) -> Input:
    """An input that another op computes."""
    return lambda d: call(op, *(_drawn(d, value) for value in inputs), **attributes)


def _drawn(d: Draw, value: Any) -> Any:
    if isinstance(value, list):
        return [_drawn(d, item) for item in value]
    return value(d) if callable(value) else value


def floats(*shape: int, low: float = -2, high: float = 2, dtype: str = "float32") -> Input:
    return lambda d: d.tensor(dtype, shape, low, high)


def positives(*shape: int) -> Input:
    return floats(*shape, low=0.5, high=3)


def complexes(*shape: int) -> Input:
    return floats(*shape, dtype="complex64")


def integers(*shape: int, low: int = -9, high: int = 9, dtype: str = "int32") -> Input:
    return lambda d: d.tensor(dtype, shape, low, high)


def fed(values: Any, dtype: str | None = None) -> Input:
    """Exactly these values; unless told otherwise, as `float32`, `int32` or `bool`."""
    array = np.asarray(values)
    return lambda d: d.feed(array.astype(dtype or {"f": "float32", "i": "int32", "b": "bool"}[array.dtype.kind]))


def int64(values: Any) -> np.ndarray:
    return np.asarray(values, np.int64)


def function(body: Callable[..., Any], *dtypes: Any) -> Any:
    """A function for an op's attribute. It is named after the case, since a family's cases share a library."""
    name = tf.compat.v1.get_default_graph().unique_name("function").replace("/", "_").replace(".", "_")
    return v1_function.Defun(*dtypes, func_name=name)(body)


def after(*steps: Any) -> Any:
    """A context whose ops run after these."""
    return tf.control_dependencies(steps)


def answered_by(d: Draw, tensors: Sequence[Tensor]) -> None:
    """Takes the expected outputs from other TensorFlow ops, which spell out the definition of the case's op."""
    with tf.compat.v1.Session() as session:
        d.known_outputs = session.run(list(tensors), d.feeds)
