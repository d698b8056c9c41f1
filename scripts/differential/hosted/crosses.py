"""Crosses of dense, sparse and ragged columns."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from ..draw import INDICES, Draw, call
from .drawing import fed, hosted, row_splits, sparse_matrix, values_of

KINDS = ["string", "int64"]


@hosted("SparseCross SparseCrossV2 SparseCrossHashed RaggedCross")
def crossing(d: Draw, op: str) -> Any:
    rows, is_hashed, is_strong = d.int(1, 3), d.flag(), d.flag()
    sparse = [sparse_matrix(d, d.pick(KINDS), rows) for _ in range(d.int(1, 2))]
    # TensorFlow takes a dense integer for an address when it hashes it strongly.
    dense_kinds = KINDS[:1] if op == "SparseCrossHashed" and is_strong else KINDS
    dense = [values_of(d, d.pick(dense_kinds), [rows, d.int(1, 2)]) for _ in range(d.int(0, 2))]
    columns = [*map(list, zip(*sparse)), dense]
    buckets = d.pick([0, 7, 1000])
    options = {"hashed_output": is_hashed, "num_buckets": buckets, "hash_key": d.pick([0, 956888297470])}
    result_type = tf.int64 if is_hashed else tf.string
    if op == "SparseCross":
        has_integers = any(values.dtype == tf.int64 for values in [*columns[1], *dense])
        internal_type = tf.int64 if is_hashed or has_integers else tf.string
        return call(op, *columns, **options, out_type=result_type, internal_type=internal_type)
    if op == "SparseCrossV2":
        return call(op, *columns, fed(d, d.pick(["", "-"])))
    if op == "SparseCrossHashed":
        return call(op, *columns, np.int64(buckets), is_strong, np.int64(d.ints(2, -9, 999)))
    splits_type = d.pick(INDICES)
    splits = [row_splits(d, rows).astype(splits_type) for _ in range(d.int(1, 2))]
    ragged = [[values_of(d, d.pick(KINDS), [own[-1]]) for own in splits], [d.feed(own) for own in splits]]
    order = list("R" * len(splits) + "S" * len(sparse) + "D" * len(dense))
    d.random.shuffle(order)
    types = {"out_values_type": result_type, "out_row_splits_type": splits_type}
    return call(op, *ragged, *columns, input_order="".join(order), **options, **types)
