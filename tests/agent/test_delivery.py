"""What the agent sends to each backend, and with which settings."""

import base64
import os
import ssl
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from support import needs, otlp
from support.agents import agent
from support.backends import READERS, TOOL, deliver, delivery, interval, received, server
from support.cli import stackline
from support.record import wait_for
from support.synthetic import BYTES, Synthetic, kernel, one_thread, python
from support.synthetic_memory import BYTES_BY_SITE, leaky

pytestmark = pytest.mark.slow

SECRET = "s3cr3t-9f8e7d6c5b4a"
SECRETS = {
    "otlp": ("OTEL_EXPORTER_OTLP_HEADERS", f"a=b,Authorization=Bearer%20{SECRET}"),
    "pyroscope": ("PYROSCOPE_AUTH_TOKEN", SECRET),
    "datadog": ("DD_API_KEY", SECRET),
}
every_backend = pytest.mark.parametrize("backend", READERS)


def scene():
    made = Synthetic(rate=100, start_unix_ns=time.time_ns())
    thread = made.thread(made.process(100, "/usr/bin/app", container="c0ffee"), 101, "worker")
    made.samples(thread, ["main", python("run", "/src/job.py", 7), kernel("vfs_read")], 5)
    return made.save("a.sl")


def send(backend, path, *options, env=None):
    with server() as mock:
        result = deliver([path], f"--{backend}", mock.url, *options, env=env)
    assert not result["log"] and not os.listdir("spool")
    return mock, received(backend, mock)


def test_pyroscope_gets_its_types_labels_and_credentials():
    env = {
        "OTEL_SERVICE_NAME": "my shop",
        "OTEL_RESOURCE_ATTRIBUTES": "k8s.node.name=n1,team=lost",
        "PYROSCOPE_BASIC_AUTH_USER": "me",
        "PYROSCOPE_BASIC_AUTH_PASSWORD": "p:w",
        "PYROSCOPE_TENANT_ID": "t1",
    }
    labels = "--label", "team=a,b}&é=", "--label", "1st-zone=x"
    mock, (found,) = send("pyroscope", scene(), *labels, env=env)
    assert (found.stack, found.value) == (("app", "main", "run", "vfs_read_[k]"), 5)
    assert found.types == ["samples/count", "cpu/nanoseconds"]
    wanted = {"service_name": "my_shop", "host_name": "host", "k8s_node_name": "n1"}
    wanted |= {"team": "a_b_&é=", "_1st_zone": "x", "container_id": "c0ffee"}
    wanted |= {"process_id": "100", "thread_id": "101", "thread_name": "worker"}
    assert found.labels.items() >= wanted.items()
    headers = mock.accepted[0].headers
    assert headers["Authorization"] == f"Basic {base64.b64encode(b'me:p:w').decode()}"
    assert headers["X-Scope-OrgID"] == "t1"


@pytest.mark.parametrize("key", ["", SECRET], ids=["agent", "intake"])
def test_datadog_gets_its_event_and_tags(key):
    env = {"DD_SERVICE": "shop", "OTEL_SERVICE_NAME": "other", "DD_ENV": "prod", "DD_API_KEY": key}
    env |= {"DD_TAGS": "env:lost url:a:b bare", "OTEL_RESOURCE_ATTRIBUTES": "service.version=2"}
    labels = "--label", 'team="a,b"', "--label", "long=" + "é" * 300
    mock, (found,) = send("datadog", scene(), *labels, env=env)
    assert mock.accepted[0].headers.get("DD-API-KEY", "") == key
    assert (found.stack, found.value) == (("app", "main", "run", "vfs_read_[k]"), 5)
    wanted = {"service:shop", "env:prod", "version:2", "url:a:b", "bare", 'team:"a_b"'}
    assert set(found.tags) >= wanted and "env:lost" not in found.tags
    assert found.labels.items() >= {"process_id": "100", "container_id": "c0ffee"}.items()
    assert found.labels["thread name"] == "worker"
    assert found.span[1] - found.span[0] == pytest.approx(0.05, abs=1e-5)


def test_pyroscope_gets_a_large_profile_in_parts_and_deep_stacks_by_their_inner_end():
    stacks = {(f"a{number // 200}", f"b{number % 200}"): 1 for number in range(17000)}
    stacks |= {(f"{number}{'x' * 30000}",): 2 for number in range(150)}
    deep = tuple(f"f{number}" for number in range(1500))
    made = one_thread(stacks | {deep: 7}, start_unix_ns=time.time_ns())
    mock, found = send("pyroscope", made.save("a.sl"))
    stacks["[truncated stack]", *deep[-998:]] = 7
    assert otlp.totals(found) == {("app", *stack): count for stack, count in stacks.items()}
    assert len({sample.start for sample in found}) == len(mock.accepted) > 2


def test_otlp_gets_a_deep_stack_by_its_inner_end():
    deep = tuple(f"f{number}" for number in range(1500))
    _, found = send("otlp", one_thread({deep: 7, deep[:1000]: 2}).save("a.sl"))
    assert otlp.totals(found) == {("[truncated stack]", *deep[-999:]): 7, deep[:1000]: 2}


def test_a_stack_that_no_request_can_hold_is_counted():
    huge = tuple(f"{number}{'x' * 4000}" for number in range(300))
    path = one_thread({"a": 1, huge: 4, "b": 2}).save("a.sl")
    with server() as mock:
        result = deliver([path], "--otlp", mock.url)
    assert otlp.totals(received("otlp", mock)) == {("a",): 1, ("b",): 2}
    assert result["otlp"]["dropped"] == 4 and "dropped 4 samples: their stack" in result["log"]


@every_backend
def test_other_sample_types_go_beside_cpu_time_and_never_as_it(backend):
    made = one_thread({"work": 2}, start_unix_ns=time.time_ns())
    made.events(1, made.sample_type("sched:switch-in"), ["yield"], weight=10, count=3)
    made.events(1, made.sample_type("allocated", BYTES), ["grow"], weight=4096)
    _, (work, *others) = send(backend, made.save("a.sl"))
    assert (work.stack[-1], work.value) == ("work", 2)
    if backend == "otlp":
        found = [(sample.type, sample.value) for sample in others]
    else:
        found = [(sample.types[1], sample.weight) for sample in others]
        assert not any("samples/count" in sample.types for sample in others)
    wanted = [("sched_switch_in/count", 30), ("allocated/bytes", 4096)]
    assert found == ([] if backend == "datadog" else wanted)


@every_backend
def test_memory_goes_with_the_usual_types_of_each_backend(backend):
    made = leaky(start_unix_ns=time.time_ns())
    growth = made.sample_type("rss-growth", BYTES, 4096)
    made.events(1, growth, ["counted_as_heap"], weight=8192)
    made.events(2, growth, ["touch"], weight=4096)
    found = defaultdict(Counter)
    for sample in send(backend, made.save("a.sl"))[1]:
        pairs = (
            [(sample.type, sample.value)]
            if backend == "otlp"
            else zip(sample.types, sample.values, strict=True)
        )
        for name, value in pairs:
            found[name] += Counter({sample.stack[-1]: value})

    if backend == "datadog":
        assert found["alloc-space/bytes"] == BYTES_BY_SITE["allocated"] | {"touch": 4096}
        assert found["inuse-space/bytes"] == BYTES_BY_SITE["live"]
        assert found["alloc-samples/count"]["churn"] == 10
        return
    assert found["alloc_space/bytes"] == BYTES_BY_SITE["allocated"]
    assert found["inuse_space/bytes"] == BYTES_BY_SITE["live"]
    assert found["alloc_objects/count"]["churn"] == 10
    assert found["inuse_objects/count"].keys() == BYTES_BY_SITE["live"].keys()
    assert found["rss_growth/bytes"] == {"counted_as_heap": 8192, "touch": 4096}


def test_waits_go_beside_cpu_time():
    made = one_thread({"work": 2}, idle=True)
    made.wait(1, ["nap"], 1500)
    _, found = send("otlp", made.save("a.sl"))
    assert [(sample.type, sample.stack, sample.value) for sample in found] == [
        ("samples/count", ("work",), 2),
        ("off_cpu/nanoseconds", ("nap",), 1_500_000),
    ]


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT={url}/a/", "/a/v1development/profiles"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT={url} OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT={url}/p", "/p"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT={url} OTEL_PROFILES_EXPORTER=none", None),
        ("OTEL_EXPORTER_OTLP_ENDPOINT={url} OTEL_SDK_DISABLED=TRUE", None),
        ("PYROSCOPE_SERVER_ADDRESS={url}", "/ingest"),
        ("DD_TRACE_AGENT_URL={url} DD_API_KEY=unused", "/profiling/v1/input"),
        ("DD_AGENT_HOST=127.0.0.1 DD_TRACE_AGENT_PORT={port}", "/profiling/v1/input"),
        ("DD_TRACE_AGENT_URL={url} DD_PROFILING_ENABLED=false", None),
        ("DD_API_KEY=k DD_SERVICE=a DD_TRACE_AGENT_PORT={port} OTEL_SERVICE_NAME=a", None),
    ],
)
def test_the_environment_says_where_to_send(settings, path):
    with server() as mock:
        pairs = settings.format(url=mock.url, port=mock.port).split()
        result = deliver([interval("a")], env=dict(pair.split("=") for pair in pairs))
    assert [request.path for request in mock.attempts] == [path] * bool(path)
    assert not any("DD-API-KEY" in request.headers for request in mock.attempts)
    assert sum(result[name]["enabled"] for name in READERS) == Path("spool").exists() == bool(path)


def test_an_option_wins_over_the_environment_and_loopback_needs_no_proxy():
    with server() as other:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": other.url, "OTEL_EXPORTER_OTLP_COMPRESSION": "none"}
        env |= {
            "OTEL_SERVICE_NAME": "lost",
            "http_proxy": other.url,
            "no_proxy": "",
            "NO_PROXY": "",
        }
        mock, (found,) = send("otlp", interval("a"), "--label", "service=shop", env=env)
    assert not other.attempts and "Content-Encoding" not in mock.accepted[0].headers
    assert found.resource["service.name"] == "shop"


def test_datadogs_agent_is_reached_through_its_socket():
    with server(path=f"/proc/{os.getpid()}/cwd/apm.socket") as mock:
        deliver([interval("a")], env={"DD_TRACE_AGENT_URL": mock.url})
    assert [request.path for request in mock.accepted] == ["/profiling/v1/input"]


@pytest.mark.parametrize(
    ("backend", "setting", "message"),
    [
        ("otlp", f"OTEL_EXPORTER_OTLP_HEADERS=a=b,{SECRET}", "HEADERS: item 2 is not KEY=VALUE"),
        ("otlp", f"OTEL_EXPORTER_OTLP_HEADERS=a={SECRET}%0Ab", "must be one line"),
        ("otlp", f"OTEL_EXPORTER_OTLP_HEADERS=Key: {SECRET}==", "HTTP forbids"),
        ("otlp", "OTEL_EXPORTER_OTLP_TIMEOUT=5s", "OTEL_EXPORTER_OTLP_TIMEOUT"),
        ("otlp", "OTEL_EXPORTER_OTLP_COMPRESSION=lz4", "takes gzip or none"),
        ("otlp", "OTEL_EXPORTER_OTLP_CERTIFICATE=no.pem", "cannot read no.pem"),
        ("otlp", "OTEL_RESOURCE_ATTRIBUTES=a", "OTEL_RESOURCE_ATTRIBUTES: item 1"),
        ("otlp", f"PYROSCOPE_SERVER_ADDRESS=http://a:{SECRET}@127.0.0.1", "a user or a password"),
        ("otlp", "PYROSCOPE_SERVER_ADDRESS=http://127.0.0.1:99999", "port is not a number"),
        ("otlp", "PYROSCOPE_SERVER_ADDRESS=127.0.0.1", "ADDRESS: the URL must start with"),
        ("pyroscope", f"PYROSCOPE_BASIC_AUTH_PASSWORD={SECRET}", "go together"),
        ("pyroscope", "OTEL_RESOURCE_ATTRIBUTES=" + "=1,".join("abcdefghijklmnop") + "=1", "15"),
        ("datadog", f"DD_API_KEY_FILE={SECRET}", "the file that DD_API_KEY_FILE names"),
        ("datadog", "DD_PROFILING_AGENTLESS=true", "needs DD_API_KEY"),
    ],
)
def test_a_wrong_setting_is_named_at_the_start(backend, setting, message):
    with server(listening=False) as mock:
        env = os.environ | dict([setting.split("=", 1)])
        command = TOOL, f"--{backend}", mock.url
        result = subprocess.run(command, env=env, input="", capture_output=True, text=True)
    assert result.returncode == 1 and message in result.stderr and SECRET not in result.stderr


@every_backend
def test_a_secret_is_in_no_log_spool_or_recording(backend):
    def echo(request):
        sent = request.headers["Authorization"] or request.headers["DD-API-KEY"]
        return 503, {}, f"bad key {sent[:-2]}...".encode()

    command = "--", "/usr/bin/python3", "-c", "for _ in range(10**9): pass"
    options = "--dir", "history", "--interval", "200ms", "--flush-timeout", "0"
    env = os.environ | dict([SECRETS[backend]])
    with (
        server(usual=echo) as mock,
        agent(*options, f"--{backend}", mock.url, *command, env=env) as made,
    ):
        wait_for(lambda: "HTTP 503" in made.log)
        made.stop()
    assert SECRET in str(mock.attempts[0].headers)
    assert os.listdir("history/spool")
    kept = b"".join(path.read_bytes() for path in Path("history").rglob("*") if path.is_file())
    described = stackline("info", "history", "--json").stdout
    assert SECRET[:8] not in made.log + described + kept.decode("latin-1")


@pytest.mark.parametrize("variable", ["DD_API_KEY_FILE", "CREDENTIALS_DIRECTORY"])
def test_a_secret_in_a_file_may_be_replaced(variable):
    Path("DD_API_KEY").write_bytes(b"\xef\xbb\xbffirst\r\n")
    env = {variable: "DD_API_KEY" if variable.endswith("FILE") else "."}
    with server() as mock, delivery("--datadog", mock.url, env=env) as made:
        made.tell(interval("a"))
        made.await_count("datadog", "sent", 3)
        Path("DD_API_KEY").write_text("second")
        made.tell(interval("b"))
        made.finish()
    assert [request.headers["DD-API-KEY"] for request in mock.accepted] == ["first", "second"]


def certificate(name, address):
    command = [needs.tool("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-addext", f"subjectAltName=IP:{address}"]
    command += ["-out", f"{name}.pem", "-keyout", f"{name}.key"]
    subprocess.run(command, check=True, capture_output=True)
    return f"{name}.pem", f"{name}.key"


def tls_for(address):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate("server", address))
    return context


@pytest.mark.parametrize(
    ("address", "env"),
    [("127.0.0.1", {}), ("127.0.0.2", {"SSL_CERT_FILE": "server.pem"})],
    ids=["unknown authority", "another name"],
)
def test_nothing_goes_to_a_server_that_cannot_prove_itself(address, env):
    with (
        server(tls=tls_for(address)) as mock,
        delivery("--otlp", mock.url, "--flush", "0", env=env) as made,
    ):
        made.tell(interval("a"))
        made.await_count("otlp", "failed_attempts", 1)
        result = made.finish()
    assert not mock.attempts and result["otlp"]["waiting"] == 3 and "certificate" in result["log"]


def test_both_sides_prove_themselves():
    context = tls_for("127.0.0.1")
    pem, key = certificate("client", "127.0.0.1")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(pem)
    files = {"CERTIFICATE": "server.pem", "CLIENT_CERTIFICATE": pem, "CLIENT_KEY": key}
    env = {f"OTEL_EXPORTER_OTLP_{name}": path for name, path in files.items()}
    with server(tls=context) as mock:
        deliver([interval("a")], "--otlp", mock.url, env=env)
    assert otlp.totals(received("otlp", mock)) == {("a",): 3}
