"""What a recipe draws its inputs and attributes from."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

T = TypeVar("T")
Tensor = Any

FLOATS = ["float32", "float32", "float64"]
ALL_FLOATS = [*FLOATS, "float16", "bfloat16"]
INDICES = ["int32", "int64"]
SIGNED = ["int8", "int16", *INDICES]
INTEGERS = [*SIGNED, "uint8", "uint16", "uint32", "uint64"]
COMPLEX = ["complex64", "complex128"]
REALS = [*ALL_FLOATS, *INTEGERS]
NUMBERS = [*REALS, *COMPLEX]
ANY = [*NUMBERS, "bool"]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, np.inf, -np.inf, np.nan]

op = tf.raw_ops
CHAINED: dict[str, Callable[[Draw], Any]] = {}
STANDALONE: dict[str, Callable[[Draw], Any]] = {}


def recipe(function: Callable[[Draw], Any]) -> Callable[[Draw], Any]:
    """Adds a recipe that chains are drawn from. That changes the graph of every numbered seed."""
    CHAINED[function.__name__] = function
    return function


def standalone(function: Callable[[Draw], Any]) -> Callable[[Draw], Any]:
    """Adds a recipe that is a whole graph, as it needs exact inputs, an optimiser or a reference of its own."""
    STANDALONE[function.__name__] = function
    return function


class Draw:
    """One graph's source of chance, and the values that it feeds."""

    def __init__(self, seed: int) -> None:
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.feeds: dict[Tensor, np.ndarray] = {}
        self.dynamic_share = self.pick([0, 0, 0.4, 1])
        self.previous: tuple[Tensor, list[int]] | None = None
        self.has_halves = False
        # What rewrites the graph, after TensorFlow has run it and before the product sees it.
        self.optimiser: str | None = None
        # Whether the graph has ops that do not convert. If TensorFlow rejects its inputs, the product must too.
        self.only_runs = False
        # The outputs of a graph that has no CPU kernel.
        self.known_outputs: list[np.ndarray] = []

    def pick(self, choices: Sequence[T]) -> T:
        return self.random.choice(choices)

    def flag(self, chance: float = 0.5) -> bool:
        return self.random.random() < chance

    def int(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def ints(self, count: Any, low: Any, high: Any) -> Any:
        return [self.int(low, high) for _ in range(count)]

    def real(self, low: float, high: float) -> float:
        return self.random.uniform(low, high)

    def axis(self, rank: Any) -> Any:
        return self.int(-rank, rank - 1)

    def shape(self, least_rank: Any = 0, most_rank: Any = 4, empty: bool = True) -> Any:
        """Often the previous op's shape, so that `tensor` can chain onto it."""
        if self.previous and least_rank <= len(self.previous[1]) <= most_rank and (empty or all(self.previous[1])):
            return list(self.previous[1])
        return [0 if empty and self.flag(0.04) else self.int(1, 5) for _ in range(self.int(least_rank, most_rank))]

    def broadcastable(self, shape: Any) -> Any:
        return [1 if self.flag(0.3) else size for size in shape[self.pick([0, 0, self.int(0, len(shape))]) :]]

    def feed(self, value: Any, static: bool = False) -> Tensor:
        value = np.asarray(value)
        shape = [None if not static and self.flag(self.dynamic_share) else size for size in value.shape]
        placeholder = tf.compat.v1.placeholder(tf.string if value.dtype.kind == "S" else value.dtype, shape)
        self.feeds[placeholder] = value
        return placeholder

    def maybe_fed(self, value: Any, dtype: str = "int32") -> Tensor:
        array = np.asarray(value, dtype)
        return self.feed(array, static=True) if self.flag(0.25) else tf.constant(array)

    def fed_or_constant(self, value: Any, dtype: str = "float32") -> Tensor:
        """A compiler rewrites arithmetic on constants in ways of its own."""
        array = np.asarray(value, dtype)
        return self.feed(array, static=True) if self.flag() else tf.constant(array)

    def weights(self, *shape: Any, low: float = -1, high: float = 1) -> Tensor:
        return tf.constant(self.numbers.uniform(low, high, shape), tf.float32)

    def indices(self, shape: Any, limit: Any, dtype: str | None = None, low: Any = 0) -> Tensor:
        return self.feed(self.numbers.integers(low, max(limit, low + 1), shape).astype(dtype or self.pick(INDICES)))

    def tensor(
        self, dtype: str, shape: Any, low: float = -3, high: float = 3, special: bool = False, static: bool = False
    ) -> Tensor:
        self.has_halves |= "float16" in dtype
        if self.previous and self.previous[1] == list(shape) and not static and dtype != "bool":
            previous, self.previous = tf.cast(self.previous[0], tf.float64), None
            # A coarse grid keeps one op's rounding from deciding the next one's comparisons.
            grid = tf.floor(tf.where(tf.math.is_finite(previous), previous, 0) * 8 + 0.371) / 8
            return tf.cast(tf.clip_by_value(grid, max(low, 0) if dtype[0] == "u" else low, high), dtype)
        values: Any = self.numbers.uniform(low, high, shape)
        if dtype == "bool":
            values = values > (low + high) / 2
        elif dtype in COMPLEX:
            values = values + 1j * self.numbers.uniform(low, high, shape)
        elif dtype in INTEGERS:
            values = np.round(np.abs(values) if dtype[0] == "u" else values)
        elif special and self.flag():
            values = np.where(self.numbers.random(shape) < 0.4, self.numbers.choice(SPECIAL, shape), values)
        if dtype == "bfloat16":
            return tf.cast(self.feed(np.asarray(values, np.float32), static), tf.bfloat16)
        return self.feed(np.asarray(values).astype(dtype), static)

    def any(self, dtypes: Sequence[str] = ANY, least_rank: Any = 0, most_rank: Any = 4) -> tuple[Tensor, Any]:
        shape = self.shape(least_rank, most_rank)
        return self.tensor(self.pick(dtypes), shape, -9, 9), shape


def call(name: str, *inputs: Any, **attributes: Any) -> Any:
    """A raw op, with its inputs by position."""
    from tensorflow.python.framework import op_def_registry

    names = [argument.name for argument in op_def_registry.get(name).input_arg]
    return getattr(op, name)(**dict(zip(names, inputs)), **attributes)
