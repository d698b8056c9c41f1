//! Lookup tables. One is two tensors, its keys and their values, with a first axis over the entries.
//!
//! Strings stay ids here, so a lookup never reads the vocabulary's bytes.

use std::cmp::Ordering;

use super::call::{Call, Kernel, Outputs, Strings};
use crate::error::Result;
use crate::tensor::{Tensor, checked_size, with_room};

const fn on_ids(name: &'static str, run: fn(&Call) -> Outputs) -> Kernel {
    Kernel { name, run, strings: Strings::AsIds }
}

/// Each takes a table's keys and values first.
pub const KERNELS: &[Kernel] = &[
    on_ids("TableFind", find),
    on_ids("TableInsert", |call| {
        let repeats = if call.flag("repeats_must_agree")? { Repeats::MustAgree } else { Repeats::LastWins };
        Entries::at(call, 0)?.followed_by(&Entries::at(call, 2)?)?.distinct(repeats).map(Entries::into_vec)
    }),
    on_ids("TableRemove", |call| Entries::at(call, 0)?.without(call.operand(2)?).map(Entries::into_vec)),
];

/// What it means if a key is given twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    LastWins,
    MustAgree,
}

pub struct Entries {
    pub keys: Tensor,
    pub values: Tensor,
}

/// The positions along a tensor's first axis, as bytes.
#[derive(Clone, Copy)]
struct Rows<'a> {
    bytes: &'a [u8],
    width: usize,
    count: usize,
}

impl<'a> Rows<'a> {
    fn of(tensor: &'a Tensor) -> Self {
        let (&count, row) = tensor.shape().split_first().unwrap_or((&1, &[]));
        Self { bytes: tensor.as_bytes(), width: row.iter().product::<usize>() * tensor.dtype().size(), count }
    }

    fn get(self, index: usize) -> &'a [u8] {
        &self.bytes[index * self.width..][..self.width]
    }

    /// The positions in the order of their rows. Equal rows keep theirs.
    fn sorted(self) -> Vec<usize> {
        let mut positions: Vec<usize> = (0..self.count).collect();
        positions.sort_by(|&a, &b| order(self.get(a), self.get(b)));
        positions
    }

    /// Where `key` is, given the position of the row at each place of the sorted order.
    fn search(self, key: &[u8], position_at: impl Fn(usize) -> usize) -> Option<usize> {
        let mut low = 0;
        let mut count = self.count;
        while count > 1 {
            let half = count / 2;
            low += if order(self.get(position_at(low + half)), key).is_le() { half } else { 0 };
            count -= half;
        }
        (count == 1).then(|| position_at(low)).filter(|&position| self.get(position) == key)
    }
}

/// The order of a table's keys: that of unsigned little-endian numbers, in which a vocabulary's ids already are.
fn order(a: &[u8], b: &[u8]) -> Ordering {
    if let (Ok(a), Ok(b)) = (a.try_into(), b.try_into()) {
        u32::from_le_bytes(a).cmp(&u32::from_le_bytes(b))
    } else if let (Ok(a), Ok(b)) = (a.try_into(), b.try_into()) {
        u64::from_le_bytes(a).cmp(&u64::from_le_bytes(b))
    } else {
        a.iter().rev().cmp(b.iter().rev())
    }
}

fn has_rows_like(tensor: &Tensor, other: &Tensor) -> bool {
    tensor.dtype() == other.dtype() && !tensor.shape().is_empty() && tensor.shape().get(1..) == other.shape().get(1..)
}

/// A tensor of `count` rows like those of `like`.
fn collected<'a>(like: &Tensor, count: usize, rows: impl Iterator<Item = &'a [u8]>) -> Result<Tensor> {
    let shape = [&[count], &like.shape()[1..]].concat();
    let mut bytes = with_room(checked_size(like.dtype(), &shape)?)?;
    rows.for_each(|row| bytes.extend_from_slice(row));
    Tensor::new(like.dtype(), shape, bytes)
}

impl Entries {
    pub fn new(keys: Tensor, values: Tensor) -> Result<Self> {
        let fits = keys.shape().first().is_some_and(|count| Some(count) == values.shape().first());
        ensure!(
            fits && Rows::of(&keys).width > 0,
            "keys of shape {:?} do not fit values of shape {:?}",
            keys.shape(),
            values.shape()
        );
        Ok(Self { keys, values })
    }

    fn at(call: &Call, first: usize) -> Result<Self> {
        Self::new(call.operand(first)?.clone(), call.operand(first + 1)?.clone())
    }

    fn into_vec(self) -> Vec<Tensor> {
        vec![self.keys, self.values]
    }

    fn picked(&self, positions: &[usize]) -> Result<Self> {
        let pick = |tensor| {
            let rows = Rows::of(tensor);
            collected(tensor, positions.len(), positions.iter().map(|&position| rows.get(position)))
        };
        Ok(Self { keys: pick(&self.keys)?, values: pick(&self.values)? })
    }

    fn followed_by(&self, more: &Self) -> Result<Self> {
        let join = |own: &Tensor, more: &Tensor| {
            ensure!(has_rows_like(more, own), "the new entries are not of the table's types and shapes");
            collected(own, own.shape()[0] + more.shape()[0], [own.as_bytes(), more.as_bytes()].into_iter())
        };
        Ok(Self { keys: join(&self.keys, &more.keys)?, values: join(&self.values, &more.values)? })
    }

    /// One entry for each key, in the order that lets a lookup search them.
    pub fn distinct(&self, repeats: Repeats) -> Result<Self> {
        let [keys, values] = [&self.keys, &self.values].map(Rows::of);
        let mut kept = vec![];
        for same in keys.sorted().chunk_by(|&a, &b| keys.get(a) == keys.get(b)) {
            let last = same[same.len() - 1];
            if repeats == Repeats::MustAgree
                && let Some(other) = same.iter().find(|&&other| values.get(other) != values.get(last))
            {
                bail!(Invalid, "entries {other} and {last} of the table have one key, and different values");
            }
            kept.push(last);
        }
        self.picked(&kept)
    }

    pub fn without(&self, removed: &Tensor) -> Result<Self> {
        ensure!(has_rows_like(removed, &self.keys), "the keys are not of the table's type and shape");
        let [keys, removed] = [&self.keys, removed].map(Rows::of);
        let sorted = removed.sorted();
        let is_kept = |&position: &usize| removed.search(keys.get(position), |place| sorted[place]).is_none();
        self.picked(&(0..keys.count).filter(is_kept).collect::<Vec<_>>())
    }
}

/// Also takes the keys to look up, and a default for all of them or for each.
fn find(call: &Call) -> Outputs {
    let table = Entries::at(call, 0)?;
    let [wanted, defaults] = [call.operand(2)?, call.operand(3)?];
    let fits = has_rows_like(wanted, &table.keys) && has_rows_like(defaults, &table.values);
    let [keys, values, wanted, defaults] = [&table.keys, &table.values, wanted, defaults].map(Rows::of);
    ensure!(fits && [1, wanted.count].contains(&defaults.count), "the keys or the default do not fit the table");
    // A table that a session keeps gets other ids in each call, and so loses its order.
    let sorted = if call.flag("is_sorted")? { None } else { Some(keys.sorted()) };
    let value =
        |index| match keys.search(wanted.get(index), |place| sorted.as_ref().map_or(place, |sorted| sorted[place])) {
            Some(position) => values.get(position),
            None => defaults.get(index % defaults.count),
        };
    Ok(vec![collected(&table.values, wanted.count, (0..wanted.count).map(value))?])
}
