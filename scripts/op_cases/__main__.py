"""Records the cases in fixtures/op_cases, which tests/op_cases runs.

    python -m scripts.op_cases [FAMILY..]        Needs: tensorflow, scipy, pillow, zstandard

Each family gets a folder: its cases side by side in `model.pb.zst`, their `inputs.npz.zst` and `outputs.npz.zst`, and
`cases.txt`, with each case's name and the source of its outputs. A case is named FAMILY/OP or FAMILY/OP.VARIANT.
"""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
from pathlib import Path

os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}

import zstandard

from scripts.differential.case import Case, merged

from . import families
from .recipe import RECIPES, Recipe
from .recording import record

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures/op_cases"


def recipes_of(family: str) -> dict[str, Recipe]:
    RECIPES.clear()
    importlib.import_module(f"{families.__name__}.{family}")
    named: dict[str, Recipe] = {}
    for recipe in RECIPES:
        name = f"{family}/{recipe.op}.{recipe.variant}".removesuffix(".")
        if named.setdefault(name, recipe) is not recipe:
            raise SystemExit(f"two cases are named {name}: give one a variant")
    return dict(sorted(named.items()))


def save(folder: Path, whole: Case, recipes: dict[str, Recipe]) -> None:
    whole.save(folder)
    for name in ["model.pb", "inputs.npz", "outputs.npz"]:
        (folder / f"{name}.zst").write_bytes(zstandard.compress((folder / name).read_bytes(), 19))
        (folder / name).unlink()
    (folder / "cases.txt").write_text("".join(f"{name} {recipe.source.value}\n" for name, recipe in recipes.items()))


def record_family(family: str) -> bool:
    """Tries every case, and writes the family only if they all work."""
    recipes = recipes_of(family)
    recorded = []
    for name, recipe in recipes.items():
        try:
            recorded.append(record(name, recipe))
        except Exception as error:
            print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr)
    print(f"{family}: {len(recorded)} of {len(recipes)} cases", flush=True)
    if len(recorded) < len(recipes):
        return False
    save(FIXTURES / family, merged(recorded), recipes)
    return True


def main() -> int:
    chosen = sys.argv[1:] or [module.name for module in pkgutil.iter_modules(families.__path__)]
    failed = [family for family in chosen if not record_family(family)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
