//! The values that a batch of records has for one feature, and the tensors that they become.

use std::ops::Range;

use super::wire::{self, Field};
use crate::error::Result;
use crate::host::call::{int64_vector, sparse_positions, within_limit};
use crate::tensor::{DType, StringList, Tensor, element_count};
use crate::tf::{Feature, FeatureOrigin, Layout};

/// The types of a feature's lists, at their field numbers less one.
const KINDS: [DType; 3] = [DType::String, DType::F32, DType::I64];

#[derive(Default)]
struct Values {
    strings: StringList,
    /// The bytes of floats or of integers.
    numbers: Vec<u8>,
}

pub struct Column<'a> {
    feature: &'a Feature,
    default: Option<&'a Tensor>,
    /// The values in a fixed feature, or in one row of a padded one.
    row_length: usize,
    values: Values,
    /// Where the values of each record, or of each step, start.
    value_splits: Vec<i64>,
    /// Where the steps of each record start.
    step_splits: Vec<i64>,
}

impl<'a> Column<'a> {
    pub fn new(feature: &'a Feature, default: Option<&'a Tensor>) -> Result<Self> {
        ensure!(KINDS.contains(&feature.dtype), "a feature cannot be {}", feature.dtype);
        let default = default.filter(|default| !default.is_empty());
        let (row_length, default_length) = match &feature.layout {
            Layout::Fixed(shape) => (element_count(shape), element_count(shape)),
            Layout::Padded(shape) => (element_count(shape).filter(|&length| length > 0), Some(1)),
            Layout::Sparse | Layout::Ragged(_) => (Some(1), None),
        };
        let fits = |default: &Tensor| default.dtype() == feature.dtype && Some(default.len()) == default_length;
        ensure!(default.is_none_or(fits), "a default does not fit its feature");
        let row_length = within_limit(row_length, "values of a feature")?;
        Ok(Self {
            feature,
            default,
            row_length,
            values: Values::default(),
            value_splits: vec![0],
            step_splits: vec![0],
        })
    }

    pub fn key(&self) -> &'a [u8] {
        &self.feature.key
    }

    /// Adds what the next record has under the feature's key.
    pub fn add(&mut self, encoded: Option<&[u8]>) -> Result<()> {
        let is_fixed = matches!(self.feature.layout, Layout::Fixed(_));
        if self.feature.origin == FeatureOrigin::Steps {
            ensure!(encoded.is_some() || !is_fixed || self.feature.may_lack_steps, "its list is required, and missing");
            wire::for_each_message(encoded.unwrap_or_default(), |_, step| self.add_values(step))?;
            self.step_splits.push(self.value_splits.len() as i64 - 1);
            return Ok(());
        }
        // In an Example, a feature of no kind counts as missing.
        match encoded.filter(|encoded| !encoded.is_empty() || self.feature.origin != FeatureOrigin::Example) {
            None if is_fixed => {
                let missing = || error!(Invalid, "it is required, and missing").hint("add it to the example");
                self.values.extend(self.default.ok_or_else(missing)?, 0..self.row_length)?;
                self.end_row()
            }
            encoded => self.add_values(encoded.unwrap_or_default()),
        }
    }

    fn count(&self) -> usize {
        if self.feature.dtype == DType::String {
            self.values.strings.len()
        } else {
            self.values.numbers.len() / self.feature.dtype.size()
        }
    }

    fn end_row(&mut self) -> Result<()> {
        self.value_splits.push(within_limit(Some(self.count()), "values of a feature")? as i64);
        Ok(())
    }

    fn add_values(&mut self, encoded: &[u8]) -> Result<()> {
        let dtype = self.feature.dtype;
        let before = self.count();
        wire::for_each_message(encoded, |number, list| match KINDS.get((number as usize).wrapping_sub(1)) {
            Some(&kind) if kind == dtype => self.values.read_list(dtype, list),
            Some(kind) => bail!(Invalid, "it holds {kind} values, not {dtype}"),
            None => Err(wire::damaged()),
        })?;
        let added = self.count() - before;
        let length = self.row_length;
        match self.feature.layout {
            Layout::Fixed(_) => ensure!(added == length, "it has {added} values, not {length}"),
            _ => ensure!(added.is_multiple_of(length), "it has {added} values, which is no multiple of {length}"),
        }
        self.end_row()
    }

    /// Gives the values if they are dense; indices, values and shape if sparse; values and row splits if ragged. With
    /// steps, dense values are followed by each record's number of steps, and ragged ones have outer and inner splits.
    pub fn finish(self) -> Result<Vec<Tensor>> {
        let Feature { dtype, origin, layout, .. } = self.feature;
        let count = self.count();
        let Self { values, value_splits, step_splits, default, row_length, .. } = self;
        let values = values.into_tensor(*dtype, &[count])?;
        let splits_as = |dtype: &DType, splits: &[i64]| Tensor::from_ints(*dtype, [splits.len()], splits);
        Ok(match (layout, *origin == FeatureOrigin::Steps) {
            (Layout::Fixed(shape), false) => vec![values.reshaped([&[value_splits.len() - 1], &shape[..]].concat())?],
            (Layout::Padded(shape), false) => {
                let row_splits: Vec<i64> = value_splits.iter().map(|split| split / row_length as i64).collect();
                vec![padded(&values, &row_splits, shape, default)?]
            }
            (Layout::Fixed(shape) | Layout::Padded(shape), true) => {
                let lengths = step_splits.windows(2).map(|pair| pair[1] - pair[0]).collect();
                vec![padded(&values, &step_splits, shape, None)?, int64_vector(lengths)]
            }
            (Layout::Sparse, has_steps) => {
                let [indices, shape] =
                    if has_steps { sparse_steps(&step_splits, &value_splits) } else { sparse_positions(&value_splits) };
                vec![indices, values, shape]
            }
            (Layout::Ragged(dtype), false) => vec![values, splits_as(dtype, &value_splits)],
            (Layout::Ragged(dtype), true) => {
                vec![values, splits_as(dtype, &step_splits), splits_as(dtype, &value_splits)]
            }
        })
    }
}

impl Values {
    /// A list's numbers may be packed or not.
    fn read_list(&mut self, dtype: DType, list: &[u8]) -> Result<()> {
        wire::for_each_field(list, |number, field| {
            match (dtype, field) {
                _ if number != 1 => return Err(wire::damaged()),
                (DType::String, Field::Bytes(string)) => self.strings.push(string)?,
                (DType::F32, Field::Fixed32(bytes)) => self.numbers.extend(bytes),
                (DType::F32, Field::Bytes(packed)) if packed.len().is_multiple_of(4) => {
                    self.numbers.extend_from_slice(packed)
                }
                (DType::I64, Field::Varint(value)) => self.numbers.extend(value.to_le_bytes()),
                (DType::I64, Field::Bytes(mut packed)) => {
                    while !packed.is_empty() {
                        self.numbers.extend(wire::varint(&mut packed)?.to_le_bytes());
                    }
                }
                _ => return Err(wire::damaged()),
            }
            Ok(())
        })
    }

    fn extend(&mut self, source: &Tensor, mut elements: Range<usize>) -> Result<()> {
        if source.dtype() == DType::String {
            let strings = source.string_list()?;
            return elements.try_for_each(|element| self.strings.push(strings.get(element)));
        }
        let size = source.dtype().size();
        self.numbers.extend_from_slice(&source.as_bytes()[elements.start * size..elements.end * size]);
        Ok(())
    }

    fn into_tensor(self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        if dtype == DType::String { self.strings.into_tensor(shape) } else { Tensor::new(dtype, shape, self.numbers) }
    }
}

/// Fills each record's rows up to the most that any has, with `filler` or else with zeros.
fn padded(values: &Tensor, row_splits: &[i64], row_shape: &[usize], filler: Option<&Tensor>) -> Result<Tensor> {
    let dtype = values.dtype();
    let zero =
        if dtype == DType::String { Tensor::from_strings([], [""])? } else { Tensor::from_ints(dtype, [], &[0]) };
    let most_rows = row_splits.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0) as usize;
    let shape = [&[row_splits.len() - 1, most_rows], row_shape].concat();
    within_limit(element_count(&shape), "padded values of a feature")?;
    let row_length = element_count(row_shape).unwrap_or(0);
    let mut all = Values::default();
    for pair in row_splits.windows(2) {
        let own = pair[0] as usize * row_length..pair[1] as usize * row_length;
        all.extend(values, own.clone())?;
        (own.len()..most_rows * row_length).try_for_each(|_| all.extend(filler.unwrap_or(&zero), 0..1))?;
    }
    all.into_tensor(dtype, &shape)
}

/// The indices and the dense shape, whose axes are records, steps and values.
fn sparse_steps(step_splits: &[i64], value_splits: &[i64]) -> [Tensor; 2] {
    let mut indices = vec![];
    let mut shape = vec![step_splits.len() as i64 - 1, 0, 0];
    for (steps, record) in step_splits.windows(2).zip(0..) {
        shape[1] = shape[1].max(steps[1] - steps[0]);
        for (values, step) in value_splits[steps[0] as usize..=steps[1] as usize].windows(2).zip(0..) {
            shape[2] = shape[2].max(values[1] - values[0]);
            indices.extend((0..values[1] - values[0]).map(|value| [record, step, value]));
        }
    }
    [Tensor::from_pods(DType::I64, [indices.len(), 3], indices), int64_vector(shape)]
}
