//! The functions and notes that inlining leaves beside the function that is being built.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{custom_calls, remove_dead_code};
use crate::error::Note;
use crate::ir::{Attr, Function, Module};

#[derive(Default)]
pub struct Linked {
    /// Functions that a kept op refers to by name.
    functions: RefCell<Vec<Function>>,
    /// Their positions, by the hash of their bodies.
    by_body: RefCell<FxHashMap<u64, Vec<usize>>>,
    notes: RefCell<BTreeSet<Note>>,
    /// How many calls and regions are being inlined, by all the inliners that share this.
    pub(super) depth: Cell<usize>,
}

fn symbols<'a>(attr: &'a Attr, visit: &mut impl FnMut(&'a str)) {
    match attr {
        Attr::Symbol(name) => visit(name),
        Attr::Array(items) => items.iter().for_each(|item| symbols(item, visit)),
        _ => {}
    }
}

impl Linked {
    pub fn note(&self, note: impl Into<Note>) {
        self.notes.borrow_mut().insert(note.into());
    }

    pub(super) fn functions(&self) -> Ref<'_, Vec<Function>> {
        self.functions.borrow()
    }

    /// Adds a private function under a name that starts like `stem`, or finds its twin.
    pub fn add(&self, stem: &str, mut function: Function) -> Arc<str> {
        remove_dead_code(&mut function);
        let mut functions = self.functions.borrow_mut();
        let mut by_body = self.by_body.borrow_mut();
        let alike = by_body.entry(FxBuildHasher.hash_one((&function.body, &function.types))).or_default();
        let is_twin = |other: &&Function| other.body == function.body && other.types == function.types;
        if let Some(twin) = alike.iter().map(|&position| &functions[position]).find(is_twin) {
            return twin.name.clone();
        }
        let name: Arc<str> = format!("{stem}.{}", functions.len()).into();
        alike.push(functions.len());
        functions.push(Function { name: name.clone(), visibility: Some("private".into()), ..function });
        name
    }

    /// A module of `functions` and of what they refer to, and the notes.
    pub fn to_module(&self, mut functions: Vec<Function>) -> (Module, Vec<Note>) {
        let linked = self.functions.borrow();
        let mut notes = self.notes.borrow().clone();
        let mut unused: FxHashMap<&str, usize> = linked.iter().map(|function| &*function.name).zip(0..).collect();
        let mut next = 0;
        while let Some(function) = functions.get(next) {
            let mut used = BTreeSet::new();
            function.body.walk(&mut |op| {
                op.attrs.iter().for_each(|(_, attr)| symbols(attr, &mut |name| used.extend(unused.remove(name))));
                let foreign_target =
                    op.call_target().filter(|_| op.host_kernel().is_none() && op.own_gradient().is_none());
                notes.extend(foreign_target.and_then(custom_calls::note_on_keeping).map(Note::from));
            });
            functions.extend(used.into_iter().map(|position: usize| linked[position].clone()));
            next += 1;
        }
        (Module { functions, ..Module::default() }, notes.into_iter().collect())
    }
}
