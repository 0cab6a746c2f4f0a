"""Each process's service: where its name comes from, and how each backend gets it."""

import base64
import os
import time
from pathlib import Path

import pytest
from support import needs, otlp
from support.backends import deliver, received, server
from support.cli import stackline, stackline_json
from support.record import compile_c
from support.synthetic import Synthetic
from support.synthetic_zones import WithZones

pytestmark = pytest.mark.slow

SECRET = "s3cr3t-0a1b2c3d"
CONTAINER = "c0ffee" * 10 + "beef"
TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SPIN = "import time\ndef {0}():\n    while time.process_time() < 0.4: pass\n{0}()"


def host():
    """Two processes of one service, a pod's, and one that only its program names."""
    made = Synthetic(rate=100, start_unix_ns=time.time_ns())
    pod = {"container": CONTAINER, "container_name": "web", "pod": "web-7", "pod_namespace": "prod"}
    processes = [
        ("/bin/app", {"service": "shop"}, "sell", 3),
        ("/bin/nginx", {"service": "front", **pod}, "serve", 4),
        ("/bin/app", {"service": "shop"}, "pack", 5),
        ("/bin/cron", {}, "tick", 6),
    ]
    for pid, (exe, names, function, count) in enumerate(processes, 100):
        made.samples(made.thread(made.process(pid, exe, **names), pid, "main"), [function], count)
    return made.save("a.sl")


def service_of(backend, sample):
    if backend == "datadog":
        [name] = [tag.removeprefix("service:") for tag in sample.tags if tag.startswith("service:")]
        return name
    return sample.resource["service.name"] if backend == "otlp" else sample.labels["service_name"]


def send(backend, path, env=None):
    with server() as mock:
        assert not deliver([path], f"--{backend}", mock.url, env=env)["log"]
    return mock, {sample.stack[-1]: sample for sample in received(backend, mock)}


@pytest.mark.parametrize("backend", ["otlp", "pyroscope", "datadog"])
def test_each_stack_goes_under_its_own_service(backend):
    mock, found = send(backend, host())
    assert {name: (service_of(backend, s), s.value) for name, s in found.items()} == {
        "sell": ("shop", 3),
        "pack": ("shop", 5),
        "serve": ("front", 4),
        "tick": ("cron", 6),
    }
    assert len(mock.accepted) == (1 if backend == "otlp" else 3)

    def names(sample):
        if backend == "datadog":
            return set(sample.tags)
        pairs = sample.resource if backend == "otlp" else sample.labels
        return {f"{key}:{value}" for key, value in pairs.items()}

    of_pod = {
        "otlp": {"k8s.namespace.name:prod", "k8s.pod.name:web-7", "k8s.container.name:web"},
        "pyroscope": {"namespace:prod", "pod:web-7", "container:web"},
        "datadog": {"kube_namespace:prod", "pod_name:web-7", "kube_container_name:web"},
    }[backend]
    assert of_pod <= names(found["serve"]) and not of_pod & names(found["sell"])


@pytest.mark.parametrize("backend", ["otlp", "pyroscope", "datadog"])
def test_a_service_that_the_agent_is_given_names_them_all(backend):
    _, found = send(backend, host(), env={"OTEL_SERVICE_NAME": "all"})
    assert [service_of(backend, sample) for sample in found.values()] == ["all"] * 4


def test_datadog_gets_the_container_also_from_the_spool():
    with server(usual=503) as down:
        deliver([host()], "--datadog", down.url, "--flush", "1ms")
    with server() as mock:
        deliver([], "--datadog", mock.url)
    entities = [request.headers.get("Datadog-Entity-Id", "") for request in mock.accepted]
    assert sorted(entities) == ["", "", f"ci-{CONTAINER}"]


def labelled(*labels_by_function):
    made = WithZones(rate=100, start_unix_ns=time.time_ns())
    process = made.process(100, "/bin/app")
    for tid, (function, labels) in enumerate(labels_by_function, 100):
        thread = made.thread(process, tid, "main")
        for name, value in labels.items():
            made.label(thread, 0, name, value)
        made.samples(thread, [function], 2, at_us=10)
    return made.save("a.sl")


def test_labels_are_declared_to_datadog():
    _, found = send("datadog", labelled(("sell", {"route": "/cart"})))
    prefix = "ddprof.custom_ctx:"
    declared = {tag.removeprefix(prefix) for tag in found["sell"].tags if tag.startswith(prefix)}
    assert {"route", "thread name", "process_id"} <= declared <= set(found["sell"].labels)


def test_a_trace_id_among_the_labels_links_the_sample():
    path = labelled(
        ("both", {"trace_id": TRACE, "span_id": SPAN}),
        ("spelled", {"traceId": TRACE.upper(), "span.id": SPAN}),
        ("short", {"trace_id": TRACE[1:], "span_id": SPAN}),
        ("zero", {"trace_id": "0" * 32}),
        ("other", {"trace": TRACE}),
    )
    links = {
        name: [base64.b64decode(text).hex() for text in sample.link.values()]
        for name, sample in send("otlp", path)[1].items()
    }
    assert links == {
        "both": [TRACE, SPAN],
        "spelled": [TRACE, SPAN],
        "short": [],
        "zero": [],
        "other": [],
    }


@pytest.mark.timeout(900)
@pytest.mark.engines("auto")
def test_a_collector_gets_two_services_from_one_host():
    script = """
        OTEL_SERVICE_NAME=shop DD_SERVICE=lost TOKEN=$(cat secret) /usr/bin/python3 -c "$0" &
        DD_SERVICE=billing /usr/bin/python3 -c "$1"; wait
    """
    command = "sh", "-c", script, SPIN.format("sell"), SPIN.format("bill")
    Path("secret").write_text(SECRET)
    with otlp.collector() as collector:
        options = "--dir", "history", "--interval", "300ms", "-r", "199", "--otlp", collector.url
        stackline("agent", *options, "--flush-timeout", "100", "--", *command)
    found = {
        (sample.resource["service.name"], name)
        for sample in collector.samples
        for name in {"sell", "bill"} & set(sample.stack)
    }
    assert found == {("shop", "sell"), ("billing", "bill")}
    assert len({sample.resource["host.name"] for sample in collector.samples}) == 1
    assert SECRET not in str(collector.samples) + stackline("info", "history", "--json").stdout


def test_a_recording_of_a_command_reads_no_environment():
    needs.root()
    program = compile_c("portable/frames.c")
    stackline("record", "--", program, "work", "20", env=os.environ | {"DD_SERVICE": "shop"})
    assert [process["service"] for process in stackline_json("info")["processes"]] == [""]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["a", "--", "true"], "needs -a or --cgroup"),
        (["(", "--", "true"], "not a regular expression"),
    ],
)
def test_what_process_refuses(arguments, reason):
    result = stackline("record", "--process", *arguments, status=None)
    assert result.returncode and reason in result.stderr
