"""Each language has a category of its own, also one that stackline has never heard of."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import browser, otlp, readers
from support.cli import samples, stackline
from support.synthetic import Synthetic, managed, python
from support.viewer import view

pytestmark = pytest.mark.slow

TOTAL = managed("ruby", "Cart#total", "/srv/shop/cart.rb", 42)
STACKS = {
    ("main", TOTAL): 400,
    ("main", python("run", "/srv/pkg/job.py", 4)): 300,
    ("main", managed('zork"<', "xyzzy", "/srv/cave/a.z", 1)): 200,
    ("main",): 100,
}
TITLES = ["Ruby", "Python", "Zork__"]


@pytest.fixture
def recording():
    made = Synthetic()
    thread = made.thread(made.process(7, "/bin/app", runtime="ruby 3.1.2, python 3.11.2"), 7, "app")
    for stack, count in STACKS.items():
        made.samples(thread, stack, count, trust=(len(stack), 0, 0, 0))
    return made.save("a.sl")


def export(recording, path):
    stackline("export", recording, "-o", path)
    return Path(path)


def test_samples(recording):
    found = {(each.place, *each.frames[-1][:2]) for each in samples(recording)}
    assert found == {
        ("in Ruby", "Cart#total (shop/cart.rb:42)", "ruby"),
        ("in Python", "run (pkg/job.py:4)", "python"),
        ("in Zork__", "xyzzy (cave/a.z:1)", 'zork"<'),
        ("outside Ruby", "main", "native"),
    }


def test_otlp(recording):
    found = otlp.samples(otlp.decode(export(recording, "a.otlp").read_bytes()))
    assert [each.frames[-1].type for each in found] == ["ruby", "cpython", 'zork"<', "native"]


def test_chrome_trace_and_perfetto(recording):
    kinds = {"root", "native", "ruby", "python", 'zork"<'}
    [rows] = readers.perfetto_sql(export(recording, "a.trace.json"), "select category from slice")
    assert {kind for (kind,) in rows} == kinds
    query = "select name from stack_profile_mapping"
    [rows] = readers.perfetto_sql(export(recording, "a.pftrace"), query)
    assert {name for (name,) in rows} >= {"/ruby", "/python", '/zork"<'}


def test_firefox(recording):
    path = export(recording, "a.firefox.json")
    with readers.firefox_session(path) as ask:
        (thread,) = ask("thread", "list")["threads"]
        rows = ask("thread", "samples", thread=thread["threadHandle"])["categoryBreakdown"]
    found = {row["name"]: row["samples"] for row in rows["categories"]}
    assert found == dict(zip([*TITLES, "Native"], STACKS.values(), strict=True))
    colours = {x["name"]: x["color"] for x in json.loads(path.read_text())["meta"]["categories"]}
    assert colours["Python"] == "yellow" and len(set(colours.values())) == len(colours)


def test_flamegraph(recording):
    picture = ElementTree.parse(export(recording, "a.svg"))
    names = [node.text for node in picture.findall("{*}text")[2:]]
    colours = [node.get("fill") for node in picture.findall("{*}rect")[1:]]
    assert names == ["native", *TITLES, "kernel", "JIT", "mark", "program"]
    assert len(set(colours)) == len(names)


def test_the_page(recording):
    with browser.launch() as chromium, view(chromium, recording) as viewer:
        assert viewer.text("#legend") == "Python 30.0%Ruby 40.0%Zork__ 20.0%Native 10.0%"
        assert viewer.box(0.3, 3) == ("Cart#total", "400 ms · 40.0%")
        viewer.page.mouse.move(*viewer.on_timeline(0.2, 0))
        assert "Cart#totalshop/cart.rb:42" in viewer.text("#tooltip")
        viewer.page.mouse.move(0, 0)
        colours = {viewer.colour(*viewer.on_timeline(at, 0)) for at in (0.2, 0.5, 0.8, 0.95)}
        assert len(colours - {None}) == 4
        assert viewer.search("Cart#total (shop/cart.rb:42)") == "1 function · 400 ms · 40.0%"


def test_more_languages_than_colours():
    made = Synthetic()
    thread = made.thread(made.process(7, "/bin/app"), 7, "app")
    for number in range(300):
        made.samples(thread, [managed(f"l{number}", "f", f"/a/{number}", 1)])
    made.save("a.sl")
    ElementTree.parse(export("a.sl", "a.svg"))
    with browser.launch() as chromium, view(chromium, "a.sl") as viewer:
        assert viewer.page.locator("#legend .dot").count() == 300
