"""What the patch did with each of a program's calls."""

from collections import Counter

from torch import Tensor

_HEADINGS = ("calls", "function", "shape", "dtype", "device", "outcome", "why")
_MOST_ROWS = 100
"""Beyond this, new shapes share a row, so that a long run neither grows nor floods the log."""


class Report:
    def __init__(self) -> None:
        self._calls: Counter[tuple[str, ...]] = Counter()

    def add(self, operator: str, input: Tensor, served: bool, why: str) -> None:
        function = operator.partition(".")[0].strip("_2").replace("_dim", "")
        shape = " x ".join(f"{size:,}" for size in input.shape) or "0-d"
        outcome = "served" if served else "handed back"
        rest = (str(input.dtype).removeprefix("torch."), str(input.device), outcome, why)
        if len(self._calls) >= _MOST_ROWS and (function, shape, *rest) not in self._calls:
            shape = "others"
        self._calls.update([(function, shape, *rest)])  # Unlike +=, one step among threads.

    def __str__(self) -> str:
        calls = self._calls.copy()
        if not calls:
            return "fastsort: this process made no call that the patch covers"
        rows = [_HEADINGS, *((f"{count:,}", *row) for row, count in calls.most_common())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        served = sum(count for row, count in calls.items() if "served" in row)
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join((f"fastsort served {served:,} of {calls.total():,} calls", *lines))
