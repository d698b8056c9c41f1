"""How a conversion ended: what was verified, and what quantizing cost."""

from dataclasses import dataclass

from .._native import escaped
from ._record import Record
from .runs import Comparison, GradientCheck


@dataclass(frozen=True, kw_only=True, repr=False)
class OutputLoss(Record):
    """How far one output of a quantized module is from that of the float model."""

    key: str
    error: float | None
    """Relative, over all the samples; `None` if there was no number to compare."""
    top1_agreement: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class LayerLoss(Record):
    """What became of one layer."""

    name: str
    kind: str
    """`product`, `convolution` or `lookup`."""
    weights: str | None
    elements: int
    mode: str | None
    """`None` if it was skipped."""
    remark: str | None
    input_range: tuple[float, ...] | None
    """What its input is clipped to, if that is fixed."""
    weight_error: float
    error: float | None
    """Of its output, when its input is the float model's."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Quantization(Record):
    """What quantizing one signature saved and cost."""

    signature: str | None
    mode: str
    float_bytes: int
    quantized_bytes: int
    examples: int
    """How many the loss was measured on."""
    is_on_calibration: bool
    """Whether those are the ones that the ranges came from. Others may lose more."""
    outputs: list[OutputLoss]
    layers: list[LayerLoss]
    """Those that lose most come first."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Trial(Record):
    """One run of a written module."""

    inputs: str
    """Where they came from, in words."""
    recorded: str | None
    """Where the expected outputs came from; `None` if this tool's own IR stood in for the framework."""
    comparisons: list[Comparison]
    uncompared: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Evidence(Record):
    """The runs of one signature."""

    name: str
    verdict: str
    has_recorded_outputs: bool
    """Without those, only the passes and the writer were checked."""
    trials: list[Trial]
    remarks: list[str]
    gradient_check: GradientCheck | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Verification(Record):
    """What running a written module showed. It is true if the verdict is `verified`; `print` says what was compared."""

    verdict: str
    """`verified`, `nothing_to_show`, `inconclusive` or `refuted`: the worst among the signatures."""
    lines: list[str]
    evidence: list[Evidence]

    def __bool__(self) -> bool:
        return self.verdict == "verified"

    def __str__(self) -> str:
        return "\n".join(map(escaped, self.lines))


@dataclass(frozen=True, kw_only=True, repr=False)
class Export(Record):
    """How `Model.export` ended."""

    written: bool
    verification: Verification | None
    quantization: list[Quantization]
    notes: list[str]
