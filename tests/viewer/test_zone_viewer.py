"""Zones in the viewer."""

import subprocess
from pathlib import Path

import pytest
from support.cli import BUILD, stackline, stackline_json
from support.synthetic_zones import WithZones, server
from support.viewer import RULER, TRACK, view

pytestmark = pytest.mark.slow

LEVEL, COUNTER = 17, 36
# How far below the ruler each track of the server starts.
SPANS = 2 * TRACK
QUEUE = SPANS + 3 * LEVEL + 5
MAIN_ZONES = QUEUE + COUNTER + TRACK
MAIN_MARKS = MAIN_ZONES + 3 * LEVEL + 5


@pytest.fixture
def viewer(chromium):
    with view(chromium, server().save("a.sl")) as opened:
        yield opened


def point(viewer, part, top, level=0):
    area = viewer.page.locator("#tracks canvas").bounding_box()
    return viewer.on_timeline(part, 0)[0], area["y"] + RULER + top + (level + 0.5) * LEVEL + 2


def tooltip(viewer, *place):
    viewer.page.mouse.move(*point(viewer, *place))
    viewer.settle()
    return viewer.page.locator("#tooltip > div").all_text_contents()


def table(viewer):
    """{name: (self, total, count, median, p99, max)}"""
    viewer.press("5")
    return {row[6]: row[:6] for row in viewer.cells("#zones .list .row")}


def test_every_kind_is_on_the_timeline(viewer):
    assert tooltip(viewer, 0.3, MAIN_ZONES) == ["requestapp", "40.0 ms, at 0.0000 s", "GET /a"]
    assert tooltip(viewer, 0.05, MAIN_ZONES, 1)[::2] == ["parseio", "/src/parse.c:12"]
    assert tooltip(viewer, 0.27, MAIN_ZONES, 2)[1] == "5.00 ms, at 0.02500 s"
    assert tooltip(viewer, 0.95, MAIN_ZONES)[2] == "Still open at the end"
    assert tooltip(viewer, 0.72, MAIN_ZONES)[2] == "Suspended here"
    assert tooltip(viewer, 0.15, MAIN_MARKS)[::2] == ["cache missapp", "key 7"]
    assert tooltip(viewer, 0.5, SPANS)[::2] == ["jobapp", "job 1"]
    assert tooltip(viewer, 0.62, SPANS, 1)[1] == "20.0 ms, at 0.0450 s"
    assert [tooltip(viewer, part, QUEUE)[1] for part in (0.1, 0.5, 0.9)] == ["3", "7.5", "-1"]
    red, _, blue = viewer.colour(*point(viewer, 0.09, MAIN_ZONES, 1))
    assert blue > red + 80  # The event's own colour.
    assert viewer.colour(*point(viewer, 0.15, MAIN_ZONES, 1)) is None


def test_a_box_selects_its_time_and_thread(viewer):
    viewer.page.mouse.click(*point(viewer, 0.05, MAIN_ZONES, 1))
    viewer.settle()
    assert viewer.text("#selected") == "10.0 ms · 10 samples"
    viewer.page.mouse.dblclick(*point(viewer, 0.27, MAIN_ZONES, 2))
    viewer.settle()
    assert viewer.chips()[1:] == ["main", "Showing 6.00 ms"]


def test_the_table_follows_the_selection_and_chooses_samples(viewer):
    whole = table(viewer)
    assert whole["request"] == ("26.0 ms", "60.0 ms", "2", "20.0 ms", "40.0 ms", "40.0 ms")
    assert whole["shutdown (1 open)"] == ("10.0 ms", "10.0 ms", "1", "", "", "")
    viewer.press("r")  # The same figures, but now from the page's own sums.
    assert table(viewer) == whole

    viewer.page.mouse.click(*point(viewer, 0.22, MAIN_ZONES, 1))
    assert {name: row[:3] for name, row in table(viewer).items()} == {
        "render": ("20.0 ms", "20.0 ms", "2"),
        "request": ("", "20.0 ms", "1"),
    }
    viewer.press("Escape", "Escape")
    viewer.click("#zones .list .row:has-text('parse')")
    assert viewer.chips() == ["In parse"]
    assert [row[:2] for row in viewer.table() if row[1]] == [("read", "14.0 ms")]


def test_zones_without_samples_are_shown_and_stay_text(chromium):
    made = WithZones()
    name = "</script><img src=x onerror=alert(1)>"
    made.block(made.thread(made.process(1, "/app"), 1, "main"), name, 0, 2.5, text=name)
    with view(chromium, made.save("a.sl")) as viewer:
        assert viewer.page.is_visible("#zones")
        assert table(viewer)[name][:3] == ("2.50 µs", "2.50 µs", "1")
        assert tooltip(viewer, 0.5, TRACK)[2] == name


def test_millions_are_merged_and_their_sums_stay_exact(chromium):
    subprocess.check_output([BUILD / "tests/bin/tool_zones", "a.sl", "3000000"], timeout=120)
    rows = stackline_json("report", "a.sl", "--by", "zone")["rows"]
    with view(chromium, "a.sl") as viewer:
        counts = {name: int(row[2].replace(",", "")) for name, row in table(viewer).items()}
        assert counts == {row["name"]: row["count"] for row in rows}
        assert sum(counts.values()) == 3_000_000
        assert tooltip(viewer, 0.5, TRACK)[0] == "framebench"
        viewer.press("i")
        assert "Merged below" in viewer.text("#about")
    assert Path("page.html").stat().st_size < 15e6


def test_search_finds_zones_by_name_and_text_and_selects_them(viewer):
    assert viewer.search("GET /a") == "1 zone"
    assert viewer.chips()[:2] == ["0.0000 s – 0.0400 s", "main"]
    viewer.press("Escape", "Escape", "Escape")
    row = next(
        r for r in stackline("report", "a.sl", "--by", "zone").stdout.split("\n") if "render" in r
    )
    assert "zones" in viewer.search(row)
    first = viewer.chips()[0]
    viewer.press("n")
    assert viewer.text("#position").startswith("2 of ") and viewer.chips()[0] != first
