"""torch's own functions, or the shortest correct recipe where it has none."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fastsort.bench.compositions import chain, segment_ids
from fastsort.bench.contenders.base import Contender, Recipe
from fastsort.bench.results import TORCH
from fastsort.bench.workloads import MEDIANS, QUANTILES, RANKED, UNIQUES, Job


class Torch(Contender):
    name = TORCH

    def recipes(self, job: Job, copies: Sequence[tuple[Tensor, ...]]) -> Iterator[Recipe]:
        sort = partial(torch.sort, dim=job.axis, descending=job.descending, stable=True)
        argsort = partial(torch.argsort, dim=job.axis, descending=job.descending, stable=True)

        def sort_by_key(keys: Tensor, payload: Tensor) -> tuple[Tensor, Tensor]:
            values, order = sort(keys)
            return values, payload[order]

        def segmented_sort(keys: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
            order = chain(argsort, (keys, segment_ids(offsets, len(keys), job.descending)))
            return keys[order], order

        def group_by(ids: Tensor) -> tuple[Tensor, Tensor]:
            values, order = sort(ids)
            return order, torch.searchsorted(values, torch.arange(more[0] + 1, device=ids.device))

        def unique(keys: Tensor) -> Any:
            inverse = job.inverse or job.firsts
            found = native(keys, return_inverse=inverse, return_counts=job.counts, dim=job.dim)
            if not job.firsts:
                return found
            values, places = found[0], found[1].flatten()
            firsts = places.new_empty(values.shape[job.axis])
            positions = torch.arange(len(places), device=keys.device)
            firsts.scatter_reduce_(0, places, positions, "amin", include_self=False)
            return (values, *found[1 if job.inverse else 2 :], firsts)

        more, native = job.arguments(copies[0][0]), vars(torch).get(job.function, torch.sort)
        if job.function in UNIQUES:
            yield Recipe(job.function, unique, capturable=False)
            return
        if job.function in (*RANKED, *MEDIANS, *QUANTILES):
            more += () if job.dim is None else (job.dim,)
            indexed = job.function in RANKED or (job.function in MEDIANS and job.dim is not None)
            yield Recipe(job.function, lambda keys: native(keys, *more), stable=not indexed)
            return
        if job.function == "argsort" and copies[0][0].dtype == torch.bool and copies[0][0].is_cuda:
            # Some releases refuse bool on CUDA; the others run these same kernels.
            yield Recipe("stable argsort as uint8", lambda keys: argsort(keys.view(torch.uint8)))
            return
        yield {
            "sort": Recipe("stable sort", sort),
            "argsort": Recipe("stable argsort", argsort),
            "sort_values": Recipe("sort", lambda keys: sort(keys, stable=False)[0]),
            "sort_by_key": Recipe("stable sort, gather", sort_by_key),
            "segmented_sort": Recipe("two stable sorts", segmented_sort),
            "lexsort": Recipe("chained stable sorts", partial(chain, argsort)),
            "group_by": Recipe("stable sort, searchsorted", group_by),
        }[job.function]
        if job.function == "sort" and copies[0][0].is_cuda:
            # Most callers leave `stable` out, and short rows then get a different kernel.
            yield Recipe("sort", partial(sort, stable=False), stable=False)
