//! The text files that fill lookup tables, with an entry on each line.

use std::borrow::Cow;

use super::numbers::Parsed;
use crate::error::Result;
use crate::tensor::{DType, Tensor};

/// Where on its line a key or a value is.
#[derive(Clone, Copy)]
pub enum Column {
    WholeLine,
    LineNumber,
    Field(usize),
}

impl Column {
    /// From TensorFlow's `key_index` or `value_index`.
    pub fn numbered(index: i64) -> Result<Self> {
        match index {
            -2 => Ok(Self::WholeLine),
            -1 => Ok(Self::LineNumber),
            0.. => Ok(Self::Field(index as usize)),
            _ => bail!(Invalid, "there is no column {index}"),
        }
    }
}

pub struct VocabularyFile<'a> {
    lines: Vec<Cow<'a, [u8]>>,
    delimiter: u8,
    /// Is added to line numbers.
    offset: i64,
}

impl<'a> VocabularyFile<'a> {
    /// With a `size`, the file must have that many lines, and any more are left out.
    pub fn new(content: &'a [u8], size: Option<usize>, delimiter: u8, offset: i64) -> Result<Self> {
        // TensorFlow drops a carriage return wherever it is.
        let without_returns = |line: &'a [u8]| match line.strip_suffix(b"\r").unwrap_or(line) {
            line if line.contains(&b'\r') => line.iter().copied().filter(|&byte| byte != b'\r').collect(),
            line => Cow::Borrowed(line),
        };
        let mut lines: Vec<Cow<[u8]>> = content.split(|&byte| byte == b'\n').map(without_returns).collect();
        lines.pop_if(|last| last.is_empty());
        if let Some(size) = size {
            ensure!(lines.len() >= size, "the vocabulary has {} lines, and the model needs {size}", lines.len());
            lines.truncate(size);
        }
        if let Some(empty) = lines.iter().position(|line| line.is_empty()) {
            return Err(error!(Invalid, "line {} is empty", empty + 1).hint("remove it: TensorFlow refuses it too"));
        }
        Ok(Self { lines, delimiter, offset })
    }

    pub fn column(&self, column: Column, dtype: DType) -> Result<Tensor> {
        let count = self.lines.len();
        let mut parsed = Parsed::new(dtype);
        for (line, number) in self.lines.iter().zip(1..) {
            let text = match column {
                Column::WholeLine => Some(&**line),
                Column::Field(index) => line.split(|&byte| byte == self.delimiter).nth(index),
                Column::LineNumber => break,
            };
            let added =
                text.ok_or_else(|| error!(Invalid, "it has too few columns")).and_then(|text| parsed.push(text));
            added.map_err(|error| error.context(format_args!("line {number}")))?;
        }
        let offset =
            |numbers: Vec<i64>| -> Vec<i64> { numbers.into_iter().map(|x| x.wrapping_add(self.offset)).collect() };
        match (column, dtype) {
            (Column::LineNumber, DType::I64) => {
                Ok(Tensor::from_pods(dtype, [count], offset((0..count as i64).collect())))
            }
            (Column::LineNumber, _) => bail!(Invalid, "line numbers are int64, not {dtype}"),
            // TensorFlow offsets the numbers that it reads of this type, and of no other.
            (_, DType::I32) => Ok(Tensor::from_ints(dtype, [count], &offset(parsed.into_tensor(&[count])?.to_ints()))),
            _ => parsed.into_tensor(&[count]),
        }
    }
}
