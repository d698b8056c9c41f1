//! Small graphs in the text format, for tests whose answers follow from arithmetic.

/// A node of `float32` tensors. `attrs` are further `key: value` pairs, such as `("axis", "i: 1")`.
pub fn node(name: &str, op: &str, inputs: &[&str], attrs: &[(&str, &str)]) -> String {
    let inputs: String = inputs.iter().map(|input| format!(" input: {input:?}")).collect();
    let types = [(if inputs.is_empty() { "dtype" } else { "T" }, "type: DT_FLOAT")];
    let attrs: String =
        types.iter().chain(attrs).map(|(key, value)| format!(" attr {{ key: {key:?} value {{ {value} }} }}")).collect();
    format!("node {{ name: {name:?} op: {op:?}{inputs}{attrs} }}\n")
}

/// The input `x`, a vector of any length.
pub fn vector_input() -> String {
    node("x", "Placeholder", &[], &[("shape", "shape { dim { size: -1 } }")])
}
