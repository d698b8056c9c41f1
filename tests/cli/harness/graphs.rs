//! Small graphs in the text format, for tests whose answers follow from arithmetic.

use super::Sandbox;

/// A sandbox in which `g.pbtxt` holds these nodes.
pub fn with_graph(nodes: &[String]) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.write("g.pbtxt", nodes.concat());
    sandbox
}

/// A node of `float32` tensors. `attrs` are further `key: value` pairs, such as `("axis", "i: 1")`.
pub fn node(name: &str, op: &str, inputs: &[&str], attrs: &[(&str, &str)]) -> String {
    let inputs: String = inputs.iter().map(|input| format!(" input: {input:?}")).collect();
    let types = [(if inputs.is_empty() { "dtype" } else { "T" }, "type: DT_FLOAT")];
    let types = types.iter().filter(|(key, _)| attrs.iter().all(|attr| attr.0 != *key));
    let attrs: String =
        types.chain(attrs).map(|(key, value)| format!(" attr {{ key: {key:?} value {{ {value} }} }}")).collect();
    format!("node {{ name: {name:?} op: {op:?}{inputs}{attrs} }}\n")
}

/// A constant of a type such as `INT32`. `values` is the text of its fields, such as `int_val: [1, 2]`.
pub fn constant(name: &str, dtype: &str, shape: &[i64], values: &str) -> String {
    let tensor = format!("tensor {{ dtype: DT_{dtype} tensor_shape {{ {} }} {values} }}", dims(shape));
    node(name, "Const", &[], &[("dtype", &format!("type: DT_{dtype}")), ("value", &tensor)])
}

pub fn ints(name: &str, values: &[i64]) -> String {
    constant(name, "INT32", &[values.len() as i64], &format!("int_val: {values:?}"))
}

pub fn input(name: &str, dtype: &str, shape: &[i64]) -> String {
    let attrs = [("dtype", &*format!("type: DT_{dtype}")), ("shape", &format!("shape {{ {} }}", dims(shape)))];
    node(name, "Placeholder", &[], &attrs)
}

fn dims(shape: &[i64]) -> String {
    shape.iter().map(|size| format!("dim {{ size: {size} }} ")).collect()
}

/// The input `x`, a vector of any length.
pub fn vector_input() -> String {
    input("x", "FLOAT", &[-1])
}
