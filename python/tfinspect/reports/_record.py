"""What all reports share: being made from the fields of their JSON, and a repr that fits a screen."""

import copy
import dataclasses
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

_Self = TypeVar("_Self", bound="Record")

# Of a list or a dict, in a repr.
_SHOWN_ITEMS = 6
_LONGEST_LINE = 100


def _typed(hint: Any, value: Any) -> Any:
    """The JSON leaves out what is empty, and writes a number that is not finite as text."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _typed(arguments[0], value)
    if origin in (list, tuple):
        return origin(_typed(arguments[0], item) for item in value or [])
    if origin is dict:
        return {key: _typed(arguments[1], item) for key, item in (value or {}).items()}
    if hint is float:
        return float(value)
    if hint is str:
        return value or ""
    return hint._of(value) if isinstance(hint, type) and issubclass(hint, Record) else value


def _enclosed(opening: str, items: list[str], closing: str) -> str:
    """On one line if it fits, else with a line for each item."""
    line = f"{opening}{', '.join(items)}{closing}"
    if len(line) <= _LONGEST_LINE and "\n" not in line:
        return line
    return opening + "".join("\n  " + item.replace("\n", "\n  ") + "," for item in items) + f"\n{closing}"


def _abridged(value: object) -> str:
    if isinstance(value, str) and len(value) > _LONGEST_LINE:
        return f"{value[:_LONGEST_LINE]!r}..."
    if not isinstance(value, list | dict):
        return repr(value)
    rest = [f"... {len(value) - _SHOWN_ITEMS} more"] if len(value) > _SHOWN_ITEMS else []
    if isinstance(value, dict):
        return _enclosed("{", [f"{key!r}: {_abridged(value[key])}" for key in list(value)[:_SHOWN_ITEMS]] + rest, "}")
    return _enclosed("[", [_abridged(item) for item in value[:_SHOWN_ITEMS]] + rest, "]")


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Record:
    """A report, or a part of one."""

    _json: Mapping[str, Any] = dataclasses.field(repr=False, compare=False)

    @classmethod
    def _of(cls: type[_Self], json: Mapping[str, Any], **ready: Any) -> _Self:
        ready["_json"] = json
        others = (field for field in dataclasses.fields(cls) if field.name not in ready)
        typed = {field.name: _typed(field.type, json.get(field.name)) for field in others}
        return cls(**typed, **ready)

    def to_dict(self) -> dict[str, Any]:
        """Plain dicts and lists, with the fields that the command's JSON has."""
        return copy.deepcopy(dict(self._json))

    def __repr__(self) -> str:
        """Leaves out what is empty, and the ends of long lists and texts."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.repr}
        shown = [f"{name}={_abridged(value)}" for name, value in values.items() if value not in (None, "", [], {})]
        return _enclosed(f"{type(self).__name__}(", shown, ")")
