//! Seeded comparisons with the reference interpreter, on every instruction set that the processor has.

mod control;
mod convolutions;
mod elementwise;
mod indexing;
mod layers;
mod layout;
mod narrowing;
mod products;
mod reductions;

use bytes::Bytes;

use super::Options;
use super::execute::{Execution, State};
use super::plan::{Kernel, Plan, Sequence, plan};
use super::simd::Isa;
use crate::ir::axes::pick;
use crate::ir::{Module, TensorType};
use crate::reference;
use crate::tensor::{DType, Tensor};

const NON_FINITE: [f32; 3] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];

const NARROW_FLOATS: [DType; 2] = [DType::BF16, DType::F16];

#[test]
fn only_a_refusal_leaves_a_function_to_the_reference_interpreter() {
    use super::executable::unless_refused;
    assert_eq!(unless_refused::<()>(Err(error!(Unsupported, "a dynamic shape"))).unwrap(), None);
    let fault = unless_refused::<()>(Err(error!(Internal, "no kernel"))).unwrap_err();
    assert_eq!(fault.kind(), crate::ErrorKind::Internal);
    assert_eq!(fault.message(), "planning for the fast engine: no kernel");
}

type Fill = fn(&mut Random, &[usize]) -> Tensor;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn between(&mut self, least: i64, most: i64) -> i64 {
        least + (self.bits() % (most - least + 1) as u64) as i64
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.bits() as usize % options.len()].clone()
    }

    fn permutation(&mut self, length: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..length).collect();
        order.sort_by_cached_key(|_| self.bits());
        order
    }

    /// Small whole numbers, whose sums are exact in any order. Half of such tensors have a few that are not finite.
    fn whole_numbers(&mut self, shape: &[usize]) -> Tensor {
        let mut values: Vec<f32> = (0..shape.iter().product()).map(|_| self.between(-4, 4) as f32).collect();
        for _ in 0..self.pick(&[0, 3]).min(values.len() / 8) {
            let position = self.bits() as usize % values.len();
            values[position] = self.pick(&NON_FINITE);
        }
        unaligned(shape, &values)
    }

    fn finite_whole_numbers(&mut self, shape: &[usize]) -> Tensor {
        unaligned(shape, &Vec::from_iter((0..shape.iter().product()).map(|_| self.between(-4, 4) as f32)))
    }

    /// Numbers of every magnitude, with zeros of both signs, subnormals, infinities and NaN.
    fn any_floats(&mut self, shape: &[usize]) -> Tensor {
        let edges = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.5, 6.0, 1e-40, f32::MAX, 88.72, 88.73, -87.4, -103.9, -104.0];
        let mut number = || match self.between(0, 9) {
            0 => self.pick(&NON_FINITE),
            1 | 2 => self.pick(&edges),
            3 | 4 => f32::from_bits(self.bits() as u32),
            _ => self.between(-1 << 24, 1 << 24) as f32 / (1 << 21) as f32,
        };
        unaligned(shape, &Vec::from_iter((0..shape.iter().product()).map(|_| number())))
    }

    fn fractions(&mut self, shape: &[usize]) -> Tensor {
        let values = (0..shape.iter().product()).map(|_| self.between(-1 << 20, 1 << 20) as f32 / 999_983.0);
        unaligned(shape, &values.collect::<Vec<_>>())
    }

    /// Of any type, with ties and, among floats, all that is not finite.
    fn numbers(&mut self, dtype: DType, shape: &[usize]) -> Tensor {
        if !dtype.is_float() {
            return self.integers(dtype, shape);
        }
        let beyond_f32 = |number: f64| if number.abs() > 8.0 { number * 1.000_000_000_3 } else { number };
        Tensor::from_floats(
            dtype,
            shape,
            &Vec::from_iter(self.any_floats(shape).to_floats().into_iter().map(beyond_f32)),
        )
    }

    fn integers(&mut self, dtype: DType, shape: &[usize]) -> Tensor {
        let mut number = || if self.between(0, 3) > 0 { self.between(-2, 2) } else { self.bits() as i64 };
        Tensor::from_ints(dtype, shape, &Vec::from_iter((0..shape.iter().product()).map(|_| number())))
    }
}

/// As a weight in a mapped checkpoint may be.
fn unaligned(shape: &[usize], values: &[f32]) -> Tensor {
    let bytes = Bytes::from([&[0], bytemuck::cast_slice::<f32, u8>(values)].concat());
    Tensor::new(DType::F32, shape, bytes.slice(1..)).unwrap()
}

fn f32s(shape: &[usize]) -> TensorType {
    TensorType::fixed(DType::F32, shape)
}

/// The elements of an `array<i64: ..>`.
fn list<T: std::fmt::Debug>(values: &[T]) -> String {
    format!("{values:?}").replace(['[', ']'], "")
}

/// A function of `%x0`, `%x1` and so on, whose `body` defines `%y`.
struct Case {
    text: String,
    module: Module,
    inputs: Vec<Tensor>,
}

impl Case {
    fn new(inputs: &[Tensor], body: &str, result: &TensorType) -> Self {
        let args = inputs.iter().enumerate().map(|(index, input)| format!("%x{index}: {}", TensorType::of(input)));
        let args = args.collect::<Vec<_>>().join(", ");
        let text = format!("func.func @main({args}) -> {result} {{\n{body}\nreturn %y : {result}\n}}");
        Self::parse(text, inputs.to_vec())
    }

    fn parse(text: String, inputs: Vec<Tensor>) -> Self {
        let module = crate::mlir::read(&text.clone().into())
            .and_then(|module| crate::ir::verify::module(&module).map(|()| module));
        Self { module: module.unwrap_or_else(|error| panic!("{error}\n{text}")), text, inputs }
    }

    /// The same function of 16-bit floats.
    fn narrowed(&self, dtype: DType) -> Self {
        let text = self.text.replace("f32", dtype.mlir_name());
        let narrow = |input: &Tensor| Tensor::from_floats(dtype, input.shape(), &input.to_floats());
        Self::parse(text, self.inputs.iter().map(narrow).collect())
    }

    /// Turns the last input into a weight.
    fn with_a_weight(mut self) -> Self {
        use crate::ir::{Attrs, Op, OpKind};
        let body = &mut self.module.functions[0].body;
        let mut constant = Op::new(OpKind::Constant, [], Attrs::new().with("value", self.inputs.pop().unwrap()));
        constant.results.extend(body.args.pop());
        body.ops.insert(0, constant);
        self
    }

    fn plan(&self, isa: Isa) -> Plan {
        plan(&self.module.functions[0], isa).unwrap_or_else(|error| panic!("{error}\n{}", self.text))
    }

    /// The names of the kernels of a run, with those inside control flow.
    fn kernels(&self) -> Vec<String> {
        fn names(sequence: &Sequence) -> Vec<String> {
            let of_step =
                |kernel: &Kernel| [vec![kernel.name()], kernel.sequences().into_iter().flat_map(names).collect()];
            sequence.steps.iter().flat_map(|step| of_step(&step.kernel)).flatten().collect()
        }
        names(&self.plan(Isa::widest()).main)
    }

    /// The result of a first run, which a second, with packed weights and used buffers, must repeat.
    fn run(&self, isa: Isa) -> Tensor {
        let plan = self.plan(isa);
        let options = Options::default();
        let module = &self.module;
        let mut state = State::new(&plan, &options, None);
        let types = &module.functions[0].types;
        let mut run = || {
            let execution = Execution {
                module,
                types,
                plan: &plan,
                isa,
                options: &options,
                state: &mut state,
                shared: crate::reference::RunState::default(),
                iterations: 0,
            };
            execution.run(&self.inputs).unwrap().remove(0)
        };
        let first = run();
        let second = run();
        self.compare(&second, &first, 0, true);
        first
    }

    /// `signed_zeros` says whether 0 and -0 differ. Any NaN equals any other.
    fn compare(&self, got: &Tensor, wanted: &Tensor, ulps: u32, signed_zeros: bool) {
        assert_eq!(TensorType::of(got), TensorType::of(wanted), "{}", self.text);
        if !got.dtype().is_float() {
            return assert!(got == wanted, "{got:?} is not {wanted:?}\n{}", self.text);
        }
        if got.dtype() == DType::F64 {
            let bits = |tensor: &Tensor| tensor.to_floats().into_iter().map(|x| (!x.is_nan()).then(|| x.to_bits()));
            return assert!(bits(got).eq(bits(wanted)), "{got:?} is not {wanted:?}\n{}", self.text);
        }
        let singles = |tensor: &Tensor| tensor.to_floats().into_iter().map(|value| value as f32);
        for (index, (got, wanted)) in singles(got).zip(singles(wanted)).enumerate() {
            let is_close = got.to_bits().abs_diff(wanted.to_bits()) <= ulps && got.is_finite() == wanted.is_finite();
            let agrees = is_close || got.is_nan() && wanted.is_nan() || !signed_zeros && got == wanted;
            assert!(agrees, "element {index} is {got:?}, not {wanted:?}\n{}", self.text);
        }
    }

    fn by_reference(&self) -> Tensor {
        reference::run(&self.module, "main", &self.inputs).unwrap().remove(0)
    }

    /// Each finite element is within this share of the largest, and the others are the same.
    fn is_near(&self, wanted: &[f64], share: f64) {
        let largest =
            wanted.iter().filter(|number| number.is_finite()).fold(0.0, |most, number| number.abs().max(most));
        self.is_within(wanted, |_| share * largest);
    }

    /// `bound` has the error that is allowed at a position.
    fn is_within(&self, wanted: &[f64], bound: impl Fn(usize) -> f64) {
        for isa in Isa::available() {
            let got = self.run(isa).to_floats();
            assert_eq!(got.len(), wanted.len());
            for (index, (got, &wanted)) in got.into_iter().zip(wanted).enumerate() {
                let is_close = wanted.is_finite() && (got - wanted).abs() <= bound(index);
                let agrees = is_close || got == wanted || got.is_nan() && wanted.is_nan();
                assert!(agrees, "with {isa:?}, element {index} is {got:e}, not {wanted:e}\n{}", self.text);
            }
        }
    }

    fn agrees(&self, ulps: u32, signed_zeros: bool) {
        let wanted = self.by_reference();
        Isa::available().into_iter().for_each(|isa| self.compare(&self.run(isa), &wanted, ulps, signed_zeros));
    }

    /// Agrees with the reference interpreter, without having asked it for any op.
    fn check(&self, ulps: u32, signed_zeros: bool) {
        let kernels = self.kernels();
        assert!(kernels.iter().all(|name| !name.starts_with("reference")), "{kernels:?}\n{}", self.text);
        self.agrees(ulps, signed_zeros);
    }

    fn check_threads(&self) {
        let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let [one, two, seven] = [1, 2, 7].map(|threads| on(threads).install(|| self.run(Isa::widest())));
        assert!(one == two && one == seven, "{}", self.text);
    }
}
