"""A small named case for every op type that converts, with the outputs that TensorFlow gives."""
