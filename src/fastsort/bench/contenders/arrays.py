"""CuPy on a GPU and NumPy on a CPU, which share their recipes."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType

import torch
from torch import Tensor

from fastsort.bench.compositions import Array, distinct_rows, fits_int32
from fastsort.bench.contenders.base import Contender, Recipe, Unavailable, need_gpu
from fastsort.bench.workloads import RANKED, Job


class NumPy(Contender):
    name = "NumPy"

    @property
    def library(self) -> ModuleType:
        return importlib.import_module(self.name.lower())

    def adopt(self, tensor: Tensor) -> Array:
        return self.library.asarray(tensor)

    def recipes(self, job: Job, copies: Sequence[tuple[Tensor, ...]]) -> Iterator[Recipe]:
        if copies[0][0].dtype == torch.bfloat16:
            raise Unavailable("has no bfloat16")
        if not job.has_array_recipe(copies[0][0].ndim):
            raise Unavailable("has no recipe for this call")
        xp, axis, more = self.library, job.axis, job.arguments(copies[0][0])

        def directed(keys: Array) -> Array:
            if not (job.descending or job.function == "topk"):
                return keys
            return -keys if keys.dtype.kind == "f" else ~keys

        def argsort(keys: Array) -> Array:
            return xp.argsort(directed(keys), axis=axis, kind="stable")

        def sort(keys: Array) -> tuple[Array, Array]:
            order = argsort(keys)
            return keys[order] if keys.ndim == 1 else xp.take_along_axis(keys, order, axis), order

        def sort_values(keys: Array) -> Array:
            return directed(xp.sort(directed(keys), axis=axis))

        def sort_by_key(keys: Array, payload: Array) -> tuple[Array, Array]:
            values, order = sort(keys)
            return values, payload[order]

        def segmented_sort(keys: Array, offsets: Array) -> tuple[Array, Array]:
            segments = xp.searchsorted(offsets, xp.arange(len(keys)), side="right")
            if fits_int32(offsets, len(keys)):
                segments = segments.astype("int32")
            order = argsort(keys)
            order = order[xp.argsort(segments[order], kind="stable")]
            return keys[order], order

        def unique(keys: Array) -> Array:
            if job.dim is not None:
                return distinct_rows(xp, keys, xp.lexsort(keys.T[::-1]), job)
            return xp.unique(
                keys, return_inverse=job.inverse, return_counts=job.counts, equal_nan=False
            )

        def partition(keys: Array) -> Array:
            return xp.argpartition(directed(keys), more[0] - 1, axis).swapaxes(axis, 0)

        def topk(keys: Array) -> tuple[Array, Array]:
            chosen = partition(keys)[: more[0]].swapaxes(axis, 0)
            values, order = sort(xp.take_along_axis(keys, chosen, axis))
            return values, xp.take_along_axis(chosen, order, axis)

        def kthvalue(keys: Array) -> tuple[Array, Array]:
            index = partition(keys)[more[0] - 1 : more[0]].swapaxes(axis, 0)
            return xp.take_along_axis(keys, index, axis).squeeze(axis), index.squeeze(axis)

        def group_by(ids: Array) -> tuple[Array, Array]:
            values, order = sort(ids)
            return order, xp.searchsorted(values, xp.arange(more[0] + 1))

        calls: dict[str, tuple[str, Callable[..., Array]]] = {
            "sort": ("argsort, gather", sort),
            "argsort": ("argsort", argsort),
            "sort_values": ("sort", sort_values),
            "sort_by_key": ("argsort, gathers", sort_by_key),
            "segmented_sort": ("two argsorts", segmented_sort),
            "lexsort": ("lexsort", lambda keys: xp.lexsort(directed(keys))),
            "unique": ("unique" if job.dim is None else "lexsort, compare", unique),
            "topk": ("argpartition, argsort", topk),
            "kthvalue": ("argpartition", kthvalue),
            "group_by": ("argsort, searchsorted", group_by),
        }
        # CuPy sorts with Thrust, which may wait for the device.
        stable = job.function not in RANKED
        yield Recipe(*calls[job.function], capturable=False, stable=stable)


class CuPy(NumPy):
    name = "CuPy"
    compiles_on_first_call = True

    def probe(self, device: torch.device) -> dict[str, str]:
        need_gpu(device)
        try:
            cupy = self.library
        except ModuleNotFoundError:
            raise Unavailable("is not installed") from None
        cupy.cuda.Device(device.index).use()
        # An install that cannot compile fails here, not on each row.
        cupy.arange(2).argsort().get()
        return {"cupy": cupy.__version__}

    def peak_bytes(self, work: Callable[[], object]) -> int:
        # CuPy keeps no peak, but a pool that starts empty grows to it.
        pool = self.library.get_default_memory_pool()
        pool.free_all_blocks()
        before = pool.total_bytes()
        work()
        return int(pool.total_bytes() - before)

    def release(self) -> None:
        self.library.get_default_memory_pool().free_all_blocks()
