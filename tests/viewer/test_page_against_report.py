"""For each measure, transform and report, the page's numbers are those of `stackline report`."""

import os
import random
from collections import Counter
from urllib.parse import urlencode

import pytest
from support.cli import BUILD, stackline_json
from support.record import WORKLOADS, compile_c, record
from support.synthetic import PLUMBING, Frame, Synthetic, kernel, mark, python
from support.viewer import about, amount, view

pytestmark = pytest.mark.slow

FRAMES = [
    *(python(f"own{i}", "/srv/shop/app.py", i + 1, i + 1) for i in range(3)),
    python("<module>", "/srv/shop/models.py", 1),
    python("loads", "/usr/lib/python3.11/json/__init__.py", 9),
    *(python(name, "<frozen importlib._bootstrap>", 5) for name in ("_find_and_load", "_load")),
    Frame("_PyEval_Vector", module="/usr/bin/python3.11", flags=PLUMBING),
    # One function that is plumbing only where it is inlined into some.
    Frame("incref", module="/usr/bin/python3.11", flags=PLUMBING, inlined=True),
    Frame("incref", module="/usr/bin/python3.11", inlined=True),
    Frame("deflate", module="/usr/lib/libz.so.1"),
    Frame("fill_window", module="/usr/lib/libz.so.1", inlined=True),
    Frame("malloc", module="/usr/lib/libc.so.6"),
    kernel("clear_page"),
    mark("[garbage collection]"),
]


def report(path, *options):
    return stackline_json("report", path, "--all", *options)


def assert_same_functions(viewer, path, *options):
    """A stack that has only its root is the program's row in the page."""
    theirs = report(path, *options)
    ours = [row[:3] for row in viewer.rows("#functions") if not row[-1].startswith("/")]
    rows = [row for row in theirs["rows"] if row["name"] != "[no frames]"]
    assert amount(viewer.text("#selected")) == about(theirs["total"]), options
    for column, key in enumerate(("self", "total")):
        weights = sorted(row[column] for row in ours)
        assert weights == about(sorted(row[key] for row in rows)), options
    once = Counter(row["function"] for row in rows)
    by_name = {row["function"]: (row["self"], row["total"]) for row in rows}
    for own, total, name in ours:
        assert once[name] != 1 or (own, total) == about(by_name[name]), (name, options)
    assert sum(once[name] == 1 for *_, name in ours) >= len(ours) / 2


def link(**fields):
    return urlencode({"tab": "functions", **fields})


def test_transforms_of_random_stacks(any_browser):
    rng = random.Random(20)
    made = Synthetic()
    process = made.process(1, "/usr/bin/python3.11", command="python3 /srv/shop/app.py")
    thread = made.thread(process, 1, "main")
    for _ in range(900):
        made.samples(thread, ["main", *rng.choices(FRAMES, k=rng.randrange(1, 9))])
    path = made.save("a.sl")

    with view(any_browser, path) as viewer:

        def check(name, key, *options):
            viewer.search(f"/^{name}$/")
            viewer.press("Escape", key)
            assert_same_functions(viewer, path, *options)

        for frames in "own", "managed", "all", "mixed":
            viewer.follow(link(frames=frames))
            options = ["--frames", frames]
            assert_same_functions(viewer, path, *options)
            check("own0", "h", *(options := [*options, "--hide", "^own0"]))
            check("own1", "f", *options, "--start-at", "^own1")
        viewer.follow(link())
        check("deflate", "H", "--hide", "libz.so.1")
        viewer.follow(link())
        viewer.click("#fold-inlines")
        assert_same_functions(viewer, path, "--no-inline")
        viewer.click("#fold-recursion")
        assert_same_functions(viewer, path, "--no-inline")
        viewer.click("#frames button")
        assert_same_functions(viewer, path, "--no-inline", "--frames", "own")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "a.sl"
    options = ["--idle", "--memory", "-e", "page-faults"]
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    program = "/usr/bin/python3", WORKLOADS / "small_service.py"
    return record(*program, options=options, output=path, env=environment).path


def test_every_measure_of_a_real_service(any_browser, service):
    measures = stackline_json("info", service)["measures"]
    assert {"task", "gil-wait", "peak", "page-faults"} <= set(measures)
    with view(any_browser, service) as viewer:
        assert len(viewer.texts("#measures button")) == len(measures)
        viewer.click("#tasks-note button")
        assert viewer.link == "measure=task"
        for measure in measures:
            # Under --frames mixed, a report of memory ends its stacks at the sites of allocation.
            for frames in "own", "all":
                viewer.follow(link(measure=measure, frames=frames))
                assert_same_functions(viewer, service, "--measure", measure, "--frames", frames)
        for frames in "mixed", "managed":
            viewer.follow(link(frames=frames))
            assert_same_functions(viewer, service, "--frames", frames)
        viewer.follow(link(measure="task", range="0.15-0.25"))
        assert_same_functions(viewer, service, "--measure=task", "--from=0.15", "--to=0.25")
        viewer.follow(link(measure="task", zone="python/request", label="route=/r1"))
        assert_same_functions(
            viewer, service, "--measure=task", "--zone=request", "--label=route=/r1"
        )


def weights(rows):
    return sorted(row[0] for row in rows if isinstance(row[0], float))


def test_every_report_of_a_real_service(any_browser, service):
    def totals(by, *options):
        return about(sorted(row["total"] for row in report(service, "--by", by, *options)["rows"]))

    with view(any_browser, service) as viewer:
        for fields, options in ({}, []), ({"range": "0.17-0.3"}, ["--from=0.17", "--to=0.3"]):
            viewer.follow(link(tab="waits", **fields))
            assert weights(viewer.rows("#waits")) == totals("wait", *options)
            viewer.follow(link(tab="locks", **fields))
            assert weights(row for row in viewer.rows("#locks") if row[1]) == totals(
                "lock", *options
            )
        viewer.follow(link(tab="locks"))
        assert any("held in audit (small_service.py" in row[2] for row in viewer.rows("#locks"))

        viewer.follow(link(tab="gil"))
        gil, rows = report(service, "--by", "gil"), viewer.rows("#gil")
        split = next(i for i, row in enumerate(rows) if row[0] == "Holding")
        ours, theirs = Counter(), Counter()
        for waited, thread, holder, function, _ in rows[:split]:
            ours[thread, holder.partition(" (tid")[0], function or "unknown"] += waited
        for row in gil["rows"]:
            thread = f"{row['name']} {row['tid']}"
            theirs[thread, row["holder"], row["holder_in"] or "unknown"] += row["total"]
        assert theirs and ours == about(theirs)
        uses = "holding_s", "awaiting_s", "running_without_s", "idle_without_s"
        assert {row[4]: row[:4] for row in rows[split + 1 :]} == {
            f"{thread['name']} {thread['tid']}": about(tuple(thread[use] for use in uses))
            for thread in gil["threads"]
        }

        for by in "thread", "label":
            viewer.follow(link(tab="rankings", by=by, measure="cpu"))
            theirs = report(service, "--by", by, "--measure=cpu")["rows"]
            theirs = [row["total"] for row in theirs if by != "label" or "=" in row["name"]]
            assert weights(viewer.rows("#rankings")) == about(sorted(filter(None, theirs)))
        viewer.follow(link(tab="rankings", by="line"))
        assert {
            (r[3], r[2]): r[:2] for r in viewer.rows("#rankings") if "small_service.py:" in r[2]
        } == {
            (row["function"], f"small_service.py:{row['line']}"): about((row["self"], row["total"]))
            for row in report(service, "--by", "line")["rows"]
            if "(small_service.py:" in row["name"]
        }
        viewer.follow(link(tab="rankings", by="own"))
        own = {
            row["function"]: about(row["self"]) for row in report(service, "--frames=own")["rows"]
        }
        assert {"render", "audit"} <= {row[3] for row in viewer.rows("#rankings")}
        assert all(row[0] == own[row[3]] for row in viewer.rows("#rankings"))

        viewer.follow(link(tab="zones", zone="python/request"))
        slowest = report(service, "--by", "zone", "--slowest", "20")["rows"]
        assert [(row[0], row[3]) for row in viewer.rows("#instances")] == [
            (about(row["duration_s"]), row["text"]) for row in slowest
        ]
        viewer.click("#instances .list .row")
        start, end = map(float, viewer.link.split("range=")[1].split("&")[0].split("-"))
        assert (start, end - start) == pytest.approx(
            (slowest[0]["start_s"], slowest[0]["duration_s"])
        )


def test_instructions_are_those_of_annotate(any_browser):
    program = compile_c("instructions.c", "-g")
    path = record(program).path
    program.unlink()
    with view(any_browser, path) as viewer:
        viewer.press("4")
        for name in "step", "work":
            viewer.search(f"/^{name}$/")
            theirs = stackline_json("annotate", name, path, "--asm")["rows"]
            rows = viewer.rows("#assembly")
            assert [row for row in rows if row[1]] == [
                (about(row["self"]), f"{row['address']:x}", row["text"]) for row in theirs
            ]
            assert (0, "", "instructions.c:8  step › mix") in rows
        assert "just after a slow instruction" in viewer.text("#assembly")
        assert viewer.area("#assembly .jumps path") and viewer.area("#source .code")

        viewer.follow(f"{viewer.link}&line=26")
        marked = viewer.texts("#assembly .instruction[aria-selected=true] .number")
        wanted = {f"{r['address']:x}" for r in theirs if r["line"] == 26}
        assert marked and set(marked) <= wanted
        viewer.click("#show-assembly")
        assert not viewer.area("#assembly")
    with view(any_browser, path, "--source", "none") as viewer:
        viewer.press("4")
        assert not viewer.area("#assembly")


def test_waits_in_the_main_functions_of_two_programs_stay_apart(chromium):
    made = Synthetic(idle=True)
    for pid, program in enumerate(("/srv/one", "/srv/two"), 1):
        thread = made.thread(made.process(pid, program), pid, "main")
        made.wait(thread, [Frame("main", module=program)], pid * 10_000)
    path = made.save("a.sl")
    with view(chromium, path) as viewer:
        viewer.press("8")
        theirs = sorted(row["total"] for row in report(path, "--by", "wait")["rows"])
        assert weights(viewer.rows("#waits")) == about(theirs) == [0.01, 0.02]
