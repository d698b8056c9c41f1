"""Reshaping, slicing, gathering, selecting, and control flow."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf

from .draw import ANY, FLOATS, INDICES, Draw, call, recipe

COMMON = FLOATS + INDICES


@recipe
def reshaping(d: Draw) -> Any:
    x, shape = d.any()
    cut, order = d.int(0, len(shape)), d.random.sample(range(len(shape)), len(shape))
    merged = [math.prod(shape[:cut]), d.pick([-1, math.prod(shape[cut:])])]
    axis = d.axis(len(shape) + 1)
    return (
        tf.reshape(x, d.maybe_fed(merged)),
        tf.reshape(x, tf.concat([tf.shape(x)[:cut], [-1]], 0)),
        tf.transpose(x, order),
        tf.squeeze(tf.expand_dims(x, axis), [axis]),
        tf.broadcast_to(x, tf.concat([[2], tf.shape(x)], 0)),
        tf.tile(x, d.maybe_fed(d.ints(len(shape), 0 if d.flag(0.1) else 1, 2))),
    )


def _slice_arguments(d: Draw, shape: list[int]) -> tuple[list[Any], dict[str, int]]:
    count = d.int(1, len(shape) + 1)
    masks = {f"{name}_mask": d.int(0, 2**count - 1) for name in ("begin", "end")}
    masks |= {f"{name}_mask": d.int(0, 2**count - 1) * d.flag(0.4) for name in ("new_axis", "shrink_axis")}
    masks["ellipsis_mask"] = d.flag(0.3) << d.int(0, count - 1)
    strides = [1 if masks["shrink_axis_mask"] >> at & 1 else d.pick([1, 1, 2, 3, -1, -2]) for at in range(count)]
    return [d.maybe_fed(d.ints(count, -3, 2)), d.maybe_fed(d.ints(count, -6, 6)), strides], masks


@recipe
def strided_slice(d: Draw) -> Any:
    x, shape = d.any(ANY, 1)
    bounds, masks = _slice_arguments(d, shape)
    return call("StridedSlice", x, *bounds, **masks)


@recipe
def strided_update(d: Draw) -> Any:
    x, shape = d.any(COMMON, 1)
    bounds, masks = _slice_arguments(d, shape)
    part = call("StridedSlice", x, *bounds, **masks) + 1
    spread = call("StridedSliceGrad", tf.shape(x), *bounds, part, **masks)
    return spread, call("TensorStridedSliceUpdate", x, *bounds, part, **masks)


@recipe
def slicing(d: Draw) -> Any:
    x, shape = d.any(ANY, 1)
    starts, axis = [d.int(0, size) for size in shape], d.axis(len(shape))
    sizes = [d.pick([-1, d.int(0, size - start)]) for size, start in zip(shape, starts)]
    parts = tf.split(x, d.maybe_fed([starts[axis], -1]), axis, num=2)
    rows = tf.unstack(x, shape[axis], axis)
    stacked = [tf.stack(rows, d.axis(len(shape)))] if rows else []
    return tf.slice(x, d.maybe_fed(starts), d.maybe_fed(sizes)), tf.concat(parts[::-1], axis), *stacked


@recipe
def padding(d: Draw) -> Any:
    x, shape = d.any(COMMON, 1)
    edges, mode = d.maybe_fed([d.ints(2, 0, max(size - 1, 0)) for size in shape]), d.pick(["REFLECT", "SYMMETRIC"])
    mirrored = call("MirrorPad", x, edges, mode=mode)
    return tf.pad(x, edges, constant_values=3), mirrored, call("MirrorPadGrad", mirrored, edges, mode=mode)


@recipe
def reordering(d: Draw) -> Any:
    x, shape = d.any(COMMON, 2)
    batch, time = d.random.sample(range(len(shape)), 2)
    return (
        tf.reverse(x, [batch, time - len(shape)][: d.int(0, 2)]),
        tf.roll(x, d.maybe_fed(d.ints(2, -7, 7)), [d.axis(len(shape)), d.axis(len(shape))]),
        tf.reverse_sequence(x, d.indices([shape[batch]], shape[time] + 1), time, batch),
    )


@recipe
def blocks(d: Draw) -> Any:
    sizes, block = d.ints(d.int(1, 3), 1, 3), d.int(2, 3)
    shape = d.ints(len(sizes) + d.int(1, 2), 1, 4)
    edges = [[low := d.int(0, 2), -(size + low) % step] for size, step in zip(shape[1:], sizes)]
    batched = call("SpaceToBatchND", d.tensor(d.pick(COMMON), shape), sizes, d.maybe_fed(edges))
    crops = d.maybe_fed([[d.int(0, low), high] for low, high in edges])
    image = d.tensor(d.pick(COMMON), [2, block * d.int(1, 2), block, d.int(1, 3)])
    deep = tf.nn.space_to_depth(image, block)
    return batched, call("BatchToSpaceND", batched, sizes, crops), deep, tf.nn.depth_to_space(deep[..., ::-1], block)


@recipe
def gathering(d: Draw) -> Any:
    x, shape = d.any(ANY, 1)
    axis = d.int(0, len(shape) - 1)
    batch, depth = d.int(0, axis), d.int(0, len(shape))
    if d.flag():
        return call(
            "GatherV2", x, d.indices(shape[:batch] + d.ints(d.int(0, 2), 0, 3), shape[axis]), axis, batch_dims=batch
        )
    ignores = d.flag(0.3)
    indices = d.numbers.integers(
        0, max(1, min(shape[:depth], default=1)) + ignores, [*d.ints(d.int(0, 2), 1, 3), depth]
    )
    return call("GatherNd", x, d.feed(indices, static=True), bad_indices_policy="IGNORE" * ignores)


@recipe
def scattering(d: Draw) -> Any:
    shape, dtype = d.shape(1, 3, False), d.pick(COMMON)
    x, depth, name = d.tensor(dtype, shape), d.int(1, len(shape)), d.pick(["Update", "Add", "Sub", "Min", "Max"])
    flat = d.numbers.choice(math.prod(shape[:depth]), d.int(0, shape[0]), replace=name != "Update")
    indices = d.feed(np.stack(np.unravel_index(flat, shape[:depth]), -1), static=True)
    updates = d.tensor(dtype, [len(flat), *shape[depth:]])
    return call(f"TensorScatter{name}", x, indices, updates), tf.scatter_nd(indices, updates, tf.shape(x, tf.int64))


@recipe
def making(d: Draw) -> Any:
    dtype, shape, step = d.pick(COMMON), d.shape(0, 3), d.pick([1, 2, -1, -3])
    start, limit = sorted(d.ints(2, -5, 9), reverse=step < 0)
    return (
        call("Range", *(d.maybe_fed(value, dtype) for value in (start, limit, step))),
        call("Range", 0.25, d.maybe_fed(d.real(1, 4), "float32"), 0.7),
        call("LinSpace", d.tensor("float32", []), 4.0, d.maybe_fed(d.int(1, 6))),
        tf.fill(d.maybe_fed(shape), d.tensor(dtype, [])),
        tf.one_hot(d.indices(shape, 5, low=-1), d.maybe_fed(4), 2.0, -1.0, d.int(-1, len(shape))),
        tf.unravel_index(d.indices([3], 24, "int32"), [2, 3, 4]),
    )


@recipe
def selecting(d: Draw) -> Any:
    shape, dtype = d.shape(0, 3), d.pick(COMMON)
    x, rows = d.tensor(dtype, shape), d.int(0, 9)
    vector, parts = tf.cast(d.indices([rows], 5), dtype), d.indices([rows], 3, "int32")
    places = tf.dynamic_partition(tf.range(rows), parts, 3)
    return (
        tf.where(x > 0),
        *tf.unique_with_counts(vector),
        *call("ListDiff", vector, tf.cast(d.indices([2], 5), dtype)),
        tf.dynamic_stitch(places, [part * scale for scale, part in enumerate(tf.dynamic_partition(vector, parts, 3))]),
        tf.searchsorted(tf.sort(vector), tf.cast(d.indices([4], 6), dtype), d.pick(["left", "right"])),
    )


@recipe
def sparse(d: Draw) -> Any:
    rows, columns = d.ints(2, 1, 4)
    x = tf.sparse.from_dense(tf.nn.relu(d.tensor("float32", [rows, columns])))
    filled, was_empty = tf.sparse.fill_empty_rows(x, 7.0)
    product = tf.sparse.sparse_dense_matmul(x, d.tensor("float32", [rows, 2]), adjoint_a=True)
    return product, was_empty, filled.indices, filled.values, tf.sparse.reshape(x, [-1, rows]).indices


def _with_either_control_flow(d: Draw) -> None:
    (tf.compat.v1.enable_control_flow_v2 if d.flag() else tf.compat.v1.disable_control_flow_v2)()


@recipe
def branching(d: Draw) -> Any:
    _with_either_control_flow(d)
    x, _ = d.any(FLOATS, 1)
    tests = [d.tensor("bool", []), d.tensor("bool", []), tf.constant(d.flag()), tf.shape(x)[0] > 2]

    def tree(depth: int, y: Any) -> Any:
        if depth == 0 or d.flag(0.2):
            return d.pick([tf.sin, tf.negative, tf.identity])(y), y + d.int(0, 9)
        a, b = tf.cond(d.pick(tests), lambda: tree(depth - 1, y * 2), lambda: tree(depth - 1, y))
        return tree(depth - 1, a - b) if d.flag(0.3) else (a, b)

    a, b = tree(3, x)
    chosen = tf.switch_case(d.indices([], 4, "int32", -1), [lambda: a, lambda: a * b, lambda: x[:1]])
    return a, b, chosen, *tf.gradients(a + b, x)


@recipe
def looping(d: Draw) -> Any:
    _with_either_control_flow(d)
    x = d.tensor(d.pick(FLOATS), d.shape(1, 3, False))
    count, test = d.maybe_fed(d.int(0, 3)), d.tensor("bool", [])

    def step(i: Any, y: Any, array: Any, grown: Any) -> Any:
        if d.flag():
            y = tf.cond(tf.math.logical_xor(test, i % 2 == 0), lambda: tf.cos(y), lambda: y + x)
        if d.flag():
            y = tf.while_loop(lambda j, _: j < i, lambda j, z: (j + 1, z * 0.5 + x), (0, y))[1]
        return i + 1, y, array.write(i + 1, y[: i + 1] if is_ragged else y), tf.concat([grown, y], 0)

    is_ragged, loose = d.flag(0.3), tf.TensorShape([None] * x.shape.rank)
    array = tf.TensorArray(x.dtype, 1 if (grows := d.flag()) else count + 1, dynamic_size=grows, infer_shape=False)
    invariants = (tf.TensorShape([]), loose, tf.TensorShape(None), loose)
    _, y, array, grown = tf.while_loop(lambda i, *_: i < count, step, (0, x, array.write(0, x), x), invariants)
    scanned = tf.scan(lambda h, row: tf.tanh(h + row), x, reverse=d.flag())
    return y, array.concat() if is_ragged else array.stack(), grown, scanned, tf.map_fn(tf.square, x)
