"""Builds a recipe's graph, and gets its outputs from TensorFlow."""

from __future__ import annotations

import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from scripts.differential.case import CONFIG, Case, storable
from scripts.differential.draw import Draw, Tensor

from .recipe import STAND_IN, Recipe, Source


class CaseDraw(Draw):
    """Inputs of static shapes, seeded by the case's name so that a new case changes no other."""

    def __init__(self, name: str, attempt: int) -> None:
        super().__init__(zlib.crc32(name.encode()) + attempt)

    def feed(self, value: Any, static: bool = True) -> Tensor:
        # Otherwise the placeholder would take over the control inputs of the op that reads it, and feeding drops them.
        with tf.control_dependencies(None):
            return super().feed(value, static=True)


def record(name: str, recipe: Recipe) -> Case:
    """All the case's nodes are under `name`, and its outputs are the nodes `result_N`."""
    for attempt in range(recipe.redraws):
        with suppress(tf.errors.OpError, ValueError):
            return _record(name, recipe, CaseDraw(name, attempt))
    return _record(name, recipe, CaseDraw(name, recipe.redraws))


def _record(name: str, recipe: Recipe, d: Draw) -> Case:
    with tf.Graph().as_default() as graph:
        _allow_if_retired(recipe.op)
        with tf.name_scope(name):
            tensors = tf.nest.flatten(recipe.build(d, recipe.op))
            results = [tf.identity(_storable(x), name=f"result_{index}") for index, x in enumerate(tensors)]
    values = [storable(value) for value in _expected(recipe.source, d, graph, results)]
    _require_evidence(recipe.source, values)
    definition = graph.as_graph_def()
    # A retired op lowered the version, and the cases of a family share one.
    definition.versions.producer = tf.version.GRAPH_DEF_VERSION
    _replace_stand_in(definition, f"{name}/{STAND_IN}", recipe.op, values[0].dtype)
    needed = tf.compat.v1.graph_util.extract_sub_graph(definition, [result.op.name for result in results]).node
    needed_names = {node.name for node in needed}
    return Case(
        graph=definition.SerializeToString(deterministic=True),
        inputs={tensor.name: value for tensor, value in d.feeds.items() if tensor.op.name in needed_names},
        outputs={tensor.name: value for tensor, value in zip(results, values, strict=True)},
    )


def _allow_if_retired(op: str) -> None:
    """TensorFlow still runs a retired op in a graph that says it is old enough."""
    definition = op_def_registry.get(op)
    if definition and definition.HasField("deprecation"):
        tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": definition.deprecation.version - 1}))


def _replace_stand_in(definition: Any, name: str, op: str, result_type: Any) -> None:
    for node in definition.node:
        if node.name == name:
            node.op = op
        if node.input == [name]:
            node.attr["T"].type = tf.as_dtype(result_type).as_datatype_enum


def _storable(x: Tensor) -> Tensor:
    """NumPy has no quantized types, so they are stored as their integers."""
    return tf.bitcast(x, tf.as_dtype(x.dtype.name.removeprefix("q"))) if x.dtype.is_quantized else x


def _expected(source: Source, d: Draw, graph: Any, results: list[Tensor]) -> Any:
    if source is Source.DEFINITION:
        return d.known_outputs
    # `jit_compile` loses an imported graph's functions. The ops that take one have a kernel that compiles the node.
    if source is Source.XLA and not graph.as_graph_def().library.function:

        @tf.function(jit_compile=True, autograph=False)
        def compiled(*values: Tensor) -> Any:
            inputs = {tensor.name: value for tensor, value in zip(d.feeds, values)}
            return tf.import_graph_def(graph.as_graph_def(), inputs, [result.name for result in results])

        return compiled(*map(tf.constant, d.feeds.values()))
    with tf.compat.v1.Session(graph=graph, config=CONFIG) as session:
        # Some kernels write to their inputs.
        return session.run(results, {tensor: value.copy() for tensor, value in d.feeds.items()})


def _require_evidence(source: Source, values: list[np.ndarray]) -> None:
    if not values:
        raise ValueError("the case has no outputs")
    for index, value in enumerate(values):
        if not np.any(np.char.str_len(value) > 1 if value.dtype.kind == "S" else value[np.isfinite(value)]):
            raise ValueError(f"output {index} has no finite element but 0, so a wrong rule could give it")
        if source is Source.PROPERTY and not (value.dtype == bool and value.all()):
            raise ValueError(f"property {index} does not hold for TensorFlow's own draws")
