//! Programs whose results follow from the specification, from arithmetic or from XLA.
