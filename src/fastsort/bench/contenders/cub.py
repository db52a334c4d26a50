"""CUB at its best: typed keys, 32-bit indices widened afterwards, workspace allocated ahead."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from fastsort.bench import nvcc
from fastsort.bench.compositions import distinct_rows
from fastsort.bench.contenders import cub_library
from fastsort.bench.contenders.base import Contender, Recipe, Unavailable, need_gpu
from fastsort.bench.contenders.cub_library import Algorithm, Unit
from fastsort.bench.environment import usable_cores
from fastsort.bench.inputs import Shape
from fastsort.bench.workloads import SELECTIONS, Job, Workload

_MOST_CHAINED_SORTS = 16


@dataclass
class Cub(Contender):
    source: Path
    told_range: bool
    """Pass `end_bit`, which no other contender is given. Such a column is not a peer."""
    unbuilt: dict[Unit, str] = field(default_factory=dict)
    """What nvcc refused, and why, so that no row spends time on it again."""

    def __post_init__(self) -> None:
        self.name = "CUB+end_bit" if self.told_range else "CUB"

    def build(self, device: torch.device, workloads: Sequence[Workload]) -> None:
        def compile_unit(unit: Unit) -> None:
            try:
                cub_library.build(self.source, unit, architecture)
            except (nvcc.CompileError, OSError) as error:
                self.unbuilt[unit] = str(error)

        if self.told_range:  # It shares the other column's libraries.
            return
        architecture = nvcc.architecture(device)
        units = {
            Unit(name, workload.dtype, workload.job.descending)
            for workload in workloads
            for name in algorithms(workload.job, workload.shape)
        }
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(compile_unit, sorted(units, key=str, reverse=True)))

    def probe(self, device: torch.device) -> dict[str, str]:
        need_gpu(device)
        if not (self.source / cub_library.SOURCE).exists():
            raise Unavailable("needs benchmarks/cub from the repository: see --cub-source")
        try:
            return {"nvcc": nvcc.version()}
        except nvcc.CompileError as error:
            raise Unavailable(str(error)) from None

    def recipes(self, job: Job, copies: Sequence[tuple[Tensor, ...]]) -> Iterator[Recipe]:
        keys = copies[0][0]
        names = algorithms(job, tuple(keys.shape))
        end_bit = 8 * keys.element_size()
        if self.told_range:
            names = [name for name in names if name != "segmented_sort"]  # It takes no range.
            end_bit = max(_used_bits(copy[0]) for copy in copies)
            if not names or end_bit == 8 * keys.element_size():
                return
        elif not names:
            raise Unavailable("has no recipe for this call")

        def load(name: str, count: int, segments: int = 1, **tensors: Tensor) -> Algorithm:
            unit = Unit(name, keys.dtype, job.descending)
            if unit in self.unbuilt:
                raise Unavailable(self.unbuilt[unit])
            run = cub_library.load(self.source, unit, keys.device)
            return Algorithm(run, keys.device, count, segments, end_bit, **tensors)

        if job.function == "unique" and job.dim is None:
            yield _unique(job, keys, *(load(name, keys.numel()) for name in names))
        elif job.function in ("unique", "lexsort"):
            length = keys.shape[job.axis]
            yield from (_chained(job, length, load(name, length)) for name in names)
        elif job.function == "sort_by_key":
            yield _sort_by_key(load(names[0], len(keys)))
        elif job.function == "segmented_sort":
            offsets = copies[0][1]
            for name in names:
                algorithm = load(name, len(keys), len(offsets) - 1, offsets=offsets)
                yield _sort(job, name, keys, algorithm)
        else:
            length = keys.shape[job.axis]
            offsets = torch.arange(0, keys.numel() + 1, length, device=keys.device)
            for name in names:
                algorithm = load(name, keys.numel(), len(offsets) - 1, offsets=offsets)
                yield _sort(job, name, keys, algorithm)


def algorithms(job: Job, shape: Shape) -> list[str]:
    """The functions of peer.cu that a job uses, or for rows, those that could be the fastest."""
    count, length = torch.Size(shape).numel(), shape[job.axis]
    rows = count // length
    if count >= 2**31 or job.function in SELECTIONS or not job.has_array_recipe(len(shape)):
        return []
    if job.function == "unique" and job.dim is None:
        runs = "count_runs" if job.counts else "select_unique"
        return ["radix_sort_pairs", runs, "invert"] if job.inverse else ["radix_sort_keys", runs]
    if job.function in ("unique", "lexsort"):
        return ["radix_sort_pairs"] if rows <= _MOST_CHAINED_SORTS else []
    if job.function == "segmented_sort":
        return ["segmented_sort"]
    if job.function == "sort_values":
        return ["radix_sort_keys"] if rows == 1 else []
    if rows == 1:
        return ["radix_sort_pairs"]
    return [
        "segmented_sort",
        *(["segmented_radix_sort"] if length >= 512 else []),
        *(["radix_sort_pairs"] if rows <= 256 else []),
    ]


def _used_bits(keys: Tensor) -> int:
    if keys.dtype == torch.bool:
        return 1
    if keys.is_floating_point() or not keys.dtype.is_signed or int(keys.min()) < 0:
        return 8 * keys.element_size()
    used = max(1, int(keys.max()).bit_length())
    # Only the sign bit is spare in keys that are merely positive, and that saves no pass.
    return used if used < 8 * keys.element_size() - 1 else 8 * keys.element_size()


def _positions(count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The indices to carry, made ahead, and room for them once sorted."""
    positions = torch.arange(count, dtype=torch.int32, device=device)
    return positions, torch.empty_like(positions)


def _sort(job: Job, name: str, first: Tensor, sort: Algorithm) -> Recipe:
    if job.function == "sort_values":
        return Recipe(name, lambda keys: sort.sort(keys), held_bytes=sort.held_bytes)
    positions, order = _positions(first.numel(), first.device)
    positions %= first.shape[job.axis]
    strided = job.axis % first.ndim != first.ndim - 1

    def call(keys: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
        if strided:
            keys = keys.transpose(job.axis, -1).contiguous()
        indices = torch.empty_like(keys, dtype=torch.int64)
        values = sort.sort(keys, payload=positions, order=order, wide=indices)
        outputs = (indices,) if job.function == "argsort" else (values, indices)
        # Left as views, which spares CUB the transposes that the others pay for.
        return tuple(output.transpose(job.axis, -1) for output in outputs) if strided else outputs

    # DeviceSegmentedSort reads its group sizes back to the host.
    capturable = name != "segmented_sort"
    return Recipe(name, call, capturable, held_bytes=sort.held_bytes + 2 * order.nbytes)


def _sort_by_key(sort: Algorithm) -> Recipe:
    def call(keys: Tensor, payload: Tensor) -> tuple[Tensor, Tensor]:
        moved = torch.empty_like(payload)
        return sort.sort(keys, payload=payload, order=moved), moved

    return Recipe("radix_sort_pairs", call, held_bytes=sort.held_bytes)


def _chained(job: Job, length: int, sort: Algorithm) -> Recipe:
    positions, _ = _positions(length, sort.device)

    def lexsort(keys: Sequence[Tensor]) -> Tensor:
        order = positions
        for key in keys:
            gathered = key.contiguous() if order is positions else key.index_select(0, order)
            carried, order = order, torch.empty_like(order)
            sort.sort(gathered, payload=carried, order=order)
        return order.long()

    def unique(rows: Tensor) -> tuple[Tensor, ...]:
        return distinct_rows(torch, rows, lexsort(rows.unbind(1)[::-1]), job)

    held = sort.held_bytes + positions.nbytes
    if job.function == "lexsort":
        return Recipe("chained radix sorts", lexsort, held_bytes=held)
    return Recipe("chained radix sorts, compare", unique, capturable=False, held_bytes=held)


def _unique(
    job: Job, first: Tensor, sort: Algorithm, runs: Algorithm, invert: Algorithm | None = None
) -> Recipe:
    positions, order = _positions(first.numel() if invert else 0, first.device)
    total = first.new_empty((), dtype=torch.int64)

    def call(keys: Tensor) -> tuple[Tensor, ...]:
        carried = {"payload": positions, "order": order} if invert else {}
        ordered = sort.sort(keys.view(-1), **carried)
        values = torch.empty_like(ordered)
        counts = total.new_empty(len(ordered) if job.counts else 0)
        runs(keys=ordered, sorted=values, wide=counts, total=total)
        inverse = total.new_empty(keys.shape if invert else 0)
        if invert:
            invert(keys=ordered, order=order, wide=inverse)
        found = int(total)
        outputs = ((values[:found], True), (inverse, job.inverse), (counts[:found], job.counts))
        return tuple(output for output, wanted in outputs if wanted)

    held = sum(step.held_bytes for step in (sort, runs, invert) if step) + 2 * order.nbytes
    return Recipe("radix sort, runs", call, capturable=False, held_bytes=held)
