//! Crosses: for each example, every way to take one value from each column.

use std::ops::Range;

use super::call::{Call, Kernel, Outputs, int64_vector, kernel, sparse_positions, within_limit};
use super::hashes::{combined, strong_hash};
use crate::error::Result;
use crate::tensor::{DType, StringList, Tensor};
use crate::tf::fingerprint64;

/// The setting `columns` has a letter for each: `D` takes a matrix, `R` values and row splits, and `S` indices, values and
/// a shape. The operands that the columns leave are the kernel's own. The results are the crosses, their row splits, and
/// their indices and shape as a sparse matrix.
pub const KERNELS: &[Kernel] =
    &[kernel("JoinedCross", joined), kernel("HashedCross", hashed), kernel("SaltedCross", salted)];

struct Column<'a> {
    values: &'a Tensor,
    /// The values of each example.
    rows: Vec<Range<usize>>,
}

struct Columns<'a> {
    columns: Vec<Column<'a>>,
    /// Of the crosses.
    splits: Vec<i64>,
    next_operand: usize,
}

impl<'a> Columns<'a> {
    fn of(call: &Call<'a>) -> Result<Self> {
        let mut columns = vec![];
        let mut at = 0;
        for letter in call.text("columns")?.chars() {
            let (values, rows, operand_count) = match letter {
                'D' => (call.operand(at)?, dense_rows(call.shape(at)?)?, 1),
                'R' => (call.operand(at)?, call.rows(at + 1, call.operand(at)?.len())?, 2),
                _ => (call.operand(at + 1)?, sparse_rows(call, at)?, 3),
            };
            ensure!(matches!(values.dtype(), DType::String | DType::I64), "a column is {}", values.dtype());
            columns.push(Column { values, rows });
            at += operand_count;
        }
        let batch = columns.first().map_or(0, |first| first.rows.len());
        ensure!(columns.iter().all(|column| column.rows.len() == batch), "the columns differ in their number of rows");
        let mut splits = vec![0];
        for row in 0..batch {
            let count = columns.iter().fold(1usize, |count, column| count.saturating_mul(column.rows[row].len()));
            splits.push(within_limit(count.checked_add(splits[row] as usize), "crosses")? as i64);
        }
        Ok(Self { columns, splits, next_operand: at })
    }

    /// Shows `visit` each cross as a position in each column's values. The last column varies fastest.
    fn for_each(&self, mut visit: impl FnMut(&[usize]) -> Result<()>) -> Result<()> {
        let mut positions = vec![0; self.columns.len()];
        for (row, pair) in self.splits.windows(2).enumerate() {
            for cross in 0..(pair[1] - pair[0]) as usize {
                let mut rest = cross;
                for (position, column) in positions.iter_mut().zip(&self.columns).rev() {
                    let own = &column.rows[row];
                    *position = own.start + rest % own.len();
                    rest /= own.len();
                }
                visit(&positions)?;
            }
        }
        Ok(())
    }

    /// Folds the `hashes` of each cross's values, from `seed` or else from the first.
    fn hash_all(&self, call: &Call, hashes: &[Vec<u64>], seed: Option<u64>, buckets: i64) -> Outputs {
        let modulus = if buckets > 0 { buckets } else { i64::MAX } as u64;
        let mut crosses = vec![];
        self.for_each(|positions| {
            let own = positions.iter().zip(hashes).map(|(&position, hashes)| hashes[position]);
            crosses.push((seed.into_iter().chain(own).reduce(combined).unwrap_or(0) % modulus) as i64);
            Ok(())
        })?;
        self.outputs(call, int64_vector(crosses))
    }

    fn outputs(&self, call: &Call, crosses: Tensor) -> Outputs {
        let [indices, shape] = sparse_positions(&self.splits);
        Ok(vec![crosses, call.numbers(1, &[self.splits.len()], &self.splits)?, indices, shape])
    }
}

fn dense_rows(shape: &[usize]) -> Result<Vec<Range<usize>>> {
    let &[height, width] = shape else { bail!(Invalid, "a dense column has the shape {shape:?}, and is no matrix") };
    Ok((0..within_limit(Some(height), "rows")?).map(|row| row * width..(row + 1) * width).collect())
}

/// As in TensorFlow, entries count only for as long as they are in the order of their rows.
fn sparse_rows(call: &Call, first: usize) -> Result<Vec<Range<usize>>> {
    let indices = call.integers(first)?;
    let &[height @ (0..), _] = &call.integers(first + 2)?[..] else { bail!(Invalid, "a sparse column is no matrix") };
    ensure!(indices.len() == 2 * call.operand(first + 1)?.len(), "a sparse column's indices do not fit its values");
    let mut end = 0;
    let row = |row| {
        let start = end;
        end += indices[2 * start..].iter().step_by(2).take_while(|&&own| own == row as i64).count();
        start..end
    };
    Ok((0..within_limit(Some(height as usize), "rows")?).map(row).collect())
}

/// Takes a separator.
fn joined(call: &Call) -> Outputs {
    let columns = Columns::of(call)?;
    let separator = call.one_string(columns.next_operand)?;
    let as_text = |column: &Column| match column.values.string_list() {
        Ok(strings) => Ok(strings.clone()),
        Err(_) => StringList::of(column.values.to_ints().iter().map(i64::to_string)),
    };
    let texts: Vec<StringList> = columns.columns.iter().map(as_text).collect::<Result<_>>()?;
    let mut crosses = StringList::default();
    columns.for_each(|positions| {
        crosses.push_joined(positions.iter().zip(&texts).map(|(&position, texts)| texts.get(position)), separator)
    })?;
    columns.outputs(call, crosses.into_vector()?)
}

fn hashes_of(values: &Tensor, of_string: impl Fn(&[u8]) -> u64, of_integer: impl Fn(i64) -> u64) -> Vec<u64> {
    match values.string_list() {
        Ok(strings) => strings.iter().map(of_string).collect(),
        Err(_) => values.to_ints().into_iter().map(of_integer).collect(),
    }
}

fn hashed(call: &Call) -> Outputs {
    let columns = Columns::of(call)?;
    let hashes: Vec<_> =
        columns.columns.iter().map(|column| hashes_of(column.values, fingerprint64, |id| id as u64)).collect();
    columns.hash_all(call, &hashes, Some(call.int("hash_key")? as u64), call.int("num_buckets")?)
}

/// Takes the number of buckets, whether the hash is strong, and its salt.
fn salted(call: &Call) -> Outputs {
    let columns = Columns::of(call)?;
    let buckets = call.one_integer(columns.next_operand)?;
    let is_strong = call.one_integer(columns.next_operand + 1)? != 0;
    let &[first, second] = &call.integers(columns.next_operand + 2)?[..] else {
        bail!(Invalid, "the salt is not two integers")
    };
    let hash = |bytes: &[u8]| if is_strong { strong_hash([first, second], bytes) } else { fingerprint64(bytes) };
    let mut hashes = vec![];
    for (column, letter) in columns.columns.iter().zip(call.text("columns")?.chars()) {
        let is_dense = letter == 'D';
        if is_dense && is_strong && column.values.dtype() != DType::String {
            bail!(Unsupported, "TensorFlow has no strong hash of a dense column of integers");
        }
        // Of a sparse column's integer, TensorFlow hashes only the low four bytes.
        hashes.push(hashes_of(column.values, hash, |id| {
            if is_dense { id as u64 } else { hash(&(id as u32).to_le_bytes()) }
        }));
    }
    columns.hash_all(call, &hashes, None, buckets)
}
