//! The current value of each variable.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::item::{Item, VariableId};
use super::obstacles::{Cause, Obstacles};
use super::options::Options;
use super::saved_tables;
use crate::error::Result;
use crate::ir::builder::Builder;
use crate::ir::{Elements, Loc, TensorType, Value};
use crate::limits::MAX_RANK;
use crate::tensor::{DType, StringTable, Tensor};
use crate::tf::{DataType, MetaGraph, Node, VARIABLE_OPS};

/// The ids from here on are those of stacks and TensorArrays, which live for one call.
const FIRST_LOCAL: VariableId = VariableId::MAX / 2;

/// A lookup table is several variables. Those of a top-level one are this far apart, from its node's index on.
const TABLE_PART_SPACING: VariableId = FIRST_LOCAL / 4;

/// The variables of a table, which its handle names by the first.
#[derive(Clone, Copy)]
pub struct TableParts {
    pub keys: VariableId,
    pub values: VariableId,
    /// The keys that may not be used.
    pub reserved: VariableId,
}

impl TableParts {
    pub fn of(handle: VariableId) -> Self {
        let spacing = if handle >= FIRST_LOCAL { 1 } else { TABLE_PART_SPACING };
        Self { keys: handle, values: handle + spacing, reserved: handle + 2 * spacing }
    }
}

pub type State = BTreeMap<VariableId, Item>;

/// What makes two nodes declare one variable.
#[derive(PartialEq, Eq, Hash)]
struct SharedName {
    is_resource: bool,
    container: String,
    name: String,
}

impl SharedName {
    fn of(node: &Node) -> Option<Self> {
        let (container, name) = node.shared_name().filter(|_| VARIABLE_OPS.contains(&&*node.op))?;
        Some(Self { is_resource: node.op == "VarHandleOp", container: container.to_owned(), name: name.to_owned() })
    }
}

pub struct Variables<'a> {
    model: &'a MetaGraph,
    b: &'a Builder,
    obstacles: Rc<Obstacles>,
    strings: Rc<RefCell<StringTable>>,
    options: Options<'a>,
    /// The values that the checkpoint or the init op gives, once something has read them.
    initial: RefCell<State>,
    /// The values assigned since then.
    assigned: RefCell<State>,
    /// Each assignment, with the entry of `assigned` that it replaced, so that a region's can be undone.
    trail: RefCell<Vec<(VariableId, Option<Item>)>>,
    names: RefCell<BTreeMap<VariableId, String>>,
    /// The first node of the top-level graph that declares each shared variable.
    shared: OnceCell<FxHashMap<SharedName, VariableId>>,
    /// The weights that became arguments, by name.
    arguments: RefCell<Vec<(String, Tensor)>>,
    /// The variables that the call has read.
    read: RefCell<BTreeSet<VariableId>>,
    /// For each local variable, how many regions were open when it was made.
    local_depths: RefCell<Vec<usize>>,
    /// The gradient of each TensorArray, for each `tf.gradients` call that has one.
    gradients: RefCell<BTreeMap<(VariableId, String), VariableId>>,
}

impl<'a> Variables<'a> {
    pub fn new(
        model: &'a MetaGraph,
        b: &'a Builder,
        obstacles: Rc<Obstacles>,
        strings: Rc<RefCell<StringTable>>,
        options: Options<'a>,
    ) -> Self {
        Self {
            model,
            b,
            obstacles,
            strings,
            options,
            initial: RefCell::default(),
            assigned: RefCell::default(),
            trail: RefCell::default(),
            names: RefCell::default(),
            shared: OnceCell::new(),
            arguments: RefCell::default(),
            read: RefCell::default(),
            local_depths: RefCell::default(),
            gradients: RefCell::default(),
        }
    }

    pub fn write(&self, id: VariableId, item: Item) {
        let replaced = self.assigned.borrow_mut().insert(id, item);
        self.trail.borrow_mut().push((id, replaced));
    }

    /// A variable that holds `item`, and that ends with the region at `depth`.
    pub fn add_local(&self, item: Item, depth: usize) -> VariableId {
        let mut depths = self.local_depths.borrow_mut();
        let id = FIRST_LOCAL + depths.len();
        depths.push(depth);
        self.initial.borrow_mut().insert(id, item);
        id
    }

    fn local_depth(&self, id: VariableId) -> Option<usize> {
        self.local_depths.borrow().get(id.checked_sub(FIRST_LOCAL)?).copied()
    }

    pub fn is_local(&self, id: VariableId) -> bool {
        self.local_depth(id).is_some()
    }

    /// What a local variable was made with.
    pub fn initial(&self, id: VariableId) -> Option<Item> {
        self.initial.borrow().get(&id).cloned()
    }

    /// Whether the variable is still there when only `depth` regions are open.
    pub fn outlives(&self, id: VariableId, depth: usize) -> bool {
        self.local_depth(id).is_none_or(|own| own <= depth)
    }

    /// The gradient of a TensorArray, which starts as that did.
    pub fn gradient_of(&self, array: VariableId, source: &str) -> Result<VariableId> {
        let depth = self.local_depth(array).ok_or_else(|| error!(Invalid, "the handle is not a TensorArray's"))?;
        let empty = self.initial.borrow()[&array].clone();
        let mut gradients = self.gradients.borrow_mut();
        Ok(*gradients.entry((array, source.to_owned())).or_insert_with(|| self.add_local(empty, depth)))
    }

    pub fn is_gradient(&self, id: VariableId) -> bool {
        self.gradients.borrow().values().any(|&gradient| gradient == id)
    }

    /// A moment to go back to with [`Variables::undo`].
    pub fn mark(&self) -> usize {
        self.trail.borrow().len()
    }

    /// Takes back the assignments since `mark`, and gives the last values of the variables that they changed.
    pub fn undo(&self, mark: usize) -> State {
        let mut assigned = self.assigned.borrow_mut();
        let mut last = State::new();
        for (id, replaced) in self.trail.borrow_mut().drain(mark..).rev() {
            let undone = match replaced {
                Some(item) => assigned.insert(id, item),
                None => assigned.remove(&id),
            };
            last.entry(id).or_insert(undone.unwrap_or(Item::Absent));
        }
        last.retain(|id, item| assigned.get(id) != Some(item));
        last
    }

    /// Makes the assignments so far part of the state that a call starts from.
    pub fn settle(&self) {
        self.initial.borrow_mut().extend(self.assigned.take());
        self.trail.take();
        self.read.take();
    }

    /// The variables whose values now differ from those at the start.
    pub fn changed(&self) -> Vec<VariableId> {
        let initial = self.initial.borrow();
        self.assigned
            .borrow()
            .range(..FIRST_LOCAL)
            .filter(|(id, item)| initial.get(id) != Some(item))
            .map(|(id, _)| *id)
            .collect()
    }

    /// The variables that the call has read.
    pub fn take_read(&self) -> BTreeSet<VariableId> {
        self.read.take()
    }

    /// The weights that became arguments, by name.
    pub fn take_arguments(&self) -> Vec<(String, Tensor)> {
        self.arguments.take()
    }

    /// The variable that `node` declares; `own` is the node's index, if it is in the top-level graph.
    ///
    /// Nodes with one shared name are one variable, unless the checkpoint gives them different values.
    pub fn declared(&self, node: &Node, own: Option<usize>) -> Result<VariableId> {
        let nodes = &self.model.graph()?.nodes;
        let named = |(index, node)| Some((SharedName::of(node)?, index));
        let shared = self.shared.get_or_init(|| nodes.iter().enumerate().rev().filter_map(named).collect());
        let saved_as = |id| self.model.variable(id).ok().map(|saved| saved.map(|saved| saved.value));
        match (SharedName::of(node).and_then(|name| shared.get(&name).copied()), own) {
            (Some(first), Some(own)) if first != own && saved_as(first) != saved_as(own) => Ok(own),
            (first, own) => first.or(own).ok_or_else(|| error!(Unsupported, "the variable is made inside a function")),
        }
    }

    pub fn dereferenced(&self, item: Item) -> Item {
        if let Item::Ref(id) = item { self.read(id) } else { item }
    }

    /// The name that the variable's author gave it.
    pub fn name(&self, id: VariableId) -> String {
        let Some(node) = self.node_of(id) else { return String::new() };
        match self.names.borrow().get(&id) {
            Some(name) => name.clone(),
            None if id >= TABLE_PART_SPACING => format!("{}/values", node.name),
            None => node.name.to_string(),
        }
    }

    /// The top-level node that declares a variable, or the table that it is a part of.
    fn node_of(&self, id: VariableId) -> Option<&'a Node> {
        self.model.graph().ok()?.nodes.get(id % TABLE_PART_SPACING).filter(|_| id < FIRST_LOCAL)
    }

    pub fn is_table(&self, id: VariableId) -> bool {
        self.table_node(id).is_some()
    }

    /// The node of the table that this is a part of, unless that lasts for one call only.
    pub fn table_node(&self, id: VariableId) -> Option<&'a Node> {
        self.node_of(id).and(self.model.table_at(id % TABLE_PART_SPACING)).map(|(_, node)| node)
    }

    pub fn read(&self, id: VariableId) -> Item {
        self.read.borrow_mut().insert(id);
        let known = self.assigned.borrow().get(&id).or(self.initial.borrow().get(&id)).cloned();
        known.unwrap_or_else(|| {
            let item = self.load(id).map(Item::Tensor).unwrap_or_else(|error| {
                let kind = if self.is_table(id) { "table" } else { "variable" };
                Item::Blocked(self.obstacles.add_root(kind, self.name(id).into(), Cause::Failed(error)))
            });
            self.initial.borrow_mut().insert(id, item.clone());
            item
        })
    }

    fn load(&self, id: VariableId) -> Result<Value> {
        if self.is_table(id) {
            return self.load_table(id);
        }
        let variable = self.model.variable(id)?.ok_or_else(never_given_a_value)?;
        self.names.borrow_mut().insert(id, variable.name.clone());
        if variable.value.dtype() == DType::String && !self.options.runs_here() {
            return Err(DataType::STRING.lacking());
        }
        Ok(self.weight(&variable.name, self.strings.borrow_mut().ids_of(variable.value)?))
    }

    /// Loads all the parts of a top-level table, and gives the one that is asked for.
    fn load_table(&self, id: VariableId) -> Result<Value> {
        let handle = id % TABLE_PART_SPACING;
        if !self.options.runs_here() {
            return Err(never_given_a_value());
        }
        let contents = saved_tables::load(self.model, handle, &mut self.strings.borrow_mut())?;
        let contents = contents.ok_or_else(never_given_a_value)?;
        let parts = TableParts::of(handle);
        let loaded = [
            (parts.keys, contents.entries.keys),
            (parts.values, contents.entries.values),
            (parts.reserved, contents.reserved),
        ];
        for (part, value) in loaded {
            let constant = self.weight(&self.name(handle), value);
            self.initial.borrow_mut().entry(part).or_insert(Item::Tensor(constant));
        }
        self.initial.borrow()[&id].tensor()
    }

    /// A weight: a constant of the function's body or, if they are kept apart, an argument.
    pub fn weight(&self, name: &str, value: Tensor) -> Value {
        // A few integers are sizes or axes, which lowerings need to see.
        if self.options.form().weights_apart && (!value.dtype().is_integer() || value.len() > MAX_RANK) {
            return self.weight_argument(name, value);
        }
        let outer = self.b.locate(Loc::Name(name.into()));
        let constant = self.b.outer_constant(Elements::from(value));
        self.b.locate(outer);
        constant
    }

    fn weight_argument(&self, name: &str, value: Tensor) -> Value {
        let argument = self.b.argument(TensorType::of(&value).into());
        self.arguments.borrow_mut().push((name.to_owned(), value));
        argument
    }

    /// Makes a saved variable a further argument, before anything has assigned it.
    pub fn make_argument(&self, id: VariableId, name: &str, value: Tensor) -> Value {
        let argument = self.weight_argument(name, value);
        self.write(id, Item::Tensor(argument));
        argument
    }
}

fn never_given_a_value() -> crate::Error {
    let error = error!(Invalid, "it is read, but neither the checkpoint nor the init op gives it a value");
    error.hint("use the SavedModel or the .meta file beside its checkpoint, or freeze the graph")
}
