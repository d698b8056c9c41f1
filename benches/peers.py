"""The same jobs done with other programs, one process for each, to compare against.

    pip install tensorflow onnx onnxruntime
    pip install --no-deps tf2onnx openvino

    python peers.py convert MODEL INPUTS.npz OUT [--route xla|mlir]
    python peers.py run MODEL INPUTS.npz [--engine NAME] [--repeat N] [--out OUTPUTS.npz]
    python peers.py diff A B

MODEL, A and B are SavedModel folders; `convert` and `run` use the serving_default signature.
INPUTS.npz is keyed by input name. The xla route sorts a module's arguments and results by
name; the mlir route names them in tf_saved_model.index_path attributes.
Each subcommand imports only what it needs, so that timing the process is fair to it.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

SIGNATURE = "serving_default"
Arrays = Mapping[str, np.ndarray]
# A model with its inputs, ready to be run again and again.
Call = Callable[[], Arrays]


def read_inputs(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return {key: arrays[key] for key in sorted(arrays)}


def report(outputs: Arrays, out: Path | None) -> None:
    for key, value in outputs.items():
        print(key, value.dtype, list(value.shape), value.ravel()[:4])
    if out:
        np.savez(out, allow_pickle=False, **outputs)


def through_xla(model: Path, feed: Arrays) -> bytes:
    """Freeze the variables, then ask the XLA bridge for its IR. Handles loops and jax2tf."""
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    loaded = tf.saved_model.load(str(model))
    frozen = convert_variables_to_constants_v2(
        loaded.signatures[SIGNATURE], lower_control_flow=False, aggressive_inlining=True
    )
    compiled = tf.function(
        lambda *values: frozen(**dict(zip(feed, values, strict=True))), jit_compile=True, autograph=False
    )
    return compiled.experimental_get_compiler_ir(*map(tf.constant, feed.values()))(stage="stablehlo_serialized")


def through_mlir(model: Path, feed: Arrays) -> bytes:
    """Use the wheel's private converter. It can leave tf ops in the module and still succeed."""
    import tensorflow  # noqa: F401 (loads the shared libraries that the converter links to)
    from tensorflow.compiler.mlir.tensorflow_to_stablehlo.python import pywrap_tensorflow_to_stablehlo as converter

    # Shapes go by position, and the order is undocumented: TensorFlow 2.21 uses descending names.
    shapes = ":".join(",".join(map(str, feed[key].shape)) for key in sorted(feed, reverse=True))
    return converter.savedmodel_to_stablehlo(input_path=str(model), input_arg_shapes_str=shapes)


ROUTES = {"xla": through_xla, "mlir": through_mlir}


def best_route(model: Path) -> str:
    """Prefer the MLIR route, which takes a fraction of the time and memory of the XLA route.

    It fails on recurrent layers (tensor lists), and leaves the shapes inside a polymorphic
    jax2tf module unresolved.
    """
    graph = (model / "saved_model.pb").read_bytes()
    return "xla" if b"TensorList" in graph or b"XlaCallModule" in graph else "mlir"


def convert(model: Path, inputs: Path, out: Path, route: str | None = None) -> None:
    """Write StableHLO bytecode with the weights inside, for the shapes of the given inputs."""
    out.write_bytes(ROUTES[route or best_route(model)](model, read_inputs(inputs)))


def tensorflow_call(model: Path, feed: Arrays, jit: bool = False) -> Call:
    import tensorflow as tf

    loaded = tf.saved_model.load(str(model))

    def signature(**given: Any) -> Any:
        return loaded.signatures[SIGNATURE](**given)

    function = tf.function(signature, jit_compile=True, autograph=False) if jit else signature
    tensors = {key: tf.constant(value) for key, value in feed.items()}
    return lambda: {key: np.asarray(value) for key, value in sorted(function(**tensors).items())}


def openvino_call(model: Path, feed: Arrays) -> Call:
    """With static shapes, and in float32: left to itself, OpenVINO takes bfloat16 where the processor has it."""
    import openvino

    core = openvino.Core()
    graph = core.read_model(str(model))
    graph.reshape({key: list(value.shape) for key, value in feed.items()})
    compiled = core.compile_model(graph, "CPU", {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"})
    request = compiled.create_infer_request()
    return lambda: {
        name: value for port, value in request.infer(dict(feed), share_inputs=True).items() for name in port.names
    }


def as_onnx(model: Path) -> Path:
    """The model as tf2onnx converts it, which is kept beside it. ONNX lacks Erfc, so that becomes 1 + Erf(-x)."""
    path = model.with_name("peer.onnx")
    if path.exists():
        return path
    import onnx

    raw = path.with_suffix(".partial")
    flags = ["--saved-model", str(model), "--output", str(raw), "--opset", "18"]
    subprocess.run([sys.executable, "-m", "tf2onnx.convert", *flags], check=True, capture_output=True)
    converted, nodes = onnx.load(raw, format="protobuf"), []
    for node in converted.graph.node:
        if node.op_type != "Erfc":
            nodes.append(node)
            continue
        negated, erf, one = (f"{node.name}/{part}" for part in ("negated", "erf", "one"))
        nodes += [
            onnx.helper.make_node("Neg", node.input, [negated]),
            onnx.helper.make_node("Erf", [negated], [erf]),
            onnx.helper.make_node("Constant", [], [one], value_float=1.0),
            onnx.helper.make_node("Add", [erf, one], node.output),
        ]
    converted.graph.ClearField("node")
    converted.graph.node.extend(nodes)
    onnx.save(converted, path)
    raw.unlink()
    return path


def onnxruntime_call(model: Path, feed: Arrays) -> Call:
    """`model` may also be an ONNX file."""
    import onnxruntime

    path = model if model.is_file() else as_onnx(model)
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    keys = [output.name for output in session.get_outputs()]
    return lambda: dict(zip(keys, session.run(keys, dict(feed)), strict=True))


ENGINES: dict[str, Callable[[Path, Arrays], Call]] = {
    "tensorflow": tensorflow_call,
    "xla": partial(tensorflow_call, jit=True),
    "openvino": openvino_call,
    "onnxruntime": onnxruntime_call,
}


def run(model: Path, inputs: Path, engine: str, repeat: int, out: Path | None) -> None:
    """Load and run. With --repeat, the last line is the median call in milliseconds."""
    call = ENGINES[engine](model, read_inputs(inputs))
    report(call(), out)
    if repeat:
        call()  # The second call still fills caches.
        times = []
        for _ in range(repeat):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        print(f"{statistics.median(times) * 1000:.3f}")


def signatures(model: Path) -> dict[str, str]:
    """Map each input and output of each signature to its type."""
    import tensorflow as tf
    from tensorflow.python.saved_model.loader_impl import parse_saved_model

    return {
        f"{','.join(graph.meta_info_def.tags)} {name} {side} {key}": (
            f"{tf.as_dtype(info.dtype).name}{tf.TensorShape(info.tensor_shape)}"
        )
        for graph in parse_saved_model(str(model)).meta_graphs
        for name, signature in graph.signature_def.items()
        if not name.startswith("__")
        for side, tensors in (("input", signature.inputs), ("output", signature.outputs))
        for key, info in tensors.items()
    }


def variables(reader: Any) -> dict[str, str]:
    """Map each checkpoint key to its type."""
    dtypes = reader.get_variable_to_dtype_map()
    return {
        key: f"{dtypes[key].name}{shape}"
        for key, shape in reader.get_variable_to_shape_map().items()
        if key != "_CHECKPOINTABLE_OBJECT_GRAPH"
    }


def type_changes(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            yield f"{key}: {old.get(key, 'absent')} -> {new.get(key, 'absent')}"


def weight_changes(a: Path, b: Path) -> Iterator[str]:
    import tensorflow as tf

    readers = [tf.train.load_checkpoint(str(model / "variables" / "variables")) for model in (a, b)]
    old, new = map(variables, readers)
    yield from type_changes(old, new)
    for key, _ in sorted(old.items() & new.items()):
        x, y = (np.asarray(reader.get_tensor(key)) for reader in readers)
        if np.array_equal(x, y) or (x.dtype.kind in "fc" and np.array_equal(x, y, equal_nan=True)):
            continue
        yield f"{key}: max abs change {np.abs(x - y).max():.3g}" if x.dtype.kind in "fc" else f"{key}: changed"


def diff(a: Path, b: Path) -> None:
    """Compare signatures and checkpoint values, but not graphs. Exits with 1 if they differ."""
    changes = [*type_changes(signatures(a), signatures(b)), *weight_changes(a, b)]
    print(*changes, f"{len(changes)} differences", sep="\n")
    sys.exit(bool(changes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)

    def command(action: Any, *paths: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(action.__name__, help=action.__doc__)
        sub.set_defaults(action=action)
        for name in paths:
            sub.add_argument(name, type=Path)
        return sub

    command(convert, "model", "inputs", "out").add_argument("--route", choices=ROUTES, help="default: the best")
    sub = command(run, "model", "inputs")
    sub.add_argument("--engine", choices=ENGINES, default="tensorflow")
    sub.add_argument("--repeat", type=int, default=0, metavar="N")
    sub.add_argument("--out", type=Path)
    command(diff, "a", "b")

    options = vars(parser.parse_args())
    options.pop("action")(**options)


if __name__ == "__main__":
    main()
