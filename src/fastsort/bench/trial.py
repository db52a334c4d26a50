"""One workload's inputs and right answer, and the check that comes before any timing."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from fastsort.bench import reference
from fastsort.bench.contenders.base import Contender, Recipe
from fastsort.bench.inputs import bits
from fastsort.bench.results import TORCH
from fastsort.bench.timing import Method
from fastsort.bench.workloads import Workload

_CPU_CACHE_BYTES = 32 << 20
_MOST_COPIES = 256


class WrongResult(Exception):
    pass


@dataclass
class Entry:
    """A contender with the recipe that it will be timed on."""

    contender: Contender
    recipe: Recipe
    copies: list[tuple[Any, ...]]
    turns: Iterator[int]
    seconds: float = math.inf
    """A first estimate."""
    difference: str | None = None

    def run(self, calls: int = 1) -> None:
        call, copies = self.recipe.call, self.copies
        for turn in itertools.islice(self.turns, calls):
            call(*copies[turn])

    def run_first(self) -> Any:
        return self.recipe.call(*self.copies[0])


class Trial:
    def __init__(self, workload: Workload, method: Method) -> None:
        self.job, self.method = workload.job, method
        generator = torch.Generator(method.device).manual_seed(0)
        self.copies = [workload.make(generator)]
        self.input_bytes = sum(tensor.nbytes for tensor in self.copies[0])
        wanted = math.ceil(2 * _cache_bytes(method) / self.input_bytes)
        self.copies += [
            workload.make(generator) for _ in range(1, min(max(wanted, 2), _MOST_COPIES))
        ]
        # Shared by all contenders, so that none finds its input warmed by another.
        self._turns = itertools.cycle(range(len(self.copies)))
        self._expected = reference.expected(self.job, *self.copies[0])
        self.output_bytes = sum(tensor.nbytes for tensor in self._expected)

    def enter(self, contender: Contender) -> Entry | None:
        """Its fastest correct recipe, warmed up; None if it has nothing to add on this workload."""
        right: list[Entry] = []
        wrong: list[Entry] = []
        for recipe in contender.recipes(self.job, self.copies):
            copies = [tuple(map(contender.adopt, copy)) for copy in self.copies]
            entry = Entry(contender, recipe, copies, self._turns)
            self._poison_free_memory()
            entry.difference = self.check(recipe, entry.run_first())
            # torch is the baseline even where it puts NaNs elsewhere; the row then says so.
            if entry.difference is None or contender.name == TORCH:
                entry.seconds = self._estimate(entry)
            (wrong if entry.difference else right).append(entry)
        if right or not wrong:
            return min(right, key=lambda entry: entry.seconds, default=None)
        if contender.name == TORCH:
            return wrong[0]
        raise WrongResult(wrong[0].difference)

    def check(self, recipe: Recipe, result: Any) -> str | None:
        outputs = result if isinstance(result, tuple) else (result,)
        got = [torch.as_tensor(output, device=self.method.device) for output in outputs]
        if recipe.stable:
            return reference.difference(got, self._expected)
        return reference.unstable_difference(self.job, self.copies[0][0], got, self._expected)

    def _poison_free_memory(self) -> None:
        """Or an output left unwritten could pass on another contender's recycled answer."""
        blocks = [torch.empty_like(output) for output in self._expected]
        for block in blocks:
            bits(block).fill_(0x5A)

    def _estimate(self, entry: Entry) -> float:
        seconds = self.method.clock(entry.run)
        if seconds > 10 * self.method.sample_seconds:
            return seconds
        return min(self.method.clock(entry.run) for _ in range(3))


def _cache_bytes(method: Method) -> int:
    if method.on_gpu:
        return int(torch.cuda.get_device_properties(method.device).L2_cache_size)
    return _CPU_CACHE_BYTES
