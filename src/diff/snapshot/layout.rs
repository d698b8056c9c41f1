//! YAML in which each node, weight, input, output and entry has a line of its own, which is what a line diff needs.

use serde_json::Value;

use crate::yaml::scalar;

pub fn block(mapping: &Value, indent: &str, text: &mut String) {
    let is_record =
        |value: &Value| value.get("name").or(value.get("dtype")).or(value.get("path")).is_some_and(Value::is_string);
    let is_block = |value: &Value| value.as_object().is_some_and(|fields| !fields.is_empty()) && !is_record(value);
    for (key, value) in mapping.as_object().into_iter().flatten() {
        *text += &format!("{indent}{}:", scalar(key));
        match value {
            Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
                *text += "\n";
                for item in items {
                    if is_block(item) {
                        *text += &format!("{indent}-\n");
                        block(item, &format!("{indent}  "), text);
                    } else {
                        *text += &format!("{indent}- {}\n", inline(item));
                    }
                }
            }
            value if is_block(value) => {
                *text += "\n";
                block(value, &format!("{indent}  "), text);
            }
            value => *text += &format!(" {}\n", inline(value)),
        }
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{}: {}", scalar(key), inline(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}
