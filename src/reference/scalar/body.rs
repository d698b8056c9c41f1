//! Regions over scalars, such as reducers and comparators, compiled to steps over registers.

use rustc_hash::FxHashMap;

use super::{Cell, Codec, Reader, Rule, collect};
use crate::error::Result;
use crate::ir::{Op, OpKind, Region, TensorType, Type, Value};
use crate::limits::MAX_CALL_DEPTH;
use crate::reference::machine::{Datum, Frame, Machine};
use crate::tensor::Tensor;

/// Beyond this many ops, inlining calls stops and the region is interpreted.
const MOST_COMPILED_OPS: usize = 10_000;

struct Step {
    rule: Rule,
    operands: [usize; 3],
    result: usize,
    codec: Codec,
}

#[derive(Default)]
struct Program {
    /// The arguments come first.
    registers: Vec<Cell>,
    steps: Vec<Step>,
    results: Vec<usize>,
    ops_seen: usize,
}

enum Form<'a> {
    Compiled(Program),
    /// For a region with control flow, quantized types or tensors that are not scalars.
    Interpreted(&'a Machine<'a>, &'a Region, Frame<'a>),
}

pub struct Body<'a> {
    form: Form<'a>,
    pub arg_types: Vec<&'a TensorType>,
    pub result_types: Vec<&'a TensorType>,
    /// The op of a body that is one commutative, associative op of its two arguments.
    simple: Option<OpKind>,
    rounds_once: bool,
}

impl<'a> Body<'a> {
    pub fn new(machine: &'a Machine<'a>, frame: &Frame<'a>, region: &'a Region) -> Result<Self> {
        let types = frame.types;
        let scalars = |values: &[Value]| -> Result<Vec<&'a TensorType>> {
            let scalar = |value: &Value| types[value.index()].as_tensor().filter(|ty| ty.rank() == 0);
            values
                .iter()
                .map(scalar)
                .collect::<Option<_>>()
                .ok_or_else(|| error!(Invalid, "the body must be over scalars"))
        };
        let arg_types = scalars(&region.args)?;
        let result_types = scalars(&region.results)?;
        let mut program = Program { registers: vec![Cell(0); region.args.len()], ..Program::default() };
        let Some(results) = program.append(machine, frame, region, (0..region.args.len()).collect(), 0) else {
            let form = Form::Interpreted(machine, region, frame.captured_by(region));
            return Ok(Self { form, arg_types, result_types, simple: None, rounds_once: false });
        };
        use OpKind::{Add, And, Maximum, Minimum, Multiply, Or, Xor};
        let simple = match (&region.ops[..], &program.steps[..]) {
            ([Op { kind: kind @ (Add | Multiply | Maximum | Minimum | And | Or | Xor), .. }], [step])
                if region.args.len() == 2
                    && matches!(step.operands, [0, 1, _] | [1, 0, _])
                    && results == [step.result] =>
            {
                Some(*kind)
            }
            _ => None,
        };
        Ok(Self {
            form: Form::Compiled(Program { results, ..program }),
            arg_types,
            result_types,
            simple,
            rounds_once: false,
        })
    }

    /// Whether the order in which values are combined matters only through rounding.
    pub fn is_commutative(&self) -> bool {
        self.simple.is_some()
    }

    /// Makes a plain sum keep its total as an `f64`, so that a long one does not lose its small terms.
    pub fn with_wide_sums(self) -> Self {
        Self { rounds_once: self.simple == Some(OpKind::Add), ..self }
    }

    /// Calls the body on `args`, and writes its results over the first of them.
    pub fn call(&mut self, args: &mut [Cell]) -> Result<()> {
        match &mut self.form {
            Form::Compiled(Program { registers, steps, results, .. }) => {
                registers[..args.len()].copy_from_slice(args);
                for Step { rule, operands: [a, b, c], result, codec } in steps.iter() {
                    registers[*result] = codec.round(rule.apply(registers[*a], registers[*b], registers[*c]));
                }
                args.iter_mut().zip(results).for_each(|(slot, result)| *slot = registers[*result]);
            }
            Form::Interpreted(machine, region, frame) => {
                let scalar =
                    |(ty, &cell): (&&TensorType, &Cell)| collect(ty.dtype, &[], &mut |_| cell).map(Datum::Tensor);
                let data = self.arg_types.iter().zip(&*args).map(scalar).collect::<Result<_>>()?;
                let results = Datum::tensors(machine.region(region, data, frame)?);
                args.iter_mut().zip(&results).for_each(|(slot, result)| *slot = Reader::new(result).get(0));
            }
        }
        Ok(())
    }

    /// Combines the elements of `inputs` at each position into accumulators, the first half of `state`.
    pub fn fold(
        &mut self,
        state: &mut [Cell],
        inputs: &[Reader<'_>],
        positions: impl Iterator<Item = usize>,
    ) -> Result<()> {
        if let (Some(_), Form::Compiled(program), [input]) = (self.simple, &self.form, inputs) {
            let Step { rule, codec, .. } = &program.steps[0];
            let combine = |total, position| rule.apply(total, input.get(position), Cell(0));
            state[0] = match self.rounds_once {
                true => positions.fold(state[0], combine),
                false => positions.fold(state[0], |total, position| codec.round(combine(total, position))),
            };
            return Ok(());
        }
        for position in positions {
            state[inputs.len()..].iter_mut().zip(inputs).for_each(|(slot, input)| *slot = input.get(position));
            self.call(state)?;
        }
        Ok(())
    }
}

impl Program {
    fn register(&mut self, initial: Cell) -> usize {
        self.registers.push(initial);
        self.registers.len() - 1
    }

    fn constant(&mut self, tensor: &Tensor) -> Option<usize> {
        tensor.shape().is_empty().then(|| self.register(Reader::new(tensor).get(0)))
    }

    /// Compiles a region whose arguments are in these registers, and gives those of its results.
    fn append(
        &mut self,
        machine: &Machine<'_>,
        frame: &Frame<'_>,
        region: &Region,
        args: Vec<usize>,
        depth: usize,
    ) -> Option<Vec<usize>> {
        let mut homes: FxHashMap<Value, usize> = region.args.iter().copied().zip(args).collect();
        let dtype = |value: &Value| match &frame.types[value.index()] {
            Type::Tensor(ty) if ty.rank() == 0 && ty.quantization.is_none() => Some(ty.dtype),
            _ => None,
        };
        let find = |program: &mut Self, homes: &FxHashMap<Value, usize>, values: &[Value]| -> Option<Vec<usize>> {
            let home = |value: &Value| match (dtype(value).and(homes.get(value)), frame.get(*value)) {
                (Some(&home), _) => Some(home),
                (None, Ok(Datum::Tensor(outer))) => dtype(value).and(program.constant(outer)),
                _ => None,
            };
            values.iter().map(home).collect()
        };
        for op in &region.ops {
            self.ops_seen += 1;
            let operands = find(self, &homes, &op.operands).filter(|_| self.ops_seen < MOST_COMPILED_OPS)?;
            let results = match (op.kind, &op.results[..]) {
                (OpKind::Constant, _) => vec![self.constant(&op.as_constant()?.data)?],
                (OpKind::Reshape | OpKind::BroadcastInDim, _) => operands,
                (OpKind::Call, _) if depth < MAX_CALL_DEPTH => {
                    let callee = machine.function(op.callee()?).ok()?;
                    self.append(machine, &Frame::new(&callee.types), &callee.body, operands, depth + 1)?
                }
                (_, [result]) => {
                    let rule = Rule::of(op, dtype(op.operands.last()?)?, dtype(result)?)?;
                    let operands = std::array::from_fn(|index| operands[index.min(operands.len() - 1)]);
                    let codec = Codec::of(dtype(result)?);
                    let result = self.register(Cell(0));
                    self.steps.push(Step { rule, operands, result, codec });
                    vec![result]
                }
                _ => return None,
            };
            homes.extend(op.results.iter().copied().zip(results));
        }
        find(self, &homes, &region.results)
    }
}
