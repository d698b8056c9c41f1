"""Builds random small graphs in TensorFlow and holds the product against its answers."""
