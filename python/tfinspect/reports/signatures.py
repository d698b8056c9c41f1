"""What a model takes and gives."""

from dataclasses import dataclass
from typing import Any

from ._record import Record


@dataclass(frozen=True, kw_only=True, repr=False)
class TensorType(Record):
    """The type of a tensor, as far as it is known before a run."""

    dtype: str
    """TensorFlow's name for it, such as `float32` or `string`."""
    shape: tuple[int | None, ...] | None
    """`None` for an unknown rank; a dynamic size is `None`."""

    def __str__(self) -> str:
        if self.shape is None:
            return self.dtype
        return f"{self.dtype}[{', '.join('?' if size is None else str(size) for size in self.shape)}]"


@dataclass(frozen=True, kw_only=True, repr=False)
class Feature(Record):
    """What is read from a tf.Example."""

    dtype: str
    shape: tuple[int | None, ...]
    """Of one example's values."""
    kind: str
    """`fixed`, `variable` or `ragged`."""
    required: bool
    """Whether an example without it is rejected."""
    default: Any
    """What an example without it gets, unless that is over 64 values."""


@dataclass(frozen=True, kw_only=True, repr=False)
class TensorSpec(TensorType):
    """An input or an output."""

    tensor: str | None
    """Its name in the graph; `None` for a composite value."""
    components: list[str]
    """The tensors that a composite value is made of."""
    encoding: str | None
    """For a composite value: `sparse`, `ragged` or `composite`."""
    default: Any
    """What an input is if it is not fed: nested lists or, for a large value, a text with its shape and hash."""
    features: dict[str, Feature]
    """For an input that is parsed as a tf.Example."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Signature(Record):
    """A named computation."""

    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    method: str
    """Such as `tensorflow/serving/predict`; may be empty."""


@dataclass(frozen=True, kw_only=True, repr=False)
class MetaGraph(Record):
    """One set of tags, and its signatures."""

    tags: list[str]
    signatures: dict[str, Signature]
