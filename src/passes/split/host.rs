//! Building the host part: the function with a call in the place of the core's ops.

use super::CORE;
use super::core::{Boundary, Input, size_carrier};
use super::stages::{Stage, Stages};
use crate::ir::{Attrs, CONDITION, Function, Module, Op, OpKind, Region, Type, Value};
use crate::passes::remove_dead_code;

pub fn build(module: &Module, stages: &Stages, boundary: &Boundary, core: &Function) -> Module {
    let mut host = module.clone();
    let main = &mut host.functions[0];
    let mut before = vec![];
    let mut after = vec![];
    for (op, stage) in std::mem::take(&mut main.body.ops).into_iter().zip(&stages.stages) {
        match stage {
            Stage::Constant | Stage::Before | Stage::Either => before.push(op),
            Stage::Core => {}
            Stage::After => after.push(op),
        }
    }
    let call = call_of_core(main, boundary, core);
    let mut body = Region { ops: [before, call, after].concat(), ..std::mem::take(&mut main.body) };
    record_assertions(&mut body, main);
    main.body = body;
    remove_dead_code(main);
    host.functions.push(declaration(core));
    host
}

/// The ops that give the values which leave the core.
fn call_of_core(main: &mut Function, boundary: &Boundary, core: &Function) -> Vec<Op> {
    let mut ops = vec![];
    let mut operands = vec![];
    for input in &boundary.inputs {
        operands.push(match *input {
            Input::Tensor(value) => value,
            Input::Size(value, index) => {
                let carrier = main.new_value(size_carrier().into());
                ops.push(Op {
                    results: vec![carrier],
                    ..Op::host_call("SizeAsShape", [value], Attrs::new().with("index", index))
                });
                carrier
            }
        });
    }
    // The core may know more of a result's shape than the host does, or less.
    let results: Vec<Value> = core.result_types.iter().map(|ty| main.new_value(ty.clone())).collect();
    ops.push(Op { results: results.clone(), ..Op::call(CORE, operands) });
    for (result, &output) in results.into_iter().zip(&boundary.outputs) {
        ops.push(Op { results: vec![output], ..Op::new(OpKind::Convert, [result], Attrs::new()) });
    }
    ops
}

/// An assertion has no written form, but a recorded condition does the same in a run.
fn record_assertions(region: &mut Region, main: &mut Function) {
    for op in &mut region.ops {
        op.regions.iter_mut().for_each(|inner| record_assertions(inner, main));
        if op.kind == OpKind::Assert {
            let results = vec![main.new_value(main.ty(op.operands[0]).clone())];
            let attrs = Attrs::new().with(CONDITION, op.assertion_message().unwrap_or_default());
            *op = Op { results, loc: op.loc.clone(), ..Op::new(OpKind::Convert, &op.operands[..1], attrs) };
        }
    }
}

fn declaration(core: &Function) -> Function {
    let types: Vec<Type> = core.arg_types().cloned().collect();
    Function {
        name: CORE.into(),
        visibility: Some("private".into()),
        body: Region { args: (0..types.len() as u32).map(Value).collect(), ..Region::default() },
        types,
        is_declaration: true,
        result_types: core.result_types.clone(),
        arg_attrs: core.arg_attrs.clone(),
        result_attrs: core.result_attrs.clone(),
        ..Function::default()
    }
}
