//! Files that hold several modules. They are read as one, in which each function's name must be its own.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Attr, Function, Region};

/// Which module of a file each function is in.
#[derive(Default)]
pub struct Scopes {
    /// Of each module, in the order in which they start.
    names: Vec<Option<Arc<str>>>,
    /// The modules around the place that is being read.
    open: Vec<usize>,
    /// The module that stands in for the file, or for its part since the last separator.
    outermost: Option<usize>,
    of_function: Vec<usize>,
}

impl Scopes {
    fn new_scope(&mut self) -> usize {
        self.names.push(None);
        self.names.len() - 1
    }

    pub fn enter_module(&mut self) {
        let scope = self.new_scope();
        self.open.push(scope);
    }

    pub fn leave_module(&mut self, name: Option<Arc<str>>) {
        if let Some(scope) = self.open.pop() {
            self.names[scope] = name;
        }
    }

    /// The functions that follow outside any module are apart from those before.
    pub fn separate(&mut self) {
        self.outermost = None;
    }

    pub fn add_function(&mut self) {
        let scope = self.open.last().copied().or(self.outermost).unwrap_or_else(|| self.new_scope());
        if self.open.is_empty() {
            self.outermost = Some(scope);
        }
        self.of_function.push(scope);
    }

    /// If two modules use one name, calls every function `MODULE.NAME`.
    pub fn qualify(&self, functions: &mut [Function]) {
        let mut first_scope = FxHashMap::default();
        let mut scoped = functions.iter().zip(&self.of_function);
        if scoped.all(|(function, scope)| *first_scope.entry(&function.name).or_insert(scope) == scope) {
            return;
        }
        let prefixes = self.prefixes();
        let names = functions.iter().map(|function| function.name.clone());
        let defined: FxHashSet<(usize, Arc<str>)> = self.of_function.iter().copied().zip(names).collect();
        for (function, &scope) in functions.iter_mut().zip(&self.of_function) {
            let rename = |name: &mut Arc<str>| {
                if defined.contains(&(scope, name.clone())) {
                    *name = format!("{}.{name}", prefixes[scope]).into();
                }
            };
            rename(&mut function.name);
            rename_in_region(&mut function.body, &rename);
        }
    }

    /// Each module's name or, if it has no short one of its own, its number.
    fn prefixes(&self) -> Vec<String> {
        /// A name is repeated for every function and every call.
        const LONGEST_PREFIX: usize = 256;
        let mut uses = FxHashMap::<&str, usize>::default();
        self.names.iter().flatten().for_each(|name| *uses.entry(name).or_default() += 1);
        let prefix = |(number, name): (usize, &Option<Arc<str>>)| match name.as_deref() {
            Some(name) if uses[name] == 1 && name.len() <= LONGEST_PREFIX => name.to_owned(),
            _ => format!("module{number}"),
        };
        self.names.iter().enumerate().map(prefix).collect()
    }
}

fn rename_in_region(region: &mut Region, rename: &impl Fn(&mut Arc<str>)) {
    for op in &mut region.ops {
        op.attrs.values_mut().for_each(|attr| rename_in_attr(attr, rename));
        op.regions.iter_mut().for_each(|inner| rename_in_region(inner, rename));
    }
}

fn rename_in_attr(attr: &mut Attr, rename: &impl Fn(&mut Arc<str>)) {
    match attr {
        Attr::Symbol(name) => rename(name),
        Attr::Array(items) => items.iter_mut().for_each(|item| rename_in_attr(item, rename)),
        _ => {}
    }
}
