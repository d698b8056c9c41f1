"""Recipes for the ops that run and do not convert. Each gets the op type to build, and also records that op's cases."""

from . import crosses, encoded, examples, serialized, strings, tables  # noqa: F401 (they register their recipes)
from .drawing import HOSTED

__all__ = ["HOSTED"]
