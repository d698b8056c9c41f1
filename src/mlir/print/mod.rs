//! The text printer.

mod attrs;
mod custom;

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};

pub use attrs::{Style, quoted};

use super::groups;
use crate::error::Result;
use crate::ir::{Attrs, Commas, Function, Loc, Module, Op, Region, Type, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    pub strip_locations: bool,
    /// Leaves out the values of large constants; such text is for people, and cannot be parsed.
    pub elide_constants: bool,
}

/// Writes a module in StableHLO's readable syntax.
pub fn print(module: &Module, options: &PrintOptions, out: &mut dyn Write) -> Result<()> {
    let style = Style { elide_constants: options.elide_constants, is_chlo: false };
    const BUFFER_BYTES: usize = 1 << 16;
    let out = BufWriter::with_capacity(BUFFER_BYTES, out as &mut dyn Write);
    let mut printer =
        Printer { out, style, with_locations: !options.strip_locations, types: &[], names: Vec::new(), counts: [0; 2] };
    printer.module(module)?;
    Ok(printer.out.flush()?)
}

#[derive(Clone, Copy)]
enum Name {
    Undefined,
    Arg(u32),
    Result(u32),
    /// One of an op's several results.
    Part(u32, usize),
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Undefined => f.write_str("%undefined"),
            Name::Arg(number) => write!(f, "%arg{number}"),
            Name::Result(number) => write!(f, "%{number}"),
            Name::Part(number, index) => write!(f, "%{number}#{index}"),
        }
    }
}

struct Printer<'a> {
    out: BufWriter<&'a mut dyn Write>,
    style: Style,
    with_locations: bool,
    /// The types and names of the current function's values.
    types: &'a [Type],
    names: Vec<Name>,
    /// How many arguments, and how many ops with results, have been named in it.
    counts: [u32; 2],
}

impl<'a> Printer<'a> {
    fn module(&mut self, module: &'a Module) -> io::Result<()> {
        write!(self.out, "module")?;
        if let Some(name) = &module.name {
            write!(self.out, " @{}", attrs::name(name))?;
        }
        writeln!(self.out, "{} {{", self.style.optional_dict(" attributes ", &module.attrs))?;
        module.globals.iter().try_for_each(|op| self.op(op, 1))?;
        module.functions.iter().try_for_each(|function| self.function(function))?;
        writeln!(self.out, "}}")
    }

    fn function(&mut self, function: &'a Function) -> io::Result<()> {
        self.types = &function.types;
        self.names = vec![Name::Undefined; function.types.len()];
        self.counts = [0; 2];
        self.name_args(&function.body.args);
        let style = self.style;
        let none = Attrs::new();
        let annotated = |ty: &Type, sets: &[Attrs], index: usize| {
            format!("{ty}{}", style.optional_dict(" ", sets.get(index).unwrap_or(&none)))
        };
        let args = function.body.args.iter().enumerate().map(|(index, &arg)| {
            let ty = annotated(function.ty(arg), &function.arg_attrs, index);
            if function.is_declaration { ty } else { format!("{}: {ty}", self.names[arg.index()]) }
        });
        let visibility = function.visibility.as_ref().map_or(String::new(), |visibility| format!("{visibility} "));
        write!(self.out, "  func.func {visibility}@{}({})", attrs::name(&function.name), Commas(args))?;
        let results = function.result_types.iter().enumerate();
        let results = Commas(results.map(|(index, ty)| annotated(ty, &function.result_attrs, index)));
        match function.result_types[..] {
            [] => {}
            [Type::Tensor(_)] if function.result_attrs.iter().all(Attrs::is_empty) => {
                write!(self.out, " -> {results}")?
            }
            _ => write!(self.out, " -> ({results})")?,
        }
        write!(self.out, "{}", style.optional_dict(" attributes ", &function.attrs))?;
        if !function.is_declaration {
            writeln!(self.out, " {{")?;
            self.body(&function.body, "return", 1)?;
        }
        self.end_line(&function.loc)
    }

    fn name_args(&mut self, args: &[Value]) {
        for arg in args {
            self.names[arg.index()] = Name::Arg(self.counts[0]);
            self.counts[0] += 1;
        }
    }

    fn values(&self, values: &[Value]) -> Commas<Vec<Name>> {
        Commas(values.iter().map(|value| self.names[value.index()]).collect())
    }

    fn types_of(&self, values: &[Value]) -> Commas<Vec<&'a Type>> {
        Commas(values.iter().map(|value| &self.types[value.index()]).collect())
    }

    /// `%a: type, %b: type`
    fn typed(&self, values: &[Value]) -> String {
        Commas(values.iter().map(|value| format!("{}: {}", self.names[value.index()], self.types[value.index()])))
            .to_string()
    }

    fn indent(&mut self, depth: usize) -> io::Result<()> {
        write!(self.out, "{:1$}", "", 2 * depth)
    }

    /// A region's ops, its terminator and its closing brace.
    fn body(&mut self, region: &Region, terminator: &str, depth: usize) -> io::Result<()> {
        region.ops.iter().try_for_each(|op| self.op(op, depth + 1))?;
        self.indent(depth + 1)?;
        let values = self.values(&region.results);
        let types = self.types_of(&region.results);
        match region.results.len() {
            0 => writeln!(self.out, "{terminator}")?,
            _ => writeln!(self.out, "{terminator} {values} : {types}")?,
        }
        self.indent(depth)?;
        write!(self.out, "}}")
    }

    fn end_line(&mut self, loc: &Loc) -> io::Result<()> {
        match loc {
            Loc::Name(name) if self.with_locations => writeln!(self.out, " loc({})", quoted(name.as_bytes())),
            Loc::File(file, line, column) if self.with_locations && !file.is_empty() => {
                writeln!(self.out, " loc({}:{line}:{column})", quoted(file.as_bytes()))
            }
            _ => writeln!(self.out),
        }
    }

    fn op(&mut self, op: &Op, depth: usize) -> io::Result<()> {
        self.indent(depth)?;
        let number = self.counts[1];
        self.counts[1] += u32::from(!op.results.is_empty());
        for (index, result) in op.results.iter().enumerate() {
            let name = if op.results.len() == 1 { Name::Result(number) } else { Name::Part(number, index) };
            self.names[result.index()] = name;
        }
        match op.results.len() {
            0 => {}
            1 => write!(self.out, "%{number} = ")?,
            count => write!(self.out, "%{number}:{count} = ")?,
        }
        let attrs = groups::regroup(op);
        if self.has_readable_form(op) {
            self.custom(op, attrs, depth)?
        } else {
            self.generic(op, attrs, depth)?
        }
        self.end_line(&op.loc)
    }

    fn generic(&mut self, op: &Op, attrs: Attrs, depth: usize) -> io::Result<()> {
        let style = Style { is_chlo: op.name().starts_with("chlo."), ..self.style };
        write!(self.out, "{}({})", quoted(op.name().as_bytes()), self.values(&op.operands))?;
        // An op's own attributes go first, as its properties.
        let mut own = attrs.clone();
        let mut others = attrs;
        own.retain(|name, _| groups::is_inherent(op.kind, name));
        others.retain(|name, _| own.get(name).is_none());
        if !own.is_empty() {
            write!(self.out, " <{}>", style.dict(&own))?;
        }
        for (index, region) in op.regions.iter().enumerate() {
            writeln!(self.out, "{}{{", if index == 0 { " (" } else { ", " })?;
            if !region.args.is_empty() {
                self.name_args(&region.args);
                self.indent(depth)?;
                writeln!(self.out, "^bb0({}):", self.typed(&region.args))?;
            }
            self.body(region, if op.name().starts_with("sdy.") { "sdy.return" } else { "stablehlo.return" }, depth)?;
        }
        write!(self.out, "{}{} : ", if op.regions.is_empty() { "" } else { ")" }, style.optional_dict(" ", &others))?;
        self.function_type(op)
    }

    fn function_type(&mut self, op: &Op) -> io::Result<()> {
        let operands = self.types_of(&op.operands);
        let results = self.types_of(&op.results);
        match results.0[..] {
            [only] if !matches!(only, Type::Function(..)) => write!(self.out, "({operands}) -> {only}"),
            _ => write!(self.out, "({operands}) -> ({results})"),
        }
    }
}
