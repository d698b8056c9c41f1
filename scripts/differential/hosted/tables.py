"""Lookup tables of every kind, filled, changed and read in one run."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from ..draw import Draw, call
from .drawing import hosted, values_of

OLD = "HashTable MutableHashTable MutableHashTableOfTensors MutableDenseHashTable"
TABLES = [f"{form % kind}" for kind in OLD.split() for form in ("%s", "%sV2", "Anonymous%s")]
# TensorFlow's kernel asks for an input that only the later versions have.
TABLES.remove("MutableDenseHashTable")
FILLS = "InitializeTable LookupTableImport LookupTableInsert LookupTableFind LookupTableSize LookupTableExport"
OPS = " ".join([*TABLES, *FILLS.split(), *(f"{op}V2" for op in FILLS.split()), "LookupTableRemoveV2"])


def _kind_for(d: Draw, op: str) -> str:
    """A type of table that the op works on."""
    if op in TABLES:
        return op
    kinds = [kind for kind in TABLES if (kind not in OLD.split()) == op.endswith("V2")]
    if "Initialize" in op:
        return d.pick([kind for kind in kinds if "Mutable" not in kind])
    if any(word in op for word in ("Insert", "Remove")):
        kinds = [kind for kind in kinds if "Mutable" in kind]
    return d.pick([kind for kind in kinds if "Dense" not in kind or not ("Export" in op or "Import" in op)])


def _declare(kind: str, key_type: str, key_shape: list[int], **options: Any) -> Any:
    if "Anonymous" not in kind:
        options["shared_name"] = tf.compat.v1.get_default_graph().unique_name("table")
    if "Dense" not in kind:
        return call(kind, key_dtype=key_type, **options)
    marks = [
        np.full(key_shape, mark, object if key_type == "string" else key_type)
        for mark in (["empty", "deleted"] if key_type == "string" else [-7, -8])
    ]
    marks = [tf.constant(mark, key_type) for mark in marks]
    return call(kind, *marks, initial_num_buckets=4, **options)


@hosted(OPS)
def lookups(d: Draw, op: str) -> Any:
    kind = _kind_for(d, op)
    version = "" if kind in OLD.split() else "V2"
    key_type, value_type = d.pick(["string", "int64"]), d.pick(["string", "int64", "float32", "int32"])
    key_shape = [2] if "Dense" in kind and d.flag(0.3) else []
    value_shape = [2] if "Tensors" in kind or ("Dense" in kind and d.flag()) else []
    shapes = {"value_shape": value_shape} if "Tensors" in kind or "Dense" in kind else {}
    table = _declare(kind, key_type, key_shape, value_dtype=value_type, **shapes)

    def entries(count: int) -> list[Any]:
        return [values_of(d, key_type, [count, *key_shape]), values_of(d, value_type, [count, *value_shape])]

    fill = "LookupTableImport" if "Import" in op else "LookupTableInsert" if "Mutable" in kind else "InitializeTable"
    steps = [(fill + version, entries(d.int(1, 3)))]
    if "Mutable" in kind:
        steps += [(f"LookupTableInsert{version}", entries(4))]
        steps += [("LookupTableRemoveV2", entries(2)[:1])] * bool(version)
    done: list[Any] = []
    for name, inputs in steps:
        with tf.control_dependencies(done):
            done = [call(name, table, *inputs)]
    wanted, default = values_of(d, key_type, [5, *key_shape]), values_of(d, value_type, value_shape)
    with tf.control_dependencies(done):
        outputs = [call(f"LookupTableFind{version}", table, wanted, default), call(f"LookupTableSize{version}", table)]
        if "Export" in op:
            # The order of the entries is not defined, so each wanted key is found among them.
            keys, values = call(op, table, Tkeys=key_type, Tvalues=value_type)
            outputs.append(tf.gather(values, tf.where(tf.equal(wanted[:, None], keys))[:, 1]))
    return outputs
