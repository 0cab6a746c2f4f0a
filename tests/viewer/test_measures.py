"""One page holds time and every other sample type, and shows each in its unit."""

from pathlib import Path

import pytest
from support.synthetic import BYTES, Synthetic, one_thread, python
from support.viewer import view

pytestmark = pytest.mark.slow


@pytest.fixture
def mixed():
    """One second. Its tracks are: all, app, and tool, which has only page faults."""
    Path("job.py").write_text("def load():\n    return read()\n")
    load = python("load", str(Path("job.py").resolve()), 2)
    made = one_thread({"main;spin": 600}, idle=True, start_unix_ns=4 * 10**18)
    made.wait(1, ["main", "nap"], 400_000)
    faults, allocated = made.sample_type("page-faults"), made.sample_type("allocated", BYTES)
    made.events(1, faults, ["main", load], weight=3000, at_us=250_000)
    made.events(1, allocated, ["main", "grow"], weight=3 << 19, count=2, at_us=500_000)
    tool = made.thread(made.process(200, "/bin/tool"), 200, "tool", start_ns=10**6)
    made.events(tool, faults, ["touch"], weight=1000, at_us=750_000)
    return made.save("a.sl")


def test_the_switch_has_time_and_each_type(chromium, mixed):
    with view(chromium, mixed) as viewer:
        labels = viewer.page.locator("#measures button").all_text_contents()
        assert labels == ["Wall", "CPU", "Off CPU", "page-faults", "allocated"]
        shown = []
        for _ in labels:
            shown.append((viewer.text("#selected"), viewer.ranking("busiest")[0]))
            viewer.press("m")
        assert shown == [
            ("1.00 s", ("spin", "600 ms")),
            ("600 ms · 600 samples", ("spin", "600 ms")),
            ("400 ms", ("nap", "400 ms")),
            ("4,000 page-faults · 2 samples", ("load", "3,000")),
            ("3.00 MiB allocated · 2 samples", ("grow", "3.00 MiB")),
        ]


def test_every_part_shows_the_unit(chromium, mixed):
    with view(chromium, mixed, "--measure", "page-faults") as viewer:
        assert viewer.text("#legend") == "Python 75.0%Native 25.0%"
        assert viewer.text("#busiest h3") == "Most self page-faults"
        assert viewer.box(0.1, 3) == ("load", "3,000 page-faults · 75.0%")
        assert viewer.box(0.9, 1) == ("tool", "1,000 page-faults · 25.0%")
        assert viewer.table()[0] == ("load", "3,000", "3,000")
        headings = ("Self page-faults", "Total page-faults")
        assert viewer.cells("#functions .heading")[0][:2] == headings
        assert viewer.source()[2] == ("3,000", "3,000", "    return read()")
        assert viewer.cells("#source .heading") == [headings]
        assert viewer.search("touch") == "1 function · 1,000 page-faults · 25.0%"
        viewer.page.mouse.move(100, viewer.on_timeline(0, 2)[1])
        assert "1,000 page-faults" in viewer.text("#tooltip")
        viewer.page.mouse.move(*viewer.on_timeline(0.25, 1))
        assert all(text in viewer.text("#tooltip") for text in ("3,000 page-faults", "load"))


def test_a_sample_of_a_type_is_an_instant_as_high_as_its_weight(chromium, mixed):
    def height(part, track):
        x, y = viewer.on_timeline(part, track)
        empty = viewer.colour(x + 20, y)
        columns = ([viewer.colour(x + dx, y + dy) for dy in (-7, 0, 7)] for dx in (-2, 0, 2))
        return max(sum(colour != empty for colour in column) for column in columns)

    with view(chromium, mixed, "--measure", "page-faults") as viewer:
        assert [height(0.25, 1), height(0.75, 2), height(0.5, 1)] == [3, 1, 0]
        viewer.drag(0.26, 0.9)
        assert viewer.text("#selected") == "1,000 page-faults · 1 sample"
        viewer.press("m")
        assert viewer.text("#selected") == "3.00 MiB allocated · 2 samples"


def test_a_page_without_time_says_nothing_of_it(chromium):
    made = Synthetic(time=False)
    thread = made.thread(made.process(7, "/bin/app"), 7, "app")
    made.events(thread, made.sample_type("<i>cycles", period=10**9), ["f"], 10**9, 25)
    with view(chromium, made.save("a.sl")) as viewer:
        assert viewer.page.is_hidden("#measures")
        assert viewer.text("#selected") == "25,000,000,000 <i>cycles · 25 samples"
        assert viewer.table()[0] == ("f", "25.0 G", "25.0 G")
        viewer.press("i")
        assert "one every 1.00 G" in viewer.text("#about")
        assert not any(word in viewer.page.inner_text("body") for word in ("Hz", "CPU", " time"))


def test_a_page_says_which_types_it_has_no_room_for(chromium):
    made = one_thread({"main": 1})
    for number in range(17):
        made.events(1, made.sample_type(f"e{number}"), ["main"], weight=number + 1)
    with view(chromium, made.save("a.sl"), "--measure", "e16") as viewer:
        assert viewer.text("#selected") == "17 e16 · 1 sample"
        assert viewer.page.locator("#measures button").count() == 16
        assert "lacks e14" in viewer.text("#losses") and "lacks e15" in viewer.text("#losses")
