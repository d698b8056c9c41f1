//! What a top-level lookup table holds before any op has run.

use crate::error::Result;
use crate::host::{Entries, Repeats};
use crate::tensor::{DType, StringTable, Tensor, element_count};
use crate::tf::{MetaGraph, TableKind};

/// With ids for its strings.
pub struct TableContents {
    pub entries: Entries,
    /// The keys by which a dense table marks its buckets. Other tables have none.
    pub reserved: Tensor,
}

/// A tensor of no rows.
fn no_rows(dtype: DType, row_shape: &[usize]) -> Result<Tensor> {
    Tensor::new(dtype, [&[0], row_shape].concat(), vec![])
}

/// `None` for a fixed table that the checkpoint does not fill.
pub fn load(model: &MetaGraph, index: usize, strings: &mut StringTable) -> Result<Option<TableContents>> {
    let Some((graph, node)) = model.table_at(index) else { return Ok(None) };
    let saved = model.saved_table(index)?;
    if saved.is_none() && TableKind::of(&node.op) == Some(TableKind::Fixed) {
        return Ok(None);
    }
    let [key_type, value_type] = node.table_types()?;
    let value_shape = node.table_value_shape()?;
    let marks: Option<Vec<Tensor>> =
        (0..node.inputs.len()).map(|position| graph.constant_input(node, position)).collect();
    let marks = marks.ok_or_else(|| error!(Unsupported, "its empty key and its deleted key must be constants"))?;
    let key_shape = marks.first().map_or(&[][..], Tensor::shape);
    let reserved = strings.ids_of(Tensor::joined(key_type, [&[marks.len()], key_shape].concat(), &marks)?)?;
    let Some(saved) = saved else {
        let entries = Entries::new(no_rows(key_type, key_shape)?, no_rows(value_type, &value_shape)?)?;
        return Ok(Some(TableContents { entries, reserved }));
    };
    let are_declared = [saved.keys.dtype(), saved.values.dtype()] == [key_type, value_type];
    ensure!(are_declared, "it maps {key_type} to {value_type} in the graph, and other types in the checkpoint");
    let count = saved.keys.len() / element_count(key_shape).unwrap_or(1).max(1);
    let keys = strings.ids_of(saved.keys)?.reshaped([&[count], key_shape].concat())?;
    let values = strings.ids_of(saved.values)?.reshaped([&[count], &value_shape[..]].concat())?;
    let entries = Entries::new(keys, values)?.without(&reserved)?.distinct(Repeats::LastWins)?;
    Ok(Some(TableContents { entries, reserved }))
}
