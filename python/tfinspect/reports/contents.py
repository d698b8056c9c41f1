"""What a model holds: weights, tables, modules, and a summary of it all."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._arrays import Array
from ._record import Record
from .signatures import Signature


@dataclass(frozen=True, kw_only=True, repr=False)
class Variable(Record):
    """One weight. Its statistics are those of the finite elements, if they were asked for."""

    name: str
    """What its author called it."""
    key: str
    """The checkpoint key; for a constant, its node."""
    constant: bool
    """Whether it is in the graph, and not in a checkpoint."""
    dtype: str
    shape: tuple[int, ...]
    elements: int
    bytes: int
    trainable: bool | None
    """`None` if the model does not say."""
    optimizer_slot: bool
    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    zeros: int | None
    nans: int | None
    infinities: int | None
    histogram: list[int]
    """Counts in ten equal bins from `min` to `max`."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Table(Record):
    """One lookup table."""

    name: str
    key_dtype: str
    value_dtype: str
    size: int | None
    """`None` if it cannot be loaded."""
    mutable: bool
    """Whether a call may change it."""
    error: str | None
    """Why it cannot be loaded."""


class TableEntries(NamedTuple):
    """A table's keys, and a value or a row for each. Strings are `bytes`."""

    keys: Array
    values: Array

    def to_dict(self) -> dict[Any, Any]:
        """The table as Python's own values. A key with several parts is a tuple."""
        keys = self.keys.tolist() if self.keys.ndim == 1 else map(tuple, self.keys.tolist())
        return dict(zip(keys, self.values.tolist()))


@dataclass(frozen=True, kw_only=True, repr=False)
class EmbeddedModule(Record):
    """The module of one `XlaCallModule` node."""

    data: bytes = field(repr=False)
    """The module, byte for byte."""
    node: str
    function: str | None
    """The one that the node is in; `None` at the top level."""
    version: int
    """Of the op's calling convention."""
    stablehlo_version: str | None
    """`None` for text, or for what is older than portable artifacts."""
    platforms: list[str]
    disabled_checks: list[str]
    bytes: int
    inputs: list[str]
    """The types that `@main` takes."""
    outputs: list[str]
    ops: dict[str, int]
    custom_calls: dict[str, int]
    error: str | None
    """Why it could not be read."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Asset(Record):
    """A file beside the graph and the weights."""

    path: str
    bytes: int
    hash: str
    """The 128-bit XXH3 of its content."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Total(Record):
    """The size of some weights together."""

    tensors: int
    parameters: int
    bytes: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Conversion(Record):
    """Whether a signature converts with the default options, splits, or only runs."""

    converts: bool
    reason: str | None
    """Why not."""
    splits: bool
    runs: bool

    def __bool__(self) -> bool:
        return self.converts


@dataclass(frozen=True, kw_only=True, repr=False)
class Summary(Record):
    """A model at a glance."""

    kind: str
    """`saved_model`, `meta_graph`, `graph_def`, `tf_dialect`, `checkpoint` or `stablehlo`."""
    tensorflow_version: str | None
    producer: int | None
    """The GraphDef version of the program that wrote it."""
    tag_sets: list[list[str]]
    """Of every MetaGraph."""
    tags: list[str]
    """Of the one that the rest describes."""
    signatures: dict[str, Signature]
    callable_from_python: list[str]
    """Without signatures: the attributes that can be called after loading."""
    conversion: dict[str, Conversion]
    """For at most the first 32 signatures."""
    nodes: int
    functions: int
    variables: Total
    """Without the optimizer's."""
    optimizer_slots: Total
    constants: Total
    """Those large enough to be weights."""
    assets: list[Asset]
    fingerprint: str | None
    modules: dict[str, int]
    """How many embedded modules there are of each StableHLO version."""
    weights_error: str | None
    """Why the weights could not be counted. Their totals are then zero."""
