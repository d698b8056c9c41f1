"""Inspect, diff, run and convert TensorFlow models to StableHLO, without TensorFlow.

    model = tfinspect.Model.open("model/")
    print(model.layers())
    outputs = model.run({"image": array})
    module = model.convert(shapes={"image": (1, 224, 224, 3)})
    report = tfinspect.diff("old/", "new/")

`tfinspect.reports` has the classes of the reports, and `tfinspect.options` describes the keyword arguments.
"""

from . import _native, options, reports
from .comparison import diff
from .errors import (
    CheckFailedError,
    Error,
    FileError,
    InternalError,
    InvalidInputError,
    LimitError,
    NoteWarning,
    ResultWarning,
    UnsupportedError,
    UsageError,
    VerificationError,
)
from .model import Model
from .module import Module
from .session import Session

__all__ = [
    "RECORDER_SCRIPT",
    "CheckFailedError",
    "Error",
    "FileError",
    "InternalError",
    "InvalidInputError",
    "LimitError",
    "Model",
    "Module",
    "NoteWarning",
    "ResultWarning",
    "Session",
    "UnsupportedError",
    "UsageError",
    "VerificationError",
    "diff",
    "options",
    "reports",
    "set_threads",
]

__version__: str = _native.VERSION

RECORDER_SCRIPT: str = _native.RECORDER_SCRIPT
"""A script that records a signature's inputs, outputs and intermediates wherever TensorFlow is."""


def set_threads(count: int | None) -> None:
    """Makes later calls compute on at most so many threads; `None` for one on each core.

    Each call then starts its own threads. The environment variable `RAYON_NUM_THREADS`, if it is set before the first
    call, limits them without that cost.
    """
    _native.set_threads(count)
