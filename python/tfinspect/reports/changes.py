"""How two models differ."""

from dataclasses import dataclass, field

from .._native import Comparison as NativeComparison
from ._record import Record


@dataclass(frozen=True, kw_only=True, repr=False)
class Change(Record):
    """One changed weight, or one edit. The figures are for a tensor whose shape stayed."""

    category: str
    """`signatures`, `graph`, `weights`, `assets`, `tables` or `outputs`."""
    kind: str
    """`added`, `removed`, `renamed`, `reshaped`, `retyped`, `changed`, `replaced` or `rewired`."""
    name: str
    detail: str
    breaking: bool
    """Whether a call that worked, or an output that it gave, is lost."""
    failed: bool
    """Whether the policy counts it as a failure."""
    cause: str | None
    """What it may have in common with other changes."""
    key: str | None
    """A weight's checkpoint key."""
    signatures: list[str]
    places: list[str]
    """Each place in the graph at which this same edit was made."""
    elements: int | None
    differing: int | None
    largest_change: float | None
    relative_change: float | None
    cosine: float | None
    new_nans: int | None
    new_infinities: int | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Percentiles(Record):
    """Of the examples' errors."""

    p50: float
    p99: float
    max: float


@dataclass(frozen=True, kw_only=True, repr=False)
class WorstExample(Record):
    """An example on which the two models are far apart."""

    example: int
    """Counted from 0."""
    error: float
    place: str
    """Its file, and its line or record."""


@dataclass(frozen=True, kw_only=True, repr=False)
class OutputAgreement(Record):
    """How one output compares over the samples."""

    signature: str
    key: str
    examples: int
    differing_examples: int
    top1_agreement: float
    """The share with the same argmax; for strings and integers, the same values."""
    has_classes: bool
    """False for one number an example, whose argmax always agrees."""
    error: Percentiles
    worst: list[WorstExample]


@dataclass(frozen=True, kw_only=True, repr=False)
class Divergence(Record):
    """The first tensor on which two runs disagree."""

    a: str
    """Its name in the older model."""
    b: str
    detail: str
    signature: str
    example: int | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Diff(Record):
    """How two models differ. It is true if anything changed; `failed` says whether the policy minds."""

    a: str
    """The path of the older model."""
    b: str
    compared: list[str]
    """The categories that were looked at."""
    changed: list[str]
    """Those of them with a change."""
    breaking: bool
    failed: bool
    changes: list[Change]
    """The gravest first."""
    ignored: int
    """How many changes the policy's patterns left out."""
    outputs: list[OutputAgreement]
    """If both were run over samples."""
    not_run: list[str]
    """The signatures whose outputs were to be compared, and could not be."""
    divergence: Divergence | None
    notes: list[str]
    _native: NativeComparison = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.changes)

    @property
    def verdict(self) -> str:
        """One line, such as `2 changes in graph, weights`."""
        return self._native.verdict()

    def to_markdown(self) -> str:
        """The report for a pull request."""
        return self._native.to_markdown()

    def to_html(self) -> str:
        """One self-contained page, with the graph and a chart of change per layer."""
        return self._native.to_html()
