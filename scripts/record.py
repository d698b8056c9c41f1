"""Records what TensorFlow computes for a SavedModel's signature, for tfinspect and tfconvert to check against.

    python record.py MODEL OUT [--feed in.npz] [--intermediates]

It writes OUT/inputs.npz, OUT/outputs.npz and, if asked, OUT/intermediates.npz. Inputs that are not fed are random.
"""

from __future__ import annotations

import argparse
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
            if (dtype.is_floating or dtype.is_integer or dtype.is_complex or dtype.is_bool) and not SCRATCH.match(
                argument.name
            ):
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


def save(path: Path, arrays: dict[str, Any]) -> None:
    plain = {key: np.asarray(value) for key, value in arrays.items()}
    np.savez(path, **{key: a.astype(np.float32) if a.dtype.kind == "V" else a for key, a in plain.items()})  # type: ignore[arg-type]
    print(f"wrote {len(arrays)} arrays to {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    parser.add_argument("--signature", default="serving_default")
    parser.add_argument("--tags", default="serve")
    parser.add_argument("--feed", type=Path, help="an .npz of inputs, by key")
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
    inputs = dict(np.load(options.feed)) if options.feed else {}
    for key, spec in sorted(signature.inputs.items()):
        shape, dtype = [options.size if d.size < 0 else d.size for d in spec.tensor_shape.dim], tf.as_dtype(spec.dtype)
        values = random.uniform(-1, 1, shape) if dtype.is_floating else random.integers(0, 2, shape)
        inputs.setdefault(key, np.asarray(values).astype(dtype.as_numpy_dtype))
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
