//! The specification's constraints on a whole module.
//!
//! What holds for one op is checked by [`infer`]; here are values, types, constant operands and symbols.

mod constants;
mod types;

use rustc_hash::{FxHashMap, FxHashSet};

use super::views::{CompositeLabel, ParallelPrograms};
use super::{Attr, Commas, Elements, Function, Loc, Module, Op, OpKind, Region, Type, Value, infer};
use crate::error::{Error, Result};

/// Checks that every function of `module` is well formed and well typed.
///
/// This also refuses what upstream's verifier lets pass but the specification gives no meaning.
pub fn module(module: &Module) -> Result<()> {
    problems(module).into_iter().next().map_or(Ok(()), Err)?;
    let declarations = module.functions.iter().filter(|function| function.is_declaration);
    let declared: FxHashSet<&str> = declarations.map(|function| &*function.name).collect();
    for function in &module.functions {
        let mut verdict = Ok(());
        function.body.walk(&mut |op| {
            if let Err(error) = require_meaning(op, function, &declared) {
                verdict = Err(locate(error, &op.loc).context(format_args!("in @{}", function.name)));
            }
        });
        verdict?;
    }
    Ok(())
}

fn require_meaning(op: &Op, function: &Function, declared: &FxHashSet<&str>) -> Result<()> {
    match op.kind {
        OpKind::Reduce | OpKind::ReduceWindow => {
            let is_scalar = |arg: &Value| function.ty(*arg).as_tensor().is_some_and(|arg| arg.rank() == 0);
            if !op.regions[0].args.iter().all(is_scalar) {
                bail!(Unsupported, "{} is specified only for a region over scalars", op.name());
            }
        }
        OpKind::Call if let Some(callee) = op.callee().filter(|callee| declared.contains(callee)) => {
            bail!(Unsupported, "@{callee} is called, but has no body in this module");
        }
        _ => {}
    }
    Ok(())
}

/// The first fault of each function that has one.
pub fn problems(module: &Module) -> Vec<Error> {
    let mut functions = FxHashMap::default();
    let mut problems = Vec::new();
    for function in &module.functions {
        if functions.insert(&*function.name, function).is_some() {
            problems.push(error!(Invalid, "@{} is defined twice", function.name));
        }
    }
    for function in &module.functions {
        let states = vec![State::Undefined; function.types.len()];
        let mut verifier = Verifier { functions: &functions, function, states, constants: FxHashMap::default() };
        problems.extend(verifier.function().err().map(|error| error.context(format_args!("in @{}", function.name))));
    }
    problems
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Undefined,
    Visible,
    /// Defined in a region that has ended.
    Hidden,
}

struct Verifier<'a> {
    functions: &'a FxHashMap<&'a str, &'a Function>,
    function: &'a Function,
    states: Vec<State>,
    constants: FxHashMap<Value, &'a Elements>,
}

fn locate(error: Error, loc: &Loc) -> Error {
    match loc {
        Loc::Unknown | Loc::Site(_) => error,
        Loc::Name(name) => error.context(format_args!("at {name:?}")),
        Loc::File(file, line, _) if file.is_empty() => error.context(format_args!("line {line}")),
        Loc::File(file, line, column) => error.context(format_args!("at {}:{line}:{column}", file.escape_debug())),
    }
}

impl<'a> Verifier<'a> {
    fn function(&mut self) -> Result<()> {
        let Function { body, result_types, arg_attrs, result_attrs, .. } = self.function;
        self.region(body)?;
        result_types.iter().try_for_each(types::check)?;
        for (attrs, count) in [(arg_attrs, body.args.len()), (result_attrs, result_types.len())] {
            ensure!(attrs.is_empty() || attrs.len() == count, "{count} values have {} attribute sets", attrs.len());
        }
        let returned = self.types_of(&body.results);
        let agree = self.function.is_declaration || infer::refine_all(result_types, &returned).is_some();
        ensure!(agree, "the function returns ({}), not ({})", Commas(&returned), Commas(result_types));
        Ok(())
    }

    fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.function.ty(value).clone()).collect()
    }

    fn define(&mut self, values: &[Value]) -> Result<()> {
        for &value in values {
            ensure!(self.states.get(value.index()) == Some(&State::Undefined), "value {} is defined twice", value.0);
            self.states[value.index()] = State::Visible;
            types::check(self.function.ty(value))?;
        }
        Ok(())
    }

    fn require_visible(&self, values: &[Value]) -> Result<()> {
        match values.iter().find(|value| self.states.get(value.index()) != Some(&State::Visible)) {
            Some(value) => bail!(Invalid, "value {} is used where it is not defined", value.0),
            None => Ok(()),
        }
    }

    fn region(&mut self, region: &'a Region) -> Result<()> {
        self.define(&region.args)?;
        for op in &region.ops {
            op.regions.iter().try_for_each(|region| self.region(region))?;
            self.op(op).map_err(|error| locate(error, &op.loc))?;
        }
        self.require_visible(&region.results)?;
        for value in region.args.iter().chain(region.ops.iter().flat_map(|op| &op.results)) {
            self.states[value.index()] = State::Hidden;
        }
        Ok(())
    }

    fn op(&mut self, op: &'a Op) -> Result<()> {
        self.require_visible(&op.operands)?;
        self.define(&op.results)?;
        let declared = self.types_of(&op.results);
        let count = infer::result_types(op, &self.function.types, &declared)?.len();
        ensure!(count == declared.len(), "{} gives {count} results, not {}", op.name(), declared.len());
        let in_op = |error: Error| error.context(op.kind.mnemonic());
        constants::check(op, self.function, &self.constants).map_err(in_op)?;
        self.symbols(op, &declared).map_err(in_op)?;
        if let Some(value) = op.as_constant() {
            self.constants.insert(op.results[0], value);
        }
        Ok(())
    }

    fn callee(&self, name: Option<&str>) -> Result<&'a Function> {
        let name = name.ok_or_else(|| error!(Invalid, "expected a function name"))?;
        self.functions.get(name).copied().ok_or_else(|| error!(Invalid, "there is no function @{name}"))
    }

    fn symbols(&self, op: &Op, results: &[Type]) -> Result<()> {
        let callee = match op.kind {
            OpKind::Call => self.callee(op.callee())?,
            OpKind::Composite => {
                let name = CompositeLabel::of(op).name;
                let is_word = |word: &str| {
                    word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                        && word.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c))
                };
                let is_namespaced =
                    name.split_once('.').is_some_and(|(space, rest)| is_word(space) && !rest.is_empty());
                ensure!(is_namespaced, "C1: the name {name:?} must look like `namespace.op`");
                self.callee(op.callee())?
            }
            OpKind::RunParallel => return self.programs(op),
            _ => return Ok(()),
        };
        let name = &callee.name;
        let operands = self.types_of(&op.operands);
        let args = callee.body.args.iter().map(|arg| callee.types.get(arg.index()).cloned());
        let args: Vec<_> = args.collect::<Option<_>>().ok_or_else(|| error!(Invalid, "@{name} is malformed"))?;
        let takes = infer::refine_all(&args, &operands).is_some();
        ensure!(takes, "@{name} takes ({}), not ({})", Commas(&args), Commas(&operands));
        let gives = infer::refine_all(&callee.result_types, results).is_some();
        ensure!(gives, "@{name} gives ({}), not ({})", Commas(&callee.result_types), Commas(results));
        Ok(())
    }

    /// Checks that `run_parallel` names a grid of functions whose arguments and results are its own.
    fn programs(&self, op: &Op) -> Result<()> {
        let mut args = 0;
        let mut results = 0;
        let mut width = None;
        for replica in &ParallelPrograms::of(op).grid {
            let Attr::Array(partitions) = replica else { bail!(Invalid, "programs must be a list of lists") };
            ensure!(*width.get_or_insert(partitions.len()) == partitions.len(), "programs must form a grid");
            for program in partitions {
                let program = self.callee(program.as_str())?;
                args += program.body.args.len();
                results += program.result_types.len();
            }
        }
        ensure!(width.is_some_and(|width| width > 0), "programs is empty");
        let counts_agree = (args, results) == (op.operands.len(), op.results.len());
        ensure!(counts_agree, "the programs take {args} values and give {results}");
        Ok(())
    }
}
