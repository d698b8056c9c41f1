"""Times single ops on the fast engine beside the reference engine, and loops that write a list at two lengths.

    pip install tensorflow
    python benches/kernels.py [--bin target/release]

The exit status is 1 if ten times the steps of a loop take over fifteen times as long.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from speed import in_turn, own_calls, whole_process

ROWS, COLUMNS = 256, 32_000
STEPS = 10_000
MOST_GROWTH = 15
ROUNDS = 3

MATRIX = tf.TensorSpec((ROWS, COLUMNS))
OPS: dict[str, tuple[Callable[..., Any], list[tf.TensorSpec]]] = {
    "argmax": (lambda x: tf.argmax(x, axis=1), [MATRIX]),
    "top 10": (lambda x: tf.math.top_k(x, 10).indices, [MATRIX]),
    "sort": (tf.sort, [MATRIX]),
    "gather": (lambda x, at: tf.gather(x, at % COLUMNS, batch_dims=1), [MATRIX, tf.TensorSpec(MATRIX.shape, tf.int32)]),
    "float64": (lambda x: tf.reduce_sum(x * x + 0.5 * x, axis=1), [tf.TensorSpec(MATRIX.shape, tf.float64)]),
    "int64": (lambda x: tf.maximum(x * 31 + 7, x), [tf.TensorSpec(MATRIX.shape, tf.int64)]),
    "transposed convolution": (
        lambda x, filters: tf.nn.conv2d_transpose(x, filters, (1, 128, 128, 64), strides=2),
        [tf.TensorSpec((1, 64, 64, 128)), tf.TensorSpec((4, 4, 64, 128))],
    ),
}


def growing_list(x: Any) -> Any:
    rows = tf.TensorArray(tf.float32, size=0, dynamic_size=True, element_shape=(256,))
    steps = tf.shape(x)[0]
    return tf.while_loop(lambda at, _: at < steps, lambda at, rows: (at + 1, rows.write(at, x[at])), (0, rows))[
        1
    ].stack()


def list_in_a_branch(x: Any) -> Any:
    def step(at: Any, rows: Any) -> tuple[Any, Any]:
        return at + 1, tf.cond(x[at, 0] > 0, lambda: rows.write(at, x[at]), lambda: rows)

    steps = tf.shape(x)[0]
    rows = tf.TensorArray(tf.float32, size=steps, element_shape=(256,))
    return tf.while_loop(lambda at, _: at < steps, step, (0, rows))[1].stack()


def saved(function: Callable[..., Any], specs: list[tf.TensorSpec], folder: Path) -> Path:
    named = [tf.TensorSpec(spec.shape, spec.dtype, name=f"x{position}") for position, spec in enumerate(specs)]
    root = tf.Module()
    root.serve = tf.function(lambda *inputs: function(*inputs), input_signature=named, autograph=False)
    tf.saved_model.save(root, str(folder), signatures=root.serve)
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    programs = parser.parse_args().bin

    is_short = False
    with tempfile.TemporaryDirectory() as scratch:
        for name, (function, specs) in OPS.items():
            model = saved(function, specs, Path(scratch, name))
            fast = in_turn({name: own_calls(programs, 5, model, "--random")}, ROUNDS)[name]
            reference = own_calls(programs, 1, model, "--random", "--engine", "reference")()
            print(f"{name:24} {fast:8.1f} ms   reference engine {reference:8.1f} ms", flush=True)
        for loop in (growing_list, list_in_a_branch):
            run = [
                programs / "tfinspect",
                "run",
                saved(loop, [tf.TensorSpec((None, 256))], Path(scratch, loop.__name__)),
            ]
            timers = {
                str(steps): whole_process(*run, "--random", "--shape", f"x0={steps},256")
                for steps in (STEPS, 10 * STEPS)
            }
            short, long = in_turn(timers, ROUNDS).values()
            print(f"{loop.__name__:24} {STEPS} steps {short:.0f} ms   {10 * STEPS} steps {long:.0f} ms", flush=True)
            is_short |= long > MOST_GROWTH * short
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
