"""Versioned JSON files: saved tunings and benchmark results."""

from __future__ import annotations

import dataclasses
import json
import os
import sys
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, TypeVar, cast, get_args, get_origin, get_type_hints

from fastsort import files

Record = TypeVar("Record")

_LARGEST_FILE = 64 << 20
_KINDS = {dict: "an object", list: "a list", str: "text", int: "a whole number", float: "a number"}


def cache_folder() -> Path:
    if chosen := os.environ.get("FASTSORT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fastsort")


class UnreadableFile(ValueError):
    """The message names the file and says what is wrong with it."""


class Format(NamedTuple):
    """A kind of file. Adding or dropping a field with a default needs no new version."""

    name: str
    version: int

    def write(self, path: Path, content: dict[str, Any]) -> None:
        text = json.dumps({"format": self.name, "version": self.version, **content}, indent=1)
        files.write(path, f"{text}\n".encode())

    def read(self, path: Path, record: type[Record]) -> Record:
        """The file as the dataclass `record`. Fields that `record` lacks are passed over."""
        try:
            with path.open("rb") as file:
                raw = file.read(_LARGEST_FILE + 1)
            if len(raw) > _LARGEST_FILE:
                raise ValueError(f"it is over {_LARGEST_FILE >> 20} MiB")
            content = json.loads(raw)
            if not isinstance(content, dict) or content.get("format") != self.name:
                raise ValueError("it holds something else")
            version = _convert(content.get("version"), int, "version")
            if version > self.version:
                raise ValueError(f"its version, {version}, needs a newer fastsort")
            return cast(Record, _convert(content, record, "file"))
        except OSError as error:
            raise UnreadableFile(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise UnreadableFile(f"cannot read {path} as {self.name}: {error}") from None


def _convert(value: Any, kind: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is object:
        return value
    if origin is UnionType:
        return None if value is None else _convert(value, arguments[0], where)
    is_record = dataclasses.is_dataclass(kind)
    expected = dict if is_record else origin or kind
    if type(value) in (int, float) and not abs(value) <= sys.maxsize:
        raise ValueError(f"{where} is out of range")
    if expected is float and type(value) is int:
        return float(value)
    if type(value) is not expected:
        raise ValueError(f"{where} should be {_KINDS[expected]}, not {value!r:.40}")
    if origin is list:
        return [_convert(item, arguments[0], f"{where}[{i}]") for i, item in enumerate(value)]
    if origin is dict:
        return {key: _convert(item, arguments[1], f"{where}.{key}") for key, item in value.items()}
    if not is_record:
        return value
    hints = get_type_hints(kind)
    for field in dataclasses.fields(kind):
        required = field.default is field.default_factory  # Both are MISSING.
        if required and field.name not in value:
            raise ValueError(f"{where} lacks {field.name!r}")
    prefix = "" if where == "file" else f"{where}."
    return kind(
        **{key: _convert(value[key], hints[key], prefix + key) for key in hints if key in value}
    )
