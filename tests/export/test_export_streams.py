"""What the exports have in common, checked without their readers."""

import gzip
import json
import resource
from pathlib import Path

import pytest
from support.caps import capped
from support.cli import stackline
from support.synthetic import MAX_ROWS, SAMPLES, Frame, Synthetic, chunk, python, varint

ENDINGS = {
    "chrometrace": ".trace.json",
    "perfetto": ".pftrace",
    "firefox": ".firefox.json",
    "pprof": ".pprof",
    "speedscope": ".speedscope.json",
}
every_format = pytest.mark.parametrize("name", ENDINGS)


def one_thread(rate=1000):
    made = Synthetic(rate)
    return made, made.thread(made.process(7, "/bin/app"), 7, "app")


def exported(name, *options):
    return json.loads(stackline("export", "a.sl", "-f", name, "-o", "-", *options).stdout)


def slices(*options):
    events = exported("chrometrace", *options)["traceEvents"]
    return [(event["name"], event["ts"], event["dur"]) for event in events if event["ph"] == "X"]


@every_format
def test_an_ending_tells_the_format_and_gz_compresses(name):
    made, thread = one_thread()
    made.samples(thread, ["main"], 3)
    made.save("a.sl")
    named = stackline("export", "a.sl", "-f", name, "-o", "-", text=False).stdout
    for ending in (ENDINGS[name], ENDINGS[name] + ".gz"):
        stackline("export", "a.sl", "-o", "out" + ending)
    assert Path("out" + ENDINGS[name]).read_bytes() == named
    plain = gzip.decompress(named) if name == "pprof" else named
    assert gzip.decompress(Path(f"out{ENDINGS[name]}.gz").read_bytes()) == plain


@pytest.mark.parametrize("path", ["out.json", "out.json.gz"])
def test_plain_json_is_ambiguous(path):
    result = stackline("export", Synthetic().save("a.sl"), "-o", path, status=2)
    assert "-f FORMAT" in result.stderr


@every_format
def test_a_failed_export_leaves_the_old_file(name):
    made, thread = one_thread()
    made.samples(thread, [f"function_{number}" for number in range(100)])
    made.save("a.sl")
    Path("out").write_text("good")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    options = {"preexec_fn": limit, "restore_signals": False}  # Python ignores SIGXFSZ.
    result = stackline("export", "a.sl", "-f", name, "-o", "out", status=1, **options)
    assert "cannot write out" in result.stderr
    assert Path("out").read_text() == "good"
    assert sorted(path.name for path in Path().iterdir()) == ["a.sl", "out"]


def test_time_without_frames_is_kept():
    made, thread = one_thread()
    made.samples(thread, ["main"], 2)
    made.samples(thread, ["main", python("f", "/a/b.py", 1)], 3)
    made.save("a.sl")
    assert slices("--root", "none", "--frames", "python") == [
        ("[no frames]", 0, 2000),
        ("f (a/b.py:1)", 2000, 3000),
    ]


def test_samples_that_come_too_fast_do_not_run_ahead_of_the_clock():
    made, thread = one_thread()
    for at_us in range(0, 100_000, 100):
        made.samples(thread, [], at_us=at_us)
    made.save("a.sl")
    [(_, start, length)] = slices()
    assert start == 0 and 100_000 <= length <= 120_000


def test_a_period_with_a_fraction_of_a_microsecond_adds_up():
    made, thread = one_thread(rate=997)
    made.samples(thread, [], 997)
    made.save("a.sl")
    assert slices() == [("app", 0, 999_999)]


def test_a_frame_is_not_inlined_into_one_that_is_not_its_host():
    made, thread = one_thread()
    made.samples(thread, [python("f", "/a/b.py", 1), Frame("helper", inlined=True)])
    made.save("a.sl")
    assert exported("firefox")["shared"]["frameTable"]["inlineDepth"] == [0, 0, 0]


def test_firefox_names_a_process_whose_main_thread_is_idle():
    made = Synthetic()
    process = made.process(7, "/bin/app", start_ns=10**6, end_ns=9 * 10**6)
    made.samples(made.thread(process, 8, "worker"), ["work"], at_us=2000)
    made.thread(process, 7, "main")
    made.thread(process, 9, "idle")
    made.save("a.sl")
    keys = "name", "isMainThread", "processStartupTime", "processShutdownTime"
    threads = [[thread[key] for key in keys] for thread in exported("firefox")["threads"]]
    assert threads == [["main", True, 1, 9], ["worker", False, 1, 9]]


LONG_BLOCKS = [33, 12, 12, 12]  # Of 65,536 samples, by thread.


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    """4.5 million samples. Each thread changes its stack with each block."""
    made = Synthetic()
    process = made.process(7, "/bin/app")
    stacks = [made.stack(["main", name]) for name in ("even", "odd")]
    blocks = []
    for number, count in enumerate(LONG_BLOCKS):
        thread = made.thread(process, 7 + number, "worker")
        for block in range(count):
            times = varint(2 * 1000 * MAX_ROWS * block) + varint(2 * 1000) * (MAX_ROWS - 1)
            rest = b"".join(varint(cell) * MAX_ROWS for cell in (thread, stacks[block % 2]))
            head = varint(0) + varint(MAX_ROWS) + varint(3)
            blocks.append((block, chunk(SAMPLES, head + times + rest)))
    *tables, progress = made.chunks()
    made.chunks = lambda: [*tables, *(data for _, data in sorted(blocks)), progress]
    return made.save(tmp_path_factory.mktemp("long") / "long.sl")


@pytest.mark.slow
@every_format
def test_memory_does_not_follow_the_samples(name, long_recording):
    path = "out.json" if name == "speedscope" else "/dev/null"
    stackline("export", long_recording, "-f", name, "-o", path, preexec_fn=capped(48, 120))
    if name == "speedscope":
        profiles = json.loads(Path(path).read_text())["profiles"]
        assert [profile["weights"] for profile in profiles] == [[65.536] * n for n in LONG_BLOCKS]
