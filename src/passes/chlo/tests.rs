//! The decompositions against `libm`, `num_complex` and closed forms, with a dynamic dimension.

use std::f64::consts::PI;

use num_complex::Complex64 as C;

use super::*;
use crate::ir::{Attrs, Module, TensorType};
use crate::tensor::Tensor;

fn computed(kind: K, operands: &[Tensor]) -> Tensor {
    let b = crate::passes::builder();
    let argument = |tensor: &Tensor| b.argument(TensorType::new(tensor.dtype(), [Dim::Unknown]).into());
    let args: Vec<Value> = operands.iter().map(argument).collect();
    let results = decompose(&b, &Op::new(kind, args.clone(), Attrs::new()), &args).unwrap();
    let module = Module { functions: vec![b.finish("main", &results).unwrap()], ..Module::default() };
    crate::ir::verify::module(&module).unwrap();
    crate::reference::run(&module, "main", operands).unwrap().remove(0)
}

fn assert_close(kind: K, dtype: DType, operands: &[&[f64]], wanted: &[f64]) {
    let operands: Vec<_> = operands.iter().map(|values| Tensor::from_floats(dtype, [values.len()], values)).collect();
    let tolerance = if dtype == DType::F64 { 1e-12 } else { 1e-5 };
    for (got, wanted) in computed(kind, &operands).to_floats().into_iter().zip(wanted) {
        let is_close =
            got == *wanted || (got - wanted).abs() <= tolerance * wanted.abs() || (got.is_nan() && wanted.is_nan());
        assert!(is_close, "{kind:?} {dtype}: {got}, not {wanted}");
    }
}

#[test]
fn real_functions_agree_with_libm() {
    let points = [-5.5, -1.5, -0.75, -0.0078125, 0.0, 0.25, 0.875, 1.5, 3.0, 8.5];
    let functions = [
        (K::ChloErf, libm::erf as fn(f64) -> f64),
        (K::ChloErfc, libm::erfc),
        (K::ChloLgamma, libm::lgamma),
        (K::ChloAsin, libm::asin),
        (K::ChloAcos, libm::acos),
        (K::ChloAtan, libm::atan),
        (K::ChloSinh, libm::sinh),
        (K::ChloCosh, libm::cosh),
        (K::ChloAsinh, libm::asinh),
        (K::ChloAtanh, libm::atanh),
    ];
    for dtype in [DType::F32, DType::F64] {
        for (kind, function) in functions {
            assert_close(kind, dtype, &[&points], &points.map(function));
        }
        assert_close(K::ChloErfInv, dtype, &[&[libm::erf(0.5), libm::erf(-1.25), 1.0]], &[0.5, -1.25, f64::INFINITY]);
    }
}

#[test]
fn the_zeta_family_has_its_known_values() {
    const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;
    for dtype in [DType::F32, DType::F64] {
        assert_close(
            K::ChloZeta,
            dtype,
            &[&[2.0, 4.0, 1.0], &[1.0; 3]],
            &[PI * PI / 6.0, PI.powi(4) / 90.0, f64::INFINITY],
        );
        assert_close(
            K::ChloPolygamma,
            dtype,
            &[&[0.0, 1.0, 0.5], &[1.0, 0.5, 1.0]],
            &[-EULER_GAMMA, PI * PI / 2.0, f64::NAN],
        );
    }
}

#[test]
fn complex_inverses_agree_with_their_definitions() {
    let points = [C::new(0.5, 0.25), C::new(-2.0, 1.0), C::new(3.0, -4.0), C::new(-0.125, -0.75)];
    let operand = [Tensor::from_pods(DType::C128, [4], points.map(|z| [z.re, z.im]).to_vec())];
    let functions = [
        (K::ChloAsin, C::asin as fn(C) -> C),
        (K::ChloAcos, C::acos),
        (K::ChloAtan, C::atan),
        (K::ChloAsinh, C::asinh),
        (K::ChloAcosh, C::acosh),
        (K::ChloAtanh, C::atanh),
    ];
    for (kind, function) in functions {
        for (got, z) in computed(kind, &operand).to_complex().into_iter().zip(points) {
            assert!((got - function(z)).norm() < 1e-13, "{kind:?} at {z}: {got}");
        }
    }
}

#[test]
fn bit_level_ops_are_exact() {
    let floats = |values: [f32; 4]| Tensor::from_pods(DType::F32, [4], values.to_vec());
    let next = computed(K::ChloNextAfter, &[floats([1.0, 1.0, 0.0, -2.0]), floats([2.0, -2.0, -1.0, -2.0])]);
    assert_eq!(next, floats([1f32.next_up(), 1f32.next_down(), 0f32.next_down(), -2.0]));
    let x = [i64::MIN, -3, 1 << 40];
    let y = [i64::MAX, -5, -(1 << 41)];
    let high = computed(K::ChloMulhi, &[x, y].map(|values| Tensor::from_ints(DType::I64, [3], &values)));
    assert_eq!(high.to_ints(), [0, 1, 2].map(|index| ((i128::from(x[index]) * i128::from(y[index])) >> 64) as i64));
}
