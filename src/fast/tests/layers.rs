//! The kernels for whole layers, against their definitions in `f64`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::*;
use crate::fast::plan::Step;
use crate::ir::OpKind;
use crate::ir::builder::Expr;
use crate::passes::chlo;

const SHAPE: [usize; 2] = [7, 1501];

/// Lines of the form `%name = op operands`, all of one type, and `%name = number`.
fn body(lines: &str, ty: &TensorType) -> String {
    let line = |line: &str| match line.trim().split_once(" = ").unwrap() {
        (_, rest) if rest.contains(':') => format!("{line}\n"),
        (name, rest) if rest.contains('%') => format!("{name} = stablehlo.{rest} : {ty}\n"),
        (name, number) => format!("{name} = stablehlo.constant dense<{number}> : {ty}\n"),
    };
    lines.lines().map(line).collect()
}

/// Defines `%name` as a reduction of each row of `operand`, repeated along the row.
fn along_rows(name: &str, reducer: &str, operand: &str, [rows, length]: [usize; 2]) -> String {
    let initial = if reducer == "add" { "0.0" } else { "0xFF800000" };
    let [all, each] = [f32s(&[rows, length]), f32s(&[rows])];
    format!(
        "%{name}0 = stablehlo.constant dense<{initial}> : tensor<f32>
        %{name}1 = stablehlo.reduce({operand} init: %{name}0) applies stablehlo.{reducer} across dimensions = [1] : ({all}, tensor<f32>) -> {each}
        %{name} = stablehlo.broadcast_in_dim %{name}1, dims = [0] : ({each}) -> {all}"
    )
}

/// The function of one argument that a builder makes.
fn built(input: Tensor, layer: for<'b> fn(Expr<'b>) -> Expr<'b>) -> Case {
    let b = crate::passes::builder();
    let result = layer(b.expr(b.argument(TensorType::of(&input).into()))).value;
    let function = b.finish("main", &[result]).unwrap();
    Case { text: String::new(), module: Module { functions: vec![function], ..Module::default() }, inputs: vec![input] }
}

#[test]
fn gelu_is_within_three_ten_millionths_of_its_input_and_follows_its_tail() {
    fn tanh_argument(x: f64) -> f64 {
        FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))
    }
    let input = Random(40).any_floats(&[8000]);
    let exact: fn(f64) -> f64 = |x| x * libm::erfc(-x * FRAC_1_SQRT_2) / 2.0;
    let forms = [
        (built(input.clone(), |x| x * 0.5 * (chlo::apply(OpKind::ChloErf, &[x * FRAC_1_SQRT_2]) + 1)), exact),
        (built(input.clone(), |x| x * 0.5 * chlo::apply(OpKind::ChloErfc, &[-x * FRAC_1_SQRT_2])), exact),
        (built(input.clone(), |x| x * 0.5 * (((x + x.square() * x * 0.044715) * FRAC_2_PI.sqrt()).tanh() + 1)), |x| {
            x / (1.0 + (-2.0 * tanh_argument(x)).exp())
        }),
    ];
    let inputs = input.to_floats();
    for (case, gelu) in forms {
        let plan = case.plan(Isa::widest());
        let [Step { kernel: Kernel::Map(expression, _), .. }] = &plan.main.steps[..] else {
            panic!("{:?}", case.kernels())
        };
        assert_eq!(expression.program.instructions.len(), 1);
        let wanted: Vec<f64> = inputs.iter().map(|&x| gelu(x)).collect();
        case.is_within(&wanted, |at| (3e-7 * inputs[at].abs()).min(2e-5 * wanted[at].abs()) + 1e-43);
    }
}

#[test]
fn a_gelu_with_a_rounding_inside_is_computed_as_written() {
    let case = built(Random(41).fractions(&SHAPE), |x| {
        let argument = ((x + x.square() * x * 0.044715) * FRAC_2_PI.sqrt()).convert(DType::BF16).convert(DType::F32);
        x * 0.5 * (argument.tanh() + 1)
    });
    case.is_near(&case.by_reference().to_floats(), 3e-7);
}

#[test]
fn softmax_is_within_a_millionth_of_each_result() {
    let mut random = Random(42);
    for shape in [SHAPE, [400, 3], [40, 32]] {
        let ty = f32s(&shape);
        let lines = format!(
            "{}\n%shifted = subtract %x0, %most\n%weights = exponential %shifted\n{}\n%y = divide %weights, %total",
            along_rows("most", "maximum", "%x0", shape),
            along_rows("total", "add", "%weights", shape)
        );
        let mut logits: Vec<f32> = random.fractions(&shape).to_floats().into_iter().map(|x| 20.0 * x as f32).collect();
        for (row, special) in NON_FINITE.into_iter().chain([-1e9, 1e9]).enumerate() {
            logits[row * shape[1] + row % shape[1]] = special;
        }
        logits[6 * shape[1]..7 * shape[1]].fill(f32::NEG_INFINITY);
        let case = Case::new(&[unaligned(&shape, &logits)], &body(&lines, &ty), &ty);
        assert_eq!(case.kernels(), ["softmax"]);
        let wanted = case.by_reference().to_floats();
        case.is_within(&wanted, |at| 1e-6 * wanted[at]);
        case.check_threads();
    }
}

#[test]
fn norms_are_within_a_millionth_of_the_largest_result() {
    let mut random = Random(43);
    for (shape, is_centred, level) in
        [(SHAPE, true, 0.0), (SHAPE, false, 0.5), ([300, 5], true, 0.0), ([32, 48], true, 3.0)]
    {
        let (ty, length) = (f32s(&shape), shape[1]);
        let centring = format!(
            "{}\n%mean = divide %sum, %count\n%centred = subtract %x0, %mean",
            along_rows("sum", "add", "%x0", shape)
        );
        let lines = format!(
            "%count = {length}.0\n%epsilon = 0.001\n{}\n%square = multiply %centred, %centred\n{}
            %variance = divide %squares, %count\n%raised = add %variance, %epsilon\n%factor = rsqrt %raised
            %scale = stablehlo.broadcast_in_dim %x1, dims = [1] : (tensor<{length}xf32>) -> {ty}
            %offset = stablehlo.broadcast_in_dim %x2, dims = [1] : (tensor<{length}xf32>) -> {ty}
            %plain = multiply %centred, %factor\n%scaled = multiply %plain, %scale\n%y = add %scaled, %offset",
            if is_centred { &centring } else { "%unused = 0.0" },
            along_rows("squares", "add", "%square", shape)
        );
        let text = body(&if is_centred { lines } else { lines.replace("%centred", "%x0") }, &ty);
        let mut rows: Vec<f32> = random.fractions(&shape).to_floats().into_iter().map(|x| x as f32 + level).collect();
        NON_FINITE.into_iter().enumerate().for_each(|(row, special)| rows[row * length + row] = special);
        rows[3 * length..4 * length].fill(level);
        let case = Case::new(
            &[unaligned(&shape, &rows), random.fractions(&[length]), random.fractions(&[length])],
            &text,
            &ty,
        );
        assert_eq!(case.kernels()[0], "norm");
        case.is_near(&case.by_reference().to_floats(), 1e-6);
    }
}
