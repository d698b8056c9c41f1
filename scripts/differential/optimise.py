"""TensorFlow's own graph optimisers, which make the fused ops."""

from __future__ import annotations

import os

GRAPPLER, REMAPPER_ALONE, FOR_INFERENCE = "Grappler", "remapper", "optimize_for_inference"


def optimised(optimiser: str, encoded: bytes, outputs: list[str]) -> bytes:
    """The graph as `optimiser` leaves it. Most fusions need oneDNN, so this runs apart from the plain kernels."""
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
    import tensorflow as tf
    from tensorflow.python.grappler import tf_optimizer
    from tensorflow.python.tools import optimize_for_inference_lib

    graph = tf.compat.v1.GraphDef.FromString(encoded)
    nodes = [name.split(":")[0] for name in outputs]
    if optimiser == FOR_INFERENCE:
        return bytes(optimize_for_inference_lib.fuse_resize_and_conv(graph, nodes).SerializeToString())
    for node in graph.node:
        node.device = "/job:localhost/replica:0/task:0/device:CPU:0"
    meta = tf.compat.v1.MetaGraphDef(graph_def=graph)
    meta.collection_def["train_op"].node_list.value.extend(nodes)
    config = tf.compat.v1.ConfigProto()
    if optimiser == REMAPPER_ALONE:
        config.graph_options.rewrite_options.optimizers.append("remap")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return bytes(tf_optimizer.OptimizeGraph(config, meta).SerializeToString())
