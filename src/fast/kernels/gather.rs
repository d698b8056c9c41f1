//! `gather`, into a dense row for each slice.

use super::{Context, share};
use crate::fast::view::{Axes, View};
use crate::reference::Codec;
use crate::tensor::strided::BoxCopy;

const TASK_BYTES: usize = 16 << 10;
const CYCLES_PER_SLICE: usize = 16;

pub struct Gathering {
    pub operand: View,
    /// Dense, with a vector for each slice.
    pub indices: View,
    /// For each element of a vector.
    pub components: Vec<Component>,
    /// Where the batching axes alone put each slice in the operand.
    pub batched: Axes,
    pub copy: BoxCopy,
    pub slice_bytes: usize,
}

/// An axis along which an index moves a slice.
pub struct Component {
    /// The index is clamped to this.
    pub most: usize,
    pub stride: usize,
}

impl Gathering {
    pub fn run(&self, context: Context, out: &mut [u8]) {
        let (operand, indices) = (context.slots.bytes(self.operand.slot), context.slots.bytes(self.indices.slot));
        let codec = Codec::of(self.indices.dtype);
        let per_task = (TASK_BYTES / self.slice_bytes).max(1);
        let cost = out.len() / self.slice_bytes * CYCLES_PER_SLICE + out.len() / 8;
        share(cost, out.chunks_mut(per_task * self.slice_bytes).enumerate(), |(task, out)| {
            let mut position = task * per_task * self.components.len();
            for (out, batch) in out.chunks_exact_mut(self.slice_bytes).zip(self.batched.offsets(task * per_task)) {
                let mut start = self.operand.offset + batch;
                for Component { most, stride } in &self.components {
                    start += codec.load(indices, position).0.clamp(0, *most as i128) as usize * stride;
                    position += 1;
                }
                self.copy.run(operand, start, out, 0);
            }
        });
    }
}
