//! The gradient of an embedding: rows are added to a table that holds one number, each where its index says.

use super::assemble::integer;
use super::{Context, share};
use crate::fast::simd::{Word, float};
use crate::fast::view::View;

/// The elements that one thread fills at a time.
const FILLED_AT_ONCE: usize = 1 << 16;

pub struct RowSums {
    /// Its first element is all that the table holds at the start.
    pub initial: View,
    /// Contiguous, with one for each row.
    pub indices: View,
    /// Contiguous.
    pub rows: View,
}

impl RowSums {
    pub fn run(&self, context: Context, table: &mut [Word]) {
        let initial = context.slots.words(self.initial.slot)[self.initial.offset];
        share(table.len() / 2, table.chunks_mut(FILLED_AT_ONCE), |part| part.fill(initial));

        let rows = &context.slots.words(self.rows.slot)[self.rows.offset..][..self.rows.count()];
        let width = rows.len() / self.indices.count();
        let mut index = self.indices.clone();
        for row in rows.chunks_exact(width) {
            // A row whose index is outside the table is dropped.
            let place = usize::try_from(integer(context, &index)).ok();
            let sums = place.and_then(|place| table.chunks_exact_mut(width).nth(place));
            for (sum, &number) in sums.into_iter().flatten().zip(row) {
                *sum = (float(*sum) + float(number)).to_ne_bytes();
            }
            index.offset += 1;
        }
    }
}
