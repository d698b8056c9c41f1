//! Places the boxes of a directed graph in rows, with its edges running downwards between them.

use rustc_hash::FxHashMap;

/// The space between neighbours in a row.
const GAP: f64 = 22.0;
/// Passes over the rows that may change their order, and then passes that only move cells sideways.
const ORDERING_SWEEPS: usize = 5;
const PLACING_SWEEPS: usize = 23;
/// How much harder a cell is pulled by its own kind, which keeps chains of boxes and lanes straight.
const LIKE_PULL: f64 = 8.0;
/// How much harder a box is to push aside than a lane.
const BOX_MASS: f64 = 8.0;

/// The centre of a box, or a point at which an edge crosses a row.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub x: f64,
    pub row: usize,
}

pub struct Layout {
    pub boxes: Vec<Point>,
    /// For each edge, its point in every row from its upper end to its lower one.
    pub routes: Vec<Vec<Point>>,
    pub width: f64,
    pub rows: usize,
}

/// A box, or a lane: a place without width that is kept free for the edges that pass a row.
#[derive(Default)]
struct Cell {
    width: f64,
    row: usize,
    x: f64,
    /// The cells that it is joined to in the neighbouring rows.
    above: Vec<usize>,
    below: Vec<usize>,
}

impl Cell {
    fn is_lane(&self) -> bool {
        self.width == 0.0
    }
}

/// An edge between two boxes, turned to point down.
#[derive(Clone, Copy)]
struct Edge {
    upper: usize,
    lower: usize,
    is_turned: bool,
}

/// What one pass over the rows does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sweep {
    OrderByRowAbove,
    OrderByRowBelow,
    /// Keeps the order, and looks both ways.
    Place,
}

/// `widths` are those of the boxes, and an edge goes from one's position to another's. One that leads to an earlier box
/// runs upwards.
pub fn layout(widths: &[f64], edges: &[(usize, usize)]) -> Layout {
    let point_down =
        |&(from, to): &(usize, usize)| Edge { upper: from.min(to), lower: from.max(to), is_turned: to < from };
    let edges: Vec<Edge> = edges.iter().map(point_down).collect();

    let mut cells: Vec<Cell> = widths.iter().map(|&width| Cell { width, ..Cell::default() }).collect();
    assign_rows(&mut cells, &edges);
    let paths = route_through_lanes(&mut cells, &edges);
    let rows = place_in_rows(&mut cells);

    let left = cells.iter().map(|cell| cell.x - cell.width / 2.0).fold(f64::INFINITY, f64::min);
    let point = |index: usize| Point { x: cells[index].x - left, row: cells[index].row };
    Layout {
        boxes: (0..widths.len()).map(point).collect(),
        routes: paths.into_iter().map(|path| path.into_iter().map(point).collect()).collect(),
        width: cells.iter().map(|cell| cell.x + cell.width / 2.0 - left).fold(0.0, f64::max),
        rows,
    }
}

/// Puts each box below all that feed it. A box that nothing feeds sits just above its first user.
fn assign_rows(cells: &mut [Cell], edges: &[Edge]) {
    let mut edges = edges.to_vec();
    edges.sort_by_key(|edge| edge.upper);
    for edge in &edges {
        cells[edge.lower].row = cells[edge.lower].row.max(cells[edge.upper].row + 1);
    }
    for outgoing in edges.chunk_by(|a, b| a.upper == b.upper) {
        let source = outgoing[0].upper;
        if cells[source].row == 0
            && let Some(first_user) = outgoing.iter().map(|edge| cells[edge.lower].row).min()
        {
            cells[source].row = first_user - 1;
        }
    }
}

/// Gives the cells of each edge, from its upper box to its lower one. The long edges from one box share their lanes.
fn route_through_lanes(cells: &mut Vec<Cell>, edges: &[Edge]) -> Vec<Vec<usize>> {
    fn join(cells: &mut [Cell], upper: usize, lower: usize) {
        cells[upper].below.push(lower);
        cells[lower].above.push(upper);
    }
    let mut lanes = FxHashMap::default();
    let mut paths = Vec::new();
    for &Edge { upper, lower, is_turned } in edges {
        let mut path = vec![upper];
        let mut last = upper;
        for row in cells[upper].row + 1..cells[lower].row {
            last = *lanes.entry((upper, row, is_turned)).or_insert_with(|| {
                let lane = cells.len();
                cells.push(Cell { row, ..Cell::default() });
                join(cells, last, lane);
                lane
            });
            path.push(last);
        }
        if cells[lower].row > cells[upper].row {
            join(cells, last, lower);
            path.push(lower);
        }
        paths.push(path);
    }
    paths
}

/// Gives each cell its `x`, sweeping down and up in turn. Returns the number of rows.
fn place_in_rows(cells: &mut [Cell]) -> usize {
    let mut rows = vec![Vec::new(); cells.iter().map(|cell| cell.row + 1).max().unwrap_or(0)];
    for (index, cell) in cells.iter().enumerate() {
        rows[cell.row].push(index);
    }
    for pass in 0..ORDERING_SWEEPS + PLACING_SWEEPS {
        let goes_down = pass % 2 == 0;
        let sweep = match goes_down {
            _ if pass >= ORDERING_SWEEPS => Sweep::Place,
            true => Sweep::OrderByRowAbove,
            false => Sweep::OrderByRowBelow,
        };
        for step in 0..rows.len() {
            let row = if goes_down { step } else { rows.len() - 1 - step };
            settle(cells, &mut rows[row], sweep);
        }
    }
    rows.len()
}

/// Where a cell's neighbours would have it.
fn wished_x(cells: &[Cell], cell: &Cell, sweep: Sweep) -> f64 {
    let above = cell.above.iter().filter(|_| sweep != Sweep::OrderByRowBelow);
    let below = cell.below.iter().filter(|_| sweep != Sweep::OrderByRowAbove);
    let mut total = 0.0;
    let mut moment = 0.0;
    for other in above.chain(below).map(|&index| &cells[index]) {
        let pull = if other.is_lane() == cell.is_lane() { LIKE_PULL } else { 1.0 };
        total += pull;
        moment += pull * other.x;
    }
    if total == 0.0 { cell.x } else { moment / total }
}

/// Cells that touch, and so move as one.
struct Block {
    /// How far they stand from where they would be if the row were packed to the left.
    shift: f64,
    mass: f64,
    cells: usize,
}

impl Block {
    fn merged(self, right: Self) -> Self {
        let mass = self.mass + right.mass;
        Self {
            shift: (self.shift * self.mass + right.shift * right.mass) / mass,
            mass,
            cells: self.cells + right.cells,
        }
    }
}

/// Moves a row's cells as near to their wishes as they fit.
fn settle(cells: &mut [Cell], row: &mut Vec<usize>, sweep: Sweep) {
    let mut wishes: Vec<(usize, f64)> =
        row.iter().map(|&index| (index, wished_x(cells, &cells[index], sweep))).collect();
    if sweep != Sweep::Place {
        wishes.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    }
    *row = wishes.iter().map(|(index, _)| *index).collect();

    // With the widths taken out, the best shifts are the isotonic regression of the wished ones.
    let mut blocks: Vec<Block> = Vec::new();
    let mut left_edge = 0.0;
    for (index, wish) in wishes {
        let cell = &mut cells[index];
        cell.x = left_edge + cell.width / 2.0;
        left_edge += cell.width + GAP;
        let mut block = Block { shift: wish - cell.x, mass: if cell.is_lane() { 1.0 } else { BOX_MASS }, cells: 1 };
        while let Some(left) = blocks.pop_if(|left| left.shift > block.shift) {
            block = left.merged(block);
        }
        blocks.push(block);
    }
    let shifts = blocks.iter().flat_map(|block| std::iter::repeat_n(block.shift, block.cells));
    for (&index, shift) in row.iter().zip(shifts) {
        cells[index].x += shift;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn branches_stand_apart_and_a_skip_passes_beside_them() {
        let layout = super::layout(&[100.0; 4], &[(0, 1), (0, 2), (1, 3), (2, 3), (0, 3)]);
        assert_eq!(layout.boxes.iter().map(|point| point.row).collect::<Vec<_>>(), [0, 1, 1, 2]);
        assert!((layout.boxes[1].x - layout.boxes[2].x).abs() > 100.0);
        let skip = layout.routes[4][1];
        assert!(layout.boxes[1..3].iter().all(|point| (point.x - skip.x).abs() > 50.0));
    }
}
