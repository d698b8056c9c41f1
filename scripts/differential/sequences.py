"""Audio, decoding, cuDNN's recurrent networks, and batched calls."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from scipy.special import expit

from .draw import FLOATS, Draw, call, standalone

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


@standalone
def audio(d: Draw) -> Any:
    samples = d.tensor("float32", [d.int(20, 150), d.int(1, 2)], -1, 1)
    options = {"window_size": d.int(2, 70), "stride": d.int(10, 40), "magnitude_squared": d.flag()}
    powers = d.tensor("float32", [d.int(1, 2), d.int(1, 3), d.pick([9, 33, 65])], 0, 9)
    rate, channels = d.pick([8000, 16000, 44100]), d.int(1, 40)
    limits = {
        "lower_frequency_limit": d.pick([0, 20, 125, 300]),
        "upper_frequency_limit": d.pick([3800, 6000, rate / 2]),
    }
    counts = {"filterbank_channel_count": channels, "dct_coefficient_count": d.int(1, channels)}
    cepstrum = call("Mfcc", powers, d.fed_or_constant(rate, "int32"), **limits, **counts)
    return call("AudioSpectrogram", samples, **options), cepstrum


@standalone
def greedy_decoding(d: Draw) -> Any:
    steps, batch, classes = d.int(1, 7), d.int(1, 3), d.int(1, 4)
    # Whole numbers make ties.
    logits = tf.round(d.tensor(d.pick(FLOATS), [steps, batch, classes]))
    options = {"merge_repeated": d.flag(), "blank_index": d.axis(classes)}
    return call("CTCGreedyDecoder", logits, d.indices([batch], steps + 1, "int32"), **options)


def _cell(mode: str, from_input: Any, from_state: Any, state: Any, cell: Any) -> tuple[Any, Any]:
    """The equations of cuDNN's manual, for one sequence. Each sum has a row for each gate."""
    sums = from_input + from_state
    if mode == "lstm":
        cell = expit(sums[1]) * cell + expit(sums[0]) * np.tanh(sums[2])
        return expit(sums[3]) * np.tanh(cell), cell
    if mode == "gru":
        candidate = np.tanh(from_input[2] + expit(sums[0]) * from_state[2])
        return (1 - expit(sums[1])) * candidate + expit(sums[1]) * state, cell
    return np.tanh(sums[0]) if mode == "rnn_tanh" else np.maximum(sums[0], 0), cell


def cudnn_reference(mode: str, x: Any, states: Any, cells: Any, layers: Any, lengths: Any, directions: int) -> Any:
    """`layers` has, for each layer and direction, the input's and the state's weights, and then their biases."""
    states, cells = states.copy(), cells.copy()
    for first in range(0, len(layers), directions):
        y = np.zeros([*x.shape[:2], directions, states.shape[2]], x.dtype)
        for direction, row in np.ndindex(directions, len(lengths)):
            at = (first + direction, row)
            input_weights, state_weights, input_bias, state_bias = layers[first + direction]
            for time in range(lengths[row])[:: -1 if direction else 1]:
                sums = input_weights @ x[time, row] + input_bias, state_weights @ states[at] + state_bias
                states[at], cells[at] = _cell(mode, *sums, states[at], cells[at])
                y[time, row, direction] = states[at]
        x = y.reshape(*x.shape[:2], -1)
    return x, states, cells


@standalone
def cudnn(d: Draw) -> Any:
    """These ops have no CPU kernels, so NumPy answers."""

    def draw(*shape: int) -> np.ndarray:
        return d.numbers.uniform(-1, 1, shape).astype(dtype)

    dtype, mode, version = d.pick(FLOATS), d.pick(list(GATES)), d.pick(["", "V2", "V3", "V3"])
    depth, directions, gates = d.int(1, 2), d.int(1, 2), GATES[mode]
    steps, batch, width, units = d.ints(4, 1, 4)
    widths = [width] * directions + [units * directions] * (depth - 1) * directions
    layers = [[draw(gates, units, own), draw(gates, units, units), *draw(2, gates, units)] for own in widths]
    weights = [matrix for layer in layers for part in layer[:2] for matrix in part]
    biases = [vector for layer in layers for part in layer[2:] for vector in part]
    flat = np.concatenate([part.ravel() for part in weights + biases])
    x, states, cells = draw(steps, batch, width), *draw(2, len(layers), batch, units)
    lengths = d.ints(batch, 1, steps) if version == "V3" else [steps] * batch
    known = cudnn_reference(mode, x, states, cells, layers, lengths, directions)[: 3 if mode == "lstm" else 2]

    options: dict[str, Any] = {"rnn_mode": mode, "direction": ["unidirectional", "bidirectional"][directions - 1]}
    sizes = [depth, units, width]
    packed = call("CudnnRNNCanonicalToParams" + d.pick(["", "V2"]), *sizes, weights, biases, **options)
    unpacked = call("CudnnRNNParamsToCanonical", *sizes, d.feed(flat), num_params=len(weights), **options)
    size = call("CudnnRNNParamsSize", *sizes, T=tf.as_dtype(dtype), S=tf.int32, **options)
    inputs = [x, states, cells]
    if version == "V3" and len(layers) == 1 and d.flag():
        options["time_major"] = False
        inputs, known = ([value.swapaxes(0, 1) for value in values] for values in (inputs, known))
    fed = [d.feed(inputs[0]), *(d.feed(state, static=True) for state in inputs[1:])]
    more = [d.feed(np.array(lengths, "int32"))] if version == "V3" else []
    outputs = call(f"CudnnRNN{version}", *fed, packed, *more, is_training=d.flag(), **options)
    d.known_outputs = [*known, flat, np.array(flat.size, "int32"), weights[-1], weights[0], biases[-1]]
    return *outputs[: len(known)], packed, size, unpacked.weights[-1], unpacked.weights[0], unpacked.biases[-1]


@standalone
def batched_call(d: Draw) -> Any:
    rows, scale = d.int(1, 8), d.tensor("float32", [3], static=True)
    inputs = [d.tensor("float32", [rows, 3]), d.tensor("int32", [rows])]

    # The mean shows the rows that pad a batch.
    @tf.function(input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.int32)], autograph=False)
    def body(x: Any, counts: Any) -> Any:
        return x * scale - tf.reduce_mean(x), counts + 1

    function = body.get_concrete_function()
    options = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 10}
    allowed = d.pick([[], [8], [2, 4, 8]])
    types = [tf.float32, tf.int32]
    return call(
        "BatchFunction",
        inputs,
        function.captured_inputs,
        f=function,
        Tout=types,
        allowed_batch_sizes=allowed,
        **options,
    )
