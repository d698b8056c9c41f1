"""Times the product beside its peers on full-size models, and prints the ratios.

    python benches/speed.py LARGE [JOB...] [--bin target/release] [-k MODEL_REGEX] [--engines A,B] [--rounds N]

peers.py says what to install, and LARGE is the folder that large.py wrote. `steady` and `batch` time the median call
inside one process, beside the fastest of TensorFlow, XLA, OpenVINO and ONNX Runtime. The other jobs time a whole
process after a warm-up: `cold` beside the faster of TensorFlow and OpenVINO, which read a SavedModel, and the rest
beside TensorFlow. Each round times all sides in turn, and a figure is the median over the rounds. Outputs are checked,
and a peer that fails or gives other outputs is left out.

The exit status is 1 if the geometric mean of a job's ratios is under its target, or a model's calls are under 0.9.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from peers import ENGINES

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]
MODELS = ["resnet50", "mobilenet_v2", "efficientnet_b0", "bert_base", "gpt2", "vit_base", "lstm", "jax_transformer"]
LEAST_RATIO = 0.9

# Takes one measurement, in milliseconds.
Timer = Callable[[], float]


@dataclass
class Job:
    models: list[str]
    # How many times faster than the peer the product must be.
    target: float
    # The calls that are timed in one process. With none, the process is timed.
    calls: int = 0


JOBS = {
    "signatures": Job(["resnet50", "bert_base"], 1500),
    "convert": Job(["resnet50", "bert_base", "lstm", "jax_transformer"], 120),
    "diff": Job(["bert_base"], 45),
    "cold": Job(MODELS, 15),
    "steady": Job(MODELS, 1.1, calls=20),
    "batch": Job(["resnet50_batch32", "mobilenet_v2_batch32"], 1, calls=5),
}


class Failed(Exception):
    pass


def output_of(*command: object, status: int = 0) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != status:
        raise Failed(f"{' '.join(words)} exited {done.returncode}: {done.stderr[-500:]}")
    return done.stdout


def whole_process(*command: object, status: int = 0) -> Timer:
    """Runs the command once, which warms the page cache."""

    def timer() -> float:
        start = time.perf_counter()
        output_of(*command, status=status)
        return (time.perf_counter() - start) * 1000

    timer()
    return timer


def own_calls(programs: Path, calls: int, *arguments: object) -> Timer:
    command = [programs / "tfinspect", "run", *arguments, "--repeat", calls, "--format", "json"]
    return lambda: float(json.loads(output_of(*command))["median_ms"])


def peer_calls(calls: int, *arguments: object) -> Timer:
    return lambda: float(output_of(*PEERS, "run", *arguments, "--repeat", calls).split()[-1])


def in_turn(timers: dict[str, Timer], rounds: int) -> dict[str, float]:
    """The median of each, taken in alternation, since other work on the machine comes and goes."""
    taken = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {name: statistics.median(times[name] for times in taken) for name in timers}


def gives_the_outputs(engine: str, case: Path, scratch: Path) -> bool:
    spec = json.loads((case / "case.json").read_text())
    try:
        output_of(
            *PEERS, "run", case / "model", case / "inputs-0.npz", "--engine", engine, "--out", scratch / "out.npz"
        )
    except Failed:
        return False
    with np.load(scratch / "out.npz") as got, np.load(case / "outputs-0.npz") as wanted:
        return all(key in got and np.allclose(got[key], wanted[key], spec["rtol"], spec["atol"]) for key in wanted)


def peer_timers(job: str, case: Path, scratch: Path, engines: list[str]) -> dict[str, Timer]:
    model, feed = case / "model", case / "inputs-0.npz"
    match job:
        case "signatures":
            cli = Path(sys.executable).with_name("saved_model_cli")
            shown = ["--dir", model, "--tag_set", "serve", "--signature_def", "serving_default"]
            return {"tensorflow": whole_process(cli, "show", *shown)}
        case "convert":
            return {"tensorflow": whole_process(*PEERS, "convert", model, feed, scratch / "peer.mlirbc")}
        case "diff":
            return {"tensorflow": whole_process(*PEERS, "diff", model, f"{case}_tuned/model", status=1)}
        case "cold":
            readers = [engine for engine in engines if engine in ("tensorflow", "openvino")]
            able = [engine for engine in readers if gives_the_outputs(engine, case, scratch)]
            return {engine: whole_process(*PEERS, "run", model, feed, "--engine", engine) for engine in able}
    able = [engine for engine in engines if gives_the_outputs(engine, case, scratch)]
    return {engine: peer_calls(JOBS[job].calls, model, feed, "--engine", engine) for engine in able}


def own_timer(job: str, case: Path, scratch: Path, programs: Path) -> Timer:
    model, inspect, spec = case / "model", programs / "tfinspect", json.loads((case / "case.json").read_text())
    checked = ["--feed", case / "inputs-0.npz", "--expect", case / "outputs-0.npz"]
    checked += ["--rtol", spec["rtol"], "--atol", spec["atol"]]
    match job:
        case "signatures":
            return whole_process(inspect, "signatures", model)
        case "convert":
            module = scratch / "own.mlirbc"
            timer = whole_process(programs / "tfconvert", model, "--to", "stablehlo-bytecode", "-o", module)
            output_of(inspect, "run", module, *checked)
            return timer
        case "diff":
            return whole_process(inspect, "diff", model, f"{case}_tuned/model", status=1)
        case "cold":
            return whole_process(inspect, "run", model, *checked)
    return own_calls(programs, JOBS[job].calls, model, *checked)


def ratio_of(job: str, model: str, scratch: Path, options: argparse.Namespace) -> float | None:
    """Prints a model's row. None if no peer runs it."""
    case = options.large / model
    timers = peer_timers(job, case, scratch, options.engines.split(","))
    peers = in_turn({"own": own_timer(job, case, scratch, options.bin), **timers}, options.rounds)
    own = peers.pop("own")
    ratio = min(peers.values()) / own if peers else None
    times = ", ".join(f"{peer} {taken:.1f}" for peer, taken in peers.items())
    print(f"{job:11}{model:21}{own:9.1f} ms " + (f"{ratio:8.2f}x   {times}" if ratio else "no peer ran it"), flush=True)
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("large", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)}; default: all")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("-k", default="", metavar="MODEL_REGEX")
    parser.add_argument("--engines", default=",".join(ENGINES), metavar="A,B")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    options = parser.parse_args()

    verdicts, is_short = [], False
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.jobs or JOBS:
            job = JOBS[name]
            models = filter(re.compile(options.k).search, job.models)
            ratios = [ratio for model in models if (ratio := ratio_of(name, model, Path(scratch), options))]
            if ratios:
                mean = statistics.geometric_mean(ratios)
                verdicts.append(f"{name} {mean:.2f}x (target {job.target}x)")
                is_short |= mean < job.target or (job.calls > 0 and min(ratios) < LEAST_RATIO)
    print("; ".join(verdicts))
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
