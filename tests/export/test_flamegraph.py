"""Flame graphs: as XML, beside flamegraph.pl's, and in a browser."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import browser, needs
from support.cli import stackline, stackline_json
from support.synthetic import Frame, kernel, one_thread, python

FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
ATTACK = "</script><script>alert(1)</script>]]>"
STACKS = {
    ("main", python("run", "/src/pkg/job.py", 4), "parse", "parse"): 400,
    ("main", python("run", "/src/pkg/job.py", 4), kernel("read")): 100,
    ("main", "render", "parse"): 200,
    ("main", ATTACK): 300,
}


def boxes(path):
    """[(tooltip, attributes of the rectangle, caption)]"""
    groups = ElementTree.parse(path).iterfind(".//{*}g[{*}title]")
    return [
        (group.find("{*}title").text, group.find("{*}rect").attrib, group.find("{*}text").text)
        for group in groups
    ]


def counts(path):
    found = (re.match(r"(.*) \(([\d,]+) samples?,", tooltip) for tooltip, _, _ in boxes(path))
    return sorted((match[1], int(match[2].replace(",", ""))) for match in found)


def test_flamegraph_pl_reads_folded_and_draws_the_same_boxes():
    if not FLAMEGRAPH_PL.exists():
        needs.lack("flamegraph.pl is not installed")
    path = one_thread(STACKS).save("a.sl")
    lines = stackline("export", path, "-f", "folded").stdout.encode()
    theirs = subprocess.run(["perl", FLAMEGRAPH_PL], input=lines, capture_output=True, check=True)
    assert theirs.stderr == b""
    Path("theirs.svg").write_bytes(theirs.stdout)
    stackline("export", path, "-f", "flamegraph")
    # It makes angle brackets round.
    rounded = str.maketrans("<>", "()")
    ours = [(name.translate(rounded), n) for name, n in counts("stackline.svg")]
    assert counts("theirs.svg") == ours


def test_the_picture_needs_no_script():
    made = one_thread(STACKS)
    made.lost_samples = 3
    stackline("export", made.save("a.sl"), "-o", "a.svg")
    drawn = {caption: rect for _, rect, caption in boxes("a.svg")}
    run, read = drawn["run (pkg/job.py:4)"], drawn["read_[k]"]
    assert (run["x"], run["width"], read["x"]) == ("50.000%", "50.000%", "90.000%")
    assert int(read["y"]) == int(run["y"]) + int(run["height"])
    assert tint(run["fill"]) == "blue" and tint(read["fill"]) == "red"
    assert "3 lost samples" in Path("a.svg").read_text()


def tint(fill):
    red, _, blue = bytes.fromhex(fill[1:])
    return "grey" if abs(red - blue) < 16 else "red" if red > blue else "blue"


def test_a_differential_graph_shows_what_is_new_and_what_is_gone():
    one_thread({"main;gone": 200, "main;same": 300}).save("a.sl")
    one_thread({"main;new": 190, "main;same": 310}).save("b.sl")
    stackline("diff", "a.sl", "b.sl", "-o", "d.svg")
    assert {name: (rect["width"], tint(rect["fill"])) for _, rect, name in boxes("d.svg")} == {
        "all": ("100.000%", "grey"),
        "main": ("100.000%", "grey"),
        "gone": ("20.000%", "blue"),
        "new": ("19.000%", "red"),
        "same": ("61.000%", "grey"),
    }


def zoom_and_search(page, share_of_parse):
    def box(name):
        return page.locator("#frames g", has_text=name).locator("rect")

    whole = box("main").bounding_box()["width"]
    assert whole > 1200
    box("render").click()
    assert box("render").bounding_box()["width"] == pytest.approx(whole, abs=2)
    assert not box(ATTACK).is_visible()
    page.keyboard.press("Escape")
    assert box(ATTACK).is_visible()

    page.keyboard.type("/^pars.$")
    assert page.locator("#frames .match").count() == 3
    assert page.locator("#matched").text_content() == share_of_parse
    page.locator("#search").fill("run (pkg")
    assert page.locator("#frames .match").count() == 1


@pytest.mark.slow
def test_zoom_and_search_in_a_browser():
    one_thread(STACKS).save("a.sl")
    one_thread({"main;render;parse": 200}).save("b.sl")
    stackline("export", "a.sl", "-o", "a.svg")
    stackline("diff", "b.sl", "a.sl", "-o", "d.html")
    with browser.launch() as chromium:
        with browser.visit(chromium, "a.svg") as page:
            zoom_and_search(page, "60.0% matched")
        with browser.visit(chromium, "d.html") as page:
            zoom_and_search(page, "66.7% matched")
            assert ATTACK in page.locator("td").all_text_contents()


def many_narrow_stacks():
    """malloc has 4.0%: half in one box, and half in boxes too narrow to be drawn."""
    stacks = {("main", "work"): 57_600, ("main", "malloc", "malloc"): 1200}
    for number in range(1200):
        stacks["main", f"caller{number}", "malloc", "_int_malloc"] = 1
    return stacks


@pytest.mark.slow
@pytest.mark.parametrize("page", ["a.svg", "diff.html"])
def test_a_search_counts_the_boxes_that_are_not_drawn(page):
    path = one_thread(many_narrow_stacks()).save("a.sl")
    stackline(*(["export", path] if page == "a.svg" else ["diff", path, path]), "-o", page)
    share = stackline_json("report", path, "--focus", "malloc")["samples"] / 600
    with browser.launch() as chromium, browser.visit(chromium, page) as opened:
        assert opened.locator("#frames g").count() < 10
        for query, wanted in ("malloc", share), ("_int_m", 2), ("caller1..$", 1 / 6):
            opened.fill("#search", query)
            assert opened.text_content("#matched") == f"{wanted:.1f}% matched"


@pytest.mark.slow
def test_the_diff_page_keeps_its_header_and_leads_with_own_functions():
    def run(scale):
        start = [Frame("_start"), Frame("__libc_start_main", module="/usr/lib/libc.so.6"), "main"]
        stacks = {(*start, *["deep", "deeper"] * 40): 1000}
        stacks |= {(*start, "changed", f"part{number}"): scale for number in range(400)}
        return one_thread(stacks).save(f"{scale}.sl")

    stackline("diff", run(1), run(3), "-o", "diff.html")
    with browser.launch() as chromium, browser.visit(chromium, "diff.html") as page:
        names = page.locator("td:last-child").all_text_contents()
        assert names[:2] == ["changed", "main"] and "_start" in names
        parts = [page.locator(part) for part in ("#search", "#title", "#header .aside >> nth=1")]
        before = [part.bounding_box() for part in parts]
        page.evaluate("document.querySelector('main').scrollTop = 700")
        page.wait_for_selector("#header[transform='translate(0 700)']")
        assert [part.bounding_box() for part in parts] == before
