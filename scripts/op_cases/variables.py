"""Variables of both generations, set from an input within the run that reads them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from scripts.differential.draw import Tensor

from .recipe import call


@dataclass
class Variable:
    handle: Tensor
    dtype: Any
    ready: Any  # The assignment of its first value.


def variable(first: Tensor, is_resource: bool, reference_op: str = "VariableV2") -> Variable:
    name = tf.compat.v1.get_default_graph().unique_name("variable")
    handle = call(
        "VarHandleOp" if is_resource else reference_op, shape=first.shape, dtype=first.dtype, shared_name=name
    )
    ready = call("AssignVariableOp" if is_resource else "Assign", handle, first)
    return Variable(handle, first.dtype, ready)


def read(v: Variable) -> Tensor:
    if v.handle.dtype == tf.resource:
        return call("ReadVariableOp", v.handle, dtype=v.dtype)
    return call("DeepCopy", v.handle)
