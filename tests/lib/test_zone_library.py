"""libstackline without a recorder: its ABI, its subsystems and its counts."""

import csv
import io
import os
import re
import subprocess
from pathlib import Path

import pytest
from support.caps import capped
from support.cli import BUILD, ROOT
from support.unwind import output
from support.zone_runs import SHARED, zone_program

STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]
LANGUAGES = [("gcc", "c"), ("g++", "c++"), ("clang", "c"), ("clang++", "c++")]


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return zone_program("scenes", tmp_path_factory.mktemp("zones"))


@pytest.fixture(scope="module")
def mishaps(tmp_path_factory):
    return zone_program("mishaps", tmp_path_factory.mktemp("zones"))


def run(*command, preexec_fn=None, **settings):
    environment = os.environ | {f"STACKLINE_{key}": value for key, value in settings.items()}
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=200, preexec_fn=preexec_fn
    )
    assert result.returncode == 0, result.stderr
    return result


def parse(text):
    """{(subsystem, name): (calls, self seconds, total seconds)}"""
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    assert header == ["subsystem", "name", "calls", "self_ns", "total_ns"]
    found = {(s, n): (int(calls), int(own) / 1e9, int(all) / 1e9) for s, n, calls, own, all in rows}
    assert len(found) == len(rows)
    return found


def count(*command, **settings):
    result = run(*command, BACKENDS="counts", COUNTS_OUTPUT="counts.csv", **settings)
    assert result.stderr == ""
    return parse(Path("counts.csv").read_bytes().decode()), result.stdout


def calls(*command, **settings):
    return {key: row[0] for key, row in count(*command, **settings)[0].items()}


def test_the_library_needs_libc_alone_and_versions_all_that_it_exports():
    library = BUILD / "libstackline.so"
    dynamic = output("readelf", "-d", library)
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= {"libc.so.6", "ld-linux-x86-64.so.2"}
    assert "[libstackline.so.1]" in dynamic
    exported = re.findall(r" T (\S+)", output("nm", "-D", "--defined-only", library))
    header = (ROOT / "include/stackline.h").read_text()
    declared = re.findall(r"STACKLINE_API_ [\w *]+?(stackline_\w+)\(", header)
    assert len(declared) > 20
    assert sorted(exported) == sorted(f"{name}@@STACKLINE_1" for name in declared)


@pytest.mark.parametrize(("compiler", "language"), LANGUAGES)
@pytest.mark.parametrize("link", [SHARED, [BUILD / "libstackline.a"]], ids=["shared", "static"])
def test_the_header_serves_c_and_cpp(tmp_path, compiler, language, link):
    flags = [*STRICT, *(["-Wno-deprecated"] if language == "c++" else [])]
    program = zone_program("header_use", tmp_path, *flags, link=link, compiler=compiler)
    rows, printed = count(program)
    assert {name for _, name in rows} == {"outer", "second", "inner", "mark", "made"}
    assert printed == "2\n"
    assert run(program, SUBSYSTEMS="-app").stdout == "0\n"


@pytest.mark.parametrize(("compiler", "language"), LANGUAGES)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_disable_compiles_everything_away(tmp_path, compiler, language, level):
    flags = [*STRICT, level, "-DSTACKLINE_DISABLE", "-Wno-deprecated"]
    program = zone_program("header_use", tmp_path, *flags, link=[], compiler=compiler)
    assert "stackline" not in output("nm", program)
    assert run(program).stdout == "0\n"


@pytest.mark.parametrize("clock", ["", "monotonic"])
def test_counts_merge_names_and_count_recursion_once(scenes, clock):
    rows, printed = count(scenes, "kinds", CLOCK=clock)
    assert {name: row[0] for (_, name), row in rows.items()} == {
        **dict.fromkeys(["whole", "ready", "request"], 1),
        "twice": 2,
        "recursive": 5,
    }
    _, own, total = rows["app", "recursive"]
    assert 0.05 <= total <= float(printed) * 1.001
    assert own == pytest.approx(total, abs=1e-6)
    _, own, whole = rows["app", "whole"]
    assert own + total + rows["app", "twice"][2] == pytest.approx(whole, abs=1e-6)
    assert total <= rows["net", "request"][2] <= whole


def test_counts_are_a_table_by_default_and_names_stay_text(scenes):
    name = '=a,"b"\n\x1b[2J'
    table = run(scenes, "named", name, BACKENDS="counts").stderr.splitlines()
    assert table[1].split() == ["calls", "self", "ms", "total", "ms", "zone"]
    assert re.fullmatch(r' +1 +[\d.]+ +[\d.]+  app: =a,"b"\\x0a\\x1b\[2J', table[2])
    assert calls(scenes, "named", name) == {("app", f"'{name}"): 1}


def test_a_long_name_is_cut_between_characters(scenes):
    assert calls(scenes, "named", "a" + "é" * 600) == {("app", "a" + "é" * 511): 1}


def test_counts_on_request_include_what_is_open(scenes):
    rows = parse(run(scenes, "counts_on_request").stdout)
    assert list(rows) == [("app", "open")]
    assert rows["app", "open"][2] >= 0.02


def test_a_suspended_fiber_does_not_run(scenes):
    rows, _ = count(scenes, "fibers")
    table = run(scenes, "fibers", BACKENDS="counts").stderr
    elapsed, total = re.search(r"over ([\d.]+) ms.* ([\d.]+)  app: fiber", table, re.S).groups()
    assert rows["app", "fiber"][0] == 1
    assert 0 < float(total) < float(elapsed) - 100


@pytest.mark.parametrize(
    ("setting", "words", "expected"),
    [
        ("", "io gc net", {"io": 1, "gc": 1, "net": 1}),
        ("+io,-gc", "io gc net", {"io": 1, "net": 1}),
        ("+io,-gc", "net gc io", {"io": 1, "net": 1}),
        (" - gc , -io ,, +io", "gc io gcc g", {"io": 1, "gcc": 1, "g": 1}),
        ("-*,+io", "gc io net", {"io": 1}),
        ("+io,-*", "gc io", {}),
        ("-gc", "gc +gc gc gc -gc gc", {"gc": 2}),
        ("", "-late io late -* io new +* new", {"io": 1, "new": 1}),
    ],
)
def test_the_right_subsystems_go_off(scenes, setting, words, expected):
    found = calls(scenes, "subsystems", words, SUBSYSTEMS=setting)
    assert {subsystem: number for (subsystem, _), number in found.items()} == expected


def test_each_of_many_subsystems_has_its_own_switch(scenes):
    names = [f"s{n}" for n in range(700)]
    setting = ",".join(f"-{name}" for name in names[::3])
    found = calls(scenes, "subsystems", " ".join(reversed(names)), SUBSYSTEMS=setting)
    assert {subsystem for subsystem, _ in found} == set(names) - set(names[::3])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"BACKENDS": "count"}, 'no back end "count"'),
        ({"BACKENDS": "tracy"}, "built without it"),
        ({"BUFFER_MB": "lots"}, '"lots" is not a number'),
        ({"BACKENDS": "counts", "COUNTS_FORMAT": "xml"}, "neither table nor csv"),
        ({"BACKENDS": "counts", "COUNTS_OUTPUT": "no/such"}, "app: zone"),
    ],
)
def test_a_bad_setting_is_named_and_the_program_runs(scenes, settings, message):
    complaint = run(scenes, "named", "zone", **settings).stderr
    assert complaint.startswith("libstackline: ")
    assert message in complaint


@pytest.mark.slow
def test_a_million_events_are_made_and_found(scenes):
    found = calls(scenes, "many_events", "1000000", preexec_fn=capped(512, 20))
    assert found == {("jit", f"function {n}"): 1 for n in range(1_000_000)}


def test_a_forked_child_counts_for_itself(mishaps):
    assert calls(mishaps, "forks") == {("app", "parent"): 1, ("app", "step"): 5}
    children = [parse(path.read_text()) for path in Path().glob("counts.csv.*")]
    assert [rows["app", "step"][0] for rows in children] == [100] * 20


def test_threads_that_come_and_go_leave_nothing_behind(mishaps):
    rows, grown_kb = count(mishaps, "threads", "3000")
    assert (rows["app", "left open"][0], rows["app", "step"][0]) == (3000, 6000)
    assert int(grown_kb) < 1000
