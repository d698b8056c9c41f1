//! Reading and writing YAML. This is the only use of `serde_yaml`, which is no longer maintained.
//!
//! It writes YAML 1.2, in which `on` and `12:0` are text. PyYAML reads 1.1, so the writing is done here.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Number, Value};

use crate::error::{Result, Wording};
use crate::source::File;

/// A longer key has to be marked with `?`.
const LONGEST_PLAIN_KEY: usize = 1000;

/// `hint` is the next step if the text is not such a value.
pub fn read<T: DeserializeOwned>(file: &File, hint: impl Into<Wording>) -> Result<T> {
    let text = file.text()?;
    serde_yaml::from_str(text).map_err(|cause| {
        let error = match cause.location() {
            Some(place) => {
                let written = format!(" at line {} column {}", place.line(), place.column());
                error!(Invalid, "{}", cause.to_string().replacen(&written, "", 1)).in_text(text, place.index())
            }
            None => error!(Invalid, "{cause}"),
        };
        error.in_file(&file.path).hint(hint)
    })
}

/// What JSON would say of `value`, in a form that YAML 1.1 and 1.2 read alike.
pub fn write(value: &impl Serialize) -> Result<String> {
    // Through the text, so that a float32 keeps its shortest digits.
    let value = serde_json::to_string(value).and_then(|json| serde_json::from_str(&json));
    let mut text = String::new();
    block(&value.map_err(|cause| error!(Internal, "cannot print the report: {cause}"))?, "", &mut text);
    Ok(text)
}

/// Continues the last line of `text` with `value`, whose further lines start with `indent`.
fn block(value: &Value, indent: &str, text: &mut String) {
    let deeper = format!("{indent}  ");
    let line_start = |position: usize| if position == 0 { "" } else { indent };
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                text.extend([line_start(position), "- "]);
                block(item, &deeper, text);
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            for (position, (key, field)) in fields.iter().enumerate() {
                let key = scalar(key);
                let key = if key.len() > LONGEST_PLAIN_KEY { format!("? {key}\n{indent}") } else { key };
                text.extend([line_start(position), &key, ":"]);
                let inner = if field.is_array() { indent } else { &deeper };
                let has_lines = field.get(0).is_some() || field.as_object().is_some_and(|fields| !fields.is_empty());
                text.extend(if has_lines { ["\n", inner] } else { [" ", ""] });
                block(field, inner, text);
            }
        }
        Value::String(string) => *text += &(scalar(string) + "\n"),
        Value::Number(value) => *text += &(number(value) + "\n"),
        other => *text += &format!("{other}\n"),
    }
}

/// YAML 1.1 takes a number with an exponent for text, unless it has a point and the exponent has a sign.
fn number(value: &Number) -> String {
    let text = value.to_string();
    let Some((digits, exponent)) = text.split_once('e') else { return text };
    let point = if digits.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with(['+', '-']) { "" } else { "+" };
    format!("{digits}{point}e{sign}{exponent}")
}

/// Bare if no YAML reader could take it for anything but text, else quoted in ASCII.
pub fn scalar(text: &str) -> String {
    const KEYWORDS: [&str; 12] =
        ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_/.-".contains(c))
        && !KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    if is_plain {
        return text.to_owned();
    }
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' => character.to_string(),
        ..='\u{ffff}' => format!("\\u{:04x}", u32::from(character)),
        _ => format!("\\U{:08x}", u32::from(character)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_yaml_1_1_would_misread_is_spelled_out() {
        let report = json!({"on": ["12:0", 1e-7, 1e30], "rows": [{"no": [], "shape": [[1], null]}]});
        let wanted = "\"on\":\n- \"12:0\"\n- 1.0e-7\n- 1.0e+30\nrows:\n- \"no\": []\n  shape:\n  - - 1\n  - null\n";
        assert_eq!(write(&report).unwrap(), wanted);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded::seeded(64, 5))]

        #[test]
        fn any_text_reads_back(text in "(?s).{0,12}|[a-z_~0-9:. #-]{0,5}|True|null|1e3") {
            let report = json!({"list": [{&text: {&text: [&text]}, format!("{text}.").repeat(1100): [{}, 1]}]});
            proptest::prop_assert_eq!(serde_yaml::from_str::<Value>(&write(&report).unwrap()).unwrap(), report);
        }
    }
}
