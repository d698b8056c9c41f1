"""Inputs, constants, variables and optimizers' steps. Each update is seen by reading its variables afterwards."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from scripts.differential.draw import Draw

from ..recipe import after, call, cases, fed, floats
from ..variables import read, variable

X = floats(3, 4)


def both(names: str) -> str:
    """These ops of reference variables, and their twins for resource variables."""
    return " ".join(f"{name} Resource{name}" for name in names.split())


def updated(d: Draw, op: str, *inputs: Any, **attributes: Any) -> Any:
    v = variable(X(d), is_resource=op_def_registry.get(op).input_arg[0].type == tf.resource)
    with after(v.ready):
        update = call(op, v.handle, *inputs, **attributes)
    with after(update):
        return read(v)


@cases("Const HostConst")
def constant(d: Draw, op: str) -> Any:
    return call(op, value=tf.make_tensor_proto([[1, -2, 3], [4, 5, 6]]), dtype=tf.int32) * fed([1, 10, 100])(d)


@cases("Placeholder PlaceholderV2")
def placeholder(d: Draw, op: str) -> Any:
    x = call(op, dtype=tf.float32, shape=[3])
    d.feeds[x] = np.array([1.5, -2, 3], np.float32)
    return -x


@cases("ReadVariableOp VarHandleOp Variable VariableV2")
def two_variables(d: Draw, op: str) -> Any:
    first, second = (variable(X(d), not op.startswith("Variable"), reference_op=op) for _ in range(2))
    with after(first.ready, second.ready):
        return read(first), read(second)


@cases("_ReadVariablesOp")
def read_together(d: Draw, op: str) -> Any:
    first, second = variable(X(d), is_resource=True), variable(fed([4, 5])(d), is_resource=True)
    with after(first.ready, second.ready):
        return call(op, [first.handle, second.handle], dtypes=[tf.float32, tf.int32])


@cases("IsVariableInitialized VarIsInitializedOp VariableShape")
def question(d: Draw, op: str) -> Any:
    v = variable(X(d), is_resource=op != "IsVariableInitialized")
    with after(v.ready):
        return call(op, v.handle)


@cases("ResourceGather ResourceGatherNd")
def gather(d: Draw, op: str) -> Any:
    v = variable(X(d), is_resource=True)
    with after(v.ready):
        return call(op, v.handle, fed([[2, 0], [1, 2]])(d), dtype=tf.float32)


@cases("DisableCopyOnRead")
def leaves_the_value(d: Draw, op: str) -> Any:
    return updated(d, op)


@cases("Assign AssignAdd AssignSub AssignVariableOp AssignAddVariableOp AssignSubVariableOp")
def assignment(d: Draw, op: str) -> Any:
    return updated(d, op, X(d))


@cases(both("StridedSliceAssign"))
def slice_assignment(d: Draw, op: str) -> Any:
    return updated(d, op, [0, 3], [3, 0], [2, -2], floats(2, 2)(d))


@cases(both("ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterSub ScatterUpdate"))
@cases(both("ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdSub ScatterNdUpdate"))
def scatter(d: Draw, op: str) -> Any:
    # Which of two updates to one row wins is unspecified.
    rows = [2, 0] if op.endswith("Update") else [2, 0, 2]
    indices = [[row] for row in rows] if "Nd" in op else rows
    # In each row, some updates are under the variable's values and some are over them.
    updates = d.numbers.uniform(2, 3, [len(rows), 4]) * [1, -1, -1, 1]
    return updated(d, op, fed(indices)(d), fed(updates)(d))


OPTIMIZERS = "Adadelta Adagrad AdagradV2 CenteredRMSProp Ftrl FtrlV2 Momentum RMSProp".split()
# The range of each slot's first value. A mean gradient must stay under the root of the mean square.
SLOTS = dict.fromkeys(["accum", "accum_update", "ms", "mom", "v"], (0.5, 2.0))
SLOTS |= {"var": (-2, 2), "linear": (-2, 2), "m": (-2, 2), "mg": (-0.3, 0.3)}


@cases(both("ApplyAdaMax ApplyAdam ApplyGradientDescent"))
@cases(both(" ".join(f"Apply{name} SparseApply{name}" for name in OPTIMIZERS)))
@cases("ResourceApplyKerasMomentum ResourceSparseApplyKerasMomentum")
def optimizer_step(d: Draw, op: str) -> Any:
    slots, inputs = [], []
    for role in (argument.name for argument in op_def_registry.get(op).input_arg):
        if role in SLOTS:
            slots.append(variable(d.tensor("float32", [3, 4], *SLOTS[role]), op.startswith("Resource")))
            inputs.append(slots[-1].handle)
        elif role in ("grad", "delta"):
            inputs.append(floats(2 if "Sparse" in op else 3, 4)(d))
        elif role == "indices":
            inputs.append(fed([2, 0])(d))
        elif role == "lr_power":
            inputs.append(fed(-0.3)(d))
        else:
            inputs.append(floats(low=0.1, high=0.9)(d))
    with after(*(slot.ready for slot in slots)):
        step = call(op, *inputs)
    with after(step):
        return [read(slot) for slot in slots]
