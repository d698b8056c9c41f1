"""Strings to draw, and the register of the recipes that use them."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ..draw import STANDALONE, Draw, Tensor

Build = Callable[[Draw, str], Any]

# By op type.
HOSTED: dict[str, Build] = {}

TEXT = [
    *"aabbcAZ019 \t\n,._-|\"'\\",
    "  ",
    "é",
    "ß",
    "İ",
    "Σ",
    "σ",
    "日本",
    "🙂",
    "\u0301",
    "\u00a0",
    "\v",
    "\0",
    "\x1f",
]
PIECES = [piece.encode() for piece in TEXT]
BROKEN = [b"\xff", b"\xc3", b"\xe6\x97", b"\x80", b"\xf0\x9f", b"\xc0\xaf"]


def hosted(ops: str) -> Callable[[Build], Build]:
    def add(build: Build) -> Build:
        def draw(d: Draw) -> Any:
            d.only_runs = True
            return closed(build(d, d.pick(ops.split())))

        HOSTED.update(dict.fromkeys(ops.split(), build))
        STANDALONE[build.__name__] = draw
        return build

    return add


def closed(outputs: Any) -> list[Tensor]:
    """Ends each string with a mark, since NumPy would drop a NUL at its end."""
    return [tf.strings.join([x, "$"]) if x.dtype == tf.string else x for x in tf.nest.flatten(outputs)]


def fed(d: Draw, values: Any) -> Tensor:
    """Any bytes. They are fed as base64, for the same reason."""
    array = np.array(values, object)
    encoded = [base64.urlsafe_b64encode(tf.compat.as_bytes(value)) for value in array.flat]
    return tf.io.decode_base64(d.feed(np.array(encoded, "S").reshape(array.shape), static=True))


def word(d: Draw, most: int = 6, broken: bool = False) -> bytes:
    pieces = PIECES + BROKEN if broken else PIECES
    return b"".join(d.pick(pieces) for _ in range(d.int(0, most)))


def array_of(shape: Any, make: Callable[[], Any]) -> np.ndarray:
    array = np.empty(shape, object)
    for index in np.ndindex(*shape):
        array[index] = make()
    return array


def words(d: Draw, shape: Any, most: int = 6, broken: bool = False) -> Tensor:
    return fed(d, array_of(shape, lambda: word(d, most, broken)))


def values_of(d: Draw, dtype: str, shape: Any) -> Tensor:
    """Few enough that they repeat."""
    if dtype == "string":
        return fed(d, array_of(shape, lambda: d.pick(["a", "b", "", "é", "ab", "b\0"])))
    return d.feed(d.numbers.integers(-2, 4, shape).astype(dtype), static=True)


def row_splits(d: Draw, rows: int, most: int = 3) -> np.ndarray:
    return np.cumsum([0, *d.ints(rows, 0, most)], dtype=np.int64)


def sparse_matrix(d: Draw, dtype: str, rows: int) -> list[Tensor]:
    indices = np.array([[row, column] for row in range(rows) for column in range(3) if d.flag()], np.int64)
    shape = d.feed(np.array([rows, 3], np.int64), static=True)
    return [d.feed(indices.reshape(-1, 2), static=True), values_of(d, dtype, [len(indices)]), shape]
