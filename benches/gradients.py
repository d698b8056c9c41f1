"""Times `--grad all` beside the forward call on full-size models, and measures how a loop's tape grows.

    python benches/gradients.py LARGE [--bin target/release]

LARGE is the folder that benches/large.py wrote. Each time is the least of three medians of ten calls, taken in
alternation. The exit status is 1 if a gradient takes over four times its forward call, or if ten times the steps
take over twelve times the memory.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

MODELS = ["resnet50", "bert_base"]
MOST_RATIO = 4
MOST_GROWTH = 12
WIDTH = 256

# A recurrent layer that reads a sequence and fills a list with its states.
RECURRENCE = """
func.func @main(%inputs: tensor<{steps}x{width}xf32>, %weights: tensor<{width}x{width}xf32>) -> {states} {{
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %steps = stablehlo.constant dense<{steps}> : tensor<i32>
  %first = stablehlo.constant dense<0.0> : {state}
  %empty = stablehlo.constant dense<0.0> : {states}
  %end:3 = stablehlo.while(%step = %zero, %state = %first, %states = %empty) : tensor<i32>, {state}, {states}
  cond {{
    %more = stablehlo.compare LT, %step, %steps : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  }} do {{
    %input = stablehlo.dynamic_slice %inputs, %step, %zero, sizes = [1, {width}]
      : ({states}, tensor<i32>, tensor<i32>) -> {state}
    %mixed = stablehlo.dot %state, %weights : ({state}, tensor<{width}x{width}xf32>) -> {state}
    %sum = stablehlo.add %mixed, %input : {state}
    %next = stablehlo.tanh %sum : {state}
    %filled = stablehlo.dynamic_update_slice %states, %next, %step, %zero
      : ({states}, {state}, tensor<i32>, tensor<i32>) -> {states}
    %after = stablehlo.add %step, %one : tensor<i32>
    stablehlo.return %after, %next, %filled : tensor<i32>, {state}, {states}
  }}
  return %end#2 : {states}
}}
"""


def run(programs: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in (programs / "tfinspect", "run", *arguments, "--random", "--format", "json")]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def call_ms(programs: Path, repeat: int, *arguments: object) -> float:
    done = run(programs, *arguments, "--repeat", repeat)
    if done.returncode:
        sys.exit(done.stderr)
    return float(json.loads(done.stdout)["median_ms"])


def least_kilobytes(programs: Path, *arguments: object) -> int:
    """The smallest `--max-memory` that the run accepts, to within a hundredth."""
    refused, accepted = 0, 1 << 21
    while accepted - refused > max(1, accepted // 100):
        middle = (refused + accepted) // 2
        if run(programs, *arguments, "--max-memory", f"{middle}K").returncode:
            refused = middle
        else:
            accepted = middle
    return accepted


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("large", type=Path)
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    options = parser.parse_args()

    is_short = False
    for name in MODELS:
        call = [options.large / name / "model", "--feed", options.large / name / "inputs-0.npz"]
        passes = [[call_ms(options.bin, 10, *call, *flags) for flags in ([], ["--grad", "all"])] for _ in range(3)]
        forward, gradient = (min(times) for times in zip(*passes, strict=True))
        print(f"{name:12} forward {forward:7.1f} ms   --grad all {gradient:7.1f} ms   {gradient / forward:.2f}x")
        is_short |= gradient > MOST_RATIO * forward

    memory = []
    with tempfile.TemporaryDirectory() as scratch:
        module = Path(scratch) / "recurrence.mlir"
        for steps in (100, 1000, 10_000):
            types = {"state": f"tensor<1x{WIDTH}xf32>", "states": f"tensor<{steps}x{WIDTH}xf32>"}
            module.write_text(RECURRENCE.format(steps=steps, width=WIDTH, **types))
            memory.append(least_kilobytes(options.bin, module, "--grad", "inputs"))
            taken = call_ms(options.bin, 3, module, "--grad", "inputs")
            print(f"{steps:6} steps   {memory[-1]:7} kB   {taken:7.1f} ms")
    is_short |= any(larger > MOST_GROWTH * smaller for smaller, larger in zip(memory, memory[1:], strict=False))
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
