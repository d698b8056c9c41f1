"""Identities, calls, and both generations of branches and loops."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from scripts.differential.draw import Draw, Tensor

from ..recipe import Source, after, answered_by, call, cases, fed, floats, function, integers, single
from ..variables import read, variable

X = floats(2, 3)
F32, I32 = tf.float32, tf.int32

single("DebugIdentity DebugIdentityV3", X, tensor_name="x:0")
single("DebugGradientIdentity DebugIdentityV2 DeepCopy GuaranteeConst", X)
single("Identity PreventGradient Snapshot StopGradient _EagerConst", X)
single("CheckNumerics CheckNumericsV2", X, message="not finite")
single("IdentityN", [X, integers(4)])
single("Print", X, [integers(1)], first_n=0)
single("PlaceholderWithDefault", X, shape=[2, 3])
single("_ArrayToList", [X, X], out_types=[F32, F32])
single("_ListToArray", [X, X], T=F32, N=2)
single("DeviceIndex", device_names=["GPU", "CPU", "TPU"])


@cases("ToBool")
def truth(d: Draw, op: str) -> Any:
    # A scalar is true unless it is 0, and any other tensor unless it is empty.
    return tf.stack([call(op, fed(value)(d)) for value in (0.0, -2.0, [0.0, 0.0], [])])


@cases("DebugGradientRefIdentity RefIdentity")
def reference_identity(d: Draw, op: str) -> Any:
    return -call(op, variable(X(d), is_resource=False).ready)


@cases("FakeParam")
def fake_parameter(d: Draw, op: str) -> Any:
    """Neither its value nor its shape is specified: one branch gives it where only the other has a result."""
    branches = {
        "then_branch": function(lambda real, fake: real * 2, F32, F32),
        "else_branch": function(lambda real, fake: tf.identity(fake), F32, F32),
    }
    return call("If", fed(True)(d), [X(d), call(op, dtype=F32, shape=[2, 3])], Tout=[F32], **branches)


@cases("ControlTrigger NoOp")
def ordering(d: Draw, op: str) -> Any:
    """Only this op leads from the read to the addition."""
    v = variable(X(d), is_resource=True)
    with after(v.ready):
        addition = call("AssignAddVariableOp", v.handle, X(d))
    with after(addition):
        done = call(op)
    with after(done):
        return read(v)


@cases("Assert")
def assertion_that_holds(d: Draw, op: str) -> Any:
    x = X(d)
    with after(call(op, tf.reduce_max(x) < 5, [x])):
        return -x


@cases("PartitionedCall StatefulPartitionedCall")
def function_call(d: Draw, op: str) -> Any:
    return call(op, [X(d), X(d)], Tout=[F32, F32], f=function(lambda a, b: (a - b, a * b), F32, F32))


@cases("BatchFunction")
def batched_call(d: Draw, op: str) -> Any:
    body = function(lambda x, scale: x * scale - 1, F32, F32)
    options = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 10}
    return call(op, [X(d)], [floats(3)(d)], f=body, Tout=[F32], **options)


@cases("If StatelessIf")
@cases("XlaIf", Source.DEFINITION)
def functional_branch(d: Draw, op: str) -> Any:
    branches = {"then_branch": function(lambda x: x * 2, F32), "else_branch": function(lambda x: x - 1, F32)}
    x = X(d)
    if op == "XlaIf":
        # Its kernel asks for an attribute that the op does not have.
        answered_by(d, [x * 2, x - 1])
    return [call(op, fed(taken)(d), [x], Tout=[F32], **branches) for taken in (True, False)]


@cases("Case StatelessCase")
def functional_choice(d: Draw, op: str) -> Any:
    branches = [function(body, F32) for body in (lambda x: x * 2, lambda x: x - 1, lambda x: -x)]
    # An index out of range takes the last branch.
    return [call(op, fed(index)(d), [X(d)], Tout=[F32], branches=branches) for index in (0, 1, -1, 7)]


@cases("StatelessWhile While")
@cases("XlaWhile", Source.XLA)
def functional_loop(d: Draw, op: str) -> Any:
    condition = function(lambda count, x: count < 5, I32, F32)
    body = function(lambda count, x: (count + 1, x * 0.5 + 1), I32, F32)
    return call(op, [fed(2)(d), X(d)], cond=condition, body=body)


@cases("OptionalFromValue OptionalGetValue OptionalNone")
def optional(d: Draw, op: str) -> Any:
    """As in a differentiated `If`, one branch gives a value and the other gives none."""
    branches = {
        "then_branch": function(lambda some, none: tf.identity(some), tf.variant, tf.variant),
        "else_branch": function(lambda some, none: tf.identity(none), tf.variant, tf.variant),
    }
    both = [call("OptionalFromValue", [X(d)]), call("OptionalNone")]
    [chosen] = call("If", fed(True)(d), both, Tout=[tf.variant], **branches)
    return call("OptionalGetValue", chosen, output_types=[F32], output_shapes=[[2, 3]])


@cases("Merge Switch")
def switched_branch(d: Draw, op: str) -> Any:
    def branch(taken: bool) -> Tensor:
        if_false, if_true = call("Switch", X(d), fed(taken)(d))
        return call("Merge", [-if_false, tf.square(if_true)])[0]

    return branch(True), branch(False)


@cases("RefMerge RefSwitch")
def switched_reference(d: Draw, op: str) -> Any:
    def branch(taken: bool) -> Tensor:
        predicate = fed(taken)(d)
        if_false, if_true = call("RefSwitch", variable(X(d), is_resource=False).ready, predicate)
        amounts = call("Switch", X(d), predicate)
        updates = [call("AssignSub", if_false, amounts[0]), call("AssignAdd", if_true, amounts[1])]
        return -call("RefMerge", updates)[0]

    return branch(True), branch(False)


@cases("_SwitchN")
def switched_choice(d: Draw, op: str) -> Any:
    def branch(index: int) -> Tensor:
        first, second, third = call(op, X(d), fed(index)(d), num_outs=3)
        return call("Merge", [-first, tf.square(second), tf.exp(third)])[0]

    return [branch(index) for index in range(3)]


@cases("Enter Exit LoopCond NextIteration")
def loop_of_values(d: Draw, op: str) -> Any:
    tf.compat.v1.disable_control_flow_v2()
    try:
        return tf.while_loop(lambda count, _: count < 5, lambda count, x: (count + 1, x * 0.5 + 1), [fed(2)(d), X(d)])
    finally:
        tf.compat.v1.enable_control_flow_v2()


@cases("RefEnter RefExit RefNextIteration")
def loop_that_carries_a_reference(d: Draw, op: str) -> Any:
    """Adds a variable to a sum until that passes 10. `tf.while_loop` would read the reference before the loop."""
    frame = {"frame_name": tf.compat.v1.get_default_graph().unique_name("frame")}
    entered_sum = call("Enter", fed(1.0)(d), **frame)
    entered_reference = call("RefEnter", variable(fed(2.5)(d), is_resource=False).ready, **frame)
    # The second input of each stands in for the value that comes round.
    total, _ = call("Merge", [entered_sum, entered_sum])
    reference, _ = call("RefMerge", [entered_reference, entered_reference])
    goes_on = call("LoopCond", total < call("Enter", 10.0, is_constant=True, **frame))
    last_total, inner_total = call("Switch", total, goes_on)
    last_reference, inner_reference = call("RefSwitch", reference, goes_on)
    total.op._update_input(1, call("NextIteration", inner_total + inner_reference))
    reference.op._update_input(1, call("RefNextIteration", inner_reference))
    return call("Exit", last_total), -call("RefExit", last_reference)
