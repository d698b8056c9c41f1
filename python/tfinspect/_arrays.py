"""NumPy's arrays as the native module's tensors, and back."""

import functools
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import Tensor
from .errors import _usage

Array: TypeAlias = NDArray[Any]

# The types of `ml_dtypes` whose bytes are not those of a tensor.
_NARROW_INTEGERS = {"int2", "int4", "uint2", "uint4"}
# The keyword arguments that may hold arrays.
_FEEDS = {"feed", "expect", "recordings", "calibrate", "samples"}


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy takes longer over this than a small model does over a call."""
    return dtype.name


@functools.cache
def _type_string(name: str) -> str:
    return np.dtype(name).newbyteorder("<").str


def _as_array(value: ArrayLike, wanted: str) -> Array:
    """A list has no type of its own, so it takes the kind that the input has."""
    if wanted == "string":
        return np.asarray(value, dtype=object)
    array = np.asarray(value)
    if array.dtype.kind in "SU":
        # NumPy's own strings would lose the NUL bytes at their ends, which a serialized Example may have.
        return np.asarray(value, dtype=object)
    if array.dtype.kind in "iu" and "float" in wanted:
        return array.astype(np.float64)
    return array.astype(np.int64) if array.size == 0 and "int" in wanted else array


def _encoded(key: str, item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return item
    raise _usage(
        f"{key!r} holds a {type(item).__name__} where a str or bytes is expected", "give numbers a numeric dtype"
    )


def to_tensor(key: str, value: ArrayLike, wanted: str = "") -> Tensor:
    """`wanted` is the dtype of the input, if that is known."""
    # A subclass may have its own `tobytes`: that of a masked array writes a fill value.
    array = np.asarray(value) if isinstance(value, np.ndarray) else _as_array(value, wanted)
    if array.dtype.kind in "OSUT":
        return Tensor.of_strings(array.shape, [_encoded(key, item) for item in array.ravel().tolist()])
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    elif _name_of(array.dtype) in _NARROW_INTEGERS:
        array = array.astype(np.int8)
    return Tensor.of_numbers(_name_of(array.dtype), array.shape, array.tobytes())


class _Memory:
    """Lends a tensor's bytes to NumPy, whose array then keeps this alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        is_read_only = True
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(tensor.shape),
            "typestr": _type_string(tensor.dtype),
            "data": (tensor.address, is_read_only),
        }


def view_of(tensor: Tensor) -> Array:
    """Numbers are not copied, and cannot be changed. Strings are `bytes` in an array of objects, as in TensorFlow."""
    if tensor.dtype == "string":
        return np.array(tensor.strings(), dtype=object).reshape(tensor.shape)
    return np.asarray(_Memory(tensor))


def copies_of(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    return {key: view_of(tensor).copy() for key, tensor in tensors.items()}


def _with_tensors(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: to_tensor(key, array) for key, array in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_with_tensors, value))
    return value


def native_options(options: Mapping[str, object], **more: object) -> dict[str, object]:
    """Keyword arguments as the native module reads them, with tensors for arrays and a dict for any other mapping."""
    plain = {name: dict(value) if isinstance(value, Mapping) else value for name, value in {**options, **more}.items()}
    return {name: _with_tensors(value) if name in _FEEDS else value for name, value in plain.items()}
