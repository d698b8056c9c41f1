//! The current value of each variable.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::item::{Item, VariableId};
use super::obstacles::{Cause, Entry, Obstacle};
use super::walk::Walker;
use crate::error::Result;
use crate::ir::{Elements, Loc, TensorType, Value};
use crate::limits::MAX_RANK;
use crate::tensor::Tensor;

pub type State = BTreeMap<VariableId, Item>;

#[derive(Default)]
pub struct Variables {
    /// The values that the checkpoint or the init op gives, once something has read them.
    initial: RefCell<State>,
    /// The values assigned since then.
    assigned: RefCell<State>,
    names: RefCell<BTreeMap<VariableId, String>>,
    /// The weights that became arguments, by name.
    pub arguments: RefCell<Vec<(String, Tensor)>>,
}

impl Variables {
    pub fn write(&self, id: VariableId, item: Item) {
        self.assigned.borrow_mut().insert(id, item);
    }

    pub fn assigned(&self) -> State {
        self.assigned.borrow().clone()
    }

    pub fn restore(&self, state: State) -> State {
        self.assigned.replace(state)
    }

    /// Makes the assignments so far part of the state that a call starts from.
    pub fn settle(&self) {
        self.initial.borrow_mut().extend(self.assigned.take());
    }

    /// The variables whose values now differ from those at the start.
    pub fn changed(&self) -> State {
        let initial = self.initial.borrow();
        self.assigned().into_iter().filter(|(id, item)| initial.get(id) != Some(item)).collect()
    }
}

impl Walker<'_> {
    pub fn dereferenced(&self, item: Item) -> Item {
        if let Item::Ref(id) = item { self.read(id) } else { item }
    }

    /// The name that the variable's author gave it.
    pub fn variable_name(&self, id: VariableId) -> String {
        let of_node = || Some(self.model.graph().ok()?.nodes.get(id)?.name.to_string());
        self.variables.names.borrow().get(&id).cloned().or_else(of_node).unwrap_or_default()
    }

    pub fn read(&self, id: VariableId) -> Item {
        let known = self.variables.assigned.borrow().get(&id).or(self.variables.initial.borrow().get(&id)).cloned();
        known.unwrap_or_else(|| {
            let item = self.load(id).map(Item::Tensor).unwrap_or_else(|error| {
                let (op, node) = ("variable".to_owned(), self.variable_name(id).into());
                let obstacle = Obstacle { op, node, calls: vec![], cause: Cause::Failed(error), sound_inputs: vec![] };
                Item::Blocked(self.obstacles.add(Entry { obstacle: Some(Rc::new(obstacle)), ..Entry::default() }))
            });
            self.variables.initial.borrow_mut().insert(id, item.clone());
            item
        })
    }

    fn load(&self, id: VariableId) -> Result<Value> {
        let Some(variable) = self.model.variable(id)? else {
            let error = error!(Invalid, "it is read, but neither the checkpoint nor the init op gives it a value");
            return Err(error.hint("use the SavedModel or the .meta file beside its checkpoint, or freeze the graph"));
        };
        self.variables.names.borrow_mut().insert(id, variable.name.clone());
        Ok(self.weight(&variable.name, variable.value))
    }

    /// A weight: a constant of the function's body or, if they are kept apart, an argument.
    pub fn weight(&self, name: &str, value: Tensor) -> Value {
        // A few integers are sizes or axes, which lowerings need to see.
        if self.options.weights_apart && (!value.dtype().is_integer() || value.len() > MAX_RANK) {
            let argument = self.b.argument(TensorType::of(&value).into());
            self.variables.arguments.borrow_mut().push((name.to_owned(), value));
            return argument;
        }
        let outer = self.b.locate(Loc::Name(name.into()));
        let constant = self.b.outer_constant(Elements::from(value));
        self.b.locate(outer);
        constant
    }
}
