//! Passes keep results: random modules give the same outputs before and after specialisation.

use proptest::prelude::*;

use super::{Options, specialize};
use crate::ir::{Module, TensorType, Type, verify};
use crate::tensor::{DType, Tensor};
use crate::{mlir, reference};

const SCALAR: &str = "tensor<i32>";
const VECTOR: &str = "tensor<?xi32>";

/// Appends one step. Sizes are named `%sN` and vectors `%vN`; each step makes one of both from earlier ones.
fn step(text: &mut String, index: usize, (kind, first, second, number): (usize, usize, usize, i32)) {
    let [s, t, v, w] = [("s", first), ("s", second), ("v", first), ("v", second)]
        .map(|(stem, pick)| format!("%{stem}{}", pick % index));
    let size = format!("%s{index}");
    let vector = format!("%v{index}");
    let n = format!("%t{index}");
    let constant = format!("{n} = stablehlo.constant dense<{number}> : {SCALAR}");
    let ordered = |direction: &str| {
        format!("{n}c = stablehlo.compare {direction}, {s}, {t} : ({SCALAR}, {SCALAR}) -> tensor<i1>")
    };
    let of_sizes = match kind % 9 {
        which @ 0..4 => {
            format!("{size} = stablehlo.{} {s}, {t} : {SCALAR}", ["add", "subtract", "minimum", "maximum"][which])
        }
        4 => format!("{size} = stablehlo.multiply {s}, {n} : {SCALAR}"),
        which @ (5 | 6) if number != 0 => {
            format!("{size} = stablehlo.{} {s}, {n} : {SCALAR}", ["divide", "remainder"][which - 5])
        }
        7 => format!(
            "{}\n{size} = stablehlo.select {n}c, {t}, {n} : tensor<i1>, {SCALAR}",
            ordered(["LT", "EQ", "GE"][first % 3])
        ),
        _ => format!("{size} = stablehlo.get_dimension_size {v}, dim = 0 : ({VECTOR}) -> {SCALAR}"),
    };
    let of_vectors = match kind / 9 {
        0 => format!("{vector} = stablehlo.concatenate {v}, {w}, dim = 0 : ({VECTOR}, {VECTOR}) -> {VECTOR}"),
        1 => format!("{vector} = func.call @scale({v}, {size}) : ({VECTOR}, {SCALAR}) -> {VECTOR}"),
        2 => format!(
            "{n}a = stablehlo.clamp %zero, {size}, %nine : {SCALAR}
             {n}b = stablehlo.reshape {n}a : ({SCALAR}) -> tensor<1xi32>
             {vector} = stablehlo.dynamic_iota {n}b, dim = 0 : (tensor<1xi32>) -> {VECTOR}"
        ),
        3 => format!(
            "{n}p = stablehlo.compare GT, {size}, {n} : ({SCALAR}, {SCALAR}) -> tensor<i1>
             {vector} = \"stablehlo.if\"({n}p) ({{ stablehlo.return {v} : {VECTOR} }}, {{
               {n}r = stablehlo.reverse {w}, dims = [0] : {VECTOR}
               stablehlo.return {n}r : {VECTOR} }}) : (tensor<i1>) -> {VECTOR}"
        ),
        _ => format!(
            "{n}l, {vector}, {n}k = stablehlo.while({n}i = %zero, {n}x = {v}, {n}y = {w}) : {SCALAR}, {VECTOR}, {VECTOR}
             cond {{ {n}g = stablehlo.compare LT, {n}i, {n} : ({SCALAR}, {SCALAR}) -> tensor<i1>
               stablehlo.return {n}g : tensor<i1> }}
             do {{ {n}j = stablehlo.add {n}i, %one : {SCALAR}
               {n}z = stablehlo.concatenate {n}y, {n}x, dim = 0 : ({VECTOR}, {VECTOR}) -> {VECTOR}
               stablehlo.return {n}j, {n}z, {n}y : {SCALAR}, {VECTOR}, {VECTOR} }}"
        ),
    };
    *text += &format!("{constant}\n{of_sizes}\n{of_vectors}\n");
}

fn module(steps: &[(usize, usize, usize, i32)]) -> Module {
    let mut text = format!(
        "func.func private @scale(%v: {VECTOR}, %by: {SCALAR}) -> {VECTOR} {{
           %n = stablehlo.get_dimension_size %v, dim = 0 : ({VECTOR}) -> {SCALAR}
           %shape = stablehlo.reshape %n : ({SCALAR}) -> tensor<1xi32>
           %all = stablehlo.dynamic_broadcast_in_dim %by, %shape, dims = [] : ({SCALAR}, tensor<1xi32>) -> {VECTOR}
           %r = stablehlo.multiply %v, %all : {VECTOR}
           return %r : {VECTOR}
         }}
         func.func @main(%v0: {VECTOR}, %v1: {VECTOR}, %s1: {SCALAR}) -> ({SCALAR}, {VECTOR}) {{
           %zero = stablehlo.constant dense<0> : {SCALAR}
           %one = stablehlo.constant dense<1> : {SCALAR}
           %nine = stablehlo.constant dense<9> : {SCALAR}
           %s0 = stablehlo.get_dimension_size %v0, dim = 0 : ({VECTOR}) -> {SCALAR}\n"
    );
    steps.iter().zip(2..).for_each(|(&choice, index)| step(&mut text, index, choice));
    text += &format!("return %s{last}, %v{last} : {SCALAR}, {VECTOR}\n}}", last = steps.len() + 1);
    let module = mlir::read(&text.into()).unwrap();
    verify::module(&module).unwrap();
    module
}

proptest! {
    #![proptest_config(crate::seeded::seeded(400, 1))]

    #[test]
    fn specialising_keeps_results(
        steps in prop::collection::vec((0..45usize, 0..64usize, 0..64usize, -3..4i32), 1..10),
        vectors in [prop::collection::vec(-9..9i64, 0..6), prop::collection::vec(-9..9i64, 0..6)],
        datum in prop_oneof![-9..9i64, Just(i64::from(i32::MAX))],
    ) {
        let module = module(&steps);
        let mut inputs: Vec<Tensor> = vectors.iter().map(|values| Tensor::from_ints(DType::I32, [values.len()], values)).collect();
        inputs.push(Tensor::from_ints(DType::I32, [], &[datum]));
        let wanted = reference::run(&module, "main", &inputs).unwrap();
        let dynamic: Vec<Type> = module.function("main").unwrap().arg_types().cloned().collect();
        for types in [dynamic, inputs.iter().map(|input| TensorType::of(input).into()).collect()] {
            let specialised = specialize(&module, "main", &types, &Options::default()).unwrap().module;
            verify::module(&specialised).unwrap();
            prop_assert_eq!(&reference::run(&specialised, "main", &inputs).unwrap(), &wanted);
        }
    }
}

#[test]
fn a_quantized_iota_stores_the_real_numbers_that_it_counts() {
    let quantized = "tensor<3x!quant.uniform<i8:f32, 0.5:1>>";
    for iota in ["iota dim = 0 :", "dynamic_iota %size, dim = 0 : (tensor<1xi64>) ->"] {
        let text = format!(
            "func.func @main() -> {quantized} {{
              %size = stablehlo.constant dense<3> : tensor<1xi64>
              %y = stablehlo.{iota} {quantized}
              return %y : {quantized}
            }}"
        );
        let options = Options { store_quantized: true, ..Options::default() };
        let stored = specialize(&mlir::read(&text.into()).unwrap(), "main", &[], &options).unwrap().module;
        // 0, 1 and 2, each divided by the scale and moved by the zero point.
        assert_eq!(reference::run(&stored, "main", &[]).unwrap()[0].to_ints(), [1, 3, 5]);
    }
}

#[test]
fn a_quantized_einsum_multiplies_real_numbers() {
    let [pair, one] = ["2x", ""].map(|sizes| format!("tensor<{sizes}!quant.uniform<i8:f32, 0.5:1>>"));
    let text = format!(
        r#"func.func @main() -> {one} {{
          %x = stablehlo.constant() {{value = dense<[3, 5]> : tensor<2xi8>}} : () -> {pair}
          %y = stablehlo.einsum %x, %x, config = "i,i->" : ({pair}, {pair}) -> {one}
          return %y : {one}
        }}"#
    );
    let module = mlir::read(&text.into()).unwrap();
    let stored = specialize(&module, "main", &[], &Options { store_quantized: true, ..Options::default() }).unwrap();
    // The elements stand for 1 and 2, and 1 + 4 is stored as 11.
    for module in [super::decompose(&module).unwrap(), stored.module] {
        assert_eq!(reference::run(&module, "main", &[]).unwrap()[0].to_ints(), [11]);
    }
}

#[test]
fn two_branches_that_draw_random_numbers_are_not_merged() {
    let draw = r#""stablehlo.if"(%which) ({
          %shape = stablehlo.constant dense<> : tensor<0xi64>
          %r = stablehlo.rng %a, %b, %shape, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<0xi64>) -> tensor<f32>
          stablehlo.return %r : tensor<f32>
        }, { stablehlo.return %a : tensor<f32> }) : (tensor<i1>) -> tensor<f32>"#;
    let text = format!(
        "func.func @main(%which: tensor<i1>, %a: tensor<f32>, %b: tensor<f32>) -> (tensor<f32>, tensor<f32>) {{
          %x = {draw}
          %y = {draw}
          return %x, %y : tensor<f32>, tensor<f32>
        }}"
    );
    let module = mlir::read(&text.into()).unwrap();
    let types: Vec<Type> = module.functions[0].arg_types().cloned().collect();
    let main = specialize(&module, "main", &types, &Options::default()).unwrap().module.functions.remove(0);
    assert_ne!(main.body.results[0], main.body.results[1]);
}
