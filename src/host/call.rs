//! A host call as its kernel sees it. It may come from a file, so every getter checks what it gives.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::ir::{Attr, Attrs, TensorType};
use crate::limits::MAX_EXPANDED_ENTRIES;
use crate::tensor::{DType, StringList, Tensor};

pub type Outputs = Result<Vec<Tensor>>;

/// How a kernel takes and gives strings.
#[derive(PartialEq, Eq)]
pub enum Strings {
    AsBytes,
    AsIds,
}

pub struct Kernel {
    pub name: &'static str,
    pub run: fn(&Call) -> Outputs,
    pub strings: Strings,
}

pub const fn kernel(name: &'static str, run: fn(&Call) -> Outputs) -> Kernel {
    Kernel { name, run, strings: Strings::AsBytes }
}

/// Methods that take a number read that operand, and those that take a name, that setting.
pub struct Call<'a> {
    pub settings: &'a Attrs,
    pub operands: &'a [Tensor],
    pub results: &'a [TensorType],
}

impl<'a> Call<'a> {
    pub fn operand(&self, position: usize) -> Result<&'a Tensor> {
        self.operands.get(position).ok_or_else(|| error!(Invalid, "operand {position} is missing"))
    }

    pub fn shape(&self, position: usize) -> Result<&'a [usize]> {
        Ok(self.operand(position)?.shape())
    }

    pub fn strings(&self, position: usize) -> Result<&'a StringList> {
        self.operand(position)?.string_list()
    }

    pub fn one_string(&self, position: usize) -> Result<&'a [u8]> {
        let strings = self.strings(position)?;
        ensure!(strings.len() == 1, "operand {position} has {} strings, not one", strings.len());
        Ok(strings.get(0))
    }

    pub fn integers(&self, position: usize) -> Result<Vec<i64>> {
        let operand = self.operand(position)?;
        ensure!(operand.dtype().is_integer() || operand.dtype() == DType::Bool, "operand {position} has no integers");
        Ok(operand.to_ints())
    }

    pub fn one_integer(&self, position: usize) -> Result<i64> {
        match self.integers(position)?[..] {
            [value] => Ok(value),
            _ => bail!(Invalid, "operand {position} is not one integer"),
        }
    }

    /// The rows into which an operand of row splits divides `count` values.
    pub fn rows(&self, position: usize, count: usize) -> Result<Vec<Range<usize>>> {
        rows_of(&self.integers(position)?, count)
    }

    fn setting<T>(&self, name: &str, pick: impl FnOnce(&'a Attr) -> Option<T>) -> Result<T> {
        self.settings
            .get(name)
            .and_then(pick)
            .ok_or_else(|| error!(Invalid, "the setting `{name}` is missing or wrong"))
    }

    pub fn int(&self, name: &str) -> Result<i64> {
        self.setting(name, as_int)
    }

    pub fn ints(&self, name: &str) -> Result<Vec<i64>> {
        self.list(name)?.iter().map(as_int).collect::<Option<_>>().ok_or_else(|| error!(Invalid, "`{name}` is wrong"))
    }

    pub fn list(&self, name: &str) -> Result<&'a [Attr]> {
        self.setting(name, |attr| if let Attr::Array(items) = attr { Some(&items[..]) } else { None })
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        self.setting(name, |attr| if let Attr::Bool(value) = attr { Some(*value) } else { None })
    }

    pub fn bytes(&self, name: &str) -> Result<&'a [u8]> {
        self.setting(name, |attr| if let Attr::Str(bytes) = attr { Some(&bytes[..]) } else { None })
    }

    pub fn text(&self, name: &str) -> Result<&'a str> {
        self.setting(name, Attr::as_str)
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let value = self.text(name)?;
        let chosen = choices.iter().find(|(spelling, _)| *spelling == value);
        chosen.map(|(_, meaning)| *meaning).ok_or_else(|| error!(Unsupported, "`{name}` is \"{value}\""))
    }

    pub fn result_type(&self, position: usize) -> Result<DType> {
        Ok(self.results.get(position).ok_or_else(|| error!(Invalid, "result {position} is missing"))?.dtype)
    }

    /// A result of numbers, in its own type.
    pub fn numbers(&self, position: usize, shape: &[usize], values: &[i64]) -> Result<Tensor> {
        let dtype = self.result_type(position)?;
        ensure!(dtype != DType::String, "result {position} is no string");
        Ok(Tensor::from_ints(dtype, shape, values))
    }

    /// A number for each string of the first operand.
    pub fn measure_each(&self, measure: impl FnMut(&[u8]) -> i64) -> Outputs {
        Ok(vec![self.numbers(0, self.shape(0)?, &self.strings(0)?.iter().map(measure).collect::<Vec<_>>())?])
    }

    /// A string for each of the first operand's, which `rewrite` writes.
    pub fn rewrite_each(&self, mut rewrite: impl FnMut(&[u8], &mut StringList) -> Result<()>) -> Outputs {
        let mut results = StringList::default();
        self.for_each(|string| rewrite(string, &mut results).and_then(|()| results.end_string()))?;
        Ok(vec![results.into_tensor(self.shape(0)?)?])
    }

    /// Shows `visit` each string of the first operand, and names the one at which it fails.
    pub fn for_each(&self, mut visit: impl FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
        let operand = self.operand(0)?;
        let at = |position, error: Error| match operand.len() {
            1 => error,
            _ => error.context(format_args!("element {:?}", operand.index_of(position))),
        };
        self.strings(0)?
            .iter()
            .enumerate()
            .try_for_each(|(position, string)| visit(string).map_err(|error| at(position, error)))
    }
}

fn as_int(attr: &Attr) -> Option<i64> {
    if let Attr::Int(value, _) = attr { Some(*value) } else { None }
}

pub fn rows_of(splits: &[i64], count: usize) -> Result<Vec<Range<usize>>> {
    let is_sound = splits.first() == Some(&0) && splits.last() == Some(&(count as i64)) && splits.is_sorted();
    ensure!(is_sound, "the row splits do not rise from 0 to the number of values, {count}");
    Ok(splits.windows(2).map(|pair| pair[0] as usize..pair[1] as usize).collect())
}

pub fn int64_vector(values: Vec<i64>) -> Tensor {
    Tensor::from_pods(DType::I64, [values.len()], values)
}

/// The indices and the dense shape of a sparse matrix, whose rows start at `splits` and have no gaps.
pub fn sparse_positions(splits: &[i64]) -> [Tensor; 2] {
    let lengths = || splits.windows(2).map(|pair| pair[1] - pair[0]);
    let entries = lengths().zip(0..).flat_map(|(length, row)| (0..length).map(move |column| [row, column]));
    let indices: Vec<[i64; 2]> = entries.collect();
    let shape = vec![lengths().len() as i64, lengths().max().unwrap_or(0)];
    [Tensor::from_pods(DType::I64, [indices.len(), 2], indices), int64_vector(shape)]
}

/// Refuses to make more than the limit of something, before any is made. `None` stands for an overflow.
pub fn within_limit(count: Option<usize>, what: &str) -> Result<usize> {
    count.filter(|&count| count <= MAX_EXPANDED_ENTRIES).ok_or_else(|| {
        error!(Limit, "the {what} are over the limit of {MAX_EXPANDED_ENTRIES}").hint("run fewer or smaller examples")
    })
}
