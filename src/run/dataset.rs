//! Reading samples one after another: feeds, the lines of JSON Lines, and the records of TFRecord files.

use std::fmt;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::limits::MAX_RECORD_BYTES;
use crate::model::Port;
use crate::source::{self, extension};
use crate::tensor::files::{Slot, is_binary, json_tensor, parse_json, position_of};
use crate::tensor::{DType, Tensor};
use crate::tf::records::{Records, starts_with_record};
use crate::verify;

/// The inputs of one feed, or of one example with a first axis of one added.
pub struct Sample<'a> {
    /// For each input of the computation.
    pub fed: Vec<Option<Tensor>>,
    pub place: Place<'a>,
}

#[derive(Clone, Copy)]
pub struct Place<'a> {
    file: &'a Path,
    part: Part,
}

#[derive(Clone, Copy)]
enum Part {
    Whole,
    /// From 1.
    Line(usize),
    /// From 0, as examples are counted.
    Record(usize),
}

impl Place<'_> {
    /// Says that an error is about this sample.
    pub fn of(self, error: Error) -> Error {
        match self.part {
            Part::Whole => error,
            Part::Line(line) => error.on_line(line),
            Part::Record(record) => error.context(format_args!("record {record}")),
        }
        .in_file(self.file)
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.part {
            Part::Whole => write!(f, "{}", self.file.display()),
            Part::Line(line) => write!(f, "line {line} of {}", self.file.display()),
            Part::Record(record) => write!(f, "record {record} of {}", self.file.display()),
        }
    }
}

/// A sample's inputs, and those that all samples share.
pub fn with_shared(
    mut own: Vec<Option<Tensor>>,
    shared: &[Option<Tensor>],
    inputs: &[Port],
) -> Result<Vec<Option<Tensor>>> {
    for ((input, shared), port) in own.iter_mut().zip(shared).zip(inputs) {
        if let Some(shared) = shared
            && input.replace(shared.clone()).is_some()
        {
            bail!(Usage, "the input `{}` is given twice", port.key);
        }
    }
    Ok(own)
}

/// The files of a folder, by name, without hidden ones. Any other path stands for itself.
pub fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let list = || path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
    let mut files = list().map_err(|error| error.in_file(path))?;
    files.retain(|file| file.is_file() && !file.file_name().unwrap_or_default().to_string_lossy().starts_with('.'));
    if files.is_empty() {
        return Err(error!(Usage, "the folder holds no samples").in_file(path));
    }
    files.sort();
    Ok(files)
}

/// Shows `visit` each sample of a file. A pipe holds records, or else lines.
pub fn for_each_sample<'a>(
    file: &'a Path,
    inputs: &[Port],
    signature: Option<&str>,
    visit: &mut dyn FnMut(Sample<'a>) -> Result<()>,
) -> Result<()> {
    let as_feed = || {
        let fed = verify::read_inputs(&[file.into()], inputs, signature)?;
        Ok(Sample { fed, place: Place { file, part: Part::Whole } })
    };
    // `KEY=FILE` is no path.
    if !file.exists() {
        return as_feed().and_then(visit);
    }
    let in_file = |error: Error| error.in_file(file);
    let mut content = source::streamed(file, starts_with_record).map_err(in_file)?;
    let kind = extension(Path::new(file.to_string_lossy().trim_end_matches(".gz")));
    if kind.starts_with("tfrecord") || content.fill_buf().is_ok_and(starts_with_record) {
        for_each_record(file, content, inputs, visit).map_err(in_file)
    } else if ["jsonl", "ndjson"].contains(&&*kind) || !file.is_file() {
        for_each_line(file, content, inputs, visit).map_err(in_file)
    } else {
        as_feed().and_then(visit)
    }
}

fn for_each_record<'a>(
    file: &'a Path,
    content: impl Read,
    inputs: &[Port],
    visit: &mut dyn FnMut(Sample<'a>) -> Result<()>,
) -> Result<()> {
    let of_strings = || inputs.iter().enumerate().filter(|(_, port)| port.dtype == Some(DType::String));
    let mut candidates: Vec<_> = of_strings().filter(|(_, port)| port.default.is_none()).collect();
    if candidates.is_empty() {
        candidates = of_strings().collect();
    }
    let [(position, port)] = candidates[..] else {
        let error = error!(Usage, "a TFRecord file feeds one input of strings, and the model has {}", candidates.len());
        return Err(error.hint("give a .jsonl file, or choose a signature that takes serialized Examples"));
    };
    let shape = vec![1; port.shape.as_ref().map_or(1, Vec::len)];
    let mut records = Records::new(content);
    for number in 0.. {
        let Some(record) = records.next_record()? else { break };
        let mut fed = vec![None; inputs.len()];
        fed[position] = Some(Tensor::from_strings(&shape[..], [record])?);
        visit(Sample { fed, place: Place { file, part: Part::Record(number) } })?;
    }
    Ok(())
}

fn for_each_line<'a>(
    file: &'a Path,
    mut content: impl BufRead,
    inputs: &[Port],
    visit: &mut dyn FnMut(Sample<'a>) -> Result<()>,
) -> Result<()> {
    let slots: Vec<Slot> = inputs.iter().map(Port::slot).collect::<Result<_>>()?;
    let mut line = String::new();
    for number in 1.. {
        line.clear();
        let read = (&mut content).take(MAX_RECORD_BYTES as u64).read_line(&mut line);
        match read.map_err(|cause| error!(Invalid, "line {number}: {cause}").hint("save the file as UTF-8"))? {
            0 => break,
            MAX_RECORD_BYTES => bail!(Limit, "line {number} is over the limit of {} MiB", MAX_RECORD_BYTES >> 20),
            _ => {}
        }
        let text = line.trim_start_matches('\u{feff}').trim_ascii_end();
        if !text.is_empty() {
            let fed = instance(text, inputs, &slots).map_err(|error| error.on_line(number))?;
            visit(Sample { fed, place: Place { file, part: Part::Line(number) } })?;
        }
    }
    Ok(())
}

/// `{KEY: value}` without the batch's axis, as in TF Serving's `instances`. The only input needs no key.
fn instance(text: &str, inputs: &[Port], slots: &[Slot]) -> Result<Vec<Option<Tensor>>> {
    let keys = || slots.iter().map(|slot| slot.key.as_str());
    let mut fed = vec![None; inputs.len()];
    let values = match parse_json(text)? {
        Value::Object(values) if !is_binary(&values) => values,
        value if slots.len() == 1 => [(slots[0].key.clone(), value)].into_iter().collect(),
        _ => bail!(Usage, "the model has {} inputs, so an instance is an object with their keys", slots.len()),
    };
    for (key, value) in values {
        let unknown = || error!(Usage, "there is no input `{key}`").hint(crate::error::choices(&key, keys()));
        let position = position_of(&key, keys()).ok_or_else(unknown)?;
        let Slot { dtype, sizes, .. } = &slots[position];
        let mut tensor = json_tensor(&value, *dtype).map_err(|error| error.context(format_args!("input `{key}`")))?;
        // An input of the instance's own rank has no axis for a batch.
        if inputs[position].shape.is_none() || sizes.len() > tensor.shape().len() {
            tensor = tensor.reshaped([&[1], tensor.shape()].concat())?;
        }
        fed[position] = Some(slots[position].with_hidden_sizes(tensor)?);
    }
    Ok(fed)
}
