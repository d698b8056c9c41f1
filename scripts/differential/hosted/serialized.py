"""Dense, sparse and ragged tensors inside strings and variants."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ..draw import INDICES, Draw, call
from .drawing import hosted, row_splits, sparse_matrix, values_of

DTYPES = ["string", "float32", "int64", "int16", "bool", "float16"]


@hosted("SerializeTensor ParseTensor")
def dense_in_strings(d: Draw, op: str) -> Any:
    tensor = values_of(d, d.pick(DTYPES), d.shape(0, 3))
    serialized = call("SerializeTensor", tensor)
    return serialized if op == "SerializeTensor" else call(op, serialized, out_type=tensor.dtype)


@hosted("SerializeSparse SerializeManySparse DeserializeSparse DeserializeManySparse")
def sparse_in_strings(d: Draw, op: str) -> Any:
    dtype = d.pick(DTYPES[:3])
    if op.startswith("Serialize"):
        return call(op, *sparse_matrix(d, dtype, d.int(1, 4)))
    form = tf.variant if op == "DeserializeSparse" and d.flag() else tf.string
    if d.flag():
        serialized = call("SerializeManySparse", *sparse_matrix(d, dtype, d.int(1, 4)), out_type=form)
    else:
        parts = [call("SerializeSparse", *sparse_matrix(d, dtype, d.int(1, 4)), out_type=form) for _ in range(2)]
        serialized = tf.stack(parts) if op == "DeserializeManySparse" or d.flag() else parts[0]
    return call(op, serialized, dtype=dtype)


@hosted("RaggedTensorToVariant RaggedTensorFromVariant")
def ragged_in_variants(d: Draw, op: str) -> Any:
    splits_type, splits, count = d.pick(INDICES), [], d.int(1, 4)
    for _ in range(d.int(1, 3)):
        own = row_splits(d, count)
        splits.append(d.feed(own.astype(splits_type), static=True))
        count = own[-1]
    row = d.ints(d.int(0, 1), 1, 2)
    values, is_batched = values_of(d, d.pick(DTYPES[:3]), [count, *row]), d.flag()
    encoded = call("RaggedTensorToVariant", splits, values, batched_input=is_batched)
    inner_rank = len(splits) - is_batched
    if d.flag():
        encoded = tf.stack([encoded, encoded])
    ranks = {"input_ragged_rank": d.pick([inner_rank, -1]), "output_ragged_rank": inner_rank + len(encoded.shape)}
    new_splits, new_values = call(
        "RaggedTensorFromVariant", encoded, **ranks, Tvalues=values.dtype, Tsplits=splits_type
    )
    return new_splits, tf.ensure_shape(new_values, [None, *row])
