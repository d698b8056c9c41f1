"""Writes src/tf/op_registry.txt from the installed TensorFlow: `python scripts/op_registry.py`.

One op a line, sorted by name, in five tab-separated columns:

    name    `stateful` or `-`    inputs    outputs    attributes

An argument is `name:type`. Its type is a DataType number, the name of a type attribute, `N*type` for a
list whose length is the attribute N, or `*T` for a list whose types are the attribute T.
An attribute is its name. If it has a default, `=` follows, and then that AttrValue, encoded, in hexadecimal.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf import text_format  # type: ignore[import-untyped]
from tensorflow.core.framework import op_def_pb2  # type: ignore[import-untyped]
from tensorflow.python.client import pywrap_tf_session  # type: ignore[import-untyped]

TABLE = Path(__file__).resolve().parent.parent / "src" / "tf" / "op_registry.txt"

# Ops that TensorFlow has removed, and that older models still hold.
REMOVED = """
op {
  name: "CompareAndBitpack"
  input_arg { name: "input" type_attr: "T" }
  input_arg { name: "threshold" type_attr: "T" }
  output_arg { name: "output" type: DT_UINT8 }
  attr { name: "T" type: "type" }
}
op {
  name: "TpuHandleToProtoKey"
  input_arg { name: "uid" type: DT_INT64 }
  output_arg { name: "proto_keys" type: DT_STRING }
}
"""


def argument(arg: Any) -> str:
    if arg.type_list_attr:
        return f"{arg.name}:*{arg.type_list_attr}"
    count = f"{arg.number_attr}*" if arg.number_attr else ""
    return f"{arg.name}:{count}{arg.type_attr or arg.type}"


def attribute(attr: Any) -> str:
    if not attr.HasField("default_value"):
        return str(attr.name)
    return f"{attr.name}={attr.default_value.SerializeToString(deterministic=True).hex()}"


def line(op: Any) -> str:
    columns = [
        op.name,
        "stateful" if op.is_stateful else "-",
        " ".join(map(argument, op.input_arg)) or "-",
        " ".join(map(argument, op.output_arg)) or "-",
        " ".join(map(attribute, op.attr)) or "-",
    ]
    return "\t".join(columns) + "\n"


def main() -> None:
    registry = op_def_pb2.OpList()
    registry.ParseFromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    text_format.Merge(REMOVED, registry)
    TABLE.write_text("".join(line(op) for op in sorted(registry.op, key=lambda op: str(op.name))))


if __name__ == "__main__":
    main()
