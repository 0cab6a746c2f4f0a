"""stackline symbolize."""

import random
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import needs
from support.cli import ROOT, folded, samples, stackline, stackline_json
from support.record import compile_c, in_order, record
from support.synthetic import FRAMES, FUNCTIONS, SAMPLES, STACKS, UNNAMED, Frame, one_thread
from support.synthetic_zones import server


def run(*command):
    return subprocess.check_output([needs.tool(command[0]), *command[1:]], text=True, timeout=60)


def stripped(*strip_options, flags=()):
    """The program. Its debug file has a name that says nothing."""
    program = compile_c("two_lines.c", "-g", *flags)
    Path("debug").mkdir()
    run("objcopy", "--only-keep-debug", program, "debug/anything")
    run("strip", *strip_options, program)
    return program


def own_lines(path, *options):
    """{((function, line), ...): samples}, from main on."""
    found = Counter()
    for sample in samples(path, *options):
        own = [frame for frame in sample.frames if "two_lines.c:" in frame.source]
        found[tuple((frame.label, int(frame.source.rpartition(":")[2])) for frame in own)] += 1
    return found


def all_but_stacks(path, *options):
    return [vars(sample) | {"frames": None, "stack": None} for sample in samples(path, *options)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strip", "output", "is_gone"), [("-s", "new.sl", True), ("-g", "new.sl.gz", False)]
)
def test_names_lines_and_inlined_calls_come_afterwards(strip, output, is_gone):
    program = stripped(strip)
    before = record(program, options=["--idle", "-e", "page-faults"])
    assert ("Unnamed functions" in before.stderr) == (strip == "-s")
    assert own_lines("test.sl").keys() == {()}
    if is_gone:
        assert f" in {program}\n" in before.stderr
        program.unlink()
    result = stackline("symbolize", "test.sl", "--symbol-dir", "debug", "-o", output)
    assert f"{program}: named" in result.stderr

    lines = own_lines(output, "--measure", "cpu")
    short, long = (lines[("main", 27), ("both", n), ("repeat", 14), ("step", 8)] for n in (19, 20))
    assert short + long > 0.5 * lines.total()
    assert long > 1.5 * short > 0
    for measure in ("wall", "page-faults"):
        assert all_but_stacks(output, "--measure", measure) == all_but_stacks(
            "test.sl", "--measure", measure
        )
    assert "0 samples got" in stackline("symbolize", output, "--symbol-dir", "debug").stderr


@pytest.mark.slow
def test_in_place_it_keeps_the_old_one_and_stays_an_original(monkeypatch):
    record(stripped("-s"))
    old = Path("test.sl").read_bytes()
    result = stackline("symbolize", "test.sl")
    assert "no debug file has its build ID" in result.stderr
    assert (Path("test.sl").read_bytes(), Path("test.sl.old").exists()) == (old, False)

    shutil.copy("test.sl", "copy.sl")
    for name in ("test.sl", "copy.sl"):
        stackline("symbolize", name, "--symbol-dir", "debug")
    assert Path("test.sl.old").read_bytes() == old
    assert any(in_order(stack, ["main", "both", "repeat"]) for stack in folded("test.sl"))
    # Only an original may have source from outside this folder put into its page.
    said = [stackline("export", name, "-o", "a.html").stderr for name in ("test.sl", "copy.sl")]
    assert ["source" in text for text in said] == [True, False], said


@pytest.mark.slow
def test_another_build_gives_no_names():
    program = stripped("-s")
    record(program)
    shutil.copy(compile_c("two_lines.c", "-g", "-O1"), "debug/anything")
    result = stackline("symbolize", "test.sl", "--symbol-dir", "debug", "-o", "new.sl")
    assert "is of another build" in result.stderr
    assert folded("new.sl") == folded("test.sl")


@pytest.mark.slow
def test_without_a_build_id_nothing_can_be_known_to_fit():
    record(stripped("-s", flags=["-Wl,--build-id=none"]))
    result = stackline("symbolize", "test.sl", "--symbol-dir", "debug")
    assert "it has no build ID" in result.stderr
    assert not Path("test.sl.old").exists()


def test_a_recording_without_addresses_gets_names_and_no_lines():
    """As those of the first release are."""
    program = compile_c("two_lines.c", "-g")
    starts = {line.split()[-1]: line.split()[0] for line in run("nm", program).splitlines()}
    build_id = run("readelf", "-n", program).split("Build ID: ")[1].split()[0]
    unnamed = Frame("", module=str(program), build_id=build_id, flags=UNNAMED)
    stack = [
        unnamed._replace(name=f"[two_lines+{int(starts[n], 16):#x}]") for n in ("main", "both")
    ]
    nowhere = unnamed._replace(name="[two_lines+0x7]")
    stackline("symbolize", one_thread({(*stack, nowhere): 3}).save("old.sl"))
    assert folded("old.sl") == {("app", "main", "both", "[two_lines+0x7]"): 3}
    assert own_lines("old.sl") == {(): 3}


def test_all_else_is_copied_whole():
    for path in [server().save("zones.sl"), *sorted(ROOT.glob("tests/recordings/**/*.sl"))]:
        stackline("symbolize", path, "-o", "new.sl")
        assert all_but_stacks("new.sl") == all_but_stacks(path)
        assert (
            stackline_json("info", "new.sl")["processes"]
            == stackline_json("info", path)["processes"]
        )
    stackline("symbolize", "zones.sl", "-o", "new.sl")
    by_zone = [stackline_json("report", name, "--by", "zone") for name in ("new.sl", "zones.sl")]
    assert by_zone[0] == by_zone[1]


def test_rows_that_refer_to_anything_crash_nothing():
    rng = random.Random(1)
    for _ in range(40):
        made = server()
        kind = rng.choice([FUNCTIONS, FRAMES, STACKS, SAMPLES])
        rows = [list(row) for row in made.table_rows(kind)]
        for row in rng.sample(rows, 2):
            row[rng.randrange(1 if kind == SAMPLES else 0, len(row))] = rng.choice(
                [0, 3, 99, 2**40]
            )
        made.table_rows = lambda asked, kind=kind, rows=rows, others=made.table_rows: (
            rows if asked == kind else others(asked)
        )
        result = stackline("symbolize", made.save("a.sl"), "-o", "new.sl", status=None)
        assert result.returncode == 0 or "a.sl is damaged" in result.stderr
        if result.returncode == 0:
            assert len(samples("new.sl")) == len(samples("a.sl"))


def test_bad_input_is_refused_and_nothing_is_lost():
    data = bytearray(server().save("good.sl").read_bytes())
    data[40] ^= 1
    Path("bad.sl").write_bytes(data)
    for arguments, cause in [
        (["bad.sl"], "bad.sl is damaged"),
        (["."], ". is a folder"),
        (["absent.sl"], "No such file"),
        (["good.sl", "--symbol-dir", "absent"], "--symbol-dir absent"),
        (["good.sl", "-o", "a.svg"], "names an export"),
    ]:
        assert cause in stackline("symbolize", *arguments, status=1).stderr
    assert Path("bad.sl").read_bytes() == data
