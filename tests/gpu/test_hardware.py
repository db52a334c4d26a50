"""Each function of hardware.cuh agrees with its twin in the emulator, and with its definition."""

import ctypes
import functools
import operator
from pathlib import Path

import pytest
import torch

import fastsort
from support import make_keys

BLOCKS, THREADS, WARP = 4, 64, 32
COLUMNS = BLOCKS * THREADS
ROWS = 64  # More than the probe fills.
U32, U64 = 2**32 - 1, 2**64 - 1

INPUTS = {
    "uniform": make_keys("uniform", COLUMNS, torch.int64),
    "few": make_keys("few", COLUMNS, torch.int64),
    "special": make_keys("special", COLUMNS, torch.int64),
    "single bits": 1 << torch.arange(COLUMNS) % 64,
    "same low byte": torch.arange(COLUMNS) % 3 << 8 | 0x5A,
}


def probe(build, inputs):
    library = Path(fastsort.__file__).with_name(f"libhardware_probe_{build}.so")
    if not library.exists():
        pytest.skip(f"{library.name} is not built: run make setup")
    inputs = inputs.to("cuda:0" if build == "cuda" else "cpu")
    results, words = inputs.new_zeros(ROWS, COLUMNS), inputs.new_ones(1 + 2 * BLOCKS)
    run = ctypes.CDLL(str(library)).run_hardware_probe
    run.restype = ctypes.c_bool
    assert run(*(ctypes.c_void_p(each.data_ptr()) for each in (inputs, results, words)))
    return [[value & U64 for value in row] for row in results.tolist()]


def definitions(inputs, column):
    """What one thread should record, in hardware_probe.cu's order."""
    lane, thread = column % WARP, column % THREADS
    warp, block = inputs[column - lane :][:WARP], inputs[column - thread :][:THREADS]
    wide, narrow = inputs[column], inputs[column] & U32

    def lanes_where(condition):
        return sum(1 << other for other in range(WARP) if condition(warp[other]))

    def atomics(mask):
        values = [value & mask for value in block]
        combiners = (operator.add, operator.or_, max, operator.xor)
        left = [functools.reduce(combine, values) & mask for combine in combiners]
        return [*left, (left[0] + left[1] + sum(values)) & mask]

    recorded = [
        lanes_where(lambda value: value & 1),
        int(any(value % 128 == 0 for value in block)),
        warp[(narrow >> 26) % WARP] & U32,
        warp[31],
        warp[max(lane - 1, 0)] & U32,
        warp[lane % 16],
        warp[lane ^ 5] & U32,
        warp[lane ^ 31],
        lanes_where(lambda value: value & U32 == narrow),
        lanes_where(lambda value: value & 0xFF == narrow & 0xFF),
        functools.reduce(operator.or_, warp) & U32,
        max(value & U32 for value in warp),
        sum(warp) & U32,
        (narrow + (warp[lane - 4] if lane >= 4 else 0)) & U32,
        narrow.bit_count(),
        narrow.bit_length(),
        wide.bit_length(),
        narrow * (narrow ^ U32) >> 32,
        wide * (wide ^ U64) >> 64,
        (narrow * (narrow ^ U32) + (narrow >> 7)) & U32,
        block[thread ^ 1],
        block[thread ^ 32],
        *atomics(U32),
        *atomics(U64),
        column << 40 if column < BLOCKS else 0,
    ]
    return recorded + [0] * (ROWS - len(recorded))


@pytest.mark.parametrize("kind", INPUTS)
def test_the_emulator_follows_the_definitions(kind):
    inputs = [value & U64 for value in INPUTS[kind].tolist()]
    expected = zip(*(definitions(inputs, column) for column in range(COLUMNS)), strict=True)
    assert probe("emulator", INPUTS[kind]) == list(map(list, expected))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("kind", INPUTS)
def test_the_card_agrees_with_its_twin(kind):
    assert probe("cuda", INPUTS[kind]) == probe("emulator", INPUTS[kind])
