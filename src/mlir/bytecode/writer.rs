//! Writes the ops of a module, each in the newest VHLO version that the target has.

use std::io::Write;

use super::encode::Encoder;
use super::pool::{Dialect, Sink};
use super::{has, section, since, vhlo};
use crate::error::{Result, Term};
use crate::ir::op_spec::WEAK_ORDER;
use crate::ir::{Attr, Attrs, Function, Loc, Module, Op, OpKind, Region, Type, Value};
use crate::mlir::Version;
use crate::mlir::groups::in_declared_type;
use crate::tensor::DType;

/// Writes a portable artifact. Without a target, it is for the oldest opset from 1.0.0 on that can hold the module.
pub fn write_bytecode(
    module: &Module,
    target: Option<Version>,
    strip_locations: bool,
    out: &mut dyn Write,
) -> Result<()> {
    let mut version = target.unwrap_or(Version(1, 0, 0));
    if !(Version::OLDEST..=Version::NEWEST).contains(&version) {
        let error = error!(Usage, "StableHLO {version} cannot be written");
        return Err(error.hint(format!("choose a version from {} to {}", Version::OLDEST, Version::NEWEST)));
    }
    loop {
        let encoder = Encoder::new(version);
        let mut writer = Writer { encoder, strip_locations, types: &[], ids: Vec::new(), next_id: 0 };
        let ir = writer.module(module)?;
        match writer.encoder.shortfall {
            None => return Ok(writer.encoder.pool.write(version, &ir, out)?),
            Some((needed, _)) if target.is_none() => version = needed,
            Some((needed, what)) => {
                let error = error!(Unsupported, "{what} needs StableHLO {needed}, and cannot be written for {version}");
                return Err(error.hint(wording!["use ", Term::TargetVersion.set_to(needed.to_string()), " or newer"]));
            }
        }
    }
}

fn splits_eight_bit_floats(dot: &Op) -> bool {
    dot.attrs.get("lhs_precision_type") == Some(&Attr::Type(Type::Scalar(DType::F8E4M3FN)))
        && dot.attrs.int("num_primitive_operations") > Some(1)
}

/// An op whose parts are already encoded.
#[derive(Default)]
struct Encoded<'a> {
    /// The op's own attributes, in the order of its properties.
    fields: Vec<(&'a str, u64)>,
    others: Vec<(&'a str, u64)>,
    results: Vec<u64>,
    operands: Vec<u64>,
    regions: Vec<Sink>,
}

struct Writer<'a> {
    encoder: Encoder,
    strip_locations: bool,
    /// The types and numbers of the current function's values.
    types: &'a [Type],
    ids: Vec<u64>,
    next_id: u64,
}

impl<'a> Writer<'a> {
    fn container(&self) -> u64 {
        self.encoder.target.container()
    }

    fn module(&mut self, module: &'a Module) -> Result<Sink> {
        if let Some(op) = module.globals.first() {
            bail!(Unsupported, "a portable artifact cannot hold {}", op.name());
        }
        let mut body = Sink::default().varint(1).varint(0).flagged(module.functions.len() as u64, false);
        for function in &module.functions {
            body =
                self.function(body, function).map_err(|error| error.context(format_args!("in @{}", function.name)))?;
        }
        let name = module.name.as_ref().map(|name| ("sym_name", self.encoder.builtin_string(name.as_bytes())));
        let others = module.attrs.iter().map(|(name, value)| (name, self.encoder.textual(value))).collect();
        let encoded = Encoded { fields: name.into_iter().collect(), others, regions: vec![body], ..Encoded::default() };
        Ok(self.emit(Sink::default().flagged(1, false), "module", &Loc::Unknown, encoded))
    }

    fn function(&mut self, sink: Sink, function: &'a Function) -> Result<Sink> {
        self.types = &function.types;
        self.ids = vec![0; function.types.len()];
        self.next_id = 0;
        let sets = |sets: &[Attrs]| Attr::Array(sets.iter().cloned().map(Attr::Dict).collect());
        let values = [
            sets(&function.arg_attrs),
            Attr::Type(Type::Function(function.arg_types().cloned().collect(), function.result_types.clone())),
            sets(&function.result_attrs),
            Attr::from(&*function.name),
            Attr::from(function.visibility.as_deref().unwrap_or_default()),
        ];
        let encoded = Encoded {
            fields: self.attrs(vhlo::FUNCTION_FIELDS.into_iter().zip(&values))?,
            others: self.attrs(function.attrs.iter())?,
            regions: vec![if function.is_declaration {
                Sink::default().varint(0)
            } else {
                self.region(&function.body)?
            }],
            ..Encoded::default()
        };
        Ok(self.emit(sink, "func_v1", &function.loc, encoded))
    }

    fn attrs<'n, 'v>(&mut self, attrs: impl Iterator<Item = (&'n str, &'v Attr)>) -> Result<Vec<(&'n str, u64)>> {
        attrs.map(|(name, value)| Ok((name, self.encoder.attr(value)?))).collect()
    }

    fn ids_of(&self, values: &[Value]) -> Vec<u64> {
        values.iter().map(|value| self.ids[value.index()]).collect()
    }

    fn types_of(&self, values: &'a [Value]) -> impl Iterator<Item = &'a Type> + use<'a> {
        let types = self.types;
        values.iter().map(move |value| &types[value.index()])
    }

    fn region(&mut self, region: &'a Region) -> Result<Sink> {
        // A region's own values are numbered before those of the regions inside it.
        let first_id = self.next_id;
        for value in region.args.iter().chain(region.ops.iter().flat_map(|op| &op.results)) {
            self.ids[value.index()] = self.next_id;
            self.next_id += 1;
        }
        let mut sink = Sink::default().varint(1).varint(self.next_id - first_id);
        sink = sink.flagged(region.ops.len() as u64 + 1, !region.args.is_empty());
        if !region.args.is_empty() {
            sink = sink.varint(region.args.len() as u64);
            for ty in self.encoder.types(self.types_of(&region.args))? {
                sink = match self.container() {
                    since::OPTIONAL_ARG_LOCATIONS.. => sink.flagged(ty, false),
                    _ => sink.varint(ty).varint(self.encoder.location(&Loc::Unknown)),
                };
            }
            if self.container() >= since::USE_LISTS {
                sink = sink.bytes(&[0]);
            }
        }
        sink = region.ops.iter().try_fold(sink, |sink, op| self.op(sink, op))?;
        self.next_id = first_id;
        let terminator = Encoded { operands: self.ids_of(&region.results), ..Encoded::default() };
        Ok(self.emit(sink, "return_v1", &Loc::Unknown, terminator))
    }

    fn op(&mut self, sink: Sink, op: &'a Op) -> Result<Sink> {
        let spec = op.kind.spec();
        if !op.kind.is_portable() {
            let error = error!(Unsupported, "a portable artifact cannot hold {}", op.name());
            return Err(error.hint("write the module as text instead"));
        }
        spec.check_form(op).map_err(|error| error.context(op.name()))?;
        self.note_needs(op);
        let version = spec.versions.partition_point(|&opset| Version::from(opset) <= self.encoder.target).max(1);
        let mut fields = Vec::new();
        for field in vhlo::fields(op.kind, version) {
            let given = op.attrs.get(field.name).map(|value| in_declared_type(field, value.clone()));
            let index = match given.unwrap_or_else(|| vhlo::default_value(field, op)) {
                Attr::Int(number, _) if field.name == "api_version" => {
                    self.encoder.vhlo(Sink::code(vhlo::attr_code::API_VERSION).varint(number as u64))
                }
                value => self.encoder.attr(&value)?,
            };
            fields.push((field.name, index));
        }
        let is_other = |name| spec.attr(name).is_none() && fields.iter().all(|(field, _)| *field != name);
        let encoded = Encoded {
            others: self.attrs(op.attrs.iter().filter(|(name, _)| is_other(*name)))?,
            fields,
            results: self.encoder.types(self.types_of(&op.results))?,
            operands: self.ids_of(&op.operands),
            regions: op.regions.iter().map(|region| self.region(region)).collect::<Result<_>>()?,
        };
        Ok(self.emit(sink, &format!("{}_v{version}", op.kind.mnemonic()), &op.loc, encoded))
    }

    /// Tells the encoder of everything about `op` that older opsets lack.
    fn note_needs(&mut self, op: &'a Op) {
        use OpKind as K;
        let spec = op.kind.spec();
        let name = op.name();
        self.encoder.need(spec.versions[0], name);
        for attr in spec.attrs {
            let is_used = op.attrs.get(attr.name).is_some_and(|value| !attr.is_default(value));
            if let Some(&opset) = spec.versions.get(attr.since - 1).filter(|_| is_used) {
                self.encoder.need(opset, format_args!("{name} with {}", attr.name));
            }
        }
        let element = |ty: &'a Type| ty.as_tensor().map(|tensor| (tensor.dtype, &tensor.quantization));
        let mut pairs = self.types_of(&op.operands).zip(self.types_of(&op.results));
        let reduces = [K::AllReduce, K::Reduce, K::ReduceScatter, K::ReduceWindow, K::Scatter, K::SelectAndScatter];
        if reduces.contains(&op.kind) && pairs.any(|(operand, result)| element(operand) != element(result)) {
            self.encoder.need((0, 17), format_args!("{name} into a wider type"));
        }
        match op.kind {
            K::AllGather | K::AllReduce | K::AllToAll | K::CollectiveBroadcast if op.operands.len() > 1 => {
                self.encoder.need(spec.versions[1], format_args!("{name} with several operands"));
            }
            K::Compare if op.compares_weakly() => self.encoder.need(WEAK_ORDER, "a comparison in WEAKORDER"),
            K::DotGeneral if splits_eight_bit_floats(op) => {
                self.encoder.need((1, 21), "an algorithm with several products of 8-bit floats");
            }
            K::Composite if !op.regions.is_empty() => self.encoder.need(spec.versions[1], "a composite with regions"),
            K::CustomCall if self.types_of(&op.operands).any(|ty| matches!(ty, Type::Future(_))) => {
                self.encoder.need((1, 17), "a custom call that takes a future");
            }
            K::CustomCall if op.attrs.int("api_version") == Some(4) || op.attrs.dict("backend_config").is_some() => {
                let target = op.call_target().unwrap_or_default();
                self.encoder.need((1, 3), format_args!("the typed custom call {target:?}"));
            }
            _ => {}
        }
    }

    fn emit(&mut self, sink: Sink, name: &str, loc: &Loc, op: Encoded) -> Sink {
        let Encoded { fields, mut others, results, operands, regions } = op;
        let is_module = name == "module";
        let is_isolated = is_module || name == "func_v1";
        let container = self.container();
        let pool = &mut self.encoder.pool;
        let name = (if is_module { Dialect::Builtin } else { Dialect::Vhlo }, pool.string(name.as_bytes()));
        let name = pool.op_names.intern(name);
        let mut properties = None;
        if container < since::PROPERTIES {
            others.extend(fields);
        } else if is_module {
            // Its name and visibility are both optional.
            let name = fields.first().map(|&(_, name)| name);
            properties =
                Some(pool.properties.intern(Sink::default().flagged(name.unwrap_or(0), name.is_some()).varint(0)));
        } else if !fields.is_empty() {
            let set = fields.iter().fold(Sink::default(), |set, &(_, value)| set.varint(value));
            properties = Some(pool.properties.intern(set));
        }
        let attrs = (!others.is_empty()).then(|| self.encoder.dictionary(others));
        let parts = [
            (has::ATTRS, attrs.is_some()),
            (has::PROPERTIES, properties.is_some()),
            (has::RESULTS, !results.is_empty()),
            (has::OPERANDS, !operands.is_empty()),
            (has::REGIONS, !regions.is_empty()),
        ];
        let mask = parts.iter().filter(|(_, is_present)| *is_present).map(|(bit, _)| bit).sum();
        let loc = self.encoder.location(if self.strip_locations { &Loc::Unknown } else { loc });
        let mut sink =
            attrs.into_iter().chain(properties).fold(sink.varint(name).bytes(&[mask]).varint(loc), Sink::varint);
        sink = [results, operands].iter().filter(|list| !list.is_empty()).fold(sink, |sink, list| sink.list(list));
        if regions.is_empty() {
            return sink;
        }
        regions.iter().fold(sink.flagged(regions.len() as u64, is_isolated), |sink, region| {
            let is_section = is_isolated && container >= since::REGION_SECTIONS;
            if is_section { sink.section(section::IR, region) } else { sink.bytes(&region.0) }
        })
    }
}
