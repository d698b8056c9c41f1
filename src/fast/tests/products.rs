use super::*;

type Fill = fn(&mut Random, &[usize]) -> Tensor;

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

/// A convolution with these groups, and features in and out of each, in a random layout.
fn convolution(random: &mut Random, fill: Fill, [groups, inputs, outputs]: [usize; 3]) -> Case {
    let spatial = random.pick(&[1, 2, 2, 3]);
    let batch = random.pick(&[1, 2]);
    let mut each = |options: &[usize]| (0..spatial).map(|_| random.pick(options)).collect::<Vec<_>>();
    let [sizes, window, strides, base, spread] =
        [&[6, 7, 9][..], &[1, 2, 3], &[1, 1, 2], &[1, 1, 1, 2], &[1, 1, 2]].map(&mut each);
    let padding: Vec<[i64; 2]> = (0..spatial).map(|_| [random.pick(&[0, 1, -1]), random.pick(&[0, 2])]).collect();
    let places = (0..spatial).map(|axis| {
        let padded = ((sizes[axis] - 1) * base[axis]) as i64 + padding[axis][0] + padding[axis][1];
        (padded as usize - (window[axis] - 1) * spread[axis]) / strides[axis] + 1
    });
    let is_usual = random.pick(&[true, false]);
    let mut arranged = |sizes: Vec<usize>, labels: Vec<String>| {
        let order = if is_usual { (0..sizes.len()).collect() } else { random.permutation(sizes.len()) };
        (pick(&sizes, &order), order.iter().map(|&axis| labels[axis].clone()).collect::<Vec<_>>().join(", "))
    };
    let digits = || (0..spatial).map(|axis| axis.to_string());
    let image = || ["b".to_owned()].into_iter().chain(digits()).chain(["f".into()]).collect();
    let (lhs, from) = arranged([&[batch], &sizes[..], &[groups * inputs]].concat(), image());
    let (rhs, by) = arranged(
        [&window[..], &[inputs, groups * outputs]].concat(),
        digits().chain(["i".into(), "o".into()]).collect(),
    );
    let (result, to) = arranged([vec![batch], places.collect(), vec![groups * outputs]].concat(), image());
    let text = format!(
        "%y = stablehlo.convolution(%x0, %x1) dim_numbers = [{from}]x[{by}]->[{to}],
            window = {{stride = {strides:?}, pad = {padding:?}, lhs_dilate = {base:?}, rhs_dilate = {spread:?}}}
            {{batch_group_count = 1 : i64, feature_group_count = {groups} : i64}} : ({}, {}) -> {}",
        f32s(&lhs),
        f32s(&rhs),
        f32s(&result)
    );
    Case::new(&[fill(random, &lhs), fill(random, &rhs)], &text, &f32s(&result))
}

#[test]
fn plain_and_grouped_convolutions_agree() {
    let mut random = Random(14);
    for _ in 0..150 {
        let features = [random.pick(&[1, 1, 3]), random.pick(&[1, 2, 3, 50]), random.pick(&[1, 5, 18])];
        let case = convolution(&mut random, Random::whole_numbers, features);
        case.narrowed(random.pick(&NARROW_FLOATS)).check(0, false);
        case.with_a_weight().check(0, false);
    }
    convolution(&mut random, Random::fractions, [1, 70, 70]).check_threads();
}

#[test]
fn depthwise_convolutions_agree() {
    let mut random = Random(15);
    for _ in 0..80 {
        let features = [random.pick(&[2, 9, 24, 123]), 1, random.pick(&[1, 1, 3])];
        let case = convolution(&mut random, Random::whole_numbers, features);
        assert!(case.kernels().contains(&"depthwise convolution".to_owned()));
        case.check(0, false);
    }
    convolution(&mut random, Random::fractions, [500, 1, 1]).check_threads();
}

/// The same function from `i8` to `i32`. Half are near -128 throughout, so that their sums pass what an `f32` holds exactly.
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
        let [rows, depth, columns] = [[1, 7, 7], [3, 1024, 2500], [1, 5, 33]].map(|sizes| [random.pick(&sizes)]);
        let product = dot(&mut random, Random::whole_numbers, [batch, &rows, &depth, &columns]);
        on_integers(&product, &mut random).with_a_weight().check(0, true);
        let features = random.pick(&[[1, 3, 5], [2, 20, 3], [9, 1, 1], [4, 1, 2]]);
        on_integers(&convolution(&mut random, Random::whole_numbers, features), &mut random).check(0, true);
    }
}
