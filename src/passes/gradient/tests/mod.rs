//! Every rule against central differences, on seeded shapes, attributes and values, and once more for its own gradient.

mod control;
mod elementwise;
mod indexing;
mod linear;
mod reductions;

use std::cell::RefCell;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{Part, Recorded, Target, differentiate};
use crate::ir::builder::{Builder, Expr, values};
use crate::ir::{Attrs, Dim, Function, Module, TensorType, Type, verify};
use crate::passes::{self, Consumer, Destination};
use crate::reference;
use crate::tensor::{DType, Tensor};

const SEEDS: u8 = 8;
const STEP: f64 = 1e-6;

/// Draws what a case is made of.
struct Draw<'b> {
    b: &'b Builder,
    random: RefCell<TestRng>,
    inputs: RefCell<Vec<Tensor>>,
    /// Whether [`Draw::batched`] leaves its first size dynamic.
    is_dynamic: bool,
}

impl<'b> Draw<'b> {
    /// From `low` up to and including `high`.
    fn int(&self, low: i64, high: i64) -> i64 {
        low + (self.random.borrow_mut().next_u64() % (high - low + 1) as u64) as i64
    }

    fn ints(&self, count: usize, low: i64, high: i64) -> Vec<i64> {
        (0..count).map(|_| self.int(low, high)).collect()
    }

    fn flag(&self) -> bool {
        self.int(0, 1) == 1
    }

    fn permutation(&self, count: usize) -> Vec<usize> {
        let mut axes: Vec<usize> = (0..count).collect();
        axes.sort_by_cached_key(|_| self.int(0, 1 << 30));
        axes
    }

    /// Between -1 and 1.
    fn tensor(&self, shape: &[usize]) -> Tensor {
        let floats: Vec<f64> =
            (0..shape.iter().product()).map(|_| self.int(-1 << 30, 1 << 30) as f64 / f64::from(1 << 30)).collect();
        Tensor::from_floats(DType::F64, shape, &floats)
    }

    fn argument(&self, value: Tensor, has_dynamic_batch: bool) -> Expr<'b> {
        let mut ty = TensorType::of(&value);
        if has_dynamic_batch {
            ty.shape[0] = Dim::Unknown;
        }
        self.inputs.borrow_mut().push(value);
        self.b.expr(self.b.argument(ty.into()))
    }

    fn real(&self, shape: &[i64]) -> Expr<'b> {
        self.argument(self.tensor(&unsigned(shape)), false)
    }

    fn batched(&self, shape: &[i64]) -> Expr<'b> {
        self.argument(self.tensor(&unsigned(shape)), self.is_dynamic)
    }

    fn complex(&self, shape: &[i64]) -> Expr<'b> {
        self.real(shape).complex(self.real(shape))
    }

    fn real_or_complex(&self, is_complex: bool, shape: &[i64]) -> Expr<'b> {
        if is_complex { self.complex(shape) } else { self.real(shape) }
    }

    /// An argument, so that nothing is folded.
    fn indices(&self, shape: &[i64], low: i64, high: i64) -> Expr<'b> {
        let ints = self.ints(shape.iter().product::<i64>() as usize, low, high);
        self.argument(Tensor::from_ints(DType::I32, unsigned(shape), &ints), false)
    }
}

fn unsigned(shape: &[i64]) -> Vec<usize> {
    shape.iter().map(|&size| size as usize).collect()
}

fn dims(shape: &[i64]) -> Vec<Dim> {
    shape.iter().copied().map(Dim::Static).collect()
}

fn holds(name: &str, case: impl for<'b> Fn(&Draw<'b>) -> Vec<Expr<'b>>) {
    for seed in 0..SEEDS {
        let b = passes::builder().recording_gradients();
        let random = RefCell::new(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
        let draw = Draw { b: &b, random, inputs: RefCell::default(), is_dynamic: seed % 2 == 1 };
        let parts = |x: Expr| values(&if x.dtype().is_complex() { vec![x.real(), x.imag()] } else { vec![x] });
        let results: Vec<_> = case(&draw).into_iter().flat_map(parts).collect();
        let (inputs, random) = (draw.inputs.take(), draw.random);
        let place = format!("{name}, seed {seed}");
        let function = b.finish("main", &results).unwrap_or_else(|error| panic!("{place}: {error}"));

        let b = passes::builder();
        let draw = Draw { b: &b, random, inputs: RefCell::default(), is_dynamic: false };
        // A written module has no tape whose length depends on values.
        let destination = (seed % 4 < 2).then_some(Destination { consumer: Consumer::Any, keeps_composites: false });
        let (gradient, inputs) = check(&place, function, &inputs, &draw, destination);
        check(&format!("{place}, second order"), gradient, &inputs, &draw, destination);
    }
}

/// Gives the gradient as a function, and the inputs that it was run on.
fn check(
    place: &str,
    mut function: Function,
    inputs: &[Tensor],
    draw: &Draw,
    destination: Option<Destination>,
) -> (Function, Vec<Tensor>) {
    let key = |stem: &str, position: usize| format!("{stem}{position:03}");
    let outputs = function.body.results.len();
    function.arg_attrs = (0..inputs.len()).map(|position| Attrs::keyed(&key("a", position))).collect();
    function.result_attrs = (0..outputs).map(|position| Attrs::keyed(&key("a", position))).collect();
    let varied: Vec<usize> = (0..inputs.len()).filter(|&position| inputs[position].dtype().is_float()).collect();
    let target =
        |&argument: &usize| Target { key: key("b", argument), parts: vec![Part { argument, margins: vec![] }] };
    let mut recorded = Recorded {
        argument_types: function.arg_types().cloned().collect::<Vec<Type>>(),
        module: Module { functions: vec![function], ..Module::default() },
        inputs: inputs.len(),
        outputs,
        cotangents: vec![],
        targets: vec![],
        bound: vec![],
    };
    let built = |recorded: &Recorded| {
        let module = differentiate(recorded, destination).unwrap_or_else(|error| panic!("{place}: {error}")).module;
        verify::module(&module).unwrap_or_else(|error| panic!("{place}: {error}"));
        module
    };
    let run = |module: &Module, inputs: &[Tensor]| {
        reference::run(module, "main", inputs).unwrap_or_else(|error| panic!("{place}: {error}"))
    };
    let plain = built(&recorded);
    recorded.cotangents = (0..outputs).map(|position| (key("b", position), position)).collect();
    recorded.targets = varied.iter().map(target).collect();
    let mut gradient = built(&recorded);

    let cotangents: Vec<Tensor> = run(&plain, inputs).iter().map(|output| draw.tensor(output.shape())).collect();
    let all_inputs = [inputs, &cotangents].concat();
    let inner = |a: &Tensor, b: &Tensor| a.to_floats().iter().zip(b.to_floats()).map(|(a, b)| a * b).sum::<f64>();
    for (&position, got) in varied.iter().zip(&run(&gradient, &all_inputs)[outputs..]) {
        assert_eq!(got.shape(), inputs[position].shape(), "{place}, argument {position}");
        let direction = draw.tensor(got.shape());
        let loss_at = |distance: f64| {
            let moved: Vec<f64> = inputs[position]
                .to_floats()
                .iter()
                .zip(direction.to_floats())
                .map(|(x, along)| x + along * distance)
                .collect();
            let mut there = inputs.to_vec();
            there[position] = Tensor::from_floats(DType::F64, got.shape(), &moved);
            run(&plain, &there).iter().zip(&cotangents).map(|(output, cotangent)| inner(output, cotangent)).sum::<f64>()
        };
        let (got, wanted) = (inner(got, &direction), (loss_at(STEP) - loss_at(-STEP)) / (2.0 * STEP));
        assert!(
            (got - wanted).abs() <= 1e-6 * wanted.abs().max(1.0),
            "{place}, argument {position}: {got}, not {wanted}"
        );
    }
    (gradient.functions.swap_remove(0), all_inputs)
}
