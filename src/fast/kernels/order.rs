//! Sorting, top-k and arg-max along rows, by integer keys. A row with a NaN goes through the op's own body.

use super::formula::{Formula, trial_numbers};
use super::{Context, share};
use crate::fast::view::{Axes, Slot, View};
use crate::reference::{Cell, Codec, merge_sort, total_order_key};
use crate::tensor::DType;

const TASK_ELEMENTS: usize = 4 << 10;
const CYCLES_TO_SORT: usize = 40;

/// A tensor, as rows along one of its axes.
pub struct Rows {
    slot: Slot,
    codec: Codec,
    offset: usize,
    starts: Axes,
    stride: usize,
    length: usize,
}

impl Rows {
    /// Along the view's last axis.
    pub fn of(view: &View) -> Self {
        let last = view.shape.len() - 1;
        let (starts, codec) = (view.select(&Vec::from_iter(0..last)).axes(), Codec::of(view.dtype));
        Self {
            slot: view.slot,
            codec,
            offset: view.offset,
            starts,
            stride: view.strides[last],
            length: view.shape[last],
        }
    }

    fn row<'a>(&'a self, context: Context<'a>, index: usize) -> Row<'a> {
        let start = (self.offset + self.starts.offset(index)) * self.codec.dtype.size();
        Row { rows: self, bytes: &context.slots.bytes(self.slot)[start..] }
    }
}

struct Row<'a> {
    rows: &'a Rows,
    bytes: &'a [u8],
}

impl Row<'_> {
    fn get(&self, position: usize) -> Cell {
        self.rows.codec.load(self.bytes, position * self.rows.stride)
    }

    fn copy(&self, positions: &[usize], out: &mut [u8]) {
        fn copy<const SIZE: usize>(row: &Row, positions: &[usize], out: &mut [u8]) {
            let (elements, out) = (row.bytes.as_chunks::<SIZE>().0, out.as_chunks_mut().0);
            out.iter_mut().zip(positions).for_each(|(out, position)| *out = elements[position * row.rows.stride]);
        }
        match self.rows.codec.dtype.size() {
            1 => copy::<1>(self, positions, out),
            2 => copy::<2>(self, positions, out),
            4 => copy::<4>(self, positions, out),
            8 => copy::<8>(self, positions, out),
            _ => copy::<16>(self, positions, out),
        }
    }
}

/// An order of numbers other than NaN, in which the least key comes first.
#[derive(Clone, Copy)]
pub struct Keys {
    dtype: DType,
    is_descending: bool,
    zeros_are_equal: bool,
}

impl Keys {
    /// The first order that passes the test, if the type has keys.
    fn find(dtype: DType, test: impl Fn(Self) -> bool) -> Option<Self> {
        use DType::*;
        let orders = [(false, true), (true, true), (false, false), (true, false)];
        let mut all =
            orders.map(|(is_descending, zeros_are_equal)| Self { dtype, is_descending, zeros_are_equal }).into_iter();
        matches!(dtype, F32 | F64 | F16 | BF16 | I8 | I16 | I32 | I64 | U8 | U16 | U32)
            .then(|| all.find(|&keys| test(keys)))?
    }

    /// The order that a sort's body stands for, if it looks only at the first tensor.
    pub fn of_comparator(dtype: DType, comparator: &Formula) -> Option<Self> {
        let numbers = trial_numbers(dtype);
        let agrees =
            |keys: Self, a: Cell, b: Cell| comparator.call::<1>(&[a, b])[0].is_true() == (keys.key(a) < keys.key(b));
        let test = |keys| numbers.iter().all(|&a| numbers.iter().all(|&b| agrees(keys, a, b)));
        Self::find(dtype, test).filter(|_| comparator.compared == 1)
    }

    /// The order by which the body of a reduction of values and indices picks both from the better side.
    pub fn of_choice([dtype, index_dtype]: [DType; 2], body: &Formula) -> Option<Self> {
        let pairs = |dtype| {
            let numbers = trial_numbers(dtype);
            numbers.iter().flat_map(|&a| numbers.iter().map(move |&b| [a, b])).collect::<Vec<_>>()
        };
        let (values, indices) = (pairs(dtype), pairs(index_dtype));
        let agrees = |keys: Self, [a, b]: [Cell; 2], [i, j]: [Cell; 2]| {
            let wanted = if keys.key(a) < keys.key(b) { [a, i] } else { [b, j] };
            keys.key(a) == keys.key(b) || body.call(&[a, i, b, j]) == wanted
        };
        // A tie has to leave a value that is as good.
        let ties = |keys: Self, [a, b]: [Cell; 2], [i, j]: [Cell; 2]| {
            keys.key(a) != keys.key(b) || [a, b].contains(&body.call::<2>(&[a, i, b, j])[0])
        };
        let test = |keys| values.iter().all(|&x| indices.iter().all(|&y| agrees(keys, x, y) && ties(keys, x, y)));
        index_dtype.is_integer().then(|| Self::find(dtype, test))?
    }

    #[inline(always)]
    fn of_float(self, number: f64) -> i64 {
        // Adding -0 changes nothing, and adding +0 only -0.
        self.directed(total_order_key(number + if self.zeros_are_equal { 0.0 } else { -0.0 }))
    }

    #[inline(always)]
    fn directed(self, key: i64) -> i64 {
        key ^ -i64::from(self.is_descending)
    }

    fn key(self, cell: Cell) -> i64 {
        if self.dtype.is_float() { self.of_float(cell.real()) } else { self.directed(cell.0 as i64) }
    }

    fn is_nan(self, cell: Cell) -> bool {
        self.dtype.is_float() && cell.real().is_nan()
    }

    /// Writes a row's keys, and says whether it has a NaN.
    fn read(self, context: Context, row: &Row, keys: &mut [i64]) -> bool {
        let mut has_nan = false;
        if self.dtype == DType::F32 && row.rows.stride == 1 {
            context.isa.run(
                #[inline(always)]
                |_| {
                    let mut nans = 0;
                    for (key, &word) in keys.iter_mut().zip(row.bytes.as_chunks().0) {
                        nans |= u32::from(f32::from_le_bytes(word).is_nan());
                        *key = self.of_float(f32::from_le_bytes(word).into());
                    }
                    has_nan = nans != 0;
                },
            );
        } else {
            for (position, key) in keys.iter_mut().enumerate() {
                let cell = row.get(position);
                has_nan |= self.is_nan(cell);
                *key = self.key(cell);
            }
        }
        has_nan
    }
}

/// Shares out the rows. `work` gets the first of some rows, and their part of each result.
fn share_rows(rows: &Rows, cycles: usize, outs: Vec<&mut [u8]>, work: impl Fn(usize, Vec<&mut [u8]>) + Sync) {
    let (count, per_task) = (rows.starts.count(), (TASK_ELEMENTS / rows.length).max(1));
    let mut parts: Vec<_> = outs.into_iter().map(|out| out.chunks_mut(out.len() / count * per_task)).collect();
    let tasks =
        (0..count).step_by(per_task).map(|first| (first, parts.iter_mut().filter_map(Iterator::next).collect()));
    share((count * rows.length).saturating_mul(cycles), tasks, |(first, outs)| work(first, outs));
}

/// A stable sort by the first tensor.
pub struct Sort {
    pub tensors: Vec<Rows>,
    pub comparator: Formula,
    pub keys: Keys,
    /// How many of each sorted row are wanted.
    pub kept: usize,
}

impl Sort {
    pub fn run(&self, context: Context, outs: Vec<&mut [u8]>) {
        let by = &self.tensors[0];
        share_rows(by, CYCLES_TO_SORT, outs, |first, mut outs| {
            let mut keys = vec![0; by.length];
            let (mut pairs, mut order) = (Vec::new(), Vec::new());
            for index in 0..outs[0].len() / (self.kept * by.codec.dtype.size()) {
                let row = by.row(context, first + index);
                order.clear();
                if self.keys.read(context, &row, &mut keys) {
                    order.extend(0..by.length);
                    let mut precedes = |a, b| Ok(self.comparator.call::<1>(&[row.get(a), row.get(b)])[0].is_true());
                    let _cannot_fail = merge_sort(&mut order, &mut vec![0; by.length], &mut precedes);
                } else {
                    self.least_pairs(&keys, &mut pairs);
                    order.extend(pairs.iter().map(|&pair| pair as usize));
                }
                for (tensor, out) in self.tensors.iter().zip(&mut outs) {
                    let bytes = self.kept * tensor.codec.dtype.size();
                    tensor.row(context, first + index).copy(&order, &mut out[index * bytes..][..bytes]);
                }
            }
        });
    }

    /// The least keys in order, each in the high half of a number that has its position in the low half.
    fn least_pairs(&self, keys: &[i64], pairs: &mut Vec<i128>) {
        let cut = |pairs: &mut Vec<i128>| {
            let worst = *pairs.select_nth_unstable(self.kept - 1).1;
            pairs.truncate(self.kept);
            (worst >> 64) as i64
        };
        pairs.clear();
        let (room, mut worst) = (2 * self.kept + 32, i64::MAX);
        for (position, &key) in keys.iter().enumerate() {
            if key <= worst {
                pairs.push(i128::from(key) << 64 | position as i128);
                if pairs.len() == room {
                    worst = cut(pairs);
                }
            }
        }
        cut(pairs);
        pairs.sort_unstable();
    }
}

/// A reduction of values and their indices to those of the best.
pub struct Choice {
    pub values: Rows,
    pub indices: Rows,
    pub initial: [View; 2],
    pub body: Formula,
    pub keys: Keys,
}

impl Choice {
    pub fn run(&self, context: Context, outs: Vec<&mut [u8]>) {
        let initial =
            self.initial.each_ref().map(|view| Codec::of(view.dtype).load(context.slots.bytes(view.slot), view.offset));
        share_rows(&self.values, 2, outs, |first, mut outs| {
            let mut keys = vec![0; self.values.length];
            for index in 0..outs[0].len() / self.values.codec.dtype.size() {
                let (values, indices) =
                    (self.values.row(context, first + index), self.indices.row(context, first + index));
                let next = |position| [values.get(position), indices.get(position)];
                let step = |[best, at]: [Cell; 2], position| {
                    let [value, index] = next(position);
                    self.body.call(&[best, at, value, index])
                };
                let [best, at] = if self.keys.read(context, &values, &mut keys) || self.keys.is_nan(initial[0]) {
                    (0..keys.len()).fold(initial, step)
                } else {
                    // Only the body knows what becomes of a tie.
                    let mut least = i64::MAX;
                    context.isa.run(
                        #[inline(always)]
                        |_| least = keys.iter().copied().fold(i64::MAX, i64::min),
                    );
                    let mut tied = (0..keys.len()).filter(|&position| keys[position] == least);
                    let start = if least < self.keys.key(initial[0]) { tied.next().map(next) } else { None };
                    tied.fold(start.unwrap_or(initial), step)
                };
                self.values.codec.store(outs[0], index, best);
                self.indices.codec.store(outs[1], index, at);
            }
        });
    }
}
