"""Runs the CUDA kernels through the public API, on a GPU or on a build of the emulator."""

import contextlib
from dataclasses import dataclass

import torch

import fastsort
from emulator.harness import configured, load
from fastsort.backends.cuda.hosts import CUDA, EMULATOR
from fastsort.backends.cuda.plan.layout import single_row
from fastsort.backends.cuda.plan.sort import Problem, block_capacity, plan_sort, planned_size
from fastsort.backends.cuda.plan.structs import Selection, key_type
from support import (
    assert_same,
    reference_group_by,
    reference_kthvalue,
    reference_lexsort,
    reference_median,
    reference_segmented_sort,
    reference_sort,
    reference_topk,
    reference_unique,
    take,
)


@dataclass
class Rig:
    backend: object
    device: torch.device

    @property
    def target(self):
        return self.backend.target(self.device)

    def capacity(self, dtype):
        """The longest row that one block sorts."""
        return block_capacity(self.target, dtype.itemsize, 0)

    def tile(self, dtype, threads=256):
        return self.backend.kernels.sweep_footprint(dtype.itemsize, 4, threads)[0]

    def plan(self, length, dtype, selection=None):
        layouts = single_row(length if selection else planned_size(length), 1)
        selection = selection and Selection(*selection)
        problem = Problem(key_type(dtype), layouts, True, 8, selection=selection)
        return plan_sort(self.target, problem)

    def bucket_plan(self, length, dtype):
        return self.plan(length, dtype).buckets

    def put(self, tensor):
        """`tensor` on the device, with its strides and storage offset."""
        if tensor.device == self.device:
            return tensor
        storage = tensor.untyped_storage().to(device=self.device)
        empty = torch.empty(0, dtype=tensor.dtype, device=self.device)
        return empty.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    def route(self, function, *args, **kwargs):
        placed = [self.put(each) if torch.is_tensor(each) else each for each in args]
        plan = fastsort.explain(function, *placed, **kwargs)
        assert plan.backend == self.backend.name
        return plan.route.name

    def check_sort(self, keys, dim=-1, descending=False):
        found = fastsort.sort(self.put(keys), dim, descending)
        assert_same(found, reference_sort(keys, dim, descending))

    def check_values(self, keys, descending=False):
        found = fastsort.sort_values(self.put(keys), descending=descending)
        assert_same(found, reference_sort(keys, descending=descending)[0])

    def check_variants(self, keys, dim=-1, descending=False):
        """Each takes other buffers between passes."""
        values, indices = reference_sort(keys, dim, descending)
        placed = self.put(keys)
        assert_same(fastsort.sort_values(placed, dim, descending), values)
        assert_same(fastsort.argsort(placed, dim, descending), indices)
        narrow = {"index_dtype": torch.int32}
        assert_same(fastsort.argsort(placed, dim, descending, **narrow), indices.int())
        assert_same(fastsort.sort(placed, dim, descending, **narrow), (values, indices.int()))

    def check_top(self, keys, k, dim=-1):
        for largest in (True, False):
            found = fastsort.topk(self.put(keys), k, dim, largest)
            assert_same(found, reference_topk(keys, k, dim, largest))

    def check_kth(self, keys, k, dim=-1):
        assert_same(fastsort.kthvalue(self.put(keys), k, dim), reference_kthvalue(keys, k, dim))

    def check_medians(self, keys, dim=-1):
        for function, skips in ((fastsort.median, False), (fastsort.nanmedian, True)):
            assert_same(function(self.put(keys), dim), reference_median(keys, dim, skips))

    def check_groups(self, ids, size, index_dtype=torch.int64):
        found = fastsort.group_by(self.put(ids), size, index_dtype=index_dtype)
        assert_same(found, [each.to(index_dtype) for each in reference_group_by(ids, size)])

    def check_by_key(self, keys, *values, descending=False):
        order = reference_sort(keys, descending=descending)[1]
        found = fastsort.sort_by_key(*map(self.put, (keys, *values)), descending=descending)
        expected = [
            each[order] if each.is_complex() else take(each, order) for each in (keys, *values)
        ]
        assert_same(found, expected)

    def check_segments(self, keys, lengths, descending=False, offset_dtype=torch.int64):
        offsets = offsets_of(lengths).to(offset_dtype)
        found = fastsort.segmented_sort(self.put(keys), self.put(offsets), descending)
        assert_same(found, reference_segmented_sort(keys, offsets, descending))

    def check_lexsort(self, keys, descending=False):
        found = fastsort.lexsort([self.put(key) for key in keys], descending)
        assert_same(found, reference_lexsort(keys, descending))

    def check_unique(self, keys, consecutive=False, **options):
        function = fastsort.unique_consecutive if consecutive else fastsort.unique
        expected = reference_unique(keys, consecutive=consecutive, **options)
        everything = {"return_inverse": True, "return_counts": True, "return_index": True}
        assert_same(function(self.put(keys), **everything, **options), expected)
        found = function(self.put(keys), return_counts=True, **options)
        assert_same(found[:2], (expected[0], expected[2]))

    def check_inverse(self, keys, **options):
        """Without first positions, which lets frequent keys skip the sort."""
        found = fastsort.unique(self.put(keys), return_inverse=True, return_counts=True, **options)
        assert_same(found[:3], reference_unique(keys, **options)[:3])

    def launches(self, call, *args, **kwargs):
        """The emulator's counters for each launch of the call."""
        self.backend.kernels.reset_counters()
        call(*args, **kwargs)
        return self.backend.kernels.read_counters()


def offsets_of(lengths):
    return torch.cat((torch.zeros(1, dtype=torch.int64), torch.as_tensor(lengths).cumsum(0)))


@contextlib.contextmanager
def emulated(build="_emulator", **settings):
    backend = EMULATOR
    previous, backend.kernels = load("_emulator"), load(build)
    try:
        with configured(backend.kernels, **settings), fastsort.use_backend("emulator"):
            yield Rig(backend, torch.device("cpu"))
    finally:
        backend.kernels = previous


@contextlib.contextmanager
def on_gpu():
    with fastsort.use_backend("cuda"):
        yield Rig(CUDA, torch.device("cuda", 0))
