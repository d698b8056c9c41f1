//! The attributes that the text leaves out, since the types of an op's operands and results imply them.

use super::attrs::{self, NodeAttrs};
use super::types::ValueType;
use crate::error::Result;
use crate::text::plural;
use crate::tf::DataType;
use crate::tf::proto::attr_value::Value;
use crate::tf::proto::{ArgDef, AttrList, OpDef};

/// The operands or the results of an op.
struct Side<'a> {
    noun: &'static str,
    args: &'a [ArgDef],
    types: &'a [ValueType],
    /// The present and the older name of the attribute that says how many values each of `args` stands for.
    segments: [&'static str; 2],
}

/// Adds `T`, `N` and their like to `attrs`, and checks the types against the op's definition.
pub fn add(def: &OpDef, operands: &[ValueType], results: &[ValueType], attrs: &mut NodeAttrs) -> Result<()> {
    let mut derived = NodeAttrs::new();
    let segments = ["operandSegmentSizes", "operand_segment_sizes"];
    Side { noun: "operand", args: &def.input_arg, types: operands, segments }.derive(attrs, &mut derived)?;
    attrs.extend(derived.clone());
    let segments = ["resultSegmentSizes", "result_segment_sizes"];
    Side { noun: "result", args: &def.output_arg, types: results, segments }.derive(attrs, &mut derived)?;
    attrs.extend(derived);
    add_from_results(&def.name, results, attrs);
    Ok(())
}

/// What some ops say only by the shapes of their results, or by what those hold.
fn add_from_results(op: &str, results: &[ValueType], attrs: &mut NodeAttrs) {
    let mut imply = |name: &str, value| _ = attrs.entry(name.to_owned()).or_insert(value);
    let [first, ..] = results else { return };
    match (op, &first.contents) {
        ("VarHandleOp", Some(variable)) => {
            imply("dtype", Value::Type(variable.data_type.number()));
            imply("shape", Value::Shape(variable.shape_proto()));
        }
        ("TensorListReserve" | "EmptyTensorList", Some(element)) => {
            imply("element_dtype", Value::Type(element.data_type.number()))
        }
        ("Placeholder" | "PlaceholderWithDefault", _) => imply("shape", Value::Shape(first.shape_proto())),
        ("OptionalGetValue", _) => imply("output_shapes", attrs::shapes(results)),
        _ => {}
    }
}

/// The attribute that gives the length of an argument which is a list.
fn length_attr(arg: &ArgDef) -> Option<&str> {
    [&arg.type_list_attr, &arg.number_attr].into_iter().map(String::as_str).find(|name| !name.is_empty())
}

impl Side<'_> {
    fn derive(&self, written: &mut NodeAttrs, derived: &mut NodeAttrs) -> Result<()> {
        let lengths = match self.segments.iter().find_map(|name| written.remove(*name)) {
            Some(sizes) => self.segment_lengths(sizes)?,
            None => self.implied_lengths(written)?,
        };
        let mut rest = self.types;
        for (arg, length) in self.args.iter().zip(lengths) {
            let own = rest.split_off(..length).ok_or_else(|| self.miscounted())?;
            self.derive_from(arg, own, derived)?;
        }
        if rest.is_empty() { Ok(()) } else { Err(self.miscounted()) }
    }

    fn derive_from(&self, arg: &ArgDef, types: &[ValueType], derived: &mut NodeAttrs) -> Result<()> {
        let place = || format!("the {} `{}`", self.noun, arg.name);
        let mut settle = |name: &str, value: Value| match derived.get(name) {
            Some(earlier) if *earlier != value => Err(match (earlier, value) {
                (Value::Type(wanted), Value::Type(own)) => {
                    let [own, wanted] = [own, *wanted].map(DataType::new);
                    error!(Invalid, "{} is {own}, but `{name}` is already {wanted}", place())
                }
                _ => error!(Invalid, "{} does not agree with the others on `{name}`", place()),
            }),
            _ => Ok(_ = derived.insert(name.to_owned(), value)),
        };
        if !arg.type_list_attr.is_empty() {
            let r#type = types.iter().map(|ty| ty.data_type.number()).collect();
            return settle(&arg.type_list_attr, Value::List(AttrList { r#type, ..Default::default() }.into()));
        }
        if !arg.number_attr.is_empty() {
            settle(&arg.number_attr, Value::I(types.len() as i64))?;
        }
        for ValueType { data_type, .. } in types {
            if arg.type_attr.is_empty() {
                let fixed = DataType::new(arg.r#type);
                ensure!(*data_type == fixed, "{} is {data_type}, and must be {fixed}", place());
            } else {
                settle(&arg.type_attr, Value::Type(data_type.number()))?;
            }
        }
        Ok(())
    }

    fn miscounted(&self) -> crate::Error {
        let name =
            |arg: &ArgDef| if length_attr(arg).is_some() { format!("{}...", arg.name) } else { arg.name.clone() };
        let names = self.args.iter().map(name).collect::<Vec<_>>().join(", ");
        error!(Invalid, "it has {}, where its definition has ({names})", plural(self.types.len(), self.noun))
    }

    fn segment_lengths(&self, sizes: Value) -> Result<Vec<usize>> {
        let sizes = match sizes {
            Value::List(list) => list.i,
            Value::Tensor(dense) => {
                let elements = crate::tf::constant_elements(&dense)?;
                if elements.count() == self.args.len() { elements.expand()?.to_ints() } else { vec![] }
            }
            _ => vec![],
        };
        let fits = |(arg, &size): (&ArgDef, &i64)| size == 1 || (size >= 0 && length_attr(arg).is_some());
        let all_fit = sizes.len() == self.args.len() && self.args.iter().zip(&sizes).all(fits);
        ensure!(all_fit, "`{}` does not fit its definition", self.segments[0]);
        Ok(sizes.into_iter().map(|size| size as usize).collect())
    }

    /// Lists whose length is one attribute share what the other arguments leave over.
    fn implied_lengths(&self, written: &NodeAttrs) -> Result<Vec<usize>> {
        let first = self.args.iter().find_map(length_attr);
        let has_one_length = self.args.iter().filter_map(length_attr).all(|name| Some(name) == first);
        let stated = |arg: &ArgDef| match length_attr(arg).map(|name| written.get(name)) {
            None => Some(1),
            Some(_) if has_one_length => None,
            Some(Some(Value::I(length))) => usize::try_from(*length).ok(),
            Some(Some(Value::List(types))) => Some(types.r#type.len()),
            Some(_) => None,
        };
        let taken = self.args.iter().filter_map(stated).fold(0, usize::saturating_add);
        let spare = self.types.len().saturating_sub(taken);
        let open: Vec<&str> = self.args.iter().filter(|arg| stated(arg).is_none()).filter_map(length_attr).collect();
        if spare > 0 && open.iter().any(|name| *name != open[0]) {
            bail!(Invalid, "it has several lists of {}s, and no `{}`", self.noun, self.segments[0]);
        }
        Ok(self.args.iter().map(|arg| stated(arg).unwrap_or_else(|| spare / open.len())).collect())
    }
}
