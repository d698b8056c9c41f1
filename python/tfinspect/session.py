"""A computation that is prepared once, and then called often."""

from collections.abc import Mapping
from os import PathLike

from numpy.typing import ArrayLike

from . import _native
from ._arrays import Array, copies_of, to_tensor
from .errors import _usage
from .reports import TensorType


class Session:
    """One computation of a model, to be called any number of times, from any number of threads.

    `Model.session` makes one. The first call with inputs of a new shape plans the computation for that shape, and
    later calls only compute.
    """

    def __init__(self, native: _native.Session) -> None:
        self._native = native
        self.inputs: dict[str, TensorType] = _types(native.inputs())
        """What a call takes, by key."""
        self.outputs: dict[str, TensorType] = _types(native.outputs())
        """What it gives."""

    def run(self, feed: Mapping[str, ArrayLike] | ArrayLike | None = None, /) -> dict[str, Array]:
        """Computes the outputs from arrays by key or, if there is only one input, from its array.

        A float may stand for any float, and an integer for any integer type that holds it. Strings are `str` or
        `bytes`, and come back as `bytes`. An input with a default may be left out.
        """
        return copies_of(self._native.run(self._tensors(feed)))

    __call__ = run

    def _tensors(self, feed: Mapping[str, ArrayLike] | ArrayLike | None) -> dict[str, _native.Tensor]:
        if feed is None:
            return {}
        if not isinstance(feed, Mapping):
            if isinstance(feed, str | PathLike) and all(own.dtype != "string" for own in self.inputs.values()):
                raise _usage("a call takes arrays, and no file", "give numpy.load(path), or use Model.evaluate(path)")
            if len(self.inputs) != 1:
                raise _usage(f"there are {len(self.inputs)} inputs", f"give a dict with the keys {list(self.inputs)}")
            feed = dict.fromkeys(self.inputs, feed)
        return {key: to_tensor(key, value, self._dtype_of(key)) for key, value in feed.items()}

    def _dtype_of(self, key: str) -> str:
        """A tensor's name may be written without its `:0`."""
        known = self.inputs.get(key) or self.inputs.get(f"{key}:0")
        return known.dtype if known else ""

    def variables(self) -> dict[str, Array]:
        """The present values of the variables that calls change. Empty without `keep_variables`."""
        return copies_of(self._native.variables())

    def reset_variables(self) -> None:
        """Gives the variables the values that they had before the first call."""
        self._native.reset_variables()

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{key!r}: {ty}" for key, ty in side.items()) for side in (self.inputs, self.outputs)
        )
        return f"<tfinspect.Session ({inputs}) -> ({outputs})>"


def _types(specs: Mapping[str, tuple[str, object]]) -> dict[str, TensorType]:
    return {key: TensorType._of({"dtype": dtype, "shape": shape}) for key, (dtype, shape) in specs.items()}
