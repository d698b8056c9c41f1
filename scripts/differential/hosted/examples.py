"""tf.Examples and SequenceExamples, some of which do not fit their schema."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format

from ..draw import INDICES, Draw, call
from .drawing import array_of, fed, hosted, word

KINDS = ["float32", "int64", "string"]
# How often a record gets a feature wrong.
FAULT = 0.01


@dataclass
class Feature:
    key: str
    dtype: str
    shape: Any = None  # Of a dense feature.
    default: Any = None


def _values(d: Draw, dtype: str, count: int) -> list[Any]:
    makers = {"float32": lambda: d.real(-9, 9), "int64": lambda: d.pick([0, -1, 300, 2**62]), "string": lambda: word(d)}
    return [makers[dtype]() for _ in range(count)]


def _list(d: Draw, feature: Feature) -> Any:
    sizes = [None] if feature.shape is None else feature.shape
    count = int(np.prod([d.int(0, 3) if size is None else size for size in sizes])) + d.flag(FAULT)
    dtype = d.pick(KINDS) if d.flag(FAULT) else feature.dtype
    field = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}[dtype]
    return {} if d.flag(3 * FAULT) else {field: {"value": _values(d, dtype, count)}}


def _map(d: Draw, features: list[Feature]) -> dict[str, Any]:
    """A feature that must be there seldom is not."""

    def is_left_out(feature: Feature) -> bool:
        return d.flag(FAULT if feature.shape is not None and not feature.default.size else 0.3)

    return {feature.key: _list(d, feature) for feature in features if not is_left_out(feature)}


def _schema(d: Draw, prefix: str, has_ragged: bool, has_padded: bool) -> tuple[list[Feature], ...]:
    """The sparse, the dense and the ragged features."""
    sparse, dense, ragged = (
        [Feature(f"{prefix}{kind}{index}", d.pick(KINDS)) for index in range(d.int(least, most))]
        for kind, least, most in [("s", 0, 2), ("d", 1, 2), ("r", 0, 2 * has_ragged)]
    )
    for feature in dense:
        is_padded = has_padded and d.flag(0.3)
        feature.shape = [None] * is_padded + d.ints(d.int(0, 2), 1, 2)
        shape = [] if is_padded else d.pick([[0], feature.shape])
        values = _values(d, feature.dtype, int(np.prod(shape)))
        feature.default = np.array(values, object if feature.dtype == "string" else feature.dtype).reshape(shape)
    return sparse, dense, ragged


def _keys(features: list[Feature]) -> list[str]:
    return [feature.key for feature in features]


def _key_vectors(*groups: list[Feature]) -> list[Any]:
    return [tf.constant(_keys(features), tf.string) for features in groups]


def _types(features: list[Feature]) -> list[Any]:
    return [tf.as_dtype(feature.dtype) for feature in features]


def _defaults(dense: list[Feature]) -> list[Any]:
    return [tf.constant(feature.default, feature.dtype) for feature in dense]


def _split_types(d: Draw, ragged: list[Feature]) -> list[Any]:
    return [tf.as_dtype(d.pick(INDICES)) for _ in ragged]


@hosted("ParseExample ParseExampleV2 ParseSingleExample")
def parsing(d: Draw, op: str) -> Any:
    is_single = op == "ParseSingleExample" or (op.endswith("V2") and d.flag(0.3))
    sparse, dense, ragged = _schema(d, "", op.endswith("V2"), True)

    def record() -> bytes:
        return tf.train.Example(features={"feature": _map(d, sparse + dense + ragged)}).SerializeToString(
            deterministic=True
        )

    records = fed(d, array_of([] if is_single else [d.int(0, 4)], record))
    common = {"sparse_types": _types(sparse), "dense_shapes": [feature.shape for feature in dense]}
    no_names = tf.constant([], tf.string)
    if op == "ParseExample":
        return call(op, records, no_names, _keys(sparse), _keys(dense), _defaults(dense), **common)
    if op == "ParseSingleExample":
        keys = {"sparse_keys": _keys(sparse), "dense_keys": _keys(dense)}
        return call(op, records, _defaults(dense), num_sparse=len(sparse), **keys, **common)
    common |= {"ragged_value_types": _types(ragged), "ragged_split_types": _split_types(d, ragged)}
    keys_and_defaults = [*_key_vectors(sparse, dense, ragged), _defaults(dense)]
    return call(op, records, no_names, *keys_and_defaults, num_sparse=len(sparse), **common)


@hosted("ParseSequenceExample ParseSequenceExampleV2 ParseSingleSequenceExample")
def parsing_sequences(d: Draw, op: str) -> Any:
    is_single = "Single" in op or (op.endswith("V2") and d.flag(0.3))
    context, lists = (_schema(d, prefix, op.endswith("V2"), False) for prefix in ("context_", "list_"))
    optional = [feature.key for feature in lists[1] if d.flag()]

    def record() -> bytes:
        present = [feature for feature in sum(lists, []) if not d.flag(0.3 if feature.key in optional else 0.05)]
        steps = {feature.key: {"feature": [_list(d, feature) for _ in range(d.int(0, 3))]} for feature in present}
        message = tf.train.SequenceExample(
            context={"feature": _map(d, sum(context, []))}, feature_lists={"feature_list": steps}
        )
        return message.SerializeToString(deterministic=True)

    records = fed(d, array_of([] if is_single else [d.int(1, 3)], record))
    options: dict[str, Any] = {"feature_list_dense_types": _types(lists[1])}
    for prefix, (sparse, dense, _) in [("context", context), ("feature_list", lists)]:
        options |= {f"{prefix}_sparse_types": _types(sparse), f"{prefix}_dense_shapes": [own.shape for own in dense]}
    key_lists = [_keys(features) for features in [*context[:2], *lists[:2]]]
    defaults, no_names = _defaults(context[1]), tf.constant([], tf.string)
    if "Single" in op:
        return call(op, records, tf.constant(optional, tf.string), *key_lists, defaults, "", **options)
    options |= {
        "Ncontext_sparse": len(context[0]),
        "Nfeature_list_sparse": len(lists[0]),
        "Nfeature_list_dense": len(lists[1]),
    }
    if op == "ParseSequenceExample":
        names = ["context_sparse_keys", "context_dense_keys", "feature_list_sparse_keys", "feature_list_dense_keys"]
        options |= dict(zip(names, key_lists), Ncontext_dense=len(context[1]))
        return call(op, records, no_names, defaults, feature_list_dense_missing_assumed_empty=optional, **options)
    for prefix, ragged in [("context", context[2]), ("feature_list", lists[2])]:
        options |= {
            f"{prefix}_ragged_value_types": _types(ragged),
            f"{prefix}_ragged_split_types": _split_types(d, ragged),
        }
    flags = tf.constant([feature.key in optional for feature in lists[1]])
    outputs = call(op, records, no_names, *_key_vectors(*context, *lists), flags, defaults, **options)
    # For one record, TensorFlow leaves the splits over the batch unset.
    unset = ["context_ragged_row_splits", "feature_list_ragged_outer_splits"] * is_single
    return [tensors for name, tensors in outputs._asdict().items() if name not in unset]


@hosted("DecodeJSONExample")
def parsing_json(d: Draw, op: str) -> Any:
    """The order of the features in the result is not defined, so it is parsed."""
    features = [Feature(dtype, dtype) for dtype in KINDS]
    message = tf.train.Example(features={"feature": _map(d, features)})
    text = json_format.MessageToJson(message, preserving_proto_field_name=d.flag(), sort_keys=True)
    parsed = tf.io.parse_example(call(op, fed(d, [text])), {dtype: tf.io.VarLenFeature(dtype) for dtype in KINDS})
    return [parsed[dtype].values for dtype in KINDS]
