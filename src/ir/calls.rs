//! Which functions a function needs, and how many calls it comes to.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Attr, Function, FunctionIndex, Module, Op};
use crate::limits::MAX_CALL_DEPTH;

/// Adds every text in `attr` that may be the name of a function.
fn add_names<'a>(attr: &'a Attr, names: &mut Vec<&'a str>) {
    match attr {
        Attr::Array(items) => items.iter().for_each(|item| add_names(item, names)),
        Attr::Symbol(_) | Attr::Str(_) => names.extend(attr.as_str()),
        _ => {}
    }
}

impl Op {
    /// Every text among the op's attributes that may be the name of a function.
    pub fn names(&self) -> Vec<&str> {
        let mut names = vec![];
        self.attrs.iter().for_each(|(_, attr)| add_names(attr, &mut names));
        names
    }
}

impl Module {
    /// This module with only `entry` and the functions that it may run. `index` is of this module.
    pub fn needed_by(&self, entry: &Function, index: &FunctionIndex) -> Module {
        let mut seen = FxHashSet::from_iter([&*entry.name]);
        let mut pending = vec![entry];
        let mut functions = vec![];
        while let Some(function) = pending.pop() {
            let mut names = vec![];
            function.body.walk(&mut |op| names.extend(op.names()));
            names.retain(|name| seen.insert(name));
            pending.extend(names.into_iter().filter_map(|name| index.find(&self.functions, name).ok()));
            functions.push(function.clone());
        }
        Module {
            name: self.name.clone(),
            attrs: self.attrs.clone(),
            globals: self.globals.clone(),
            functions,
            strings: self.strings.clone(),
        }
    }
}

/// Which of a function's calls are counted.
#[derive(Clone, Copy)]
pub enum Counted {
    /// Those outside loops and branches, which every run makes.
    Certain,
    /// All that are written, as inlining meets them.
    Written,
}

/// Counts the calls that one call of a function leads to, without making them. Recursion adds nothing.
pub struct CallCounter {
    counted: Counted,
    index: FunctionIndex,
    known: RefCell<FxHashMap<Arc<str>, u64>>,
}

impl CallCounter {
    pub fn new(counted: Counted) -> Self {
        Self { counted, index: FunctionIndex::default(), known: RefCell::default() }
    }

    /// `module` has to be the same each time.
    pub fn calls_of(&self, module: &Module, function: &Function) -> u64 {
        self.count(module, function, 0)
    }

    fn count(&self, module: &Module, function: &Function, depth: usize) -> u64 {
        let known = self.known.borrow().get(&function.name).copied();
        if known.is_some() || depth > MAX_CALL_DEPTH {
            return known.unwrap_or(0);
        }
        self.known.borrow_mut().insert(function.name.clone(), 0);
        let mut total = 0u64;
        let mut add = |op: &Op| {
            if let Some(callee) = op.callee().and_then(|name| self.index.find(&module.functions, name).ok()) {
                total = total.saturating_add(1).saturating_add(self.count(module, callee, depth + 1));
            }
        };
        match self.counted {
            Counted::Certain => function.body.ops.iter().for_each(add),
            Counted::Written => function.body.walk(&mut add),
        }
        self.known.borrow_mut().insert(function.name.clone(), total);
        total
    }
}
