use super::convolutions::Layer;
use super::*;
use crate::ir::OpKind;

/// Narrows the case, checks that it gives what it gave before, and lists the result shapes of the ops of one kind.
fn narrowed_shapes(mut case: Case, kind: OpKind) -> Vec<Vec<usize>> {
    let wanted = case.by_reference();
    crate::passes::narrow(&mut case.module.functions[0]);
    crate::ir::verify::module(&case.module).unwrap();
    case.compare(&case.by_reference(), &wanted, 0, false);
    case.check(0, false);
    let main = &case.module.functions[0];
    let ops = main.body.ops.iter().filter(|op| op.kind == kind);
    ops.map(|op| main.ty(op.results[0]).as_tensor().unwrap().static_shape().unwrap()).collect()
}

#[test]
fn a_slice_moves_up_as_far_as_nothing_else_needs_the_rest() {
    let mut random = Random(60);
    let cuts = [
        ("0:2, 0:1, 0:6", [2, 1, 6], [vec![2, 1, 5], vec![2, 1, 6]]),
        ("1:2, 1:5:2, 0:6", [1, 2, 6], [vec![1, 2, 5], vec![1, 2, 6]]),
        // The last axis is split by a reshape, so its part is no part of the product's axes.
        ("0:2, 0:5, 1:3", [2, 5, 2], [vec![2, 5, 5], vec![2, 5, 6]]),
    ];
    for (bounds, shape, products) in cuts {
        let (tokens, scores, result) = (f32s(&[2, 5, 6]), f32s(&[2, 5, 5]), f32s(&shape));
        let text = format!(
            "%keys = stablehlo.negate %x0 : {tokens}
            %scores = stablehlo.dot_general %keys, %keys, batching_dims = [0] x [0], contracting_dims = [2] x [2] : ({tokens}, {tokens}) -> {scores}
            %most = stablehlo.reduce(%scores init: %x2) applies stablehlo.maximum across dimensions = [2] : ({scores}, tensor<f32>) -> tensor<2x5xf32>
            %level = stablehlo.broadcast_in_dim %most, dims = [0, 1] : (tensor<2x5xf32>) -> {scores}
            %weights = stablehlo.subtract %scores, %level : {scores}
            %mixed = stablehlo.dot_general %weights, %x0, batching_dims = [0] x [0], contracting_dims = [2] x [1] : ({scores}, {tokens}) -> {tokens}
            %heads = stablehlo.reshape %mixed : ({tokens}) -> tensor<2x5x3x2xf32>
            %turned = stablehlo.transpose %heads, dims = [0, 1, 3, 2] : (tensor<2x5x3x2xf32>) -> tensor<2x5x2x3xf32>
            %flat = stablehlo.reshape %turned : (tensor<2x5x2x3xf32>) -> {tokens}
            %bias = stablehlo.broadcast_in_dim %x1, dims = [2] : (tensor<6xf32>) -> {tokens}
            %biased = stablehlo.add %flat, %bias : {tokens}
            %sum = stablehlo.add %biased, %keys : {tokens}
            %y = stablehlo.slice %sum [{bounds}] : ({tokens}) -> {result}"
        );
        let inputs = [&[2, 5, 6][..], &[6], &[]].map(|shape| random.finite_whole_numbers(shape));
        assert_eq!(narrowed_shapes(Case::new(&inputs, &text, &result), OpKind::DotGeneral), products);
    }
}

#[test]
fn the_stride_of_a_pointwise_convolution_moves_up_to_a_window() {
    let mut random = Random(61);
    for (side, stride) in [(8usize, 2), (9, 2), (11, 3)] {
        let (input, kept) = ([2, side, side, 3], side.div_ceil(stride));
        let last = Layer { stride, ..Layer::new(1, 3) };
        let text = format!(
            "%a = {}%b = {}%c = {}%d = stablehlo.add %c, %a : {}\n%y = {}",
            Layer::new(1, 3).text("%x0, %x1", input),
            Layer::new(3, 3).text("%a, %x2", input),
            Layer::new(1, 3).text("%b, %x1", input),
            f32s(&input),
            last.text("%d, %x1", input)
        );
        let inputs = [input, [1, 1, 3, 3], [3, 3, 3, 3]].map(|shape| random.finite_whole_numbers(&shape));
        let shapes = narrowed_shapes(Case::new(&inputs, &text, &f32s(&last.result(input))), OpKind::Convolution);
        assert_eq!(Vec::from_iter(shapes.iter().map(|shape| shape[1])), [side, kept, kept, kept]);
    }
}
