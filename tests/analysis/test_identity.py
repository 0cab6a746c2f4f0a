"""Functions of one name stay apart, and one function stays one, in all that reads a recording."""

import random

import pytest
from support import browser, readers, synthetic
from support.cli import folded, samples, stackline, stackline_json
from support.namesakes import COUNTS, ROWS, overload, scene, script, self_samples, static
from support.synthetic import COROUTINE, GLOBAL, PART, Frame, Synthetic, one_thread
from support.viewer import view
from test_live_totals import add_flush, follow


def saved(counts, path="a.sl"):
    return one_thread({(frame,): count for frame, count in counts.items()}).save(path)


@pytest.mark.parametrize("kind", ["function", "tree", "callers"])
def test_each_is_spelled_as_far_as_tells_it_apart(kind):
    assert self_samples(scene(), "--by", kind) == COUNTS


def test_lines_and_modules():
    lines = self_samples(scene(), "--by", "line")
    assert sorted(lines.values()) == sorted(COUNTS.values())
    assert {"unique (m.cc:2)", "work(int) (m.cc:6)", "helper (x/b.c:4)"} < set(lines)
    assert {"Box.size (app.py:11)", "index (users/views.py:2)"} < set(lines)
    modules = self_samples("a.sl", "--by", "module")
    assert modules["users/views.py"] == COUNTS["index (users/views.py)"]
    assert modules["two/libb.so"] == COUNTS["init (two/libb.so)"]
    assert {"app", "app.py", "liba.so", "[nvme]"} < set(modules)


@pytest.mark.parametrize("options", [[], ["--nolineno"], ["-F"], ["--full-filenames"]])
def test_no_option_merges_them(options):
    assert sorted(folded(scene(), *options).values()) == sorted(COUNTS.values())
    assert len({sample.stack for sample in samples("a.sl", *options)}) == len(ROWS)


def test_a_selection_does_not_change_the_spelling():
    assert self_samples(scene(), "--to", "21ms") == {"unique": 10, "work(int)": 11}


def test_top_has_the_rows_of_the_report():
    rows = follow(scene(), step=1 << 20).rows
    assert {name: round(times[2]) for name, times in rows.items()} == COUNTS


def test_top_renames_a_row_when_its_namesake_appears():
    made = one_thread({(overload("(int)", 5),): 4})
    made.string("(long)")
    made.save("a.sl")
    assert set(follow("a.sl").rows) == {"work"}
    stack = made.stack([overload("(long)", 9)])
    with open("a.sl", "ab") as file:
        for kind in synthetic.FUNCTIONS, synthetic.FRAMES, synthetic.STACKS:
            file.write(synthetic.rows_chunk(kind, 2, made.table_rows(kind)[1:]))
    add_flush("a.sl", 10, (5, 1, 1, 0), (6, 1, stack, 0))
    assert follow("a.sl").rows == {"work(int)": (1, 1, 5, 5), "work(long)": (1, 1, 1, 1)}


def test_waits_tasks_and_holders_of_the_gil():
    made = Synthetic(idle=True)
    process = made.process(100, "/usr/bin/app")
    holder, waiter, sleeper = (made.thread(process, tid, f"t{tid}") for tid in (100, 101, 102))
    for file, count in ("/a/jobs.py", 20), ("/b/jobs.py", 60):
        run = script("run", file, 1, flags=COROUTINE)
        made.samples(holder, [run], count, trust=(2, 1, 0, 0), task=run)
        made.wait(sleeper, [Frame("nap", source=file, variant=count)], count * 1000)
    made.wait(waiter, [script("idle", "/c.py", 1)], 80_000, state=4, trust=(2, 7, 0, 0))
    made.save("a.sl")
    assert self_samples("a.sl", "--by", "task") == {"run (a/jobs.py)": 20, "run (b/jobs.py)": 60}
    waits = stackline_json("report", "a.sl", "--by", "wait", "--thread", "102")["rows"]
    assert [row["where"] for row in waits] == ["nap (b/jobs.py)", "nap (a/jobs.py)"]
    holds = stackline_json("report", "a.sl", "--by", "gil")["rows"]
    assert [row["holder_in"] for row in holds] == ["run (b/jobs.py)", "run (a/jobs.py)"]


def test_a_root_tells_programs_apart_and_the_loader_gives_way():
    made = Synthetic()
    for pid, program in enumerate(["/bin/sh", "/one/app", "/two/app"], 1):
        thread = made.thread(made.process(pid, program), pid, "main")
        made.samples(thread, [Frame("main", module=program)], pid)
    for module in "/lib/libc.so.6", "/lib/ld-linux-x86-64.so.2":
        made.samples(thread, [Frame("malloc", module=module)])
    for module in "/two/app", "/lib/ld-linux-x86-64.so.2":
        made.samples(thread, [Frame("_start", module=module)])
    assert folded(made.save("a.sl")) == {
        ("app", "_start"): 2,
        ("sh", "main"): 1,
        ("app", "main (one/app)"): 2,
        ("app", "main (two/app)"): 3,
        ("app", "malloc"): 1,
        ("app", "malloc (ld-linux-x86-64.so.2)"): 1,
    }
    assert self_samples("a.sl", "--by", "tree")["_start"] == 2


ONE_FUNCTION = {
    "an inlined copy without a signature": [
        static("f", "/a.cc", 3, signature="(int)"),
        static("f", "/a.cc", 3, inlined=True),
    ],
    "a header by two ways": [static("f", "/s/a/../i/f.h", 3), static("f", "/s/b/.././i/f.h", 3)],
    "a global with and without DWARF": [
        static("f", "/a.h", 3, flags=GLOBAL),
        Frame("f", flags=GLOBAL),
    ],
    "the cold part of a global": [
        Frame("f", flags=GLOBAL),
        Frame("f", flags=PART, source="a.c", variant=2),
    ],
    "a provisional name": [static("f", "/a.c", 3, signature="()"), Frame("f")],
    "one library at two paths": [
        Frame("f", module=f"/{folder}/libc.so", build_id="ab") for folder in ("host", "guest")
    ],
    "two builds": [
        static("f", f"/{build}/a.c", line, build_id=build) for build, line in (("aa", 3), ("bb", 9))
    ],
    "an edited script": [script("f", "/a.py", 3, revision=1), script("f", "/a.py", 9, revision=2)],
}


@pytest.mark.parametrize("frames", ONE_FUNCTION.values(), ids=ONE_FUNCTION)
def test_one_function_is_one_row(frames):
    path = saved(dict.fromkeys(frames, 5))
    label = "f (a.py)" if frames[0].revision else "f"
    assert self_samples(path) == self_samples(path, "--by", "tree") == {label: 10}


def test_namesakes_keep_their_rows_through_a_deployment():
    for revision, lines in (1, (10, 14)), (2, (13, 19)), (3, (13, 19)):
        getter, setter = (script("size", "/a.py", line, revision=revision) for line in lines)
        saved({getter: 1, setter: 10}, f"{revision}.sl")
    assert self_samples("1.sl", "2.sl", "3.sl") == {"size (a.py:13)": 3, "size (a.py:19)": 30}


def test_an_older_recording_has_only_first_lines_to_go_by():
    def old(name, file, first_line):
        return Frame(name, file=file, line=first_line, first_line=first_line)

    counts = {old("work", "/m.cc", 5): 1, old("work", "/m.cc", 9): 2}
    counts |= {old("runtime.f", "/f.go", 7): 4, old("runtime.f", "<autogenerated>", 1): 8}
    assert self_samples(saved(counts)) == {"work (m.cc:5)": 1, "work (m.cc:9)": 2, "runtime.f": 12}


def test_distinct_functions_never_share_a_spelling():
    chance = random.Random(3)
    folders = ["", "/a", "/b", "/a/a", "/b/a", "/a/b/a"]
    frames = set()
    for _ in range(600):
        path, line = chance.choice(folders) + chance.choice(["/x", "/y"]), chance.randint(1, 3)
        name, variant = chance.choice("fg"), chance.randint(1, 2)
        module, signature = chance.choice(folders) + "/lib.so", chance.choice(["()", "(int)"])
        frames.add(static(name, path, line, module=module, signature=signature, variant=variant))
        frames.add(script(name, path + ".py", line, variant=variant))
    counts = {frame: number + 1 for number, frame in enumerate(sorted(frames))}
    made = Synthetic(idle=True)
    thread = made.thread(made.process(1, "/app"), 1, "main")
    for frame, length_us in counts.items():
        made.wait(thread, [frame], length_us)
    assert len(self_samples(made.save("a.sl"))) == len(frames)
    assert sorted(folded("a.sl").values()) == sorted(counts.values())


@pytest.mark.slow
@pytest.mark.parametrize("reader", ["perfetto", "firefox", "pprof", "speedscope"])
def test_the_readers_of_exports_see_them_apart(reader):
    format, file, read = readers.READERS[reader]
    stackline("export", scene(), "-f", format, "-o", file)
    (track,) = read(file)
    assert sorted(track.stacks.values()) == sorted(COUNTS.values())
    assert any(stack[-1] == "work(int)" for stack in track.stacks)


@pytest.mark.slow
def test_the_viewer_shows_and_finds_them():
    with browser.launch() as chromium, view(chromium, scene(), "--root", "none") as viewer:
        names = [name for name, _, _ in viewer.table()]
        assert {"work(int)", "helper (a.c)", "Box.size (app.py:14)", "books"} < set(names)
        rows = "books (app.py)", "books (app.py:4)", "Box.size (app.py:14)", "probe_[k] ([nvme])"
        for row in *rows, "work(int) (m.cc:6)", "helper (x/b.c:4)":
            assert viewer.search(row).startswith("1 function "), row
            viewer.press("Escape")
        for query, count in ("/^work$/", 3), ("/^index$/", 2), ("users/views", 1):
            assert viewer.search(query).startswith(f"{count} function"), query
            viewer.press("Escape")


def changes(before, after):
    """{name: (samples before, after)}"""
    rows = stackline_json("diff", saved(before, "before.sl"), saved(after, "after.sl"))["rows"]
    return {
        row["name"]: (round(row["self"]["before_s"] * 1000), round(row["self"]["after_s"] * 1000))
        for row in rows
    }


def rebuilt(frame):
    """In another folder, with code added above it, and one more file before it in the link."""
    shift = frame.first_line and 2 + frame.first_line // 10
    moved = {
        field: "/new" + path
        for field in ("file", "source", "module")
        if (path := getattr(frame, field)).startswith("/")
    }
    variant = frame.variant and frame.variant + (3 if not frame.first_line else 0)
    lines = {"first_line": frame.first_line + shift, "line": frame.line + shift}
    return frame._replace(**moved, **lines, variant=variant)


def test_diff_pairs_them_across_builds():
    before = {ROWS[row]: count for row, count in COUNTS.items()}
    found = changes(before, {rebuilt(frame): count + 100 for frame, count in before.items()})
    assert sorted(found.values()) == [(count, count + 100) for count in COUNTS.values()]
    assert {"unique", "work(int)", "helper (x/b.c)", "index (users/views.py)"} < set(found)


def test_diff_sees_time_move_between_overloads_of_one_build():
    before, after = (overload(*each, build_id="ab") for each in (("(int)", 5), ("(long)", 9)))
    assert changes({before: 7}, {after: 9}) == {"work(int)": (7, 0), "work(long)": (0, 9)}


def test_diff_follows_a_function_that_got_a_parameter_or_another_module():
    before = {overload("(int)", 5, module="/app-1"): 7}
    assert changes(before, {overload("(int, int)", 6, module="/libm.so"): 9}) == {"work": (7, 9)}


def lambdas(counts):
    """`counts` is {(line, column): samples}."""
    return {
        script("<lambda>", "/a.py", line, variant=column): count
        for (line, column), count in counts.items()
    }


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        # One has moved onto the line of the other.
        ({(10, 4): 1, (11, 4): 2}, {(11, 4): 3, (12, 4): 4}, [(1, 3), (2, 4)]),
        # Each run has sampled a rare one that the other has missed.
        ({(5, 4): 1, (20, 4): 90}, {(20, 4): 91, (40, 4): 2}, [(1, 2), (90, 91)]),
        ({(5, 4): 1, (20, 8): 90}, {(23, 8): 91}, [(1, 0), (90, 91)]),
        # Nothing says which of them is left, so they are compared as one.
        ({(5, 4): 1, (20, 4): 90}, {(23, 4): 91}, [(91, 91)]),
    ],
)
def test_diff_pairs_lambdas_only_on_evidence(before, after, expected):
    assert sorted(changes(lambdas(before), lambdas(after)).values()) == expected
