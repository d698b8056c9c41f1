//! Several signatures in one module.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Entry;
use super::weights::name_of;
use crate::ir::{Attr, Attrs, Function, Module, Op, OpKind, Region, TensorType};

/// Elements from which a constant that several signatures use is written once.
const LEAST_SHARED: usize = 16;

fn rename(attr: &mut Attr, prefix: &str) {
    match attr {
        Attr::Symbol(name) => *name = format!("{prefix}.{name}").into(),
        Attr::Array(items) => items.iter_mut().for_each(|item| rename(item, prefix)),
        _ => {}
    }
}

fn rename_references(region: &mut Region, prefix: &str) {
    for op in &mut region.ops {
        for name in ["decomposition", "called_computations"] {
            if let Some(mut attr) = op.attrs.remove(name) {
                rename(&mut attr, prefix);
                op.attrs.set(name, attr);
            }
        }
        op.regions.iter_mut().for_each(|inner| rename_references(inner, prefix));
    }
}

/// A weight is known by where its bytes are, so that it is not read here.
fn identity(op: &Op) -> Option<(usize, TensorType)> {
    let value = op.as_constant().filter(|value| value.data.len() >= LEAST_SHARED)?;
    Some((value.data.as_bytes().as_ptr() as usize, value.ty.clone()))
}

/// A module with a public function for each entry. A weight that several use is a private function.
pub fn merge(entries: &[Entry]) -> Module {
    let mut functions = vec![];
    let mut uses = FxHashMap::<_, usize>::default();
    for Entry { name, converted, .. } in entries {
        for (index, mut function) in converted.program.module.functions.iter().cloned().enumerate() {
            function.name = if index == 0 { Arc::from(&**name) } else { format!("{name}.{}", function.name).into() };
            rename_references(&mut function.body, name);
            function.body.ops.iter().filter_map(identity).for_each(|weight| *uses.entry(weight).or_default() += 1);
            functions.push(function);
        }
    }
    let mut getters = Vec::<Function>::new();
    let mut positions = FxHashMap::default();
    for op in functions.iter_mut().flat_map(|function| &mut function.body.ops) {
        let Some(weight) = identity(op).filter(|weight| uses[weight] > 1) else { continue };
        let position = *positions.entry(weight.clone()).or_insert_with(|| {
            let name = format!("weight.{}.{}", getters.len(), name_of(op)).into();
            let mut getter = Function {
                name,
                visibility: Some("private".into()),
                result_types: vec![weight.1.clone().into()],
                ..Function::default()
            };
            let results = vec![getter.new_value(weight.1.into())];
            getter.body = Region { args: vec![], ops: vec![Op { results: results.clone(), ..op.clone() }], results };
            getters.push(getter);
            getters.len() - 1
        });
        op.kind = OpKind::Call;
        op.attrs = Attrs::new().with("callee", Attr::Symbol(getters[position].name.clone()));
    }
    functions.extend(getters);
    Module { functions, ..Module::default() }
}
