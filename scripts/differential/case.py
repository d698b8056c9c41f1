"""A random graph with TensorFlow's outputs."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}

import numpy as np
import tensorflow as tf

from . import arrays, edges, fusions, hosted, maths, networks, sequences, training  # noqa: F401 (they register their recipes)
from .draw import CHAINED, STANDALONE, Draw

tf.get_logger().setLevel("ERROR")

# Without this, Grappler would answer in place of the kernels.
CONFIG = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1)
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0

WIDE_TOLERANCE, HALVES_TOLERANCE = 2e-4, 4e-2


@dataclass
class Case:
    names: list[str] = field(default_factory=list)
    graph: bytes = b""
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    outputs: dict[str, np.ndarray] = field(default_factory=dict)
    tolerance: float = WIDE_TOLERANCE
    optimiser: str | None = None
    only_runs: bool = False
    # Whether TensorFlow rejects the inputs. The outputs are then empty.
    is_rejected: bool = False

    def cut(self) -> list[str]:
        """The flags that select the computation."""
        return ["--inputs", ",".join(self.inputs), "--outputs", ",".join(self.outputs)]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.pb").write_bytes(self.graph)
        np.savez(folder / "inputs.npz", **self.inputs)  # type: ignore[arg-type]
        np.savez(folder / "outputs.npz", **self.outputs)  # type: ignore[arg-type]


def storable(value: Any) -> np.ndarray:
    """An array that needs no pickle."""
    array = np.asarray(value)
    return array.astype("S") if array.dtype == object else array


def _build(seed: str) -> Case:
    """Adds the seed's graph to the default graph, and runs it."""
    standalone, _, number = seed.rpartition(":")
    d = Draw(int(number))
    case = Case([standalone] if standalone else [d.pick(list(CHAINED)) for _ in range(d.int(1, 3))])
    for step, name in enumerate(case.names):
        with tf.name_scope(f"seed{number}_{step}_{name}"):
            tensors = tf.nest.flatten((CHAINED | STANDALONE)[name](d))
            d.has_halves |= any("float16" in x.dtype.name for x in tensors)
            tensors = [tf.cast(x, tf.float32) if x.dtype == tf.bfloat16 else x for x in tensors]
        with tf.compat.v1.Session(config=CONFIG) as session:
            try:
                values = [storable(value) for value in d.known_outputs or session.run(tensors, d.feeds)]
            except tf.errors.OpError as error:
                if not d.only_runs or "OpKernel" in error.message:
                    raise
                case.is_rejected, values = True, [np.zeros(0) for _ in tensors]
        case.outputs |= {tensor.name: value for tensor, value in zip(tensors, values)}
        chains = not d.has_halves and not tensors[0].dtype.is_complex and values[0].size < 700
        d.previous = (tensors[0], list(values[0].shape)) if chains else None
    case.inputs = {tensor.name: value for tensor, value in d.feeds.items()}
    case.tolerance = HALVES_TOLERANCE if d.has_halves else WIDE_TOLERANCE
    case.optimiser, case.only_runs = d.optimiser, d.only_runs
    case.graph = tf.compat.v1.get_default_graph().as_graph_def().SerializeToString()
    return case


def attempt(seed: str) -> Case | None:
    """The graph of `NUMBER` (a chain) or `RECIPE:NUMBER`, unless TensorFlow rejects it."""
    with tf.Graph().as_default():
        try:
            return _build(seed)
        except (tf.errors.OpError, TypeError, ValueError, LookupError):
            return None


def merged(cases: list[Case]) -> Case:
    """All the cases side by side in one graph."""
    whole = Case()
    for case in cases:
        # Encoded messages merge when they are joined.
        whole.graph += case.graph
        whole.inputs |= case.inputs
        whole.outputs |= case.outputs
    return whole
