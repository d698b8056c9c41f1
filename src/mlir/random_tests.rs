//! Seeded properties: random modules survive both forms, and damaged files fail cleanly.

use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::tests::{SAMPLE_VERSIONS, bytecode, fixture, parse, text};
use super::{Version, elements, read};
use crate::ir::{Attr, Attrs, Elements, Function, Loc, Module, Op, OpKind, Region, TensorType, Value, infer, verify};
use crate::tensor::DType;

/// Any bits in any element type, NaNs and subnormals included.
fn constant() -> impl Strategy<Value = Elements> {
    let dtypes: Vec<_> = DType::ALL.iter().copied().filter(|&dtype| dtype != DType::TF32).collect();
    (select(dtypes), vec(0..7usize, 0..4), any::<bool>()).prop_flat_map(|(dtype, shape, is_splat)| {
        let count = shape.iter().product::<usize>().min(if is_splat { 1 } else { usize::MAX });
        let mask = if dtype == DType::Bool { 1 } else { 0xff };
        vec(any::<u8>().prop_map(move |byte| byte & mask), count * dtype.size())
            .prop_map(move |raw| elements::from_raw(TensorType::fixed(dtype, &shape), raw.into()).unwrap())
    })
}

fn attribute() -> impl Strategy<Value = Attr> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Attr::Bool),
        any::<i64>().prop_map(Attr::from),
        any::<f64>().prop_map(|value| Attr::float(value, DType::F64)),
        vec(any::<u8>(), 0..8).prop_map(|bytes| Attr::Str(bytes.into())),
        constant().prop_map(Attr::Dense),
    ];
    leaf.prop_recursive(2, 6, 3, |inner| {
        let entry = |(name, value): (String, Attr)| Attr::Dict(Attrs::new().with(format!("key{name}"), value));
        prop_oneof![vec(inner.clone(), 0..3).prop_map(Attr::Array), (any::<String>(), inner).prop_map(entry)]
    })
}

/// A constant, an op to try on it and on an earlier value, a name, and an annotation.
type Step = (Elements, Index, Index, String, Attr);

/// Appends `op` if inference accepts it.
fn append(function: &mut Function, region: &mut Region, mut op: Op) {
    if let Ok(types) = infer::result_types(&op, &function.types, &[]) {
        op.results = types.into_iter().map(|ty| function.new_value(ty)).collect();
        region.results.extend(&op.results);
        region.ops.push(op);
    }
}

/// Half of the steps go here and half into a nested region, which may use the values around it.
fn random_region(function: &mut Function, steps: &[Step], outer: &[Value]) -> Region {
    let mut region = Region::default();
    let (here, nested) = steps.split_at(steps.len().div_ceil(2));
    let is_simple = |kind: &OpKind| kind.name().starts_with("stablehlo.") && kind.spec().operands > 0;
    let kinds: Vec<_> = OpKind::ALL.iter().copied().filter(is_simple).collect();
    for (value, kind, operand, name, note) in here {
        append(
            function,
            &mut region,
            Op::new(OpKind::Constant, [], Attrs::new().with("value", Attr::Dense(value.clone()))),
        );
        let kind = *kind.get(&kinds);
        let operand = *operand.get(&[outer, &region.results].concat());
        let op = Op::new(kind, vec![operand; kind.spec().operands], Attrs::new().with("test.note", note.clone()));
        append(function, &mut region, Op { loc: Loc::Name(name.as_str().into()), ..op });
    }
    if !nested.is_empty() {
        let index = crate::tensor::Tensor::from_ints(DType::I32, [], &[0]);
        append(function, &mut region, Op::new(OpKind::Constant, [], Attrs::new().with("value", index)));
        let case = Op::new(OpKind::Case, &region.results[region.results.len() - 1..], Attrs::new());
        let regions = vec![random_region(function, nested, &[outer, &region.results].concat())];
        append(function, &mut region, Op { regions, ..case });
    }
    region
}

fn random_module() -> impl Strategy<Value = Module> {
    let step = (constant(), any::<Index>(), any::<Index>(), any::<String>(), attribute());
    (vec(step, 1..10), any::<String>()).prop_map(|(steps, name)| {
        let mut function = Function { name: name.into(), ..Function::default() };
        function.body = random_region(&mut function, &steps, &[]);
        function.result_types = function.body.results.iter().map(|&value| function.ty(value).clone()).collect();
        Module { functions: vec![function], ..Module::default() }
    })
}

/// Every constant's bytes, which no choice of spelling may change.
fn constants(module: &Module) -> Vec<Bytes> {
    let mut found = Vec::new();
    let mut visit = |op: &Op| found.extend(op.attrs.dense("value").map(|value| value.expand().unwrap().data().clone()));
    module.functions[0].body.walk(&mut visit);
    found
}

fn damaged(name: &str, edits: &[(Index, u8)], cut: Option<Index>) -> Bytes {
    let mut data = fixture(name).to_vec();
    for (place, byte) in edits {
        *place.get_mut(&mut data) = *byte;
    }
    data.truncate(cut.map_or(data.len(), |cut| cut.index(data.len())));
    data.into()
}

proptest! {
    #![proptest_config(crate::seeded::seeded(200, 1))]

    #[test]
    fn random_modules_survive_text_and_bytecode(module in random_module(), is_newest: bool) {
        verify::module(&module).unwrap();
        let written = text(&module);
        let artifact = bytecode(&parse(&written).unwrap(), is_newest.then_some(Version::NEWEST)).unwrap();
        let returned = read(&artifact).unwrap();
        prop_assert_eq!(text(&returned), written);
        prop_assert_eq!(constants(&returned), constants(&module));
    }
}

proptest! {
    #![proptest_config(crate::seeded::seeded(20_000, 1))]

    #[test]
    fn a_damaged_file_is_refused_or_is_still_a_module(
        name in select([&SAMPLE_VERSIONS.map(|v| format!("sample.{v}.mlirbc"))[..], &["sharded.1.17.0.mlirbc".into(), "mixed.1.17.0.mlirbc".into(), "sample.mlir".into()]].concat()),
        edits in vec((any::<Index>(), any::<u8>()), 1..3),
        cut in proptest::option::weighted(0.05, any::<Index>()),
    ) {
        match read(&damaged(&name, &edits, cut)) {
            Ok(module) => {
                let written = text(&module);
                if verify::module(&module).is_ok() && let Ok(artifact) = bytecode(&module, None) {
                    prop_assert!(read(&artifact).is_ok(), "{}", written);
                }
            }
            Err(error) => prop_assert_ne!(error.kind(), crate::error::ErrorKind::Internal),
        }
    }
}
