"""fastsort, through its public functions."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import Tensor

import fastsort
from fastsort import dispatch
from fastsort.bench.contenders.base import Contender, Recipe, Unavailable, need_gpu
from fastsort.bench.workloads import UNIQUES, Job


@dataclass
class Fastsort(Contender):
    name: str
    backend: str
    ours = True

    def __post_init__(self) -> None:
        self.compiles_on_first_call = self.backend == "triton"

    def probe(self, device: torch.device) -> dict[str, str]:
        if self.backend == "triton":
            need_gpu(device)
            if os.environ.get("TRITON_INTERPRET") == "1":
                raise Unavailable("TRITON_INTERPRET is set, and emulated time is not speed")
        if self.backend != "auto" and (cause := dispatch.refusal(self.backend, device)):
            raise Unavailable(cause)
        return {}

    def context(self) -> AbstractContextManager[object]:
        return fastsort.use_backend(self.backend)

    def recipes(self, job: Job, copies: Sequence[tuple[Tensor, ...]]) -> Iterator[Recipe]:
        function = getattr(fastsort, job.function)
        flags = {
            "descending": job.descending,
            "return_inverse": job.inverse,
            "return_counts": job.counts,
            "return_index": job.firsts,
        }
        options: dict[str, int] = {name: True for name, wanted in flags.items() if wanted}
        if job.dim is not None:
            options["dim"] = job.dim
        arguments = job.arguments(copies[0][0])
        plan = fastsort.explain(function, *copies[0], *arguments, **options)
        yield Recipe(
            f"{plan.backend}: {plan.route.name}",
            lambda *tensors: function(*tensors, *arguments, **options),
            capturable=job.function not in UNIQUES,
        )
