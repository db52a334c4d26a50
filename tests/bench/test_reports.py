import json
import shutil
from pathlib import Path

import pytest

from bench.doubles import script
from fastsort.bench import results, summary, tables
from fastsort.bench.errors import UsageError

VERSION_1 = Path(__file__).parent / "fixtures" / "results-v1.json"
publish = script("publish.py")


@pytest.fixture
def edited(tmp_path):
    def write(edit):
        content = json.loads(VERSION_1.read_text())
        edit(content)
        (tmp_path / "edited.json").write_text(json.dumps(content))
        return tmp_path / "edited.json"

    return write


def test_version_1_opens_and_survives_saving(tmp_path):
    report = results.load(VERSION_1)
    assert report.rows[0].timings["CUB"] == results.Timing([2.0], "radix_sort_pairs", 1_600_000_000)
    results.save(report, tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(VERSION_1.read_text())


def test_fields_may_come_and_go(edited):
    def edit(content):
        content["rows"][0]["joules"] = {"fastsort": [3]}
        del content["rows"][0]["facts"], content["unfinished"]

    assert results.load(edited(edit)) == results.load(VERSION_1)


@pytest.mark.parametrize(
    ("edit", "phrase"),
    [
        (lambda c: c.update(version=2), "needs a newer fastsort"),
        (lambda c: c.update(format="other"), "holds something else"),
        (lambda c: c.pop("rows"), "rows: Field required"),
        (lambda c: c["rows"][1].update(keys="9"), "rows.1.keys: .*integer"),
        (lambda c: c["rows"][1].update(keys=10**400), "rows.1.*keys"),
        (lambda c: c["rows"][1].update(target=float("inf")), "rows.1.*target"),
        (lambda c: c["rows"][1].update(name="int32"), "share a name"),
        (lambda c: c["rows"][0]["timings"]["torch"].update(seconds=[]), "needs samples"),
        (lambda c: c["rows"][0]["timings"]["torch"].update(seconds=[0]), "positive"),
    ],
)
def test_a_damaged_file_is_named(edited, edit, phrase):
    with pytest.raises(UsageError, match=f"edited.json.*{phrase}"):
        results.load(edited(edit))


def test_the_summary_leaves_end_bit_and_triton_out_of_the_peers():
    assert summary.verdicts(results.load(VERSION_1)) == [
        "fastsort over torch: 2.00x (geometric mean of 2); worst 1.00x, experts",
        "fastsort over the fastest peer: 1.41x (geometric mean of 2); worst 1.00x, experts",
        "Triton over torch: 1.33x",
        "Targets, which are set for an H100 or H200: 1 of 2 met",
    ]


def test_the_tables_figures():
    _, memory, replays, _, headline = tables.tables(results.load(VERSION_1))
    assert headline.rows[0] == {
        "workload": "int32",
        "fastsort": "1.00 s",
        "±": "0%",
        "torch": "4.00 s",
        "speed-up": "4.00x",
        "target": "2.3x",
        "Mkeys/s": "100",
        "GB/s": "1.60",
        "of copy": "10%",
    }
    assert (memory.rows[0]["fastsort"], memory.rows[0]["torch"]) == ("8.0", "20.0")
    assert replays.rows == [
        {"workload": "experts", "fastsort": "500 µs", "torch": "1.50 ms", "speed-up": "3.00x"}
    ]


def test_a_narrow_terminal_cuts_no_figure(bench, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "30")
    output = bench("show", VERSION_1)[1]
    assert all(figure in output for figure in ("2.00 ms", "4.00x", "1.60", "13%"))


def test_names_stay_text_in_a_terminal_a_plot_and_a_page(bench, edited, tmp_path):
    path = edited(lambda content: content["rows"][0].update(name="[/b]$\\x$|<i>\x1b"))
    status, output, _ = bench("show", path, "--plot", tmp_path / "plot.svg")
    assert status == 0
    assert "[/b]$\\x$|<i>?" in output
    assert "[/b]$\\x$|&lt;i&gt;?" in (tmp_path / "plot.svg").read_text()
    page = publish.markdown(tables.tables(results.load(path))[0])
    assert r"| \[/b\]\$\\x\$\|\<i\>? |" in page


def test_the_docs_say_when_no_card_has_been_timed(tmp_path):
    folder, docs = tmp_path / "results", tmp_path / "docs"
    folder.mkdir()
    publish.publish(folder, docs)
    assert "no GPU results" in (docs / "results.md").read_text()
    shutil.copy(VERSION_1, folder / "Some Card.json")
    publish.publish(folder, docs)
    page = (docs / "results.md").read_text()
    assert "no GPU results" not in page
    assert "| int32 | 1.00 s | 0% | 4.00 s | 4.00x | 2.3x |" in page
    assert "(images/results-some-card.svg)" in page
    assert "4.00x" in (docs / "images" / "results-some-card.svg").read_text()


@pytest.mark.parametrize(("key", "totals"), [(4, [116, 68, 44, 16]), (8, [288, 200, 68, 24])])
def test_the_figures_bytes_add_up(key, totals):
    assert [sum(moved for _, moved in steps) for steps in publish.traffic(key).values()] == totals
