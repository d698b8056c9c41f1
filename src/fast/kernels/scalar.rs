//! An element-wise op on single numbers, as a loop's counters and indices have. It allocates nothing.

use super::Context;
use crate::fast::buffer::Data;
use crate::fast::view::View;
use crate::reference::{Cell, Codec, Rule};

pub struct Scalar {
    pub rule: Rule,
    pub operands: Vec<(View, Codec)>,
    pub result: Codec,
}

impl Scalar {
    pub fn run(&self, context: Context) -> Data {
        let mut cells = [Cell(0); 3];
        for (cell, (view, codec)) in cells.iter_mut().zip(&self.operands) {
            *cell = codec.load(context.slots.bytes(view.slot), view.offset);
        }
        let bits = self.result.encode(self.rule.apply(cells[0], cells[1], cells[2])) as u64;
        Data::Number { bytes: bits.to_le_bytes(), length: self.result.dtype.size() }
    }
}
