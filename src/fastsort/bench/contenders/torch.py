"""torch's own functions, or the shortest correct recipe where it has none."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from fastsort.bench.compositions import chain, segment_ids
from fastsort.bench.contenders.base import Contender, Recipe
from fastsort.bench.results import TORCH
from fastsort.bench.workloads import RANKED, Job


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

        more = job.arguments(copies[0][0])
        if job.function in RANKED:
            select = getattr(torch, job.function)
            yield Recipe(job.function, lambda keys: select(keys, *more, job.axis), stable=False)
            return
        if job.function == "argsort" and copies[0][0].dtype == torch.bool and copies[0][0].is_cuda:
            # Some releases refuse bool on CUDA; the others run these same kernels.
            yield Recipe("stable argsort as uint8", lambda keys: argsort(keys.view(torch.uint8)))
            return
        unique = partial(
            torch.unique, return_inverse=job.inverse, return_counts=job.counts, dim=job.dim
        )
        yield {
            "sort": Recipe("stable sort", sort),
            "argsort": Recipe("stable argsort", argsort),
            "sort_values": Recipe("sort", lambda keys: sort(keys, stable=False)[0]),
            "sort_by_key": Recipe("stable sort, gather", sort_by_key),
            "segmented_sort": Recipe("two stable sorts", segmented_sort),
            "lexsort": Recipe("chained stable sorts", partial(chain, argsort)),
            "unique": Recipe("unique", unique, capturable=False),
            "quantile": Recipe("quantile", lambda keys: torch.quantile(keys, *more)),
            "group_by": Recipe("stable sort, searchsorted", group_by),
        }[job.function]
        if job.function == "sort" and copies[0][0].is_cuda:
            # Most callers leave `stable` out, and short rows then get a different kernel.
            yield Recipe("sort", partial(sort, stable=False), stable=False)
