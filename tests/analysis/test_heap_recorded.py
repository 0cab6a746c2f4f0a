"""The memory measures of real programs: against their construction, memray and heaptrack.

The samples are seeded. A change to a library moves them all, though, so no bound rests on the seed:
each is one that a right estimate misses less than once in a million times.
"""

import contextlib
import itertools
import json
import math
import os
import re
import shlex
import shutil
import statistics
import struct
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from support import needs, synthetic
from support.cli import stackline, stackline_json
from support.record import WORKLOADS, compile_c, record
from support.scheduling import DEVIATIONS

pytestmark = pytest.mark.slow

SOURCES = WORKLOADS / "known_heap"
PYTHON = "/usr/bin/python3"
MEASURES = "allocated", "allocations", "peak", "live"
LANGUAGES = "c", "c++", "rust", "python"
SEEDS = 24
INTERVAL = 16384
PLAN = {"churn": (48, 50_000), "keep": (200, 12_000), "large": (16_000, 200), "spike": (960, 2500)}
HELD = {"peak": {"keep", "large", "spike"}, "live": {"keep", "large"}}


def record_heap(*command, interval, seed=1, **more):
    """With an interval that is given, no samples are dropped for what they cost."""
    options = "--memory", "--memory-interval", str(interval)
    environment = os.environ | {"STACKLINE_MEMORY_SEED": str(seed), "PYTHONHASHSEED": "1", **more}
    return record(*command, options=options, env=environment)


def rows(recorded, measure, *options):
    return stackline_json("report", recorded.path, "--measure", measure, *options)["rows"]


def known_program(language):
    if language == "python":
        return [PYTHON, "-S", SOURCES / "known.py"]
    if language == "rust":
        rustc = shutil.which("rustc") or needs.conda("rust", "rust=1.85") / "bin/rustc"
        subprocess.run(
            [rustc, "-O", "-Clinker=gcc", "-o", "in_rust", SOURCES / "known.rs"], check=True
        )
        return ["./in_rust"]
    source, compiler = {"c": ("known.c", "gcc"), "c++": ("known.cc", "g++")}[language]
    return [compile_c(SOURCES / source, output=f"in_{language}", compiler=compiler)]


def truth_and_error(site, measure):
    size, count = PLAN[site]
    if site not in HELD.get(measure, PLAN):
        return 0, 0
    chance = -math.expm1(-size / INTERVAL)
    variance = count * (1 - chance) / chance
    if measure == "allocations":
        rounded_off = 1 / chance % 1
        return count, math.sqrt(variance + count * chance * rounded_off * (1 - rounded_off))
    return size * count, size * math.sqrt(variance)


def estimate_all(seeds):
    """{language: {(site, measure): [(estimate, reported error)]}}, from a recording a seed."""
    plan = [n for pair in PLAN.values() for n in pair]
    commands = [shlex.join(map(str, [*known_program(name), *plan])) for name in LANGUAGES]
    script = "; ".join(f"{command} & echo $!; wait $! || exit" for command in commands)
    found = {language: defaultdict(list) for language in LANGUAGES}
    for seed in range(seeds):
        recorded = record_heap("sh", "-c", script, interval=INTERVAL, seed=seed)
        assert recorded.info["lost_frees"] == recorded.info["lost_allocations"] == 0
        pids = zip(LANGUAGES, recorded.stdout.split(), strict=True)
        for (language, pid), measure in itertools.product(pids, MEASURES):
            listed = rows(recorded, measure, "--pid", pid)
            by_name = {row["function"].removeprefix("known::"): row for row in listed}
            for site in PLAN:
                row = by_name.get(site, {"self": 0, "self_error": 0})
                found[language][site, measure].append((row["self"], row["self_error"]))
    return found


@pytest.fixture(scope="module")
def estimates(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("known")):
        return estimate_all(SEEDS)


@pytest.mark.parametrize("language", LANGUAGES)
def test_known_allocations_are_estimated_without_bias(estimates, language):
    assert len(estimates[language]) == len(PLAN) * len(MEASURES)
    for (site, measure), pairs in estimates[language].items():
        truth, error = truth_and_error(site, measure)
        values = [value for value, _ in pairs]
        case = site, measure, truth, pairs
        assert len(pairs) == SEEDS
        if not truth:
            assert not any(values), case
            continue
        assert abs(statistics.fmean(values) - truth) < DEVIATIONS * error / SEEDS**0.5, case
        # Three standard errors are missed once in 300 times, and five times in 24 once in 10^8.
        assert sum(abs(value - truth) > 3 * own for value, own in pairs) < 5, case
        assert statistics.fmean(own for _, own in pairs) == pytest.approx(error, rel=0.1), case
        assert 0.3 < statistics.stdev(values) / error < 1.9, case


def marked_line(source, mark):
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = (at for at, line in enumerate(lines, 1) if line.endswith(mark))
    return f"{source}:{number})"


def sites_under(heading, summary):
    table = re.search(rf"^Heap: .*{heading}.*\n.*Allocated by\n((?:  .*\n)+)", summary, re.M)
    return [line.split("%  ")[-1] for line in table[1].splitlines()]


def test_the_first_report_finds_three_leaks_at_their_lines():
    ask = "import sysconfig; print(sysconfig.get_path('include'), end='')"
    flags = "-g", "-shared", "-fPIC", "-I", subprocess.check_output([PYTHON, "-c", ask], text=True)
    compile_c(SOURCES / "leaky_extension.c", *flags, output="leaky_extension.so")
    recorded = record_heap(PYTHON, SOURCES / "leaky_service.py", interval=512 << 10, PYTHONPATH=".")
    objects = marked_line("leaky_service.py", "leaks small objects")
    in_c = marked_line("leaky_extension.c", "leaks in C")
    call = marked_line("leaky_service.py", "calls the extension")
    spike = marked_line("leaky_service.py", "spikes")

    assert sites_under("at the peak", recorded.stderr)[0].endswith(spike)
    leaks = sorted(sites_under("held at exit", recorded.stderr)[:2])
    assert re.fullmatch(
        rf"checksum \(.*{re.escape(in_c)}, from handle .*{re.escape(call)}", leaks[0]
    )
    assert leaks[1].startswith("remember (") and leaks[1].endswith(objects)
    assert re.search(r"Of the peak RSS of python3.*, the heap explains", recorded.stderr)
    assert any(
        re.search(r"raw_decode \(json/decoder.py:\d+\), from handle ", site)
        for site in sites_under("allocated in all", recorded.stderr)
    )

    first = rows(recorded, "peak", "--by", "line")[0]
    assert first["name"].endswith(spike) and first["self"] == pytest.approx(200 << 20, rel=1e-3)
    live = sorted(rows(recorded, "live", "--by", "line")[:2], key=lambda row: row["name"])
    for row, place, size in zip(live, (in_c, objects), (200 * 200_000, 80 * 500_000), strict=True):
        assert row["name"].endswith(place)
        assert abs(row["self"] - size) < DEVIATIONS * math.sqrt(size * (512 << 10))


def assert_agreement(ours, theirs, interval):
    """Each of the peer's top sites is within our noise, and 1% for what the tools count unlike."""
    top = [site for site, _ in Counter(theirs).most_common(5)]
    assert len(top) > 0 and max(ours, key=ours.get) == top[0], (ours, theirs)
    for site in {*top, *dict(Counter(ours).most_common(5))}:
        size = theirs.get(site, 0)
        allowed = DEVIATIONS * math.sqrt((size + 4 * interval) * interval) + size / 100
        assert abs(ours.get(site, 0) - size) < allowed, (site, ours, theirs)


def test_a_pandas_job_agrees_with_memray():
    python = needs.pip("memray", "memray==1.21.0", "pandas==2.3.3") / "bin/python"
    job = python, SOURCES / "pandas_job.py"
    peer = json.loads(subprocess.check_output([*job, "memray.bin"], timeout=300))
    recorded = record_heap(*job, interval=65536)
    for measure, sizes in peer.items():
        listed = rows(recorded, measure, "--by", "line")
        ours = {str(row["line"]): row["total"] for row in listed if row["function"] == "job"}
        assert_agreement(ours, sizes, 65536)


def heaptrack_steps(cost):
    (data,) = Path().glob("peer.*")
    options = "--flamegraph-cost-type", cost, "--print-flamegraph", "stacks.txt"
    subprocess.run(["heaptrack_print", data, *options], check=True, capture_output=True)
    totals = Counter()
    for line in Path("stacks.txt").read_text().splitlines():
        if step := re.search(r"step_\w+", line):
            totals[step[0]] += int(line.rpartition(" ")[2])
    return +totals


def test_a_cpp_program_agrees_with_heaptrack():
    program = compile_c(SOURCES / "search_index.cc", "-g", compiler="g++")
    command = [needs.tool("heaptrack"), "-o", "peer", program]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    recorded = record_heap(program, interval=4096)
    # No block is under 8 bytes, so no sample stands for more than 4096 / 8 of them.
    for measure, cost, grain in (
        ("peak", "peak", 4096),
        ("live", "leaked", 4096),
        ("allocations", "allocations", 512),
    ):
        listed = (row for row in rows(recorded, measure) if row["name"].startswith("step_"))
        ours = {re.match(r"\w+", row["name"])[0]: row["total"] for row in listed}
        assert_agreement(ours, heaptrack_steps(cost), grain)


def heap_rows(path):
    """The rows of allocations and of heap changes, and the bytes of their chunks."""
    data, at, count, size = Path(path).read_bytes(), 16, 0, 0
    while at < len(data):
        kind, stored = struct.unpack_from("<II", data, at + 8)
        if kind in (synthetic.TYPED_SAMPLES, synthetic.HEAP_CHANGES):
            body = synthetic.zstandard.decompress(data[at + 20 : at + 20 + stored])
            count += [*synthetic.varints(body[:30])][1]
            size += stored
        at += 20 + stored
    return count, size


def test_the_file_does_not_grow_with_allocations_that_were_not_sampled():
    program, samples = known_program("c"), 1000
    for size in 16_384, 16:
        count = samples * 262_144 // size
        recorded = record_heap(*program, str(size), str(count), interval=262_144)
        row_count, size_bytes = heap_rows(recorded.path)
        assert abs(row_count / 2 - samples) < DEVIATIONS * samples**0.5
        assert size_bytes < 100 * row_count  # Even if each flush had but one row.
    assert count > 16_000_000


def test_top_shows_what_is_held():
    program = known_program("c")
    plan = "48", "1000", "1048576", "64"
    for measure, figure in ("live", "Heap 64 MiB"), ("allocated", "Allocated 64 MiB"):
        options = "--measure", measure, "--memory-interval", "16384"
        last = stackline("top", *options, "--", *program, *plan).stdout.split("\n\n")[-2]
        assert figure in last
        assert re.search(r"Function\n.* 64 MiB +64 MiB +in_c +keep\n", last + "\n")
