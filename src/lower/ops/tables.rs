//! Lookup tables of numbers that are filled once. Such a table is a variable that holds its sorted keys and their values.

use super::common::*;
use super::gather::count_before;
use super::state;
use crate::ir::builder::Direction;
use crate::lower::item::Item;

const FIXED: &str = "integer keys and numeric values, filled from tensors";

pub const RULES: &[Rule] = &[
    items("HashTableV2 HashTable", declare).only_for_numbers().limits(FIXED),
    items("LookupTableImportV2 LookupTableImport InitializeTableV2 InitializeTable", fill).only_for_numbers().writes(1),
    items("LookupTableFindV2 LookupTableFind", |n| read(n, |table| table.find(n))).only_for_numbers(),
    items("LookupTableSizeV2 LookupTableSize", |n| read(n, |table| Ok(table.size()))),
];

/// Nodes that share a name are one table, which the first of them in the top-level graph stands for.
fn declare(n: Site) -> Result<Vec<Item>> {
    ensure!(n.dtype("key_dtype")?.is_integer(), "the keys are not integers");
    n.dtype("value_dtype")?;
    let container = n.string("container")?;
    let name = n.string("shared_name")?;
    let name = if n.bool("use_node_name_sharing")? && name.is_empty() { &*n.node.name } else { name };
    let graph = n.context.model.graph()?;
    n.context.charge_for_scanning(graph);
    let is_same = |node: &crate::tf::Node| {
        let own_name = node.string("shared_name").ok().filter(|own| !own.is_empty()).unwrap_or(&node.name);
        node.op.starts_with("HashTable")
            && own_name == name
            && node.string("container").is_ok_and(|own| own == container)
    };
    let shared = graph.nodes.iter().position(is_same).filter(|_| !name.is_empty());
    let id = shared.or(n.activation.path.functions.is_empty().then_some(n.index));
    Ok(vec![Item::Resource(id.ok_or_else(|| error!(Unsupported, "the table is made inside a function"))?)])
}

fn fill(n: Site) -> Result<Vec<Item>> {
    let id = state::id(n, 0)?;
    let [keys, values] = [n.input(1), n.input(2)];
    n.require_shape(&values.shape(), &keys.shape(), "the values do not fit the keys")?;
    let keys = keys.flatten();
    let values = values.flatten();
    // The builder folds only small sorts, and a vocabulary should not be sorted at every call.
    let [sorted_keys, entries] = match keys.as_constant().map(|known| known.to_ints()) {
        Some(known) => {
            let mut order: Vec<i64> = (0..known.len() as i64).collect();
            order.sort_by_key(|&entry| known[entry as usize]);
            let sorted: Vec<i64> = order.iter().map(|&entry| known[entry as usize]).collect();
            [n.b.ints(keys.dtype(), &sorted), n.b.ints(DType::I32, &order)]
        }
        None => keys.sorted(0, Direction::Lt).into(),
    };
    // A table that is already filled stays as it is.
    if n.context.variables.read(id).blocked().is_some() {
        n.context.variables.write(id, Item::Optional(tensors([sorted_keys, entries, values]).into()));
    }
    Ok(vec![])
}

struct Table<'a> {
    sorted_keys: Expr<'a>,
    /// Where the value of each of those is.
    entries: Expr<'a>,
    values: Expr<'a>,
}

fn read<'a>(n: Site<'a>, compute: impl FnOnce(Table<'a>) -> Result<Expr<'a>>) -> Result<Vec<Item>> {
    match n.context.variables.read(state::id(n, 0)?) {
        blocked @ Item::Blocked(_) => Ok(vec![blocked]),
        Item::Optional(ref parts) if let [keys, entries, values] = &**parts => {
            let table =
                Table { sorted_keys: n.tensor_of(keys), entries: n.tensor_of(entries), values: n.tensor_of(values) };
            Ok(tensors([compute(table)?]))
        }
        _ => bail!(Invalid, "the handle is not a table's"),
    }
}

impl<'a> Table<'a> {
    fn find(&self, n: Site<'a>) -> Result<Expr<'a>> {
        let keys = n.input(1);
        let default = n.input(2);
        if self.sorted_keys.dim(0).is(0) {
            return Ok(default.broadcast_to(&keys.shape()));
        }
        let wanted = keys.flatten().unsqueeze(0);
        let places = count_before(self.sorted_keys.unsqueeze(0), wanted, Expr::lt, DType::I32).reshape(&keys.shape());
        let is_found = self.sorted_keys.take(0, places).eq(keys);
        Ok(is_found.select(self.values.take(0, self.entries.take(0, places)), default))
    }

    /// A key that is given twice counts once.
    fn size(&self) -> Expr<'a> {
        let places = self.entries.b.range(DType::I64, &self.entries.dim(0));
        (places.eq(0) | self.sorted_keys.ne(self.sorted_keys.take(0, places - 1))).convert(DType::I64).sum(&[0])
    }
}
