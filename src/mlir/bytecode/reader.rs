//! Reads the ops of an artifact, upgrading each to its newest version.

use super::container::{Container, OpName};
use super::cursor::Cursor;
use super::decode::{Decoder, as_symbol, undecoded};
use super::{has, sdy, since, vhlo};
use crate::error::Result;
use crate::ir::op_attrs::{Absent, Kind};
use crate::ir::{Attr, Attrs, Function, Module, Op, OpKind, Region, Type, Value};
use crate::mlir::groups::{in_ir_form, joined, take_function_attrs};
use crate::mlir::scopes::Scopes;

/// What an op's name means to the reader.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Module,
    Function,
    Return,
    /// Joins VHLO types to builtin ones in a mixed artifact.
    Cast,
    /// An op of the table, and its VHLO version.
    Versioned(OpKind, usize),
    Foreign,
}

fn role(op: &OpName) -> Result<Role> {
    Ok(match (op.dialect, op.name) {
        ("builtin", "module") => Role::Module,
        ("builtin", "unrealized_conversion_cast") => Role::Cast,
        ("vhlo", "func_v1") => Role::Function,
        ("vhlo", "return_v1") | ("sdy" | "stablehlo" | "func", "return") => Role::Return,
        // Shardy has a constant of its own only so that it is not folded.
        ("sdy", "constant") => Role::Versioned(OpKind::Constant, 1),
        // A mixed artifact keeps CHLO's ops as they are. Their attributes would be in CHLO's own encoding.
        ("chlo", name) => {
            let kind = OpKind::named(&format!("chlo.{name}")).filter(|kind| kind.spec().attrs.is_empty());
            kind.map_or(Role::Foreign, |kind| Role::Versioned(kind, 1))
        }
        ("vhlo", name) => {
            let versioned = name.rsplit_once("_v").and_then(|(mnemonic, version)| {
                let dialect = if mnemonic == "call" { "func" } else { "stablehlo" };
                let kind = OpKind::named(&format!("{dialect}.{mnemonic}"))?;
                let version = version.parse().ok()?;
                (1..=kind.spec().versions.len()).contains(&version).then_some(Role::Versioned(kind, version))
            });
            versioned.ok_or_else(|| error!(Unsupported, "the op {:?} is not known", format!("vhlo.{name}")))?
        }
        _ => Role::Foreign,
    })
}

struct Reader<'a> {
    decoder: Decoder<'a>,
    roles: Vec<Role>,
    module: Module,
    scopes: Scopes,
    /// The types of the current function's values.
    types: Vec<Type>,
    /// The values that operands may name: each open region has a stretch, filled as it is read.
    slots: Vec<Option<Value>>,
    next_slot: usize,
    /// Where the innermost region that is isolated from above starts among the slots.
    first_slot: usize,
    is_in_function: bool,
}

pub fn module(container: Container) -> Result<Module> {
    let mut reader = Reader {
        decoder: Decoder::new(&container),
        roles: container.op_names.iter().map(role).collect::<Result<_>>()?,
        module: Module::default(),
        scopes: Scopes::default(),
        types: Vec::new(),
        slots: Vec::new(),
        next_slot: 0,
        first_slot: 0,
        is_in_function: false,
    };
    let mut ir = container.ir;
    let top = reader.block(&mut ir).map_err(|error| ir.locate(error))?;
    reader.module.globals.extend(top.ops);
    let is_free = |op: &Op| op.kind == OpKind::Foreign && op.operands.is_empty() && op.regions.is_empty();
    ensure!(reader.module.globals.iter().all(is_free), "an op that computes is outside every function");
    reader.scopes.qualify(&mut reader.module.functions);
    Ok(reader.module)
}

impl Reader<'_> {
    fn version(&self) -> u64 {
        self.decoder.container.version
    }

    fn define(&mut self, value: Value) -> Result<Value> {
        ensure!(self.is_in_function, "a value is defined outside every function");
        let slot = self.slots.get_mut(self.next_slot);
        *slot.ok_or_else(|| error!(Invalid, "a region defines more values than it declares"))? = Some(value);
        self.next_slot += 1;
        Ok(value)
    }

    fn new_value(&mut self, ty: Type) -> Result<Value> {
        self.types.push(ty);
        self.define(Value(self.types.len() as u32 - 1))
    }

    /// `None` for a region without blocks.
    fn region(&mut self, c: &mut Cursor) -> Result<Option<Region>> {
        match c.varint()? {
            0 => return Ok(None),
            1 => {}
            blocks => bail!(Unsupported, "a region with {blocks} blocks is not StableHLO"),
        }
        let count = c.varint().and_then(|count| c.plausible(count))?;
        self.decoder.budget.spend(count)?;
        self.decoder.budget.descend()?;
        let start = self.slots.len();
        let outer_next = std::mem::replace(&mut self.next_slot, start);
        self.slots.resize(start + count, None);
        let region = self.block(c).map_err(|error| c.locate(error))?;
        self.slots.truncate(start);
        self.next_slot = outer_next;
        self.decoder.budget.ascend();
        Ok(Some(region))
    }

    fn block(&mut self, c: &mut Cursor) -> Result<Region> {
        let (op_count, has_args) = c.flagged()?;
        let mut region = Region::default();
        if has_args {
            region.args = c.list(|c| {
                let is_flagged = self.version() >= since::OPTIONAL_ARG_LOCATIONS;
                let (index, has_location) = if is_flagged { c.flagged()? } else { (c.varint()?, true) };
                if has_location {
                    c.varint()?;
                }
                self.decoder.type_at(c, index).and_then(|ty| self.new_value(ty))
            })?;
            if self.version() >= since::USE_LISTS && c.byte()? != 0 {
                skip_use_lists(c, region.args.len())?;
            }
        }
        let mut has_returned = false;
        for _ in 0..c.plausible(op_count)? {
            ensure!(!has_returned, "an op follows a return");
            match self.op(c)? {
                Some((Role::Return, op)) => (region.results, has_returned) = (op.operands, true),
                Some((_, op)) => region.ops.push(op),
                None => {}
            }
        }
        ensure!(has_returned || !self.is_in_function, "a region does not end with a return");
        Ok(region)
    }

    /// `None` for what leaves no op in its region: modules, functions and casts that change nothing.
    fn op(&mut self, c: &mut Cursor) -> Result<Option<(Role, Op)>> {
        let container = self.decoder.container;
        let index = c.varint()?;
        let name = c.pick(&container.op_names, index, "op name")?;
        let role = self.roles[index as usize];
        let mask = c.byte()?;
        let mut op = Op::new(OpKind::Foreign, [], Attrs::new());
        op.loc = self.decoder.location(c)?;
        if mask & has::ATTRS != 0 {
            let Attr::Dict(attrs) = self.decoder.attr(c)? else {
                bail!(Invalid, "an op's attributes are no dictionary")
            };
            op.attrs = attrs;
        }
        if mask & has::PROPERTIES != 0 {
            self.properties(*c.lookup(&container.properties, "property set")?, name, role, &mut op.attrs)?;
        }
        let result_types = if mask & has::RESULTS != 0 { self.decoder.types(c)? } else { Vec::new() };
        if mask & has::OPERANDS != 0 {
            let undefined = || error!(Invalid, "an operand is used before it is defined");
            op.operands = c.list(|c| c.lookup(&self.slots[self.first_slot..], "value")?.ok_or_else(undefined))?;
        }
        ensure!(mask & has::SUCCESSORS == 0, "an op that branches to blocks is not StableHLO");
        if mask & has::USE_LISTS != 0 {
            skip_use_lists(c, result_types.len())?;
        }
        let operand_types = op.operands.iter().map(|operand| &self.types[operand.index()]);
        if role == Role::Cast && mask & has::REGIONS == 0 && operand_types.eq(&result_types) {
            return op.operands.iter().try_for_each(|&operand| self.define(operand).map(drop)).map(|()| None);
        }
        op.results = result_types.into_iter().map(|ty| self.new_value(ty)).collect::<Result<_>>()?;
        if matches!(role, Role::Module | Role::Function) {
            ensure!(!self.is_in_function, "a function holds a module or another function");
            self.is_in_function = role == Role::Function;
        }
        if role == Role::Module {
            self.scopes.enter_module();
        }
        let regions = if mask & has::REGIONS != 0 { self.regions(c)? } else { Vec::new() };
        match role {
            Role::Module | Role::Function => return self.declare(role, op, regions).map(|()| None),
            Role::Versioned(kind, version) => self.upgrade(&mut op, kind, version)?,
            _ => op.foreign_name = Some(format!("{}.{}", name.dialect, name.name).into()),
        }
        op.regions = regions.into_iter().collect::<Option<_>>().ok_or_else(|| error!(Invalid, "a region is empty"))?;
        Ok(Some((role, op)))
    }

    fn regions(&mut self, c: &mut Cursor) -> Result<Vec<Option<Region>>> {
        let (count, is_isolated) = c.flagged()?;
        let outer_first = self.first_slot;
        let mut section;
        let mut c = c;
        if is_isolated {
            self.first_slot = self.slots.len();
            if self.version() >= since::REGION_SECTIONS {
                section = c.section()?.1;
                c = &mut section;
            }
        }
        let regions = (0..c.plausible(count)?).map(|_| self.region(c)).collect();
        self.first_slot = outer_first;
        regions
    }

    fn declare(&mut self, role: Role, mut op: Op, regions: Vec<Option<Region>>) -> Result<()> {
        let Ok([body]) = <[_; 1]>::try_from(regions) else { bail!(Invalid, "a module or function needs one region") };
        for key in ["sym_name", "sym_visibility"] {
            op.attrs.get(key).map_or(Ok(()), |name| self.decoder.spend_on_names(name))?;
        }
        if role == Role::Module {
            self.module.name = op.attrs.remove("sym_name").and_then(|name| name.as_str().map(Into::into));
            self.module.attrs = op.attrs;
            self.scopes.leave_module(self.module.name.clone());
            self.module.globals.extend(body.unwrap_or_default().ops);
            return Ok(());
        }
        let is_declaration = body.is_none();
        let types = std::mem::take(&mut self.types);
        let body = body.unwrap_or_default();
        let mut function = Function { types, body, is_declaration, loc: op.loc, ..Function::default() };
        take_function_attrs(&mut function, op.attrs)?;
        self.module.functions.push(function);
        self.scopes.add_function();
        self.is_in_function = false;
        Ok(())
    }

    fn properties(&mut self, mut c: Cursor, name: &OpName, role: Role, attrs: &mut Attrs) -> Result<()> {
        let names = match role {
            Role::Module => vec!["?sym_name", "?sym_visibility"],
            Role::Function => vhlo::FUNCTION_FIELDS.to_vec(),
            Role::Versioned(kind, version) => vhlo::fields(kind, version).iter().map(|field| field.name).collect(),
            _ if !name.is_registered => {
                if let Attr::Dict(properties) = self.decoder.attr(&mut c)? {
                    *attrs = joined(
                        attrs,
                        properties.iter().map(|(name, value)| (name.to_owned(), value.clone())).collect(),
                    )?;
                }
                return Ok(());
            }
            _ if let Some(names) = sdy::property_names(name.name).filter(|_| name.dialect == "sdy") => names.to_vec(),
            _ => {
                attrs.set("properties", Attr::Opaque(undecoded('#', name.dialect, c)));
                return self.decoder.budget.spend(c.rest.len());
            }
        };
        for name in names {
            let value = if name.starts_with('?') {
                self.decoder.optional_attr(&mut c)?
            } else {
                Some(self.decoder.attr(&mut c)?)
            };
            if let Some(value) = value {
                let name = name.trim_start_matches('?');
                ensure!(attrs.get(name).is_none(), "the attribute {name:?} is given twice");
                attrs.set(name, value);
            }
        }
        Ok(())
    }

    /// Gives attributes their IR form, and drops those that VHLO spells out only as defaults.
    fn upgrade(&mut self, op: &mut Op, kind: OpKind, version: usize) -> Result<()> {
        op.kind = kind;
        if (kind, version) == (OpKind::DynamicConv, 1) {
            // The operand gives the padding; the first version also carried this unused attribute.
            op.attrs.remove("padding");
        }
        let is_listed = |name| matches!(op.attrs.get(name), Some(Attr::Array(layouts)) if !layouts.is_empty());
        let has_layouts = is_listed("operand_layouts") || is_listed("result_layouts");
        for spec in kind.spec().attrs {
            let Some(value) = op.attrs.remove(spec.name) else { continue };
            if matches!(spec.kind, Kind::Symbol | Kind::Symbols | Kind::Str) {
                self.decoder.spend_on_names(&value)?;
            }
            let value = match spec.kind {
                Kind::Symbol | Kind::Symbols => as_symbol(value),
                _ => in_ir_form(spec, value),
            };
            match &value {
                Attr::Ints(list) => self.decoder.budget.spend(list.len() / 8)?,
                Attr::Bools(list) => self.decoder.budget.spend(list.len() / 8)?,
                _ => {}
            }
            let stays = spec.absent == Absent::NoAxes || has_layouts && spec.name.ends_with("_layouts");
            if stays || !spec.is_default(&value) {
                op.attrs.set(spec.name, value);
            }
        }
        Ok(())
    }
}

/// The order of a value's uses has no meaning here.
fn skip_use_lists(c: &mut Cursor, values: usize) -> Result<()> {
    let lists = if values > 1 { c.varint()? } else { 1 };
    for _ in 0..c.plausible(lists)? {
        if values > 1 {
            c.varint()?;
        }
        let (length, _are_pairs) = c.flagged()?;
        (0..c.plausible(length)?).try_for_each(|_| c.varint().map(drop))?;
    }
    Ok(())
}
