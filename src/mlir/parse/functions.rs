//! Modules and functions.

use super::Parser;
use super::ops::Arg;
use crate::error::Result;
use crate::ir::{Attr, Attrs, Function, Loc, Module, Type};
use crate::mlir::groups::take_function_attrs;

/// Where the lines are at which MLIR's tools split a file into modules.
fn find_separators(text: &str) -> impl Iterator<Item = usize> {
    text.lines().filter(|line| line.trim() == "// -----").map(|line| line.as_ptr().addr() - text.as_ptr().addr())
}

impl<'a> Parser<'a> {
    pub fn file(&mut self) -> Result<Module> {
        let mut module = Module::default();
        ensure!(!self.rest().is_empty(), "there is no module in the text");
        let mut separators = find_separators(self.text).peekable();
        while !self.rest().is_empty() {
            while separators.next_if(|&separator| separator < self.pos).is_some() {
                self.modules.separate();
            }
            match self.peek() {
                b'#' | b'!' => self.alias_definition()?,
                b'{' => self.metadata().map(drop)?,
                _ => self.item(&mut module)?,
            }
        }
        self.modules.qualify(&mut module.functions);
        Ok(module)
    }

    /// A function, another op, or a module, whose contents join `module`.
    fn item(&mut self, module: &mut Module) -> Result<()> {
        let line = self.line();
        if self.eat_word("module") || self.eat_word("builtin.module") {
            let name = if self.peek() == b'@' { Some(self.symbol()?) } else { None };
            let attrs = if self.eat_word("attributes") { self.dict()? } else { Attrs::new() };
            self.module_body(module)?;
            module.name = name;
            module.attrs = attrs;
            self.modules.leave_module(module.name.clone());
        } else if self.eat("\"builtin.module\"") {
            let mut attrs = self.generic_head()?;
            self.expect("(")?;
            self.module_body(module)?;
            self.expect(")")?;
            self.generic_tail(&mut attrs)?;
            module.name = attrs.remove("sym_name").and_then(|name| name.as_str().map(Into::into));
            module.attrs = attrs;
            self.modules.leave_module(module.name.clone());
        } else if self.eat_word("func.func") || (self.reads_tensorflow && self.eat_word("func")) {
            let function = self.function()?;
            self.add_function(module, function, line);
        } else if self.eat("\"func.func\"") {
            let function = self.generic_function()?;
            self.add_function(module, function, line);
        } else {
            module.globals.push(self.global()?);
        }
        self.location().map(drop)
    }

    fn add_function(&mut self, module: &mut Module, mut function: Function, line: u32) {
        if self.reads_tensorflow {
            function.loc = Loc::line(line);
        }
        module.functions.push(function);
        self.modules.add_function();
    }

    fn module_body(&mut self, module: &mut Module) -> Result<()> {
        self.expect("{")?;
        self.modules.enter_module();
        if self.peek() == b'^' {
            self.sigil_name(b'^').and_then(|_| self.expect(":"))?;
        }
        while !self.eat("}") {
            self.nested(|p| p.item(module))?;
        }
        Ok(())
    }

    /// The `() <{..}>` of a generic op without operands.
    fn generic_head(&mut self) -> Result<Attrs> {
        let mut attrs = Attrs::new();
        self.expect("(").and_then(|()| self.expect(")"))?;
        self.properties(&mut attrs).map(|()| attrs)
    }

    /// The `{..} : () -> ()` of a generic op without operands.
    fn generic_tail(&mut self, attrs: &mut Attrs) -> Result<()> {
        self.dict_into(attrs)?;
        [":", "(", ")", "->", "(", ")"].into_iter().try_for_each(|token| self.expect(token))
    }

    fn generic_function(&mut self) -> Result<Function> {
        let mut attrs = self.generic_head()?;
        self.expect("(")?;
        let start = self.pos;
        let is_declaration = self.eat("{") && self.eat("}");
        let mut function = Function { is_declaration, ..Function::default() };
        if !is_declaration {
            self.pos = start;
            function.body = self.region(Vec::new(), true)?;
        }
        self.expect(")")?;
        self.generic_tail(&mut attrs)?;
        function.types = std::mem::take(&mut self.types);
        function.loc = self.location()?.unwrap_or_default();
        take_function_attrs(&mut function, attrs).map(|()| function)
    }

    fn function(&mut self) -> Result<Function> {
        let mut function = Function::default();
        if matches!(self.peek_word(), "public" | "private" | "nested") {
            function.visibility = Some(self.word()?.into());
        }
        function.name = self.symbol()?;
        let parameters = self.list("()", |p| {
            let name =
                if p.peek() == b'%' { p.sigil_name(b'%').and_then(|name| p.expect(":").map(|()| name))? } else { "" };
            let (ty, attrs) = p.annotated_type()?;
            Ok(((name, ty), attrs))
        })?;
        let args: Vec<Arg<'a>>;
        (args, function.arg_attrs) = parameters.into_iter().unzip();
        if self.eat("->") {
            let results = match self.peek() {
                b'(' => self.list("()", Self::annotated_type)?,
                _ => vec![(self.ty()?, Attrs::new())],
            };
            (function.result_types, function.result_attrs) = results.into_iter().unzip();
        }
        for attrs in [&mut function.arg_attrs, &mut function.result_attrs] {
            if attrs.iter().all(Attrs::is_empty) {
                attrs.clear();
            }
        }
        if self.eat_word("attributes") {
            function.attrs = self.dict()?;
        }
        if let Some(Attr::Str(visibility)) = function.attrs.remove("sym_visibility") {
            function.visibility = Some(String::from_utf8_lossy(&visibility).into());
        }
        function.is_declaration = self.peek() != b'{' || self.rest().starts_with("{-#");
        if function.is_declaration {
            function.body.args = args.into_iter().map(|(_, ty)| self.new_value(ty)).collect();
        } else if args.first().is_some_and(|(name, _)| name.is_empty()) {
            // The block's label names the arguments.
            function.body = self.region(Vec::new(), true)?;
            self.check_operands(&function.body.args, &args.into_iter().map(|(_, ty)| ty).collect::<Vec<_>>())?;
        } else {
            function.body = self.region(args, true)?;
        }
        function.types = std::mem::take(&mut self.types);
        function.loc = self.location()?.unwrap_or_default();
        Ok(function)
    }

    fn annotated_type(&mut self) -> Result<(Type, Attrs)> {
        let annotated = (self.ty()?, self.dict()?);
        self.location().map(|_| annotated)
    }
}
