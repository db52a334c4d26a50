"""Types for command-line values. Each failure says what would have worked."""

import math
import os
import re
from argparse import ArgumentTypeError
from pathlib import Path

import torch

from fastsort.bench.inputs import DTYPES


def count(text: str) -> int:
    """A positive whole number, also as 1e6 or 1_000_000."""
    value = _number(text)
    if not (1 <= value < 2**53 and value.is_integer()):
        raise ArgumentTypeError(f"{text!r} is not a positive whole number, such as 1000 or 1e6")
    return int(value)


def positive(text: str) -> float:
    value = _number(text)
    if not 0 < value < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a positive number")
    return value


def fraction(text: str) -> float:
    value = _number(text)
    if not 0 <= value <= 1:
        raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1")
    return value


def threads(text: str) -> int:
    if count(text) > (cores := os.cpu_count() or 1):
        raise ArgumentTypeError(f"{text} is more than this machine's {cores} cores")
    return count(text)


def shape(text: str) -> tuple[int, ...]:
    try:
        return tuple(count(size) for size in re.split(r"[x,]", text.lower().strip("()[], ")))
    except ArgumentTypeError:
        raise ArgumentTypeError(f"{text!r} is not a shape, such as 1e6 or 64x131072") from None


def dtype(text: str) -> torch.dtype:
    name = text.removeprefix("torch.")
    if name not in DTYPES:
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(DTYPES)}")
    return DTYPES[name]


def device(text: str) -> torch.device:
    if not re.fullmatch(r"cpu|cuda(:[0-9]{1,2})?", text):
        raise ArgumentTypeError(f"{text!r} is not cpu, cuda or cuda:N")
    if text == "cpu":
        return torch.device("cpu")
    index = int(text.partition(":")[2] or 0)
    if index >= torch.cuda.device_count():
        raise ArgumentTypeError(f"no {text}: torch sees {torch.cuda.device_count()} GPUs")
    return torch.device("cuda", index)


def output(text: str) -> Path:
    """Refused now, not after minutes of timing, if it could not be written."""
    path = Path(text).expanduser()
    try:
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    except OSError as error:
        raise ArgumentTypeError(f"cannot write {path}: {error.strerror}") from None
    if path.is_dir():
        raise ArgumentTypeError(f"{path} is a folder: name a file")
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise ArgumentTypeError(f"cannot write {path}: {nearest} is not a writable folder")
    return path


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
