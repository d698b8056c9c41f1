//! The geometry of one level of a graph, which the SVG and the page share: boxes, curves and the labels on them.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::layout::{Layout, Point, layout};
use crate::inspect::structure::ValueType;
use crate::text::{escaped, metric};

pub const BOX_HEIGHT: f64 = 40.0;
/// Between two rows, with room for two lines of labels.
const ROW_GAP: f64 = 36.0;
const MARGIN: f64 = 24.0;
const LONGEST_LINE: usize = 56;
/// The advance of a character of the monospaced font: in a title, and in a detail or a label.
const TITLE_ADVANCE: f64 = 7.3;
const SMALL_ADVANCE: f64 = 6.1;
const BOX_PADDING: f64 = 28.0;
pub const LABEL_HEIGHT: f64 = 11.0;
/// How far an arrow that runs upwards stands from one that runs down between the same boxes.
const UPWARD_SHIFT: f64 = 16.0;

/// What a box says.
#[derive(Serialize)]
pub struct Caption {
    pub title: String,
    pub detail: String,
}

pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label: String,
}

#[derive(Serialize)]
pub struct PlacedBox {
    /// Of the middle of its upper side.
    pub x: i64,
    pub y: i64,
    pub width: i64,
}

#[derive(Serialize)]
pub struct PlacedArrow {
    /// SVG's path data, from the upper box to the lower.
    pub path: String,
    pub runs_upwards: bool,
    /// Absent if another arrow from the same box shows it, or if there is no room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
}

#[derive(Serialize)]
pub struct Label {
    pub text: String,
    /// Of the middle of its baseline.
    pub x: i64,
    pub y: i64,
    pub width: i64,
}

pub struct Drawing {
    pub width: i64,
    pub height: i64,
    pub boxes: Vec<PlacedBox>,
    pub arrows: Vec<PlacedArrow>,
}

impl Caption {
    pub fn new(title: &str, description: &str, parameters: u64) -> Self {
        let weights = (parameters > 0).then(|| format!("{} params", metric(parameters)));
        let details: Vec<&str> =
            [description].into_iter().chain(weights.as_deref()).filter(|text| !text.is_empty()).collect();
        Self { title: fitted(title), detail: fitted(&details.join(" · ")) }
    }

    fn width(&self) -> f64 {
        (columns(&self.title) * TITLE_ADVANCE).max(columns(&self.detail) * SMALL_ADVANCE) + BOX_PADDING
    }
}

/// The first of an edge's types, and how many more there are.
pub fn edge_label<'t>(types: impl IntoIterator<Item = &'t ValueType>) -> String {
    let mut types = types.into_iter();
    let first = types.next().map(ToString::to_string).unwrap_or_default();
    fitted(&match types.count() {
        0 => first,
        more => format!("{first} +{more}"),
    })
}

/// The end of a name says the most.
fn fitted(line: &str) -> String {
    let line = escaped(line);
    match line.chars().count().saturating_sub(LONGEST_LINE) {
        0 => line,
        excess => format!("…{}", line.chars().skip(excess + 1).collect::<String>()),
    }
}

/// The scripts of East Asia, and emoji, take two columns of a monospaced font.
fn columns(text: &str) -> f64 {
    text.chars().map(|character| if character < '\u{2e80}' { 1.0 } else { 2.0 }).sum()
}

fn top(point: Point) -> f64 {
    MARGIN + point.row as f64 * (BOX_HEIGHT + ROW_GAP)
}

/// An arrow to an earlier box runs upwards.
pub fn draw(captions: &[&Caption], arrows: &[Arrow]) -> Drawing {
    let widths: Vec<f64> = captions.iter().map(|caption| caption.width()).collect();
    // A narrow box needs the room of the label below it.
    let mut rooms = widths.clone();
    arrows.iter().for_each(|arrow| rooms[arrow.from] = rooms[arrow.from].max(columns(&arrow.label) * SMALL_ADVANCE));
    let Layout { boxes, routes, width, rows } =
        layout(&rooms, &arrows.iter().map(|arrow| (arrow.from, arrow.to)).collect::<Vec<_>>());
    let width = width + 2.0 * MARGIN;
    let mut labels = Labels { taken: vec![vec![]; rows], shown: FxHashSet::default(), width };
    let mut placed_arrows = vec![];
    for (arrow, route) in arrows.iter().zip(&routes) {
        let runs_upwards = arrow.to < arrow.from;
        let xs =
            bends(route, [arrow.from.min(arrow.to), arrow.from.max(arrow.to)].map(|end| widths[end]), runs_upwards);
        let label = labels.place(arrow, route, &xs);
        placed_arrows.push(PlacedArrow { path: path(route, &xs), runs_upwards, label });
    }
    let placed = |(point, width): (&Point, &f64)| PlacedBox {
        x: (point.x + MARGIN).round() as i64,
        y: top(*point) as i64,
        width: width.ceil() as i64,
    };
    Drawing {
        width: width.ceil() as i64,
        height: (rows as f64 * (BOX_HEIGHT + ROW_GAP) - ROW_GAP + 2.0 * MARGIN) as i64,
        boxes: boxes.iter().zip(&widths).map(placed).collect(),
        arrows: placed_arrows,
    }
}

/// Where an arrow crosses each row. Its ends lean towards where it goes, and beside an arrow that goes the other way.
fn bends(route: &[Point], end_widths: [f64; 2], runs_upwards: bool) -> Vec<f64> {
    let mut xs: Vec<f64> = route.iter().map(|point| point.x + MARGIN).collect();
    let last = xs.len() - 1;
    for ((end, next), width) in [(0, 1), (last, last - 1)].into_iter().zip(end_widths) {
        let lean = ((route[next].x - route[end].x) / 2.0).clamp(-0.3 * width, 0.3 * width);
        xs[end] += lean + if runs_upwards { UPWARD_SHIFT.min(0.2 * width) } else { 0.0 };
    }
    xs.into_iter().map(f64::round).collect()
}

/// An arrow bends only between rows, so it crosses no box.
fn path(route: &[Point], xs: &[f64]) -> String {
    let mut path = format!("M{} {}", xs[0], top(route[0]) + BOX_HEIGHT);
    let mut reached = top(route[0]) + BOX_HEIGHT;
    for step in (1..route.len()).filter(|&step| xs[step] != xs[step - 1]) {
        let y = top(route[step]);
        if reached < y - ROW_GAP {
            path += &format!("V{}", y - ROW_GAP);
        }
        let middle = y - ROW_GAP / 2.0;
        path += &format!("C{} {middle} {to} {} {to} {y}", xs[step - 1], middle - 4.0, to = xs[step]);
        reached = y;
    }
    let end = top(route[route.len() - 1]);
    if reached < end { format!("{path}V{end}") } else { path }
}

struct Labels<'a> {
    /// For the gap below each row, the labels in it.
    taken: Vec<Vec<Room>>,
    /// The box and the text of each.
    shown: FxHashSet<(usize, &'a str)>,
    width: f64,
}

#[derive(Clone, Copy)]
struct Room {
    x: f64,
    y: f64,
    half_width: f64,
}

impl<'a> Labels<'a> {
    /// Below the box that an arrow comes from or, if that has a label already, above the one that it goes to.
    fn place(&mut self, arrow: &'a Arrow, route: &[Point], xs: &[f64]) -> Option<Label> {
        if arrow.label.is_empty() || arrow.to < arrow.from || self.shown.contains(&(arrow.from, &arrow.label)) {
            return None;
        }
        let half_width = columns(&arrow.label) * SMALL_ADVANCE / 2.0;
        let room = |x: f64, y| Room { x: x.min(self.width - half_width).max(half_width), y, half_width };
        let last = route.len() - 1;
        let candidates = [
            (route[0].row, room(xs[0], top(route[0]) + BOX_HEIGHT + 16.0)),
            (route[last].row - 1, room(xs[last], top(route[last]) - 8.0)),
        ];
        let overlap = |a: &Room, b: &Room| {
            (a.y - b.y).abs() < LABEL_HEIGHT && (a.x - b.x).abs() < a.half_width + b.half_width + 4.0
        };
        let (gap, room) =
            candidates.into_iter().find(|(gap, room)| !self.taken[*gap].iter().any(|other| overlap(room, other)))?;
        self.taken[gap].push(room);
        self.shown.insert((arrow.from, &arrow.label));
        Some(Label {
            text: arrow.label.clone(),
            x: room.x.round() as i64,
            y: room.y as i64,
            width: (2.0 * half_width) as i64,
        })
    }
}
