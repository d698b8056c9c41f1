use super::*;

/// A convolution with these groups, and features in and out of each, in a random layout.
pub fn convolution(random: &mut Random, fill: Fill, [groups, inputs, outputs]: [usize; 3]) -> Case {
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
    let mut weights = fill(random, &rhs);
    if base.contains(&2) {
        // A transposed convolution skips its zeros, so they do not make NaN of an infinite weight.
        let finite = weights.to_floats().into_iter().map(|weight| if weight.is_finite() { weight as f32 } else { 1.0 });
        weights = unaligned(&rhs, &Vec::from_iter(finite));
    }
    Case::new(&[fill(random, &lhs), weights], &text, &f32s(&result))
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

/// A convolution of images with their channels last.
pub struct Layer {
    pub window: usize,
    pub stride: usize,
    pub padding: [usize; 2],
    pub spread: usize,
    pub groups: usize,
    pub outputs: usize,
}

impl Layer {
    pub fn new(window: usize, outputs: usize) -> Self {
        Self { window, stride: 1, padding: [window / 2; 2], spread: 1, groups: 1, outputs }
    }

    pub fn kernel(&self, input: [usize; 4]) -> [usize; 4] {
        [self.window, self.window, input[3] / self.groups, self.outputs]
    }

    pub fn result(&self, [batch, height, width, _]: [usize; 4]) -> [usize; 4] {
        let places =
            |size| ((size - 1) * self.spread + 1 + self.padding[0] + self.padding[1] - self.window) / self.stride + 1;
        [batch, places(height), places(width), self.outputs]
    }

    pub fn text(&self, operands: &str, input: [usize; 4]) -> String {
        let Self { stride, padding, spread, groups, .. } = self;
        let [from, by, to] = [input, self.kernel(input), self.result(input)].map(|shape| f32s(&shape));
        format!(
            "stablehlo.convolution({operands}) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
            window = {{stride = [{stride}, {stride}], pad = [{padding:?}, {padding:?}], lhs_dilate = [{spread}, {spread}]}}
            {{batch_group_count = 1 : i64, feature_group_count = {groups} : i64}} : ({from}, {by}) -> {to}\n"
        )
    }

    fn case(&self, random: &mut Random, fill: Fill, input: [usize; 4]) -> Case {
        let inputs = [fill(random, &input), fill(random, &self.kernel(input))];
        Case::new(&inputs, &format!("%y = {}", self.text("%x0, %x1", input)), &f32s(&self.result(input)))
    }
}

#[test]
fn a_transposed_convolution_is_a_plain_one_for_each_phase() {
    let mut random = Random(19);
    for (window, spread) in [(1, 2), (2, 2), (3, 2), (4, 2), (2, 3), (5, 3)] {
        for padding in [[0, 0], [window - 1, window], [2, 1]] {
            let layer = Layer { spread, padding, ..Layer::new(window, 5) };
            let case = layer.case(&mut random, Random::finite_whole_numbers, [2, 4, 5, 3]);
            let products = case.kernels().iter().filter(|name| name.ends_with("product")).count();
            assert_eq!(products, window.min(spread).pow(2), "{}", case.text);
            case.check(0, false);
        }
    }
}

#[test]
fn winograd_is_within_a_few_millionths_of_the_largest_result() {
    let mut random = Random(20);
    let layers = [
        ([1, 14, 15, 128], 80, [1, 1]),
        ([7, 7, 8, 48], 112, [1, 1]),
        ([2, 34, 22, 32], 48, [0, 0]),
        ([1, 13, 130, 32], 32, [2, 3]),
    ];
    for (index, (input, outputs, padding)) in layers.into_iter().enumerate() {
        let case = Layer { padding, ..Layer::new(3, outputs) }.case(&mut random, Random::fractions, input);
        assert_eq!(case.kernels(), ["Winograd convolution"]);
        let case = if index % 2 == 0 { case.with_a_weight() } else { case };
        case.is_near(&case.by_reference().to_floats(), 4e-6);
        case.check_threads();
    }
}

#[test]
fn winograd_keeps_infinities_and_nan_to_their_own_windows() {
    let mut random = Random(21);
    let (input, layer) = ([1, 41, 46, 32], Layer::new(3, 32));
    for special in NON_FINITE.into_iter().chain([f32::MAX / 8.0]) {
        for operand in 0..if special.is_finite() { 1 } else { 2 } {
            let mut case = layer.case(&mut random, Random::finite_whole_numbers, input);
            let mut numbers = case.inputs[operand].to_floats();
            let position = random.bits() as usize % numbers.len();
            numbers[position] = special.into();
            assert_eq!(case.kernels(), ["Winograd convolution"]);
            case.inputs[operand] = Tensor::from_floats(DType::F32, case.inputs[operand].shape(), &numbers);
            case.is_near(&case.by_reference().to_floats(), 4e-6);
        }
    }
}

#[test]
fn windows_take_over_a_pad_before_them() {
    let mut random = Random(22);
    let (input, padded) = ([2, 6, 7, 24], [2, 9, 8, 24]);
    let [from, wider] = [input, padded].map(|shape| f32s(&shape));
    let depthwise = |padding| Layer { groups: 24, stride: 2, padding, ..Layer::new(3, 24) };
    let pooled = f32s(&[2, 4, 3, 24]);
    let pooling = format!(
        r#""stablehlo.reduce_window"(%wider, %lowest) ({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %c = stablehlo.maximum %a, %b : tensor<f32>
            stablehlo.return %c : tensor<f32> }})
        {{window_dimensions = array<i64: 1, 3, 3, 1>, window_strides = array<i64: 1, 2, 2, 1>}} : ({wider}, tensor<f32>) -> {pooled}"#
    );
    for fill in ["0.0", "2.0"] {
        let windows = [[0, 0], [1, 1]]
            .map(|padding| (depthwise(padding).text("%wider, %x1", padded), f32s(&depthwise(padding).result(padded))));
        for (index, (window, result)) in windows.into_iter().chain([(pooling.clone(), pooled.clone())]).enumerate() {
            let text = format!(
                "%fill = stablehlo.constant dense<{fill}> : tensor<f32>
                %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
                %wider = stablehlo.pad %x0, %fill, low = [0, 1, 0, 0], high = [0, 2, 1, 0], interior = [0, 0, 0, 0]
                    : ({from}, tensor<f32>) -> {wider}
                %y = {window}"
            );
            let images = if index == 2 { random.any_floats(&input) } else { random.whole_numbers(&input) };
            let case = Case::new(&[images, random.whole_numbers(&[3, 3, 1, 24])], &text, &result).with_a_weight();
            // A convolution's own padding is zeros.
            assert_eq!(case.kernels().len(), if (fill, index) == ("2.0", 1) { 2 } else { 1 }, "{}", case.text);
            case.check(0, index == 2);
        }
    }
}

#[test]
fn a_large_bottleneck_is_one_kernel() {
    let mut random = Random(23);
    for (input, window, stride, padding) in
        [([1, 75, 74, 2], 3, 1, [1, 1]), ([3, 43, 44, 2], 3, 2, [0, 1]), ([40, 12, 12, 2], 1, 2, [3, 3])]
    {
        let expand = Layer::new(1, 48);
        let depthwise = Layer { groups: 48, stride, padding, ..Layer::new(window, 48) };
        let project = Layer::new(1, 2);
        let expanded = expand.result(input);
        let filtered = depthwise.result(expanded);
        let [wide, result] = [expanded, project.result(filtered)].map(|shape| f32s(&shape));
        let text = format!(
            "%e = {}%zero = stablehlo.constant dense<0.0> : {wide}
            %r = stablehlo.maximum %e, %zero : {wide}
            %d = {}%p = {}%y = stablehlo.add %p, %x1 : {result}",
            expand.text("%x0, %x2", input),
            depthwise.text("%r, %x3", expanded),
            project.text("%d, %x4", filtered)
        );
        let shapes = [
            input,
            project.result(filtered),
            expand.kernel(input),
            depthwise.kernel(expanded),
            project.kernel(filtered),
        ];
        let case = Case::new(&shapes.map(|shape| random.finite_whole_numbers(&shape)), &text, &result);
        let case = case.with_a_weight().with_a_weight().with_a_weight();
        assert_eq!(case.kernels(), if stride == 1 { vec!["bottleneck"] } else { vec!["bottleneck", "matrix product"] });
        case.check(0, false);
        case.check_threads();
    }
}

#[test]
fn depthwise_windows_that_share_their_loads_agree() {
    let mut random = Random(24);
    for (window, stride) in [(3, 1), (3, 2), (5, 1), (5, 2)] {
        for (padding, channels) in [([0, 0], 5), ([window / 2; 2], 51), ([0, window + 1], 32)] {
            let layer = Layer { stride, padding, groups: channels, ..Layer::new(window, channels) };
            layer.case(&mut random, Random::whole_numbers, [2, 6, 23, channels]).check(0, false);
        }
    }
}
