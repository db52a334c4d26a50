"""A short tour through every kernel, for the race check and the sanitizers."""

import sys

import torch

from fastsort.backends.cuda.plan.table import override
from kernels.distributions import bursts, fooling, misleading, zipf
from kernels.gates import LEVELS, THINNING
from kernels.rig import emulated, on_gpu
from support import make_keys

KERNELS = {
    *("network_rows", "block_rows", "transpose", "histogram", "onesweep", "bin_segments"),
    *("choose_splitters", "copy_ordered", "partition", "finish", "count_ties", "restore_ties"),
    *("draw", "gather", "sort_by_window", "write_windows"),
    *("measure_columns", "pack_columns", "tally", "look_up", "count_runs", "write_runs"),
    *("choose_frequent", "thin", "restore", "open_tally"),
    *("select_in_warp", "select_in_blocks", "sample_minima", "sort_sample", "sort_slices"),
    *("read_ids", "place_ids", "find_offsets", "compare_rows", "rank_rows"),
    *("pack_bools", "split_bools"),
}
TWO_PASS_KERNELS = {"low_pass", "list_runs", "high_pass"}


def tour(rig):
    for dtype in (torch.bool, torch.int8, torch.float16, torch.float32, torch.int64):
        for shape in ((700, 3), (45, 50), (9, 255), (5, 700)):
            rig.check_sort(make_keys("normal", shape, dtype))
        with override(slice_length=0):
            rig.check_sort(make_keys("special", rig.capacity(dtype), dtype), descending=True)
        rig.check_sort(make_keys("normal", (70, 37), dtype), dim=0)
        with override(block_length=0, slice_length=0, grouped_inverse_keys=0):
            keys = make_keys("normal", 7500, dtype)
            rig.check_sort(keys)
            rig.check_variants(keys[:4000])
            rig.check_sort(make_keys("sorted", (300, 5), dtype), dim=0)
            rig.check_by_key(keys[:3000], make_keys("uniform", 3000, torch.int64))
            rig.check_unique(keys[:4200])
            rig.check_unique(make_keys("narrow", 4200, dtype), size=300)
        with override(piece_threads=128):
            lengths = [0, 1, 2, 3, 8, 9, 30, 33, 100, 256, 257, 1200, 0, 6000]
            rig.check_segments(make_keys("normal", sum(lengths), dtype), lengths)

    for dtype in (torch.int32, torch.int64):
        with override(**LEVELS[1]):
            stride = rig.bucket_plan(6000, dtype).first.sample_stride
            rig.check_sort(fooling(6000, dtype, stride))
            rig.check_sort(zipf(9000, dtype).view(2, -1))
            rig.check_sort(make_keys("reversed", 3000, dtype))
        with override(bucket_keys=0, piece_threads=128):
            rig.check_segments(make_keys("uniform", 11_503, dtype), [9000, 3, 2500])
        with override(**LEVELS[2]):
            keys = torch.cat((bursts(8000, dtype), zipf(8000, dtype)))
            rig.check_sort(keys)
            rig.check_values(keys.view({4: torch.float32, 8: torch.float64}[dtype.itemsize]))
            rig.check_sort(keys >> keys.itemsize * 4)
            rig.check_unique(keys[4000:])
            rig.check_by_key(keys[7000:], make_keys("uniform", 9000, dtype))
        with override(block_length=0, slice_length=0, **THINNING, thinning_percent=5):
            rig.check_inverse(zipf(9000, dtype))
        keys = make_keys("few", 1100, dtype)
        rig.check_by_key(keys, make_keys("uniform", (1100, 5), dtype), keys)
        rig.check_unique(keys.repeat(6).view(3, -1), dim=0)
        rig.check_lexsort([make_keys("uniform", 1100, torch.float64), keys])
    tour_selection(rig)


@override(slice_length=7000)
def tour_selection(rig):
    for dtype in (torch.float32, torch.int64):
        for shape in ((5, 200), (3, 500), (2, 3000), (5, 8200), (1, 20_000)):
            keys = make_keys("normal", shape, dtype)
            rig.check_top(keys, 3)
            rig.check_medians(keys)
        samples = rig.plan(20_000, dtype, (0, 100)).select.samples
        rig.check_top(misleading(20_000, dtype, samples, True), 100)
    for dtype in (torch.float32, torch.float64):
        rig.check_sort(make_keys("few", 5000, dtype))
        rig.check_medians(make_keys("special", 5000, dtype))
    with override(two_pass_keys=0, block_length=0, slice_length=0):
        rig.check_sort(make_keys("uniform", (2, 9000), torch.float16))
    for size in (200, 1000):
        rig.check_groups(torch.arange(9000) * 7919 % size, size)


if __name__ == "__main__":
    with on_gpu() if sys.argv[1] == "cuda" else emulated(sys.argv[1], seed=7) as chosen:
        tour(chosen)
    print("toured")
