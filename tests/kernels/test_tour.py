"""Every kernel is clean under the race check and the sanitizers, within each card's limits."""

import pytest

from emulator.harness import SMALL_CARDS, run_sanitized
from kernels.rig import emulated
from kernels.tour import KERNELS, TWO_PASS_KERNELS, tour


@pytest.mark.parametrize("seed, card", list(enumerate(["sm_90", *SMALL_CARDS])))
def test_no_race_on_any_card(seed, card):
    with emulated("_emulator_checked", seed=seed, **SMALL_CARDS.get(card, {})) as rig:
        launches = rig.launches(tour, rig)
        fits = rig.target.card.shared_bytes_per_block >= rig.target.kernels.TWO_PASS_SHARED_BYTES
    launched = {each["name"].split()[0] for each in launches if each["blocks"]}
    assert launched == KERNELS | (TWO_PASS_KERNELS if fits else set())


def test_no_stray_access_or_undefined_behaviour():
    assert run_sanitized("-m", "kernels.tour", "_emulator_sanitized").strip() == "toured"
