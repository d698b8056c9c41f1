//! Modules, functions, regions and ops.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::survey::Site;
use super::{Attr, Attrs, OpKind, Type};
use crate::error::Result;
use crate::tensor::StringTable;

/// An SSA value: an index into its function's [`Function::types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where an op came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Loc {
    #[default]
    Unknown,
    /// A TensorFlow node, or the name that another producer gave.
    Name(Arc<str>),
    /// A file, line and column.
    File(Arc<str>, u32, u32),
    /// Only in a function that was built for a survey.
    Site(Site),
}

impl Loc {
    /// A line of the text that the module was read from.
    pub fn line(line: u32) -> Self {
        Loc::File(Arc::default(), line, 0)
    }

    pub fn name(&self) -> Option<&str> {
        if let Loc::Name(name) = self { Some(name) } else { None }
    }

    pub fn site(&self) -> Option<Site> {
        if let Loc::Site(site) = self { Some(*site) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    pub kind: OpKind,
    /// The name of an [`OpKind::Foreign`] op.
    pub foreign_name: Option<Arc<str>>,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    pub attrs: Attrs,
    pub regions: Vec<Region>,
    pub loc: Loc,
}

/// One block. It may use the values of the regions around it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    pub args: Vec<Value>,
    pub ops: Vec<Op>,
    /// The operands of its terminator.
    pub results: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: Arc<str>,
    /// `public`, `private` or `nested`, if written. A function without one is public.
    pub visibility: Option<Arc<str>>,
    /// The type of every value, in all of the function's regions.
    pub types: Vec<Type>,
    pub body: Region,
    /// Whether only the signature is given; `body` then holds just the arguments.
    pub is_declaration: bool,
    pub result_types: Vec<Type>,
    /// One for each argument, or empty.
    pub arg_attrs: Vec<Attrs>,
    /// One for each result, or empty.
    pub result_attrs: Vec<Attrs>,
    pub attrs: Attrs,
    pub loc: Loc,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub name: Option<Arc<str>>,
    pub attrs: Attrs,
    /// Ops beside the functions, such as `sdy.mesh`. They have no operands or results.
    pub globals: Vec<Op>,
    pub functions: Vec<Function>,
    /// What the ids in its string constants stand for.
    pub strings: Arc<StringTable>,
}

impl Op {
    /// An op with no results, regions or location yet.
    pub fn new(kind: OpKind, operands: impl Into<Vec<Value>>, attrs: Attrs) -> Self {
        let operands = operands.into();
        Self { kind, foreign_name: None, operands, results: vec![], attrs, regions: vec![], loc: Loc::Unknown }
    }

    /// The name with its dialect.
    pub fn name(&self) -> &str {
        self.foreign_name.as_deref().unwrap_or(self.kind.name())
    }
}

impl Region {
    /// The op of a reducer that is one op on its two arguments, taken in either order.
    pub fn as_binary_op(&self) -> Option<&Op> {
        let (&[a, b], [only]) = (&self.args[..], &self.ops[..]) else { return None };
        (only.results == self.results && (only.operands == [a, b] || only.operands == [b, a])).then_some(only)
    }

    /// Visits every op, each before those in its regions.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Op)) {
        for op in &self.ops {
            visit(op);
            op.regions.iter().for_each(|region| region.walk(visit));
        }
    }
}

impl Function {
    pub fn ty(&self, value: Value) -> &Type {
        &self.types[value.index()]
    }

    pub fn new_value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    pub fn arg_types(&self) -> impl Iterator<Item = &Type> {
        self.body.args.iter().map(|&arg| self.ty(arg))
    }

    /// Whether any op gives a tensor with a dynamic size.
    pub fn has_dynamic_shapes(&self) -> bool {
        let is_dynamic = |value: &Value| self.ty(*value).as_tensor().is_some_and(|ty| !ty.is_static());
        let mut found = false;
        self.body.walk(&mut |op| found |= op.results.iter().any(is_dynamic));
        found
    }

    /// The names under which TensorFlow exported the function.
    pub fn exported_names(&self) -> Vec<&str> {
        match self.attrs.get("tf_saved_model.exported_names") {
            Some(Attr::Array(names)) => names.iter().filter_map(Attr::as_str).collect(),
            _ => vec![],
        }
    }

    pub fn is_public(&self) -> bool {
        self.visibility.as_deref().is_none_or(|visibility| visibility == "public")
    }
}

impl Module {
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| &*function.name == name)
    }
}

/// Finds the functions of one module by name. The table is made at the first use, which often never comes.
#[derive(Default)]
pub struct FunctionIndex(OnceCell<FxHashMap<Arc<str>, usize>>);

impl FunctionIndex {
    pub fn find<'m>(&self, functions: &'m [Function], name: &str) -> Result<&'m Function> {
        let positions =
            self.0.get_or_init(|| functions.iter().map(|function| function.name.clone()).zip(0..).collect());
        positions.get(name).map(|&at| &functions[at]).ok_or_else(|| error!(Invalid, "there is no function @{name}"))
    }
}
