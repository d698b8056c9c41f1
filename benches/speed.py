"""Times the product beside TensorFlow on full-size models, in one run, and prints the ratios.

    pip install tensorflow
    python benches/speed.py LARGE [JOB...] [--bin target/release] [-k MODEL_REGEX] [--peers-only]

LARGE is the folder that benches/large.py wrote. Every figure is the median of three whole
processes after one warm-up, except `steady`: the median call inside one process, where the peer is
the faster of TensorFlow and TensorFlow with XLA. The product's outputs are checked as it runs.
The exit status is 1 if the geometric mean of a job's ratios is under its target, or a
model's steady state is under 0.6.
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
from pathlib import Path

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]
MODELS = ["resnet50", "mobilenet_v2", "efficientnet_b0", "bert_base", "gpt2", "vit_base", "lstm", "jax_transformer"]
# job: (models, how many times faster than the peer the product must be)
JOBS = {
    "signatures": (["resnet50", "bert_base"], 1000),
    "convert": (["resnet50", "bert_base", "lstm", "jax_transformer"], 75),
    "diff": (["bert_base"], 45),
    "cold": (MODELS, 30),
    "steady": (MODELS, 1),
}


def output_of(*command: object, allowed: tuple[int, ...] = (0,)) -> str:
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode not in allowed:
        sys.exit(f"{' '.join(map(str, command))} exited {done.returncode}: {done.stderr[-500:]}")
    return done.stdout


def process_ms(*command: object, allowed: tuple[int, ...] = (0,)) -> float:
    times = []
    for _ in range(4):
        start = time.perf_counter()
        output_of(*command, allowed=allowed)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times[1:])


def peer_ms(job: str, case: Path, scratch: Path) -> float:
    model, feed = case / "model", case / "inputs-0.npz"
    match job:
        case "signatures":
            cli = Path(sys.executable).with_name("saved_model_cli")
            return process_ms(cli, "show", "--dir", model, "--tag_set", "serve", "--signature_def", "serving_default")
        case "convert":
            return process_ms(*PEERS, "convert", model, feed, scratch / "peer.mlirbc")
        case "diff":
            return process_ms(*PEERS, "diff", model, f"{case}_tuned/model", allowed=(1,))
        case "cold":
            return process_ms(*PEERS, "run", model, feed)
    return min(
        float(output_of(*PEERS, "run", model, feed, "--repeat", 20, *jit).split()[-1]) for jit in ([], ["--jit"])
    )


def product_ms(job: str, case: Path, scratch: Path, programs: Path) -> float:
    model, inspect, spec = case / "model", programs / "tfinspect", json.loads((case / "case.json").read_text())
    checked = [
        "--feed",
        case / "inputs-0.npz",
        "--expect",
        case / "outputs-0.npz",
        "--rtol",
        spec["rtol"],
        "--atol",
        spec["atol"],
    ]
    match job:
        case "signatures":
            return process_ms(inspect, "signatures", model)
        case "convert":
            taken = process_ms(
                programs / "tfconvert", model, "--to", "stablehlo-bytecode", "-o", scratch / "own.mlirbc"
            )
            output_of(inspect, "run", scratch / "own.mlirbc", *checked)
            return taken
        case "diff":
            return process_ms(inspect, "diff", model, f"{case}_tuned/model", allowed=(1,))
        case "cold":
            return process_ms(inspect, "run", model, *checked)
    return float(
        json.loads(output_of(inspect, "run", model, *checked, "--repeat", 20, "--format", "json"))["median_ms"]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("large", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)}; default: all")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("-k", default="", metavar="MODEL_REGEX")
    parser.add_argument("--peers-only", action="store_true")
    options = parser.parse_args()

    verdicts, short = [], False
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.jobs or JOBS:
            names, target = JOBS[job]
            ratios = []
            for name in filter(re.compile(options.k).search, names):
                own = None if options.peers_only else product_ms(job, options.large / name, Path(scratch), options.bin)
                peer = peer_ms(job, options.large / name, Path(scratch))
                row = f"{job:11}{name:17} peer {peer:9.1f} ms"
                if own is not None:
                    ratios.append(peer / own)
                    row += f"   product {own:9.1f} ms   {peer / own:8.2f}x"
                print(row, flush=True)
            if ratios:
                mean = statistics.geometric_mean(ratios)
                verdicts.append(f"{job} {mean:.2f}x (target {target}x)")
                short |= mean < target or (job == "steady" and min(ratios) < 0.6)
    print("; ".join(verdicts))
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
