//! Matching the tensors of input and expected-output files to a computation's keys and types.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{json, npy, npz, safetensors};
use crate::error::{Result, choices};
use crate::source::{self, File};
use crate::tensor::{DType, Tensor};

/// An input or output that a file may give a value for.
#[derive(Clone, Debug)]
pub struct Slot {
    pub key: String,
    pub dtype: DType,
    /// The declared size of each dimension, for those that an empty list in JSON cannot show.
    pub sizes: Vec<Option<usize>>,
}

impl Slot {
    /// An empty tensor, with the dimensions that the slot has after its own.
    pub fn with_hidden_sizes(&self, tensor: Tensor) -> Result<Tensor> {
        let hidden = self.sizes.iter().skip(tensor.shape().len()).map(|size| size.unwrap_or(0));
        if tensor.is_empty() {
            tensor.reshaped(tensor.shape().iter().copied().chain(hidden).collect::<Vec<_>>())
        } else {
            Ok(tensor)
        }
    }
}

/// Values for a computation's inputs or outputs. A float may stand for any float, and an integer for any integer type
/// that holds it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Values {
    /// An npz, safetensors or JSON file; `KEY=FILE.npy`; or a bare npy file, where there is only one key.
    File(PathBuf),
    /// Tensors by key.
    Tensors(Vec<(String, Tensor)>),
}

impl Values {
    /// The tensors of a map or a list.
    pub fn tensors(tensors: impl IntoIterator<Item = (impl Into<String>, Tensor)>) -> Self {
        Self::Tensors(tensors.into_iter().map(|(key, tensor)| (key.into(), tensor)).collect())
    }

    /// Whatever may be the file in `FILE` or `KEY=FILE`. No output may replace one of these.
    pub fn paths(&self) -> Vec<&Path> {
        let Self::File(argument) = self else { return vec![] };
        let text = argument.to_str().unwrap_or_default();
        text.match_indices('=').map(|(at, _)| Path::new(&text[at + 1..])).chain([argument.as_path()]).collect()
    }
}

impl<P: AsRef<Path>> From<P> for Values {
    fn from(path: P) -> Self {
        Self::File(path.as_ref().to_owned())
    }
}

/// Which end of a computation the slots are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role<'a> {
    /// With the name of the TensorFlow signature, if they are those of one.
    Input {
        signature: Option<&'a str>,
    },
    Output,
}

impl fmt::Display for Role<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Output { "output" } else { "input" })
    }
}

enum Given {
    Tensor(Tensor),
    Json(serde_json::Value),
}

/// Finds a key. A tensor's name may be written with or without `:0`.
pub fn position_of<'a>(name: &str, mut keys: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    let bare = name.strip_suffix(":0").unwrap_or(name);
    keys.clone()
        .position(|key| key == name)
        .or_else(|| keys.position(|key| key.strip_suffix(":0").unwrap_or(key) == bare))
}

/// Reads `feeds` into `values`, which has a value of the slot's type, or none, for each slot.
pub fn read_feeds(feeds: &[Values], slots: &[Slot], role: Role, values: &mut [Option<Tensor>]) -> Result<()> {
    for feed in feeds {
        match feed {
            Values::File(argument) => {
                let (key, path) = split_argument(argument, slots);
                File::open(path)
                    .and_then(|file| fill_slots(file, key, slots, role, values))
                    .map_err(|error| error.in_file(path))?;
            }
            Values::Tensors(tensors) => {
                for (key, tensor) in tensors {
                    let index = slot_for(Some(key), slots, role)?;
                    fill_slot(&slots[index], Given::Tensor(tensor.clone()), role, &mut values[index])?;
                }
            }
        }
    }
    Ok(())
}

/// Puts one file's tensors into `values`. With a `key`, the file must hold just one.
pub fn fill_slots(
    file: File,
    key: Option<&str>,
    slots: &[Slot],
    role: Role,
    values: &mut [Option<Tensor>],
) -> Result<()> {
    let positions: rustc_hash::FxHashMap<&str, usize> = slots.iter().map(|slot| &*slot.key).zip(0..).collect();
    let is_safetensors = super::Format::of(&file.path) == super::Format::Safetensors;
    let mut found = read_file(file, slots, role)?;
    if key.is_some() {
        ensure!(found.len() == 1, "KEY=FILE needs a file of one array, and this has {}", found.len());
        found[0].0 = key.map(str::to_owned);
    }
    let exact = |name: &Option<String>| positions.get(name.as_deref()?).copied();
    // One file of weights serves all the signatures of a module, so it may hold more than this one takes.
    let is_shared = role != Role::Output && is_safetensors && found.iter().any(|(name, _)| exact(name).is_some());
    for (name, given) in found {
        let index = match exact(&name).map_or_else(|| slot_for(name.as_deref(), slots, role), Ok) {
            Err(_) if is_shared => continue,
            index => index?,
        };
        fill_slot(&slots[index], given, role, &mut values[index])?;
    }
    Ok(())
}

fn fill_slot(
    slot @ Slot { key, dtype, .. }: &Slot,
    given: Given,
    role: Role,
    place: &mut Option<Tensor>,
) -> Result<()> {
    let value = match given {
        Given::Tensor(tensor) => converted(tensor, *dtype),
        Given::Json(value) => json::tensor(&value, *dtype).and_then(|tensor| slot.with_hidden_sizes(tensor)),
    };
    let value = value.map_err(|error| error.context(format_args!("{role} `{key}`")))?;
    if place.replace(value).is_some() {
        bail!(Usage, "the {role} `{key}` is given twice");
    }
    Ok(())
}

/// Keys and paths may both hold `=`, so an existing file and then a known key decide.
fn split_argument<'a>(argument: &'a Path, slots: &[Slot]) -> (Option<&'a str>, &'a Path) {
    let text = argument.to_str().unwrap_or_default();
    let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let is_key = |key: &str| position_of(key, slots.iter().map(|slot| slot.key.as_str())).is_some();
    match splits.clone().find(|(key, _)| is_key(key)).or_else(|| splits.next()) {
        Some((key, path)) if !argument.exists() => (Some(key), Path::new(path)),
        _ => (None, argument),
    }
}

/// The named tensors of an npz or safetensors file.
pub fn read_named(file: &File) -> Result<Vec<(String, Tensor)>> {
    let is_safetensors = safetensors::is_safetensors(&file.data);
    let read = || {
        ensure!(is_safetensors || file.data.starts_with(b"PK"), "this is not an npz or safetensors file");
        if is_safetensors { safetensors::read(&file.data) } else { npz::read(file) }
    };
    read().map_err(|error| error.in_file(&file.path))
}

fn read_file(file: File, slots: &[Slot], role: Role) -> Result<Vec<(Option<String>, Given)>> {
    let file = source::decompressed(file)?;
    let named = if file.data.starts_with(npy::MAGIC) {
        return Ok(vec![(None, Given::Tensor(npy::read(&file.data)?))]);
    } else if safetensors::is_safetensors(&file.data) || file.data.starts_with(b"PK") {
        read_named(&file)?
    } else {
        let file = file.into_utf8()?;
        source::refuse_placeholder(&file.data)?;
        let refusal = |what| error!(Invalid, "the file is {what}").hint("write it with numpy.savez");
        let text = file.text().map_err(|_| refusal("not npy, npz, safetensors or UTF-8 JSON"))?;
        if text.trim_ascii().is_empty() {
            return Err(refusal("empty"));
        }
        let values = json::read(text, slots, role)?;
        return Ok(values.into_iter().map(|(key, value)| (key, Given::Json(value))).collect());
    };
    Ok(named.into_iter().map(|(key, tensor)| (Some(key), Given::Tensor(tensor))).collect())
}

fn slot_for(name: Option<&str>, slots: &[Slot], role: Role) -> Result<usize> {
    let keys = slots.iter().map(|slot| slot.key.as_str());
    let Some(name) = name else {
        let error = error!(Usage, "the value has no key, and there are {} {role}s", slots.len());
        return if slots.len() == 1 {
            Ok(0)
        } else {
            Err(error.hint(format!("write KEY=FILE; {}", choices("", keys))))
        };
    };
    let by_position = || name.strip_prefix("arr_")?.parse().ok().filter(|&index| index < slots.len());
    let found = position_of(name, keys.clone()).or_else(by_position);
    found.ok_or_else(|| error!(Usage, "there is no {role} `{name}`").hint(choices(name, keys)))
}

/// A float may stand for any float, and an integer for any integer type that holds it.
fn converted(tensor: Tensor, dtype: DType) -> Result<Tensor> {
    let given = tensor.dtype();
    if given == dtype {
        Ok(tensor)
    } else if given.is_float() && dtype.is_float() {
        Ok(Tensor::from_floats(dtype, tensor.shape(), &tensor.to_floats()))
    } else if given.is_complex() && dtype.is_complex() {
        let parts = Tensor::new(given.real(), [tensor.len() * 2], tensor.data().clone())?;
        Tensor::new(dtype, tensor.shape(), converted(parts, dtype.real())?.data().clone())
    } else if given.is_integer() && dtype.is_integer() {
        let values = tensor.to_ints();
        let (least, greatest) = dtype.int_range();
        let exact = |&value: &i64| if given.is_signed() { i128::from(value) } else { i128::from(value as u64) };
        if let Some(value) = values.iter().map(exact).find(|value| !(least..=greatest).contains(value)) {
            bail!(Usage, "{value} does not fit {dtype}");
        }
        Ok(Tensor::from_ints(dtype, tensor.shape(), &values))
    } else {
        Err(error!(Usage, "it is {dtype}, but the array is {given}").hint("convert the array with .astype"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::files::{Format, write};

    fn fed(content: &[u8], slots: &[(&str, DType)]) -> Result<Vec<Option<Tensor>>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let slots: Vec<_> = slots.iter().map(|&(key, dtype)| Slot { key: key.into(), dtype, sizes: vec![] }).collect();
        let mut values = vec![None; slots.len()];
        read_feeds(&[file.path().into()], &slots, Role::Input { signature: Some("s") }, &mut values)?;
        Ok(values)
    }

    #[test]
    fn every_json_form_gives_the_same_tensor() {
        let wanted = Some(Tensor::from_floats(DType::F32, [2], &[1.0, f64::NEG_INFINITY]));
        for text in [
            r#"[1, -Infinity]"#,
            r#"{"x:0": ["1.0", "-Infinity"]}"#,
            r#"{"signature_name": "s", "instances": [1, -Infinity]}"#,
            r#"{"instances": [{"x": 1}, {"x": -Infinity}]}"#,
            r#"{"id": "request 7", "instances": [1, -Infinity], "parameters": {}}"#,
            "\u{feff}{\"inputs\": {\"x\": [1.0, -Infinity]}}",
        ] {
            assert_eq!(fed(text.as_bytes(), &[("x", DType::F32)]).unwrap()[0], wanted, "{text}");
        }
    }

    #[test]
    fn a_large_integer_may_be_quoted() {
        let wanted = Tensor::from_ints(DType::I64, [1], &[(1 << 53) + 1]);
        assert_eq!(fed(br#"["9007199254740993"]"#, &[("x", DType::I64)]).unwrap(), [Some(wanted)]);
    }

    #[test]
    fn wrong_json_is_explained() {
        let refusal = |text: &str| fed(text.as_bytes(), &[("x", DType::U8)]).unwrap_err().to_string();
        assert!(refusal("[[1], [2, 3]]").contains("not all of length 1"));
        assert!(refusal("[256]").contains("256 is not a uint8"));
        assert!(refusal(r#"{"x": 1, "x": 2}"#).contains("`x` is given twice"));
        assert!(refusal(r#"{"instances": [{"x": 1, "x": 2}]}"#).contains("`x` is given twice"));
        assert!(refusal(r#"{"signature_name": "t", "inputs": 1}"#).contains("(t), or remove signature_name"));
        assert!(refusal("[1,\n// two\n2]").contains(":2:1: bad JSON: expected value\n  | // two"));
        assert!(refusal(r#"{"instances": [1], "inputs": [1]}"#).contains("no input `instances`"));
        assert!(refusal(r#"{"instances": [1], "x": [2]}"#).contains("no input `instances`"));
        assert!(refusal(" \n").contains("empty"));
        assert!(refusal(r#"{"y": 1}"#).contains("choose from: x"));
    }

    #[test]
    fn written_files_are_read_back_and_integers_must_fit() {
        let narrow = Tensor::from_floats(DType::BF16, [2], &[1.5, -3.0]);
        let large = Tensor::from_ints(DType::I64, [], &[300]);
        for format in [Format::Npz, Format::Safetensors] {
            let mut file = Vec::new();
            let mut notes = Vec::new();
            write(format, &[("a/b", &narrow), ("n", &large)], &mut file, &mut notes).unwrap();
            assert_eq!(notes.len(), usize::from(format == Format::Npz));
            let read = fed(&file, &[("a/b", DType::BF16), ("n", DType::I16)]).unwrap();
            assert_eq!(read, [Some(narrow.clone()), Some(Tensor::from_ints(DType::I16, [], &[300]))]);
            let error = fed(&file, &[("a/b", DType::BF16), ("n", DType::I8)]).unwrap_err();
            assert!(error.to_string().contains("300 does not fit int8"));
        }
    }
}
