//! Between the IR's flat attributes and the records that StableHLO's text groups them in.

use std::sync::Arc;

use super::dot_configs;
use crate::error::Result;
use crate::ir::op_attrs::{AttrSpec, Kind};
use crate::ir::{Attr, Attrs, Commas, Function, Op, OpKind, Type};

/// The longest list of dimensions or flags that a dense tensor may stand for.
const LONGEST_LIST: usize = 4096;

pub const DOT: &str = "stablehlo.dot";
pub const ALGORITHM: &str = "stablehlo.dot_algorithm";
pub const CONV: &str = "stablehlo.conv";
pub const ACCURACY: &str = "stablehlo.result_accuracy";
pub const ALIAS: &str = "stablehlo.output_operand_alias";
pub const SUB_AXIS: &str = "stablehlo.sub_axis_info";
pub const AXIS_REF: &str = "stablehlo.axis_ref";
pub const MESH_AXES: &str = "stablehlo.replica_group_mesh_axes";
pub const MESH_AXIS: &str = "stablehlo.mesh_axis";
pub const MESH: &str = "stablehlo.mesh";
pub const BLOCK_SCALING: &str = "stablehlo.block_scaling_config";
pub const TENSOR_BLOCK_SCALING: &str = "stablehlo.tensor_block_scaling_config";
pub const SPARSITY: &str = "stablehlo.sparsity_config";
pub const TENSOR_SPARSITY: &str = "stablehlo.tensor_sparsity_config";
const CHANNEL: &str = "stablehlo.channel_handle";
const GATHER: &str = "stablehlo.gather";
const SCATTER: &str = "stablehlo.scatter";
const RAGGED_DOT: &str = "chlo.ragged_dot";

/// Each record's fields, in the order in which text gives them.
const RECORDS: &[(&str, &str)] = &[
    (DOT, "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions rhs_contracting_dimensions"),
    (
        ALGORITHM,
        "lhs_precision_type rhs_precision_type accumulation_type lhs_component_count rhs_component_count \
         num_primitive_operations allow_imprecise_accumulation",
    ),
    (
        CONV,
        "input_batch_dimension input_feature_dimension input_spatial_dimensions kernel_input_feature_dimension \
         kernel_output_feature_dimension kernel_spatial_dimensions output_batch_dimension output_feature_dimension \
         output_spatial_dimensions",
    ),
    (
        GATHER,
        "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map \
         index_vector_dim",
    ),
    (
        SCATTER,
        "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims \
         scatter_dims_to_operand_dims index_vector_dim",
    ),
    (
        RAGGED_DOT,
        "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions rhs_contracting_dimensions \
         lhs_ragged_dimensions rhs_group_dimensions",
    ),
    (CHANNEL, "handle type"),
    (ACCURACY, "atol rtol ulps mode"),
    (ALIAS, "output_tuple_indices operand_index operand_tuple_indices"),
    (SUB_AXIS, "pre_size size"),
    (AXIS_REF, "name sub_axis_info"),
    (MESH_AXES, "mesh axes"),
    (MESH_AXIS, "name size"),
    (MESH, "axes device_ids"),
    (BLOCK_SCALING, "lhs rhs"),
    (TENSOR_BLOCK_SCALING, "scale_idx zero_idx strides steps block_sizes"),
    (SPARSITY, "lhs rhs"),
    (TENSOR_SPARSITY, "num_non_zero block_size dimension stride idx"),
];

/// A convolution's input, kernel and output: the letter and field of two dimensions, and the spatial field.
pub const CONV_LAYOUTS: [([(&str, &str); 2], &str); 3] = [
    ([("b", "input_batch_dimension"), ("f", "input_feature_dimension")], "input_spatial_dimensions"),
    ([("i", "kernel_input_feature_dimension"), ("o", "kernel_output_feature_dimension")], "kernel_spatial_dimensions"),
    ([("b", "output_batch_dimension"), ("f", "output_feature_dimension")], "output_spatial_dimensions"),
];

/// The keywords in a convolution's `window = {..}`, and their attributes.
pub const CONV_WINDOW: [(&str, &str); 5] = [
    ("stride", "window_strides"),
    ("pad", "padding"),
    ("lhs_dilate", "lhs_dilation"),
    ("rhs_dilate", "rhs_dilation"),
    ("reverse", "window_reversal"),
];

/// The commutative ops that `reduce .. applies` can name.
pub const REDUCERS: [OpKind; 7] =
    [OpKind::Add, OpKind::Multiply, OpKind::Maximum, OpKind::Minimum, OpKind::And, OpKind::Or, OpKind::Xor];

pub fn record_named(name: &str) -> Option<&'static str> {
    RECORDS.iter().map(|(known, _)| *known).find(|known| *known == name)
}

pub fn fields(record: &str) -> impl Iterator<Item = &'static str> + Clone + use<> {
    RECORDS.iter().find(|(known, _)| *known == record).map_or("", |(_, fields)| fields).split_whitespace()
}

/// Checks that each field of a record holds its kind of value. Any other attribute passes.
pub fn check_record(attr: &Attr) -> Result<()> {
    let Attr::Record(record, members) = attr else { return Ok(()) };
    let is_axis = |axis: &Attr| match axis {
        Attr::Record(found, _) => *found == if *record == MESH { MESH_AXIS } else { AXIS_REF },
        other => matches!(other, Attr::Opaque(_)),
    };
    for (field, value) in members.iter() {
        let is_list = ["dimensions", "dims", "indices", "map"].iter().any(|ending| field.ends_with(ending));
        let suits = match field {
            "atol" | "rtol" => matches!(value, Attr::Float(..)),
            "mode" => matches!(value, Attr::Enum("result_accuracy_mode", _)),
            "name" => matches!(value, Attr::Str(_)),
            "sub_axis_info" => matches!(value, Attr::Record(SUB_AXIS, _)),
            "mesh" => matches!(value, Attr::Symbol(_) | Attr::Record(MESH, _) | Attr::Opaque(_)),
            "axes" => matches!(value, Attr::Array(axes) if axes.iter().all(is_axis)),
            "device_ids" => matches!(value, Attr::Ints(_) | Attr::Dense(_)),
            "lhs" | "rhs" => {
                matches!(value, Attr::Record(side, _) if dot_configs::record_of_side(record) == Some(side))
            }
            "strides" | "steps" | "block_sizes" => matches!(value, Attr::Ints(_)),
            "allow_imprecise_accumulation" => matches!(value, Attr::Bool(_)),
            _ if field.ends_with("_type") => matches!(value, Attr::Type(_)),
            _ if is_list => matches!(value, Attr::Ints(_)),
            _ => matches!(value, Attr::Int(..)),
        };
        ensure!(suits, "the `{field}` of a #{record} is the wrong kind of value");
    }
    Ok(())
}

/// The attributes of an op's text that are records of flat ones.
fn groups(kind: OpKind) -> &'static [(&'static str, &'static str)] {
    match kind {
        OpKind::DotGeneral => &[("dot_dimension_numbers", DOT), ("algorithm", ALGORITHM)],
        OpKind::Convolution | OpKind::DynamicConv => &[("dimension_numbers", CONV)],
        OpKind::Gather | OpKind::DynamicGather => &[("dimension_numbers", GATHER)],
        OpKind::Scatter => &[("scatter_dimension_numbers", SCATTER)],
        OpKind::ChloRaggedDot => &[("ragged_dot_dimension_numbers", RAGGED_DOT)],
        _ if kind.spec().attr("channel_id").is_some() => &[("channel_handle", CHANNEL)],
        _ => &[],
    }
}

/// Whether an attribute of an op's text belongs to the op's definition.
pub fn is_inherent(kind: OpKind, name: &str) -> bool {
    kind.spec().attr(name).is_some() || groups(kind).iter().any(|(group, _)| *group == name)
}

fn flat_name(field: &'static str) -> &'static str {
    match field {
        "handle" => "channel_id",
        "type" => "channel_type",
        _ => field,
    }
}

/// Turns the attributes that text gave into the IR's.
pub fn flatten(op: &mut Op) -> Result<()> {
    let spec = op.kind.spec();
    for &(name, record) in groups(op.kind) {
        let mut members = match op.attrs.remove(name) {
            Some(Attr::Record(found, members)) if found == record => members,
            None if matches!(record, CHANNEL | ALGORITHM) => continue,
            _ => bail!(Invalid, "{} needs `{name}` as a #{record}", op.name()),
        };
        for field in fields(record) {
            let is_int = spec.attr(flat_name(field)).is_some_and(|attr| matches!(attr.kind, Kind::Int(_)));
            if let Some(value) = members.remove(field).or(is_int.then(|| 0i64.into())) {
                op.attrs.set(flat_name(field), value);
            }
        }
    }
    for attr in spec.attrs {
        if let Some(value) = op.attrs.remove(attr.name) {
            op.attrs.set(attr.name, in_ir_form(attr, value));
        }
    }
    Ok(())
}

/// Rewrites the spellings that VHLO and older text use, such as `dense<..>` for a list.
pub fn in_ir_form(spec: &AttrSpec, value: Attr) -> Attr {
    let list = |value: &Attr, is_flag: bool| match value {
        Attr::Dense(list) if list.ty.rank() <= 1 && list.count() <= LONGEST_LIST => {
            let suits = if is_flag { list.ty.dtype.bits() == 1 } else { list.ty.dtype.is_integer() };
            Some(list.expand().ok().filter(|_| suits)?.to_ints())
        }
        Attr::Opaque(text) if spec.name == "operandSegmentSizes" => {
            let sizes = text.strip_prefix("array<i32:")?.strip_suffix('>')?;
            sizes.split(',').map(|size| size.trim().parse().ok()).collect()
        }
        _ => None,
    };
    match (spec.kind, value) {
        (Kind::Ints, value) => list(&value, false).map_or(value, Attr::Ints),
        (Kind::Bools, value) => {
            list(&value, true).map_or(value, |flags| Attr::Bools(flags.iter().map(|&flag| flag != 0).collect()))
        }
        (Kind::Unit, Attr::Unit) => Attr::Bool(true),
        (Kind::Record(record), Attr::Dict(entries)) if dot_configs::is_config(record) => {
            dot_configs::from_dictionary(record, &entries).unwrap_or(Attr::Dict(entries))
        }
        (_, value) => value,
    }
}

/// Gives a number or flag the type that MLIR requires of the attribute.
pub fn in_declared_type(spec: &AttrSpec, value: Attr) -> Attr {
    match (spec.kind, value) {
        (Kind::Int(dtype), Attr::Int(value, _)) => Attr::Int(value, dtype),
        (Kind::Float(dtype), Attr::Float(bits, _)) => Attr::Float(bits, dtype),
        (Kind::Bool | Kind::Unit, Attr::Unit) => Attr::Bool(true),
        (_, value) => value,
    }
}

/// The attributes of an op as text gives them.
pub fn regroup(op: &Op) -> Attrs {
    let mut attrs = op.attrs.clone();
    for spec in op.kind.spec().attrs {
        match attrs.remove(spec.name).map(|value| in_declared_type(spec, value)) {
            Some(Attr::Bool(true)) if spec.kind == Kind::Unit => attrs.set(spec.name, Attr::Unit),
            Some(Attr::Bool(false)) if spec.kind == Kind::Unit => {}
            Some(value) if matches!(spec.name, "api_version" | "result_accuracy") && spec.is_default(&value) => {}
            Some(Attr::Ints(sizes)) if spec.name == "operandSegmentSizes" => {
                attrs.set(spec.name, Attr::Opaque(format!("array<i32: {}>", Commas(&sizes)).into()));
            }
            Some(value) => attrs.set(spec.name, value),
            None => {}
        }
    }
    for &(name, record) in groups(op.kind) {
        let mut members = Attrs::new();
        for field in fields(record) {
            match attrs.remove(flat_name(field)) {
                Some(Attr::Ints(axes)) if axes.is_empty() => {}
                Some(value) => members.set(field, value),
                None if field == "type" && !members.is_empty() => members.set(field, 0i64),
                None => {}
            }
        }
        if !members.is_empty() || !matches!(record, CHANNEL | ALGORITHM) {
            attrs.set(name, Attr::Record(record, members));
        }
    }
    attrs
}

/// `attrs` and more entries. They are sorted first, as adding them in any order would take quadratic time.
pub fn joined(attrs: &Attrs, mut entries: Vec<(String, Attr)>) -> Result<Attrs> {
    entries.extend(attrs.iter().map(|(name, value)| (name.to_owned(), value.clone())));
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        bail!(Invalid, "the attribute {:?} is given twice", pair[0].0);
    }
    Ok(entries.into_iter().fold(Attrs::new(), |attrs, (name, value)| attrs.with(name, value)))
}

/// Fills in a function's name and signature from the attributes of its generic form.
pub fn take_function_attrs(function: &mut Function, mut attrs: Attrs) -> Result<()> {
    let mut text = |name| attrs.remove(name).and_then(|value| value.as_str().map(Arc::<str>::from));
    function.name = text("sym_name").ok_or_else(|| error!(Invalid, "a function has no name"))?;
    function.visibility = text("sym_visibility").filter(|visibility| !visibility.is_empty());
    let name = function.name.clone();
    let visibility = function.visibility.as_deref().unwrap_or("public");
    ensure!(matches!(visibility, "public" | "private" | "nested"), "@{name} has an unknown visibility");
    let Some(Attr::Type(Type::Function(args, results))) = attrs.remove("function_type") else {
        bail!(Invalid, "@{name} has no function type");
    };
    if function.is_declaration {
        function.body.args = args.iter().map(|ty| function.new_value(ty.clone())).collect();
    }
    ensure!(function.arg_types().eq(&args), "the body of @{name} does not take the arguments of its type");
    let mut sets = |key, count: usize| match attrs.remove(key) {
        None => Ok(Vec::new()),
        Some(Attr::Array(sets)) if sets.is_empty() || sets.len() == count => {
            let sets = sets.into_iter().map(|set| if let Attr::Dict(set) = set { Some(set) } else { None });
            sets.collect::<Option<_>>().ok_or_else(|| error!(Invalid, "the {key} of @{name} must be dictionaries"))
        }
        Some(_) => bail!(Invalid, "the {key} of @{name} must be a list of {count} dictionaries"),
    };
    function.arg_attrs = sets("arg_attrs", args.len())?;
    function.result_attrs = sets("res_attrs", results.len())?;
    function.result_types = results;
    function.attrs = attrs;
    Ok(())
}
