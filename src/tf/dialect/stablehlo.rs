//! StableHLO ops among TensorFlow's. Each run of them becomes the module of an `XlaCallModule`.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::attrs::{self, NodeAttrs};
use super::body::{Body, count_uses};
use super::functions::GRADIENT;
use super::nodes::{self, Draft};
use super::types::ValueType;
use crate::error::Result;
use crate::ir::{Function, Module, Op, OpKind, Region, Type, Value, verify};
use crate::mlir::{self, PrintOptions};
use crate::tf::conduct::Conduct;
use crate::tf::proto::attr_value::Value as AttrValue;

/// The function that an `XlaCallModule` runs.
const ENTRY: &str = "main";
/// The version of that op from which it checks a module's assertions on shapes.
const CALL_VERSION: i64 = 9;

/// The functions of a text that are StableHLO throughout, as are those that they name.
pub struct StablehloPart {
    functions: Module,
    /// The names of all the other functions.
    others: FxHashSet<Arc<str>>,
}

fn is_plain(function: &Function) -> bool {
    let has_plain_types = !function.types.iter().any(|ty| matches!(ty, Type::Opaque(_) | Type::Unranked(_)));
    let mut has_plain_ops = true;
    function.body.walk(&mut |op| has_plain_ops &= op.kind != OpKind::Foreign);
    // A module would lose a gradient of the function's own, and has another use for the entry's name.
    let can_move = function.attrs.get(GRADIENT).is_none() && &*function.name != ENTRY;
    has_plain_types && has_plain_ops && can_move && !function.is_declaration
}

impl StablehloPart {
    pub fn of(module: &Module) -> Self {
        let (plain, mut mixed): (Vec<&Function>, Vec<&Function>) = module.functions.iter().partition(|f| is_plain(f));
        let mut named_by = FxHashMap::<&str, Vec<&Function>>::default();
        for &function in &plain {
            function.body.walk(&mut |op| {
                op.names().into_iter().for_each(|name| named_by.entry(name).or_default().push(function))
            });
        }
        let mut others = FxHashSet::default();
        while let Some(function) = mixed.pop() {
            others.insert(function.name.clone());
            mixed.extend(named_by.remove(&*function.name).unwrap_or_default());
        }
        let functions = plain.into_iter().filter(|function| !others.contains(&function.name)).cloned().collect();
        Self { functions: Module { functions, ..Module::default() }, others }
    }

    pub fn has_function(&self, name: &str) -> bool {
        !self.others.contains(name)
    }

    /// Whether the op is StableHLO, with all that it runs.
    pub fn holds(&self, op: &Op) -> bool {
        op.kind != OpKind::Foreign
            && op.names().into_iter().all(|name| !self.others.contains(name))
            && op.regions.iter().flat_map(|region| &region.ops).all(|inner| self.holds(inner))
    }
}

impl Body<'_, '_> {
    pub(super) fn stablehlo_ops(&mut self, ops: &[Op]) -> Result<()> {
        let mut own_uses = FxHashMap::default();
        count_uses(ops, &mut own_uses);
        let is_used_outside = |value: &&Value| self.scope.uses.get(value) != own_uses.get(value);
        let results: Vec<Value> = ops.iter().flat_map(|op| &op.results).filter(is_used_outside).copied().collect();
        let mut body = Region { args: vec![], ops: ops.to_vec(), results: results.clone() };
        body.args = body.captures();

        let inputs = body.args.iter().map(|&value| self.stored_operand(value)).collect::<Result<Vec<_>>>()?;
        let stored_type = |&value: &Value| match self.scope.function.ty(value) {
            Type::Tensor(tensor) => ValueType::stored(tensor),
            other => ValueType::of(other, self.functions.bindings),
        };
        let types = results.iter().map(stored_type).collect::<Result<Vec<_>>>()?;
        let mut has_effects = false;
        body.walk(&mut |op| has_effects |= op.has_side_effect());

        let attrs: NodeAttrs = [
            ("module".into(), AttrValue::S(self.encoded_module(body)?.into())),
            ("version".into(), AttrValue::I(CALL_VERSION)),
            ("Sout".into(), attrs::shapes(&types)),
        ]
        .into();
        let conduct = if has_effects { Conduct::Checks } else { Conduct::Pure };
        let node = self.add(&ops[0], Draft::of("XlaCallModule", &inputs, &types, attrs)?, conduct);
        self.bind(&results, nodes::outputs(node, types));
        Ok(())
    }

    /// The text of a module whose entry has this body.
    fn encoded_module(&mut self, mut body: Region) -> Result<Vec<u8>> {
        let around = self.scope.function;
        let mut entry = Function { name: around.name.clone(), ..Function::default() };
        entry.result_types = body.results.iter().map(|&value| around.ty(value).clone()).collect();
        let mut own = FxHashMap::default();
        body.rename(&mut |value| *own.entry(value).or_insert_with(|| entry.new_value(around.ty(value).clone())));
        entry.body = body;

        let mut module = self.functions.text.stablehlo.functions.needed_by(&entry, &self.functions.stablehlo_index);
        verify::module(&module)?;
        module.functions[0].name = ENTRY.into();
        let mut text = vec![];
        mlir::print(&module, &PrintOptions { strip_locations: true, ..Default::default() }, &mut text)?;
        self.functions.spend(text.len())?;
        Ok(text)
    }
}
