//! Mutations of a StableHLO module, bare or embedded. Only those that verify are written.

use std::sync::Arc;

use super::graphs::{Graphs, NodeAt};
use super::original::{MAIN_FILE, Mutant, Original};
use super::random::Random;
use crate::ir::op_attrs::{Kind, enum_cases};
use crate::ir::{self, Attr, Attrs, Dim, Function, Module, Op, OpKind, Region, TensorType, Type};
use crate::mlir::{self, PrintOptions};
use crate::tensor::{DType, Tensor};
use crate::tf::proto::attr_value::Value;

/// Where a module is stored.
pub enum Home {
    TextFile,
    BytecodeFile,
    Node(NodeAt),
}

impl Home {
    pub fn write(&self, original: &Original, module: &Module, change: String) -> Option<Mutant> {
        let mut data = Vec::new();
        match self {
            Self::TextFile => mlir::print(module, &PrintOptions::default(), &mut data).ok()?,
            _ => mlir::write_bytecode(module, None, false, &mut data).ok()?,
        }
        let Self::Node(at) = self else { return Some(Mutant::of_file(MAIN_FILE, data, change)) };
        original.graphs.as_ref()?.with_node(*at, |node| {
            node.attr.get_mut("module")?.value = Some(Value::S(data.into()));
            Some(change)
        })
    }
}

pub fn embedded_in(graphs: &Graphs) -> Vec<(Home, Module)> {
    let calls = graphs.nodes().filter(|(_, node)| node.op == "XlaCallModule");
    let modules = calls.filter_map(|(at, node)| match node.attr.get("module")?.value.as_ref()? {
        Value::S(data) => Some((Home::Node(at), mlir::read(data).ok()?)),
        _ => None,
    });
    modules.collect()
}

fn of_module(
    original: &Original,
    random: &mut Random,
    edit: impl FnOnce(&mut Module, &mut Random) -> Option<String>,
) -> Option<Mutant> {
    let (home, module) = random.pick(&original.modules)?;
    let mut module = module.clone();
    let change = edit(&mut module, random)?;
    ir::verify::module(&module).ok()?;
    home.write(original, &module, change)
}

fn of_function(
    original: &Original,
    random: &mut Random,
    edit: impl FnOnce(&mut Function, &mut Random) -> Option<String>,
) -> Option<Mutant> {
    of_module(original, random, |module, random| {
        let may_be_private = random.one_in(2);
        let function = random.pick(module.functions.iter_mut().filter(|own| may_be_private || own.is_public()))?;
        Some(format!("@{}: {}", function.name.clone(), edit(function, random)?))
    })
}

/// The region itself, or one at any depth inside it.
fn any_region<'r>(region: &'r mut Region, random: &mut Random) -> Option<&'r mut Region> {
    if region.ops.iter().all(|op| op.regions.is_empty()) || random.one_in(2) {
        return Some(region);
    }
    any_region(random.pick(region.ops.iter_mut().flat_map(|op| &mut op.regions))?, random)
}

fn of_op(
    original: &Original,
    random: &mut Random,
    suits: fn(&Op) -> bool,
    edit: impl FnOnce(&mut Op, &mut Random) -> Option<String>,
) -> Option<Mutant> {
    of_function(original, random, |function, random| {
        let ops = any_region(&mut function.body, random)?.ops.iter_mut().enumerate();
        let (position, op) = random.pick(ops.filter(|(_, op)| suits(op)))?;
        Some(format!("op {position} of its region, {} {}", op.name().to_owned(), edit(op, random)?))
    })
}

fn change_attr(attr: &mut Attr, random: &mut Random) -> Option<String> {
    let old = format!("{attr:?}");
    match attr {
        Attr::Dense(elements) => return random.change_tensor(&mut elements.data),
        Attr::Dict(members) | Attr::Record(_, members) => return change_attrs(members, random),
        Attr::Array(items) if random.one_in(3) => return random.rearrange(items),
        Attr::Array(items) => return change_attr(random.pick(items)?, random),
        Attr::Ints(values) if random.one_in(2) => return random.rearrange(values),
        Attr::Ints(values) => {
            let value = random.pick(values)?;
            *value = random.near_int(*value)?;
        }
        Attr::Bools(flags) => *random.pick(flags)? ^= true,
        Attr::Bool(flag) => *flag ^= true,
        Attr::Int(value, _) => *value = random.near_int(*value)?,
        Attr::Float(bits, _) => *bits = random.near_float(f64::from_bits(*bits))?.to_bits(),
        Attr::Str(text) => *text = random.near_text(text)?.into(),
        Attr::Symbol(name) => *name = str::from_utf8(&random.near_text(name.as_bytes())?).ok()?.into(),
        Attr::Enum(name, case) => *case = random.pick(enum_cases(name).iter().filter(|case| !case.is_empty()))?,
        Attr::Unit | Attr::Type(_) | Attr::Opaque(_) => return None,
    }
    Some(format!("{old:.200} → {:.200}", format!("{attr:?}")))
}

fn change_attrs(attrs: &mut Attrs, random: &mut Random) -> Option<String> {
    let name = random.pick(attrs.iter())?.0.to_owned();
    let mut attr = attrs.remove(&name)?;
    if random.one_in(8) {
        return Some(format!("loses {name}"));
    }
    let change = format!("{name}: {}", change_attr(&mut attr, random)?);
    attrs.set(name, attr);
    Some(change)
}

pub fn op_kind(original: &Original, random: &mut Random) -> Option<Mutant> {
    let replace = |op: &mut Op, random: &mut Random| {
        let form = |kind: OpKind| (kind.spec().operands, kind.spec().results, kind.spec().elementwise.is_some());
        let others = OpKind::ALL.iter().filter(|&&kind| kind != op.kind && OpKind::named(kind.name()).is_some());
        op.kind = *random.pick(others.filter(|&&kind| form(kind) == form(op.kind)))?;
        Some(format!("→ {}", op.name()))
    };
    of_op(original, random, |op| !op.operands.is_empty() && op.foreign_name.is_none(), replace)
}

pub fn attribute(original: &Original, random: &mut Random) -> Option<Mutant> {
    let change = |op: &mut Op, random: &mut Random| {
        let declared = random.pick(op.kind.spec().attrs)?;
        if op.attrs.get(declared.name).is_some() {
            return change_attrs(&mut op.attrs, random);
        }
        let value = match declared.kind {
            Kind::Bool | Kind::Unit => Attr::Bool(true),
            Kind::Int(dtype) => Attr::Int(1, dtype),
            Kind::Ints => Attr::Ints(vec![2; 1 + random.below(4)?]),
            Kind::Bools => Attr::Bools(vec![true; 1 + random.below(4)?]),
            Kind::Enum(name) => Attr::Enum(name, random.pick(enum_cases(name).iter().skip(1))?),
            _ => return None,
        };
        op.attrs.set(declared.name, value.clone());
        Some(format!("gains {}: {value:?}", declared.name))
    };
    of_op(original, random, |op| op.kind != OpKind::Constant && !op.kind.spec().attrs.is_empty(), change)
}

pub fn constant(original: &Original, random: &mut Random) -> Option<Mutant> {
    of_op(original, random, |op| op.kind == OpKind::Constant, |op, random| change_attrs(&mut op.attrs, random))
}

/// Swaps two operands of an op or of a terminator, or replaces one by an earlier value of its type.
pub fn operand(original: &Original, random: &mut Random) -> Option<Mutant> {
    of_function(original, random, |Function { body, types, .. }, random| {
        let Region { args, ops, results } = any_region(body, random)?;
        let position = random.below(ops.len() + 1)?;
        let (earlier, later) = ops.split_at_mut(position);
        let user = format!("op {position} of its region, {}", later.first().map_or("return", Op::name));
        let operands = later.first_mut().map_or(results, |op| &mut op.operands);
        if random.one_in(2) {
            return Some(format!("{user} operands {}", random.swap(operands)?));
        }
        let (index, operand) = random.pick(operands.iter_mut().enumerate())?;
        let defined = args.iter().chain(earlier.iter().flat_map(|op| &op.results));
        *operand =
            *random.pick(defined.filter(|new| *new != operand && types[new.index()] == types[operand.index()]))?;
        Some(format!("{user} operand {index} → {operand:?}"))
    })
}

pub fn region(original: &Original, random: &mut Random) -> Option<Mutant> {
    let change = |op: &mut Op, random: &mut Random| match random.below(3)? {
        0 => Some(format!("regions {}", random.swap(&mut op.regions)?)),
        1 => Some(format!(
            "region's results {}",
            random.pick(&mut op.regions).and_then(|own| random.swap(&mut own.results))?
        )),
        _ => Some(format!(
            "region's arguments {}",
            random.pick(&mut op.regions).and_then(|own| random.swap(&mut own.args))?
        )),
    };
    of_op(original, random, |op| !op.regions.is_empty(), change)
}

/// Swaps two arguments or two results. Their attributes, which may hold their keys, go along or stay.
pub fn order(original: &Original, random: &mut Random) -> Option<Mutant> {
    of_function(original, random, |function, random| {
        let Function { body, result_types, arg_attrs, result_attrs, .. } = function;
        let is_of_results = random.one_in(2);
        let (what, values, attrs) = match is_of_results {
            true => ("results", &mut body.results, result_attrs),
            false => ("arguments", &mut body.args, arg_attrs),
        };
        let (first, second) = random.two_below(values.len())?;
        values.swap(first, second);
        if is_of_results {
            result_types.swap(first, second);
        }
        if attrs.is_empty() || random.one_in(2) {
            return Some(format!("{what} {first} and {second} swapped"));
        }
        attrs.swap(first, second);
        Some(format!("{what} {first} and {second} swapped, with their attributes"))
    })
}

/// Changes an attribute of the module, of a function, of an argument or of a result.
pub fn metadata(original: &Original, random: &mut Random) -> Option<Mutant> {
    of_module(original, random, |module, random| {
        let mut all = vec![("the module".to_owned(), &mut module.attrs)];
        for Function { name, attrs, arg_attrs, result_attrs, .. } in &mut module.functions {
            all.push((format!("@{name}"), attrs));
            all.extend(arg_attrs.iter_mut().zip(0..).map(|(attrs, at)| (format!("@{name} argument {at}"), attrs)));
            all.extend(result_attrs.iter_mut().zip(0..).map(|(attrs, at)| (format!("@{name} result {at}"), attrs)));
        }
        let (place, attrs) = random.pick(all.into_iter().filter(|(_, attrs)| !attrs.is_empty()))?;
        Some(format!("{place} {}", change_attrs(attrs, random)?))
    })
}

/// Changes the type of one value, or that type wherever it stands.
fn of_type(
    original: &Original,
    random: &mut Random,
    edit: impl FnOnce(&mut TensorType, &mut Random) -> Option<()>,
) -> Option<Mutant> {
    fn retype_constants(region: &mut Region, old: &TensorType, new: &TensorType) {
        for op in &mut region.ops {
            op.regions.iter_mut().for_each(|inner| retype_constants(inner, old, new));
            for attr in op.attrs.values_mut() {
                if let Attr::Dense(elements) = attr
                    && elements.ty == *old
                    && (old.shape == new.shape || (old.rank() > 0 && elements.data.shape().is_empty()))
                {
                    elements.ty = new.clone();
                    elements.data = Tensor::from_floats(new.dtype, elements.data.shape(), &elements.data.to_floats());
                }
            }
        }
    }
    of_function(original, random, |function, random| {
        let value = random.below(function.types.len())?;
        let old = function.types[value].as_tensor()?.clone();
        let mut new = old.clone();
        edit(&mut new, random)?;
        function.types[value] = new.clone().into();
        if random.one_in(2) {
            return Some(format!("value {value}: {old} → {new}"));
        }
        let types = function.types.iter_mut().chain(&mut function.result_types);
        types.filter(|ty| ty.as_tensor() == Some(&old)).for_each(|ty| *ty = Type::Tensor(new.clone()));
        if new.is_static() {
            retype_constants(&mut function.body, &old, &new);
        }
        Some(format!("every {old} → {new}"))
    })
}

pub fn tensor_type(original: &Original, random: &mut Random) -> Option<Mutant> {
    of_type(original, random, |ty, random| {
        if random.one_in(3) {
            let size = random.pick(&mut ty.shape)?;
            let near = size.as_static().and_then(|size| random.near_int(size)).filter(|&size| size >= 0);
            *size = near.map_or(Dim::Unknown, Dim::Static);
        } else if ty.quantization.is_none() && !ty.dtype.is_complex() {
            ty.dtype = random.pick([DType::BF16, DType::F16, DType::F64, DType::I8, DType::U32, DType::I64])?;
        } else {
            return None;
        }
        Some(())
    })
}

pub fn quantization(original: &Original, random: &mut Random) -> Option<Mutant> {
    of_type(original, random, |ty, random| {
        let quantization = Arc::make_mut(ty.quantization.as_mut()?);
        match random.below(3)? {
            0 => *random.pick(&mut quantization.scales)? *= 2.0,
            1 => *random.pick(&mut quantization.zero_points)? -= 1,
            _ => quantization.storage_max /= 2,
        }
        Some(())
    })
}
