"""What holds for every output: names stay text, nothing is valid, and failure leaves no trace."""

import gzip
import json
import os
import resource
import signal
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.cli import folded, samples, stackline, stackline_json
from support.synthetic import Frame, Synthetic, one_thread, python

HOSTILE = b'a"b;c\nd\te</script>]]>&\x1b[2J\xc2\x9b\xe2\x80\xae\xff'
PRINTED = r'a"b;c\x0ad\x09e</script>]]>&\x1b[2J\u009b\u202e\xff'
KINDS = ["function", "line", "tree", "callers", "module", "thread", "process"]


@pytest.fixture
def hostile():
    made = Synthetic(command=HOSTILE)
    process = made.process(1, HOSTILE, runtime=HOSTILE, container=HOSTILE)
    stack = [python(HOSTILE, HOSTILE, 1), Frame(HOSTILE, file=HOSTILE, line=2, module=HOSTILE)]
    made.samples(made.thread(process, 1, HOSTILE), stack, 50)
    made.note(HOSTILE)
    return made.save("hostile.sl")


@pytest.mark.parametrize(
    "command",
    [
        *(f"report --by {kind}" for kind in KINDS),
        "info",
        "diff plain.sl --fail-above 1",
        "export -f folded",
        "export -f samples",
        "export -f flamegraph -o -",
    ],
)
def test_names_cannot_reach_the_terminal(hostile, command):
    one_thread({"main": 5}).save("plain.sl")
    variants = [[]] if command.startswith("export") else [[], ["--json"]]
    for variant in variants:
        status = int("diff" in command)
        result = stackline(*command.split(), hostile, *variant, text=False, status=status)
        text = (result.stdout + result.stderr).decode()
        assert {c for c in text if unicodedata.category(c)[0] == "C"} <= {"\n", "\t"}
        assert "\nd\t" not in text
        assert (r"\u001b[2J" if variant else r"\x1b[2J") in text
        assert not variant or json.loads(result.stdout)


def test_names_survive(hostile):
    assert stackline_json("report", hostile)["rows"][0]["name"] == HOSTILE[:-1].decode() + r"\xff"
    assert [stack[2] for stack in folded(hostile)] == [PRINTED.replace(";", r"\x3b")]
    sample = samples(hostile)[0]
    assert sample.thread == PRINTED.replace('"', r"\x22")
    assert sample.frames[2] == (PRINTED, "native", PRINTED, PRINTED + ":2", False)
    stackline("export", hostile, "-o", "a.svg")
    titles = [title.text for title in ElementTree.parse("a.svg").iterfind(".//{*}g/{*}title")]
    assert titles[-1].startswith(PRINTED + " (50 samples")


def test_an_empty_recording():
    path = Synthetic().save("a.sl")
    for kind in KINDS:
        assert stackline_json("report", path, "--by", kind)["rows"] == []
        assert "--idle" in stackline("report", path, "--by", kind).stdout
    assert (folded(path), samples(path)) == ({}, [])
    assert stackline_json("info", path)["processes"] == []
    assert "Samples" in stackline("info", path).stdout
    stackline("export", path, "-o", "a.svg")
    stackline("diff", path, path, "-o", "b.svg")
    for picture in "a.svg", "b.svg":
        assert "nan" not in Path(picture).read_text().partition("<script>")[0]
        assert ElementTree.parse(picture).find(".//{*}g") is None


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("name", ["out.folded", "out.samples.gz", "out.svg"])
def test_a_failed_export_leaves_the_old_file_and_nothing_else(name, killed):
    path = one_thread({f"main;f{index}": 1 for index in range(500)}).save("a.sl")

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    def fail():
        status = -signal.SIGXFSZ if killed else 1
        result = stackline("export", path, "-o", name, status=status, preexec_fn=fill_the_disk)
        assert killed or result.stderr == f"stackline: cannot write {name}: File too large\n"

    fail()
    assert os.listdir() == ["a.sl"]
    Path(name).write_text("good")
    fail()
    assert sorted(os.listdir()) == ["a.sl", name]
    assert Path(name).read_text() == "good"


def test_an_export_keeps_links_and_modes_and_spares_its_input():
    path = one_thread({"main": 2}).save("a.sl")
    Path("private").touch(mode=0o600)
    Path("link.folded.gz").symlink_to("private")
    stackline("export", path, "-o", "link.folded.gz")
    assert gzip.decompress(Path("private").read_bytes()) == b"app;main 2\n"
    assert Path("private").stat().st_mode & 0o777 == 0o600

    for output, cause in ("a.sl", "being read"), ("no/out", "No such file"), (".", "directory"):
        assert cause in stackline("export", path, "-f", "folded", "-o", output, status=1).stderr
        assert cause in stackline("diff", path, path, "-o", output, status=1).stderr
    assert folded(path) == {("app", "main"): 2}
