"""Optimizers' steps, and draws from distributions."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from .draw import FLOATS, INDICES, Draw, call, standalone

OPTIMIZERS = "Ftrl FtrlV2 Ftrl FtrlV2 Adagrad AdagradV2 Adadelta Momentum KerasMomentum RMSProp CenteredRMSProp".split()
SLOTS = "var accum linear accum_update ms mom mg".split()
SWITCHES = "use_nesterov update_slots multiply_linear_by_lr use_locking".split()


@standalone
def optimizer_step(d: Draw) -> Any:
    is_resource, is_sparse, dtype = d.flag(), d.flag(), d.pick(FLOATS)
    name = f"{'Resource' * is_resource}{'Sparse' * is_sparse}Apply{d.pick(OPTIMIZERS)}"
    if not (definition := op_def_registry.get(name)):
        raise LookupError(name)
    shape, count = d.ints(d.int(1, 2), 2, 4), d.int(1, 6)
    variables, assignments = [], []

    def variable(slot: str) -> Any:
        # A mean gradient must stay under the root of the mean square.
        start = d.tensor(dtype, shape, *{"var": (-2, 2), "linear": (-2, 2), "mg": (-0.3, 0.3)}.get(slot, (0.5, 2)))
        own_name = tf.compat.v1.get_default_graph().unique_name(slot)
        handle = call("VarHandleOp" if is_resource else "VariableV2", shape=shape, dtype=dtype, shared_name=own_name)
        variables.append(handle)
        assignments.append(call("AssignVariableOp" if is_resource else "Assign", handle, start))
        return handle

    def argument(role: str) -> Any:
        if role in SLOTS:
            return variable(role)
        if role == "grad":
            return d.tensor(dtype, [count, *shape[1:]] if is_sparse else shape)
        if role == "indices":
            return d.indices([count], shape[0])
        return d.fed_or_constant(d.pick([-0.5, -0.3, 0]) if role == "lr_power" else d.real(0.1, 0.9), dtype)

    inputs = [argument(arg.name) for arg in definition.input_arg]
    with tf.control_dependencies(assignments):
        step = call(name, *inputs, **{attr.name: d.flag() for attr in definition.attr if attr.name in SWITCHES})
    with tf.control_dependencies([step]):
        return [call("ReadVariableOp", handle, dtype=dtype) if is_resource else -handle for handle in variables]


def _seed(d: Draw) -> Any:
    return d.feed(np.array(d.ints(2, -99, 2**30), d.pick(INDICES)), static=True)


@standalone
def stateless_categories(d: Draw) -> Any:
    logits = d.tensor(d.pick([*FLOATS, "float16"]), [d.int(1, 4), d.pick([1, 3, 9, 300])], special=True)
    return call("StatelessMultinomial", logits, d.int(0, 7), _seed(d), output_dtype=tf.as_dtype(d.pick(INDICES)))


@standalone
def stateless_gamma(d: Draw) -> Any:
    shape = d.ints(d.int(0, 2), 1, 3)
    alpha = d.feed(d.numbers.choice([0.1, 0.5, 0.9, 1, 1.01, 1.5, 7, 300], shape).astype(d.pick(FLOATS)), static=True)
    if d.flag():
        return call("StatelessRandomGammaV2", [d.int(1, 40), *shape], _seed(d), alpha)
    return call("StatelessRandomGammaV3", [4, 9, *shape], *call("StatelessRandomGetKeyCounter", _seed(d)), 1, alpha)


@standalone
def stateless_poisson(d: Draw) -> Any:
    shape, types = d.ints(d.int(0, 2), 1, 3), [*FLOATS, *INDICES]
    rate = d.feed(d.numbers.choice([0, 0.3, 2, 9.9, 10, 17.5, 4000], shape).astype(d.pick(types)), static=True)
    return call("StatelessRandomPoisson", [d.int(1, 40), *shape], _seed(d), rate, dtype=tf.as_dtype(d.pick(types)))
