"""Hands converted models to the programs that users run them with, and compares with the recorded outputs.

    pip install tensorflow iree-base-compiler iree-base-runtime
    python scripts/interop.py {iree,iree-dynamic,tensorflow} CASE...

A CASE is a folder with a model (`model`, or `model.*`), `inputs-N.npz` and `outputs-N.npz`, as under
fixtures/models. An optional `case.json` gives `rtol`, `atol` and the `args` that select the computation.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]
Runner = Callable[[Arrays], Arrays]


class Case:
    def __init__(self, folder: Path, programs: Path) -> None:
        spec = folder / "case.json"
        self.spec: dict[str, Any] = json.loads(spec.read_text()) if spec.exists() else {}
        self.model, self.programs = min(folder.glob("model*")), programs
        self.runs = [
            (dict(np.load(path)), dict(np.load(folder / path.name.replace("inputs", "outputs"))))
            for path in sorted(folder.glob("inputs-*.npz"))
        ]

    def call(self, program: str, *arguments: object) -> str:
        done = subprocess.run([self.programs / program, *map(str, arguments)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def convert(self, *flags: object) -> None:
        self.call("tfconvert", self.model, *self.spec.get("args", []), *flags)

    def check(self, run: Runner, runs: int) -> None:
        for inputs, wanted in self.runs[:runs]:
            got = run(inputs)
            for key, want in wanted.items():
                rtol, atol = self.spec.get("rtol", 1e-4), self.spec.get("atol", 1e-5)
                np.testing.assert_allclose(got[key], want, rtol, atol, err_msg=key, strict=True)


def through_iree(case: Case, scratch: Path, is_dynamic: bool) -> None:
    import iree.compiler
    import iree.runtime

    shapes = [f"--shape={key}={','.join(map(str, value.shape))}" for key, value in case.runs[0][0].items()]
    case.convert("-o", scratch / "model.mlir", "--for", "iree", *([] if is_dynamic else shapes))
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-input-demote-f64-to-f32=false"]
    compiled = iree.compiler.compile_file(
        str(scratch / "model.mlir"), input_type="stablehlo", target_backends=["llvm-cpu"], extra_args=flags
    )
    module = iree.runtime.load_vm_flatbuffer(compiled, driver="local-sync")

    def run(inputs: Arrays) -> Arrays:
        results = module.main(*(inputs[key] for key in sorted(inputs, key=str.encode)))
        results = results if isinstance(results, (tuple, list)) else [results]
        return {key: value.to_host() for key, value in zip(sorted(case.runs[0][1], key=str.encode), results)}

    case.check(run, len(case.runs) if is_dynamic else 1)


def through_tensorflow(case: Case, scratch: Path) -> None:
    import tensorflow as tf

    case.convert("--to", "savedmodel", "-o", scratch / "model")
    loaded = tf.saved_model.load(str(scratch / "model"))
    (signature,) = loaded.signatures.values()

    def run(inputs: Arrays) -> Arrays:
        results = signature(**{key: tf.constant(value) for key, value in inputs.items()})
        return {key: value.numpy() for key, value in results.items()}

    case.check(run, len(case.runs))


ROUTES: dict[str, Callable[[Case, Path], None]] = {
    "iree": lambda case, scratch: through_iree(case, scratch, False),
    "iree-dynamic": lambda case, scratch: through_iree(case, scratch, True),
    "tensorflow": through_tensorflow,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("route", choices=ROUTES)
    parser.add_argument("cases", nargs="+", type=Path, metavar="CASE")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    failed = 0
    for folder in options.cases:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                ROUTES[options.route](Case(folder, options.bin), Path(scratch))
            except Exception as error:  # Each consumer has its own kinds of error.
                failed += 1
                print(f"FAIL {folder.name}: {' '.join(str(error).split())[:600]}", flush=True)
    print(f"{len(options.cases) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
