"""Records what TensorFlow computes for a SavedModel's signature, for tfinspect and tfconvert to check against.

    python record.py MODEL OUT [--feed in.npz] [--intermediates]

It writes OUT/inputs.npz, OUT/outputs.npz and, if asked, OUT/intermediates.npz. Numbers that are not fed are random.
NumPy drops a NUL at the end of a string, and a tf.Example may have one. So the feed may be JSON, as such outputs are.
"""

from __future__ import annotations

import argparse
import base64
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.saved_model.loader_impl import get_asset_tensors, get_init_op, parse_saved_model

CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
# Weights, ops that compute nothing, and outputs that hold scratch data.
UNRECORDED = {"Const", "ReadVariableOp", "VariableV2", "Placeholder", "Identity", "IdentityN", "TensorArrayV3"}
# The names of tensors leave out the name that TensorFlow gives every call.
WRAPPER = r"(^|(?<=/))(Stateful)?PartitionedCall"
SCRATCH = re.compile(r"reserve_space|flow")


def outputs_of(node: Any) -> Iterator[tuple[int, str, int]]:
    """The port, the name inside a function, and the type of each output that is worth recording."""
    definition, port = op_def_registry.get(node.op), 0
    for argument in definition.output_arg if definition and node.op not in UNRECORDED | CALLS else []:
        attr = {attr.name: attr.default_value for attr in definition.attr} | dict(node.attr)
        count = attr[argument.number_attr].i if argument.number_attr else 1
        one = attr[argument.type_attr].type if argument.type_attr else argument.type
        for index, number in enumerate(
            attr[argument.type_list_attr].list.type if argument.type_list_attr else [one] * count
        ):
            dtype = tf.as_dtype(number)
            is_plain = dtype.is_numeric or dtype.is_bool or dtype == tf.string
            if is_plain and not dtype.is_quantized and not SCRATCH.match(argument.name):
                yield port, f"{node.name}:{argument.name}:{index}", number
            port += 1


def expose(call: Any, library: Any, prefix: str) -> list[tuple[str, int, int]]:
    """Makes `call` return every tensor inside its function. Gives each one's name, port and type."""
    function = library.function.add()
    function.CopyFrom(next(f for f in library.function if f.signature.name == call.attr["f"].func.name))
    function.signature.name = call.attr["f"].func.name = f"{function.signature.name}_{len(library.function)}"
    if "_output_shapes" in call.attr:
        del call.attr["_output_shapes"]
    exposed = []
    for node in function.node_def:
        inner = [(f"{prefix}{node.name}:{port}", source, number) for port, source, number in outputs_of(node)]
        if node.op in CALLS:
            nested = expose(node, library, prefix + re.sub(WRAPPER + "/$", "", node.name + "/"))
            inner = [(name, f"{node.name}:output:{port}", number) for name, port, number in nested]
        for name, source, number in inner:
            port = len(function.signature.output_arg)
            function.ret[function.signature.output_arg.add(name=f"recorded_{port}", type=number).name] = source
            call.attr["Tout"].list.type.append(number)
            exposed.append((name, port, number))
    return exposed


def intermediates(graph: Any, inputs: list[str], outputs: list[str]) -> dict[str, str]:
    """The tensor to fetch for each name that tfinspect uses, between the inputs and the outputs."""
    nodes, found = {node.name: node for node in graph.node}, []
    seen, pending = {name.split(":")[0] for name in inputs}, list(outputs)
    while pending:
        node = nodes[pending.pop().lstrip("^").split(":")[0]]
        if node.name not in seen:
            seen.add(node.name)
            pending += node.input
            own = [(f"{node.name}:{port}", port, number) for port, _, number in outputs_of(node)]
            if node.op in CALLS:
                own = expose(node, graph.library, re.sub(WRAPPER + r"[_\d]*/$", "", node.name + "/"))
            found += [(name, f"{node.name}:{port}") for name, port, _ in own]
    uses = Counter(name for name, _ in found)
    return {name: tensor for name, tensor in found if uses[name] == 1}


def load(path: Path) -> dict[str, Any]:
    if path.suffix != ".json":
        return dict(np.load(path))
    fed = json.loads(path.read_bytes(), object_hook=lambda own: base64.b64decode(own["b64"]) if "b64" in own else own)
    return {key: np.array(value, object) for key, value in fed.items()}


def save(path: Path, arrays: dict[str, Any]) -> None:
    plain = {key: np.asarray(value, object if isinstance(value, bytes) else None) for key, value in arrays.items()}
    if any(string.endswith(b"\0") for array in plain.values() if array.dtype == object for string in array.flat):
        path, lists = path.with_suffix(".json"), {key: array.tolist() for key, array in plain.items()}
        path.write_text(json.dumps(lists, default=lambda string: {"b64": base64.b64encode(string).decode()}) + "\n")
    else:
        stored = {"V": "float32", "O": "S"}
        np.savez(path, **{key: a.astype(stored.get(a.dtype.kind, a.dtype)) for key, a in plain.items()})  # type: ignore[arg-type]
    print(f"wrote {len(arrays)} arrays to {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    parser.add_argument("--signature", default="serving_default")
    parser.add_argument("--tags", default="serve")
    parser.add_argument("--feed", type=Path, help="an .npz or .json of inputs, by key")
    parser.add_argument("--size", type=int, default=2, help="of a random input's dynamic dimensions")
    parser.add_argument(
        "--intermediates", action="store_true", help="also record each tensor outside loops and branches"
    )
    options = parser.parse_args()

    graphs = {frozenset(graph.meta_info_def.tags): graph for graph in parse_saved_model(options.model).meta_graphs}
    meta = graphs.get(frozenset(options.tags.split(",")))
    if meta is None or options.signature not in meta.signature_def:
        raise SystemExit("no such tags and signature: `tfinspect signatures MODEL` lists them")
    signature, random = meta.signature_def[options.signature], np.random.default_rng(0)
    inputs = load(options.feed) if options.feed else {}
    for key, spec in sorted(signature.inputs.items()):
        shape, dtype = [options.size if d.size < 0 else d.size for d in spec.tensor_shape.dim], tf.as_dtype(spec.dtype)
        values = random.uniform(-1, 1, shape) if dtype.is_floating else random.integers(0, 2, shape)
        if dtype != tf.string:
            inputs[key] = np.asarray(inputs.get(key, values)).astype(dtype.as_numpy_dtype)
        elif key in inputs:
            inputs[key] = np.vectorize(tf.compat.as_bytes, [object])(inputs[key])
        else:
            raise SystemExit(f"the input `{key}` has strings: give it with --feed")
    feed = {signature.inputs[key].name: value for key, value in inputs.items()}
    outputs = {key: spec.name for key, spec in signature.outputs.items()}
    inner = intermediates(meta.graph_def, list(feed), list(outputs.values())) if options.intermediates else {}

    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        saver = tf.compat.v1.train.import_meta_graph(meta, clear_devices=True)
        checkpoint, init = Path(options.model, "variables", "variables"), get_init_op(meta)

        def first_call(fetches: dict[str, str]) -> Any:
            if checkpoint.with_suffix(".index").exists():
                (saver or tf.compat.v1.train.Saver(saver_def=meta.saver_def)).restore(session, str(checkpoint))
            if init is not None:
                session.run(graph.as_graph_element(init.name), get_asset_tensors(options.model, meta))
            return session.run(fetches, feed)

        def fetchable(names: list[str]) -> dict[str, Any]:
            """A tensor inside TensorFlow 1's loops and branches fails the run, so those are sifted out."""
            try:
                return dict(first_call({name: inner[name] for name in names}))
            except (ValueError, tf.errors.InvalidArgumentError):
                half = len(names) // 2
                return fetchable(names[:half]) | fetchable(names[half:]) if half else {}

        options.out.mkdir(parents=True, exist_ok=True)
        save(options.out / "inputs.npz", inputs)
        save(options.out / "outputs.npz", first_call(outputs))
        if options.intermediates:
            save(options.out / "intermediates.npz", fetchable(list(inner)))


if __name__ == "__main__":
    main()
