//! Weights as named arguments.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Attrs, Function, Op, Region, Value};
use crate::model::{Converted, function_ports};
use crate::tensor::{DType, Tensor};

/// Elements from which a constant that is no variable counts as a weight.
const LEAST_ELEMENTS: usize = 256;

/// The weights of one or more computations, each under a name of its own.
#[derive(Default)]
pub struct Weights {
    pub tensors: Vec<(String, Tensor)>,
    /// By the name that was asked for, the type, and where the bytes are.
    positions: FxHashMap<(String, DType, Vec<usize>, usize), usize>,
    /// Every name that is taken, with the last number that was put after it.
    last_numbers: FxHashMap<String, usize>,
}

/// The value of a constant that is large enough to be a weight.
fn weight_of(op: &Op) -> Option<&Tensor> {
    let value = op.as_constant()?;
    (value.data.len() >= LEAST_ELEMENTS && value.ty.quantization.is_none() && value.ty.dtype.bits() >= 8)
        .then_some(&value.data)
}

pub fn name_of(op: &Op) -> &str {
    op.loc.name().unwrap_or("weight")
}

fn used_values(region: &Region) -> FxHashSet<Value> {
    let mut used: FxHashSet<Value> = region.results.iter().copied().collect();
    region.walk(&mut |op| used.extend(op.operands.iter().chain(op.regions.iter().flat_map(|inner| &inner.results))));
    used
}

impl Weights {
    /// The position of `value`, under `name` or, if that means something else, a numbered form of it.
    pub(super) fn place(&mut self, name: &str, value: &Tensor, reserved: &FxHashSet<String>) -> usize {
        let stem = if name.is_empty() || name == "__metadata__" { "weight" } else { name };
        let identity = (stem.to_owned(), value.dtype(), value.shape().to_vec(), value.as_bytes().as_ptr() as usize);
        if let Some(&known) = self.positions.get(&identity).filter(|&&known| !reserved.contains(&self.tensors[known].0))
        {
            return known;
        }
        let mut name = stem.to_owned();
        while reserved.contains(&name) || self.last_numbers.contains_key(&name) {
            let number = self.last_numbers.entry(stem.to_owned()).or_default();
            *number += 1;
            name = format!("{stem}_{number}");
        }
        self.last_numbers.insert(name.clone(), 0);
        self.positions.insert(identity, self.tensors.len());
        self.tensors.push((name, value.clone()));
        self.tensors.len() - 1
    }

    /// Adds the first values of the program's explicit state, under the keys of their arguments.
    pub fn add_state(&mut self, converted: &Converted) {
        for (key, value) in &converted.state {
            if self.last_numbers.insert(key.clone(), 0).is_none() {
                self.tensors.push((key.clone(), value.clone()));
            }
        }
    }

    /// Makes every weight that the program uses an argument after its inputs. Gives their positions here.
    pub fn separate(&mut self, converted: &mut Converted) -> Vec<usize> {
        let main: &mut Function = &mut converted.program.module.functions[0];
        let own = main.body.args.len() - converted.weights.len();
        let used = used_values(&main.body);
        let variables = main.body.args.split_off(own);
        main.arg_attrs.resize(own, Attrs::new());
        let reserved: FxHashSet<String> = function_ports(main).0.into_iter().map(|port| port.key).collect();

        let variables = variables.into_iter().zip(&converted.weights).filter(|(arg, _)| used.contains(arg));
        let mut found: Vec<(Value, usize)> =
            variables.map(|(arg, (name, value))| (arg, self.place(name, value, &reserved))).collect();
        main.body.ops.retain(|op| {
            found.extend(weight_of(op).map(|value| (op.results[0], self.place(name_of(op), value, &reserved))));
            weight_of(op).is_none()
        });
        for &(value, position) in &found {
            main.body.args.push(value);
            main.arg_attrs.push(Attrs::keyed(&self.tensors[position].0));
        }
        found.into_iter().map(|(_, position)| position).collect()
    }
}
