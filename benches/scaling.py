"""Shows how each command's CPU time and memory grow when a model becomes ten times as large.

Usage: python benches/scaling.py target/release [MODEL ...] [--command NAME ...]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import generated

# Each with its larger size.
MODELS: dict[str, tuple[Callable[[Path, int], None], int]] = {
    "blocks": (generated.blocks, 250_000),
    "fan": (generated.fan, 250_000),
    "chain": (generated.chain, 100_000),
    "functions": (generated.functions, 10_000),
    "module_functions": (generated.module_functions, 10_000),
    "variables": (generated.variables, 100_000),
}

# Some read what an earlier one wrote.
COMMANDS = {
    "summary": "tfinspect model",
    "check": "tfinspect check model",
    "audit": "tfinspect audit model",
    "variables": "tfinspect variables model --stats",
    "graph": "tfinspect graph model",
    "page": "tfinspect graph model -o model.html",
    "layers": "tfinspect layers model",
    "cost": "tfinspect cost model",
    "snapshot": "tfinspect snapshot model -o model.yaml",
    "diff": "tfinspect diff model other --fail-on never --format json",
    "diff-page": "tfinspect diff model other --fail-on never --html diff.html",
    "diff-snapshot": "tfinspect diff model.yaml model",
    "text": "tfconvert model -o model.mlir",
    "bytecode": "tfconvert model -o model.mlirbc",
    "savedmodel": "tfconvert model --to savedmodel -o saved --verify",
    "run": "tfinspect run model --random",
    "reference": "tfinspect run model --random --engine reference",
    "run-text": "tfinspect run model.mlir --random",
    "run-bytecode": "tfinspect run model.mlirbc --random",
}
MOST_SECONDS = 60


def write(name: str, size: int, folder: Path) -> None:
    MODELS[name][0](folder / "model", size)
    if name == "blocks":
        generated.blocks(folder / "other", size, edited=True)
    else:
        (folder / "other").symlink_to("model")


def measure(programs: Path, line: str, folder: Path) -> tuple[float, float] | None:
    """CPU seconds and peak MB, unless the command fails."""
    program, *arguments = line.split()
    with (folder / "printed").open("wb") as printed:
        process = subprocess.Popen([programs / program, *arguments], cwd=folder, stdout=printed)
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
        _, status, usage = os.wait4(process.pid, 0)
    return None if status else (usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def check_edits(report: Path) -> None:
    details = sorted(change["detail"] for change in json.loads(report.read_text())["changes"])
    if details != ["Neg", "Relu → Tanh"]:
        sys.exit(f"wrong changes: {details[:5]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--command", nargs="+", choices=list(COMMANDS), default=list(COMMANDS))
    args = parser.parse_args()
    for name in args.models:
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            folders, size = [Path(small), Path(large)], MODELS[name][1]
            # A child's peak memory starts from its parent's, so this process has to stay small.
            with ProcessPoolExecutor(1) as writer:
                list(writer.map(write, [name] * 2, [size // 10, size], folders))
            for command in args.command:
                before, after = (measure(args.programs.resolve(), COMMANDS[command], folder) for folder in folders)
                if before is None or after is None:
                    print(f"{name:17} {command:14} failed, or took over {MOST_SECONDS} s", flush=True)
                    continue
                if (name, command) == ("blocks", "diff"):
                    check_edits(folders[1] / "printed")
                time, memory = (
                    f"{new:7.2f} {unit} ×{new / old:4.1f}" for old, new, unit in zip(before, after, ["s", "MB"])
                )
                print(f"{name:17} {command:14} {time}   {memory}", flush=True)


if __name__ == "__main__":
    main()
