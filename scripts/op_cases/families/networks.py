"""Activations, losses, convolutions, pooling, normalisation and recurrent cells."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from scripts.differential.draw import Draw
from scripts.differential.sequences import GATES, cudnn_reference

from ..recipe import Source, answered_by, call, cases, fed, floats, positives, single

X = floats(3, 4)
AROUND_THE_BENDS = fed([-7.0, -1.5, -0.2, 0.0, 0.3, 2.0, 6.0, 7.5])
IMAGE_SHAPE, VOLUME_SHAPE = [2, 5, 4, 2], [1, 3, 5, 4, 2]
IMAGE, VOLUME = floats(*IMAGE_SHAPE), floats(*VOLUME_SHAPE)
STEP_2D: dict[str, Any] = {"strides": [1, 2, 1, 1], "padding": "SAME"}
STEP_3D: dict[str, Any] = {"strides": [1, 1, 2, 1, 1], "padding": "SAME"}
POOL_2D: dict[str, Any] = STEP_2D | {"ksize": [1, 3, 2, 1]}
POOL_3D: dict[str, Any] = STEP_3D | {"ksize": [1, 2, 3, 2, 1]}

single("Elu Relu Relu6 Selu Softplus Softsign", AROUND_THE_BENDS)
single("EluGrad ReluGrad Relu6Grad SeluGrad SoftplusGrad SoftsignGrad", floats(8), AROUND_THE_BENDS)
single("LeakyRelu", AROUND_THE_BENDS, alpha=0.3)
single("LeakyReluGrad", floats(8), AROUND_THE_BENDS, alpha=0.3)
single("L2Loss LogSoftmax Softmax", X)
single("SoftmaxCrossEntropyWithLogits", floats(2, 3), fed([[0.2, 0.5, 0.3], [0.0, 1.0, 0.0]]))
single("SparseSoftmaxCrossEntropyWithLogits", X, fed([3, 0, 1]))
single("InTopK", fed([[0.1, 0.5, 0.3, 0.2]] * 4), fed([0, 1, 2, 3]), k=2)
single("InTopKV2", fed([[0.1, 0.5, 0.3, 0.2]] * 4), fed([0, 1, 2, 3]), 2)
single("BiasAdd BiasAddV1", IMAGE, floats(2))
single("BiasAdd", IMAGE, floats(5), data_format="NCHW", variant="channels_first")
single("BiasAddGrad", IMAGE)

FILTER_2D, FILTER_3D = [3, 2, 2, 3], [2, 3, 2, 2, 2]
KERNEL_2D, KERNEL_3D = floats(*FILTER_2D, low=-1, high=1), floats(*FILTER_3D, low=-1, high=1)
GRADIENT_2D, GRADIENT_3D = floats(2, 3, 4, 3, low=-1, high=1), floats(1, 3, 3, 4, 2, low=-1, high=1)
DEPTHWISE_STEP: dict[str, Any] = {"strides": [1, 2, 2, 1], "padding": "SAME"}

single("Conv Conv2D", IMAGE, KERNEL_2D, **STEP_2D)
single("Conv2D", IMAGE, KERNEL_2D, strides=[1] * 4, padding="VALID", dilations=[1, 1, 2, 1], variant="dilated")
single("Conv2DBackpropInput", IMAGE_SHAPE, KERNEL_2D, GRADIENT_2D, **STEP_2D)
single("Conv2DBackpropFilter", IMAGE, FILTER_2D, GRADIENT_2D, **STEP_2D)
single("Conv3D", VOLUME, KERNEL_3D, **STEP_3D)
single("Conv3DBackpropFilter Conv3DBackpropInput", VOLUME, KERNEL_3D, GRADIENT_3D, **STEP_3D)
single("Conv3DBackpropInputV2", VOLUME_SHAPE, KERNEL_3D, GRADIENT_3D, **STEP_3D)
single("Conv3DBackpropFilterV2", VOLUME, FILTER_3D, GRADIENT_3D, **STEP_3D)
single("DepthwiseConv2dNative", IMAGE, KERNEL_2D, **DEPTHWISE_STEP)
single("DepthwiseConv2dNativeBackpropInput", IMAGE_SHAPE, KERNEL_2D, floats(2, 3, 2, 6), **DEPTHWISE_STEP)
single("DepthwiseConv2dNativeBackpropFilter", IMAGE, FILTER_2D, floats(2, 3, 2, 6), **DEPTHWISE_STEP)
single("Dilation2D", IMAGE, floats(2, 2, 2), rates=[1, 1, 2, 1], **STEP_2D)
single("ExtractImagePatches", IMAGE, ksizes=[1, 2, 2, 1], rates=[1, 1, 2, 1], **STEP_2D)
single("ExtractVolumePatches", VOLUME, ksizes=[1, 2, 2, 1, 1], **STEP_3D)


@cases("Conv2DBackpropFilterV2 Conv2DBackpropInputV2", Source.DEFINITION)
def convolution_gradient_from_tensors(d: Draw, op: str) -> Any:
    """These differ from their first versions only in taking a tensor where those take its shape."""
    x, kernel, gradient = IMAGE(d), KERNEL_2D(d), GRADIENT_2D(d)
    first_inputs = (x, FILTER_2D) if "Filter" in op else (IMAGE_SHAPE, kernel)
    answered_by(d, [call(op.removesuffix("V2"), *first_inputs, gradient, **STEP_2D)])
    return call(op, x, kernel, gradient, **STEP_2D)


single("AvgPool MaxPool", IMAGE, **POOL_2D)
single("AvgPool3D MaxPool3D", VOLUME, **POOL_3D)
single("MaxPoolV2", IMAGE, POOL_2D["ksize"], POOL_2D["strides"], padding="SAME")
single("MaxPoolWithArgmax", IMAGE, include_batch_in_index=True, **POOL_2D)
single("AvgPoolGrad", IMAGE_SHAPE, floats(2, 3, 4, 2), **POOL_2D)
single("AvgPool3DGrad", VOLUME_SHAPE, floats(1, 3, 3, 4, 2), **POOL_3D)


@cases("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3DGradGrad")
def max_pool_gradient(d: Draw, op: str) -> Any:
    x, window, pool = (VOLUME(d), POOL_3D, "MaxPool3D") if "3D" in op else (IMAGE(d), POOL_2D, "MaxPool")
    is_second_order = "GradGrad" in op
    if is_second_order:
        window = window | {"padding": "VALID"}
    y = call(pool, x, **window)
    gradient = floats(*(x if is_second_order else y).shape)(d)
    if op.endswith("V2"):
        return call(op, x, y, gradient, window["ksize"], window["strides"], padding=window["padding"])
    return call(op, x, y, gradient, **window)


@cases("MaxPoolGradWithArgmax")
def max_pool_gradient_by_index(d: Draw, op: str) -> Any:
    x = IMAGE(d)
    y, places = call("MaxPoolWithArgmax", x, **POOL_2D)
    return call(op, x, floats(*y.shape)(d), places, **POOL_2D)


LOCAL_RESPONSE: dict[str, Any] = {"depth_radius": 1, "bias": 1.5, "alpha": 0.7, "beta": 0.6}
BATCH_NORMS = "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"
NORM_INPUTS = IMAGE, floats(2), floats(2), floats(2), positives(2)

single("LRN", floats(1, 2, 2, 5), **LOCAL_RESPONSE)
single(BATCH_NORMS, *NORM_INPUTS, epsilon=0.1, is_training=False, first_outputs=1)
single(BATCH_NORMS, *NORM_INPUTS, epsilon=0.1, exponential_avg_factor=0.25, first_outputs=3, variant="training")
single(
    "BatchNormWithGlobalNormalization",
    IMAGE,
    floats(2),
    positives(2),
    floats(2),
    floats(2),
    variance_epsilon=0.1,
    scale_after_normalization=True,
)


@cases("LRNGrad")
def local_response_gradient(d: Draw, op: str) -> Any:
    x = floats(1, 2, 2, 5)(d)
    return call(op, floats(1, 2, 2, 5)(d), x, call("LRN", x, **LOCAL_RESPONSE), **LOCAL_RESPONSE)


@cases("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3")
def batch_norm_gradient(d: Draw, op: str) -> Any:
    x, scale = IMAGE(d), floats(2)(d)
    _, _, _, *reserves = call(op.replace("Grad", ""), x, scale, floats(2)(d), [], [], epsilon=0.1)
    return call(op, IMAGE(d), x, scale, *reserves, epsilon=0.1)[:3]


# A batch of 2, with 3 inputs and 4 units: the states, the weights, three peepholes and the bias.
LSTM_INPUTS = floats(2, 4), floats(2, 4), floats(7, 16, low=-1, high=1), floats(4), floats(4), floats(4), floats(16)

single("LSTMBlockCell", floats(2, 3), *LSTM_INPUTS, forget_bias=0.5, cell_clip=0.8, use_peephole=True)
single("BlockLSTM", np.int64(3), floats(3, 2, 3), *LSTM_INPUTS, forget_bias=0.5, cell_clip=0.8, use_peephole=True)
single("BlockLSTMV2", np.int64(3), floats(3, 2, 3), *LSTM_INPUTS, cell_clip=0.8, use_peephole=True)
single("GRUBlockCell", floats(2, 3), floats(2, 4), floats(7, 8), floats(7, 4), floats(8), floats(4))

STEPS, BATCH, WIDTH, UNITS = 4, 2, 3, 2
CUDNN_SIZES = 1, UNITS, WIDTH


class CudnnLayer:
    """One bidirectional layer's parameters, in the forms that cuDNN's ops and `cudnn_reference` take."""

    def __init__(self, d: Draw, mode: str) -> None:
        gates = GATES[mode]
        shapes = [(gates, UNITS, WIDTH), (gates, UNITS, UNITS), (gates, UNITS), (gates, UNITS)]
        self.directions = [[d.numbers.uniform(-1, 1, shape).astype("float32") for shape in shapes] for _ in range(2)]
        self.weights = [matrix for parts in self.directions for part in parts[:2] for matrix in part]
        self.biases = [vector for parts in self.directions for part in parts[2:] for vector in part]
        self.flat = np.concatenate([part.ravel() for part in self.weights + self.biases])
        self.attributes = {"rnn_mode": mode, "direction": "bidirectional"}


@cases("CudnnRNN CudnnRNNV2 CudnnRNNV3", Source.DEFINITION)
def cudnn_network(d: Draw, op: str) -> Any:
    mode = {"CudnnRNN": "rnn_tanh", "CudnnRNNV2": "gru", "CudnnRNNV3": "lstm"}[op]
    layer = CudnnLayer(d, mode)
    inputs = [floats(STEPS, BATCH, WIDTH)(d), floats(2, BATCH, UNITS)(d), floats(2, BATCH, UNITS)(d)]
    x, states, cells = (d.feeds[tensor] for tensor in inputs)
    inputs.append(d.feed(layer.flat))
    lengths = [STEPS, STEPS]
    if op == "CudnnRNNV3":
        lengths = [STEPS, 2]
        inputs.append(fed(lengths)(d))
    count = 3 if mode == "lstm" else 2
    d.known_outputs = cudnn_reference(mode, x, states, cells, layer.directions, lengths, 2)[:count]
    return call(op, *inputs, **layer.attributes)[:count]


@cases("CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2", Source.DEFINITION)
def cudnn_packing(d: Draw, op: str) -> Any:
    layer = CudnnLayer(d, "gru")
    d.known_outputs = [layer.flat]
    return call(op, *CUDNN_SIZES, list(map(d.feed, layer.weights)), list(map(d.feed, layer.biases)), **layer.attributes)


@cases("CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2", Source.DEFINITION)
def cudnn_unpacking(d: Draw, op: str) -> Any:
    layer = CudnnLayer(d, "gru")
    d.known_outputs = layer.weights + layer.biases
    counts = ["num_params_weights", "num_params_biases"] if op.endswith("V2") else ["num_params"]
    return call(op, *CUDNN_SIZES, d.feed(layer.flat), **dict.fromkeys(counts, len(layer.weights)), **layer.attributes)


@cases("CudnnRNNParamsSize", Source.DEFINITION)
def cudnn_size(d: Draw, op: str) -> Any:
    layer = CudnnLayer(d, "lstm")
    d.known_outputs = [np.array(layer.flat.size, np.int32)]
    return call(op, *CUDNN_SIZES, T=tf.float32, S=tf.int32, **layer.attributes)
