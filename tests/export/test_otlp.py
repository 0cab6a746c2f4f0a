"""OTLP profiles, as OpenTelemetry's own classes and a real Collector read them."""

import os
import time
from pathlib import Path

import pytest
from support import otlp
from support.backends import deliver
from support.cli import folded, stackline
from support.synthetic import Frame, Synthetic, kernel, one_thread, python

pytestmark = pytest.mark.slow

CONTAINER = "c0ffee" * 10 + "beef"
MIXED = [
    Frame("main", file="/src/app.c", line=9, build_id="ab12"),
    Frame("step", file="/src/step.h", line=4, build_id="ab12", inlined=True),
    python("Job.run", "/src/pkg/job.py", 7),
    kernel("vfs_read"),
]


def scene():
    made = Synthetic(rate=100, start_unix_ns=time.time_ns())
    app = made.process(100, "/usr/bin/app", command="app --password=hunter2", container=CONTAINER)
    other = made.thread(made.process(200, "/bin/other"), 200, "other")
    made.samples(made.thread(app, 100, "main"), MIXED, 5)
    made.samples(other, ["main", b"caf\xe9"], 2)
    made.samples(made.thread(app, 101, "worker"), ["main"], 3)
    return made.save("a.sl")


def exported(path, *options, **more):
    stackline("export", path, "-o", "a.otlp", *options, **more)
    return otlp.samples(otlp.decode(Path("a.otlp").read_bytes()))


def check_scene(found):
    mixed, worker, other = found
    assert otlp.totals(found) == {
        ("main", "step", "Job.run", "vfs_read"): 5,
        ("main",): 3,
        ("main", "caf\\xe9"): 2,
    }
    assert [tuple(vars(frame).values())[1:] for frame in mixed.frames] == [
        ("/src/app.c", 9, "native", False, "/usr/bin/app", "ab12"),
        ("/src/step.h", 4, "native", True, "/usr/bin/app", "ab12"),
        ("/src/pkg/job.py", 7, "cpython", False, "", None),
        ("", 0, "kernel", False, "[kernel]", None),
    ]
    assert mixed.resource == {
        "service.name": "app",
        "host.name": "host",
        "container.id": CONTAINER,
        "process.pid": 100,
        "process.executable.path": "/usr/bin/app",
        "process.executable.name": "app",
    }
    assert other.resource["process.pid"] == 200 and "container.id" not in other.resource
    assert worker.attributes == {"thread.id": 101, "thread.name": "worker"}
    assert (mixed.type, mixed.period_type) == ("samples/count", "cpu/nanoseconds")
    assert (int(mixed.profile["period"]), int(mixed.profile["durationNano"])) == (10**7, 5 * 10**7)
    assert 0 <= time.time() - int(mixed.profile["timeUnixNano"]) / 1e9 < 600
    assert mixed.profile["profileId"] == worker.profile["profileId"] != other.profile["profileId"]


def test_the_export_has_frames_processes_and_threads():
    check_scene(exported(scene(), "--root", "none"))
    assert b"hunter2" not in Path("a.otlp").read_bytes()


def test_the_export_follows_the_selection_and_the_environment():
    env = {"OTEL_SERVICE_NAME": "shop", "OTEL_RESOURCE_ATTRIBUTES": "host.name = a%2Cb, tier=1,"}
    (found,) = exported(scene(), "--thread", "worker", env=os.environ | env)
    assert found.stack == ("app", "main")
    assert (
        found.resource.items() >= {"service.name": "shop", "host.name": "a,b", "tier": "1"}.items()
    )


def test_waits_are_nanoseconds():
    made = Synthetic(idle=True)
    made.wait(made.thread(made.process(1, "/bin/app"), 1, "app"), ["nap"], 1500)
    (found,) = exported(made.save("a.sl"), "--measure", "off-cpu")
    assert (found.type, found.period_type, found.value) == ("off_cpu/nanoseconds", "/", 1_500_000)


def test_an_empty_recording_is_an_empty_request():
    assert exported(Synthetic().save("a.sl")) == []


@pytest.mark.timeout(900)
def test_a_collector_takes_chosen_stacks_and_a_profile_in_parts():
    many = {(f"a{number // 200}", f"b{number % 200}"): 1 + number % 2 for number in range(17000)}
    with otlp.collector() as collector:
        result = deliver([scene(), one_thread(many).save("many.sl")], "--otlp", collector.url)
    check_scene(collector.samples[:3])
    assert otlp.totals(collector.samples[3:]) == many
    assert len({sample.profile["profileId"] for sample in collector.samples[3:]}) > 1
    assert result["otlp"]["sent"] == 10 + sum(many.values()) and not result["log"]


NAMESAKE = "\nexec(compile('sum(range(9_000_000))', 'other.py', 'exec'))"  # Another <module>.
SPIN = """
import time
def spin():
    while time.process_time() < 0.7:
        sum(range(1000))
spin()
"""


@pytest.mark.timeout(900)
def test_a_collector_gets_all_that_the_agent_recorded():
    with otlp.collector() as collector:
        options = "--dir", "history", "--interval", "200ms", "-r", "199", "--label", "team=core"
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_SERVICE_NAME": "spinner"}
        command = "--flush-timeout", "100", "--", "/usr/bin/python3", "-c", SPIN + NAMESAKE
        stackline("agent", *options, *command, env=os.environ | env)

    def spelled(frame):
        if frame.type == "cpython":
            return f"{frame.name} ({frame.file}{f':{frame.line}' * bool(frame.line)})"
        return frame.name + "_[k]" * (frame.type == "kernel")

    for sample in collector.samples:
        assert (sample.resource["service.name"], sample.resource["team"]) == ("spinner", "core")
        sample.stack = tuple(map(spelled, sample.frames))
    found = otlp.totals(collector.samples)
    assert found == folded("history", "--root", "none", "--full-filenames")
    assert sum(count for stack, count in found.items() if "spin (<string>:5)" in stack) > 30
