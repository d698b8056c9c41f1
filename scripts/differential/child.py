"""Work that is kept in another process, because it may crash, or needs settings of its own."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class Crashed(Exception):
    pass


class Child:
    """One process, which starts with the first call, and again after a crash."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        try:
            return self.pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            self._start()
            raise Crashed from None
