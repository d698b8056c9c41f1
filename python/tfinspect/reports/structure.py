"""What a computation is made of, and what it costs."""

from dataclasses import dataclass

from .._native import escaped
from ._record import Record
from .signatures import TensorType


@dataclass(frozen=True, kw_only=True, repr=False)
class Layer(Record):
    """A layer, a node that is in none, an input or an output."""

    name: str
    """Without the scopes that all layers are in."""
    scope: str
    """The whole name of its scope or its node."""
    kind: str
    """Its class, if Keras has saved that; else its principal ops, or `block`, `input`, `output` and the like."""
    outputs: list[TensorType]
    """The tensors that others take from it."""
    parameters: int
    """Of the weights that it is the first to use."""
    flops: int | None
    """`None` if they are not known."""
    fed_by: list[str]
    """The names of the layers that feed it."""
    obstacles: int
    """How many of its nodes stand in the way of conversion."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Layers(Record):
    """The layers of one computation, in the order in which they run. `print` shows them as a table."""

    layers: list[Layer]
    parameters: int
    flops: int | None
    """Of one call, in which a multiply-add counts as two."""
    inputs: dict[str, tuple[int, ...]]
    """The shapes that the FLOPs are for."""
    notes: list[str]

    def __str__(self) -> str:
        def figure(count: int | None) -> str:
            return "?" if count is None else f"{count:,}"

        rows = [["layer", "kind", "output", "parameters", "FLOPs"]]
        for layer in self.layers:
            outputs = ", ".join(map(str, layer.outputs))
            rows.append(
                [escaped(layer.name), escaped(layer.kind), outputs, figure(layer.parameters), figure(layer.flops)]
            )
        rows.append(["total", "", "", figure(self.parameters), figure(self.flops)])
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join(
            "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<<>>", widths)) for row in rows
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class OpCount(Record):
    """How often one op type occurs."""

    op: str
    count: int
    convertible: bool
    """Whether the type has a lowering. A node may still be refused for its attributes."""
    runs: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class Node(Record):
    """A TensorFlow node or a StableHLO op."""

    name: str
    op: str
    inputs: list[str]
    """A name that starts with `^` is only waited for."""
    calls: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Function(Record):
    """A function, or the top-level graph, which has no name."""

    name: str
    nodes: list[Node]


@dataclass(frozen=True, kw_only=True, repr=False)
class CostShare(Record):
    """The cost of one op type or name scope."""

    name: str
    ops: int
    flops: int
    parameter_bytes: int
    """Of the weights that these ops are the first to use."""
    peak_activation_bytes: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Cost(Record):
    """The arithmetic and memory that one call takes."""

    inputs: dict[str, tuple[int, ...]]
    """The shapes that the figures are for."""
    flops: int
    """A multiply-add counts as two."""
    parameter_bytes: int
    peak_activation_bytes: int
    """Without fusion or reuse in place."""
    peak_node: str | None
    by_op: list[CostShare]
    by_scope: list[CostShare]
    notes: list[str]
