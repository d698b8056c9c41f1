"""What a run gave, and how that compares with what was expected."""

from dataclasses import dataclass, field

from .._arrays import Array
from ._record import Record


@dataclass(frozen=True, kw_only=True, repr=False)
class OutputSample(Record):
    """The type and the start of an output."""

    key: str
    dtype: str
    shape: tuple[int, ...]
    first_values: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class WorstElement(Record):
    """The element that is furthest outside the tolerance, or nearest to leaving it."""

    index: tuple[int, ...]
    got: str
    expected: str


@dataclass(frozen=True, kw_only=True, repr=False)
class RelativeError(Record):
    """What a quantized module's output is held to, as a whole."""

    error: float
    most: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Record):
    """One output against its expected value. It is true if they match."""

    key: str
    matches: bool
    rtol: float
    atol: float
    shape: tuple[int, ...]
    expected_shape: tuple[int, ...]
    elements: int
    differing: int
    worst: WorstElement | None
    vacuous: str | None
    """`empty` or `all_nan`, if the two match without showing anything."""
    relative: RelativeError | None

    def __bool__(self) -> bool:
        return self.matches


@dataclass(frozen=True, kw_only=True, repr=False)
class NodeInput(Record):
    """What a node was computed from."""

    tensor: str
    matches: bool | None
    """`None` if it was not recorded."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Mismatch(Comparison):
    """The first node whose value differs from the recorded one."""

    op: str
    max_abs_error: float | None
    inputs: list[NodeInput]


@dataclass(frozen=True, kw_only=True, repr=False)
class Bisection(Record):
    """How the inner tensors compare with recorded ones."""

    agreeing: int
    """Before the first that does not, or in all."""
    compared: int
    first_mismatch: Mismatch | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Slope(Record):
    """One gradient along one direction."""

    key: str
    outcome: str
    """`agrees`, `agrees_beside_kink`, `zero`, `undecided` or `differs`."""
    by_gradient: float
    by_differences: float
    error: float


@dataclass(frozen=True, kw_only=True, repr=False)
class GradientCheck(Record):
    """How gradients compare with central differences."""

    slopes: list[Slope]
    """The worst first."""
    first_fault: str | None
    """The first node whose gradient is not its derivative."""
    taken_as_plain: list[str]
    """The nodes whose gradient departs from their derivative on purpose, which is not checked."""


@dataclass(frozen=True, kw_only=True, repr=False)
class NodeTime(Record):
    """The time that one node took."""

    node: str
    kernel: str
    calls: int
    ms: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Run(Record):
    """One run. It is true if nothing differs from what was expected or recorded, which may be nothing."""

    matches: bool
    outputs: list[OutputSample]
    comparisons: list[Comparison]
    """One for each output that has an expected value."""
    bisection: Bisection | None
    gradient_check: GradientCheck | None
    median_ms: float | None
    profile: list[NodeTime]
    """The slowest first."""
    values: dict[str, Array] = field(repr=False, compare=False)
    """The whole outputs and taps."""

    def __bool__(self) -> bool:
        return self.matches


@dataclass(frozen=True, kw_only=True, repr=False)
class SamplesRun(Record):
    """A run over many examples."""

    examples: int
    seconds: float
    outputs: list[OutputSample]
    """Those of the first batch."""


@dataclass(frozen=True, kw_only=True, repr=False)
class TensorStats(Record):
    """The values that one tensor took."""

    tensor: str
    elements: int
    non_finite: int
    min: float | None
    max: float | None
    histogram: list[int]
    """Counts in equal bins from `min` to `max`."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Calibration(Record):
    """The ranges of a graph's inner tensors."""

    runs: int
    stats: list[TensorStats]
    """In the order of computation."""
