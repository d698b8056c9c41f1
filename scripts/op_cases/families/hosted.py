"""The ops that run and do not convert, from the differential test's recipes."""

from __future__ import annotations

from typing import Any

from scripts.differential.draw import Draw
from scripts.differential.hosted import HOSTED
from scripts.differential.hosted.drawing import closed

from ..recipe import cases

DRAWS = 4


def drawn(d: Draw, op: str) -> Any:
    return closed(HOSTED[op](d, op))


for index in range(DRAWS):
    cases(" ".join(HOSTED), variant=f"draw{index}", redraws=100)(drawn)
