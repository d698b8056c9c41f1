"""Times `tfinspect diff` on generated graphs of growing size, and checks that it finds just the edits.

Usage: python scripts/diff_scaling.py target/release/tfinspect
"""

import json
import random
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NODES_PER_BLOCK = 4


def field(number: int, data: bytes) -> bytes:
    """A length-delimited protobuf field."""
    head, size = bytearray([number << 3 | 2]), len(data)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + data


def node(name: str, op: str, *inputs: str, value: bytes = b"") -> bytes:
    links = b"".join(field(3, source.encode()) for source in inputs)
    attr = field(5, field(1, b"value") + field(2, field(8, value))) if value else b""
    return field(1, field(1, name.encode()) + field(2, op.encode()) + links + attr)


def chain(blocks: int, *, edited: bool) -> bytes:
    """Residual blocks. The edited copy is renamed and shuffled, gains one op and has another replaced."""
    nodes, last, stem = [node("x", "Placeholder")], "x", "b" if edited else "a"
    for index in range(blocks):
        name = f"{stem}{index}"
        if edited and index == blocks // 3:
            nodes.append(node("inserted", "Neg", last))
            last = "inserted"
        two_floats = b"\x08\x01" + field(2, field(2, b"\x08\x02")) + field(4, struct.pack("<2f", index, -1))
        nodes += [
            node(f"{name}/w", "Const", value=two_floats),
            node(f"{name}/mul", "Mul", last, f"{name}/w"),
            node(f"{name}/act", "Tanh" if edited and index == blocks // 2 else "Relu", f"{name}/mul"),
            node(name, "AddV2", last, f"{name}/act"),
        ]
        last = name
    nodes.append(node("y", "Identity", last))
    if edited:
        random.Random(0).shuffle(nodes)
    return b"".join(nodes)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        a, b = Path(folder, "a.pb"), Path(folder, "b.pb")
        for size in (25_000, 250_000):
            a.write_bytes(chain(size // NODES_PER_BLOCK, edited=False))
            b.write_bytes(chain(size // NODES_PER_BLOCK, edited=True))
            times = []
            for _ in range(3):
                start = time.perf_counter()
                done = subprocess.run([sys.argv[1], "diff", a, b, "--format", "json"], capture_output=True, check=False)
                times.append(time.perf_counter() - start)
            details = sorted(change["detail"] for change in json.loads(done.stdout)["changes"])
            if details != ["Neg", "Relu → Tanh"]:
                sys.exit(f"wrong changes: {details[:5]}")
            print(f"{size} nodes: {statistics.median(times) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
