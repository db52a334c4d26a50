import json
import shutil
from pathlib import Path

import pytest

from fastsort.backends.cuda.plan import table
from fastsort.backends.cuda.plan.tuning import KNOBS, Card, Tuning

VERSION_1 = Path(__file__).parent / "fixtures" / "tuning-v1.json"
CARD = Card("Imaginary GPU", 90, 132, 232448, 233472, 50 << 20)


@pytest.fixture
def path():
    path = table.path_for(CARD)
    path.parent.mkdir(parents=True)
    return Path(shutil.copy(VERSION_1, path))


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_without_a_table_the_defaults_apply():
    assert table.tuning_for(CARD) == (Tuning(), "default")


def test_version_1_opens_and_says_what_was_measured(path):
    assert path.name == "imaginary-gpu-132sm.json"
    tuning, source = table.tuning_for(CARD)
    assert tuning == Tuning(network_length=128)
    assert source == f"measured ({path}) for network_length, else default"
    assert table.tuning_for(CARD._replace(name="Another")) == (Tuning(), "default")


def test_saving_drops_cached_plans_and_an_override_wins():
    measured = {name: knob.values[0] for name, knob in KNOBS.items()}
    assert table.saved(CARD) == {}
    before = table.revision
    table.save(CARD, measured)
    assert table.revision != before
    assert table.tuning_for(CARD) == (Tuning(**measured), f"measured ({table.path_for(CARD)})")
    with table.override(network_length=2):
        assert table.tuning_for(CARD) == (Tuning(**measured | {"network_length": 2}), "overridden")
    assert table.tuning_for(CARD)[0] == Tuning(**measured)


@pytest.mark.filterwarnings("error")
def test_fields_of_other_releases_are_passed_over(path):
    def change(content):
        content["tuning"]["retired_knob"] = 4096
        content["tuning"]["future_knob"] = [1, "x"]
        content["card"]["future_limit"] = "7"
        content["date"] = "2031"
        del content["card"]["l2_bytes"]

    edit(path, change)
    assert table.tuning_for(CARD)[0] == Tuning(network_length=128)


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda path: path.write_text(path.read_text()[:90]), "cannot read"),
        (lambda path: path.write_bytes(b"\xff\xfe\xfd"), "cannot read"),
        (lambda path: path.write_text("[]"), "something else"),
        (lambda path: edit(path, lambda c: c.update(version=9)), "newer fastsort"),
        (lambda path: edit(path, lambda c: c["card"].update(name="T4")), "another card"),
        (lambda path: edit(path, lambda c: c.update(card={})), "another card"),
        (lambda path: edit(path, lambda c: c.update(tuning=[1])), "lacks"),
        (lambda path: edit(path, lambda c: c["tuning"].update(network_length=7)), "not one of"),
        (lambda path: edit(path, lambda c: c["tuning"].update(network_length="64")), "not one of"),
    ],
)
def test_a_bad_table_is_named_once_and_the_defaults_apply(path, damage, phrase):
    damage(path)
    with pytest.warns(RuntimeWarning, match=phrase) as caught:
        assert table.tuning_for(CARD) == table.tuning_for(CARD) == (Tuning(), "default")
    (warning,) = caught
    assert str(path) in str(warning.message)
    assert "bench tune" in str(warning.message)
