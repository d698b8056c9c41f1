use super::*;

fn body(reducer: &str) -> String {
    format!(
        "({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %c = stablehlo.{reducer} %a, %b : tensor<f32>
            stablehlo.return %c : tensor<f32> }})"
    )
}

fn reduction(inputs: &[Tensor], reducer: &str, axes: &[usize]) -> Case {
    let shape = inputs[0].shape();
    let kept: Vec<usize> = (0..shape.len()).filter(|axis| !axes.contains(axis)).collect();
    let from = f32s(shape);
    let to = f32s(&pick(shape, &kept));
    let text = format!(
        r#"%v = stablehlo.multiply %x0, %x1 : {from}
        %y = "stablehlo.reduce"(%v, %x2) {} {{dimensions = array<i64: {}>}} : ({from}, tensor<f32>) -> {to}"#,
        body(reducer),
        list(axes)
    );
    Case::new(inputs, &text, &to)
}

#[test]
fn reductions_over_any_axes_take_in_their_element_wise_operand() {
    let mut random = Random(8);
    for _ in 0..250 {
        let mut shape: Vec<usize> = (0..random.between(0, 3)).map(|_| random.pick(&[1, 2, 3, 9])).collect();
        shape.insert(random.between(0, shape.len() as i64) as usize, random.pick(&[1, 15, 17, 130, 1031]));
        let mut axes = random.permutation(shape.len());
        axes.truncate(random.between(1, 3) as usize);
        let inputs = [random.whole_numbers(&shape), random.whole_numbers(&shape), random.whole_numbers(&[])];
        let case = reduction(&inputs, random.pick(&["add", "maximum", "minimum"]), &axes);
        assert_eq!(case.kernels(), ["reduction"]);
        case.check(0, true);
        case.narrowed(random.pick(&NARROW_FLOATS)).check(0, true);
    }
}

#[test]
fn long_sums_round_once_on_any_number_of_threads() {
    let mut random = Random(9);
    let shape = [37, 5003];
    let inputs = [random.fractions(&shape), random.fractions(&shape), random.fractions(&[])];
    for axes in [&[0][..], &[1], &[0, 1]] {
        reduction(&inputs, "add", axes).check(1, true);
        reduction(&inputs, "add", axes).check_threads();
    }
}

#[test]
fn pooling_agrees_with_strides_dilations_and_padding() {
    let mut random = Random(10);
    for _ in 0..200 {
        let shape: Vec<usize> = (0..random.between(1, 4)).map(|_| random.pick(&[5, 6, 11])).collect();
        let mut each = |options: &[i64]| shape.iter().map(|_| random.pick(options)).collect::<Vec<_>>();
        let [window, strides, base, spread] = [&[1, 1, 2, 3][..], &[1, 1, 2], &[1, 1, 1, 2], &[1, 1, 2]].map(&mut each);
        let padding: Vec<[i64; 2]> = each(&[0, 0, 1]).into_iter().zip(each(&[0, 0, 2])).map(Into::into).collect();
        let places = |axis: usize| {
            let padded = (shape[axis] as i64 - 1) * base[axis] + padding[axis][0] + padding[axis][1];
            ((padded - (window[axis] - 1) * spread[axis]) / strides[axis] + 1) as usize
        };
        let from = f32s(&shape);
        let to = f32s(&Vec::from_iter((0..shape.len()).map(places)));
        let text = format!(
            r#"%y = "stablehlo.reduce_window"(%x0, %x1) {} {{window_dimensions = array<i64: {}>,
                window_strides = array<i64: {}>, base_dilations = array<i64: {}>, window_dilations = array<i64: {}>,
                padding = dense<{padding:?}> : tensor<{}x2xi64>}} : ({from}, tensor<f32>) -> {to}"#,
            body(random.pick(&["add", "maximum", "minimum"])),
            list(&window),
            list(&strides),
            list(&base),
            list(&spread),
            shape.len()
        );
        Case::new(&[random.whole_numbers(&shape), random.whole_numbers(&[])], &text, &to).check(0, true);
    }
}

#[test]
fn unpooling_adds_at_the_first_maximum() {
    let mut random = Random(21);
    for _ in 0..60 {
        let rank = random.between(1, 4) as usize;
        let mut each = |options: &[usize]| (0..rank).map(|_| random.pick(options)).collect::<Vec<_>>();
        let [shape, window, strides] = [&[3, 4, 9][..], &[1, 1, 2, 3], &[1, 1, 2]].map(&mut each);
        let places: Vec<usize> = (0..rank).map(|axis| (shape[axis] - window[axis]) / strides[axis] + 1).collect();
        let text = format!(
            r#"%y = "stablehlo.select_and_scatter"(%x0, %x1, %x2) ({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
                %c = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
                stablehlo.return %c : tensor<i1> }}, {}
            {{window_dimensions = array<i64: {}>, window_strides = array<i64: {}>}} : ({whole}, {}, tensor<f32>) -> {whole}"#,
            &body("add")[1..],
            list(&window),
            list(&strides),
            f32s(&places),
            whole = f32s(&shape),
        );
        let case =
            Case::new(&[&shape[..], &places, &[]].map(|shape| random.whole_numbers(shape)), &text, &f32s(&shape));
        assert_eq!(case.kernels(), ["unpooling"]);
        case.check(0, true);
    }
}

#[test]
fn rows_are_added_where_their_indices_say_or_dropped() {
    let mut random = Random(31);
    for _ in 0..100 {
        let mut sizes = |least| Vec::from_iter((0..random.between(least, 2)).map(|_| random.pick(&[1, 2, 3, 17])));
        let (batch, row) = (sizes(0), sizes(0));
        let table = f32s(&[vec![random.pick(&[1, 3, 50])], row.clone()].concat());
        let index_shape = [batch.clone(), random.pick(&[vec![], vec![1]])].concat();
        let index_type = random.pick(&[DType::U8, DType::I32, DType::I64, DType::U64]);
        let inputs = [
            random.fractions(&[]),
            random.integers(index_type, &index_shape),
            random.any_floats(&[batch.clone(), row.clone()].concat()),
        ];
        let [_, indices, rows] = inputs.each_ref().map(TensorType::of);
        let window = Vec::from_iter(batch.len()..batch.len() + row.len());
        let body = format!(
            "%table = stablehlo.broadcast_in_dim %x0, dims = [] : (tensor<f32>) -> {table}
            %y = \"stablehlo.scatter\"(%table, %x1, %x2) ({{
            ^bb0(%a: tensor<f32>, %b: tensor<f32>):
              %sum = stablehlo.add %a, %b : tensor<f32>
              stablehlo.return %sum : tensor<f32>
            }}) {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = {window:?},
              inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = {}>}}
              : ({table}, {indices}, {rows}) -> {table}",
            batch.len()
        );
        Case::new(&inputs, &body, &table).check(0, true);
    }
}

#[test]
fn tall_sums_are_shared_between_threads_and_round_once() {
    let mut random = Random(32);
    for (shape, axis) in [(&[2001, 24][..], 0), (&[3, 130, 700], 1)] {
        let case =
            reduction(&[random.fractions(shape), random.fractions(shape), random.fractions(&[])], "add", &[axis]);
        case.check(1, true);
        case.check_threads();
    }
}

#[test]
fn reductions_of_64_bits_give_the_same_bits() {
    let mut random = Random(33);
    for _ in 0..80 {
        let shape: Vec<usize> = (0..random.between(1, 3)).map(|_| random.pick(&[1, 2, 5, 40])).collect();
        let mut axes = random.permutation(shape.len());
        axes.truncate(random.between(1, 3) as usize);
        let dtype = random.pick(&[DType::F64, DType::I64]);
        let inputs = [&shape[..], &shape, &[]].map(|shape| random.numbers(dtype, shape));
        let singles = [&shape[..], &shape, &[]].map(|shape| random.fractions(shape));
        let text = reduction(&singles, random.pick(&["add", "maximum", "minimum"]), &axes).text;
        Case::parse(text.replace("f32", dtype.mlir_name()), inputs.to_vec()).check(0, true);
    }
}

#[test]
fn extremes_keep_nan_and_the_sign_of_zero() {
    let mut random = Random(34);
    let shape = [200, 37];
    let mut number =
        || if random.between(0, 99) == 0 { random.pick(&[f32::NAN, -f32::NAN, 1e-40, -1e-40]) } else { -0.0 };
    let zeros = unaligned(&shape, &Vec::from_iter((0..200 * 37).map(|_| number())));
    let signs = unaligned(&shape, &Vec::from_iter((0..200 * 37).map(|index| if index % 50 == 0 { -1.0 } else { 1.0 })));
    for (reducer, initial) in [("maximum", f32::NEG_INFINITY), ("minimum", 0.0), ("minimum", f32::NAN)] {
        reduction(&[zeros.clone(), signs.clone(), unaligned(&[], &[initial])], reducer, &[1]).check(0, true);
    }
}
