"""A converted module in memory."""

from . import _native
from ._arrays import Array, copies_of
from .options import FilePath
from .reports import Quantization


class Module:
    """A StableHLO module, which `Model.convert` makes. Its weights are still in the model's files."""

    def __init__(self, native: _native.Module) -> None:
        self._native = native

    def to_text(self) -> str:
        """The module as MLIR text."""
        return self._native.to_text()

    def to_bytecode(self, version: str | None = None) -> bytes:
        """A portable artifact of a version such as `"1.0.0"`; by default the oldest that can express the module."""
        return self._native.to_bytecode(version)

    def save(self, path: FilePath) -> None:
        """Writes a `.mlir` or `.mlirbc` file, whole or not at all. `Model.export` can verify, and streams."""
        self._native.save(path)

    @property
    def first_state(self) -> dict[str, Array]:
        """With `explicit_state`, what the first call takes for each argument keyed `state/NAME`."""
        return copies_of(self._native.first_state())

    @property
    def quantization(self) -> list[Quantization]:
        """With `quantize`, what it saved and cost for each signature."""
        return [Quantization._of(fields) for fields in self._native.quantization()]

    @property
    def notes(self) -> list[str]:
        """Where the module departs from the model. They were also given as warnings."""
        return self._native.notes()

    def __repr__(self) -> str:
        return f"<tfinspect.Module from {str(self._native.source)!r}>"
