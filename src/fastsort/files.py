"""Stored files: versioned JSON, written without harm to what the file held."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

_LARGEST_FILE = 64 << 20


def cache_folder() -> Path:
    if chosen := os.environ.get("FASTSORT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fastsort")


class Format(NamedTuple):
    """A kind of file. Adding or dropping a field with a default needs no new version."""

    name: str
    version: int

    def write(self, path: Path, content: dict[str, Any]) -> None:
        text = json.dumps({"format": self.name, "version": self.version, **content}, indent=1)
        write(path, f"{text}\n".encode())

    def read(self, path: Path) -> dict[str, Any]:
        """The fields, unchecked. A `ValueError` names the file and says what is wrong with it."""
        try:
            with path.open("rb") as file:
                raw = file.read(_LARGEST_FILE + 1)
            if len(raw) > _LARGEST_FILE:
                raise ValueError(f"it is over {_LARGEST_FILE >> 20} MiB")
            fields: dict[str, Any] = json.loads(raw)
            match fields:
                case {"format": self.name, "version": int(version)}:
                    if version > self.version:
                        raise ValueError(f"its version, {version}, needs a newer fastsort")
                    return fields
            raise ValueError("it holds something else")
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"cannot read {path} as {self.name}: {error}") from None


def write(path: Path, content: bytes) -> None:
    """Replace a file in one step, keeping its owner and mode. A stream is added to instead."""
    if (descriptor := _descriptor_of(path)) is not None:
        sys.stdout.flush()
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(content)
    elif is_stream(path):
        path.write_bytes(content)
    else:
        _replace(path.resolve(), content)


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device, or a file that the shell has opened for this process."""
    return path.exists() and (not path.is_file() or _descriptor_of(path) is not None)


def _descriptor_of(path: Path) -> int | None:
    named = path.parent.resolve() == Path("/dev/fd").resolve() and path.name.isdecimal()
    for descriptor in [int(path.name)] if named else [1, 2]:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            if path.exists():
                old = path.stat()
                # Only root may give a file away, and Windows has no such call.
                with suppress(OSError, AttributeError):
                    os.chown(draft, old.st_uid, old.st_gid)
                draft.chmod(old.st_mode)
            file.write(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
