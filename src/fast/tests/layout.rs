use super::*;

/// One op that moves the elements of `%v{index}` into `%v{index + 1}`, and that value's shape.
fn moved(random: &mut Random, dtype: DType, shape: &[usize], index: usize) -> (String, Vec<usize>) {
    let from = TensorType::fixed(dtype, shape);
    let rank = shape.len();
    let v = format!("%v{index}");
    let scalar = TensorType::fixed(dtype, &[]);
    let mut sizes = shape.to_vec();
    let starts: Vec<String> = (0..rank).map(|_| format!("%x{}", random.between(2, 4))).collect();
    let (starts, start_types) = (starts.join(", "), vec!["tensor<i32>"; rank].join(", "));
    let (op, operand_types) = match random.between(0, 6) {
        0 => {
            let order = random.permutation(rank);
            sizes = pick(shape, &order);
            (format!("transpose {v}, dims = {order:?}"), from.to_string())
        }
        1 => {
            sizes = pick(shape, &random.permutation(rank));
            (format!("reshape {v}"), from.to_string())
        }
        2 => {
            let mut range = |size: &mut usize| {
                let start = random.between(0, *size as i64 / 3) as usize;
                let step = random.pick(&[1, 1, 2]);
                let range = format!("{start}:{size}:{step}");
                *size = (*size - start).div_ceil(step);
                range
            };
            (
                format!("slice {v} [{}]", sizes.iter_mut().map(&mut range).collect::<Vec<_>>().join(", ")),
                from.to_string(),
            )
        }
        3 => {
            let mut low = vec![];
            let mut high = vec![];
            let mut interior = vec![];
            for size in &mut sizes {
                let before = random.between(-2, 2);
                let between = random.pick(&[0, 0, 1]);
                let padded = before + *size as i64 + (*size as i64 - 1) * between;
                let after = random.between(-2, 2).max(1 - padded);
                *size = (padded + after) as usize;
                low.push(before);
                high.push(after);
                interior.push(between);
            }
            (
                format!("pad {v}, %x1, low = {low:?}, high = {high:?}, interior = {interior:?}"),
                format!("{from}, {scalar}"),
            )
        }
        4 => {
            let axis = random.between(0, rank as i64 - 1) as usize;
            sizes[axis] *= 2;
            (format!("concatenate {v}, {v}, dim = {axis}"), format!("{from}, {from}"))
        }
        kind => {
            sizes.iter_mut().for_each(|size| *size = random.between(*size as i64 / 2, *size as i64).max(1) as usize);
            let slice = format!("dynamic_slice {v}, {starts}, sizes = {sizes:?}");
            let types = format!("{from}, {start_types}");
            if kind == 6 {
                let part = TensorType::fixed(dtype, &sizes);
                let next = index + 1;
                let text = format!(
                    "%p{index} = stablehlo.{slice} : ({types}) -> {part}
                    %v{next} = stablehlo.dynamic_update_slice {v}, %p{index}, {} : ({from}, {part}, {start_types}) -> {from}\n",
                    starts.replace("%x2", "%x3")
                );
                return (text, shape.to_vec());
            }
            (slice, types)
        }
    };
    let to = TensorType::fixed(dtype, &sizes);
    (format!("%v{} = stablehlo.{op} : ({operand_types}) -> {to}\n", index + 1), sizes)
}

#[test]
fn chains_of_data_movement_agree_for_every_width() {
    let mut random = Random(7);
    for _ in 0..400 {
        let dtype = random.pick(&[DType::U8, DType::I16, DType::I32, DType::I64, DType::C128]);
        let mut shape: Vec<usize> = (0..random.between(1, 3)).map(|_| random.pick(&[1, 2, 3, 6, 35])).collect();
        let mut inputs = vec![random.integers(dtype, &shape), random.integers(dtype, &[])];
        inputs.extend([-3, 1, 99].map(|start| Tensor::from_ints(DType::I32, [], &[start])));
        let mut body = String::new();
        for index in 0..4 {
            let (op, next) = moved(&mut random, dtype, &shape, index);
            (body, shape) = (body + &op, next);
        }
        let body = body.replace("%v0", "%x0").replace("%v4", "%y");
        Case::new(&inputs, &body, &TensorType::fixed(dtype, &shape)).check(0, true);
    }
}

#[test]
fn transposes_of_words_agree_at_every_edge() {
    let mut random = Random(26);
    for _ in 0..100 {
        let shape: Vec<usize> = (0..random.between(2, 3)).map(|_| random.pick(&[1, 4, 5, 17, 35, 50])).collect();
        let order = random.permutation(shape.len());
        let [from, to] = [f32s(&shape), f32s(&pick(&shape, &order))];
        let text = format!("%y = stablehlo.transpose %x0, dims = {order:?} : ({from}) -> {to}");
        Case::new(&[random.fractions(&shape)], &text, &to).check(0, true);
    }
}
