//! `XlaCallModule`: links an embedded StableHLO module into the one that is being built.

use super::common::*;
use crate::error::Term;
use crate::ir::builder::values;
use crate::ir::{Attrs, Op, OpKind, Type, Value, verify};
use crate::mlir;
use crate::passes::Inliner;

pub const RULES: &[Rule] =
    &[many("XlaCallModule", call_module).limits("versions 4 to 10; an unknown custom call stays in the module")];

const NEWEST_VERSION: i64 = 10;

/// The position of the platform to take, where the module is for several.
fn platform_index(n: Site) -> Result<Option<i64>> {
    let platforms = n.strings("platforms")?;
    let asked = n.context.options.platform;
    let found = platforms.iter().position(|platform| platform.eq_ignore_ascii_case(asked.unwrap_or("CPU")));
    match (found, asked, platforms.first()) {
        (None, Some(asked), Some(_)) => {
            let error = error!(Usage, "the module of `{}` is not for the platform `{asked}`", n.name());
            return Err(error.hint(wording!["give ", Term::Platform, " one of: ", platforms.join(", ")]));
        }
        (None, None, Some(first)) if !n.strings("disabled_checks")?.contains(&"platform") => {
            n.note(format!("an embedded module was made for {}; its ops for {first} are used", platforms.join(", ")));
        }
        _ => {}
    }
    Ok((platforms.len() > 1).then_some(found.unwrap_or(0) as i64))
}

fn call_module(n: Site) -> Result<Vec<Expr>> {
    let version = n.int("version")?;
    if version > NEWEST_VERSION {
        bail!(Unsupported, "its version is {version}, and the newest that is known is {NEWEST_VERSION}");
    }
    let module = mlir::read(n.bytes("module")?)?;
    verify::module(&module)?;
    let main = module.function("main").ok_or_else(|| error!(Invalid, "the module has no @main"))?;

    // Before the op's own inputs come the platform's index, then sizes; tokens may be among them all.
    let inputs = n.inputs_from(0);
    let mut leading: Vec<Dim> = platform_index(n)?.into_iter().map(Dim::Static).collect();
    for spec in n.strings("dim_args_spec")? {
        let place = spec
            .split_once('.')
            .and_then(|(input, axis)| Some((inputs.get(input.parse::<usize>().ok()?)?, axis.parse().ok()?)));
        let (input, axis) =
            place.ok_or_else(|| error!(Invalid, "`dim_args_spec` has `{spec}`, which is not INPUT.AXIS"))?;
        leading.push(input.dim(axis));
    }
    let tensor_args = main.arg_types().filter(|ty| **ty != Type::Token).count();
    let supplied = leading.len() + inputs.len();
    ensure!(tensor_args == supplied, "@main takes {tensor_args} tensors, but the op has {supplied} for it");
    let mut leading = leading.into_iter();
    let mut inputs = inputs.into_iter();
    let mut args: Vec<Value> = vec![];
    for ty in main.arg_types() {
        if *ty == Type::Token {
            args.extend(n.b.emit(Op::new(OpKind::AfterAll, [], Attrs::new()), &[Type::Token])?);
        } else if let Some(size) = leading.next() {
            let scalar = ty.as_tensor().filter(|ty| ty.rank() == 0 && matches!(ty.dtype, DType::I32 | DType::I64));
            let scalar = scalar.ok_or_else(|| {
                error!(Invalid, "@main must take a platform's index or a size as an i32 or i64, not {ty}")
            })?;
            args.push(n.b.size(&size, scalar.dtype).value);
        } else {
            args.extend(inputs.next().map(|input| input.value));
        }
    }

    let functions = n.funcs("function_list")?;
    let mut call_back = |index: usize, args: &[Value]| {
        let function = functions.get(index).ok_or_else(|| error!(Invalid, "`function_list` has no entry {index}"))?;
        Ok(values(&n.call_on_tensors(function, &n.b.exprs(args))?))
    };
    let mut inliner = Inliner::new(n.b, &module, n.context.linked);
    inliner.callback = Some(&mut call_back);
    inliner.drop_shape_assertions = version < 7 || n.strings("disabled_checks")?.contains(&"shape_assertions");
    inliner.keep_composites = n.context.options.form().composites;
    inliner.store_quantized = true;
    inliner.keep_newer_ops = n.context.options.runs_here();
    inliner.scope = Some(n.name());
    let mut results = inliner.call("main", &args)?;
    results.retain(|&result| n.b.ty(result) != Type::Token);
    Ok(n.b.exprs(&results))
}
