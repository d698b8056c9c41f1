"""Holds the product against TensorFlow on random graphs. From the repository's root, with TensorFlow, JAX and Pillow:

    python -m scripts.differential --count 5000                # chains of one to three recipes, from seed 0 on
    python -m scripts.differential --count 40 --standalone     # 40 graphs of each standalone recipe
    python -m scripts.differential --count 40 --standalone crop_edges resizing
    python -m scripts.differential --seeds 17 crop_edges:3 --keep DIR
    python -m scripts.differential --record fixtures/ops

A graph is run directly. Then it is converted with its dynamic dimensions, and run by the reference engine and by XLA.
One with strings or tables runs on both engines, and must fail where TensorFlow does.
`--record` writes the seeds in DIR/seeds.txt as fixtures for `cargo test`.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from .case import HALVES_TOLERANCE, Case, attempt, merged
from .child import Child, Crashed
from .draw import CHAINED, STANDALONE
from .judge import NOT_FOR_XLA, REFUSED, REJECTED, RIGHT, WRONG, Judge
from .optimise import optimised

# TensorFlow rejects some graphs. This many seeds are tried for each one that is asked for.
SEEDS_PER_GRAPH = 20


class Maker:
    def __init__(self) -> None:
        self.kernels, self.optimisers = Child(), Child()

    def cases(self, seeds: Iterable[str]) -> Iterator[tuple[str, Case]]:
        """The seeds that TensorFlow accepts, with their cases."""
        for seed in seeds:
            try:
                case = self.kernels.call(attempt, seed)
                if case and case.optimiser:
                    case.graph = self.optimisers.call(optimised, case.optimiser, case.graph, list(case.outputs))
            except Crashed:
                print(f"TensorFlow crashed on seed {seed}", flush=True)
                continue
            if case:
                yield seed, case


def listed_seeds(text: str) -> list[str]:
    """The seeds that words such as `7`, `0-9` and `crop_edges:0-9` stand for."""
    seeds = set()
    for word in re.sub("#.*", "", text).split():
        recipe, colon, span = word.rpartition(":")
        ends = [int(end) for end in span.split("-")]
        seeds |= {(recipe + colon, number) for number in range(ends[0], ends[-1] + 1)}
    return [f"{prefix}{number}" for prefix, number in sorted(seeds)]


def record(folder: Path) -> None:
    groups = defaultdict(list)
    for seed, case in Maker().cases(listed_seeds((folder / "seeds.txt").read_text())):
        width = "halves" if case.tolerance == HALVES_TOLERANCE else "wide"
        groups[f"standalone_{width}" if ":" in seed else width].append(case)
    for name, cases in groups.items():
        whole = merged(cases)
        whole.save(folder / name)
        (folder / name / "cut.txt").write_text("\n".join(whole.cut()) + "\n")
        files = [folder / name / file for file in ("model.pb", "inputs.npz", "outputs.npz")]
        subprocess.run(["zstd", "-19", "-qf", "--rm", *files], check=True)


def chosen_cases(options: argparse.Namespace) -> Iterator[tuple[str, Case]]:
    maker = Maker()
    if options.seeds:
        yield from maker.cases(listed_seeds(" ".join(options.seeds)))
        return
    prefixes = [""] if options.standalone is None else [f"{name}:" for name in options.standalone or STANDALONE]
    numbers = range(options.first, options.first + options.count * SEEDS_PER_GRAPH)
    for prefix in prefixes:
        yield from islice(maker.cases(f"{prefix}{number}" for number in numbers), options.count)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--standalone", nargs="*", metavar="RECIPE", help="one recipe a graph, instead of chains")
    parser.add_argument("--seeds", nargs="+")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--no-xla", action="store_true")
    parser.add_argument("--keep", type=Path, help="keep each graph that is not right in a folder under this one")
    parser.add_argument("--record", type=Path)
    options = parser.parse_args()
    if unknown := set(options.standalone or []) - set(CHAINED | STANDALONE):
        parser.error(f"there is no recipe {', '.join(sorted(unknown))}")
    if options.record:
        record(options.record)
        return 0

    judge = Judge(options.bin, not options.no_xla)
    tally: Counter[str] = Counter()
    for seed, case in chosen_cases(options):
        with tempfile.TemporaryDirectory() as scratch:
            case.save(Path(scratch))
            verdict, why = judge.verdict(case, Path(scratch))
        tally[verdict] += 1
        if verdict in (REFUSED, WRONG):
            print(f"{verdict} {seed} {'+'.join(case.names)}: {why}", flush=True)
            if options.keep:
                case.save(options.keep / seed)
    print(", ".join(f"{tally[verdict]} {verdict}" for verdict in (RIGHT, NOT_FOR_XLA, REJECTED, REFUSED, WRONG)))
    return int(tally[WRONG] > 0)


if __name__ == "__main__":
    sys.exit(main())
