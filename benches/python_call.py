"""What a call of a small model costs from Python, beyond what it costs from Rust. Needs the installed package.

    python benches/python_call.py

The Rust figure is that of `tfinspect run --repeat`, which leaves out even the lookup of the inputs' keys.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tfinspect

MODELS = Path(__file__).resolve().parents[1] / "fixtures" / "models"
CALLS = 20_000
MOST_MICROSECONDS = 50


def microseconds_from_rust(folder: Path) -> float:
    command = [str(Path(sys.executable).with_name("tfinspect")), "run", str(folder / "model"), "--format", "json"]
    printed = subprocess.check_output([*command, "--feed", str(folder / "inputs-0.npz"), "--repeat", str(CALLS)])
    return 1000 * float(json.loads(printed)["median_ms"])


def microseconds_from_python(call: Callable[[dict[str, np.ndarray]], object], feed: dict[str, np.ndarray]) -> float:
    def timed() -> float:
        start = time.perf_counter()
        call(feed)
        return time.perf_counter() - start

    return 1e6 * statistics.median(timed() for _ in range(CALLS))


def main() -> None:
    print("model            Rust  Session.run  Model.run  (µs)")
    extras = []
    for name in ["keras_mlp", "jax_mlp", "keras_cnn"]:
        model = tfinspect.Model.open(MODELS / name / "model")
        feed = dict(np.load(MODELS / name / "inputs-0.npz"))
        rust = microseconds_from_rust(MODELS / name)
        session, direct = (microseconds_from_python(call, feed) for call in (model.session().run, model.run))
        print(f"{name:12} {rust:8.1f} {session:12.1f} {direct:10.1f}")
        extras.append(max(session, direct) - rust)
    sys.exit(max(extras) > MOST_MICROSECONDS)


if __name__ == "__main__":
    main()
