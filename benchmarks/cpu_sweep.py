"""Times fastsort beside stable torch on the CPU: headline calls, other libraries, drawn cases.

    python benchmarks/cpu_sweep.py [--seed N] [--seconds S] [--threads N]

Each figure is torch's least time over fastsort's, from interleaved calls. With more than one thread
that is wall time, so use a quiet machine. Small cases take turns among several inputs, as a CPU
learns the branches of a short input that is sorted again and again.
"""

import argparse
import itertools
import math
import random
import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

import fastsort
from fastsort.backends.torch import trim
from fastsort.bench import environment, inputs
from fastsort.keys import bits_of

SLACK, SLACK_SECONDS = 1.15, 30e-6
"""A case is slow if it takes longer than torch's time, times the first, plus the second."""
FEWEST_KEYS, MOST_KEYS = 10, 2_000_000
KEYS_IN_TURN = 200_000
MOST_ROWS = 20_000
"""For unique with dim. torch takes seconds over many more."""
DTYPES = list(inputs.DTYPES.values())
FUNCTIONS = {"sort": 5, "argsort": 2, "unique": 3, "unique_consecutive": 1, "topk": 3}
FUNCTIONS |= dict.fromkeys(("kthvalue", "median", "nanmedian", "quantile", "nanquantile"), 1)
"""How often each is drawn."""
UNIQUE_FLAGS = ("return_inverse", "return_counts")


class Case(NamedTuple):
    function: str
    inputs: list[torch.Tensor]
    options: dict
    distribution: str = "random"

    @property
    def family(self) -> str:
        name = self.function.removeprefix("arg").removeprefix("nan")
        return f"{name}, {'random' if self.distribution == 'random' else 'patterned'} keys"

    @property
    def torch_has_an_answer(self) -> bool:
        keys = self.inputs[0]
        if self.function.endswith("quantile"):
            return keys.dtype in (torch.float32, torch.float64)
        wide_unsigned = not keys.dtype.is_signed and keys.itemsize > 1
        if not self.function.endswith("sort") and not self.function.startswith("unique"):
            return not wide_unsigned and keys.dtype != torch.bool
        # Its radix sort, for long vectors, lacks them.
        return not (wide_unsigned and keys.ndim == 1 and len(keys) >= 32_768)

    def __str__(self) -> str:
        shape = " x ".join(f"{size:,}" for size in self.inputs[0].shape)
        options = "".join(f", {name}={value}" for name, value in self.options.items())
        dtype = inputs.dtype_name(self.inputs[0].dtype)
        return f"{self.function}({shape} {self.distribution} {dtype}{options})"


class Result(NamedTuple):
    speedup: float
    seconds: float
    backend: str
    case: Case

    @property
    def of_allowance(self) -> float:
        return self.seconds / (SLACK * self.speedup * self.seconds + SLACK_SECONDS)

    @property
    def is_slow(self) -> bool:
        return self.of_allowance > 1

    def __str__(self) -> str:
        return f"{self.speedup:6.2f}x {self.seconds * 1e3:8.2f} ms  {self.backend:5}  {self.case}"


def nearly_ascending(shape, dtype, generator):
    keys = inputs.ascending(shape, dtype, generator)
    places = inputs.below(keys.numel(), (keys.numel() // 100,), torch.int64, generator)
    bits_of(keys).view(-1)[places] = bits_of(keys).view(-1)[places.flip(0)]
    return keys


def descending(shape, dtype, generator):
    return bits_of(inputs.ascending(shape, dtype, generator)).flatten().flip(0).view(dtype)


def narrow(shape, dtype, generator):
    return inputs.below(100, shape, torch.int64, generator).to(dtype)


def narrow_with_sentinel(shape, dtype, generator):
    keys = narrow(shape, dtype, generator)
    if dtype != torch.bool:
        top = math.inf if dtype.is_floating_point else torch.iinfo(dtype).max
        keys.view(-1)[::37] = torch.tensor(top, dtype=dtype)
    return keys


DISTRIBUTIONS = {
    "random": inputs.random,
    "narrow": narrow,
    "sentinel": narrow_with_sentinel,
    "7-valued": partial(inputs.few, 7),
    "constant": partial(inputs.few, 1),
    "ascending": inputs.ascending,
    "descending": descending,
    "nearly-ascending": nearly_ascending,
}


def draw_case(choose: random.Random, generator: torch.Generator) -> Case:
    """Sizes are log-uniform, so that no case sits where a threshold was tuned."""

    def log_uniform(low: int, high: int) -> int:
        return round(low * (high / low) ** choose.random())

    count = log_uniform(FEWEST_KEYS, MOST_KEYS)
    length = log_uniform(2, count)
    matrix = (-(-count // length), length)
    (function,) = choose.choices(list(FUNCTIONS), list(FUNCTIONS.values()))
    if function.startswith("unique"):
        options = {name: True for name in UNIQUE_FLAGS if choose.random() < 0.5}
        along_dim = matrix[0] <= MOST_ROWS and choose.random() < 0.3
        shape, options = (matrix, options | {"dim": 0}) if along_dim else ((count,), options)
    else:
        layouts = (((count,), {}), (matrix, {}), (matrix[::-1], {"dim": 0}))
        ((shape, options),) = choose.choices(layouts, (3, 5, 2))
        options, length = {"dim": -1} | options, shape[options.get("dim", -1)]
        options |= {
            "sort": {"descending": choose.random() < 0.5},
            "topk": {"k": log_uniform(1, length), "largest": choose.random() < 0.7},
            "kthvalue": {"k": choose.randint(1, length)},
            "quantile": {"q": round(choose.random(), 2)},
        }.get(function.removeprefix("arg").removeprefix("nan"), {})
    distribution = "random" if choose.random() < 0.3 else choose.choice(list(DISTRIBUTIONS))
    keys = make_inputs(distribution, shape, choose.choice(DTYPES), generator)
    return Case(function, keys, options, distribution)


def make_inputs(distribution, shape, dtype, generator) -> list[torch.Tensor]:
    draw = partial(DISTRIBUTIONS[distribution], shape, dtype, generator)
    return [draw().view(shape) for _ in range(min(50, max(1, KEYS_IN_TURN // math.prod(shape))))]


def seconds_of(call: Callable[[], object]) -> float:
    # On one thread, CPU time is the wall time that an idle machine would show.
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    call()
    return clock() - start


def least_times(ours, theirs, all_inputs, seconds: float) -> tuple[float, float]:
    our_times, their_times = [], []
    turns = itertools.cycle(all_inputs)
    while len(our_times) < 3 or sum(our_times) + sum(their_times) < seconds:
        # In a fixed order, the allocator can settle into giving one of them all the page faults.
        for call, times in random.sample([(ours, our_times), (theirs, their_times)], 2):
            times.append(seconds_of(partial(call, next(turns))))
    return min(our_times), min(their_times)


def trimmed(function, keys):
    """torch's outputs keep a storage as large as the input, which fastsort's may not."""
    found = function(keys)
    return tuple(map(trim, found)) if isinstance(found, tuple) else trim(found)


def measure(case: Case, seconds: float) -> Result:
    function = getattr(fastsort, case.function)
    stable = {"stable": True} if case.function.endswith("sort") else {}
    ours = partial(function, **case.options)
    theirs = partial(getattr(torch, case.function), **case.options, **stable)
    if case.function == "unique_consecutive":
        theirs = partial(trimmed, theirs)
    # Not on the first input, or whichever is timed first would find its branches learnt.
    found, expected = ours(case.inputs[-1]), theirs(case.inputs[-1])
    if "k" in case.options:  # torch may give any of the indices that tie.
        found, expected = found[0], expected[0]
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
    our_time, their_time = least_times(ours, theirs, case.inputs, seconds)
    backend = fastsort.explain(function, case.inputs[0], **case.options).backend
    return Result(their_time / our_time, our_time, backend, case)


def measure_all(cases: Iterable[Case]) -> list[Result]:
    results = []
    for case in cases:
        if case.torch_has_an_answer:
            result = measure(case, 0.004)
            # A longer look tells a slow case from an unlucky one.
            result = measure(case, 0.06) if result.is_slow else result
            results.append(result._replace(case=case._replace(inputs=[case.inputs[0].to("meta")])))
    return results


def print_headlines(generator: torch.Generator) -> None:
    scores = inputs.random((4_000_000,), torch.float32, generator)
    logits = inputs.random((32, 131_072), torch.float32, generator)
    points = inputs.below(100, (200_000, 3), torch.int64, generator)
    runs = inputs.below(2, (1_000_000,), torch.int64, generator).cumsum(0)
    for case in (
        Case("sort", [scores], {}),
        Case("sort", [logits], {}),
        Case("unique", [scores], {}),
        Case("unique", [points], {"dim": 0}),
        Case("unique_consecutive", [runs], {}, "short runs of"),
        Case("topk", [logits], {"k": 50}),
        Case("topk", [logits[:1]], {"k": 50}),
        Case("topk", [logits.view(-1, 256)[:8192]], {"k": 8}),
        Case("median", [scores[:2_000_000]], {}),
        Case("quantile", [scores[:2_000_000]], {"q": 0.99}),
    ):
        print(measure(case, 1), flush=True)


def coalesce(graph):
    """The recipe in docs/from-torch.md."""
    edges, weights = graph
    edges, inverse = fastsort.unique(edges, dim=1, return_inverse=True)
    return edges, weights.new_zeros(edges.shape[1]).index_add_(0, inverse, weights)


def coalesce_by_one_key(graph):
    """torch-geometric's method: sort `row * N + column`, and keep the first of each run."""
    edges, weights = graph
    keys, order = (edges[0] * (int(edges.max()) + 1)).add_(edges[1]).sort()
    edges, weights = edges[:, order], weights[order]
    heads = torch.cat((torch.tensor([True]), keys[1:] > keys[:-1]))
    if heads.all():
        return edges, weights
    edges = edges[:, heads]
    return edges, weights.new_zeros(edges.shape[1]).scatter_add_(0, heads.cumsum(0) - 1, weights)


def print_other_libraries(generator: torch.Generator) -> None:
    def race(title, ours, theirs, keys):
        torch.testing.assert_close(ours(keys), theirs(keys))
        our_time, their_time = least_times(ours, theirs, [keys], 1)
        print(f"{their_time / our_time:6.2f}x {our_time * 1e3:8.2f} ms  {title}", flush=True)

    print()
    for name in ("int16", "int32", "uint32", "int64", "uint64", "float32", "float64"):
        keys = inputs.random((1_000_000,), inputs.DTYPES[name], generator).numpy()
        race(f"1,000,000 {name}, beside numpy.sort", fastsort.sort_values, np.sort, keys)
    for nodes in (1000, 2_400_000):
        edges = inputs.below(nodes, (2, 1_000_000), torch.int64, generator)
        title = f"1,000,000 edges of {nodes:,} nodes, beside torch-geometric's method"
        race(title, coalesce, coalesce_by_one_key, (edges, torch.ones(1_000_000)))


def print_worst(title: str, results: list[Result]) -> None:
    results = sorted(results, key=lambda result: -result.of_allowance)
    large = [result.speedup for result in results if result.case.inputs[0].numel() >= 10_000]
    mean = f"{statistics.geometric_mean(large):.2f}x" if large else "unknown"
    slow = [result for result in results if result.is_slow]
    print(f"{title}: {len(results)} cases, {len(slow)} slow; from 10,000 keys, {mean}")
    for result in slow[:8]:
        print(f"{result}: {result.of_allowance:.2f} of the allowance")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0, help="another seed draws other cases")
    parser.add_argument("--seconds", type=float, default=45, help="time for the drawn cases")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    facts = environment.describe(torch.device("cpu"))
    print(", ".join(f"{name} {facts[name]}" for name in ("card", "threads", "torch", "numpy")))
    generator = torch.Generator().manual_seed(arguments.seed)
    print_headlines(generator)
    print_other_libraries(generator)

    choose, deadline = random.Random(arguments.seed), time.monotonic() + arguments.seconds
    in_time = iter(lambda: time.monotonic() < deadline, False)
    results = measure_all(draw_case(choose, generator) for _ in in_time)
    print()
    for title in sorted({result.case.family for result in results}):
        print_worst(title, [result for result in results if result.case.family == title])


if __name__ == "__main__":
    main()
