"""Lookup tables, filled and read in one run."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from scripts.differential.draw import Draw

from ..recipe import after, call, cases, fed, int64


@cases("HashTable InitializeTable LookupTableFind LookupTableImport LookupTableSize")
@cases("HashTableV2 InitializeTableV2 LookupTableFindV2 LookupTableImportV2 LookupTableSizeV2")
def table(d: Draw, op: str) -> Any:
    version = "V2" if op.endswith("V2") else ""
    name = tf.compat.v1.get_default_graph().unique_name("table")
    handle = call(f"HashTable{version}", key_dtype=tf.int64, value_dtype=tf.float32, shared_name=name)
    fill = op if "Import" in op else f"InitializeTable{version}"
    with after(call(fill, handle, int64([40, -3, 7]), [1.5, 2.5, -4.0])):
        found = call(f"LookupTableFind{version}", handle, fed([[7, 8], [40, -3]], "int64")(d), fed(9.0)(d))
        return found, call(f"LookupTableSize{version}", handle)
