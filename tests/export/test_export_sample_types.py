"""A count or a size is exported as that, and never as time, in each format's real reader."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest
from support import browser, otlp, perf, readers
from support.cli import folded, samples, stackline
from support.record import compile_c
from support.synthetic import BYTES, COUNT, Synthetic, kernel, one_thread
from support.viewer import view

pytestmark = pytest.mark.slow


class Case(NamedTuple):
    path: Path
    measure: str
    unit: str
    by_leaf: dict


TOUCH = """
#include <sys/mman.h>
#include <unistd.h>

static void *pages(long count)
{
    long size = count * sysconf(_SC_PAGESIZE);
    void *start = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

#define TOUCHER(name) \\
    void name(volatile char *at, long count, long step) { while (count--) at[count * step] = 1; }
TOUCHER(many)
TOUCHER(few)

int main(void)
{
    many(pages(3000), 3000, sysconf(_SC_PAGESIZE));
    few(pages(1000), 1000, sysconf(_SC_PAGESIZE));
}
"""


@pytest.fixture(params=["count", "bytes", "imported"])
def case(request):
    if request.param == "imported":
        Path("touch.c").write_text(TOUCH)
        program = compile_c(Path("touch.c").resolve(), "-g", "-O0")
        data = perf.record("-c", 10, "-g", program, events=["page-faults"])
        stackline("import", data, "-o", "a.sl")
        leaves = Counter(sample.frames[-1][0] for sample in perf.script(data) if sample.frames)
        # The count of each CPU has a remainder of its own.
        assert leaves["many"] > leaves["few"] > 50
        by_leaf = {name: 10 * leaves[name] for name in ("many", "few")}
        return Case(Path("a.sl"), "page-faults", "count", by_leaf)

    made = one_thread({"main;many": 7, "main;busy": 900})
    worker = made.thread(1, 101, "worker")
    faults, allocated = made.sample_type("page-faults", COUNT), made.sample_type("allocated", BYTES)
    for kind, scale in ((faults, 1), (allocated, 1024)):
        made.events(1, kind, ["main", "many"], weight=500 * scale, count=4, at_us=1000)
        made.events(1, kind, ["main", "few"], weight=35 * scale, at_us=800_000)
        made.events(worker, kind, ["main", "many"], weight=1000 * scale, at_us=2000)
    measure, scale = ("page-faults", 1) if request.param == "count" else ("allocated", 1024)
    by_leaf = {"many": 3000 * scale, "few": 35 * scale}
    return Case(made.save("a.sl"), measure, request.param, by_leaf)


def export(case, path):
    stackline("export", case.path, "--measure", case.measure, "-o", path)
    return path


def check(case, pairs):
    """`pairs` are of a stack and an amount."""
    found = Counter()
    for stack, amount in pairs:
        found[stack[-1]] += amount
    assert {name: found[name] for name in case.by_leaf} == case.by_leaf
    assert "busy" not in found
    return found.total()


def check_tracks(case, tracks, scale=1):
    return check(case, ((at, n * scale) for track in tracks for at, n in track.stacks.items()))


def test_folded_and_samples(case):
    check(case, folded(case.path, "--measure", case.measure).items())
    found = samples(case.path, "--measure", case.measure)
    check(case, ((sample.stack, sample.weight) for sample in found))
    assert {(sample.type, sample.unit) for sample in found} == {(case.measure, case.unit)}


def texts(path, tag):
    return [node.text or "" for node in ElementTree.parse(path).iterfind(f".//{{*}}{tag}")]


def test_flamegraph(case):
    (tooltip,) = [text for text in texts(export(case, "a.svg"), "title") if text[:5] == "many "]
    amount = "2.93 MiB" if case.unit == "bytes" else case.by_leaf["many"]
    assert tooltip.endswith(f"%, {amount} {case.measure}, self {amount})")
    assert not re.search(r"\d s\b|time", " ".join(texts("a.svg", "text")[1:3]))


def test_speedscope(case):
    path = export(case, "a.speedscope.json")
    readers.check_speedscope_schema(path)
    check_tracks(case, readers.read_speedscope(path, {"count": "none"}.get(case.unit, case.unit)))
    assert json.loads(Path(path).read_text())["name"].endswith(f"({case.measure})")


def test_pprof(case):
    path = export(case, "a.pprof")
    check_tracks(case, readers.read_pprof(path, "B" if case.unit == "bytes" else ""))
    raw = readers.go_pprof(path, "-raw")
    # `go build -pgo` would take a type that is called "samples" for CPU time.
    assert f"\n{case.measure}-samples/count {case.measure}/{case.unit}" in raw
    assert f"PeriodType: {case.measure} {case.unit}\n" in raw and "seconds" not in raw


def test_otlp(case):
    found = otlp.samples(otlp.decode(Path(export(case, "a.otlp")).read_bytes()))
    check(case, ((sample.stack, sample.value) for sample in found))
    kind = f"{case.measure.replace('-', '_')}/{case.unit}"
    assert {(sample.type, sample.period_type) for sample in found} == {(kind, kind)}


def test_firefox(case):
    path = export(case, "a.firefox.json")
    with readers.firefox_session(path) as ask:
        threads = ask("thread", "list")["threads"]
        nodes = [pair for thread in threads for pair in readers.firefox_nodes(ask, thread)]
        check(case, ((stack, node["selfSamples"]) for stack, node in nodes if stack))
        assert {thread["cpuMs"] for thread in threads} == {0}
        assert ask("profile", "meta")["extra"][0]["entries"][0]["value"] == case.measure
    kinds = {
        each["samples"]["weightType"] for each in json.loads(Path(path).read_text())["threads"]
    }
    assert kinds == {"bytes" if case.unit == "bytes" else "samples"}


def test_perfetto_has_equal_samples_and_says_what_each_stands_for(case):
    path = export(case, "a.pftrace")
    query = (
        "select name, sum(most) from (select name, max(value) most from counter"
        " join perf_counter_track t on t.id = track_id group by t.id) group by 1"
    )
    [[[name, total]]] = readers.perfetto_sql(path, query)
    unit = " bytes" if case.unit == "bytes" else ""
    step = int(re.fullmatch(rf"{case.measure} \((\d+){unit} a sample\)", name)[1])
    assert check_tracks(case, readers.read_perfetto(path), step) == total


def test_chrome_trace_has_instants_and_a_running_total(case):
    path = export(case, "a.trace.json")
    instants, counters = readers.perfetto_sql(
        path,
        f"select name, extract_arg(arg_set_id, 'args.{case.unit}'), dur,"
        " extract_arg(arg_set_id, 'args.stack[1]') from slice",
        "select name, max(value) from counter join counter_track t on t.id = track_id group by 1",
    )
    total = check(case, (([name], amount) for name, amount, _, _ in instants))
    assert {duration for _, _, duration, _ in instants} == {0}
    assert all(caller for _, _, _, caller in instants)
    assert counters == [[f"{case.measure} {case.unit}", total]]
    assert not any(track.stacks for track in readers.read_chrometrace_in_devtools(path))


def test_the_page(case):
    with browser.launch() as chromium, view(chromium, case.path, "--measure", case.measure) as page:
        amount = "2.93 MiB" if case.unit == "bytes" else f"{case.by_leaf['many']:,}"
        assert page.table()[0] == ("many", amount, amount)
        assert f" {case.measure} · " in page.text("#selected")


def test_perfetto_gets_a_bounded_number_of_samples():
    made = Synthetic(time=False)
    thread, cycles = made.thread(made.process(7, "/bin/app"), 7, "app"), made.sample_type("cycles")
    made.events(thread, cycles, ["many"], weight=10**12 + 1, count=3)
    made.events(thread, cycles, [kernel("few")], weight=10**12)
    stackline("export", made.save("a.sl"), "-o", "a.pftrace")
    assert b"cycles (4000000 a sample)" in Path("a.pftrace").read_bytes()
    assert Path("a.pftrace").stat().st_size < 50 * 10**6


@pytest.mark.parametrize(
    ("unit", "row"),
    [
        (COUNT, ["1024000", "3072000", "+2048000"]),
        (BYTES, ["1000.00 KiB", "2.93 MiB", "+1.95 MiB"]),
    ],
)
def test_the_differential_flame_graph(unit, row):
    for path, count in (("a.sl", 1000), ("b.sl", 3000)):
        made = Synthetic(time=False)
        thread = made.thread(made.process(7, "/bin/app"), 7, "app")
        made.events(thread, made.sample_type("<b>", unit, 1024), ["grow"], 1024, count)
        made.save(path)
    stackline("diff", "a.sl", "b.sl", "-o", "d.svg")
    assert f"grow ({row[0]} before, {row[1]} after, +200.0%, more)" in texts("d.svg", "title")
    subtitle, *legend = texts("d.svg", "text")[1:4]
    assert subtitle.startswith("<b>: ") and "time" not in subtitle and legend == ["more", "less"]
    stackline("diff", "a.sl", "b.sl", "-o", "d.html")
    with browser.launch() as chromium, browser.visit(chromium, "d.html") as page:
        assert page.locator("td").all_text_contents()[:3] == [*row[:2], f"{row[2]} (+200.0%)"]


def test_a_sample_has_its_address_where_that_is_known():
    made = one_thread({"main": 1})
    made.samples(1, ["main"], address=0x11A9)
    made.events(1, made.sample_type("page-faults"), ["main"], address=0x11C0)
    made.save("a.sl")
    assert [getattr(sample, "address", None) for sample in samples("a.sl")] == [None, "0x11a9"]
    assert [sample.address for sample in samples("a.sl", "--measure=page-faults")] == ["0x11c0"]
