"""Whether a model is whole, and what it can do beyond computing."""

from dataclasses import dataclass

from ._record import Record


@dataclass(frozen=True, kw_only=True, repr=False)
class Check(Record):
    """What was checked. It is true if there is no problem."""

    valid: bool
    problems: list[str]
    functions: int
    ops: int
    tensors: int
    modules: int
    fingerprint_checked: bool

    def __bool__(self) -> bool:
        return self.valid


@dataclass(frozen=True, kw_only=True, repr=False)
class Finding(Record):
    """An op that is not known to be pure, or Python in Keras's metadata."""

    op: str
    """In Keras's metadata: `Lambda`, `NamedPython` or `KerasMetadata`."""
    effect: str
    """What it can do, such as `reads_files` or `python`."""
    node: str
    detail: str | None
    function: str | None
    module_function: str | None
    tags: list[str]
    on_load: bool
    """Whether loading the model runs it."""
    signatures: list[str]
    """Those that reach it."""
    callable: bool
    """Whether a function that Python can call on the loaded object reaches it."""
    allowed: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Record):
    """What an audit found. It is true if every finding is allowed."""

    passes: bool
    findings: list[Finding]
    not_examined: list[str]
    """In words."""
    unread_files: list[str]

    def __bool__(self) -> bool:
        return self.passes
