"""Go's pprof labels, against those in the CPU profile that Go writes of the same run."""

import re
from collections import defaultdict
from pathlib import Path

import pytest
from support import engines, readers, replay
from support.cli import folded, stackline, stackline_json
from support.go import LABEL_BUILDS, go_labels

pytestmark = pytest.mark.slow

STEADY = {"checkout", "pay", "many", "long", "inherit", "plain"}
HOST = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).run()"


def command(build):
    built, _ = go_labels(build)
    return ["/usr/bin/python3", "-c", HOST, built] if build == "library" else [built]


def job_of(names):
    """The innermost function that does nothing but work under its labels."""
    names = [name.removeprefix("main.") for name in names if name.startswith("main.")]
    return names[-2] if names[1:] and names[-1] == "spin" else None


def by_job(traces):
    """{function: {labels}} of [(names from the root on, {name: value})]."""
    found = defaultdict(set)
    for names, labels in traces:
        job = "inherit" if "main.inC" in names else job_of(names)
        if job:
            found[job].add(frozenset(labels.items()))
    return found


def in_pprof(path):
    """As Go's own tool reads them."""
    text = readers.go_pprof(path, "-traces", "-unit=ms")
    for block in re.split(r"^-+\+-+\n", text, flags=re.M)[1:-1]:
        head, frames = re.fullmatch(r"(.*?)^ *[\d.]+ms   (.*)", block, re.M | re.S).groups()
        names = [line.split()[0] for line in frames.splitlines()][::-1]
        yield names, dict(re.findall(r"^ *([\w ]+):  (.+)$", head, re.M))


def in_recording(path, _=None):
    traces = []
    for sample in stackline("export", path, "-f", "samples").stdout.split("\n\n")[:-1]:
        head, *frames = sample.split("\n")
        labels = dict(re.findall(r'label="(\w+)=(.*?)"', head))
        traces.append(([frame.split("\t")[1] for frame in reversed(frames)], labels))
    return traces


def as_ours(labels):
    """A text of over 256 bytes is cut, between two characters."""
    return frozenset(
        (name, "x" + "é" * 127 + "..." if name == "query" else value) for name, value in labels
    )


@pytest.mark.engines("ptrace", build=["stripped", "cgo-pie"])
@pytest.mark.parametrize("build", LABEL_BUILDS)
def test_samples_have_the_labels_that_go_gives_them(build):
    def has_all(traces):
        ours = by_job(traces)
        return len(traces) > 1000 and set(ours) >= STEADY and len(ours["odd"] | ours["even"]) > 20

    traces = replay.sampled("--", *command(build), read=in_recording, until=has_all)
    # Where it is met only later, its first samples come before the walker or the reader.
    if build == "library" or engines.current != "bpf":
        traces = traces[next(at for at, (_, labels) in enumerate(traces) if labels) :]
    ours, theirs = by_job(traces), by_job(in_pprof("theirs.pprof"))
    assert len(STEADY & set(theirs)) >= 4
    for job in STEADY:
        assert len(ours[job]) == 1, (job, ours[job])
        if job in theirs:
            assert ours[job] == set(map(as_ours, theirs[job])), job
    assert ours["pay"] == {
        frozenset({"route": "/checkout", "step": "pay", "tenant": "größe"}.items())
    }
    assert [len(labels) for labels in ours["many"]] == [27]

    requests = [
        (job_of(names), int(labels["request"]))
        for names, labels in traces
        if job_of(names) in ("even", "odd")
    ]
    assert all(job == ("even", "odd")[number % 2] for job, number in requests)

    runtime = stackline_json("info", "test.sl")["processes"][-1]["runtime"]
    assert runtime.split(", ")[-1] == f"go {go_labels(build)[1]}"


def test_labels_select_samples_and_reach_the_exports():
    replay.sampled(
        "--", *command("stripped"), until=lambda run: run.count("main.pay", "main.spin") > 20
    )
    chosen = folded("test.sl", "--label", "route=/checkout", "--label", "step=pay")
    assert {job_of(stack) for stack in chosen} - {None} == {"pay"}
    assert "Zones" not in stackline("info", "test.sl").stdout
    stackline("export", "test.sl", "-o", "ours.pprof")
    assert all(dict(labels)["step"] == "pay" for labels in by_job(in_pprof("ours.pprof"))["pay"])


@pytest.mark.engines("auto", only=True)
def test_an_ordinary_user_is_told_how_to_get_them():
    run = replay.sampled("--", *command("stripped"), until=lambda run: run.count("main.spin"))
    assert run.info["engine"] == "perf"
    assert re.search(
        "Go labels are left out.* --engine bpf or ptrace", " ".join(run.info["warnings"])
    )


def test_an_unknown_version_is_refused_by_name():
    built, version = go_labels("stripped")
    other = re.sub(r"\.\d+", ".99", version, count=1)
    Path("app").write_bytes(
        built.read_bytes().replace(f"go{version}".encode(), f"go{other}".encode())
    )
    Path("app").chmod(0o755)
    run = replay.sampled("--", "./app", until=lambda run: run.count("main.pay"))
    assert "labels are left out: stackline knows Go 1.18 to 1.26, and not 1.99" in " ".join(
        run.info["warnings"]
    )
    assert not any(labels for _, labels in in_recording(run.path))
