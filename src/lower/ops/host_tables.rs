//! Lookup tables as a run has them: variables for their keys and values, which host calls search and change.

use super::common::*;
use super::encoded::known_path;
use super::host_call::host;
use super::state;
use crate::host::{Column, Entries, Repeats, VocabularyFile};
use crate::ir::TensorType;
use crate::lower::item::{Item, VariableId};
use crate::lower::variables::TableParts;
use crate::tf::TableKind;

const DECLARED: &str = "made by the top-level graph";

pub const RULES: &[Rule] = &[
    items("HashTable HashTableV2 MutableHashTable MutableHashTableV2", declare).limits(DECLARED),
    items("MutableHashTableOfTensors MutableHashTableOfTensorsV2", declare).limits(DECLARED),
    items("MutableDenseHashTable MutableDenseHashTableV2", declare).limits(DECLARED),
    items("AnonymousHashTable AnonymousMutableHashTable AnonymousMutableHashTableOfTensors", declare),
    items("AnonymousMutableDenseHashTable", declare),
    items("InitializeTable InitializeTableV2", |n| fill_once(n, n.input(1), n.input(2))).writes(1),
    items("InitializeTableFromTextFile InitializeTableFromTextFileV2", fill_from_file)
        .writes(1)
        .limits("only an asset of the model"),
    items("LookupTableImport LookupTableImportV2", import).writes(1),
    items("LookupTableInsert LookupTableInsertV2", |n| {
        change(n, |table| table.insert(n, table.usable_keys(n, n.input(1))?, n.input(2), Repeats::LastWins))
    })
    .writes(1),
    items("LookupTableRemoveV2", |n| change(n, |table| table.remove(n, table.usable_keys(n, n.input(1))?))).writes(1),
    items("LookupTableFind LookupTableFindV2", |n| read(n, |table| Ok(vec![table.find(n)?]))),
    items("LookupTableSize LookupTableSizeV2", |n| read(n, |table| Ok(vec![n.b.size(&table.keys.dim(0), DType::I64)]))),
    items("LookupTableExport LookupTableExportV2", |n| {
        read(n, |table| match table.reserved.dim(0).is(0) {
            true => Ok(vec![table.keys, table.values]),
            false => bail!(Unsupported, "a dense table would give its buckets"),
        })
    })
    .limits("not of a dense table; TensorFlow promises no order, and this one is another"),
];

#[derive(Clone, Copy)]
struct Table<'a> {
    /// With a first axis over the entries, as has each of these.
    keys: Expr<'a>,
    values: Expr<'a>,
    /// The keys by which a dense table marks its buckets.
    reserved: Expr<'a>,
}

/// Nodes that share a name are one table, which the first of them in the top-level graph stands for.
fn declare(n: Site) -> Result<Vec<Item>> {
    n.follows(&["container", "shared_name", "use_node_name_sharing", "key_dtype", "value_dtype", "value_shape"]);
    let model = n.context.model;
    n.context.charge_for_scanning(model.graph()?);
    let name = n.shared_table_name();
    let shared = model.tables()?.find(|(_, node)| name.is_some() && node.shared_table_name() == name);
    let outermost = n.activation.path.chain.as_ref().map(|calls| calls.first().copied().unwrap_or(n.index));
    let own = outermost.filter(|&index| model.table_at(index).is_some_and(|(_, node)| std::ptr::eq(node, n.node)));
    let handle = match shared.map(|(index, _)| index).or(own) {
        Some(handle) => handle,
        None if n.op.starts_with("Anonymous") => declare_local(n)?,
        None => bail!(Unsupported, "the table is made inside a function"),
    };
    Ok(vec![Item::Resource(handle)])
}

/// A table that lasts for one call. A fixed one is absent until it is filled.
fn declare_local(n: Site) -> Result<VariableId> {
    let [key_type, value_type] = n.table_types()?;
    let marks = n.inputs_from(0);
    let no_rows = |dtype, row: &[Dim]| n.b.full(dtype, &[&[Dim::ZERO], row].concat(), 0.0);
    let keys = no_rows(key_type, &marks.first().map_or(vec![], |mark| mark.shape()));
    let values = no_rows(value_type, &TensorType::fixed(value_type, &n.table_value_shape()?).shape);
    let reserved = if marks.is_empty() { keys } else { n.b.stack(&marks, 0) };
    let is_fixed = TableKind::of(&n.op) == Some(TableKind::Fixed);
    let parts = [if is_fixed { Item::Absent } else { keys.into() }, values.into(), reserved.into()];
    Ok(parts.map(|part| n.context.variables.add_local(part, n.b.depth()))[0])
}

/// The table of the first input, or else what blocks it.
fn table(n: Site) -> Result<Result<Table, Item>> {
    let TableParts { keys, values, reserved } = TableParts::of(state::id(n, 0)?);
    ensure!(
        n.context.variables.is_table(keys) || n.context.variables.is_local(reserved),
        "the handle is not a table's"
    );
    let parts = [keys, values, reserved].map(|part| n.context.variables.read(part));
    if let Some(blocked) = parts.iter().find(|part| part.blocked().is_some()) {
        return Ok(Err(blocked.clone()));
    }
    ensure!(parts[0] != Item::Absent, "the table is read before it is filled");
    let [keys, values, reserved] = parts.map(|part| n.tensor_of(&part));
    Ok(Ok(Table { keys, values, reserved }))
}

fn read<'a>(n: Site<'a>, compute: impl FnOnce(Table<'a>) -> Result<Vec<Expr<'a>>>) -> Result<Vec<Item>> {
    match table(n)? {
        Ok(table) => Ok(tensors(compute(table)?)),
        Err(blocked) => Ok(vec![blocked; n.output_types()?.len()]),
    }
}

fn change<'a>(n: Site<'a>, compute: impl FnOnce(Table<'a>) -> Result<Table<'a>>) -> Result<Vec<Item>> {
    table(n)?.map_or(Ok(vec![]), |table| store(n, compute(table)?))
}

fn store(n: Site, table: Table) -> Result<Vec<Item>> {
    let parts = TableParts::of(state::id(n, 0)?);
    n.context.variables.write(parts.keys, table.keys.into());
    n.context.variables.write(parts.values, table.values.into());
    Ok(vec![])
}

fn is_filled(n: Site) -> Result<bool> {
    Ok(matches!(n.context.variables.read(state::id(n, 0)?), Item::Tensor(_)))
}

/// Fills a fixed table. One that is filled already stays as it is.
fn fill_once<'a>(n: Site<'a>, keys: Expr<'a>, values: Expr<'a>) -> Result<Vec<Item>> {
    if is_filled(n)? {
        return Ok(vec![]);
    }
    n.require_shape(&values.shape(), &keys.shape(), "the values do not fit the keys")?;
    let [no_keys, no_values] = [keys, values].map(|like| n.b.full(like.dtype(), &[Dim::ZERO], 0.0));
    let empty = Table { keys: no_keys, values: no_values, reserved: no_keys };
    store_fixed(n, empty.insert(n, keys.flatten(), values, Repeats::MustAgree)?)
}

fn store_fixed(n: Site, table: Table) -> Result<Vec<Item>> {
    n.context.variables.write(TableParts::of(state::id(n, 0)?).reserved, table.reserved.into());
    store(n, table)
}

fn fill_from_file(n: Site) -> Result<Vec<Item>> {
    let [key_column, value_column] = [Column::numbered(n.int("key_index")?)?, Column::numbered(n.int("value_index")?)?];
    let size = usize::try_from(n.int("vocab_size")?).ok();
    let &[delimiter] = &n.bytes("delimiter")?[..] else { bail!(Invalid, "`delimiter` is not one byte") };
    let offset = n.int("offset")?;
    if is_filled(n)? {
        return Ok(vec![]);
    }
    let handle = state::id(n, 0)?;
    let [key_type, value_type] = match n.context.variables.table_node(handle) {
        Some(node) => node.table_types()?,
        None => {
            let TableParts { values, reserved, .. } = TableParts::of(handle);
            ensure!(n.context.variables.is_local(reserved), "the handle is not a table's");
            [reserved, values].map(|part| n.tensor_of(&n.context.variables.read(part)).dtype())
        }
    };
    let file = n.context.model.read_asset(&known_path(n, 1)?)?;
    let entries = VocabularyFile::new(&file.data, size, delimiter, offset).and_then(|lines| {
        let mut strings = n.context.strings.borrow_mut();
        let keys = strings.ids_of(lines.column(key_column, key_type)?)?;
        Entries::new(keys, strings.ids_of(lines.column(value_column, value_type)?)?)?.distinct(Repeats::MustAgree)
    });
    let Entries { keys, values } = entries.map_err(|error| error.in_file(&file.path))?;
    let reserved = n.b.full(key_type, &[Dim::ZERO], 0.0);
    store_fixed(n, Table { keys: n.b.constant(keys), values: n.b.constant(values), reserved })
}

/// Replaces all the entries of a mutable table. A dense one is given its buckets.
fn import(n: Site) -> Result<Vec<Item>> {
    let handle = state::id(n, 0)?;
    let is_fixed = match n.context.variables.table_node(handle) {
        Some(node) => TableKind::of(&node.op) == Some(TableKind::Fixed),
        None => n.context.variables.initial(handle) == Some(Item::Absent),
    };
    if is_fixed {
        return fill_once(n, n.input(1), n.input(2));
    }
    change(n, |table| {
        let [keys, values] = [table.keys, table.values].map(|part| part.narrow(0, 0, 0));
        let filled =
            Table { keys, values, ..table }.insert(n, rows_like(n.input(1), keys), n.input(2), Repeats::LastWins)?;
        filled.remove(n, table.reserved)
    })
}

fn row_shape(rows: Expr) -> Vec<Dim> {
    rows.shape().into_iter().skip(1).collect()
}

/// The elements of `x` in rows like those of `rows`.
fn rows_like<'a>(x: Expr<'a>, rows: Expr<'a>) -> Expr<'a> {
    let row = row_shape(rows);
    x.reshape(&[vec![x.count().floor_div(Dim::product(&row).greater(1))], row].concat())
}

impl<'a> Table<'a> {
    /// The keys in rows, checked to be none that the table reserves.
    fn usable_keys(self, n: Site<'a>, keys: Expr<'a>) -> Result<Expr<'a>> {
        let row = row_shape(self.keys);
        let own = keys.shape();
        n.require_shape(
            &own[own.len().saturating_sub(row.len())..],
            &row,
            "the keys do not end in the table's key shape",
        )?;
        let keys = rows_like(keys, self.keys);
        if !self.reserved.dim(0).is(0) {
            let differences = keys.unsqueeze(1).ne(self.reserved);
            let key_axes: Vec<usize> = (2..differences.rank()).collect();
            n.check(differences.reduce(Reducer::Or, &key_axes), "a key is the table's empty key or its deleted key");
        }
        Ok(keys)
    }

    fn changed_types(self) -> [TensorType; 2] {
        [self.keys, self.values]
            .map(|part| TensorType::new(part.dtype(), [vec![Dim::Unknown], row_shape(part)].concat()))
    }

    fn insert(self, n: Site<'a>, keys: Expr<'a>, values: Expr<'a>, repeats: Repeats) -> Result<Self> {
        let call = host(n, "TableInsert").with("repeats_must_agree", repeats == Repeats::MustAgree);
        let [keys, values] =
            call.all(&[self.keys, self.values, keys, rows_like(values, self.values)], self.changed_types())?;
        Ok(Self { keys, values, ..self })
    }

    fn remove(self, n: Site<'a>, keys: Expr<'a>) -> Result<Self> {
        let [keys, values] = host(n, "TableRemove").all(&[self.keys, self.values, keys], self.changed_types())?;
        Ok(Self { keys, values, ..self })
    }

    fn find(self, n: Site<'a>) -> Result<Expr<'a>> {
        let wanted = self.usable_keys(n, n.input(1))?;
        let operands = [self.keys, self.values, wanted, rows_like(n.input(2), self.values)];
        let rows = TensorType::new(self.values.dtype(), [vec![wanted.dim(0)], row_shape(self.values)].concat());
        let found = host(n, "TableFind").with("is_sorted", self.keys.as_constant().is_some()).one(&operands, rows)?;
        let mut shape = n.input(1).shape();
        shape.truncate(shape.len() - row_shape(self.keys).len());
        Ok(found.reshape(&[shape, row_shape(self.values)].concat()))
    }
}
