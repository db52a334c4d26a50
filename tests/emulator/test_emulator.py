"""The emulator finds the faults planted in specimens.cu, and counts known traffic."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from emulator.harness import SMALL_CARDS, configured, load, run_sanitized

NOTHING, BALLOT, SYNC_WARP, SYNC_BLOCK, BLOCK_ANY = range(5)


@pytest.fixture(params=["_emulator", "_emulator_checked"])
def emulator(request):
    with configured(load(request.param)) as module:
        yield module


@pytest.fixture
def checked():
    with configured(load("_emulator_checked")) as module:
        yield module


def run(module, name, argument=0, *, blocks=1, threads=32, shared=512, byte_offset=0):
    """Runs a specimen on zeroed words that start on a sector, and returns them."""
    memory = np.zeros(8200, np.uint32)
    data = memory[-memory.ctypes.data % 32 // 4 :]
    module.run_specimen(name, blocks, threads, shared, data.ctypes.data + byte_offset, argument)
    return data


def count(module, *arguments, **keywords):
    module.reset_counters()
    run(module, *arguments, **keywords)
    (launch,) = module.read_counters()
    return launch


@pytest.mark.parametrize("separator", range(5))
@pytest.mark.parametrize(
    ("name", "threads", "weakest_enough"),
    [
        ("exchange_lanes", 64, SYNC_WARP),
        ("exchange_bytes", 64, SYNC_WARP),
        ("exchange_warps", 64, SYNC_BLOCK),
        ("overwrite_after_read", 32, SYNC_WARP),
        ("overwrite_after_read", 64, SYNC_BLOCK),
        ("read_after_atomics", 32, SYNC_WARP),
        ("read_after_atomics", 64, SYNC_BLOCK),
    ],
)
def test_a_race_is_found_under_every_seed(checked, name, threads, weakest_enough, separator):
    for seed in range(3):
        checked.set_seed(seed)
        if separator >= weakest_enough:
            run(checked, name, separator, threads=threads, blocks=12)
        else:
            with pytest.raises(RuntimeError, match=f"{name}.*shared-memory race"):
                run(checked, name, separator, threads=threads)


def test_a_race_names_both_source_lines(checked):
    with pytest.raises(RuntimeError, match=r"at specimens.cu:\d+\n  after specimens.cu:\d+"):
        run(checked, "exchange_warps", NOTHING, threads=64)


def test_a_barrier_passes_data_between_warps(emulator):
    data = run(emulator, "exchange_warps", SYNC_BLOCK, threads=64)
    assert data[:64].tolist() == [thread ^ 32 for thread in range(64)]


def test_shared_memory_starts_poisoned(emulator):
    assert run(emulator, "read_shared", 1)[:32].all()


def test_a_write_past_shared_memory_is_found(emulator):
    run(emulator, "write_shared", 127)
    with pytest.raises(RuntimeError, match=r"write_shared.*out-of-bounds shared"):
        run(emulator, "write_shared", 128)


@pytest.mark.parametrize("index", [2**32 - 1, 5])
def test_the_checked_build_knows_the_exact_bounds_of_shared_memory(checked, index):
    with pytest.raises(RuntimeError, match="out-of-bounds shared"):
        run(checked, "write_shared", index, shared=20)


def test_a_null_pointer_raises(emulator):
    with pytest.raises(RuntimeError, match=r"write_global.*invalid address"):
        emulator.run_specimen("write_global", 1, 32, 0, 0, 1)


@pytest.mark.parametrize(("name", "byte_offset"), [("gather", 2), ("gather_vectors", 8)])
def test_a_misaligned_access_is_found(checked, name, byte_offset):
    with pytest.raises(RuntimeError, match="misaligned"):
        run(checked, name, 1, byte_offset=byte_offset)


def test_fail_raises_and_the_next_launch_works(emulator):
    with pytest.raises(RuntimeError, match=r"give_up.*the specimen gave up"):
        run(emulator, "give_up", blocks=3)
    assert run(emulator, "write_global", 5)[5] == 1


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("write_global", {"blocks": 0}, "grid is empty"),
        ("write_global", {"blocks": 2**31}, "a grid holds"),
        ("write_global", {"threads": 48}, "whole warps"),
        ("write_global", {"threads": 128}, "FS_KERNEL allows 96"),
        ("arrival_order", {"threads": 1056}, "a block holds 1024"),
        ("write_global", {"shared": 227 * 1024 + 1}, "shared memory"),
        ("oversize_parameter", {}, "bytes of parameter"),
    ],
)
def test_an_oversize_launch_is_refused(emulator, name, shape, message):
    with pytest.raises(RuntimeError, match=f"{name}.*{message}"):
        run(emulator, name, **shape)


@pytest.mark.parametrize("card", SMALL_CARDS.values(), ids=SMALL_CARDS)
def test_the_shared_memory_limit_is_the_cards(emulator, card):
    emulator.set_card(**card)
    limit = card["shared_bytes_per_block"]
    assert run(emulator, "write_global", threads=96, shared=limit)[0] == 1
    with pytest.raises(RuntimeError, match=f"the card allows {limit}"):
        run(emulator, "write_global", shared=limit + 1)


@pytest.mark.parametrize(
    ("name", "argument"), [("leave_before_ballot", 40), ("two_barriers", 32), ("two_barriers", 5)]
)
def test_a_divergent_collective_is_found(emulator, name, argument):
    with pytest.raises(RuntimeError, match=f"{name}.*divergent collective"):
        run(emulator, name, argument, threads=64)


@pytest.mark.parametrize(
    ("name", "stayers"),
    [("leave_before_ballot", 32), ("leave_before_barrier", 32), ("leave_before_barrier", 7)],
)
def test_threads_may_return_early(emulator, name, stayers):
    assert run(emulator, name, stayers, threads=64, blocks=20).sum() == stayers


@pytest.mark.parametrize("resident_blocks", [0, 1, 50])
def test_blocks_that_take_tickets_never_deadlock(emulator, resident_blocks):
    emulator.set_resident_blocks(resident_blocks)
    assert run(emulator, "chain", 1, blocks=300, threads=64)[:301].tolist() == [300, *range(1, 301)]


def test_blocks_that_wait_by_index_deadlock(emulator):
    with pytest.raises(RuntimeError, match=r"chain.*deadlock.*spin_pause on line"):
        run(emulator, "chain", 0, blocks=300, threads=64)


def test_some_seed_shows_a_flag_raised_before_its_data(emulator):
    def words_received(too_soon):
        runs = (run(emulator, "publish", too_soon, blocks=4)[3:7] for _ in range(100))
        return set(np.concatenate(list(runs)).tolist())

    assert words_received(too_soon=False) == {7}
    assert words_received(too_soon=True) == {0, 7}


def test_the_seed_alone_decides_the_schedule(emulator):
    def arrivals(seed):
        emulator.set_seed(seed)
        return run(emulator, "arrival_order", blocks=6, threads=1024)[1:6145].tolist()

    assert arrivals(1) == arrivals(1) != arrivals(2)
    assert sorted(arrivals(3)) == list(range(6144))


def test_threads_launch_at_once_and_keep_their_own_counters(checked):
    def launch(blocks):
        return count(checked, "arrival_order", blocks=blocks, threads=128)["written_bytes"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(launch, range(1, 40))) == [512 * blocks for blocks in range(1, 40)]


@pytest.mark.parametrize(
    ("name", "stride", "word_bytes", "sectors_per_warp"),
    [
        ("gather", 0, 4, 1),
        ("gather", 1, 4, 4),
        ("gather", 2, 4, 8),
        ("gather", 9, 4, 32),
        ("gather_vectors", 1, 16, 16),
    ],
)
def test_global_traffic_is_counted(checked, name, stride, word_bytes, sectors_per_warp):
    assert count(checked, name, stride, blocks=3, threads=64, shared=0) == {
        "name": name,
        "blocks": 3,
        "threads": 64,
        "shared_bytes": 0,
        "read_bytes": 192 * word_bytes,
        "written_bytes": 192 * word_bytes,
        "control_bytes": 0,
        "read_requests": 6,
        "write_requests": 6,
        "read_sectors": 6 * sectors_per_warp,
        "written_sectors": 6 * word_bytes,
        "shared_requests": 0,
        "bank_conflicts": 0,
    }


@pytest.mark.parametrize(("stride", "conflicts"), [(0, 0), (1, 0), (2, 1), (32, 31), (33, 0)])
def test_bank_conflicts_are_counted(checked, stride, conflicts):
    launch = count(checked, "read_shared", stride, shared=8192)
    assert (launch["shared_requests"], launch["bank_conflicts"]) == (1, conflicts)


def test_consecutive_wide_words_have_no_bank_conflicts(checked):
    launch = count(checked, "exchange_warps", SYNC_BLOCK, threads=64)
    assert (launch["shared_requests"], launch["bank_conflicts"]) == (4, 0)


def test_atomics_and_memsets_are_counted_apart(checked):
    launch = count(checked, "arrival_order", threads=64)
    assert (launch["control_bytes"], launch["read_bytes"], launch["written_bytes"]) == (256, 0, 256)
    memset = count(checked, "memset", 100)
    assert (memset["name"], memset["written_bytes"]) == ("memset", 100)


SANITIZED_SPECIMENS = """
import ctypes, importlib.machinery, importlib.util, sys

# Loaded without the package, as torch is slow to import under the sanitizer.
spec = importlib.machinery.PathFinder.find_spec("_emulator_sanitized", [sys.argv[1]])
module = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
data = (ctypes.c_uint32 * 1000)()
for name, argument in [
    ("write_global", 1000), ("write_global", 999), ("write_shared", 5), ("shift", 32), ("shift", 31)
]:
    try:
        module.run_specimen(name, 2, 32, 20, ctypes.addressof(data), argument)
        print("clean")
    except RuntimeError as error:
        print(repr(error))
"""


def test_the_sanitized_build_finds_bad_writes_and_undefined_shifts():
    package = load("_emulator").__file__.rpartition("/")[0]
    expected = [
        "write_global (emulator seed 0): out-of-bounds write",
        "clean",
        "write_shared (emulator seed 0): out-of-bounds write",
        "shift (emulator seed 0): undefined shift",
        "clean",
    ]
    reports = run_sanitized("-c", SANITIZED_SPECIMENS, package).splitlines()
    for wanted, report in zip(expected, reports, strict=True):
        assert wanted in report
