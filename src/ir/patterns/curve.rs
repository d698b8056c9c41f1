//! Tells a function of one number by its values.
//!
//! StableHLO has no `erf`, and each producer writes its own rational approximation, so no one list of ops would do.

use rustc_hash::FxHashMap;

use super::matcher::{Matcher, Term};
use crate::ir::OpKind;
use crate::ir::views::{Comparison, Direction, Order};

/// The longest approximation, that of `erfc` in `f64`, has about half as many nodes.
const MOST_NODES: usize = 320;
const DEEPEST: usize = 64;

/// The samples are this many to a unit, as far as [`SAMPLED_RANGE`] from zero, and one to a power of ten beyond.
const SAMPLES_PER_UNIT: i32 = 16;
const SAMPLED_RANGE: i32 = 6;
const LARGEST_POWER_OF_TEN: i32 = 30;
/// How far, relatively, to each side of a constant a sample is taken.
const BESIDE: f64 = 1e-3;

/// An op on up to three numbers. A boolean is 0 or 1.
type Formula = fn(f64, f64, f64) -> f64;

enum Node {
    /// A multiple of the argument.
    Argument(f64),
    Number(f64),
    /// With the positions of earlier nodes.
    Op(Formula, Vec<usize>),
}

/// Element-wise ops on one argument. The last node is the result.
pub struct Curve(Vec<Node>);

struct Reader<'a> {
    m: &'a Matcher<'a>,
    as_argument: &'a dyn Fn(&Term) -> Option<f64>,
    nodes: Vec<Node>,
    positions: FxHashMap<Term, usize>,
}

impl Curve {
    /// The ops that compute `term`, back to the terms that `as_argument` says are a multiple of the argument.
    pub fn of(m: &Matcher, term: &Term, as_argument: &dyn Fn(&Term) -> Option<f64>) -> Option<Self> {
        let mut reader = Reader { m, as_argument, nodes: vec![], positions: FxHashMap::default() };
        reader.read(term, DEEPEST)?;
        Some(Self(reader.nodes))
    }

    /// Whether this is `function`, within `tolerance`. That is tried over the whole range, and beside each of the
    /// curve's constants, where a comparison may switch to another formula.
    pub fn follows(&self, function: impl Fn(f64) -> f64, tolerance: f64) -> bool {
        let near = (0..=SAMPLED_RANGE * SAMPLES_PER_UNIT).map(|step| f64::from(step) / f64::from(SAMPLES_PER_UNIT));
        let far = (1..=LARGEST_POWER_OF_TEN).map(|power| 10f64.powi(power));
        let constants =
            self.0.iter().filter_map(|node| if let Node::Number(number) = node { Some(*number) } else { None });
        let beside = constants.flat_map(|number| [number * (1.0 - BESIDE), number, number * (1.0 + BESIDE)]);
        let mut samples = near.chain(far).chain(beside.filter(|x| x.is_finite())).flat_map(|x| [x, -x]);
        samples.all(|x| (self.at(x) - function(x)).abs() <= tolerance)
    }

    fn at(&self, x: f64) -> f64 {
        let mut values: Vec<f64> = Vec::with_capacity(self.0.len());
        for node in &self.0 {
            values.push(match node {
                Node::Argument(factor) => factor * x,
                Node::Number(number) => *number,
                Node::Op(formula, operands) => {
                    let operand = |position: usize| operands.get(position).map_or(0.0, |&node| values[node]);
                    formula(operand(0), operand(1), operand(2))
                }
            });
        }
        values.pop().unwrap_or(f64::NAN)
    }
}

impl Reader<'_> {
    fn read(&mut self, term: &Term, depth: usize) -> Option<usize> {
        if let Some(&position) = self.positions.get(term) {
            return Some(position);
        }
        let node = if let Some(number) = self.m.number(term) {
            Node::Number(number)
        } else if let Some(factor) = (self.as_argument)(term) {
            Node::Argument(factor)
        } else {
            let (op, operands) = self.m.operation(term).filter(|_| depth > 0 && self.nodes.len() < MOST_NODES)?;
            let formula = if op.kind == OpKind::Compare { comparison(Comparison::of(op)) } else { formula(op.kind) }?;
            Node::Op(formula, operands.iter().map(|operand| self.read(operand, depth - 1)).collect::<Option<_>>()?)
        };
        self.positions.insert(term.clone(), self.nodes.len());
        self.nodes.push(node);
        Some(self.nodes.len() - 1)
    }
}

/// The ops that approximations of `erf` are made of.
fn formula(kind: OpKind) -> Option<Formula> {
    Some(match kind {
        OpKind::Abs => |a, _, _| a.abs(),
        OpKind::Add => |a, b, _| a + b,
        OpKind::Clamp => |low, a, high| a.max(low).min(high),
        OpKind::Divide => |a, b, _| a / b,
        OpKind::Exponential => |a, _, _| a.exp(),
        OpKind::Maximum => |a, b, _| a.max(b),
        OpKind::Minimum => |a, b, _| a.min(b),
        OpKind::Multiply => |a, b, _| a * b,
        OpKind::Negate => |a, _, _| -a,
        OpKind::Select => |choice, a, b| if choice != 0.0 { a } else { b },
        OpKind::Subtract => |a, b, _| a - b,
        _ => return None,
    })
}

fn comparison(Comparison { direction, order }: Comparison) -> Option<Formula> {
    Some(match direction {
        _ if !matches!(order, Order::Natural | Order::Float) => return None,
        Direction::Lt => |a, b, _| f64::from(a < b),
        Direction::Le => |a, b, _| f64::from(a <= b),
        Direction::Gt => |a, b, _| f64::from(a > b),
        Direction::Ge => |a, b, _| f64::from(a >= b),
        // Samples could miss the one point that these single out.
        Direction::Eq | Direction::Ne => return None,
    })
}
