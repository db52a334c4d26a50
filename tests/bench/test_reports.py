import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from bench.doubles import script
from fastsort.bench import results, summary, tables
from fastsort.bench.errors import UsageError
from fastsort.bench.results import Timing
from fastsort.bench.workloads import select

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


@pytest.fixture
def sampled(edited):
    """The same file, with enough samples for a ratio."""

    def repeat_samples(content):
        for row in content["rows"]:
            for timing in (*row["timings"].values(), *row["replays"].values()):
                timing["seconds"] = (timing["seconds"] * 5)[:5]

    return edited(repeat_samples)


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


def test_the_summary_leaves_end_bit_triton_and_selection_out_of_the_means(sampled):
    report = results.load(sampled)
    for workload in select(["top", "middle", "percentile", "groups"]):
        report.rows.append(
            replace(report.rows[0], name=workload.name, call=workload.call, target=None)
        )
    assert summary.verdicts(report) == [
        "fastsort over torch: 2.00x (range 1.99 to 2.01x), geometric mean of 2; "
        "worst 1.00x, experts",
        "fastsort over the fastest peer: 1.41x (range 1.41 to 1.42x), geometric mean of 2; "
        "worst 1.00x, experts",
        "Triton over torch: 1.33x (range 1.33 to 1.33x)",
        "Targets, which are set for an H100 or H200: 1 of 2 met",
    ]


@pytest.mark.parametrize(
    ("theirs", "figure", "span"),
    [
        (Timing([1.5, 1.6, 1.6, 1.6, 1.7]), "1.60x", "1.50 to 1.70x"),
        (Timing([1.6] * 20 + [74] * 4), "1.60x", "1.60 to 1.60x"),
        (Timing([1.6] * 4 + [74] * 20), "unsure", "1.60 to 74.0x"),
        (Timing([74] * 24, waited=72.4), "unsure", "1.60 to 74.0x"),
        (Timing([74] * 24, waited=99), "unsure", "unknown"),
        (Timing([74] * 4), "unsure", "unknown"),
    ],
    ids=["quiet", "a few slow", "mostly slow", "steadily slow", "starved", "too few"],
)
def test_no_figure_is_printed_that_the_samples_cannot_support(
    bench, tmp_path, theirs, figure, span
):
    row = results.Row("mine", "sort", 9, {"fastsort": Timing([1] * 5), "torch": theirs})
    results.save(results.Report({}, [row]), tmp_path / "run.json")
    output = bench("show", tmp_path / "run.json")[1]
    assert re.search(f"mine .* {figure} +{span}", output)
    assert f"fastsort over torch: {figure} (range {span})" in output
    assert ("--threads 1" in output) == (figure == "unsure")


def test_the_tables_figures(sampled):
    _, memory, replays, _, headline = tables.tables(results.load(sampled))
    assert headline.rows[0] == {
        "workload": "int32",
        "fastsort": "1.00 s",
        "±": "0%",
        "torch": "4.00 s",
        "speed-up": "4.00x",
        "range": "3.96 to 4.04x",
        "target": "2.3x",
        "Mkeys/s": "100",
        "GB/s": "1.60",
        "of copy": "10%",
    }
    assert (memory.rows[0]["fastsort"], memory.rows[0]["torch"]) == ("8.0", "20.0")
    assert replays.rows == [
        {
            "workload": "experts",
            "fastsort": "500 µs",
            "torch": "1.50 ms",
            "speed-up": "3.00x",
            "range": "3.00 to 3.00x",
        }
    ]


def test_a_narrow_terminal_cuts_no_figure(bench, monkeypatch, sampled):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "30")
    output = bench("show", sampled)[1]
    assert all(figure in output for figure in ("2.00 ms", "4.00x", "1.60", "13%"))


def test_names_stay_text_in_a_terminal_a_plot_and_a_page(bench, edited, tmp_path):
    path = edited(lambda content: content["rows"][0].update(name="[/b]$\\x$|<i>\x1b"))
    status, output, _ = bench("show", path, "--plot", tmp_path / "plot.svg")
    assert status == 0
    assert "[/b]$\\x$|<i>?" in output
    assert "[/b]$\\x$|&lt;i&gt;?" in (tmp_path / "plot.svg").read_text()
    page = publish.markdown(tables.tables(results.load(path))[0])
    assert r"| \[/b\]\$\\x\$\|\<i\>? |" in page


def test_the_docs_say_when_no_card_has_been_timed(tmp_path, sampled):
    folder, docs = tmp_path / "results", tmp_path / "docs"
    folder.mkdir()
    publish.publish(folder, docs)
    assert "no GPU results" in (docs / "results.md").read_text()
    shutil.copy(sampled, folder / "Some Card.json")
    publish.publish(folder, docs)
    page = (docs / "results.md").read_text()
    assert "no GPU results" not in page
    assert "| int32 | 1.00 s | 0% | 4.00 s | 4.00x | 3.96 to 4.04x | 2.3x |" in page
    assert "(images/results-some-card.svg)" in page
    assert "4.00x" in (docs / "images" / "results-some-card.svg").read_text()


@pytest.mark.parametrize(("key", "totals"), [(4, [116, 68, 44, 16]), (8, [288, 200, 68, 24])])
def test_the_figures_bytes_add_up(key, totals):
    assert [sum(moved for _, moved in steps) for steps in publish.traffic(key).values()] == totals
