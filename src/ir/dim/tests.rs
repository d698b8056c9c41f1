//! The normal form never changes a value.

use proptest::prelude::*;

use super::{Atom, Bounds, Dim, Symbol};

fn floor_div(a: i64, b: i64) -> i64 {
    (a as f64 / b as f64).floor() as i64
}

fn value(dim: &Dim, symbols: &[i64]) -> i64 {
    let atom = |atom: &Atom| match atom {
        Atom::Symbol(symbol) => symbols[symbol.id as usize],
        Atom::FloorDiv(a, b) => floor_div(value(a, symbols), value(b, symbols)),
        Atom::FloorMod(a, b) => value(a, symbols) - value(b, symbols) * floor_div(value(a, symbols), value(b, symbols)),
        Atom::Min(a, b) => value(a, symbols).min(value(b, symbols)),
        Atom::Max(a, b) => value(a, symbols).max(value(b, symbols)),
        Atom::IfZero(test, a, b) => value(if value(test, symbols) == 0 { a } else { b }, symbols),
        Atom::IfNegative(test, a, b) => value(if value(test, symbols) < 0 { a } else { b }, symbols),
    };
    dim.terms().iter().map(|(atoms, coefficient)| atoms.iter().map(atom).product::<i64>() * coefficient).sum()
}

proptest! {
    #![proptest_config(crate::seeded::seeded(3000, 1))]

    #[test]
    fn expressions_agree_with_integer_arithmetic(
        symbols in [0..9i64, 0..9i64, -9..9i64],
        numbers in [-4..5i64, 1..5i64],
        steps in prop::collection::vec((0..9, 0..99usize, 0..99usize), 1..9),
    ) {
        let mut known: Vec<(Dim, i64)> = (0..3).map(|id| (Symbol { id, is_size: id < 2 }.into(), symbols[id as usize])).collect();
        known.extend(numbers.map(|number| (number.into(), number)));
        for (kind, first, second) in steps {
            let [(a, x), (b, y), (c, z)] = [first, second, known.len() - 1].map(|pick| known[pick % known.len()].clone());
            prop_assert!(a.at_least(&b).is_none_or(|holds| holds == (x >= y)) && a.equals(&b).is_none_or(|holds| holds == (x == y)));
            let (dim, wanted) = match kind {
                0 => (a + b, x + y),
                1 if (x * y).abs() < 1000 => (a * b, x * y),
                2 if y != 0 => (a.floor_div(b), floor_div(x, y)),
                3 if y != 0 => (a.floor_mod(b), x - y * floor_div(x, y)),
                4 => (a.lesser(b), x.min(y)),
                5 => (a.greater(b), x.max(y)),
                6 => (a.if_zero(b, c), if x == 0 { y } else { z }),
                7 => (a.if_negative(b, c), if x < 0 { y } else { z }),
                _ => (a - b, x - y),
            };
            prop_assert!(dim.range().0 <= wanted && wanted <= dim.range().1);
            if !dim.is_unknown() {
                let Bounds { low, high } = dim.bounds(&|symbol| symbol.id > 0);
                prop_assert!(low.iter().chain(&high).all(|bound| !bound.mentions(&|symbol| symbol.id > 0)));
                prop_assert!(low.is_none_or(|low| value(&low, &symbols) <= wanted));
                prop_assert!(high.is_none_or(|high| wanted <= value(&high, &symbols)));
                prop_assert!(known.iter().all(|(other, value)| !dim.covers(other) || wanted >= *value));
                prop_assert_eq!(value(&dim, &symbols), wanted);
                known.push((dim, wanted));
            }
        }
    }
}

#[test]
fn common_shape_arithmetic_cancels() {
    let [batch, height] = [0, 1].map(|id| Dim::from(Symbol { id, is_size: true }));
    assert_eq!((&batch * (&height - 2) * 6).floor_div(&batch * 3), (&height - 2) * 2);
    assert_eq!(height.ceil_div(2).ceil_div(2), height.ceil_div(4));
}
