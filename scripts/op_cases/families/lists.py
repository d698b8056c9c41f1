"""Tensor lists, tensor arrays and stacks. Each is filled, changed by the op, and read out."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from scripts.differential.draw import Draw, Tensor

from ..recipe import Input, after, call, cases, fed, floats, int64, node, single

F32 = tf.float32
ROWS, ROW = floats(3, 2), floats(2)
ROW_SHAPE = [2]
LIST = node("TensorListFromTensor", ROWS, ROW_SHAPE)
EMPTY_LIST = node("EmptyTensorList", ROW_SHAPE, -1, element_dtype=F32)


def stacked(op: str, made: Input) -> None:
    """A case for `op`, which is among the nodes that make a list."""
    cases(op)(lambda d, _: call("TensorListStack", made(d), ROW_SHAPE, element_dtype=F32))


stacked("TensorListFromTensor TensorListStack", LIST)
stacked(
    "EmptyTensorList TensorListPushBack", node("TensorListPushBack", node("TensorListPushBack", EMPTY_LIST, ROW), ROW)
)
stacked("TensorListSetItem", node("TensorListSetItem", LIST, fed(1), ROW))
stacked(
    "TensorListReserve", node("TensorListSetItem", node("TensorListReserve", ROW_SHAPE, 3, element_dtype=F32), 1, ROW)
)
stacked("TensorListResize", node("TensorListResize", LIST, 5))
stacked("TensorListScatter", node("TensorListScatter", ROWS, [2, 0, 1], ROW_SHAPE))
stacked("TensorListScatterV2", node("TensorListScatterV2", ROWS, fed([3, 0, 1]), ROW_SHAPE, 5))
stacked("TensorListScatterIntoExistingList", node("TensorListScatterIntoExistingList", LIST, floats(2, 2), fed([2, 0])))
stacked("TensorListSplit", node("TensorListSplit", floats(6), ROW_SHAPE, int64([2, 2, 2])))
single("TensorListLength", LIST)
single("TensorListElementShape", LIST, shape_type=tf.int32)
single("TensorListGetItem", LIST, fed(1), ROW_SHAPE, element_dtype=F32)
single("TensorListGather", LIST, fed([2, 0]), ROW_SHAPE, element_dtype=F32)
single("TensorListConcat", LIST, element_shape=ROW_SHAPE, element_dtype=F32)
single("TensorListConcatV2", LIST, ROW_SHAPE, int64([]), element_dtype=F32)


@cases("TensorListPopBack")
def pop(d: Draw, op: str) -> Any:
    rest, last = call(op, LIST(d), ROW_SHAPE, element_dtype=F32)
    return call("TensorListStack", rest, ROW_SHAPE, element_dtype=F32), last


def filled_array(d: Draw) -> tuple[Tensor, Tensor]:
    """The handle and the flow of an array of four rows."""
    handle, flow = call("TensorArrayV3", 4, dtype=F32, clear_after_read=False)
    flow = call("TensorArrayScatterV3", handle, fed([3, 0, 1])(d), ROWS(d), flow)
    return handle, call("TensorArrayWriteV3", handle, fed(2)(d), ROW(d), flow)


@cases("TensorArrayGatherV3 TensorArrayScatterV3 TensorArrayV3 TensorArrayWriteV3")
def array_gather(d: Draw, op: str) -> Any:
    handle, flow = filled_array(d)
    return call("TensorArrayGatherV3", handle, fed([2, 3, 0, 1])(d), flow, dtype=F32)


@cases("TensorArrayReadV3")
def array_read(d: Draw, op: str) -> Any:
    handle, flow = filled_array(d)
    return call(op, handle, fed(3)(d), flow, dtype=F32)


@cases("TensorArraySizeV3")
def array_size(d: Draw, op: str) -> Any:
    return call(op, *filled_array(d))


@cases("TensorArrayConcatV3")
def array_concat(d: Draw, op: str) -> Any:
    return call(op, *filled_array(d), dtype=F32)


@cases("TensorArraySplitV3")
def array_split(d: Draw, op: str) -> Any:
    handle, flow = call("TensorArrayV3", 2, dtype=F32)
    flow = call(op, handle, floats(5, 2)(d), int64([2, 3]), flow)
    return [call("TensorArrayReadV3", handle, index, flow, dtype=F32) for index in range(2)]


@cases("TensorArrayCloseV3")
def array_close(d: Draw, op: str) -> Any:
    handle, flow = filled_array(d)
    row = call("TensorArrayReadV3", handle, 3, flow, dtype=F32)
    with after(row):
        closed = call(op, handle)
    with after(closed):
        return -row


@cases("Stack StackClose StackPop StackPush StackV2 StackCloseV2 StackPopV2 StackPushV2")
def stack(d: Draw, op: str) -> Any:
    version = "V2" if op.endswith("V2") else ""
    handle = call("StackV2", -1, elem_type=F32) if version else call("Stack", elem_type=F32)
    pushed = call(f"StackPush{version}", handle, ROW(d))
    with after(pushed):
        pushed_later = call(f"StackPush{version}", handle, ROW(d))
    with after(pushed_later):
        popped = call(f"StackPop{version}", handle, elem_type=F32)
    with after(popped):
        popped_later = call(f"StackPop{version}", handle, elem_type=F32)
    with after(popped_later):
        closed = call(f"StackClose{version}", handle)
    with after(closed):
        return tf.stack([pushed, popped, popped_later])
