use super::*;

#[test]
fn gathers_agree_in_any_layout_and_clamp_their_indices() {
    let mut random = Random(50);
    for _ in 0..200 {
        let dtype = random.pick(&[DType::U8, DType::I16, DType::I32, DType::I64]);
        let shape: Vec<usize> = (0..random.between(1, 4)).map(|_| random.pick(&[1, 2, 3, 9])).collect();
        let mut axes = random.permutation(shape.len());
        let batched =
            if shape.len() > 1 && random.pick(&[true, false]) { axes.split_off(shape.len() - 1) } else { vec![] };
        axes.truncate(random.between(1, 2) as usize);
        let mut collapsed: Vec<usize> = axes.iter().copied().filter(|_| random.pick(&[true, false])).collect();
        collapsed.sort_unstable();
        let is_dropped = |axis: &usize| collapsed.contains(axis) || batched.contains(axis);
        let size = |axis| if is_dropped(&axis) { 1 } else { random.between(1, shape[axis] as i64) as usize };
        let sizes: Vec<usize> = (0..shape.len()).map(size).collect();

        let batch = [pick(&shape, &batched), random.pick(&[vec![], vec![5], vec![2, 700]])].concat();
        let vector_axis = random.between(batched.len() as i64, batch.len() as i64) as usize;
        let mut index_shape = batch.clone();
        if axes.len() > 1 || vector_axis < batch.len() || random.pick(&[true, false]) {
            index_shape.insert(vector_axis, axes.len());
        }
        let window = pick(&sizes, &Vec::from_iter((0..shape.len()).filter(|axis| !is_dropped(axis))));
        let mut offsets = random.permutation(batch.len() + window.len())[..window.len()].to_vec();
        offsets.sort_unstable();
        let mut result = batch;
        offsets.iter().zip(window).for_each(|(&axis, size)| result.insert(axis, size));

        let index_type = random.pick(&[DType::I32, DType::I64, DType::U8, DType::U64]);
        let inputs = [random.integers(dtype, &shape), random.integers(index_type, &index_shape)];
        let ([from, by], to) = (inputs.each_ref().map(TensorType::of), TensorType::fixed(dtype, &result));
        let text = format!(
            r#"%y = "stablehlo.gather"(%x0, %x1) {{dimension_numbers = #stablehlo.gather<offset_dims = {offsets:?},
                collapsed_slice_dims = {collapsed:?}, operand_batching_dims = {batched:?}, start_indices_batching_dims = {:?},
                start_index_map = {axes:?}, index_vector_dim = {vector_axis}>, slice_sizes = array<i64: {}>}} : ({from}, {by}) -> {to}"#,
            &[0][..batched.len()],
            list(&sizes)
        );
        Case::new(&inputs, &text, &to).check(0, true);
    }
}

/// Half of the rows of floats have no NaN, and those have many ties.
fn rows_to_order(random: &mut Random, dtype: DType, shape: [usize; 2]) -> Tensor {
    let numbers = random.numbers(dtype, &shape);
    if !dtype.is_float() {
        return numbers;
    }
    let tamed = |(index, number): (usize, f64)| match index / shape[1] % 2 + index % shape[1] % 2 {
        2 => number,
        _ if number.is_nan() || index % 3 == 0 => random.pick(&[0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY]),
        _ => number.round(),
    };
    Tensor::from_floats(dtype, shape, &Vec::from_iter(numbers.to_floats().into_iter().enumerate().map(tamed)))
}

fn compare(name: &str, direction: &str, operands: &str, dtype: DType) -> String {
    let scalar = TensorType::fixed(dtype, &[]);
    format!("%{name} = stablehlo.compare {direction}, {operands} : ({scalar}, {scalar}) -> tensor<i1>\n")
}

/// The positions of the first `kept` along the axis, when `before` has defined `%before` of `%a` and `%b`.
fn sorting(keys: Tensor, axis: usize, kept: usize, before: &str) -> Case {
    let (all, scalar) = (TensorType::of(&keys), TensorType::fixed(keys.dtype(), &[]));
    let mut shape = keys.shape().to_vec();
    shape[axis] = kept;
    let (positions, result) = (all.with_dtype(DType::I32), TensorType::fixed(DType::I32, &shape));
    let text = format!(
        r#"%iota = stablehlo.iota dim = {axis} : {positions}
        %sorted:2 = "stablehlo.sort"(%x0, %iota) ({{ ^bb0(%a: {scalar}, %b: {scalar}, %i: tensor<i32>, %j: tensor<i32>):
            {before} stablehlo.return %before : tensor<i1>
        }}) {{dimension = {axis} : i64, is_stable = true}} : ({all}, {positions}) -> ({all}, {positions})
        %y = stablehlo.slice %sorted#1 [0:{}, 0:{}] : ({positions}) -> {result}"#,
        shape[0], shape[1]
    );
    Case::new(&[keys], &text, &result)
}

#[test]
fn sorts_and_top_k_agree_with_ties_zeros_and_nan() {
    let mut random = Random(51);
    for dtype in [DType::F32, DType::F32, DType::F64, DType::BF16, DType::I32, DType::I64, DType::U8] {
        let scalar = TensorType::fixed(dtype, &[]);
        let mut bodies = vec![compare("before", "LT", "%a, %b", dtype), compare("before", "GT", "%a, %b", dtype)];
        if dtype.is_float() {
            bodies.push(compare("before", "GT", "%a, %b, TOTALORDER", dtype));
            // JAX's, in which the zeros are equal.
            let unsigned = |x: &str| {
                compare(&format!("{x}0"), "EQ", &format!("%{x}, %zero"), dtype)
                    + &format!("%{x}1 = stablehlo.select %{x}0, %zero, %{x} : tensor<i1>, {scalar}\n")
            };
            let zero = format!("%zero = stablehlo.constant dense<0.0> : {scalar}\n");
            bodies
                .push(zero + &unsigned("a") + &unsigned("b") + &compare("before", "LT", "%a1, %b1, TOTALORDER", dtype));
        }
        for body in bodies {
            for (shape, axis) in [([4, 203], 1), ([90, 4], 0)] {
                let kept = random.pick(&[1, 7, shape[axis]]);
                sorting(rows_to_order(&mut random, dtype, shape), axis, kept, &body).check(0, true);
            }
        }
    }
}

#[test]
fn a_sort_by_anything_but_an_order_of_its_keys_is_left_to_the_reference_interpreter() {
    let keys = Random(52).fractions(&[3, 100]);
    let (by_keys, by_positions) =
        (compare("keys", "LT", "%a, %b", DType::F32), compare("places", "GT", "%i, %j", DType::I32));
    let beyond_the_trials = "%far = stablehlo.constant dense<0.5> : tensor<f32>\n".to_owned()
        + &compare("near", "NE", "%a, %far", DType::F32);
    for body in [
        compare("before", "LE", "%a, %b", DType::F32),
        format!("{by_keys}{by_positions}%before = stablehlo.or %keys, %places : tensor<i1>\n"),
        format!("{by_keys}{beyond_the_trials}%before = stablehlo.and %keys, %near : tensor<i1>\n"),
    ] {
        let case = sorting(keys.clone(), 1, 100, &body);
        assert!(case.kernels().contains(&"reference stablehlo.sort".to_owned()));
        case.agrees(0, true);
    }
}

#[test]
fn arg_max_and_arg_min_agree_with_ties_zeros_and_nan() {
    let mut random = Random(53);
    for _ in 0..120 {
        let (dtype, direction) =
            (random.pick(&[DType::F32, DType::F32, DType::F64, DType::I32]), random.pick(&["GT", "LT"]));
        let (shape, axis) = random.pick(&[([4, 203], 1), ([90, 4], 0), ([100, 3], 1)]);
        let inputs =
            [rows_to_order(&mut random, dtype, shape), random.numbers(dtype, &[]), random.integers(DType::I32, &[])];
        let (all, scalar) = (TensorType::of(&inputs[0]), TensorType::fixed(dtype, &[]));
        let results = [dtype, DType::I32].map(|dtype| TensorType::fixed(dtype, &[shape[1 - axis]]));
        let tests = [
            compare("better", direction, "%a, %b", dtype),
            compare("nan", "NE", "%a, %a", dtype),
            compare("tied", "EQ", "%a, %b", dtype),
            compare("earlier", random.pick(&["LT", "GT"]), "%i, %j", DType::I32),
        ];
        let wanted = random.pick(&[0, 1]);
        let text = format!(
            r#"%iota = stablehlo.iota dim = {axis} : {positions}
            %best:2 = "stablehlo.reduce"(%x0, %iota, %x1, %x2) ({{ ^bb0(%a: {scalar}, %i: tensor<i32>, %b: {scalar}, %j: tensor<i32>):
                {}%wins = stablehlo.or %better, %{} : tensor<i1>
                %first = stablehlo.and %tied, %earlier : tensor<i1>
                %stays = stablehlo.or %wins, %first : tensor<i1>
                %value = stablehlo.select %wins, %a, %b : tensor<i1>, {scalar}
                %index = stablehlo.select %stays, %i, %j : tensor<i1>, tensor<i32>
                stablehlo.return %value, %index : {scalar}, tensor<i32>
            }}) {{dimensions = array<i64: {axis}>}} : ({all}, {positions}, {scalar}, tensor<i32>) -> ({}, {})
            %y = stablehlo.reshape %best#{wanted} : ({result}) -> {result}"#,
            tests.concat(),
            random.pick(&["nan", "better"]),
            results[0],
            results[1],
            positions = all.with_dtype(DType::I32),
            result = results[wanted],
        );
        Case::new(&inputs, &text, &results[wanted]).check(0, true);
    }
}
