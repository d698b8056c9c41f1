//! A model's lookup tables, as they are once it is loaded.

use serde::Serialize;
use serde_json::Value;

use super::variables::any_meta_graph;
use crate::error::{Result, choices};
use crate::lower::LoadedTable;
use crate::model::{Contents, Model, tables_of};
use crate::tensor::Tensor;
use crate::tensor::files::json_element;
use crate::tf::{MetaGraph, TableKind};

/// The lookup tables of a model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tables {
    /// Sorted by name.
    pub tables: Vec<Table>,
}

/// One lookup table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Table {
    /// That of its node.
    pub name: String,
    /// The element type of its keys.
    pub key_dtype: &'static str,
    /// The element type of its values.
    pub value_dtype: &'static str,
    /// Its entries; `None` if it cannot be loaded.
    pub size: Option<usize>,
    /// Whether a call may change it.
    pub mutable: bool,
    /// Why it cannot be loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// Some entries of one table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableEntries {
    /// Whose they are.
    #[serde(flatten)]
    pub table: Table,
    /// Keys with their values: in the order of the values if those are ids, and else of the keys.
    pub entries: Vec<(Value, Value)>,
}

/// A table's top-level node, what is told of it, and its keys and values.
type Loaded = (usize, Table, Result<[Tensor; 2]>);

/// Sorted by name. If loading fails as a whole, that is the error of each.
pub fn loaded_from(graph: &MetaGraph) -> Result<Vec<Loaded>> {
    let tables = match tables_of(graph) {
        Ok(tables) => tables,
        Err(error) => graph.tables()?.map(|(node, _)| LoadedTable { node, entries: Err(error.clone()) }).collect(),
    };
    let all: Result<Vec<Loaded>> =
        tables.into_iter().map(|table| Ok((table.node, describe(graph, &table)?, table.entries))).collect();
    let mut all = all?;
    all.sort_by(|(_, a, _), (_, b, _)| a.name.cmp(&b.name));
    Ok(all)
}

fn loaded(model: &Model, tags: Option<&[String]>) -> Result<Vec<Loaded>> {
    let graph = match &model.contents {
        Contents::TensorFlow(graphs) => any_meta_graph(model, graphs, tags)?,
        Contents::Checkpoint(_) => return Err(model.has_no_graph()),
        Contents::StableHlo(_) => {
            let error = error!(Usage, "only a TensorFlow model names its tables").in_file(&model.path);
            return Err(error.hint("give the model that this was converted from"));
        }
    };
    loaded_from(graph).map_err(|error| error.in_file(&model.path))
}

fn describe(graph: &MetaGraph, table: &LoadedTable) -> Result<Table> {
    let (_, node) = graph.table_at(table.node).ok_or_else(|| error!(Internal, "a table has no node"))?;
    let type_name = |attr| node.data_type(attr).map_or("unknown", |data_type| data_type.name());
    Ok(Table {
        name: graph.graph()?.nodes[table.node].name.to_string(),
        key_dtype: type_name("key_dtype"),
        value_dtype: type_name("value_dtype"),
        size: table.entries.as_ref().ok().map(|[keys, _]| keys.shape()[0]),
        mutable: TableKind::of(&node.op) != Some(TableKind::Fixed),
        error: table.entries.as_ref().err().map(|error| match error.file() {
            Some(file) => format!("{}: {}", file.display(), error.message()),
            None => error.message().to_owned(),
        }),
    })
}

pub fn tables(model: &Model, tags: Option<&[String]>) -> Result<Tables> {
    Ok(Tables { tables: loaded(model, tags)?.into_iter().map(|(_, table, _)| table).collect() })
}

/// The table of this name, with its keys and its values.
pub fn named(model: &Model, tags: Option<&[String]>, name: &str) -> Result<(Table, [Tensor; 2])> {
    let mut all = loaded(model, tags)?;
    let Some(position) = all.iter().position(|(_, table, _)| table.name == name) else {
        let names = all.iter().map(|(_, table, _)| table.name.as_str());
        return Err(error!(Usage, "there is no table `{name}`").in_file(&model.path).hint(choices(name, names)));
    };
    let (_, table, entries) = all.swap_remove(position);
    Ok((table, entries.map_err(|error| error.in_file(&model.path))?))
}

pub fn entries(model: &Model, tags: Option<&[String]>, name: &str, most: usize) -> Result<TableEntries> {
    let (table, [keys, values]) = named(model, tags, name)?;
    let mut order: Vec<usize> = (0..keys.shape()[0]).collect();
    let by_values = values.dtype().is_integer() && values.shape().len() == 1;
    for column in [&keys].into_iter().chain(by_values.then_some(&values)) {
        let width = column.len() / order.len().max(1);
        match column.string_list() {
            Ok(strings) => order.sort_by_key(|&entry| strings.get(entry * width)),
            Err(_) => {
                let numbers = column.to_ints();
                order.sort_by_key(|&entry| numbers[entry * width]);
            }
        }
    }
    let entries = order.into_iter().take(most).map(|entry| Ok((row(&keys, entry)?, row(&values, entry)?)));
    Ok(TableEntries { table, entries: entries.collect::<Result<_>>()? })
}

/// A scalar, or the list of the row's elements.
fn row(column: &Tensor, entry: usize) -> Result<Value> {
    if column.shape().len() == 1 {
        return json_element(column, entry);
    }
    let own = column.rows(entry..entry + 1);
    (0..own.len()).map(|index| json_element(&own, index)).collect()
}
