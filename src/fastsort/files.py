"""Writing a file without harm to what it held."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path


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
