//! A function that JAX exported, as a module whose `main` takes just that function's arguments.

use crate::error::{Note, Result, Term};
use crate::ir::{Attrs, Dim, Function, Module, Op, OpKind, TensorType, Type};
use crate::mlir;
use crate::source::{Exported, ExportedArgument};
use crate::tensor::{DType, Tensor};

/// The element types in the order of JAX's numbers for them. It stores `float0`, the type of no tangent, as `bool`.
const DTYPES: [DType; 27] = {
    use DType::*;
    [
        Bool,
        I8,
        I16,
        I32,
        I64,
        U8,
        U16,
        U32,
        U64,
        F16,
        F32,
        F64,
        C64,
        C128,
        BF16,
        I4,
        U4,
        F8E4M3B11FNUZ,
        F8E4M3FN,
        F8E4M3FNUZ,
        F8E5M2,
        F8E5M2FNUZ,
        Bool,
        F8E4M3,
        F8E3M4,
        F8E8M0FNU,
        F4E2M1FN,
    ]
};

/// The numbers after those are kinds of random keys, each of so many `uint32`s.
const KEY_WORDS: [i64; 3] = [2, 4, 4];

/// Of an export for several platforms, this takes `platform`, by default the CPU.
pub fn module(exported: &Exported, platform: Option<&str>, notes: &mut Vec<Note>) -> Result<Module> {
    let mut module = mlir::read(&exported.module.data)?;
    let main = module.functions.iter_mut().find(|function| &*function.name == "main");
    let main = main.ok_or_else(|| error!(Invalid, "the exported module has no @main"))?;
    main.arg_attrs.resize(main.body.args.len(), Attrs::new());
    let platform = platform_index(&exported.platforms, platform, notes)?;
    if exported.platforms.len() > 1 {
        fix_platform(main, platform)?;
    }
    restore_arguments(main, &exported.arguments)?;
    Ok(module)
}

fn platform_index(platforms: &[String], asked: Option<&str>, notes: &mut Vec<Note>) -> Result<usize> {
    let found = platforms.iter().position(|platform| platform.eq_ignore_ascii_case(asked.unwrap_or("cpu")));
    match (found, asked, platforms) {
        (Some(index), ..) => return Ok(index),
        (None, Some(asked), _) => {
            let error = error!(Usage, "the function was not exported for the platform `{asked}`");
            return Err(error.hint(wording!["give ", Term::Platform, " one of: ", platforms.join(", ")]));
        }
        (None, None, [first, _, ..]) => {
            notes.push(
                format!("the function was exported for {}; its ops for {first} are used", platforms.join(", ")).into(),
            );
        }
        (None, None, _) => {}
    }
    Ok(0)
}

/// Makes a constant of the first argument, which says on which platform the module runs.
fn fix_platform(main: &mut Function, index: usize) -> Result<()> {
    let ty = main.arg_types().next().and_then(Type::as_tensor).filter(|ty| ty.rank() == 0 && ty.dtype.is_integer());
    let dtype = ty.ok_or_else(|| error!(Invalid, "@main does not take the index of a platform first"))?.dtype;
    let value = Attrs::new().with("value", Tensor::from_ints(dtype, [], &[index as i64]));
    main.arg_attrs.remove(0);
    let results = vec![main.body.args.remove(0)];
    main.body.ops.insert(0, Op { results, ..Op::new(OpKind::Constant, [], value) });
    Ok(())
}

/// Puts back the arguments that JAX left out as unused, so that each has the position that the function's callers know.
fn restore_arguments(main: &mut Function, arguments: &[ExportedArgument]) -> Result<()> {
    let tokens = main.arg_types().take_while(|ty| **ty == Type::Token).count();
    let taken = main.body.args.len() - tokens;
    let listed = arguments.iter().filter(|argument| argument.is_in_module).count();
    ensure!(taken == listed, "@main takes {taken} tensors, but the export lists {listed} for it");
    let mut kept = main.body.args.split_off(tokens).into_iter().zip(main.arg_attrs.split_off(tokens));
    for argument in arguments {
        let (value, attrs) = match argument.is_in_module.then(|| kept.next()).flatten() {
            Some(own) => own,
            None => (main.new_value(type_of(argument)?.into()), Attrs::new()),
        };
        main.body.args.push(value);
        main.arg_attrs.push(attrs);
    }
    Ok(())
}

fn type_of(argument: &ExportedArgument) -> Result<TensorType> {
    let mut shape: Vec<Dim> = argument.shape.iter().map(|size| size.map_or(Dim::Unknown, Dim::Static)).collect();
    let number = usize::from(argument.dtype);
    if let Some(&dtype) = DTYPES.get(number) {
        return Ok(TensorType::new(dtype, shape));
    }
    let unknown = || error!(Unsupported, "an unused argument has JAX's type {number}, which is not known");
    let words =
        KEY_WORDS.get(number - DTYPES.len()).ok_or_else(|| unknown().hint("export it with keep_unused=True"))?;
    shape.push(Dim::Static(*words));
    Ok(TensorType::new(DType::U32, shape))
}
