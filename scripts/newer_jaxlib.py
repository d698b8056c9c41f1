"""Says what the installed jaxlib has that this project lacks.

    pip install --upgrade jax flatbuffers
    python scripts/newer_jaxlib.py [--bin target/release] [-k REGEX]

It looks for each of jaxlib's ops, op versions, attributes and float types in src/. Then it exports the functions of
jax.numpy, jax.lax, jax.nn and jax.scipy.special that take one to three arrays, and compares what tfinspect computes
with JAX's results. The exit status is 1 if anything is lacking.
"""

from __future__ import annotations

import argparse
import inspect
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import jax.scipy.special
import jaxlib
import numpy as np
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import chlo, sdy, stablehlo

ROOT = Path(__file__).resolve().parent.parent
# What the readers take for a part of the syntax, and not for a row of the op table.
STRUCTURE = {"func", "return"}
# Float types of MLIR that no StableHLO tensor may hold.
NOT_IN_STABLEHLO = {"f80", "f128"}
# Functions that print, read or write files, change settings, give values that are not determined, or call LAPACK.
NOT_SWEPT = re.compile(
    r"^(load|save|from|set_|get_|print|empty|rng_|(array_str|array_repr|create_token|after_all|poly)$)"
)

Function = Callable[..., Any]


def source(*folders: str) -> str:
    return "\n".join(path.read_text() for folder in folders for path in (ROOT / "src" / folder).rglob("*.rs"))


def op_classes(dialect: ModuleType) -> list[Any]:
    return [item for item in vars(dialect).values() if inspect.isclass(item) and "OPERATION_NAME" in vars(item)]


def lacking_opset() -> Iterator[str]:
    newest = re.findall(r"NEWEST: Version = Version\((\d+), (\d+)", source("mlir"))[0]
    theirs = stablehlo.get_current_version()
    if tuple(map(int, theirs.split(".")[:2])) > tuple(map(int, newest)):
        yield f"the opset {theirs}; VhloDialect.td in openxla/stablehlo lists what came after {'.'.join(newest)}"


def lacking_ops_and_attributes() -> Iterator[str]:
    text = source("ir", "mlir", "passes")
    for op in op_classes(stablehlo) + op_classes(chlo) + op_classes(sdy):
        dialect, mnemonic = op.OPERATION_NAME.split(".", 1)
        if mnemonic not in STRUCTURE and f'"{op.OPERATION_NAME}"' not in text:
            yield f"the op {op.OPERATION_NAME}"
        elif dialect == "stablehlo":
            attributes = set(re.findall(r'attributes\["(\w+)"\]', inspect.getsource(op)))
            yield from (
                f"the attribute {name} of {op.OPERATION_NAME}" for name in attributes if f'"{name}"' not in text
            )


def lacking_op_versions() -> Iterator[str]:
    """VHLO has no Python classes, so its ops are found by their names in jaxlib's libraries."""
    folder = Path(jaxlib.__file__).parent
    libraries = [path for pattern in ("*.so", "*.dylib", "*.dll") for path in folder.rglob(pattern)]
    found = {match for path in libraries for match in re.findall(rb"vhlo\.(\w+)_v(\d+)\0", path.read_bytes())}
    rows = dict(re.findall(r'^    \w+ "stablehlo\.(\w+)"([^;]*);', (ROOT / "src/ir/op_kind.rs").read_text(), re.M))
    for name, version in sorted((name.decode(), int(version)) for name, version in found):
        known = len(re.findall(r"FIRST|\(\d+, \d+\)", rows.get(name, "")))
        if version > max(known, 1):
            yield f"the op version vhlo.{name}_v{version}"


def lacking_types() -> Iterator[str]:
    text = source("tensor")
    with mlir.make_ir_context():
        kinds: list[Any] = ir.FloatType.__subclasses__()
        names = {str(kind.get()) for kind in kinds} - NOT_IN_STABLEHLO
    yield from (f"the type {name}" for name in sorted(names) if f'"{name}"' not in text)


def functions(pattern: str) -> Iterator[tuple[str, Function]]:
    for module in (jax.numpy, jax.lax, jax.nn, jax.scipy.special):
        for name, function in sorted(vars(module).items()):
            full_name = f"{module.__name__}.{name}"
            is_function = callable(function) and not inspect.isclass(function) and not name.startswith("_")
            if is_function and not NOT_SWEPT.match(name) and re.search(pattern, full_name):
                yield full_name, function


def flattened(function: Function) -> Any:
    return jax.jit(lambda *arrays: jax.tree.leaves(function(*arrays)), keep_unused=True)


def first_export(function: Function) -> tuple[Any, list[np.ndarray]] | None:
    """The function's export for the fewest square arrays that it takes, and those arrays."""
    random = np.random.default_rng(0)
    floats = [random.uniform(0.1, 0.9, (4, 4)).astype(np.float32) for _ in range(3)]
    integers = [random.integers(1, 4, (4, 4), np.int32) for _ in range(3)]
    for arrays in (kind[:count] for kind in (floats, integers) for count in (1, 2, 3)):
        try:
            exported = jax.export.export(flattened(function))(*arrays)
        except Exception:  # Each function has its own way to refuse arguments.
            continue
        if exported.out_avals:
            return exported, arrays
    return None


def forms(exported: Any, function: Function, arrays: list[np.ndarray]) -> dict[str, bytes]:
    """An export is for an older opset than JAX compiles for, so the two hold different ops."""
    lowered = flattened(function).lower(*arrays)
    text = lowered.as_text(debug_info=True).encode()  # Before serializing, which rewrites the module in place.
    newest = stablehlo.serialize_portable_artifact(lowered.compiler_ir(), stablehlo.get_current_version(), True)
    return {"text": text, "bytecode": newest, "export": exported.serialize()}


def failure(programs: Path, function: Function, exported: Any, arrays: list[np.ndarray], folder: Path) -> str | None:
    """What the first command that does not give JAX's results says."""
    np.savez(folder / "inputs.npz", *arrays)
    outputs = [array.astype(np.float32) if array.dtype == "bfloat16" else array for array in exported.call(*arrays)]
    np.savez(folder / "outputs.npz", *outputs)
    recorded = ["--feed", "inputs.npz", "--expect", "outputs.npz"]
    commands = [
        ["tfinspect", "run", "text"],
        ["tfinspect", "run", "bytecode", "--engine", "reference"],
        ["tfinspect", "run", "export"],
        ["tfconvert", "text", "--signature", "main", "-o", "rewritten.mlirbc", "--verify"],
    ]
    for form, content in forms(exported, function, arrays).items():
        (folder / form).write_bytes(content)
    for program, *arguments in commands:
        done = subprocess.run([programs / program, *arguments, *recorded], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            return f"{program} {' '.join(arguments)}: {done.stderr.strip() or done.stdout.strip()}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release", help="the folder of the two programs")
    parser.add_argument("-k", default="", metavar="REGEX", help="sweep only the functions whose names match")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    lacking = [*lacking_opset(), *lacking_ops_and_attributes(), *lacking_op_versions(), *lacking_types()]
    for line in lacking:
        print(f"lacking: {line}")
    agreeing, failing = 0, 0
    with tempfile.TemporaryDirectory() as folder:
        for name, function in functions(args.k):
            if (found := first_export(function)) is None:
                continue
            if cause := failure(args.bin.resolve(), function, *found, Path(folder)):
                print(f"failing: {name}: {cause}", flush=True)
                failing += 1
            else:
                agreeing += 1
    print(f"jaxlib {jaxlib.__version__}: {len(lacking)} lacking; {agreeing} of {agreeing + failing} functions agree")
    return int(bool(lacking or failing))


if __name__ == "__main__":
    sys.exit(main())
