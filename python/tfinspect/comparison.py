"""Comparing two models."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _native, options
from ._arrays import native_options
from .model import Model
from .options import FilePath
from .reports import Diff

if TYPE_CHECKING:
    from typing_extensions import Unpack


def diff(old: Model | FilePath, new: Model | FilePath, **keywords: Unpack[options.Diff]) -> Diff:
    """Says what changed in meaning from `old` to `new`: signatures, graph, weights, assets, tables and outputs.

    Each side is a model, or the path of a model, a checkpoint or a snapshot. The report is true if anything changed,
    and its `failed` is the policy's verdict. If the policy depends on something that could not be compared, this
    raises, and the exception has the rest as its `report`. `options.Diff` has the keywords.
    """
    older, newer = (side._native if isinstance(side, Model) else side for side in (old, new))
    native = _native.Comparison(older, newer, native_options(keywords))
    report = Diff._of(native.fields(), _native=native)
    if error := native.unanswered():
        error.report = report
        raise error
    return report
