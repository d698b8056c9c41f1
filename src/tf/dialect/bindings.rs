//! What the type variables and placeholders of an op's definition stand for, at one node.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::tensor::{DType, Tensor};
use crate::tf::proto::attr_value::Value;
use crate::tf::proto::{AttrList, TensorProto};
use crate::tf::{DataType, constant};

/// A model's own text has none.
#[derive(Default)]
pub struct Bindings {
    /// The node's attributes, and the types of its inputs under the names that the definition has for them.
    values: Option<BTreeMap<String, Value>>,
    read: RefCell<BTreeSet<String>>,
}

impl Bindings {
    pub fn new(values: BTreeMap<String, Value>) -> Self {
        Self { values: Some(values), read: RefCell::default() }
    }

    pub fn was_read(&self, name: &str) -> bool {
        self.read.borrow().contains(name)
    }

    /// The value of a placeholder. In a model it stays one.
    pub fn attr(&self, name: &str) -> Result<Value> {
        let Some(values) = &self.values else { return Ok(Value::Placeholder(name.to_owned())) };
        self.read.borrow_mut().insert(name.to_owned());
        let missing =
            || error!(Invalid, "the node has no attribute `{name}`").hint("give it a value in `tfinspect.defaults`");
        values.get(name).cloned().ok_or_else(missing)
    }

    /// What `!any.NAME` stands for.
    pub fn data_type(&self, name: &str) -> Result<DataType> {
        ensure!(self.values.is_some(), "!any.{name} stands for a type only in an op library");
        match self.attr(name) {
            Ok(Value::Type(number)) => Ok(DataType::new(number)),
            _ => bail!(Invalid, "!any.{name} is the type of no argument, and the node has no such type attribute"),
        }
    }
}

/// An attribute as a constant of this type: a list is a vector, and so is a shape.
pub fn as_tensor(value: Value, data_type: DataType) -> Result<TensorProto> {
    let dtype = data_type.element_type().ok_or_else(|| error!(Invalid, "no attribute is a {data_type} constant"))?;
    let mut items = AttrList::default();
    let is_scalar = !matches!(value, Value::List(_) | Value::Shape(_));
    match value {
        Value::Tensor(tensor) => return Ok(*tensor),
        Value::I(number) => items.i.push(number),
        Value::F(number) => items.f.push(number),
        Value::B(flag) => items.b.push(flag),
        Value::S(bytes) => items.s.push(bytes),
        Value::List(list) => items = *list,
        Value::Shape(shape) if !shape.unknown_rank => items.i = shape.dim.iter().map(|dim| dim.size).collect(),
        _ => bail!(Invalid, "it is no number, string, list or tensor"),
    }
    let vector = as_vector(items, dtype)?;
    Ok(constant::to_proto(&if is_scalar { vector.reshaped([])? } else { vector }, data_type))
}

fn as_vector(items: AttrList, dtype: DType) -> Result<Tensor> {
    let AttrList { s, i, f, b, r#type, shape, tensor, func } = items;
    let count = s.len() + i.len() + f.len() + b.len() + r#type.len() + shape.len() + tensor.len() + func.len();
    let integers: Vec<i64> = i.into_iter().chain(b.into_iter().map(i64::from)).collect();
    if dtype == DType::String && s.len() == count {
        return Tensor::from_strings([count], s);
    }
    if dtype.is_float() && (f.len() == count || integers.len() == count) {
        let numbers: Vec<f64> = f.into_iter().map(f64::from).chain(integers.iter().map(|&i| i as f64)).collect();
        return Ok(Tensor::from_floats(dtype, [count], &numbers));
    }
    ensure!((dtype.is_integer() || dtype == DType::Bool) && integers.len() == count, "its value is no {dtype}");
    let vector = Tensor::from_ints(dtype, [count], &integers);
    let keeps_values = vector.to_ints() == integers && (dtype.is_signed() || integers.iter().all(|&i| i >= 0));
    ensure!(keeps_values, "its value is outside the range of {dtype}");
    Ok(vector)
}
