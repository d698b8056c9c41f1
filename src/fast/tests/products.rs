use super::convolutions::convolution;
use super::*;

/// A `dot_general` of these sizes, with the axes of both sides in a random order.
fn dot(random: &mut Random, fill: Fill, [batch, rows, depth, columns]: [&[usize]; 4]) -> Case {
    let mut side = |free: &[usize]| {
        let sizes = [batch, depth, free].concat();
        let order = random.permutation(sizes.len());
        let position = |axis| order.iter().position(|&other| other == axis).unwrap();
        let kept: Vec<usize> = order.iter().copied().filter(|&axis| axis >= batch.len() + depth.len()).collect();
        let named: Vec<usize> = (0..batch.len() + depth.len()).map(position).collect();
        (fill(random, &pick(&sizes, &order)), named, pick(&sizes, &kept))
    };
    let (lhs, left, rows) = side(rows);
    let (rhs, right, columns) = side(columns);
    let result = f32s(&[batch, &rows, &columns].concat());
    let split = batch.len();
    let text = format!(
        "%y = stablehlo.dot_general %x0, %x1, batching_dims = {:?} x {:?}, contracting_dims = {:?} x {:?}
            : ({}, {}) -> {result}",
        &left[..split],
        &right[..split],
        &left[split..],
        &right[split..],
        TensorType::of(&lhs),
        TensorType::of(&rhs)
    );
    Case::new(&[lhs, rhs], &text, &result)
}

#[test]
fn matrix_products_agree_in_any_layout_and_at_every_edge() {
    let mut random = Random(11);
    for round in 0..300 {
        let batch = random.pick(&[&[][..], &[], &[3], &[2, 1, 2]]);
        let rows = random.pick(&[&[][..], &[1], &[2], &[3], &[4], &[5], &[7], &[2, 6], &[271]]);
        let depth = random.pick(&[&[][..], &[1], &[3], &[37], &[3, 17], &[401]]);
        let columns = random.pick(&[&[][..], &[1], &[15], &[16], &[33], &[3, 7], &[150]]);
        let case = dot(&mut random, Random::whole_numbers, [batch, rows, depth, columns]);
        if round % 5 == 0 {
            case.narrowed(random.pick(&NARROW_FLOATS)).check(0, false);
        }
        if round % 2 == 0 { case.with_a_weight() } else { case }.check(0, false);
    }
}

#[test]
fn products_do_not_depend_on_the_threads() {
    let mut random = Random(12);
    for [rows, depth, columns] in [[67, 900, 200], [1, 900, 700], [1, 9000, 70], [700, 300, 1], [600, 20, 20]] {
        for _ in 0..3 {
            dot(&mut random, Random::fractions, [&[], &[rows], &[depth], &[columns]]).with_a_weight().check_threads();
        }
    }
}

#[test]
fn bias_residual_and_activation_run_inside_the_product() {
    let mut random = Random(13);
    for [rows, columns] in [[1, 2100], [2, 600], [14, 24], [300, 130]] {
        let flat = f32s(&[rows, columns]);
        let folded = f32s(&[1, rows, columns]);
        let shapes = [&[rows, 19][..], &[columns], &[1, rows, columns], &[19, columns]];
        let text = format!(
            "%p = stablehlo.dot %x0, %x3 : (tensor<{rows}x19xf32>, tensor<19x{columns}xf32>) -> {flat}
            %r = stablehlo.reshape %p : ({flat}) -> {folded}
            %b = stablehlo.broadcast_in_dim %x1, dims = [2] : (tensor<{columns}xf32>) -> {folded}
            %s = stablehlo.add %r, %b : {folded}
            %t = stablehlo.subtract %s, %x2 : {folded}
            %zero = stablehlo.constant dense<0.0> : {folded}
            %y = stablehlo.maximum %t, %zero : {folded}"
        );
        let case = Case::new(&shapes.map(|shape| random.whole_numbers(shape)), &text, &folded).with_a_weight();
        assert_eq!(case.kernels().len(), 1);
        case.check(0, false);
    }
}

/// The same function from `i8` to `i32`. Half are near -128 throughout, so that their sums are large.
fn on_integers(case: &Case, random: &mut Random) -> Case {
    let result = case.module.functions[0].result_types[0].to_string();
    let text = case.text.replace("f32", "i8");
    let narrow = result.replace("f32", "i8");
    let wide = result.replace("f32", "i32");
    let text = text
        .replace(&format!("-> {narrow}"), &format!("-> {wide}"))
        .replace(&format!("%y : {narrow}"), &format!("%y : {wide}"));
    let most = random.pick(&[-120, 127]);
    let mut levels = |input: &Tensor| {
        Tensor::from_ints(
            DType::I8,
            input.shape(),
            &Vec::from_iter((0..input.len()).map(|_| random.between(-128, most))),
        )
    };
    Case::parse(text, case.inputs.iter().map(&mut levels).collect())
}

#[test]
fn products_of_eight_bit_integers_are_exact() {
    let mut random = Random(16);
    for _ in 0..40 {
        let batch = random.pick(&[&[][..], &[2]]);
        let [rows, depth, columns] = [[1, 7, 14], [3, 1024, 2501], [1, 33, 70]].map(|sizes| [random.pick(&sizes)]);
        let product = dot(&mut random, Random::whole_numbers, [batch, &rows, &depth, &columns]);
        on_integers(&product, &mut random).with_a_weight().check(0, true);
        let features = random.pick(&[[1, 3, 5], [2, 20, 3], [9, 1, 1], [4, 1, 2]]);
        on_integers(&convolution(&mut random, Random::whole_numbers, features), &mut random).check(0, true);
    }
}

#[test]
fn random_epilogues_keep_every_rounding() {
    let mut random = Random(17);
    for _ in 0..150 {
        let [rows, columns] = [random.pick(&[1, 5, 13]), random.pick(&[1, 7, 24, 83])];
        let ty = f32s(&[rows, columns]);
        let mut inputs = vec![random.whole_numbers(&[rows, 3]), random.whole_numbers(&[3, columns])];
        let mut body =
            format!("%v0 = stablehlo.dot %x0, %x1 : (tensor<{rows}x3xf32>, tensor<3x{columns}xf32>) -> {ty}\n");
        for index in 1..=5 {
            let axes = random.pick(&[&[][..], &[0], &[1], &[1], &[0, 1], &[1, 0]]);
            let shape = pick(&[rows, columns], axes);
            inputs.push(random.any_floats(&shape));
            let (name, before) =
                (random.pick(&["add", "add", "subtract", "multiply", "maximum", "minimum", "divide"]), index - 1);
            body += &match name {
                "maximum" | "minimum" => {
                    format!("%b{index} = stablehlo.constant dense<{}> : {ty}\n", random.pick(&["0.0", "6.0"]))
                }
                _ => format!(
                    "%b{index} = stablehlo.broadcast_in_dim %x{}, dims = {axes:?} : ({}) -> {ty}\n",
                    index + 1,
                    f32s(&shape)
                ),
            };
            let other = if random.between(0, 9) == 0 {
                format!("%v{}", random.between(0, before))
            } else {
                format!("%b{index}")
            };
            let operands = random.pick(&[
                format!("%v{before}, {other}"),
                format!("%v{before}, {other}"),
                format!("{other}, %v{before}"),
            ]);
            body += &format!("%v{index} = stablehlo.{name} {operands} : {ty}\n");
        }
        Case::new(&inputs, &body.replace("%v5", "%y"), &ty).check(0, false);
    }
}

#[test]
fn a_quantized_layer_is_rescaled_inside_its_product() {
    let mut random = Random(18);
    let [bytes, ints, floats] = [DType::I8, DType::I32, DType::F32].map(|dtype| TensorType::fixed(dtype, &[9, 70]));
    let text = format!(
        "%p = stablehlo.dot %x0, %x4 : (tensor<9x10xi8>, tensor<10x70xi8>) -> {ints}
        %zero_points = stablehlo.broadcast_in_dim %x1, dims = [0] : (tensor<9xi32>) -> {ints}
        %sums = stablehlo.broadcast_in_dim %x2, dims = [1] : (tensor<70xi32>) -> {ints}
        %offsets = stablehlo.multiply %zero_points, %sums : {ints}
        %centred = stablehlo.subtract %p, %offsets : {ints}
        %moved = stablehlo.add %centred, %sums : {ints}
        %real = stablehlo.convert %moved : ({ints}) -> {floats}
        %scales = stablehlo.broadcast_in_dim %x3, dims = [1] : (tensor<70xf32>) -> {floats}
        %scaled = stablehlo.multiply %real, %scales : {floats}
        %y = stablehlo.convert %scaled : ({floats}) -> {bytes}"
    );
    let inputs = [
        random.integers(DType::I8, &[9, 10]),
        random.integers(DType::I32, &[9]),
        random.integers(DType::I32, &[70]),
        random.any_floats(&[70]),
        random.integers(DType::I8, &[10, 70]),
    ];
    Case::new(&inputs, &text, &bytes).with_a_weight().check(0, true);
}
