"""Holds the product against TensorFlow on random graphs. From the repository's root, with TensorFlow installed:

    python -m scripts.differential --count 5000        # seeds from 0 on, until TensorFlow has run 5,000 graphs
    python -m scripts.differential --seeds 17 --keep DIR
    python -m scripts.differential --record fixtures/ops

Each graph is a chain of one to three recipes. It is run directly, and converted with its dynamic dimensions and
then run. `--record` writes the seeds in DIR/seeds.txt as one fixture for `cargo test`.
"""

from __future__ import annotations

import argparse
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}

import numpy as np
import tensorflow as tf

from . import arrays, maths, networks  # noqa: F401 (they register their recipes)
from .draw import RECIPES, Draw

# Without this, Grappler would answer in place of the kernels.
CONFIG = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1)
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0


@dataclass
class Case:
    names: list[str]
    inputs: dict[str, np.ndarray]
    outputs: dict[str, np.ndarray]
    tolerance: float


def build(seed: int) -> Case:
    """Adds the seed's graph to the default graph, and runs it."""
    d = Draw(seed)
    case = Case([d.pick(list(RECIPES)) for _ in range(d.int(1, 3))], {}, {}, 2e-4)
    for step, name in enumerate(case.names):
        with tf.name_scope(f"seed{seed}_{step}_{name}"):
            tensors = tf.nest.flatten(RECIPES[name](d))
            d.has_halves |= any("float16" in x.dtype.name for x in tensors)
            tensors = [tf.cast(x, tf.float32) if x.dtype == tf.bfloat16 else x for x in tensors]
        with tf.compat.v1.Session(config=CONFIG) as session:
            values = [np.asarray(value) for value in session.run(tensors, d.feeds)]
        case.outputs |= {tensor.name: value for tensor, value in zip(tensors, values)}
        chains = not d.has_halves and not tensors[0].dtype.is_complex and values[0].size < 700
        d.previous = (tensors[0], list(values[0].shape)) if chains else None
    case.inputs = {tensor.name: value for tensor, value in d.feeds.items()}
    case.tolerance = 4e-2 if d.has_halves else case.tolerance
    return case


def save(graph: tf.Graph, case: Case, folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    np.savez_compressed(folder / "inputs.npz", **case.inputs)  # type: ignore[arg-type]
    np.savez_compressed(folder / "outputs.npz", **case.outputs)  # type: ignore[arg-type]
    return ["--inputs", ",".join(case.inputs), "--outputs", ",".join(case.outputs)]


def difference(case: Case, path: Path) -> str | None:
    with np.load(path) as results:
        for key, want in case.outputs.items():
            got = results[key]
            if (got.dtype, got.shape) != (want.dtype, want.shape):
                return f"{key} is {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
            if want.dtype.kind in "fc":
                scale = min(max(1.0, float(np.abs(want[np.isfinite(want)]).max(initial=0))), 30)
                same = np.isclose(got, want, case.tolerance, case.tolerance * scale / 10, equal_nan=True)
            else:
                same = got == want
            if not same.all():
                return f"{key} {want.dtype}: {got[~same][:3]}, not {want[~same][:3]}"
    return None


def judge(case: Case, cut: list[str], folder: Path, programs: Path) -> tuple[str, str]:
    """`right`, `refused` (for a stated limit) or `wrong`, and why."""
    feed = ["--feed", folder / "inputs.npz"] * bool(case.inputs) + ["-o", folder / "got.npz"]
    commands = [
        ["tfinspect", "run", folder / "model.pb", *cut, *feed],
        ["tfconvert", folder / "model.pb", *cut, "-o", folder / "model.mlirbc"],
        ["tfinspect", "run", folder / "model.mlirbc", "--engine", "reference", *feed],
    ]
    for step, (program, *arguments) in enumerate(commands):
        done = subprocess.run(
            [programs / str(program), *map(str, arguments)], capture_output=True, text=True, timeout=60
        )
        if done.returncode:
            said = " ".join(re.sub(r"(?m)^(note|  hint).*$", "", done.stderr).split())
            return "refused" if "in the way of conversion" in said else "wrong", f"step {step}: {said[-330:]}"
        if program == "tfinspect" and (why := difference(case, folder / "got.npz")):
            return "wrong", f"step {step}: {why}"
    return "right", ""


def attempt(seed: int) -> tuple[tf.Graph, Case] | None:
    """The seed's graph, unless TensorFlow rejects it."""
    with tf.Graph().as_default() as graph:
        try:
            return graph, build(seed)
        except (tf.errors.OpError, TypeError, ValueError, LookupError):
            return None


def record(folder: Path) -> None:
    words = re.sub("#.*", "", (folder / "seeds.txt").read_text()).split()
    seeds = {seed for word in words for seed in range(int(word.split("-")[0]), int(word.split("-")[-1]) + 1)}
    parts = {name: (tf.Graph(), Case([], {}, {}, 0)) for name in ("wide", "halves")}
    for graph, case in filter(None, map(attempt, sorted(seeds))):
        whole, merged = parts["halves" if case.tolerance > 1e-2 else "wide"]
        with whole.as_default():
            tf.import_graph_def(graph.as_graph_def(), name="")
        merged.inputs |= case.inputs
        merged.outputs |= case.outputs
    for name, (whole, merged) in parts.items():
        cut = save(whole, merged, folder / name)
        (folder / name / "cut.txt").write_text("\n".join(cut) + "\n")
        # One stream over all the small arrays compresses far better than each on its own.
        np.savez(folder / name / "inputs.npz", **merged.inputs)  # type: ignore[arg-type]
        np.savez(folder / name / "outputs.npz", **merged.outputs)  # type: ignore[arg-type]
        files = [folder / name / file for file in ("model.pb", "inputs.npz", "outputs.npz")]
        subprocess.run(["zstd", "-19", "-qf", "--rm", *files], check=True)


def try_seed(seed: int, programs: Path, keep: Path | None) -> str | None:
    if not (built := attempt(seed)):
        return None
    graph, case = built
    with tempfile.TemporaryDirectory() as scratch:
        verdict, why = judge(case, save(graph, case, Path(scratch)), Path(scratch), programs)
    if verdict != "right":
        print(f"{verdict} {seed} {'+'.join(case.names)}: {why}", flush=True)
        if keep:
            save(graph, case, keep / str(seed))
    return verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--keep", type=Path, help="keep each graph that is not right in a folder under this one")
    parser.add_argument("--record", type=Path)
    options = parser.parse_args()
    tf.get_logger().setLevel("ERROR")
    if options.record:
        record(options.record)
        return 0

    tally: Counter[str] = Counter()
    worker = ProcessPoolExecutor(1)
    for seed in options.seeds or itertools.count(options.first):
        if tally.total() == options.count:
            break
        try:
            tally.update(filter(None, [worker.submit(try_seed, seed, options.bin, options.keep).result()]))
        except BrokenProcessPool:
            print(f"TensorFlow crashed on seed {seed}", flush=True)
            worker = ProcessPoolExecutor(1)
    worker.shutdown()
    print(", ".join(f"{tally[verdict]} {verdict}" for verdict in ("right", "refused", "wrong")))
    return int(tally["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
