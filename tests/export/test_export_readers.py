"""Each export, loaded by the program that it is written for."""

import json
import random
import re
from collections import Counter
from typing import NamedTuple

import pytest
from support import readers
from support.cli import stackline
from support.readers import READERS
from support.synthetic import JIT, KERNEL, PYTHON, Frame, Synthetic, kernel, mark, python

pytestmark = pytest.mark.slow
every_reader = pytest.mark.parametrize("reader", READERS)

MAIN = Frame("main", file="/src/app.c", line=10)
MAIN_LATER = MAIN._replace(line=20)
PARSE = Frame("Parser<char>::parse(char const*)", file="/src/parse.cc", line=7)
PEEK = Frame("peek", file="/src/cursor.h", line=3, inlined=True)
NEXT = Frame("next", file="/src/cursor.h", line=9, inlined=True)
READ = Frame("read", module="/lib/libc.so.6")
MODULE = python("<module>", "/srv/pkg/job.py", 90)
RUN = python("Job.run", "/srv/pkg/job.py", 42, first_line=40)
COMPILED = Frame("JS:*render page.js:12", JIT, module="")
DEEP = [MAIN, *[Frame("descend")] * 150]
PTHREAD_ID = 0x7F12_3456_7740


class Thread(NamedTuple):
    exe: str
    pid: int
    name: str
    tid: int
    runs: list  # (start in ms, stack, samples)
    reused: bool = False  # A busier thread has the same tid.


# Process 2 is a shell that execs python3; tid 102 is used twice; pid 2 is a small number, as in a
# container, and so could meet the Chrome trace's own thread ids.
SCENE = [
    Thread(
        "/usr/bin/app",
        100,
        "app",
        100,
        [
            (1, [MAIN, PARSE], 7),
            (8, [MAIN, PARSE, PEEK, NEXT], 5),
            (13, [MAIN_LATER, PARSE, PEEK, READ, kernel("read")], 3),
            (60, [MAIN_LATER, PARSE], 2),
            (62, DEEP, 4),
        ],
    ),
    Thread("/usr/bin/app", 100, "early", 102, [(2, [Frame("start_thread"), PARSE], 3)], True),
    Thread("/usr/bin/app", 100, "late", 102, [(30, [mark("[truncated stack]"), COMPILED], 11)]),
    Thread("/bin/sh", 2, "sh", 2, [(3, [MAIN, kernel("execve")], 2)], True),
    Thread(
        "/usr/bin/python3",
        2,
        "MainThread",
        2,
        [(10, [MODULE, RUN], 9), (19, [MODULE, RUN._replace(line=43), READ], 6)],
    ),
    Thread("/usr/bin/python3", 2, "Thread-1 (work)", 3, [(11, [RUN, READ, kernel("read")], 8)]),
]


def make(threads, path="a.sl"):
    made = Synthetic()
    processes = {}
    for thread in threads:
        key = thread.pid, thread.exe
        processes[key] = processes.get(key) or made.process(*key)
        start_ns = round(thread.runs[0][0] * 10**6)
        end_ns = round(max(start + count for start, _, count in thread.runs) * 10**6)
        row = made.thread(processes[key], thread.tid, thread.name, PTHREAD_ID, 0, start_ns, end_ns)
        for start, stack, count in thread.runs:
            made.samples(row, stack, count, at_us=round(start * 1000))
    return made.save(path)


def export(reader, recording="a.sl", *options, ending=""):
    path = READERS[reader].file + ending
    stackline("export", recording, "-o", path, *options)
    return path


def spell(frame, reader):
    if reader == "firefox":
        return frame.name
    if frame.kind == PYTHON and reader != "pprof":
        return f"{frame.name} ({frame.short_file}:{frame.line})"
    inline = " (inline)" if frame.inlined and reader == "pprof" else ""
    return frame.name + ("_[k]" if frame.kind == KERNEL else "") + inline


def expected_stacks(thread, reader):
    stacks = Counter()
    for _, stack, count in thread.runs:
        stacks[thread.exe.split("/")[-1], *(spell(frame, reader) for frame in stack)] += count
    return dict(stacks)


def expected_names(thread, reader):
    """The process's and the thread's, and their ids where the format has room for the real ones."""
    process = thread.exe.split("/")[-1]
    same_pid = thread.reused and thread.pid == thread.tid
    title, pid = (f"{process} (pid {thread.pid})", None) if same_pid else (process, thread.pid)
    if reader.startswith("chrometrace"):
        return title, pid, f"{thread.name} (tid {thread.tid}, pthread {PTHREAD_ID})", None
    if reader == "perfetto" and thread.reused:
        return title, pid, f"{thread.name} (tid {thread.tid})", None
    if reader == "perfetto":
        return title, pid, thread.name, thread.tid
    marked = reader == "firefox"
    pid = f"{thread.pid}.1" if marked and same_pid else str(thread.pid)
    tid = f"{thread.tid}.1" if marked and thread.reused else str(thread.tid)
    return process, pid, thread.name, tid


def check_tracks(tracks, threads, reader):
    by_name = {track.name: track for track in tracks}
    assert len(tracks) == len(threads)
    for thread in threads:
        process, pid, name, tid = expected_names(thread, reader)
        track = by_name[name]
        stacks = expected_stacks(thread, reader)
        assert track == (process, pid or track.pid, name, tid or track.tid, stacks)


@every_reader
def test_threads_stacks_and_totals(reader):
    tracks = READERS[reader].read(export(reader, make(SCENE)))
    check_tracks(tracks, SCENE, reader)
    if reader.startswith("chrometrace"):
        assert sorted(track.tid for track in tracks) == [1, 3, 4, 5, 6, 7]


@every_reader
def test_random_stacks_with_jitter_and_gaps_gzipped(reader):
    rng = random.Random(4)
    threads = []
    for tid in range(10, 14):
        runs, stack, now = [], [], 1
        for _ in range(300):
            stack = stack[: rng.randrange(len(stack) + 1)]
            stack += [Frame(rng.choice("abc")) for _ in range(rng.randrange(4))]
            runs.append((now + rng.uniform(0, 0.3), stack, 1))
            now += rng.choice([1, 1, 1, 1, 2, 40])
        threads.append(Thread("/bin/app", 10, f"thread {tid}", tid, runs))
    path = export(reader, make(threads), ending=".gz")
    check_tracks(READERS[reader].read(path), threads, reader)


HOSTILE = [
    'quote" back\\slash',
    "semi;colon",
    "new\nline",
    "</script><img src=x onerror=alert(1)>",
    "\x1b[31mred\x07",
    "café 𠀀 \u2028",
    "%s%n{0}",
]


@every_reader
def test_hostile_names_stay_text(reader):
    made = Synthetic()
    name = 'a "b"\x1b;</script>'
    thread = made.thread(made.process(7, b"/bin/\xff<b>"), 7, name)
    made.samples(thread, [*HOSTILE, b"bad\xc3(", python(name, "/x/y.py", 1)], 3, at_us=1000)

    [track] = READERS[reader].read(export(reader, made.save("a.sl")))
    leaf = spell(python(name, "/x/y.py", 1), reader)
    assert track.stacks == {("\\xff<b>", *HOSTILE, "bad\\xc3(", leaf): 3}
    assert track.process == "\\xff<b>"
    assert track.name.removesuffix(" (tid 7)") == name


@every_reader
def test_an_empty_recording_is_valid_and_empty(reader):
    path = export(reader, Synthetic().save("a.sl"))
    assert READERS[reader].read(path) == []
    if reader == "speedscope":
        readers.check_speedscope_schema(path)


def test_speedscope_fits_its_schema():
    readers.check_speedscope_schema(export("speedscope", make(SCENE)))


def test_chrome_trace_merges_runs_and_leaves_gaps():
    query = "select name, ts / 1000000, dur / 1000000 from slice where depth in (1, 2) order by 2"
    path = export("chrometrace-perfetto", make(SCENE[:1]))
    assert readers.perfetto_sql(path, query + ", depth") == [
        [
            ["main", 1, 15],
            [PARSE.name, 1, 15],
            ["main", 60, 6],
            [PARSE.name, 60, 2],
            ["descend", 62, 4],
        ]
    ]


def test_perfetto_has_times_modes_and_mappings():
    query = (
        "select ts / 1000000, cpu_mode, m.name from perf_sample s"
        " join stack_profile_callsite c on c.id = callsite_id"
        " join stack_profile_frame f on f.id = frame_id"
        " join stack_profile_mapping m on m.id = mapping order by ts"
    )
    runs = [(5, [MAIN, READ], 2), (50, [MAIN, READ, kernel("read")], 1)]
    path = export("perfetto", make([Thread("/bin/app", 9, "app", 9, runs)]))
    assert readers.perfetto_sql(path, query) == [
        [[5, "user", READ.module], [6, "user", READ.module], [50, "kernel", "/[kernel]"]]
    ]


def test_firefox_has_categories_lines_inlines_lifetimes_and_gaps():
    with readers.firefox_session(export("firefox", make(SCENE))) as ask:
        threads = {thread["name"]: thread for thread in ask("thread", "list")["threads"]}
        nodes = {
            stack[-1]: node
            for name in ("app", "MainThread")
            for stack, node in readers.firefox_nodes(ask, threads[name])
            if stack
        }
        inlined = {name for name, node in nodes.items() if node.get("inlineStatus") == "inlined"}
        assert inlined == {"peek", "next"}

        def lines(thread, name):
            ask("thread", "select", thread=threads[thread]["threadHandle"])
            function = nodes[name]["functionHandle"]
            source = ask("function", "annotate", function=function, annotateMode="src")
            rows = source["srcAnnotation"]["lines"]
            counts = {row["lineNumber"]: row["totalSamples"] for row in rows if row["totalSamples"]}
            return source["srcAnnotation"]["filename"], counts

        assert lines("MainThread", "Job.run") == (RUN.file, {42: 9, 43: 6, 90: 15})
        assert lines("app", "main") == (MAIN.file, {10: 16, 20: 5})

        def categories(name):
            result = ask("thread", "samples", thread=threads[name]["threadHandle"])
            rows = result["categoryBreakdown"]["categories"]
            return {row["name"]: row["samples"] for row in rows}

        assert categories("app") == {"Native": 18, "Kernel": 3}
        assert categories("MainThread") == {"Python": 9, "Native": 6}
        assert categories("late") == {"JIT": 11}

        late = ask("thread", "info", thread=threads["late"]["threadHandle"])
        assert (late["createdAt"], late["endedAt"]) == (30, 41)
        activity = ask("thread", "info", thread=threads["app"]["threadHandle"])["cpuActivity"]
        busy = {(round(span["startTime"]), round(span["endTime"])) for span in activity}
        assert busy >= {(1, 16), (60, 66)}
        assert threads["app"]["cpuMs"] == 21


def test_pprof_has_its_root_lines_and_labels():
    path = export("pprof", make(SCENE))
    raw = readers.go_pprof(path, "-raw")
    assert "samples/count cpu/nanoseconds" in raw
    assert re.search(r"^ +\d+: 0x0 python3 /usr/bin/python3:0", raw, re.M)
    assert re.search(r"^ +\d+: 0x0 Job.run /srv/pkg/job.py:43\S* s=40", raw, re.M)
    assert re.search(r"M=\d next /src/cursor.h:9.*\n +peek /src/cursor.h:3.*\n +Parser<char>", raw)
    top = readers.go_pprof(path, "-top", "-sample_index=samples", "-tagfocus=process_id=^2$")
    assert "accounting for 25, " in top


def test_losses_are_passed_on():
    made = Synthetic()
    made.samples(made.thread(made.process(7, "/bin/app"), 7, "app"), ["main"], at_us=1000)
    made.lost_samples = 12
    made.note("no names for libx.so")
    made.save("a.sl")
    notes = ["lost samples: 12", "no names for libx.so"]

    readers.perfetto_sql(export("perfetto"), complaints=[["perf_cpu_lost_records", 12]])
    assert readers.go_pprof(export("pprof"), "-comments").splitlines() == notes
    with open(export("chrometrace-devtools")) as trace:
        assert json.load(trace)["metadata"]["notes"] == notes
    with readers.firefox_session(export("firefox")) as ask:
        entries = ask("profile", "meta")["extra"][0]["entries"]
        assert [entry["value"] for entry in entries if entry["label"] == "Note"] == notes
