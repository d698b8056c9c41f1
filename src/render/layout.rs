//! Places the boxes of a directed graph in rows, with its edges running downwards between them.

use rustc_hash::FxHashMap;

/// The space between neighbours in a row.
const GAP: f64 = 22.0;
const ORDERING_SWEEPS: usize = 4;
const PLACING_SWEEPS: usize = 24;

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

/// A box, or a place that is kept free for the edges that pass a row.
#[derive(Default)]
struct Cell {
    width: f64,
    row: usize,
    x: f64,
    /// In the row above, and in the row below.
    neighbours: [Vec<usize>; 2],
}

/// Each box's position in an order in which every edge leads forwards, except those that close a cycle.
fn acyclic(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut sources = vec![Vec::new(); count];
    edges.iter().for_each(|&(from, to)| sources[to].push(from));
    let (mut position, mut seen, mut next) = (vec![0; count], vec![false; count], 0);
    let mut pending: Vec<(usize, bool)> = (0..count).map(|node| (node, false)).collect();
    while let Some((node, leaving)) = pending.pop() {
        if leaving {
            (position[node], next) = (next, next + 1);
        } else if !std::mem::replace(&mut seen[node], true) {
            pending.push((node, true));
            pending.extend(sources[node].iter().map(|&source| (source, false)));
        }
    }
    position
}

pub fn layout(widths: &[f64], edges: &[(usize, usize)]) -> Layout {
    let position = acyclic(widths.len(), edges);
    let downwards: Vec<_> =
        edges.iter().map(|&(a, b)| if position[a] < position[b] { (a, b) } else { (b, a) }).collect();
    let mut cells: Vec<Cell> = widths.iter().map(|&width| Cell { width, ..Cell::default() }).collect();
    let mut sorted = downwards.clone();
    sorted.sort_by_key(|&(upper, _)| position[upper]);
    sorted.iter().for_each(|&(upper, lower)| cells[lower].row = cells[lower].row.max(cells[upper].row + 1));
    // A box that nothing feeds sits just above its first user.
    for users in sorted.chunk_by(|a, b| a.0 == b.0) {
        let first = users.iter().map(|&(_, lower)| cells[lower].row).min();
        if let (Some(first), 0) = (first, cells[users[0].0].row) {
            cells[users[0].0].row = first - 1;
        }
    }
    // The long edges from one box share a lane.
    let mut lanes = FxHashMap::default();
    let mut route = |&(upper, lower): &(usize, usize)| {
        let mut path = vec![upper];
        for row in cells[upper].row + 1..=cells[lower].row {
            let above = path[path.len() - 1];
            let known = lanes.get(&(upper, row)).copied().filter(|_| row < cells[lower].row);
            let cell = known.unwrap_or(if row < cells[lower].row { cells.len() } else { lower });
            if cell == cells.len() {
                cells.push(Cell { row, ..Cell::default() });
                lanes.insert((upper, row), cell);
            }
            if known.is_none() {
                cells[above].neighbours[1].push(cell);
                cells[cell].neighbours[0].push(above);
            }
            path.push(cell);
        }
        path
    };
    let paths: Vec<Vec<usize>> = downwards.iter().map(&mut route).collect();
    let mut rows = vec![Vec::new(); cells.iter().map(|cell| cell.row + 1).max().unwrap_or(0)];
    cells.iter().enumerate().for_each(|(index, cell)| rows[cell.row].push(index));
    for sweep in 0..ORDERING_SWEEPS + PLACING_SWEEPS {
        for step in 0..rows.len() {
            let row = if sweep % 2 == 0 { step } else { rows.len() - 1 - step };
            settle(&mut cells, &mut rows[row], (sweep <= ORDERING_SWEEPS).then_some(sweep % 2));
        }
    }
    let left = cells.iter().map(|cell| cell.x - cell.width / 2.0).fold(f64::INFINITY, f64::min);
    let point = |index: usize| Point { x: cells[index].x - left, row: cells[index].row };
    Layout {
        boxes: (0..widths.len()).map(point).collect(),
        routes: paths.into_iter().map(|path| path.into_iter().map(point).collect()).collect(),
        width: cells.iter().map(|cell| cell.x + cell.width / 2.0 - left).fold(0.0, f64::max),
        rows: rows.len(),
    }
}

/// Moves a row's cells as near to their neighbours as they fit. Given one side, it looks only there, and reorders.
fn settle(cells: &mut [Cell], row: &mut [usize], side: Option<usize>) {
    let wish = |index: usize| {
        let cell = &cells[index];
        let sides = side.map_or(&cell.neighbours[..], |side| &cell.neighbours[side..=side]);
        // Like attracts like, which keeps chains of boxes and lanes straight.
        let pull = |other: &Cell| if (other.width == 0.0) == (cell.width == 0.0) { 8.0 } else { 1.0 };
        let pulls = sides.iter().flatten().map(|&other| (pull(&cells[other]), cells[other].x));
        let (total, moment) = pulls.fold((0.0, 0.0), |(total, moment), (pull, x)| (total + pull, moment + pull * x));
        if total == 0.0 { cell.x } else { moment / total }
    };
    let mut wishes: Vec<(usize, f64)> = row.iter().map(|&index| (index, wish(index))).collect();
    if side.is_some() {
        wishes.sort_by(|a, b| a.1.total_cmp(&b.1));
    }
    // With the widths taken out, the best positions are the isotonic regression of the wishes.
    let (mut offsets, mut edge) = (Vec::new(), 0.0);
    let mut pools: Vec<(f64, f64, usize)> = Vec::new();
    for &(index, wish) in &wishes {
        let (width, mass) = (cells[index].width, if cells[index].width == 0.0 { 1.0 } else { 8.0 });
        offsets.push(edge + width / 2.0);
        let mut pool = (wish - (edge + width / 2.0), mass, 1);
        while let Some((mean, mass, count)) = pools.pop_if(|before| before.0 > pool.0) {
            pool = ((mean * mass + pool.0 * pool.1) / (mass + pool.1), mass + pool.1, count + pool.2);
        }
        pools.push(pool);
        edge += width + GAP;
    }
    let shifts = pools.into_iter().flat_map(|(mean, _, count)| std::iter::repeat_n(mean, count));
    for (((slot, (index, _)), offset), shift) in row.iter_mut().zip(wishes).zip(offsets).zip(shifts) {
        (*slot, cells[index].x) = (index, offset + shift);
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
