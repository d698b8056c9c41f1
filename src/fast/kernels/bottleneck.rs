//! A depthwise convolution or a pooling, with the product before it or after it, a few lines of the images at a time.
//!
//! What lies between them is the largest tensor of a mobile network. This way it never leaves the cache.

use std::ops::Range;

use super::patch::{Area, Cut, Grid, Order, Patch};
use super::product::Product;
use super::stencil::{Lines, Stencil};
use super::{Band, Context, even_part};
use crate::fast::buffer::with_scratch;
use crate::fast::simd::Word;
use crate::tensor::element_count;

/// About so many words of the input are at hand at a time.
const BAND_WORDS: usize = 48 << 10;
/// Bounds the working memory of a thread.
const MOST_WINDOW_WORDS: usize = 1 << 20;
/// A task starts by computing the lines that it shares with the one before, so it has several of its own.
const LEAST_TASK_LINES: usize = 12;

pub struct Bottleneck {
    pub expand: Option<Box<Product>>,
    /// One that [`Bottleneck::suits`].
    pub stencil: Box<Stencil>,
    pub project: Option<Box<Product>>,
}

impl Bottleneck {
    /// Whether the stencil goes over dense images, of which a few lines are small.
    pub fn suits(stencil: &Stencil) -> bool {
        stencil.windows.lines.is_some_and(|Lines { input, result, stride, extent, .. }| {
            let words = [input[1].max(result[1]), stencil.windows.channels, stride.max(extent)];
            element_count(&words).is_some_and(|words| words <= MOST_WINDOW_WORDS)
        })
    }

    pub fn products(&self) -> impl Iterator<Item = &Product> {
        self.expand.iter().chain(&self.project).map(Box::as_ref)
    }

    fn lines(&self) -> Lines {
        self.stencil.windows.lines.expect("only a stencil over dense images joins a bottleneck")
    }

    pub fn run(&self, context: Context, out: &mut [Word]) {
        let (rows, width) = (self.stencil.windows.starts.count(), self.lines().result[1]);
        let columns = out.len() / rows;
        let rows = Cut::new(rows, width, rows);
        let grid = Grid { matrices: 1, rows, columns: Cut::new(columns, columns, columns), order: Order::ByRows };
        let cost = self.products().map(Product::cost).fold(self.stencil.cost(), usize::saturating_add);
        let grid = grid.for_all_threads(LEAST_TASK_LINES * width, columns);
        Patch::whole(out, columns).share(&grid, cost, &|patch| self.fill(context, patch));
    }

    fn fill(&self, context: Context, mut patch: Patch) {
        let Lines { input: [_, input_width], result: [_, width], stride, .. } = self.lines();
        let (channels, Area { rows, columns }) = (self.stencil.windows.channels, patch.area().clone());
        let line_words = input_width * channels;
        let height = even_part(rows.len() / width, BAND_WORDS / (line_words * stride), 1);
        let bands = rows.clone().step_by(height * width).map(|first| first..rows.end.min(first + height * width));
        let lines_read = |rows: &Range<usize>| self.lines().read_by(&(rows.start / width..rows.end / width));
        let most_lines = bands.clone().map(|rows| lines_read(&rows).len()).max().filter(|_| self.expand.is_some());
        let expanded_words = most_lines.unwrap_or(0) * line_words;
        let filtered_words = if self.project.is_some() { height * width * channels } else { 0 };
        with_scratch(expanded_words + filtered_words, |scratch| {
            let (expanded, filtered) = scratch.split_at_mut(expanded_words);
            let mut held = 0..0;
            for rows in bands {
                let input = match &self.expand {
                    Some(expand) => {
                        let wanted = lines_read(&rows);
                        self.move_on(context, expand, expanded, &held, &wanted);
                        held = wanted;
                        Band { words: &expanded[..held.len() * line_words], start: held.start * line_words }
                    }
                    None => Band { words: context.slots.words(self.stencil.windows.input), start: 0 },
                };
                let out = patch.part(Area { rows: rows.clone(), columns: columns.clone() });
                let Some(project) = &self.project else {
                    self.stencil.fill(context, input, out);
                    continue;
                };
                let filtered = &mut filtered[..rows.len() * channels];
                self.stencil.fill(context, input, Patch::of_rows(filtered, rows.start, channels));
                project.fill(context, Band { words: filtered, start: rows.start * channels }, out);
            }
        });
    }

    /// Makes `lines` hold the wanted lines of the product, of which it may have the first already.
    fn move_on(
        &self,
        context: Context,
        expand: &Product,
        lines: &mut [Word],
        held: &Range<usize>,
        wanted: &Range<usize>,
    ) {
        let (width, channels) = (self.lines().input[1], expand.columns());
        let words = |count: usize| count * width * channels;
        let kept = held.end.saturating_sub(wanted.start);
        if kept > 0 {
            lines.copy_within(words(held.len() - kept)..words(held.len()), 0);
        }
        if kept < wanted.len() {
            let new =
                Patch::of_rows(&mut lines[words(kept)..words(wanted.len())], (wanted.start + kept) * width, channels);
            expand.fill(context, Band { words: context.slots.words(expand.lhs_slot()), start: 0 }, new);
        }
    }
}
