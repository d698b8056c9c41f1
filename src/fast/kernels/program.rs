//! A graph of element-wise operations, compiled to instructions over a few block-sized registers.

use super::curve::Curve;
use super::lanes::{MOST_COEFFICIENTS, Operation};
use crate::ir::OpKind;

/// [`Operation::cost`] is for this many elements.
const LANES: usize = 8;
const LOAD_AND_STORE_CYCLES: usize = 4;

/// An operand in a graph, or in its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Input(usize),
    /// An earlier node of a graph; a register in a program.
    Computed(usize),
}

#[derive(Clone)]
pub struct Node {
    pub operation: Operation,
    pub operands: Vec<Term>,
}

#[derive(Clone, Default)]
pub struct Program {
    /// Each with the register that it writes, which is none of its operands. The last gives the result.
    pub instructions: Vec<(Node, usize)>,
    pub registers: usize,
}

impl Program {
    /// The last node is the result. Also gives, for each input of the program, which of the graph's it is.
    /// `constant` has the value of each input that is one known `f32`.
    pub fn compile(mut nodes: Vec<Node>, constant: &[Option<f32>]) -> (Self, Vec<usize>) {
        combine_nodes(&mut nodes, constant);
        Self::with_registers(nodes)
    }

    /// Gives each node that is needed a register, which is free again after the node's last use.
    fn with_registers(nodes: Vec<Node>) -> (Self, Vec<usize>) {
        let mut uses = use_counts(&nodes);
        let mut program = Self::default();
        let mut inputs = Vec::new();
        let mut register_of = vec![0; nodes.len()];
        let mut free = Vec::new();
        for (index, mut node) in nodes.into_iter().enumerate() {
            if uses[index] == 0 {
                continue;
            }
            register_of[index] = free.pop().unwrap_or(program.registers);
            program.registers = program.registers.max(register_of[index] + 1);
            for term in &mut node.operands {
                *term = match *term {
                    Term::Input(input) => {
                        if !inputs.contains(&input) {
                            inputs.push(input);
                        }
                        Term::Input(inputs.iter().take_while(|&&other| other != input).count())
                    }
                    Term::Computed(earlier) => {
                        uses[earlier] -= 1;
                        if uses[earlier] == 0 {
                            free.push(register_of[earlier]);
                        }
                        Term::Computed(register_of[earlier])
                    }
                };
            }
            program.instructions.push((node, register_of[index]));
        }
        (program, inputs)
    }

    /// The graph again, with the program's inputs.
    pub fn nodes(&self) -> Vec<Node> {
        let mut writers = vec![0; self.registers];
        let as_node = |(index, (instruction, register)): (usize, &(Node, usize))| {
            let mut node = instruction.clone();
            for term in &mut node.operands {
                if let Term::Computed(read) = term {
                    *read = writers[*read];
                }
            }
            writers[*register] = index;
            node
        };
        self.instructions.iter().enumerate().map(as_node).collect()
    }

    /// Whether its lanes have two words.
    pub fn is_wide(&self) -> bool {
        self.instructions.first().is_some_and(|(node, _)| node.operation.is_wide())
    }

    /// Roughly the cycles that `count` elements take.
    pub fn cost(&self, count: usize) -> usize {
        let per_vector: usize = self.instructions.iter().map(|(node, _)| node.operation.cost()).sum();
        (count / LANES).saturating_mul(per_vector + LOAD_AND_STORE_CYCLES)
    }
}

/// Lets each node take over the work of operands that only it uses.
fn combine_nodes(nodes: &mut [Node], constant: &[Option<f32>]) {
    let uses = use_counts(nodes);
    for index in 0..nodes.len() {
        let only_here = |term| match term {
            Term::Computed(node) if uses[node] == 1 => Some((nodes[node].operation, &nodes[node].operands[..])),
            _ => None,
        };
        if let Some(node) = combined(&nodes[index], only_here, constant) {
            nodes[index] = node;
        }
    }
}

/// How often the result, and the nodes that it needs, use each node.
fn use_counts(nodes: &[Node]) -> Vec<usize> {
    let mut uses = vec![0; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        uses[index] += usize::from(index + 1 == nodes.len());
        for term in &node.operands {
            if let (Term::Computed(earlier), true) = (*term, uses[index] > 0) {
                uses[earlier] += 1;
            }
        }
    }
    uses
}

/// A node that gives the same bits in fewer passes. `inner` looks into an operand that nothing else uses.
fn combined<'a>(
    node: &Node,
    inner: impl Fn(Term) -> Option<(Operation, &'a [Term])>,
    constant: &[Option<f32>],
) -> Option<Node> {
    use OpKind::{Add, Clamp, Maximum, Minimum, Multiply, Power, RoundNearestEven, Subtract};
    use Operation::Float;
    let number = |term| if let Term::Input(input) = term { constant[input] } else { None };
    // `Bound` takes no NaN, and keeps the sign of zero right only for these.
    let lower = |term| number(term).filter(|low| !low.is_nan() && low.to_bits() != (-0f32).to_bits());
    let upper = |term| number(term).filter(|high| !high.is_nan() && *high != 0.0);
    let made = |operation, operands: &[Term]| Some(Node { operation, operands: operands.to_vec() });
    // `sum * x + last`, where `sum` is a number or a polynomial in `x`.
    let horner = |sum, x, last| {
        let (count, mut coefficients) = match inner(sum) {
            Some((Operation::Polynomial(count, coefficients), operands)) if operands == [x] => (count, coefficients),
            _ => (1, [number(sum)?; MOST_COEFFICIENTS]),
        };
        *coefficients.get_mut(count)? = number(last)?;
        made(Operation::Polynomial(count + 1, coefficients), &[x])
    };
    let commuted = |a, b| match node.operation {
        Float(Maximum) => made(Operation::Bound(lower(b)?, f32::INFINITY), &[a]),
        Float(Minimum) => match inner(a) {
            Some((Operation::Bound(low, f32::INFINITY), x)) => made(Operation::Bound(low, upper(b)?), x),
            _ => made(Operation::Bound(f32::NEG_INFINITY, upper(b)?), &[a]),
        },
        Float(Multiply) if let Some((Operation::Curve(Curve::Logistic), &[x])) = inner(a) => {
            made(Operation::Curve(Curve::Swish), &[b]).filter(|_| x == b)
        }
        Float(Add) if let Some((Float(Multiply), &[x, y])) = inner(a) => match (inner(x), inner(y)) {
            (Some((Float(Subtract), &[value, mean])), _) => made(Operation::Normalise, &[value, mean, y, b]),
            (_, Some((Float(Subtract), &[value, mean]))) => made(Operation::Normalise, &[value, mean, x, b]),
            _ => horner(x, y, b).or_else(|| horner(y, x, b)).or_else(|| made(Operation::MulAdd, &[x, y, b])),
        },
        _ => None,
    };
    let quantized = |bounded| {
        let (Operation::Bound(low, high), &[level]) = inner(bounded)? else { return None };
        let (Float(Add), &[steps, zero_point]) = inner(level)? else { return None };
        let (Float(RoundNearestEven), &[scaled]) = inner(steps)? else { return None };
        let (Float(Multiply), &[x, factor]) = inner(scaled)? else { return None };
        made(Operation::Quantize(low, high), &[x, factor, zero_point])
    };
    match (node.operation, &node.operands[..]) {
        (Operation::FloatToI8, &[bounded]) => quantized(bounded),
        (Float(Clamp), &[low, x, high]) => made(Operation::Bound(lower(low)?, upper(high)?), &[x]),
        (Float(Power), &[x, power]) if number(power) == Some(2.0) => made(Operation::Square, &[x]),
        (Float(Power), &[x, power]) if number(power) == Some(3.0) => made(Operation::Cube, &[x]),
        (_, &[a, b]) => commuted(a, b).or_else(|| commuted(b, a)),
        _ => None,
    }
}
