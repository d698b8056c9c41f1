//! Regions, values and the generic form of ops.

use super::{Parser, tensorflow};
use crate::error::Result;
use crate::ir::{Attrs, Loc, Op, OpKind, Region, Type, Value};
use crate::mlir::groups;

/// The name and type of a region's argument.
pub type Arg<'a> = (&'a str, Type);

fn is_terminator(name: &str) -> bool {
    matches!(name, "return" | "func.return" | "stablehlo.return" | "sdy.return")
}

/// An op of this name with nothing in it yet.
pub fn empty_op(name: &str) -> Result<Op> {
    let kind = match name {
        "call" => Some(OpKind::Call),
        // Shardy has a constant of its own only so that it is not folded.
        "sdy.constant" => Some(OpKind::Constant),
        _ => OpKind::named(name),
    };
    let mut op = Op::new(kind.unwrap_or(OpKind::Foreign), [], Attrs::new());
    if kind.is_none() {
        let is_known = is_terminator(name) || !name.starts_with("stablehlo.");
        ensure!(is_known, "{name:?} is not an op of StableHLO {}", crate::mlir::Version::NEWEST);
        op.foreign_name = Some(name.into());
    }
    Ok(op)
}

impl<'a> Parser<'a> {
    pub fn new_value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    fn bind(&mut self, name: &'a str, first: Value, count: usize) -> Result<()> {
        let earlier = self.scopes.last_mut().and_then(|scope| scope.insert(name, (first, count)));
        ensure!(earlier.is_none(), "{name} is defined twice");
        Ok(())
    }

    pub fn operand(&mut self) -> Result<Value> {
        let start = self.pos;
        let name = self.sigil_name(b'%')?;
        let index: usize = if self.peek_at(1).is_ascii_digit() && self.eat("#") { self.integer()? } else { 0 };
        match self.scopes.iter().rev().find_map(|scope| scope.get(name)) {
            Some(&(first, count)) if index < count => Ok(Value(first.0 + index as u32)),
            Some((_, count)) => Err(self.locate(error!(Invalid, "{name} has only {count} results"), start)),
            None => Err(self.locate(error!(Invalid, "{name} is not defined here"), start)),
        }
    }

    /// Checks the types that the text repeats for an op's operands.
    pub fn check_operands(&self, operands: &[Value], written: &[Type]) -> Result<()> {
        ensure!(operands.len() == written.len(), "{} operands are given {} types", operands.len(), written.len());
        for (index, (operand, written)) in operands.iter().zip(written).enumerate() {
            let defined = &self.types[operand.index()];
            ensure!(defined == written, "operand {index} is defined as {defined}, but used as {written}");
        }
        Ok(())
    }

    /// `%name: type`
    pub fn arg(&mut self) -> Result<Arg<'a>> {
        let name = self.sigil_name(b'%')?;
        self.expect(":")?;
        let ty = self.ty()?;
        self.location().map(|_| (name, ty))
    }

    /// `{ .. }`, whose arguments are `args` or else follow a block label.
    pub fn region(&mut self, mut args: Vec<Arg<'a>>, is_function: bool) -> Result<Region> {
        self.budget.descend()?;
        self.expect("{")?;
        if args.is_empty() && self.peek() == b'^' {
            self.sigil_name(b'^')?;
            if self.peek() == b'(' {
                args = self.list("()", Self::arg)?;
            }
            self.expect(":")?;
        }
        self.scopes.push(Default::default());
        let mut region = Region::default();
        for (name, ty) in args {
            let value = self.new_value(ty);
            self.bind(name, value, 1)?;
            region.args.push(value);
        }
        region.results = loop {
            // The regions of `tf_executor` may leave out a terminator that has no operands.
            if self.peek() == b'}' && self.reads_tensorflow && !is_function {
                break Vec::new();
            }
            ensure!(self.peek() != b'}', "this region does not end with a return");
            let start = self.pos;
            let op = self.op()?;
            if self.reads_tensorflow && (is_terminator(op.name()) || tensorflow::is_terminator(op.name())) {
                tensorflow::require_bare_terminator(&op).map_err(|error| self.locate(error, start))?;
                break op.operands;
            }
            if is_terminator(op.name()) {
                let suits = is_function || op.name() != "func.return";
                ensure!(suits, "a region inside an op must end with stablehlo.return");
                break op.operands;
            }
            region.ops.push(op);
        };
        if self.peek() == b'^' {
            let what = if self.reads_tensorflow { "no TensorFlow graph" } else { "not StableHLO" };
            bail!(Unsupported, "a region with several blocks is {what}");
        }
        self.expect("}")?;
        self.scopes.pop();
        self.budget.ascend();
        Ok(region)
    }

    /// An op beside the functions.
    pub fn global(&mut self) -> Result<Op> {
        let start = self.pos;
        if !matches!(self.peek(), b'"' | b'%') && !self.peek_word().contains('.') {
            return self.expected("a module or a function");
        }
        let op = self.op()?;
        if op.kind != OpKind::Foreign || !self.types.is_empty() || !op.regions.is_empty() {
            return Err(self.locate(error!(Invalid, "{} must be inside a function", op.name()), start));
        }
        Ok(op)
    }

    pub fn op(&mut self) -> Result<Op> {
        let start = self.pos;
        let line = self.line();
        let mut names = Vec::new();
        if self.peek() == b'%' {
            names =
                self.list_until("=", |p| Ok((p.sigil_name(b'%')?, if p.eat(":") { p.integer::<u32>()? } else { 1 })))?;
        }
        let is_generic = self.peek() == b'"';
        let name = self.name()?;
        let mut op = empty_op(&name).map_err(|error| self.locate(error, start))?;
        let (operands, results) = if is_generic { self.generic(&mut op)? } else { self.custom(&mut op)? };
        let mut location = self.location()?;
        if self.reads_tensorflow {
            tensorflow::keep_node_name(&mut op, location.take());
        }
        // Without a location of its own, an op remembers its line for the verifier's messages.
        op.loc = location.unwrap_or_else(|| Loc::line(line));
        self.finish(&mut op, &names, operands, results).map_err(|error| self.locate(error, start))?;
        Ok(op)
    }

    fn finish(&mut self, op: &mut Op, names: &[(&'a str, u32)], operands: Vec<Type>, results: Vec<Type>) -> Result<()> {
        self.check_operands(&op.operands, &operands)?;
        groups::flatten(op)?;
        let named: usize = names.iter().map(|&(_, count)| count as usize).sum();
        ensure!(names.is_empty() || named == results.len(), "{named} names are given to {} results", results.len());
        op.results = results.into_iter().map(|ty| self.new_value(ty)).collect();
        let mut next = op.results.first().map_or(0, |first| first.0);
        for &(name, count) in names {
            self.bind(name, Value(next), count as usize)?;
            next += count;
        }
        Ok(())
    }

    /// Adds the entries of `<{..}>`, if that comes next.
    pub fn properties(&mut self, attrs: &mut Attrs) -> Result<()> {
        if self.eat("<") { self.dict_into(attrs).and_then(|()| self.expect(">")) } else { Ok(()) }
    }

    /// Adds the regions of `({..}, ..)`, if that comes next.
    pub fn regions(&mut self, op: &mut Op) -> Result<()> {
        if self.peek() == b'(' {
            op.regions = self.list("()", |p| p.region(Vec::new(), false))?;
        }
        Ok(())
    }

    /// What follows an op's name in the generic form. Gives the operand and result types.
    pub fn generic(&mut self, op: &mut Op) -> Result<(Vec<Type>, Vec<Type>)> {
        op.operands = self.list("()", Self::operand)?;
        self.properties(&mut op.attrs)?;
        self.regions(op)?;
        self.dict_into(&mut op.attrs)?;
        self.expect(":")?;
        self.function_type()
    }
}
