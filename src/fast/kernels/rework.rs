//! Element-wise work that an epilogue can do, on a tensor that no product has just written.

use super::epilogue::{Epilogue, Taken};
use super::patch::{Cut, Grid, Order, Patch};
use super::sweep::Expression;
use super::{Context, Source};
use crate::fast::simd::Word;
use crate::fast::view::Slot;
use crate::tensor::DType;

const TASK_WORDS: usize = 4 << 10;

pub struct Rework {
    /// Dense, and as large as the result.
    pub source: Slot,
    epilogue: Epilogue,
    columns: usize,
    grid: Grid,
}

impl Rework {
    /// For an expression whose input `source` is dense. `None` unless it is a chain from that on.
    pub fn new(expression: &Expression, source: Slot) -> Option<Self> {
        let (columns, count) = (expression.longest_row(), expression.inputs[0].count());
        let mut epilogue = Epilogue::empty(columns);
        let is_of_floats = expression.inputs.iter().all(|input| input.dtype == DType::F32);
        let is_taken =
            is_of_floats && matches!(epilogue.take_over(expression, source), Taken::All) && epilogue.is_only_a_chain();
        let (rows, parts) = (Cut::new(count / columns, 1, TASK_WORDS / columns), Cut::new(columns, 64, TASK_WORDS));
        let grid = Grid { matrices: 1, rows, columns: parts, order: Order::ByRows };
        is_taken.then_some(Self { source, epilogue, columns, grid })
    }

    pub fn run(&self, context: Context, source: Source, out: &mut [Word]) {
        let cost = out.len() / 2 + self.epilogue.cost(out.len());
        Patch::whole(out, self.columns).share(&self.grid, cost, &|mut patch| {
            if source == Source::InItsSlot {
                let area = patch.area().clone();
                let input = &context.slots.words(self.source)[area.rows.start * self.columns + area.columns.start..];
                for (row, run) in patch.runs().enumerate() {
                    run.copy_from_slice(&input[row * self.columns..][..run.len()]);
                }
            }
            self.epilogue.run(context, patch);
        });
    }
}
