"""The collector for ITT and NVTX, and the back ends for Tracy and ITT, with their real clients."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import annotation_tools, engines
from support.annotation_tools import run, run_with_tracy
from support.cli import BUILD, STACKLINE
from support.record import WORKLOADS, compile_c, record
from support.zone_runs import assert_selects, counts, texts, zone_report

COLLECTOR = BUILD / "libstackline-collector.so"
VARIABLES = ["INTEL_LIBITTNOTIFY64", "NVTX_INJECTION64_PATH"]
SHOW = [
    "sh",
    "-c",
    'printf "%s|%s" "${INTEL_LIBITTNOTIFY64-unset}" "${NVTX_INJECTION64_PATH-unset}"',
]


@pytest.fixture(autouse=True)
def without_other_tools(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def clients():
    return annotation_tools.clients()


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotations")

    def build(source, *flags, **options):
        output = folder / Path(source).stem
        return compile_c(f"annotations/{source}", *flags, output=output, **options)

    return build


def is_work(name):
    return name.startswith("work_") and name != "work_ms"


@pytest.mark.slow
@pytest.mark.engines("perf")
def test_itt_ranges_become_zones(clients, build):
    program = build("itt_ranges.c", f"-I{clients}/include", clients / "lib/libittnotify.a")
    recorded = record(program)
    assert recorded.stdout == "done\n"
    zones, marks, counters = zone_report(recorded.path)
    assert counts(zones) == {
        **{("early", name): 1 for name in ("outer", "upload", "region", "on a thread")},
        ("late", "inner"): 3,
        ("itt", "frames"): 2,
        ("itt", "event"): 2,
    }
    assert not any(row["open"] for row in zones.values())
    assert counts(marks) == {("early", "marker"): 1}
    assert {key: (row["max"], row["last"]) for key, row in counters.items()} == {
        ("early", "items"): (11, 7),
        ("early", "level"): (-3, -3),
        ("early", "named"): (5, 4),
        ("itt", "share"): (0.25, 0.25),
    }
    assert_selects(recorded.path, is_work, ["--zone", "outer"], "work_in_task".__eq__)
    assert "'file: a.txt'" in texts(recorded.path)["outer"]


@pytest.mark.slow
def test_nvtx_ranges_become_zones(clients, build):
    recorded = record(build("nvtx_ranges.c", f"-I{clients}/targets/x86_64-linux/include"))
    assert recorded.stdout == "0 1 1 0 -1\n"
    zones, marks, _ = zone_report(recorded.path)
    once = ("outer", "wide é€😀", "first", "[unnamed]", "upload", "in a child")
    assert counts(zones) == {
        **{("nvtx", name): 1 for name in once},
        ("library", "second"): 2,
        ("nvtx", "deep"): 256,
    }
    assert not any(row["open"] for row in zones.values())
    assert counts(marks) == {
        ("nvtx", "mark"): 1,
        ("nvtx", "[unnamed]"): 1,
        ("stackline", "[range too deep]"): 300 - 256,
    }
    assert_selects(recorded.path, is_work, ["--zone", "outer"], "work_in_range".__eq__)
    assert_selects(recorded.path, is_work, ["--zone", "second"], "work_in_second".__eq__)
    assert "-42" in texts(recorded.path)["second"]


@pytest.mark.slow
def test_libomp_runs_as_ever_and_shows_its_regions_on_request(build):
    program = build("openmp.c", "-g", "-fopenmp", compiler="clang")
    environment = {**os.environ, "OMP_WAIT_POLICY": "passive"}
    quiet = record(program, options=["-q"], env=environment)
    assert (quiet.stdout, quiet.stderr, quiet.info["zones"]) == ("14856\n", "", 0)

    asked = record(program, options=["-q"], env=environment | {"KMP_FORKJOIN_FRAMES_MODE": "0"})
    assert (asked.stdout, asked.stderr) == ("14856\n", "")
    zones = counts(zone_report(asked.path)[0])
    assert [n for (_, name), n in zones.items() if name.startswith("main$omp$parallel")] == [3]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, f"{COLLECTOR}|{COLLECTOR}"),
        ({"INTEL_LIBITTNOTIFY64": "/vtune.so"}, f"/vtune.so|{COLLECTOR}"),
        ({"NVTX_INJECTION64_PATH": ""}, f"{COLLECTOR}|"),
        ({"STACKLINE_COLLECTOR": "0"}, "unset|unset"),
    ],
    ids=["both", "vtune", "empty", "off"],
)
@pytest.mark.slow
def test_the_collector_is_offered_where_nothing_else_is_named(settings, expected):
    assert record(*SHOW, env=os.environ | settings).stdout == expected


def offered_by(program, *options):
    engines.need_rights()
    command = [program, "record", "-q", *options, "--", *SHOW]
    return subprocess.check_output(command, text=True, timeout=120).split("|")[0]


@pytest.mark.slow
def test_an_installed_program_finds_its_own_collector(tmp_path):
    install = ["cmake", "--install", BUILD, "--prefix", tmp_path / "old"]
    subprocess.run(install, check=True, capture_output=True)
    prefix = (tmp_path / "old").rename(tmp_path / "moved")
    Path("link").symlink_to(prefix / "bin/stackline")
    collector = prefix / "lib/stackline" / COLLECTOR.name
    assert offered_by("./link") == str(collector)
    assert f"=> {prefix}/lib/" in subprocess.check_output(["ldd", collector], text=True)

    collector.chmod(0o600)
    assert offered_by("./link", "--user", "nobody") == "unset"


@pytest.mark.slow
def test_a_program_without_its_collector_offers_none():
    assert offered_by(Path(shutil.copy(STACKLINE, ".")).resolve()) == "unset"


@pytest.fixture(scope="module")
def own_zones(clients, tmp_path_factory):
    options = "-DSTACKLINE_WITH_TRACY=ON", "-DSTACKLINE_WITH_ITT=ON"
    output = tmp_path_factory.mktemp("backends") / "own_zones"
    return annotation_tools.own_zones("with-backends", clients, *options, output=output)


@pytest.mark.slow
def test_the_itt_back_end_calls_a_collector(clients, build, own_zones):
    logger = build("itt_logger.c", "-shared", "-fPIC", f"-I{clients}/include")
    settings = {"INTEL_LIBITTNOTIFY64": str(logger), "INTEL_ITTNOTIFY_GROUPS": "all"}
    assert run(own_zones, STACKLINE_BACKENDS="itt", **settings).stdout.splitlines() == [
        "begin io load",
        *["begin io parse", "text file 1", "end io", "begin io parse", "text file 2", "end io"],
        *["marker io ready", "counter queue 2.5", "counter queue 4"],
        *["begin io task", "end io"] * 2,
        *["begin overlapped net request", "begin net finish", "end overlapped the same", "end net"],
        "end io",
    ]
    assert run(own_zones, **settings).stdout == ""
    assert "run the program under VTune" in run(own_zones, STACKLINE_BACKENDS="itt").stderr


@pytest.mark.slow
def test_the_itt_back_end_does_not_feed_our_own_collector(own_zones):
    recorded = record(own_zones, env={**os.environ, "STACKLINE_BACKENDS": "itt"})
    assert "each zone twice" in recorded.stderr
    assert counts(zone_report(recorded.path)[0])["io", "parse"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("version", ["0.13", "0.14", "0.14 on demand"])
def test_tracys_client_sends_our_zones(version, clients, own_zones, tmp_path):
    prefix, is_on_demand = clients, "demand" in version
    if version != "0.13":
        prefix = annotation_tools.tracy_from_source("0.30.0", *["-DTRACY_ON_DEMAND"] * is_on_demand)
        name, option = f"tracy-{version.replace(' ', '-')}", "-DSTACKLINE_WITH_TRACY=ON"
        own_zones = annotation_tools.own_zones(name, prefix, option, output="own_zones")
    source = WORKLOADS / "annotations/own_zones.c"

    def begin(name, function, color="000000"):
        line = source.read_text().partition(f'"{name}"')[0].count("\n") + 1
        return ["begin", name, function, f"{source}:{line}", color]

    parse = begin("parse", "parse", "123456")
    on_main = [
        begin("load", "everything"),
        *[parse, ["text", "file 1"], ["end"], parse, ["text", "file 2"], ["end"]],
        *[["message", "ready"], ["plot", "queue", "2.5"], ["plot", "queue", "4"]],
        *[begin("task", "in_task"), ["end"]] * 2,
        *[["message", "request: begin ID"], ["end"], ["message", "last"]],
    ]
    on_thread = [begin("finish", "finish"), ["message", "request: end ID"], ["end"]]

    listener = annotation_tools.tracy_listener(prefix, tmp_path)
    # The program ends when the listener has, and so has closed the pipe.
    script = '{ "$1" 8086 "$3" 4>&1 >&3 | "$2" wait $4; } 3>&1'
    library = [prefix / "lib/libTracyClient.so"] * is_on_demand
    output = run_with_tracy(script, listener, own_zones, str(len(on_main + on_thread)), *library)
    span_id = re.search(r"request: begin (\d+)", output)[1]
    output = re.sub(rf"(request: \w+) {span_id}\n", r"\1 ID\n", output)
    threads = {}
    for thread, *cells in (line.split("\t") for line in output.splitlines()):
        threads.setdefault(thread, []).append(cells)
    assert sorted(threads.values(), key=len) == [on_thread, on_main]


@pytest.mark.slow
def test_tracy_without_a_viewer_does_not_fill_the_memory(own_zones):
    # Four million zones would take 500 MB.
    assert int(run_with_tracy('"$1" flood', own_zones)) < 150_000
