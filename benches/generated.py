"""Writes models of any size, byte by byte, so that no TensorFlow is needed."""

import random
import struct
from pathlib import Path


def varint(value: int) -> bytes:
    value &= 2**64 - 1
    data = bytearray()
    while value > 127:
        data.append(value & 127 | 128)
        value >>= 7
    return bytes([*data, value])


def field(number: int, value: bytes | str | int) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def entry(number: int, key: str, value: bytes | str) -> bytes:
    """One entry of a protobuf map."""
    return field(number, field(1, key) + field(2, value))


def shape(*sizes: int) -> bytes:
    return b"".join(field(2, field(1, size)) for size in sizes)


FLOAT = field(6, 1)
FLOATS = field(1, FLOAT)


def node(name: str, op: str, *inputs: str, **attrs: bytes) -> bytes:
    links = b"".join(field(3, source) for source in inputs)
    return field(1, name) + field(2, op) + links + b"".join(entry(5, key, value) for key, value in attrs.items())


def constant(name: str, *values: float) -> bytes:
    tensor = field(1, 1) + field(2, shape(len(values))) + field(4, struct.pack(f"<{len(values)}f", *values))
    return node(name, "Const", dtype=FLOAT, value=field(8, tensor))


def strings(name: str, values: list[str]) -> bytes:
    tensor = field(1, 7) + field(2, shape(len(values))) + b"".join(field(8, value) for value in values)
    return node(name, "Const", dtype=field(6, 7), value=field(8, tensor))


INPUT = node("x", "Placeholder", dtype=FLOAT, shape=field(7, shape(-1, 2)))


def graph(nodes: list[bytes]) -> bytes:
    return b"".join(field(1, each) for each in nodes) + field(4, field(1, 1000))


def blocks(path: Path, size: int, *, edited: bool = False) -> None:
    """Residual blocks of four nodes. The edited copy is renamed and shuffled, gains one op and has another replaced."""
    nodes, last, stem, count = [INPUT], "x", "b" if edited else "a", size // 4
    for index in range(count):
        name = f"{stem}{index}"
        if edited and index == count // 3:
            nodes.append(node("inserted", "Neg", last, T=FLOAT))
            last = "inserted"
        nodes += [
            constant(f"{name}/w", -1 / (index + 1), -1),
            node(f"{name}/mul", "Mul", last, f"{name}/w", T=FLOAT),
            node(f"{name}/act", "Tanh" if edited and index == count // 2 else "Relu", f"{name}/mul", T=FLOAT),
            node(name, "AddV2", last, f"{name}/act", T=FLOAT),
        ]
        last = name
    nodes.append(node("y", "Identity", last, T=FLOAT))
    if edited:
        random.Random(0).shuffle(nodes)
    path.write_bytes(graph(nodes))


def chain(path: Path, size: int) -> None:
    """Each node uses only the one before it."""
    ops = ["Tanh", "Neg", "Identity", "Sin"]
    nodes = [node(f"n{index}", ops[index % 4], f"n{index - 1}" if index else "x", T=FLOAT) for index in range(size)]
    path.write_bytes(graph([INPUT, *nodes]))


def fan(path: Path, size: int) -> None:
    """Short branches from one input. Half are summed by one node, and the others are outputs."""
    nodes, count = [INPUT], size // 2
    for index in range(count):
        nodes += [constant(f"w{index}", index, 1), node(f"y{index}", "Mul", "x", f"w{index}", T=FLOAT)]
    terms = [f"y{index}" for index in range(0, count, 2)]
    path.write_bytes(graph([*nodes, node("sum", "AddN", *terms, T=FLOAT, N=field(3, len(terms)))]))


def functions(path: Path, size: int) -> None:
    """Functions of three nodes, called one after another."""
    nodes, library = [INPUT], []
    for index in range(size):
        signature = (
            field(1, f"f{index}") + field(2, field(1, "a") + field(3, 1)) + field(3, field(1, "b") + field(3, 1))
        )
        body = [
            constant("w", index, 1),
            node("m", "AddV2", "a", "w:output:0", T=FLOAT),
            node("t", "Sin", "m:z:0", T=FLOAT),
        ]
        library.append(
            field(1, field(1, signature) + b"".join(field(3, each) for each in body) + entry(4, "b", "t:y:0"))
        )
        callee, before = field(10, field(1, f"f{index}")), f"c{index - 1}" if index else "x"
        nodes.append(node(f"c{index}", "PartitionedCall", before, Tin=FLOATS, Tout=FLOATS, f=callee))
    path.write_bytes(graph(nodes) + field(2, b"".join(library)))


def module_functions(path: Path, size: int) -> None:
    """The same as StableHLO text, in which every function is public."""
    ty = "tensor<2xf32>"
    lines = [f"func.func @main(%v0: {ty}) -> {ty} {{"]
    lines += [f"%v{index + 1} = call @f{index}(%v{index}) : ({ty}) -> {ty}" for index in range(size)]
    lines.append(f"return %v{size} : {ty} }}")
    for index in range(size):
        lines.append(f"func.func @f{index}(%a: {ty}) -> {ty} {{ %w = stablehlo.constant dense<[{index}.0, 1.0]> : {ty}")
        lines.append(f"%m = stablehlo.add %a, %w : {ty}\n%t = stablehlo.sine %m : {ty}\nreturn %t : {ty} }}")
    path.write_text("\n".join(lines))


def crc_of_byte(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return value


CRC_TABLE = [crc_of_byte(value) for value in range(256)]


def masked_crc(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[crc & 255 ^ byte]
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def table(rows: list[tuple[bytes, bytes]]) -> bytes:
    """A checkpoint's index, with all its rows in one block."""
    data = bytearray()

    def block(rows: list[tuple[bytes, bytes]]) -> bytes:
        records = b"".join(b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in rows)
        content, start = records + struct.pack("<2I", 0, 1), len(data)
        data.extend(content + b"\0" + masked_crc(content + b"\0"))
        return varint(start) + varint(len(content))

    first = block(rows)
    handles = block([]) + block([(rows[-1][0], first)])
    return bytes(data) + handles.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def variables(path: Path, size: int) -> None:
    """A SavedModel that adds one variable after another to its input."""
    names = [f"v{index:07}" for index in range(size)]
    nodes = [INPUT, strings("file", ["c"]), strings("keys", names), strings("slices", [""] * size)]
    nodes.append(node("saved", "RestoreV2", "file", "keys", "slices", dtypes=field(1, FLOAT * size)))
    rows, shard, last = [(b"", field(1, 1) + field(3, field(1, 1)))], bytearray(), "x"
    for index, name in enumerate(names):
        nodes += [
            node(name, "VarHandleOp", dtype=FLOAT, shape=field(7, shape(2)), shared_name=field(2, name)),
            node(f"{name}/assign", "AssignVariableOp", name, f"saved:{index}", dtype=FLOAT),
            node(f"{name}/read", "ReadVariableOp", name, dtype=FLOAT),
            node(f"{name}/add", "AddV2", last, f"{name}/read", T=FLOAT),
        ]
        value, last = struct.pack("<2f", 1 / (index + 1), 1), f"{name}/add"
        place = field(4, len(shard)) + field(5, len(value)) + varint(6 << 3 | 5) + masked_crc(value)
        rows.append((name.encode(), field(1, 1) + field(2, shape(2)) + place))
        shard += value
    nodes.append(node("restore", "NoOp", *(f"^{name}/assign" for name in names)))
    ports = [field(1, f"{tensor}:0") + field(2, 1) + field(3, shape(-1, 2)) for tensor in ("x", last)]
    signature = entry(5, "serving_default", entry(1, "x", ports[0]) + entry(2, "y", ports[1]))
    saver = field(3, field(1, "file:0") + field(3, "restore"))
    (path / "variables").mkdir(parents=True)
    meta_graph = field(1, field(4, "serve")) + field(2, graph(nodes)) + saver + signature
    (path / "saved_model.pb").write_bytes(field(1, 1) + field(2, meta_graph))
    (path / "variables/variables.index").write_bytes(table(rows))
    (path / "variables/variables.data-00000-of-00001").write_bytes(shard)
