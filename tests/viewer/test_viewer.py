"""The viewer in Chromium. Every test also fails on a console error or a request."""

import colorsys
import random
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from support import browser
from support.cli import ROOT, stackline, stackline_json
from support.synthetic import (
    END_NO_UNWIND_INFO,
    LOST,
    SESSION,
    Frame,
    Synthetic,
    header,
    kernel,
    mark,
    python,
    rows_chunk,
)
from support.viewer import view

pytestmark = pytest.mark.slow

JOB = """\
def run():
    parse()
    save()

def parse():
    parse()
    return "<b>" * 2
"""


@pytest.fixture
def job():
    """One second. Its tracks are: all, python3, MainThread, saver, gzip.

    MainThread parses for 0.4 s and saves for 0.1 s at the end, saver saves from 0.5 s to 0.7 s, and
    gzip runs from 0.6 s to 0.7 s.
    """
    Path("job.py").write_text(JOB)
    file = str(Path("job.py").resolve())
    parse = [python("run", file, 2), python("parse", file, 6, 5)]
    save = [python("run", file, 3), "write", kernel("vfs_write")]

    made = Synthetic(command="python3 job.py", start_unix_ns=4 * 10**18)
    process = made.process(10, "/usr/bin/python3")
    main = made.thread(process, 10, "MainThread")
    made.samples(main, [*parse, parse[1], python("parse", file, 7, 5)], count=300)
    made.samples(main, [*parse, "malloc"], count=100)
    made.samples(main, save, count=100, at_us=900_000)
    made.samples(made.thread(process, 11, "saver", start_ns=5 * 10**8), save, count=200)
    gzip = made.thread(made.process(20, "/bin/gzip"), 20, "gzip", start_ns=6 * 10**8)
    made.samples(gzip, ["deflate"], count=100)
    return made.save("job.sl")


def hue(colour):
    degrees = colorsys.rgb_to_hsv(*colour)[0] * 360
    names = {15: "red", 50: "orange", 190: "green", 240: "blue", 320: "violet", 360: "red"}
    return next(name for limit, name in names.items() if degrees <= limit)


def ms(count):
    """As the page spells fewer than 1,000 samples at 1 kHz."""
    return f"{count:#.3g}".rstrip(".") + " ms" if count else ""


def test_flame_graph_and_timeline_show_the_profile(chromium, job):
    with view(chromium, job) as viewer:
        assert viewer.page.title() == "python3 job.py · stackline"
        assert viewer.text("#selected") == "800 ms · 800 samples"
        assert viewer.text("#legend") == "Python 37.5%Native 25.0%Kernel 37.5%"
        assert viewer.page.is_hidden("#losses")
        assert viewer.box(0.86, 2) == ("run", "700 ms · 87.5%")
        assert viewer.box(0.89, 2) == ("deflate", "100 ms · 12.5%")
        assert viewer.box(0.49, 3) == ("parse", "400 ms · 50.0%")
        assert viewer.box(0.51, 4) == ("vfs_write", "300 ms · 37.5%")
        assert viewer.box(0.51, 5) is None

        boxes = [viewer.on_flame(0.8, depth) for depth in (2, 3, 4)]
        assert [hue(viewer.colour(*at)) for at in boxes] == ["blue", "orange", "red"]
        main = [viewer.on_timeline(part, 2) for part in (0.1, 0.35, 0.95)]
        assert [hue(viewer.colour(*at)) for at in main] == ["blue", "orange", "red"]
        assert viewer.colour(*viewer.on_timeline(0.3, 3)) is None
        viewer.page.mouse.move(*main[1])
        assert "malloc" in viewer.text("#tooltip")

        viewer.click("#tab-inverted")
        assert viewer.box(0.8, 1) == ("malloc", "100 ms · 12.5%")
        callers = [viewer.box(0.8, depth)[0] for depth in (2, 3, 4)]
        assert callers == ["parse", "run", "python3"]


def test_ranges_and_threads_filter_the_rest(chromium, job):
    with view(chromium, job) as viewer:
        viewer.drag(0.8, 0.45)
        assert viewer.text("#selected") == "300 ms · 300 samples"
        assert viewer.box(0.1, 3) == ("write", "200 ms · 66.7%")
        viewer.drag(0.8, 1.002)  # Its right edge.
        assert viewer.text("#selected") == "400 ms · 400 samples"
        viewer.pick(2)
        assert viewer.text("#selected") == "100 ms · 100 samples"
        viewer.page.keyboard.down("Control")
        viewer.pick(4)
        viewer.page.keyboard.up("Control")
        assert viewer.chips()[1:] == ["2 threads"]
        assert viewer.table()[:2] == [
            ("vfs_write", "100 ms", "100 ms"),
            ("deflate", "100 ms", "100 ms"),
        ]

        viewer.click(".chip")
        viewer.pick(1)
        assert viewer.text("#selected") == "700 ms · 700 samples"
        viewer.pick(1, x=15)  # Folds the process, so that gzip moves up.
        viewer.pick(2)
        assert viewer.chips() == ["gzip"]
        viewer.drag(0.1, 0.2)
        assert viewer.page.is_visible("#nothing")
        viewer.press("Escape", "Escape")
        assert viewer.text("#selected") == "800 ms · 800 samples"


def test_zoom(chromium, job):
    with view(chromium, job) as viewer:
        viewer.page.mouse.dblclick(*viewer.on_flame(0.2, 3))
        viewer.settle()
        assert viewer.chips() == ["Zoom: parse"]
        assert viewer.box(0.9, 4) == ("malloc", "100 ms · 12.5%")
        viewer.pick(2)
        assert viewer.box(0.9, 4) == ("malloc", "100 ms · 20.0%")
        viewer.press("Escape", "Escape")
        assert viewer.box(0.8, 4)[0] == "vfs_write"

        viewer.page.mouse.move(*viewer.on_timeline(0.35, 2))
        viewer.page.keyboard.down("Control")
        for _ in range(6):
            viewer.page.mouse.wheel(0, -100)
            viewer.settle()
        viewer.page.keyboard.up("Control")
        viewer.page.wait_for_selector(".chip:text('Showing 82.5 ms')")
        ends = [viewer.colour(*viewer.on_timeline(part, 2)) for part in (0.02, 0.9)]
        assert [*map(hue, ends)] == ["orange", "orange"]


def test_search(chromium, job):
    with view(chromium, job) as viewer:
        assert viewer.search("WRITE") == "2 functions · 300 ms · 37.5%"
        assert hue(viewer.colour(*viewer.on_flame(0.8, 3))) == "violet"
        assert hue(viewer.colour(*viewer.on_timeline(0.6, 3))) == "violet"
        assert viewer.text("aside h2") == "write"
        viewer.press("n")
        assert viewer.text("aside h2") == "vfs_write"
        assert [row[0] for row in viewer.table()] == ["vfs_write", "write"]
        assert viewer.search("/^(parse|defl.te)$/") == "2 functions · 500 ms · 62.5%"
        assert viewer.search("defl.te") == "No match"
        assert viewer.search("/(/") == "Not a regular expression"
        viewer.press("Escape")
        assert len(viewer.table()) == 8


def test_the_keyboard_does_everything(chromium, job):
    with view(chromium, job) as viewer:
        viewer.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
        assert (viewer.text("aside h2"), viewer.chips()) == ("write", ["Zoom: write"])
        viewer.press("Backspace")
        assert viewer.chips() == ["Zoom: run"]
        viewer.press("Escape", "w", "d", "r")
        assert viewer.chips() == ["0.38 s – 0.88 s", "Showing 500 ms"]
        assert viewer.text("#selected") == "325 ms · 325 samples"
        viewer.press("0", "Escape", "g", "ArrowDown", "ArrowDown", "Enter", "ArrowDown", "Space")
        assert viewer.text("#selected") == "700 ms · 700 samples"
        viewer.press("Escape", "Escape", "3", "End", "Home", "ArrowDown")
        assert viewer.text("#functions [aria-selected=true] .name") == viewer.text("aside h2")
        viewer.press("Enter")
        assert viewer.page.is_visible("#source")

        viewer.press("?")
        assert "Select a range of time" in viewer.page.inner_text("#help")
        viewer.press("Escape")
        assert viewer.page.is_hidden("#help")


@pytest.mark.parametrize("system", ["light", "dark"])
def test_theme_follows_the_system_until_changed(chromium, job, system):
    def is_dark():
        paper = viewer.page.evaluate("getComputedStyle(document.body).backgroundColor")
        dark = max(viewer.colour(200, viewer.on_timeline(0, -1)[1])) < 128
        assert dark == (paper != "rgb(255, 255, 255)")
        return dark

    with view(chromium, job, color_scheme=system) as viewer:
        assert is_dark() == (system == "dark")
        viewer.press("t")
        assert is_dark() != (system == "dark")


def test_source_has_the_time_of_each_line(chromium, job):
    with view(chromium, job, "--source", "whole") as viewer:
        times = {2: ("", "400 ms"), 3: ("", "300 ms"), 6: ("", "400 ms"), 7: ("300 ms", "300 ms")}
        lines = enumerate(JOB.splitlines(), 1)
        assert viewer.source() == {n: (*times.get(n, ("", "")), text) for n, text in lines}
        assert viewer.text(".file") == str(Path("job.py").resolve())
        viewer.search("deflate")
        assert "no lines for deflate" in viewer.text(".file")
    Path("job.py").unlink()
    with view(chromium, job) as viewer:
        viewer.search("parse")
        assert viewer.source() == {number: (*time, "") for number, time in times.items()}
        assert "was not found" in viewer.text(".file")


@pytest.mark.parametrize("seed", range(2))
def test_numbers_agree_with_a_count_of_random_recursive_stacks(chromium, seed):
    rng = random.Random(seed)
    made = Synthetic()
    process = made.process(1, "/bin/app")
    threads = [made.thread(process, tid, "") for tid in (1, 2, 3)]
    own, total, edges, own_lines, total_lines = (Counter() for _ in range(5))
    for _ in range(900):
        lines = [rng.randrange(1, 13) for _ in range(rng.randrange(1, 9))]
        names = [f"f{line % 6}" for line in lines]
        made.samples(rng.choice(threads), map(python, names, ["/none/a.py"] * 9, lines))
        own[names[-1]] += 1
        own_lines[lines[-1]] += 1
        total.update(set(names))
        total_lines.update(set(lines))
        edges.update(set(pairwise(names)))

    with view(chromium, made.save("a.sl"), "--root", "none") as viewer:
        assert sorted(viewer.table()) == [(f, ms(own[f]), ms(total[f])) for f in sorted(total)]
        assert [row[1] for row in viewer.table()] == [ms(n) for _, n in own.most_common()]
        viewer.click(".heading :text('Total')")
        assert [row[2] for row in viewer.table()] == [ms(n) for _, n in total.most_common()]
        viewer.click(".heading :text('Function')")
        viewer.click(".heading :text('Function')")
        assert [row[0] for row in viewer.table()] == sorted(total, reverse=True)

        viewer.click("#functions .list :text('f2')")
        assert dict(viewer.ranking("callers")) == {f: ms(edges[f, "f2"]) for f in total}
        assert dict(viewer.ranking("callees")) == {f: ms(edges["f2", f]) for f in total}
        assert viewer.source() == {
            n: (ms(own_lines[n]), ms(total_lines[n]), "") for n in total_lines
        }
        viewer.click("#callees :text('f3')")
        assert viewer.text("aside h2") == "f3"

        viewer.press("2")
        most = max(own.values())
        assert viewer.box(0.01, 1)[1] == f"{ms(most)} · {most / 9:.1f}%"


def test_hostile_names_stay_text(chromium):
    names = {
        "</script><script>alert(1)</script>": None,
        "<img src=http://127.0.0.1:9/ onerror=alert(1)>": None,
        "<!--<script>": None,
        "a;b\"c'd\\ & { PROFILE } __proto__": None,
        "line\nbreak\x1b[31m\u202e": "line\\x0abreak\\x1b[31m\\u202e",
        b"bad\xff\xfe": "bad\\xff\\xfe",
        "кириллица𠀀": None,
    }
    source = "# </script><!-- <img src=x onerror=alert(1)>"
    Path("<b>.py").write_text(source)
    markup = next(iter(names))
    made = Synthetic(command=markup)
    made.note(markup)
    for pid, name in enumerate(names, 1):
        thread = made.thread(made.process(pid, name), pid, name)
        made.samples(
            thread, [python(name, str(Path("<b>.py").resolve()), 1)] if pid == 1 else [name], 10
        )

    with view(chromium, made.save("a.sl"), "--root", "none", "--source", "whole") as viewer:
        shown = {spelled or name for name, spelled in names.items()}
        assert {viewer.box((i + 0.5) / len(names), 1)[0] for i in range(len(names))} == shown
        assert {row[0] for row in viewer.table()} == shown
        assert viewer.text("#command") == viewer.text("#losses") == markup
        assert viewer.source()[1][2] == source
        viewer.pick(1)
        assert viewer.chips() == [markup]
        viewer.press("i")
        assert markup in viewer.text("#about")
        assert viewer.page.locator("img").count() == 0


def test_the_policy_stops_requests_and_other_scripts(chromium, job):
    stackline("export", job, "-o", "page.html")
    with browser.visit(chromium, "page.html", check=False) as page:
        blocked = page.evaluate("""() => new Promise(resolve => {
            const seen = new Set();
            document.addEventListener("securitypolicyviolation", event => {
                if (seen.add(event.effectiveDirective).size === 2) resolve([...seen].sort());
            });
            fetch("data:,").catch(() => {});
            document.body.append(Object.assign(document.createElement("script"), {text: "1"}));
        })""")
        assert blocked == ["connect-src", "script-src-elem"]


def test_losses_are_shown(chromium):
    made = Synthetic()
    made.lost_samples, made.lost_events, made.finished = 1234, 1, False
    thread = made.thread(made.process(1, "/bin/app"), 1, "app")
    made.samples(thread, ["main", Frame("[lost symbol]", flags=LOST)], count=3)
    made.samples(thread, [mark("[stack error]"), "leaf"], end=END_NO_UNWIND_INFO)
    with view(chromium, made.save("a.sl")) as viewer:
        *counts, note = viewer.page.inner_text("#losses").split(" · ")
        assert counts == [
            "1,234 samples lost",
            "1 process event lost",
            "1 stack incomplete (25.0%)",
            "3 frames with a lost name",
        ]
        assert note in stackline("export", "a.sl", "-f", "folded").stderr
        viewer.click("#losses")
        assert "1 no unwind information" in viewer.page.inner_text("#about")


def test_an_empty_profile_says_why(chromium, job):
    with view(chromium, Synthetic().save("a.sl")) as viewer:
        assert "no samples" in viewer.page.inner_text("#message")
        assert "--focus" not in viewer.text("#message")
        viewer.press("t", "3", "?")
        assert viewer.page.is_visible("#help")
    with view(chromium, job, "--focus", "absent") as viewer:
        assert "--focus" in viewer.page.inner_text("#message")


def test_samples_without_frames_count(chromium, job):
    with view(chromium, job, "--root", "none", "--frames", "python") as viewer:
        assert viewer.text("#selected") == "800 ms · 800 samples"
        assert ("[no frames]", "100 ms", "100 ms") in viewer.table()


def test_a_thousand_threads_and_the_deepest_stack(chromium):
    made = Synthetic()
    process = made.process(1, "/bin/app")
    for tid in range(1, 1001):
        made.samples(made.thread(process, tid, f"thread-{tid}"), ["main"])
    made.samples(1, [*["down", "again"] * 10_000, "bottom"], count=1000)
    with view(chromium, made.save("a.sl"), "--root", "none") as viewer:
        viewer.page.evaluate("flame.scrollTop = 2000 * 20")
        viewer.settle()
        assert viewer.box(0.7, 1) == ("down", "1.00 s · 50.0%")
        assert ("again", "", "1.00 s") in viewer.table()
        viewer.page.evaluate("tracks.scrollTop = 900 * 24")
        viewer.pick(0)
        assert viewer.chips() == ["thread-900"]


def test_an_hour_of_fifty_threads_is_merged_into_slots_with_exact_totals(chromium):
    made = Synthetic(rate=25)
    thread = made.thread(made.process(1, "/bin/app"), 1, "app")
    for _ in range(15_000):
        made.samples(thread, ["early"], count=2)
        made.samples(thread, ["always"])
    for _ in range(15_000):
        made.samples(thread, ["late"], count=2)
        made.samples(thread, ["always"])
    strings, _, *rest = made.chunks()
    (session,) = made.rows[SESSION]
    copies = [Path(f"{number}.sl") for number in range(50)]
    for number, path in enumerate(copies):
        # Recordings that differ in nothing would count once.
        own = rows_chunk(SESSION, 0, [(*session[:2], session[2] + number, *session[3:])])
        path.write_bytes(b"".join([header(), strings, own, *rest]))

    with view(chromium, *copies, "--root", "none") as viewer:
        assert "in steps of 200 ms" in viewer.text("#facts")
        assert viewer.text("#selected") == "180,000 s · 4,500,000 samples"
        assert {row[1] for row in viewer.table()} == {"60,000 s"}
        viewer.press("w", "d", "d", "r")
        assert viewer.table() == [
            ("late", "60,000 s", "60,000 s"),
            ("always", "30,000 s", "30,000 s"),
        ]


def test_a_real_recording_agrees_with_the_report(chromium):
    recording = ROOT / "tests/recordings/v1.sl"
    rows = stackline_json("report", recording)["rows"]
    with view(chromium, recording) as viewer:
        samples = stackline_json("info", recording)["samples"]
        assert viewer.text("#selected").endswith(f" {samples:,} samples")
        shown = [time.split() for _, time in viewer.ranking("busiest")[:5]]
    seconds = [float(number) * {"s": 1, "ms": 0.001}[unit] for number, unit in shown]
    busiest = sorted((row["self_s"] for row in rows), reverse=True)[:5]
    assert seconds == pytest.approx(busiest, rel=0.005)
