"""The exceptions and the warnings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any


class Error(Exception):
    """What went wrong, where, and what to try. `str()` has all three."""

    message: str = ""
    """The cause alone."""
    hint: str | None = None
    """What to try next."""
    file: Path | None = None
    """The file at fault."""
    line: int | None = None
    """In a text, from 1."""
    column: int | None = None
    offset: int | None = None
    """In a binary file, in bytes."""
    notes: Sequence[str] = ()
    """What the work had noted before it failed."""
    report: Any = None
    """What was found all the same: a `reports.Export` for a failed verification, or a `reports.Diff`."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class InvalidInputError(Error):
    """A file is damaged, or breaks its format's rules."""


class UnsupportedError(Error):
    """The model is sound, but uses something that cannot be converted or run here."""


class UsageError(Error, ValueError):
    """The request is wrong: an unknown signature, a missing input, options that do not go together."""


class LimitError(Error):
    """The input is over one of the documented limits."""


class CheckFailedError(Error):
    """An assertion inside the model failed while it ran."""


class VerificationError(Error):
    """A converted module gave wrong outputs, or none that show anything, and so was not written."""


class InternalError(Error):
    """A fault of tfinspect's own."""


class NoteWarning(UserWarning):
    """A choice that was made on your behalf, or a way in which the result departs from the model."""


class ResultWarning(NoteWarning):
    """The result may not be what you take it for, as when a call's changes to variables are lost."""


_KINDS: dict[str, type[Error]] = {
    "io": FileError,
    "invalid": InvalidInputError,
    "unsupported": UnsupportedError,
    "usage": UsageError,
    "limit": LimitError,
    "check_failed": CheckFailedError,
    "verification": VerificationError,
}


def _of_kind(*, kind: str, text: str, **attributes: object) -> Error:
    """The native module makes its exceptions through this."""
    error = _KINDS.get(kind, InternalError)(text)
    vars(error).update(attributes)
    return error


def _usage(message: str, hint: str) -> Error:
    return _of_kind(kind="usage", text=f"{message}\n  hint: {hint}", message=message, hint=hint)
