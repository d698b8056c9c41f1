use super::*;

const LENGTHS: [usize; 5] = [1, 7, 33, 513, 9001];

#[test]
fn float_ops_give_the_same_bits() {
    let mut random = Random(1);
    let unary =
        "negate abs sign floor ceil round_nearest_even round_nearest_afz sqrt rsqrt log log_plus_one sine cosine";
    let binary = "add subtract multiply divide maximum minimum power";
    for (names, operands) in [(unary, "%x0"), (binary, "%x0, %x1"), ("clamp", "%x0, %x1, %x2")] {
        for (name, length) in names.split(' ').flat_map(|name| LENGTHS.map(|length| (name, length))) {
            let inputs = [(); 3].map(|()| random.any_floats(&[length]));
            let ty = f32s(&[length]);
            Case::new(&inputs, &format!("%y = stablehlo.{name} {operands} : {ty}"), &ty).check(0, true);
        }
    }
}

#[test]
fn the_exponential_family_is_within_a_few_ulps() {
    let mut random = Random(2);
    let ty = f32s(&[100_003]);
    for (name, ulps) in [("exponential", 1), ("exponential_minus_one", 2), ("logistic", 2), ("tanh", 3)] {
        for input in [random.any_floats(&[100_003]), random.fractions(&[100_003])] {
            Case::new(&[input], &format!("%y = stablehlo.{name} %x0 : {ty}"), &ty).check(ulps, true);
        }
    }
    let swish = format!("%gate = stablehlo.logistic %x0 : {ty}\n%y = stablehlo.multiply %x0, %gate : {ty}");
    let inputs = [random.any_floats(&[100_003])];
    let gates = Case::new(&inputs, &format!("%y = stablehlo.logistic %x0 : {ty}"), &ty);
    for isa in Isa::available() {
        let products = gates.run(isa).to_floats().into_iter().zip(inputs[0].to_floats()).map(|(gate, x)| gate * x);
        let case = Case::new(&inputs, &swish, &ty);
        case.compare(&case.run(isa), &Tensor::from_floats(DType::F32, [100_003], &Vec::from_iter(products)), 0, true);
    }
}

#[test]
fn ops_on_64_bits_and_on_scalars_give_the_same_bits() {
    let mut random = Random(23);
    let of_floats =
        ["negate abs sqrt floor ceil exponential tanh sign", "add subtract multiply divide maximum minimum power"];
    let of_integers =
        ["negate abs not popcnt", "add subtract multiply divide remainder maximum minimum and or xor shift_left"];
    for (dtype, [unary, binary]) in [(DType::F64, of_floats), (DType::I64, of_integers)] {
        for shape in [&[][..], &[], &[1, 1], &[3, 301]] {
            let [ty, flags] = [dtype, DType::Bool].map(|dtype| TensorType::fixed(dtype, shape));
            let inputs = [(); 3].map(|()| random.numbers(dtype, shape));
            for (names, operands) in [(unary, "%x0"), (binary, "%x0, %x1"), ("clamp", "%x0, %x1, %x2")] {
                for name in names.split(' ') {
                    Case::new(&inputs, &format!("%y = stablehlo.{name} {operands} : {ty}"), &ty).check(0, true);
                }
            }
            for direction in ["EQ", "NE", "LT", "LE", "GT", "GE"] {
                let text = format!(
                    "%c = stablehlo.compare {direction}, %x0, %x1 : ({ty}, {ty}) -> {flags}
                    %n = stablehlo.not %c : {flags}
                    %s = stablehlo.select %n, %x2, %x1 : {flags}, {ty}
                    %y = stablehlo.add %s, %x0 : {ty}"
                );
                Case::new(&inputs, &text, &ty).check(0, true);
            }
        }
    }
}

#[test]
fn conversions_to_and_from_64_bits_and_to_bytes_agree() {
    use DType::{Bool, F32, F64, I8, I32, I64};
    let mut random = Random(24);
    let wide =
        [I64, F64].into_iter().flat_map(|wide| [Bool, I32, I64, F32, F64].map(|other| [[wide, other], [other, wide]]));
    for [from, to] in wide.flatten().chain([[F32, I8]]) {
        for shape in [&[][..], &[700]] {
            let [given, wanted] = [from, to].map(|dtype| TensorType::fixed(dtype, shape));
            let text = format!("%y = stablehlo.convert %x0 : ({given}) -> {wanted}");
            Case::new(&[random.numbers(from, shape)], &text, &wanted).check(0, true);
        }
    }
}

#[test]
fn integer_and_boolean_ops_agree() {
    let mut random = Random(3);
    let of_integers = "add subtract multiply divide remainder maximum minimum and or xor negate clamp";
    for (dtype, names) in [(DType::I32, of_integers), (DType::Bool, "and or xor not")] {
        for name in names.split(' ') {
            let inputs = [(); 3].map(|()| random.integers(dtype, &[531]));
            let ty = TensorType::fixed(dtype, &[531]);
            let operands = match name {
                "negate" | "not" => "%x0",
                "clamp" => "%x0, %x1, %x2",
                _ => "%x0, %x1",
            };
            Case::new(&inputs, &format!("%y = stablehlo.{name} {operands} : {ty}"), &ty).check(0, true);
        }
    }
}

#[test]
fn comparisons_selections_and_conversions_agree() {
    let mut random = Random(4);
    let shape = [3, 301];
    let flags = TensorType::fixed(DType::Bool, &shape);
    for dtype in [DType::F32, DType::I32, DType::Bool, DType::U8] {
        let mut input = || if dtype == DType::F32 { random.any_floats(&shape) } else { random.integers(dtype, &shape) };
        let inputs = [input(), input()];
        let ty = TensorType::fixed(dtype, &shape);
        for direction in ["EQ", "NE", "LT", "LE", "GT", "GE"].into_iter().filter(|_| dtype != DType::U8) {
            let compare = format!("stablehlo.compare {direction}, %x0, %x1 : ({ty}, {ty}) -> {flags}");
            Case::new(&inputs, &format!("%y = {compare}"), &flags).check(0, true);
            let select = format!("%c = {compare}\n%y = stablehlo.select %c, %x0, %x1 : {flags}, {ty}");
            Case::new(&inputs, &select, &ty).check(0, true);
        }
        for to in [DType::F32, DType::I32].into_iter().filter(|&to| to != dtype).map(|to| ty.with_dtype(to)) {
            Case::new(&inputs, &format!("%y = stablehlo.convert %x0 : ({ty}) -> {to}"), &to).check(0, true);
        }
        if dtype == DType::F32 {
            Case::new(&inputs, &format!("%y = stablehlo.is_finite %x0 : ({ty}) -> {flags}"), &flags).check(0, true);
        }
    }
}

#[test]
fn ops_with_constants_keep_nan_and_the_sign_of_zero() {
    let inputs = [Random(5).any_floats(&[400])];
    let ty = f32s(&[400]);
    let constants = ["0.0", "-0.0", "6.0", "-1.0", "2.0", "3.0", "0x7FC00000", "0x7F800000", "0xFF800000"];
    for (a, b) in constants.iter().flat_map(|a| constants.map(|b| (a, b))) {
        let defined = format!("%a = stablehlo.constant dense<{a}> : {ty}\n%b = stablehlo.constant dense<{b}> : {ty}");
        for body in [
            format!("%y = stablehlo.clamp %a, %x0, %b : {ty}"),
            format!("%m = stablehlo.maximum %a, %x0 : {ty}\n%y = stablehlo.minimum %m, %b : {ty}"),
            format!("%m = stablehlo.minimum %x0, %a : {ty}\n%y = stablehlo.maximum %m, %b : {ty}"),
            format!("%y = stablehlo.power %x0, %a : {ty}"),
        ] {
            Case::new(&inputs, &format!("{defined}\n{body}"), &ty).check(0, true);
        }
    }
}

#[test]
fn random_graphs_over_broadcast_and_transposed_inputs_become_one_kernel() {
    let mut random = Random(6);
    for _ in 0..150 {
        let mut shape: Vec<usize> = (0..random.between(1, 3)).map(|_| random.pick(&[1, 2, 3, 7])).collect();
        shape.insert(random.between(0, shape.len() as i64) as usize, random.pick(&[1, 5, 64, 171, 600]));
        let ty = f32s(&shape);
        let mut inputs = Vec::new();
        let mut body = String::new();
        for index in 0..4 {
            let mut axes = random.permutation(shape.len());
            axes.truncate(random.between(0, 5) as usize);
            if random.pick(&[true, false]) {
                axes.sort_unstable();
            }
            inputs.push(random.any_floats(&pick(&shape, &axes)));
            let from = f32s(&pick(&shape, &axes));
            body += &format!("%v{index} = stablehlo.broadcast_in_dim %x{index}, dims = {axes:?} : ({from}) -> {ty}\n");
        }
        for index in 4..12 {
            let name = random.pick(&["add", "add", "multiply", "multiply", "subtract", "maximum"]);
            let mut operands = [index - 1, random.between(0, index - 1)];
            operands.rotate_left(random.pick(&[0, 1]));
            body += &format!("%v{index} = stablehlo.{name} %v{}, %v{} : {ty}\n", operands[0], operands[1]);
        }
        let case = Case::new(&inputs, &body.replace("%v11", "%y"), &ty);
        assert_eq!(case.kernels(), ["element-wise"]);
        case.check(0, true);
        case.narrowed(random.pick(&NARROW_FLOATS)).check(0, true);
    }
}

#[test]
fn polynomials_of_any_degree_round_at_each_step() {
    let mut random = Random(22);
    for (degree, length) in [1, 2, 7, 15, 16, 20].into_iter().zip(LENGTHS.into_iter().cycle()) {
        let ty = f32s(&[length]);
        let mut body = format!("%s0 = stablehlo.constant dense<0.3> : {ty}\n");
        for power in 0..degree {
            let coefficient = random.between(-99, 99);
            let x = if power == 5 { "%x1" } else { "%x0" };
            body += &format!(
                "%c{power} = stablehlo.constant dense<{coefficient}.1> : {ty}
                %m{power} = stablehlo.multiply %s{power}, {x} : {ty}
                %s{} = stablehlo.add %m{power}, %c{power} : {ty}\n",
                power + 1
            );
        }
        let inputs = [random.any_floats(&[length]), random.fractions(&[length])];
        Case::new(&inputs, &body.replace(&format!("%s{degree} ="), "%y ="), &ty).check(0, true);
    }
}

#[test]
fn rounding_to_16_bits_agrees_at_and_beside_ties() {
    for (dtype, dropped_bits) in [(DType::BF16, 16), (DType::F16, 13)] {
        let ties = (0..1u32 << (33 - dropped_bits)).step_by(if dtype == DType::F16 { 3 } else { 1 });
        let beside = ties.flat_map(|tie| [-1, 0, 1].map(|step| (tie << (dropped_bits - 1)).wrapping_add_signed(step)));
        let values: Vec<f32> = beside.map(f32::from_bits).chain([65519.996, 65520.0]).collect();
        let from = f32s(&[values.len()]);
        let to = TensorType::fixed(dtype, &[values.len()]);
        let text = format!("%y = stablehlo.convert %x0 : ({from}) -> {to}");
        Case::new(&[unaligned(&[values.len()], &values)], &text, &to).check(0, true);
    }
}

#[test]
fn a_chain_on_a_large_tensor_overwrites_it_only_if_nothing_else_needs_it() {
    let mut random = Random(25);
    for (shape, last) in [([300, 40], "%scaled"), ([300, 40], "%root"), ([2, 9001], "%scaled")] {
        let ty = f32s(&shape);
        let text = format!(
            "%root = stablehlo.sqrt %x0 : {ty}
            %again = stablehlo.reshape %root : ({ty}) -> {ty}
            %gate = stablehlo.broadcast_in_dim %x1, dims = [1] : (tensor<{}xf32>) -> {ty}
            %scaled = stablehlo.multiply %again, %gate : {ty}
            %copy = stablehlo.reshape %scaled : ({ty}) -> {ty}
            %y = stablehlo.divide %copy, {last} : {ty}",
            shape[1]
        );
        let case = Case::new(&[random.any_floats(&shape), random.any_floats(&shape[1..])], &text, &ty);
        assert!(case.plan(Isa::widest()).main.steps.iter().any(|step| matches!(step.kernel, Kernel::Rework(_))));
        case.check(0, true);
    }
}

#[test]
fn quantizing_in_one_pass_gives_the_same_levels() {
    let mut random = Random(27);
    let (ty, levels) = (f32s(&[3000]), TensorType::fixed(DType::I8, &[3000]));
    let text = format!(
        "%least = stablehlo.constant dense<-127.0> : {ty}
        %most = stablehlo.constant dense<100.0> : {ty}
        %scaled = stablehlo.multiply %x0, %x1 : {ty}
        %steps = stablehlo.round_nearest_even %scaled : {ty}
        %level = stablehlo.add %steps, %x2 : {ty}
        %bounded = stablehlo.clamp %least, %level, %most : {ty}
        %y = stablehlo.convert %bounded : ({ty}) -> {levels}"
    );
    Case::new(&[(); 3].map(|()| random.any_floats(&[3000])), &text, &levels).check(0, true);
}
