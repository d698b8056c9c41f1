//! Control flow, tuples, custom calls and the test ops.

use super::Site;
use super::compatible::{common_shape, join, refine_all, require_same_element};
use crate::error::Result;
use crate::ir::views::{Alias, CustomBuffers, CustomTarget, TupleIndex};
use crate::ir::{Attr, Commas, OpKind, TensorType, Type};
use crate::tensor::DType;

pub fn branch(s: &Site) -> Result<Vec<Type>> {
    let is_if = s.op.kind == OpKind::If;
    let selector = TensorType::new(if is_if { DType::Bool } else { DType::I32 }, []);
    ensure!(*s.tensor(0)? == selector, "the operand must be {selector}, not {}", s.operand(0));
    require!(1, !s.op.regions.is_empty(), "needs at least one branch");
    let (no_args, same_results) = if is_if { (1, 2) } else { (2, 3) };
    let mut joined = s.region(0).1;
    for index in 0..s.op.regions.len() {
        let (args, results) = s.region(index);
        require!(no_args, args.is_empty(), "branch {index} must take no arguments");
        for other in [&joined[..], if s.declared.is_empty() { &results } else { s.declared }] {
            let agree = refine_all(other, &results).is_some();
            require!(same_results, agree, "branch {index} gives ({}), not ({})", Commas(&results), Commas(other));
        }
        joined = joined.iter().zip(&results).map(|(a, b)| join(a, b)).collect();
    }
    Ok(joined)
}

pub fn while_loop(s: &Site) -> Result<Vec<Type>> {
    let operands = s.operand_types();
    let (cond_args, verdict) = s.region(0);
    let (args, results) = s.region(1);
    let carried = [(1, "cond takes", &cond_args), (2, "body takes", &args), (2, "body gives", &results)];
    for (constraint, what, types) in carried {
        let agree = refine_all(types, &operands).is_some();
        require!(constraint, agree, "the {what} ({}), not ({})", Commas(types), Commas(&operands));
    }
    let gives_bool = verdict == [TensorType::new(DType::Bool, []).into()];
    require!(1, gives_bool, "the cond must give tensor<i1>, not ({})", Commas(&verdict));
    // A size may change between trips, so only what the body takes for granted holds afterwards.
    Ok(args)
}

pub fn get_tuple_element(s: &Site) -> Result<Vec<Type>> {
    let Type::Tuple(items) = s.operand(0) else { bail!(Invalid, "takes a tuple, not {}", s.operand(0)) };
    Ok(vec![items[s.axis(1, TupleIndex::INDEX, items.len())?].clone()])
}

pub fn check(s: &Site) -> Result<Vec<Type>> {
    if s.op.kind == OpKind::Assert {
        return Ok(Vec::new());
    }
    let mut compared = s.tensors()?;
    compared.extend(s.op.literal().map(|value| &value.ty));
    common_shape(1, &compared)?;
    if let [actual, expected] = compared[..] {
        require_same_element(1, &actual.with_dtype(actual.dtype), &expected.with_dtype(expected.dtype))?;
    }
    Ok(Vec::new())
}

pub fn custom_call(s: &Site) -> Result<Vec<Type>> {
    let operands = s.operand_types();
    let CustomTarget { api_version: version, backend_config, .. } = CustomTarget::of(s.op);
    ensure!((0..=CustomTarget::TYPED_API).contains(&version), "api_version {version} is unknown");
    match backend_config {
        None => {}
        Some(Attr::Dict(_)) if version == CustomTarget::TYPED_API => {}
        Some(Attr::Str(_)) if version != CustomTarget::TYPED_API => {}
        Some(_) => bail!(Invalid, "backend_config must be a dictionary for api_version 4, and else a string"),
    }
    let buffers = CustomBuffers::of(s.op);
    match (&buffers.operand_layouts, &buffers.result_layouts) {
        (None, None) => {}
        (Some(operand_layouts), Some(result_layouts)) => {
            check_layouts("operand", &operands, operand_layouts)?;
            let results = if let [Type::Tuple(items)] = s.declared { items } else { s.declared };
            check_layouts("result", results, result_layouts)?;
        }
        _ => bail!(Invalid, "layouts must be given for both operands and results, or for neither"),
    }
    buffers.aliases.iter().try_for_each(|alias| check_alias(alias, &operands, s.declared))?;
    Ok(s.declared.to_vec())
}

fn check_layouts(what: &str, types: &[Type], layouts: &[Attr]) -> Result<()> {
    ensure!(types.len() == layouts.len(), "there are {} {what}s but {} layouts", types.len(), layouts.len());
    for (ty, layout) in types.iter().zip(layouts) {
        let rank = match ty {
            Type::Tuple(_) => bail!(Invalid, "the {what} {ty} cannot have a layout"),
            Type::Tensor(tensor) | Type::Buffer(tensor) => tensor.rank(),
            Type::Future(_) | Type::Unranked(_) => continue,
            _ => 0,
        };
        let mut axes = match layout {
            Attr::Dense(axes) if axes.ty.rank() == 1 && axes.count() == rank => axes.expand()?.to_ints(),
            _ => bail!(Invalid, "the layout of the {what} {ty} must list {rank} axes"),
        };
        axes.sort_unstable();
        ensure!(axes.into_iter().eq(0..rank as i64), "the layout of the {what} {ty} must be a permutation");
    }
    Ok(())
}

fn check_alias(alias: &Attr, operands: &[Type], results: &[Type]) -> Result<()> {
    let Some(alias) = Alias::of(alias) else {
        bail!(Invalid, "output_operand_aliases must hold aliases");
    };
    let part = |whole: &Type, name: &str, path: &[i64]| {
        let part = path.iter().try_fold(whole, |ty, &index| match ty {
            Type::Tuple(items) => items.get(usize::try_from(index).ok()?),
            _ => None,
        });
        part.cloned().ok_or_else(|| error!(Invalid, "{name} {path:?} is not a part of {whole}"))
    };
    let index = alias.operand;
    let operand = usize::try_from(index).ok().and_then(|index| operands.get(index));
    let operand = operand.ok_or_else(|| error!(Invalid, "an alias names operand {index} of {}", operands.len()))?;
    let output = if let [only] = results { only.clone() } else { Type::Tuple(results.to_vec()) };
    let operand = part(operand, Alias::OPERAND_PATH, &alias.operand_path)?;
    let output = part(&output, Alias::OUTPUT_PATH, &alias.output_path)?;
    ensure!(super::refine(&operand, &output).is_some(), "the operand {operand} cannot alias the output {output}");
    Ok(())
}
