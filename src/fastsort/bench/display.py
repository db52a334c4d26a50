"""Tables for a terminal. Cells are always plain text, never markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text


class Table(NamedTuple):
    title: str
    rows: Sequence[dict[str, str]]
    """Cells by column. A column that is empty throughout is left out."""
    prose: tuple[str, ...] = ()
    """Columns, besides the first, that hold words: aligned left, and wrapped if need be."""

    @property
    def columns(self) -> list[str]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name) for row in self.rows)]

    def is_prose(self, column: str) -> bool:
        return column in self.prose or column == self.columns[0]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = next((u for u in (("s", 1), ("ms", 1e-3)) if seconds >= u[1]), ("µs", 1e-6))
    return f"{figure(seconds / scale)} {unit}"


def figure(value: float | None, suffix: str = "") -> str:
    """About three significant digits, never with an exponent."""
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}{suffix}"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def say(lines: Iterable[str], style: str = "", stderr: bool = False) -> None:
    console = Console(stderr=stderr)
    for line in lines:
        console.print(Text(printable(line), style), soft_wrap=True)


def progress(text: str) -> None:
    """On a terminal, each step writes over the one before."""
    if sys.stderr.isatty():
        print(f"\x1b[K{printable(text)[:79]}", end="\r", file=sys.stderr, flush=True)
    elif text:
        say([text], stderr=True)


def show(table: Table) -> None:
    if not table.columns:
        return
    grid = rich.table.Table(
        box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for column in table.columns:
        grid.add_column(
            Text(printable(column)),
            justify="left" if table.is_prose(column) else "right",
            no_wrap=column not in table.prose,
            overflow="fold",
        )
    for row in table.rows:
        grid.add_row(*(Text(printable(row.get(column, ""))) for column in table.columns))
    say(["", table.title], "bold")
    console = Console()
    # In a log a row is better long than folded, and nowhere may a figure be cut short.
    console.width = max(console.width if console.is_terminal else 160, _least_width(table))
    console.print(grid)


def _least_width(table: Table) -> int:
    width = 0
    for column in table.columns:
        widest = max(map(cell_len, [column, *(row.get(column, "") for row in table.rows)]))
        width += 2 + (min(widest, 20) if column in table.prose else widest)
    return width - 2
